"""What a garment takes from the body under it: room, weights and shape keys.

Where cloth lies close and parallel to the skin it copies from there. The rest, as in armpits and skirts, is filled in
along the cloth (Abdrashitov, Raichstat, Monsen and Hill, "Robust skin weights transfer via weight inpainting", 2023).
"""

from dataclasses import replace

import numpy as np

from ...geometry.arrays import TINY, Array, components, dot, length, number_rows, spread_along, sum_by, unit
from ...geometry.rotations import transform
from ...geometry.smoothing import blurred, neighbours_of
from ...geometry.surface import Spots, Surface
from ...humanoid.measuring import HEAD, height_of
from ...humanoid.recognition.recognise import Humanoid
from ...model.joining import concatenate
from ...model.mesh import Mesh, ShapeKey, Skin
from ...model.posing import blended

# In the wearer's heights.
GAP = 0.0017  # between skin and cloth
_MATCH_DISTANCE = 0.022
_PUSH_REACH = 0.06  # cloth that is further from the skin is left where it is
_TIE_CELL = 0.008  # separate pieces of cloth within one such cube move together
_MOST_EASE = 0.004
_LEAST_KEY_REACH = 1e-3  # a key that moves the cloth less is not copied
_LEAST_KEY_OFFSET = 2e-5
_WELDS_PER_HEIGHT = 1e5

_PARALLEL_COSINE = 0.6
_NEAREST_PERCENT = 10  # so much of a loose garment counts as close all the same
_MATCH_BLUR_ROUNDS = 2
_LEAST_MATCHED_AROUND = 0.7  # so that lone matches are dropped
_INPAINTING_ROUNDS = (4, 200)  # the least and the most
_HAT_WEIGHT = 0.95  # the mean weight on the head
_POSED_GAP = 0.6  # of the gap at rest
_EASE_BLUR_ROUNDS = 2

_SMOOTH_PUSHES = 5
_PUSH_BLUR_ROUNDS = 3
_FACE_PUSHES = 2
_OVER_SKIN_SQUARED_COSINE = 0.3  # cloth that lies more to the side is beyond an edge of the body
_FACE_GAP = 0.5  # of the least gap of the vertices
_FACE_REACHES = 6  # a face reaches this many times less far than a vertex
_INSIDE_FACE = 1e-3  # the least barycentric coordinate; a spot on an edge may be beyond the cloth's rim


class Cloth:
    """A garment's N points: its vertices, with those that lie on one another as one."""

    def __init__(self, mesh: Mesh, height: float) -> None:
        """`height` is the wearer's, which gives the scale."""
        positions = mesh.shaped()
        welded, first = number_rows((positions / height * _WELDS_PER_HEIGHT).round())
        corners, _ = mesh.polygons.triangles(mesh.positions)
        self.welded = welded
        """(V,) each vertex's point."""
        self.points = positions[first]
        self.triangles = welded[mesh.corners[corners]]
        edges = welded[mesh.polygons.edges]
        self.edges = np.vstack([edges, _ties(self.points, edges, _TIE_CELL * height)])
        self.neighbours = neighbours_of(self.edges, len(first))


def _ties(points: Array, edges: Array, cell: float) -> Array:
    """(E, 2) edges between separate pieces in one cell, so that linings and buttons go with the cloth."""
    cells, first_in_cell = number_rows((points / cell).round())
    partners = first_in_cell[cells]
    pieces = components(len(points), *edges.T)
    return np.column_stack([np.arange(len(points)), partners])[pieces != pieces[partners]]


class Wearer:
    def __init__(self, humanoid: Humanoid, body: Mesh | None = None) -> None:
        """`body` is by default all its meshes."""
        self.humanoid = humanoid
        self.mesh = body or concatenate(humanoid.avatar.meshes)
        self.height = height_of(humanoid.avatar, humanoid)
        corners, _ = self.mesh.polygons.triangles(self.mesh.positions)
        self.surface = Surface(self.mesh.shaped(), self.mesh.corners[corners])

    def outside(self, cloth: Cloth, start: Array) -> Array:
        """(N, 3) its points, eased out of the body from (N, 3) `start`."""
        return pushed_out(cloth, start, self.surface, GAP * self.height, _PUSH_REACH * self.height)

    def worn(self, garment: Mesh, poses: Array | None = None) -> Mesh:
        """With weights and the body's shape keys, and with room for the skin in (K, B, 4, 4) poses."""
        cloth = Cloth(garment, self.height)
        spots = self.surface.nearest(cloth.points)
        is_matched = self._matches(cloth, spots)
        skin = self._skin(cloth, spots, is_matched)
        keys = {key.name: key for key in garment.shape_keys}
        for key in self.mesh.shape_keys:
            if key.name in keys:
                continue
            transferred = self._transferred_key(key, cloth, spots, is_matched)
            if transferred is not None:
                keys[key.name] = transferred
        ease = np.zeros_like(cloth.points) if poses is None else self._ease(cloth, skin, spots, poses)
        worn = replace(garment, skin=skin.take(cloth.welded), shape_keys=tuple(keys.values()))
        # The cloth already fits the body with its keys at their resting values, so those must not move it again.
        return replace(worn, positions=worn.positions + garment.shaped() - worn.shaped() + ease[cloth.welded])

    def _matches(self, cloth: Cloth, spots: Spots) -> Array:
        """(N,) which points may copy from their nearest spots on the skin."""
        normals = Surface(cloth.points, cloth.triangles).vertex_normals
        is_parallel = np.abs(dot(normals, self.surface.normals[spots.triangles])) > _PARALLEL_COSINE
        distances = length(cloth.points - self.surface.at(spots))
        is_close = distances < max(_MATCH_DISTANCE * self.height, np.percentile(distances, _NEAREST_PERCENT))
        is_matched = is_parallel & is_close
        matched_around = blurred(is_matched[:, None].astype(float), cloth.neighbours, _MATCH_BLUR_ROUNDS)[:, 0]
        return is_matched & (matched_around > _LEAST_MATCHED_AROUND)

    def _skin(self, cloth: Cloth, spots: Spots, is_matched: Array) -> Skin:
        """For the cloth's points."""
        bone_count = len(self.humanoid.avatar.skeleton)
        weights = spots.blend(self.surface.triangles, self.mesh.skin.table(bone_count))
        used = np.flatnonzero(weights.any(axis=0))
        weights[:, used] = _inpainted(cloth, weights[:, used].astype(np.float32), is_matched)
        is_hat = weights[:, self.humanoid.region(*HEAD)].sum() > _HAT_WEIGHT * len(weights)
        if is_hat:  # it does not move with the jaw
            weights = np.eye(bone_count)[np.full(len(weights), self.humanoid.roles["head"])]
        weights[~weights.any(axis=1), self.humanoid.roles["hips"]] = 1
        return Skin.from_table(weights)

    def _transferred_key(self, key: ShapeKey, cloth: Cloth, spots: Spots, is_matched: Array) -> ShapeKey | None:
        """For the garment's vertices. None for a key that hardly moves the skin under it."""
        offsets = spots.blend(self.surface.triangles, key.dense(len(self.mesh.positions)))
        if length(offsets).max(initial=0) <= _LEAST_KEY_REACH * self.height:
            return None
        offsets = _inpainted(cloth, offsets, is_matched)
        offsets = np.where(length(offsets)[:, None] > _LEAST_KEY_OFFSET * self.height, offsets, 0)
        return key.with_dense(offsets[cloth.welded])

    def _ease(self, cloth: Cloth, skin: Skin, spots: Spots, poses: Array) -> Array:
        """(N, 3) how far the cloth must stand off for the skin under it not to come through."""
        needs = np.zeros(len(cloth.points))
        for pose in poses:
            body = Surface(transform(blended(self.mesh.skin, pose), self.surface.points), self.surface.triangles)
            points = transform(blended(skin, pose), cloth.points)
            under = body.walk(points, self.surface.vertices_near(spots))
            clearances = dot(points - body.at(under), body.normals[under.triangles])
            needs = np.maximum(needs, _POSED_GAP * GAP * self.height - clearances)
        needs = needs.clip(0, _MOST_EASE * self.height)[:, None]
        widened = needs[cloth.neighbours].max(axis=0)
        needs = np.maximum(needs, blurred(widened, cloth.neighbours, _EASE_BLUR_ROUNDS))
        return needs * unit(spots.blend(self.surface.triangles, self.surface.vertex_normals))


def pushed_out(cloth: Cloth, start: Array, body: Surface, gaps: Array | float, reach: float) -> Array:
    """(N, 3) the cloth's points, moved from `start` until they are their (N,) gaps outside the body.

    The first pushes are smoothed, so that the cloth keeps its shape. The next also lift its faces off the body's
    vertices, and the last is left as it is. What is further from the body than `reach` is not pushed.
    """
    gaps = np.broadcast_to(gaps, len(start))
    vertices = np.unique(body.triangles)
    is_in_box = (body.points[vertices] > start.min(axis=0)) & (body.points[vertices] < start.max(axis=0))
    near = vertices[is_in_box.all(axis=1)]

    moves = np.zeros_like(start)
    for _ in range(_SMOOTH_PUSHES):
        moves = moves + _vertex_pushes(start + moves, body, gaps, reach)
        moves = blurred(moves, cloth.neighbours, _PUSH_BLUR_ROUNDS)
    for _ in range(_FACE_PUSHES):
        moves = moves + _vertex_pushes(start + moves, body, gaps, reach)
        if len(near):
            sheet = Surface(start + moves, cloth.triangles)
            moves = moves + _face_pushes(sheet, body, near, _FACE_GAP * gaps.min(), reach / _FACE_REACHES)
    moves = moves + _vertex_pushes(start + moves, body, gaps, reach)
    return start + moves


def _vertex_pushes(points: Array, body: Surface, gaps: Array, reach: float) -> Array:
    """(N, 3) along the body's normals, for those of (N, 3) points that are nearer than their (N,) gaps."""
    spots = body.nearest(points)
    normals = unit(spots.blend(body.triangles, body.vertex_normals))
    offsets = points - body.at(spots)
    clearances = dot(offsets, normals)
    is_over_skin = clearances**2 > _OVER_SKIN_SQUARED_COSINE * dot(offsets, offsets) - gaps**2
    lacking = np.where(is_over_skin & (length(offsets) < reach), gaps - clearances, 0)
    return lacking.clip(0)[:, None] * normals


def _face_pushes(sheet: Surface, body: Surface, vertices: Array, gap: float, reach: float) -> Array:
    """(N, 3) for the corners of the sheet's faces through which some of the body's `vertices` poke."""
    outwards = body.vertex_normals[vertices]
    spots = sheet.nearest(body.points[vertices])
    offsets = body.points[vertices] - sheet.at(spots)
    depths = dot(offsets, outwards) + gap
    is_inside_face = spots.shares.min(axis=1) > _INSIDE_FACE
    is_parallel = np.abs(dot(outwards, sheet.normals[spots.triangles])) > _PARALLEL_COSINE
    poking = np.flatnonzero((depths > 0) & (length(offsets) < reach) & is_inside_face & is_parallel)

    corners = sheet.triangles[spots.triangles[poking]].ravel()
    needs = np.zeros(len(sheet.points))
    np.maximum.at(needs, corners, depths[poking].repeat(3))
    directions = unit(sum_by(corners, outwards[poking].repeat(3, axis=0), len(sheet.points)))
    return needs[:, None] * directions


def _inpainted(cloth: Cloth, values: Array, is_matched: Array) -> Array:
    """(N, C) continued smoothly from the points of an (N,) mask, and softened a little everywhere.

    Each other point starts with the values of the nearest matched one, and then diffusion evens them out.
    """
    first, second = cloth.points[cloth.edges.T]
    edge_lengths = length(first - second)
    distances, sources = spread_along(cloth.edges, edge_lengths, np.where(is_matched, 0, np.inf))
    values = np.where(sources[:, None] >= 0, values[sources], values)
    furthest = distances[np.isfinite(distances)].max(initial=0)
    furthest_edges = furthest / max(float(np.median(edge_lengths)), TINY)
    rounds = int(np.clip(furthest_edges**2, *_INPAINTING_ROUNDS))  # diffusion reaches as far as the root of its rounds
    values = blurred(values, cloth.neighbours, rounds, ~is_matched)
    return blurred(values, cloth.neighbours, rounds=1)
