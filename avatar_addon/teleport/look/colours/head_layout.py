"""The skin of a head that has a fit, and the features that are painted on it: lips, brows, scalp and beard.

Masks are (N,), over the cells, and fields (P,), over their nodes. A pair that ends in `_FADE` says where something is
absent, and where it is full.
"""

from dataclasses import dataclass

import numpy as np

from ....geometry.arrays import Array, length
from ....geometry.signals import fade
from . import lab
from .cells import Cells
from .face_zones import Face
from .finding import Colouring, Mark
from .parameters import Region

_MAJORITY = 0.5

# Values of `lab.gap`.
_FOREIGN_TINT = 3.0
_WIDEST_EAR = 3.0
_WIDEST_BLUSH = 2.2
_LIKE_A_MARK = 1.5
_UNLIKE_SKIN = 0.8
_UNLIKE_HAIR = 1.0

_DARKEST_FOREIGN = 25  # L; what is darker has no tint to speak of
_DARKEST_TEETH = 85
_MOST_TEETH_CHROMA = 8
_CLEAR_LIPS_FADE = (14.0, 24.0)
"""In delta E. Lips that differ less from the skin take the template's outline, since their own would be ragged."""

# In distances between the eyes.
_BEHIND_LIPS_FADE = (0.08, 0.16)
_MOUTH_PIECE_REACH = 1.0
_NAPE_BELOW_CHIN = 0.3
_BROW_FRINGE_FADE = (0.09, 0.03)  # from a full brow
_THINNING_HAIR_FADE = (0.4, 0.15)  # from full hair
_DEEP_HAIR_FADE = (0.08, 0.25)  # from bare skin

# Shares of the way from the skin's colour to a feature's.
_FULL_BROW = 0.7
_FULL_HAIR = 0.5
_DEEPER_THAN_SHADOW = 0.8
_BARE = 0.35

_HAIRLINE_SLACK_M = 0.06
_OFF_HAIR_AND_SKIN = 0.22
"""In sRGB, from the line between the two. What is further off is something else, such as a hairband."""
_LEAST_BEARD = 0.12  # of the jaw
_LEAST_ISLAND = 0.1  # of the largest


@dataclass(frozen=True)
class Feature:
    """A region that is painted on another, and may fade into it. Its fields are interpolated between the nodes."""

    region: Region
    on: Region
    mark: Mark
    core: Array
    """From 0 or less, to 1 or more where it is this feature whatever its colour."""
    zone: Array
    """From 0 to 1, where it is this feature as far as it has the feature's colour."""
    is_told_by_hue: bool = False
    """Else by all of its colour. A shadow below the lips is as dark as they are."""


def are_foreign(colours: Array, reference: Array) -> Array:
    """(N,) which of (N, 3) colours are plainly another paint than a (3,) one, and no shade of it."""
    return (lab.tint_gap(colours, reference) > _FOREIGN_TINT) & (colours[:, 0] > _DARKEST_FOREIGN)


class HeadLayout:
    def __init__(self, found: Colouring, face: Face, cells: Cells) -> None:
        self._found = found
        self._face = face
        self._cells = cells
        self._on_head = found.parts.head[cells.triangles]
        self._is_own = face.skin[cells.triangles]
        self._nodes = np.flatnonzero(cells.nodes_of(self._is_own))
        self._zones = face.zones(cells.points[self._nodes])
        self._nowhere = np.zeros(len(cells.points))
        self._skin_gaps = lab.skin_gap(cells.colours, found.colours[Region.SKIN])

        self.mouth_pieces = self._mouth_pieces()
        self.skin = self._sure_skin() | self._blushes()
        """With all that its features cover."""
        self.features = [self._inside_of_mouth()]
        if lips := found.marks.get(Region.LIPS):
            self.features.append(self._lips(lips))
        if brows := found.marks.get(Region.BROWS):
            self.features.append(self._brows(brows))
        if scalp := found.marks.get(Region.HAIR):
            feature = self._scalp(scalp)
            self.features.append(feature)
            self.skin |= self._is_own & (self._by_cell(feature.zone) > 0) & self._is_hair_or_skin(scalp)

    def _field(self, values: Array) -> Array:
        """From values for the nodes of the head's own skin; 0 elsewhere."""
        field = self._nowhere.copy()
        field[self._nodes] = values
        return field

    def _by_cell(self, field: Array) -> Array:
        return field[self._cells.nodes].mean(axis=1)

    def _is_in(self, zone: Array) -> Array:
        """The cells of the head's own skin that lie mostly in one of its `Zones`."""
        return self._is_own & (self._by_cell(self._field(zone)) > _MAJORITY)

    def _wholly(self, cells: Array) -> Array:
        """The loose pieces that have no other cells than these."""
        pieces = self._face.pieces[self._cells.triangles]
        return ~self._is_own & ~np.isin(pieces, pieces[~cells])

    def _mouth_pieces(self) -> Array:
        """Teeth, gums and tongue, whatever they are called."""
        from_lips = (self._cells.centres - self._face.landmarks.lips.middle) / self._face.spacing
        is_behind = (length(from_lips[:, ::2]) < _MOUTH_PIECE_REACH) & (from_lips[:, 1] > _BEHIND_LIPS_FADE[0])
        return self._wholly(is_behind & (self._cells.centres[:, 2] > self._face.landmarks.chin[2]))

    def _blushes(self) -> Array:
        """Loose pieces on the head in a shade of the skin, as on the cheeks of anime."""
        cells = self._cells
        is_alike = (self._skin_gaps < _WIDEST_BLUSH) & (cells.centres[:, 2] < self._face.landmarks.between_eyes[2])
        if Region.HAIR in self._found.colours:
            is_alike &= lab.gap(cells.colours, self._found.colours[Region.HAIR]) > self._skin_gaps
        return self._wholly(self._on_head & is_alike)

    def _sure_skin(self) -> Array:
        """The face and the ears in any shade. Only a cartoon's painted teeth, tongue or war paint are left out."""
        zones = self._zones
        colours = self._cells.colours
        skin = self._found.colours[Region.SKIN]
        is_white = (colours[:, 0] > max(_DARKEST_TEETH, skin[0])) & (lab.chromas(colours) < _MOST_TEETH_CHROMA)
        is_teeth = is_white & self._face.near_lips[self._cells.triangles] & (self._skin_gaps > _UNLIKE_SKIN)
        is_foreign = are_foreign(colours, skin) & (self._skin_gaps > _WIDEST_BLUSH)
        if Region.LIPS in self._found.marks:
            is_foreign &= ~self._is_in(zones.lips)
        for mark in self._found.marks.values():
            is_foreign &= lab.gap(colours, mark.colour) > _LIKE_A_MARK
        is_face = self._is_in(np.maximum(zones.face, zones.inside_mouth)) & ~is_teeth & ~is_foreign
        return self._on_head & (is_face | (self._is_in(zones.ears) & (self._skin_gaps < _WIDEST_EAR)))

    def _inside_of_mouth(self) -> Feature:
        """It keeps its colour, unless that is the skin's."""
        cells = self._cells
        line = self._face.landmarks.lips.line
        x, y, _ = cells.points[self._nodes].T
        behind = (y - np.interp(x, line[:, 0], line[:, 1])) / self._face.spacing
        core = self._field(self._zones.inside_mouth * fade(behind, *_BEHIND_LIPS_FADE))
        core[cells.nodes_of(self._skin_gaps < _UNLIKE_SKIN)] = 0
        skin = self._found.colours[Region.SKIN]
        return Feature(Region.OTHER, Region.SKIN, Mark(skin, skin), core, self._nowhere)

    def _lips(self, mark: Mark) -> Feature:
        zones = self._zones
        clearness = fade(mark.contrast, *_CLEAR_LIPS_FADE)
        core = self._field(np.maximum(zones.lip_core, (1 - clearness) * zones.lips))
        zone = self._field(clearness * zones.lip_zone)
        return Feature(Region.LIPS, Region.SKIN, mark, core, zone, is_told_by_hue=True)

    def _shares_of(self, mark: Mark) -> Array:
        """(N,) how far each cell's colour is on the way from the skin's to the mark's."""
        return lab.share_towards(self._cells.srgb, lab.as_srgb(mark.ground), lab.as_srgb(mark.colour))

    def _distances(self, cells: Array, within: Array) -> Array:
        """A field: from some cells along others, in distances between the eyes."""
        return self._cells.distances(self._cells.nodes_of(cells), within) / self._face.spacing

    def _without_specks(self, cells: Array) -> Array:
        islands = self._cells.islands(cells)
        areas = np.bincount(islands, self._cells.areas * cells)[islands]
        return cells & (areas >= _LEAST_ISLAND * areas.max())

    def _brows(self, mark: Mark) -> Feature:
        """They reach only just beyond where they are full, or the shadows of lids and temples would go with them."""
        cells = self._cells
        zone = self._face.brow_zone(cells.points[self._nodes])
        is_full = self._is_in(zone) & (self._shares_of(mark) > _FULL_BROW)
        is_full = self._without_specks(is_full)
        near_full = fade(self._distances(is_full, self._is_in(zone > 0)), *_BROW_FRINGE_FADE)
        return Feature(Region.BROWS, Region.SKIN, mark, self._nowhere, self._field(zone) * near_full)

    def _is_hair_or_skin(self, mark: Mark) -> Array:
        """The cells whose colours are mixes of the two, or darker shades of the hair."""
        skin = lab.as_srgb(mark.ground)
        hair = lab.as_srgb(mark.colour)
        mixes = skin + np.outer(self._shares_of(mark), hair - skin)
        shades = np.outer(lab.share_towards(self._cells.srgb, np.zeros(3), hair), hair)
        return np.minimum(length(self._cells.srgb - mixes), length(self._cells.srgb - shades)) < _OFF_HAIR_AND_SKIN

    def _nape(self, hair: Mark) -> Array:
        """Where hair may run on below the head's bones: down to the chin's level, and not onto a collar."""
        cells = self._cells
        is_nape = self._is_in(self._zones.inside_hairline > -_HAIRLINE_SLACK_M)
        is_nape &= cells.centres[:, 2] > self._face.landmarks.chin[2] - _NAPE_BELOW_CHIN * self._face.spacing
        collar = self._found.colours.get(Region.UPPER_CLOTHES)
        if collar is not None and lab.gap(collar, hair.colour) > _UNLIKE_HAIR:
            is_nape &= lab.gap(cells.colours, collar) > np.minimum(lab.gap(cells.colours, hair.colour), _LIKE_A_MARK)
        return is_nape

    def _scalp(self, mark: Mark) -> Feature:
        """The hair that hangs together with what is inside the template's hairline, and a beard of its colour."""
        cells = self._cells
        zones = self._zones
        shares = self._shares_of(mark)
        is_in_reach = self._is_own & (self._on_head | self._nape(mark))
        is_mix = is_in_reach & self._is_hair_or_skin(mark)
        is_shadow = (shares < _DEEPER_THAN_SHADOW) & (lab.tint_gap(cells.colours, mark.ground) < _UNLIKE_SKIN)
        is_full = is_mix & (shares > _FULL_HAIR) & ~is_shadow

        jaw = self._is_in(zones.beard) * cells.areas
        has_beard = jaw @ is_full > _LEAST_BEARD * jaw.sum()
        is_full &= ~self._is_in(np.maximum(zones.lips, zones.inside_mouth)) & ~self._face.in_eyes(cells.centres)
        roots = self._on_head & self._is_in(np.maximum(zones.inside_hairline > 0, has_beard * zones.beard))
        islands = cells.islands(is_full)
        is_full &= np.isin(islands, islands[is_full & roots])

        # Thin hair and shadows look alike, so it may thin out only where hair grows.
        may_thin = 1 - zones.inner_face
        may_thin = np.maximum(may_thin, zones.beard) if has_beard else may_thin * (1 - zones.beard * (zones.face > 0))
        may_thin *= (1 - zones.lips) * (1 - zones.inside_mouth) * (1 - zones.ears)
        from_hair = self._distances(is_full, is_mix)
        from_skin = self._distances(self._without_specks(self._is_own & ((shares < _BARE) | is_shadow)), self._is_own)
        is_by_hair = cells.nodes_of(cells.grown(is_full) & is_mix)
        zone = np.maximum(is_by_hair, self._field(may_thin) * fade(from_hair, *_THINNING_HAIR_FADE))
        core = is_by_hair * fade(from_skin, *_DEEP_HAIR_FADE)
        return Feature(Region.HAIR, Region.SKIN, mark, core, zone)
