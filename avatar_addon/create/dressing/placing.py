"""Bring a garment that was made for another body, or in another pose, to where this body is.

A rigged garment is warped bone by bone. For one with no rig, the body tries several poses of its arms, and the garment
several sizes of the person for whom it may have been made. The pair that fits best is then taken back to the rest pose.
"""

from dataclasses import dataclass, replace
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
from ...model.joining import concatenate
from ...model.mesh import Mesh
from ...model.posing import blended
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

_TRIED_HEIGHTS_M = (1.62, 1.69, 1.75, 1.84)
_TRIED_UNITS_M = (1.0, 0.01)
_TRIED_SCALES = [unit * _USUAL_HEIGHT_M / height for unit in _TRIED_UNITS_M for height in _TRIED_HEIGHTS_M]
_TRIED_ARM_DEGREES = (0, 20, 33, 42, 52)  # below level
_TRIED_ELBOW_BENDS = (0, 0.7)  # as tangents
_SAMPLES = 300
_SMOOTHING_ROUNDS = 6

# In the wearer's heights.
_WORN_MISFIT = 0.015
_MOST_COUNTED_GAP = 0.18
_SPECK_SIZE = 0.02
_SPECK_MISFIT = 0.06

_INSIDE_COST = 3  # against a gap outside
_AS_MADE_COST = 0.5  # a garment that fits where it is stays, unless another place is twice as good
_RESIZED_COST = 1.1


@dataclass(frozen=True)
class _Trial:
    pose: Array | None
    """(B, 4, 4) the body's skinning matrices, or None at rest."""
    body_points: Array
    """(V, 3) in that pose."""
    scale: float | None
    """From the garment's units to the usual person's metres, or None where it is left as it is."""
    misfit: float

    @property
    def cost(self) -> float:
        if self.scale is not None:
            return self.misfit * _RESIZED_COST
        if self.pose is None and self.misfit < _WORN_MISFIT:
            return self.misfit * _AS_MADE_COST
        return self.misfit


def by_bones(garment: Humanoid, wearer: Humanoid) -> list[Mesh]:
    """A rigged garment: each of its parts is turned and stretched onto the wearer's."""
    source = Body(garment)
    warps = _warps_by_bone(source, Body(wearer))
    matrices = np.tile(warps[source.roles["hips"]], (len(source.skeleton), 1, 1))
    for bone in source.order:
        if bone in warps:
            matrices[bone] = warps[bone]
        elif source.carriers[bone] >= 0:
            matrices[bone] = matrices[source.carriers[bone]]
    return [edits.moved_mesh(mesh, blended(mesh.skin, matrices)) for mesh in garment.avatar.meshes]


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


def by_shape(meshes: list[Mesh], wearer: Wearer) -> tuple[list[Mesh], float]:
    """One with no rig: where it is, or from the usual person, with the arms as suits it best. Also its misfit."""
    body = Body(wearer.humanoid)
    best = min(_trials(_even_samples(concatenate(meshes)), wearer, body), key=lambda trial: trial.cost)
    if best.scale is not None:
        meshes = [_with_points(mesh, _from_usual_person(mesh.positions * best.scale, body)) for mesh in meshes]
    if best.pose is not None:
        posed = Wearer(wearer.humanoid, replace(wearer.mesh, positions=best.body_points, shape_keys=()))
        to_rest = np.linalg.inv(best.pose)
        meshes = [_unposed(mesh, posed, to_rest) for mesh in meshes]
    return meshes, best.misfit


def _even_samples(mesh: Mesh) -> Array:
    """(S, 3) the middles of triangles, which are chosen by their areas."""
    corners, _ = mesh.polygons.triangles(mesh.positions)
    triangles = mesh.shaped()[mesh.corners[corners]]
    a, b, c = triangles.swapaxes(0, 1)
    summed_areas = length(np.cross(b - a, c - a)).cumsum()
    wanted = (np.arange(_SAMPLES) + 0.5) * summed_areas[-1] / _SAMPLES
    return triangles[np.searchsorted(summed_areas, wanted)].mean(axis=1)


def _trials(samples: Array, wearer: Wearer, body: Body) -> list[_Trial]:
    """Each pose with each scale, for a garment's (S, 3) samples."""
    placed: dict[float | None, Array] = {None: samples}
    placed |= {scale: _from_usual_person(samples * scale, body) for scale in _TRIED_SCALES}
    arm_poses = [_arm_pose(body, degrees, bend) for degrees in _TRIED_ARM_DEGREES for bend in _TRIED_ELBOW_BENDS]
    trials = []
    for pose in (None, *arm_poses):
        points = wearer.surface.points
        if pose is not None:
            points = rotations.transform(blended(wearer.mesh.skin, pose), points)
        surface = Surface(points, wearer.surface.triangles, wearer.surface)
        for scale, cloth in placed.items():
            trials.append(_Trial(pose, points, scale, _misfit(cloth, surface, wearer.height)))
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


def _arm_pose(body: Body, degrees: float, bend: float) -> Array:
    """(B, 4, 4) with the arms so many degrees below level, and the forearms this much forward."""
    axes = body.humanoid.axes
    angle = np.radians(degrees)
    turns = {}
    for side in SIDES:
        upper_arm = axes @ (np.cos(angle) * aim_of(side) - np.sin(angle) * UP)
        forearm = upper_arm - bend * axes[:, 1]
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


def _misfit(points: Array, body: Surface, height: float) -> float:
    """The mean gap of (S, 3) points, in heights. To be inside is worse than to be loose."""
    spots = body.nearest(points)
    offsets = (points - body.at(spots)) / height
    is_inside = dot(offsets, body.normals[spots.triangles]) < 0
    gaps = length(offsets) * np.where(is_inside, _INSIDE_COST, 1)
    misfit = float(np.minimum(gaps, _MOST_COUNTED_GAP).mean())
    is_speck = np.ptp(points, axis=0).max() < _SPECK_SIZE * height  # it would fit anywhere
    return misfit + _SPECK_MISFIT if is_speck else misfit
