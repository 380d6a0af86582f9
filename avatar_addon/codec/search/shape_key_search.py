"""The encoder's choices for shape keys: what to mix each from, and how to round what is left."""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, dot
from ...geometry.symmetry import reflect
from ...kernel.host import Kernel
from ..streams.meshes.shape_keys import GAIN_ONE, MOST_SOURCES, Field, KeyCoding, fields_in

_BITS_PER_SOURCE = 24
_MOST_ROWS = 1500


@dataclass(frozen=True)
class Goal:
    """One key, in units."""

    offsets: Field
    """Real numbers."""
    step: int


def search(
    kernel: Kernel, goals: list[Goal], twins: Array, axis: int, drift: Array, limit: float
) -> tuple[list[KeyCoding], list[Field]]:
    """The recipes, and what they decode to. The kernel has walked the mesh.

    `drift` (V, 3) is the error that the rest pose already has. With a key at 1, the two together stay within `limit`.
    """
    if goals:
        kernel("start_rounding", drift=drift, limit=limit)
    recipes, keys, sources = [], [], _Sources(len(twins))
    for goal in goals:
        mix, offsets = _mix(goal, sources), {"vertices": goal.offsets.vertices, "offsets": goal.offsets.values}
        found = kernel("round_key", step=goal.step, sources=mix, bits_per_source=_BITS_PER_SOURCE, **offsets)
        *remainders, key = fields_in(found)
        recipes.append(KeyCoding(goal.step, mix if found["mixed"][0] else [], remainders))
        keys.append(key)
        paired = twins[key.vertices] >= 0
        sources.add(key)
        sources.add(Field(twins[key.vertices[paired]], reflect(key.values[paired], axis)))
    return recipes, keys


class _Sources:
    """The keys so far, and their mirror images."""

    def __init__(self, count: int) -> None:
        self.fields: list[Field] = []
        self.energies: list[float] = []
        self._places = np.full(count, -1)

    def add(self, field: Field) -> None:
        self.fields.append(field)
        self.energies.append(float((field.values**2).sum()))

    def at(self, vertices: Array) -> Array:
        """(sources, 3 N)"""
        self._places[vertices] = np.arange(len(vertices))
        values = np.zeros((len(self.fields), len(vertices) + 1, 3))
        for row, field in zip(values, self.fields, strict=True):
            row[self._places[field.vertices]] = field.values
        self._places[vertices] = -1
        return values[:, :-1].reshape(len(values), -1)


def _mix(goal: Goal, sources: _Sources) -> list[tuple[int, int]]:
    """By matching pursuit on a sample of the key's vertices, for as long as each source saves more than it costs."""
    every = 1 + len(goal.offsets.vertices) // _MOST_ROWS
    rows, wanted = goal.offsets.vertices[::every], goal.offsets.values[::every] / goal.step
    if not len(rows) or not sources.fields:
        return []
    columns = sources.at(rows)
    near = np.flatnonzero(columns.any(axis=1))
    columns, energy = columns[near] / goal.step, np.array(sources.energies)[near] / goal.step**2 / every
    outside = np.maximum(energy - dot(columns, columns), 0)  # what a source would add where the key is still
    chosen: list[int] = []
    mix, left = [], wanted.ravel()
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
        mix = [(int(near[index]), int(gain)) for index, gain in zip(chosen, gains, strict=True)]
    return mix
