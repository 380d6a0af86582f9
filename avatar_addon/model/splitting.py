"""Put new vertices on a mesh's edges. Its shape and its look stay as they are."""

from dataclasses import replace

import numpy as np

from ..geometry.arrays import Array, edge_keys, find, length, unit
from .mesh import Mesh, Skin


def split_edges(mesh: Mesh, edges: Array, fractions: Array) -> Mesh:
    """Each of (E, 2) distinct edges gets a vertex at its (E,) fraction. Those come last, in the edges' order.

    The faces at those edges become triangles.
    """
    if not len(edges):
        return mesh
    keys = edge_keys(*edges.T)
    is_split = find(keys, edge_keys(mesh.corners, mesh.corners[mesh.polygons.following])) >= 0
    is_touched = np.bincount(mesh.polygons.faces, is_split, len(mesh.sizes)) > 0
    kept = mesh.with_faces(np.flatnonzero(~is_touched))
    touched = mesh.with_faces(np.flatnonzero(is_touched)).triangulated()
    grown = _with_vertices_between(mesh, edges, fractions)

    triangles = touched.corners.reshape(-1, 3)
    sources = np.arange(len(triangles))
    shares = np.tile(np.eye(3), (len(triangles), 1, 1))  # of each corner, in the triangle that it came from
    for _ in range(3):  # each round halves a triangle across the longest of its edges that are still to be split
        following = np.roll(triangles, -1, axis=1)
        numbers = find(keys, edge_keys(triangles, following))
        lengths = length(grown.positions[triangles] - grown.positions[following])
        order = (np.where(numbers >= 0, lengths, -1).argmax(axis=1)[:, None] + np.arange(3)) % 3
        rows = np.arange(len(triangles))[:, None]
        triangles = triangles[rows, order]
        shares = shares[rows, order]
        number = numbers[rows, order][:, 0]
        halved = np.flatnonzero(number >= 0)
        number = number[halved]
        along = np.where(edges[number, 0] == triangles[halved, 0], fractions[number], 1 - fractions[number])[:, None]
        middles = (1 - along) * shares[halved, 0] + along * shares[halved, 1]
        second_triangles = triangles[halved]
        second_shares = shares[halved]
        second_triangles[:, 0] = triangles[halved, 1] = len(mesh.positions) + number
        second_shares[:, 0] = shares[halved, 1] = middles
        triangles = np.vstack([triangles, second_triangles])
        shares = np.vstack([shares, second_shares])
        sources = np.append(sources, sources[halved])

    def joined(whole: Array, cut: Array) -> Array:
        """(C, K) values of all corners, from those of the faces that were kept and of those that were touched."""
        width = cut.shape[1]
        return np.vstack([whole, (shares @ cut.reshape(-1, 3, width)[sources]).reshape(-1, width)])

    return replace(
        grown,
        sizes=np.append(kept.sizes, np.full(len(triangles), 3)),
        corners=np.append(kept.corners, triangles),
        normals=unit(joined(kept.normals, touched.normals)),
        face_slots=np.append(kept.face_slots, touched.face_slots[sources]),
        uv_maps={name: joined(values, touched.uv_maps[name]) for name, values in kept.uv_maps.items()},
        colours={name: joined(values, touched.colours[name]) for name, values in kept.colours.items()},
    )


def _with_vertices_between(mesh: Mesh, edges: Array, fractions: Array) -> Mesh:
    count = len(mesh.positions)
    starts, ends = np.vstack([np.arange(count)[:, None].repeat(2, axis=1), edges]).T
    along = np.append(np.zeros(count), fractions)[:, None]

    def between(values: Array) -> Array:
        return values[starts] + along * (values[ends] - values[starts])

    bones = np.hstack([mesh.skin.bones[starts], mesh.skin.bones[ends]])
    weights = np.hstack([mesh.skin.weights[starts] * (1 - along), mesh.skin.weights[ends] * along])
    return replace(
        mesh,
        positions=between(mesh.positions),
        skin=Skin.from_rows(bones, weights),
        shape_keys=tuple(key.with_dense(between(key.dense(count))) for key in mesh.shape_keys),
        protection=None if mesh.protection is None else between(mesh.protection[:, None])[:, 0],
    )
