"""Where each face begins. A quad's first corner decides its diagonal, and a larger face's how it is filled."""

import numpy as np

from ....geometry.arrays import Array, dot
from ..entropy import Coder, Flags, below
from .connectivity import Topology


def code_turns(coder: Coder, topology: Topology, points: Array, source: Array | None = None) -> Array:
    """(F,) how many corners further on each face begins: 0 for a triangle, 0 or 1 for a quad."""
    polygons = topology.polygons
    turns = [0] * len(polygons.sizes) if source is None else source.tolist()
    quads = np.flatnonzero(polygons.sizes == 4)
    edges = polygons.starts[quads, None] + np.arange(4)
    a, b, c, d = points[polygons.corners[edges.T]]
    first, second = dot(a - c, a - c), dot(b - d, b - d)
    shorter = (8 * first > 7 * second).astype(np.int64) + (first > second) + (7 * first > 8 * second)
    across = polygons.opposite[edges]
    beside = np.where((across >= 0) & (polygons.faces[across] < quads[:, None]), polygons.faces[across], -1)
    beside[polygons.sizes[beside] != 4] = -1
    phases = (across - polygons.starts[beside] + np.arange(4)) & 1  # the neighbour's turn that runs parallel to 0
    flags = Flags()
    rows = zip(
        quads.tolist(),
        topology.face_twins[quads].tolist(),
        shorter.tolist(),
        beside.tolist(),
        phases.tolist(),
        strict=True,
    )
    agreed = [1] * len(turns)
    for face, twin, context, others, shifts in rows:
        votes = [(turns[other] ^ shift, other) for other, shift in zip(others, shifts, strict=True) if other >= 0][:2]
        for vote, _ in votes:
            context = context * 3 + 1 + vote
        context = context * 3 + len(votes)
        if twin >= 0:
            context = (context * 2 + turns[twin]) * 2 + (agreed[votes[0][1]] if votes else 1)
        turns[face] = coder.flag(flags[context * 2 + (twin >= 0)], turns[face])
        agreed[face] = int(twin < 0 or turns[face] == turns[twin])
    for face in np.flatnonzero(polygons.sizes > 4).tolist():
        turns[face] = below(coder, int(polygons.sizes[face]), turns[face])
    return np.array(turns, np.int64)
