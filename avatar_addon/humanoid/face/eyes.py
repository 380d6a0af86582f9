"""ARKit's shapes for the eyes, from each eye's own outline, so that the lids meet whatever its shape.

Each shape is so much of three movements: the upper lid down to the lower, the lower lid up to the upper, and a turn of
the eyeball. Offsets are (V, 3), in the body's axes, and lengths are in distances between the eyes.
"""

import re
from typing import NamedTuple

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import TINY, Array, length
from ...geometry.signals import fade, sampled
from ..template.head import Frame, Picture
from ..template.head_fit import HeadFit
from ..template.landmarks import Eye
from .parts import Parts


class _Shape(NamedTuple):
    upper: float
    lower: float
    outwards: float = 0.0
    """The look, from -1 to 1."""
    upwards: float = 0.0


_SHAPES = {
    "eyeBlink": _Shape(0.9, 0.15),  # together over 1, so that no slit stays open
    "eyeSquint": _Shape(0.1, 0.3),
    "eyeWide": _Shape(-0.25, -0.06),
    "eyeLookUp": _Shape(-0.12, 0.1, upwards=1),
    "eyeLookDown": _Shape(0.25, -0.1, upwards=-1),
    "eyeLookOut": _Shape(0, 0, outwards=1),
    "eyeLookIn": _Shape(0, 0, outwards=-1),
}
_BROW = re.compile("brow(?!n)|眉", re.IGNORECASE)
_LASH = re.compile("lash|まつ", re.IGNORECASE)
_LOOK_RADIANS = np.radians([28, 22])  # aside, and up or down
_LOOK_SLIDE = np.array([0.18, 0.2])  # of the opening's width and height, for an iris that is flat
_LIDS_FOLLOW_LOOK = 0.03  # of the opening's width
_LEAST_BALL_DEPTH = 0.28  # the spread of its points in their flattest direction, against that in their widest

_UPPER_REACH = 0.24
_UPPER_REACH_PER_HEIGHT = 1.2
_LOWER_REACH = 0.2
_CORNER_REACH = 0.16
_CORNER_REACH_PER_HEIGHT = 0.7
_SOCKET_FADE = (0.08, 0.025)
_EDGE_POINTS = 100
_FALLOFF_POWER = 4
_DEPTH_REACH = 0.4
_FULL_WITHIN = 0.15  # of the reach
_LASH_ROOT_FADE = (0.1, 0.05)
_LID_THICKNESS = 0.018
_MOST_RECEDING = 0.12
_SHOWING_SHARE = 0.02  # of the opening; less is only a glint in its corner
_MOSTLY_LID = 0.7
_RECEDING_PERCENTILE = 95
_BARE_SHARE = 0.85  # of an eyeball's pixels; it then has no lids
_PIXELS = 96


def eye_shapes(fit: HeadFit, parts: Parts) -> dict[str, Array]:
    """By ARKit's names."""
    shapes = {}
    for side, sign, eye in zip(("Left", "Right"), (1, -1), fit.landmarks.eyes, strict=True):
        lids = _Lids(fit, parts, eye)
        for name, shape in _SHAPES.items():
            offsets = lids.moved(shape.upper, shape.lower)
            if shape.outwards or shape.upwards:
                offsets = lids.look(np.array([sign * shape.outwards, shape.upwards]), offsets)
            shapes[name + side] = offsets
        shapes["eyeBlink" + side] = lids.with_eye_hidden(shapes["eyeBlink" + side])
    return shapes


class _Lids:
    def __init__(self, fit: HeadFit, parts: Parts, eye: Eye) -> None:
        self.fit = fit
        self.eye = eye
        head = fit.head
        self.spacing = fit.landmarks.spacing
        self.ball = eye.vertices[head.triangles[:, 0]]
        """(T,)"""
        outline = np.vstack([eye.upper, eye.lower])
        self.frame = Frame.around(outline + (outline - eye.centre) / 2, eye.centre[0], _PIXELS)
        self.ball_picture = Picture(head, self.ball, self.frame)
        self.is_lidless = self._is_lidless()

        x, _, z = head.points.T
        columns = eye.upper[:, 0]
        upper = np.column_stack([np.interp(x, columns, each) for each in eye.upper.T])
        self.gaps = np.column_stack([np.interp(x, columns, each) for each in eye.lower.T]) - upper
        """(V, 3) from the upper lid to the lower, in each vertex's column."""
        self.levels = (1 - (upper[:, 2] - z) / np.maximum(-self.gaps[:, 2], TINY)).clip(0, 1)
        """(V,) from 0 at the lower lid and below, to 1 at the upper and above."""
        self.is_within = eye.encloses(head.points)
        outside = head.points - (upper + (1 - self.levels[:, None]) * self.gaps)
        reaches = np.tile(np.array([_CORNER_REACH, _DEPTH_REACH, _LOWER_REACH]) * self.spacing, (len(x), 1))
        reaches[:, 0] = max(_CORNER_REACH * self.spacing, _CORNER_REACH_PER_HEIGHT * eye.height)
        reaches[outside[:, 2] > 0, 2] = max(_UPPER_REACH * self.spacing, _UPPER_REACH_PER_HEIGHT * eye.height)
        nearness = fade(length(outside / reaches), 1, _FULL_WITHIN)
        if eye.vertices.any():  # the socket behind the eye stays
            nearness[self.is_within] *= fade(outside[self.is_within, 1] / self.spacing, *_SOCKET_FADE)
        else:
            nearness[self.is_within & parts.is_front] = 1

        # A lash goes whole with its root, and a brow, which has no root on the lid, stays.
        rooted = np.zeros(len(x))
        np.maximum.at(rooted, head.pieces, fade(length(outside) / self.spacing, *_LASH_ROOT_FADE) * parts.growing)
        is_own_side = (x - fit.landmarks.between_eyes[0]) * (eye.centre[0] - fit.landmarks.between_eyes[0]) > 0
        on_lashes = rooted[head.pieces] * is_own_side * ~head.vertices_of(head.called(_BROW) & ~head.called(_LASH))
        self.weights = np.where(fit.is_skin, nearness, on_lashes)
        if self.is_lidless:
            self.weights = np.where(eye.vertices, 1, on_lashes)
        is_above = (self.weights > 0) & ~self.is_within & (self.levels > 0) & ~eye.vertices
        self.gaps[is_above] = self._gaps_around(head.points[is_above])

    def _gaps_around(self, points: Array) -> Array:
        """(S, 3) for (S, 3) points outside the opening. The further out they are, the more of the lid they feel."""
        eye = self.eye
        edge = sampled(
            np.linspace(0, 1, _EDGE_POINTS), np.linspace(0, 1, len(eye.upper)), np.hstack([eye.upper, eye.lower])
        )
        upper, lower = np.split(edge, 2, axis=1)
        distances = length(points[:, None, ::2] - upper[:, ::2]) / eye.width
        weights = 1 / (distances + 1 / _EDGE_POINTS) ** _FALLOFF_POWER
        return weights @ (lower - upper) / weights.sum(axis=1, keepdims=True)

    def _is_lidless(self) -> bool:
        """Whether the eye is a piece that lies on the face, with nothing of it covered and no white around it."""
        is_drawn = self.ball_picture.triangles >= 0
        if not is_drawn.any():
            return False
        skin = Picture(self.fit.head, self.fit.landmarks.skin, self.frame)
        is_bare = (self.ball_picture.depths < skin.depths)[is_drawn].mean() > _BARE_SHARE
        width = np.ptp(self.fit.head.points[self.eye.vertices, 0])
        has_skin_behind = np.median((skin.depths - self.ball_picture.depths)[is_drawn]) < width
        return bool(is_bare and has_skin_behind and width > _BARE_SHARE * self.eye.width)

    def moved(self, upper: float, lower: float) -> Array:
        """With each lid gone that share of the way to the other. They slide over the eyeball."""
        if self.is_lidless:  # it is squashed to a line, which must still be seen
            upper *= _BARE_SHARE
            lower *= _BARE_SHARE
        offsets = (self.weights * (upper * self.levels - lower * (1 - self.levels)))[:, None] * self.gaps
        if self.is_lidless:
            return offsets
        points = self.fit.head.points
        clearances = self.ball_picture.depth_at(points) - points[:, 1]
        wanted = np.minimum(clearances, _LID_THICKNESS * self.spacing)
        too_deep = points[:, 1] + offsets[:, 1] + wanted - self.ball_picture.depth_at(points + offsets)
        is_over_ball = (clearances > 0) & offsets.any(axis=1)
        offsets[is_over_ball, 1] -= np.minimum(too_deep.clip(0), length(offsets))[is_over_ball]
        return offsets

    def look(self, direction: Array, of_lids: Array) -> Array:
        """To the avatar's left and up, by (2,) shares of the most. Only a ball takes the lids along, by `of_lids`."""
        eye = self.eye
        points = self.fit.head.points
        offsets = np.zeros_like(points)
        slide = np.insert(direction * _LOOK_SLIDE * (eye.width, eye.height), 1, 0)
        if not eye.vertices.any():  # the paint between the lids is drawn along
            aside = np.abs(points[:, 0] - eye.centre[0]) / (eye.width / 2)
            in_middle = fade(aside, 1, _FULL_WITHIN) * fade(np.abs(2 * self.levels - 1), 1, _FULL_WITHIN)
            return (self.weights * in_middle * self.is_within)[:, None] * slide

        on_bone = eye.vertices & (self.fit.head.share_on("leftEye", "rightEye") > 0)
        moved = on_bone if on_bone.any() else eye.vertices
        low = points[moved].min(axis=0)
        high = points[moved].max(axis=0)
        width, _, height = high - low
        spreads = np.linalg.svd(points[moved] - points[moved].mean(axis=0), compute_uv=False)
        if spreads[-1] < _LEAST_BALL_DEPTH * spreads[0] or self.is_lidless:
            offsets[moved] = slide
            # It keeps its distance from what it slides over, where that comes forwards.
            behind = self.fit.picture.depth_at(points[moved] + slide) - self.fit.picture.depth_at(points[moved])
            offsets[moved, 1] = np.median(behind) if self.is_lidless else min(0, np.median(behind))
            return offsets
        offsets += of_lids
        offsets[:, 0] += self.weights * direction[0] * _LIDS_FOLLOW_LOOK * eye.width
        centre = (low + high) / 2
        centre[1] = low[1] + max(width, height) / 2  # only its front may have been modelled
        aside, up = direction * _LOOK_RADIANS
        turn = rotations.to_matrix(rotations.from_vector(np.array([-up, 0, aside])))
        offsets[moved] = (points[moved] - centre) @ (turn - np.eye(3)).T
        return offsets

    def with_eye_hidden(self, blink: Array) -> Array:
        """Where the closed lids are too coarse to clear the eyeball, that draws back."""
        if self.is_lidless or not self.ball.any():
            return blink
        head = self.fit.head
        lids = Picture(head, self.fit.landmarks.skin, self.frame, head.points + blink)
        through = (lids.depths - self.ball_picture.depths) / self.spacing
        is_open = self.ball_picture.depths < Picture(head, self.fit.landmarks.skin, self.frame).depths
        is_lid = lids.of_vertices(self.weights) > _MOSTLY_LID
        through = through[is_open & is_lid & (through > 0) & (through < _MOST_RECEDING)]
        if len(through) > _SHOWING_SHARE * is_open.sum():
            blink[self.eye.vertices, 1] += (
                np.percentile(through, _RECEDING_PERCENTILE) + _LID_THICKNESS / 2
            ) * self.spacing
        return blink
