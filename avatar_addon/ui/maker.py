"""The Make panel: a character from sliders, a rig for a mesh, garments, and scans."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from bpy import types
from bpy.props import BoolProperty, CollectionProperty, FloatProperty, FloatVectorProperty, IntProperty, StringProperty

from ..blender.build import aids
from ..core.report import Report, words
from ..core.steps import Steps
from ..create.characters import hair, recipe, wardrobe
from ..create.characters.recipe import COLOURS, GROUPS, PAINTED, RANGES, SLOTS, CharacterRecipe
from ..create.characters.sketching import sketch
from ..jobs.pipeline import registry
from ..jobs.scene import making
from ..model.material import from_hex, to_hex
from . import overview
from .copies import FromFile, scene_settings
from .files import file_filter, hidden, path_of
from .running import JobOperator

_FIRST = ("height", "age", "gender", "build", "skin")
_CHOICES: dict[str, Iterable[str]] = {"hair": hair.STYLES, **wardrobe.PIECES}


def recipe_of(saved: Any) -> CharacterRecipe:
    values: dict[str, Any] = {name: getattr(saved, name) for name in (*RANGES, *SLOTS)}
    values |= {name: to_hex(np.array(getattr(saved, name))) for name in COLOURS}
    sliders = {name: getattr(saved, name) for name in GROUPS if name not in PAINTED or saved.is_property_set(name)}
    return CharacterRecipe(**values, sliders=sliders)


def _changed(saved: Any, context: types.Context) -> None:
    if saved.preview:
        aids.show_preview(context.scene, sketch(recipe_of(saved)))
    else:
        aids.remove_preview(context.scene)


def _seeded(saved: Any, _context: types.Context) -> None:
    chosen, was_shown, saved.preview = recipe.from_seed(saved.seed), saved.preview, False
    for name in (*RANGES, *SLOTS, *COLOURS):
        setattr(saved, name, from_hex(getattr(chosen, name)) if name in COLOURS else getattr(chosen, name))
    for name, value in chosen.sliders.items():
        setattr(saved, name, value)
    saved.preview = was_shown


def _choices(slot: str) -> Callable[..., list[str]]:
    return lambda _saved, _context, _text: [*_CHOICES[slot], "none"]


class Character(types.PropertyGroup):
    __annotations__ = {
        **{
            n: FloatProperty(name=words(n), default=getattr(CharacterRecipe, n), min=low, max=high, update=_changed)
            for n, (low, high) in RANGES.items()
        },
        **{
            n: FloatVectorProperty(
                name=words(n),
                subtype="COLOR",
                min=0,
                max=1,
                default=from_hex(getattr(CharacterRecipe, n)).tolist(),
                update=_changed,
            )
            for n in COLOURS
        },
        **{
            n: StringProperty(name=words(n), default=getattr(CharacterRecipe, n), search=_choices(n), update=_changed)
            for n in SLOTS
        },
        **{n: FloatProperty(name=n, default=0.5, min=0, max=1, subtype="FACTOR", update=_changed) for n in GROUPS},
        "seed": IntProperty(
            name="Seed", description="Each number sets all sliders to another person", min=0, update=_seeded
        ),
        "preview": BoolProperty(name="Live Preview", description="Show the body while you choose", update=_changed),
        "library": StringProperty(name="Library", description="A folder of your own parts", subtype="DIR_PATH"),
    }


class CreateCharacter(JobOperator):
    """Add this character, dressed and rigged, with a face that can speak"""

    bl_idname, bl_label, bl_options = "avaport.create", "Create Character", {"UNDO"}

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        saved = context.scene.avaport_character
        yield from making.add_character(report, recipe_of(saved), path_of(saved.library) if saved.library else None)
        saved.preview = False


class _OnMesh(JobOperator):
    bl_options = {"UNDO"}

    @classmethod
    def obstacle(cls, _context: types.Context) -> str:
        return overview.missing_avatar()


class PlaceMarkers(_OnMesh):
    """Put a marker on each joint that is found in the selected mesh. Move those that are wrong, and then rig"""

    bl_idname, bl_label = "avaport.place_markers", "Place Markers"

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        scene = context.scene
        aids.show_markers(scene, (yield from making.guessed_joints(report, scene_settings(context))))


class Rig(_OnMesh):
    """Make a copy of the selected mesh with a humanoid skeleton and weights"""

    bl_idname, bl_label = "avaport.rig", "Rig Mesh"

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        scene = context.scene
        yield from making.rigged_copy(report, scene_settings(context), aids.markers_in(scene))
        aids.show_markers(scene, {})


class Dress(FromFile):
    """Make a copy of this avatar that wears the garments, hair or accessories in these files"""

    bl_idname, bl_label, bl_options = "avaport.dress", "Dress", {"UNDO"}
    __annotations__ = {
        "filepath": hidden(StringProperty, subtype="FILE_PATH"),
        "files": hidden(CollectionProperty, type=types.OperatorFileListElement),
        "filter_glob": hidden(StringProperty, default=file_filter(registry.READ)),
    }

    @classmethod
    def obstacle(cls, _context: types.Context) -> str:
        return overview.missing_avatar()

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        return making.dressed_copy(report, scene_settings(context), self.paths())


class Scan(FromFile):
    """Make an avatar from a folder of depth frames or point clouds"""

    bl_idname, bl_label, bl_options = "avaport.scan", "From Scans", {"UNDO"}
    __annotations__ = {"filepath": hidden(StringProperty, subtype="FILE_PATH")}

    @classmethod
    def obstacle(cls, _context: types.Context) -> str:
        return ""

    def job(self, _context: types.Context, report: Report) -> Steps[None]:
        path: Path = path_of(self.filepath)
        return making.add_scan(report, path if path.is_dir() else path.parent)


def draw(layout: types.UILayout, context: types.Context, fold: Callable[[types.UILayout, str], Any]) -> None:
    saved = context.scene.avaport_character
    for name in ("preview", "seed", *_FIRST):
        layout.prop(saved, name)
    if body := fold(layout, "Hair and Clothes"):
        for name in (*(each for slot in SLOTS for each in (slot, slot + "_colour")), "library"):
            body.prop(saved, name)
    if shape := fold(layout, "Body and Face"):
        shape.prop(saved, "muscle")
        shape.prop(saved, "eyes")
        for group in dict.fromkeys(GROUPS.values()):
            for name in [name for name in GROUPS if GROUPS[name] == group] if (body := fold(shape, group)) else ():
                body.prop(saved, name)
    layout.operator(CreateCharacter.bl_idname, icon="USER")
    layout.separator()
    row = layout.row(align=True)
    row.operator(Rig.bl_idname, icon="ARMATURE_DATA")
    row.operator(PlaceMarkers.bl_idname, text="Markers")
    layout.operator(Dress.bl_idname, text="Dress From...", icon="MOD_CLOTH")
    layout.operator(Scan.bl_idname, text="From Scans...", icon="OUTLINER_OB_POINTCLOUD")
