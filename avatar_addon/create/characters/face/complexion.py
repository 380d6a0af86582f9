"""The skin's colour and relief, painted in layers.

Colours are sRGB, and a `_TINT` multiplies what is under it. Places and lengths are `chart`'s millimetres, and the
values are matters of taste. A pair that ends in `_FADE` says where an effect is absent, and where it is full.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....geometry import raster
from ....geometry.arrays import Array, dot
from ....geometry.signals import fade
from ....geometry.smoothing import blurred, neighbours_of
from ....humanoid.template.base import Shape, mask
from ....humanoid.template.skull import Skull
from ....model.material import Image
from ....model.mesh import Mesh
from ..painting import Canvas, Textures, bell, noise
from ..recipe import CharacterRecipe
from . import beard, chart, lines

_BY_FEMININITY = {  # a slider's value for a masculine character, and what it gains for a feminine one
    "EyebrowSize": (0.75, -0.45),
    "LipPinkness": (0.2, 0.5),
    "RosyComplexion": (0.5, 0.0),
    "Freckles": (0.0, 0.0),
    "FacialHairThickness": (0.0, 0.0),
}

_BLOOD_TINT = (1.0, 0.97, 0.945)  # light that has passed under the skin, which a viewer's shading lacks
_SHADOW_FADE = (0.03, 0.85)
_SHADOW_TINT = (0.72, 0.68, 0.67)
_TOON_SHADOW_FADE = (0.4, 0.7)
_TOON_SHADOW_TINT = (0.92, 0.86, 0.85)
_CREASE_BLUR_ROUNDS = 5
_CREASE_DEPTH_FADE_M = (0.0002, 0.0028)
_CREASE_TINT = (0.9, 0.85, 0.83)
_EAR_TINT = (1.0, 0.92, 0.91)
_NAIL_OPACITY = 0.5
_NAIL_COLOUR = (0.93, 0.76, 0.72)
_MOUTH_COLOURS = (0.36, 0.13, 0.14), (0.07, 0.02, 0.025)  # behind the lips, and deep inside
_MOUTH_DEPTH_FADE = (-22, -8)
_HEAD_ABOVE = -175
_FRONT_FADE = (62, 45)  # decals keep off the back of the head


class _Zone(NamedTuple):
    """A soft patch of colour on the left half."""

    centre: tuple[float, float, float]
    radii: tuple[float, float, float]
    tint: tuple[float, float, float] = (1, 1, 1)

    def share(self, *coordinates: Array) -> Array:
        """(N,) from 0 to 1, at (N,) places aside, backwards and up."""
        axes = zip(coordinates, self.centre, self.radii, strict=True)
        return np.exp(-sum(np.square((values - centre) / radius) for values, centre, radius in axes))


_FLUSH = (
    _Zone((42, -8, -33), (21, 30, 17), (1.01, 0.85, 0.86)),  # cheek
    _Zone((0, -38, -37), (17, 17, 12), (1.0, 0.88, 0.88)),  # nose
    _Zone((0, -24, -96), (16, 20, 11), (1.0, 0.94, 0.94)),  # chin
)
_MODELLING = (
    _Zone((0, -24, 38), (38, 30, 22), (1.035, 1.045, 1.04)),  # forehead
    _Zone((0, -33, -17), (4.5, 14, 17), (1.05, 1.06, 1.06)),  # the ridge of the nose
    _Zone((38, -13, -19), (16, 16, 7), (1.04, 1.05, 1.05)),  # cheekbone
    _Zone((14, -16, 1), (6, 14, 10), (0.92, 0.89, 0.9)),  # the inner corner of the eye
    _Zone((26, -14, -9), (12, 12, 4), (0.96, 0.94, 0.95)),  # under it
    _Zone((31, -15, 6.5), (15, 12, 4.2), (0.9, 0.86, 0.86)),  # the upper lid
    _Zone((56, 18, -52), (13, 26, 13), (0.94, 0.92, 0.92)),  # under the cheekbone
    _Zone((0, -25, -81), (14, 12, 3.5), (0.9, 0.87, 0.87)),  # under the lip
    _Zone((24, -21, -64.5), (3, 8, 2.2), (0.74, 0.66, 0.66)),  # the corner of the mouth
    _Zone((8.5, -27, -39.5), (4, 5.5, 3), (0.5, 0.38, 0.37)),  # nostril
)
_UPPER_LID = _Zone((30, -13, 5), (24, 16, 10))
"""It takes no shadow from its fold, since a blink brings it into the light."""
_EYE_SHADOW = _Zone((37, -13, 5), (11, 12, 4.5), (0.87, 0.81, 0.82))
_TOON_NOSE = _Zone((0, -35, -42), (8, 10, 3.4), (0.7, 0.56, 0.54))
_TOON_NOSE_SIDE = _Zone((9, -27, -28), (4, 12, 13), (0.93, 0.87, 0.86))
_TOON_NOSE_TIP = _Zone((0, -40, -33), (4, 10, 6), (1.08, 1.1, 1.1))
_UNDER_JAW = _Zone((0, 20, -112), (75, 60, 26))
"""The viewer's own shading is enough there, and more would look like dirt."""
_UNDER_JAW_LIGHTENING = 0.3
_JAW_LINE = (-10, 15, 45, 70), (-104, -97, -80, -50)  # y, and z
_TOON_NECK_SHADE = (0, 3, 48, 60), (0, 1, 1, 0)  # below that line, and opacities
_TOON_NECK_TINT = (0.84, 0.78, 0.78)
_OUTLINE_PIXELS = 128
_FEATURES = _Zone((0, 5, -15), (100, 90, 72))
_THROAT = _Zone((0, 45, -160), (90, 80, 42))
_OUTLINE_FADE = (0.4, 0.2)  # by the share of either zone
_FLUSH_RANGE = (0.3, 1.3)  # at the ends of the slider

_MOTTLING = ((17, (0.012, 0.028, 0.03)), (4.5, (0.012, 0.02, 0.022)))  # the size of a cell, and the contrast
_MOTTLING_GAIN_WITH_AGE = 1.2
_PORE_CELL = 0.75
_PORE_NOISE_FADE = (0.2, 0.8)
_PORE_DEPTH = (0.035, 0.075)  # of the young and of the old
_PORE_TINT = (0.975, 0.96, 0.955)
_FRECKLE_CELL = 1.5
_FRECKLE_NOISE_FADE = (0.35, 0.8)
_FRECKLED = _Zone((18, -22, -24), (36, 36, 19), (0.8, 0.7, 0.6))
_AGE_SPOT_CELL = 4.2
_AGE_SPOT_NOISE_FADE = (0.62, 0.9)
_AGE_SPOT_TINT = (0.88, 0.83, 0.76)
_WRINKLE_DEPTH = 0.34
_FOLD_DEPTH = 1.1
_WRINKLE_TINT = (0.87, 0.82, 0.8)
_FOLD_TINT = (0.87, 0.82, 0.81)
_CREPE_CELLS = (3.5, 3.5, 1.1)
_CREPE_DEPTH = 0.09

_LIP_TINTS = (0.89, 0.78, 0.8), (0.88, 0.58, 0.67)  # at the ends of the slider
_LIP_MASK_FADE = (0.05, 0.95)
_LIP_LINE_CELLS = (0.8, 6, 6)
_LIP_LINE_DEPTH = 0.06
_LIP_LINE_TINT = (0.94, 0.9, 0.9)
_LIPS_MEET_Z = -64.8
_LIP_SEAM_WIDTH = 0.9
_LIP_SEAM_TINT = (0.62, 0.52, 0.52)
_LIP_SHEEN = _Zone((0, -32, -70.5), (11, 10, 2.4), (1.05, 1.07, 1.07))
_TOON_LIP_SEAM_WIDTH = 2.2
_TOON_LIP_OPACITY = 0.42

_LID_X = (15.5, 19.6, 25.5, 31, 36, 39, 42, 45)
_UPPER_LID_Z = (-2.6, -0.6, 2.1, 2.7, 2.2, 1.4, -0.6, -0.6)
_LOWER_LID_Z = (-2.8, -3.8, -4.9, -5.2, -4.7, -3.8, -1.8, -0.8)
_LID_ENDS = (14.5, 19, 41, 45.5), (0, 1, 1, 0)
_LINER_WIDTHS = (0.9, 1.5)  # masculine and feminine
_LINER_COLOUR = (0.1, 0.06, 0.055)
_LOWER_LINER_WIDTH = 0.9
_LOWER_LINER_TINT = (0.74, 0.62, 0.62)
_SOCKET = _Zone((29, 0, -2), (15, 10, 8), (0.6, 0.35, 0.35))

_BROW_HAIR_SHADE = 0.75  # a brow is the darker of these shades of the hair and of the skin
_BROW_SKIN_SHADE = 0.42
_BROW_UNDERCOAT = 0.58
_BROW_HAIR_OPACITY = 0.85

_STUBBLE_CELL = (0.55, 0.55, 1.1)
_STUBBLE_CONTRAST = 0.75
_STUBBLE_MOST_OPACITY = 0.92
_STUBBLE_SHADE = 0.9
_SHAVEN_TINT = (0.96, 0.965, 0.975)

_HAIRLINE_CELLS = (0.8, 5, 5)
_HAIRLINE_UNEVENNESS_M = 0.002
_HAIRLINE_FADE_M = (-0.005, 0.007)
_TOON_HAIRLINE_FADE_M = (0, 0.001)
_SCALP_SHADE = 0.8
_TOON_SCALP_SHADE = 0.94
_SCALP_CELLS = (0.9, 1.6, 4)
_SCALP_CONTRAST = 0.18


def skin_textures(
    recipe: CharacterRecipe, shape: Shape, skin: Mesh, mask_uvs: Array, shadows: Array, side: int, *, has_hair: bool
) -> Textures:
    """For a mesh with the base's points, its (C, 2) UVs in the base's masks and (V,) shadows. `side` is in pixels."""
    canvas = Canvas(skin, side, recipe.srgb("skin") * _BLOOD_TINT)
    uvs = canvas.from_corners(mask_uvs)

    def masked(name: str) -> Array:
        return raster.sample(mask(name), uvs) / np.float32(255)

    canvas.tint(masked("ears"), _EAR_TINT)
    canvas.paint(_NAIL_OPACITY * masked("fingernails"), _NAIL_COLOUR)
    face = _Face(canvas, recipe)
    x, y, z = chart.places().T
    off_lids = 1 - _UPPER_LID.share(np.abs(x), y, z)
    on_lips = fade(masked("lips")[face.texels], *_LIP_MASK_FADE)
    face.paint_flush_and_freckles()
    if recipe.is_toon:
        for zone in (_TOON_NOSE, _TOON_NOSE_SIDE, _TOON_NOSE_TIP):
            face.paint_zone(zone)
        face.paint_shade_of_chin()
        face.paint_lips(on_lips, _TOON_LIP_OPACITY)
    else:
        canvas.tint(canvas.interpolated(off_lids * _creases(shape, skin)), _CREASE_TINT)
        face.paint_modelling()
        face.paint_grain()
        face.paint_lips(on_lips)
    if recipe.oldness and not recipe.is_toon:
        face.paint_wrinkles()
    face.paint_lids()
    face.paint_brows()
    face.paint_stubble(on_lips)
    if has_hair:
        face.paint_scalp(Skull.of(shape))
    shadow_fade, shadow_tint = (
        (_TOON_SHADOW_FADE, _TOON_SHADOW_TINT) if recipe.is_toon else (_SHADOW_FADE, _SHADOW_TINT)
    )
    off_jaw = 1 - _UNDER_JAW_LIGHTENING * _UNDER_JAW.share(np.abs(x), y, z)
    canvas.tint(fade(canvas.interpolated(off_lids * off_jaw * shadows), *shadow_fade), shadow_tint)
    face.paint_mouth(masked("inside-mouth")[face.texels])
    textures = canvas.textures(has_relief=not recipe.is_toon)
    return replace(textures, outline=_outline_widths(skin)) if recipe.is_toon else textures


def _outline_widths(skin: Mesh) -> Image:
    """Black over the features and the throat, where an outline would come through in scraps."""
    canvas = Canvas(skin, _OUTLINE_PIXELS, np.zeros(3))
    x, y, z = chart.places().T
    shares = np.maximum(_FEATURES.share(np.abs(x), y, z), _THROAT.share(np.abs(x), y, z))
    canvas.paint(canvas.interpolated(fade(shares, *_OUTLINE_FADE)), (1, 1, 1))
    return replace(canvas.textures(has_relief=False).colour, srgb=False)


def _creases(shape: Shape, skin: Mesh) -> Array:
    """(V,) from 0 to 1, by how far smoothing lifts each vertex."""
    normals = shape.body.vertex_normals
    smoothed = blurred(skin.positions, neighbours_of(skin.polygons.edges, len(normals)), _CREASE_BLUR_ROUNDS)
    return fade(dot(smoothed - skin.positions, normals), *_CREASE_DEPTH_FADE_M)


class _Face:
    """The N texels of the head and the neck."""

    def __init__(self, canvas: Canvas, recipe: CharacterRecipe) -> None:
        self.canvas = canvas
        self.recipe = recipe
        self.femininity = 1 - recipe.gender
        self.sliders = {name: usual + gain * self.femininity for name, (usual, gain) in _BY_FEMININITY.items()}
        self.sliders |= recipe.sliders
        places = canvas.interpolated(chart.places())
        self.texels = np.flatnonzero(places[:, 2] > _HEAD_ABOVE)
        self.places = places[self.texels]
        x, self.y, self.z = np.ascontiguousarray(self.places.T)
        self.aside = np.abs(x)
        self.in_front = fade(self.y, *_FRONT_FADE)

    def _paint(self, opacity: Array, colour: Array | tuple[float, ...]) -> None:
        self.canvas.paint(opacity, colour, self.texels)

    def _tint(self, opacity: Array, factor: Array | tuple[float, ...]) -> None:
        self.canvas.tint(opacity, factor, self.texels)

    def _carve(self, depths: Array) -> None:
        self.canvas.heights[self.texels] -= depths / chart.MM_PER_M

    def paint_zone(self, zone: _Zone, opacity: Array | float = 1.0) -> None:
        self._tint(opacity * zone.share(self.aside, self.y, self.z), zone.tint)

    def paint_flush_and_freckles(self) -> None:
        for zone in _FLUSH:
            self.paint_zone(zone, float(np.interp(self.sliders["RosyComplexion"], (0, 1), _FLUSH_RANGE)))
        if self.sliders["Freckles"]:
            spots = fade(noise(self.places, _FRECKLE_CELL), *_FRECKLE_NOISE_FADE)
            self.paint_zone(_FRECKLED, self.sliders["Freckles"] * spots)

    def paint_shade_of_chin(self) -> None:
        """For a toon, whose flat shading would not part the chin from the neck."""
        self._tint(np.interp(np.interp(self.y, *_JAW_LINE) - self.z, *_TOON_NECK_SHADE), _TOON_NECK_TINT)

    def paint_modelling(self) -> None:
        for zone in _MODELLING:
            self.paint_zone(zone)
        self.paint_zone(_EYE_SHADOW, self.femininity)
        self.paint_zone(_SOCKET)

    def paint_grain(self) -> None:
        """Blotches, pores, and the spots and the crepe of age."""
        oldness = self.recipe.oldness
        factors = np.ones_like(self.places)
        for cell, contrast in _MOTTLING:
            factors += (
                noise(self.places, cell)[:, None]
                * np.array(contrast, np.float32)
                * (1 + _MOTTLING_GAIN_WITH_AGE * oldness)
            )
        self.canvas.colours[self.texels] *= factors
        pores = self.in_front * fade(noise(self.places, _PORE_CELL), *_PORE_NOISE_FADE)
        self._tint(pores, _PORE_TINT)
        self._carve(np.interp(oldness, (0, 1), _PORE_DEPTH) * pores)
        if oldness:
            self._tint(oldness * fade(noise(self.places, _AGE_SPOT_CELL), *_AGE_SPOT_NOISE_FADE), _AGE_SPOT_TINT)
            self._carve(oldness * _CREPE_DEPTH * self.in_front * noise(self.places, _CREPE_CELLS))

    def paint_wrinkles(self) -> None:
        for are_folds, depth, tint in ((False, _WRINKLE_DEPTH, _WRINKLE_TINT), (True, _FOLD_DEPTH, _FOLD_TINT)):
            decal = lines.wrinkles(self.recipe.oldness, are_folds=are_folds)
            grooves = self.in_front * chart.projected(decal, self.places)
            self._tint(grooves, tint)
            self._carve(depth * grooves)

    def paint_lips(self, on_lips: Array, opacity: float = 1.0) -> None:
        pale, pink = np.array(_LIP_TINTS)
        self._tint(opacity * on_lips, pale + self.sliders["LipPinkness"] * (pink - pale))
        seam_width = _TOON_LIP_SEAM_WIDTH if self.recipe.is_toon else _LIP_SEAM_WIDTH
        self._tint(on_lips * bell(self.z - _LIPS_MEET_Z, seam_width), _LIP_SEAM_TINT)
        self.paint_zone(_LIP_SHEEN, opacity * on_lips)
        grooves = opacity**2 * on_lips * noise(self.places, _LIP_LINE_CELLS)
        self._tint(grooves, _LIP_LINE_TINT)
        self._carve(_LIP_LINE_DEPTH * grooves)

    def paint_lids(self) -> None:
        along = self.in_front * np.interp(self.aside, *_LID_ENDS)
        above = self.z - np.interp(self.aside, _LID_X, _UPPER_LID_Z)
        below = self.z - np.interp(self.aside, _LID_X, _LOWER_LID_Z)
        self._tint(along * bell(below, _LOWER_LINER_WIDTH), _LOWER_LINER_TINT)
        self._paint(along * bell(above, np.interp(self.femininity, (0, 1), _LINER_WIDTHS)), _LINER_COLOUR)

    def paint_brows(self) -> None:
        recipe = self.recipe
        size = self.sliders["EyebrowSize"]
        hair = _BROW_HAIR_SHADE * recipe.srgb("hair_colour")
        colour = hair * min(1, _BROW_SKIN_SHADE * recipe.srgb("skin").mean() / max(hair.mean(), 1 / 255))
        outline = self.in_front * lines.brow_outline(self.places, size, self.femininity, is_sharp=recipe.is_toon)
        if recipe.is_toon:
            self._paint(outline, colour)
            return
        self._paint(_BROW_UNDERCOAT * outline, colour)
        hairs = self.in_front * chart.projected(lines.brow_hairs(size, self.femininity), self.places)
        self._paint(_BROW_HAIR_OPACITY * hairs, colour)

    def paint_stubble(self, on_lips: Array) -> None:
        recipe = self.recipe
        growing = beard.region(self.places, "full") * (1 - on_lips)
        density = growing * self.sliders["FacialHairThickness"]
        if recipe.beard != "none":
            under_beard = beard.region(self.places, recipe.beard) * (1 - on_lips)
            density = np.maximum(density, beard.PAINTED_DENSITY[recipe.beard] * under_beard)
        if not recipe.is_toon:
            self._tint(recipe.gender * growing, _SHAVEN_TINT)
            rows = np.flatnonzero(density)
            density[rows] *= 1 + _STUBBLE_CONTRAST * (1 - density[rows]) * 2 * noise(self.places[rows], _STUBBLE_CELL)
        self._paint(density.clip(0, _STUBBLE_MOST_OPACITY), _STUBBLE_SHADE * recipe.srgb("hair_colour"))

    def paint_scalp(self, skull: Skull) -> None:
        inside = skull.inside_hairline(self.canvas.points[self.texels])
        colour = self.recipe.srgb("hair_colour")
        if self.recipe.is_toon:
            self._paint(fade(inside, *_TOON_HAIRLINE_FADE_M), _TOON_SCALP_SHADE * colour)
            return
        near = np.flatnonzero(inside > _HAIRLINE_FADE_M[0] - _HAIRLINE_UNEVENNESS_M)
        places = self.places[near]
        texels = self.texels[near]
        on_scalp = fade(inside[near] + _HAIRLINE_UNEVENNESS_M * noise(places, _HAIRLINE_CELLS), *_HAIRLINE_FADE_M)
        self.canvas.paint(on_scalp, _SCALP_SHADE * colour, texels)
        strands = on_scalp * noise(places, _SCALP_CELLS)
        self.canvas.colours[texels] *= 1 + _SCALP_CONTRAST * strands[:, None]

    def paint_mouth(self, in_mouth: Array) -> None:
        near, deep = _MOUTH_COLOURS
        self._paint(in_mouth, near)
        self._paint(in_mouth * fade(self.y, *_MOUTH_DEPTH_FADE), deep)
