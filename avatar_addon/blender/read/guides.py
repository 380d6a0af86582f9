"""Objects of the scene that a mix follows or reaches for."""

import bpy
import numpy as np

from ...core.errors import AvaportError
from ...core.report import listed
from ...geometry import rotations
from ...geometry.arrays import Array


def points_of(name: str) -> Array:
    """(N, 3) in the world: along a curve's first spline, or any other object's origin."""
    objects = bpy.context.scene.objects
    if not (found := objects.get(name)):
        known = listed((each.name for each in objects if each.type in {"CURVE", "EMPTY"}), 12)
        raise AvaportError(f'The scene has no object named "{name}"' + (f"; it has {known}." if known else "."))
    world = np.array(found.matrix_world)
    if found.type != "CURVE" or not found.data.splines:
        return world[None, :3, 3]
    line = found.data.copy()  # without its thickness, and the artist's own stays as it is
    holder = bpy.data.objects.new("Path", line)
    try:
        line.dimensions, line.bevel_depth, line.extrude, line.bevel_object, line.offset = "3D", 0, 0, None, 0
        for spline in list(line.splines)[1:]:
            line.splines.remove(spline)
        points = [vertex.co[:] for vertex in holder.to_mesh().vertices] or [(0, 0, 0)]
        return rotations.transform(world, np.array(points + points[:1] * line.splines[0].use_cyclic_u, float))
    finally:
        bpy.data.objects.remove(holder)
        bpy.data.curves.remove(line)
