"""Measure a face: find the person whose head lies on it, by iterated nearest points.

Unlike `head_fit`, this does not deform the template beyond its sliders. It is quick enough for every export, and what
the sliders leave unexplained tells a person's face from a cartoon's. It works in the template's space, in metres.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, dot, length, unit
from ...geometry.signals import fade
from ...geometry.warps import Warp
from ..recognition.recognise import Humanoid
from . import base, person
from .estimating import Estimate, cauchy_weights, gauss_newton_step
from .finding import landmarks_of
from .head import Head
from .landmarks import Landmarks
from .person import Sample, Values
from .reference import REGIONS, reference

_BY_GROUP = {"Eyes": "eyes", "Ears": "ears", "Nose": "nose", "MouthLip": "mouth", "EyeBrows": "brows"}
_JAW_SLIDERS = ("ChinDepth", "ChinHeight", "ChinWidth", "ChinCleft", "JawShape")
_SKULL_SLIDERS = ("HeadLength", "ForeheadSize", "ForeheadAngle")
SLIDER_REGIONS = (
    dict.fromkeys((*base.SLIDERS["Head"], *base.FEATURES), "cheeks")
    | dict.fromkeys(_JAW_SLIDERS, "jaw")
    | dict.fromkeys(_SKULL_SLIDERS, "skull")
    | {name: region for group, region in _BY_GROUP.items() for name in base.SLIDERS[group]}
)
"""The sliders that it measures, each with the region that shows it best."""
_SLIDER_SPREAD = 0.2
_EAR_OUTLINE = ("EarSize", "EarLobes", "EarTips")
_EAR_SPREADS = (0.001, 0.001, 0.1, 0.1, 0.1)
"""Of those, round by round. An ear that is free before it has found its place shrinks into the nearest fold."""
_EAR_WEIGHT = 0.4  # no two ears have the same folds
_PLACING_SPREADS = (0.1, 0.1, 0.1, 0.2, 0.05, 0.05, 1)  # shifts in metres, a nod, a tilt and a turn, and a growth

_LEAST_TRIANGLES = 600  # of the head
_EYE_WIDTHS = (0.25, 0.62)
_MOST_EYE_HEIGHT = 0.3
_LIPS_BELOW_EYES = (0.8, 1.5)
"""In distances between the eyes. Outside of these, a face is a cartoon's."""
_LARGEST_EYES = 1.1  # as a slider; so is one with larger eyes

_REACHES_M = (0.02, 0.012, 0.008, 0.008, 0.008)  # of the nearest points, round by round
_SKULL_REACH_FACTOR = 2
_SAMPLE_CELL = 0.06
_SKULL_CELL = 0.2  # in distances between the eyes
_LEAST_FACING_COSINE = 0.5
_KEY_NOISES_M = (0.0025, 0.004, 0.001)  # the corners of eyes and mouth, and all depths, are less sure than heights
_PROFILE_NOISE_M = 0.006  # the tip of the nose and the chin slide along the profile
_LEAST_NOISE_M = 0.0003
_GOOD_NOISE_M = 0.0015
_HOPELESS_NOISE_M = 0.004
_SKULL_STRICTNESS = 1.5  # since short hair that is one piece with the face would else pass for a high forehead
_OUTLIER_NOISES = 7.0
_INDEPENDENT_SHARE = 0.45
"""Neighbouring samples err alike, so each says only this much of what it would alone."""
_ENOUGH_MATCHES = 0.6

_SURE_KEYS = -2  # all but the tip of the nose and the chin
_KEY_SLACK_M = 0.001
_PIN_SLACK_M = 0.02
_PIN_STRIDE = 4  # one in so many samples holds the warp still


@dataclass(frozen=True, eq=False)
class FaceFit:
    head: Head
    landmarks: Landmarks
    estimate: Estimate
    confidence: dict[str, float]
    """From 0 to 1, for each of `REGIONS`."""
    turn: Array
    """(3, 3) a rotation times a scale, from the person's space to the avatar's body axes."""
    shift: Array
    """(3,) where the middle of the person's landmarks lies."""

    @property
    def scale(self) -> float:
        """The avatar's units per metre of the person's head."""
        return float(np.cbrt(np.linalg.det(self.turn)))

    @cached_property
    def points(self) -> Array:
        """(N, 3) the fitted person in the avatar's space, bent the last little way so that lids and lips agree."""
        template = reference()
        person_points = person.points_of(self.estimate.values)
        middle = template.key_spots.blend(template.skin.triangles, person_points).mean(axis=0)
        points = person_points - middle
        keys = (template.key_points(person_points) - middle)[:_SURE_KEYS]
        pins = points[template.samples[::_PIN_STRIDE]]
        goals = (self.landmarks.key_points[:_SURE_KEYS] - self.shift) @ np.linalg.inv(self.turn).T
        slack = np.repeat([_KEY_SLACK_M, _PIN_SLACK_M], [len(keys), len(pins)])
        warp = Warp.between(np.vstack([keys, pins]), np.vstack([goals, pins]), slack)
        points[template.is_head] = warp(points[template.is_head])
        return points @ self.turn.T + self.shift


@dataclass(frozen=True, eq=False)
class _Template:
    sample: Sample
    """S samples of the skin, and then the corners of the triangles that the K landmarks lie on."""
    normals: Array
    """(S, 3)"""
    regions: Array
    """(S,) indices into `REGIONS`."""

    def split(self, points: Array) -> tuple[Array, Array]:
        """The (..., S, 3) samples and the (..., K, 3) spots under the landmarks, from the sample's points."""
        count = len(self.normals)
        corners = points[..., count:, :].reshape(*points.shape[:-2], -1, 3, 3)
        return points[..., :count, :], np.einsum("kc,...kcd->...kd", reference().key_spots.shares, corners)


@cache
def _template() -> _Template:
    head = reference()
    samples = head.samples_at(_SAMPLE_CELL, _SKULL_CELL)
    corners = head.skin.triangles[head.key_spots.triangles].ravel()
    return _Template(Sample(np.append(samples, corners)), head.skin.vertex_normals[samples], head.regions[samples])


def fit_face(humanoid: Humanoid, given: Values) -> FaceFit | None:
    """None for what is no person's face. `given` has the age, the sex and the fat, which shape it too."""
    head = Head.of(humanoid) if humanoid.avatar.triangle_count > _LEAST_TRIANGLES else None
    if not head or head.on_head.sum() < _LEAST_TRIANGLES:
        return None
    landmarks = landmarks_of(head)
    if not landmarks or not _is_like_a_person(landmarks):
        return None
    fit = _fitted(head, landmarks, given)
    return fit if fit.estimate.values["EyeSize"] < _LARGEST_EYES else None


def _is_like_a_person(landmarks: Landmarks) -> bool:
    eye, _ = landmarks.eyes
    if not eye.source or not landmarks.lips.source:
        return False
    spacing = landmarks.spacing
    lips_below = (landmarks.between_eyes - landmarks.lips.middle)[2]
    has_eyes = _EYE_WIDTHS[0] < eye.width / spacing < _EYE_WIDTHS[1] and eye.height / spacing < _MOST_EYE_HEIGHT
    return bool(has_eyes and _LIPS_BELOW_EYES[0] < lips_below / spacing < _LIPS_BELOW_EYES[1])


def _fitted(head: Head, landmarks: Landmarks, given: Values) -> FaceFit:
    skin = head.surface(landmarks.skin)
    template = _template()
    names = list(SLIDER_REGIONS)
    spreads = np.append(np.full(len(names), _SLIDER_SPREAD), _PLACING_SPREADS)
    usual = np.array([person.usual(name) for name in names])
    offsets = np.zeros(len(spreads))
    values = {**given, **dict(zip(names, usual.tolist(), strict=True))}

    own_keys = reference().landmarks.key_points
    lifts = own_keys - reference().skin.at(reference().key_spots)  # from the skin to the landmarks
    key_noises = np.tile(_KEY_NOISES_M, (len(own_keys), 1))
    key_noises[_SURE_KEYS:] = _PROFILE_NOISE_M
    turn = np.eye(3) * landmarks.key_points.std(axis=0).sum() / own_keys.std(axis=0).sum()
    shift = landmarks.key_points.mean(axis=0)

    for reach, ear_spread in zip(_REACHES_M, _EAR_SPREADS, strict=True):
        spreads[[names.index(name) for name in _EAR_OUTLINE]] = ear_spread
        # The head is held by the middle of its landmarks, since sex and age also move it as a whole.
        points, keys = template.split(template.sample.points(values))
        point_slopes, key_slopes = template.split(template.sample.slopes(values, names))
        middle = keys.mean(axis=0)
        middle_slopes = key_slopes.mean(axis=1, keepdims=True)
        points = points - middle
        keys = keys + lifts - middle
        back = np.linalg.inv(turn).T

        spots = skin.nearest(points @ turn.T + shift)
        differences = (skin.at(spots) - shift) @ back - points
        normals = skin.normals[spots.triangles] @ turn / np.cbrt(np.linalg.det(turn))
        is_matched = _is_matched(differences, normals, reach)
        # The avatar's normals alone are too noisy once it is compressed, and the template's alone too far off.
        normals = unit(template.normals + normals * np.sign(dot(normals, template.normals))[:, None])
        gaps = dot(differences, normals)
        weights, noises = _weights(gaps, is_matched)

        key_gaps = (landmarks.key_points - shift) @ back - keys
        key_weights = cauchy_weights(key_gaps, _OUTLIER_NOISES * key_noises) / key_noises**2
        point_slopes = np.concatenate([point_slopes - middle_slopes, _placing_slopes(points)])
        key_slopes = np.concatenate([key_slopes - middle_slopes, _placing_slopes(keys)])
        slopes = np.hstack([dot(point_slopes, normals), key_slopes.reshape(len(spreads), -1)])
        step, resolutions = gauss_newton_step(
            slopes.T, np.append(gaps, key_gaps), np.append(weights, key_weights), offsets, spreads
        )

        slider_steps, move, rotation, (growth,) = np.split(step, len(names) + np.array([0, 3, 6]))
        offsets[: len(names)] += slider_steps
        values |= dict(zip(names, (usual + offsets[: len(names)]).tolist(), strict=True))
        values |= _feature_shares(values)
        offsets[: len(names)] = [values[name] for name in names] - usual
        shift = shift + turn @ move
        turn = turn @ rotations.to_matrix(rotations.from_vector(rotation)) * np.exp(growth)

    matched_shares = np.bincount(template.regions, is_matched) / np.bincount(template.regions)
    noises[REGIONS.index("skull")] *= _SKULL_STRICTNESS
    confidence = fade(noises, _HOPELESS_NOISE_M, _GOOD_NOISE_M) * fade(matched_shares, 0, _ENOUGH_MATCHES)
    resolved = dict(zip(names, resolutions.tolist(), strict=False))
    resolved |= dict.fromkeys(base.FEATURES, max(resolved[name] for name in base.FEATURES))  # two give the third
    estimate = Estimate(values, resolved)
    return FaceFit(head, landmarks, estimate, dict(zip(REGIONS, confidence.tolist(), strict=True)), turn, shift)


def _feature_shares(values: Values) -> dict[str, float]:
    """Only their ratios shape the person, so they are kept to a sum of 1."""
    amounts = np.array([values[name] for name in base.FEATURES]).clip(0)
    return dict(zip(base.FEATURES, (amounts / amounts.sum()).tolist(), strict=True))


def _placing_slopes(points: Array) -> Array:
    """(7, N, 3) how (N, 3) points move with each of `_PLACING_SPREADS`."""
    axes = np.eye(3)[:, None]
    return np.concatenate([np.broadcast_to(axes, (3, *points.shape)), np.cross(axes, points), points[None]])


def _is_matched(differences: Array, normals: Array, reach: float) -> Array:
    """(S,) whether each sample's nearest spot, (S, 3) away and with these (S, 3) normals, is its own counterpart."""
    template = _template()
    facing = dot(normals, template.normals)
    facing *= np.sign(np.median(facing))  # a mirrored mesh is wound the other way
    is_far_from_landmarks = np.isin(template.regions, [REGIONS.index("skull"), REGIONS.index("ears")])
    reaches = np.where(is_far_from_landmarks, _SKULL_REACH_FACTOR, 1) * reach
    return (facing > _LEAST_FACING_COSINE) & (length(differences) < reaches)


def _weights(gaps: Array, is_matched: Array) -> tuple[Array, Array]:
    """(S,) inverse variances for (S,) gaps, and each region's noise."""
    regions = _template().regions
    counts = np.bincount(regions, is_matched)
    means = np.bincount(regions, np.abs(gaps) * is_matched) / np.maximum(counts, 1)
    noises = np.where(counts > 0, np.hypot(means, _LEAST_NOISE_M), _HOPELESS_NOISE_M)
    shares = _INDEPENDENT_SHARE * np.where(regions == REGIONS.index("ears"), _EAR_WEIGHT, 1)
    cauchy = cauchy_weights(gaps, _OUTLIER_NOISES * noises[regions])
    return shares * is_matched * cauchy / noises[regions] ** 2, noises
