"""Set the body's sliders so that the dressed character has the lengths and girths that are asked for."""

from collections.abc import Mapping

import numpy as np

from ...core.steps import Progress
from ...geometry.arrays import Array
from ...humanoid import measuring
from ...humanoid.recognition.recognise import Humanoid, require_humanoid
from .assembling import bare, character, shape_of
from .library import Part
from .recipe import CharacterRecipe

_ROUNDS, _NEAR_M, _RANGE, _STEP = 5, 0.003, (-0.6, 1.6), 0.15


def lengths_of(humanoid: Humanoid) -> dict[str, float]:
    return measuring.proportions(humanoid) | measuring.girths(humanoid)


def measures_for(recipe: CharacterRecipe, parts: Mapping[str, Part], progress: Progress) -> dict[str, float]:
    """Newton's method: the slopes are the bare body's, and the errors the dressed one's."""
    names = list(recipe.lengths)
    if not names:
        return {}

    def measured(humanoid: Humanoid) -> Array:
        scale, found = recipe.height / measuring.height_of(humanoid.avatar, humanoid), lengths_of(humanoid)
        return np.array([scale * found.get(name, 0) for name in names])

    def naked(values: Array) -> Array:
        return measured(bare(shape_of(recipe, dict(zip(names, values, strict=True)))))

    values, wanted, best = np.full(len(names), 0.5), np.array(list(recipe.lengths.values())), (np.inf, np.zeros(0))
    slopes = np.column_stack([naked(values + step) - naked(values - step) for step in _STEP * np.eye(len(names))]) / (
        2 * _STEP
    )
    for turn in range(_ROUNDS):
        progress(turn / _ROUNDS)
        dressed = character(recipe, dict(zip(names, values, strict=True)), parts, 0)
        errors = wanted - measured(require_humanoid(dressed))
        best = min(best, (float(np.abs(errors).max()), values), key=lambda pair: pair[0])
        if best[0] < _NEAR_M:
            break
        goal = naked(values) + errors
        for _ in range(3):
            left = goal - naked(values)
            free = ~np.isin(values, _RANGE) | (np.sign(slopes.T @ left) == np.sign(0.5 - values))
            own = slopes * free
            values = (values + np.linalg.solve(own.T @ own + 2e-5 * np.eye(len(names)), own.T @ left)).clip(*_RANGE)
    return dict(zip(names, best[1].tolist(), strict=True))
