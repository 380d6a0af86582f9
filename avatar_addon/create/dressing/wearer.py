"""What a garment takes from the body under it: room, weights and shape keys.

Where cloth lies close and parallel to the skin it copies from there. The rest, as in armpits and skirts, is filled in
along the cloth (Abdrashitov, Raichstat, Monsen and Hill, "Robust skin weights transfer via weight inpainting", 2023).
"""

from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array, components, dot, length, number_rows, spread_along, sum_by, unit
from ...geometry.rotations import transform
from ...geometry.smoothing import blurred, neighbours_of
from ...geometry.surface import Spots, Surface
from ...humanoid.measuring import HEAD, height_of
from ...humanoid.recognition.recognise import Humanoid
from ...model.joining import concatenate
from ...model.mesh import Mesh, Skin
from ...model.posing import blended

# In the wearer's heights.
GAP, _NEAR, _DEEPEST, _CELL, _MOST_EASE = 0.0017, 0.022, 0.06, 0.008, 0.004
_PARALLEL, _ROUNDS = 0.6, 8


class Cloth:
    """A garment's vertices, with those that lie on one another as one."""

    def __init__(self, mesh: Mesh, height: float) -> None:
        self.places, first = number_rows((mesh.shaped() / height * 1e5).round())
        self.points = mesh.shaped()[first]
        self.triangles = self.places[mesh.corners[mesh.polygons.triangles(mesh.positions)[0]]]
        edges, (cells, leaders) = (
            self.places[mesh.polygons.edges],
            number_rows((self.points / (_CELL * height)).round()),
        )
        pieces = components(len(first), *edges.T)
        beside = np.column_stack([np.arange(len(first)), leaders[cells]])  # linings and buttons go with the cloth
        self.edges = np.vstack([edges, beside[pieces != pieces[beside[:, 1]]]])
        self.neighbours = neighbours_of(self.edges, len(first))


class Wearer:
    def __init__(self, humanoid: Humanoid, body: Mesh | None = None) -> None:
        """`body` is by default all its meshes."""
        self.humanoid, self.mesh = humanoid, body or concatenate(humanoid.avatar.meshes)
        self.height = height_of(humanoid.avatar, humanoid)
        corners = self.mesh.polygons.triangles(self.mesh.positions)[0]
        self.surface = Surface(self.mesh.shaped(), self.mesh.corners[corners])

    def outside(self, cloth: Cloth, gaps: Array | float = GAP) -> Array:
        """(N, 3) its points, eased out of the body."""
        return pushed_out(cloth, cloth.points, self.surface, gaps * self.height, _DEEPEST * self.height)

    def worn(self, garment: Mesh, poses: Array | None = None) -> Mesh:
        """With weights and the body's shape keys, and with room for the skin in (K, B, 4, 4) poses."""
        cloth = Cloth(garment, self.height)
        spots = self.surface.nearest(cloth.points)
        gaps, normals = cloth.points - self.surface.at(spots), Surface(cloth.points, cloth.triangles).vertex_normals
        is_sure = np.abs(dot(normals, self.surface.normals[spots.triangles])) > _PARALLEL
        is_sure &= length(gaps) < max(_NEAR * self.height, np.percentile(length(gaps), 10))
        is_sure &= blurred(is_sure[:, None].astype(float), cloth.neighbours, 2)[:, 0] > 0.7
        bones = len(self.humanoid.avatar.skeleton)
        table = spots.blend(self.surface.triangles, self.mesh.skin.table(bones))
        used = np.flatnonzero(table.any(axis=0))
        table[:, used] = _inpainted(cloth, table[:, used].astype(np.float32), is_sure)
        if table[:, self.humanoid.region(*HEAD)].sum() > 0.95 * len(table):  # a hat does not move with the jaw
            table = np.eye(bones)[np.full(len(table), self.humanoid.roles["head"])]
        table[~table.any(axis=1), self.humanoid.roles["hips"]] = 1
        skin, keys = Skin.from_table(table), {key.name: key for key in garment.shape_keys}
        for key in (key for key in self.mesh.shape_keys if key.name not in keys):
            offsets = spots.blend(self.surface.triangles, key.dense(len(self.mesh.positions)))
            if length(offsets).max(initial=0) > 1e-3 * self.height:
                offsets = _inpainted(cloth, offsets, is_sure)
                keys[key.name] = key.with_dense(
                    np.where(length(offsets)[:, None] > 2e-5 * self.height, offsets, 0)[cloth.places]
                )
        ease = 0 * cloth.points if poses is None else self._ease(cloth, skin, spots, poses)
        worn = replace(garment, skin=skin.take(cloth.places), shape_keys=tuple(keys.values()))
        return replace(worn, positions=worn.positions + garment.shaped() - worn.shaped() + ease[cloth.places])

    def _ease(self, cloth: Cloth, skin: Skin, spots: Spots, poses: Array) -> Array:
        """(N, 3) how far the cloth must stand off for the skin under it not to come through."""
        needs = np.zeros(len(cloth.points))
        for pose in poses:
            body = Surface(transform(blended(self.mesh.skin, pose), self.surface.points), self.surface.triangles)
            points = transform(blended(skin, pose), cloth.points)
            found = body.walk(points, self.surface.vertices_near(spots))
            needs = np.maximum(
                needs, 0.6 * GAP * self.height - dot(points - body.at(found), body.normals[found.triangles])
            )
        needs = needs.clip(0, _MOST_EASE * self.height)[:, None]
        needs = np.maximum(needs, blurred(needs[cloth.neighbours].max(axis=0), cloth.neighbours, 2))
        return needs * unit(spots.blend(self.surface.triangles, self.surface.vertex_normals))


def pushed_out(cloth: Cloth, start: Array, body: Surface, gaps: Array | float, deepest: float) -> Array:
    """Its vertices leave the body, and its faces leave the body's vertices."""
    moves, gaps = np.zeros_like(start), np.broadcast_to(gaps, len(start))
    near = np.unique(body.triangles)
    near = near[((body.points[near] > start.min(axis=0)) & (body.points[near] < start.max(axis=0))).all(axis=1)]
    for turn in range(_ROUNDS):
        spots = body.nearest(points := start + moves)
        normals = unit(spots.blend(body.triangles, body.vertex_normals))
        offsets: Array = points - body.at(spots)
        lacking = (
            (gaps - dot(offsets, normals))
            * (length(offsets) < deepest)
            * (dot(offsets, normals) ** 2 > 0.3 * dot(offsets, offsets) - gaps**2)
        )
        moves = moves + lacking.clip(0)[:, None] * normals
        if turn < _ROUNDS - 3:
            moves = blurred(moves, cloth.neighbours, 3)
        elif turn < _ROUNDS - 1 and len(near):
            sheet = Surface(start + moves, cloth.triangles)
            over, outwards = sheet.nearest(body.points[near]), body.vertex_normals[near]
            offsets = body.points[near] - sheet.at(over)
            through = dot(offsets, outwards) + 0.5 * gaps.min()
            rows = np.flatnonzero(
                (through > 0)
                & (length(offsets) < deepest / 6)
                & (over.shares.min(axis=1) > 1e-3)
                & (np.abs(dot(outwards, sheet.normals[over.triangles])) > _PARALLEL)
            )
            owners, needs = cloth.triangles[over.triangles[rows]].ravel(), np.zeros(len(start))
            np.maximum.at(needs, owners, through[rows].repeat(3))
            moves = moves + needs[:, None] * unit(sum_by(owners, outwards[rows].repeat(3, axis=0), len(start)))
    return start + moves


def _inpainted(cloth: Cloth, values: Array, is_sure: Array) -> Array:
    """(N, C) continued smoothly from where they are sure, and softened a little everywhere."""
    spans = length(np.subtract(*cloth.points[cloth.edges.T]))
    distances, sources = spread_along(cloth.edges, spans, np.where(is_sure, 0, np.inf))
    values = np.where(sources[:, None] >= 0, values[sources], values)
    reach = distances[np.isfinite(distances)].max(initial=0) / max(float(np.median(spans)), 1e-30)
    return blurred(blurred(values, cloth.neighbours, int(np.clip(reach**2, 4, 200)), ~is_sure), cloth.neighbours, 1)
