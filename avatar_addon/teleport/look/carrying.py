"""Carry a movement of the fitted template over to the avatar.

The template's points span a field of movement through space, by Shepard's inverse distance weighting. Since a vertex's
movement depends only on its place, seams stay shut, and clothes, hair and lashes move with the skin under them.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...geometry.arrays import Array, dot, number_rows, unit
from ...geometry.signals import fade
from ...humanoid import measuring
from ...humanoid.recognition.recognise import Humanoid
from ...humanoid.template import body_fit
from ...humanoid.template.body_fit import BodyFit
from ...humanoid.template.person import Values
from ...model.mesh import Mesh

_PAIRS_AT_ONCE = 250_000
"""Of queries and points, so that their table stays in the processor's cache."""
_BLUR = 1.0
"""The further from the skin, the more widely its movement is averaged, so that hair and coats take no creases."""
_BODY_SOFTNESS = 0.018  # of the trunk's and the legs' length; most of the samples' spacing


@dataclass(frozen=True)
class Field:
    points: Array
    """(N, 3)"""
    offsets: Array
    """(N, C)"""
    softness: Array
    """(N,) the distance within which each point's pull levels off. It should be about that to its neighbours."""

    def at(self, queries: Array) -> Array:
        """(Q, C) the offsets at (Q, 3) places."""
        centre = self.points.mean(axis=0)
        scale = self.softness.mean()
        points = (self.points - centre) / scale
        queries = (queries - centre) / scale
        softness = self.softness / scale
        # One product of these two gives each squared distance plus the squared softness.
        by_point = np.column_stack([-2 * points, dot(points, points) + softness**2, np.ones(len(points))])
        by_query = np.column_stack([queries, np.ones(len(queries)), dot(queries, queries)])
        # A point's whole pull is then in proportion to the area that it stands for.
        pulls = np.column_stack([self.offsets, np.ones(len(points))]) * softness[:, None] ** 8
        sums = np.zeros((len(queries), pulls.shape[1]))
        rows_at_once = max(1, _PAIRS_AT_ONCE // len(points))
        for first in range(0, len(queries), rows_at_once):
            rows = slice(first, first + rows_at_once)
            squares = by_query[rows] @ by_point.T
            squares += _BLUR * squares.min(axis=1, keepdims=True)
            weights = np.reciprocal(squares, out=squares)
            weights *= weights
            weights *= weights
            sums[rows] = weights @ pulls
        return sums[:, :-1] / sums[:, -1:]


def body_offsets(humanoid: Humanoid, fit: BodyFit, changes: Values) -> list[Array]:
    """(V, 3) in the world for each mesh, as the fitted body takes these values. Joints, head, hands and feet stay.

    Each part has a field of its own, so that an arm at the side does not follow the belly.
    """
    points = fit.points(fit.estimate.values)
    offsets = (fit.points({**fit.estimate.values, **changes}) - points) * fit.freedom[:, None]
    softness = _BODY_SOFTNESS * fit.size * fit.spacings
    fields = [Field(points[rows], offsets[rows], softness[rows]) for rows in map(fit.is_in, body_fit.PARTS)]
    by_mesh = []
    for mesh in humanoid.avatar.meshes:
        places = mesh.shaped() @ humanoid.axes
        moves = np.zeros_like(places)
        freedom = fade(measuring.share_in(mesh, humanoid.region(*body_fit.EXTREMITIES)), 1, measuring.MOSTLY)
        for field, shares in zip(fields, freedom * body_fit.shares_in_parts(humanoid, mesh).T, strict=True):
            rows = np.flatnonzero(shares)
            moves[rows] += shares[rows, None] * field.at(places[rows])
        by_mesh.append(moves @ humanoid.axes.T)
    return by_mesh


def displaced(mesh: Mesh, offsets: Array) -> Mesh:
    """By (V, 3) offsets. The artist's normals turn as far as the surface does."""
    if not offsets.any():
        return mesh
    positions = mesh.positions + offsets
    # Corners that share a place and a normal turn together, also across a seam.
    fans, _ = number_rows(np.column_stack([mesh.positions[mesh.corners], mesh.normals.round(2)]))
    before, after = (mesh.polygons.smooth_normals(points, fans) for points in (mesh.positions, positions))
    turns = np.cross(before, after)
    return replace(mesh, positions=positions, normals=unit(mesh.normals + np.cross(turns, mesh.normals)))
