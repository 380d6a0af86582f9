"""The skeleton: each bone as a head, a direction, a length and a roll."""

from dataclasses import dataclass, replace

import numpy as np

from ...core import limits
from ...core.errors import require
from ...geometry import rotations
from ...geometry.arrays import Array, length, unit
from ...kernel.host import Kernel
from ...model.skeleton import Skeleton
from . import names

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


def encode_skeleton(kernel: Kernel, skeleton: Skeleton, step: float) -> tuple[bytes, Skeleton]:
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
    answer = kernel.encode("skeleton", **vars(bones) | {"names": names.joined(bones.names), "bones": len(heads)})
    return answer["stream"].tobytes(), _rebuild(bones, step, skeleton)


def decode_skeleton(kernel: Kernel, data: bytes, count: int, step: float, template: Skeleton) -> Skeleton:
    """`template` gives what the stream does not: the name, the stretch and the roles."""
    found = kernel.decode("skeleton", data, bones=limits.BONES.check(count))
    vectors = {name: found.pop(name).reshape(-1, 3) for name in ("heads", "axes")}
    bones = _Bones(names.parted(found.pop("names")), **vectors, **{name: row.tolist() for name, row in found.items()})  # type: ignore[arg-type]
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
