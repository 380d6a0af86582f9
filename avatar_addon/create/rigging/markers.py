"""A file of joints that an artist has placed: `leftHand = [0.62, 0.0, 1.05]`."""

from pathlib import Path

import numpy as np

from ...core.tables import Table
from ...geometry.arrays import Array
from ...humanoid.roles import PARENTS, has_tip
from . import four_legs

_HUMANOID_NAMES = (*PARENTS, *(role + "End" for role in PARENTS if has_tip(role)))
NAMES = tuple(dict.fromkeys([*_HUMANOID_NAMES, *four_legs.NAMES]))
_LARGEST_COORDINATE = 1e9  # it also keeps out infinity and NaN


def read(path: Path) -> dict[str, Array]:
    """(3,) by name, where the mesh is. The heading `[markers]` may be left out."""
    table = Table.read(path)
    if "markers" in table:
        table.allow(["markers"])
        table = table.table("markers")
    table.allow(NAMES)
    markers = {name: table.get(name, list) for name in NAMES if name in table}
    for name, place in markers.items():
        if len(place) != 3 or not all(type(each) in {int, float} and abs(each) < _LARGEST_COORDINATE for each in place):
            raise table.fault(name, "must be three numbers, as in [0.2, 0.0, 1.4]")
    return {name: np.array(place, float) for name, place in markers.items()}
