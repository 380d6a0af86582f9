"""What each version calls the parts of an avatar, for the readers and the writers."""

import numpy as np

HALF_TURN = np.diag([-1.0, -1.0, 1.0])
"""(3, 3) about the avatar's Z, since version 0 faces the other way."""
EYES_FROM_HEAD = (0, 0.06, 0)
"""Metres in the head's space, with Y up, for a file or an avatar that does not say."""
DEFAULT_GAZE_DEGREES = 90
DEFAULT_GAZE_OUTPUTS = {"bone": 10, "expression": 1}
"""For each kind of gaze: degrees, or a weight. The schema has no defaults for gaze; these are UniVRM's."""
OLD_FULL_WEIGHT = 100.0
"""Version 0 states a shape key's weight in per cent."""
OLD_BONES = {
    "leftThumbMetacarpal": "leftThumbProximal",
    "leftThumbProximal": "leftThumbIntermediate",
    "rightThumbMetacarpal": "rightThumbProximal",
    "rightThumbProximal": "rightThumbIntermediate",
}
"""This and the other OLD_ tables go from our name, which is mostly version 1's, to version 0's."""
OLD_PRESETS = {
    "aa": "a",
    "ih": "i",
    "ou": "u",
    "ee": "e",
    "oh": "o",
    "happy": "joy",
    "sad": "sorrow",
    "relaxed": "fun",
    "angry": "angry",
    "neutral": "neutral",
    "blink": "blink",
    "blinkLeft": "blink_l",
    "blinkRight": "blink_r",
    "lookUp": "lookup",
    "lookDown": "lookdown",
    "lookLeft": "lookleft",
    "lookRight": "lookright",
}
OLD_COLOURS = {
    "color": "_Color",
    "emissionColor": "_EmissionColor",
    "shadeColor": "_ShadeColor",
    "rimColor": "_RimColor",
    "outlineColor": "_OutlineColor",
}
OLD_TEXTURES = {
    "colour": "_MainTex",
    "shade": "_ShadeTexture",
    "normal": "_BumpMap",
    "emission": "_EmissionMap",
    "matcap": "_SphereAdd",
    "rim": "_RimTexture",
    "outline_width": "_OutlineWidthTexture",
    "uv_mask": "_UvAnimMaskTexture",
}
OLD_OUTLINES = {"none": 100, "worldCoordinates": 100, "screenCoordinates": 200}
"""In the order of version 0's numbers for them, with how much wider it states an outline."""
RANGES = {"inner": "HorizontalInner", "outer": "HorizontalOuter", "down": "VerticalDown", "up": "VerticalUp"}
"""By the field of `Gaze`: how the name of that range ends in both versions."""
OVERRIDES = {"override_mouth": "overrideMouth", "override_blink": "overrideBlink", "override_look_at": "overrideLookAt"}
"""By the field of `Expression`."""
TOON_FACTORS = {
    "shade": "shadeColorFactor",
    "shading_shift": "shadingShiftFactor",
    "toony": "shadingToonyFactor",
    "gi_equalisation": "giEqualizationFactor",
    "matcap": "matcapFactor",
    "rim": "parametricRimColorFactor",
    "rim_power": "parametricRimFresnelPowerFactor",
    "rim_lift": "parametricRimLiftFactor",
    "rim_lighting": "rimLightingMixFactor",
    "outline_width": "outlineWidthFactor",
    "outline_colour": "outlineColorFactor",
    "outline_lighting": "outlineLightingMixFactor",
    "scroll_u": "uvAnimationScrollXSpeedFactor",
    "scroll_v": "uvAnimationScrollYSpeedFactor",
    "spin": "uvAnimationRotationSpeedFactor",
}
"""By the field of `Toon`."""
TOON_TEXTURES = {
    "shade": ("shadeMultiplyTexture", "rgb"),
    "shading_shift": ("shadingShiftTexture", "r"),
    "matcap": ("matcapTexture", "rgb"),
    "rim": ("rimMultiplyTexture", "rgb"),
    "outline_width": ("outlineWidthMultiplyTexture", "g"),
    "uv_mask": ("uvAnimationMaskTexture", "b"),
}
"""By role: the field, and the channel that is read."""
_X, _Y, _Z = np.eye(3)
AXES = {"PositiveX": _X, "PositiveY": _Y, "PositiveZ": _Z, "NegativeX": -_X, "NegativeY": -_Y, "NegativeZ": -_Z}
"""(3,) each, in a node's space."""
