"""Place the joints in the volume of a person who stands with z up and x to the side.

The arms are found first, and give the level of the shoulders. That and the crotch give the level of the hips. The other
joints lie at anatomy's usual shares between those, each in the middle of its slice through the solid.
"""

import numpy as np

from ...geometry.arrays import Array, length
from ...humanoid.roles import SIDE_SIGNS, SIDES
from . import arms
from .figure import Figure, NoBodyError
from .volume import Volume

_X, _Y, _Z = np.eye(3)
_ARM_JOINTS = ("UpperArm", "LowerArm", "Hand", "HandEnd")
_CROWN_CELLS = 1.5

# For a figure whose arms touch its trunk, in heights of the figure.
_SHINS_LEVEL = 0.15
_TRUNK_LEVEL = 0.65
_SLAB_HALF_THICKNESS = 0.1
_MOST_DEPTH = 0.55
_MOST_SHINS_PER_TRUNK = 0.6  # by volume

_HEM_MARGIN = 0.03  # in heights of the figure
_STOUT_HALF_WIDTH = 0.16  # likewise
_TAPERED_AREA = 0.45

_SHOULDERS_PER_CROWN = (0.3, 0.93)  # the range of a humanoid
_BUILDS = (0.5, 0.72)  # the shoulders' level per the crown's: a cartoon with a large head, and a person
_USUAL_HIPS = (0.5, 0.635)  # the hips' level per the shoulders', for those two
_HIPS_ABOVE_CROTCH = 0.06  # of the shoulders' level
_LEAST_CROTCH = 0.7  # of the usual hips' level; a lower one is the hem of a skirt, or legs that touch
_MEASURED_HIPS_RANGE = (0.88, 1.06)  # of the usual level
_USUAL_HIPS_WEIGHT = 0.7  # the measured level has 1

_ANKLE_PER_SHOULDERS = 0.035  # the ankle's level is the sum of these two
_ANKLE_PER_HEIGHT = 0.028
_ANKLE_SLICE_RISE = 0.7  # in ankle levels; the slice is taken above the ankle, where the foot does not pull it forward
_SOLE_LEVEL = 0.5  # in ankle levels
_TOES_LEVEL = 0.25  # in ankle levels
_KNEE_SHARE = 0.49  # from the ankle to the hip
_MOST_HIP_BEHIND = 0.04  # the thigh, in heights of the figure; a tail would draw it further
_THIGH_LEVEL = 0.85  # of the hips' level
_TOE_TIP_PERCENTILE = 92
_TOES_SHARE = 0.68  # from the ankle to the tip

_SPINE_SHARES = {"hips": 0.08, "spine": 0.27, "chest": 0.5, "upperChest": 0.74}  # from the hip joints to the shoulders
_THROAT_CANDIDATES = np.linspace(0.03, 0.55, 14)  # from the shoulders to the crown
_OFF_CENTRE_COST = 0.3  # makes the middle candidates win among those that are about as narrow
_HALF_NECK_PER_CROWN = 0.04  # half of the neck's length is the lesser of these two
_HALF_NECK_PER_HEAD = 0.3
_LOWEST_NECK = 0.3  # from the shoulders to the throat
_HEAD_ABOVE_THROAT = 0.7  # in half necks
_SPINE_HALF_WIDTH = 0.04  # in heights of the figure
_COLLAR_SHARE = 0.2  # from the middle to the upper arm


def joints_in(volume: Volume) -> tuple[dict[str, Array], list[str]]:
    """(3,) by role, and the tips of hands, toes and head as "leftHandEnd" and so on. The left is at +x.

    Also the joints that are only guessed.
    """
    figure = Figure(volume)
    at_crown = figure.on_midline & (figure.level > figure.crown - _CROWN_CELLS * figure.step)
    branches = figure.volume.branches(at_crown)
    found_arms = {side: arms.find_arm(figure, branches, sign) for side, sign in SIDE_SIGNS.items()}
    for branch in filter(None, found_arms.values()):
        figure.is_arm[branch.voxels] = True
    crotch = figure.crotch_level()
    if not all(found_arms.values()) and not _is_person_with_arms_down(figure, crotch):
        raise NoBodyError("no two arms and legs stand out from its trunk")

    joints: dict[str, Array] = {}
    for side, sign in SIDE_SIGNS.items():
        arm = found_arms[side]
        points = arms.joints_in_branch(figure, arm, sign) if arm else None
        if not points or arms.is_cut_short(figure, points):
            points = arms.joints_by_outline(figure, sign)
        joints |= {side + part: point for part, point in zip(_ARM_JOINTS, points, strict=True)}
    shoulders = (joints["leftUpperArm"] + joints["rightUpperArm"])[2] / 2 - figure.floor
    lowest, highest = _SHOULDERS_PER_CROWN
    if not lowest < shoulders / figure.crown < highest:
        raise NoBodyError("its arms are not between a head and a trunk")

    hips = _hips_level(crotch, shoulders, figure.crown)
    if _has_stubby_legs(figure, crotch):
        hips = min(hips, crotch + _HIPS_ABOVE_CROTCH * shoulders)
    for side, sign in SIDE_SIGNS.items():
        joints |= {side + part: point for part, point in _leg(figure, sign, hips, shoulders).items()}
    joints |= _trunk(figure, hips, shoulders)
    for side in SIDES:
        x, y, z = joints[side + "UpperArm"]
        joints[side + "Shoulder"] = np.array([figure.middle + _COLLAR_SHARE * (x - figure.middle), y, z])
    return joints, [side + "LowerArm" for side, arm in found_arms.items() if not arm]


def _is_person_with_arms_down(figure: Figure, crotch: float) -> bool:
    """Whether it is flat enough, and on legs that are apart and thinner than its trunk."""

    def volume_around(level: float) -> float:
        return float(np.mean(np.abs(figure.level / figure.height - level) < _SLAB_HALF_THICKNESS))

    has_legs_apart = crotch >= _SHINS_LEVEL * figure.height
    is_flat = np.ptp(figure.points[:, 1]) <= _MOST_DEPTH * figure.height
    has_thin_legs = volume_around(_SHINS_LEVEL) < _MOST_SHINS_PER_TRUNK * volume_around(_TRUNK_LEVEL)
    return bool(has_legs_apart and is_flat and has_thin_legs)


def _has_stubby_legs(figure: Figure, crotch: float) -> bool:
    """Whether a stout body tapers into its legs. A skirt ends in a step, and so hides longer ones."""

    def area_at(level: float) -> int:
        return int((~figure.is_arm & (np.abs(figure.level - level) <= figure.step)).sum())

    margin = _HEM_MARGIN * figure.height
    is_stout = figure.half_width(crotch + margin) > _STOUT_HALF_WIDTH * figure.height
    return is_stout and area_at(crotch - margin) > _TAPERED_AREA * area_at(crotch + margin)


def _hips_level(crotch: float, shoulders: float, crown: float) -> float:
    """The weighted mean of what the crotch says and what is usual, since clothes can hide the crotch."""
    usual = float(np.interp(shoulders / crown, _BUILDS, _USUAL_HIPS) * shoulders)
    if crotch <= _LEAST_CROTCH * usual:
        return usual
    lowest, highest = _MEASURED_HIPS_RANGE
    measured = np.clip(crotch + _HIPS_ABOVE_CROTCH * shoulders, lowest * usual, highest * usual)
    return float(measured + usual * _USUAL_HIPS_WEIGHT) / (1 + _USUAL_HIPS_WEIGHT)


def _leg(figure: Figure, sign: int, hips: float, shoulders: float) -> dict[str, Array]:
    """(3,) by part, for the levels of the hips and the shoulders."""
    on_side = sign * figure.aside > 0
    ankle_level = _ANKLE_PER_SHOULDERS * shoulders + _ANKLE_PER_HEIGHT * figure.height
    above_ankle = figure.centre((1 + _ANKLE_SLICE_RISE) * ankle_level, on_side)
    ankle = above_ankle - _ANKLE_SLICE_RISE * ankle_level * _Z
    knee = figure.centre(ankle_level + _KNEE_SHARE * (hips - ankle_level), on_side)
    thigh = figure.centre(_THIGH_LEVEL * hips, on_side)
    hip_y = min(figure.centre(hips)[1], thigh[1] + _MOST_HIP_BEHIND * figure.height, key=lambda y: abs(y - thigh[1]))
    hip = np.array([thigh[0], hip_y, figure.floor + hips])

    sole_level = max(_SOLE_LEVEL * ankle_level, figure.level[on_side].min() + figure.step)
    sole = figure.points[on_side & (figure.level < sole_level)]
    reach = length((sole - ankle)[:, :2])
    tip = sole[reach >= np.percentile(reach, _TOE_TIP_PERCENTILE)].mean(axis=0)
    toes = (ankle + _TOES_SHARE * (tip - ankle)) * (1 - _Z) + (figure.floor + _TOES_LEVEL * ankle_level) * _Z
    return {"UpperLeg": hip, "LowerLeg": knee, "Foot": ankle, "Toes": toes, "ToesEnd": np.append(tip[:2], toes[2])}


def _trunk(figure: Figure, hips: float, shoulders: float) -> dict[str, Array]:
    """(3,) by role, from the hips to the end of the head."""
    throat = _throat_level(figure, shoulders)
    half_neck = min(_HALF_NECK_PER_CROWN * figure.crown, _HALF_NECK_PER_HEAD * (figure.crown - throat))
    levels = {role: hips + share * (shoulders - hips) for role, share in _SPINE_SHARES.items()}
    levels["neck"] = max(shoulders + _LOWEST_NECK * (throat - shoulders), throat - half_neck)
    levels["head"] = throat + _HEAD_ABOVE_THROAT * half_neck

    near_spine = np.abs(figure.aside) < _SPINE_HALF_WIDTH * figure.height
    trunk = {role: figure.centre(level, near_spine) * (1 - _X) + figure.middle * _X for role, level in levels.items()}
    throat_y = figure.centre(throat, near_spine)[1]
    trunk["head"][1] = (trunk["head"][1] + 2 * throat_y) / 3  # the chin draws the head's own slice forward
    trunk["headEnd"] = np.append(trunk["head"][:2], figure.floor + figure.crown)
    return trunk


def _throat_level(figure: Figure, shoulders: float) -> float:
    """The narrowest place between the shoulders and the head."""
    levels = shoulders + _THROAT_CANDIDATES * (figure.crown - shoulders)
    widths = np.array([figure.half_width(level) for level in levels]) + figure.step
    off_centre = np.abs(np.linspace(-0.5, 0.5, len(levels)))
    return levels[(widths * (1 + off_centre * _OFF_CENTRE_COST)).argmin()]
