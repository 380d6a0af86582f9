"""Skin weights as integers that add up to a total.

A vertex copies its mirror twin, with the bones swapped, or a neighbour. Otherwise its stencil predicts a weight
for every bone that its neighbours use, and the heaviest takes whatever the others leave.
"""

from typing import TypeAlias

import numpy as np

from ....core import limits
from ....core.errors import require
from ....geometry.arrays import Array, least_by
from ....model.mesh import Skin
from ..entropy import Coder, Flags, Integers, Series
from .connectivity import Topology
from .stencils import code_weights

Weights: TypeAlias = dict[int, int]
"""Bone to weight. The bone after the last stands for "stays at rest"."""


def quantise_skin(skin: Skin, total: int) -> Skin:
    """Round so that each vertex's weights still add up."""
    exact = skin.weights * total
    whole = np.floor(exact + 1e-9)
    ranks = np.argsort(np.argsort(whole - exact, axis=1, kind="stable"), axis=1)
    whole += ranks < (exact.sum(axis=1).round() - whole.sum(axis=1))[:, None]
    return Skin.from_rows(skin.bones, whole)


def code_skin(coder: Coder, topology: Topology, bones: int, total: int, source: Skin | None = None) -> Skin:
    """The encoder's skin comes from `quantise_skin`."""
    count, stencils = topology.vertex_count, topology.stencils
    rows: list[Weights] = [{}] * count
    swaps, samples = list(range(bones + 1)), None
    if source is not None:
        whole = (source.weights * total).round().astype(np.int64)
        pairs = zip(source.bones.tolist(), whole.tolist(), strict=True)
        rows = [{b: w for b, w in zip(used, shares, strict=True) if w} or {bones: total} for used, shares in pairs]
        swaps, samples = _swaps(source, topology.twins, bones), _samples(source.bones, whole, topology)
    shifts, shift = Series(coder, 4, signed=True), 0
    for bone in range(bones if (topology.twins >= 0).any() else 0):
        shift += shifts(swaps[bone] - bone - shift)
        swaps[bone] = bone + shift
    require(0 <= min(swaps) <= max(swaps) <= bones, "a mirrored bone does not exist")
    terms = stencils.terms(code_weights(coder, stencils.kinds, samples))
    twins, bases = topology.twins.tolist(), stencils.bases.tolist()
    mirrored, copied = [1] * count, [1] * count
    flags, blender = Flags(), _Blender(coder, count, bones, total)
    for vertex, ring in enumerate(topology.earlier):
        row, twin, base = rows[vertex], twins[vertex], bases[vertex]
        image = None
        if 0 <= twin < vertex:
            image = {swaps[bone]: weight for bone, weight in rows[twin].items()}
            if len(image) == len(rows[twin]):
                context = -1 - (mirrored[base] + 2 * mirrored[ring[0] if ring else base] + 4 * (len(image) == 1))
                mirrored[vertex] = coder.flag(flags[context], row == image)
                if mirrored[vertex]:
                    rows[vertex], blender.missed[vertex] = image, blender.missed[twin]
                    continue
        if base >= 0:
            even = all([rows[other] == rows[base] for other in ring])  # noqa: C419 - a list is faster here
            context = ((min(len(ring), 3) * 2 + even) * 2 + copied[base]) * 2 + (len(rows[base]) == 1)
            copied[vertex] = coder.flag(flags[context], row == rows[base])
            if copied[vertex]:
                rows[vertex], blender.missed[vertex] = rows[base], blender.missed[base] >> 1
                continue
        rows[vertex] = blender.code(vertex, rows, ring or ([base] if base >= 0 else []), terms[vertex])
    limits.WEIGHTS.check(count * max(map(len, rows), default=0))
    entries = [(vertex, b, w) for vertex, row in enumerate(rows) for b, w in row.items() if b < bones]
    return Skin.from_entries(count, *np.array(entries, np.int64).reshape(-1, 3).T)


class _Blender:
    """Codes the vertices whose weights are no copy."""

    def __init__(self, coder: Coder, count: int, bones: int, total: int) -> None:
        self.coder, self.bones, self.total = coder, bones, total
        self.missed = [total >> 3] * count
        self.flags, self.model = Flags(), Integers()
        self.jumps, self.recent_rank = Series(coder, 4, signed=True), Series(coder, 2)
        self.recent: dict[int, list[int]] = {}

    def code(self, vertex: int, rows: list[Weights], ring: list[int], terms: tuple[tuple[int, int], ...]) -> Weights:
        row, coder, total = rows[vertex], self.coder, self.total
        users: dict[int, int] = {}
        expected = widest = 0
        for other in ring:
            expected, widest = expected + self.missed[other], max(widest, len(rows[other]))
            for bone in rows[other]:
                users[bone] = users.get(bone, 0) + 1
        guesses = dict.fromkeys(users, 32)
        for other, share in terms:
            for bone, weight in rows[other].items():
                if bone in guesses:
                    guesses[bone] += share * weight
        order = sorted([(-guess >> 6, bone) for bone, guess in guesses.items()]) or [(0, 0)]
        lead, expected = order[0][1], expected // max(1, len(ring))
        result: Weights = {}
        missed = 0
        for _, bone in order[1:]:
            guess = min(total, max(1, guesses[bone] >> 6))
            size = (guess * 255 // total).bit_length()
            context = ((size * 2 + (users[bone] == len(ring))) * 2 + (len(result) + 1 >= widest)) * 2 + (
                len(result) == 3
            )
            if coder.flag(self.flags[context], bone in row):
                likely = (expected * (size + 2) >> 3) + (missed * 4 // len(result) if result else expected >> 2)
                miss = coder.integer(self.model, size, likely, row.get(bone, 0) - guess)
                result[bone], missed = guess + miss, missed + abs(miss)
        self.missed[vertex] = (expected + 16 * missed // max(1, len(result))) >> 1
        others = [bone for bone in row if bone not in guesses and bone != lead]
        recent = self.recent.setdefault(lead, [])
        while coder.flag(self.flags[-1 - min(len(result), 4) * 5 - min(widest, 4)], bool(others)):
            bone = others.pop() if others else 0
            options = [option for option in recent if option not in guesses and option not in result]
            if options and coder.flag(self.flags[-64], bone in options):
                rank = self.recent_rank(options.index(bone) if bone in options else 0)
                bone = options[rank] if rank < len(options) else -1
            else:
                bone = lead + self.jumps(bone - lead)
            require(0 <= bone <= self.bones and bone != lead and bone not in result, "a weight names no bone")
            recent[:] = [bone, *(other for other in recent[:15] if other != bone)]
            if not result and coder.flag(self.flags[-65], row.get(bone) == total):
                result[bone] = total
            else:
                result[bone] = 1 + coder.integer(self.model, 9, expected + (total >> 3), row.get(bone, 1) - 1, False)
        left = total - sum(result.values())
        require(left >= 0 and min(result.values(), default=1) > 0, "weights do not add up")
        return result | {lead: left} if left else result


def _swaps(skin: Skin, twins: Array, bones: int) -> list[int]:
    """For each bone, the one that most often has its place at the mirror twin."""
    later = np.flatnonzero((twins >= 0) & (twins < np.arange(len(twins))))
    used = (skin.weights[later] > 0) & (skin.weights[twins[later]] > 0)
    pairs, votes = np.unique((skin.bones[twins[later]] * bones + skin.bones[later])[used], return_counts=True)
    best = least_by(pairs // max(bones, 1), -votes, bones + 1)
    return np.where(best >= 0, np.append(pairs, 0)[best] % max(bones, 1), np.arange(bones + 1)).tolist()


def _samples(bones: Array, weights: Array, topology: Topology) -> tuple[Array, Array, Array]:
    """How the weight of each blended vertex's second bone varies over its stencil."""
    stencils, column = topology.stencils, min(1, bones.shape[1] - 1)
    unmirrored = (topology.twins < 0) | (topology.twins >= np.arange(len(bones)))
    rows = np.flatnonzero((weights[:, column] > 0) & unmirrored & (column > 0))
    places = np.column_stack([stencils.bases[rows], stencils.places[rows]])
    around = (weights[places] * (bones[places] == bones[rows, column, None, None])).sum(axis=2)
    terms = (around[:, 1:] - around[:, :1]) * (places[:, 1:] >= 0)
    return rows, terms[..., None], weights[rows, column, None] - around[:, :1]
