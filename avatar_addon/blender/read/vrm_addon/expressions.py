"""The add-on's expressions of VRM 1.0, and its blend shape groups of 0.x."""

from typing import Any

from ....core.names import free_name
from ....formats.vrm.terms import OLD_COLOURS, OLD_PRESETS, OVERRIDES
from ....model.components.expressions import PRESETS, ColourBind, ColourKind, Expression, Expressions, TextureBind
from .groups import Group, snake_case
from .targets import Targets

_COLOURS: tuple[ColourKind, ...] = ("color", "emissionColor", "shadeColor", "rimColor", "outlineColor", "matcapColor")
_OLD_PRESETS = (
    "",
    "neutral",
    "aa",
    "ih",
    "ou",
    "ee",
    "oh",
    "blink",
    "happy",
    "angry",
    "sad",
    "relaxed",
    "lookUp",
    "lookDown",
    "lookLeft",
    "lookRight",
    "blinkLeft",
    "blinkRight",
)
"""In the order of the add-on's numbers, under the names that VRM 1.0 has for them."""
_OLD_COLOUR_KINDS = {OLD_COLOURS[kind]: kind for kind in _COLOURS if kind in OLD_COLOURS}
"""By the name of the shader's property."""
_WHITE = (1.0, 1.0, 1.0, 1.0)
_NO_TRANSFORM = (1.0, 1.0, 0.0, 0.0)
"""A texture's scale, then its offset."""


def new_expressions(table: Group, targets: Targets) -> Expressions:
    """Every armature has all presets, so those that say nothing are left out."""
    presets = table.group("preset") if "preset" in table else table  # as before the add-on's 2.18
    items = [_new_expression(name, presets.group(snake_case(name)), targets) for name in PRESETS]
    items = [each for each in items if each != Expression(each.name)]
    for row in table.rows("custom"):
        taken = [*PRESETS, *(each.name for each in items)]
        name = free_name(row.text("custom_name") or "Expression", taken)
        items.append(_new_expression(name, row, targets))
    return Expressions(tuple(items))


def _new_expression(name: str, entry: Group, targets: Targets) -> Expression:
    colours = []
    for bind in entry.rows("material_color_binds"):
        if material := targets.material(bind):
            kind = bind.choice("type", _COLOURS)
            red, green, blue, alpha = bind.numbers("target_value", 0, 0, 0, 0)
            colours.append(ColourBind(material, kind, (red, green, blue, alpha if kind == "color" else 1.0)))
    keys = targets.keys(entry.rows("morph_target_binds"), "node")
    textures = []
    for bind in entry.rows("texture_transform_binds"):
        if material := targets.material(bind):
            textures.append(TextureBind(material, bind.numbers("scale", 1, 1), bind.numbers("offset", 0, 0)))
    overrides: dict[str, Any] = {field: entry.choice(field, ("none", "block", "blend")) for field in OVERRIDES}
    return Expression(name, keys, tuple(colours), tuple(textures), entry.flag("is_binary"), **overrides)


def old_expressions(table: Group, targets: Targets) -> Expressions:
    """A custom one whose name means a preset becomes that, unless another has it."""
    rows = table.rows("blend_shape_groups")
    names = [row.choice("preset_name", _OLD_PRESETS) for row in rows]
    meanings = {old: new for new, old in OLD_PRESETS.items()} | {name.lower(): name for name in PRESETS}
    for index, row in enumerate(rows):
        if not names[index] or names[index] in names[:index]:
            label = row.text("name") or "Expression"
            meant = meanings.get(label.lower(), label)
            names[index] = free_name(label if meant in names else meant, names)
    return Expressions(tuple(_old_expression(name, row, targets) for name, row in zip(names, rows, strict=True)))


def _old_expression(name: str, entry: Group, targets: Targets) -> Expression:
    colours = []
    textures = []
    for bind in entry.rows("material_values"):
        material = targets.material(bind)
        if not material:
            continue
        field = bind.text("property_name")
        if field in _OLD_COLOUR_KINDS:
            colours.append(ColourBind(material, _OLD_COLOUR_KINDS[field], _old_value(bind, _WHITE)))
        elif field.startswith("_MainTex_ST"):
            textures.append(_old_texture_bind(material, field, bind))
    keys = targets.keys(entry.rows("binds"), "mesh")
    return Expression(name, keys, tuple(colours), tuple(textures), entry.flag("is_binary"), label=entry.text("name"))


def _old_value(bind: Group, default: tuple[float, ...]) -> Any:
    """A tuple as long as the default, which gives the numbers that are not stated."""
    stated = [row.number("value") for row in bind.rows("target_value")]
    return (*stated[: len(default)], *default[len(stated) :])


def _old_texture_bind(material: str, field: str, bind: Group) -> TextureBind:
    """A field that ends in _S moves only u, and one in _T only v. VRM 0.x counts v from the other edge."""
    width, height, u, v = _old_value(bind, _NO_TRANSFORM)
    if field.endswith("_T"):
        width = 1.0
        u = 0.0
    if field.endswith("_S"):
        height = 1.0
        v = 0.0
    return TextureBind(material, (width, height), (u, 1 - v - height))
