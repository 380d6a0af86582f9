"""Everything that the add-on adds to Blender, and takes away again."""

from contextlib import ExitStack
from typing import Any

import bpy
from bpy import types
from bpy.props import PointerProperty

from .. import cli
from ..jobs.pipeline import registry
from . import alive, comparison, copies, files, maker, mixer, options, overview, panels, running, sidecar_editor, speech

_CLASSES = (
    *(options.SkippedClip, options.SceneOptions, sidecar_editor.Row, sidecar_editor.Sheet),
    *(files.ExportAvatar, files.ImportAvatar, files.VerifyFile, files.ViewFile, files.ToggleClip, files.AvatarFiles),
    *(mixer.MixRow, mixer.MixSettings, mixer.EditMix, mixer.MakeMix),
    *(copies.AddSample, copies.MakeAdaptedCopy, copies.ToggleHeatMap, copies.TakeLook, copies.TakeClips),
    *(sidecar_editor.Describe, sidecar_editor.SaveBoneMap, sidecar_editor.LoadBoneMap),
    *(panels.ExportPanel, panels.ReportPanel, panels.ClipsPanel, panels.AdaptPanel, panels.TeleportPanel),
    *(maker.Character, maker.CreateCharacter, maker.PlaceMarkers, maker.Rig, maker.Dress, maker.Scan),
    *(speech.SpeechSettings, speech.Speak, panels.MixPanel, panels.SpeakPanel, panels.MakePanel, comparison.Compare),
    *(alive.EditExpression, alive.EditSpring, panels.DescriptionPanel, panels.AlivePanel, panels.MorePanel),
)
_undo = ExitStack()


def _export_entry(menu: types.Menu, _context: types.Context) -> None:
    menu.layout.operator(files.ExportAvatar.bl_idname, text="Avaport Avatar (.mp4, .glb, .vrm, .fbx, ...)")


def _import_entry(menu: types.Menu, _context: types.Context) -> None:
    menu.layout.operator(files.ImportAvatar.bl_idname, text=f"Avaport Avatar ({', '.join(registry.READ_DIRECTLY)})")


@bpy.app.handlers.persistent
def _forget_file(*_arguments: Any) -> None:
    running.shown.report = None
    overview.forget()
    comparison.forget()


def register() -> None:
    with ExitStack() as undo:
        for each in _CLASSES:
            bpy.utils.register_class(each)
            undo.callback(bpy.utils.unregister_class, each)
        for owner, group in ((types.Scene, options.SceneOptions), (types.WindowManager, sidecar_editor.Sheet)):
            owner.avaport = PointerProperty(type=group)
            undo.callback(delattr, owner, "avaport")
        for name, saved in (
            ("avaport_mix", mixer.MixSettings),
            ("avaport_character", maker.Character),
            ("avaport_speech", speech.SpeechSettings),
        ):
            setattr(types.Scene, name, PointerProperty(type=saved))
            undo.callback(delattr, types.Scene, name)
        handlers = bpy.app.handlers
        for listeners, function in (
            (types.TOPBAR_MT_file_export, _export_entry),
            (types.TOPBAR_MT_file_import, _import_entry),
            (handlers.load_post, _forget_file),
            *(
                (event, overview.forget)
                for event in (handlers.depsgraph_update_post, handlers.undo_post, handlers.redo_post)
            ),
        ):
            listeners.append(function)
            undo.callback(listeners.remove, function)
        undo.callback(bpy.utils.unregister_cli_command, bpy.utils.register_cli_command("avaport", cli.run))
        undo.callback(files.stop_viewers)
        undo.callback(_forget_file)
        _undo.push(undo.pop_all())


def unregister() -> None:
    _undo.close()
