"""Give every cell of a template one region, and lay out the features that are painted on them.

On the face, the fit decides. On the body nothing but the paint says where a sleeve ends, yet no cell is judged alone:
a whole patch between the paint's edges is skin or is not, and what skin encloses is skin. So a red knee, a pale palm
and a shadow go with the rest.
"""

from dataclasses import dataclass

import numpy as np

from ....geometry.arrays import Array, length
from ....humanoid import measuring
from ....humanoid.roles import ARM, LEG
from . import lab
from .cells import Cells
from .face_zones import Face
from .finding import Colouring, Mark, brow_pieces
from .head_layout import Feature, HeadLayout, are_foreign
from .hems import hem_levels, waist_level
from .parameters import Region
from .parts import UPPER_TRUNK, on_both_sides

# The longest edges of cells: in heights of the body, and then in distances between the eyes.
_BODY_EDGE = 0.01
_HEAD_EDGE = 0.005
_FINGERTIP_EDGE = 0.002
_FEATURE_EDGE = 0.05
_EYE_EDGE = 0.02

# Values of `lab.gap`: the most for any cell of a patch, and the most for its mean.
_WIDEST_SKIN = 2.6
_SKIN_ON_HIPS = 0.6
_SKIN_ON_BODY = 0.9
_SKIN_ON_LIMBS = 1.1
_SKIN_WHERE_EXPECTED = 1.5
_WIDEST_CLOTH = 3.0
_CLOTH = 1.5
_HAIR = 2.0
_PAINTED_EYE = 0.8
_SAME_GARMENT = 0.8
_ENCLOSED = 3.0

_IN_CLOTH = 2.2

_DEEPEST_FOLD = 15  # L; what is darker is a shadow, whatever its tint
_LEAST_CLOTH_CHROMA = 10
_FOLD_RINGS = 2
_LIGHTER_UNDERSHIRT = 30
"""In L. What is so much lighter than a garment, and lies between it and the skin, is another one."""

_LARGEST_SPECK = 0.025
_LARGEST_ENCLOSED = 0.03
_LARGEST_IN_CLOTH = 0.05
"""The sides of squares, in heights of the body."""
_MAJORITY = 0.5
_MOSTLY = 0.7
_LEAST_WHERE_EXPECTED = 0.15
_NECK_REACH = 0.06  # in heights of the body, from the head's joint; not every neck has a bone
_HEM_WIDTH = 0.002  # in heights of the body

_GARMENT_ROLES = {
    Region.UPPER_CLOTHES: (*UPPER_TRUNK, "neck", *on_both_sides("Shoulder", "UpperArm", "LowerArm")),
    Region.LOWER_CLOTHES: on_both_sides("UpperLeg"),
}
"""Where each may be, apart from the hips. It may run on from there over the roles that follow."""
_GARMENT_REACH = {
    Region.UPPER_CLOTHES: ("head", *measuring.HANDS, *on_both_sides("UpperLeg", "LowerLeg")),
    Region.LOWER_CLOTHES: ("spine", "chest", *on_both_sides("LowerLeg")),
}


@dataclass(frozen=True)
class Layout:
    cells: Cells
    regions: Array
    """(N,) of each cell."""
    features: list[Feature]


def lay_out(found: Colouring) -> Layout:
    height = measuring.height_of(found.paintwork.avatar, found.paintwork.humanoid)
    return _Surveyor(found, Cells(found.paintwork, _longest_edges(found, height)), height).layout()


def _longest_edges(found: Colouring, height: float) -> Array:
    """(T,)"""
    edges = np.where(found.parts.head, _HEAD_EDGE, _BODY_EDGE) * height
    edges[found.parts.hair] = np.inf
    if Region.NAILS in found.marks:
        for tip in found.fingertips:
            edges[tip.triangles] = _FINGERTIP_EDGE * height
    eye_edge = _FINGERTIP_EDGE * height / 2
    if face := found.face:
        edges[face.skin & (face.near_lips | face.near_brows | face.near_eyes)] = _FEATURE_EDGE * face.spacing
        eye_edge = _EYE_EDGE * face.spacing
    if found.irises and found.irises.discs:
        edges[found.irises.triangles] = eye_edge
    return edges


class _Surveyor:
    """Masks are (N,), over the cells."""

    def __init__(self, found: Colouring, cells: Cells, height: float) -> None:
        self.found = found
        self.parts = found.parts
        self.cells = cells
        self.height = height
        self.regions = np.full(len(cells), Region.OTHER, np.int64)
        self.is_free = np.ones(len(cells), bool)
        self.features: list[Feature] = []
        self.skin_gaps = lab.skin_gap(cells.colours, found.colours[Region.SKIN])

    def layout(self) -> Layout:
        """What is surest is settled first."""
        found = self.found
        self._settle_named_hair()
        self._settle(self._of(brow_pieces(found)), Region.BROWS)
        self._settle_eyes()
        self._settle(self._of(self.parts.never_skin), Region.OTHER)
        if found.face:
            self._settle_head(found.face)
        self._settle_skin()
        if Region.HAIR in found.colours and not self.parts.hair.any():
            self._settle_hair(found.colours[Region.HAIR])
        self._settle_garments()
        self._settle_throat()
        if mark := found.marks.get(Region.NAILS):
            self._add_nails(mark)
        return Layout(self.cells, self.regions, self.features)

    def _of(self, triangles: Array) -> Array:
        return triangles[self.cells.triangles]

    def _on(self, *roles: str) -> Array:
        return self._of(self.found.paintwork.on(*roles))

    def _settle(self, cells: Array, region: Region) -> None:
        self.regions[cells & self.is_free] = region
        self.is_free &= ~cells

    def _settle_eyes(self) -> None:
        cells = self.cells
        face = self.found.face
        is_eye = self._of(self.parts.eyes)
        if face and face.eyeballs.any():
            is_eye = is_eye | self._of(face.eyeballs)
        if face and face.has_eyes:
            is_between_lids = self._of(face.near_eyes) & face.in_eyes(cells.centres)
            if not face.eyeballs.any():
                is_between_lids = cells.grown(is_between_lids)
            is_eye = is_eye | (is_between_lids & (self.skin_gaps > _PAINTED_EYE))
        if irises := self.found.irises:
            self._settle(is_eye & self._of(irises.triangles) & irises.hold(cells.centres, cells.colours), Region.IRIS)
        self._settle(is_eye, Region.OTHER)

    def _settle_named_hair(self) -> None:
        """Patches of quite another colour are ribbons, clips or glasses that share its material."""
        cells = self.cells
        is_named = self._of(self.parts.hair)
        if Region.HAIR in self.found.colours:
            is_foreign = are_foreign(cells.colours, self.found.colours[Region.HAIR])
            self._settle(is_named & (cells.mean_over(cells.patches(is_named), is_foreign) < _MOSTLY), Region.HAIR)

    def _settle_head(self, face: Face) -> None:
        head = HeadLayout(self.found, face, self.cells)
        self._settle(head.mouth_pieces, Region.OTHER)
        self._settle(head.skin, Region.SKIN)
        self.features += head.features

    def _settle_skin(self) -> None:
        cells = self.cells
        on_head = self._of(self.parts.head)
        may_be = self.is_free & ~self._of(self.parts.garments) & (self.skin_gaps < _WIDEST_SKIN)
        patches = cells.patches(may_be)
        mean_gaps = cells.mean_over(patches, self.skin_gaps)
        for rival, place in self._rivals_of_skin(on_head):
            rival_gaps = cells.mean_over(patches, np.where(place, lab.gap(cells.colours, rival), _WIDEST_SKIN))
            may_be &= rival_gaps > np.minimum(mean_gaps, _CLOTH)

        humanoid = self.found.paintwork.humanoid
        near_head = length(cells.centres - humanoid.at("head") @ humanoid.axes) < _NECK_REACH * self.height
        expected = self._on(*measuring.HANDS, "neck") | on_head | near_head | self._of(self.parts.skin)
        is_expected = cells.mean_over(patches, expected) > _LEAST_WHERE_EXPECTED
        is_on_limbs = cells.mean_over(patches, self._on(*on_both_sides("UpperArm", "LowerArm", "LowerLeg"))) > _MAJORITY
        is_on_hips = cells.mean_over(patches, self._on("hips")) > _MAJORITY
        limits = [_SKIN_WHERE_EXPECTED, _SKIN_ON_LIMBS, _SKIN_ON_HIPS]
        is_skin = may_be & (mean_gaps < np.select([is_expected, is_on_limbs, is_on_hips], limits, _SKIN_ON_BODY))
        if (is_skin & ~on_head).any():  # the body may be painted in another tone than the face
            body_gaps = lab.gap(cells.colours, lab.median(cells.colours[is_skin & ~on_head]))
            is_skin |= may_be & ~is_on_hips & (cells.mean_over(patches, body_gaps) < _SKIN_ON_BODY)
        self._settle(is_skin, Region.SKIN)
        self._settle_bands(may_be & self.is_free & self._on(*on_both_sides(*ARM, *LEG)))
        self._settle_enclosed(Region.SKIN, self.skin_gaps)

    def _settle_bands(self, candidates: Array) -> None:
        """Islands of these cells that have skin nearly all round, as a red knee or a dark elbow has."""
        islands = self.cells.islands(candidates)
        inside, outside = np.vstack([self.cells.links, self.cells.links[:, ::-1]]).T
        is_shore = candidates[inside] & ~candidates[outside]
        shores = islands[inside[is_shore]]
        by_skin = np.bincount(shores, self.regions[outside[is_shore]] == Region.SKIN, len(islands))
        is_surrounded = by_skin > _MOSTLY * np.bincount(shores, minlength=len(islands))
        self._settle(candidates & is_surrounded[islands], Region.SKIN)

    def _settle_throat(self) -> None:
        """The deep shadow that is painted under a chin, as far as no garment has claimed it."""
        cells = self.cells
        skin = self.found.colours[Region.SKIN]
        is_shadow = (cells.colours[:, 0] < skin[0]) & (lab.tint_gap(cells.colours, skin) < _SKIN_WHERE_EXPECTED)
        self._settle_bands(is_shadow & self.is_free & self._on("neck", "head"))

    def _rivals_of_skin(self, on_head: Array) -> list[tuple[Array, Array]]:
        """The (3,) colours that a patch may be nearer to than to the skin's, each with the cells where it may be."""
        colours = self.found.colours
        rivals = [(colours[region], ~on_head) for region in _GARMENT_ROLES if region in colours]
        if Region.HAIR in colours and Region.HAIR not in self.found.marks and not self.parts.hair.any():
            rivals.append((colours[Region.HAIR], on_head))
        return rivals

    def _settle_enclosed(
        self, region: Region, gaps: Array, largest: float = _LARGEST_ENCLOSED, widest: float = _ENCLOSED
    ) -> None:
        """Small islands in a region that are not far from its colour: creases, moles, highlights and stitches."""
        cells = self.cells
        islands = cells.islands(self.is_free)
        areas = np.bincount(islands, cells.areas)[islands]
        touches = np.isin(islands, islands[self.is_free & cells.grown(self.regions == region)])
        is_small = areas < (largest * self.height) ** 2
        self._settle(touches & is_small & (cells.mean_over(islands, gaps) < widest) & self.is_free, region)

    def _settle_hair(self, colour: Array) -> None:
        """Hair with no name: patches of its colour that reach above the eyes, or hang wholly from the head."""
        cells = self.cells
        face = self.found.face
        gaps = lab.gap(cells.colours, colour)
        on_head = self._of(self.parts.head)
        may_be = self.is_free & (gaps < _WIDEST_CLOTH) & ~self._of(self.parts.garments)
        patches = cells.patches(may_be & on_head)
        is_hair = may_be & on_head & (cells.mean_over(patches, gaps) < _HAIR)
        if face:
            pieces = cells.islands(np.ones(len(cells), bool))
            on_face = cells.mean_over(pieces, self._of(self.parts.crown)) == 0
            is_near = self._of(face.near_eyes | face.near_lips)
            is_hair &= ~(on_face & (cells.mean_over(pieces, is_near) > _MAJORITY))
        self._settle(is_hair, Region.HAIR)
        self._settle_enclosed(Region.HAIR, gaps)

    def _settle_garments(self) -> None:
        cells = self.cells
        colours = {region: self.found.colours[region] for region in _GARMENT_ROLES if region in self.found.colours}
        gaps = {region: lab.gap(cells.colours, colour) for region, colour in colours.items()}
        is_suit = len(colours) == len(_GARMENT_ROLES) and lab.gap(*colours.values()) < _SAME_GARMENT
        claims = {}
        for region, own_gaps in gaps.items():
            at_home = self._on(*_GARMENT_ROLES[region], "hips")
            may_be = self.is_free & (own_gaps < _WIDEST_CLOTH) & (at_home | self._on(*_GARMENT_REACH[region]))
            if not is_suit:
                may_be &= own_gaps <= np.min(list(gaps.values()), axis=0)
            claim = may_be & (cells.mean_over(cells.patches(may_be), own_gaps) < _CLOTH)
            islands = cells.islands(claim)
            is_speck = np.bincount(islands, cells.areas)[islands] < (_LARGEST_SPECK * self.height) ** 2
            is_whole_piece = ~np.isin(islands, islands[claim & cells.grown(~claim)])
            claims[region] = claim & np.isin(islands, islands[claim & at_home]) & (~is_speck | is_whole_piece)
        if is_suit:
            self._part_suit(*claims.values())
        for region, claim in claims.items():
            self._settle(claim, region)
        for region, colour in colours.items():
            self._settle_folds(region, colour, gaps[region])

    def _settle_folds(self, region: Region, colour: Array, gaps: Array) -> None:
        """The shadows that are painted in and beside a garment, and small things on it that are near its colour."""
        cells = self.cells
        lightness = cells.colours[:, 0]
        if lab.chromas(colour) > _LEAST_CLOTH_CHROMA:
            is_fold = (lightness < colour[0]) & (lab.tint_gap(cells.colours, colour) < _CLOTH)
            for _ in range(_FOLD_RINGS):
                self._settle(cells.grown(self.regions == region) & is_fold, region)
            gaps = np.where(is_fold | (lightness < min(colour[0], _DEEPEST_FOLD)), 0, gaps)
        is_undershirt = cells.grown(self.regions == Region.SKIN) & (lightness > colour[0] + _LIGHTER_UNDERSHIRT)
        islands = cells.islands(self.is_free)
        gaps = np.where(np.isin(islands, islands[is_undershirt & self.is_free]), _WIDEST_CLOTH, gaps)
        self._settle_enclosed(region, gaps, _LARGEST_IN_CLOTH, _IN_CLOTH)

    def _part_suit(self, upper: Array, lower: Array) -> None:
        """Two garments of one colour are parted by their pieces; or, where they are one piece, at the hem."""
        cells = self.cells
        humanoid = self.found.paintwork.humanoid
        suit = upper | lower
        islands = cells.islands(suit)
        is_on_chest = np.isin(islands, islands[suit & self._on(*on_both_sides("Shoulder", "UpperArm"), "upperChest")])
        middle_of_thighs = (humanoid.between("UpperLeg") + humanoid.between("LowerLeg")) @ humanoid.axes[:, 2] / 2
        is_on_thighs = np.isin(islands, islands[lower & (cells.centres[:, 2] < middle_of_thighs)])
        is_low = cells.mean_over(islands, cells.centres[:, 2]) < waist_level(humanoid)
        self._settle(suit & ~is_on_chest & (is_on_thighs | is_low), Region.LOWER_CLOTHES)
        self._settle(suit, Region.UPPER_CLOTHES)

        is_parted = suit & is_on_chest & is_on_thighs & ~self._on(*on_both_sides(*ARM))
        below_hem = hem_levels(humanoid, cells, is_parted) - cells.points[:, 2]
        core = cells.nodes_of(is_parted) * below_hem / (_HEM_WIDTH * self.height)
        mark = Mark(self.found.colours[Region.LOWER_CLOTHES], self.found.colours[Region.UPPER_CLOTHES])
        self.features.append(Feature(Region.LOWER_CLOTHES, Region.UPPER_CLOTHES, mark, core, np.zeros(len(core))))

    def _add_nails(self, mark: Mark) -> None:
        cells = self.cells
        zone = np.zeros(len(cells.points))
        for tip in self.found.fingertips:
            nodes = cells.nodes_of(self._of(tip.triangles))
            zone[nodes] = tip.zone(cells.points[nodes])
        is_varnish = (zone[cells.nodes].max(axis=1) > 0) & (lab.gap(cells.colours, mark.colour) < _CLOTH)
        self.regions[is_varnish & ~self._of(self.parts.garments)] = Region.SKIN
        self.features.append(Feature(Region.NAILS, Region.SKIN, mark, np.zeros(len(zone)), zone))
