"""Name the motion that the viewport shows and no clip can hold."""

import bpy
from bpy import types

from ...core.report import Report, listed
from .selection import AvatarObjects, changing_paths, missing_libraries, node_trees
from .stand_ins import instance_makers, name_of
from .takes import BONE_PATH, Take, nla_spans

_PLAIN_CYCLES = {"NONE", "REPEAT", "MIRROR"}
_ENDLESS_MODIFIERS = {"NOISE", "GENERATOR", "FNGENERATOR"}


def warn_of_uncarried(objects: AvatarObjects, takes: list[Take], scene: types.Scene, report: Report) -> None:
    if not any(take.mixes_nla for take in takes) and nla_spans(objects.dependencies()):
        report.findings["Not exported"] = {"The NLA's mix of its strips": "--nla adds it as a clip"}
    takes = [take for take in takes if not take.combines]
    _warn_of_missing_bones(takes, report)
    _warn_of_motion_past_keys(takes, scene, report)
    _warn_of_animated_materials(objects, report)
    _warn_of_uv_warps(objects, report)
    _warn_of_instances(objects, report)
    if sentence := missing_libraries():
        report.warn(sentence)
    if takes and scene.render.frame_map_old != scene.render.frame_map_new:
        report.warn("Time Stretching is not carried: clips play at the scene's frame rate. Scale their keys instead.")


def _warn_of_missing_bones(takes: list[Take], report: Report) -> None:
    for take in takes:
        for binding in take.bindings:
            if not getattr(binding.owner, "pose", None):
                continue
            matches = map(BONE_PATH.fullmatch, set(binding.paths))
            keyed = {bpy.utils.unescape_identifier(match["bone"]) for match in matches if match}
            missing = sorted(keyed - set(binding.owner.pose.bones.keys()))
            if missing:
                report.warn(f'The action "{take.name}" keys bones that the rig lacks: {listed(missing)}.')


def _warn_of_motion_past_keys(takes: list[Take], scene: types.Scene, report: Report) -> None:
    for take in takes:
        is_scene_longer = scene.frame_start < take.start - 1 or scene.frame_end > take.end + 1
        if not is_scene_longer:
            continue
        playing = [binding for binding in take.bindings if binding.is_active and not binding.action.use_frame_range]
        if any(_moves_past_keys(curve) for binding in playing for curve in binding.curves):
            report.warn(
                f'The action "{take.name}" goes on moving outside its keys, and its clip holds only frames '
                f"{take.start:g} to {take.end:g}. Give it a Manual Frame Range to carry more."
            )


def _moves_past_keys(curve: types.FCurve) -> bool:
    """Whether it does more there than hold or repeat."""
    for modifier in curve.modifiers:
        if modifier.mute:
            continue
        if modifier.type in _ENDLESS_MODIFIERS:
            return True
        if isinstance(modifier, types.FModifierCycles) and {modifier.mode_before, modifier.mode_after} - _PLAIN_CYCLES:
            return True
    return curve.extrapolation == "LINEAR" and len(curve.keyframe_points) > 1


def _warn_of_animated_materials(objects: AvatarObjects, report: Report) -> None:
    names = [material.name for material in objects.materials if _is_animated(material)]
    if names:
        report.warn(f"The animation of materials is not carried, so the present look stays for {listed(names)}.")


def _is_animated(material: types.Material) -> bool:
    return any(any(changing_paths(block)) for block in (material, *node_trees(material.node_tree)))


def _warn_of_uv_warps(objects: AvatarObjects, report: Report) -> None:
    for obj in objects.meshes:
        warps = [modifier for modifier in obj.modifiers if modifier.type == "UV_WARP" and modifier.show_viewport]
        warp_paths = tuple(warp.path_from_id() for warp in warps)
        if warps and any(path.startswith(warp_paths) for path in changing_paths(obj)):
            report.warn(f'The animated UV Warp of "{obj.name}" is not carried, so its UVs stay as they are now.')


def _warn_of_instances(objects: AvatarObjects, report: Report) -> None:
    if found := instance_makers(objects):
        report.warn(
            f"What the geometry nodes of {listed(map(name_of, found))} make beside meshes, curves and instances is "
            "left out. Turn points and volumes into meshes."
        )
