"""Carry a change of the template's face over to an avatar's head.

Skin, brows, lashes and hair follow one field. Eyeballs, teeth and glasses keep their shape. Shape keys round the eyes
are changed so that they end where they ended before, which keeps a blink shut.
"""

import re
from dataclasses import replace
from functools import cache

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import TINY, Array, length, number_rows, starts_of
from ...geometry.signals import fade
from ...geometry.surface import Surface
from ...humanoid.measuring import MOSTLY
from ...humanoid.roles import SIDES
from ...humanoid.template import base, person
from ...humanoid.template.face_fit import FaceFit
from ...humanoid.template.person import Values
from ...humanoid.template.reference import reference
from ...model import edits
from ...model.avatar import Avatar
from ...model.mesh import Mesh
from .carrying import Field, displaced

_GLASSES = re.compile("glass|spectacle|goggle|eyewear", re.IGNORECASE)
_FULL_HEAD_WEIGHT = 0.9
"""Of the template's. Below it, the movement dies away down the neck."""

# In distances between the eyes.
_FAR_CELL = 0.15
_OFF_SKIN_FADE = (0.05, 0.35)
_LIDS_FADE = (0.6, 0.35)  # from the middle of an eye
_MOUTH_BOX = ((-0.7, 0.02, -0.6), (0.7, 1.6, 0.5))  # from the middle of the lips


class _Movement:
    """At any place round the head. On the skin it is exactly the template's, and further off a smooth average."""

    def __init__(self, fit: FaceFit, moves: Array) -> None:
        """`moves` are (N, 3), for all the base's points."""
        self.fit = fit
        self.skin = Surface(fit.points, reference().skin.triangles)
        self.moves = moves * _freedom()[:, None]
        points = fit.points[_far_points()]
        self.far = Field(points, self.moves[_far_points()], np.full(len(points), _FAR_CELL * fit.landmarks.spacing))

    def at(self, places: Array) -> Array:
        """(Q, 3) offsets at (Q, 3) places."""
        if not len(places):
            return np.zeros((0, 3))
        skin = self.skin
        spots = skin.nearest(places)
        offsets = spots.blend(skin.triangles, self.moves)
        farness = fade(length(skin.at(spots) - places) / self.fit.landmarks.spacing, *_OFF_SKIN_FADE)
        rows = np.flatnonzero(farness)
        offsets[rows] += farness[rows, None] * (self.far.at(places[rows]) - offsets[rows])
        return offsets


@cache
def _freedom() -> Array:
    """(N,) how far each of the base's points follows the head."""
    return fade(reference().shape.weight_on("head"), 0, _FULL_HEAD_WEIGHT)


@cache
def _far_points() -> Array:
    """(S,) points of the template's head and neck, one to a cell."""
    head = reference()
    vertices = np.unique(head.skin.triangles)
    _, firsts = number_rows(np.round(head.points[vertices] / (_FAR_CELL * head.spacing)))
    return vertices[firsts]


def with_face(avatar: Avatar, fit: FaceFit, changes: Values) -> Avatar:
    """As the fitted face takes these values. `avatar` has the vertices and the head of the one that was fitted."""
    head = fit.head
    axes = head.humanoid.axes
    moves = _template_moves(fit, changes)
    field = _Movement(fit, moves)

    shares = fade(head.share + head.share_on("neck"), 0, MOSTLY)
    offsets = np.zeros_like(head.points)
    offsets[shares > 0] = field.at(head.points[shares > 0]) * shares[shares > 0, None]
    is_rigid = np.zeros(len(offsets), bool)
    for piece in (_in_mouth(fit), head.vertices_of(head.called(_GLASSES) & head.on_head & ~fit.landmarks.skin)):
        if piece.any():
            offsets[piece] = _as_one(head.points[piece], offsets[piece], axis=0)
            is_rigid |= piece

    warps = np.tile(np.eye(4), (len(avatar.skeleton), 1, 1))
    on_face = head.humanoid.region("head", "jaw")
    on_face[head.humanoid.roles["head"]] = False
    warps[on_face, :3, 3] = field.at(avatar.skeleton.heads[on_face] @ axes)
    for side, eye in zip(SIDES, fit.landmarks.eyes, strict=True):
        warp = _eye_warp(side, eye.centre, fit, moves)
        warps[head.humanoid.region(side + "Eye")] = warp
        offsets[eye.vertices] = rotations.transform(warp, head.points[eye.vertices]) - head.points[eye.vertices]
        is_rigid |= eye.vertices

    to_eyes = np.minimum(*(length(head.points - eye.centre) for eye in fit.landmarks.eyes))
    on_lids = fade(to_eyes / fit.landmarks.spacing, *_LIDS_FADE) * ~is_rigid
    meshes = []
    for mesh, *parts in zip(avatar.meshes, *map(head.by_mesh, (head.points, offsets, on_lids)), strict=True):
        points, own_offsets, own_lids = parts
        mesh = _with_keys_following(mesh, points, own_lids, field)
        meshes.append(displaced(mesh, own_offsets @ axes.T))
    to_world = rotations.affine(axes, np.zeros(3))
    return edits.move_joints(replace(avatar, meshes=tuple(meshes)), to_world @ warps @ to_world.T)


def _template_moves(fit: FaceFit, changes: Values) -> Array:
    """(N, 3) of all the base's points, in the avatar's space. The head as a whole keeps its place and its size."""
    before = person.points_of(fit.estimate.values)
    after = person.points_of({**fit.estimate.values, **changes})
    samples = reference().samples
    growth = _radius(after[samples]) / _radius(before[samples])
    moves = (after - after[samples].mean(axis=0)) / growth - (before - before[samples].mean(axis=0))
    return moves @ fit.turn.T


def _radius(points: Array) -> float:
    """The root mean square distance of (N, 3) points from their middle."""
    return float(np.sqrt(points.var(axis=0).sum()))


def _as_one(points: Array, offsets: Array, axis: int | None = None) -> Array:
    """(N, 3) the shift and the growth that come nearest to the (N, 3) offsets of (N, 3) points.

    With `axis` 0, width, depth and height each have a growth of their own.
    """
    arms = points - points.mean(axis=0)
    growth = (arms * offsets).sum(axis) / np.maximum((arms**2).sum(axis), TINY)
    return offsets.mean(axis=0) + growth * arms


def _in_mouth(fit: FaceFit) -> Array:
    """(V,) the pieces that lie wholly behind the lips: teeth, gums and tongue."""
    head = fit.head
    places = (head.points - fit.landmarks.lips.middle) / fit.landmarks.spacing
    low, high = _MOUTH_BOX
    is_outside = ((places < low) | (places > high)).any(axis=1)
    return (np.bincount(head.pieces, is_outside) == 0)[head.pieces] & (head.share > MOSTLY)


def _eye_warp(side: str, centre: Array, fit: FaceFit, moves: Array) -> Array:
    """(4, 4) for an eyeball whose opening has this (3,) middle. It grows, and its front moves, as the template's."""
    ball = np.unique(base.quads_of(f"helper-{side[0]}-eye"))
    points = reference().points[ball] @ fit.turn.T
    offsets = _as_one(points, moves[ball])
    growth = _radius(points + offsets) / _radius(points)
    front = reference().points[ball, 1].argmin()
    return rotations.affine(growth * np.eye(3), centre * (1 - growth) + offsets[front])


def _with_keys_following(mesh: Mesh, points: Array, shares: Array, field: _Movement) -> Mesh:
    """Where its (V,) shares are 1, each key takes the (V, 3) points to where the field takes the key's old end."""
    # A key that is set is part of the face that was fitted.
    chosen = [np.flatnonzero(shares[key.vertices] * (not key.value)) for key in mesh.shape_keys]
    if not any(map(len, chosen)):
        return mesh
    axes = field.fit.head.humanoid.axes
    pairs = list(zip(mesh.shape_keys, chosen, strict=True))
    vertices = np.concatenate([key.vertices[rows] for key, rows in pairs])
    ends = points[vertices] + np.concatenate([key.offsets[rows] for key, rows in pairs]) @ axes
    at_rest = np.zeros_like(points)
    at_rest[shares > 0] = field.at(points[shares > 0])
    changes = shares[vertices, None] * (field.at(ends) - at_rest[vertices]) @ axes.T

    keys = []
    for (key, rows), first in zip(pairs, starts_of(np.array([len(rows) for rows in chosen])), strict=True):
        offsets = key.offsets.copy()
        offsets[rows] += changes[first : first + len(rows)]
        keys.append(replace(key, offsets=offsets))
    return replace(mesh, shape_keys=tuple(keys))
