"""Operators that write, read, check and show avatar files."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy
from bpy import types
from bpy.props import BoolProperty, EnumProperty, StringProperty

from ..core import paths
from ..core.errors import AvaportError
from ..core.options import OPTIONS, Settings
from ..core.report import Report
from ..core.steps import Steps
from ..jobs.checks.verifying import verify
from ..jobs.pipeline import registry
from ..jobs.scene import open_scene
from ..jobs.viewer.child import ViewerProcess
from . import comparison, destinations, options, overview
from .running import JobOperator, shown

_FORMATS = [
    (each.name, f"{each.title} ({ending})", each.purpose, each.number) for ending, each in registry.WRITTEN.items()
]
_DROPPED = [ending for ending in registry.READ_DIRECTLY if ending not in {".glb", ".gltf", ".bvh"}]
"""Blender has importers of its own for the others."""
_viewers: list[ViewerProcess] = []


def hidden(kind: Any, **more: Any) -> Any:
    """An operator's property that is neither drawn nor remembered for its next run."""
    return kind(options={"HIDDEN", "SKIP_SAVE"}, **more)


def file_filter(endings: Iterable[str]) -> str:
    return ";".join(f"*{ending}" for ending in endings)


def path_of(text: str) -> Path:
    if not text:
        raise AvaportError("No file is named; choose one.")
    if text.startswith("//") and not bpy.data.filepath:
        raise AvaportError(f'"{text}" lies beside a .blend that is not saved yet; save it, or choose a full path.')
    return paths.usable(Path(bpy.path.abspath(text)))


class ExportAvatar(JobOperator):
    """Write the avatar, with its clips, to a file. Your scene is not changed"""

    bl_idname = "export_scene.avaport"
    bl_label = "Export Avatar"
    bl_options = {"PRESET"}
    __annotations__ = options.properties() | {
        "filepath": StringProperty(name="File", description="Where to write the avatar", subtype="FILE_PATH"),
        "format": EnumProperty(name="Format", description="The kind of file", items=_FORMATS),
        "world": EnumProperty(
            name="World",
            description="Whose bone names, rest pose and limits the avatar gets",
            items=options.world_items,
            options={"SKIP_SAVE"},
        ),
        "force": hidden(BoolProperty, description=OPTIONS["force"].help),
        "ask": hidden(BoolProperty, default=True, description="Show the file browser even if the sidebar names a file"),
        "collection": hidden(StringProperty, description="Export the avatar in this collection"),
        "check_existing": hidden(BoolProperty, default=True),
        "filter_glob": hidden(StringProperty, default=file_filter(registry.WRITTEN)),
    }
    _browsed = False
    if TYPE_CHECKING:
        world: str

    @classmethod
    def obstacle(cls, _context: types.Context) -> str:
        return overview.missing_avatar()

    def invoke(self, context: types.Context, _event: types.Event) -> set[str]:
        saved = context.scene.avaport
        options.copy(saved, self)
        destination = destinations.DESTINATIONS[saved.destination]
        self.filepath = saved.filepath or paths.portable_stem(overview.current().name) + destination.ending
        suffix = Path(self.filepath).suffix.lower()
        self.format = suffix[1:] if suffix in registry.WRITTEN else "mp4"
        if self.world == options.NONE:
            self.world = destination.world or options.NONE
        elif self.world != destination.world:
            self.filepath = f"{self.filepath.removesuffix(suffix)}_{self.world}.{self.format}"
        may_replace_unasked = suffix in registry.WRITTEN and not registry.WRITTEN[suffix].holds_work
        if saved.filepath and not self.ask and may_replace_unasked:
            return self.execute(context)
        self._browsed = True
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check(self, _context: types.Context) -> bool:
        """Keep the name's ending in step with the format."""
        before = self.filepath
        suffix = Path(before).suffix
        if Path(before).name and suffix.lower() != f".{self.format}":
            stem = before.removesuffix(suffix) if suffix.lower() in registry.WRITTEN else before
            self.filepath = f"{stem}.{self.format}"
        return self.filepath != before

    def draw(self, _context: types.Context) -> None:
        layout = self.layout
        layout.use_property_split = True
        layout.use_property_decorate = False
        layout.prop(self, "format")
        options.draw_choices(layout, self)
        layout.prop(self, "world")
        options.draw_format(layout, self)
        for title, draw in (("Adapt", options.draw_adapting), ("More", options.draw_more)):
            header, body = layout.panel(f"avaport_{title.lower()}", default_closed=True)
            header.label(text=title)
            if body:
                draw(body, self)

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        if Path(self.filepath).suffix.lower() not in registry.WRITTEN:
            self.check(context)
        target = path_of(self.filepath)
        world = "" if self.world == options.NONE else self.world
        # A collection's exporter is set up to write again and again, but nobody has been asked about a video there.
        is_confirmed = self._browsed or (bool(self.collection) and registry.target_format(target).holds_work)
        settings = self._settings(context, target, report)
        saved = context.scene.avaport
        if self._browsed and world == destinations.DESTINATIONS[saved.destination].world:
            options.copy(self, saved)
            saved.filepath = self.filepath
        export = open_scene.export_scene(report, settings, target, self.collection, world, is_confirmed=is_confirmed)
        return comparison.remembering(export, report)

    def _settings(self, context: types.Context, target: Path, report: Report) -> Settings:
        """The panel keeps its options from one format to the next, so only a script's are refused for not applying."""
        clips = None if self.collection else overview.ticked_clips(context.scene, nla=self.nla)
        settings = options.settings_of(self.properties, clips=clips, force=self.force)
        if not (self.options.is_invoke or self.collection):
            return settings
        unused = registry.inapplicable(settings, [target], as_input=False)
        for option, reason in unused.items():
            if option.panel != "format":  # those are not shown while they do not apply
                report.warn(f"{reason}.")
        return settings.without(unused)

    def summary(self, report: Report) -> str:
        main_file = Path(next(iter(report.files)))
        return f"Exported {main_file.name}. {report.verdict.removesuffix('.')}"


class ImportAvatar(JobOperator):
    """Add an avatar from a file to the scene"""

    bl_idname = "import_scene.avaport"
    bl_label = "Import Avatar"
    bl_options = {"UNDO"}
    __annotations__ = {
        "filepath": hidden(StringProperty, subtype="FILE_PATH"),
        "filter_glob": hidden(StringProperty, default=file_filter(registry.READ_DIRECTLY)),
    }

    def invoke(self, context: types.Context, _event: types.Event) -> set[str]:
        if self.filepath:  # it was dropped
            return self.execute(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def job(self, _context: types.Context, report: Report) -> Steps[None]:
        return open_scene.import_file(report, Settings(), path_of(self.filepath))

    def summary(self, report: Report) -> str:
        return f"Imported {report.name}"


class AvatarFiles(types.FileHandler):
    bl_idname = "AVAPORT_FH_avatar"
    bl_label = "Avaport"
    bl_file_extensions = ";".join(_DROPPED)
    bl_import_operator = ImportAvatar.bl_idname
    bl_export_operator = ExportAvatar.bl_idname

    @classmethod
    def poll_drop(cls, context: types.Context) -> bool:
        return bool(context.area and context.area.type in {"VIEW_3D", "OUTLINER"})


def _last_mp4(context: types.Context) -> Path | None:
    """The file of the last export, or else the one that the sidebar names."""
    if shown.report and shown.report.files:
        candidates = [Path(name) for name in shown.report.files]
    else:
        candidates = [Path(bpy.path.abspath(context.scene.avaport.filepath))]
    for path in candidates:
        if registry.format_of(path) is registry.AVATAR_FILE and path.is_file():
            return path
    return None


class _OnLastFile(JobOperator):
    @classmethod
    def obstacle(cls, context: types.Context) -> str:
        return "" if _last_mp4(context) else "Export an .mp4 first"

    def file(self, context: types.Context) -> Path:
        path = _last_mp4(context)
        assert path
        return path


class VerifyFile(_OnLastFile):
    """Import the exported file unseen, and compare it with your avatar on every frame"""

    bl_idname = "avaport.verify"
    bl_label = "Verify"

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        path = self.file(context)
        report.files[str(path)] = path.stat().st_size
        return verify(report, Settings(), None, path)

    def summary(self, report: Report) -> str:
        report.findings["Verified"] = {"Difference": f"{report.error_mm:.2f} mm"}
        return f"Verified: the file is within {report.error_mm:.2f} mm of the viewport"


class ViewFile(_OnLastFile):
    """Play the exported file in your web browser. Nothing leaves this computer"""

    bl_idname = "avaport.view"
    bl_label = "View in Browser"

    def job(self, context: types.Context, _report: Report) -> Steps[None]:
        yield from ()
        stop_viewers()
        _viewers.append(ViewerProcess(self.file(context)))
        bpy.ops.wm.url_open(url=_viewers[0].url)

    def summary(self, _report: Report) -> str:
        return f"Playing at {_viewers[0].url}"


def stop_viewers() -> None:
    while _viewers:
        _viewers.pop().close()


class ToggleClip(types.Operator):
    """Choose whether this clip is exported"""

    bl_idname = "avaport.toggle_clip"
    bl_label = "Tick Clip"
    bl_options = {"UNDO", "INTERNAL"}
    __annotations__ = {"name": hidden(StringProperty), "everything": hidden(BoolProperty)}

    def execute(self, context: types.Context) -> set[str]:
        skipped = context.scene.avaport.skipped
        names = overview.current().clips if self.everything else (self.name,)
        ticking = any(name in skipped for name in names)
        for name in names:
            if not ticking:
                skipped.add().name = name
            elif name in skipped:
                skipped.remove(skipped.find(name))
        return {"FINISHED"}
