"""Find the long hair and the skirts that have no bones.

The mesh is cut at a level, and falls into pieces below it. Under the ears, hair is a piece that hangs from the head and
has no throat. Under the crotch, a skirt is a piece that spans both legs and has no wall between them.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, components, length, number_rows
from ...geometry.polylines import points_at_levels
from ...geometry.surface import Surface
from ...humanoid.measuring import HEAD, MOSTLY, extent, share_in
from ...humanoid.recognition.recognise import Humanoid
from ...humanoid.role_axes import BACK, LEFT, UP
from ...humanoid.roles import LEG, SIDES
from ...model.joining import concatenate, owners_of_vertices
from . import naming
from .naming import Kind

# In the body's heights.
_WELDS_PER_HEIGHT = 1e4
_SHORTEST_HAIR = 0.022  # below the head's joint
_SHORTEST_NAMELESS_HAIR = 0.045
_SHORTEST_SKIRT = 0.045  # below the crotch
_UNDER_CROTCH = 0.01
_TRIMMING_GAP = 0.012
_OFF_SEAM = 1e-4  # a ray exactly in the middle would run along the seam of a mirrored mesh

_EAR_LEVEL = 0.25  # from the head's joint to the crown
_CROTCH_BELOW_HIPS = 0.08  # at least, in leg lengths
_PROBES = 24
_LEAST_SPAN = 0.7  # of the way from the middle to each leg
_MOST_WALLED = 0.3  # of the probes at a piece's levels; a tight skirt may touch the legs' axes
_MOST_SWINGING = 0.05  # the mean weight on bones that swing already


@dataclass(frozen=True)
class Hanging:
    kind: Kind
    vertices: Array
    """(N,) of all meshes, end to end."""
    top: float
    """The level from which it hangs, along the body's up axis."""


class BodySurface:
    """All of a humanoid's meshes as one surface, in the body's axes."""

    def __init__(self, humanoid: Humanoid, swings: Array) -> None:
        """`swings` (B,) marks the bones that swing already."""
        avatar = humanoid.avatar
        self.humanoid = humanoid
        self.mesh = concatenate(avatar.meshes)
        soles, self.crown = extent(humanoid)
        self.height = self.crown - soles
        self.points = self.mesh.shaped() @ humanoid.axes
        corners, faces = self.mesh.polygons.triangles(self.mesh.positions)
        self.surface = Surface(self.points, self.mesh.corners[corners])
        self.swinging = share_in(self.mesh, swings)
        self.materials = np.full(len(self.points), -1)
        """(V,) one of each vertex's materials."""
        self.materials[self.surface.triangles] = self.mesh.face_materials[faces, None]
        self._owners = owners_of_vertices(avatar.meshes)
        places, first = number_rows((self.points / self.height * _WELDS_PER_HEIGHT).round())
        seams = np.column_stack([np.arange(len(places)), first[places]])
        self.edges = np.vstack([self.mesh.polygons.edges, seams])

    def joint(self, role: str) -> Array:
        return np.asarray(self.humanoid.at(role) @ self.humanoid.axes)

    def share_on(self, *roles: str) -> Array:
        """(V,)"""
        return share_in(self.mesh, self.humanoid.region(*roles))

    def named(self, kind: Kind | None) -> Array:
        """(V,) those whose mesh or material is named as of that kind; or, for None, as something rigid."""
        avatar = self.humanoid.avatar

        def says_so(name: str) -> bool:
            return naming.kind_of(name) == kind if kind else naming.is_rigid(name)

        by_mesh = np.array([says_so(mesh.name) for mesh in avatar.meshes])
        by_material = np.array([*(says_so(material.name) for material in avatar.materials), False])
        return np.asarray(by_mesh[self._owners] | by_material[self.materials])


class _Pieces:
    """The P connected pieces of what lies below a level. Each vertex above it is a piece of its own."""

    def __init__(self, body: BodySurface, level: float) -> None:
        self.body = body
        self.is_below = body.points[:, 2] < level
        edges = body.edges[self.is_below[body.edges].all(axis=1)]
        _, self.of_vertex = np.unique(components(len(body.points), *edges.T), return_inverse=True)
        triangles = body.surface.triangles
        lowest_corners = body.points[triangles, 2].argmin(axis=1)
        self.of_triangle = self.of_vertex[triangles[np.arange(len(triangles)), lowest_corners]]
        self.count = int(self.of_vertex.max()) + 1

    def mean(self, values: Array) -> Array:
        """(P,) of (V,) values."""
        return np.asarray(np.bincount(self.of_vertex, values) / np.bincount(self.of_vertex))

    def most(self, values: Array) -> Array:
        """(P,) of (V,) values."""
        most = np.full(self.count, -np.inf)
        np.maximum.at(most, self.of_vertex, values)
        return most

    def hits(self, origins: Array, steps: Array) -> Array:
        """(P,) how many of the segments from (N, 3) origins by (N, 3) steps cross each."""
        rows, spots, _ = self.body.surface.cast(origins, steps)
        pairs = np.unique(np.column_stack([rows, self.of_triangle[spots.triangles]]), axis=0)
        return np.bincount(pairs[:, 1], minlength=self.count)


def find_hanging(body: BodySurface) -> list[Hanging]:
    found = [each for each in (_hair(body), _skirt(body)) if len(each.vertices)]
    return [each for each in found if body.swinging[each.vertices].mean() < _MOST_SWINGING]


def _hair(body: BodySurface) -> Hanging:
    head = body.joint("head")
    top = head[2] + _EAR_LEVEL * (body.crown - head[2])
    pieces = _Pieces(body, top)
    drops = pieces.most(head[2] - body.points[:, 2]) / body.height
    is_named = pieces.mean(body.named("hair")) > MOSTLY

    shoulders = (body.joint("leftUpperArm") + body.joint("rightUpperArm")) / 2
    throat = np.linspace(shoulders, head + (top - head[2]) * UP, _PROBES) + _OFF_SEAM * body.height * LEFT
    has_throat = pieces.hits(throat, np.tile(-body.height * BACK, (_PROBES, 1))) > 0
    is_at_cut = np.zeros(len(body.points))
    is_at_cut[body.edges[np.ptp(pieces.is_below[body.edges].astype(int), axis=1) > 0]] = 1
    hangs_from_head = pieces.most(is_at_cut * body.share_on(*HEAD)) > MOSTLY
    is_rigid = pieces.mean(body.named(None)) > MOSTLY
    is_long = hangs_from_head & ~has_throat & ~is_rigid & (drops > _SHORTEST_NAMELESS_HAIR)

    is_hair = (is_long | is_named)[pieces.of_vertex]
    if not (is_long | (is_named & (drops > _SHORTEST_HAIR))).any():
        return Hanging("hair", np.zeros(0, np.int64), top)
    # Shorter locks go along, where the hair has a material that the face does not share.
    own_materials = np.setdiff1d(body.materials[is_hair], body.materials[has_throat[pieces.of_vertex]])
    is_hair |= np.isin(body.materials, own_materials) & (body.share_on(*HEAD) > MOSTLY)
    return Hanging("hair", np.flatnonzero(is_hair & pieces.is_below), top)


def _skirt(body: BodySurface) -> Hanging:
    left, right = (np.array([body.joint(side + part) for part in LEG]) for side in SIDES)
    hips, _, ankles = (left + right) / 2
    start = ankles + _OFF_SEAM * body.height * LEFT
    _, _, fractions = body.surface.cast(start[None], (hips - ankles)[None])
    crotch = ankles[2] + fractions.min(initial=1 - _CROTCH_BELOW_HIPS) * (hips - ankles)[2]
    top = crotch - _UNDER_CROTCH * body.height
    pieces = _Pieces(body, top)
    drops = pieces.most(top - body.points[:, 2])

    levels = np.linspace(top, ankles[2], _PROBES)
    on_left, on_right = (points_at_levels(leg, levels) for leg in (left, right))
    probed = (top - levels <= drops[:, None]).sum(axis=1)
    has_wall = pieces.hits(on_left, on_right - on_left) > _MOST_WALLED * probed
    sideways = (body.points[:, 0] - hips[0]) / (left[0, 0] - hips[0])
    spans_legs = np.minimum(pieces.most(sideways), pieces.most(-sideways)) > _LEAST_SPAN
    carriers = ("hips", "spine", *(side + part for side in SIDES for part in LEG[:2]))
    is_loose = ~has_wall & (pieces.mean(body.share_on(*carriers)) > MOSTLY)
    is_loose &= pieces.mean(body.named(None)) < MOSTLY
    is_named = pieces.mean(body.named("skirt")) > MOSTLY
    is_cut = pieces.most(body.points[:, 2]) > top - (top - ankles[2]) / 2
    hangs = np.zeros(pieces.count, bool)
    hangs[pieces.of_triangle[~pieces.is_below[body.surface.triangles].all(axis=1)]] = True
    is_skirt = is_loose & (spans_legs | is_named) & (hangs | is_cut) & (drops > _SHORTEST_SKIRT * body.height)
    if not is_skirt.any():
        return Hanging("skirt", np.zeros(0, np.int64), top)

    # Frills, pockets and the hem of a shirt go along.
    cloth = Surface(body.points, body.surface.triangles[is_skirt[pieces.of_triangle]])
    others = np.flatnonzero((is_loose & ~is_skirt)[pieces.of_vertex] & pieces.is_below)
    is_near = np.zeros(len(body.points))
    if len(others):
        gaps = length(cloth.at(cloth.nearest(body.points[others])) - body.points[others])
        is_near[others] = gaps < _TRIMMING_GAP * body.height
    is_skirt |= (pieces.mean(is_near) > MOSTLY) | (is_loose & spans_legs & (drops > 0))
    return Hanging("skirt", np.flatnonzero(is_skirt[pieces.of_vertex] & pieces.is_below), top)
