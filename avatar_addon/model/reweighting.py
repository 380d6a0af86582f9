"""Fit skin weights to where vertices should be in many poses."""

from dataclasses import replace

import numpy as np

from ..geometry.arrays import Array, dot
from .mesh import Mesh, Skin

_VERTICES_AT_ONCE = 2048
_LEAST_WEIGHT = 0.002
_SLIDING, _RIDGE_MM = 0.1, 1.7
"""They keep weights from fitting a few poses too closely."""


def with_fewer_weights(mesh: Mesh, poses: Array, most: int) -> Mesh:
    """Drop one bone at a time: the one whose share the others can best make up for."""
    weights, points = mesh.skin.weights.copy(), mesh.shaped()
    crowded = np.flatnonzero(np.count_nonzero(weights, axis=1) > most)
    for rows in (crowded[first : first + _VERTICES_AT_ONCE] for first in range(0, len(crowded), _VERTICES_AT_ONCE)):
        skin = mesh.skin.take(rows)
        options = _options(skin, points[rows], poses).reshape(*skin.weights.shape, -1)
        curvature = options @ options.swapaxes(1, 2)
        curvature += (1e-4 * np.trace(curvature, axis1=1, axis2=2) + 1e-18)[:, None, None] * np.eye(options.shape[1])
        limited = skin.weights
        while (over := np.count_nonzero(limited, axis=1) > most).any():
            inverse = np.linalg.inv(_bordered(curvature, limited > 0))
            harm = np.where(limited > 0, limited**2 / np.abs(np.einsum("nii->ni", inverse)[:, :-1]).clip(1e-30), np.inf)
            allowed = (limited > 0) & ~(over[:, None] & (np.arange(limited.shape[1]) == harm.argmin(axis=1)[:, None]))
            limited = _least(curvature, np.einsum("nij,nj->ni", curvature, skin.weights), allowed)
        weights[rows] = limited
    return replace(mesh, skin=Skin.from_rows(mesh.skin.bones, weights))


def fit_weights(skin: Skin, points: Array, poses: Array, pulls: Array, metrics: Array, turns: Array) -> Skin:
    """One step along (N, K, 3) `pulls` against (N, 3, 3) `metrics`. (N, K, 3, 3) `turns` lead to each pose."""
    weights = skin.weights.copy()
    shared = np.flatnonzero(np.count_nonzero(weights, axis=1) > 1)
    for rows in (shared[first : first + _VERTICES_AT_ONCE] for first in range(0, len(shared), _VERTICES_AT_ONCE)):
        part = skin.take(rows)
        options = (_options(part, points[rows], poses).swapaxes(1, 2) @ turns[rows]).swapaxes(1, 2)
        flat = options.reshape(*part.weights.shape, -1)
        curvature = (options @ metrics[rows, None]).reshape(flat.shape) @ flat.swapaxes(1, 2)
        curvature += _SLIDING * flat @ flat.swapaxes(1, 2) + _RIDGE_MM**2 * len(poses) * np.eye(flat.shape[1])
        slope = dot(flat, pulls[rows].reshape(len(rows), 1, -1)) + np.einsum("nij,nj->ni", curvature, part.weights)
        weights[rows] = _least(curvature, slope, part.weights > 0)
    return Skin.from_rows(skin.bones, weights)


def _options(skin: Skin, points: Array, poses: Array) -> Array:
    """(N, W, K, 3) where each of a vertex's bones alone would take it, from where it is in each pose."""
    matrices = poses[:, :, :3].swapaxes(0, 1).reshape(poses.shape[1], -1, 4)[skin.bones]
    places = (dot(matrices[..., :3], points[:, None, None]) + matrices[..., 3]).reshape(*skin.bones.shape, -1, 3)
    return places - np.einsum("nw,nwkd->nkd", skin.weights, places)[:, None]


def _bordered(curvature: Array, allowed: Array) -> Array:
    """The equations for weights that add up to 1, with those that are not allowed held at 0."""
    width, scale = allowed.shape[1], np.trace(curvature, axis1=1, axis2=2)[:, None, None]
    system = np.zeros((len(allowed), width + 1, width + 1))
    system[:, :-1, :-1] = np.where(allowed[:, :, None] & allowed[:, None], curvature / scale, np.eye(width))
    system[:, -1, :-1] = system[:, :-1, -1] = allowed
    return system


def _least(curvature: Array, slope: Array, allowed: Array) -> Array:
    """Minimise w'Cw - 2s'w over weights that add up to 1, by barring the most negative one until none is."""
    slope = slope / np.trace(curvature, axis1=1, axis2=2)[:, None]
    while True:
        targets = np.column_stack([slope * allowed, np.ones(len(slope))])
        weights = np.linalg.solve(_bordered(curvature, allowed), targets[..., None])[:, :-1, 0]
        ranked = np.where(allowed, weights, np.inf)
        barred = (np.arange(allowed.shape[1]) == ranked.argmin(axis=1)[:, None]) & (ranked < _LEAST_WEIGHT)
        if not barred.any():
            return weights * allowed
        allowed = allowed & ~barred
