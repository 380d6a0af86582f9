"""Solid humanoids of extreme proportions, clips that try them, and measures that share nothing with the solver."""

from dataclasses import replace

import numpy as np

from addon_tests.support.avatars import mesh_of
from addon_tests.support.humanoids import assembled, turn
from avatar_addon.geometry import rotations
from avatar_addon.geometry.arrays import length
from avatar_addon.model.clip import Clip
from avatar_addon.model.mesh import Skin
from avatar_addon.model.posing import play, skinning_matrices

TRUNK = ("hips", "spine", "chest", "head")


def _ball():
    rings = [
        (np.sin(a) * np.cos(b), np.sin(a) * np.sin(b), np.cos(a))
        for a in np.linspace(0, np.pi, 9)
        for b in np.arange(12) * np.pi / 6
    ]
    quads = [
        (row + side, row + 12 + side, row + 12 + (side + 1) % 12, row + (side + 1) % 12)
        for row in range(0, 96, 12)
        for side in range(12)
    ]
    return np.array(rings), np.array(quads)


def solid(*, leg=0.84, trunk=0.5, arm=0.54, belly=0.15, head=0.11, hips=0.09, shoulders=0.19, shoe=0.045, root=False):
    """An ellipsoid for each bone. Gives the avatar, and each part's centre and half axes."""
    waist, neck = 0.07 + leg, 0.07 + leg + trunk
    levels = waist + trunk * np.array([0.02, 0.3, 0.6, 1])
    bones = {"root": (None, (0, 0, 0), (0, 0.2, 0))} if root else {}
    parts = {}
    for index, name in enumerate(TRUNK[:3]):
        bones[name] = next(reversed(bones), None), (0, 0, levels[index]), (0, 0, levels[index + 1])
        wide = min(belly, shoulders) if name == "chest" else belly
        parts[name] = (0, 0, levels[index : index + 2].mean()), (wide, 0.8 * wide, 0.3 * trunk)
    bones["head"], parts["head"] = (
        ("chest", (0, 0, neck + 0.03), (0, 0, neck + 2 * head)),
        ((0, 0, neck + 0.03 + head), (head,) * 3),
    )
    for side, sign in (("left", 1), ("right", -1)):
        along, above = [(sign * (shoulders + arm * share), 0, neck - 0.04) for share in (0, 0.52, 1, 1.25)], "chest"
        for index, name in enumerate(("UpperArm", "LowerArm", "Hand")):
            bones[side + name], above = (above, *along[index : index + 2]), side + name
            parts[above] = (
                np.mean(along[index : index + 2], axis=0),
                (abs(along[index][0] - along[index + 1][0]) / 2, 0.035, 0.035 - 0.015 * (index == 2)),
            )
        down, above = (
            [(sign * hips, y, z) for y, z in ((0, waist), (-0.005, 0.07 + leg / 2), (0, 0.07), (-0.13, 0.02))],
            "hips",
        )
        for index, name in enumerate(("UpperLeg", "LowerLeg", "Foot")):
            bones[side + name], above = (above, *down[index : index + 2]), side + name
            parts[above] = np.mean(down[index : index + 2], axis=0), (0.055, 0.055, leg / 4)
        parts[above] = (sign * hips, -0.05, 0.04), (shoe, 0.12, 0.04)
    avatar, (ball, quads) = assembled(bones), _ball()
    points = np.concatenate([np.add(centre, ball * halves) for centre, halves in parts.values()])
    owners = np.repeat([avatar.skeleton.names.index(name) for name in parts], len(ball))
    faces = np.concatenate([quads + len(ball) * index for index in range(len(parts))])
    return replace(
        avatar, meshes=(mesh_of(points, faces, skin=Skin(owners[:, None], np.ones((len(points), 1)))),)
    ), parts


BUILDS = {
    "usual": solid(),
    "big head": solid(leg=0.3, trunk=0.32, arm=0.3, head=0.33, belly=0.16, hips=0.08, shoulders=0.17),
    "round": solid(leg=0.5, belly=0.34, shoulders=0.27, arm=0.52, hips=0.13),
    "ape": solid(leg=0.5, trunk=0.6, arm=0.95, belly=0.2, shoulders=0.27),
    "stilts": solid(leg=1.3, trunk=0.35, arm=0.45, belly=0.1),
    "big shoes": solid(leg=0.5, hips=0.09, shoe=0.088),
}


def skin_heights(avatar, clip, *bones):
    """(F,) of the lowest vertex: of these bones' skin, or of all."""
    matrices, numbers = skinning_matrices(avatar.skeleton, clip), [avatar.skeleton.names.index(name) for name in bones]
    chosen = [np.flatnonzero(np.isin(mesh.skin.bones[:, 0], numbers) | (not bones)) for mesh in avatar.meshes]
    return np.concatenate(
        [play(m, rows, matrices, {})[:, 2] for m, rows in zip(avatar.meshes, chosen, strict=True)]
    ).min(axis=0)


def arm_inside(avatar, parts, clip):
    """(F,) whether the axis of a forearm or of a hand is inside one of the trunk's or the head's ellipsoids."""
    matrices, skeleton, inside = (
        skinning_matrices(avatar.skeleton, clip),
        avatar.skeleton,
        np.zeros(len(clip.frames), bool),
    )
    for bone in (skeleton.names.index(side + part) for side in ("left", "right") for part in ("LowerArm", "Hand")):
        for point in np.linspace(skeleton.heads[bone], skeleton.tails[bone], 5)[:4]:
            for name in TRUNK:
                local = rotations.transform(
                    np.linalg.inv(matrices[:, skeleton.names.index(name)]) @ matrices[:, bone], point
                )
                inside |= length((local - parts[name][0]) / parts[name][1]) < 1
    return inside


def keyed(avatar, name, seconds, poses, lowest=0.0):
    """With one clip through poses of {bone: (axis, degrees)} about the world's axes, its lowest point on the floor."""
    skeleton, count = avatar.skeleton, len(poses)
    clip = Clip.still(name, np.linspace(0, seconds * avatar.fps, count), len(skeleton))
    for row, pose in enumerate(poses):
        for bone_name, turns in pose.items():
            axes, matrix = skeleton.rest[skeleton.names.index(bone_name), :3, :3], np.eye(3)
            for axis, degrees in turns if isinstance(turns, list) else [turns]:
                matrix = turn(axis, degrees) @ matrix
            clip.rotations[row, skeleton.names.index(bone_name)] = rotations.from_matrix(axes.T @ matrix @ axes)
    clip = clip.at(np.arange(seconds * avatar.fps + 1))
    clip.translations[:, 0] += np.outer(lowest - skin_heights(avatar, clip), skeleton.unbind[0, :3, 2])
    return avatar.with_clips(clip)


ARMS_DOWN = {"leftUpperArm": ((0, 1, 0), 80), "rightUpperArm": ((0, 1, 0), -80)}


def walking(avatar, strides=1):
    """On the spot, at one stride a second, with hanging arms that swing."""
    poses = []
    for phase in np.linspace(0, 2 * np.pi * strides, 24 * strides + 1):
        pose = {}
        for side, sign in (("left", 1), ("right", -1)):
            thigh, knee = -22 * sign * np.sin(phase), 55 * max(0, sign * np.cos(phase))
            for part, degrees in (("UpperLeg", thigh - knee / 2), ("LowerLeg", knee), ("Foot", -thigh - knee / 2)):
                pose[side + part] = (1, 0, 0), degrees
            pose[side + "UpperArm"] = [ARMS_DOWN[side + "UpperArm"], ((1, 0, 0), -thigh)]
        poses.append(pose)
    return keyed(avatar, "Walk", strides, poses)
