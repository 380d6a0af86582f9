"""Photograph an avatar in a scene of its own, with no GPU."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ..formats import pictures
from ..model import rotations
from ..model.arrays import Array
from ..model.avatar import Avatar
from ..model.curves import choose_keys
from ..model.errors import AvaportError
from ..model.framing import View
from ..model.material import Image
from ..model.steps import Status, Steps
from . import versions
from .building import Built
from .images import BlenderCodec
from .loading import reason_of
from .saving import own_scene

_LIGHTS = (((0.6, -0.5, 0), 2.3), ((-0.2, 1.0, 0), 0.6))  # the key and the fill: turns from the camera, and strength
_AMBIENT = 0.45


class Studio:
    """Cycles on the processor, since it alone needs no graphics driver."""

    def __init__(self, built: Built, size: tuple[int, int], samples: int) -> None:
        self.built, self.scene = built, bpy.context.scene
        scene, render = self.scene, self.scene.render
        render.engine, render.film_transparent, render.use_persistent_data = "CYCLES", True, True
        render.resolution_x, render.resolution_y, render.resolution_percentage = *size, 100
        render.image_settings.color_mode, render.dither_intensity = "RGBA", 0
        scene.cycles.device, scene.cycles.samples, scene.cycles.use_denoising = "CPU", samples, False
        scene.cycles.max_bounces, scene.cycles.transparent_max_bounces = 0, 16
        scene.view_settings.view_transform = "Standard"
        scene.world = built.add(bpy.data.worlds.new("Studio"))
        sky = next(node for node in versions.node_tree(scene.world, create=True).nodes if node.type == "BACKGROUND")
        sky.inputs[0].default_value = (_AMBIENT, _AMBIENT, _AMBIENT, 1)
        scene.camera = self._add("Camera", bpy.data.cameras.new("Camera"))
        scene.camera.data.type = "ORTHO"
        for (pitch, yaw, roll), strength in _LIGHTS:
            sun = self._add("Sun", bpy.data.lights.new("Sun", "SUN"))
            sun.parent, sun.rotation_euler, sun.data.energy = scene.camera, (-pitch, yaw, roll), strength
        for thing in built.cast.meshes:
            thing.visible_diffuse = thing.visible_glossy = thing.visible_shadow = False  # so that few samples suffice

    def _add(self, name: str, data: Any) -> Any:
        thing = self.built.add(bpy.data.objects.new(name, self.built.add(data)))
        self.scene.collection.objects.link(thing)
        return thing

    def aim(self, view: View) -> None:
        camera = self.scene.camera
        camera.matrix_world = Matrix(
            rotations.affine(view.axes, view.centre + view.axes[:, 2] * 4 * view.side).tolist()
        )
        camera.data.ortho_scale, camera.data.clip_start, camera.data.clip_end = view.side, view.side / 10, view.side * 9

    def follow(self, views: list[View]) -> None:
        """One for each frame from 0."""
        self.aim(views[0])
        for frame, view in enumerate(views):
            self.scene.camera.location = view.centre + view.axes[:, 2] * 4 * view.side
            self.scene.camera.keyframe_insert("location", frame=frame)
        self.built.add(self.scene.camera.animation_data.action)

    def photograph(self, frame: float = 0.0) -> Array:
        """(H, W, 4) uint8, with straight alpha."""
        self.scene.frame_set(int(frame // 1), subframe=float(frame % 1))
        with tempfile.TemporaryDirectory() as folder:
            self.scene.render.filepath = str(Path(folder, "picture.png"))
            try:
                bpy.ops.render.render(write_still=True, scene=self.scene.name)
            except RuntimeError as error:
                raise AvaportError(f"Blender cannot render ({reason_of(error)}); check the installation.") from error
            data = Path(self.scene.render.filepath).read_bytes()
        header = pictures.describe(data)
        assert header
        return BlenderCodec().decode(Image("Picture", data, *header))


@contextmanager
def studio(avatar: Avatar, size: tuple[int, int], samples: int, *, alone: bool) -> Iterator[Studio]:
    """The avatar plays its first clip. `alone` says that the open file may be discarded."""
    with own_scene(avatar, choose_keys(avatar, 0)[0], alone=alone) as built:
        yield Studio(built, size, samples)


def photograph_all(
    avatar: Avatar, shots: list[tuple[float, View]], size: tuple[int, int], samples: int
) -> Steps[Array]:
    """(N, H, W, 4) from a frame and a view each. Blender's open scene is discarded."""
    taken = []
    with studio(avatar, size, samples, alone=True) as own:
        for frame, view in shots:
            yield Status("Rendering", len(taken) / len(shots))
            own.aim(view)
            taken.append(own.photograph(frame))
    return np.array(taken)
