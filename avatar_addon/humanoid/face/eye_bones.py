"""Give a humanoid the eye bones that it lacks. Places are in the body's axes: x is left, y back and z up."""

from dataclasses import replace

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array
from ...model import edits
from ...model.avatar import Avatar
from ...model.components.humanoid_map import HumanoidMap
from ...model.mesh import Mesh, Skin
from ..measuring import body_points
from ..recognition.recognise import Humanoid, require_humanoid
from ..roles import LEG, SIDE_SIGNS, SIDES
from ..template.head_fit import SURE, HeadFit
from ..template.landmarks import Eye

_BONE_LENGTH = 0.03  # in leg lengths
_BARE_HEAD = np.array([[-0.09, -0.12, 0.0], [0.09, 0.12, 0.2]])
"""The corners of a head that has no skin, from its joint, in leg lengths."""
_EYES_ASIDE = 0.2  # of the head's width
_EYES_AHEAD = 0.3  # of its depth, from its middle


def with_eye_bones(avatar: Avatar, fit: HeadFit | None) -> Avatar:
    """Eyeballs that are pieces of their own go onto them. With no sure fit, they lie where eyes usually do."""
    for index, side in enumerate(SIDES):
        humanoid = require_humanoid(avatar)
        if side + "Eye" in humanoid.roles:
            continue
        if fit and fit.confidence["eyes"] >= SURE:
            eye = fit.landmarks.eyes[index]
            avatar = _with_eye(humanoid, side, _pivot(fit, eye), fit.head.by_mesh(eye.vertices))
        else:
            no_ball = [np.zeros(len(mesh.positions), bool) for mesh in avatar.meshes]
            avatar = _with_eye(humanoid, side, _usual_place(humanoid, side), no_ball)
    return avatar


def _pivot(fit: HeadFit, eye: Eye) -> Array:
    """(3,) the middle of the eyeball, of which only the front may have been modelled."""
    if not eye.vertices.any():
        return eye.centre + np.array([0, eye.width / 2, 0])
    low = fit.head.points[eye.vertices].min(axis=0)
    high = fit.head.points[eye.vertices].max(axis=0)
    width, _, height = high - low
    pivot: Array = (low + high) / 2
    pivot[1] = low[1] + max(width, height) / 2
    return pivot


def _usual_place(humanoid: Humanoid, side: str) -> Array:
    """(3,) halfway up the head."""
    points = body_points(humanoid, "head")
    if not len(points):
        joint = humanoid.avatar.skeleton.heads[humanoid.roles["head"]] @ humanoid.axes
        points = joint + _BARE_HEAD * humanoid.limb_length(LEG)
    middle: Array = (points.min(axis=0) + points.max(axis=0)) / 2
    return middle + np.ptp(points, axis=0) * np.array([SIDE_SIGNS[side] * _EYES_ASIDE, -_EYES_AHEAD, 0])


def _with_eye(humanoid: Humanoid, side: str, place: Array, balls: list[Array]) -> Avatar:
    """A bone at a (3,) place, which takes the vertices of a (V,) mask for each mesh."""
    avatar = humanoid.avatar
    skeleton = avatar.skeleton
    meshes = tuple(_weighted_to(mesh, ball, len(skeleton)) for mesh, ball in zip(avatar.meshes, balls, strict=True))
    head = humanoid.roles["head"]
    rest = rotations.affine(skeleton.rest[head, :3, :3], humanoid.axes @ place)
    lengths = np.array([_BONE_LENGTH * humanoid.limb_length(LEG)])
    result = edits.add_bones(replace(avatar, meshes=meshes), [side + "Eye"], np.array([head]), rest[None], lengths)
    (name,) = set(result.skeleton.names) - set(skeleton.names)
    return result.with_components(HumanoidMap(humanoid.names | {side + "Eye": name}))


def _weighted_to(mesh: Mesh, vertices: Array, bone: int) -> Mesh:
    if not vertices.any():
        return mesh
    bones = np.where(vertices[:, None], bone, mesh.skin.bones)
    weights = np.where(vertices[:, None], 1.0, mesh.skin.weights)
    return replace(mesh, skin=Skin.from_rows(bones, weights))
