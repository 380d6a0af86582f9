"""Quaternions (w, x, y, z) and 4x4 matrices, over any leading dimensions."""

import numpy as np

from .arrays import Array, dot, length, unit

NO_TURN = np.array([1.0, 0.0, 0.0, 0.0])
Z_TO_Y_UP = np.array([[1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, -1.0, 0.0]])


def multiply(a: Array, b: Array) -> Array:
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
    return quaternions * [1, -1, -1, -1]


def from_vector(vectors: Array) -> Array:
    """From axis times angle in radians."""
    half = length(vectors)[..., None] / 2
    return np.concatenate([np.cos(half), vectors * np.sinc(half / np.pi) / 2], axis=-1)


def to_vector(quaternions: Array) -> Array:
    """To axis times angle, the short way round."""
    quaternions = np.where(quaternions[..., :1] < 0, -quaternions, quaternions)
    axis = quaternions[..., 1:]
    return unit(axis) * 2 * np.arctan2(length(axis), quaternions[..., 0])[..., None]


def to_matrix(quaternions: Array) -> Array:
    w, x, y, z = np.moveaxis(quaternions, -1, 0)
    entries = [
        *(1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        *(2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        *(2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    ]
    return np.stack(entries, axis=-1).reshape(*quaternions.shape[:-1], 3, 3)


def from_matrix(matrices: Array) -> Array:
    """From 3x3 rotations. Each row of the table below is the answer up to scale; the longest is the safest."""
    (a, b, c), (d, e, f), (g, h, i) = np.moveaxis(matrices, (-2, -1), (0, 1))
    table = np.stack(
        [
            *(1 + a + e + i, h - f, c - g, d - b),
            *(h - f, 1 + a - e - i, b + d, c + g),
            *(c - g, b + d, 1 - a + e - i, f + h),
            *(d - b, c + g, f + h, 1 - a - e + i),
        ],
        axis=-1,
    ).reshape(*matrices.shape[:-2], 4, 4)
    longest = np.argmax(np.diagonal(table, axis1=-2, axis2=-1), axis=-1)
    quaternions = unit(np.take_along_axis(table, longest[..., None, None], axis=-2)[..., 0, :])
    return np.where(quaternions[..., :1] < 0, -quaternions, quaternions)


def without_flips(quaternions: Array) -> Array:
    """Choose signs along the first axis so that neighbours interpolate the short way."""
    signs = np.where(dot(quaternions[1:], quaternions[:-1]) < 0, -1.0, 1.0)
    return np.concatenate([quaternions[:1], quaternions[1:] * np.cumprod(signs, axis=0)[..., None]])


def slerp(start: Array, end: Array, share: Array) -> Array:
    return multiply(start, from_vector(to_vector(multiply(conjugate(start), end)) * share[..., None]))


def between(start: Array, end: Array) -> Array:
    """The shortest turn from one direction to another."""
    start, end = np.broadcast_arrays(unit(start), unit(end))
    turn = np.concatenate([1 + dot(start, end)[..., None], np.cross(start, end)], axis=-1)
    side = np.cross(start, np.eye(3)[np.argmin(np.abs(start), axis=-1)])
    half_turn = np.concatenate([np.zeros_like(turn[..., :1]), side], axis=-1)
    return unit(np.where(turn[..., :1] < 1e-9, half_turn, turn))


def nearest_rotation(matrices: Array) -> Array:
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def affine(linear: Array, translations: Array) -> Array:
    matrices = np.zeros((*linear.shape[:-2], 4, 4))
    matrices[..., :3, :3], matrices[..., :3, 3], matrices[..., 3, 3] = linear, translations, 1
    return matrices


def compose(translations: Array, quaternions: Array, scales: Array) -> Array:
    return affine(to_matrix(quaternions) * scales[..., None, :], translations)


def decompose(matrices: Array) -> tuple[Array, Array, Array]:
    """Translation, rotation and scale. Shear is dropped, and a mirror becomes a negative scale."""
    linear = matrices[..., :3, :3]
    scales = np.linalg.norm(linear, axis=-2)
    axes = linear / np.maximum(scales, 1e-30)[..., None, :]
    mirrored_axis = np.arange(3) == np.argmin(np.diagonal(axes, axis1=-2, axis2=-1), axis=-1)[..., None]
    volume = np.linalg.det(axes)
    axes = axes * np.where(mirrored_axis & (volume < 0)[..., None], -1, 1)[..., None, :]
    skewed = np.abs(volume) < 1 - 1e-9
    axes[skewed] = nearest_rotation(axes[skewed] + 1e-9 * np.eye(3))  # the nudge settles axes of zero length
    return matrices[..., :3, 3], from_matrix(axes), np.einsum("...ij,...ij->...j", axes, linear)


def invert(matrices: Array) -> Array:
    """Invert affine matrices, also those that scale by zero."""
    linear = matrices[..., :3, :3]
    flat = np.abs(np.linalg.det(linear)) < 1e-18
    inverse = np.linalg.inv(np.where(flat[..., None, None], np.eye(3), linear))
    if flat.any():
        inverse[flat] = np.linalg.pinv(linear[flat], 1e-6)
    return affine(inverse, -np.einsum("...ij,...j->...i", inverse, matrices[..., :3, 3]))


def transform(matrices: Array, points: Array) -> Array:
    """Apply each matrix to its point."""
    return np.einsum("...ij,...j->...i", matrices[..., :3, :3], points) + matrices[..., :3, 3]


def uneven_part(linear: Array) -> Array:
    """The symmetric matrix that is left of a transform without its rotation, mirror and mean scale."""
    axes, scales, _ = np.linalg.svd(linear)
    if scales[2] < 1e-9 * scales[0] or scales[0] - scales[2] < 1e-5 * scales[0]:
        return np.eye(3)
    return axes * (scales / np.cbrt(scales.prod())) @ axes.T
