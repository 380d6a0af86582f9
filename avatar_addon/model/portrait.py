"""A quick picture of an avatar at rest, with no renderer."""

from dataclasses import replace

import numpy as np

from ..geometry import raster
from ..geometry.arrays import Array, unit
from ..geometry.framing import View
from ..geometry.surface import Spots
from . import shading
from .avatar import Avatar
from .face_colours import face_colours
from .joining import concatenate
from .material import Material, to_bytes, to_srgb
from .texture_use import with_first_layers_unnamed

_LIGHT, _FINE = unit(np.array([-0.4, 0.5, 0.8])), 2
_PLAIN = Material("", (0.8, 0.8, 0.8))


def portrait(avatar: Avatar, view: View, side: int) -> Array:
    """(side, side, 4) bytes. What is mostly see-through is left out."""
    fine, avatar = _FINE * side, with_first_layers_unnamed(avatar)
    colours = np.zeros((fine * fine, 4))
    if avatar.triangle_count:
        shown = [
            m.with_faces(np.flatnonzero((face_colours(avatar, m)[:, 3] > 0.3) | (m.face_materials < 0)))
            for m in avatar.meshes
        ]
        mesh = concatenate([replace(each, positions=each.shaped(), shape_keys=()) for each in shown]).triangulated()
        seen = (mesh.positions - view.centre) @ view.axes * (1, 1, -1) * fine / view.side + fine / 2
        triangles, pixels, shares = raster.nearest_fragments(seen[mesh.corners].reshape(-1, 3, 3), fine, fine)
        for index in np.unique(owners := mesh.face_materials[triangles]).tolist():
            material, rows = (*avatar.materials, _PLAIN)[index], np.flatnonzero(owners == index)
            spots = Spots(triangles[rows], shares[rows])
            tints = shading.at_spots(mesh.tints(material, np.arange(len(mesh.corners)))[:, :3], spots)
            light = 0.35 + 0.7 * np.abs(shading.normals_at(avatar, mesh, material, spots, 2) @ view.axes @ _LIGHT)
            colours[pixels[rows], :3] = shading.role_at(avatar, mesh, material, "colour", spots, 2) * material.colour
            colours[pixels[rows], :3] *= tints * (1 if material.unlit else light[:, None])
        colours[pixels, 3] = 1
    small = colours.reshape(side, _FINE, side, _FINE, 4).mean(axis=(1, 3))
    return to_bytes(np.dstack([to_srgb(small[..., :3] / small[..., 3:].clip(1e-9)), small[..., 3]]))
