"""What each version calls the parts of an avatar, for the readers and the writers."""

import numpy as np

from ...humanoid.roles import SIDES

HALF_TURN = np.diag([-1.0, -1.0, 1.0])
"""Version 0 faces the other way."""
OLD_BONES = {
    side + new: side + old
    for side in SIDES
    for new, old in (("ThumbMetacarpal", "ThumbProximal"), ("ThumbProximal", "ThumbIntermediate"))
}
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
OVERRIDES = {"override_mouth": "overrideMouth", "override_blink": "overrideBlink", "override_look_at": "overrideLookAt"}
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
TOON_TEXTURES = {
    "shade": ("shadeMultiplyTexture", "rgb"),
    "shading_shift": ("shadingShiftTexture", "r"),
    "matcap": ("matcapTexture", "rgb"),
    "rim": ("rimMultiplyTexture", "rgb"),
    "outline_width": ("outlineWidthMultiplyTexture", "g"),
    "uv_mask": ("uvAnimationMaskTexture", "b"),
}
"""By role: the field, and the channel that is read."""
AXES = {
    sign + axis: scale * np.eye(3)["XYZ".index(axis)]
    for sign, scale in (("Positive", 1), ("Negative", -1))
    for axis in "XYZ"
}
