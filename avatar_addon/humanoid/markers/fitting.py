"""Fit a skeleton in a T-pose, and its turns, to markers without gaps. Lengths are metres, and tracks are (F, 3).

Each part gets a joint and a frame from its markers. A frame is (F, 3, 3), with the body's left, back and up as they
would be in the T-pose. The skeleton takes each joint's median place in its parent's frame, so its bones keep their
lengths.
"""

from dataclasses import replace

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, dot, length, unit
from ...geometry.signals import trend
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.components.humanoid_map import HumanoidMap
from ...model.posing import bases_for
from ...model.skeleton import Skeleton
from ..role_axes import BACK, LEFT, UP
from ..roles import SIDE_SIGNS, SIDES, parent_among

_JITTER_SECONDS = 0.025
_LEAST_SMOOTHED_FRAMES = 10
_PLANTED_PERCENTILE = 10  # of a foot's heights
_FLAT_FOOT_PERCENTILE = 20

# In leg lengths, for an adult. A depth is from a marker on the skin to the joint under it.
_KNEE_DEPTH = 0.065
_ANKLE_DEPTH = 0.045
_SHOULDER_DEPTH = 0.06
_ELBOW_DEPTH = 0.04
_KNUCKLE_DEPTH = 0.025
_HEAD_BELOW_BAND = 0.1
_NECK_LENGTH = 0.12
_HEAD_LENGTH = 0.2
_HAND_LENGTH = 0.1
_TOES_LENGTH = 0.07
_FLOOR_TOLERANCE = 0.15  # a floor that is further from 0 is moved there

# Each offset of a hip joint is a share of the pelvis's width or depth, plus metres for an adult's leg.
_HIP_ASIDE = (0.33, 0.0073)
_HIP_BEHIND = (0.24, 0.0099)
_HIP_BELOW = (0.30, 0.0109)
_ADULT_LEG_M = 0.9

_SPINE_SHARE = 0.35  # from the hips to the chest
_COLLAR_SHARE = 0.2  # from the neck to the shoulder
_PELVIS_HINGE_WEIGHT = 0.5  # for the knee's axis, against 1 for the foot's left
_BEND_HINGE_WEIGHT = 3  # times the sine of the knee's bend, so that it decides once the leg is bent
_SWING_HINGE_WEIGHT = 0.35  # against the sine of the elbow's bend


class _Fit:
    """The markers, and the bones that have been fitted so far, by role."""

    def __init__(self, markers: dict[str, Array]) -> None:
        self.markers = markers
        thigh = _median_length(self.at("LASI") - self.at("LKNE"))
        shin = _median_length(self.at("LKNE") - self.at("LANK"))
        self.leg = thigh + shin
        self.heads: dict[str, Array] = {}
        self.frames: dict[str, Array] = {}
        self.spans: dict[str, Array] = {}
        """(3,) from each joint to its bone's end, at rest."""

    def at(self, *names: str) -> Array:
        """The mean of these markers."""
        return np.asarray(np.mean([self.markers[name] for name in names], axis=0))

    def has(self, *names: str) -> bool:
        return all(name in self.markers for name in names)

    def add(self, role: str, head: Array, span: Array, frames: Array) -> None:
        self.heads[role] = head
        self.spans[role] = span
        self.frames[role] = frames

    def add_between(self, role: str, head: Array, tail: Array, aim: Array, frames: Array) -> None:
        """For a bone that points along the (3,) `aim` at rest."""
        self.add(role, head, aim * _median_length(tail - head), frames)


def _median_length(vectors: Array) -> float:
    return float(np.median(length(vectors)))


def _median_in(frames: Array, vectors: Array) -> Array:
    """(3,) of (F, 3) vectors, in these frames."""
    return np.median(np.einsum("fji,fj->fi", frames, vectors), axis=0)


def _frames(rest_aim: Array, rest_side: Array, aims: Array, sides: Array) -> Array:
    """Those that bring one (3,) direction onto the (F, 3) aims exactly, and a second as near to the sides as it can."""

    def triad(aim: Array, side: Array) -> Array:
        normal = unit(np.cross(aim, side))
        return np.stack([unit(aim), np.cross(normal, unit(aim)), normal], axis=-1)

    return np.asarray(triad(aims, sides) @ triad(rest_aim, rest_side).T)


def avatar_of(name: str, markers: dict[str, Array], fps: float) -> Avatar:
    times = np.arange(len(markers["LASI"])) / fps
    if len(times) >= _LEAST_SMOOTHED_FRAMES:
        markers = {label: trend(times, track, _JITTER_SECONDS) for label, track in markers.items()}
    fit = _Fit(_upright(markers))
    pelvis, hips = _pelvis(fit)
    _add_trunk(fit, pelvis, (hips["left"] + hips["right"]) / 2)
    for side in SIDES:
        _add_leg(fit, side, hips[side])
        _add_arm(fit, side)

    skeleton, world = _rigid_skeleton(name, fit)
    clip = Clip.still(name, np.arange(len(times)) + 1.0, len(skeleton)).with_bases(bases_for(skeleton, world))
    is_root = skeleton.parents < 0
    clip = replace(clip, translations=clip.translations * is_root[:, None], scales=np.ones_like(clip.scales))
    bone_map = HumanoidMap({role: role for role in skeleton.names})
    return Avatar(name, skeleton, clips=(clip,), fps=fps).with_components(bone_map)


def _rigid_skeleton(name: str, fit: _Fit) -> tuple[Skeleton, Array]:
    """And its bones' (F, B, 4, 4) matrices in the world. At rest its feet are as high as when they are planted."""
    roles = list(fit.heads)
    parent_roles = [parent_among(role, roles) for role in roles]
    parents = np.array([roles.index(role) if role else -1 for role in parent_roles])
    frames = [fit.frames[role] for role in roles]
    rest = np.zeros((len(roles), 3))
    tracks = [fit.heads["hips"]]
    for bone, parent in enumerate(parents[1:], start=1):
        rest[bone] = rest[parent] + _median_in(frames[parent], fit.heads[roles[bone]] - fit.heads[roles[parent]])
        tracks.append(tracks[parent] + frames[parent] @ (rest[bone] - rest[parent]))
    feet = [roles.index(side + "Foot") for side in SIDES]
    planted_height = np.percentile([tracks[foot][:, 2] for foot in feet], _PLANTED_PERCENTILE)
    rest[:, 2] += planted_height - rest[feet, 2].mean()

    spans = np.array([fit.spans[role] for role in roles])
    axes = rotations.to_matrix(rotations.between(BACK, spans))
    skeleton = Skeleton(name, tuple(roles), parents, rotations.affine(axes, rest), length(spans))
    return skeleton, rotations.affine(np.stack(frames, axis=1) @ axes, np.stack(tracks, axis=1))


def _upright(markers: dict[str, Array]) -> dict[str, Array]:
    """Files state their axes wrongly or not at all. Up is from the feet to the waist; ahead is as it starts."""
    fit = _Fit(markers)
    up = _nearest_axis(np.mean(fit.at("LASI", "RASI") - fit.at("LANK", "RANK"), axis=0))
    first_across = (fit.at("LASI") - fit.at("RASI"))[0]
    left = _nearest_axis(first_across * (1 - np.abs(up)))
    axes = np.column_stack([left, np.cross(up, left), up])

    floor = np.percentile(np.minimum(fit.at("LTOE") @ up, fit.at("RTOE") @ up), _PLANTED_PERCENTILE)
    origin = fit.at("LASI", "RASI", "LPSI", "RPSI")[0] @ axes
    origin[2] = floor if abs(floor) > _FLOOR_TOLERANCE * fit.leg else 0
    return {name: track @ axes - origin for name, track in markers.items()}


def _nearest_axis(direction: Array) -> Array:
    axis = np.abs(direction).argmax()
    return np.asarray(np.eye(3)[axis] * np.sign(direction[axis]))


def _pelvis(fit: _Fit) -> tuple[Array, dict[str, Array]]:
    """Its frames, and the hip joints by the regression of Harrington and others (2007) on its width and depth."""
    front = fit.at("LASI", "RASI")
    across = fit.at("LASI") - fit.at("RASI")
    back = fit.at("LPSI", "RPSI") - front
    frames = _frames(LEFT, BACK, across, back)

    def offset(regression: tuple[float, float], extent: Array) -> float:
        share, metres = regression
        return share * _median_length(extent) + metres * (fit.leg / _ADULT_LEG_M)

    aside = offset(_HIP_ASIDE, across)
    behind = offset(_HIP_BEHIND, back)
    below = offset(_HIP_BELOW, across)
    return frames, {side: front + frames @ (sign * aside, behind, -below) for side, sign in SIDE_SIGNS.items()}


def _add_trunk(fit: _Fit, pelvis: Array, hips: Array) -> None:
    across_shoulders = fit.at("LSHO") - fit.at("RSHO")
    neck = fit.at("C7", "CLAV") if fit.has("C7", "CLAV") else fit.at("LSHO", "RSHO")
    halfway = (fit.at("LASI", "RASI", "LPSI", "RPSI") + neck) / 2
    ribs = fit.at("T10", "STRN") if fit.has("T10", "STRN") else halfway
    chest = (ribs + halfway) / 2
    spine = hips + (chest - hips) * _SPINE_SHARE

    pelvis_left = pelvis[..., 0]
    pelvis_up = pelvis[..., 2]
    hips_frames = _frames(UP, LEFT, unit(chest - hips) + pelvis_up, pelvis_left)
    spine_frames = _frames(UP, LEFT, chest - spine, unit(across_shoulders) + pelvis_left)
    chest_frames = _frames(UP, LEFT, neck - chest, across_shoulders)
    fit.add_between("hips", hips, spine, UP, hips_frames)
    fit.add_between("spine", spine, chest, UP, spine_frames)
    fit.add_between("chest", chest, neck, UP, chest_frames)
    _add_head(fit, neck, chest_frames)


def _add_head(fit: _Fit, neck: Array, chest_frames: Array) -> None:
    """Without markers of its own, it goes with the chest."""
    band = ("LFHD", "RFHD", "LBHD", "RBHD")
    if fit.has(*band):
        across = fit.at("LFHD", "LBHD") - fit.at("RFHD", "RBHD")
        back = fit.at("LBHD", "RBHD") - fit.at("LFHD", "RFHD")
        frames = _frames(BACK, LEFT, back, across)
        head = fit.at(*band) - frames[..., 2] * _HEAD_BELOW_BAND * fit.leg
    else:
        frames = chest_frames
        head = neck + frames[..., 2] * _NECK_LENGTH * fit.leg
    fit.add_between("neck", neck, head, UP, _frames(UP, LEFT, head - neck, frames[..., 0] + chest_frames[..., 0]))
    fit.add("head", head, UP * _HEAD_LENGTH * fit.leg, frames)


def _add_leg(fit: _Fit, side: str, hip: Array) -> None:
    outer_knee, outer_ankle, heel, toe = (fit.at(side[0].upper() + name) for name in ("KNE", "ANK", "HEE", "TOE"))
    signed_leg = fit.leg * SIDE_SIGNS[side]
    foot_left = unit(np.cross(unit(outer_knee - outer_ankle), unit(toe - heel)))
    ankle = outer_ankle - foot_left * _ANKLE_DEPTH * signed_leg
    hinge = unit(foot_left + fit.frames["hips"][..., 0] * _PELVIS_HINGE_WEIGHT)
    knee = outer_knee - hinge * _KNEE_DEPTH * signed_leg
    hinge = hinge + _BEND_HINGE_WEIGHT * np.cross(unit(knee - hip), unit(ankle - knee))
    fit.add_between(side + "UpperLeg", hip, knee, -UP, _frames(-UP, LEFT, knee - hip, hinge))
    fit.add_between(side + "LowerLeg", knee, ankle, -UP, _frames(-UP, LEFT, ankle - knee, unit(hinge) + foot_left))

    # The markers of the heel and the toe need not be at one height, so their slope on a flat foot is measured.
    heights = (heel + toe)[:, 2]
    is_flat = heights <= np.percentile(heights, _FLAT_FOOT_PERCENTILE)
    pitch = np.median(np.arcsin(unit(toe - heel)[is_flat, 2]))
    foot = _frames(-BACK * np.cos(pitch) + UP * np.sin(pitch), LEFT, toe - heel, foot_left)
    ball = _median_in(foot, toe - ankle) * (1 - LEFT)
    fit.add(side + "Foot", ankle, ball, foot)
    fit.add(side + "Toes", ankle + foot @ ball, -BACK * _TOES_LENGTH * fit.leg, foot)


def _add_arm(fit: _Fit, side: str) -> None:
    letter = side[0].upper()
    aim = LEFT * SIDE_SIGNS[side]
    chest = fit.frames["chest"]
    shoulder = fit.at(letter + "SHO") - chest[..., 2] * _SHOULDER_DEPTH * fit.leg
    wrist = fit.at(letter + "WRA", letter + "WRB")
    outer_elbow = fit.at(letter + "ELB")
    elbow_axis = _upper_arm_frames(chest, aim, shoulder, outer_elbow, wrist)[..., 2]
    elbow = outer_elbow - elbow_axis * _ELBOW_DEPTH * fit.leg

    collar = fit.heads["neck"] + (shoulder - fit.heads["neck"]) * _COLLAR_SHARE
    collar_span = _median_in(chest, shoulder - collar)
    shrug = rotations.to_matrix(rotations.between(chest @ collar_span, shoulder - collar))
    fit.add(side + "Shoulder", collar, collar_span, shrug @ chest)
    upper_arm = _upper_arm_frames(chest, aim, shoulder, elbow, wrist)
    fit.add_between(side + "UpperArm", shoulder, elbow, aim, upper_arm)

    thumbwards = unit(fit.at(letter + "WRA") - fit.at(letter + "WRB"))
    if not thumbwards.any():  # one marker on the wrist shows no twist, so the forearm only swings from the upper arm
        bend = rotations.to_matrix(rotations.between(upper_arm @ aim, wrist - elbow))
        thumbwards = bend @ upper_arm @ -BACK
    forearm = _frames(aim, -BACK, wrist - elbow, thumbwards)
    fit.add_between(side + "LowerArm", elbow, wrist, aim, forearm)
    hand = forearm
    if fit.has(letter + "FIN"):  # it lies on the back of the hand
        to_knuckle = fit.at(letter + "FIN") - wrist - forearm[..., 2] * _KNUCKLE_DEPTH * fit.leg
        hand = _frames(aim, -BACK, to_knuckle, thumbwards)
    fit.add(side + "Hand", wrist, aim * _HAND_LENGTH * fit.leg, hand)


def _upper_arm_frames(chest: Array, aim: Array, shoulder: Array, elbow: Array, wrist: Array) -> Array:
    """An arm that is nearly straight bends the way that it would if it had only swung down from the chest's frames."""
    swing = rotations.to_matrix(rotations.between(chest @ aim, elbow - shoulder))
    swung_ahead = np.einsum("fij,fj->fi", swing, -chest[..., 1])
    upper = unit(elbow - shoulder)
    lower = unit(wrist - elbow)
    bend = lower - upper * dot(lower, upper)[:, None]
    return _frames(aim, -BACK, elbow - shoulder, bend + _SWING_HINGE_WEIGHT * swung_ahead)
