"""MakeHuman's base mesh with its sliders, rig and face shapes; in metres, with Z up and facing -Y.

A body is the base's V points plus a weighted sum of targets, each of which is an offset for every point. Beside the
skin, the points include helpers: shells for clothes, the eyes, teeth and lashes, and small cubes at the joints.
"""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Any

import numpy as np

from ...core.errors import AvaportError
from ...geometry.arrays import Array
from ...geometry.surface import Surface
from ...model import pictures
from ...model.material import Image
from ...model.mesh import Mesh, Skin
from ...model.skeleton import Skeleton
from ..recognition.by_name import families
from ..roles import SIDES, has_tip
from ..skeletons import skeleton_of
from . import gathering

SLIDERS: dict[str, dict[str, list[str]]] = tomllib.loads(gathering.SLIDERS.read_text("utf-8"))
"""By group and name: the targets for the low and the high end."""
MEASURES = SLIDERS.pop("Measures")
FEATURES = {"AfricanFeatures": "african", "AsianFeatures": "asian", "EuropeanFeatures": "caucasian"}
CREDIT = "Body, sliders and weights from MakeHuman, and face shapes by Mika Suominen; all CC0"
NEUTRAL = 0.5
"""Where a slider changes nothing."""

_FROM_MAKEHUMAN = np.array([[0.1, 0, 0], [0, 0, 0.1], [0, -0.1, 0]])  # it has decimetres, and Y up
_STEPS_PER_DECIMETRE = 1000  # of the stored offsets
_MASK_SIZE = (2048, 2048)
_YOUNG_YEARS = 25  # the ages that the targets stand for
_OLD_YEARS = 90
_IDEAL_PROPORTIONS_WEIGHT = 0.7
_LEAST_FEATURE_SHARE = 1e-6  # so that three sliders at 0 mean equal shares
_EYE_BONE_M = 0.03


@cache
def _data() -> dict[str, Any]:
    if not gathering.DATA.exists():
        raise AvaportError('This copy of Avaport lacks the base body; run "python build.py demo" in its folder.')
    return dict(np.load(gathering.DATA))


def _offsets(name: str) -> Array:
    """(V, 3) of a stored target. Its first row has the steps from one moved vertex to the next."""
    rows = _data()[name]
    vertices = np.cumsum(rows[0], dtype=np.int64)
    offsets = np.zeros((len(_data()["points"]), 3))
    offsets[vertices] = rows[1:].T @ _FROM_MAKEHUMAN / _STEPS_PER_DECIMETRE
    return offsets


def target(patterns: str) -> Array:
    """(V, 3) offsets of one end of a slider, as `SLIDERS` names its targets."""
    return np.sum([_offsets(f"target {name}") for name in gathering.sides_of(patterns)], axis=0)


def face_shape(name: str) -> Array:
    """(V, 3) offsets."""
    return _offsets(f"face {name}")


def face_shape_names() -> list[str]:
    """ARKit's 52."""
    return [name.removeprefix("face ") for name in sorted(_data()) if name.startswith("face ")]


def face_shapes() -> dict[str, Array]:
    """(V, 3) offsets for each of ARKit's 52."""
    return {name: face_shape(name) for name in face_shape_names()}


@cache
def mask(name: str) -> Array:
    """(H, W) bytes, on the body's UVs."""
    data = _data()[name].tobytes()
    return pictures.decode(Image(name, data, "image/jpeg", _MASK_SIZE))[..., 0].copy()


def _corners_of(groups: tuple[str, ...]) -> Array:
    """(F, 4, 2) each corner's vertex and UV, as indices."""
    return _data()["quads"][np.isin(_data()["groups"], groups)].astype(np.int64)


def quads_of(*groups: str) -> Array:
    """(F, 4) the vertices of these groups' faces."""
    return _corners_of(groups)[..., 0]


def uvs_of(*groups: str) -> Array:
    """(4 F, 2) for the corners of `quads_of`."""
    return _data()["uvs"][_corners_of(groups)[..., 1]].astype(float).reshape(-1, 2)


def shaped(gender: float, age: float, sliders: Mapping[str, float]) -> Array:
    """(V, 3) standing on the origin. `gender` goes from 0 for feminine to 1 for masculine, and `age` is in years."""
    weights = target_weights(gender, age, sliders)
    points = unshaped() + sum(weight * stored_target(name) for name, weight in weights.items() if weight)
    hip = points[quads_of("joint-l-upper-leg")].mean(axis=(0, 1))
    floor = points[quads_of("body"), 2].min()
    return points - np.array([0, hip[1], floor])


def unshaped() -> Array:
    """(V, 3) the points that targets are added to."""
    return _data()["points"] @ _FROM_MAKEHUMAN


def stored_target(name: str) -> Array:
    """(V, 3) offsets."""
    return _offsets(f"target {name}")


def target_weights(gender: float, age: float, sliders: Mapping[str, float]) -> dict[str, float]:
    """By target, for the arguments of `shaped`."""
    return _build_weights(gender, age, sliders) | slider_weights(gender, sliders)


def slider_weights(gender: float, sliders: Mapping[str, float]) -> dict[str, float]:
    """By target, for only those sliders that have targets of their own."""
    weights: dict[str, float] = {}
    for name, (low_targets, high_targets) in _slider_targets().items():
        if name not in sliders:
            continue
        value = _signed(sliders[name])
        if name == "BreastSize":
            value *= 1 - gender
        for each in high_targets if value > 0 else low_targets:
            weights[each] = weights.get(each, 0) + abs(value)
    return weights


@cache
def _slider_targets() -> dict[str, list[list[str]]]:
    """By slider: the targets of its low and its high end."""
    groups = (*SLIDERS.values(), MEASURES)
    return {name: [gathering.sides_of(end) for end in ends] for group in groups for name, ends in group.items()}


def joint_vertices(role: str) -> Array:
    """(N,) the points whose mean is its joint."""
    return np.array(_bone_ends()[families()["mixamo"][role]][0])


@cache
def _bone_ends() -> dict[str, list[list[int]]]:
    """By Mixamo's name: the vertices of the head and of the tail."""
    return json.loads(str(_data()["ends"]))


def _signed(slider: float) -> float:
    """From -1 to 1."""
    return 2 * slider - 1


def _build_weights(gender: float, age: float, sliders: Mapping[str, float]) -> dict[str, float]:
    """By target. There is one for each mix of sex, age, muscle and fat, whose weight is the product of their shares."""
    old = float(np.clip((age - _YOUNG_YEARS) / (_OLD_YEARS - _YOUNG_YEARS), 0, 1))
    features = {word: sliders.get(name, NEUTRAL) + _LEAST_FEATURE_SHARE for name, word in FEATURES.items()}
    muscles = _level_shares(sliders.get("TorsoMuscles", NEUTRAL))
    fats = _level_shares(sliders.get("BodyFat", NEUTRAL))

    weights = {}
    for sex, sex_share in (("female", 1 - gender), ("male", gender)):
        weights[f"{sex}-young-averagemuscle-averageweight-idealproportions"] = _IDEAL_PROPORTIONS_WEIGHT * sex_share
        for stage, stage_share in (("young", 1 - old), ("old", old)):
            share = sex_share * stage_share
            for word, feature in features.items():
                weights[f"{word}-{sex}-{stage}"] = share * feature / sum(features.values())
            for muscle, fat in product(muscles, fats):
                weights[f"universal-{sex}-{stage}-{muscle}muscle-{fat}weight"] = share * muscles[muscle] * fats[fat]
    return weights


def _level_shares(slider: float) -> dict[str, float]:
    value = _signed(slider)
    return {"min": max(0, -value), "average": 1 - abs(value), "max": max(0, value)}


@dataclass(frozen=True, eq=False)
class Shape:
    """One setting of the sliders."""

    points: Array
    """(V, 3) with the helpers."""

    @cached_property
    def joints(self) -> dict[str, Array]:
        """(3,) by role, with the ends of the last bones."""
        joints = {}
        for role, name in families()["mixamo"].items():
            head_vertices, tail_vertices = _bone_ends()[name]
            joints[role] = self.points[head_vertices].mean(axis=0)
            if has_tip(role):
                joints[role + "End"] = self.points[tail_vertices].mean(axis=0)
        for side in SIDES:
            eye = self.points[quads_of(f"helper-{side[0]}-eye")].mean(axis=(0, 1))
            eye[1] = self.points[quads_of(f"joint-{side[0]}-eye"), 1].mean()
            joints[side + "Eye"] = eye
            joints[side + "EyeEnd"] = eye - (0, _EYE_BONE_M, 0)
        return joints

    @cached_property
    def skeleton(self) -> Skeleton:
        return skeleton_of(self.joints)

    @cached_property
    def skin(self) -> Skin:
        table = np.zeros((len(self.points), len(self.skeleton)), np.float32)
        for role, name in families()["mixamo"].items():
            vertices, weights = _data()[f"weights {name}"].reshape(-1, 2).T
            table[vertices.astype(np.int64), self.skeleton.names.index(role)] = weights
        return Skin.from_table(table)

    def weight_on(self, *words: str) -> Array:
        """(V,) the weight on the bones whose names hold one of these words."""
        is_meant = [any(word in name for word in words) for name in self.skeleton.names]
        return self.skin.share_on(np.flatnonzero(is_meant))

    @cached_property
    def body(self) -> Surface:
        """The skin, without the helpers."""
        return Surface(self.points, self.triangles_of("body"))

    def triangles_of(self, group: str) -> Array:
        """(T, 3) vertices."""
        return self.mesh("", group).triangulated().corners.reshape(-1, 3)

    def mesh(self, name: str, *groups: str) -> Mesh:
        """It has all vertices of the base."""
        return Mesh.smooth(name, self.points, quads_of(*groups), skin=self.skin, uv_maps={"UVMap": uvs_of(*groups)})
