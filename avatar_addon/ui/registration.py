"""Everything that the add-on adds to Blender, and takes away again."""

from contextlib import ExitStack
from typing import Any

import bpy
from bpy import types
from bpy.props import PointerProperty

from .. import cli
from ..jobs.pipeline import registry
from . import alive, comparison, copies, files, maker, mixer, options, overview, panels, running, sidecar_editor, speech

_PROPERTY_GROUPS = (
    options.SkippedClip,
    options.SceneOptions,
    sidecar_editor.Row,
    sidecar_editor.Sheet,
    mixer.MixRow,
    mixer.MixSettings,
    maker.Character,
    speech.SpeechSettings,
)
"""Each after those that it holds."""
_OPERATORS = (
    files.ExportAvatar,
    files.ImportAvatar,
    files.VerifyFile,
    files.ViewFile,
    files.ToggleClip,
    comparison.Compare,
    copies.AddSample,
    copies.MakeAdaptedCopy,
    copies.ToggleHeatMap,
    copies.TakeLook,
    copies.TakeClips,
    mixer.EditMix,
    mixer.MakeMix,
    speech.Speak,
    maker.CreateCharacter,
    maker.PlaceMarkers,
    maker.Rig,
    maker.PlaceFaceMarkers,
    maker.MakeFace,
    maker.Dress,
    maker.Scan,
    sidecar_editor.Describe,
    sidecar_editor.SaveBoneMap,
    sidecar_editor.LoadBoneMap,
    alive.EditExpression,
    alive.EditSpring,
)
_PANELS = (
    panels.ExportPanel,
    panels.ReportPanel,
    panels.ClipsPanel,
    panels.AdaptPanel,
    panels.TeleportPanel,
    panels.MixPanel,
    panels.SpeakPanel,
    panels.MakePanel,
    panels.DescriptionPanel,
    panels.AlivePanel,
    panels.MorePanel,
)
"""In the order in which the sidebar shows them."""
_CLASSES = (*_PROPERTY_GROUPS, *_OPERATORS, files.AvatarFiles, *_PANELS)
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
    """All or nothing: each addition leaves its own undoing, which runs at once if a later one fails."""
    with ExitStack() as undo:
        for each in _CLASSES:
            bpy.utils.register_class(each)
            undo.callback(bpy.utils.unregister_class, each)
        _add_properties(undo)
        _add_listeners(undo)
        command = bpy.utils.register_cli_command("avaport", cli.run)
        undo.callback(bpy.utils.unregister_cli_command, command)
        undo.callback(files.stop_viewers)
        undo.callback(_forget_file)
        _undo.push(undo.pop_all())


def _add_properties(undo: ExitStack) -> None:
    for owner, name, group in (
        (types.Scene, "avaport", options.SceneOptions),
        (types.WindowManager, "avaport", sidecar_editor.Sheet),
        (types.Scene, "avaport_mix", mixer.MixSettings),
        (types.Scene, "avaport_character", maker.Character),
        (types.Scene, "avaport_speech", speech.SpeechSettings),
    ):
        setattr(owner, name, PointerProperty(type=group))
        undo.callback(delattr, owner, name)


def _add_listeners(undo: ExitStack) -> None:
    """Menus and lists of handlers take functions in the same way."""
    handlers = bpy.app.handlers
    for listeners, function in (
        (types.TOPBAR_MT_file_export, _export_entry),
        (types.TOPBAR_MT_file_import, _import_entry),
        (handlers.load_post, _forget_file),
        (handlers.depsgraph_update_post, overview.forget),
        (handlers.undo_post, overview.forget),
        (handlers.redo_post, overview.forget),
    ):
        listeners.append(function)
        undo.callback(listeners.remove, function)


def unregister() -> None:
    _undo.close()
