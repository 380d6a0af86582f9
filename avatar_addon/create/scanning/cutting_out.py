"""Find the person in a view, without floor, walls and stray points, and stand the view upright.

On a coarse copy, RANSAC finds the large planes, and DBSCAN the clusters of what is left. The points near the likeliest
cluster are the person, and the floor under them gives the way up.
"""

from dataclasses import dataclass, replace

import numpy as np
import open3d

from ...geometry import rotations
from ...geometry.arrays import Array, length, unit
from .views import Index, View, one_thread

_LEAST_POINTS = 150
_COARSE_M = 0.03
_COARSE_NORMAL_RADIUS_M = 4 * _COARSE_M
_LOOKS_ALONG_Z = 0.7  # the scene's z against its x or y; with less, the points are taken to have Z up already
_LEVEL_COSINE = 0.8  # between a floor's normal and up

_MOST_PLANES = 5
_RANSAC_DISTANCE_M = 0.02
_RANSAC_ROUNDS = 300
_PLANE_CELL_M = 0.06
_LEAST_PLANE_M2 = 0.5
_LEAST_PLANE_WIDTH_M = 0.22
"""A chest is flat too, but smaller and narrower. The width is a standard deviation."""
_BEHIND_PLANE_M = 0.15
_MOST_BEHIND = 0.05  # of all points
_BEFORE_PLANE_M = 0.25
_LEAST_BEFORE = 0.01
_NOISE_BAND_M = 0.12
_MARGIN_PER_NOISE = 4.5  # of the median distance, which is about three standard deviations
_MARGIN_RANGE_M = (0.015, 0.15)
_WIDEST_FLOOR_MARGIN_M = 0.025  # or it would take the feet
_FINE_MARGIN = 0.7  # of a plane's margin, for points that are known to be near the body

_CLUSTER_REACH_M = 2.2 * _COARSE_M
_CLUSTER_NEIGHBOURS = 6
_CENTRED_POWER = 8
_TALLEST_M = 2.3
_OVERSIZE_POWER = 4
_SPECK_POINTS = 8
_FRAGMENT_GAP_M = 0.25  # to its nearest point
_FRAGMENT_REACH_M = 0.7  # to most of its points
_FRAGMENT_PERCENTILE = 90

_BOX_MARGIN_M = 0.05
_NEAR_BODY_M = 1.3 * _COARSE_M
_AXIS_BEHIND_SURFACE_M = 0.06  # the camera sees only the near half of the body

_FINE_M = 0.012
_FINE_NORMAL_RADIUS_M = 0.04
_SMOOTHING_NEIGHBOURS = 12
_SMOOTHING = 0.7
_STRAY_SPACING = 2  # against the median
_GRAZING_COSINE = 0.2


@dataclass(frozen=True)
class _Plane:
    """A floor or a wall."""

    normal: Array
    """(3,) towards the camera."""
    offset: float
    margin: float
    """The metres that its noise needs."""

    def heights(self, points: Array) -> Array:
        return points @ self.normal + self.offset


def person_in(view: View) -> tuple[View, View] | None:
    """Its points with the noise averaged out, and all of them. Z is up, and the camera is towards -Y."""
    if len(view.points) < _LEAST_POINTS:
        return None
    coarse = view.thinned(_COARSE_M).with_normals(_COARSE_NORMAL_RADIUS_M)
    up = _camera_up(coarse.points)
    planes = _planes(coarse.points)
    for plane in planes:
        coarse = coarse.take(plane.heights(coarse.points) > plane.margin)
    if len(coarse.points) < _LEAST_POINTS:
        return None
    body = _likeliest_cluster(coarse)
    if body is None:
        return None

    view = _near(view, body)
    for plane in planes:
        view = view.take(plane.heights(view.points) > _FINE_MARGIN * plane.margin)
    view = view.moved(_upright_matrix(body, planes, up))
    return _denoised(view), view


def _camera_up(points: Array) -> Array:
    """(3,) by where the scene lies. Cameras look along +Z with Y down, or along -Z with Y up."""
    x, y, z = np.median(points, axis=0)
    if abs(z) < _LOOKS_ALONG_Z * max(abs(x), abs(y)):
        return np.array([0, 0, 1.0])
    return np.array([0, -1.0 if z > 0 else 1.0, 0])


def _planes(points: Array) -> list[_Plane]:
    """Among (N, 3) points, the largest first."""
    planes: list[_Plane] = []
    while len(planes) < _MOST_PLANES and len(points) >= _LEAST_POINTS:
        plane = _largest_plane(points)
        if not plane:
            break
        points = points[plane.heights(points) > plane.margin]
        if abs(plane.normal[1]) > _LEVEL_COSINE:
            plane = replace(plane, margin=min(plane.margin, _WIDEST_FLOOR_MARGIN_M))
        planes.append(plane)
    return planes


def _largest_plane(points: Array) -> _Plane | None:
    """None unless it is large, with next to nothing behind it and something before it."""
    open3d.utility.random.seed(0)
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
    with one_thread():
        _, rows = cloud.segment_plane(_RANSAC_DISTANCE_M, ransac_n=3, num_iterations=_RANSAC_ROUNDS)
    inliers = points[rows]
    centre = inliers.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(inliers.T))
    normal = axes[:, 0] * -np.sign(axes[:, 0] @ centre)
    offset = -float(normal @ centre)
    heights = points @ normal + offset

    cells = np.unique(np.floor(inliers @ axes[:, 1:] / _PLANE_CELL_M), axis=0)
    is_small = len(cells) * _PLANE_CELL_M**2 < _LEAST_PLANE_M2 or np.sqrt(variances[1]) < _LEAST_PLANE_WIDTH_M
    is_outermost = np.mean(heights < -_BEHIND_PLANE_M) < _MOST_BEHIND
    is_backdrop = np.mean(heights > _BEFORE_PLANE_M) > _LEAST_BEFORE
    if is_small or not is_outermost or not is_backdrop:
        return None
    distances = np.abs(heights)
    noise = np.median(distances[distances < _NOISE_BAND_M])
    return _Plane(normal, offset, float(np.clip(_MARGIN_PER_NOISE * noise, *_MARGIN_RANGE_M)))


def _likeliest_cluster(view: View) -> Array | None:
    """(N, 3) the largest near the middle of the picture, with the hands and feet that gaps in the depth cut off."""
    labels = np.array(view.cloud().cluster_dbscan(_CLUSTER_REACH_M, _CLUSTER_NEIGHBOURS)) + 1
    sizes = np.bincount(labels)
    sizes[0] = 0  # the points of no cluster
    candidates = np.flatnonzero(sizes >= _LEAST_POINTS).tolist()
    if not candidates:
        return None
    main = max(candidates, key=lambda label: _person_score(view.points[labels == label]))

    _, gaps = Index(view.points[labels == main]).nearest(view.points)
    kept = []
    for label in np.flatnonzero(sizes > _SPECK_POINTS):
        own_gaps = gaps[labels == label]
        if np.percentile(own_gaps, _FRAGMENT_PERCENTILE) < _FRAGMENT_REACH_M and own_gaps.min() < _FRAGMENT_GAP_M:
            kept.append(label)
    return view.points[np.isin(labels, kept)]


def _person_score(points: Array) -> float:
    """High for (N, 3) points that are many, near the camera and its axis, and no larger than a person."""
    centre = points.mean(axis=0)
    distance = length(centre)
    axis_cosine = np.abs(centre).max() / distance
    oversize = max(1, np.ptp(points, axis=0).max() / _TALLEST_M)
    return len(points) * axis_cosine**_CENTRED_POWER / distance**2 / oversize**_OVERSIZE_POWER


def _near(view: View, body: Array) -> View:
    """What lies close to the body's (N, 3) coarse points."""
    low = body.min(axis=0) - _BOX_MARGIN_M
    high = body.max(axis=0) + _BOX_MARGIN_M
    view = view.take(((view.points > low) & (view.points < high)).all(axis=1))
    _, gaps = Index(body).nearest(view.points)
    return view.take(gaps < _NEAR_BODY_M)


def _upright_matrix(body: Array, planes: list[_Plane], up: Array) -> Array:
    """(4, 4) that stands the body's (N, 3) points on the origin. With no floor among the planes, `up` serves."""
    _, principal_axes = np.linalg.eigh(np.cov(body.T))
    long_axis = principal_axes[:, -1]
    floors = [plane for plane in planes if max(plane.normal @ up, abs(plane.normal @ long_axis)) > _LEVEL_COSINE]
    if floors:
        floor = min(floors, key=lambda plane: plane.heights(body).min())
        up = floor.normal
        floor_level = -floor.offset
    else:
        floor_level = (body @ up).min()
    centre = body.mean(axis=0)
    back = unit(centre - (centre @ up) * up)
    turn = np.array([np.cross(back, up), back, up])
    axis = (turn @ centre)[:2] + np.array([0, _AXIS_BEHIND_SURFACE_M])
    return rotations.affine(turn, -np.append(axis, floor_level))


def _denoised(view: View) -> View:
    """Thinned and smoothed along its normals, without stray points and those that the camera only grazes."""
    view = view.thinned(_FINE_M).with_normals(_FINE_NORMAL_RADIUS_M)
    rows, gaps = Index(view.points).neighbours(view.points, _SMOOTHING_NEIGHBOURS)
    to_mean = view.points[rows].mean(axis=1) - view.points
    offsets = (to_mean * view.normals).sum(axis=1, keepdims=True)
    view = replace(view, points=view.points + _SMOOTHING * offsets * view.normals)
    spacings = gaps[:, -1]
    return view.take((spacings < _STRAY_SPACING * np.median(spacings)) & (view.facing > _GRAZING_COSINE))
