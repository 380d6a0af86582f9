"""The skin's mesh: the base's, with fewer triangles, and with UVs that give most of the texture to the face."""

from dataclasses import replace
from functools import cache

import numpy as np

from ...geometry.arrays import Array, components, length, number_rows, unit
from ...geometry.surface import Surface
from ...humanoid.roles import FINGERS
from ...humanoid.template.base import Shape
from ...model.mesh import Mesh
from .face import chart
from .painting import bell
from .thinning import thinned

_TOLERANCES_M = {"limbs": 0.0013, "hands": 0.0009, "feet": 0.0016, "ears": 0.0008, "lining": 0.002}
_FACE_ABOVE_MM = -125
_EYE_CENTRE_MM = (29, 0, 0)
_SOCKET_RADIUS_MM = 19
_SOCKET_BEHIND_MM = -4
_MOUTH_BEHIND_MM = -12

# Keys do not turn normals, so the fold of an upper lid would still look down, and be dark, when a blink has opened it.
_LID_CENTRE_MM = (30, -13, 5.5)
_LID_RADII_MM = (20, 14, 6)
_LID_NORMAL = (0, -1, 0.1)

# The underside of the jaw is shaded as if it sloped, or it would be a dark line between the face and the neck.
_JAW_CENTRE_MM = (0, 20, -108)
_JAW_RADII_MM = (90, 65, 28)
_JAW_TURN = (0, -0.3, 0.5)

# The head's island is turned upright over the top of the texture, and stretched where the face is.
_HEAD_ACROSS = (-0.335, -0.14, 0, 0.14, 0.335), (0.004, 0.17, 0.5, 0.83, 0.996)  # the base's v from the nose, and u
_HEAD_DOWN = (0.635, 0.74, 0.93, 0.995), (0.996, 0.92, 0.4, 0.29)  # the base's u, and v
_NOSE_V = 0.483
_EXTREMITIES_BELOW_V = 0.2
_EXTREMITIES_SCALE = (0.6, 1.3)
_EXTREMITIES_SHIFT = (0.42, 0)
_TRUNK_SCALE = (0.55, 0.33)
_TRUNK_SHIFT = (0, -0.042)


def dense_skin(shape: Shape) -> tuple[Mesh, Array]:
    """All the base's triangles, for painting; and the (C, 2) UVs of its masks."""
    triangles, wedges, base_uvs, uvs = _layout()
    return _mesh(shape, triangles, uvs[wedges.ravel()]), base_uvs[wedges.ravel()]


def light_skin(shape: Shape) -> Mesh:
    """It has all vertices of the base, and is shaded as the dense skin is."""
    triangles, wedges = _thinned_layout()
    *_, uvs = _layout()
    mesh = _mesh(shape, triangles, uvs[wedges.ravel()])
    normals = shape.body.vertex_normals
    x, y, z = chart.places().T
    on_lids = bell(length((np.column_stack([np.abs(x), y, z]) - _LID_CENTRE_MM) / _LID_RADII_MM), 1)[:, None]
    on_jaw = bell(length((chart.places() - _JAW_CENTRE_MM) / _JAW_RADII_MM), 1) * (-normals[:, 2]).clip(0)
    normals = normals + on_jaw[:, None] * _JAW_TURN
    return replace(mesh, normals=unit(normals + on_lids * (_LID_NORMAL - normals))[mesh.corners])


def _mesh(shape: Shape, triangles: Array, uvs: Array) -> Mesh:
    return Mesh.smooth("Body", shape.points, triangles, skin=shape.skin, uv_maps={"UVMap": uvs})


@cache
def _layout() -> tuple[Array, Array, Array, Array]:
    """(T, 3) the vertices and the wedges of the triangles, and (W, 2) the base's UVs and ours for each wedge."""
    mesh = chart.average().mesh("", "body").triangulated()
    wedges, firsts = number_rows(np.column_stack([mesh.corners, mesh.uv_maps["UVMap"]]))
    wedges = wedges.reshape(-1, 3)
    base_uvs = mesh.uv_maps["UVMap"][firsts]
    islands = components(len(firsts), wedges.ravel(), np.roll(wedges, 1, axis=1).ravel())
    crown = chart.places()[mesh.corners[firsts], 2].argmax()
    is_extremity = ~np.isin(islands, islands[base_uvs[:, 1] > _EXTREMITIES_BELOW_V])

    u, v = base_uvs.T
    uvs = base_uvs * _TRUNK_SCALE + _TRUNK_SHIFT
    uvs[is_extremity] = (base_uvs * _EXTREMITIES_SCALE + _EXTREMITIES_SHIFT)[is_extremity]
    on_head = np.column_stack([np.interp(v - _NOSE_V, *_HEAD_ACROSS), np.interp(u, *_HEAD_DOWN)])
    uvs = np.where((islands == islands[crown])[:, None], on_head, uvs)
    return mesh.corners.reshape(-1, 3), wedges, base_uvs, uvs


@cache
def _thinned_layout() -> tuple[Array, Array]:
    """The face keeps every vertex, since its shapes need them."""
    shape = chart.average()
    x, y, z = chart.places().T
    from_eye = length(np.column_stack([np.abs(x), y, z]) - _EYE_CENTRE_MM)
    is_socket = (from_eye < _SOCKET_RADIUS_MM) & (y > _SOCKET_BEHIND_MM)
    regions = {
        "hands": shape.weight_on("Hand", *FINGERS) > 0.5,
        "feet": shape.weight_on("Foot", "Toes") > 0.5,
        "ears": chart.vertices_in("ears"),
        "lining": is_socket | (chart.vertices_in("inside-mouth") & (y > _MOUTH_BEHIND_MM)),
    }
    tolerances = np.where(z > _FACE_ABOVE_MM, 0, _TOLERANCES_M["limbs"])
    for name, is_inside in regions.items():
        tolerances[is_inside] = _TOLERANCES_M[name]
    triangles, wedges, *_ = _layout()
    return thinned(Surface(shape.points, triangles), wedges, tolerances)
