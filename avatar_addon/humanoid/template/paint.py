"""How the colours in a picture of a face stand to its skin's. They are in sRGB, from 0 to 1."""

import numpy as np

from ...geometry.arrays import TINY, Array, length
from ...model.material import to_srgb
from .head import Picture

_WHITE_SATURATION = 0.45  # of the skin's
_LEAST_SKIN_SATURATION = 0.08
_DARKEST_WHITE = 0.6  # of the skin's brightness
_DARK = 0.45  # likewise
_LIGHTER_THAN_SKIN = 0.15
_UNLIKE_SKIN = 0.16
_LIKE_HAIR = 0.1


class Paint:
    """(H, W) masks."""

    def __init__(self, picture: Picture, skin: Array) -> None:
        """`skin` is a (T,) mask."""
        srgb = to_srgb(picture.colours)
        is_drawn = picture.triangles >= 0
        side = picture.frame.side
        on_skin = picture.shows(skin)
        cheeks = np.s_[side // 4 : side // 2, side // 3 : 2 * side // 3]
        crown = np.s_[4 * side // 5 :, :]
        usual = _median(srgb[cheeks][on_skin[cheeks]])
        brightness = srgb.max(axis=2)
        saturation = np.ptp(srgb, axis=2) / np.maximum(brightness, TINY)
        usual_saturation = np.ptp(usual) / max(float(usual.max()), TINY)
        is_paler = (saturation < _WHITE_SATURATION * usual_saturation) & (usual_saturation > _LEAST_SKIN_SATURATION)
        is_lighter = srgb.min(axis=2) > usual.max() + _LIGHTER_THAN_SKIN
        shades = (srgb @ usual / max(float(usual @ usual), TINY))[..., None] * usual
        is_of_other_hue = length(srgb - shades) > _UNLIKE_SKIN

        self.is_white = (is_paler & (brightness > _DARKEST_WHITE * usual.max())) | is_lighter
        self.is_dark = (brightness < _DARK * usual.max()) & is_drawn
        self.is_other = (is_of_other_hue | is_paler | is_lighter | self.is_dark) & is_drawn
        """Anything but a shade of the skin."""
        self.is_like_hair = length(srgb - _median(srgb[crown][on_skin[crown]])) < _LIKE_HAIR


def _median(colours: Array) -> Array:
    """(3,) of (N, 3); white if there are none."""
    return np.median(colours, axis=0) if len(colours) else np.ones(3)
