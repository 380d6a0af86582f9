"""An avatar with a camera and lights in Blender: for a message that Cycles renders, or that people edit further."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy import types
from mathutils import Matrix

from ...animation.keys import choose_keys
from ...formats import wholeness
from ...geometry import rotations
from ...geometry.arrays import Array
from ...geometry.framing import View
from ...model import pictures
from ...model.avatar import Avatar
from ...model.material import Image
from .. import compat
from ..build.building import Built
from ..failures import explained
from ..saving import separate_scene


class _Sun(NamedTuple):
    """Its angles are in radians, from the camera's direction."""

    pitch: float
    yaw: float
    strength: float


_KEY_LIGHT = _Sun(pitch=0.6, yaw=-0.5, strength=2.3)
_FILL_LIGHT = _Sun(pitch=-0.2, yaw=1.0, strength=0.6)
_AMBIENT = 0.45
"""The world's grey, in linear light."""
_MOST_TRANSPARENT_LAYERS = 16
_BLUR_PIXELS = 3
"""Room around the avatar for the pixel filter."""
_UNSEEN_MM = 0.2
"""How far dropping keys may move the skin."""

# In lengths of the view's longer side. An orthographic camera's distance only has to clear the avatar.
_CAMERA_DISTANCE = 4
_FAR_CLIP = 9
_SIDE_PER_NEAR_CLIP = 10


class Studio:
    """Cycles on the processor, since it alone needs no graphics driver."""

    def __init__(self, scene: types.Scene, built: Built, size: tuple[int, int], samples: int) -> None:
        self.built = built
        self.scene = scene
        self._set_up_renderer(size, samples)
        self._add_world()
        lens = bpy.data.cameras.new("Camera")
        scene.camera = self._add_object("Camera", lens)
        lens.type = "ORTHO"
        self._add_sun(_KEY_LIGHT)
        self._add_sun(_FILL_LIGHT)
        for obj in built.objects.meshes:  # with direct light alone, few samples suffice
            obj.visible_diffuse = False
            obj.visible_glossy = False
            obj.visible_shadow = False

    def _set_up_renderer(self, size: tuple[int, int], samples: int) -> None:
        settings = self.scene.render
        settings.engine = "CYCLES"  # type: ignore[assignment]
        settings.film_transparent = True
        settings.use_persistent_data = True
        settings.resolution_x, settings.resolution_y = size
        settings.resolution_percentage = 100
        settings.image_settings.color_mode = "RGBA"
        settings.dither_intensity = 0
        cycles = self.scene.cycles
        cycles.device = "CPU"
        cycles.samples = samples
        cycles.use_denoising = False
        cycles.max_bounces = 0
        cycles.transparent_max_bounces = _MOST_TRANSPARENT_LAYERS
        self.scene.view_settings.view_transform = "Standard"  # type: ignore[assignment]

    def _add_world(self) -> None:
        self.scene.world = self.built.add(bpy.data.worlds.new("Studio"))
        tree = compat.node_tree(self.scene.world, create=True)
        sky = next(node for node in tree.nodes if node.type == "BACKGROUND")
        sky.inputs[0].default_value = (_AMBIENT, _AMBIENT, _AMBIENT, 1)  # type: ignore[attr-defined]

    def _add_sun(self, sun: _Sun) -> None:
        obj = self._add_object("Sun", bpy.data.lights.new("Sun", "SUN"))
        obj.parent = self.scene.camera
        obj.rotation_euler = -sun.pitch, sun.yaw, 0
        obj.data.energy = sun.strength

    def _add_object(self, name: str, data: types.Camera | types.Light) -> types.Object:
        self.built.add(data)
        obj = self.built.add(bpy.data.objects.new(name, data))
        self.scene.collection.objects.link(obj)
        return obj

    def aim(self, view: View) -> None:
        camera = self.scene.camera
        towards_viewer = view.axes[:, 2]
        location = view.centre + towards_viewer * _CAMERA_DISTANCE * view.side
        camera.matrix_world = Matrix(rotations.affine(view.axes, location).tolist())
        camera.data.ortho_scale = view.side
        camera.data.clip_start = view.side / _SIDE_PER_NEAR_CLIP
        camera.data.clip_end = view.side * _FAR_CLIP

    def follow(self, views: list[View]) -> None:
        """One for each frame from 0. The camera gets keys only for what changes."""
        camera = self.scene.camera
        pans = np.ptp([view.centre for view in views], axis=0).any()
        turns = np.ptp([view.axes for view in views], axis=0).any()
        zooms = np.ptp([view.side for view in views]) > 0
        for frame, view in enumerate(views):
            self.aim(view)
            if zooms:
                camera.data.keyframe_insert("ortho_scale", frame=frame)
            if pans or turns:
                camera.keyframe_insert("location", frame=frame)
            if turns:
                camera.keyframe_insert("rotation_euler", frame=frame)
        self.aim(views[0])
        if pans or turns:
            self.built.add(camera.animation_data.action)
        self.scene.frame_start = 0
        self.scene.frame_end = len(views) - 1

    def _render_png(self, frame: float, path: Path) -> None:
        self.scene.frame_set(int(frame // 1), subframe=float(frame % 1))
        self.scene.render.filepath = str(path)
        self._set_render_border()
        render(self.scene, write_still=True)
        is_whole = path.exists() and wholeness.picture_is_whole(path.read_bytes())
        wholeness.require_whole(is_whole, "a rendered picture")

    def _set_render_border(self) -> None:
        """To the part of the picture that the avatar covers. Empty pixels take most of the time otherwise."""
        camera = self.scene.camera
        settings = self.scene.render
        graph = self.scene.view_layers[0].depsgraph
        mesh_objects = [obj.evaluated_get(graph) for obj in self.built.objects.meshes]
        to_camera = camera.evaluated_get(graph).matrix_world.inverted()
        boxes = []
        for obj in mesh_objects:
            boxes.append(rotations.transform(np.array(to_camera @ obj.matrix_world), np.array(obj.bound_box)))
        corners = np.concatenate([*boxes, np.zeros((1, 3))])
        size = np.array([settings.resolution_x, settings.resolution_y])
        pixels_from_centre = corners[:, :2] * size.max() / camera.data.ortho_scale
        low = (pixels_from_centre.min(axis=0) - _BLUR_PIXELS) / size + 0.5
        high = (pixels_from_centre.max(axis=0) + _BLUR_PIXELS) / size + 0.5
        settings.border_min_x, settings.border_min_y = low.clip(0, 1)
        settings.border_max_x, settings.border_max_y = high.clip(0, 1)
        settings.use_border = True

    def photograph(self, frame: float = 0.0) -> Array:
        """(H, W, 4) uint8, with straight alpha."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "picture.png")
            self._render_png(frame, path)
            data = path.read_bytes()
        header = pictures.describe(data)
        assert header
        return pictures.decode(Image("Picture", data, *header))


def render(scene: types.Scene, **options: Any) -> None:
    """The operator ends by updating the context's scene, which would undo an artist's unkeyed pose."""
    with (
        explained("Blender cannot render", "check the disk's free space"),
        bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0]),
    ):
        bpy.ops.render.render(scene=scene.name, **options)


@contextmanager
def studio(avatar: Avatar, size: tuple[int, int], samples: int) -> Iterator[Studio]:
    """The avatar plays its first clip. Blender's open scene is discarded."""
    keys, _error_mm = choose_keys(avatar, _UNSEEN_MM)
    with separate_scene(avatar, keys, discard_scene=True) as built:
        yield Studio(bpy.context.scene, built, size, samples)
