"""Compare an unpacked scene with its source."""

import numpy as np

from ...geometry.arrays import length
from ...model.avatar import REFERENCE_MM
from . import meanings, packing, scanning


def differences(text: bytes, other: bytes, tolerance_mm: float, owner: str) -> tuple[float, list[str]]:
    """How far the positions in `other` are from those in `text`, in millimetres, and what is beyond the tolerance."""
    if text == other:
        return 0.0, []
    arrays = packing.arrays_in(text, owner)
    steps = {
        found: step
        for found, step in zip(arrays, meanings.steps_for(arrays, tolerance_mm), strict=True)
        if step is not None
    }
    ends = [
        (found.run.spans[row], found.run.spans[row + 1], found)
        for found in steps
        for row in range(0, len(found.run.spans), 2)
    ]
    theirs, at, done = {found: list[bytes]() for found in steps}, 0, 0
    for start, end, found in sorted(ends, key=lambda site: site[0]):
        if other[at : (at := at + start - done)] != text[done:start]:
            return 0.0, [f"its text differs between the lines {_line(text, done)} and {_line(text, start)}"]
        if not scanning.is_like(text[start:end], own := other[at : other.find(text[end : end + 1], at)]):
            return 0.0, [f"the array on line {_line(text, start)} has other numbers"]
        theirs[found].append(own)
        at, done = at + len(own), end
    worst, faults = 0.0, [f"its text differs from line {_line(text, done)} on"] * (other[at:] != text[done:])
    for found, step in steps.items():
        gaps = np.abs(
            np.array(b" ".join(theirs[found]).replace(b",", b" ").split(), float).reshape(found.rows.shape) - found.rows
        )
        if (gaps > 0.50001 * step).any():
            faults.append(f"the {found.meaning} on line {_line(text, found.run.spans[0])} are beyond the tolerance")
        if found.meaning == "positions":
            worst = max(worst, float(REFERENCE_MM * length(gaps).max() / np.ptp(found.rows, axis=0).max()))
    return worst, faults


def _line(text: bytes, place: int) -> int:
    return text.count(b"\n", 0, place) + 1
