"""Open other programs' files with Blender's own importers. This replaces the open scene."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import addon_utils
import bpy
from bpy import types

from ..core import paths
from ..core.errors import AvaportError
from . import compat
from .failures import explained
from .read.evaluator import floats
from .read.takes import CLIP_PROPERTY
from .rollback import keyed_curves


def empty_scene() -> None:
    """Start afresh, keeping the user's preferences and add-ons."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True, load_ui=False)


def open_files() -> list[Path]:
    return [Path(bpy.data.filepath)] if bpy.data.filepath else []


def linked_files() -> list[Path]:
    """The images, libraries and caches that the open scene takes from other files."""
    return [Path(name) for name in bpy.utils.blend_paths(absolute=True, packed=False)]


def need_addon(name: str) -> None:
    _is_default, is_loaded = addon_utils.check(name)
    if not is_loaded:
        addon_utils.enable(name, default_set=True)


def _reading(path: Path) -> AbstractContextManager[None]:
    return explained(f'Blender cannot read "{path}"', "save or export it again")


@contextmanager
def _importing(path: Path) -> Iterator[None]:
    with _reading(path):
        empty_scene()
        yield
    if not bpy.data.objects:
        raise AvaportError(f'Blender finds nothing in "{path}"; save or export it again.')


def load_blend(path: Path, *, run_scripts: bool) -> None:
    with _reading(path):
        bpy.ops.wm.open_mainfile(filepath=str(paths.whole(path)), load_ui=False, use_scripts=run_scripts)


def load_fbx(path: Path) -> None:
    with _importing(path):
        need_addon("io_scene_fbx")
        bpy.ops.import_scene.fbx(filepath=str(paths.whole(path)))


def load_collada(path: Path) -> None:
    with _importing(path):
        compat.import_collada(str(paths.whole(path)))


def load_gltf(path: Path, *, in_bind_pose: bool = True) -> None:
    """Unless `in_bind_pose`, the armature rests as the file's nodes stand."""
    with _importing(path):
        _load_gltf(paths.whole(path), in_bind_pose)


def load_bvh(path: Path) -> None:
    with _importing(path):
        need_addon("io_anim_bvh")
        bpy.ops.import_anim.bvh(filepath=str(paths.whole(path)), update_scene_fps=True)


def set_frame_rate(fps: float) -> None:
    render = bpy.context.scene.render
    render.fps = max(1, round(fps))
    render.fps_base = render.fps / fps


def _load_gltf(path: Path, in_bind_pose: bool) -> None:
    need_addon("io_scene_gltf2")
    compat.call(
        bpy.ops.import_scene.gltf,
        filepath=str(path),
        disable_bone_shape=True,
        guess_original_bind_pose=in_bind_pose,
        loglevel=logging.ERROR,
    )
    if not compat.HAS_SLOTS:
        _name_actions_by_track()
    _widen_sliders()


def _widen_sliders() -> None:
    """glTF's morph weights have no bounds, and Blender holds each key within its slider."""
    for key in bpy.data.shape_keys:
        for curve in keyed_curves(key):
            block = key.path_resolve(curve.data_path.removesuffix(".value"))
            values = floats(curve.keyframe_points, "co", 2)[:, 1]
            lowest = values.min(initial=block.slider_min)
            highest = values.max(initial=block.slider_max)
            block.slider_min = lowest
            block.slider_max = highest


def _name_actions_by_track() -> None:
    """Without slots, the importer makes an action for each animation and object, and names it after both.

    The first action of each animation gets its name, and the others are marked as parts of that clip.
    """
    armatures_first = sorted(bpy.data.objects, key=lambda obj: obj.type != "ARMATURE")
    animations = [block.animation_data for block in (*armatures_first, *bpy.data.shape_keys) if block.animation_data]
    tracks = [track for animation in animations for track in animation.nla_tracks]
    named = set()
    for track in tracks:
        for strip in track.strips:
            if track.name in named:
                strip.action[CLIP_PROPERTY] = track.name
            else:
                strip.action.name = track.name
                named.add(track.name)


def load_mesh(path: Path) -> None:
    """OBJ, PLY or STL, with the axes that Blender's importers assume."""
    kind = path.suffix.removeprefix(".").lower()
    with _importing(path):
        importer = getattr(bpy.ops.wm, f"{kind}_import")
        importer(filepath=str(paths.whole(path)))
    if not any(data.polygons or data.edges for data in bpy.data.meshes):
        raise AvaportError(f'Blender finds no faces in "{path}"; export it again, or use scan for a point cloud.')
    for data in bpy.data.meshes:
        if data.color_attributes and not data.materials:
            _show_vertex_colours(data)


def _show_vertex_colours(data: types.Mesh) -> None:
    """They show only through a material."""
    material = bpy.data.materials.new("Colours")
    data.materials.append(material)
    tree = compat.node_tree(material, create=True)
    shader = next(node for node in tree.nodes if node.type == "BSDF_PRINCIPLED")
    colours = tree.nodes.new("ShaderNodeVertexColor")
    tree.links.new(colours.outputs[0], shader.inputs["Base Color"])
