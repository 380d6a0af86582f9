"""The settings as Blender properties, shared by the sidebar and the export dialog."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from bpy import types
from bpy.props import BoolProperty, CollectionProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from ..adapt import devices
from ..core.errors import AvaportError
from ..core.option_kinds import Amount, Choice, Count, Names, Number, Size, Switch
from ..core.options import DEFAULT_TOLERANCE_MM, OPTIONS, Option, Settings
from ..jobs.pipeline import registry
from ..teleport.worlds import definitions
from . import destinations

NONE = "none"
_SHOWN = [option for option in OPTIONS.values() if option.panel]
_PRECISIONS_MM = {"FINE": 0.1, "STANDARD": 1.0, "SMALL": 5.0}

_Item: TypeAlias = tuple[str, str, str, int]
"""Of an enum property: its value, label, help and number."""


@cache  # Blender needs the strings to stay alive
def _items(names: tuple[str, ...], title_of: Callable[[str], str], nothing: str) -> list[_Item]:
    def item(name: str) -> _Item:
        number = _number_of(name)
        try:
            return name, title_of(name), f'The same as "{name}" on the command line', number
        except AvaportError as error:
            return name, name, str(error), number

    return [(NONE, nothing, "Leave the avatar as it is", 0), *map(item, names)]


def _number_of(name: str) -> int:
    """By the name alone, so that a .blend keeps its choice when other files are added. It has 24 bits, and is not 0."""
    return zlib.crc32(name.encode()) >> 8 | 1


def _device_title(name: str) -> str:
    return devices.load(name).title


def _world_title(name: str) -> str:
    return definitions.load(name).title


def device_items(_self: types.bpy_struct, _context: types.Context) -> list[_Item]:
    return _items(tuple(devices.names()), _device_title, "Any")


def world_items(_self: Any, _context: types.Context) -> list[_Item]:
    return _items(tuple(definitions.names()), _world_title, "None")


def _property(option: Option) -> object:
    kind = option.kind
    shared = {"name": option.label, "description": option.help, "options": set[str]()}
    match kind:
        case Switch():
            return BoolProperty(**shared)
        case Choice():
            return EnumProperty(items=kind.choices, default=option.default, **shared)
        case Number() if option.name != "tolerance":
            shared["description"] = f"{option.help}. 0 changes nothing"
            return FloatProperty(min=0, max=kind.high, **shared)
        case Number():
            return FloatProperty(default=DEFAULT_TOLERANCE_MM, min=kind.low, max=kind.high, **shared)
        case Count(most=None):
            shared["description"] = f"{option.help}. 0 sets no limit"
            return IntProperty(min=0, soft_max=kind.usual_most, **shared)
        case Count():
            return IntProperty(default=option.default, min=1, max=kind.most, **shared)
        case Names():
            shared["description"] = f"{option.help}, separated by commas"
    return StringProperty(**shared)


def properties() -> dict[str, Any]:
    """One for each option of the panel, under its name; and the precision, which names the usual tolerances."""
    return {option.name: _property(option) for option in _SHOWN} | {
        "profile": EnumProperty(
            name=OPTIONS["profile"].label,
            description="Where the avatar will be used; it is made light enough for that",
            items=device_items,
            options=set(),
        ),
        "precision": EnumProperty(
            name="Precision",
            description="How far any vertex may end up from where the viewport shows it, on an avatar 1.75 m tall",
            items=[
                ("FINE", "Fine (0.1 mm)", "For close-ups, and for editing further", 0),
                ("STANDARD", "Standard (1 mm)", "Looks the same, and is small", 1),
                ("SMALL", "Smallest (5 mm)", "For crowds and slow connections", 2),
                ("CUSTOM", "Custom", "Type a distance of your own", 3),
            ],
            default="STANDARD",
            options=set(),
        ),
    }


def _value_of(option: Option, shown: Any) -> Any:
    """Empty text and 0 count as not given."""
    if isinstance(option.kind, Names):
        return listed_in(shown)
    if isinstance(option.kind, Amount | Size):
        return shown.strip() or None
    return shown or None


def settings_of(values: Any, **others: Any) -> Settings:
    """From anything that has `properties`."""
    options = {option.name: _value_of(option, getattr(values, option.name)) for option in _SHOWN}
    options["tolerance"] = _tolerance_mm(values)
    options["profile"] = values.profile if values.profile not in {NONE, ""} else None
    return Settings.from_options(options | others)


def _tolerance_mm(values: Any) -> float:
    """A script may give a tolerance, and leave the precision out."""
    has_only_tolerance = values.is_property_set("tolerance") and not values.is_property_set("precision")
    if values.precision == "CUSTOM" or has_only_tolerance:
        return round(values.tolerance, 4)  # Blender holds it in single precision
    return _PRECISIONS_MM[values.precision]


def listed_in(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))


def copy(source: Any, target: types.bpy_struct) -> None:
    for name in properties():
        value = getattr(source, name)
        if name == "profile" and not value:  # the chosen device's file is gone
            value = NONE
        setattr(target, name, value)


class SkippedClip(types.PropertyGroup):
    __annotations__ = {"name": StringProperty()}


class SceneOptions(types.PropertyGroup):
    """Saved in the .blend, as `Scene.avaport`."""

    __annotations__ = properties() | {
        "filepath": StringProperty(
            name="File",
            description=f"Where Export writes: {', '.join(registry.WRITTEN)}. Empty asks you",
            subtype="FILE_PATH",
        ),
        "world": EnumProperty(
            name="World",
            description="Whose bone names, rest pose and limits the avatar gets",
            items=world_items,
            options=set(),
        ),
        "destination": destinations.chooser(),
        "skipped": CollectionProperty(type=SkippedClip, description="The clips that are not ticked"),
    }


def draw_choices(layout: types.UILayout, values: types.bpy_struct) -> None:
    layout.prop(values, "profile")
    layout.prop(values, "precision")
    if values.precision == "CUSTOM":
        layout.prop(values, "tolerance")


def draw_adapting(layout: types.UILayout, values: types.bpy_struct) -> None:
    layout.label(text="Empty or 0 sets no limit")
    _draw_part(layout, values, "adapt")


def draw_format(layout: types.UILayout, values: types.bpy_struct) -> None:
    _draw_part(layout, values, "format")


def draw_more(layout: types.UILayout, values: types.bpy_struct) -> None:
    _draw_part(layout, values, "more")


def _draw_part(layout: types.UILayout, values: types.bpy_struct, part: str) -> None:
    """What does not apply to the chosen file is greyed."""
    written = registry.WRITTEN.get(Path(values.filepath).suffix.lower())
    for option in _SHOWN:
        if option.panel != part:
            continue
        applies = written and all(written.has(scope) for scope in option.scopes if not scope.is_of_input)
        if part == "format" and not applies:
            continue
        row = layout.row()
        row.active = bool(applies or not written)
        if isinstance(option.kind, Amount):
            row.prop(values, option.name, placeholder="All")
        else:
            row.prop(values, option.name)
