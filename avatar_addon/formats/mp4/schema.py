"""What the scene graph of each version may say. It is written out, so that a change to the model cannot change it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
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
    toon: Attributes = field(default_factory=dict)
    outlines: tuple[str, ...] = ()
    has_components: bool = False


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
_VERSION_2 = replace(
    _VERSION_1,
    material={**_VERSION_1.material, "occlusion_strength": 1.0},
    map_roles=(*_VERSION_1.map_roles, "shade", "shading_shift", "rim", "matcap", "outline_width", "uv_mask"),
    toon={
        "shade": (1.0, 1.0, 1.0),
        "shading_shift": 0.0,
        "shading_shift_scale": 1.0,
        "toony": 0.9,
        "gi_equalisation": 0.9,
        "matcap": (1.0, 1.0, 1.0),
        "rim": (0.0, 0.0, 0.0),
        "rim_power": 5.0,
        "rim_lift": 0.0,
        "rim_lighting": 1.0,
        "outline": "none",
        "outline_width": 0.0,
        "outline_colour": (0.0, 0.0, 0.0),
        "outline_lighting": 1.0,
        "scroll_u": 0.0,
        "scroll_v": 0.0,
        "spin": 0.0,
        "writes_depth": False,
        "queue_offset": 0,
    },
    outlines=("none", "worldCoordinates", "screenCoordinates"),
    has_components=True,
    image={**_VERSION_1.image, "mean": (190, 190, 190)},
    image_types=(*_VERSION_1.image_types, "image/avif"),
)
SCHEMAS = {1: _VERSION_1, 2: _VERSION_2}
