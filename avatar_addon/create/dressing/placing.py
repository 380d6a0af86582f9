"""Bring a garment that was made for another body, or in another pose, to where this body is.

A rigged garment is warped bone by bone. For one with no rig, the body tries several poses of its arms, and the garment
several sizes of the person for whom it may have been made. The pair that fits best is refined, and taken back to the
rest pose.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from itertools import pairwise

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, dot, length
from ...geometry.smoothing import blurred
from ...geometry.surface import Surface
from ...humanoid.body import Body
from ...humanoid.measuring import HEAD, TORSO, body_points, extent
from ...humanoid.recognition.recognise import Humanoid
from ...humanoid.role_axes import UP, aim_of
from ...humanoid.roles import ARM, LEG, SIDES
from ...model import edits
from ...model.avatar import Avatar
from ...model.joining import concatenate
from ...model.mesh import Mesh
from ...model.posing import blended
from .opacity import shown_part
from .wearer import Cloth, Wearer

_NEXT_IN_LIMB = {side + upper: side + lower for side in SIDES for upper, lower in (*pairwise(ARM), *pairwise(LEG))}

# The person for whom loose garments are mostly made.
_USUAL_HEIGHT_M = 1.75
_USUAL_LEVELS_M = (0, 0.49, 0.92, 1.43, 1.6, _USUAL_HEIGHT_M)  # soles, knees, hips, shoulders, head joint and crown
_USUAL_TRUNK_M = 0.51  # from the hips to the shoulders
_USUAL_HEAD_M = 0.15  # from its joint to the crown
_USUAL_HEAD_WIDTH_M = 0.17
_USUAL_NECK_LEVELS_M = (1.45, 1.55)  # between them the trunk's scale gives way to the head's
_LEAST_HEAD_WIDENING = 0.7  # of the trunk's scale
_MOST_HEAD_WIDENING = 1.2  # of the scale of the head's height

_TRIED_HEIGHTS_M = (1.62, 1.69, 1.75, 1.84, 2.0)
_TRIED_UNITS_M = (1.0, 0.01)
_TRIED_SCALES = [unit * _USUAL_HEIGHT_M / height for unit in _TRIED_UNITS_M for height in _TRIED_HEIGHTS_M]
_TRIED_ARM_DEGREES = (0, 20, 35, 48, 60)  # below level
_TRIED_ELBOW_BENDS = (0, 0.7)  # as tangents
_TRIED_COLLARS_M = (1.5, 1.56)  # the levels of a top's highest point
_TOP_HEIGHTS_M = (0.3, 1.5)  # the least and the most, of what may be a top
_FURTHEST_FROM_ORIGIN_M = 3.0
_SAMPLES = 300
_COARSE_STRIDE = 3  # among the samples, for the first trials
_REFINING_SHARES = (1, 1, 0.5, 0.5)  # of these steps, in each round
_SCALE_STEP = 0.04
_SHIFT_STEP_M = 0.02
_ARM_STEP_DEGREES = 6
_BEND_STEP = 0.2
_SMOOTHING_ROUNDS = 6

# In the wearer's heights.
_WORN_MISFIT = 0.015
_MOST_COUNTED_GAP = 0.18
_SPECK_SIZE = 0.02
_SPECK_MISFIT = 0.06

_INSIDE_COST = 3  # against a gap outside
_AS_MADE_COST = 0.5  # a garment that fits where it is stays, unless another place is twice as good
_RESIZED_COST = 1.1
_LIFTED_COST = 1.5


@dataclass(frozen=True)
class _Arms:
    degrees: float
    """Below level."""
    bend: float
    """How far forward the forearms point, as a tangent."""


@dataclass(frozen=True)
class _Placing:
    """From the garment's units onto the usual person, in metres."""

    scale: float
    lift: float = 0.0
    """For a garment that was not left at the height where it is worn."""
    back: float = 0.0

    def of(self, points: Array, body: Body) -> Array:
        """(N, 3) on the body."""
        return _from_usual_person(points * self.scale + (0, self.back, self.lift), body)


@dataclass(frozen=True)
class _Trial:
    arms: _Arms | None
    """None at rest."""
    placing: _Placing | None
    """None where the garment is left as it is."""
    misfit: float

    @property
    def cost(self) -> float:
        if self.placing:
            return self.misfit * (_LIFTED_COST if self.placing.lift else _RESIZED_COST)
        if not self.arms and self.misfit < _WORN_MISFIT:
            return self.misfit * _AS_MADE_COST
        return self.misfit


def by_bones(garment: Humanoid, wearer: Humanoid, meshes: Sequence[Mesh]) -> list[Mesh]:
    """The meshes of a rigged garment: each of its parts is turned and stretched onto the wearer's."""
    source = Body(garment)
    warps = _warps_by_bone(source, Body(wearer))
    matrices = np.tile(warps[source.roles["hips"]], (len(source.skeleton), 1, 1))
    for bone in source.order:
        if bone in warps:
            matrices[bone] = warps[bone]
        elif source.carriers[bone] >= 0:
            matrices[bone] = matrices[source.carriers[bone]]
    return [edits.moved_mesh(mesh, blended(mesh.skin, matrices)) for mesh in meshes]


def _warps_by_bone(source: Body, target: Body) -> dict[int, Array]:
    """(4, 4) for the source's bones whose roles both have. The torso is warped as one."""
    old = source.humanoid
    new = target.humanoid

    def growth(start: str, end: str) -> Array:
        return length(new.at(end) - new.at(start)) / length(old.at(end) - old.at(start))

    old_trunk, new_trunk = (length(each.between("UpperArm") - each.between("UpperLeg")) for each in (old, new))
    old_width, new_width = (length(each.at("leftUpperArm") - each.at("rightUpperArm")) for each in (old, new))
    girth = np.sqrt(new_trunk / old_trunk * new_width / old_width)

    warps = {}
    for role, bone in source.roles.items():
        if role not in target.roles:
            continue
        if role in _NEXT_IN_LIMB:
            along_limb = np.outer(aim_of(role), aim_of(role))
            scale = girth * np.eye(3) + (growth(role, _NEXT_IN_LIMB[role]) - girth) * along_limb
        elif role in TORSO:
            scale = np.diag([new_width / old_width, girth, new_trunk / old_trunk])
        else:
            scale = girth * np.eye(3)
        old_pivot, new_pivot = (each.between("UpperLeg") if role in TORSO else each.at(role) for each in (old, new))
        linear = target.frames[role] @ scale @ source.frames[role].T
        warps[bone] = rotations.affine(linear, new_pivot - linear @ old_pivot)
    return warps


def by_shape(garment: Avatar, wearer: Wearer) -> tuple[list[Mesh], float]:
    """One with no rig: where it is, or from the usual person, with the arms as suits it best. Also its misfit."""
    body = Body(wearer.humanoid)
    meshes = list(garment.meshes)
    shown = concatenate([shown_part(garment, mesh) for mesh in meshes])
    samples = _even_samples(shown if len(shown.sizes) else concatenate(meshes))
    best = min(_trials(samples[::_COARSE_STRIDE], wearer, body, _tried_arms(), _tried_placings(samples)), key=_cost)
    best = _refined(best, samples, wearer, body)
    if best.placing:
        meshes = [_with_points(mesh, best.placing.of(mesh.positions, body)) for mesh in meshes]
    if best.arms:
        pose = _arm_pose(body, best.arms)
        points = rotations.transform(blended(wearer.mesh.skin, pose), wearer.surface.points)
        posed = Wearer(wearer.humanoid, replace(wearer.mesh, positions=points, shape_keys=()))
        meshes = [_unposed(mesh, posed, np.linalg.inv(pose)) for mesh in meshes]
    return meshes, best.misfit


def _cost(trial: _Trial) -> float:
    return trial.cost


def _tried_arms() -> list[_Arms | None]:
    return [None, *(_Arms(degrees, bend) for degrees in _TRIED_ARM_DEGREES for bend in _TRIED_ELBOW_BENDS)]


def _tried_placings(samples: Array) -> list[_Placing | None]:
    """For a garment's (S, 3) samples. One that may be a top is also tried with its collar at the neck."""
    placings: list[_Placing | None] = [None]
    for scale in _TRIED_SCALES:
        levels = samples[:, 2] * scale
        if length(samples * scale).min() > _FURTHEST_FROM_ORIGIN_M:
            continue
        placings.append(_Placing(scale))
        if _TOP_HEIGHTS_M[0] < np.ptp(levels) < _TOP_HEIGHTS_M[1]:
            placings += [_Placing(scale, float(collar - levels.max())) for collar in _TRIED_COLLARS_M]
    return placings


def _refined(best: _Trial, samples: Array, wearer: Wearer, body: Body) -> _Trial:
    """Descend from it in ever smaller steps, of the arms and of the garment in turn."""
    for share in _REFINING_SHARES:
        steps = (0, -share, share)
        if best.placing:
            scale, lift, back = astuple(best.placing)
            top = samples[:, 2].max() * scale  # it grows from there
            placings = [
                _Placing(scale * (1 + _SCALE_STEP * step), lift - _SCALE_STEP * step * top, back) for step in steps
            ]
            placings += [_Placing(scale, lift + _SHIFT_STEP_M * step, back) for step in steps[1:]]
            placings += [_Placing(scale, lift, back + _SHIFT_STEP_M * step) for step in steps[1:]]
            best = min(_trials(samples, wearer, body, [best.arms], placings), key=lambda trial: trial.misfit)
        if best.arms:
            degrees, bend = astuple(best.arms)
            arms = [_Arms(degrees + _ARM_STEP_DEGREES * step, bend) for step in steps]
            arms += [_Arms(degrees, bend + _BEND_STEP * step) for step in steps[1:]]
            best = min(_trials(samples, wearer, body, arms, [best.placing]), key=lambda trial: trial.misfit)
    return best


def _even_samples(mesh: Mesh) -> Array:
    """(S, 3) the middles of triangles, which are chosen by their areas."""
    corners, _ = mesh.polygons.triangles(mesh.positions)
    triangles = mesh.shaped()[mesh.corners[corners]]
    a, b, c = triangles.swapaxes(0, 1)
    summed_areas = length(np.cross(b - a, c - a)).cumsum()
    wanted = (np.arange(_SAMPLES) + 0.5) * summed_areas[-1] / _SAMPLES
    return triangles[np.searchsorted(summed_areas, wanted)].mean(axis=1)


def _trials(
    samples: Array, wearer: Wearer, body: Body, arm_poses: Sequence[_Arms | None], placings: Sequence[_Placing | None]
) -> list[_Trial]:
    """Each pose with each placing, for a garment's (S, 3) samples."""
    placed = np.array([placing.of(samples, body) if placing else samples for placing in placings])
    trials = []
    for arms in arm_poses:
        points = wearer.surface.points
        if arms:
            points = rotations.transform(blended(wearer.mesh.skin, _arm_pose(body, arms)), points)
        misfits = _misfits(placed, Surface(points, wearer.surface.triangles, wearer.surface), wearer.height)
        trials += [_Trial(arms, placing, misfit) for placing, misfit in zip(placings, misfits.tolist(), strict=True)]
    return trials


def _unposed(mesh: Mesh, posed: Wearer, to_rest: Array) -> Mesh:
    """Taken from the posed body by (B, 4, 4) matrices.

    They are smoothed along the cloth, so that no vertex flies off with an arm that happens to be near.
    """
    matrices = blended(posed.worn(mesh).skin, to_rest)
    cloth = Cloth(mesh, posed.height)
    by_point = np.zeros((len(cloth.points), 3, 4))
    by_point[cloth.welded] = matrices[:, :3]
    smoothed = blurred(by_point.reshape(len(by_point), -1), cloth.neighbours, _SMOOTHING_ROUNDS)
    return edits.moved_mesh(mesh, smoothed[cloth.welded].reshape(-1, 3, 4))


def _with_points(mesh: Mesh, points: Array) -> Mesh:
    """At (V, 3) points. Its normals and shape keys follow the best turn and even scale that take it there."""
    old = mesh.positions - mesh.positions.mean(axis=0)
    new = points - points.mean(axis=0)
    scale = np.sqrt((new**2).sum() / (old**2).sum())
    matrix = rotations.affine(rotations.nearest_rotation(new.T @ old) * scale, np.zeros(3))
    turned = edits.moved_mesh(mesh, np.broadcast_to(matrix[:3], (len(points), 3, 4)))
    return replace(turned, positions=points)


def _arm_pose(body: Body, arms: _Arms) -> Array:
    """(B, 4, 4) skinning matrices."""
    axes = body.humanoid.axes
    angle = np.radians(arms.degrees)
    turns = {}
    for side in SIDES:
        upper_arm = axes @ (np.cos(angle) * aim_of(side) - np.sin(angle) * UP)
        forearm = upper_arm - arms.bend * axes[:, 1]
        for role, direction in ((side + "UpperArm", upper_arm), (side + "LowerArm", forearm)):
            turn = rotations.between(body.frames[role] @ aim_of(side), direction)
            turns[body.roles[role]] = rotations.to_matrix(turn)[None]
    return body.skinning(turns, body.between_hips[None])[0]


def _from_usual_person(points: Array, body: Body) -> Array:
    """(N, 3) in the world, from metres on the usual person. Each level goes to the body's own, round its middle."""
    humanoid = body.humanoid
    soles, crown = extent(humanoid)
    pairs = [humanoid.between(part) for part in ("Foot", "LowerLeg", "UpperLeg", "UpperArm")]
    ankles, knees, hips, shoulders, head = np.array([*pairs, humanoid.at("head")]) @ humanoid.axes
    skull = np.vstack([body_points(humanoid, *HEAD), head])
    skull_middle = (skull.min(axis=0) + skull.max(axis=0)) / 2

    trunk_scale = (shoulders[2] - hips[2]) / _USUAL_TRUNK_M
    head_scale = (crown - head[2]) / _USUAL_HEAD_M
    head_widening = np.ptp(skull[:, 0]) / _USUAL_HEAD_WIDTH_M
    head_widening = np.clip(head_widening, _LEAST_HEAD_WIDENING * trunk_scale, _MOST_HEAD_WIDENING * head_scale)
    usual_z = points[:, 2]
    widening = np.interp(usual_z, _USUAL_NECK_LEVELS_M, (trunk_scale, head_widening))

    middles = np.array([ankles, knees, hips, shoulders, skull_middle, skull_middle])
    centres = np.column_stack([np.interp(usual_z, _USUAL_LEVELS_M, middles[:, axis]) for axis in (0, 1)])
    # The mapping goes on for a metre below the soles and above the crown, for heels and hats.
    usual_levels = (-1, *_USUAL_LEVELS_M, _USUAL_HEIGHT_M + 1)
    levels = (soles - trunk_scale, soles, knees[2], hips[2], shoulders[2], head[2], crown, crown + head_scale)
    z = np.interp(usual_z, usual_levels, levels)
    return np.column_stack([centres + points[:, :2] * widening[:, None], z]) @ humanoid.axes.T


def _misfits(placings: Array, body: Surface, height: float) -> Array:
    """(P,) the mean gap of each of (P, S, 3) sets of points, in heights. To be inside is worse than to be loose."""
    points = placings.reshape(-1, 3)
    spots = body.nearest(points)
    offsets = (points - body.at(spots)) / height
    is_inside = dot(offsets, body.normals[spots.triangles]) < 0
    gaps = length(offsets) * np.where(is_inside, _INSIDE_COST, 1)
    misfits = np.minimum(gaps, _MOST_COUNTED_GAP).reshape(len(placings), -1).mean(axis=1)
    is_speck = np.ptp(placings, axis=1).max(axis=1) < _SPECK_SIZE * height  # it would fit anywhere
    return np.asarray(misfits + _SPECK_MISFIT * is_speck)
