"""Give a face the vertices that it needs to move: round painted eyes, and along a mouth that is closed for good.

The surface keeps its shape and its look. New vertices come last in their mesh. Places are in the body's axes.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...geometry.arrays import Array, length
from ...model.avatar import Avatar
from ...model.mesh import Mesh
from ...model.splitting import split_edges
from ..template.head_fit import HeadFit
from ..template.landmarks import Eye, Lips

_EDGES_ALONG_EYE = 5
_EDGES_ALONG_MOUTH = 7
_MOST_HALVINGS = 6
_NEAR_EYE = 0.35  # of its width
_NEAR_MOUTH = 0.3  # likewise
_ON_CURVE = 0.012  # of its width; a vertex so near serves as it is
_CURVE_DEPTH = 0.25  # of its width; what is further before or behind it is not cut
_SLIT_MM = 0.05  # more than welding closes, and less than shows


class _Skin:
    """One mesh, with (V,) which of its vertices are the face's skin."""

    def __init__(self, mesh: Mesh, is_skin: Array, axes: Array) -> None:
        self.mesh = mesh
        self.is_skin = is_skin
        self.axes = axes

    @property
    def points(self) -> Array:
        return self.mesh.shaped() @ self.axes

    @property
    def edges(self) -> Array:
        """(E, 2) of the skin."""
        edges = np.unique(np.sort(self.mesh.polygons.edges), axis=0)
        return edges[self.is_skin[edges].all(axis=1)]

    def _split(self, edges: Array, fractions: Array) -> None:
        self.mesh = split_edges(self.mesh, edges, fractions)
        self.is_skin = np.append(self.is_skin, np.ones(len(edges), bool))

    def refine(self, curve: Array, reach: float, longest: float) -> None:
        """Halve the edges near an (N, 3) curve until none is too long."""
        for _ in range(_MOST_HALVINGS):
            edges = self.edges
            starts, ends = self.points[edges.T]
            lengths = length(ends - starts)
            edges = edges[lengths > longest]
            middles = ((starts + ends) / 2)[lengths > longest]
            gaps = length(middles[:, None] - curve).min(axis=1)
            edges = edges[gaps < reach + lengths[lengths > longest] / 2]
            self._split(edges, np.full(len(edges), 0.5))

    def cut_along(self, curve: Array) -> None:
        """Put a vertex wherever an edge crosses an (N, 3) curve that runs from side to side."""
        edges = self.edges
        starts, ends = self.points[edges.T]
        start_heights = _heights_above(curve, starts)
        end_heights = _heights_above(curve, ends)
        is_clear = np.minimum(np.abs(start_heights), np.abs(end_heights)) > _ON_CURVE * np.ptp(curve[:, 0])
        crosses = is_clear & (start_heights * end_heights < 0)
        fractions = start_heights[crosses] / (start_heights - end_heights)[crosses]
        is_near = _is_along(curve, starts[crosses] + fractions[:, None] * (ends - starts)[crosses])
        self._split(edges[crosses][is_near], fractions[is_near])

    def part_along(self, curve: Array, gap: float) -> None:
        """The faces below the curve let go of the vertices that they share with those above."""
        mesh = self.mesh
        points = self.points
        faces = mesh.polygons.faces
        is_lower = (np.bincount(faces, _heights_above(curve, points)[mesh.corners]) < 0)[faces]
        has_lower = np.bincount(mesh.corners, is_lower, len(points)) > 0
        has_upper = np.bincount(mesh.corners, ~is_lower, len(points)) > 0
        is_along = self.is_skin & _is_along(curve, points)
        shared = np.flatnonzero(is_along & has_lower & has_upper)
        copies = np.arange(len(points))
        copies[shared] = len(points) + np.arange(len(shared))
        sources = np.append(np.arange(len(points)), shared)
        mesh = mesh.with_vertices(sources, np.where(is_lower, copies[mesh.corners], mesh.corners), mesh.loose_edges)

        # A seam may run along the curve already, so all that lies on it and is only the lower lip's is lowered.
        is_on_curve = np.abs(_heights_above(curve, points)) <= 2 * _ON_CURVE * np.ptp(curve[:, 0])
        is_lowered = np.append(is_along & is_on_curve & ~has_upper, np.ones(len(shared), bool))
        self.mesh = replace(mesh, positions=mesh.positions - np.outer(is_lowered, gap * self.axes[:, 2]))
        self.is_skin = self.is_skin[sources]


def _heights_above(curve: Array, points: Array) -> Array:
    return points[:, 2] - np.interp(points[:, 0], curve[:, 0], curve[:, 2])


def _is_along(curve: Array, points: Array) -> Array:
    """(S,) whether (S, 3) points are between the curve's ends, and at about its depth."""
    x, y, _ = points.T
    depths = np.abs(y - np.interp(x, curve[:, 0], curve[:, 1]))
    return (x > curve[0, 0]) & (x < curve[-1, 0]) & (depths < _CURVE_DEPTH * np.ptp(curve[:, 0]))


def with_room_to_move(fit: HeadFit, *, eyes: bool, mouth: bool) -> Avatar:
    """With vertices along the lids of eyes that are part of the skin, and with the lips parted, as asked for."""
    humanoid = fit.head.humanoid
    edits: list[Callable[[_Skin], None]] = []
    if eyes:
        edits += [partial(_outline_eye, eye=eye) for eye in fit.landmarks.eyes]
    if mouth:
        edits.append(partial(_part_lips, lips=fit.landmarks.lips, gap=_SLIT_MM * humanoid.avatar.mm))
    meshes = []
    for mesh, is_skin in zip(humanoid.avatar.meshes, fit.head.by_mesh(fit.is_skin), strict=True):
        skin = _Skin(mesh, is_skin, humanoid.axes)
        for edit in edits if is_skin.any() else ():
            edit(skin)
        meshes.append(skin.mesh)
    return replace(humanoid.avatar, meshes=tuple(meshes))


def _outline_eye(skin: _Skin, eye: Eye) -> None:
    skin.refine(np.vstack([eye.upper, eye.lower]), _NEAR_EYE * eye.width, eye.width / _EDGES_ALONG_EYE)
    skin.cut_along(eye.upper)
    skin.cut_along(eye.lower)


def _part_lips(skin: _Skin, lips: Lips, gap: float) -> None:
    width = 2 * lips.half_width
    skin.refine(lips.line, _NEAR_MOUTH * width, width / _EDGES_ALONG_MOUTH)
    skin.cut_along(lips.line)
    skin.part_along(lips.line, gap)
