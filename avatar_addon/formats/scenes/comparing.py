"""Compare an unpacked scene with its source.

Only the arrays that packing may round can differ. Both texts are walked side by side: between those arrays they must
agree letter for letter, and within them each number must be within half a step.
"""

from typing import NamedTuple

import numpy as np

from ...geometry.arrays import Array, length
from ...model.avatar import REFERENCE_MM
from . import meanings, packing, scanning
from .meanings import SceneArray

_MOST_ERROR_STEPS = 0.50001
"""Half a step, and a little for the rounding of the decimal text."""


class _Site(NamedTuple):
    """Where the source has some of an array's numbers."""

    start: int
    end: int
    array: SceneArray


def differences(text: bytes, other: bytes, tolerance_mm: float, owner: str) -> tuple[float, list[str]]:
    """How far the positions in `other` are from those in `text`, in millimetres, and what is beyond the tolerance."""
    if text == other:
        return 0.0, []
    arrays = packing.arrays_in(text, owner)
    all_steps = meanings.steps_for(arrays, tolerance_mm)
    rounded = {array: steps for array, steps in zip(arrays, all_steps, strict=True) if steps is not None}

    other_lists: dict[SceneArray, list[bytes]] = {array: [] for array in rounded}
    position = 0
    other_position = 0
    for start, end, array in _sites_of(list(rounded)):
        other_start = other_position + start - position
        if other[other_position:other_start] != text[position:start]:
            return 0.0, [f"its text differs between the lines {_line(text, position)} and {_line(text, start)}"]
        closing_letter = text[end : end + 1]
        other_list = other[other_start : other.find(closing_letter, other_start)]
        if not scanning.is_like(text[start:end], other_list):
            return 0.0, [f"the array on line {_line(text, start)} has other numbers"]
        other_lists[array].append(other_list)
        position = end
        other_position = other_start + len(other_list)
    faults = []
    if other[other_position:] != text[position:]:
        faults.append(f"its text differs from line {_line(text, position)} on")

    worst_mm = 0.0
    for array, steps in rounded.items():
        errors = _errors(array, other_lists[array])
        if (errors > _MOST_ERROR_STEPS * steps).any():
            faults.append(f"the {array.meaning} on line {_line(text, array.run.spans[0])} are beyond the tolerance")
        if array.meaning == "positions":
            worst_mm = max(worst_mm, float(REFERENCE_MM * length(errors).max() / array.extent))
    return worst_mm, faults


def _sites_of(arrays: list[SceneArray]) -> list[_Site]:
    """In the order of the text."""
    sites = []
    for array in arrays:
        sites += [_Site(start, end, array) for start, end in array.run.bounds()]
    return sorted(sites, key=lambda site: site.start)


def _errors(array: SceneArray, other_lists: list[bytes]) -> Array:
    """(N, W) how far the numbers in the lists are from the array's."""
    other_rows = np.array(scanning.tokens_in(other_lists), float).reshape(array.rows.shape)
    return np.abs(other_rows - array.rows)


def _line(text: bytes, position: int) -> int:
    return text.count(b"\n", 0, position) + 1
