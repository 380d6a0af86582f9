"""The teeth and the tongue. Both are painted darker towards the throat, where no viewer would shade them.

Colours are sRGB, and lengths are `chart`'s millimetres. A pair that ends in `_FADE` says where an effect is absent, and
where it is full.
"""

from dataclasses import replace

import numpy as np

from ....geometry.arrays import unit
from ....geometry.signals import fade
from ....humanoid.template.base import Shape, quads_of
from ....model.material import Image
from ....model.mesh import Mesh
from ..painting import bell, picture
from . import chart

_MOVES = {"helper-upper-teeth": (0, -1.5, -3.2), "helper-lower-teeth": (0, 0, 1.5)}  # so that they show in speech
_PIXELS = (64, 128)
_ARCH_CENTRE_Y = 14
_SHADED_FROM_Y = 40
_MM_PER_RADIAN = 33
_HALF_ARCH = 70
_BITE_Z = -66.2  # at the front
_BITE_SLOPE = 0.12
_JAW_HEIGHT = 18
_LOWER_BITE_RISE = 1.5
_UPPER_GAPS = (0, 8.2, 14.6, 21.8, 28.4, 35, 44, 53, 62, 71)  # along the arch
_LOWER_GAPS = (0, 5.2, 10.8, 17, 23.6, 30.4, 40, 50, 60, 71)
_GAP_WIDTH = 0.45
_GAP_SHADE = 0.42
_CORNER_ROUNDING = 1.1
_CROWN_HEIGHT = 10.5
_GUM_SCALLOP = 3
_SOFTNESS = 0.5
_ENAMEL = np.array([0.9, 0.87, 0.8])
_GUM = np.array([0.6, 0.29, 0.3])
_LOWER_SHADE = 0.78
_DEPTH_SHADES = (0, 12, 26, 45), (1, 0.95, 0.62, 0.16)  # along the arch, and factors

_DEPTH_REDDENING = np.array([0.8, 1.1, 1.15])

_TONGUE = np.array([0.52, 0.26, 0.26])
_TONGUE_SHADES = (0, 0.15, 0.45, 1), (1, 0.75, 0.25, 0.08)  # from the tip, and factors
_GROOVE_WIDTH = 0.08
_GROOVE_SHADE = 0.2


def teeth(shape: Shape) -> Mesh:
    """It has all vertices of the base. The upper teeth take the top half of the texture, and left mirrors right."""
    mesh = shape.mesh("", *_MOVES)
    x, y, z = chart.places()[mesh.corners].T
    along = _MM_PER_RADIAN * np.arctan2(np.abs(x), _ARCH_CENTRE_Y - y)
    above_bite = z - _BITE_Z - _BITE_SLOPE * (y - y.min())
    is_upper = np.isin(mesh.corners, quads_of("helper-upper-teeth"))
    levels = np.where(is_upper, above_bite.clip(_SOFTNESS), (above_bite - _LOWER_BITE_RISE).clip(max=-_SOFTNESS))
    uvs = np.column_stack([along / _HALF_ARCH, (1 + levels / _JAW_HEIGHT) / 2])
    positions = mesh.positions.copy()
    for group, move in _MOVES.items():
        positions[np.unique(quads_of(group))] += np.divide(move, chart.MM_PER_M)
    normals = unit(np.column_stack([x, y - _SHADED_FROM_Y, np.zeros_like(x)]))  # the helper's look down at the edge
    return replace(mesh, positions=positions, normals=normals, uv_maps={"UVMap": uvs.clip(0, 1)}).triangulated()


def teeth_image(*, is_toon: bool) -> Image:
    height, width = _PIXELS
    along = np.linspace(0, _HALF_ARCH, width)
    from_bite = np.linspace(0, _JAW_HEIGHT, height // 2)[:, None]
    jaws = []
    for gaps in (_LOWER_GAPS, _UPPER_GAPS):
        from_gap = np.abs(along[:, None] - gaps).min(axis=1)
        gap_widths = _GAP_WIDTH * (1 + 2 * bell(from_bite, _CORNER_ROUNDING))
        enamel = _ENAMEL * (1 - (0 if is_toon else _GAP_SHADE) * bell(from_gap, gap_widths))[..., None]
        over_gum_line = from_bite - _CROWN_HEIGHT + _GUM_SCALLOP * bell(from_gap, _GUM_SCALLOP / 2)
        jaws.append(enamel + fade(over_gum_line, -_SOFTNESS, _SOFTNESS)[..., None] * (_GUM - enamel))
    lower, upper = jaws
    return picture(
        np.vstack([_LOWER_SHADE * lower[::-1], upper]) * np.interp(along, *_DEPTH_SHADES)[:, None] ** _DEPTH_REDDENING
    )


def tongue(shape: Shape) -> Mesh:
    """It has all vertices of the base. Its texture lies on it from above."""
    mesh = shape.mesh("", "helper-tongue")
    places = chart.places()[mesh.corners, :2]
    return replace(mesh, uv_maps={"UVMap": (places - places.min(axis=0)) / np.ptp(places, axis=0)}).triangulated()


def tongue_image() -> Image:
    places = np.linspace(0, 1, _PIXELS[0])
    shades = np.outer(np.interp(places, *_TONGUE_SHADES), 1 - _GROOVE_SHADE * bell(places - 0.5, _GROOVE_WIDTH))
    return picture(_TONGUE * shades[..., None])
