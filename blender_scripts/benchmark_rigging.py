"""Strip the corpus's rigs and rig them again: joints against the artist's, and weights against Blender's automatic."""

import os
import sys
import time
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np

from avatar_addon.animation.retarget.retargeting import retarget
from avatar_addon.blender.saving import separate_scene
from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.create.rigging.rigging import rig
from avatar_addon.geometry.arrays import Array, length, spread
from avatar_addon.humanoid.measuring import height_of
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.humanoid.roles import LIMBS, is_finger, parent_among
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.model import edits
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.mesh import Skin
from avatar_addon.model.posing import pose, skinning_matrices
from blender_scripts import corpus, measuring
from blender_scripts.measuring import AVATARS, MOTION, print_row

NAMES = (
    *("CesiumMan.glb", "Godot_Mannequiny.glb", "Quaternius_Female.glb", "Rocketbox_Female_Adult_01_facial.fbx"),
    *("Sintel.glb", "VALID_Asian_F_2_Casual.glb", "HumanMale_VRM1.vrm", "Godette_VRM0.vrm", "KayKit_Knight.glb"),
    "RobotExpressive.blend",
)


def with_blenders_weights(avatar: Avatar) -> Avatar:
    bare = tuple(replace(mesh, skin=Skin.none(len(mesh.positions)), shape_keys=()) for mesh in avatar.meshes)
    with separate_scene(replace(avatar, meshes=bare), [], discard_scene=True) as built:
        bpy.ops.object.parent_set(type="ARMATURE_AUTO")
        skins = []
        for obj in built.objects.meshes:
            bones = [avatar.skeleton.names.index(group.name) for group in obj.vertex_groups]
            vertices = obj.data.vertices  # type: ignore[union-attr]
            rows = np.array([(v.index, bones[g.group], g.weight) for v in vertices for g in v.groups]).reshape(-1, 3)
            skins.append(Skin.from_entries(len(vertices), rows[:, 0].astype(int), rows[:, 1].astype(int), rows[:, 2]))
    return replace(avatar, meshes=tuple(replace(m, skin=s) for m, s in zip(avatar.meshes, skins, strict=True)))


def walk_error_mm(artists: Avatar, other: Avatar, skinning: Array) -> float:
    """The RMS over the vertices, with each bone moving as the artist's of the same role."""
    roles = require_humanoid(artists).roles
    bones = [roles[name if name in roles else parent_among(name, roles) or "hips"] for name in other.skeleton.names]
    pairs = list(zip(artists.meshes, other.meshes, strict=True))
    gaps = [length(pose(a, matrices) - pose(b, matrices[bones])) for matrices in skinning for a, b in pairs]
    return float(np.sqrt(np.mean(np.concatenate(gaps) ** 2)) / artists.mm)


def row(path: Path, walk: Avatar) -> None:
    source = steps.run(open_source(path, Settings(clips=()), Report()))
    source = edits.transform(source, require_humanoid(source).axes.T, 1.0, np.zeros(3))
    humanoid, began = require_humanoid(source), time.perf_counter()
    rigged, seconds = rig(source, {})[0], time.perf_counter() - began
    gaps = [length(require_humanoid(rigged).at(role) - humanoid.at(role)) for role in LIMBS]
    (clip,) = retarget(walk, source, Report(), in_place=True, by_skin=False)
    skinning = skinning_matrices(source.skeleton, clip.take(spread(len(clip.frames), 9)[1:]))
    errors = (f"{walk_error_mm(source, each, skinning):.1f}" for each in (rigged, with_blenders_weights(rigged)))
    joints, fingers = np.mean(gaps) / height_of(source, humanoid), sum(map(is_finger, rigged.skeleton.names)) // 3
    print_row(
        path.stem.partition("_F")[0], f"{source.triangle_count:,}", f"{seconds:.1f}", f"{joints:.1%}", fingers, *errors
    )


if __name__ == "__main__":
    corpus.fetch()
    clips = steps.run(open_source(MOTION / "02_01.bvh", Settings(), Report()))
    print_row("Avatar", "Triangles", "Seconds", "Limb joints", "Fingers", "Walk (mm)", "Blender's (mm)", head=True)
    for name in measuring.chosen(NAMES):
        row(AVATARS / name, clips)
    sys.stdout.flush()
    os._exit(0)  # Blender's module can hang while Python shuts down
