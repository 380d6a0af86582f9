"""What the artist sees while making an avatar: a character's preview, and markers for joints."""

from collections.abc import Mapping

import bpy
import numpy as np
from bpy import types

from ...geometry.arrays import Array
from ...model.avatar import Avatar
from .. import compat
from .meshes import build_mesh

_PREVIEW, _MARKER = "avaport_preview", "avaport_marker"


def preview_in(scene: types.Scene) -> types.Object | None:
    return next((obj for obj in scene.objects if obj.get(_PREVIEW)), None)


def show_preview(scene: types.Scene, avatar: Avatar) -> None:
    """In place of the last one, and where that stood."""
    (mesh,), old = avatar.meshes, preview_in(scene)
    place = old.location.copy() if old else scene.cursor.location
    remove_preview(scene)
    obj, materials = bpy.data.objects.new(avatar.name, bpy.data.meshes.new(avatar.name)), []
    for material in avatar.materials:
        materials.append(bpy.data.materials.new(material.name))
        materials[-1].diffuse_color = (*material.colour, 1)
    build_mesh(obj, mesh, materials, [])
    obj[_PREVIEW], obj.location, obj.hide_render, obj.scale = (
        True,
        place,
        True,
        (1 / compat.metres_per_unit(scene),) * 3,
    )
    scene.collection.objects.link(obj)


def remove_preview(scene: types.Scene) -> None:
    if obj := preview_in(scene):
        bpy.data.batch_remove([obj, obj.data, *filter(None, obj.data.materials)])


def markers_in(scene: types.Scene) -> dict[str, Array]:
    """In metres."""
    scene.view_layers[0].update()
    marked = (obj for obj in scene.objects if obj.get(_MARKER))
    return {obj[_MARKER]: np.array(obj.matrix_world.translation) * compat.metres_per_unit(scene) for obj in marked}


def show_markers(scene: types.Scene, joints: Mapping[str, Array]) -> None:
    """In place of any that there are."""
    bpy.data.batch_remove([obj for obj in scene.objects if obj.get(_MARKER)])
    places = np.array(list(joints.values())).reshape(-1, 3) / compat.metres_per_unit(scene)
    for role, place in zip(joints, places, strict=True):
        obj = bpy.data.objects.new(role, None)
        obj[_MARKER], obj.location, obj.show_in_front = role, place.tolist(), True
        obj.empty_display_type, obj.empty_display_size = "SPHERE", 0.012 * float(np.ptp(places, axis=0).max())
        scene.collection.objects.link(obj)
