"""The sidecar beside an avatar file: finding it, and telling what someone has stated from what was measured."""

from pathlib import Path

from ...core import files, limits, paths
from ...core.errors import AvaportError
from ...core.options import Settings
from ...core.report import Report, listed
from ...formats.mp4 import avatar_file
from ...formats.mpegv import additions, hand_edits, sidecar
from ...model.avatar import Avatar
from ...model.components.characteristics import Characteristics
from ...teleport.look import describing


def find_beside(path: Path) -> Path | None:
    """The sidecar beside an avatar file, in whatever case its name is."""
    beside = paths.usable(sidecar.path_beside(path))
    others = (
        other for other in sorted(path.parent.glob("*.[xX][mM][lL]")) if other.name.lower() == beside.name.lower()
    )
    return beside if beside.exists() else next(others, None)


def path_for(avatar_file: Path) -> Path:
    """Where its sidecar is, or else is to go."""
    return find_beside(avatar_file) or sidecar.path_beside(avatar_file)


def read_sidecar(path: Path) -> Characteristics:
    return sidecar.decode(files.read_bytes(path, limits.XML_BYTES), str(path))


def with_sidecar(avatar: Avatar, path: Path) -> Avatar:
    """Only what someone has stated is kept, so that what was measured follows the avatar when it is edited."""
    if not (found := find_beside(path)):
        return avatar
    avatar = describing.with_stated_roles(avatar.with_components(read_sidecar(found)))
    return avatar.with_components(describing.stated_only(avatar))


def described(avatar: Avatar) -> Avatar:
    return avatar.with_components(describing.describe(avatar))


def encode_for(avatar: Avatar, path: Path, settings: Settings, report: Report) -> bytes:
    """The sidecar of an avatar file that is about to be written, with what a hand has entered in the one before."""
    typed = typed_entries(path, settings)
    before = _readable_sidecar(path)
    entries = hand_edits.without_remarks(typed, before) if before else typed
    names = {
        "clips": [clip.name for clip in avatar.clips],
        "bones": avatar.skeleton.names,
        "face": avatar.shape_key_names,
    }
    if gone := [label.name for part in names for label in getattr(entries, part) if label.name not in names[part]]:
        report.warn(f"The sidecar has hand-written entries for {listed(gone)}, which the avatar lacks; remove them.")
    data = sidecar.encode(
        hand_edits.overlaid(avatar.characteristics, entries),
        path.name,
        {t: text for t, text in avatar.credits.items() if text},
    )
    if before:
        own_marks = hand_edits.marks_of(before) - hand_edits.marks_of(typed)
        data = _with_additions(data, path, avatar, own_marks)
    by_hand = hand_edits.marks_of(typed) - hand_edits.marks_of(Characteristics())
    if by_hand:
        report.findings["Sidecar"] = {"Hand-written entries kept": str(len(by_hand))}
    return hand_edits.marked(data, hand_edits.marks_of(sidecar.decode(data, path.name)) - by_hand)


def _readable_sidecar(path: Path) -> Characteristics | None:
    found = find_beside(path)
    try:
        return read_sidecar(found) if found else None
    except AvaportError:  # it is being replaced by force
        return None


def _with_additions(data: bytes, path: Path, avatar: Avatar, own_marks: set[str]) -> bytes:
    """With all that the sidecar before had beside its entries."""
    before = path_for(path).read_bytes()
    own_credits = set(avatar.credits)
    if not additions.credit_terms(before) <= own_credits and (earlier := _earlier_avatar(path)):
        own_credits |= set(earlier.credits)
    return additions.with_additions(data, before, own_marks, own_credits)


def _earlier_avatar(path: Path) -> Avatar | None:
    try:
        return avatar_file.unpack(files.read_bytes(path), str(path)).avatar
    except AvaportError:
        return None


def typed_entries(path: Path, settings: Settings) -> Characteristics:
    """Those of an avatar file's sidecar that Avaport did not write."""
    if not (found := find_beside(path)):
        return Characteristics()
    try:
        whole = read_sidecar(found)
    except AvaportError as error:
        if settings.force:
            return Characteristics()
        raise AvaportError(f"{error} It may hold your edits, so only --force replaces it.") from error
    if (written := hand_edits.marks_in(found.read_bytes())) is not None:
        return hand_edits.unmarked(whole, written)
    if not (earlier := _earlier_avatar(path)):
        return whole
    # Without marks, what its avatar would give counts as written.
    stated = describing.stated_only(earlier.with_components(whole))
    return hand_edits.unmarked(stated, hand_edits.marks_of(described(earlier).characteristics))
