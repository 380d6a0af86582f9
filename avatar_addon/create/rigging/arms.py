"""Find a figure's arms, and place the shoulder, the elbow, the wrist and the hand's tip in each.

An arm that stands off is a branch of the solid. Its axis is followed into the trunk for the shoulder, and the wrist is
its thinnest place near the usual one. An arm that touches the trunk is placed by the outline alone.

`sign` is 1 for the left arm and -1 for the right.
"""

from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array, length, unit
from ...geometry.polylines import arc_lengths, points_along
from .figure import Figure
from .volume import Branch

# In heights of the figure.
_LEAST_ASIDE = 0.05
_LEAST_LENGTH = 0.07
_ROOT_LEVELS = (0.27, 0.88)
_LEAST_LEVEL = 0.1  # what reaches lower is a leg
_LOWER_BODY_LEVEL = 0.6
_DEEPEST_SHOULDER = 0.3

_SAME_LEVEL = 0.1
_USUAL_AHEAD = 0.15

_RIVAL_SCORE = 0.25  # of the best
_LEAST_RINGS = 3
_LEAST_REACH = 0.5  # of the lower body's half width
_REACH_PERCENTILE = 80
_HELD_THING_COSINE = 0.85  # with the y axis
_HANGING_COSINE = 0.85  # with straight down

_PERSONS_SHOULDERS = 0.72  # of the crown's level
_HIGHEST_HANGING_TIP = 0.62  # of the shoulders' level

_ARMPIT_RADII = 1.8  # how far below a level arm's axis the trunk's width is taken
_BELOW_ARMPIT_RADII = (0, 0.5)  # a thick sleeve may still be in the first slice
_LEAST_FLANK = 0.06  # of the height
_LEVEL_SINE = 0.25
_INSIDE_FLANK = 0.98  # of that half width
_CLEARANCE_RADII = 2.1  # from the shoulder to where the arm's axis leaves the solid again
_NEAR_CELLS = 1.5
_SHOULDER_HALF_DEPTH = 0.07  # of the crown's level
_LOWEST_CORNER = 0.75  # of the neck's level
_CORNER_INSET = 0.022  # of the neck's level

# Shares of the way from the shoulder to the hand's tip.
_WRIST_CANDIDATES = np.linspace(0.62, 0.84, 23)
_USUAL_WRIST = 0.73
_UNUSUAL_WRIST_COST = 40  # per squared share, against the thickness as a multiple of the least
_ELBOW_PER_WRIST = 0.51

_HANGING_JOINTS = (  # the level and the arm's radius there, as shares of the shoulder's level
    (0.8, 0.03),  # elbow
    (0.62, 0.02),  # wrist
    (0.5, 0.012),  # tip
)


def find_arm(figure: Figure, branches: list[Branch], sign: int) -> Branch | None:
    """Of the branches that could be this arm, the one that is longest and reaches furthest out."""
    outwards = sign * figure.aside
    body_half_width = outwards[figure.level < _LOWER_BODY_LEVEL * figure.height].max(initial=0)
    lowest_root, highest_root = _ROOT_LEVELS

    def could_be_arm(arm: Branch) -> bool:
        root_level = (arm.line[0, 2] - figure.floor) / figure.height
        return (
            arm.length > _LEAST_LENGTH * figure.height
            and len(arm.voxels) > 0
            and lowest_root < root_level < highest_root
            and figure.level[arm.voxels].min() > _LEAST_LEVEL * figure.height
            and outwards[arm.voxels].max() > _LEAST_REACH * body_half_width
        )

    def score(arm: Branch) -> float:
        return float(np.percentile(outwards[arm.voxels], _REACH_PERCENTILE) * arm.length)

    outer_parts = (_outer_part(figure, branch, sign) for branch in branches)
    candidates = [part for part in outer_parts if part and could_be_arm(part)]
    best_score = max(map(score, candidates), default=0)
    rivals = [arm for arm in candidates if score(arm) >= _RIVAL_SCORE * best_score]
    # Pigtails and ears grow above the arms, and wings behind them.
    lowest = min((arm.line[0, 2] for arm in rivals), default=0)
    rivals = [arm for arm in rivals if arm.line[0, 2] < lowest + _SAME_LEVEL * figure.height]
    trunk_y = figure.centre(_LOWER_BODY_LEVEL * figure.height, figure.on_midline)[1]

    def nearness(arm: Branch) -> float:
        return float(np.exp(-(((arm.line[:, 1].mean() - trunk_y) / (_USUAL_AHEAD * figure.height)) ** 2)))

    return max(rivals, key=lambda arm: score(arm) * nearness(arm), default=None)


def _outer_part(figure: Figure, branch: Branch, sign: int) -> Branch | None:
    """From where it last leaves the middle, since the longest branch goes on from the head."""
    aside = sign * (branch.line[:, 0] - figure.middle)
    start = int(np.flatnonzero(aside < _LEAST_ASIDE * figure.height).max(initial=-1)) + 1
    if len(aside) - start < _LEAST_RINGS:
        return None
    inner_edge = aside[start] - branch.radii[start] if start else 0
    voxels = branch.voxels[sign * figure.aside[branch.voxels] >= inner_edge]
    return replace(branch.from_ring(start), voxels=voxels)


def joints_in_branch(figure: Figure, arm: Branch, sign: int) -> list[Array]:
    """The (3,) shoulder, elbow, wrist and tip."""
    rings = _rings_before_held_thing(arm.line)
    line = arm.line[:rings]
    radii = arm.radii[:rings]
    shoulder = _shoulder(figure, line, radii, sign)
    tip = line[-1] + figure.step * unit(line[-1] - line[-2])
    line = np.vstack([shoulder, line[1:-1], tip])

    along = arc_lengths(line)
    thickness = np.interp(_WRIST_CANDIDATES * along[-1], along, radii)
    costs = thickness / thickness.min() + _UNUSUAL_WRIST_COST * (_WRIST_CANDIDATES - _USUAL_WRIST) ** 2
    wrist = _WRIST_CANDIDATES[costs.argmin()]
    return list(points_along(line, np.array([0, _ELBOW_PER_WRIST * wrist, wrist, 1])))


def is_cut_short(figure: Figure, joints: list[Array]) -> bool:
    """Whether a person's hanging arm ends too high, as it does where the hand touches the thigh."""
    shoulder, *_, tip = joints
    shoulder_level = shoulder[2] - figure.floor
    hangs = unit(tip - shoulder)[2] < -_HANGING_COSINE
    is_person = shoulder_level > _PERSONS_SHOULDERS * figure.crown
    return bool(hangs and is_person and tip[2] - figure.floor > _HIGHEST_HANGING_TIP * shoulder_level)


def _rings_before_held_thing(line: Array) -> int:
    """Where an (R, 3) line turns straight forwards or backwards, the rest is a thing that the hand holds."""
    steps = np.diff(line, axis=0)
    tangents = unit(steps[1:] + steps[:-1])
    turned = np.flatnonzero(np.abs(tangents[:, 1]) > _HELD_THING_COSINE) + 1
    turned = turned[turned >= _LEAST_RINGS]
    return int(turned[0]) + 1 if len(turned) else len(line)


def _shoulder(figure: Figure, line: Array, radii: Array, sign: int) -> Array:
    """(3,) for an arm's (R, 3) line and (R,) radii."""
    rings = len(line)
    root = line[min(1, rings - _LEAST_RINGS)]
    radius = float(np.median(radii[: 1 + rings // 3]))
    direction = unit(line[max(2, rings // 2)] - root)
    if direction[2] < -_HANGING_COSINE:
        shoulder = _outline_corner(figure, sign)
    else:
        shoulder = _axis_at_flank(figure, root, direction, radius, sign)

    in_line_from_front = length((figure.points - shoulder)[:, ::2]) < _NEAR_CELLS * figure.step
    near_arm = np.abs(figure.points[:, 1] - root[1]) < _SHOULDER_HALF_DEPTH * figure.crown
    across = in_line_from_front & near_arm
    shoulder[1] = figure.points[across, 1].mean() if across.any() else root[1]
    return shoulder


def _axis_at_flank(figure: Figure, root: Array, direction: Array, radius: float, sign: int) -> Array:
    """(3,) on the arm's axis: above the trunk's flank, or sooner where the axis would come too near the surface."""
    distances = np.arange(0, _DEEPEST_SHOULDER * figure.height, figure.step / 2)
    inwards = root - np.outer(distances, direction)
    is_inside = figure.volume.voxels_at(inwards) >= 0
    first_outside = int(np.append(is_inside, False).argmin())
    last_clear = first_outside - round(_CLEARANCE_RADII * radius / figure.step)

    if abs(direction[2]) < _LEVEL_SINE:  # it leaves the solid only at gaps between pieces
        last_clear = len(inwards)

    armpit = root[2] - figure.floor - _ARMPIT_RADII * radius * np.hypot(*direction[:2])
    flank = min(figure.half_width(max(0, armpit - radii * radius)) for radii in _BELOW_ARMPIT_RADII)
    flank = max(flank, _LEAST_FLANK * figure.height)
    is_over_trunk = sign * (inwards[:, 0] - figure.middle) <= _INSIDE_FLANK * flank
    first_over_trunk = int(np.append(is_over_trunk, True).argmax())
    return inwards[np.clip(min(first_over_trunk, last_clear), 0, len(inwards) - 1)]


def _outline_corner(figure: Figure, sign: int) -> Array:
    """(3,) the shoulder of an arm that hangs. It lies just inside the corner of the outline, below the neck."""
    neck = figure.neck_level()
    voxels = np.flatnonzero((figure.level < neck) & (figure.level > _LOWEST_CORNER * neck))
    up_and_out = sign * figure.aside[voxels] + figure.level[voxels]
    outermost = voxels[up_and_out > up_and_out.max() - _NEAR_CELLS * figure.step]
    return figure.points[outermost].mean(axis=0) - _CORNER_INSET * neck * np.array([sign, 0, 1])


def joints_by_outline(figure: Figure, sign: int) -> list[Array]:
    """The (3,) shoulder, elbow, wrist and tip of an arm that touches the trunk."""
    shoulder = _outline_corner(figure, sign)
    shoulder_level = shoulder[2] - figure.floor
    outwards = sign * figure.aside
    joints = [shoulder]
    for share, radius in _HANGING_JOINTS:
        level = share * shoulder_level
        outermost = outwards[np.abs(figure.level - level) <= figure.step].max(initial=0)
        in_arm = outwards > outermost - 2 * radius * shoulder_level
        joints.append(figure.centre(level, in_arm, depth_power=0))
    return joints
