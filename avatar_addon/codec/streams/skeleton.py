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
"""The length of a bone's direction in integers."""
_ROLL_STEPS = 16384
"""To a whole turn."""
_SIZES_PER_DOUBLING = 512
_MOST_AIM_ERROR = 1e-3
"""A bone aims at a child whose head is nearer its tail than this share of its length."""
_LEAST_ROLL_STEPS = 3
"""A smaller roll is taken for none."""
_BITS_PER_TWIN = 8
_BITS_SAVED_IN_SEQUENCE = 5
"""By a twin that follows the last bone's twin, which costs less to name."""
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
    """(B, 3) in grid steps."""
    aims: list[int]
    """The child whose head is this bone's tail, or -1."""
    axes: Array
    """(B, 3) the directions of those that aim at no child."""
    sizes: list[int]
    """The logarithms of their lengths in grid steps."""
    rolls: list[int]


def encode_skeleton(kernel: Kernel, skeleton: Skeleton, step: float) -> tuple[bytes, Skeleton]:
    """The stream, and the skeleton as it will be decoded. Heads lie on a grid of `step`."""
    bones = _quantise(skeleton, step)
    columns = vars(bones) | {"names": names.encode_names(bones.names)}
    answer = kernel.encode("skeleton", bones=len(skeleton), **columns)
    return answer["stream"].tobytes(), _rebuild(bones, step, skeleton)


def decode_skeleton(kernel: Kernel, data: bytes, count: int, step: float, template: Skeleton) -> Skeleton:
    """`template` gives what the stream does not: the name, the stretch and the roles."""
    found = kernel.decode("skeleton", data, bones=limits.BONES.check(count))
    bones = _Bones(
        names=names.decode_names(found["names"]),
        parents=found["parents"].tolist(),
        twins=found["twins"].tolist(),
        heads=found["heads"].reshape(-1, 3),
        aims=found["aims"].tolist(),
        axes=found["axes"].reshape(-1, 3),
        sizes=found["sizes"].tolist(),
        rolls=found["rolls"].tolist(),
    )
    require(len(set(bones.names)) == count, "two bones have one name")
    return _rebuild(bones, step, template)


def _quantise(skeleton: Skeleton, step: float) -> _Bones:
    rest = skeleton.rigid_rest
    heads = np.round(rest[:, :3, 3] / step).astype(np.int64)
    directions = rest[:, :3, 1]
    lengths = np.maximum(skeleton.lengths / step, 1)
    bones = _Bones(
        names=list(skeleton.names),
        parents=skeleton.parents.tolist(),
        twins=_twins(heads, skeleton.parents),
        heads=heads,
        aims=_aims(skeleton, heads, directions, lengths),
        axes=np.round(directions * _AXIS_RADIUS).astype(np.int64),
        sizes=np.round(np.log2(lengths) * _SIZES_PER_DOUBLING).astype(np.int64).tolist(),
        rolls=[],
    )
    return replace(bones, rolls=_rolls(_tails(bones), rest[:, :3, :3]))


def _aims(skeleton: Skeleton, heads: Array, directions: Array, lengths: Array) -> list[int]:
    """From (B, 3) heads and (B,) lengths in grid steps, and (B, 3) unit directions."""
    aims = []
    for bone, children in enumerate(skeleton.children):
        errors = length(heads[children] - heads[bone] - directions[bone] * lengths[bone]) / lengths[bone]
        has_aim = children and errors.min() < _MOST_AIM_ERROR
        aims.append(children[int(errors.argmin())] if has_aim else -1)
    return aims


def _twins(heads: Array, parents: Array) -> list[int]:
    """For each bone, the earlier one whose mirrored offset from its parent predicts its own, if that saves bits."""
    offsets = heads - np.where(parents[:, None] >= 0, heads[parents], 0)
    twins = []
    twin = -1
    for bone, offset in enumerate(offsets):
        bits_alone = np.log2(1 + np.abs(offset)).sum()
        bits = np.log2(1 + np.abs(offsets[:bone] * _MIRROR - offset)).sum(axis=1)
        if 0 <= twin < bone - 1:
            bits[twin + 1] -= _BITS_SAVED_IN_SEQUENCE
        pays = bone > 0 and bits.min() + _BITS_PER_TWIN < bits_alone
        twin = int(bits.argmin()) if pays else -1
        twins.append(twin)
    return twins


def _rolls(tails: Array, orientations: Array) -> list[int]:
    """What is left of (B, 3, 3) orientations after the shortest rotations from Y to the (B, 3) tails."""
    about_y = rotations.to_matrix(rotations.between(_Y, tails)).swapaxes(1, 2) @ orientations
    rolls = np.arctan2(about_y[:, 0, 2], about_y[:, 0, 0]) / (2 * np.pi) * _ROLL_STEPS
    return np.where(np.abs(rolls) < _LEAST_ROLL_STEPS, 0, rolls.round()).astype(np.int64).tolist()


def _tails(bones: _Bones) -> Array:
    """(B, 3) from head to tail, in grid steps."""
    aims = np.array(bones.aims, np.int64)
    lengths = 2 ** (np.array(bones.sizes) / _SIZES_PER_DOUBLING)
    unaimed = unit(bones.axes.astype(float)) * lengths[:, None]
    return np.where(aims[:, None] >= 0, bones.heads[aims] - bones.heads, unaimed)


def _rebuild(bones: _Bones, step: float, template: Skeleton) -> Skeleton:
    tails = _tails(bones)
    require((length(tails) > 0).all(), "a bone has no direction")
    rolls = rotations.from_vector(np.array(bones.rolls)[:, None] * (2 * np.pi / _ROLL_STEPS) * _Y)
    orientations = rotations.to_matrix(rotations.multiply(rotations.between(_Y, tails), rolls))
    rest = rotations.affine(template.stretch, np.zeros(3)) @ rotations.affine(orientations, bones.heads * step)
    parents = np.array(bones.parents, np.int64)
    return replace(template, names=tuple(bones.names), parents=parents, rest=rest, lengths=length(tails) * step)
