"""Swing spring bones as VRM's specification advises, for many settings at once, and bake that into clips.

It is Verlet integration, joint by joint from the top. A tail keeps its velocity less the drag, is pulled towards its
resting direction and by gravity, is put back at the bone's length from its head, and is pushed out of colliders.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, dot, length, unit
from ..geometry.polylines import from_segments
from ..model.clip import ROTATION, Clip
from ..model.components.springs import Springs
from ..model.posing import skinning_matrices
from ..model.skeleton import Skeleton

STEP_SECONDS = 1 / 60
_PUSHES = 3
"""A tail is pushed out of the collider in which it is deepest, and that may put it into another."""

# The shake is a sine for each of X, Y and Z. No two rates are alike, so that the motions meet in many combinations.
_TURN_RADIANS_PER_SECOND = (4.1, 3.3, 6.0)
_TURN_AMPLITUDES = (0.25, 0.15, 0.7)
_SWAY_RADIANS_PER_SECOND = (5.0, 3.7, 9.0)
_SWAY_SHARES = (1, 1, 0.3)

_RUN_UP_SECONDS = 1.5
_LONGEST_FRAME_SECONDS = 1 / 12  # a clip with sparser frames could not show the swing
_STEPS_AT_ONCE = 256
_STILL_QUATERNION = 2e-3  # about a quarter of a degree
_SAME_POSE = 0.1  # between the entries of two rotation matrices
_FRAME_DECIMALS = 3


@dataclass(frozen=True)
class _Level:
    """L joints that have the same number of joints above them, and so can be swung together."""

    joints: Array
    colliders: Array
    """(L, K) those of each joint, padded."""
    is_used: Array
    """(L, K) false for the padding."""


class Swinger:
    """The J joints of all chains, in their order, under N sets of settings. Places are in the world."""

    def __init__(self, skeleton: Skeleton, springs: Springs, settings: Array | None = None) -> None:
        """`settings` (N, J, 3) hold stiffness, drag and gravity. By default there is one set, the joints' own."""
        numbers = {"": -1} | {name: bone for bone, name in enumerate(skeleton.names)}
        chains = [chain for chain in springs.chains for _ in chain.joints]
        joints = [joint for chain in springs.chains for joint in chain.joints]
        self.bones = np.array([numbers[joint.bone] for joint in joints])
        self.last_joints = np.cumsum([len(chain.joints) for chain in springs.chains]) - 1
        """(C,) of each chain."""
        self.rest_heads = skeleton.heads[self.bones]
        self.rest_tails = np.roll(self.rest_heads, -1, axis=0)
        self.rest_tails[self.last_joints] = [chain.end(skeleton) for chain in springs.chains]
        own_settings = np.array([[(joint.stiffness, joint.drag, joint.gravity) for joint in joints]])
        self._settings = own_settings if settings is None else settings
        self._pulls = np.array([joint.gravity_direction for joint in joints])
        self._radii = np.array([joint.radius for joint in joints])
        self._centres = np.array([numbers[chain.centre] for chain in chains])

        colliders = springs.colliders
        self._collider_bones = np.array([numbers[each.bone] for each in colliders], np.int64)
        self._collider_ends = np.array([(each.start, each.end) for each in colliders]).reshape(-1, 2, 3)
        self._collider_radii = np.array([each.radius for each in colliders])
        self._collider_signs = np.array([-1 if each.inside else 1 for each in colliders])
        self._is_plane = np.array([each.shape == "plane" for each in colliders], bool)
        is_sphere = np.array([each.shape == "sphere" for each in colliders], bool)
        self._collider_ends[is_sphere, 1] = self._collider_ends[is_sphere, 0]
        is_met = np.zeros((len(joints), len(colliders)), bool)
        for joint, chain in enumerate(chains):
            is_met[joint, [each for group in chain.groups for each in springs.groups[group].colliders]] = True

        joint_of = {bone: joint for joint, bone in enumerate(self.bones.tolist())}
        lines = [[joint_of[each] for each in skeleton.ancestors(bone) if each in joint_of] for bone in self.bones]
        self._above = np.array([line[0] if line else -1 for line in lines])
        depths = np.array([len(line) for line in lines])
        self._levels = [_level(np.flatnonzero(depths == depth), is_met) for depth in np.unique(depths)]

        shape = (len(self._settings), len(joints))
        self.tails = np.zeros((*shape, 3))
        """(N, J, 3)"""
        self.bends = np.zeros((*shape, 3))
        """(N, J, 3) where each bone would point if all above it were at rest."""
        self.depths = np.zeros(shape)
        """(N, J) how far the middle of each bone is inside a collider."""
        self._previous_tails = self.tails
        self._previous_pose: Array | None = None

    def step(self, skinning: Array) -> None:
        """Go on to a pose of (B, 4, 4) skinning matrices. The chains start at rest in the first."""
        pose = np.concatenate([skinning, np.eye(4)[None]])  # the last is the world, which -1 finds
        if self._previous_pose is None:
            self.tails[:] = rotations.transform(pose[self.bones], self.rest_tails)
        elif self._centres.max() >= 0:
            carried = pose[self._centres] @ rotations.invert(self._previous_pose[self._centres])
            self.tails = rotations.transform(carried, self.tails)
            self._previous_tails = rotations.transform(carried, self._previous_tails)
        stiffness, drag, gravity = self._settings.transpose(2, 0, 1)[..., None]
        coasting = self.tails + (self.tails - self._previous_tails) * (1 - drag) + STEP_SECONDS * gravity * self._pulls
        collider_ends = rotations.transform(pose[self._collider_bones, None], self._collider_ends)

        tails = np.empty_like(self.tails)
        swings = np.tile(np.eye(4), (len(tails), len(self.bones) + 1, 1, 1))  # what each joint adds to the pose
        for level in self._levels:
            joints = level.joints
            inherited = swings[:, self._above[joints]]
            matrices = inherited @ pose[self.bones[joints]]
            heads = rotations.transform(matrices, self.rest_heads[joints])
            spans = rotations.transform(matrices, self.rest_tails[joints]) - heads
            resting = unit(spans)
            directions = unit(coasting[:, joints] + STEP_SECONDS * stiffness[:, joints] * resting - heads)
            lengths = length(spans)[..., None]
            if level.is_used.any():
                directions = self._pushed_out(level, collider_ends, heads, directions, lengths)
            tails[:, joints] = heads + directions * lengths
            self.bends[:, joints] = np.einsum("nli,nlij->nlj", directions, matrices[..., :3, :3])
            turns = _shortest_turns(resting, directions)
            swings[:, joints] = rotations.affine(turns, heads - (turns @ heads[..., None])[..., 0]) @ inherited
        self._previous_tails = self.tails
        self.tails = tails
        self._previous_pose = pose

    def _pushed_out(
        self, level: _Level, collider_ends: Array, heads: Array, directions: Array, lengths: Array
    ) -> Array:
        """(N, L, 3) the directions of a level's bones, with their tails out of the colliders."""
        for _ in range(_PUSHES):
            tails = heads + directions * lengths
            depths, outwards = self._overlaps(level, collider_ends, tails)
            depths = (depths + self._radii[level.joints, None]).clip(0)
            if not depths.any():
                break
            deepest = depths.argmax(axis=2)[..., None, None]
            normals = unit(np.take_along_axis(outwards, deepest, axis=2)[:, :, 0])
            directions = unit(tails + normals * depths.max(axis=2, keepdims=True) - heads)
        depths, _ = self._overlaps(level, collider_ends, heads + directions * lengths / 2)
        self.depths[:, level.joints] = depths.max(axis=2).clip(0)
        return directions

    def _overlaps(self, level: _Level, collider_ends: Array, points: Array) -> tuple[Array, Array]:
        """How deep (N, L, 3) points are in each of their colliders (N, L, K), and the way out (N, L, K, 3)."""
        starts = collider_ends[level.colliders, 0]
        ends = collider_ends[level.colliders, 1]
        signs = self._collider_signs[level.colliders]
        offsets = from_segments(points[:, :, None], starts, ends)
        depths = signs * (self._collider_radii[level.colliders] - length(offsets))
        outwards = offsets * signs[..., None]
        if self._is_plane.any():
            is_plane = self._is_plane[level.colliders]
            normals = unit(ends - starts)
            depths = np.where(is_plane, dot(starts - points[:, :, None], normals), depths)
            outwards = np.where(is_plane[..., None], normals, outwards)
        return np.where(level.is_used, depths, -np.inf), outwards


def _level(joints: Array, is_met: Array) -> _Level:
    """(J, K) `is_met` says which colliders each of all joints meets."""
    rows = is_met[joints]
    colliders = np.argsort(~rows, axis=1, kind="stable")[:, : rows.sum(axis=1).max()]
    return _Level(joints, colliders, np.take_along_axis(rows, colliders, axis=1))


def _shortest_turns(start: Array, end: Array) -> Array:
    """(..., 3, 3) between (..., 3) unit vectors. Two reflections make each."""
    first, second = (np.eye(3) - 2 * each[..., :, None] * each[..., None, :] for each in (start, unit(start + end)))
    return np.asarray(second @ first)


def shaken(centre: Array, reach: float, steps: int) -> Array:
    """(steps, 4, 4) a body that turns about its upright through the (3,) `centre`, nods, and sways by `reach`."""
    seconds = np.arange(steps)[:, None] * STEP_SECONDS
    turns = np.sin(seconds * _TURN_RADIANS_PER_SECOND) * _TURN_AMPLITUDES
    linear = rotations.to_matrix(rotations.from_vector(turns))
    sway = reach * np.sin(seconds * _SWAY_RADIANS_PER_SECOND) * _SWAY_SHARES
    return rotations.affine(linear, centre - linear @ centre + sway)


def baked(skeleton: Skeleton, springs: Springs, clip: Clip, fps: float) -> Clip:
    """With the swing in its tracks. A chain that the clip moves already keeps that motion, and a loop stays one."""
    is_keyed = np.ptp(rotations.without_flips(clip.rotations), axis=0).max(axis=1) > _STILL_QUATERNION
    keyed = {skeleton.names[bone] for bone in np.flatnonzero(is_keyed)}
    chains = tuple(chain for chain in springs.chains if keyed.isdisjoint(joint.bone for joint in chain.joints))
    if not chains or not clip.span:
        return clip
    if np.diff(clip.frames).max() > _LONGEST_FRAME_SECONDS * fps:
        whole_frames = np.arange(np.ceil(clip.frames[0]), clip.frames[-1])
        is_new = ~np.isin(whole_frames, clip.frames.round(_FRAME_DECIMALS))
        clip = clip.at(np.union1d(clip.frames, whole_frames[is_new]))

    swinger = Swinger(skeleton, replace(springs, chains=chains))
    bones = swinger.bones
    step_count = max(1, round(clip.span / fps / STEP_SECONDS))
    frames = np.linspace(clip.frames[0], clip.frames[-1], step_count + 1)
    lap = _lap(skeleton, clip, bones)
    _run_up(swinger, skeleton, clip, frames, lap)
    bends = []
    for first in range(0, len(frames), _STEPS_AT_ONCE):
        for pose in skinning_matrices(skeleton, clip.at(frames[first : first + _STEPS_AT_ONCE])):
            swinger.step(pose)
            bends.append(unit(swinger.bends[0]))
    directions = np.array(bends)
    if lap is not None:  # the little by which the ends still differ is spread over the clip
        directions += np.linspace(0, 1, len(frames))[:, None, None] * (directions[0] - directions[-1])

    to_bones = skeleton.unbind[bones, :3, :3]
    resting = np.einsum("jab,jb->ja", to_bones, swinger.rest_tails - swinger.rest_heads)
    swung = np.einsum("jab,fjb->fja", to_bones, directions)
    swings = replace(Clip.still("", frames, len(bones)), rotations=rotations.between(resting, swung))
    turns = clip.rotations.copy()
    turns[:, bones] = rotations.multiply(turns[:, bones], swings.at(clip.frames).rotations)
    stepped = clip.stepped.copy()
    stepped[bones, ROTATION] = False
    return replace(clip, rotations=turns, stepped=stepped)


def _lap(skeleton: Skeleton, clip: Clip, bones: Array) -> Array | None:
    """(4, 4) how far one lap takes the body that carries these bones. None for a clip that is no loop."""
    first, last = skinning_matrices(skeleton, clip.take(np.array([0, -1])))
    lap = last[bones[0]] @ rotations.invert(first[bones[0]])
    ends_as_it_starts = np.abs(last - first)[:, :3, :3].max() < _SAME_POSE
    return lap if ends_as_it_starts else None


def _run_up(swinger: Swinger, skeleton: Skeleton, clip: Clip, frames: Array, lap: Array | None) -> None:
    """Play what goes before the first of (F,) evenly spaced frames: earlier laps, or else its pose, held."""
    steps = np.arange(-round(_RUN_UP_SECONDS / STEP_SECONDS), 0)
    if lap is None:
        poses = skinning_matrices(skeleton, clip.take(np.zeros_like(steps)))
    else:
        laps, rows = np.divmod(steps, len(frames) - 1)
        back = np.array([np.linalg.matrix_power(rotations.invert(lap), -count) for count in laps.tolist()])
        poses = back[:, None] @ skinning_matrices(skeleton, clip.at(frames[rows]))
    for pose in poses:
        swinger.step(pose)
