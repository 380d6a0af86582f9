"""Operators that add an avatar to the scene: the sample, or a changed copy beside the original."""

from pathlib import Path

from bpy import types
from bpy.props import BoolProperty, CollectionProperty, StringProperty

from ..blender.read.meshes import HEAT_MAP
from ..core.options import Settings
from ..core.report import Report
from ..core.steps import Steps
from ..jobs.pipeline import registry
from ..jobs.scene import open_scene
from . import options, overview
from .files import file_filter, hidden, path_of
from .running import JobOperator


def scene_settings(context: types.Context) -> Settings:
    saved = context.scene.avaport
    return options.settings_of(saved, clips=overview.ticked_clips(context.scene, nla=saved.nla))


def missing_armature(context: types.Context) -> str:
    if reason := overview.missing_avatar():
        return reason
    lead = context.view_layer.objects.get(overview.current().name)
    return "" if lead and lead.type == "ARMATURE" else "This avatar has no armature"


class AddSample(JobOperator):
    """Add a rigged, textured avatar with shape keys and clips, to try things on"""

    bl_idname = "avaport.add_sample"
    bl_label = "Add Sample Avatar"
    bl_options = {"UNDO"}

    def job(self, _context: types.Context, report: Report) -> Steps[None]:
        return open_scene.add_sample(report)


class MakeAdaptedCopy(JobOperator):
    """Put the lighter avatar beside the original, to compare them before you export"""

    bl_idname = "avaport.adapted_copy"
    bl_label = "Make Adapted Copy"
    bl_options = {"UNDO"}

    @classmethod
    def obstacle(cls, _context: types.Context) -> str:
        return overview.missing_avatar()

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        return open_scene.adapted_copy(report, scene_settings(context))


class ToggleHeatMap(types.Operator):
    """Colour adapted copies by how far they are from the original: blue is the same, red is the furthest"""

    bl_idname = "avaport.heat_map"
    bl_label = "Heat Map"
    bl_options = {"INTERNAL"}
    type_before = "SOLID"
    colour_type_before = "MATERIAL"

    @classmethod
    def poll(cls, context: types.Context) -> bool:
        cls.poll_message_set("Make an adapted copy first")
        meshes = (obj.data for obj in context.scene.objects if obj.type == "MESH")
        in_view = getattr(context.space_data, "type", "") == "VIEW_3D"
        return in_view and (cls.is_on(context) or any(HEAT_MAP in mesh.attributes for mesh in meshes))

    @staticmethod
    def is_on(context: types.Context) -> bool:
        shading = context.space_data.shading
        return shading.type == "SOLID" and shading.color_type == "VERTEX"

    def execute(self, context: types.Context) -> set[str]:
        shading = context.space_data.shading
        if self.is_on(context):
            shading.color_type = ToggleHeatMap.colour_type_before
            shading.type = ToggleHeatMap.type_before
        else:
            ToggleHeatMap.type_before = shading.type
            shading.type = "SOLID"
            ToggleHeatMap.colour_type_before = shading.color_type
            shading.color_type = "VERTEX"
        return {"FINISHED"}


class FromFile(JobOperator):
    @classmethod
    def obstacle(cls, context: types.Context) -> str:
        return missing_armature(context)

    def invoke(self, context: types.Context, _event: types.Event) -> set[str]:
        if self.filepath:
            return self.execute(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def paths(self) -> list[Path]:
        first = path_of(self.filepath)
        selected = [Path(first.parent, file.name) for file in self.files if file.name]
        return selected or [first]


class TakeLook(FromFile):
    """Make a copy of this avatar with another's height, proportions and colours, from its .mpegv.xml file"""

    bl_idname = "avaport.take_look"
    bl_label = "Take Look"
    bl_options = {"UNDO"}
    __annotations__ = {
        "filepath": hidden(StringProperty, subtype="FILE_PATH"),
        "filter_glob": hidden(StringProperty, default="*.xml"),
    }

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        return open_scene.copy_with_look(report, scene_settings(context), path_of(self.filepath))


class TakeClips(FromFile):
    """Make a copy of this avatar that also plays the clips of other humanoids, such as motion capture"""

    bl_idname = "avaport.take_clips"
    bl_label = "Take Clips"
    bl_options = {"UNDO"}
    __annotations__ = {
        "filepath": hidden(StringProperty, subtype="FILE_PATH"),
        "files": hidden(CollectionProperty, type=types.OperatorFileListElement),
        "filter_glob": hidden(StringProperty, default=file_filter(registry.READ)),
        "in_place": BoolProperty(
            name="In Place", description="Take the travel out, so that the avatar walks on the spot"
        ),
        "only": StringProperty(
            name="Only", description="Names or shared labels such as Walk, separated by commas. Empty takes all"
        ),
    }

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        wanted = options.listed_in(self.only)
        return open_scene.copy_with_clips(report, scene_settings(context), self.paths(), wanted, self.in_place)
