"""Measure a clip on the skinned surface. It shares the roles with the retargeting, and nothing else."""

import numpy as np

from avatar_addon.geometry.arrays import length, spread
from avatar_addon.humanoid.measuring import share_in
from avatar_addon.model.posing import play, skinning_matrices

_MOST_VERTICES = 3000


def skin(avatar, clip, bones=None):
    """(N, 3, F) a sample of the vertices: of those that are mostly on a (B,) mask of bones, or of all."""
    matrices = skinning_matrices(avatar.skeleton, clip)
    parts = []
    for mesh in avatar.meshes:
        rows = np.arange(len(mesh.positions)) if bones is None else np.flatnonzero(share_in(mesh, bones) > 0.5)
        if len(rows):
            parts.append(play(mesh, rows[spread(len(rows), _MOST_VERTICES)], matrices, {}))
    return np.concatenate(parts)


def depth(avatar, clip, floor=None):
    """How far the lowest vertex goes under the floor, as a share of the height. By default it rests on the floor."""
    low, high = avatar.bounds[:, 2]
    return ((low if floor is None else floor) - skin(avatar, clip)[:, 2].min()) / (high - low)


def footfall(body, clip, leg):
    """For each step between frames, in leg lengths: the (F - 1,) height of a foot's lowest vertex over the floor, and
    that vertex's (F - 1, 2) velocity along it."""
    points = skin(body.avatar, clip, body.figure.region(leg + "Foot", leg + "Toes")) / body.leg
    heights = (points[:, 2, 1:] + points[:, 2, :-1]) / 2
    steps = np.diff(points[:, :2], axis=2)[heights.argmin(axis=0), :, np.arange(heights.shape[1])]
    return heights.min(axis=0) - body.origin[2] / body.leg, steps / np.diff(clip.frames / body.avatar.fps)[:, None]


def paw_slides(source, clip, target, result):
    """While a source's paw is on the floor: how much the result's velocity differs from it, in leg lengths a second."""
    clip = clip.at(clip.frames[0] + (result.frames - result.frames[0]) * source.avatar.fps / target.avatar.fps)
    slides = []
    for leg in source.legs:
        heights, wanted = footfall(source, clip, leg)
        _, velocities = footfall(target, result, leg)
        slides.append(length(velocities - wanted)[heights < 0.01])
    return np.concatenate(slides)
