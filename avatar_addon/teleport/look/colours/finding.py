"""Measure the colour of each region, where that region must be.

The head's fit says where cheeks, lips, brows and scalp are; bones and names say the rest. This runs on every export, so
it looks only at some thousands of samples. Colours are (3,) CIELAB.
"""

from dataclasses import dataclass, field

import numpy as np

from ....geometry.arrays import Array
from ....humanoid.measuring import HANDS
from ....humanoid.recognition.recognise import Humanoid
from ....humanoid.template.head_fit import fit_head
from ....model.material import to_hex
from . import lab
from .face_zones import Face
from .irises import Irises, find_irises
from .nails import Fingertip, find_fingertips
from .paintwork import Paintwork, Samples
from .parameters import REGIONS, Region
from .parts import UPPER_TRUNK, Parts, on_both_sides

_SAMPLES = 1500
_FINE_SAMPLES = 4000
_LEAST_SAMPLES = 8
_VIEW_COLUMNS = 48
_GARMENT_COLUMNS = 24
_FORWARDS = 0.2
"""The least cosine between a normal and straight ahead."""

# Skin has more red than green, and more green than blue, give or take the slack. These are in sRGB, from 0 to 1.
_GREEN_SLACK = 0.01
_BLUE_SLACK = 0.04
_LEAST_WARMTH = 0.03
_GREY_RANGE = 0.03

# Values of `lab.gap`.
_SAME_PAINT = 1.2
_WIDEST_BARE = 1.5
_BARE_GAP = 0.5
_BALD_GAP = 0.85

# Shares of an area.
_MAJORITY = 0.5
_LEAST_CLOTHED = 0.25
_PLAIN_GARMENT = 0.4
"""Of what is not skin. A garment with less of its commonest colour has no one colour."""
_LEAST_HAIR = 0.35
_FULLEST_BROW_PERCENTILE = 98
"""Of the differences from the skin in the brows' zone."""
_BROW_SHARE = 0.6
"""What differs by this much of the fullest is brow."""
_CLEAR_OF_HAIRLINE_M = 0.01

_LEAST_ON_EACH_SIDE = 0.2
"""Of the brows. A scar or a lock of hair is on one side only."""
_LEAST_REDDENING = 4
"""Degrees of hue, by which faint lips differ from a shadow."""
_MORE_THAN_SHADING = 7  # delta E
_LEAST_VARNISH = 25
"""In delta E. Bare nails are lighter than the finger, and a tip that is a little darker is only shaded."""
_LEAST_IRIS_CONTRAST = 2  # delta E
_LEAST_CONTRASTS = {Region.LIPS: 2.5, Region.BROWS: 7, Region.NAILS: 5, Region.HAIR: 0}
"""In delta E against the skin around it. With less, nothing is painted there."""


@dataclass(frozen=True)
class Mark:
    """A feature that is painted on the skin."""

    colour: Array
    ground: Array
    """The skin's colour around it."""

    @property
    def contrast(self) -> float:
        return float(lab.delta_e(self.colour, self.ground))


@dataclass
class Colouring:
    """An avatar's colours, and what was learnt in finding them."""

    paintwork: Paintwork
    parts: Parts
    face: Face | None
    fingertips: list[Fingertip]
    irises: Irises | None = None
    colours: dict[Region, Array] = field(default_factory=dict)
    marks: dict[Region, Mark] = field(default_factory=dict)


def colours_of(humanoid: Humanoid) -> dict[str, str]:
    """The sidecar's texts, by parameter."""
    colouring = find_colours(humanoid)
    colours = colouring.colours if colouring else {}
    return {name: to_hex(lab.as_linear(colours[region])) for name, region in REGIONS.items() if region in colours}


def find_colours(humanoid: Humanoid) -> Colouring | None:
    """None if it shows no skin, against which all else is told."""
    if not humanoid.avatar.triangle_count or not humanoid.avatar.materials:
        return None
    paintwork = Paintwork(humanoid)
    parts = Parts.of(paintwork)
    if not parts:
        return None
    fit = fit_head(humanoid)
    face = Face(fit, paintwork) if fit else None
    found = Colouring(paintwork, parts, face, find_fingertips(paintwork))
    skin = _skin(found)
    if skin is None:
        return None

    marks = {Region.NAILS: _nails(found, skin)}
    if face:
        marks[Region.HAIR] = _scalp(found, face, skin)
        marks[Region.LIPS] = _lips(paintwork, face) if face.has_lips else None
        marks[Region.BROWS] = _brows(paintwork, face, skin) if face.has_eyes else None
    found.marks = {region: mark for region, mark in marks.items() if mark and mark.contrast > _LEAST_CONTRASTS[region]}
    irises = find_irises(paintwork, parts, face)
    is_only_lid = irises and not parts.eyes.any() and lab.delta_e(irises.colour, skin) < _LEAST_IRIS_CONTRAST
    found.irises = None if is_only_lid else irises

    colours = {
        Region.SKIN: skin,
        Region.HAIR: _hair(found, skin),
        Region.IRIS: found.irises.colour if found.irises else None,
        Region.BROWS: _median_on(paintwork, brow_pieces(found)),
        Region.UPPER_CLOTHES: _garment(found, UPPER_TRUNK, skin),
        Region.LOWER_CLOTHES: _garment(found, on_both_sides("UpperLeg"), skin),
    }
    found.colours = {region: mark.colour for region, mark in found.marks.items()}
    found.colours |= {region: colour for region, colour in colours.items() if colour is not None}
    return found


def brow_pieces(found: Colouring) -> Array:
    """(T,) brows that have triangles of their own."""
    parts = found.parts
    if parts.brows.any() or not found.face or not found.face.has_eyes:
        return parts.brows
    return found.face.brow_pieces & parts.head & ~parts.never_skin


def _median_on(paintwork: Paintwork, triangles: Array) -> Array | None:
    samples = paintwork.samples(triangles, _SAMPLES)
    return lab.median(samples.colours) if len(samples) else None


def _skin(found: Colouring) -> Array | None:
    """The face's median, among the shades of its cheeks; or, with no fit, the commonest on the front of the head."""
    paintwork = found.paintwork
    parts = found.parts
    named = parts.face & parts.skin
    colour = _skin_by_fit(paintwork, parts, found.face) if found.face else None
    if colour is None:
        samples = paintwork.samples(named if named.any() else parts.face, _SAMPLES)
        if not len(samples):
            return None
        colour = lab.dominant(samples.colours)
    is_a_face = bool(found.face and found.face.has_eyes) and np.ptp(lab.as_srgb(colour)) >= _GREY_RANGE
    return colour if named.any() or is_a_face or _passes_for_skin(paintwork, colour) else None


def _skin_by_fit(paintwork: Paintwork, parts: Parts, face: Face) -> Array | None:
    """The cheeks are surely skin, but often rouged. So the forehead counts too, as far as it is like them."""
    samples = paintwork.samples(face.skin & parts.head & (-paintwork.normals[:, 1] > _FORWARDS), _SAMPLES)
    samples = samples.take(~face.in_eyes(samples.points))
    zones = face.zones(samples.points)
    if zones.cheeks.sum() < _LEAST_SAMPLES:
        return None
    is_alike = lab.gap(samples.colours, lab.dominant(samples.colours[zones.cheeks])) < _SAME_PAINT
    return lab.median(samples.colours[is_alike & (zones.cheeks | zones.forehead)])


def _passes_for_skin(paintwork: Paintwork, colour: Array) -> bool:
    """By its hue, or because the hands, the neck or the forearms share it.

    A mask does not, nor a figure that is grey all over, as when its textures are missing.
    """

    def is_mostly_on(*roles: str) -> bool:
        colours = paintwork.samples(paintwork.on(*roles), _SAMPLES).colours
        return np.count_nonzero(lab.gap(colours, colour) < _BARE_GAP) > _MAJORITY * len(colours)

    red, green, blue = lab.as_srgb(colour)
    if red > green - _GREEN_SLACK > blue - _BLUE_SLACK and red > blue + _LEAST_WARMTH:
        return True
    if np.ptp([red, green, blue]) < _GREY_RANGE and is_mostly_on(*UPPER_TRUNK):
        return False
    return is_mostly_on(*HANDS) or is_mostly_on("neck") or is_mostly_on(*on_both_sides("LowerArm"))


def _hair(found: Colouring, skin: Array) -> Array | None:
    """That of all that is called hair; or else of what covers the crown, unless it is only painted there."""
    paintwork = found.paintwork
    if found.parts.hair.any():
        return _median_on(paintwork, found.parts.hair)
    samples = paintwork.samples(found.parts.crown, _SAMPLES)
    is_hair = lab.gap(samples.colours, skin) > _BALD_GAP
    if found.face:
        is_hair &= ~found.face.skin[samples.triangles]
    return lab.dominant(samples.colours[is_hair]) if is_hair.sum() > _LEAST_HAIR * len(samples) else None


def _scalp(found: Colouring, face: Face, skin: Array) -> Mark | None:
    """Hair that is painted or carved on the head itself."""
    samples = found.paintwork.samples(face.skin & found.parts.head, _SAMPLES)
    depths = face.zones(samples.points).inside_hairline
    colours = samples.colours[depths > _CLEAR_OF_HAIRLINE_M]
    bare = samples.colours[depths < -_CLEAR_OF_HAIRLINE_M]
    if not len(bare):
        return None
    # A bald crown is often darker than the cheeks, but then so are the ears and the jaw.
    is_hair = np.minimum(lab.gap(colours, skin), lab.gap(colours, lab.median(bare))) > _BALD_GAP
    return Mark(lab.median(colours[is_hair]), skin) if is_hair.sum() > _LEAST_HAIR * len(colours) else None


def _in_view(paintwork: Paintwork, triangles: Array, columns: int = _VIEW_COLUMNS) -> Samples:
    return paintwork.samples(triangles & (-paintwork.normals[:, 1] > _FORWARDS), _FINE_SAMPLES).in_front(columns)


def _mark_of(colours: Array, is_mark: Array, is_ground: Array) -> Mark | None:
    """From (N, 3) colours and two (N,) masks."""
    if min(is_mark.sum(), is_ground.sum()) < _LEAST_SAMPLES:
        return None
    return Mark(lab.median(colours[is_mark]), lab.median(colours[is_ground]))


def _lips(paintwork: Paintwork, face: Face) -> Mark | None:
    samples = _in_view(paintwork, face.skin & face.near_lips)
    zones = face.zones(samples.points)
    is_around = (zones.lip_zone < _MAJORITY) & (zones.inside_mouth < _MAJORITY)
    mark = _mark_of(samples.colours, zones.lip_core > _MAJORITY, is_around)
    if not mark or lab.is_ink(mark.colour):
        return None
    reddening = np.angle(lab.tints(mark.ground) * np.conj(lab.tints(mark.colour)), deg=True)
    return mark if reddening > _LEAST_REDDENING or mark.contrast > _MORE_THAN_SHADING else None


def _brows(paintwork: Paintwork, face: Face, skin: Array) -> Mark | None:
    samples = _in_view(paintwork, face.skin & face.near_brows)
    samples = samples.take(face.brow_zone(samples.points) == 1)
    if not len(samples):
        return None
    colours = samples.colours
    ground = lab.median(colours)
    if lab.gap(ground, skin) > _WIDEST_BARE:  # a fringe hides them
        return None
    differences = lab.delta_e(colours, ground)
    is_brow = differences >= _BROW_SHARE * np.percentile(differences, _FULLEST_BROW_PERCENTILE)
    on_left = np.mean(samples.points[is_brow, 0] > face.landmarks.between_eyes[0])
    if min(on_left, 1 - on_left) < _LEAST_ON_EACH_SIDE:
        return None
    return _mark_of(colours, is_brow, differences <= np.median(differences))


def _nails(found: Colouring, skin: Array) -> Mark | None:
    if not found.fingertips:
        return None
    triangles = np.any([tip.triangles for tip in found.fingertips], axis=0)
    samples = found.paintwork.samples(triangles & ~found.parts.garments, _FINE_SAMPLES)
    is_nail = np.zeros(len(samples), bool)
    is_skin = np.zeros(len(samples), bool)
    for tip in found.fingertips:
        rows = tip.triangles[samples.triangles]
        is_nail[rows], is_skin[rows] = tip.nail_and_skin(samples.points[rows])
    mark = _mark_of(samples.colours, is_nail, is_skin)
    if not mark or lab.tint_gap(mark.ground, skin) > _WIDEST_BARE:  # it wears gloves
        return None
    return mark if mark.colour[0] > mark.ground[0] or mark.contrast > _LEAST_VARNISH else None


def _garment(found: Colouring, roles: tuple[str, ...], skin: Array) -> Array | None:
    """The commonest colour on these roles that is not the skin's, if it has one.

    It is seen from the front, so that neither a backpack nor the body under it counts.
    """
    parts = found.parts
    samples = _in_view(found.paintwork, found.paintwork.on(*roles) & ~parts.hair, _GARMENT_COLUMNS)
    is_bare = (lab.gap(samples.colours, skin) < _BARE_GAP) & ~parts.garments[samples.triangles]
    colours = samples.colours[~is_bare]
    if len(colours) <= _LEAST_CLOTHED * len(samples):
        return None
    colour = lab.dominant(colours)
    return colour if np.mean(lab.gap(colours, colour) < _SAME_PAINT) > _PLAIN_GARMENT else None
