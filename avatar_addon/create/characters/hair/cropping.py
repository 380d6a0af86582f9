"""Lay the cards of short hair and of curls, from roots all over the scalp.

Lengths are metres on a usual skull, and the values are matters of taste. A pair that ends in `_FADE` says where an
effect is absent, and where it is full. Its `BY_X`, `BY_Y` or `BY_Z` is a part of the direction from the skull's middle.
"""

from dataclasses import dataclass

import numpy as np

from ....geometry.arrays import Array, dot, unit
from ....geometry.signals import fade
from ....humanoid.template.skull import RADIUS_M, hairline_elevation
from ..painting import noise
from ..sheets import even_directions
from .cards import LOCK_COLUMNS, UNDER_COLUMN, Cards
from .dome import Dome, direction

_X, _Y, _Z = np.eye(3)

_TRIANGLES = 3700
_SCALP_SHARE = 0.47  # of all directions
_ROOT_SCATTER = 0.03
_HAIRLINE_AZIMUTHS = np.linspace(-46, 46, 36)
_TOP_BY_Z_FADE = (0.25, 0.68)
_FORELOCK_BY_Y_FADE = (-0.3, -0.85)
_BACK_BY_Y_FADE = (0.1, 0.6)
_VOLUME_BY_Y_FADE = (0.3, -0.75)
_CROWN = direction(180, 58)
_SIDE_FLOW = np.array([0, 0.75, -0.8])
_SWEEP_BACK = 0.45
_FORELOCK_RISE = 0.7
_FORELOCK_VOLUME = 0.4
_TUFT_CELL = 0.22
_TUFT_SWAY = 0.2
_TUFT_VOLUME = 0.15
_UNTIDINESS = 0.06
_LIFT_RANGE = (0.5, 1.0)
_LIFT_PROFILE = (0, 0.25, 0.6, 1), (0, 0.75, 1, 0.4)
_ROOT_LIFT = 0.0005
_SIDE_VOLUME = 0.0022
_SIDE_HALF_WIDTH = 0.0065
_TOP_HALF_WIDTH = 0.0095
_LEAST_LENGTH = 0.008
_PAST_HAIRLINE = 0.002
_ROOT_INSET = 0.006  # from the hairline, so that the soft one that is painted shows, and not the corners of cards
_FRONT_ROW_INSET_DEGREES = 1.5
_ROLL_RADIANS = 0.05
_SHADE_SCATTER = 0.5  # columns

_CURL_LAYERS = (  # how many over a whole ball, the share of the thickness, the half width, the columns and the tilt
    (520, 0.5, 0.022, (UNDER_COLUMN,), 0.1),
    (1100, 0.8, 0.015, LOCK_COLUMNS[:3], 0.35),
    (1500, 1.0, 0.011, LOCK_COLUMNS[1:], 0.55),
)
_CURLS_FADE = (-0.012, 0.035)  # inside the hairline
_CURL_INSET = 0.55  # of a card's half width, from the hairline
_CURL_THICKNESS_BY_Z = (-0.7, 0, 0.7), (0.3, 0.65, 1)
_CURL_LUMP_CELL = 0.25
_CURL_LUMPINESS = 0.22


@dataclass(frozen=True)
class Short:
    top: float
    sides: float
    """The lengths there."""
    volume: float
    rings: int
    parting: float | None = None
    """Its x, in radii of the skull. With None the hair grows forwards from the crown."""


@dataclass(frozen=True)
class Curls:
    thickness: float


def _inside_hairline(dome: Dome, directions: Array) -> Array:
    return dome.skull.inside_hairline(dome.skull.middle + directions)


def _roots(count: int, random: np.random.Generator) -> Array:
    """(count, 3) directions."""
    return unit(even_directions(count) + random.normal(0, _ROOT_SCATTER, (count, 3)))


def short_cards(style: Short, dome: Dome) -> list[Cards]:
    random = np.random.default_rng(0)
    roots = _roots(round(_TRIANGLES / (2 * (style.rings - 1)) / _SCALP_SHARE), random)
    along_hairline = direction(_HAIRLINE_AZIMUTHS, hairline_elevation(_HAIRLINE_AZIMUTHS) + _FRONT_ROW_INSET_DEGREES)
    roots = np.vstack([roots[_inside_hairline(dome, roots) > _ROOT_INSET], along_hairline])
    on_top = fade(roots[:, 2], *_TOP_BY_Z_FADE)
    on_forelock = fade(roots[:, 1], *_FORELOCK_BY_Y_FADE) * fade(roots[:, 2], 0.2, 0.4)
    on_top = np.maximum(on_top, on_forelock)
    tufts = np.column_stack([noise(roots + offset, _TUFT_CELL) for offset in range(3)])
    flows = _flows(style, roots, on_top, on_forelock) + _TUFT_SWAY * on_top[:, None] * tufts
    flows += random.normal(0, _UNTIDINESS, roots.shape)
    flows = unit(flows - dot(flows, roots)[:, None] * roots)

    def arcs_of(lengths: Array) -> Array:
        angles = np.outer(lengths / RADIUS_M, steps)[..., None]
        return np.cos(angles) * roots[:, None] + np.sin(angles) * flows[:, None]

    steps = np.linspace(0, 1, style.rings)
    lengths = style.sides + on_top * (style.top - style.sides)
    overshoots = (-_inside_hairline(dome, arcs_of(lengths)[:, -1]) - _PAST_HAIRLINE).clip(0)
    arcs = arcs_of((lengths - overshoots).clip(_LEAST_LENGTH))

    heights = random.uniform(*_LIFT_RANGE, len(roots))
    volumes = _SIDE_VOLUME + on_top * fade(roots[:, 1], *_VOLUME_BY_Y_FADE) * (style.volume - _SIDE_VOLUME)
    volumes *= heights * (1 + _FORELOCK_VOLUME * on_forelock + _TUFT_VOLUME * tufts[:, 0])
    lines = dome.at(arcs, _ROOT_LIFT + np.outer(volumes, np.interp(steps, *_LIFT_PROFILE)))
    shades = np.interp(heights, _LIFT_RANGE, (LOCK_COLUMNS[0], LOCK_COLUMNS[-1])) + on_top - 1
    columns = random.normal(shades, _SHADE_SCATTER).round().clip(LOCK_COLUMNS[0], LOCK_COLUMNS[-1]).astype(int)
    half_widths = dome.skull.size * np.interp(on_top, (0, 1), (_SIDE_HALF_WIDTH, _TOP_HALF_WIDTH))
    rolls = np.outer(on_top * random.normal(0, _ROLL_RADIANS, len(roots)), steps)
    return [Cards(lines, arcs, half_widths[:, None], columns, rolls)]


def _flows(style: Short, roots: Array, on_top: Array, on_forelock: Array) -> Array:
    """(N, 3) where the hair at these roots is combed to."""
    from_crown = unit(roots - _CROWN)
    over_top = from_crown
    if style.parting is not None:
        aside = np.outer(np.sign(roots[:, 0] - style.parting), _X)
        over_top = unit(aside + _SWEEP_BACK * _Y + np.outer(_FORELOCK_RISE * on_forelock, _Z))
    flows = _SIDE_FLOW + on_top[:, None] * (over_top - _SIDE_FLOW)
    return flows + fade(roots[:, 1:2], *_BACK_BY_Y_FADE) * (from_crown - flows)


def curl_cards(style: Curls, dome: Dome) -> list[Cards]:
    """Small round tufts in layers, of which the outer are lighter and more tilted."""
    random = np.random.default_rng(0)
    layers = []
    for count, share, half_width, columns, tilt in _CURL_LAYERS:
        roots = _roots(count, random)
        roots = roots[_inside_hairline(dome, roots) > _CURL_INSET * half_width]
        lifts = share * style.thickness * fade(_inside_hairline(dome, roots), *_CURLS_FADE)
        lifts *= np.interp(roots[:, 2], *_CURL_THICKNESS_BY_Z) * (1 + _CURL_LUMPINESS * noise(roots, _CURL_LUMP_CELL))
        forwards = unit(np.cross(roots, random.normal(size=roots.shape)))
        forwards = unit(forwards + random.normal(0, tilt, (len(roots), 1)) * roots)
        reach = dome.skull.size * half_width
        lines = dome.at(roots, _ROOT_LIFT + lifts)[:, None] + reach * np.array([[-1], [1]]) * forwards[:, None]
        half_widths = np.full((len(roots), 1), reach)
        rolls = random.normal(0, tilt, half_widths.shape)
        normals = roots[:, None].repeat(2, axis=1)
        layers.append(Cards(lines, normals, half_widths, random.choice(columns, len(roots)), rolls))
    return layers
