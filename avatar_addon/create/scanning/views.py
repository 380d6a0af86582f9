"""One look at the person, as points."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import open3d

from ...geometry import rotations
from ...geometry.arrays import Array, dot, number_rows, sum_by, unit

_MOST_NORMAL_NEIGHBOURS = 60


@dataclass(frozen=True, eq=False)
class View:
    name: str
    points: Array
    """(N, 3) in metres."""
    colours: Array
    """(N, 3) sRGB from 0 to 1."""
    normals: Array
    """(N, 3) zero until they are estimated."""
    eye: Array
    """(3,) where the camera is."""

    def take(self, rows: Array) -> "View":
        return replace(self, points=self.points[rows], colours=self.colours[rows], normals=self.normals[rows])

    def moved(self, matrix: Array) -> "View":
        """By a rigid (4, 4) matrix."""
        return replace(
            self,
            points=rotations.transform(matrix, self.points),
            normals=self.normals @ matrix[:3, :3].T,
            eye=rotations.transform(matrix, self.eye),
        )

    def thinned(self, step: float) -> "View":
        """The means of cubes with this side, which have less noise."""
        cells, first = number_rows(np.floor(self.points / step).astype(np.int64))
        counts = np.bincount(cells, minlength=len(first))[:, None]

        def means(values: Array) -> Array:
            return sum_by(cells, values, len(first)) / counts

        return replace(self, points=means(self.points), colours=means(self.colours), normals=unit(means(self.normals)))

    def with_normals(self, radius: float) -> "View":
        """Of planes that are fitted to the points within so many metres."""
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(self.points))
        cloud.estimate_normals(open3d.geometry.KDTreeSearchParamHybrid(radius, _MOST_NORMAL_NEIGHBOURS))
        cloud.orient_normals_towards_camera_location(self.eye)
        return replace(self, normals=np.array(cloud.normals))

    @property
    def facing(self) -> Array:
        """(N,) 1 where the camera looks straight at the surface."""
        return dot(self.normals, unit(self.eye - self.points))

    def cloud(self) -> open3d.geometry.PointCloud:
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(self.points))
        cloud.normals = open3d.utility.Vector3dVector(self.normals)
        return cloud


def joined(views: list[View]) -> View:
    return View(
        name="",
        points=np.concatenate([view.points for view in views]),
        colours=np.concatenate([view.colours for view in views]),
        normals=np.concatenate([view.normals for view in views]),
        eye=views[0].eye,
    )


@contextmanager
def one_thread() -> Iterator[None]:
    """For what Open3D sums or draws in the order in which its threads arrive, so that a scan can be repeated."""
    before = open3d.utility.get_max_threads()
    open3d.utility.set_max_threads(1)
    try:
        yield
    finally:
        open3d.utility.set_max_threads(before)


class Index:
    """Finds the nearest of (N, 3) points."""

    def __init__(self, points: Array) -> None:
        self._search = open3d.core.nns.NearestNeighborSearch(open3d.core.Tensor(points.astype(np.float32)))
        self._search.knn_index()

    def nearest(self, queries: Array) -> tuple[Array, Array]:
        """(Q,) rows and distances, for (Q, 3) queries."""
        rows, distances = self.neighbours(queries, 1)
        return rows[:, 0], distances[:, 0]

    def neighbours(self, queries: Array, count: int) -> tuple[Array, Array]:
        """(Q, count) rows and distances, the nearest first."""
        rows, squares = self._search.knn_search(open3d.core.Tensor(queries.astype(np.float32)), count)
        return rows.numpy(), np.sqrt(squares.numpy())
