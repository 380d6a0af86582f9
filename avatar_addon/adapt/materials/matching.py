"""Find the source's spots for those of a simplified mesh: on the same piece, and facing the same way.

The nearest spot may be on another layer, such as the skin under a sleeve. So a few probes on each triangle first vote
on which pieces belong together. Each probe then finds its nearest vertex on that piece, and a spot walks along the
source from the vertex of its nearest probe.
"""

import numpy as np

from ...geometry.arrays import Array, least_by, number_rows, pair_keys, pairs_of
from ...geometry.surface import Spots, Surface
from ...model.mesh import Mesh
from ..pieces import connected_pieces

_PROBES = np.vstack([np.full(3, 1 / 3), (1 + 3 * np.eye(3)) / 6])
"""(P, 3) barycentric: the middle, and half way from there to each corner."""
_GRID_SHAPE = (128, 128, 128)
_GRID_SPACING = 3
"""In lengths of the whole source. The pieces are set out on such a grid, so that none is taken for another."""
_WALK_STEPS = 32


class Matcher:
    def __init__(self, source: Mesh, light: Mesh, triangles: Array) -> None:
        """Both meshes are of triangles. Only spots on these (T,) triangles of `light` can be matched."""
        self._light = Surface(light.positions, light.corners.reshape(-1, 3))
        welded, first_vertices = number_rows(source.positions)
        self._source = Surface(source.positions[first_vertices], welded[source.corners].reshape(-1, 3))
        probes = Spots(triangles.repeat(len(_PROBES)), np.tile(_PROBES, (len(triangles), 1)))
        self._starts = np.zeros((len(self._light.triangles), len(_PROBES)), np.int64)
        self._starts[triangles] = self._vertices_for(probes).reshape(-1, len(_PROBES))

    def match(self, spots: Spots) -> Spots:
        # The largest of these is at the least distance, in barycentric coordinates.
        nearness = spots.shares @ _PROBES.T - (_PROBES**2).sum(axis=1) / 2
        starts = self._starts[spots.triangles, nearness.argmax(axis=1)]
        normals = self._light.normals[spots.triangles]
        return self._source.walk(self._light.at(spots), starts, normals, steps=_WALK_STEPS)

    def _vertices_for(self, probes: Spots) -> Array:
        """(S,) the source's nearest vertex to each probe, on the piece that it belongs to."""
        source = self._source
        light = self._light
        points = light.at(probes)
        source_pieces = connected_pieces(source.triangles, len(source.points))
        own_pieces = connected_pieces(light.triangles, len(light.points))[light.triangles[probes.triangles, 0]]
        votes = source_pieces[source.vertices_near(source.nearest(points))]
        chosen = _elect_pieces(own_pieces, votes, len(light.points), len(source.points))

        _, piece_numbers = np.unique(source_pieces, return_inverse=True)
        cells = np.column_stack(np.unravel_index(piece_numbers, _GRID_SHAPE))
        shifts = cells * _GRID_SPACING * np.ptp(source.points, axis=0).max()
        spread_out = Surface(source.points + shifts, source.triangles)
        return spread_out.vertices_near(spread_out.nearest(points + shifts[chosen]))


def _elect_pieces(own_pieces: Array, votes: Array, light_count: int, source_count: int) -> Array:
    """(S,) the source's piece for each probe, from its (S,) own piece and the (S,) source's piece that is nearest.

    A light piece may stand for several that were welded. So a probe keeps its vote if that piece has most of its votes
    from the probe's own, and else follows its own piece's majority. The counts bound the two kinds of label.
    """
    keys, counts = np.unique(pair_keys(own_pieces, votes), return_counts=True)
    voters, candidates = pairs_of(keys)
    favourite_of_voter = candidates[least_by(voters, -counts, light_count)]
    main_voter_of_candidate = voters[least_by(candidates, -counts, source_count)]
    return np.where(main_voter_of_candidate[votes] == own_pieces, votes, favourite_of_voter[own_pieces])
