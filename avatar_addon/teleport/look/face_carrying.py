"""Carry a change of the template's face over to an avatar's head.

Skin, brows, lashes and hair follow one field. Eyeballs, teeth and glasses keep their shape. Shape keys round the eyes
are changed so that they end where they ended before, which keeps a blink shut.
"""

import re
from dataclasses import replace
from functools import cache

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import TINY, Array, length
from ...geometry.signals import fade
from ...humanoid.measuring import MOSTLY
from ...humanoid.roles import SIDES
from ...humanoid.template import base, person
from ...humanoid.template.face_fit import FaceFit
from ...humanoid.template.head_fit import HeadFit
from ...humanoid.template.person import Values
from ...humanoid.template.reference import reference
from ...model import edits
from ...model.avatar import Avatar
from ...model.mesh import Mesh, ShapeKey
from .carrying import Field, displaced

_GLASSES = re.compile("glass|spectacle|goggle|eyewear", re.IGNORECASE)
_FULL_HEAD_WEIGHT = 0.9
"""Of the template's. Below it, the movement dies away down the neck."""

# In distances between the eyes.
_SOFTNESSES = (0.015, 0.2)
_LIDS_FADE = (0.6, 0.35)  # from the middle of an eye
_MOUTH_BOX = ((-0.7, 0.02, -0.6), (0.7, 1.6, 0.5))  # from the middle of the lips


@cache
def _skin() -> tuple[Array, Array, Array]:
    """Of the template's head and neck: its (N,) points, the (N,) softness of each, and (N,) how far each follows."""
    head = reference()
    corners = head.skin.triangles.ravel()
    vertices = np.unique(corners)
    sides = length(head.skin.corners - np.roll(head.skin.corners, 1, axis=1)).ravel()
    spacings = np.bincount(corners, sides)[vertices] / np.bincount(corners)[vertices]
    freedom = fade(head.shape.weight_on("head")[vertices], 0, _FULL_HEAD_WEIGHT)
    return vertices, (spacings / head.spacing).clip(*_SOFTNESSES), freedom


def with_face(avatar: Avatar, fit: HeadFit, face: FaceFit, changes: Values) -> Avatar:
    """As the fitted face takes these values. `avatar` has the vertices and the head of the one that was fitted."""
    head = fit.head
    axes = head.humanoid.axes
    moves = _template_moves(face, changes)
    vertices, softness, freedom = _skin()
    field = Field(fit.points[vertices], moves[vertices] * freedom[:, None], softness * fit.landmarks.spacing)

    shares = fade(head.share + head.share_on("neck"), 0, MOSTLY)
    offsets = np.zeros_like(head.points)
    offsets[shares > 0] = field.at(head.points[shares > 0]) * shares[shares > 0, None]
    is_rigid = np.zeros(len(offsets), bool)
    for piece in (_in_mouth(fit), head.vertices_of(head.called(_GLASSES) & head.on_head & ~fit.landmarks.skin)):
        if piece.any():
            offsets[piece] = _as_one(head.points[piece], offsets[piece])
            is_rigid |= piece

    warps = np.tile(np.eye(4), (len(avatar.skeleton), 1, 1))
    on_face = head.humanoid.region("head", "jaw")
    on_face[head.humanoid.roles["head"]] = False
    warps[on_face, :3, 3] = field.at(avatar.skeleton.heads[on_face] @ axes)
    for side, eye in zip(SIDES, fit.landmarks.eyes, strict=True):
        warp = _eye_warp(side, eye.centre, face, moves)
        warps[head.humanoid.region(side + "Eye")] = warp
        offsets[eye.vertices] = rotations.transform(warp, head.points[eye.vertices]) - head.points[eye.vertices]
        is_rigid |= eye.vertices

    to_eyes = np.minimum(*(length(head.points - eye.centre) for eye in fit.landmarks.eyes))
    on_lids = fade(to_eyes / fit.landmarks.spacing, *_LIDS_FADE) * ~is_rigid
    near_field = field.near(head.points[on_lids > 0])
    meshes = []
    for mesh, *parts in zip(avatar.meshes, *map(head.by_mesh, (head.points, offsets, on_lids)), strict=True):
        points, own_offsets, own_lids = parts
        mesh = _with_keys_following(mesh, points, own_lids, near_field, axes)
        meshes.append(displaced(mesh, own_offsets @ axes.T))
    to_world = rotations.affine(axes, np.zeros(3))
    return edits.move_joints(replace(avatar, meshes=tuple(meshes)), to_world @ warps @ to_world.T)


def _template_moves(face: FaceFit, changes: Values) -> Array:
    """(N, 3) of all the base's points, in the avatar's space. The head as a whole keeps its place and its size."""
    before = person.points_of(face.estimate.values)
    after = person.points_of({**face.estimate.values, **changes})
    samples = reference().samples
    growth = _radius(after[samples]) / _radius(before[samples])
    moves = (after - after[samples].mean(axis=0)) / growth - (before - before[samples].mean(axis=0))
    return moves @ face.turn.T


def _radius(points: Array) -> float:
    """The root mean square distance of (N, 3) points from their middle."""
    return float(np.sqrt(points.var(axis=0).sum()))


def _as_one(points: Array, offsets: Array) -> Array:
    """(N, 3) the shift and the growth that come nearest to the (N, 3) offsets of (N, 3) points."""
    arms = points - points.mean(axis=0)
    growth = (arms * offsets).sum() / max((arms**2).sum(), TINY)
    return offsets.mean(axis=0) + growth * arms


def _in_mouth(fit: HeadFit) -> Array:
    """(V,) the pieces that lie wholly behind the lips: teeth, gums and tongue."""
    head = fit.head
    places = (head.points - fit.landmarks.lips.middle) / fit.landmarks.spacing
    low, high = _MOUTH_BOX
    is_outside = ((places < low) | (places > high)).any(axis=1)
    return (np.bincount(head.pieces, is_outside) == 0)[head.pieces] & (head.share > MOSTLY)


def _eye_warp(side: str, centre: Array, face: FaceFit, moves: Array) -> Array:
    """(4, 4) for an eyeball whose opening has this (3,) middle. It grows, and its front moves, as the template's."""
    ball = np.unique(base.quads_of(f"helper-{side[0]}-eye"))
    points = reference().points[ball] @ face.turn.T
    offsets = _as_one(points, moves[ball])
    growth = _radius(points + offsets) / _radius(points)
    front = reference().points[ball, 1].argmin()
    return rotations.affine(growth * np.eye(3), centre * (1 - growth) + offsets[front])


def _with_keys_following(mesh: Mesh, points: Array, shares: Array, field: Field, axes: Array) -> Mesh:
    """Where its (V,) shares are 1, each key takes the (V, 3) points to where the field takes the key's old end."""
    if not shares.any():
        return mesh
    at_rest = np.zeros_like(points)
    at_rest[shares > 0] = field.at(points[shares > 0])

    def followed(key: ShapeKey) -> ShapeKey:
        rows = np.flatnonzero(shares[key.vertices])
        if key.value or not len(rows):  # one that is set is part of the face that was fitted
            return key
        vertices = key.vertices[rows]
        at_end = field.at(points[vertices] + key.offsets[rows] @ axes)
        offsets = key.offsets.copy()
        offsets[rows] += shares[vertices, None] * (at_end - at_rest[vertices]) @ axes.T
        return replace(key, offsets=offsets)

    return replace(mesh, shape_keys=tuple(map(followed, mesh.shape_keys)))
