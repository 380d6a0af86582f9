"""Quaternions (w, x, y, z) and 4x4 matrices, over any leading dimensions.

Quaternions have length one, matrices act on column vectors, and angles are in radians.
"""

import numpy as np

from .arrays import TINY, Array, dot, length, unit

NO_TURN = np.array([1.0, 0.0, 0.0, 0.0])
Z_TO_Y_UP = np.array([[1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, -1.0, 0.0]])

_OPPOSITE = 1e-9
"""Directions whose cosine is this near to -1 have a cross product that is too short to give an axis."""
_LEAST_SHEAR = 1e-9
"""Unit axes whose volume is this near to 1 count as perpendicular."""
_NUDGE = 1e-9
"""So much of the identity is added to sheared axes, which gives a direction to those of no length."""
_SINGULAR_DETERMINANT = 1e-18
_FLAT_AXIS = 1e-6
"""In inverting a singular matrix, a scale below this fraction of the largest counts as zero."""
_COLLAPSED_SCALE = 1e-9
"""A transform whose least scale is below this fraction of its largest is too flat to have a mean scale."""
_EVEN_SCALE = 1e-5
"""Scales that differ by less than this fraction are equal but for the rounding of single precision."""


def multiply(a: Array, b: Array) -> Array:
    """(..., 4) the rotation `b` and then `a`, both (..., 4)."""
    aw, ax, ay, az = np.moveaxis(a, -1, 0)
    bw, bx, by, bz = np.moveaxis(b, -1, 0)
    return np.stack(
        [
            aw * bw - ax * bx - ay * by - az * bz,
            aw * bx + ax * bw + ay * bz - az * by,
            aw * by - ax * bz + ay * bw + az * bx,
            aw * bz + ax * by - ay * bx + az * bw,
        ],
        axis=-1,
    )


def conjugate(quaternions: Array) -> Array:
    """(..., 4) the inverses of (..., 4) rotations."""
    return quaternions * [1, -1, -1, -1]


def _with_positive_w(quaternions: Array) -> Array:
    """Of the two (..., 4) quaternions for each rotation, the one that turns the short way round."""
    return np.where(quaternions[..., :1] < 0, -quaternions, quaternions)


def from_vector(vectors: Array) -> Array:
    """(..., 4) from (..., 3) rotation vectors, which are axis times angle."""
    half_angle = length(vectors)[..., None] / 2
    imaginary = vectors * np.sinc(half_angle / np.pi) / 2  # sinc needs no special case for an angle of zero
    return np.concatenate([np.cos(half_angle), imaginary], axis=-1)


def to_vector(quaternions: Array) -> Array:
    """(..., 3) axis times angle of (..., 4) rotations, the short way round."""
    quaternions = _with_positive_w(quaternions)
    imaginary = quaternions[..., 1:]
    half_angle = np.arctan2(length(imaginary), quaternions[..., 0])
    return unit(imaginary) * 2 * half_angle[..., None]


def to_matrix(quaternions: Array) -> Array:
    """(..., 3, 3) from (..., 4)."""
    w, x, y, z = np.moveaxis(quaternions, -1, 0)
    return _matrices_of(
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    )


def from_matrix(matrices: Array) -> Array:
    """(..., 4) from (..., 3, 3) rotations, with w not negative.

    Sums and differences of the entries give the quaternion times 4w, 4x, 4y and 4z. The largest of those multiples
    loses least to rounding.
    """
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = np.moveaxis(matrices, (-2, -1), (0, 1))
    multiples = _matrices_of(
        [1 + xx + yy + zz, zy - yz, xz - zx, yx - xy],
        [zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx],
        [xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy],
        [yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz],
    )
    largest = np.argmax(np.diagonal(multiples, axis1=-2, axis2=-1), axis=-1)
    chosen = np.take_along_axis(multiples, largest[..., None, None], axis=-2)[..., 0, :]
    return _with_positive_w(unit(chosen))


def _matrices_of(*rows: list[Array]) -> Array:
    """(..., N, N) from N rows of N entries, each of which is (...)."""
    entries = np.stack([entry for row in rows for entry in row], axis=-1)
    return entries.reshape(*entries.shape[:-1], len(rows), len(rows))


def without_flips(quaternions: Array) -> Array:
    """Choose the signs of (F, ..., 4) quaternions so that neighbours along F interpolate the short way."""
    flips = np.where(dot(quaternions[1:], quaternions[:-1]) < 0, -1.0, 1.0)
    signs = np.cumprod(flips, axis=0)
    return np.concatenate([quaternions[:1], quaternions[1:] * signs[..., None]])


def slerp(start: Array, end: Array, share: Array) -> Array:
    """(..., 4) the rotations that lie the fraction `share` (...) of the short way from `start` to `end` (..., 4)."""
    whole_way = to_vector(multiply(conjugate(start), end))
    return multiply(start, from_vector(whole_way * share[..., None]))


def between(start: Array, end: Array) -> Array:
    """(..., 4) the shortest rotation from one (..., 3) direction to another. They may have any length."""
    start, end = np.broadcast_arrays(unit(start), unit(end))
    w = 1 + dot(start, end)[..., None]
    turn = np.concatenate([w, np.cross(start, end)], axis=-1)
    # Between opposite directions, half a turn about any perpendicular will do.
    least_parallel_axis = np.eye(3)[np.argmin(np.abs(start), axis=-1)]
    half_turn = np.concatenate([np.zeros_like(w), np.cross(start, least_parallel_axis)], axis=-1)
    return unit(np.where(w < _OPPOSITE, half_turn, turn))


def nearest_rotation(matrices: Array) -> Array:
    """(..., 3, 3) the rotations that are nearest to (..., 3, 3) matrices, by least squares. None is a mirror."""
    left, _, right = np.linalg.svd(matrices)
    handedness = np.sign(np.linalg.det(left @ right))
    left[..., 2] *= handedness[..., None]
    return left @ right


def affine(linear: Array, translations: Array) -> Array:
    """(..., 4, 4) from (..., 3, 3) linear parts and (..., 3) translations."""
    matrices = np.zeros((*linear.shape[:-2], 4, 4))
    matrices[..., :3, :3] = linear
    matrices[..., :3, 3] = translations
    matrices[..., 3, 3] = 1
    return matrices


def compose(translations: Array, quaternions: Array, scales: Array) -> Array:
    """(..., 4, 4) that scale (..., 3), then rotate (..., 4), and then translate (..., 3)."""
    return affine(to_matrix(quaternions) * scales[..., None, :], translations)


def decompose(matrices: Array) -> tuple[Array, Array, Array]:
    """The translations (..., 3), rotations (..., 4) and scales (..., 3) of (..., 4, 4) matrices.

    Shear is dropped. A mirror becomes a negative scale, on the axis that points furthest backwards.
    """
    linear = matrices[..., :3, :3]
    axis_lengths = np.linalg.norm(linear, axis=-2)
    axes = linear / np.maximum(axis_lengths, TINY)[..., None, :]
    volume = np.linalg.det(axes)

    furthest_back = np.argmin(np.diagonal(axes, axis1=-2, axis2=-1), axis=-1)
    is_mirrored = (np.arange(3) == furthest_back[..., None]) & (volume < 0)[..., None]
    axes = axes * np.where(is_mirrored, -1, 1)[..., None, :]

    is_sheared = np.abs(volume) < 1 - _LEAST_SHEAR
    axes[is_sheared] = nearest_rotation(axes[is_sheared] + _NUDGE * np.eye(3))
    scales = np.einsum("...ij,...ij->...j", axes, linear)
    return matrices[..., :3, 3], from_matrix(axes), scales


def invert(matrices: Array) -> Array:
    """Invert (..., 4, 4) affine matrices. Those that scale by zero get their pseudo-inverse."""
    linear = matrices[..., :3, :3]
    is_singular = np.abs(np.linalg.det(linear)) < _SINGULAR_DETERMINANT
    inverse = np.linalg.inv(np.where(is_singular[..., None, None], np.eye(3), linear))
    if is_singular.any():
        inverse[is_singular] = np.linalg.pinv(linear[is_singular], _FLAT_AXIS)
    translations = -np.einsum("...ij,...j->...i", inverse, matrices[..., :3, 3])
    return affine(inverse, translations)


def transform(matrices: Array, points: Array) -> Array:
    """(..., 3) apply each (..., 4, 4) or (..., 3, 4) matrix to its (..., 3) point."""
    return np.einsum("...ij,...j->...i", matrices[..., :3, :3], points) + matrices[..., :3, 3]


def uneven_part(linear: Array) -> Array:
    """(3, 3) the symmetric matrix that is left of a (3, 3) transform without its rotation, mirror and mean scale."""
    axes, scales, _ = np.linalg.svd(linear)
    largest, _, least = scales
    is_collapsed = least < _COLLAPSED_SCALE * largest
    is_even = largest - least < _EVEN_SCALE * largest
    if is_collapsed or is_even:
        return np.eye(3)
    mean_scale = np.cbrt(scales.prod())
    return axes * (scales / mean_scale) @ axes.T
