"""Write .blend, .glb and .fbx files with Blender's own exporters, from a scene that exists only meanwhile."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import bpy
import numpy as np

from ..model import steps
from ..model.avatar import Avatar
from ..model.curves import Keys
from ..model.errors import AvaportError
from ..model.material import EXTENSIONS
from . import versions
from .borrowing import Loan, keep_unkeyed_edits, leave_edit_mode
from .build_clips import set_keys, stash
from .building import Built, build_avatar, select_only
from .loading import empty_scene, need_addon, reason_of, set_frame_rate
from .takes import Binding

_BARELY_SIMPLIFIED = 0.001


@contextmanager
def own_scene(avatar: Avatar, keys: list[Keys], *, alone: bool, slerp_handles: bool = True) -> Iterator[Built]:
    """The avatar in a scene of its own, under its exact names. `alone` says that the open file may be discarded."""
    with Loan() as loan:
        if alone:
            empty_scene()
            scene = bpy.context.scene
        else:
            leave_edit_mode(loan)
            _free_names(avatar, loan)
            scene = loan.temporary(bpy.data.scenes, bpy.data.scenes.new(avatar.name))
            window = bpy.context.window or bpy.context.window_manager.windows[0]
            keep_unkeyed_edits(loan)
            loan.callback(setattr, window, "view_layer", window.view_layer)
            loan.set(window, "scene", scene)
            loan.enter_context(bpy.context.temp_override(window=window, scene=scene, view_layer=scene.view_layers[0]))
        set_frame_rate(avatar.fps)
        built = steps.run(build_avatar(avatar, keys, scene.collection, slerp_handles=slerp_handles))
        loan.callback(built.remove)
        select_only(built)
        if built.takes:
            scene.frame_start, scene.frame_end = round(built.takes[0].start), round(built.takes[0].end)
            scene.frame_set(scene.frame_start)
        yield built


def _free_names(avatar: Avatar, loan: Loan) -> None:
    things = [avatar.name, avatar.skeleton.name, *(mesh.name for mesh in avatar.meshes)]
    wanted = dict.fromkeys(("scenes", "collections", "objects", "meshes", "armatures"), things)
    wanted["actions"] = [name for clip in avatar.clips for name in (clip.name, *(own.name for own in clip.companions))]
    wanted |= {kind: [each.name for each in getattr(avatar, kind)] for kind in ("materials", "images")}
    for kind, names in wanted.items():
        for block in [block for block in getattr(bpy.data, kind) if block.name in names and not block.library]:
            loan.set(block, "name", "Avaport set aside")


def save(avatar: Avatar, keys: list[Keys], path: Path, *, alone: bool) -> None:
    suffix = path.suffix.lower()
    try:
        with own_scene(avatar, keys, alone=alone, slerp_handles=suffix != ".glb") as built:
            if suffix == ".glb":
                _save_gltf(avatar, built, path)
            elif suffix == ".fbx":
                _save_fbx(avatar, built, path)
            elif alone:
                bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, compress=True, relative_remap=False)
            else:
                bpy.data.libraries.write(str(path), {bpy.context.scene}, compress=True)
    except RuntimeError as error:
        raise AvaportError(f'Blender cannot write "{path.name}" ({reason_of(error)}); check the disk.') from error


def _save_gltf(avatar: Avatar, built: Built, path: Path) -> None:
    need_addon("io_scene_gltf2")
    _at_rest(avatar, built)
    versions.call(
        bpy.ops.export_scene.gltf,
        filepath=str(path),
        export_format="GLB",
        use_active_scene=True,
        export_copyright="; ".join(
            text if term == "copyright" else f"{term}: {text}" for term, text in avatar.credits.items()
        ),
        export_force_sampling=False,
        export_anim_single_armature=False,
        export_merge_animation="ACTION",
        export_all_influences=True,
        export_tangents=False,
        use_mesh_edges=True,
        use_mesh_vertices=True,
    )


def _at_rest(avatar: Avatar, built: Built) -> None:
    for binding in built.takes[0].bindings if built.takes else ():
        binding.owner.animation_data.action = None
    for bone in (bone for rig in built.cast.rigs for bone in rig.pose.bones):
        bone.matrix_basis.identity()
    for mesh, thing in zip(avatar.meshes, built.cast.meshes, strict=True):
        for index, key in enumerate(mesh.shape_keys, 1):
            thing.data.shape_keys.key_blocks[index].value = key.value
    bpy.context.view_layer.update()


def _save_fbx(avatar: Avatar, built: Built, path: Path) -> None:
    need_addon("io_scene_fbx")
    _at_rest(avatar, built)
    _drive_keys_from_lead(avatar, built)
    for track in built.cast.lead.animation_data.nla_tracks if built.cast.lead.animation_data else ():
        track.mute = False
    images = [block for block in built.blocks if block.id_type == "IMAGE"]
    for index, (block, image) in enumerate(zip(images, avatar.images, strict=True)):
        block.filepath_raw = f"//{index}_{bpy.path.clean_name(Path(image.name).stem)}{EXTENSIONS[image.mime]}"
    versions.call(
        bpy.ops.export_scene.fbx,
        filepath=str(path),
        add_leaf_bones=False,
        use_mesh_modifiers=False,
        apply_scale_options="FBX_SCALE_UNITS",
        path_mode="COPY",
        embed_textures=True,
        bake_anim=bool(built.takes),
        bake_anim_use_all_actions=False,
        bake_anim_simplify_factor=_BARELY_SIMPLIFIED,
    )


def _drive_keys_from_lead(avatar: Avatar, built: Built) -> None:
    """The FBX exporter plays only objects' strips. So each key gets a property there, which drives it."""
    lead, drivers = built.cast.lead, dict[tuple[str, str], tuple[str, float]]()
    moved = {(track.mesh, track.key) for clip in avatar.clips for track in clip.shapes}
    for mesh, thing in zip(avatar.meshes, built.cast.meshes, strict=True):
        for index, key in enumerate(mesh.shape_keys, 1):
            if (mesh.name, key.name) in moved:
                name = f"key {len(drivers)}"
                lead[name], drivers[mesh.name, key.name] = float(key.value), (f'["{name}"]', key.value)
                driver = thing.data.shape_keys.key_blocks[index].driver_add("value").driver
                driver.type, target = "SUM", driver.variables.new().targets[0]
                target.id, target.data_path = lead, f'["{name}"]'
    for clip, take in zip(avatar.clips, built.takes, strict=True) if drivers else ():
        body = next((binding for binding in take.bindings if binding.owner == lead), None)
        action = body.action if body else built.add(bpy.data.actions.new(clip.name))
        slot, curves = versions.channels(action, lead)
        tracks = {(track.mesh, track.key): track.values for track in clip.shapes}
        for channel, (path, resting) in drivers.items():
            values = tracks.get(channel, np.full(len(clip.frames), resting))
            set_keys([versions.new_curve(curves, path, 0)], clip.frames, values[:, None])
        if not body:
            stash(Binding(lead, action, slot), clip.name)
