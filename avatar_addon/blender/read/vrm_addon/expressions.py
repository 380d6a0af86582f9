"""The add-on's expressions of VRM 1.0, and its blend shape groups of 0.x."""

from typing import Any

from ....core.names import free_name
from ....formats.vrm.terms import OLD_COLOURS, OLD_PRESETS, OVERRIDES
from ....model.components.expressions import PRESETS, ColourBind, ColourKind, Expression, Expressions, TextureBind
from .groups import Group, snake_case
from .targets import Targets

_COLOURS: tuple[ColourKind, ...] = ("color", "emissionColor", "shadeColor", "rimColor", "outlineColor", "matcapColor")
_OLD_PRESETS = (
    *("", "neutral", "aa", "ih", "ou", "ee", "oh", "blink", "happy", "angry", "sad", "relaxed", "lookUp", "lookDown"),
    *("lookLeft", "lookRight", "blinkLeft", "blinkRight"),
)


def new_expressions(table: Group, targets: Targets) -> Expressions:
    """Every armature has all presets, so those that say nothing are left out."""
    presets = table.group("preset") if "preset" in table else table  # as before the add-on's 2.18
    items = [_new(name, presets.group(snake_case(name)), targets) for name in PRESETS]
    items = [each for each in items if each != Expression(each.name)]
    for row in table.rows("custom"):
        name = free_name(row.text("custom_name") or "Expression", [*PRESETS, *(each.name for each in items)])
        items.append(_new(name, row, targets))
    return Expressions(tuple(items))


def _new(name: str, entry: Group, targets: Targets) -> Expression:
    colours = []
    for bind in entry.rows("material_color_binds"):
        kind, (red, green, blue, alpha) = bind.choice("type", _COLOURS), bind.numbers("target_value", 0, 0, 0, 0)
        if material := targets.material(bind):
            colours.append(ColourBind(material, kind, (red, green, blue, alpha if kind == "color" else 1.0)))
    textures = (
        TextureBind(material, bind.numbers("scale", 1, 1), bind.numbers("offset", 0, 0))
        for bind in entry.rows("texture_transform_binds")
        if (material := targets.material(bind))
    )
    keys = (key for bind in entry.rows("morph_target_binds") for key in targets.key(bind, "node"))
    overrides: dict[str, Any] = {field: entry.choice(field, ("none", "block", "blend")) for field in OVERRIDES}
    return Expression(name, tuple(keys), tuple(colours), tuple(textures), entry.flag("is_binary"), **overrides)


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
    return Expressions(tuple(_old(name, row, targets) for name, row in zip(names, rows, strict=True)))


def _old(name: str, entry: Group, targets: Targets) -> Expression:
    kinds = {OLD_COLOURS[kind]: kind for kind in _COLOURS if kind in OLD_COLOURS}
    colours, textures = [], []
    for bind in entry.rows("material_values"):
        if not (material := targets.material(bind)):
            continue
        field, stated = bind.text("property_name"), [row.number("value") for row in bind.rows("target_value")]
        a, b, c, d = [*stated, *((1.0, 1.0, 1.0, 1.0) if field in kinds else (1.0, 1.0, 0.0, 0.0))[len(stated) :]][:4]
        if field in kinds:
            colours.append(ColourBind(material, kinds[field], (a, b, c, d)))
        elif field.startswith("_MainTex_ST"):
            width, u = (1.0, 0.0) if field.endswith("_T") else (a, c)
            height, v = (1.0, 0.0) if field.endswith("_S") else (b, d)
            textures.append(TextureBind(material, (width, height), (u, 1 - v - height)))
    keys = tuple(key for bind in entry.rows("binds") for key in targets.key(bind, "mesh"))
    return Expression(name, keys, tuple(colours), tuple(textures), entry.flag("is_binary"), label=entry.text("name"))
