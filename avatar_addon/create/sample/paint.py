"""The sample's materials and textures."""

import numpy as np

from ...geometry.arrays import Array
from ...model.material import Image, Map, Material, to_bytes
from ...model.pictures import encode_png

SKIN, HAIR, EYES, MOUTH, SHIRT, TROUSERS, SHOES = range(7)
_SIDE = 256


def sample_materials() -> tuple[Material, ...]:
    return (
        Material("Skin", roughness=0.7, maps={"colour": Map(0)}),
        Material("Hair", (0.12, 0.04, 0.02), roughness=0.6),
        Material("Eyes", roughness=0.2, maps={"colour": Map(1)}),
        Material("Mouth", (0.25, 0.02, 0.03), roughness=0.8),
        Material("Shirt", roughness=0.9, maps={"colour": Map(2)}),
        Material("Trousers", (0.03, 0.06, 0.15), roughness=0.9),
        Material("Shoes", (0.85, 0.85, 0.8), roughness=0.6),
    )


def sample_images() -> tuple[Image, ...]:
    v, u = (np.mgrid[:_SIDE, :_SIDE][..., None] + 0.5) / _SIDE

    def mix(a: Array | tuple[float, ...], b: tuple[float, ...], share: Array) -> Array:
        return np.array(a) + (np.array(b) - a) * share.clip(0, 1)

    blush = np.exp(-(((np.abs(u - 0.5) - 0.1) / 0.035) ** 2) - ((v - 0.37) / 0.06) ** 2)
    skin = mix((0.9, 0.69, 0.55), (0.92, 0.55, 0.5), blush)
    iris = mix((0.03, 0.03, 0.04), (0.15, 0.5, 0.4), (v - 0.05) * 80) * (1 + 0.12 * np.sin(u * 40 * np.pi))
    eyes = mix(iris, (0.97, 0.97, 0.97), (v - 0.2) * 80)
    shirt = mix((0.95, 0.42, 0.2), (1.0, 0.93, 0.8), (np.sin(v * 14 * np.pi) - 0.6) * 8)
    pictures = {"Skin": skin, "Eyes": eyes, "Shirt": shirt}
    return tuple(
        Image(name, encode_png(to_bytes(np.dstack([rgb, np.ones_like(u)]))), "image/png", (_SIDE, _SIDE))
        for name, rgb in pictures.items()
    )
