"""Edit the avatar's description and bone map. The fields live in the window; each edit is stored on the avatar."""

from typing import Any

import bpy
from bpy import types
from bpy.props import BoolProperty, CollectionProperty, StringProperty

from ..blender.properties import ROLES_PROPERTY, SIDECAR_PROPERTY, stored_characteristics
from ..core.errors import AvaportError
from ..core.report import Report, listed
from ..core.steps import Steps
from ..formats.mpegv import sidecar
from ..humanoid import bone_map
from ..jobs.outputs.destination import Destination
from ..jobs.scene import sidecar_fields
from ..jobs.scene.sidecar_fields import BONES, Field
from . import overview
from .copies import missing_armature, scene_settings
from .files import hidden, path_of
from .running import JobOperator, shown


def lead_of(context: types.Context) -> types.Object:
    return context.view_layer.objects.get(overview.current().name)


def rows_of(context: types.Context, section: str) -> list["Row"]:
    """None, unless they describe the present avatar."""
    sheet = context.window_manager.avaport
    if sheet.owner != overview.current().name:
        return []
    return [row for row in sheet.rows if row.section == section]


def _store(row: "Row", context: types.Context) -> None:
    lead = context.view_layer.objects.get(context.window_manager.avaport.owner)
    if not lead:
        return
    if row.section == BONES:
        _store_bone(row, lead, rows_of(context, BONES))
    else:
        _store_field(row, lead)


def _store_bone(row: "Row", lead: types.Object, bone_rows: list["Row"]) -> None:
    """A bone has one role, so it loses any other."""
    for other in bone_rows:
        if row.text and other.text == row.text and other.term != row.term:
            other.text = ""
    lead[ROLES_PROPERTY] = {other.term: other.text for other in bone_rows}


def _store_field(row: "Row", lead: types.Object) -> None:
    """A value that the sidecar's reader would refuse is marked, and not stored."""
    try:
        edited = sidecar_fields.edited(stored_characteristics(lead), Field(row.section, row.term, row.text))
        data = sidecar.encode(edited)
        sidecar.decode(data, row.term)
    except AvaportError as error:
        shown.report = Report(ok=False, failures=[str(error)])
        row.refused = True
    else:
        lead[SIDECAR_PROPERTY] = data.decode()
        row.refused = False


class Row(types.PropertyGroup):
    __annotations__ = {
        "section": StringProperty(),
        "term": StringProperty(),
        "refused": BoolProperty(),
        "text": StringProperty(
            name="Value",
            description="Lengths are in metres, and colours like #c08060. What you enter outranks what is measured",
            update=_store,
        ),
    }


class Sheet(types.PropertyGroup):
    __annotations__ = {"owner": StringProperty(), "rows": CollectionProperty(type=Row)}


class Describe(JobOperator):
    """Measure the avatar and recognise its bones, so that you can correct and add to the result"""

    bl_idname = "avaport.describe"
    bl_label = "Describe Avatar"

    @classmethod
    def obstacle(cls, _context: types.Context) -> str:
        return overview.missing_avatar()

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        settings = scene_settings(context)
        now = overview.current()
        sheet = context.window_manager.avaport
        fields = yield from sidecar_fields.fields_of_open_scene(report, settings, list(now.clips))
        sheet.owner = ""  # so that filling in is no edit
        sheet.rows.clear()
        for field in fields:
            row = sheet.rows.add()
            row.section = field.section
            row.term = field.term
            row.text = field.text
        sheet.owner = now.name


class _WithBoneMap(JobOperator):
    @classmethod
    def obstacle(cls, context: types.Context) -> str:
        if reason := missing_armature(context):
            return reason
        return "" if rows_of(context, BONES) else "Describe the avatar first"

    def invoke(self, context: types.Context, _event: types.Event) -> set[str]:
        self.properties.filepath = self.properties.filepath or "bones.toml"
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


def _map_file(**more: Any) -> dict[str, Any]:
    return {
        "filepath": hidden(StringProperty, subtype="FILE_PATH"),
        "filter_glob": hidden(StringProperty, default="*.toml"),
        **more,
    }


class SaveBoneMap(_WithBoneMap):
    """Write the bone map to a file, for other avatars with this rig and for --bone-map"""

    bl_idname = "avaport.save_bone_map"
    bl_label = "Save Bone Map"
    __annotations__ = _map_file(check_existing=hidden(BoolProperty, default=True))

    def job(self, context: types.Context, _report: Report) -> Steps[None]:
        yield from ()
        path = path_of(bpy.path.ensure_ext(self.filepath, ".toml"))
        with Destination(path).writing(Report()) as outputs:
            outputs.write(path, bone_map.encode({row.term: row.text for row in rows_of(context, BONES)}))


class LoadBoneMap(_WithBoneMap):
    """Take the bone map from a file"""

    bl_idname = "avaport.load_bone_map"
    bl_label = "Load Bone Map"
    bl_options = {"UNDO"}
    __annotations__ = _map_file()

    def job(self, context: types.Context, _report: Report) -> Steps[None]:
        yield from ()
        roles = bone_map.read(path_of(self.filepath))
        lead = lead_of(context)
        if unknown := [name for name in roles.values() if name and name not in lead.data.bones]:
            raise AvaportError(f'The bone map names {listed(unknown)}, which "{lead.name}" lacks; choose another file.')
        rows = rows_of(context, BONES)
        if not roles.keys() <= {row.term for row in rows}:  # they were made for another body plan, or a shorter tail
            lead[ROLES_PROPERTY] = roles
            context.window_manager.avaport.owner = ""
            return
        for row in rows:
            if row.term in roles:
                row.text = roles[row.term]
