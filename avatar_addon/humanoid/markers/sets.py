"""The markers that a body is fitted to. They go by their names in Plug-in Gait, from which CMU's set derives."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from ...core.errors import AvaportError
from ...core.report import listed
from ...geometry.arrays import Array

_PAIRED = {
    "ASI": "ASI FWT ASIS IAS Waist*Front",
    "PSI": "PSI BWT PSIS IPS Waist*Back",
    "KNE": "KNE Knee FLE KneeOut KneeLateral",
    "ANK": "ANK Ankle FAL AnkleOut AnkleLateral",
    "HEE": "HEE Heel FCC HeelBack",
    "TOE": "TOE FM2 Forefoot2 FM1+FM5 MT1+MT5 ForefootIn+ForefootOut ToeIn+ToeOut ToeTip",
    "SHO": "SHO Shoulder SAJ SAE CAJ ACR ShoulderTop",
    "ELB": "ELB Elbow HLE ElbowOut",
    "WRA": "WRA IWR RSP WristIn WRI Wrist",
    "WRB": "WRB OWR USP UHE WristOut WRI Wrist",
    "FIN": "FIN HM2+HM5 HM2 Hand2",
    "FHD": "FHD HDF",
    "BHD": "BHD HDB",
}
"""Their labels in the sets of Vicon, CMU, Qualisys, OptiTrack and Motion Analysis, the best first.

The side stands before or after a label, or where it has a star. A plus means the middle between two markers.
"""
_UNPAIRED = {"C7": "C7 CV7", "CLAV": "CLAV SNJ SJN IJ", "T10": "T10 TV10 TV8 T8 TV7", "STRN": "STRN SXS XIPH PX"}
_SACRUM = "SACR Sacrum VSAC VSacral WaistBack"
"""It stands in for both PSI."""
_SIDE_WORDS = {"L": "Left", "R": "Right"}
KNOWN = (*(side + name for name in _PAIRED for side in _SIDE_WORDS), *_UNPAIRED)
_OPTIONAL = {"LFIN", "RFIN", "LFHD", "RFHD", "LBHD", "RBHD", *_UNPAIRED}
_OF_LEGS = {side + name for name in ("KNE", "ANK", "HEE", "TOE") for side in _SIDE_WORDS}
_OF_ARMS = {side + name for name in ("ELB", "WRA", "WRB") for side in _SIDE_WORDS}
_MOST_LABELS_LISTED = 60
_MOST_OTHERS = 2 * len(KNOWN)
"""Of the markers that only help to fill gaps."""


def _plain(label: str) -> str:
    return "".join(filter(str.isalnum, label.rpartition(":")[2].upper()))


def _spellings(name: str) -> list[list[str]]:
    """The ways in which a file may hold a known marker, the best first. Each is one label, or two for their middle."""
    if name in _UNPAIRED:
        return [[label] for label in _UNPAIRED[name].split()]
    letter = name[0]
    spellings = []
    for entry in _PAIRED[name[1:]].split():
        for pattern in ("{}",) if "*" in entry else ("*{}", "{}*"):
            for side in (letter, _SIDE_WORDS[letter]):
                spellings.append([pattern.format(label).replace("*", side) for label in entry.split("+")])
    if name[1:] == "PSI":
        spellings += [[label] for label in _SACRUM.split()]
    return spellings


_SPELLINGS = {name: [[_plain(label) for label in labels] for labels in _spellings(name)] for name in KNOWN}


def labels_in(labels: Collection[str], stated: Mapping[str, str]) -> dict[str, list[str]]:
    """The file's one or two labels for each known marker that it has. `stated` has a user's label for some."""
    by_plain = {_plain(label): label for label in labels}
    found = {}
    for name in KNOWN:
        for words in [[_plain(stated[name])]] if name in stated else _SPELLINGS[name]:
            if all(word in by_plain for word in words):
                found[name] = [by_plain[word] for word in words]
                break
    return found


def named(
    markers: dict[str, Array], unseen: Collection[str], stated: Mapping[str, str], path: Path
) -> dict[str, Array]:
    """The (F, 3) tracks by their known names. Others keep theirs, since they help to fill gaps.

    `unseen` are the further labels of the file, which have a place on no frame.
    """
    labels = labels_in(markers, stated)
    used = {label for each in labels.values() for label in each}
    others = [label for label in markers if label not in used and label not in KNOWN]
    missing = [name for name in KNOWN if name not in labels and (name not in _OPTIONAL or name in stated)]
    if missing:
        raise AvaportError(f'"{path}" {_lack(missing, others, labels_in(unseen, stated))}')
    known = {name: np.mean([markers[label] for label in each], axis=0) for name, each in labels.items()}
    return {label: markers[label] for label in others[:_MOST_OTHERS]} | known


def _lack(missing: list[str], unknown: list[str], unseen: Collection[str]) -> str:
    """Why a file's markers make no body, and the remedy. `missing` and `unseen` are known names."""
    names = ", ".join(missing)
    if all(name in unseen for name in missing):
        return f"has the markers {names} on no frame, and a skeleton needs them. Use a capture in which they are seen."
    lacks_arms = _OF_ARMS.issubset(missing)
    lacks_legs = _OF_LEGS.issubset(missing)
    if lacks_arms and lacks_legs:
        cause = "has no markers that Avaport knows on the arms or the legs"
    elif lacks_arms and _OF_LEGS.isdisjoint(missing):
        cause = "has known markers on the legs but none on the arms"
    elif lacks_legs and _OF_ARMS.isdisjoint(missing):
        cause = "has known markers on the arms but none on the legs"
    else:
        cause = "has markers on only part of the body, or by other names"
    fault = f"{cause}, and a skeleton needs the whole body. It lacks the markers {names}"
    if not unknown:
        return f"{fault}. Use a capture that has them."
    return (
        f"{fault}; those that Avaport does not know are {listed(unknown, _MOST_LABELS_LISTED)}. If they are among "
        f'these, name them in a file with lines such as {missing[0]} = "label", and give it as --marker-map.'
    )
