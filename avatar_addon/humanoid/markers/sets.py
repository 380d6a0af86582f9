"""The markers that a body is fitted to. They go by their names in Plug-in Gait, from which CMU's set derives."""

from collections.abc import Collection, Mapping
from pathlib import Path

from ...core.errors import AvaportError
from ...core.report import listed
from ...geometry.arrays import Array

_PAIRED = ("ASI", "PSI", "KNE", "ANK", "HEE", "TOE", "SHO", "ELB", "WRA", "WRB", "FIN", "FHD", "BHD")
KNOWN = (*(side + name for name in _PAIRED for side in "LR"), "C7", "CLAV", "T10", "STRN")
_ALIASES = {"ASI": ("FWT", "ASIS"), "PSI": ("BWT", "PSIS"), "HEE": ("HEEL",), "WRA": ("IWR",), "WRB": ("OWR",)}
_FOR_BOTH_SIDES = {"PSI": "SACR"}
_MOST_OTHERS = 2 * len(KNOWN)
_MOST_LISTED = 60
_OPTIONAL = {"LFIN", "RFIN", "LFHD", "RFHD", "LBHD", "RBHD", "C7", "CLAV", "T10", "STRN"}


def _plain(label: str) -> str:
    """Without its subject's prefix and its separators, in capitals."""
    return "".join(filter(str.isalnum, label.rpartition(":")[2].upper()))


def labels_in(labels: Collection[str], stated: Mapping[str, str]) -> dict[str, str]:
    """The file's label for each known marker that it has. `stated` is a user's map of the same form."""
    by_spelling = {_plain(label): label for label in labels}
    found = {}
    for name in KNOWN:
        spellings = [_plain(stated[name])] if name in stated else _usual_spellings(name)
        present = [spelling for spelling in spellings if spelling and spelling in by_spelling]
        if present:
            found[name] = by_spelling[present[0]]
    return found


def _usual_spellings(name: str) -> list[str]:
    side = name[0]
    place = name[1:]
    spellings = [name, *(side + alias for alias in _ALIASES.get(place, ()))]
    if place in _FOR_BOTH_SIDES:
        spellings.append(_FOR_BOTH_SIDES[place])
    return spellings


def named(markers: dict[str, Array], stated: Mapping[str, str], path: Path) -> dict[str, Array]:
    """(F, 3) tracks by their known names. Others keep theirs, since they help to fill gaps."""
    labels = labels_in(markers, stated)
    needed = [name for name in KNOWN if name not in _OPTIONAL or name in stated]
    missing = [name for name in needed if name not in labels]
    if missing:
        unknown = listed((label for label in markers if label not in labels.values()), _MOST_LISTED) or "none"
        raise AvaportError(
            f'"{path}" lacks the markers {", ".join(missing)}; those that Avaport does not know are {unknown}. '
            f'Name them in a file with lines such as {missing[0]} = "label", and give it as --marker-map.'
        )
    others = [label for label in markers if label not in {*labels.values(), *KNOWN}]
    tracks = {label: markers[label] for label in others[:_MOST_OTHERS]}
    return tracks | {name: markers[label] for name, label in labels.items()}
