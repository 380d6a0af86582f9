"""Fill in markers on the frames where no camera saw them, which hold NaN. Tracks are (F, 3), in metres.

A marker goes along with the three others that keep their distance from it best, and that are seen meanwhile. Its place
in their frame is interpolated across the gap.
"""

import numpy as np

from ...geometry.arrays import Array, length, spread, unit
from ...geometry.signals import sampled, stretches

_IN_VIEW = 0.75
"""The body is in view while this share is seen of the markers that its best frame has."""
_JUDGED_FRAMES = 200
_DISTANCE_COST = 0.03  # per metre of mean distance, against 1 per metre of its standard deviation
_SAME_PLACE_M = 1e-4
_SAME_PLACE_COST = 1  # it keeps out the marker itself, and its copies


def in_view(tracks: list[Array]) -> slice:
    """The frames of (F, 3) tracks from where the body comes into the cameras' view to where it last leaves it."""
    counts = np.sum([~np.isnan(track[:, 0]) for track in tracks], axis=0)
    frames = np.flatnonzero(counts >= _IN_VIEW * counts.max())
    return slice(int(frames[0]), int(frames[-1]) + 1)


def longest(track: Array) -> float:
    """Its longest gap, in frames."""
    gaps = stretches(np.arange(len(track)), np.isnan(track[:, 0]))
    return max((last - first + 1 for first, last in gaps), default=0)


def filled(markers: dict[str, Array]) -> dict[str, Array]:
    points = np.stack(list(markers.values()), axis=1)
    is_seen = ~np.isnan(points[..., 0])
    frames = np.arange(len(points))
    linear = np.stack([_linearly_filled(track) for track in markers.values()], axis=1)
    result = linear.copy()
    for marker in np.flatnonzero(~is_seen.all(axis=0)):
        costs = _partner_costs(linear, marker, np.flatnonzero(is_seen[:, marker]))
        for first, last in stretches(frames, ~is_seen[:, marker]):
            span = frames[max(0, int(first) - 1) : int(last) + 2]  # with a seen frame at each end
            unseen_shares = (~is_seen[span]).mean(axis=0)
            partners = linear[span][:, np.argsort(costs + unseen_shares)[:3]]
            result[span, marker] = _carried(linear[span, marker], span, is_seen[span, marker], partners)
    return dict(zip(markers, result.swapaxes(0, 1), strict=True))


def _linearly_filled(track: Array) -> Array:
    frames = np.arange(len(track))
    is_seen = ~np.isnan(track[:, 0])
    return sampled(frames, frames[is_seen], track[is_seen])


def _partner_costs(points: Array, marker: int, seen_frames: Array) -> Array:
    """(M,) low for those of the (F, M, 3) markers that are near this one, and at a steady distance."""
    frames = seen_frames[spread(len(seen_frames), _JUDGED_FRAMES)]
    distances = length(points[frames] - points[frames, marker, None])
    means = distances.mean(axis=0)
    return distances.std(axis=0) + _DISTANCE_COST * means + np.where(means < _SAME_PLACE_M, _SAME_PLACE_COST, 0)


def _carried(track: Array, frames: Array, is_seen: Array, partners: Array) -> Array:
    """(N, 3) on (N,) frames, from where it is seen in the frame of its (N, 3, 3) partners."""
    origin, second, third = partners.swapaxes(0, 1)
    along = unit(second - origin)
    normal = unit(np.cross(second - origin, third - origin))
    axes = np.stack([along, np.cross(normal, along), normal], axis=1)
    local = np.einsum("fij,fj->fi", axes, track - origin)
    interpolated = sampled(frames, frames[is_seen], local[is_seen])
    return origin + np.einsum("fij,fi->fj", axes, interpolated)
