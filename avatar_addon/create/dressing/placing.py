"""Bring a garment that was made for another body, or in another pose, to where this body is."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, dot, length
from ...geometry.smoothing import blurred
from ...geometry.surface import Surface
from ...humanoid.body import Body
from ...humanoid.measuring import HEAD, body_points, extent
from ...humanoid.recognition.recognise import Humanoid
from ...humanoid.role_axes import aim_of
from ...humanoid.roles import ARM, LEG, SIDES, TRUNK
from ...model import edits
from ...model.joining import concatenate
from ...model.mesh import Mesh
from ...model.posing import blended
from .wearer import Cloth, Wearer

_USUAL_LEVELS_M = (0, 0.49, 0.92, 1.43, 1.6, 1.75)
"""The soles, knees, hips, shoulders, head joint and crown of the person for whom loose garments are mostly made."""
_ARM_DEGREES, _UNITS = (
    (0, 20, 33, 42, 52),
    [unit * 1.75 / height for unit in (1.0, 0.01) for height in (1.62, 1.69, 1.75, 1.84)],
)
_SAMPLES, _FAR, _WORN = 300, 0.06, 0.015


def by_bones(garment: Humanoid, wearer: Humanoid) -> list[Mesh]:
    """A rigged garment: each of its parts is turned and stretched onto the wearer's."""
    own, theirs = Body(garment), Body(wearer)
    shared = {role: bone for role, bone in own.roles.items() if role in theirs.roles}
    trunks = [length(each.between("UpperArm") - each.between("UpperLeg")) for each in (garment, wearer)]
    widths = [length(each.at("leftUpperArm") - each.at("rightUpperArm")) for each in (garment, wearer)]
    girth, warps = np.sqrt(trunks[1] / trunks[0] * widths[1] / widths[0]), {}
    following = {side + a: side + b for side in SIDES for limb in (ARM, LEG) for a, b in pairwise(limb)}
    for role, bone in shared.items():
        if role in following:
            spans = [length(each.at(following[role]) - each.at(role)) for each in (garment, wearer)]
            scale = girth * np.eye(3) + (spans[1] / spans[0] - girth) * np.outer(aim_of(role), aim_of(role))
        else:
            scale = (
                np.diag([widths[1] / widths[0], girth, trunks[1] / trunks[0]])
                if role in TRUNK[:4]
                else girth * np.eye(3)
            )
        old, new = (each.between("UpperLeg") if role in TRUNK[:4] else each.at(role) for each in (garment, wearer))
        linear = theirs.frames[role] @ scale @ own.frames[role].T
        warps[bone] = rotations.affine(linear, new - linear @ old)
    matrices = np.tile(warps[shared["hips"]], (len(own.skeleton), 1, 1))
    for bone in own.order:
        matrices[bone] = warps.get(bone, matrices[own.carriers[bone]] if own.carriers[bone] >= 0 else matrices[bone])
    return [edits.moved_mesh(mesh, blended(mesh.skin, matrices)) for mesh in garment.avatar.meshes]


def by_shape(meshes: list[Mesh], wearer: Wearer) -> tuple[list[Mesh], float]:
    """One with no rig: where it is, or from the usual person, with the arms as suits it best. Also its misfit."""
    whole, body = concatenate(meshes), Body(wearer.humanoid)
    corners = whole.shaped()[whole.corners[whole.polygons.triangles(whole.positions)[0]]]
    areas = length(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])).cumsum()
    samples = corners[np.searchsorted(areas, (np.arange(_SAMPLES) + 0.5) * areas[-1] / _SAMPLES)].mean(axis=1)
    poses, options = [None, *(_with_arms(body, degrees, bend) for degrees in _ARM_DEGREES for bend in (0, 0.7))], []
    for pose in poses:
        points = (
            wearer.surface.points
            if pose is None
            else rotations.transform(blended(wearer.mesh.skin, pose), wearer.surface.points)
        )
        surface = Surface(points, wearer.surface.triangles, wearer.surface)
        for scale in (None, *_UNITS):
            misfit = _misfit(_from_usual(samples, body, scale), surface, wearer.height)
            is_as_made = pose is None and scale is None and misfit < _WORN
            options.append((misfit * (0.5 if is_as_made else 1 if scale is None else 1.1), misfit, pose, scale, points))
    _, misfit, pose, scale, points = min(options, key=lambda option: option[0])
    if scale is not None:
        meshes = [_with_points(mesh, _from_usual(mesh.positions, body, scale)) for mesh in meshes]
    if pose is not None:
        posed = Wearer(wearer.humanoid, replace(wearer.mesh, positions=points, shape_keys=()))
        back = np.linalg.inv(pose)
        meshes = [
            edits.moved_mesh(mesh, _calmed(mesh, blended(posed.worn(mesh).skin, back), wearer.height))
            for mesh in meshes
        ]
    return meshes, misfit


def _calmed(mesh: Mesh, matrices: Array, height: float) -> Array:
    """(V, 3, 4) spread along the cloth, so that no vertex flies off with an arm that happens to be near."""
    cloth = Cloth(mesh, height)
    own = np.zeros((len(cloth.points), 12))
    own[cloth.places] = matrices[:, :3].reshape(-1, 12)
    return blurred(own, cloth.neighbours, 6)[cloth.places].reshape(-1, 3, 4)


def _with_points(mesh: Mesh, points: Array) -> Mesh:
    """Its normals and shape keys follow the best even change that takes it there."""
    centred = [each - each.mean(axis=0) for each in (mesh.positions, points)]
    linear = rotations.nearest_rotation(centred[1].T @ centred[0]) * np.sqrt(
        (centred[1] ** 2).sum() / (centred[0] ** 2).sum()
    )
    turned = edits.moved_mesh(mesh, np.broadcast_to(rotations.affine(linear, np.zeros(3))[:3], (len(points), 3, 4)))
    return replace(turned, positions=points)


def _with_arms(body: Body, degrees: float, bend: float) -> Array:
    """Lowered by so many degrees, with the forearms this much forward."""
    axes, turns = body.humanoid.axes, {}
    for side in SIDES:
        way = axes @ (np.cos(np.radians(degrees)) * aim_of(side) - np.sin(np.radians(degrees)) * np.array([0, 0, 1]))
        for part in ARM[:2]:
            turn = rotations.between(
                body.frames[side + part] @ aim_of(side), way - bend * axes[:, 1] * (part == ARM[1])
            )
            turns[body.roles[side + part]] = rotations.to_matrix(turn)[None]
    return body.skinning(turns, body.between_hips[None])[0]


def _from_usual(points: Array, body: Body, scale: float | None) -> Array:
    if scale is None:
        return points
    humanoid, points = body.humanoid, points * scale
    (low, high), axes = extent(humanoid), humanoid.axes
    joints = (
        np.array(
            [*(humanoid.between(part) for part in ("Foot", "LowerLeg", "UpperLeg", "UpperArm")), humanoid.at("head")]
        )
        @ axes
    )
    skull = np.vstack([body_points(humanoid, *HEAD), joints[-1:]])
    middles = np.vstack([joints[:-1], *[(skull.min(axis=0) + skull.max(axis=0)) / 2] * 2])
    levels = np.array([low, *joints[1:, 2], high])
    trunk, head = (levels[3] - levels[2]) / 0.51, (high - levels[4]) / 0.15
    widths = np.interp(
        points[:, 2], (1.45, 1.55), (trunk, np.clip(np.ptp(skull[:, 0]) / 0.17, 0.7 * trunk, 1.2 * head))
    )
    across = np.column_stack([np.interp(points[:, 2], _USUAL_LEVELS_M, middles[:, axis]) for axis in (0, 1)])
    heights = np.interp(points[:, 2], (-1, *_USUAL_LEVELS_M, 2.75), (low - trunk, *levels, high + head))
    return np.column_stack([across + points[:, :2] * widths[:, None], heights]) @ axes.T


def _misfit(points: Array, body: Surface, height: float) -> float:
    """In heights. To be inside is worse than to be loose, and a speck fits anywhere."""
    spots = body.nearest(points)
    offsets = (points - body.at(spots)) / height
    gaps = length(offsets) * np.where(dot(offsets, body.normals[spots.triangles]) < 0, 3, 1)
    return float(np.minimum(gaps, 3 * _FAR).mean() + _FAR * (np.ptp(points, axis=0).max() < 0.02 * height))
