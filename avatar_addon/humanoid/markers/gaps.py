"""Fill in markers on the frames where no camera saw them, which hold NaN."""

import numpy as np

from ...geometry.arrays import Array, length, spread, unit
from ...geometry.signals import sampled, stretches

_JUDGED_FRAMES = 200


def longest(track: Array) -> float:
    """In frames."""
    return max((last - first + 1 for first, last in stretches(np.arange(len(track)), np.isnan(track[:, 0]))), default=0)


def filled(markers: dict[str, Array]) -> dict[str, Array]:
    """A marker goes along with the three that keep their distance from it best, and that are seen meanwhile."""
    points = np.stack(list(markers.values()), axis=1)
    seen, frames = ~np.isnan(points[..., 0]), np.arange(len(points))
    straight = np.stack(
        [sampled(frames, frames[s], p[s]) for p, s in zip(points.swapaxes(0, 1), seen.T, strict=True)], 1
    )
    result = straight.copy()
    for marker in np.flatnonzero(~seen.all(axis=0)):
        known = np.flatnonzero(seen[:, marker])
        rows = known[spread(len(known), _JUDGED_FRAMES)]
        distances = length(straight[rows] - straight[rows, marker, None])
        slack = distances.std(axis=0) + 0.03 * distances.mean(axis=0) + (distances.mean(axis=0) < 1e-4)
        for first, last in stretches(frames, ~seen[:, marker]):
            span = frames[max(0, int(first) - 1) : int(last) + 2]
            a, b, c = straight[span][:, np.argsort(slack + (~seen[span]).mean(axis=0))[:3]].swapaxes(0, 1)
            normal = unit(np.cross(b - a, c - a))
            axes, ends = np.stack([unit(b - a), np.cross(normal, unit(b - a)), normal], axis=1), seen[span, marker]
            local = np.einsum("fij,fj->fi", axes, straight[span, marker] - a)
            result[span, marker] = a + np.einsum("fij,fi->fj", axes, sampled(span, span[ends], local[ends]))
    return dict(zip(markers, result.swapaxes(0, 1), strict=True))
