"""Grow the middle lines of locks from their roots.

All locks advance together in equal steps. Each step sets a lock's tip at its own height over the body, and then turns
it: towards the knot if the hair is tied, and otherwise downwards, away from the face and behind the shoulders.

Lengths are metres, and the values are matters of taste. A pair that ends in `_FADE` says where an effect is absent, and
where it is full.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, dot, length, unit
from ...geometry.signals import fade
from ...geometry.surface import Surface
from ...humanoid.template.skull import Skull

RINGS = 13
"""Along a long lock."""
OVER_SKULL_M = 0.1
"""From the middle of a usual skull to just outside it."""

_X, _Y, _Z = np.eye(3)
_LONG_HAIR_M = 0.1
_STEPS = 48

# By the direction from the middle of the skull to the root.
_FRINGE_BEFORE_Y = -0.45
_FRINGE_HALF_WIDTH = 0.5
_PARTED_BY_Y_FADE = (0.9, 0.1)
_TEMPLES_BY_X_FADE = (0.5, 0.9)
_VOLUME_BY_Z_FADE = (-0.5, 0.9)
_SHORT_LENGTH_BY_Z_FADE = (-0.1, 0.6)

# The parts of a lock's first direction.
_COMBED_BACK = 0.25
_TEMPLES_BACK = 0.5
_COMBED_DOWN = 0.15
_FRINGE_SPREAD = 0.5
_FRINGE_DOWN = 0.5
_UNTIDINESS = 0.08

_LEAST_HEIGHT_M = 0.003
_CROWN_VOLUME = 0.7  # of the style's volume
_RANDOM_VOLUME = 0.45
_RISE_FROM_ROOT_FADE = (-0.004, 0.03)  # along the lock
_SHORT_SIDES_LENGTH = 0.45  # of that on top
_FRINGE_LEVEL_M = 0.008  # above the middle of the skull
_RAGGED_M = 0.012  # how unevenly the ends are cut
_RAGGED_PER_LENGTH = 0.05
_FRINGE_RAGGEDNESS = 0.4  # of that

_ROUND_ABOVE_M = -0.05  # above this level the head counts as mostly a ball, so that locks ignore its bumps
_SKIN_NORMAL_WEIGHT = 0.3
_CLING_BY_NORMAL_Z_FADE = (-0.25, 0.1)  # long hair lies on what faces up, and hangs free of the rest
_MOST_LIFT_STEPS = 0.5  # a lock leaves the body gradually: by this much of a step, and the following
_MOST_LIFT_M = 0.002

# From the middle of a usual skull.
_FACE_BY_Y_FADE = (-0.015, -0.05)
_FACE_BY_Z_FADE = (0.075, 0.03)
_SHOULDERS_BY_Z_FADE = (-0.08, -0.14)
_BACK_Y_M = 0.08

# Gravity is 1.
_PULL_BACK_FROM_FACE = 1.6
_PULL_BEHIND_SHOULDERS = 1.3
_PULL_TO_SPINE_PER_M = 5
_TURN_PER_M = 9
_LONG_HAIR_DROOP = 3

_KNOT_RADIUS_M = 0.02
_SHORTEST_LOCK_M = 0.012
_RING_SPACING_POWER = 1.3  # rings are closer near the root, where a lock bends most
_NORMAL_SMOOTHING = 0.12


@dataclass(frozen=True)
class Style:
    length: float = 0.0
    """Of the longest locks. With 0 there are none."""
    lowest: float = -1.0
    """Where they are cut, from the middle of the skull."""
    volume: float = 0.012
    """About how far they stand off."""
    parting: float = 0.022
    """Its x."""
    has_fringe: bool = False
    tie: tuple[float, float, float] | None = None
    """The direction of the place to which they are drawn."""
    tail: float = 0.0
    """The length of what hangs from there. With 0 it is a bun."""
    curls: float = 0.0
    """The thickness of their layer."""

    @property
    def is_long(self) -> bool:
        return self.length > _LONG_HAIR_M


def grown_locks(roots: Array, style: Style, skull: Skull, body: Surface) -> tuple[Array, Array]:
    """From (N, 3) roots: (L, R, 3) the middle lines of those that grow long enough, and the body's normals there."""
    locks = _Locks(roots, style, skull)
    samples = []
    for step in range(_STEPS):
        normals = locks.settle(body, step)
        samples.append(np.hstack([locks.tips, normals]))
        locks.advance(normals)
    return _resampled(np.stack(samples, axis=1), RINGS if style.is_long else RINGS // 2)


class _Locks:
    """While they grow. Each array has a row for each lock."""

    def __init__(self, roots: Array, style: Style, skull: Skull) -> None:
        random = np.random.default_rng(0)
        self.style = style
        self.skull = skull
        self.tips = roots
        x, y, z = unit(roots - skull.middle).T
        self.sides = np.where(roots[:, 0] > style.parting, 1.0, -1.0)
        self.is_fringe = style.has_fringe & (y < _FRINGE_BEFORE_Y) & (np.abs(x) < _FRINGE_HALF_WIDTH)

        volumes = fade(z, *_VOLUME_BY_Z_FADE) * _CROWN_VOLUME + _RANDOM_VOLUME * random.random(len(roots))
        self.heights = _LEAST_HEIGHT_M + style.volume * volumes

        self.lengths = np.full(len(roots), style.length * skull.size)
        if not style.is_long:
            self.lengths *= _SHORT_SIDES_LENGTH + (1 - _SHORT_SIDES_LENGTH) * fade(z, *_SHORT_LENGTH_BY_Z_FADE)

        level_cut = skull.middle[2] + skull.size * np.where(self.is_fringe, _FRINGE_LEVEL_M, style.lowest)
        ragged = skull.size * random.uniform(0, _RAGGED_M + _RAGGED_PER_LENGTH * style.length, len(roots))
        self.cut_levels = level_cut + ragged * np.where(self.is_fringe, _FRINGE_RAGGEDNESS, 1)

        self.directions = unit(self._combed(x, y) + _UNTIDINESS * random.normal(size=roots.shape))

    def _combed(self, x: Array, y: Array) -> Array:
        """(N, 3) away from the parting and backwards; a fringe goes forwards."""
        aside = self.sides * fade(y, *_PARTED_BY_Y_FADE)
        at_temples = np.where(y < 0, fade(np.abs(x), *_TEMPLES_BY_X_FADE), 0)
        back = _COMBED_BACK + y.clip(0) + _TEMPLES_BACK * at_temples
        parted = np.column_stack([aside, back, np.full_like(x, -_COMBED_DOWN)])
        fringe = np.column_stack([_FRINGE_SPREAD * x, np.full_like(x, -1), np.full_like(x, -_FRINGE_DOWN)])
        return np.where(self.is_fringe[:, None], fringe, parted)

    def settle(self, body: Surface, step: int) -> Array:
        """Move the tips towards their heights over the body. Returns the (N, 3) normals along which they moved."""
        spots = body.nearest(self.tips)
        skin_normals = unit(spots.blend(body.triangles, body.vertex_normals))
        round_normals = unit(unit(self.tips - self.skull.middle) + _SKIN_NORMAL_WEIGHT * skin_normals)
        is_on_skull = self.tips[:, 2:] > self.skull.middle[2] + _ROUND_ABOVE_M * self.skull.size
        normals = np.where(is_on_skull, round_normals, skin_normals)

        wanted = self.heights * fade(step * self.lengths / _STEPS, *_RISE_FROM_ROOT_FADE)
        lacking = wanted - dot(self.tips - body.at(spots), normals)
        lifts = np.minimum(lacking, _MOST_LIFT_STEPS * self.lengths / _STEPS + _MOST_LIFT_M)
        hangs = self.style.is_long and not self.style.tie
        drops = lacking * fade(normals[:, 2], *_CLING_BY_NORMAL_Z_FADE) if hangs else lacking
        self.tips = self.tips + normals * np.where(lacking > 0, lifts, drops)[:, None]
        return normals

    def advance(self, normals: Array) -> None:
        """Take a step, but not against the (N, 3) normals."""
        if self.style.tie:
            knot = self.skull.middle + OVER_SKULL_M * self.skull.size * unit(np.array(self.style.tie))
            directions = unit(knot - self.tips)
            is_growing = length(knot - self.tips) > _KNOT_RADIUS_M
        else:
            droop = _LONG_HAIR_DROOP if self.style.is_long else 1
            turn = (_TURN_PER_M * self.lengths / _STEPS)[:, None]
            directions = unit(self.directions + self._pull() * turn * droop)
            is_growing = self.tips[:, 2] > self.cut_levels
        into_body = np.minimum(dot(directions, normals), 0)
        self.directions = unit(directions - normals * into_body[:, None])
        steps = np.where(is_growing, self.lengths / _STEPS, 0)
        self.tips = self.tips + self.directions * steps[:, None]

    def _pull(self) -> Array:
        """(N, 3) on loose hair."""
        local = (self.tips - self.skull.middle) / self.skull.size
        _, y, z = local.T
        over_face = np.where(self.is_fringe, 0, fade(y, *_FACE_BY_Y_FADE) * fade(z, *_FACE_BY_Z_FADE))
        off_face = _PULL_BACK_FROM_FACE * _Y + np.outer(self.sides, _X)
        at_shoulders = fade(z, *_SHOULDERS_BY_Z_FADE)
        backwards = np.outer(y < _BACK_Y_M, _PULL_BEHIND_SHOULDERS * _Y)
        off_shoulders = backwards - _PULL_TO_SPINE_PER_M * local * _X
        return -_Z + over_face[:, None] * off_face + at_shoulders[:, None] * off_shoulders


def _resampled(samples: Array, rings: int) -> tuple[Array, Array]:
    """(L, rings, 3) points and normals by length along the locks, from (N, S, 6) of both by step."""
    points = samples[..., :3]
    along = np.cumsum(length(np.diff(points, axis=1, prepend=points[:, :1])), axis=1)
    shares = np.linspace(0, 1, rings) ** _RING_SPACING_POWER
    locks = []
    for distances, lock in zip(along, samples, strict=True):
        locks.append([np.interp(shares * distances[-1], distances, column) for column in lock.T])
    kept: Array = np.array(locks).swapaxes(1, 2)[along[:, -1] > _SHORTEST_LOCK_M]
    normals = kept[..., 3:]
    normals[:, 1:-1] += _NORMAL_SMOOTHING * (normals[:, :-2] + normals[:, 2:] - 2 * normals[:, 1:-1])
    return kept[..., :3], unit(normals)
