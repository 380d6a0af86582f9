"""The skeleton: each bone as a head, a direction, a length and a roll.

A head is predicted from its parent's, and from an earlier bone that mirrors it. Most bones point at a child.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...core import limits
from ...core.errors import require
from ...geometry import rotations
from ...geometry.arrays import Array, length, unit
from ...model.skeleton import Skeleton
from .entropy import VALUE_LIMIT, Coder, Decoder, Encoder, Flags, Series, below
from .names import Names

_AXIS_RADIUS = 8192
_ROLL_STEPS = 16384
_LENGTH_STEPS = 512  # per doubling
_MIRROR = np.array([-1, 1, 1])
_Y = np.array([0.0, 1.0, 0.0])


@dataclass
class _Bones:
    """The integers of the stream."""

    names: list[str]
    parents: list[int]
    twins: list[int]
    """An earlier bone that is about this one's mirror image, or -1."""
    heads: Array
    aims: list[int]
    """The child whose head is this bone's tail, or -1."""
    axes: Array
    sizes: list[int]
    rolls: list[int]


def encode_skeleton(skeleton: Skeleton, step: float) -> tuple[bytes, Skeleton]:
    """The stream, and the skeleton as it will be decoded. Heads lie on a grid of `step`."""
    rest = skeleton.rigid_rest
    heads = np.round(rest[:, :3, 3] / step).astype(np.int64)
    spans = np.maximum(skeleton.lengths / step, 1)
    aims = []
    for bone, children in enumerate(skeleton.children):
        misses = length(heads[children] - heads[bone] - rest[bone, :3, 1] * spans[bone]) / spans[bone]
        aims.append(children[int(misses.argmin())] if children and misses.min() < 1e-3 else -1)
    axes = np.round(rest[:, :3, 1] * _AXIS_RADIUS).astype(np.int64)
    sizes = np.round(np.log2(spans) * _LENGTH_STEPS).astype(np.int64).tolist()
    twins = _twins(heads, skeleton.parents)
    bones = _Bones(list(skeleton.names), skeleton.parents.tolist(), twins, heads, aims, axes, sizes, [0] * len(heads))
    left = rotations.to_matrix(rotations.between(_Y, _tails(bones))).swapaxes(1, 2) @ rest[:, :3, :3]
    rolls = np.arctan2(left[:, 0, 2], left[:, 0, 0]) / (2 * np.pi) * _ROLL_STEPS
    bones.rolls = np.where(np.abs(rolls) < 3, 0, rolls.round()).astype(np.int64).tolist()
    coder = Encoder()
    _code(coder, bones)
    return coder.finish(), _rebuild(bones, step, skeleton)


def decode_skeleton(data: bytes, count: int, step: float, template: Skeleton) -> Skeleton:
    """`template` gives what the stream does not: the name, the stretch and the roles."""
    limits.BONES.check(count)
    zeros = np.zeros((count, 3), np.int64)
    bones = _Bones(
        [""] * count, [-1] * count, [-1] * count, zeros, [-1] * count, zeros.copy(), [0] * count, [0] * count
    )
    coder = Decoder(data)
    _code(coder, bones)
    coder.finish()
    require(len(set(bones.names)) == count, "two bones have one name")
    return _rebuild(bones, step, template)


def _twins(heads: Array, parents: Array) -> list[int]:
    offsets = heads - np.where(parents[:, None] >= 0, heads[parents], 0)
    twins: list[int] = []
    for bone, offset in enumerate(offsets):
        misses = np.log2(1 + np.abs(offsets[:bone] * _MIRROR - offset)).sum(axis=1)
        if twins and 0 <= twins[-1] < bone - 1:
            misses[twins[-1] + 1] -= 5  # the next in line costs less to name
        twins.append(int(misses.argmin()) if bone and misses.min() + 8 < np.log2(1 + np.abs(offset)).sum() else -1)
    return twins


def _code(coder: Coder, bones: _Bones) -> None:
    names, flags = Names(coder), Flags()
    climbs, twin_jumps = Series(coder), Series(coder, 4, signed=True)
    offsets = [Series(coder, typical, signed=True) for typical in (2048, 16)]
    axes = [Series(coder, typical, signed=True) for typical in (4096, 16)]
    sizes = [Series(coder, typical, signed=True) for typical in (256, 16)]
    rolls = [Series(coder, typical, signed=True) for typical in (2048, 16)]
    children: list[list[int]] = [[] for _ in bones.names]
    relative, twin, gap = np.zeros_like(bones.heads), -1, 0
    for bone in range(len(bones.names)):
        bones.names[bone] = names(bones.names[bone])
        parent = bones.parents[bone] = bone - 1 - climbs(bone - 1 - bones.parents[bone])
        require(parent >= -1, "a bone's parent does not exist")
        if coder.flag(flags[int(twin >= 0)], bones.twins[bone] >= 0):
            gap += twin_jumps(bone - bones.twins[bone] - gap)
            require(0 < gap <= bone, "a bone mirrors one that does not exist")
            bones.twins[bone] = bone - gap
        twin = bones.twins[bone]
        origin = bones.heads[parent] if parent >= 0 else 0
        guess = origin + (relative[twin] * _MIRROR if twin >= 0 else 0)
        bones.heads[bone] = guess + np.array([offsets[twin >= 0](int(d)) for d in bones.heads[bone] - guess])
        require(np.abs(bones.heads[bone]).max() < VALUE_LIMIT, "a bone lies too far away")
        relative[bone] = bones.heads[bone] - origin
        if parent >= 0:
            children[parent].append(bone)
    size = 0
    for bone, twin in enumerate(bones.twins):
        bone_children, aim = children[bone], bones.aims[bone]
        if bone_children and coder.flag(flags[2 + (len(bone_children) > 1)], aim >= 0):
            bones.aims[bone] = bone_children[
                below(coder, len(bone_children), bone_children.index(aim) if aim >= 0 else 0)
            ]
        else:
            mirrored = twin >= 0 and bones.aims[twin] < 0
            guess = bones.axes[twin] * _MIRROR if mirrored else np.zeros(3, np.int64)
            bones.axes[bone] = guess + np.array([axes[mirrored](int(d)) for d in bones.axes[bone] - guess])
            size = bones.sizes[twin] if mirrored else size
            size = bones.sizes[bone] = size + sizes[mirrored](bones.sizes[bone] - size)
            require(0 <= size < 40 * _LENGTH_STEPS, "a bone has an impossible length")
        roll = -bones.rolls[twin] if twin >= 0 else 0
        bones.rolls[bone] = roll + rolls[twin >= 0](bones.rolls[bone] - roll)


def _tails(bones: _Bones) -> Array:
    """From head to tail, in steps."""
    aims = np.array(bones.aims, np.int64)
    free = unit(bones.axes.astype(float)) * 2 ** (np.array(bones.sizes) / _LENGTH_STEPS)[:, None]
    return np.where(aims[:, None] >= 0, bones.heads[aims] - bones.heads, free)


def _rebuild(bones: _Bones, step: float, template: Skeleton) -> Skeleton:
    tails = _tails(bones)
    require((length(tails) > 0).all(), "a bone has no direction")
    rolls = rotations.from_vector(np.array(bones.rolls)[:, None] * (2 * np.pi / _ROLL_STEPS) * _Y)
    turns = rotations.to_matrix(rotations.multiply(rotations.between(_Y, tails), rolls))
    rest = rotations.affine(template.stretch, np.zeros(3)) @ rotations.affine(turns, bones.heads * step)
    parents = np.array(bones.parents, np.int64)
    return replace(template, names=tuple(bones.names), parents=parents, rest=rest, lengths=length(tails) * step)
