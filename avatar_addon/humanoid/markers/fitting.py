"""Fit a skeleton in a T-pose, and its turns, to markers without gaps. Lengths are metres.

Each part gets a frame from its markers: (F, 3, 3) with the body's left, back and up as they would be in the T-pose.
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
from ..roles import SIDES, parent_among

# From a marker on the skin to the joint under it, for an adult, as shares of the leg's length.
_KNEE, _ANKLE, _SHOULDER, _ELBOW = 0.065, 0.045, 0.06, 0.04
_JITTER_SECONDS = 0.025


class _Fit:
    def __init__(self, markers: dict[str, Array]) -> None:
        self.markers = markers
        self.leg = _usual(self.at("LASI") - self.at("LKNE")) + _usual(self.at("LKNE") - self.at("LANK"))
        self.turns: dict[str, Array] = {}
        self.heads: dict[str, Array] = {}
        self.ways: dict[str, Array] = {}
        """From each joint to its bone's end, at rest."""

    def at(self, *names: str) -> Array:
        return np.asarray(np.mean([self.markers[name] for name in names], axis=0))

    def has(self, *names: str) -> bool:
        return all(name in self.markers for name in names)

    def add(self, role: str, head: Array, way: Array, turns: Array) -> None:
        self.heads[role], self.ways[role], self.turns[role] = head, way, turns


def _usual(vectors: Array) -> float:
    return float(np.median(length(vectors)))


def _turns(rest_aim: Array, rest_side: Array, aims: Array, sides: Array) -> Array:
    """That bring one direction onto the aims exactly, and a second as near to the sides as it can."""

    def frames(aim: Array, side: Array) -> Array:
        normal = unit(np.cross(aim, side))
        return np.stack([unit(aim), np.cross(normal, unit(aim)), normal], axis=-1)

    return np.asarray(frames(aims, sides) @ frames(rest_aim, rest_side).T)


def avatar_of(name: str, markers: dict[str, Array], fps: float) -> Avatar:
    times = np.arange(len(markers["LASI"])) / fps
    smooth = (
        {key: trend(times, track, _JITTER_SECONDS) for key, track in markers.items()} if len(times) > 9 else markers
    )
    fit = _Fit(_upright(smooth))
    hips = _hip_joints(fit)
    _add_trunk(fit, (hips["left"] + hips["right"]) / 2)
    for side in SIDES:
        _add_leg(fit, side, hips[side])
        _add_arm(fit, side)
    roles = list(fit.heads)
    parents = np.array([roles.index(above) if (above := parent_among(role, set(roles))) else -1 for role in roles])
    rest, places, turns = np.zeros((len(roles), 3)), [fit.heads["hips"]], [fit.turns[role] for role in roles]
    for bone, parent in list(enumerate(parents))[1:]:
        offsets = np.einsum("fji,fj->fi", turns[parent], fit.heads[roles[bone]] - fit.heads[roles[parent]])
        rest[bone] = rest[parent] + np.median(offsets, axis=0)
        places.append(places[parent] + turns[parent] @ (rest[bone] - rest[parent]))
    feet = [roles.index(side + "Foot") for side in SIDES]
    rest[:, 2] += np.percentile([places[foot][:, 2] for foot in feet], 10) - rest[feet, 2].mean()
    ways = np.array([fit.ways[role] for role in roles])
    axes = rotations.to_matrix(rotations.between(BACK, ways))
    skeleton = Skeleton(name, tuple(roles), parents, rotations.affine(axes, rest), length(ways))
    world = rotations.affine(np.stack(turns, axis=1) @ axes, np.stack(places, axis=1))
    clip = Clip.still(name, np.arange(len(times)) + 1.0, len(roles)).with_bases(bases_for(skeleton, world))
    clip = replace(clip, translations=clip.translations * (parents < 0)[:, None], scales=np.ones_like(clip.scales))
    return Avatar(name, skeleton, clips=(clip,), fps=fps).with_components(HumanoidMap({role: role for role in roles}))


def _upright(markers: dict[str, Array]) -> dict[str, Array]:
    """Files state their axes wrongly or not at all. Up is from the feet to the waist; ahead is as it starts."""
    fit = _Fit(markers)

    def nearest_axis(way: Array) -> Array:
        return np.asarray(np.eye(3)[np.abs(way).argmax()] * np.sign(way[np.abs(way).argmax()]))

    up = nearest_axis(np.mean(fit.at("LASI", "RASI") - fit.at("LANK", "RANK"), axis=0))
    left = nearest_axis((fit.at("LASI") - fit.at("RASI"))[0] * (1 - np.abs(up)))
    axes = np.column_stack([left, np.cross(up, left), up])
    lowest = np.percentile(np.minimum(fit.at("LTOE") @ up, fit.at("RTOE") @ up), 10)
    start = fit.at("LASI", "RASI", "LPSI", "RPSI")[0] @ axes * (1 - UP) + UP * lowest * (abs(lowest) > 0.15 * fit.leg)
    return {name: track @ axes - start for name, track in markers.items()}


def _hip_joints(fit: _Fit) -> dict[str, Array]:
    """By the regression of Harrington and others (2007) on the pelvis's width and depth."""
    front, across = fit.at("LASI", "RASI"), fit.at("LASI") - fit.at("RASI")
    back = fit.at("LPSI", "RPSI") - front
    fit.turns["pelvis"] = turns = _turns(LEFT, BACK, across, back)
    width, depth, scale = _usual(across), _usual(back), fit.leg / 0.9
    aside, behind, down = 0.33 * width + 0.0073 * scale, 0.24 * depth + 0.0099 * scale, 0.30 * width + 0.0109 * scale
    return {side: front + turns @ (sign * aside, behind, -down) for side, sign in zip(SIDES, (1, -1), strict=True)}


def _add_trunk(fit: _Fit, hips: Array) -> None:
    shoulders, pelvis = fit.at("LSHO") - fit.at("RSHO"), fit.turns.pop("pelvis")
    neck = fit.at("C7", "CLAV") if fit.has("C7", "CLAV") else fit.at("LSHO", "RSHO")
    waist = fit.at("LASI", "RASI", "LPSI", "RPSI")
    ribs = fit.at("T10", "STRN") if fit.has("T10", "STRN") else (waist + neck) / 2
    middle = (ribs + (waist + neck) / 2) / 2
    waist = hips + (middle - hips) * 0.35
    upright = _turns(UP, LEFT, unit(middle - hips) + pelvis[..., 2], pelvis[..., 0])
    fit.add("hips", hips, UP * _usual(waist - hips), upright)
    twisted = unit(shoulders) + pelvis[..., 0]
    fit.add("spine", waist, UP * _usual(middle - waist), _turns(UP, LEFT, middle - waist, twisted))
    fit.add("chest", middle, UP * _usual(neck - middle), chest := _turns(UP, LEFT, neck - middle, shoulders))
    head, skull = chest, neck + chest[..., 2] * 0.12 * fit.leg
    if fit.has("LFHD", "RFHD", "LBHD", "RBHD"):
        across, back = fit.at("LFHD", "LBHD") - fit.at("RFHD", "RBHD"), fit.at("LBHD", "RBHD") - fit.at("LFHD", "RFHD")
        head = _turns(BACK, LEFT, back, across)
        skull = fit.at("LFHD", "RFHD", "LBHD", "RBHD") - head[..., 2] * 0.1 * fit.leg
    fit.add("neck", neck, UP * _usual(skull - neck), _turns(UP, LEFT, skull - neck, head[..., 0] + chest[..., 0]))
    fit.add("head", skull, UP * 0.2 * fit.leg, head)


def _add_leg(fit: _Fit, side: str, hip: Array) -> None:
    knee, ankle, heel, toe = (fit.at(side[0].upper() + name) for name in ("KNE", "ANK", "HEE", "TOE"))
    outwards = fit.leg * (1 if side == "left" else -1)
    left = unit(np.cross(unit(knee - ankle), unit(toe - heel)))
    ankle = ankle - left * _ANKLE * outwards
    hinge = unit(left + fit.turns["hips"][..., 0] * 0.5)
    knee = knee - hinge * _KNEE * outwards
    hinge = hinge + 3 * np.cross(unit(knee - hip), unit(ankle - knee))
    fit.add(side + "UpperLeg", hip, -UP * _usual(knee - hip), _turns(-UP, LEFT, knee - hip, hinge))
    fit.add(side + "LowerLeg", knee, -UP * _usual(ankle - knee), _turns(-UP, LEFT, ankle - knee, unit(hinge) + left))
    level = (heel + toe)[:, 2] <= np.percentile((heel + toe)[:, 2], 20)  # its markers need not be at one height
    pitch = np.median(np.arcsin(unit(toe - heel)[level, 2]))
    foot = _turns(-BACK * np.cos(pitch) + UP * np.sin(pitch), LEFT, toe - heel, left)
    ball = np.median(np.einsum("fji,fj->fi", foot, toe - ankle), axis=0) * (0, 1, 1)
    fit.add(side + "Foot", ankle, ball, foot)
    fit.add(side + "Toes", ankle + foot @ ball, -BACK * 0.07 * fit.leg, foot)


def _add_arm(fit: _Fit, side: str) -> None:
    letter, chest, aim = side[0].upper(), fit.turns["chest"], LEFT * (1 if side == "left" else -1)
    shoulder = fit.at(letter + "SHO") - chest[..., 2] * _SHOULDER * fit.leg
    elbow, wrist = fit.at(letter + "ELB"), fit.at(letter + "WRA", letter + "WRB")
    thumbwards = unit(fit.at(letter + "WRA") - fit.at(letter + "WRB"))

    def upper_arm(joint: Array) -> Array:
        """An arm that is nearly straight bends the way that it would if it had only swung down."""
        swing = rotations.to_matrix(rotations.between(chest @ aim, joint - shoulder))
        ahead = np.einsum("fij,fj->fi", swing, -chest[..., 1])
        bend = unit(wrist - joint) - unit(joint - shoulder) * dot(unit(wrist - joint), unit(joint - shoulder))[:, None]
        return _turns(aim, -BACK, joint - shoulder, bend + 0.35 * ahead)

    elbow = elbow - upper_arm(elbow)[..., 2] * _ELBOW * fit.leg
    collar = fit.heads["neck"] + (shoulder - fit.heads["neck"]) * 0.2
    rest = np.median(np.einsum("fji,fj->fi", chest, shoulder - collar), axis=0)
    shrug = rotations.to_matrix(rotations.between(chest @ rest, shoulder - collar))
    fit.add(side + "Shoulder", collar, rest, shrug @ chest)
    fit.add(side + "UpperArm", shoulder, aim * _usual(elbow - shoulder), upper_arm(elbow))
    fit.add(
        side + "LowerArm", elbow, aim * _usual(wrist - elbow), forearm := _turns(aim, -BACK, wrist - elbow, thumbwards)
    )
    if fit.has(letter + "FIN"):  # it lies on the back of the hand
        forearm = _turns(aim, -BACK, fit.at(letter + "FIN") - wrist - forearm[..., 2] * 0.025 * fit.leg, thumbwards)
    fit.add(side + "Hand", wrist, aim * 0.1 * fit.leg, forearm)
