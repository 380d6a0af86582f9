"""The settings as Blender properties, shared by the sidebar and the export dialog."""

import zlib
from collections.abc import Callable
from functools import cache
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from ..adapt import devices
from ..core.errors import AvaportError
from ..core.options import TOLERANCE_RANGE_MM, Settings
from ..teleport.worlds import definitions

NONE = "none"
_PRECISIONS = {"FINE": 0.1, "STANDARD": 1.0, "SMALL": 5.0}
_COUNTS = ("bones", "influences", "materials", "texture_size")
_SWITCHES = ("nla", "bake_deformation", "bake_materials", "symmetry", "join")


@cache  # Blender needs the strings to stay alive
def _items(names: tuple[str, ...], title_of: Callable[[str], str], nothing: str) -> list[tuple[str, str, str, int]]:
    def item(name: str) -> tuple[str, str, str, int]:
        number = zlib.crc32(name.encode()) >> 8 | 1  # a .blend keeps its choice when other files are added
        try:
            return name, title_of(name), f'The same as "{name}" on the command line', number
        except AvaportError as error:
            return name, name, str(error), number

    return [(NONE, nothing, "Leave the avatar as it is", 0), *map(item, names)]


def _device_title(name: str) -> str:
    return devices.load(name).title


def _world_title(name: str) -> str:
    return definitions.load(name).title


def device_items(_self: Any, _context: Any) -> list[tuple[str, str, str, int]]:
    return _items(tuple(devices.names()), _device_title, "Any")


def world_items(_self: Any, _context: Any) -> list[tuple[str, str, str, int]]:
    return _items(tuple(definitions.names()), _world_title, "None")


def _count(name: str, tooltip: str, most: int) -> Any:
    return IntProperty(name=name, description=f"{tooltip}. 0 sets no limit", min=0, soft_max=most, options=set())


def _switch(name: str, tooltip: str) -> Any:
    return BoolProperty(name=name, description=tooltip, options=set())


def _text(name: str, tooltip: str) -> Any:
    return StringProperty(name=name, description=tooltip)


def properties() -> dict[str, Any]:
    """Named like the fields of `Settings`."""
    return {
        "profile": EnumProperty(
            name="Device",
            description="Where the avatar will be used; it is made light enough for that",
            items=device_items,
            options=set(),
        ),
        "precision": EnumProperty(
            name="Precision",
            description="How far any vertex may end up from where the viewport shows it, on an avatar 1.75 m tall",
            items=[
                ("FINE", "Fine (0.1 mm)", "For close-ups, and for editing further"),
                ("STANDARD", "Standard (1 mm)", "Looks the same, and is small"),
                ("SMALL", "Smallest (5 mm)", "For crowds and slow connections"),
                ("CUSTOM", "Custom", "Type a distance of your own"),
            ],
            default="STANDARD",
            options=set(),
        ),
        "tolerance": FloatProperty(
            name="Millimetres",
            description="How far any vertex may end up from where the viewport shows it",
            default=1.0,
            min=TOLERANCE_RANGE_MM[0],
            max=TOLERANCE_RANGE_MM[1],
            options=set(),
        ),
        "textures": EnumProperty(
            name="Textures",
            description="How images are stored",
            items=[
                ("auto", "Automatic", "The smallest that still looks the same"),
                ("keep", "Keep", "Exactly as they are"),
                ("webp", "WebP", "Small, with transparency"),
                ("jpeg", "JPEG", "For programs that cannot read WebP"),
                ("none", "None", "Leave all images out"),
            ],
            options=set(),
        ),
        "nla": _switch("NLA Mix", "Add what the NLA editor plays as one more clip"),
        "bake_deformation": _switch(
            "Bake Deformation", "Carry cloth, bendy bones and Preserve Volume as extra shape keys"
        ),
        "bake_materials": _switch("Bake Materials", "Turn procedural materials into textures"),
        "preview": _switch("Video Preview", "Add a short video to an .mp4, so that file browsers show who is inside"),
        "max_size": _text("Largest File", "Such as 200kB. The least visible loss that fits is found. For .mp4 only"),
        "lods": IntProperty(
            name="Levels of Detail",
            description="Write this many files, each with half the triangles of the one before",
            default=1,
            min=1,
            max=8,
            options=set(),
        ),
        "triangles": _text(
            "Triangles", "The most triangles in all meshes together: a count such as 5000, or a share such as 25%"
        ),
        "protect": _text("Protect", "A vertex group. Where you paint it, more triangles are kept"),
        "symmetry": _switch("Keep Symmetry", "Remove the same triangles on the left and on the right"),
        "bones": _count("Bones", "The most bones. Those that move the skin least go first", 256),
        "pin": _text("Pinned Bones", "Bones that must stay, separated by commas"),
        "influences": _count("Weights", "The most bones that move one vertex", 8),
        "frames": _text("Frames", "The most frames in each clip: a count such as 30, or a share such as 50%"),
        "join": _switch("Join Meshes", "Make one mesh of all of them"),
        "materials": _count("Materials", "The most materials. The others are merged into atlases", 16),
        "texture_size": _count("Texture Size", "The longest side of any image, in pixels", 4096),
    }


def settings_of(values: Any, **others: Any) -> Settings:
    """From anything that has `properties`."""
    options = {name: getattr(values, name) for name in (*_SWITCHES, "textures", "preview", "lods")}
    options |= {name: getattr(values, name) or None for name in (*_COUNTS, "protect")}
    options |= {name: getattr(values, name).strip() or None for name in ("triangles", "frames", "max_size")}
    custom = values.precision == "CUSTOM" or (
        values.is_property_set("tolerance") and not values.is_property_set("precision")
    )
    options["tolerance"] = round(values.tolerance, 4) if custom else _PRECISIONS[values.precision]
    options["profile"] = values.profile if values.profile not in {NONE, ""} else None
    options["pin"] = listed_in(values.pin)
    return Settings.from_options(options | others)


def listed_in(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))


def copy(source: Any, target: Any) -> None:
    for name in properties():
        setattr(target, name, getattr(source, name) or NONE if name == "profile" else getattr(source, name))


class SkippedClip(bpy.types.PropertyGroup):
    __annotations__ = {"name": StringProperty()}


class SceneOptions(bpy.types.PropertyGroup):
    """Saved in the .blend, as `Scene.avaport`."""

    __annotations__ = properties() | {
        "filepath": StringProperty(
            name="File",
            description="Where Export writes: .mp4, .glb, .fbx, .blend, .bvh or .x3d. Empty asks you",
            subtype="FILE_PATH",
        ),
        "world": EnumProperty(
            name="World",
            description="Whose bone names, rest pose and limits the avatar gets",
            items=world_items,
            options=set(),
        ),
        "skipped": CollectionProperty(type=SkippedClip, description="The clips that are not ticked"),
    }


def draw_choices(layout: Any, values: Any) -> None:
    layout.prop(values, "profile")
    layout.prop(values, "precision")
    if values.precision == "CUSTOM":
        layout.prop(values, "tolerance")


def draw_adapting(layout: Any, values: Any) -> None:
    layout.label(text="Empty or 0 sets no limit")
    groups = (
        ("triangles", "protect", "symmetry"),
        ("bones", "pin", "influences"),
        ("frames",),
        ("join", "materials", "texture_size"),
    )
    for names in groups:
        column = layout.column()
        for name in names:
            column.prop(values, name, **({"placeholder": "All"} if name in {"triangles", "frames"} else {}))
        layout.separator(factor=0.5)


def draw_more(layout: Any, values: Any) -> None:
    for name in ("textures", "max_size", "lods", "preview", "nla", "bake_deformation", "bake_materials"):
        layout.prop(values, name)
