"""An avatar with a camera and lights in Blender: for a message that Cycles renders, or that people edit further."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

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

_LIGHTS = (((0.6, -0.5, 0), 2.3), ((-0.2, 1.0, 0), 0.6))  # the key and the fill: turns from the camera, and strength
_AMBIENT = 0.45
_BLUR_PIXELS = 3
_UNSEEN_MM = 0.2  # how far dropping keys may move the skin


class Studio:
    """Cycles on the processor, since it alone needs no graphics driver."""

    def __init__(self, scene: types.Scene, built: Built, size: tuple[int, int], samples: int) -> None:
        self.built, self.scene, settings = built, scene, scene.render
        settings.engine, settings.film_transparent, settings.use_persistent_data = "CYCLES", True, True  # type: ignore[assignment]
        settings.resolution_x, settings.resolution_y, settings.resolution_percentage = *size, 100
        settings.image_settings.color_mode, settings.dither_intensity = "RGBA", 0
        scene.cycles.device, scene.cycles.samples, scene.cycles.use_denoising = "CPU", samples, False
        scene.cycles.max_bounces, scene.cycles.transparent_max_bounces = 0, 16
        scene.view_settings.view_transform = "Standard"  # type: ignore[assignment]
        scene.world = built.add(bpy.data.worlds.new("Studio"))
        sky = next(node for node in compat.node_tree(scene.world, create=True).nodes if node.type == "BACKGROUND")
        sky.inputs[0].default_value = (_AMBIENT, _AMBIENT, _AMBIENT, 1)  # type: ignore[attr-defined]
        lens = bpy.data.cameras.new("Camera")
        scene.camera, lens.type = self._add("Camera", lens), "ORTHO"
        for (pitch, yaw, roll), strength in _LIGHTS:
            sun = self._add("Sun", bpy.data.lights.new("Sun", "SUN"))
            sun.parent, sun.rotation_euler, sun.data.energy = scene.camera, (-pitch, yaw, roll), strength
        for obj in built.objects.meshes:
            obj.visible_diffuse = obj.visible_glossy = obj.visible_shadow = False  # so that few samples suffice

    def _add(self, name: str, data: types.Camera | types.Light) -> types.Object:
        obj = self.built.add(bpy.data.objects.new(name, self.built.add(data)))
        self.scene.collection.objects.link(obj)
        return obj

    def aim(self, view: View) -> None:
        camera = self.scene.camera
        camera.matrix_world = Matrix(
            rotations.affine(view.axes, view.centre + view.axes[:, 2] * 4 * view.side).tolist()
        )
        camera.data.ortho_scale, camera.data.clip_start, camera.data.clip_end = view.side, view.side / 10, view.side * 9

    def follow(self, views: list[View]) -> None:
        """One for each frame from 0. The camera gets keys only for what changes."""
        camera, paths = self.scene.camera, []
        paths += ["location"] if np.ptp([view.centre for view in views], axis=0).any() else []
        paths += ["location", "rotation_euler"] if np.ptp([view.axes for view in views], axis=0).any() else []
        zooms = np.ptp([view.side for view in views]) > 0
        for frame, view in enumerate(views):
            self.aim(view)
            if zooms:
                camera.data.keyframe_insert("ortho_scale", frame=frame)
            for path in dict.fromkeys(paths):
                camera.keyframe_insert(path, frame=frame)
        self.aim(views[0])
        if paths:
            self.built.add(camera.animation_data.action)
        self.scene.frame_start, self.scene.frame_end = 0, len(views) - 1

    def expose(self, frame: float, path: Path) -> None:
        """Writes a PNG."""
        self.scene.frame_set(int(frame // 1), subframe=float(frame % 1))
        self.scene.render.filepath = str(path)
        self._confine()
        render(self.scene, write_still=True)
        wholeness.require_whole(path.exists() and wholeness.picture_is_whole(path.read_bytes()), "a rendered picture")

    def _confine(self) -> None:
        """To the part of the picture that the avatar covers. Empty pixels take most of the time otherwise."""
        camera, settings, graph = self.scene.camera, self.scene.render, self.scene.view_layers[0].depsgraph
        mesh_objects = [obj.evaluated_get(graph) for obj in self.built.objects.meshes]
        to_camera = camera.evaluated_get(graph).matrix_world.inverted()
        corners = [
            rotations.transform(np.array(to_camera @ t.matrix_world), np.array(t.bound_box)) for t in mesh_objects
        ]
        size = np.array([settings.resolution_x, settings.resolution_y])
        seen = np.concatenate([*corners, np.zeros((1, 3))])[:, :2] * size.max() / camera.data.ortho_scale
        settings.border_min_x, settings.border_min_y = ((seen.min(axis=0) - _BLUR_PIXELS) / size + 0.5).clip(0, 1)
        settings.border_max_x, settings.border_max_y = ((seen.max(axis=0) + _BLUR_PIXELS) / size + 0.5).clip(0, 1)
        settings.use_border = True

    def photograph(self, frame: float = 0.0) -> Array:
        """(H, W, 4) uint8, with straight alpha."""
        with tempfile.TemporaryDirectory() as folder:
            self.expose(frame, Path(folder, "picture.png"))
            data = Path(folder, "picture.png").read_bytes()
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
    keys = choose_keys(avatar, _UNSEEN_MM)[0]
    with separate_scene(avatar, keys, discard_scene=True) as built:
        yield Studio(bpy.context.scene, built, size, samples)
