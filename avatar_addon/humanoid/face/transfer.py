"""Carry the template's ARKit shapes over to a fitted head, apart from those of the eyes.

The skin takes each shape from the template's spot that stands for it, in the size of its own features. What grows on
the skin follows that. Teeth and tongue go with the jaw, as one stiff body. Offsets are (V, 3), in the body's axes.
"""

import numpy as np

from ...geometry.arrays import TINY, Array, length
from ...geometry.signals import fade
from ...geometry.smoothing import blurred, neighbours_of
from ..template import base
from ..template.head import Frame, Picture
from ..template.head_fit import HeadFit
from ..template.reference import reference
from .parts import Parts

# In distances between the eyes.
_NEAR_TEMPLATE_FADE = (0.5, 0.2)  # so that hair which is one with the skin stays still
_OFF_TEMPLATE_FADE = (0.02, 0.08)
_AT_SKIN_FADE = (0.25, 0.02)
_LEAST_COVER = 0.01
_MOST_THROUGH = 0.25
_MOUTH_REACH = 1.2
_TONGUE_BEYOND_LIPS = 0.25

_FLOOR_CENTRE = (0, 1.9, -0.2)  # in half widths of the mouth
_FLOOR_RADII = (0.7, 1.1, 0.6)
_HEAD_WEIGHT_FADE = (0, 0.5)
_SMOOTHING_ROUNDS = 6
_LEAST_SMOOTHING = 0.04  # the rate where the skin lies on the template
_TONGUE_ROOT_FADE = (1.1, 0.2)  # of its length, from the tip
_MOUTH_PIXELS = 96
_AT_CORNER_FADE = (0.6, 0.1)  # in half widths of the mouth
_INSIDE_SMOOTHING = 0.5
_MOST_DROP = 1.25
_GAINS = {"browInnerUp": 2.0, "browOuterUp": 1.3, "mouthLowerDown": 1.2, "mouthSmile": 0.9}
"""These of the template's shapes are weaker or stronger than other artists make them."""
_SMALL_MOUTH_FADE = (0.27, 0.18)  # its half width
_LARGE_EYE_FADE = (0.2, 0.27)  # its height
_SMALL_MOUTH_OPENING = {
    "mouthUpperUpLeft": 1.3,
    "mouthUpperUpRight": 1.3,
    "mouthStretchLeft": 0.6,
    "mouthStretchRight": 0.6,
}
_AWAY_FROM_SMALL_MOUTH_FADE = (0.8, 2.6)  # in its half widths
_SMALL_MOUTH_GAINS = (0.6, -0.4, 0.5)  # it is drawn on the face, more than it stands out from it
_ON_LIPS_FADE = (1.5, 0.8)  # likewise
_STILLNESS = 0.85
_JAW_SHAPES = ("jawForward", "jawLeft", "jawOpen", "jawRight")


def transferred(fit: HeadFit, parts: Parts, names: list[str]) -> dict[str, Array]:
    """The offsets of these shapes."""
    head = fit.head
    in_template = np.hstack([_in_template(fit, name) for name in names]).astype(np.float32)
    offsets = np.zeros((len(head.points), in_template.shape[1]), np.float32)
    skin = np.unique(fit.skin.triangles)
    offsets[skin] = _on_skin(fit, parts, skin, in_template)
    offsets = offsets[head.welded]

    at_roots = parts.roots.blend(fit.skin.triangles, offsets)
    offsets[parts.growing] = at_roots[parts.growing]
    if fit.landmarks.lips.kind == "piece":
        offsets[parts.lining] = _on_drawn_mouth(fit, parts, in_template)
    elif parts.lining.any():  # where it meets the lips it must move as they do
        spots = fit.locate(head.points[parts.lining], parts.is_lower[parts.lining], ~parts.is_front[parts.lining])
        own = spots.blend(fit.template.triangles, in_template)
        joined = fade(parts.gaps[parts.lining], *_AT_SKIN_FADE)[:, None]
        offsets[parts.lining] = own + joined * (at_roots[parts.lining] - own)

    # The teeth of a small mouth are wider than it is, and would come through unless they went with the lips.
    offsets[parts.inside] = _smallness(fit) * _lip_means(fit, parts, offsets)[parts.is_lower[parts.inside].astype(int)]
    offsets[parts.inside, 1::3] = offsets[parts.inside, 1::3].clip(0)  # but never forwards

    shapes = dict(zip(names, np.split(offsets, len(names), axis=1), strict=True))
    _keep_brows_to_their_pieces(fit, parts, shapes)
    on_jaw = parts.inside & parts.is_lower
    for name in set(_JAW_SHAPES) & set(names):
        shapes[name][on_jaw] = _with_jaw(fit, name, head.points[on_jaw])
    if "jawOpen" in shapes:  # the upper teeth of a small mouth would fill it
        shapes["jawOpen"][parts.inside & ~parts.is_lower, 2] = _upper_lip_rise(fit)
    for name in names:
        if name.startswith(("jaw", "mouth")):
            _keep_behind_skin(fit, parts, shapes[name])
    if "tongueOut" in shapes:
        shapes["tongueOut"] = _tongue_out(fit, parts)
    return shapes


def _on_drawn_mouth(fit: HeadFit, parts: Parts, in_template: Array) -> Array:
    """(S, C) for a mouth that lies on the skin. Its edges part as the lips do, but never close further."""
    points = fit.head.points[parts.lining]
    spots = (fit.locate(points, np.full(len(points), is_lower)) for is_lower in (False, True))
    upper, lower = (each.blend(fit.template.triangles, in_template) for each in spots)
    half_opening = np.zeros_like(upper)
    half_opening[:, 2::3] = (upper - lower)[:, 2::3].clip(0) / 2
    return (upper + lower) / 2 + np.where(parts.is_lower[parts.lining, None], -half_opening, half_opening)


def _smallness(fit: HeadFit) -> float:
    """From 0 for a mouth of a person's proportions, to 1 for one as small as in anime."""
    return float(fade(fit.landmarks.lips.half_width / fit.landmarks.spacing, *_SMALL_MOUTH_FADE))


def _lip_means(fit: HeadFit, parts: Parts, offsets: Array) -> Array:
    """(2, C) the means of (V, C) offsets on the upper and on the lower lip."""
    lips = fit.landmarks.lips
    nearness = fade(length(fit.head.points - lips.middle) / lips.half_width, *_ON_LIPS_FADE) * fit.is_skin
    weights = np.array([nearness * ~parts.is_lower, nearness * parts.is_lower], np.float32)
    return weights @ offsets / np.maximum(weights.sum(axis=1, keepdims=True), TINY)


def _widening() -> Array:
    """(N, 3) how a small mouth also opens upwards and sideways."""
    return np.sum([gain * base.face_shape(name) for name, gain in _SMALL_MOUTH_OPENING.items()], axis=0)


def _upper_lip_rise(fit: HeadFit) -> float:
    return float(_smallness(fit) * _widening()[:, 2].max() * _scales(fit, "jawOpen")[2])


def _in_template(fit: HeadFit, name: str) -> Array:
    """(N, 3) a shape's offsets, in the avatar's size and style. Round a small mouth, the face hardly moves."""
    offsets = base.face_shape(name) * _GAINS.get(name.removesuffix("Left").removesuffix("Right"), 1)
    smallness = _smallness(fit)
    if name in {*_JAW_SHAPES, "mouthClose"}:
        offsets += smallness * _widening() * {"jawOpen": 1, "mouthClose": -1}.get(name, 0)
        lips = fit.landmarks.lips
        away = fade(length(fit.points - lips.middle) / lips.half_width, *_AWAY_FROM_SMALL_MOUTH_FADE)
        offsets *= 1 - smallness * _STILLNESS * away[:, None]
    elif name.startswith("mouth"):
        offsets *= 1 + smallness * np.array(_SMALL_MOUTH_GAINS)
    return offsets * _scales(fit, name)


def _keep_brows_to_their_pieces(fit: HeadFit, parts: Parts, shapes: dict[str, Array]) -> None:
    """Over eyes as large as in anime, brows that are pieces slide on the skin, which keeps the eyes' outline."""
    marks = fit.landmarks
    top = max(eye.upper[:, 2].max() for eye in marks.eyes)
    is_below = np.bincount(fit.head.pieces, fit.head.points[:, 2] < top, len(parts.growing)) > 0
    is_brow = parts.growing & ~is_below[fit.head.pieces]
    if is_brow.any():
        largeness = fade(marks.eyes[0].height / marks.spacing, *_LARGE_EYE_FADE)
        for name in shapes:
            if name.startswith("brow"):
                shapes[name][~is_brow] *= 1 - largeness


def _scales(fit: HeadFit, name: str) -> Array:
    """(3,) how much larger the avatar's features are than the template's, where this shape moves them."""
    own = fit.landmarks
    usual = reference().landmarks
    eyes = own.spacing / usual.spacing
    if not name.startswith(("jaw", "mouth", "cheekPuff")):
        return np.full(3, eyes)
    width = own.lips.half_width / usual.lips.half_width
    height = (own.between_eyes - own.chin)[2] / (usual.between_eyes - usual.chin)[2]
    chin = (own.lips.middle - own.chin)[2] / (usual.lips.middle - usual.chin)[2]
    # A mouth that is wide for its chin must not drop through that.
    upright = min(np.sqrt(width * height), _MOST_DROP * np.sqrt(chin * height))
    return np.array([width, upright, upright])


def _on_skin(fit: HeadFit, parts: Parts, vertices: Array, in_template: Array) -> Array:
    """(S, C) for the skin's (S,) welded vertices, from the template's (N, C)."""
    head = fit.head
    marks = fit.landmarks
    points = head.points[vertices]
    spots = fit.locate(points, parts.is_lower[vertices], ~parts.is_front[vertices])
    gaps = length(points - fit.template.at(spots)) / marks.spacing
    in_mouth = ~parts.is_front[vertices] & (length(points - marks.lips.middle) < _MOUTH_REACH * marks.spacing)
    weights = np.where(in_mouth, 1, fade(gaps, *_NEAR_TEMPLATE_FADE))
    on_head = head.share_on("head", "jaw", "neck", "leftEye", "rightEye")[vertices]
    weights *= fade(on_head, *_HEAD_WEIGHT_FADE)
    offsets = spots.blend(fit.template.triangles, in_template) * weights[:, None]

    # Nearest spots jump where the two surfaces part, so there the offsets are smoothed along the avatar's own.
    triangles = np.searchsorted(vertices, fit.skin.triangles)
    edges = np.unique(np.sort(np.column_stack([triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()])), axis=0)
    rates = np.maximum(fade(gaps, *_OFF_TEMPLATE_FADE), _LEAST_SMOOTHING)
    to_corners = np.minimum(*(length(points - corner) for corner in marks.lips.line[[0, -1]]))
    rates = np.maximum(rates, fade(to_corners / marks.lips.half_width, *_AT_CORNER_FADE))
    rates = np.maximum(rates, _INSIDE_SMOOTHING * in_mouth)
    rates[on_head == 0] = 0  # the rim of the neck must stay with the body beyond it
    return blurred(offsets.astype(np.float32), neighbours_of(edges, len(vertices)), _SMOOTHING_ROUNDS, rates)


def _keep_behind_skin(fit: HeadFit, parts: Parts, offsets: Array) -> None:
    """Each jaw's teeth draw back as far as they would come through the face, and a drawn mouth stays on it."""
    head = fit.head
    marks = fit.landmarks
    is_drawn = parts.lining & (marks.lips.kind == "piece")
    if not (parts.inside | is_drawn).any():
        return
    points = head.points + offsets
    frame = Frame.around(points[parts.inside | is_drawn], marks.lips.middle[0], _MOUTH_PIXELS)
    is_outer = parts.is_front[head.triangles].all(axis=1) & marks.skin
    depths = Picture(head, is_outer, frame, points).depth_at(points)
    through = depths + _LEAST_COVER * marks.spacing - points[:, 1]
    through[np.abs(through) > _MOST_THROUGH * marks.spacing] = 0  # the lips are open there
    was_covered = parts.inside & (head.points[:, 1] > fit.picture.depth_at(head.points) + _LEAST_COVER * marks.spacing)
    for jaw in (parts.is_lower, ~parts.is_lower):
        offsets[parts.inside & jaw, 1] += through[was_covered & jaw].max(initial=0)
    offsets[is_drawn, 1] += (through[is_drawn] - 2 * _LEAST_COVER * marks.spacing).clip(max=0) * (
        through[is_drawn] != 0
    )


def _with_jaw(fit: HeadFit, name: str, points: Array) -> Array:
    """(S, 3) the offsets of (S, 3) points that move as the template's lower teeth do."""
    teeth = np.unique(base.quads_of("helper-lower-teeth"))
    template = reference()
    scales = _scales(fit, name)
    arms = np.column_stack([template.points[teeth] - template.landmarks.lips.middle, np.ones(len(teeth))])
    motion = np.linalg.lstsq(arms, base.face_shape(name)[teeth], rcond=None)[0]
    size = fit.landmarks.spacing / template.spacing
    return ((points - fit.landmarks.lips.middle) / size @ motion[:3] + motion[3]) * scales


def _tongue_out(fit: HeadFit, parts: Parts) -> Array:
    """Its tip goes between the lips. With no tongue to be told apart, the middle of the mouth's floor does."""
    marks = fit.landmarks
    lips = marks.lips
    from_lips = (fit.head.points - lips.middle) / lips.half_width
    weights = parts.tongue.astype(float)
    if not weights.any():
        is_floor = (fit.is_skin | parts.lining | parts.inside) & parts.is_lower & ~parts.is_front
        weights = is_floor * fade(length((from_lips - _FLOOR_CENTRE) / _FLOOR_RADII), 1, 0.5)
    offsets = np.zeros_like(from_lips)
    if weights.any():
        depths = from_lips[weights > 0, 1]
        tip = from_lips[weights > 0][depths.argmin()]
        way = -tip * (0, 1, 1) * lips.half_width - (0, _TONGUE_BEYOND_LIPS * marks.spacing, 0)
        along = (from_lips[:, 1] - tip[1]) / max(np.ptp(depths), 1)
        offsets = (weights * fade(along, *_TONGUE_ROOT_FADE))[:, None] * way
    return offsets
