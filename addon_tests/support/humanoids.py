"""Humanoids of many builds, made of one box for each bone."""

from dataclasses import replace

import numpy as np

from addon_tests.support.avatars import mesh_of
from avatar_addon.geometry import rotations
from avatar_addon.geometry.arrays import length, unit
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.clip import Clip
from avatar_addon.model.components.humanoid_map import HumanoidMap
from avatar_addon.model.mesh import Skin
from avatar_addon.model.posing import skinning_matrices
from avatar_addon.model.skeleton import Skeleton, parents_first

_CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (0, 1) for z in (-1, 1)])
_FACES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
_KNUCKLES = {"Index": -0.03, "Middle": -0.01, "Ring": 0.01, "Little": 0.03}


def turn(axis, degrees):
    return rotations.to_matrix(rotations.from_vector(np.radians(degrees) * np.array(axis, float)))


def figure(
    *, thigh=0.42, shin=0.42, foot=0.13, hips=0.09, arms_down=0, spine=3, fingers=False, twist=False, rolls=False
):
    """It faces -Y, with its soles at 0. Each bone is named after its role, if it has one."""
    waist = 0.08 + thigh + shin
    levels = waist + np.linspace(0.08, 0.5, spine + 1)
    names = (
        ["spine", "chest", "upperChest"][:spine]
        if spine <= 3
        else ["spine", *"abcdef"[: spine - 3], "chest", "upperChest"]
    )
    bones = {"hips": (None, (0, 0, waist + 0.02), (0, 0, levels[0]))}

    def chain(parent, names, points):
        for name, head, tail in zip(names, points, points[1:], strict=False):
            bones[name], parent = (parent, head, tail), name

    chain("hips", [*names, "neck", "head"], [(0, 0, z) for z in (*levels, waist + 0.6, waist + 0.82)])
    for side, sign in (("left", 1), ("right", -1)):
        shoulder, lean = np.array([0.17 * sign, 0, waist + 0.46]), turn((0, sign, 0), arms_down)

        def arm(out, back=0.0, shoulder=shoulder, lean=lean, sign=sign):
            return shoulder + lean @ (out * sign, back, 0)

        parts = ["Shoulder", "UpperArm", "LowerArm", *["Twist"] * twist, "Hand"]
        joints = [shoulder * (0.15, 1, 1), *map(arm, [0, 0.28, *[0.41] * twist, 0.54, 0.63])]
        chain(names[-1], [side + part for part in parts], joints)
        for finger, back in _KNUCKLES.items() if fingers else ():
            parts = [side + finger + part for part in ("Proximal", "Intermediate", "Distal")]
            chain(side + "Hand", parts, [arm(out, back) for out in (0.63, 0.67, 0.695, 0.715)])
        if fingers:
            parts = [side + "Thumb" + part for part in ("Metacarpal", "Proximal", "Distal")]
            chain(side + "Hand", parts, [arm(0.565 + 0.025 * step, -0.03 - 0.02 * step) for step in range(4)])
        joints = [(0, waist), (-0.005, 0.08 + shin), (0, 0.08), (-foot, 0.02), (-foot - 0.06, 0.02)]
        chain(
            "hips",
            [side + part for part in ("UpperLeg", "LowerLeg", "Foot", "Toes")],
            [(hips * sign, *j) for j in joints],
        )
    return assembled(bones, rolls)


def assembled(bones, rolls=False):
    """From each bone's parent, head and tail, by name."""
    names = list(bones)
    names = [names[i] for i in parents_first([names.index(b[0]) if b[0] else -1 for b in bones.values()])]
    parents = np.array([names.index(bones[name][0]) if bones[name][0] else -1 for name in names])
    heads, tails = (np.array([bones[name][end] for name in names], float) for end in (1, 2))
    axes = rotations.to_matrix(rotations.between(np.array([0.0, 1, 0]), tails - heads))
    spans = length(tails - heads)
    boxes = heads[:, None] + np.einsum(
        "bij,bcj->bci", axes, _CORNERS * np.column_stack([0 * spans + 0.02, spans, 0 * spans + 0.02])[:, None]
    )
    for bone in (bone for bone, name in enumerate(names) if name.endswith("Foot")):
        boxes[bone] = (
            heads[bone]
            + (_CORNERS * (0.04, 1, 0.04) - (0, 0, 0.04)) * (1, tails[bone, 1] - heads[bone, 1] - 0.04, 1)
            + (0, 0.04, 0)
        )
    skin = Skin(np.arange(len(names)).repeat(8)[:, None], np.ones((8 * len(names), 1)))
    mesh = mesh_of(boxes.reshape(-1, 3), (_FACES + 8 * np.arange(len(names))[:, None, None]).reshape(-1, 4), skin=skin)
    if rolls:
        axes = axes @ rotations.to_matrix(
            rotations.from_vector(np.random.default_rng(3).normal(size=(len(names), 3)) * (0, 2, 0))
        )
    return Avatar(
        "Figure", Skeleton("Rig", tuple(names), parents, rotations.affine(axes, heads), spans), (mesh,), fps=30.0
    )


def bones_of(avatar):
    """What `assembled` takes."""
    original = avatar.skeleton
    return {
        name: (original.names[parent] if parent >= 0 else None, head, tail)
        for name, parent, head, tail in zip(
            original.names, original.parents, original.heads, original.tails, strict=True
        )
    }


def with_loose_feet(avatar):
    """They hang from a root, as in rigs that are made for IK."""
    bones = {"root": (None, (0, 0, 0), (0, 0.2, 0))} | bones_of(avatar)
    bones |= {name: ("root", *bones[name][1:]) for name in ("hips", "leftFoot", "rightFoot")}
    return assembled({name: bone for name, bone in bones.items() if not name.endswith("Toes")})


def renamed(avatar, name_for):
    names = tuple(name_for(name, index) for index, name in enumerate(avatar.skeleton.names))
    return replace(avatar, skeleton=replace(avatar.skeleton, names=names)).with_components(HumanoidMap())


def nameless(avatar):
    return renamed(avatar, lambda _, index: f"n{index}")


def bare(avatar):
    return replace(avatar, meshes=(), materials=(), images=())


def posed(avatar, name="Pose", frames=7, **turns):
    """With one clip that goes from rest to these (axis, degrees) turns, about the world's axes at rest."""
    clip = Clip.still(name, np.arange(frames) + 1.0, len(avatar.skeleton))
    for bone, (axis, degrees) in ((avatar.skeleton.names.index(name), turn) for name, turn in turns.items()):
        local_axis = unit(np.array(axis, float)) @ avatar.skeleton.rest[bone, :3, :3]
        clip.rotations[:, bone] = rotations.from_vector(
            np.outer(np.radians(np.linspace(0, degrees, frames)), local_axis)
        )
    return avatar.with_clips(clip)


def joints(avatar, clip):
    """(F, 3) for each bone, by name."""
    heads = rotations.transform(skinning_matrices(avatar.skeleton, clip), avatar.skeleton.heads)
    return dict(zip(avatar.skeleton.names, heads.swapaxes(0, 1), strict=True))


def turns_of(avatar, clip):
    """(F, 3, 3) each bone's turn from rest in the world, by name."""
    matrices = skinning_matrices(avatar.skeleton, clip)[..., :3, :3]
    return dict(zip(avatar.skeleton.names, matrices.swapaxes(0, 1), strict=True))


def degrees_between(a, b):
    """Of two rotations."""
    return np.degrees(length(rotations.to_vector(rotations.from_matrix(np.swapaxes(a, -1, -2) @ b))))
