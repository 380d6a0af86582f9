"""Strip the corpus's rigs and rig them again: joints against the artist's, and weights against Blender's automatic."""

import json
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
from avatar_addon.humanoid.plans import FOUR_LEGS, FOUR_LIMBS, HUMANOID, BodyPlan
from avatar_addon.humanoid.recognition.any_plan import require_figure
from avatar_addon.humanoid.recognition.figure import Figure
from avatar_addon.humanoid.roles import LIMBS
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
    *("RobotExpressive.blend", "Fox.glb"),
)
BUILDS = json.loads(Path(__file__).with_name("builds.json").read_text(encoding="utf-8"))
"""More avatars, of unlike builds."""
BUILDS_FOLDER = corpus.PROJECT / "build" / "corpus"
ANIMALS_WALK = BUILDS_FOLDER / "builds" / "Mesh2Motion_Fox.glb"
POSES = 8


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


def walk_error_mm(artists: Figure, other: Avatar, skinning: Array) -> float:
    """The RMS over the vertices. Each bone moves as the artist's of the same role, or else as the bone above it."""
    bones: list[int] = []
    for name, parent in zip(other.skeleton.names, other.skeleton.parents, strict=True):
        bones.append(artists.roles.get(name, bones[parent] if parent >= 0 else artists.roles["hips"]))
    pairs = list(zip(artists.avatar.meshes, other.meshes, strict=True))
    gaps = [length(pose(a, matrices) - pose(b, matrices[bones])) for matrices in skinning for a, b in pairs]
    return float(np.sqrt(np.mean(np.concatenate(gaps) ** 2)) / artists.avatar.mm)


def print_figures(path: Path, walks: dict[BodyPlan, Avatar]) -> None:
    source = steps.run(open_source(path, Settings(clips=()), Report()))
    source = edits.transform(source, require_figure(source).axes.T, 1.0, np.zeros(3))
    artists = require_figure(source)
    began = time.perf_counter()
    rigged = rig(source, {})
    seconds = time.perf_counter() - began

    limbs = LIMBS if artists.plan is HUMANOID else FOUR_LIMBS
    gaps = [length(rigged.found.joints[role] - artists.at(role)) for role in limbs]
    joint_error = np.mean(gaps) / np.ptp(source.bounds[:, 2])
    (clip,) = retarget(walks[artists.plan], source, Report(), in_place=True, by_skin=False)
    skinning = skinning_matrices(source.skeleton, clip.take(spread(len(clip.frames), POSES + 1)[1:]))
    ours, blenders = (
        walk_error_mm(artists, each, skinning) for each in (rigged.avatar, with_blenders_weights(rigged.avatar))
    )
    print_row(path.stem, f"{seconds:.1f}", f"{joint_error:.1%}", f"{ours:.0f}", f"{blenders:.0f}", len(rigged.doubts))


def main() -> None:
    corpus.fetch()
    corpus.fetch(BUILDS_FOLDER, BUILDS)
    walks = {
        HUMANOID: steps.run(open_source(MOTION / "02_01.bvh", Settings(), Report())),
        FOUR_LEGS: steps.run(open_source(ANIMALS_WALK, Settings(clips=("Walk",)), Report())),
    }
    paths = {name: AVATARS / name for name in NAMES}
    paths |= {Path(entry["file"]).name: BUILDS_FOLDER / entry["file"] for entry in BUILDS}
    print_row("Avatar", "Seconds", "Limb joints", "Walk (mm)", "Blender's (mm)", "Doubtful joints", head=True)
    for name in measuring.chosen(tuple(paths)):
        print_figures(paths[name], walks)


if __name__ == "__main__":
    main()
    sys.stdout.flush()
    os._exit(0)  # Blender's module can hang while Python shuts down
