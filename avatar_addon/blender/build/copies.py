"""A copy that stands beside its original. Exporting it ignores where it stands, and its heat map."""

from typing import cast

import bpy
import numpy as np
from bpy import types

from ...geometry.arrays import Array
from ...model.avatar import Avatar
from .. import compat
from ..read.evaluator import mesh_data
from ..read.meshes import HEAT_MAP
from ..read.takes import COPY_PROPERTY
from .building import Built
from .meshes import put

_HEAT_COLOURS = np.array([[0.02, 0.1, 0.8, 1], [0.02, 0.7, 0.5, 1], [0.9, 0.8, 0.02, 1], [0.9, 0.02, 0.02, 1]])
"""Blue, green, yellow and red as linear RGBA, evenly spaced from no error to the most."""


def set_aside(built: Built, avatar: Avatar, step: float) -> None:
    """Move it along X, `step` metres beyond the original and any earlier copy."""
    taken = [obj.delta_location.x for obj in bpy.context.scene.objects if obj.get(COPY_PROPERTY)]
    distance = max([0.0, *taken]) + step / compat.metres_per_unit(bpy.context.scene)
    for obj in built.objects.rigs or built.objects.meshes:
        obj.delta_location.x = distance
        obj[COPY_PROPERTY] = True
    for take, clip in zip(built.takes, avatar.clips, strict=True):
        if take.bindings:
            action = take.bindings[0].action
            action[COPY_PROPERTY] = clip.name  # Blender has numbered it, since the original has the name


def paint_heat(obj: types.Object, heat: Array) -> None:
    """`heat` is (V,), from 0 to 1."""
    data = mesh_data(obj)
    stops = np.linspace(0, 1, len(_HEAT_COLOURS))
    colours = np.column_stack([np.interp(heat, stops, channel) for channel in _HEAT_COLOURS.T])
    layer = cast(types.ByteColorAttribute, data.color_attributes.new(HEAT_MAP, "BYTE_COLOR", "POINT"))
    put(layer.data, "color", colours)
    data.color_attributes.active_color_name = HEAT_MAP
