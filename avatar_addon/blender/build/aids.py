"""What the artist sees while making an avatar: a character's preview, and markers for joints and for the face."""

from collections.abc import Collection, Mapping

import bpy
import numpy as np
from bpy import types

from ...geometry.arrays import Array
from ...model.avatar import Avatar
from .. import compat
from .meshes import build_mesh

_PREVIEW_PROPERTY = "avaport_preview"
_MARKER_PROPERTY = "avaport_marker"
"""Its value is the joint's role, or the landmark's name."""
_MARKER_RADIUS = 0.012
"""As a share of the joints' longest extent. Larger markers are easier to pick, and hide more."""


def preview_in(scene: types.Scene) -> types.Object | None:
    return next((obj for obj in scene.objects if obj.get(_PREVIEW_PROPERTY)), None)


def show_preview(scene: types.Scene, avatar: Avatar) -> None:
    """In place of the last one, and where that stood."""
    (mesh,) = avatar.meshes
    old = preview_in(scene)
    location = old.location.copy() if old else scene.cursor.location
    remove_preview(scene)
    obj = bpy.data.objects.new(avatar.name, bpy.data.meshes.new(avatar.name))
    materials = []
    for material in avatar.materials:
        block = bpy.data.materials.new(material.name)
        block.diffuse_color = (*material.colour, 1)
        materials.append(block)
    build_mesh(obj, mesh, materials, [])
    scale = 1 / compat.metres_per_unit(scene)
    obj[_PREVIEW_PROPERTY] = True
    obj.location = location
    obj.hide_render = True
    obj.scale = scale, scale, scale
    scene.collection.objects.link(obj)


def remove_preview(scene: types.Scene) -> None:
    if obj := preview_in(scene):
        bpy.data.batch_remove([obj, obj.data, *filter(None, obj.data.materials)])


def _markers(scene: types.Scene) -> list[types.Object]:
    return [obj for obj in scene.objects if obj.get(_MARKER_PROPERTY)]


def markers_in(scene: types.Scene, names: Collection[str]) -> dict[str, Array]:
    """Those with one of these names, by it: (3,) in world space, in metres."""
    scene.view_layers[0].update()
    metres = compat.metres_per_unit(scene)
    return {
        obj[_MARKER_PROPERTY]: np.array(obj.matrix_world.translation) * metres
        for obj in _markers(scene)
        if obj[_MARKER_PROPERTY] in names
    }


def show_markers(scene: types.Scene, joints: Mapping[str, Array]) -> None:
    """In place of any that there are. `joints` are as `markers_in` gives them."""
    bpy.data.batch_remove(_markers(scene))
    locations = np.array(list(joints.values())).reshape(-1, 3) / compat.metres_per_unit(scene)
    for role, location in zip(joints, locations, strict=True):
        obj = bpy.data.objects.new(role, None)
        obj[_MARKER_PROPERTY] = role
        obj.location = location.tolist()
        obj.show_in_front = True
        obj.empty_display_type = "SPHERE"
        obj.empty_display_size = _MARKER_RADIUS * float(np.ptp(locations, axis=0).max())
        scene.collection.objects.link(obj)
