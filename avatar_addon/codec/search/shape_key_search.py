"""The encoder's choices for shape keys: what to mix each from, and how to round what is left."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ...geometry.arrays import Array, dot, length
from ..streams.meshes.shape_keys import GAIN_ONE, MOST_SOURCES, Field, Mixer, Recipe

_CELL_CORNERS = np.array(list(product((0, 1), repeat=3)))
_BITS_PER_SOURCE = 24
_MOST_ROWS = 1500


@dataclass(frozen=True)
class Goal:
    """One key, in units."""

    offsets: Field
    """Real numbers."""
    step: int
    drift: Array
    """(V, 3) the error that the rest pose already has. With the key at 1, the two together stay within `limit`."""
    limit: float


def search(mixer: Mixer, goals: list[Goal]) -> tuple[list[Recipe], list[Field]]:
    """The recipes, and what they decode to."""
    keys: list[Field] = []
    sources: list[Field] = []
    recipes = []
    for goal in goals:
        mixes = [[], *_mixes(goal, sources)]
        options = [
            Recipe(goal.step, mix, symmetric) for mix in (mixes[0], *mixes[1:][-1:]) for symmetric in (False, True)
        ]
        results = [_attempt(mixer, keys, goal, recipe) for recipe in options]
        best = min(range(len(options)), key=lambda index: _bits(options[index]))
        recipes.append(options[best])
        keys.append(results[best])
        sources += [keys[-1], mixer.image(keys[-1])]
    return recipes, keys


def _bits(recipe: Recipe) -> float:
    sizes = [2 * len(part.vertices) + np.log2(1 + np.abs(part.values)).sum() for part in recipe.remainders]
    return float(sum(sizes)) + _BITS_PER_SOURCE * len(recipe.sources)


def _mixes(goal: Goal, sources: list[Field]) -> list[list[tuple[int, int]]]:
    """Ever longer mixes, each cheaper than the last, by matching pursuit on a sample of the key's vertices."""
    every = 1 + len(goal.offsets.vertices) // _MOST_ROWS
    rows, wanted = goal.offsets.vertices[::every], goal.offsets.values[::every] / goal.step
    if not len(rows) or not sources:
        return []
    first, last = rows[0], rows[-1]
    near = [
        code for code, s in enumerate(sources) if len(s.vertices) and s.vertices[0] <= last and s.vertices[-1] >= first
    ]
    if not near:
        return []
    columns = np.array([sources[code].at(rows).ravel() for code in near]) / goal.step
    energy = np.array([(sources[code].values.astype(float) ** 2).sum() for code in near]) / goal.step**2 / every
    outside = np.maximum(energy - dot(columns, columns), 0)  # what a source would add where the key is still
    chosen: list[int] = []
    mixes, left = [], wanted.ravel()
    cost = np.log2(1 + 2 * np.abs(left)).sum()
    while len(chosen) < min(MOST_SOURCES, len(near)):
        promise = (columns @ left) ** 2 / (energy + 1e-9)
        promise[chosen] = -1
        chosen.append(int(promise.argmax()))
        system = columns[chosen] @ columns[chosen].T + np.diag(outside[chosen] + 1e-6)
        gains = np.clip((np.linalg.solve(system, columns[chosen] @ wanted.ravel()) * GAIN_ONE).round(), -256, 256)
        left = wanted.ravel() - gains / GAIN_ONE @ columns[chosen]
        cheaper = np.log2(1 + 2 * np.abs(left)).sum() + (gains / GAIN_ONE) ** 2 @ outside[chosen]
        if (cost - cheaper) * every < _BITS_PER_SOURCE + 0.08 * cost * every:
            break
        cost = cheaper
        mixes.append([(near[index], int(gain)) for index, gain in zip(chosen, gains, strict=True)])
    return mixes


def _attempt(mixer: Mixer, keys: list[Field], goal: Goal, recipe: Recipe) -> Field:
    """Fill in the recipe's remainders, and return what it decodes to."""
    passes: list[Field] = []
    for turn in range(1 + recipe.symmetric):
        start = mixer.start(recipe, keys, passes)
        vertices = np.union1d(goal.offsets.vertices, start.vertices)
        vertices = vertices[mixer.second_side[vertices] == bool(turn)] if recipe.symmetric else vertices
        steps = _round(goal, start.at(vertices), vertices)
        recipe.remainders.append(Field(vertices, steps).where(steps.any(axis=1)))
        passes.append(mixer.finish(start, recipe.remainders[-1], goal.step))
    return Field.total(passes)


def _round(goal: Goal, start: Array, vertices: Array) -> Array:
    """No remainder where the start will do; else the nearest grid point that keeps the vertex within the limit."""
    wanted, drift, step = goal.offsets.at(vertices), goal.drift[vertices], goal.step

    def misses(steps: Array, rows: Array | slice) -> Array:
        reached = start[rows, None] + steps * step
        return reached * (2 * np.abs(reached).max(axis=2, keepdims=True) >= step) - wanted[rows, None]

    exact = (wanted - start) / step
    steps = np.where(length(exact)[:, None] < 0.8, 0, exact.round()).astype(np.int64)
    rows = np.flatnonzero(length(misses(steps[:, None], slice(None))[:, 0] + drift) > goal.limit)
    around = [np.floor(centre)[:, None] + _CELL_CORNERS for centre in (exact[rows], exact[rows] - drift[rows] / step)]
    options = np.concatenate(around, axis=1).astype(np.int64)
    errors = misses(options, rows)
    excess = np.maximum(length(errors + drift[rows, None]) - goal.limit, 0)
    steps[rows] = options[np.arange(len(rows)), (length(errors) + 1e6 * excess).argmin(axis=1)]
    return steps
