"""What the scene graph of each version may say. It is written out, so that a change to the model cannot change it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

Attributes: TypeAlias = Mapping[str, Any]
"""Each is named as the model's field is. An absent one has the value given here, which also gives its type."""


@dataclass(frozen=True)
class Schema:
    key: Attributes
    material: Attributes
    map: Attributes
    image: Attributes
    map_roles: tuple[str, ...]
    channels: tuple[str, ...]
    wraps: tuple[str, ...]
    alpha_modes: tuple[str, ...]
    image_types: tuple[str, ...]


_VERSION_1 = Schema(
    key={"value": 0.0, "slider": (0.0, 1.0), "muted": False},
    material={
        "colour": (1.0, 1.0, 1.0),
        "alpha": 1.0,
        "metallic": 0.0,
        "roughness": 0.5,
        "specular": 0.5,
        "emission": (0.0, 0.0, 0.0),
        "normal_strength": 1.0,
        "alpha_mode": "opaque",
        "cutoff": 0.5,
        "unlit": False,
        "culled": False,
        "vertex_colour": None,
        "vertex_alpha": None,
    },
    map={
        "channel": "rgb",
        "uv_map": "",
        "offset": (0.0, 0.0),
        "rotation": 0.0,
        "scale": (1.0, 1.0),
        "wrap": "repeat",
        "nearest": False,
    },
    image={"srgb": True},
    map_roles=("colour", "alpha", "normal", "metallic", "roughness", "emission", "specular", "occlusion"),
    channels=("rgb", "r", "g", "b", "a"),
    wraps=("repeat", "extend", "clip", "mirror"),
    alpha_modes=("opaque", "blend", "mask"),
    image_types=("image/png", "image/jpeg", "image/webp"),
)
SCHEMAS = {1: _VERSION_1}
"""The highest is the one that is written."""
