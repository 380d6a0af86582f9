"""Round values as a glTF will hold them. The search for a precision and the writer both use these, so they agree."""

import math
from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, unit

FULL_BYTE = 255
FULL_SHORT = 65535
_MANTISSA_BITS = 24
_LARGEST_SIGNED_SHORT = 32767


@dataclass(frozen=True)
class MeshPrecision:
    """Steps are in the units of a mesh's node. A step of 0 keeps single precision."""

    position_step: float = 0.0
    key_step: float = 0.0
    """For the offsets of shape keys. It is a power of two."""
    weight_total: int = FULL_SHORT
    """What a vertex's whole weights add up to. It divides `FULL_SHORT`."""


@dataclass(frozen=True)
class TrackPrecision:
    """For one clip."""

    translation_step: float
    """A power of two."""
    rotation_bits: Array
    """(B,) from 4 to 16."""
    scale_steps: Array
    """(B,) powers of two."""

    def of(self, bone: int, part: int) -> float:
        """For a bone's translation, rotation or scale."""
        return float((self.translation_step, self.rotation_bits[bone], self.scale_steps[bone])[part])


def power_of_two_below(step: float) -> float:
    return math.ldexp(1.0, math.floor(math.log2(step))) if step > 0 else 0.0


def on_grid(values: Array, step: float) -> Array:
    return np.round(values / step) * step if step else values


def whole_weights(weights: Array, total: int) -> Array:
    """(V, W) int64 from weights whose rows add up to 1 or 0. The former add up to `total` exactly."""
    scaled = weights * total
    whole = np.floor(scaled).astype(np.int64)
    missing = np.where(weights.any(axis=1), total - whole.sum(axis=1), 0)
    # Those that lost most by rounding down get one more.
    ranks = np.argsort(np.argsort(whole - scaled, axis=1, kind="stable"), axis=1)
    return whole + (ranks < missing[:, None])


def as_exponential(values: Array, step: float) -> Array:
    """(N, W) int32 for meshopt's exponential filter, of values on a grid whose step is a power of two."""
    largest = float(np.abs(values).max(initial=0))
    fits = math.frexp(largest)[1] - (_MANTISSA_BITS - 2)  # a smaller exponent would overflow the mantissa
    exponent = max(round(math.log2(step)), fits)
    mantissas = np.round(np.ldexp(values, -exponent)).astype(np.int64)
    return ((mantissas & (1 << _MANTISSA_BITS) - 1) | (exponent << _MANTISSA_BITS)).astype("<i4")


def as_octahedral(normals: Array) -> Array:
    """(N, 4) int8 for meshopt's octahedral filter, from (N, 3) unit vectors."""
    one = np.iinfo(np.int8).max
    on_octahedron = normals / np.abs(normals).sum(axis=1, keepdims=True)
    flat = on_octahedron[:, :2]
    folded = (1 - np.abs(flat[:, ::-1])) * np.where(flat >= 0, 1, -1)
    rows = np.zeros((len(normals), 4), np.int8)
    rows[:, :2] = np.round(np.where(on_octahedron[:, 2:] >= 0, flat, folded) * one)
    rows[:, 2] = one
    return rows


def as_smallest_three(quaternions: Array, bits: Array | int) -> Array:
    """(..., 4) int16 for meshopt's quaternion filter, from (..., 4) unit quaternions that end with W."""
    one = (1 << (np.asarray(bits, np.int64) - 1)) - 1
    largest = np.abs(quaternions).argmax(axis=-1)[..., None]
    from_largest = np.take_along_axis(quaternions, (largest + np.arange(4)) % 4, axis=-1)
    smallest = from_largest[..., 1:] * np.sign(from_largest[..., :1]) * math.sqrt(2)
    fourth = (one[..., None] & ~0b11) | largest
    return np.concatenate([np.round(smallest.clip(-1, 1) * one[..., None]), fourth], axis=-1).astype("<i2")


def from_smallest_three(rows: Array) -> Array:
    """(..., 4) unit quaternions that end with W, as a reader gets them."""
    fourth = rows[..., 3:].astype(np.int64)
    smallest = rows[..., :3] / (fourth | 0b11) / math.sqrt(2)
    largest = np.sqrt((1 - (smallest**2).sum(axis=-1, keepdims=True)).clip(0))
    from_largest = np.concatenate([largest, smallest], axis=-1)
    quaternions = np.take_along_axis(from_largest, (np.arange(4) - fourth) % 4, axis=-1)
    return unit(np.round(quaternions * _LARGEST_SIGNED_SHORT))
