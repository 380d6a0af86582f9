"""The markers that a body is fitted to. They go by their names in Plug-in Gait, from which CMU's set derives."""

from collections.abc import Collection, Mapping
from pathlib import Path

from ...core.errors import AvaportError
from ...core.report import listed
from ...geometry.arrays import Array

_PAIRED = ("ASI", "PSI", "KNE", "ANK", "HEE", "TOE", "SHO", "ELB", "WRA", "WRB", "FIN", "FHD", "BHD")
KNOWN = (*(side + name for name in _PAIRED for side in "LR"), "C7", "CLAV", "T10", "STRN")
_ALSO = {"ASI": ("FWT", "ASIS"), "PSI": ("BWT", "PSIS"), "HEE": ("HEEL",), "WRA": ("IWR",), "WRB": ("OWR",)}
_BOTH_SIDES = {"PSI": "SACR"}
_OPTIONAL = {"LFIN", "RFIN", "LFHD", "RFHD", "LBHD", "RBHD", "C7", "CLAV", "T10", "STRN"}


def _plain(label: str) -> str:
    return "".join(filter(str.isalnum, label.rpartition(":")[2].upper()))


def labels_in(labels: Collection[str], stated: Mapping[str, str]) -> dict[str, str]:
    """The file's label for each known marker that it has. `stated` is a user's map of the same form."""
    plain, found = {_plain(label): label for label in labels}, dict[str, str]()
    for name in KNOWN:
        usual = [name, *(name[0] + other for other in _ALSO.get(name[1:], ())), _BOTH_SIDES.get(name[1:], name)]
        words = [_plain(stated[name])] if name in stated else usual
        if word := next((word for word in words if word in plain), None):
            found[name] = plain[word]
    return found


def named(markers: dict[str, Array], stated: Mapping[str, str], path: Path) -> dict[str, Array]:
    """By their known names. Others keep theirs, since they help to fill gaps."""
    labels = labels_in(markers, stated)
    if missing := [name for name in KNOWN if name not in labels and (name not in _OPTIONAL or name in stated)]:
        unknown = listed((label for label in markers if label not in labels.values()), 60) or "none"
        raise AvaportError(
            f'"{path}" lacks the markers {", ".join(missing)}; those that Avaport does not know are {unknown}. '
            f'Name them in a file with lines such as {missing[0]} = "label", and give it as --marker-map.'
        )
    others = {label: track for label, track in markers.items() if label not in {*labels.values(), *KNOWN}}
    return dict(list(others.items())[: 2 * len(KNOWN)]) | {name: markers[label] for name, label in labels.items()}
