"""Give a humanoid a look's sliders: change the fitted template, carry that over, measure, and correct.

Each round starts again from the avatar as it came, so that nothing piles up. A correction may take a slider only so
far past what was asked for, since one that the mesh does not answer to would else be driven to a caricature.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...core.steps import Progress
from ...geometry.arrays import Array
from ...geometry.signals import fade
from ...humanoid import measuring
from ...humanoid.recognition.recognise import Humanoid
from ...humanoid.template import base, body_fit, face_fit, person
from ...humanoid.template.person import Values
from . import carrying, features, proportioning
from .face_carrying import with_face
from .features import HEAD_SCALE, SCALES, Features

TOLERANCE = 0.1
"""Of a slider's range."""
_NEAR_ENOUGH = 0.08
_HOPELESS = 0.13
"""A slider that is still so far off at its limit goes back to what was asked for."""
_MOST_ROUNDS = 5
_MOST_CHANGES = {"EyeOpening": 0.3, "EyebrowHeight": 0.4, "EyebrowArc": 0.4} | dict.fromkeys(base.SLIDERS["Ears"], 0.35)
"""From the template's own value. Beyond these, eyes stare, painted brows break, and ears crumple."""
_MOST_FACE_CORRECTION = 0.2
_MOST_BODY_CORRECTION = 0.35  # more, since clothes damp a change
_MOST_OVERSHOOT = 0.2  # beyond a slider's ends


@dataclass(frozen=True)
class Sculpted:
    humanoid: Humanoid
    moved: set[str]
    """The parameters that the avatar has a part for."""
    measured: dict[str, float]
    """The sliders of the result."""


def sculpted(
    humanoid: Humanoid, wanted: Values, settle: Callable[[Humanoid], Humanoid], progress: Progress
) -> Sculpted:
    """`wanted` has sliders, and perhaps the age. `settle` gives each draft its lengths and girths again."""
    own_age = {"Age": person.USUAL_YEARS} | features.stated_age(humanoid)
    start = features.features_of(humanoid, own_age)
    goals = {name: value for name, value in wanted.items() if name in start.guesses or (name == "Age" and start.body)}
    if not goals:
        return Sculpted(settle(humanoid), set(), start.sliders)
    limits = {name: _limits(name, goals[name], start.guesses[name]) for name in goals if name != "Age"}
    goals |= {name: float(np.clip(goals[name], *limits[name])) for name in limits}
    first_goals = dict(goals)
    new_age = {"Age": goals.get("Age", own_age["Age"])}

    drafts = []
    given_up: set[str] = set()
    for index in range(_MOST_ROUNDS):
        progress(index / _MOST_ROUNDS)
        draft = settle(_changed(humanoid, start, goals))
        measured = features.features_of(draft, new_age).sliders
        errors = {name: wanted[name] - measured[name] for name in goals if name in measured}
        drafts.append((_merit(errors), Sculpted(draft, set(goals), measured)))
        open_errors = {name: error for name, error in errors.items() if name not in given_up}
        if all(abs(error) < _NEAR_ENOUGH for error in open_errors.values()):
            break
        for name, error in open_errors.items():
            goal = float(np.clip(goals[name] + error, *limits[name]))
            if goal == goals[name] and abs(error) > _HOPELESS:
                given_up.add(name)
                goal = first_goals[name]
            goals[name] = goal
    return max(reversed(drafts), key=lambda pair: pair[0])[1]


def _merit(errors: Values) -> float:
    """About how many of the sliders are met."""
    return float(fade(np.abs(list(errors.values())), TOLERANCE, _NEAR_ENOUGH).sum())


def _limits(name: str, wanted: float, own: float) -> Array:
    """(2,) the least and the most that a slider may be set to, on a template that has it at `own`."""
    overshoot = 0 if name in base.FEATURES else _MOST_OVERSHOOT
    change = _MOST_CHANGES.get(name, np.inf)
    correction = _MOST_BODY_CORRECTION if name in body_fit.SPREADS else _MOST_FACE_CORRECTION
    limits = np.array([wanted - correction, wanted + correction])
    return limits.clip(-overshoot, 1 + overshoot).clip(own - change, own + change)


def _changed(humanoid: Humanoid, start: Features, goals: Values) -> Humanoid:
    avatar = humanoid.avatar
    of_body = {name: value for name, value in goals.items() if name in body_fit.SPREADS or name == "Age"}
    if start.body and of_body:
        offsets = carrying.body_offsets(humanoid, start.body, of_body)
        avatar = replace(avatar, meshes=tuple(map(carrying.displaced, avatar.meshes, offsets)))

    shaping = {*face_fit.SLIDER_REGIONS, *features.SHAPING_THE_FACE, "Age"}
    of_face = {name: value for name, value in goals.items() if name in shaping}
    if start.face and of_face:
        avatar = with_face(avatar, start.face, of_face)

    if "HeadSize" in goals:
        present = HEAD_SCALE.size_at(start.guesses["HeadSize"])
        factor = HEAD_SCALE.size_at(goals["HeadSize"]) / present
        avatar = proportioning.with_head_scaled(replace(humanoid, avatar=avatar), factor)

    if goals.keys() & SCALES.keys():
        sizes = features.sizes_of(humanoid)
        new_sizes = sizes | {name: scale.size_at(goals[name]) for name, scale in SCALES.items() if name in goals}
        hands, feet = (new_sizes.get(name, 1) / sizes.get(name, 1) for name in ("HandSize", "FootSize"))
        knees = (new_sizes["KneeAngle"] - sizes["KneeAngle"]) * measuring.height_of(humanoid.avatar, humanoid)
        avatar = proportioning.with_limb_ends(replace(humanoid, avatar=avatar), hands=hands, feet=feet, knees=knees)
    return replace(humanoid, avatar=avatar)
