"""The part of `check` that tests a file against a world."""

from collections.abc import Iterator
from pathlib import Path

from ...adapt.opaque.opacity import see_through
from ...core import files
from ...core.report import Report, listed
from ...formats import fbx
from ...formats.gltf import glb
from ...formats.gltf.terms import GLTF_ENDINGS
from ...formats.second_life import uploads
from ...model.avatar import Avatar
from ...teleport.worlds.checking import faults_of, lacking_dance_keys, lacking_face_keys
from ...teleport.worlds.definitions import World
from ..pipeline import registry
from .gltf_world import armature_faults, goes_by_roles, lacking_presets, vrm_faults

_WITHOUT_AXES = {"bvh", "x3d", "vrm", "vrma", "c3d"}
_MOST_UPLOAD_GAP_M = 0.002
_UNIT_TOLERANCE_CM = 1e-3


def check_world(source: Path, avatar: Avatar, world: World, report: Report) -> None:
    kind = registry.source_format(source).name
    is_vrm = kind == "vrm" and goes_by_roles(world)
    if is_vrm:
        faults = dict(vrm_faults(avatar, world))
    else:
        faults = dict(faults_of(avatar, world, has_axes=kind not in _WITHOUT_AXES, is_bvh=kind == "bvh"))
    if world.files.meshes_in_armature:
        faults |= dict(armature_faults(source, world))
    if kind == "fbx":
        faults |= dict(_fbx_faults(fbx.outline(files.read_bytes(source)), avatar, world))
    if world.files.second_life_skin and avatar.meshes:
        faults |= dict(_upload_faults(source, avatar))
    report.findings[world.title] = dict(faults) or {"Conventions": "all are met"}
    lacking = lacking_presets(avatar, world) if is_vrm else lacking_face_keys(avatar, world)
    if lacking and avatar.meshes:
        report.findings[world.title]["Face keys lacking"] = ", ".join(lacking)
        report.warn(f"{listed(lacking)} are missing or move nothing, so {world.title} cannot show them.")
    if avatar.shape_key_names and (still := lacking_dance_keys(avatar, world)):
        report.findings[world.title]["Dance keys lacking"] = " ".join(still)
    if world.files.vrchat_page and (clear := [avatar.materials[index].name for index in see_through(avatar)]):
        report.findings[world.title]["On Quest"] = (
            f"{listed(clear)} would be solid; teleport with --profile vrchat-mobile-good"
        )
    for topic, fault in faults.items():
        report.fail(f'"{source.name}" is not ready for {world.title}. {topic}: {fault}. Use teleport --to.')


def _upload_faults(source: Path, avatar: Avatar) -> Iterator[tuple[str, str]]:
    """For Second Life. Another kind of file is tested as the avatar that it holds."""
    if source.suffix.lower() == ".dae":
        upload = uploads.collada_upload(source)
    elif source.suffix.lower() in GLTF_ENDINGS:
        upload = uploads.gltf_upload(avatar)
        root = glb.root_of(files.read_bytes(source))
        if loose := [str(node.get("name")) for node in root["nodes"] if "mesh" in node and "skin" not in node]:
            yield "Skins", f"{listed(loose)} have none, so they would not move"
        if required := root.get("extensionsRequired"):
            yield "Extensions", f"the viewer cannot read {listed(required)}"
    else:
        return
    if upload.gap_m > _MOST_UPLOAD_GAP_M:
        yield "Skinning", f"the viewer would put vertices up to {upload.gap_m * 1000:.0f} mm from their places"
    if upload.most_joints > uploads.MOST_JOINTS:
        yield "Joints", f"a mesh lists {upload.most_joints}, and the viewer takes {uploads.MOST_JOINTS}"
    if bare := [mesh.name for mesh in avatar.meshes if not mesh.skin.weights.any(axis=1).all()]:
        yield "Weights", f"some vertices of {listed(bare)} have none"


def _fbx_faults(outline: fbx.Outline, avatar: Avatar, world: World) -> Iterator[tuple[str, str]]:
    if world.files.fbx_centimetres and abs(outline.centimetres_a_unit - 1) > _UNIT_TOLERANCE_CM:
        yield "Units", f"one unit is {outline.centimetres_a_unit:g} cm, and not 1"
    up = "Z" if world.files.fbx_z_up else "Y"
    if outline.up != up:
        yield "Up axis", f"it is {outline.up}, and not {up}"
    if moved := [name for name, is_moved in outline.top_nodes.items() if is_moved]:
        yield "Top nodes", f"{listed(moved)} are turned or scaled"
    extra_top_nodes = outline.top_nodes.keys() - {world.armature, world.root}
    if world.armature and avatar.skeleton.name in extra_top_nodes:
        yield "Root", f'"{avatar.skeleton.name}" would become a bone above it'
    if world.files.fbx_z_up and not outline.has_smoothing:
        yield "Smoothing groups", "there are none"
