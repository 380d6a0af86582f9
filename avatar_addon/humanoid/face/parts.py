"""Tell what goes with what when a face moves: the two lips, the teeth and the tongue, and what grows on the skin.

V counts the avatar's vertices, and lengths are in distances between the eyes unless a comment says otherwise.
"""

import re
from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import TINY, Array, Groups, length, spread_along
from ...geometry.cutting import rim_of
from ...geometry.surface import Spots
from ..measuring import MOSTLY
from ..template.head_fit import HeadFit

_TONGUE = re.compile("tongue|舌", re.IGNORECASE)
_LOWER_TEETH = re.compile("teeth.?(down|low|bot)|(low|bot).*teeth", re.IGNORECASE)
_WORN = re.compile("glass|helm|mask|visor|hood", re.IGNORECASE)

_MOUTH_RADII = np.array([0.75, 1.7, 0.65])  # round the middle of the lips; what a mouth holds is within them
_CLEAR_OF_LINE = 0.2  # in half widths of the mouth
_ON_FRONT = 0.03
_MOSTLY_HIDDEN = 0.7  # of a piece's vertices
_FRONT_OF_PIECE = 30  # a percentile of its depths
_BETWEEN_ROWS = 0.04
_MOST_OF_RIM = 0.6
_BITE_BELOW_LIPS = 0.03  # the upper teeth hang that far below the line
_TOUCHING = 0.02
_ROWS_OF_TEETH = 2
_LEAST_TONGUE_MIDDLE = 0.12  # of its area, where the teeth's arch has none
_TONGUE_MIDDLE = (0.2, 0.3)  # of its width from the middle; and of its length from the front

_ROOTED = 0.07
_ROOTED_SHARE = 0.25  # of the vertices of a brow or a lash. A beard needs only one.
_HIGHEST_BROW = 0.9  # above the eyes
_EARS_BEHIND_EYES = 0.8
_BEARD_BEHIND_EYES = 1.6


@dataclass(frozen=True)
class Parts:
    """(V,) masks. What is in none of them stays still."""

    is_lower: Array
    """On the lower lip's side of the mouth, of all that is in or at it."""
    is_front: Array
    """Seen from the front, if only the skin were there."""
    inside: Array
    """Teeth, gums and tongue: they go with the jaws, and not with the lips."""
    tongue: Array
    lining: Array
    """The mouth's walls, or a mouth that lies on the skin, where those are pieces of their own."""
    growing: Array
    """Brows, lashes, beards and whatever else lies on the face."""
    roots: Spots
    """For each vertex, the nearest spot on the skin."""
    gaps: Array
    """(V,) how far that is."""


def parts_of(fit: HeadFit) -> Parts:
    head = fit.head
    marks = fit.landmarks
    spacing = marks.spacing
    loose = head.vertices_of(head.on_head) & ~fit.is_skin & ~marks.eyes[0].vertices & ~marks.eyes[1].vertices
    roots, gaps = _roots(fit, loose)
    behind = (head.points[:, 1] - fit.picture.depth_at(head.points)) / spacing
    is_front = behind < _ON_FRONT
    in_mouth = length((head.points - marks.lips.middle) / _MOUTH_RADII) < spacing
    is_in_gap = np.abs(marks.lips.heights_above(head.points)) < _CLEAR_OF_LINE * marks.lips.half_width
    is_covered = (behind > 0) | (is_in_gap & (head.points[:, 1] > marks.lips.middle[1]) & (marks.lips.kind == "slit"))
    is_lower = _lower_skin(fit, is_front, in_mouth)

    vertices = np.flatnonzero(loose)
    labels, numbers = np.unique(head.pieces[vertices], return_inverse=True)
    is_worn = head.vertices_of(head.called(_WORN))
    lining = np.zeros_like(loose)
    growing = np.zeros_like(loose)
    held = []
    for members in Groups(numbers.ravel(), len(labels)).lists(vertices):
        piece = np.array(members)
        if (in_mouth[piece] & is_covered[piece]).mean() > _MOSTLY_HIDDEN:
            held.append(piece)
        elif _is_drawn_mouth(fit, piece):
            lining[piece] = True
        elif not is_worn[piece].any() and _grows_on_face(fit, piece, gaps[piece]):
            growing[piece] = True

    walls = _walls(fit, held, in_mouth)
    lining |= walls
    held = [piece for piece in held if not walls[piece[0]]]
    tongue = _tongue(fit, held)
    inside = tongue.copy()
    jaws = [piece for piece in held if not tongue[piece].all()]
    for piece, is_on_jaw in zip(jaws, _on_lower_jaw(fit, jaws), strict=True):
        inside[piece] = True
        is_lower[piece] = is_on_jaw
    return Parts(is_lower | tongue, is_front, inside, tongue, lining, growing, roots, gaps)


def _roots(fit: HeadFit, loose: Array) -> tuple[Spots, Array]:
    """For the vertices of a (V,) mask. The others get a gap of 0, and a spot with no weight."""
    points = fit.head.points
    roots = Spots(np.zeros(len(points), np.int64), np.zeros((len(points), 3)))
    gaps = np.zeros(len(points))
    if loose.any():
        found = fit.skin.nearest(points[loose])
        roots.triangles[loose] = found.triangles
        roots.shares[loose] = found.shares
        gaps[loose] = length(points[loose] - fit.skin.at(found)) / fit.landmarks.spacing
    return roots, gaps


def _lower_skin(fit: HeadFit, is_front: Array, in_mouth: Array) -> Array:
    """(V,) by height. But lips fold over each other, so skin at the mouth takes the side of the nearest clear skin."""
    head = fit.head
    lips = fit.landmarks.lips
    heights = lips.heights_above(head.points)
    if lips.kind != "slit":
        return heights < 0
    is_clear = is_front & (np.abs(heights) > _CLEAR_OF_LINE * lips.half_width)
    triangles = fit.skin.triangles[in_mouth[fit.skin.triangles].any(axis=1)]
    edges = np.column_stack([triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()])
    starts, ends = head.points[edges.T]
    _, sources = spread_along(edges, length(starts - ends), np.where(is_clear & fit.is_skin, 0, np.inf))
    sources = sources[head.welded]
    # Deep in the mouth the lips are far, and the roof and the floor are told by their height again.
    is_at_lips = length(head.points - head.points[sources]) < lips.half_width
    return np.where((sources >= 0) & is_at_lips, heights[sources], heights) < 0


def _walls(fit: HeadFit, held: list[Array], in_mouth: Array) -> Array:
    """(V,) those of the pieces in the mouth that go on from the open edges of the lips."""
    points = fit.head.points
    walls = np.zeros(len(points), bool)
    rim = np.unique(rim_of(fit.skin.triangles))
    rim = points[rim[in_mouth[rim]]]
    for piece in held if len(rim) else ():
        surface = fit.head.surface(fit.head.triangle_pieces == fit.head.pieces[piece[0]])
        is_touched = length(rim - surface.at(surface.nearest(rim))) < _TOUCHING * fit.landmarks.spacing
        walls[piece] = is_touched.mean() > _MOST_OF_RIM
    return walls


def _on_lower_jaw(fit: HeadFit, pieces: list[Array]) -> list[Array]:
    """A mask over each piece's vertices. Names and the jaw's bone tell; or else which pieces are the lower ones."""
    head = fit.head
    said_lower = head.vertices_of(head.called(_LOWER_TEETH)) | (head.share_on("jaw") > MOSTLY)
    if any(said_lower[piece].any() for piece in pieces):
        return [said_lower[piece] for piece in pieces]
    levels = []
    for piece in pieces:
        _, y, z = head.points[piece].T
        levels.append(z[y <= np.percentile(y, _FRONT_OF_PIECE)].mean())  # the jaws rise towards the back
    if len(levels) > 1 and np.ptp(levels) > _BETWEEN_ROWS * fit.landmarks.spacing:
        bite = (min(levels) + max(levels)) / 2
        return [np.full(len(piece), level < bite) for piece, level in zip(pieces, levels, strict=True)]
    bite = fit.landmarks.lips.middle[2] - _BITE_BELOW_LIPS * fit.landmarks.spacing
    return [head.points[piece, 2] < bite for piece in pieces]


def _is_drawn_mouth(fit: HeadFit, piece: Array) -> bool:
    lips = fit.landmarks.lips
    return lips.kind == "piece" and length(fit.head.points[piece] - lips.middle).max() < 2 * lips.half_width


def _grows_on_face(fit: HeadFit, piece: Array, gaps: Array) -> bool:
    """Hair reaches up to the scalp and spectacles back to the ears, and neither lies close all along."""
    marks = fit.landmarks
    _, back, up = ((fit.head.points[piece] - marks.between_eyes) / marks.spacing).T
    is_beard = up.mean() < (marks.nose - marks.between_eyes)[2] / marks.spacing and up.max() < _HIGHEST_BROW / 2
    if is_beard:
        return bool(gaps.min() < _ROOTED and back.max() < _BEARD_BEHIND_EYES and fit.head.share[piece].mean() > MOSTLY)
    return bool(up.max() < _HIGHEST_BROW and back.max() < _EARS_BEHIND_EYES and (gaps < _ROOTED).mean() > _ROOTED_SHARE)


def _tongue(fit: HeadFit, held: list[Array]) -> Array:
    """(V,) by its name; or else the piece in the mouth that best fills the middle, where teeth make an arch."""
    head = fit.head
    tongue = head.vertices_of(head.called(_TONGUE))
    if tongue.any() or len(held) == _ROWS_OF_TEETH:  # the lower teeth then have it
        return tongue
    best_share = _LEAST_TONGUE_MIDDLE
    aside, behind = _TONGUE_MIDDLE
    for piece in held:
        surface = head.surface(head.triangle_pieces == head.pieces[piece[0]])
        x, y, _ = (surface.corners.mean(axis=1) - fit.landmarks.lips.middle).T
        width, depth, _ = np.ptp(head.points[piece], axis=0)
        in_middle = (np.abs(x) < aside * width) & (y > y.min() + behind * depth)
        share = surface.areas[in_middle].sum() / max(surface.areas.sum(), TINY)
        if share > best_share and depth > width / 2 and np.abs(x).min() < aside * width:
            best_share = share
            tongue = head.pieces == head.pieces[piece[0]]
    return tongue
