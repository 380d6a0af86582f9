"""Objects of the scene that a mix follows or reaches for."""

from typing import cast

import bpy
import numpy as np
from bpy import types

from ...core.errors import AvaportError
from ...core.report import listed
from ...geometry import rotations
from ...geometry.arrays import Array

_MOST_NAMED = 12
"""How many objects a message lists."""


def points_of(name: str) -> Array:
    """(N, 3) in the world: along a curve's first spline, or any other object's origin."""
    objects = bpy.context.scene.objects
    obj = objects.get(name)
    if not obj:
        known = listed((each.name for each in objects if each.type in {"CURVE", "EMPTY"}), _MOST_NAMED)
        hint = f"; it has {known}" if known else ""
        raise AvaportError(f'The scene has no object named "{name}"{hint}.')
    world = np.array(obj.matrix_world)
    if obj.type != "CURVE" or not obj.data.splines:
        return world[None, :3, 3]
    return rotations.transform(world, _centre_line(obj))


def _centre_line(obj: types.Object) -> Array:
    """(N, 3) along a curve's first spline, in its object's space. A closed one ends where it began."""
    line = cast(types.Curve, obj.data).copy()  # to lose its thickness, while the artist's own stays as it is
    holder = bpy.data.objects.new("Path", line)
    try:
        line.dimensions = "3D"
        line.bevel_depth = 0
        line.extrude = 0
        line.bevel_object = None
        line.offset = 0
        for spline in list(line.splines)[1:]:
            line.splines.remove(spline)
        points = [vertex.co[:] for vertex in holder.to_mesh().vertices] or [(0, 0, 0)]
        if line.splines[0].use_cyclic_u:
            points.append(points[0])
        return np.array(points, float)
    finally:
        bpy.data.objects.remove(holder)
        bpy.data.curves.remove(line)
