"""Find the irises: on eyeballs, on the flat eyes of anime, or painted on the face.

Seen from the front, an iris is the disc in the middle of the eye that is not its white.
"""

from dataclasses import dataclass

import numpy as np

from ....geometry.arrays import Array, length
from . import lab
from .face_zones import Face
from .paintwork import Paintwork, Samples
from .parts import Parts

_SAMPLES = 6000
_LEAST_SAMPLES = 12
_GRID = 32
"""Cells across an eye, in each of which only what is in front counts."""
_FORWARDS = 0.3
"""The least cosine between a normal and straight ahead."""
_WHITE_PERCENTILE = 85
_DARKEST_WHITE = 50  # L
_MOST_WHITE_CHROMA = 25
_LEAST_LONE_CHROMA = 10
"""An eye with no white and less colour than this is only a dot."""
_UNLIKE_WHITE = 20  # delta E
_RINGS = 12
_MIDDLE_ROWS = 0.3  # of the eye's height, on each side
_RIM = 1.15
"""The disc's radius over that at which half of it is white."""
_IRIS_PERCENTILES = (35, 90)
"""Of L. The pupil and the rim are darker, and highlights lighter."""
_LEAST_COLOURED = 0.2
"""An iris with less than this share of other colours is itself black."""
_WHITE = np.array([100.0, 0, 0])


@dataclass(frozen=True)
class _Disc:
    centre: Array
    """(2,) x and z."""
    radii: Array
    """(2,)"""
    white: Array

    def holds(self, points: Array, colours: Array) -> Array:
        """(N,) of (N, 3) points with their colours."""
        is_inside = length((points[:, ::2] - self.centre) / self.radii) < 1
        return is_inside & (lab.delta_e(colours, self.white) > _UNLIKE_WHITE)


@dataclass(frozen=True)
class Irises:
    colour: Array
    triangles: Array
    """(T,) those that they lie on."""
    discs: tuple[_Disc, ...] = ()
    """None if the triangles are all iris."""

    def hold(self, points: Array, colours: Array) -> Array:
        """(N,) of (N, 3) points on their triangles, with their colours."""
        if not self.discs:
            return np.ones(len(points), bool)
        is_held = np.any([disc.holds(points, colours) for disc in self.discs], axis=0)
        return is_held if lab.is_ink(self.colour) else is_held & ~lab.is_ink(colours)


def find_irises(paintwork: Paintwork, parts: Parts, face: Face | None) -> Irises | None:
    """Without a fit, only eyes that have a name or a bone are found."""
    if parts.irises.any() and (parts.eyes & ~parts.irises).any():
        colours = paintwork.samples(parts.irises, _SAMPLES).colours
        return Irises(_iris_colour(colours), parts.irises) if len(colours) else None

    has_lids = face is not None and face.has_eyes
    triangles = parts.eyes
    if face and has_lids:
        triangles = (
            (triangles | face.eyeballs)
            if face.eyeballs.any()
            else face.near_eyes & ~parts.hair & ~parts.brows & parts.head
        )
    samples = paintwork.samples(triangles & (-paintwork.normals[:, 1] > _FORWARDS), _SAMPLES)
    if face and has_lids:
        samples = samples.take(face.in_eyes(samples.points))

    middle = (paintwork.humanoid.at("head") @ paintwork.humanoid.axes)[0]
    discs = []
    colours = np.zeros((0, 3))
    for is_own in (samples.points[:, 0] > middle, samples.points[:, 0] < middle):
        eye = samples.take(is_own).in_front(_GRID) if is_own.sum() >= _LEAST_SAMPLES else None
        if eye and (disc := _disc_of(eye)):
            discs.append(disc)
            colours = np.vstack([colours, eye.colours[disc.holds(eye.points, eye.colours)]])
    return Irises(_iris_colour(colours), triangles, tuple(discs)) if len(colours) else None


def _disc_of(eye: Samples) -> _Disc | None:
    places = eye.points[:, ::2]
    size = np.ptp(places, axis=0)
    if not size.all():
        return None
    lightness = eye.colours[:, 0]
    white = lab.median(eye.colours[lightness >= np.percentile(lightness, _WHITE_PERCENTILE)])
    chroma = lab.chromas(white)
    if white[0] < _DARKEST_WHITE or chroma > _MOST_WHITE_CHROMA:
        return _Disc(places.mean(axis=0), size, _WHITE) if chroma > _LEAST_LONE_CHROMA else None
    is_dark = lab.delta_e(eye.colours, white) > _UNLIKE_WHITE
    if not is_dark.any():
        return None

    centre = np.median(places[is_dark], axis=0)
    aside, above = np.abs(places - centre).T
    in_middle = above <= _MIDDLE_ROWS * size[1]
    ring_width = size[0] / 2 / _RINGS
    rings = (aside[in_middle] / ring_width).astype(np.int64)
    # The radius leaves the most dark inside and the most white outside.
    surplus = np.cumsum(np.bincount(rings, np.where(is_dark[in_middle], 1, -1), 1))
    radius = (surplus.argmax() + 1) * ring_width
    return _Disc(centre, _RIM * np.array([radius, max(radius, size[1] / 2) + _MIDDLE_ROWS * radius]), white)


def _iris_colour(colours: Array) -> Array:
    is_coloured = ~lab.is_ink(colours)
    if is_coloured.mean() > _LEAST_COLOURED:
        colours = colours[is_coloured]
    low, high = np.percentile(colours[:, 0], _IRIS_PERCENTILES, method="nearest")
    return lab.median(colours[(colours[:, 0] >= low) & (colours[:, 0] <= high)])
