"""The Make panel: a character from sliders, a rig for a mesh, garments, and scans."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from bpy import types
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    StringProperty,
)

from ..blender.build import aids
from ..core.report import Report, words
from ..core.steps import Steps
from ..create.characters import recipe
from ..create.characters.clothes import wardrobe
from ..create.characters.hair.styles import STYLES
from ..create.characters.recipe import CHOICES, COLOURS, GROUPS, PAINTED, RANGES, SLOTS, CharacterRecipe
from ..create.characters.sketching import sketch
from ..create.rigging import markers as joint_markers
from ..geometry.arrays import Array
from ..humanoid.template import markers as face_markers
from ..jobs.pipeline import registry
from ..jobs.scene import making
from ..model.material import from_hex, to_hex
from . import overview
from .copies import FromFile, scene_settings
from .files import file_filter, hidden, path_of
from .running import JobOperator

_FIRST = ("style", "height", "age", "gender", "build", "skin")
_CHOICES: dict[str, Iterable[str]] = {"hair": STYLES, **wardrobe.PIECES}
_UPS = dict(zip(("X", "Y", "Z", "-X", "-Y", "-Z"), np.vstack([np.eye(3), -np.eye(3)]), strict=True))

_Fold: TypeAlias = Callable[[types.UILayout, str], types.UILayout | None]
"""Draws a section's title, and returns its body unless it is folded away."""


def recipe_of(saved: Any) -> CharacterRecipe:
    values: dict[str, Any] = {name: getattr(saved, name) for name in (*RANGES, *SLOTS, *CHOICES)}
    values |= {name: to_hex(np.array(getattr(saved, name))) for name in COLOURS}
    slider_names = [name for name in GROUPS if name not in PAINTED or saved.is_property_set(name)]
    sliders = {name: getattr(saved, name) for name in slider_names}
    return CharacterRecipe(**values, sliders=sliders)


def _changed(saved: Any, context: types.Context) -> None:
    if saved.preview:
        aids.show_preview(context.scene, sketch(recipe_of(saved)))
    else:
        aids.remove_preview(context.scene)


def _seeded(saved: Any, _context: types.Context) -> None:
    chosen = recipe.from_seed(saved.seed)
    was_shown = saved.preview
    saved.preview = False  # or each value would build the preview again
    for name in (*RANGES, *SLOTS, "beard", "glasses"):
        setattr(saved, name, getattr(chosen, name))
    for name in COLOURS:
        setattr(saved, name, from_hex(getattr(chosen, name)))
    for name, value in chosen.sliders.items():
        setattr(saved, name, value)
    saved.preview = was_shown


def _range_property(name: str) -> object:
    low, high = RANGES[name]
    return FloatProperty(name=words(name), default=getattr(CharacterRecipe, name), min=low, max=high, update=_changed)


def _colour_property(name: str) -> object:
    default = from_hex(getattr(CharacterRecipe, name)).tolist()
    return FloatVectorProperty(name=words(name), subtype="COLOR", min=0, max=1, default=default, update=_changed)


def _slot_property(slot: str) -> object:
    def choices(_saved: Any, _context: types.Context, _text: str) -> list[str]:
        return [*_CHOICES[slot], "none"]

    return StringProperty(name=words(slot), default=getattr(CharacterRecipe, slot), search=choices, update=_changed)


def _choice_property(name: str) -> object:
    items = [(choice, choice.title(), "") for choice in CHOICES[name]]
    return EnumProperty(name=words(name), items=items, default=getattr(CharacterRecipe, name), update=_changed)


def _slider_property(name: str) -> object:
    return FloatProperty(name=name, default=0.5, min=0, max=1, subtype="FACTOR", update=_changed)


class Character(types.PropertyGroup):
    __annotations__ = {
        **{name: _range_property(name) for name in RANGES},
        **{name: _colour_property(name) for name in COLOURS},
        **{slot: _slot_property(slot) for slot in SLOTS},
        **{name: _choice_property(name) for name in CHOICES},
        **{name: _slider_property(name) for name in GROUPS},
        "seed": IntProperty(
            name="Seed", description="Each number sets all sliders to another person", min=0, update=_seeded
        ),
        "preview": BoolProperty(name="Live Preview", description="Show the body while you choose", update=_changed),
        "up": EnumProperty(
            name="Up",
            description="Which way is up on the mesh that is rigged",
            items=[("AUTO", "Automatic", "Z, unless the shape says otherwise"), *((name, name, "") for name in _UPS)],
        ),
        "library": StringProperty(name="Library", description="A folder of your own parts", subtype="DIR_PATH"),
    }


class CreateCharacter(JobOperator):
    """Add this character, dressed and rigged, with a face that can speak"""

    bl_idname = "avaport.create"
    bl_label = "Create Character"
    bl_options = {"UNDO"}

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        saved = context.scene.avaport_character
        chosen = recipe_of(saved)
        library = path_of(saved.library) if saved.library else None
        yield from making.add_character(report, chosen, library)
        saved.preview = False


class _OnMesh(JobOperator):
    bl_options = {"UNDO"}

    @classmethod
    def obstacle(cls, _context: types.Context) -> str:
        return overview.missing_avatar()


def _up_of(scene: types.Scene) -> Array | None:
    return _UPS.get(scene.avaport_character.up)


class PlaceMarkers(_OnMesh):
    """Put a marker on each joint that is found in the selected mesh. Move those that are wrong, and then rig"""

    bl_idname = "avaport.place_markers"
    bl_label = "Place Markers"

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        scene = context.scene
        joints = yield from making.guessed_joints(report, scene_settings(context), _up_of(scene))
        aids.show_markers(scene, joints)


class Rig(_OnMesh):
    """Make a copy of the selected mesh with a skeleton and weights"""

    bl_idname = "avaport.rig"
    bl_label = "Rig Mesh"

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        scene = context.scene
        yield from making.rigged_copy(
            report, scene_settings(context), aids.markers_in(scene, joint_markers.NAMES), _up_of(scene)
        )
        aids.show_markers(scene, {})


class PlaceFaceMarkers(_OnMesh):
    """Put markers on the eyes, the lips, the nose and the chin. Move those that are wrong, and then make the face"""

    bl_idname = "avaport.place_face_markers"
    bl_label = "Place Face Markers"

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        scene = context.scene
        landmarks = yield from making.guessed_landmarks(report, scene_settings(context))
        aids.show_markers(scene, landmarks)


class MakeFace(_OnMesh):
    """Make a copy of this avatar with the ARKit shapes and the visemes that it lacks"""

    bl_idname = "avaport.make_face"
    bl_label = "Make Face"

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        scene = context.scene
        markers = aids.markers_in(scene, face_markers.NAMES)
        yield from making.copy_with_face(report, scene_settings(context), markers)
        if markers:
            aids.show_markers(scene, {})


class Dress(FromFile):
    """Make a copy of this avatar that wears the garments, hair or accessories in these files"""

    bl_idname = "avaport.dress"
    bl_label = "Dress"
    bl_options = {"UNDO"}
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

    bl_idname = "avaport.scan"
    bl_label = "From Scans"
    bl_options = {"UNDO"}
    __annotations__ = {"filepath": hidden(StringProperty, subtype="FILE_PATH")}

    @classmethod
    def obstacle(cls, _context: types.Context) -> str:
        return ""

    def job(self, _context: types.Context, report: Report) -> Steps[None]:
        path: Path = path_of(self.filepath)
        return making.add_scan(report, path if path.is_dir() else path.parent)


def draw(layout: types.UILayout, context: types.Context, fold: _Fold) -> None:
    saved = context.scene.avaport_character
    for name in ("preview", "seed", *_FIRST):
        layout.prop(saved, name)
    if body := fold(layout, "Hair and Clothes"):
        _draw_wardrobe(body, saved)
    if body := fold(layout, "Body and Face"):
        _draw_sliders(body, saved, fold)
    layout.operator(CreateCharacter.bl_idname, icon="USER")
    layout.separator()
    row = layout.row(align=True)
    row.operator(Rig.bl_idname, icon="ARMATURE_DATA")
    row.operator(PlaceMarkers.bl_idname, text="Markers")
    layout.prop(saved, "up")
    row = layout.row(align=True)
    row.operator(MakeFace.bl_idname, icon="SHAPEKEY_DATA")
    row.operator(PlaceFaceMarkers.bl_idname, text="Markers")
    layout.operator(Dress.bl_idname, text="Dress From...", icon="MOD_CLOTH")
    layout.operator(Scan.bl_idname, text="From Scans...", icon="OUTLINER_OB_POINTCLOUD")


def _draw_wardrobe(layout: types.UILayout, saved: Character) -> None:
    for slot in SLOTS:
        layout.prop(saved, slot)
        layout.prop(saved, f"{slot}_colour")
    for name in ("beard", "glasses", "library"):
        layout.prop(saved, name)


def _draw_sliders(layout: types.UILayout, saved: Character, fold: _Fold) -> None:
    layout.prop(saved, "muscle")
    layout.prop(saved, "eyes")
    for group in dict.fromkeys(GROUPS.values()):
        if body := fold(layout, group):
            for name in GROUPS:
                if GROUPS[name] == group:
                    body.prop(saved, name)
