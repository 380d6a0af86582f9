"""Make a mesh of particle hair: one tube, which Blender's Particle Instance modifier lays along every strand."""

from typing import Any

import bpy
import numpy as np
from bpy import types

from ...geometry.arrays import Array
from .evaluator import mesh_data

HAIR_SIDES = 3
"""The fewest that give a tube."""
_THINNEST_SHARE = 0.05
"""Of the widest radius. A tip of no width would have faces without area or normal."""
_STEEPEST_SHAPE = 0.99
"""Guards the division where Strand Shape is 1."""


def hair_modifiers(obj: types.Object) -> list[types.ParticleSystemModifier]:
    """Those that the viewport shows and that render as strands."""
    shown = [each for each in obj.modifiers if isinstance(each, types.ParticleSystemModifier) and each.show_viewport]
    hair = [each for each in shown if each.particle_system.settings.type == "HAIR"]
    return [each for each in hair if each.particle_system.settings.render_type == "PATH"]


def grow_strands(stand_in: types.Object, system: types.ParticleSystem, modifier_name: str) -> int:
    """Fill an empty mesh, whose parent has that hair. Returns how many of its first vertices are not to be shown.

    Those are of the strands that only guide their children. Without them, the modifier would miss as many children.
    """
    emitter = stand_in.parent
    settings = system.settings
    scale = float(np.mean(np.abs(emitter.matrix_world.to_scale()[:])))  # the modifier takes the tube in world units
    _build_tube(mesh_data(stand_in), scale * _radii(settings))
    if settings.material <= len(emitter.material_slots):
        stand_in.data.materials.append(emitter.material_slots[settings.material - 1].material)
    stand_in.track_axis = "POS_Z"  # the axis that the modifier lays along a strand
    has_children = settings.child_type != "NONE" and settings.child_percent > 0
    modifier: Any = stand_in.modifiers.new(modifier_name, "PARTICLE_INSTANCE")
    modifier.object = emitter
    index = list(emitter.particle_systems).index(system)
    modifier.particle_system_index = index + 1
    modifier.space = "LOCAL"
    modifier.use_path = True
    modifier.use_children = has_children
    if settings.use_parent_particles or not has_children:
        return 0
    evaluated = emitter.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return len(evaluated.particle_systems[index].particles) * len(stand_in.data.vertices)


def _radii(settings: types.ParticleSettings) -> Array:
    """(R,) from root to tip, in the emitter's units, as Blender's renderers taper a strand."""
    along = np.linspace(0, 1, 2**settings.display_step + 1)
    shape = min(settings.shape, _STEEPEST_SHAPE)
    taper = (1 - along) ** (1 + shape if shape < 0 else 1 / (1 - shape))
    diameters = settings.tip_radius + taper * (settings.root_radius - settings.tip_radius)  # whatever their names say
    radii = settings.radius_scale * diameters / 2
    return np.maximum(radii, _THINNEST_SHARE * radii.max())


def _build_tube(data: types.Mesh, radii: Array) -> None:
    """Along Z, with a ring for each of the (R,) radii."""
    turns = np.arange(HAIR_SIDES) * 2 * np.pi / HAIR_SIDES
    points = [(radius * np.cos(turn), radius * np.sin(turn), z) for z, radius in enumerate(radii) for turn in turns]
    faces = []
    for ring in range(0, len(points) - HAIR_SIDES, HAIR_SIDES):
        for side in range(HAIR_SIDES):
            first = ring + side
            second = ring + (side + 1) % HAIR_SIDES
            faces.append((first, second, second + HAIR_SIDES, first + HAIR_SIDES))
    data.from_pydata(points, [], faces, shade_flat=False)
