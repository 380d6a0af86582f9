"""Set the body's sliders so that the dressed character has the lengths and girths that are asked for.

Dressing is slow, so it is done only once a round, to learn the errors. Damped Gauss-Newton steps then change the bare
body's lengths by as much, with a Jacobian that is taken once, by central differences.
"""

from collections.abc import Callable, Mapping

import numpy as np

from ...core.steps import Progress
from ...geometry.arrays import Array
from ...humanoid import measuring
from ...humanoid.recognition.recognise import Humanoid, require_humanoid
from ...humanoid.template.base import NEUTRAL
from .assembling import bare, character, shape_of
from .library import Part
from .recipe import CharacterRecipe

_MOST_ROUNDS = 5
_STEPS_PER_ROUND = 3
_NEAR_ENOUGH_M = 0.003
_SLIDER_RANGE = (-0.6, 1.6)  # wider than a slider's own, since targets can be extrapolated
_DIFFERENCE_STEP = 0.15
_DAMPING_M2 = 2e-5  # it holds back sliders that hardly change any length


def lengths_of(humanoid: Humanoid) -> dict[str, float]:
    return measuring.proportions(humanoid) | measuring.girths(humanoid)


def measures_for(recipe: CharacterRecipe, parts: Mapping[str, Part], progress: Progress) -> dict[str, float]:
    """The slider's value for each of the recipe's lengths."""
    names = list(recipe.lengths)
    if not names:
        return {}

    def by_name(values: Array) -> dict[str, float]:
        return dict(zip(names, values, strict=True))

    def measured(humanoid: Humanoid) -> Array:
        scale = recipe.height / measuring.height_of(humanoid.avatar, humanoid)
        found = lengths_of(humanoid)
        return np.array([scale * found.get(name, 0) for name in names])

    def bare_lengths(values: Array) -> Array:
        return measured(bare(shape_of(recipe, by_name(values))))

    wanted = np.array(list(recipe.lengths.values()))
    values = np.full(len(names), NEUTRAL)
    jacobian = _jacobian(bare_lengths, values)
    best_values = values
    least_error = np.inf
    for index in range(_MOST_ROUNDS):
        progress(index / _MOST_ROUNDS)
        dressed = character(recipe, by_name(values), parts, side=0)
        errors = wanted - measured(require_humanoid(dressed))
        worst_error = float(np.abs(errors).max())
        if worst_error < least_error:
            least_error = worst_error
            best_values = values
        if least_error < _NEAR_ENOUGH_M:
            break
        goal = bare_lengths(values) + errors
        for _ in range(_STEPS_PER_ROUND):
            values = _stepped(values, jacobian, residuals=goal - bare_lengths(values))
    return dict(zip(names, best_values.tolist(), strict=True))


def _jacobian(lengths_at: Callable[[Array], Array], values: Array) -> Array:
    """(L, L) metres of each length per unit of each slider, around (L,) values."""
    steps = _DIFFERENCE_STEP * np.eye(len(values))
    differences = [lengths_at(values + step) - lengths_at(values - step) for step in steps]
    return np.column_stack(differences) / (2 * _DIFFERENCE_STEP)


def _stepped(values: Array, jacobian: Array, residuals: Array) -> Array:
    """(L,) after one step against (L,) residuals in metres. A slider at its limit takes part only to come back."""
    is_at_limit = np.isin(values, _SLIDER_RANGE)
    would_return = np.sign(jacobian.T @ residuals) == np.sign(NEUTRAL - values)
    free = jacobian * (~is_at_limit | would_return)
    step = np.linalg.solve(free.T @ free + _DAMPING_M2 * np.eye(len(values)), free.T @ residuals)
    return (values + step).clip(*_SLIDER_RANGE)
