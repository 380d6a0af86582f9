"""Name the motion that the viewport shows and no clip can hold."""

import re
from collections.abc import Iterator

import bpy
from bpy import types

from ...core.report import Report, listed
from ..rollback import keyed_curves
from .selection import VISIBILITY, AvatarObjects, drivers, follows_time, missing_libraries, node_trees, rig_of
from .stand_ins import instance_makers, name_of
from .takes import BONE_PATH, Take, nla_spans

_PLAIN_CYCLES = {"NONE", "REPEAT", "MIRROR"}
_LONGEST_DRIVER_CHAIN = 4


def warn_of_uncarried(objects: AvatarObjects, takes: list[Take], scene: types.Scene, report: Report) -> None:
    if not any(take.mixes_nla for take in takes) and nla_spans(objects.dependencies()):
        report.findings["Not exported"] = {"The NLA's mix of its strips": "--nla adds it as a clip"}
    takes = [take for take in takes if not take.combines]
    _warn_of_missing_bones(takes, report)
    _warn_of_motion_past_keys(takes, scene, report)
    _warn_of_looks(objects, scene, report)
    _warn_of_instances(objects, report)
    _warn_of_inheritance(objects, report)
    if sentence := missing_libraries():
        report.warn(sentence)
    if takes and scene.render.frame_map_old != scene.render.frame_map_new:
        report.warn("Time Stretching is not carried: clips play at the scene's frame rate. Scale their keys instead.")


def _warn_of_missing_bones(takes: list[Take], report: Report) -> None:
    for take in takes:
        for binding in (b for b in take.bindings if getattr(b.owner, "pose", None)):
            matches = filter(None, map(BONE_PATH.fullmatch, set(binding.paths)))
            names = {bpy.utils.unescape_identifier(match[1]) for match in matches}
            if missing := sorted(names - set(binding.owner.pose.bones.keys())):
                report.warn(f'The action "{take.name}" keys bones that the rig lacks: {listed(missing)}.')


def _warn_of_motion_past_keys(takes: list[Take], scene: types.Scene, report: Report) -> None:
    def goes_on(curve: types.FCurve) -> bool:
        modifiers = [
            m for m in curve.modifiers if not m.mute and m.type in {"CYCLES", "NOISE", "GENERATOR", "FNGENERATOR"}
        ]
        drifting = (
            not isinstance(m, types.FModifierCycles) or not {m.mode_before, m.mode_after} <= _PLAIN_CYCLES
            for m in modifiers
        )
        return any(drifting) or (curve.extrapolation == "LINEAR" and len(curve.keyframe_points) > 1)

    for take in (take for take in takes if scene.frame_start < take.start - 1 or scene.frame_end > take.end + 1):
        playing = [b for b in take.bindings if b.is_active and not b.action.use_frame_range]
        if any(goes_on(curve) for binding in playing for curve in binding.curves):
            report.warn(
                f'The action "{take.name}" goes on moving outside its keys, and its clip holds only frames '
                f"{take.start:g} to {take.end:g}. Give it a Manual Frame Range to carry more."
            )


def _warn_of_looks(objects: AvatarObjects, scene: types.Scene, report: Report) -> None:
    materials = dict.fromkeys(slot.material for mesh in objects.meshes for slot in mesh.material_slots if slot.material)
    if names := [m.name for m in materials if any(any(_changing(block)) for block in (m, *node_trees(m.node_tree)))]:
        report.warn(f"The animation of materials is not carried, so the present look stays for {listed(names)}.")
    for obj in objects.meshes:
        warps = tuple(m.path_from_id() for m in obj.modifiers if m.type == "UV_WARP" and m.show_viewport)
        if warps and any(path.startswith(warps) for path in _changing(obj)):
            report.warn(f'The animated UV Warp of "{obj.name}" is not carried, so its UVs stay as they are now.')
    for obj in (obj for obj in scene.objects if obj.type == "MESH" and obj.animation_data):
        driven = any(curve.data_path in VISIBILITY and _driver_changes(curve, 1) for curve in drivers(obj))
        if driven and (obj in objects.meshes or rig_of(obj) in objects.rigs):
            outcome = "always shown" if obj in objects.meshes else "left out"
            report.warn(f'The driven visibility of "{obj.name}" is not carried, so it is {outcome}. Key it instead.')


def _warn_of_instances(objects: AvatarObjects, report: Report) -> None:
    if found := instance_makers(objects):
        report.warn(
            f"What the geometry nodes of {listed(map(name_of, found))} make beside meshes, curves and instances is "
            "left out. Turn points and volumes into meshes."
        )


def _warn_of_inheritance(objects: AvatarObjects, report: Report) -> None:
    bones = [pose.bone for rig in objects.rigs for pose in rig.pose.bones if not pose.constraints and pose.parent]
    if names := [b.name for b in bones if b.use_deform and (not b.use_inherit_rotation or b.inherit_scale != "FULL")]:
        report.warn(
            f"The bones {listed(names)} do not inherit all of their parents' rotation and scale. The clips keep that, "
            "but in new poses they will. Set Inherit Rotation and Inherit Scale again where you pose them."
        )


def _changing(block: types.ID, depth: int = 0) -> Iterator[str]:
    """The paths that are keyed, or driven by something that changes with time."""
    yield from (curve.data_path for curve in keyed_curves(block))
    if depth < _LONGEST_DRIVER_CHAIN:
        yield from (curve.data_path for curve in drivers(block) if _driver_changes(curve, depth + 1))


def _driver_changes(curve: types.FCurve, depth: int) -> bool:
    for variable in curve.driver.variables:
        for target in (target for target in variable.targets if target.id):
            read = re.sub(r"(\[\d+\]|\.[xyzw])$", "", target.data_path)
            if any(variable.type != "SINGLE_PROP" or path == read for path in _changing(target.id, depth)):
                return True
    return follows_time(curve)
