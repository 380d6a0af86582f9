"""Fit capsules to a body, and give each chain those that it can reach.

A trunk is wider than deep, so its capsules lie across it, one above the other. No chain starts inside one of its
colliders, since it would be pushed off the shape that the artist gave it.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ...geometry.arrays import Array, length, unit
from ...geometry.polylines import from_segments
from ...geometry.surface import Surface
from ...humanoid.measuring import HEAD, TORSO, share_in
from ...humanoid.recognition.recognise import Humanoid
from ...humanoid.roles import ARM, LEG, SIDES
from ...model.avatar import Avatar
from ...model.components.component import vector
from ...model.components.springs import Chain, Collider, ColliderGroup, Springs
from ...model.joining import concatenate
from . import naming

_SAMPLES = 12_000
_LEAST_SAMPLES = 12
_MOST_SWINGING = 0.1  # of the weight of what counts as the body
_TRUNK_SLICES = 5
_THIGH_SLICES = 2  # it tapers
_STRAY_PERCENT = 3
_RADIUS_PERCENTILE = 60
_LEAST_ANIMAL_PART = 0.03  # of the skin
_LEAST_SHRUNK = 0.75  # of a collider's radius, to make room for a chain at rest

# As shares of the avatar's size.
_JOINT_RADIUS = 0.012
_LIMB_TRAVEL = 0.1  # so much nearer may a collider on another bone come


@dataclass(frozen=True)
class _Flesh:
    """Points spread evenly over what does not swing."""

    avatar: Avatar
    points: Array
    bones: Array
    """(N,) the heaviest of each."""

    def capsule(self, rows: Array, axis: Array | None = None, *, is_limb: bool = False) -> list[Collider]:
        """One round the points of an (N,) mask, along a (3,) axis or else their longest. None if they are too few."""
        points = self.points[rows]
        if len(points) < _LEAST_SAMPLES:
            return []
        spokes = points - points.mean(axis=0)
        if axis is None:
            axis = np.linalg.eigh(spokes.T @ spokes)[1][:, -1]
        across = spokes - np.outer(spokes @ axis, axis)
        widest = np.linalg.eigh(across.T @ across)[1][:, -1]
        frame = np.array([axis, widest, np.cross(axis, widest)])
        low, high = np.percentile(points @ frame.T, [_STRAY_PERCENT, 100 - _STRAY_PERCENT], axis=0)
        centre = (low + high) / 2 @ frame
        half_length, half_width, _ = (high - low) / 2
        if is_limb:  # its round ends reach into its neighbours
            radius = np.percentile(length(np.cross(points - centre, axis)), _RADIUS_PERCENTILE)
            reach = max(half_length - radius / 2, 0)
        else:
            radius = min(half_width, half_length)
            reach = half_length - radius
        bone = self.avatar.skeleton.names[np.bincount(self.bones[rows]).argmax()]
        return [Collider(bone, "capsule", vector(centre - reach * axis), vector(centre + reach * axis), float(radius))]


def fitted_colliders(avatar: Avatar, humanoid: Humanoid | None, swings: Array) -> list[Collider]:
    """`swings` (B,) marks the bones whose skin is no part of the body."""
    flesh = _flesh(avatar, swings)
    if humanoid:
        return [*_trunk(flesh, humanoid), *_limbs(flesh, humanoid)]
    large = np.flatnonzero(np.bincount(flesh.bones) > _LEAST_ANIMAL_PART * len(flesh.bones))
    return [each for bone in large for each in flesh.capsule(flesh.bones == bone)]


def _flesh(avatar: Avatar, swings: Array) -> _Flesh:
    mesh = concatenate(avatar.meshes)
    corners, faces = mesh.polygons.triangles(mesh.positions)
    triangles = mesh.corners[corners]
    is_hair = np.concatenate([naming.hair_faces(avatar, each) for each in avatar.meshes])
    is_firm = (share_in(mesh, swings) < _MOST_SWINGING) & (mesh.skin.weights[:, 0] > 0)
    surface = Surface(mesh.shaped(), triangles[is_firm[triangles].all(axis=1) & ~is_hair[faces]])
    if not surface.areas.any():
        return _Flesh(avatar, np.zeros((0, 3)), np.zeros(0, np.int64))
    # Rounding the running sum gives tiny triangles their share too.
    thirds = np.diff((surface.areas.cumsum() / surface.areas.sum() * _SAMPLES / 3).round(), prepend=0)
    spots, _ = surface.scatter(3 * thirds.astype(np.int64))
    return _Flesh(avatar, surface.at(spots), mesh.skin.bones[surface.vertices_near(spots), 0])


def _trunk(flesh: _Flesh, humanoid: Humanoid) -> list[Collider]:
    """With the neck and the head."""
    left, _, up = humanoid.axes.T
    colliders = flesh.capsule(humanoid.region(*HEAD)[flesh.bones])
    colliders += flesh.capsule(humanoid.region("neck")[flesh.bones], up, is_limb=True)
    on_trunk = humanoid.region(*TORSO, *(side + part for side in SIDES for part in ("Shoulder", "UpperLeg")))
    hips, shoulders = (humanoid.between(part) @ up for part in ("UpperLeg", "UpperArm"))
    slices = np.floor((flesh.points @ up - hips) / (shoulders - hips) * _TRUNK_SLICES + 0.5)
    trunk_bones = np.flatnonzero(humanoid.region(*TORSO))
    # A capsule across both thighs or both shoulders must not follow one of them.
    nearest = length(humanoid.heads[:, None] - humanoid.heads[trunk_bones]).argmin(axis=1)
    carried = replace(flesh, bones=trunk_bones[nearest][flesh.bones])
    for index in range(_TRUNK_SLICES):
        colliders += carried.capsule(on_trunk[flesh.bones] & (slices == index), left)
    return colliders + carried.capsule(on_trunk[flesh.bones] & (slices >= _TRUNK_SLICES), left)


def _limbs(flesh: _Flesh, humanoid: Humanoid) -> list[Collider]:
    colliders = []
    for side in SIDES:
        for upper, lower in (*pairwise(ARM), *pairwise(LEG)):
            start = humanoid.at(side + upper)
            span = humanoid.at(side + lower) - start
            count = _THIGH_SLICES if upper == "UpperLeg" else 1
            slices = np.floor((flesh.points - start) @ span / (span @ span) * count)
            on_limb = humanoid.region(side + upper)[flesh.bones]
            for index in range(count):
                for each in flesh.capsule(on_limb & (slices == index), unit(span), is_limb=True):
                    colliders.append(replace(each, bone=humanoid.names[side + upper]))
    return colliders


def colliding(avatar: Avatar, humanoid: Humanoid | None, chains: list[Chain], colliders: list[Collider]) -> Springs:
    """The chains with joints as thick as there is room for, and a group for each collider that one of them meets."""
    if not colliders:
        return Springs(tuple(replace(chain, groups=()) for chain in chains))
    skeleton = avatar.skeleton
    starts, ends = np.array([(each.start, each.end) for each in colliders]).swapaxes(0, 1)
    radii = np.array([each.radius for each in colliders])
    arms = humanoid.region(*(side + part for side in SIDES for part in ARM)) if humanoid else np.zeros(len(skeleton))
    is_arm = arms[[skeleton.names.index(each.bone) for each in colliders]] > 0

    tail_distances = []
    meetings = []
    for chain in chains:
        bones = [skeleton.names.index(joint.bone) for joint in chain.joints]
        points = np.vstack([skeleton.heads[bones], chain.end(skeleton)])
        distances = length(from_segments(points[:, None], starts, ends))
        reach = length(np.diff(points, axis=0)).sum() + _LIMB_TRAVEL * avatar.size
        is_met = (distances[0] - radii < reach) & (distances[1:].min(axis=0) > _LEAST_SHRUNK * radii)
        if humanoid and (points[0] - humanoid.between("UpperLeg")) @ humanoid.axes[:, 2] < _LIMB_TRAVEL * avatar.size:
            is_met &= ~is_arm  # a hand would press a skirt into the legs
        tail_distances.append(distances[1:])
        meetings.append(is_met)
    for distances, is_met in zip(tail_distances, meetings, strict=True):
        radii = np.where(is_met, np.minimum(radii, distances.min(axis=0)), radii)

    used = np.flatnonzero(np.any(meetings, axis=0))
    fitted = []
    for chain, distances, is_met in zip(chains, tail_distances, meetings, strict=True):
        wanted = max(joint.radius for joint in chain.joints) or _JOINT_RADIUS * avatar.size
        rooms = (distances - radii)[:, is_met].min(axis=1, initial=wanted)
        joints = tuple(replace(joint, radius=room) for joint, room in zip(chain.joints, rooms.tolist(), strict=True))
        fitted.append(replace(chain, joints=joints, groups=tuple(np.flatnonzero(is_met[used]).tolist())))
    kept = tuple(replace(colliders[index], radius=float(radii[index])) for index in used)
    groups = tuple(ColliderGroup(collider.bone, (index,)) for index, collider in enumerate(kept))
    return Springs(tuple(fitted), kept, groups)
