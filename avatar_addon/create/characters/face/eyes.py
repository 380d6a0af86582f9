"""The eyeballs and the lashes.

Colours are sRGB. A pair that ends in `_FADE` says where an effect is absent, and where it is full.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ....geometry.arrays import Array, length, spread_along
from ....geometry.signals import fade
from ....humanoid.roles import SIDES
from ....humanoid.template.base import Shape, quads_of
from ....model.material import Image
from ....model.mesh import Mesh
from ...sample.solids import ball
from ..painting import noise, picture, stroked
from ..sheets import joined, on_bone
from . import chart

_EYE_SWELLING = 1.02  # against the base's helper
_EYE_SIDES = 16
_EYE_UV_RADIUS = 0.49
_BACK_POLE = 0.7  # both its coordinates, which put it at the rim
_TINY = 1e-9
_AT_POLE = 1e-6

_EYE_PIXELS = 256
_EYE_RADIUS_PIXELS = 125
_RIM_REDDENING = (-0.26, -0.36, -0.36)
_PUPIL_SHADE = 0.04
_FIBRE_CELLS = (0.07, 0.07, 0.6)  # round the iris, and outwards
_IRIS_SHADES = (0.35, 0.55, 0.8, 1), (0.6, 0.85, 0.72, 0.25)  # distances from the middle in its radii, and factors
_IRIS_GLOW = 0.25  # light gathers at the bottom, across from where it comes in

# In radii of the eyeball.
_EDGE_SOFTNESS = 0.015
_RIM_FADE = (0.45, 0.95)
_LID_SHADOW_FADE = (-0.15, 0.25)
_LID_SHADOW = 0.5


@dataclass(frozen=True)
class _Look:
    """Places and radii are in radii of the eyeball."""

    iris: float
    pupil: float
    white: tuple[float, float, float]
    fibre_contrast: float
    highlight: tuple[float, float]
    highlight_radius: float


_REALISTIC = _Look(
    iris=0.48, pupil=0.2, white=(0.82, 0.79, 0.76), fibre_contrast=0.3, highlight=(-0.14, 0.04), highlight_radius=0.045
)
_TOON = _Look(
    iris=0.58, pupil=0.27, white=(1, 0.99, 0.98), fibre_contrast=0.06, highlight=(-0.19, 0.08), highlight_radius=0.1
)

_UPPER_LASHES = ("helper-l-eyelashes-2", "helper-r-eyelashes-2")
_LOWER_LASHES = ("helper-l-eyelashes-1", "helper-r-eyelashes-1")
_LASH_PIXELS = (128, 256)  # the upper lashes take the top half
_LASH_UV_MARGIN = 0.01
_LASH_COLOUR = (0.07, 0.05, 0.045)
_LASH_SAMPLES = 80
_LASH_LENGTH_RANGE = (0.55, 1)
_LASH_LENGTH_PROFILE = (0, 0.3, 0.8, 1), (0.3, 0.8, 1, 0.8)  # from the inner corner
_LASH_SWEEP = (0.03, 0.018)  # the mean and the deviation, outwards
_UPPER_LASH_COUNT = 130
_LOWER_LASH_COUNT = 50
_UPPER_LASH_INK = 5
_LOWER_LASH_INK = 1.8
_LOWER_LASH_LENGTH = 0.7
_LASH_LENGTH = 0.6  # of the strip, for a man
_TOON_LASH_FADE = (0.85, 0.78)


def ball_vertices() -> Array:
    """Those of the base's helpers for the eyeballs and their joints."""
    return np.unique(quads_of(*(f"{kind}-{side[0]}-eye" for kind in ("helper", "joint") for side in SIDES)))


def eyeballs(shape: Shape) -> Mesh:
    """Each on its bone."""
    return joined([_eyeball(shape, side) for side in SIDES])


def _eyeball(shape: Shape, side: str) -> Mesh:
    centre = shape.joints[side + "Eye"]
    helper = shape.points[quads_of(f"helper-{side[0]}-eye")]
    radius = float(np.ptp(helper[..., 0])) / 2 * _EYE_SWELLING
    mesh = ball(tuple(centre), (radius, radius, radius), material=0, sides=_EYE_SIDES, axis=1)
    uvs = _eye_uvs((mesh.positions - centre)[mesh.corners] / radius)
    return on_bone(replace(mesh, uv_maps={"UVMap": uvs}), shape.skeleton.names.index(side + "Eye"))


def _eye_uvs(directions: Array) -> Array:
    """(C, 2) for (C, 3) points of a unit ball. Its front is projected flat, and its back goes to the rim."""
    is_front = directions[:, 1:2] < 0
    projected = directions[:, ::2]
    on_rim = projected / length(projected).clip(_TINY)[:, None] + _TINY
    disc = np.where(is_front, projected, on_rim)
    is_pole = length(disc) < _AT_POLE
    disc[is_pole] = np.where(is_front[is_pole], 0, _BACK_POLE)
    return 0.5 + _EYE_UV_RADIUS * disc


def eye_image(iris_colour: Array, *, is_toon: bool) -> Image:
    """The eye from the front, with an iris in a (3,) colour."""
    look = _TOON if is_toon else _REALISTIC
    v, u = (np.mgrid[:_EYE_PIXELS, :_EYE_PIXELS].reshape(2, -1) - (_EYE_PIXELS - 1) / 2) / _EYE_RADIUS_PIXELS
    radii = np.hypot(u, v)

    def inside(distances: Array, radius: float) -> Array:
        return fade(distances, radius + _EDGE_SOFTNESS, radius - _EDGE_SOFTNESS)[:, None]

    fibres = noise(np.column_stack([u / radii, v / radii, radii]), _FIBRE_CELLS)
    shades = (1 + look.fibre_contrast * fibres) * np.interp(radii / look.iris, *_IRIS_SHADES)
    shades *= 1 - _IRIS_GLOW * v / look.iris
    colours = look.white + fade(radii, *_RIM_FADE)[:, None] * _RIM_REDDENING
    colours += inside(radii, look.iris) * (iris_colour * shades[:, None] - colours)
    colours += inside(radii, look.pupil) * (_PUPIL_SHADE - colours)
    colours *= 1 - _LID_SHADOW * fade(v, *_LID_SHADOW_FADE)[:, None]
    from_highlight = length(np.column_stack([u, v]) - look.highlight)
    colours += inside(from_highlight, look.highlight_radius) * (1 - colours)
    return picture(colours.reshape(_EYE_PIXELS, _EYE_PIXELS, 3))


def opening(points: Array) -> float:
    """How far apart the lids are, among the base's (V, 3) points."""
    levels = []
    for group in (_UPPER_LASHES[0], _LOWER_LASHES[0]):
        vertices, grid = _lash_grid(group)
        levels.append(points[vertices[length(grid - (0.5, 0)).argmin()], 2])
    return float(levels[0] - levels[1])


def lashes(shape: Shape) -> Mesh:
    """A strip on each lid. It has all vertices of the base."""
    mesh = shape.mesh("", *_UPPER_LASHES, *_LOWER_LASHES)
    uvs = np.zeros((len(shape.points), 2))
    for group in (*_UPPER_LASHES, *_LOWER_LASHES):
        vertices, grid = _lash_grid(group)
        uvs[vertices] = (grid.clip(_LASH_UV_MARGIN, 1 - _LASH_UV_MARGIN) + np.array([0, group in _UPPER_LASHES])) / (
            1,
            2,
        )
    return replace(mesh, uv_maps={"UVMap": uvs[mesh.corners]}).triangulated()


@cache
def _lash_grid(group: str) -> tuple[Array, Array]:
    """(N,) a strip's vertices, and (N, 2) their places from 0 to 1: from the inner corner, and from the root."""
    vertices, quads, counts = np.unique(quads_of(group), return_inverse=True, return_counts=True)
    quads = quads.reshape(-1, 4)
    edges = np.column_stack([quads.ravel(), np.roll(quads, 1, axis=1).ravel()])
    x, y, _ = chart.places()[vertices].T
    corners = np.flatnonzero(counts == 1)
    steps = []
    for end in corners[np.argsort(np.abs(x[corners]))].reshape(2, 2):
        is_root = np.arange(len(vertices)) == end[y[end].argmax()]
        steps.append(spread_along(edges, np.ones(len(edges)), np.where(is_root, 0, np.inf))[0])
    grid = np.column_stack([steps[0] - steps[1], steps[0] + steps[1]])
    return vertices, (grid - grid.min(axis=0)) / np.ptp(grid, axis=0)


def lash_image(femininity: float, *, is_toon: bool) -> Image:
    reach = _LASH_LENGTH + (1 - _LASH_LENGTH) * femininity
    if is_toon:  # one bold line
        v, u = np.mgrid[0 : 1 : _LASH_PIXELS[0] // 2 * 1j, 0 : 1 : _LASH_PIXELS[1] * 1j]
        upper = fade(v / (reach * np.interp(u, *_LASH_LENGTH_PROFILE)), *_TOON_LASH_FADE)
        lower = np.zeros_like(upper)
    else:
        upper = _lash_row(_UPPER_LASH_COUNT, reach, _UPPER_LASH_INK)
        lower = _lash_row(_LOWER_LASH_COUNT, _LOWER_LASH_LENGTH * reach, _LOWER_LASH_INK)
    return picture(np.full((*_LASH_PIXELS, 3), _LASH_COLOUR), np.vstack([lower, upper]))


def _lash_row(count: int, reach: float, ink: float) -> Array:
    """(H / 2, W) opacities."""
    random = np.random.default_rng(0)
    height, width = _LASH_PIXELS
    roots = np.linspace(0, 1, count)[:, None]
    along = np.linspace(0, 1, _LASH_SAMPLES)
    lengths = reach * np.interp(roots, *_LASH_LENGTH_PROFILE) * random.uniform(*_LASH_LENGTH_RANGE, roots.shape)
    u = roots + random.normal(*_LASH_SWEEP, roots.shape) * along**2
    lines = np.stack([u * width, lengths * along * height / 2], axis=-1)
    return 1 - np.exp(-stroked(lines, ink * (1 - along), (height // 2, width)))
