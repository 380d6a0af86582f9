"""Move all shades of one paint to another colour, and keep their detail.

The reference colour goes exactly to the wanted one. Other shades keep about their difference from it in L, which is how
large it looks, and a part of their difference in tint. One shift serves a whole region, in every material, so what met
evenly at a seam still does.
"""

from dataclasses import dataclass

import numpy as np

from ....geometry.arrays import Array
from . import lab
from .parameters import Region

_WHITE = 100
_LEAST_HEADROOM = 2
_LEAST_LIGHTNESS = 1
_GREY_TINT = 0.05
"""A tint that is much weaker than this has no hue to speak of."""
_SAME_HUE_DEGREES = 45
_DARKENED_CONTRAST = 0.7
"""Differences in L shrink by this power of how much a colour is darkened; at 1 they would be those of a shadow."""


@dataclass(frozen=True)
class _Manner:
    hues: float
    """How much stays of the differences in tint."""
    blackness: float
    """From 0 to 1: how far up to the reference the shades reach that stay dark when it is lightened, as lashes must."""
    lightened_contrast: float
    """Differences in L shrink by this power of how much it is lightened."""
    highlights: float = 1.0
    """The share of the room between the new colour and white that lighter shades may take."""


_MANNERS = {
    Region.SKIN: _Manner(hues=0.7, blackness=0.55, lightened_contrast=0.35, highlights=0.7),
    Region.LIPS: _Manner(hues=0.3, blackness=0.8, lightened_contrast=0.2, highlights=0.7),
    Region.IRIS: _Manner(hues=0.2, blackness=1, lightened_contrast=0, highlights=0.6),
}
_USUAL_MANNER = _Manner(hues=0.3, blackness=0, lightened_contrast=0)


@dataclass(frozen=True)
class Shift:
    region: Region
    old: Array
    """(3,) CIELAB."""
    new: Array

    def __call__(self, srgb: Array) -> Array:
        """(N, 3) from (N, 3)."""
        colours = lab.from_srgb(srgb)
        manner = _MANNERS.get(self.region, _USUAL_MANNER)
        lightness = self._lightness(colours[:, 0].clip(0), manner)
        tints = lab.tints(self.new) + manner.hues * self._turn() * (lab.tints(colours) - lab.tints(self.old))
        # Black has no tint, though its level is not 0.
        depth = np.sqrt(np.minimum(lightness / max(self.new[0], _LEAST_LIGHTNESS), 1)) if manner.blackness else 1
        chroma = tints * depth * (lightness + lab.BLACK_LEVEL)
        return lab.as_srgb(np.column_stack([lightness, chroma.real, chroma.imag]))

    def for_shade(self, linear: Array) -> Array:
        """A toon's (3,) factor for its shade. One in the old colour's hue turns to the new one's; any other stays."""
        shade = lab.from_linear(linear)
        tint = lab.tints(shade)
        if np.abs(np.angle(tint * np.conj(lab.tints(self.old)), deg=True)) > _SAME_HUE_DEGREES:
            return linear
        chroma = tint * self._turn() * lab.levels(shade)
        return lab.as_linear(np.array([shade[0], chroma.real, chroma.imag]))

    @property
    def _ratio(self) -> float:
        return float(lab.levels(self.new) / lab.levels(self.old))

    def _turn(self) -> complex:
        """The factor on differences in tint. It turns them with the hue, and shrinks them with the saturation.

        Lightening shrinks them too, or the grey sheen on dark skin would be a grey stain on light skin.
        """
        old = lab.tints(self.old)
        new = lab.tints(self.new)
        factor = (new * np.conj(old) + _GREY_TINT**2) / (np.abs(old) ** 2 + _GREY_TINT**2)
        return complex(factor / max(1, np.abs(factor)) / np.sqrt(max(1, self._ratio)))

    def _lightness(self, lightness: Array, manner: _Manner) -> Array:
        old = self.old[0]
        new = self.new[0]
        ratio = self._ratio
        slope = ratio**-manner.lightened_contrast if ratio > 1 else ratio**_DARKENED_CONTRAST
        above = slope * np.maximum(lightness - old, 0)
        below = slope * np.maximum(old - lightness, 0)
        headroom = max(manner.highlights * (_WHITE - new), _LEAST_HEADROOM)
        shifted = (new - below + headroom * np.tanh(above / headroom)).clip(0)
        if manner.blackness * old > _LEAST_LIGHTNESS and ratio > 1:
            darkness = 1 - np.minimum(lightness / (manner.blackness * old), 1)
            shifted -= darkness**2 * max(new - slope * old, 0)
        return shifted
