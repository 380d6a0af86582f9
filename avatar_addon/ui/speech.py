"""The Speak panel."""

from bpy import types
from bpy.props import StringProperty

from ..core.extras import has_extra
from ..core.report import Report
from ..core.steps import Steps
from ..jobs.scene import making
from .copies import missing_armature, scene_settings
from .files import path_of
from .running import JobOperator


class SpeechSettings(types.PropertyGroup):
    __annotations__ = {
        "text": StringProperty(name="Words", description="With marks such as [wave], [happy] and [look left]"),
        "audio": StringProperty(name="Recording", description="In place of a made voice", subtype="FILE_PATH"),
    }


class Speak(JobOperator):
    """Make a copy of this avatar with a clip in which it speaks, and add the sound to the sequencer"""

    bl_idname = "avaport.speak"
    bl_label = "Speak"
    bl_options = {"UNDO"}

    @classmethod
    def obstacle(cls, context: types.Context) -> str:
        saved = context.scene.avaport_speech
        lacking = "" if saved.audio or saved.text.strip() else "Type the words, or choose a recording"
        return missing_armature(context) or lacking

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        saved = context.scene.avaport_speech
        settings = scene_settings(context)
        recording = path_of(saved.audio) if saved.audio else None
        return making.speaking_copy(report, settings, saved.text, recording)


def draw(layout: types.UILayout, context: types.Context) -> None:
    for name in ("text", "audio"):
        layout.prop(context.scene.avaport_speech, name)
    if not has_extra("speech"):
        layout.label(text="Made voices need the speech extra", icon="INFO")
    layout.operator(Speak.bl_idname, icon="SPEAKER")
