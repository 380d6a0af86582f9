"""CIELAB under D65, in which equal distances look about equally large. Colours are (..., 3): L, a and b."""

import numpy as np

from ....geometry.arrays import TINY, Array, dot, length, spread
from ....model.material import to_linear, to_srgb

_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
_TO_WHITE_SHARES = (_TO_XYZ / _TO_XYZ.sum(axis=1, keepdims=True)).T
_FROM_ROOTS = np.array([[0, 500, 0], [116, -500, 200], [0, 0, -200]])
_KNEE = 6 / 29
"""Below this root, a straight line takes the place of the cube root."""
_ROOT_OF_BLACK = 4 / 29
BLACK_LEVEL = 16
"""With this added to L, a shadow multiplies all three coordinates by one factor."""
_OFFSET = np.array([BLACK_LEVEL, 0, 0])

# The differences that make a `gap` of 1. Those of tints are a least one, and a share of the reference's own tint.
_SHADE_SPREAD = 0.35  # of the logarithm of the level
_SATURATION_SPREAD = (0.03, 0.35)
_HUE_SPREAD = (0.015, 0.15)
_NOISE = 2.5  # in a and b; near black, it would pass for a strong tint

_LIGHTEST_INK = 35  # L
_MOST_INK_CHROMA = 4
_DARKEST_PALE = 78  # L
_ROSY_GAP = 0.6

_CLUSTER_CENTRES = 60
_CLUSTER_GAP = 0.7
_MEMBER_GAP = 1.4


def from_linear(linear: Array) -> Array:
    shares = linear @ _TO_WHITE_SHARES
    roots = np.where(shares > _KNEE**3, np.cbrt(shares), shares / (3 * _KNEE**2) + _ROOT_OF_BLACK)
    return roots @ _FROM_ROOTS - _OFFSET


def as_linear(colours: Array) -> Array:
    """Clipped to what sRGB can show."""
    roots = (colours + _OFFSET) @ np.linalg.inv(_FROM_ROOTS)
    shares = np.where(roots > _KNEE, roots * roots * roots, 3 * _KNEE**2 * (roots - _ROOT_OF_BLACK))
    return (shares @ np.linalg.inv(_TO_WHITE_SHARES)).clip(0, 1)


def from_srgb(srgb: Array) -> Array:
    return from_linear(to_linear(srgb))


def as_srgb(colours: Array) -> Array:
    return to_srgb(as_linear(colours))


def delta_e(first: Array, second: Array) -> Array:
    """(...) the difference of CIE 1976. About 2 can just be seen."""
    return length(first - second)


def levels(colours: Array) -> Array:
    """(...) the cube root of the luminance, times 116."""
    return colours[..., 0] + BLACK_LEVEL


def tints(colours: Array) -> Array:
    """(...) hue and saturation as the angle and the size of a complex number, which light and shade leave alone."""
    return (colours[..., 1] + 1j * colours[..., 2]) / levels(colours)


def gap(colours: Array, reference: Array) -> Array:
    """(...) how unlike a (3,) reference they are as paint. Up to about 1, they pass for its shades."""
    tint = tints(reference)
    saturation = np.abs(tint)
    differences = (tints(colours) - tint) * np.exp(-1j * np.angle(tint))
    noise = _NOISE / np.minimum(levels(colours), levels(reference))
    shade = np.log(levels(colours) / levels(reference)) / _SHADE_SPREAD
    paler = differences.real / (_SATURATION_SPREAD[0] + _SATURATION_SPREAD[1] * saturation + noise)
    turned = differences.imag / (_HUE_SPREAD[0] + _HUE_SPREAD[1] * saturation + noise)
    return np.sqrt(shade**2 + paler**2 + turned**2)


def tint_gap(colours: Array, reference: Array) -> Array:
    """(...) their `gap` if they were as light as the reference."""
    scales = levels(reference) / levels(colours)
    return gap((colours + _OFFSET) * scales[..., None] - _OFFSET, reference)


def chromas(colours: Array) -> Array:
    """(...) how far they are from grey."""
    return length(colours[..., 1:])


def is_ink(colours: Array) -> Array:
    """(...) whether they are the black of pupils and of drawn lines."""
    return (colours[..., 0] < _LIGHTEST_INK) & (chromas(colours) < _MOST_INK_CHROMA)


def skin_gap(colours: Array, skin: Array) -> Array:
    """(...) their `gap`, for which the rosy shade that artists give pale skin counts as near."""
    if skin[0] < _DARKEST_PALE:
        return gap(colours, skin)
    return np.minimum(gap(colours, skin), gap(colours, from_srgb(as_srgb(skin) ** 2)) + _ROSY_GAP)


def median(colours: Array) -> Array:
    """(3,) of (N, 3). Recolouring keeps the order of shades, so it takes this colour to the result's."""
    return np.median(colours, axis=0)


def dominant(colours: Array) -> Array:
    """(3,) the median of the commonest paint among (N, 3) colours."""
    centres = colours[spread(len(colours), _CLUSTER_CENTRES)]
    counts = [np.count_nonzero(gap(colours, centre) < _CLUSTER_GAP) for centre in centres]
    colour = centres[np.argmax(counts)]
    for reach in (_CLUSTER_GAP, _MEMBER_GAP):
        colour = median(colours[gap(colours, colour) < reach])
    return colour


def share_towards(values: Array, start: Array, end: Array) -> Array:
    """(...) how far along the line from `start` to `end` (..., 3) values lie, from 0 to 1."""
    step = end - start
    return (dot(values - start, step) / np.maximum(dot(step, step), TINY)).clip(0, 1)
