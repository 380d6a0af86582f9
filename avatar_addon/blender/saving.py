"""Write .blend and .fbx files with Blender's own exporters, from a scene that exists only meanwhile."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeAlias

import bpy
import numpy as np
from bpy import types

from ..animation.keys import Keys
from ..core import steps
from ..core.paths import portable_stem
from ..formats import fbx, wholeness
from ..geometry import rotations
from ..model import edits
from ..model.avatar import Avatar
from ..model.clip import Clip
from ..model.components.conventions import Conventions
from ..model.components.inheritance import Inheritance
from ..model.material import EXTENSIONS
from . import compat
from .build.building import Built, build_avatar, select_only
from .build.clips import set_keys, stash
from .failures import explained
from .loading import empty_scene, need_addon, set_frame_rate
from .read.takes import Binding, Take
from .rollback import Rollback, keep_unkeyed_edits, leave_edit_mode

_BARELY_SIMPLIFIED = 0.001
"""The FBX exporter's factor for dropping keys. Its default is 1."""
_FOLDER_FIELD_BYTES = 1000
"""Enough to overwrite the folder that a file browser shows."""
_KEY_PROPERTY = "key "
_IDLE_FRAMES = 10
_CENTIMETRES_PER_METRE = 100


class _KeyProperty(NamedTuple):
    """A custom property of the leading object that drives a shape key."""

    path: str
    rest_value: float


_KeyProperties: TypeAlias = dict[tuple[str, str], _KeyProperty]
"""By the names of the mesh and the shape key."""


@contextmanager
def separate_scene(avatar: Avatar, keys: list[Keys], *, discard_scene: bool) -> Iterator[Built]:
    """The avatar in a scene of its own, with its exact names. `discard_scene` lets it empty the open file."""
    with Rollback() as rollback:
        if discard_scene:
            empty_scene()
            scene = bpy.context.scene
        else:
            scene = _enter_new_scene(avatar, rollback)
        set_frame_rate(avatar.fps)
        built = steps.run(build_avatar(avatar, keys, scene.collection))
        rollback.callback(built.remove)
        select_only(built)
        if built.takes:
            scene.frame_start = round(built.takes[0].start)
            scene.frame_end = round(built.takes[0].end)
            scene.frame_set(scene.frame_start)
        yield built


def _enter_new_scene(avatar: Avatar, rollback: Rollback) -> types.Scene:
    """Make an empty scene the current one, beside the artist's."""
    leave_edit_mode(rollback)
    _free_names(avatar, rollback)
    scene = rollback.temporary(bpy.data.scenes, bpy.data.scenes.new(avatar.name))
    window = bpy.context.window or bpy.context.window_manager.windows[0]
    keep_unkeyed_edits(rollback)
    rollback.callback(setattr, window, "view_layer", window.view_layer)
    rollback.set(window, "scene", scene)
    rollback.enter_context(bpy.context.temp_override(window=window, scene=scene, view_layer=scene.view_layers[0]))
    return scene


def _free_names(avatar: Avatar, rollback: Rollback) -> None:
    """Rename the artist's data-blocks that have the avatar's names, or Blender would number the avatar's."""
    object_names = [avatar.name, avatar.skeleton.name, *(mesh.name for mesh in avatar.meshes)]
    action_names = []
    for clip in avatar.clips:
        action_names.append(clip.name)
        action_names += [action.name for action in clip.face_actions]
    wanted = {
        "scenes": object_names,
        "collections": object_names,
        "objects": object_names,
        "meshes": object_names,
        "armatures": object_names,
        "actions": action_names,
        "materials": [material.name for material in avatar.materials],
        "images": [image.name for image in avatar.images],
    }
    for kind, names in wanted.items():
        in_the_way = [block for block in getattr(bpy.data, kind) if block.name in names and not block.library]
        for block in in_the_way:
            rollback.set(block, "name", "Avaport set aside")


@contextmanager
def _temporary_file(ending: str) -> Iterator[Path]:
    """Blender gets a short path of no interest, since it records paths in its files and fails on long ones."""
    with (
        tempfile.TemporaryDirectory() as folder,
        explained(f"Blender cannot write a {ending} file", "check the disk of the temporary folder"),
    ):
        yield Path(folder, f"avatar{ending}")


def encode_blend(avatar: Avatar, keys: list[Keys], discard_scene: bool) -> bytes:
    """A rig that came in another unit gets it back, and its root's pose brings it to metres."""
    root = edits.root_unit_of(avatar)
    avatar = edits.under_root_unit(avatar, root)
    with separate_scene(avatar, keys, discard_scene=discard_scene) as built:
        if root.scale != 1:
            bone = built.objects.lead.pose.bones[built.bones[0]]
            bone.scale = root.scale, root.scale, root.scale
            bone.location = edits.root_shift(avatar, root).tolist()
        return blend_bytes(only=None if discard_scene else bpy.context.scene)


def blend_bytes(only: types.Scene | None = None) -> bytes:
    """One scene of the open file, or else all of a file that is ours to change."""
    with _temporary_file(".blend") as path:
        if only:
            bpy.data.libraries.write(str(path), {only}, compress=True)
        else:
            _forget_browsed_folders()
            bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, compress=True, relative_remap=False)
        data = path.read_bytes() if path.is_file() else b""
    wholeness.require_whole(wholeness.blend_is_whole(data), "the .blend file")
    return data


def _forget_browsed_folders() -> None:
    """The file browsers of Blender's own workspaces start in the user's home, and a .blend stores where they are."""
    areas = [area for screen in bpy.data.screens for area in screen.areas]
    for area in areas:
        for space in area.spaces:
            if isinstance(space, types.SpaceFileBrowser) and space.params:
                space.params.directory = b"_" * _FOLDER_FIELD_BYTES  # what lies behind a shorter text is saved too
                space.params.directory = b"//"


def encode_fbx(avatar: Avatar, keys: list[Keys], discard_scene: bool) -> bytes:
    """The avatar is turned and scaled beforehand, since Blender would leave that to the file's top nodes."""
    wanted = avatar.component(Conventions)
    rotation = np.eye(3) if wanted.fbx_z_up else rotations.Z_TO_Y_UP
    scale = _CENTIMETRES_PER_METRE if wanted.fbx_centimetres else 1
    avatar = edits.transform(avatar, rotation, scale, np.zeros(3))
    avatar = avatar.with_components(Inheritance())  # the exporter states that every bone inherits
    with _temporary_file(".fbx") as path, separate_scene(avatar, keys, discard_scene=discard_scene) as built:
        bpy.context.scene.unit_settings.scale_length = 1 / scale
        _save_fbx(avatar, built, path)
        return fbx.without_folders(path.read_bytes())


@contextmanager
def _resting_between_takes(built: Built) -> Iterator[None]:
    """The exporter leaves the rig as its last take does, and states that as the nodes' own pose.

    Godot then drops a track that stays there, and Unity shows the avatar so. The exporter returns to the scene's frame
    in the end, so that is put where no take plays, and the rig is reset there.
    """
    animation = built.objects.lead.animation_data
    strips = [strip for track in animation.nla_tracks for strip in track.strips] if animation else []
    for strip in strips:
        strip.extrapolation = "NOTHING"
    resting_keys = {name: value for name, value in built.objects.lead.items() if name.startswith(_KEY_PROPERTY)}
    scene = bpy.context.scene
    idle_frame = int(max((strip.frame_end for strip in strips), default=0)) + _IDLE_FRAMES
    scene.frame_current = idle_frame

    def rest(*_scene_and_graph: object) -> None:
        if scene.frame_current == idle_frame:
            _reset_bones(built)
            for name, value in resting_keys.items():
                built.objects.lead[name] = value

    bpy.app.handlers.frame_change_pre.append(rest)
    try:
        yield
    finally:
        bpy.app.handlers.frame_change_pre.remove(rest)


def _reset_bones(built: Built) -> None:
    for rig in built.objects.rigs:
        for bone in rig.pose.bones:
            bone.matrix_basis.identity()


def _put_at_rest(avatar: Avatar, built: Built) -> None:
    if built.takes:
        for binding in built.takes[0].bindings:
            binding.owner.animation_data.action = None
    _reset_bones(built)
    for _mesh, key, block in built.shape_keys(avatar):
        block.value = key.value
    bpy.context.view_layer.update()


def _save_fbx(avatar: Avatar, built: Built, path: Path) -> None:
    need_addon("io_scene_fbx")
    _put_at_rest(avatar, built)
    _drive_keys_from_lead(avatar, built)
    if animation := built.objects.lead.animation_data:
        for track in animation.nla_tracks:
            track.mute = False
    _number_image_files(avatar, built)
    is_z_up = avatar.component(Conventions).fbx_z_up
    with _resting_between_takes(built):
        compat.call(
            bpy.ops.export_scene.fbx,
            filepath=str(path),
            add_leaf_bones=False,
            use_space_transform=False,
            axis_up="Z" if is_z_up else "Y",
            axis_forward="Y" if is_z_up else "-Z",
            mesh_smooth_type="FACE",
            use_mesh_modifiers=False,
            apply_scale_options="FBX_SCALE_UNITS",
            path_mode="COPY",
            embed_textures=True,
            bake_anim=bool(built.takes),
            bake_anim_use_all_actions=False,
            bake_anim_simplify_factor=_BARELY_SIMPLIFIED,
        )


def _number_image_files(avatar: Avatar, built: Built) -> None:
    """Give each embedded image a file name of its own."""
    blocks = [block for block in built.blocks if isinstance(block, types.Image)]
    for index, image in enumerate(avatar.images):  # a thumbnail's block comes after theirs
        stem = portable_stem(Path(image.name).stem)
        blocks[index].filepath_raw = f"//{index}_{stem}{EXTENSIONS[image.mime]}"


def _drive_keys_from_lead(avatar: Avatar, built: Built) -> None:
    """The FBX exporter plays only objects' strips. So each key gets a property there, which drives it."""
    properties = _add_key_drivers(avatar, built)
    if properties:
        for clip, take in zip(avatar.clips, built.takes, strict=True):
            _animate_key_properties(built, clip, take, properties)


def _add_key_drivers(avatar: Avatar, built: Built) -> _KeyProperties:
    """For the shape keys that any clip moves."""
    lead = built.objects.lead
    moved = {(track.mesh, track.key) for clip in avatar.clips for track in clip.shapes}
    properties: _KeyProperties = {}
    for mesh, key, block in built.shape_keys(avatar):
        if (mesh.name, key.name) not in moved:
            continue
        name = f"{_KEY_PROPERTY}{len(properties)}"
        path = f'["{name}"]'
        lead[name] = float(key.value)
        properties[mesh.name, key.name] = _KeyProperty(path, key.value)
        driver = block.driver_add("value").driver
        target = driver.variables.new().targets[0]
        driver.type = "SUM"
        target.id = lead
        target.data_path = path
    return properties


def _animate_key_properties(built: Built, clip: Clip, take: Take, properties: _KeyProperties) -> None:
    """Add their curves to the leading object's action for a clip, which is made if there is none."""
    lead = built.objects.lead
    body = next((binding for binding in take.bindings if binding.owner == lead), None)
    action = body.action if body else built.add(bpy.data.actions.new(clip.name))
    slot, curves = compat.channels(action, lead)
    tracks = {(track.mesh, track.key): track.values for track in clip.shapes}
    for key_name, (path, rest_value) in properties.items():
        values = tracks.get(key_name, np.full(len(clip.frames), rest_value))
        set_keys([compat.new_curve(curves, path, 0)], clip.frames, values[:, None])
    if not body:
        stash(Binding(lead, action, slot), clip.name)
