"""A recipe's body: the template's person, with easy shoulders, hands and lips, the marks of age, and a style.

Lengths are metres, places on the face are `chart`'s millimetres, and the values are matters of taste. A pair that ends
in `_FADE` says where an effect is absent, and where it is full.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length, unit
from ...geometry.signals import fade
from ...humanoid.roles import SIDE_SIGNS, SIDES
from ...humanoid.template import base, person
from ...humanoid.template.base import NEUTRAL, Shape
from .face import chart, eyes
from .painting import bell
from .recipe import CharacterRecipe
from .toon import TOON_SLIDERS, Caricature

_USUAL_MEASURES = {"Shoulders": 0.15, "NeckLength": 0.35}  # the base has an athlete's
_DELTOID_SLIMMING = 0.38  # of the distance from the arm's axis
_DELTOID_ALONG_M = 0.025  # from the shoulder's joint
_DELTOID_LENGTH_M = 0.085
_DELTOID_OUTWARDS_FADE = (-0.3, 0.7)  # the cosine from the arm's upper side
_DELTOID_REACH_FADE = (0.14, 0.09)

_SHOULDER_DROP_M = 0.013
_SHOULDER_DROP_FROM_M = 0.05  # aside from the neck's axis
_SHOULDER_DROP_FADE = (-0.25, -0.06)  # above the shoulder's joint
_ARM_SLOPE = 2  # no part of an arm falls more steeply from the shoulder
_SHIN_SWELLING = 0.09  # of the distance from its axis
_SHIN_PROFILE = (-0.4, 0.1, 0.7, 1), (0, 0.7, 1, 0)  # from the knee to the ankle, and shares

_RESTING_MOUTH = {"mouthClose": 0.02, "mouthRollLower": 0.1}  # the lips meet

_FINGER_CLOSING = {"Index": 0.7, "Ring": 0.7, "Little": 0.75}  # of the angle from the middle finger
_THUMB_CLOSING = 0.3

_STOOP_M = 0.03  # how far the head of the oldest comes forward
_SINKING_M = 0.012
_SAGGING = (  # the centre, the radius, and the move at the greatest age
    ((42, 2, -86), 19, (2.6, -1, -4.5)),  # jowl
    ((31, -18, -50), 11, (0.3, -2.0, -2.2)),  # the fold beside the nose
    ((50, 2, -45), 15, (-1.8, 1, -1)),  # hollow cheek
    ((32, -14, -13), 6.5, (0, -1.5, -0.6)),  # the bag under the eye
    ((42, -15, 11), 8, (0, -0.6, -1.8)),  # hooded lid
    ((0, 28, -116), 23, (0, -3, -7)),  # throat
    ((0, -34, -59), 8, (0, 1.2, -1)),  # thinner lips
    ((0, -32, -74), 8, (0, 1.2, 1)),
)


@dataclass(frozen=True, eq=False)
class Figure:
    natural: Shape
    """Before a style exaggerates it."""
    is_toon: bool

    @staticmethod
    def of(recipe: CharacterRecipe, measures: Mapping[str, float]) -> "Figure":
        """`measures` are the values of the sliders that set lengths."""
        values = recipe.sliders | _USUAL_MEASURES | dict(measures)
        values |= {"Masculinity": recipe.gender, "Age": recipe.age}
        values |= {"BodyFat": recipe.build, "TorsoMuscles": recipe.muscle}
        if recipe.is_toon:
            values |= {name: values.get(name, NEUTRAL) + gain for name, gain in TOON_SLIDERS.items()}
        shape = Shape(person.points_of(values))
        moves: Array = _slimmer_shoulders(shape) + _lower_shoulders(shape)
        moves += _fuller_shins(shape)
        moves += _closer_fingers(shape)
        moves += sum(weight * base.face_shape(name) for name, weight in _RESTING_MOUTH.items())
        if not recipe.is_toon:
            moves += recipe.oldness * _ageing(shape)
        return Figure(Shape(shape.points + moves), recipe.is_toon)

    @cached_property
    def shape(self) -> Shape:
        return Shape(Caricature(self.natural).of(self.natural.points)) if self.is_toon else self.natural

    def face_shapes(self) -> dict[str, Array]:
        """(V, 3) offsets for ARKit's, without those for the gaze, which the eyes' bones give."""
        shapes = {name: base.face_shape(name) for name in base.face_shape_names() if not name.startswith("eyeLook")}
        whole_blink = eyes.opening(self.natural.points) / eyes.opening(chart.average().points)
        for side in SIDES:
            shapes["eyeBlink" + side.title()] *= whole_blink
        if not self.is_toon:
            return shapes
        caricature = Caricature(self.natural)
        return {name: caricature.of_offsets(offsets) for name, offsets in shapes.items()}


def _slimmer_shoulders(shape: Shape) -> Array:
    """(V, 3) moves. Skinning swings a shoulder's cap outwards as the arm comes down, where a real one flattens."""
    moves = np.zeros_like(shape.points)
    for side, sign in SIDE_SIGNS.items():
        shoulder = shape.joints[side + "UpperArm"]
        axis = unit(shape.joints[side + "LowerArm"] - shoulder)
        along = (shape.points - shoulder) @ axis
        from_axis = shape.points - shoulder - along[:, None] * axis
        upper_side = sign * np.cross(axis, (0, 1, 0))
        share = bell(along - _DELTOID_ALONG_M, _DELTOID_LENGTH_M) * fade(length(from_axis), *_DELTOID_REACH_FADE)
        share *= fade(unit(from_axis) @ upper_side, *_DELTOID_OUTWARDS_FADE)
        share *= fade(sign * shape.points[:, 0], shape.joints["leftShoulder"][0], abs(shoulder[0]))
        moves -= _DELTOID_SLIMMING * share[:, None] * from_axis
    return moves


def _lower_shoulders(shape: Shape) -> Array:
    """(V, 3) moves, which take the arms and their joints along. The base holds its shoulders square."""
    shoulder = shape.joints["leftUpperArm"]
    aside = np.abs(shape.points[:, 0])
    above = shape.points[:, 2] - shoulder[2] + _ARM_SLOPE * (aside - shoulder[0]).clip(0)
    share = fade(aside, _SHOULDER_DROP_FROM_M, shoulder[0]) * fade(above, *_SHOULDER_DROP_FADE)
    return np.outer(share * (1 - shape.weight_on("head")), (0, 0, -_SHOULDER_DROP_M))


def _fuller_shins(shape: Shape) -> Array:
    """(V, 3) moves. Bare shins would look thin under a trunk that clothes have widened."""
    moves = np.zeros_like(shape.points)
    for side in SIDES:
        knee = shape.joints[side + "LowerLeg"]
        shin = shape.joints[side + "Foot"] - knee
        along = (shape.points - knee) @ shin / (shin @ shin)
        share = np.interp(along, *_SHIN_PROFILE) * shape.weight_on(side + "UpperLeg", side + "LowerLeg")
        moves += _SHIN_SWELLING * share[:, None] * (shape.points - knee - np.outer(along, shin))
    return moves


def _closer_fingers(shape: Shape) -> Array:
    """(V, 3) moves. The base's fingers are splayed."""
    moves = np.zeros_like(shape.points)
    for side in SIDES:
        middle = shape.joints[side + "MiddleDistal"] - shape.joints[side + "MiddleProximal"]
        for finger, share in (_FINGER_CLOSING | {"Thumb": _THUMB_CLOSING}).items():
            knuckle = shape.joints[side + finger + ("Metacarpal" if finger == "Thumb" else "Proximal")]
            whole = rotations.to_vector(rotations.between(shape.joints[side + finger + "Distal"] - knuckle, middle))
            turn = rotations.to_matrix(rotations.from_vector(share * whole))
            arms = shape.points - knuckle
            moves += shape.weight_on(side + finger)[:, None] * (arms @ turn.T - arms)
    return moves


def _ageing(shape: Shape) -> Array:
    """(V, 3) moves at the greatest age: the back rounds, and the face sags."""
    places = chart.places()
    folded = np.column_stack([np.abs(places[:, 0]), places[:, 1:]])
    moves = np.zeros_like(places)
    for centre, radius, move in _SAGGING:
        moves += bell(length(folded - centre), radius)[:, None] * move / chart.MM_PER_M
    moves[:, 0] *= np.sign(places[:, 0])
    moves[eyes.ball_vertices()] = 0
    bent = fade(shape.points[:, 2], shape.joints["chest"][2], shape.joints["head"][2]) ** 2
    bent = np.maximum(bent, shape.weight_on("head"))
    return moves - bent[:, None] * (0, _STOOP_M, _SINKING_M)
