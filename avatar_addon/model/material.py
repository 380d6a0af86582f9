"""Materials as glTF has them: factors, each multiplied by an optional map."""

import re
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ..geometry.arrays import Array

MAP_ROLES = ("colour", "alpha", "normal", "metallic", "roughness", "emission", "specular", "occlusion")
TOON_ROLES = ("shade", "shading_shift", "rim", "matcap", "outline_width", "uv_mask")
"""Only toon materials have them. The matcap lies on the view, not on UVs."""
COLOUR_ROLES = ("colour", "emission", "shade", "rim", "matcap")
"""Their images are in sRGB; the other roles' hold numbers."""
CHANNELS = ("rgb", "r", "g", "b", "a")
WRAPS = ("repeat", "extend", "clip", "mirror")
ALPHA_MODES = ("opaque", "blend", "mask")
EXTENSIONS = {"image/png": ".png", "image/jpeg": ".jpg", "image/webp": ".webp", "image/avif": ".avif"}


@dataclass(frozen=True, eq=False)
class Image:
    name: str
    data: bytes
    """A PNG, JPEG, WebP or AVIF file."""
    mime: str
    size: tuple[int, int]
    """Width and height."""
    srgb: bool = True
    """False for images that hold numbers, such as normal maps."""
    mean: tuple[int, ...] = (190, 190, 190)
    """The colour that a player shows until the image has come."""

    @property
    def texel_count(self) -> int:
        return self.size[0] * self.size[1]


@dataclass(frozen=True)
class Map:
    image: int
    """An index into the avatar's images."""
    channel: str = "rgb"
    uv_map: str = ""
    """Empty for the mesh's first."""
    offset: tuple[float, float] = (0.0, 0.0)
    rotation: float = 0.0
    scale: tuple[float, float] = (1.0, 1.0)
    wrap: str = "repeat"
    nearest: bool = False

    def place(self, uvs: Array) -> Array:
        """Scale, turn and shift (..., 2) UVs into the image."""
        cos = np.cos(self.rotation)
        sin = np.sin(self.rotation)
        return (uvs * self.scale) @ np.array([[cos, sin], [-sin, cos]]) + self.offset


@dataclass(frozen=True)
class Toon:
    """VRM's MToon, with its defaults. Colours are linear, and speeds are along glTF's UVs, whose V goes down."""

    shade: tuple[float, float, float] = (1.0, 1.0, 1.0)
    shading_shift: float = 0.0
    shading_shift_scale: float = 1.0
    """Its map times this is added to `shading_shift`."""
    toony: float = 0.9
    gi_equalisation: float = 0.9
    matcap: tuple[float, float, float] = (1.0, 1.0, 1.0)
    rim: tuple[float, float, float] = (0.0, 0.0, 0.0)
    rim_power: float = 5.0
    rim_lift: float = 0.0
    rim_lighting: float = 1.0
    outline: Literal["none", "worldCoordinates", "screenCoordinates"] = "none"
    outline_width: float = 0.0
    outline_colour: tuple[float, float, float] = (0.0, 0.0, 0.0)
    outline_lighting: float = 1.0
    scroll_u: float = 0.0
    scroll_v: float = 0.0
    spin: float = 0.0
    writes_depth: bool = False
    queue_offset: int = 0

    @property
    def moves(self) -> bool:
        return any((self.scroll_u, self.scroll_v, self.spin))


@dataclass(frozen=True)
class Material:
    name: str
    colour: tuple[float, float, float] = (1.0, 1.0, 1.0)
    alpha: float = 1.0
    metallic: float = 0.0
    roughness: float = 0.5
    specular: float = 0.5
    emission: tuple[float, float, float] = (0.0, 0.0, 0.0)
    normal_strength: float = 1.0
    occlusion_strength: float = 1.0
    """From 0, where the occlusion map has no effect, to 1."""
    alpha_mode: str = "opaque"
    cutoff: float = 0.5
    unlit: bool = False
    culled: bool = False
    vertex_colour: str | None = None
    """The colour layer that multiplies the colour; empty for the mesh's first."""
    vertex_alpha: str | None = None
    maps: dict[str, Map] = field(default_factory=dict)
    """By role, from `MAP_ROLES` and `TOON_ROLES`."""
    extras: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """Other Principled inputs that are not at their defaults, by Blender's name for them."""
    toon: Toon | None = None
    """Such a material is also `unlit`, which is how it shows where there is no toon shading."""

    @property
    def surface_maps(self) -> dict[str, Map]:
        """Those that lie on UVs."""
        return {role: texture for role, texture in self.maps.items() if role != "matcap"}


def from_hex_digits(digits: str) -> bytes:
    """Red, green and blue from six digits, or from three that each stand twice."""
    return bytes.fromhex(digits if len(digits) == 6 else "".join(2 * digit for digit in digits))


def channel_columns(channel: str) -> list[int]:
    """The columns of RGBA pixels that one of `CHANNELS` names."""
    return ["rgba".index(letter) for letter in channel]


def channel_slice(channel: str) -> slice:
    """The same as `channel_columns`, and quicker to write through."""
    first = "rgba".index(channel[0])
    return slice(first, first + len(channel))


def to_linear(srgb: Array) -> Array:
    """Undo the sRGB transfer function, whose standard gives these numbers. Both scales run from 0 to 1."""
    return np.where(srgb <= 0.04045, srgb / 12.92, ((np.maximum(srgb, 0) + 0.055) / 1.055) ** 2.4)


BYTES_TO_LINEAR = to_linear(np.arange(256) / 255).astype(np.float32)


def to_srgb(linear: Array) -> Array:
    """The inverse of `to_linear`."""
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * np.maximum(linear, 0) ** (1 / 2.4) - 0.055)


def to_bytes(values: Array) -> Array:
    """Round values from 0 to 1 to uint8."""
    return (np.clip(values, 0, 1) * 255 + 0.5).astype(np.uint8)


def to_hex(linear: Array) -> str:
    """#RRGGBB for a (3,) linear colour."""
    return "#" + bytes(to_bytes(to_srgb(linear))).hex().upper()


def from_hex(text: str) -> Array | None:
    """Linear; None for text that is no #RRGGBB, #RGB or rgb(R, G, B)."""
    text = "".join(text.lower().split())
    if match := re.fullmatch(r"#?([0-9a-f]{6})|#([0-9a-f]{3})", text):
        parts = list(from_hex_digits(match[1] or match[2]))
    elif match := re.fullmatch(r"rgb\(([0-9]{1,3}),([0-9]{1,3}),([0-9]{1,3})\)", text):
        parts = list(map(int, match.groups()))
    else:
        return None
    return to_linear(np.array(parts) / 255) if max(parts) < 256 else None
