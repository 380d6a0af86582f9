"""One look at the person, as points."""

from dataclasses import dataclass, replace

import numpy as np
import open3d

from ...geometry import rotations
from ...geometry.arrays import Array, dot, number_rows, sum_by, unit


@dataclass(frozen=True, eq=False)
class View:
    name: str
    points: Array
    """(N, 3) in metres."""
    colours: Array
    """(N, 3) sRGB from 0 to 1."""
    normals: Array
    eye: Array
    """Where the camera is."""

    def take(self, rows: Array) -> "View":
        return replace(self, points=self.points[rows], colours=self.colours[rows], normals=self.normals[rows])

    def moved(self, matrix: Array) -> "View":
        points, eye = (rotations.transform(matrix, each) for each in (self.points, self.eye))
        return replace(self, points=points, normals=self.normals @ matrix[:3, :3].T, eye=eye)

    def thinned(self, step: float) -> "View":
        """The means of cubes with this side, which have less noise."""
        cells, first = number_rows(np.floor(self.points / step).astype(np.int64))
        counts = np.bincount(cells, minlength=len(first))[:, None]
        points, colours, normals = (
            sum_by(cells, each, len(first)) / counts for each in (self.points, self.colours, self.normals)
        )
        return replace(self, points=points, colours=colours, normals=unit(normals))

    def with_normals(self, radius: float) -> "View":
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(self.points))
        cloud.estimate_normals(open3d.geometry.KDTreeSearchParamHybrid(radius, 60))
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
    parts = (np.concatenate([getattr(view, part) for view in views]) for part in ("points", "colours", "normals"))
    return View("", next(parts), next(parts), next(parts), views[0].eye)


class Index:
    """Finds the nearest of some points."""

    def __init__(self, points: Array) -> None:
        self._search = open3d.core.nns.NearestNeighborSearch(open3d.core.Tensor(points.astype(np.float32)))
        self._search.knn_index()

    def nearest(self, queries: Array, count: int = 1) -> tuple[Array, Array]:
        """(Q, count) rows and distances."""
        rows, squares = self._search.knn_search(open3d.core.Tensor(queries.astype(np.float32)), count)
        return rows.numpy(), np.sqrt(squares.numpy())
