"""Shape keys. Each is a mix of earlier keys or their mirror images, plus a sparse remainder.

A symmetric key takes two passes, and the second starts from the image of the first. The remainder is visited only
around vertices that have one, and is predicted by stencils. `shape_key_search` is the encoder's half.
"""

from dataclasses import dataclass, field
from functools import cached_property
from heapq import heappop, heappush

import numpy as np

from ....core import limits
from ....core.errors import require
from ....geometry.arrays import Array, Groups, sum_by
from ..entropy import Coder, Flags, Integers, Series, below
from .connectivity import Topology
from .stencils import Terms, code_weights

UNITS_PER_STEP = 64
"""Offsets are integers this many times finer than the positions' grid."""
GAIN_ONE = 32
MOST_SOURCES = 4
OFFSET_LIMIT = 1 << 30


@dataclass(frozen=True)
class Field:
    """Integer vectors at some vertices, ascending; zero elsewhere."""

    vertices: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    values: Array = field(default_factory=lambda: np.zeros((0, 3), np.int64))

    @staticmethod
    def total(parts: list["Field"]) -> "Field":
        vertices, inverse = np.unique(
            np.concatenate([Field().vertices, *(p.vertices for p in parts)]), return_inverse=True
        )
        values = sum_by(inverse, np.concatenate([Field().values, *(p.values for p in parts)]), len(vertices))
        return Field(vertices, values).where(values.any(axis=1))

    def where(self, rows: Array) -> "Field":
        return Field(self.vertices[rows], self.values[rows])

    def at(self, vertices: Array) -> Array:
        places = np.searchsorted(self.vertices, vertices)
        found = np.append(self.vertices, -1)[places] == vertices
        return np.concatenate([self.values, np.zeros((1, 3), self.values.dtype)])[places] * found[:, None]


@dataclass
class Recipe:
    step: int = 1
    sources: list[tuple[int, int]] = field(default_factory=list)
    """(2 * key + mirrored, gain) pairs."""
    symmetric: bool = False
    remainders: list[Field] = field(default_factory=list)
    """In steps; one for each pass."""


@dataclass(frozen=True, eq=False)
class Mixer:
    """The arithmetic that encoder and decoder share."""

    topology: Topology
    axis: int

    @cached_property
    def second_side(self) -> Array:
        twins = self.topology.twins
        return (twins >= 0) & (twins < np.arange(len(twins)))

    def image(self, source: Field) -> Field:
        twins = self.topology.twins[source.vertices]
        order = np.argsort(twins)
        return Field(twins[order], source.values[order] * np.where(np.arange(3) == self.axis, -1, 1)).where(
            twins[order] >= 0
        )

    def mix(self, sources: list[tuple[int, int]], keys: list[Field]) -> Field:
        parts = [(self.image(keys[code >> 1]) if code & 1 else keys[code >> 1], gain) for code, gain in sources]
        mixed = Field.total([Field(part.vertices, part.values * gain) for part, gain in parts])
        return Field(mixed.vertices, np.sign(mixed.values) * ((np.abs(mixed.values) + GAIN_ONE // 2) // GAIN_ONE))

    def start(self, recipe: Recipe, keys: list[Field], passes: list[Field]) -> Field:
        """What the next pass starts from, given the results of those before."""
        if passes:
            image = self.image(passes[0])
            return image.where(self.second_side[image.vertices])
        mixed = self.mix(recipe.sources, keys)
        return mixed.where(~self.second_side[mixed.vertices]) if recipe.symmetric else mixed

    @staticmethod
    def finish(start: Field, remainder: Field, step: int) -> Field:
        """Specks of less than half a step are dropped, so that mixes do not spread."""
        result = Field.total([start, Field(remainder.vertices, remainder.values * step)])
        return result.where(2 * np.abs(result.values).max(axis=1, initial=0) >= step)


def code_shape_keys(coder: Coder, mixer: Mixer, count: int, recipes: list[Recipe] | None = None) -> list[Field]:
    """Each key's offsets, in units."""
    stencils = mixer.topology.stencils
    terms = stencils.terms(code_weights(coder, stencils.kinds, _samples(mixer, recipes) if recipes else None))
    remainders = _Remainders(coder, mixer.topology, terms)
    steps, counts, gains = Series(coder, 16, signed=True), Series(coder), Series(coder, 16, signed=True)
    flags = Flags()
    keys: list[Field] = []
    step = moved = 0
    for index in range(count):
        recipe = recipes[index] if recipes else Recipe()
        step = recipe.step = step + steps(recipe.step - step)
        mixed = counts(len(recipe.sources))
        require(0 < step < 1 << 16 and mixed <= MOST_SOURCES, "a shape key's recipe is impossible")
        recipe.sources = [
            (below(coder, 2 * index, code), GAIN_ONE + gains(gain - GAIN_ONE))
            for code, gain in recipe.sources or [(0, 0)] * mixed
        ]
        require(all(abs(gain) <= 16 * GAIN_ONE for _, gain in recipe.sources), "a shape key's recipe is impossible")
        recipe.symmetric = bool(coder.flag(flags[0], recipe.symmetric))
        passes: list[Field] = []
        for turn in range(1 + recipe.symmetric):
            side = mixer.second_side == bool(turn) if recipe.symmetric else None
            remainder = remainders.code(
                side, bool(turn or recipe.sources), recipe.remainders[turn] if recipes else Field()
            )
            passes.append(mixer.finish(mixer.start(recipe, keys, passes), remainder, step))
        keys.append(Field.total(passes))
        require(np.abs(keys[-1].values).max(initial=0) < OFFSET_LIMIT, "a shape key moves too far")
        moved = limits.MOVED_VERTICES.check(moved + len(keys[-1].vertices))
    return keys


def _samples(mixer: Mixer, recipes: list[Recipe]) -> tuple[Array, Array, Array]:
    stencils, parts = mixer.topology.stencils, []
    remainders = [remainder for recipe in recipes for remainder in recipe.remainders]
    every = 1 + sum(len(remainder.vertices) for remainder in remainders) // 30_000
    for remainder in remainders:
        rows = remainder.vertices[::every]
        places, base = stencils.places[rows], remainder.at(stencils.bases[rows])
        terms = (remainder.at(places.ravel()).reshape(*places.shape, 3) - base[:, None]) * (places >= 0)[..., None]
        parts.append((rows, terms, remainder.values[::every] - base))
    rows, terms, targets = map(np.concatenate, zip(*parts, strict=True))
    return rows, terms, targets


class _Remainders:
    def __init__(self, coder: Coder, topology: Topology, terms: Terms) -> None:
        self.coder, self.terms, self.earlier = coder, terms, topology.earlier
        edges = topology.polygons.edges
        self.later = Groups(edges[:, 0], topology.vertex_count).lists(edges[:, 1])
        self.flags, self.model = Flags(), Integers()
        self.counts, self.gaps = Series(coder, 8), Series(coder, 64)
        self.history = [0] * topology.vertex_count  # whether each vertex had a remainder at its last two visits

    def code(self, side: Array | None, mixed: bool, source: Field) -> Field:
        coder, earlier, later, history = self.coder, self.earlier, self.later, self.history
        wanted = dict(zip(source.vertices.tolist(), source.values.tolist(), strict=True))
        allowed = None if side is None else side.tolist()
        waiting = self._seeds([v for v in wanted if not any(other in wanted for other in earlier[v])], allowed)
        seeds, seen = set(waiting), set(waiting)
        found: dict[int, list[int]] = {}
        missed: dict[int, list[int]] = {}
        while waiting:
            vertex = heappop(waiting)
            x = y = z = 32
            for other, weight in self.terms[vertex]:
                if value := found.get(other):
                    x, y, z = x + weight * value[0], y + weight * value[1], z + weight * value[2]
            guess, ring = (x >> 6, y >> 6, z >> 6), earlier[vertex]
            ex = ey = ez = moving = 0
            for other in ring:
                if miss := missed.get(other):
                    ex, ey, ez, moving = ex + miss[0], ey + miss[1], ez + miss[2], moving + 1
            size = abs(guess[0]) + abs(guess[1]) + abs(guess[2])
            wanted_offset = wanted.get(vertex)
            if vertex not in seeds:
                context = ((min(size, 3) * 3 + min(moving - 1, 2)) * 3 + min(len(ring) - moving, 2)) * 4 + history[
                    vertex
                ]
                if not coder.flag(self.flags[context * 2 + mixed], wanted_offset is not None):
                    history[vertex] = history[vertex] << 1 & 3
                    continue
            history[vertex] = (history[vertex] << 1 | 1) & 3
            value, miss, so_far = [], [], 0
            for axis, near in enumerate((ex, ey, ez)):
                expected = (4 * near + ex + ey + ez) // (7 * moving) if moving else 12
                context = (min(abs(guess[axis]), 2) * 2 + (axis == 2 and not any(value))) * 3 + min(so_far, 2)
                sign = -1 if guess[axis] < 0 else 1
                step = coder.integer(
                    self.model,
                    context,
                    expected + so_far,
                    sign * (wanted_offset[axis] - guess[axis]) if wanted_offset else 0,
                )
                value.append(guess[axis] + sign * step)
                miss.append((expected + 16 * abs(step)) >> 1)
                so_far += abs(step)
            require(size + so_far < OFFSET_LIMIT, "a shape key moves too far")
            found[vertex], missed[vertex] = value, miss
            for other in later[vertex]:
                if other not in seen and (allowed is None or allowed[other]):
                    seen.add(other)
                    heappush(waiting, other)
        return Field(np.array(list(found), np.int64), np.array(list(found.values()), np.int64).reshape(-1, 3))

    def _seeds(self, seeds: list[int], allowed: list[bool] | None) -> list[int]:
        """The vertices with a remainder that no earlier neighbour leads to."""
        count, vertex, result = self.counts(len(seeds)), -1, []
        for index in range(count):
            vertex += 1 + self.gaps(seeds[index] - vertex - 1 if seeds else 0)
            require(vertex < len(self.earlier) and (allowed is None or allowed[vertex]), "a shape key moves no vertex")
            result.append(vertex)
        return result
