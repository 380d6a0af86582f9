"""Set the template's head sliders, its size and its place so that it lies on a stranger's face, by least squares.

A slider has one target for each end, so its column follows the side that it is on. N counts the base's points.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, dot
from . import base
from .reference import AGE, GENDER, reference

HEAD_GROUPS = ("Head", "Eyes", "Ears", "Nose", "MouthLip", "EyeBrows")
_OLD_AGE = 90.0
_NOISE_M = 0.004
"""The error in a point that weighs as much as taking one slider to its end."""
_MOST_OVERSHOOT = 1.5  # of a slider's half range
_ROUNDS = 3


@dataclass(frozen=True)
class Setting:
    """The template with its sliders set, and put in the avatar's place."""

    values: Array
    """(L,) from -1 to 1, for `slider_names`."""
    turn: Array
    """(3, 3) a rotation times a scale."""
    shift: Array
    """(3,)"""

    @property
    def sliders(self) -> dict[str, float]:
        """From 0 to 1, give or take an overshoot."""
        return dict(zip(slider_names(), ((self.values + 1) / 2).tolist(), strict=True))

    def unplaced(self) -> Array:
        """(N, 3) in the template's own space."""
        points = reference().points.copy()
        points[reference().is_head] += np.tensordot(self.values.astype(np.float32), _columns(self.values), 1)
        return points

    def points(self) -> Array:
        """(N, 3) in the avatar's space."""
        return self.unplaced() @ self.turn.T + self.shift

    def back(self, points: Array) -> Array:
        """(S, 3) from the avatar's space to the template's."""
        return (points - self.shift) @ np.linalg.inv(self.turn).T


@dataclass(frozen=True)
class Matches:
    """Where S of the template's points should lie, on the avatar's surface."""

    vertices: Array
    points: Array
    normals: Array
    weights: Array


def slider_names() -> list[str]:
    return list(_ends())


@cache
def _ends() -> dict[str, Array]:
    """By slider: (2, H, 3) how the head's points move per unit of value, below and above the middle."""
    template = reference()

    def moves(points: Array) -> Array:
        moved = (points - template.points)[template.is_head]
        return moved - moved.mean(axis=0)

    ends = {}
    for group in HEAD_GROUPS:
        for name, (low, high) in base.SLIDERS[group].items():
            ends[name] = np.array([-base.target(low), base.target(high)])[:, template.is_head]
    ends["Gender"] = np.array([moves(base.shaped(1, AGE, {}))] * 2)
    ends["Age"] = np.array([moves(base.shaped(GENDER, _OLD_AGE, {})) / 2] * 2)
    for name in ("BodyFat", *base.FEATURES):
        ends[name] = np.array([moves(base.shaped(GENDER, AGE, {name: 1}))] * 2)
    return {name: each.astype(np.float32) for name, each in ends.items()}


def _columns(values: Array) -> Array:
    """(L, H, 3) for the side that each of (L,) values is on."""
    return np.array([ends[int(value >= 0)] for ends, value in zip(_ends().values(), values, strict=True)])


def first_setting(key_points: Array) -> Setting:
    """The plain template, scaled and moved onto (K, 3) landmarks."""
    own = reference().landmarks.key_points
    scale = key_points.std(axis=0).sum() / own.std(axis=0).sum()
    return Setting(np.zeros(len(_ends())), scale * np.eye(3), key_points.mean(axis=0) - scale * own.mean(axis=0))


def refitted(setting: Setting, key_points: Array, key_weights: Array, matches: Matches | None) -> Setting:
    """After some Gauss-Newton steps. (K, 3) landmarks count in all directions, and matches only along their normals."""
    template = reference()
    rows_of_head = np.cumsum(template.is_head) - 1
    key_corners = rows_of_head[template.skin.triangles[template.key_spots.triangles]]
    centre = template.landmarks.between_eyes
    for _ in range(_ROUNDS):
        columns = _columns(setting.values)
        points = setting.unplaced()
        own = template.key_points(points)
        by_slider = np.einsum("kc,lkcd->kdl", template.key_spots.shares, columns[:, key_corners])
        blocks = [
            (np.dstack([by_slider, _placing(own - centre)]) * key_weights[:, None, None]).reshape(3 * len(own), -1)
        ]
        errors = [((setting.back(key_points) - own) * key_weights[:, None]).ravel()]
        if matches:
            own = points[matches.vertices]
            normals = matches.normals @ setting.turn / np.cbrt(np.linalg.det(setting.turn)) * matches.weights[:, None]
            by_slider = columns[:, rows_of_head[matches.vertices]].transpose(1, 2, 0)
            blocks.append(np.einsum("sd,sdl->sl", normals, np.dstack([by_slider, _placing(own - centre)])))
            errors.append(dot(normals, setting.back(matches.points) - own))
        count = len(setting.values)
        blocks.append(_NOISE_M * np.eye(count, blocks[0].shape[1]))
        errors.append(-_NOISE_M * setting.values)
        system = np.vstack(blocks)
        step = np.linalg.solve(system.T @ system, system.T @ np.concatenate(errors))
        setting = _stepped(setting, step, centre)
    return setting


def _placing(arms: Array) -> Array:
    """(S, 3, 5) how (S, 3) points move with a shift, a growth and a nod."""
    shifts = np.broadcast_to(np.eye(3), (len(arms), 3, 3))
    return np.dstack([shifts, arms, np.cross((1.0, 0, 0), arms)])


def _stepped(setting: Setting, step: Array, centre: Array) -> Setting:
    values = (setting.values + step[:-5]).clip(-_MOST_OVERSHOOT, _MOST_OVERSHOOT)
    shift = step[-5:-2]
    growth, nod = step[-2:]
    turn = np.exp(growth) * rotations.to_matrix(rotations.from_vector(np.array([nod, 0, 0])))
    return Setting(values, setting.turn @ turn, setting.shift + setting.turn @ (centre + shift - turn @ centre))
