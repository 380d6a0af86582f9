"""The encoder's choices for shape keys: what to mix each from, and how to quantise what is left.

Matching pursuit proposes a mix of earlier keys and their mirror images. The kernel then quantises the key with and
without that mix, and with and without symmetry, and keeps the cheapest.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, dot
from ...geometry.symmetry import reflect
from ...kernel.host import Kernel
from ..streams.meshes.shape_keys import GAIN_ONE, MOST_SOURCES, Field, KeyCoding, fields_in

_BITS_PER_SOURCE = 24
_LEAST_SAVED_SHARE = 0.08
"""Of the key's bits. A source must save this beyond its own cost."""
_MOST_SAMPLED_VERTICES = 1500
_MOST_GAIN = 8 * GAIN_ONE
_REGULARISATION = 1e-6


@dataclass(frozen=True)
class Goal:
    """One key, in units."""

    offsets: Field
    """Real numbers."""
    step: int


def search_recipes(
    kernel: Kernel, goals: list[Goal], twins: Array, axis: int, rest_errors: Array, limit: float
) -> tuple[list[KeyCoding], list[Field]]:
    """The recipes, and what they decode to. The kernel has walked the mesh, whose vertices have these (V,) twins.

    With a key at 1, its error and the rest pose's (V, 3) `rest_errors` together stay within `limit`. All are in units.
    """
    if goals:
        kernel("start_rounding", drift=rest_errors, limit=limit)
    recipes = []
    keys = []
    sources = _Sources(len(twins))
    for goal in goals:
        mix = _mix(goal, sources)
        found = kernel(
            "round_key",
            step=goal.step,
            sources=mix,
            bits_per_source=_BITS_PER_SOURCE,
            vertices=goal.offsets.vertices,
            offsets=goal.offsets.values,
        )
        *remainders, key = fields_in(found)
        recipes.append(KeyCoding(goal.step, mix if found["mixed"][0] else [], remainders))
        keys.append(key)
        has_twin = twins[key.vertices] >= 0
        sources.add(key)
        sources.add(Field(twins[key.vertices[has_twin]], reflect(key.values[has_twin], axis)))
    return recipes, keys


class _Sources:
    """The S keys so far, and their mirror images."""

    def __init__(self, vertex_count: int) -> None:
        self.fields: list[Field] = []
        self.energies: list[float] = []
        """The sum of each one's squares."""
        self._places = np.full(vertex_count, -1)

    def add(self, field: Field) -> None:
        self.fields.append(field)
        self.energies.append(float((field.values**2).sum()))

    def values_at(self, vertices: Array) -> Array:
        """(S, 3 N) at (N,) vertices."""
        self._places[vertices] = np.arange(len(vertices))
        # All other vertices have the place -1, and land in a spare row.
        values = np.zeros((len(self.fields), len(vertices) + 1, 3))
        for own_values, field in zip(values, self.fields, strict=True):
            own_values[self._places[field.vertices]] = field.values
        self._places[vertices] = -1
        return values[:, :-1].reshape(len(values), -1)


def _mix(goal: Goal, sources: _Sources) -> list[tuple[int, int]]:
    """Sources and gains, judged on a sample of the key's vertices, for as long as each saves more than it costs."""
    stride = 1 + len(goal.offsets.vertices) // _MOST_SAMPLED_VERTICES
    vertices = goal.offsets.vertices[::stride]
    if not len(vertices) or not sources.fields:
        return []
    wanted = (goal.offsets.values[::stride] / goal.step).ravel()
    all_values = sources.values_at(vertices)
    overlapping = np.flatnonzero(all_values.any(axis=1))
    candidates = all_values[overlapping] / goal.step
    energies = np.array(sources.energies)[overlapping] / goal.step**2 / stride
    # What a source would add where the key is still.
    energies_outside = np.maximum(energies - dot(candidates, candidates), 0)

    chosen: list[int] = []
    mix = []
    residuals = wanted
    bits = _estimated_bits(residuals)
    while len(chosen) < min(MOST_SOURCES, len(candidates)):
        explained = (candidates @ residuals) ** 2 / (energies + 1e-9)
        explained[chosen] = -1
        chosen.append(int(explained.argmax()))
        system = candidates[chosen] @ candidates[chosen].T + np.diag(energies_outside[chosen] + _REGULARISATION)
        exact = np.linalg.solve(system, candidates[chosen] @ wanted)
        gains = np.clip((exact * GAIN_ONE).round(), -_MOST_GAIN, _MOST_GAIN)
        factors = gains / GAIN_ONE
        residuals = wanted - factors @ candidates[chosen]

        new_bits = _estimated_bits(residuals) + factors**2 @ energies_outside[chosen]
        if (bits - new_bits) * stride < _BITS_PER_SOURCE + _LEAST_SAVED_SHARE * bits * stride:
            break
        bits = new_bits
        mix = [(int(overlapping[index]), int(gain)) for index, gain in zip(chosen, gains, strict=True)]
    return mix


def _estimated_bits(residuals: Array) -> float:
    """Of (N,) residuals in steps."""
    return np.log2(1 + 2 * np.abs(residuals)).sum()
