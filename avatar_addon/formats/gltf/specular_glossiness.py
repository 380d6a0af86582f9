"""KHR_materials_pbrSpecularGlossiness as metal and roughness.

A dielectric reflects 4% and shows its base colour diffusely, and a metal reflects its base colour. So the brightness of
the diffuse and specular colours gives a quadratic equation for the metalness, and the base colour follows from that.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...core.report import Report
from ...geometry.arrays import Array
from ...model import pictures
from ...model.components.component import vector
from ...model.material import BYTES_TO_LINEAR, Image, Map, Material, to_bytes, to_srgb
from .entries import Entry
from .material_terms import FULL_SPECULAR

_DIELECTRIC = 0.04
"""The part of the light that it reflects head on."""
_BRIGHTNESS_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
"""Of the squares of red, green and blue."""
_LEAST_DIVISOR = 1e-6
_ROWS_AT_ONCE = 64
_WHITE = np.full((1, 1, 4), 255, np.uint8)


def converted(
    material: Material,
    glossy: Entry,
    specular_map: Map | None,
    images: list[Image],
    add_image: Callable[[str, Array, bool], int],
    report: Report,
) -> Material:
    """`material` has the diffuse colour and map. `add_image` takes a name, pixels and whether they are sRGB."""
    specular = np.array(glossy.numbers("specularFactor", 1, 1, 1)).clip(0, 1)
    glossiness = glossy.number("glossinessFactor", 1)
    diffuse_map = material.maps.get("colour")
    material = replace(material, roughness=1 - glossiness)
    if specular.max() <= _DIELECTRIC:  # no texel is metal
        material = replace(material, specular=FULL_SPECULAR * float(specular.max()) / _DIELECTRIC)
        if not specular_map:
            return material
    if not diffuse_map and not specular_map:
        colour, metallic = _colour_and_metal(np.array(material.colour), specular)
        return replace(material, colour=vector(colour), metallic=float(metallic))

    def painted(diffuse_pixels: Array, specular_pixels: Array) -> tuple[Array, Array]:
        return _painted(diffuse_pixels, specular_pixels, np.array(material.colour), specular, glossiness)

    diffuse_pixels = pictures.decode(images[diffuse_map.image]) if diffuse_map else _WHITE
    specular_pixels = pictures.decode(images[specular_map.image]) if specular_map else _WHITE
    if diffuse_map and specular_map and not _lie_alike(diffuse_map, specular_map):
        report.warn(f'The diffuse and specular maps of "{material.name}" lie differently, so its metal is approximate.')
        colours, _ = painted(diffuse_pixels, pictures.resized(specular_pixels, 1, 1))
        _, surface = painted(pictures.resized(diffuse_pixels, 1, 1), specular_pixels)
    else:
        colours, surface = painted(diffuse_pixels, specular_pixels)

    maps = dict(material.maps)
    colour_placement = diffuse_map or specular_map or Map(0)
    colour_image = add_image(f"{material.name} colour", colours, True)
    maps["colour"] = replace(colour_placement, image=colour_image, channel="rgb")
    if "alpha" in maps:
        maps["alpha"] = replace(maps["alpha"], image=colour_image)
    surface_placement = specular_map or colour_placement
    surface_image = add_image(f"{material.name} surface", surface, False)
    maps["roughness"] = replace(surface_placement, image=surface_image, channel="g")
    maps["metallic"] = replace(surface_placement, image=surface_image, channel="b")
    return replace(material, colour=(1.0, 1.0, 1.0), metallic=1.0, roughness=1.0, maps=maps)


def _lie_alike(first: Map, second: Map) -> bool:
    return replace(first, image=second.image, nearest=second.nearest) == second


def _painted(
    diffuse_pixels: Array, specular_pixels: Array, diffuse: Array, specular: Array, glossiness: float
) -> tuple[Array, Array]:
    """From two images of any size and their (3,) factors, two (H, W, 4) images of the larger size.

    The first has the base colour and the diffuse alpha. The second has roughness in green and metalness in blue.
    """
    height, width = np.maximum(diffuse_pixels.shape[:2], specular_pixels.shape[:2]).tolist()
    colours = pictures.resized(diffuse_pixels, width, height)
    surface = pictures.resized(specular_pixels, width, height)
    for top in range(0, height, _ROWS_AT_ONCE):
        colour_rows = colours[top : top + _ROWS_AT_ONCE]
        surface_rows = surface[top : top + _ROWS_AT_ONCE]
        colour, metallic = _colour_and_metal(
            BYTES_TO_LINEAR[colour_rows[..., :3]] * diffuse.astype(np.float32),
            BYTES_TO_LINEAR[surface_rows[..., :3]] * specular.astype(np.float32),
        )
        roughness = 1 - glossiness * (surface_rows[..., 3] / 255)
        colour_rows[..., :3] = to_bytes(to_srgb(colour))
        surface_rows[:] = 255
        surface_rows[..., 1] = to_bytes(roughness)
        surface_rows[..., 2] = to_bytes(metallic)
    return colours, surface


def _colour_and_metal(diffuse: Array, specular: Array) -> tuple[Array, Array]:
    """The (..., 3) base colour and the (...) metalness, from (..., 3) linear colours."""
    scattered = diffuse * (1 - specular.max(axis=-1, keepdims=True)) / (1 - _DIELECTRIC)
    reflected = np.maximum(_brightness(specular), _DIELECTRIC)
    linear_term = _brightness(scattered) + reflected - 2 * _DIELECTRIC
    discriminant = linear_term**2 + 4 * _DIELECTRIC * (reflected - _DIELECTRIC)
    root = (np.sqrt(discriminant) - linear_term) / (2 * _DIELECTRIC)
    is_dielectric = reflected <= _DIELECTRIC + _LEAST_DIVISOR
    metallic = np.where(is_dielectric, 0, np.clip(root, 0, 1))[..., None]

    from_diffuse = scattered / np.maximum(1 - metallic, _LEAST_DIVISOR)
    from_specular = (specular - _DIELECTRIC * (1 - metallic)) / np.maximum(metallic, _LEAST_DIVISOR)
    colour = from_diffuse * (1 - metallic**2) + from_specular * metallic**2
    return colour.clip(0, 1), metallic[..., 0]


def _brightness(colours: Array) -> Array:
    """(...) as the eye sees (..., 3) linear colours."""
    return np.asarray(np.sqrt(colours**2 @ _BRIGHTNESS_WEIGHTS))
