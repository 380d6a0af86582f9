"""Choose shape keys by pattern, and make them part of their meshes."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from fnmatch import fnmatchcase

from ..core.report import Report, listed
from ..model import edits
from ..model.avatar import Avatar
from ..model.components.component import ShapeKeyName
from ..model.components.expressions import Expressions

_MOST_SUGGESTED = 6


def keys_matching(avatar: Avatar, pattern: str) -> list[str]:
    """The key of just that name, which may hold brackets; or else those that fit it as a shell's pattern."""
    names = avatar.shape_key_names
    if pattern in names:
        return [pattern]
    return [name for name in names if fnmatchcase(name, pattern)]


def warn_of_unmatched(avatar: Avatar, patterns: Iterable[str], flag: str, report: Report) -> None:
    """It is no error, since one call may serve a batch of unlike avatars."""
    names = avatar.shape_key_names
    for pattern in patterns:
        if keys_matching(avatar, pattern):
            continue
        in_other_case = [name for name in names if fnmatchcase(name.lower(), pattern.lower())]
        alike = in_other_case or get_close_matches(pattern, names, _MOST_SUGGESTED)
        hint = f"the nearest are {listed(alike)}" if alike else f"it has {listed(names) or 'none'}"
        report.warn(f'{flag} "{pattern}" matches no shape key of "{avatar.name}"; {hint}.')


def without_keys(avatar: Avatar, values: Mapping[ShapeKeyName, float], report: Report) -> Avatar:
    """These keys stay in their meshes at these values. Warns of the clips and expressions that needed them."""
    result = edits.freeze_shape_keys(avatar, values)
    stilled = [
        clip.name
        for clip in avatar.clips
        if any((track.mesh, track.key) in values and not avatar.only_rests(track) for track in clip.shapes)
    ]
    if stilled:
        report.warn(f"The clips {listed(stilled)} played shape keys that were removed, and have lost that motion.")

    kept = []
    emptied = []
    weakened = []
    for old, new in zip(avatar.component(Expressions).items, result.component(Expressions).items, strict=True):
        if new == old:
            kept.append(new)
        elif new.keys or new.colours or new.textures:
            kept.append(new)
            weakened.append(new.name)
        else:
            emptied.append(new.name)
    if emptied:
        report.warn(f"The expressions {listed(emptied)} were removed with their shape keys.")
    if weakened:
        report.warn(f"The expressions {listed(weakened)} have lost the shape keys that were removed.")
    return result.with_components(Expressions(tuple(kept)))
