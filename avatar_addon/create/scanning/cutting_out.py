"""Find the person in a view, without floor, walls and stray points, and stand the view upright."""

from dataclasses import replace

import numpy as np
import open3d

from ...geometry import rotations
from ...geometry.arrays import Array, length, unit
from .views import Index, View

_COARSE_M, _FINE_M, _LEAST_POINTS = 0.03, 0.012, 150
_LEAST_PLANE_M2, _LEAST_PLANE_WIDTH_M = 0.5, 0.22
"""A chest is flat too, but smaller and narrower. The width is a standard deviation."""


def person_in(view: View) -> tuple[View, View] | None:
    """Its points with the noise averaged out, and all of them. Z is up, and the camera is towards -Y."""
    if len(view.points) < _LEAST_POINTS:
        return None
    coarse = view.thinned(_COARSE_M).with_normals(4 * _COARSE_M)
    ahead = np.median(coarse.points, axis=0)
    up = np.array([0, -1.0 if ahead[2] > 0 else 1.0, 0])  # cameras look along +Z with Y down, or along -Z with Y up
    up = np.array([0, 0, 1.0]) if abs(ahead[2]) < 0.7 * np.abs(ahead[:2]).max() else up
    planes = _planes(coarse)
    for normal, offset, margin in planes:
        coarse = coarse.take(coarse.points @ normal + offset > margin)
    if len(coarse.points) < _LEAST_POINTS or (body := _likeliest_piece(coarse)) is None:
        return None
    long_way = np.linalg.eigh(np.cov(body.points.T))[1][:, -1]
    floors = [plane for plane in planes if max(plane[0] @ up, abs(plane[0] @ long_way)) > 0.8]
    floor = min(floors, key=lambda plane: (body.points @ plane[0] + plane[1]).min(), default=None)
    low, high = body.points.min(axis=0) - 0.05, body.points.max(axis=0) + 0.05
    view = view.take(((view.points > low) & (view.points < high)).all(axis=1))
    view = view.take(Index(body.points).nearest(view.points)[1][:, 0] < 1.3 * _COARSE_M)
    for normal, offset, margin in planes:
        view = view.take(view.points @ normal + offset > 0.7 * margin)
    up, centre = floor[0] if floor else up, body.points.mean(axis=0)
    back = unit(centre - (centre @ up) * up)
    turn, level = np.array([np.cross(back, up), back, up]), -floor[1] if floor else (body.points @ up).min()
    view = view.moved(rotations.affine(turn, -np.append((turn @ centre)[:2] + np.array([0, 0.06]), level)))
    calm = view.thinned(_FINE_M).with_normals(0.04)
    rows, gaps = Index(calm.points).nearest(calm.points, 12)
    offsets = ((calm.points[rows].mean(axis=1) - calm.points) * calm.normals).sum(axis=1, keepdims=True)
    calm = replace(calm, points=calm.points + 0.7 * offsets * calm.normals)
    return calm.take((gaps[:, -1] < 2 * np.median(gaps[:, -1])) & (calm.facing > 0.2)), view


def _planes(view: View) -> list[tuple[Array, float, float]]:
    """Floor and walls: a normal towards the camera, an offset, and the margin that their noise needs."""
    found, points = [], view.points
    for _ in range(5):
        if len(points) < _LEAST_POINTS:
            break
        open3d.utility.random.seed(0)
        inside = points[
            open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points)).segment_plane(0.02, 3, 300)[1]
        ]
        spreads, axes = np.linalg.eigh(np.cov(inside.T))
        normal = axes[:, 0] * -np.sign(axes[:, 0] @ inside.mean(axis=0))
        offset = -float(normal @ inside.mean(axis=0))
        heights = points @ normal + offset
        cells = np.unique(np.floor(inside @ axes[:, 1:] / 0.06), axis=0)
        lies_behind = np.mean(heights < -0.15) < 0.05
        is_clear = np.mean(heights > 0.25) > 0.01  # something stands on it or before it
        if (
            len(cells) * 0.06**2 < _LEAST_PLANE_M2
            or np.sqrt(spreads[1]) < _LEAST_PLANE_WIDTH_M
            or not (lies_behind and is_clear)
        ):
            break
        near = heights[np.abs(heights) < 0.12]
        margin = float(np.clip(4.5 * np.median(np.abs(near)), 0.015, 0.15))
        found.append((normal, offset, min(margin, 0.025) if abs(normal[1]) > 0.8 else margin))
        points = points[heights > margin]
    return found


def _likeliest_piece(view: View) -> View | None:
    """The largest that is near the middle of the picture, with the hands and feet that gaps in the depth cut off."""
    labels = np.array(view.cloud().cluster_dbscan(2.2 * _COARSE_M, 6)) + 1
    sizes = np.bincount(labels) * (np.arange(labels.max() + 1) > 0)
    if sizes.max() < _LEAST_POINTS:
        return None

    def likeness(label: int) -> float:
        points = view.points[labels == label]
        centre = points.mean(axis=0)
        return (
            sizes[label]
            * (np.abs(centre).max() / length(centre)) ** 8
            / length(centre) ** 2
            / max(1, np.ptp(points, axis=0).max() / 2.3) ** 4
        )

    main = max(np.flatnonzero(sizes >= _LEAST_POINTS).tolist(), key=likeness)
    gaps = Index(view.points[labels == main]).nearest(view.points)[1][:, 0]
    fellows = [
        label
        for label in np.flatnonzero(sizes > 8)
        if np.percentile(gaps[labels == label], 90) < 0.7 and gaps[labels == label].min() < 0.25
    ]
    return view.take(np.isin(labels, fellows))
