"""Lay the cards of long hair: arcs over the dome, which then hang or are tied.

Lengths are metres on a usual skull, angles are degrees, and the values are matters of taste. A pair that ends in
`_FADE` says where an effect is absent, and where it is full. A `_PROFILE` has places from 0 at the root to 1 at the
tip, and then the values there.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....geometry.arrays import Array, unit
from ....geometry.signals import fade
from ....geometry.surface import Surface
from ....humanoid.template.skull import RADIUS_M, hairline_elevation
from .cards import LOCK_COLUMNS, UNDER_COLUMN, WISP_COLUMN, Cards
from .dome import Dome, direction

_X, _Y, _Z = np.eye(3)


class _Layer(NamedTuple):
    share: float
    """Of the cards."""
    lifts: tuple[float, float]
    """The least and the most, as shares of the volume."""
    half_width: float
    columns: tuple[int, ...]
    disorder: float


_LAYERS = (
    _Layer(0.2, (0.25, 0.4), 0.021, (UNDER_COLUMN,), 0),
    _Layer(0.34, (0.5, 0.8), 0.0145, LOCK_COLUMNS[:4], 0.6),
    _Layer(0.34, (0.8, 1.0), 0.011, LOCK_COLUMNS[2:], 1),
    _Layer(0.12, (0.92, 1.05), 0.009, (WISP_COLUMN,), 1.6),
)
_ROOT_LIFT = 0.0008

_LOOSE_TRIANGLES = 5400
_ARC_STEPS = np.array([0, 0.07, 0.18, 0.32, 0.48, 0.65, 0.82, 1])
_HANGING_RING_SPACING = 0.036
_PARTING_ELEVATIONS = (33, 118)  # from the front, over the top
_PARTED_SHARE = 0.62  # of the cards; the others spread from the crown
_PARTING_OVERLAP = 0.04
_FALL_AZIMUTHS = (66, 181)
_FALL_ELEVATION = -12
_FRONT_CROWDING = 1.35  # more cards frame the face
_FRONT_FADE = (0.4, 0)
_FRONT_ARCH = np.array([0.16, -0.04, 0.2])  # it keeps the foremost locks out of the eyes
_FRONT_HALF_WIDTHS = (0, 0.15), (0.01, 0.022)  # a wide card at the front would cut a notch into the hairline
_FALL_SCATTER = 4
_LIFT_PROFILE = (0, 0.07, 0.2, 0.5, 1), (0.15, 0.5, 0.8, 1, 0.9)
_WIDTH_PROFILE = (0, 0.25, 0.8, 1), (0.7, 1, 1.05, 0.85)
_RAGGEDNESS = 0.16  # of the drop
_FRONT_SHORTENING = 0.16
_TUCK = 0.2  # of the distance from the neck's axis, at the tips
_LOCKS_PER_SIDE = 7
_GATHERING = 0.4  # of the way to the middle of a lock, at the tips
_WAVELENGTH = 0.15
_WAVE_FADE = (0, 0.08)
_WAVE_PHASE_SCATTER = 0.9  # radians
_ROLL_RADIANS = 0.25
_FACE_ROLL_RADIANS = 0.3
_BEFORE_SHOULDERS_AZIMUTH = 88
_OVER_CLOTHES = 0.01
_REACH = 0.4
_SHOULDER_SLOPE = 0.7  # at which hair starts to give way above them
_TURN_TO_BODY_FADE = (0, 0.035)

_FRINGE_CARDS = 46
_FRINGE_HALF_AZIMUTH = 54
_FRINGE_ROOT_ELEVATION = 66
_FRINGE_TIP_ELEVATIONS = (0, 30, 54), (0, -1, -14)  # azimuths, and elevations
_FRINGE_SWEEP = -7
_FRINGE_LIFT_PROFILE = (0, 0.2, 0.6, 1), (0.1, 0.9, 0.85, 0.4)
_FRINGE_WIDTH = 0.75

_TIED_CARDS = 150
_TIED_ROOT_OVERLAP = 2
_TIED_RINGS = 9
_TIED_LOWEST_BEFORE_EARS = -3
_EARS_AZIMUTH = 108
_TIED_LIFT_PROFILE = (0, 0.14, 0.4, 0.85, 1), (0, 0.6, 1, 0.7, 0.4)
_TIED_WIDTH_PROFILE = (0, 0.5, 1), (0.9, 1, 0.6)
_TIED_OVERSHOOT = 1.18  # the thin tips of the cards end under the knot
_TENDRIL_AZIMUTHS = np.array([-58, -54, 54, 58])
_TENDRIL_PATH = (-14, 0, 6, 9, 9), (30, 14, -6, -26, -42)  # azimuths from its own, and elevations
_TENDRIL_LIFTS = np.array([0.001, 0.006, 0.007, 0.008, 0.01])
_TENDRIL_HALF_WIDTH = 0.006

_KNOT_CARDS = 56
_KNOT_RINGS = 11
_TAIL_STANDOFF = 0.065
_TAIL_STANDOFF_POWER = 5  # it leaves the head at once, and falls later
_TAIL_FALL_POWER = 1.7
_TAIL_RADIUS_PROFILE = (0, 0.1, 0.4, 0.75, 1), (0.011, 0.011, 0.03, 0.026, 0.012)
_TAIL_TWIST_TURNS = 0.12
_BUN_RADIUS = 0.04
_BUN_HEIGHT = 0.058
_BUN_TWIST_TURNS = 0.55
_BUN_LATITUDES = (0.5, 3.5)  # radians; the tips curl in at the top
_KNOT_CORE = 0.7  # the radius at a lift of 0


@dataclass(frozen=True)
class Loose:
    drop: float
    """How far it hangs below the eyes."""
    volume: float
    parting: float
    """Its x, in radii of the skull."""
    wave: float = 0.0
    has_fringe: bool = False


@dataclass(frozen=True)
class Tied:
    elevation: float
    """Of the knot, at the back."""
    volume: float
    tail: float = 0.0
    """The length of what hangs from there. With 0 it is a bun."""


class _Locks:
    """Cards in all layers. Each array has a row for each, and a column to broadcast along it."""

    def __init__(self, count: int, seed: int) -> None:
        self.random = random = np.random.default_rng(seed)
        counts = [round(layer.share * count) for layer in _LAYERS]
        layers = [layer for layer, each in zip(_LAYERS, counts, strict=True) for _ in range(each)]
        self.disorder = np.array([[layer.disorder] for layer in layers])
        even = np.concatenate([(np.arange(each) + 0.5) / each for each in counts])[:, None]
        self.places = (even + self.scatter(1 / count)).clip(0, 1)
        """From 0 to 1, evenly within each layer."""
        self.lifts = np.array([[random.uniform(*layer.lifts)] for layer in layers])
        self.half_widths = np.array([[layer.half_width] for layer in layers])
        self.columns = np.array([random.choice(layer.columns) for layer in layers])

    def scatter(self, deviation: float) -> Array:
        return self.disorder * self.random.normal(0, deviation, self.disorder.shape)


def _arcs(starts: Array, ends: Array, steps: Array, bends: Array | float = 0.0) -> Array:
    """(L, R, 3) directions at (R,) steps from (L, 1, 3) starts to their ends. `bends` move the middles."""
    middles = unit(unit(starts + ends) + bends)
    controls = 2 * middles - (starts + ends) / 2
    along = steps[:, None]
    return unit((1 - along) ** 2 * starts + 2 * along * (1 - along) * controls + along**2 * ends)


def loose_cards(style: Loose, dome: Dome, body: Surface) -> list[Cards]:
    """`body` is what the hair must not enter."""
    cards = [_curtain(style, dome, body, side) for side in (1, -1)]
    return [*cards, fringe(style.volume, dome)] if style.has_fringe else cards


def _curtain(style: Loose, dome: Dome, body: Surface, side: int) -> Cards:
    """All that falls on one side of the parting."""
    skull = dome.skull
    hanging_rings = max(4, round(style.drop / _HANGING_RING_SPACING))
    rings = len(_ARC_STEPS) + hanging_rings
    locks = _Locks(_LOOSE_TRIANGLES // (4 * rings), seed=1 + side)
    backwards = locks.places**_FRONT_CROWDING
    on_parting = (backwards / _PARTED_SHARE).clip(0, 1)
    roots = direction(0, np.interp(on_parting, (0, 1), _PARTING_ELEVATIONS))
    roots = unit(roots + (style.parting * (1 - on_parting**2) - side * _PARTING_OVERLAP)[..., None] * _X)
    azimuths = np.interp(backwards, (0, 1), _FALL_AZIMUTHS) + locks.scatter(_FALL_SCATTER) * fade(backwards, 0, 0.1)
    in_front = fade(backwards, *_FRONT_FADE)
    bends = in_front[..., None] * _FRONT_ARCH * (side, 1, 1)
    arcs = _arcs(roots, direction(side * azimuths, _FALL_ELEVATION), _ARC_STEPS, bends)
    on_head = dome.at(arcs, _ROOT_LIFT + style.volume * locks.lifts * np.interp(_ARC_STEPS, *_LIFT_PROFILE))

    outwards = direction(side * azimuths, 0)
    shortening = _RAGGEDNESS * locks.disorder * locks.random.random(azimuths.shape) + _FRONT_SHORTENING * in_front
    along = np.arange(1, hanging_rings + 1) / hanging_rings
    drops = style.drop * (1 - shortening) * along
    hanging = on_head[:, -1:] - skull.size * drops[..., None] * _Z
    hanging -= _TUCK * along[:, None] ** 2 * (hanging - skull.middle) * (1 - in_front[..., None] / 2) * (1, 1, 0)
    hanging = _in_waving_locks(hanging, backwards, outwards, drops, skull.size * style.wave, locks)
    hanging, normals = _over_shoulders(hanging, outwards, azimuths, body, locks.lifts * style.volume)

    lines = np.concatenate([on_head, hanging], axis=1)
    normals = np.concatenate([arcs, normals], axis=1)
    forwards = unit(np.gradient(lines, axis=1))
    normals = unit(normals - (normals * forwards).sum(axis=-1, keepdims=True) * forwards / 2)
    places = np.linspace(0, 1, rings)
    rolls = (locks.scatter(_ROLL_RADIANS) - side * _FACE_ROLL_RADIANS * in_front) * fade(places, 0.15, 0.6)
    half_widths = skull.size * locks.half_widths * np.interp(places, *_WIDTH_PROFILE)
    half_widths = np.minimum(half_widths, skull.size * np.interp(backwards, *_FRONT_HALF_WIDTHS))
    return Cards(lines, normals, half_widths, locks.columns, rolls)


def _in_waving_locks(
    hanging: Array, backwards: Array, outwards: Array, drops: Array, wave: float, locks: _Locks
) -> Array:
    """(L, R, 3) neighbouring cards gather towards their tips, and wave together."""
    groups = (backwards[:, 0] * _LOCKS_PER_SIDE).astype(int).clip(max=_LOCKS_PER_SIDE - 1)
    members = groups[:, None] == groups
    middles = np.einsum("lm,mrc->lrc", members / members.sum(axis=1, keepdims=True), hanging)
    gathering = _GATHERING * locks.disorder.clip(max=1) * drops / drops[:, -1:]
    phases = (
        2 * np.pi * drops / _WAVELENGTH + locks.random.normal(0, _WAVE_PHASE_SCATTER, _LOCKS_PER_SIDE)[groups, None]
    )
    waves = np.sin(phases)[..., None] * outwards + np.cos(phases)[..., None] * np.cross(outwards, _Z)
    amplitudes = wave * fade(drops, *_WAVE_FADE)
    return hanging + gathering[..., None] * (middles - hanging) * (1, 1, 0) + amplitudes[..., None] * waves


def _over_shoulders(
    hanging: Array, outwards: Array, azimuths: Array, body: Surface, lifts: Array
) -> tuple[Array, Array]:
    """(L, R, 3) the points moved onto the chest or the back where they meet the body, and their normals."""
    signs = np.where(azimuths < _BEFORE_SHOULDERS_AZIMUTH, -1, 1)
    ways = np.broadcast_to(signs[..., None] * _Y, hanging.shape)
    rows, _, fractions = body.cast((hanging - _REACH * ways).reshape(-1, 3), 2 * _REACH * ways.reshape(-1, 3))
    depths = np.full(hanging.shape[:2], -np.inf)
    np.maximum.at(depths.reshape(-1), rows, _REACH * (2 * fractions - 1))
    pushes = np.maximum.accumulate((depths + _OVER_CLOTHES + lifts).clip(0), axis=1)
    for ring in reversed(range(hanging.shape[1] - 1)):
        fall = hanging[:, ring, 2] - hanging[:, ring + 1, 2]
        pushes[:, ring] = np.maximum(pushes[:, ring], pushes[:, ring + 1] - _SHOULDER_SLOPE * fall)
    lying = fade(pushes, *_TURN_TO_BODY_FADE)[..., None]
    return hanging + pushes[..., None] * ways, unit(outwards + 2 * lying * ways)


def fringe(volume: float, dome: Dome, shortening: float = 0) -> Cards:
    """It ends `shortening` degrees above the brows."""
    locks = _Locks(_FRINGE_CARDS, seed=3)
    azimuths = _FRINGE_HALF_AZIMUTH * (2 * locks.places - 1)
    elevations = np.interp(np.abs(azimuths), *_FRINGE_TIP_ELEVATIONS) + shortening + locks.scatter(1.5)
    elevations += np.where(locks.columns == UNDER_COLUMN, 8, 0)[:, None]
    steps = np.linspace(0, 1, len(_ARC_STEPS))
    roots = direction(azimuths * 0.6, _FRINGE_ROOT_ELEVATION)
    arcs = _arcs(roots, direction(azimuths + _FRINGE_SWEEP + locks.scatter(2), elevations), steps)
    lines = dome.at(arcs, _ROOT_LIFT + volume * locks.lifts * np.interp(steps, *_FRINGE_LIFT_PROFILE))
    return Cards(lines, arcs, dome.skull.size * _FRINGE_WIDTH * locks.half_widths, locks.columns)


def tied_cards(style: Tied, dome: Dome) -> list[Cards]:
    """From the whole hairline to the knot, with a few tendrils that have come loose."""
    size = dome.skull.size
    axis = direction(180, style.elevation)
    locks = _Locks(_TIED_CARDS, seed=4)
    azimuths = 360 * locks.places - 180
    elevations = hairline_elevation(azimuths) - _TIED_ROOT_OVERLAP
    elevations = np.where(np.abs(azimuths) < _EARS_AZIMUTH, elevations.clip(_TIED_LOWEST_BEFORE_EARS), elevations)
    steps = np.linspace(0, 1, _TIED_RINGS)
    arcs = _arcs(direction(azimuths, elevations), axis, (steps * _TIED_OVERSHOOT).clip(max=1) * 0.9 + 0.1 * steps)
    lines = dome.at(arcs, _ROOT_LIFT + style.volume * locks.lifts * np.interp(steps, *_TIED_LIFT_PROFILE))
    drawn_back = Cards(lines, arcs, size * locks.half_widths * np.interp(steps, *_TIED_WIDTH_PROFILE), locks.columns)
    return [drawn_back, _tendrils(dome), _knot(style, dome.at(axis, 0), axis, size)]


def _tendrils(dome: Dome) -> Cards:
    turns, elevations = np.array(_TENDRIL_PATH)
    azimuths = _TENDRIL_AZIMUTHS[:, None] + np.sign(_TENDRIL_AZIMUTHS)[:, None] * turns
    lines = dome.at(direction(azimuths, elevations.clip(0)), _TENDRIL_LIFTS)
    lines[..., 2] += dome.skull.size * RADIUS_M * np.radians(elevations.clip(max=0))
    half_widths = np.full((len(lines), 1), dome.skull.size * _TENDRIL_HALF_WIDTH)
    return Cards(lines, direction(azimuths, 0), half_widths, np.full(len(lines), WISP_COLUMN))


def _knot(style: Tied, root: Array, axis: Array, size: float) -> Cards:
    """A tail or a bun: cards that twist round a line, which leaves the (3,) root along the (3,) axis."""
    locks = _Locks(_KNOT_CARDS, seed=5)
    along = np.linspace(0, 1, _KNOT_RINGS)
    if style.tail:
        standoffs = _TAIL_STANDOFF * (1 - (1 - along) ** _TAIL_STANDOFF_POWER)
        middles = np.outer(standoffs, axis) - np.outer(style.tail * along**_TAIL_FALL_POWER, _Z)
        forwards = unit(np.gradient(middles, axis=0))
        radii = np.interp(along, *_TAIL_RADIUS_PROFILE)
        slopes = np.zeros(_KNOT_RINGS)
    else:
        latitudes = np.linspace(*_BUN_LATITUDES, _KNOT_RINGS)
        middles = np.outer(_BUN_HEIGHT * (np.cos(latitudes[0]) - np.cos(latitudes)) / 2, axis)
        forwards = np.tile(axis, (_KNOT_RINGS, 1))
        radii = _BUN_RADIUS * np.sin(latitudes)
        slopes = -np.cos(latitudes)
    turns = locks.places + (_TAIL_TWIST_TURNS if style.tail else _BUN_TWIST_TURNS) * along + locks.scatter(0.05) * along
    angles = 2 * np.pi * turns[..., None]
    outwards = np.cos(angles) * _X + np.sin(angles) * np.cross(_X, forwards)
    thickness = _KNOT_CORE + (1 - _KNOT_CORE) * locks.lifts
    lines = root + size * (middles + (thickness * radii)[..., None] * outwards)
    normals = unit(np.sqrt(1 - slopes**2)[:, None] * outwards + slopes[:, None] * forwards)
    half_widths = size * np.minimum(locks.half_widths, np.abs(radii) / 2 + _TENDRIL_HALF_WIDTH / 2)
    return Cards(lines, normals, half_widths, locks.columns)
