"""The Avaport tab in the 3D View's sidebar: three choices and a button, with the rest folded away."""

import re
import textwrap
from pathlib import Path

from bpy import types

from ..adapt import devices
from ..core.errors import AvaportError
from ..core.report import Budget, words
from ..humanoid.roles import is_finger
from ..jobs.scene.sidecar_fields import BONES, CLIPS, FACE, LOOK, TRAITS, WHO
from ..model.components.expressions import Expressions
from ..model.components.springs import Springs
from . import comparison, maker, mixer, options, overview, speech
from .alive import EditExpression, EditSpring, component_of
from .copies import AddSample, MakeAdaptedCopy, TakeClips, TakeLook, ToggleHeatMap
from .files import ExportAvatar, ImportAvatar, ToggleClip, VerifyFile, ViewFile
from .running import shown
from .sidecar_editor import Describe, LoadBoneMap, Row, SaveBoneMap, lead_of, rows_of

_LETTER_PIXELS, _MARGIN_PIXELS = 6.3, 70
_OPEN_SECTIONS = ("Verified", "Heat map", "Not taken")


class _Tab(types.Panel):
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "Avaport"

    def form(self) -> types.UILayout:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        return self.layout


class _Folded(_Tab):
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, _context: types.Context) -> bool:
        return not shown.status and bool(overview.current().name)


class ExportPanel(_Tab):
    bl_idname, bl_label = "AVAPORT_PT_export", "Export"

    def draw(self, context: types.Context) -> None:
        layout, saved = self.form(), context.scene.avaport
        if status := shown.status:
            layout.progress(factor=status.done, text=status.label)
            layout.label(text="Press Esc to cancel")
            return
        now = overview.current()
        if not now.figures:
            _paragraph(layout, context, "There is no avatar in this scene yet.", "INFO")
            layout.operator(AddSample.bl_idname, icon="OUTLINER_OB_ARMATURE")
            layout.operator(ImportAvatar.bl_idname, text="Import Avatar...", icon="IMPORT")
            return
        box = layout.box().column(align=True)
        box.label(text=now.name, icon="OUTLINER_OB_ARMATURE", translate=False)
        counts = [(name, now.figures[name]) for name in ("triangles", "bones", "shape_keys", "textures")]
        _table(box, [(words(name), f"{count:,}") for name, count in (*counts, ("clips", len(now.clips)))])
        layout.prop(saved, "destination")
        options.draw_choices(layout, saved)
        layout.prop(saved, "filepath", placeholder="Ask me")
        options.draw_format(layout, saved)
        if saved.profile not in {options.NONE, ""}:
            _draw_budgets(layout.box().column(align=True), context, saved.profile, now.figures)
        button = layout.row()
        button.scale_y = 1.6
        button.operator(ExportAvatar.bl_idname, text="Export", icon="EXPORT").ask = False


def _draw_budgets(layout: types.UILayout, context: types.Context, profile: str, figures: dict[str, float]) -> None:
    try:
        limits = devices.load(profile).limits
    except AvaportError as error:
        _paragraph(layout, context, str(error), "ERROR")
        return
    measured = shown.report.budgets if shown.report and shown.profile == profile else []
    rows = [("", "Now", "Limit", "After")]
    for row in measured or [Budget(name, figures[name], limit) for name, limit in limits.items() if name in figures]:
        planned = f"{row.now:,g}" if row.met else f"\u2264{row.limit:,g}"
        after = planned if row.after is None else f"{row.after:,g}" + ("" if row.met else " !")
        rows.append((words(row.figure, short=True), f"{row.now:,g}", f"{row.limit:,g}", after))
    _table(layout, rows, 0.34)


class ReportPanel(_Tab):
    bl_idname, bl_label = "AVAPORT_PT_report", "Report"

    @classmethod
    def poll(cls, _context: types.Context) -> bool:
        return bool(shown.report) and not shown.status

    def draw(self, context: types.Context) -> None:
        layout, report = self.layout, shown.report
        assert report
        if report.verdict and report.ok:
            _paragraph(
                layout.box(),
                context,
                report.verdict,
                "CHECKMARK" if all(row.met for row in report.budgets) else "ERROR",
            )
        comparison.draw(layout)
        for messages, icon in ((report.failures, "CANCEL"), (report.warnings, "ERROR")):
            for message in messages:
                _paragraph(layout.box(), context, re.sub(r" \(--[a-z-]+\)", "", message), icon)
        if report.files:
            row = layout.row(align=True)
            row.operator(VerifyFile.bl_idname, icon="CHECKMARK")
            row.operator(ViewFile.bl_idname, text="View", icon="URL")
        sections = [(title, rows) for title, rows in report.sections() if title != "Device"]
        for title, rows in sorted(sections, key=lambda section: section[0] not in _OPEN_SECTIONS):
            name = "contents" if title == report.name else title.partition(" (")[0]
            if body := _fold(layout, name.capitalize(), closed=name not in _OPEN_SECTIONS):
                _table(
                    body.column(align=True),
                    [(Path(a).name if title == "Files" else a, b) for a, b in rows],
                    0.5 if title == "Files" else 0.38,
                )


class ClipsPanel(_Folded):
    bl_idname, bl_label = "AVAPORT_PT_clips", "Clips"

    def draw(self, context: types.Context) -> None:
        clips, skipped = overview.current().clips, context.scene.avaport.skipped
        if not clips:
            _paragraph(self.layout, context, "No action moves this avatar.", "INFO")
            return
        self.layout.operator(ToggleClip.bl_idname, text="All or None").everything = True
        column = self.layout.column(align=True)
        for name in clips:
            row, icon = column.row(), "CHECKBOX_DEHLT" if name in skipped else "CHECKBOX_HLT"
            row.alignment = "LEFT"
            row.operator(ToggleClip.bl_idname, text=name, icon=icon, emboss=False, translate=False).name = name


class AdaptPanel(_Folded):
    bl_idname, bl_label = "AVAPORT_PT_adapt", "Adapt"

    def draw(self, context: types.Context) -> None:
        layout = self.form()
        layout.operator(MakeAdaptedCopy.bl_idname, icon="DUPLICATE")
        layout.operator(ToggleHeatMap.bl_idname, icon="COLOR", depress=ToggleHeatMap.is_on(context))
        options.draw_adapting(layout, context.scene.avaport)


class TeleportPanel(_Folded):
    bl_idname, bl_label = "AVAPORT_PT_teleport", "Teleport"

    def draw(self, context: types.Context) -> None:
        layout, saved = self.form(), context.scene.avaport
        layout.prop(saved, "world")
        row, world = layout.row(), saved.world or options.NONE
        row.enabled = world != options.NONE
        text = "Export for World..." if row.enabled else "Choose a World First"
        row.operator(ExportAvatar.bl_idname, text=text, icon="WORLD").world = world
        layout.separator()
        layout.operator(TakeClips.bl_idname, text="Take Clips From...", icon="ACTION")
        layout.operator(TakeLook.bl_idname, text="Take Look From...", icon="USER")


class MixPanel(_Folded):
    bl_idname, bl_label = "AVAPORT_PT_mix", "Mix"

    def draw(self, context: types.Context) -> None:
        mixer.draw(self.form(), context)


class SpeakPanel(_Folded):
    bl_idname, bl_label = "AVAPORT_PT_speak", "Speak"

    def draw(self, context: types.Context) -> None:
        speech.draw(self.form(), context)


class MakePanel(_Tab):
    bl_idname, bl_label, bl_options = "AVAPORT_PT_make", "Make", {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, _context: types.Context) -> bool:
        return not shown.status

    def draw(self, context: types.Context) -> None:
        maker.draw(self.form(), context, _fold)


class DescriptionPanel(_Folded):
    bl_idname, bl_label = "AVAPORT_PT_description", "Description and Bones"

    def draw(self, context: types.Context) -> None:
        layout = self.form()
        layout.operator(Describe.bl_idname, icon="VIEWZOOM")
        _draw_rows(layout, rows_of(context, WHO))
        if (bones := rows_of(context, BONES)) and (body := _fold(layout, "Bone Map")):
            buttons = body.row(align=True)
            buttons.operator(LoadBoneMap.bl_idname, text="Load...")
            buttons.operator(SaveBoneMap.bl_idname, text="Save...")
            _draw_rows(body, [row for row in bones if not is_finger(row.term)], lead_of(context).data)
            if fingers := _fold(body, "Fingers"):
                _draw_rows(fingers, [row for row in bones if is_finger(row.term)], lead_of(context).data)
        for section, title in {
            LOOK: "Look",
            CLIPS: "Clip Labels",
            FACE: "Face",
            **{name: _spaced(name) for name in TRAITS},
        }.items():
            if (rows := rows_of(context, section)) and (body := _fold(layout, title)):
                _draw_rows(body, rows)


class AlivePanel(_Folded):
    bl_idname, bl_label = "AVAPORT_PT_alive", "Expressions and Springs"

    def draw(self, context: types.Context) -> None:
        try:
            expressions, springs = component_of(context, Expressions).items, component_of(context, Springs).chains
        except AvaportError as error:
            _paragraph(self.layout, context, str(error), "ERROR")
            return
        faces = [each.name + (f" ({len(each.keys)})" if each.keys else "") for each in expressions]
        chains = [f"{chain.joints[0].bone} ({len(chain.joints)})" for chain in springs]
        for title, names, edit, adding in (
            ("Expressions", faces, EditExpression, "Add from Shape Keys..."),
            ("Springs", chains, EditSpring, "Add from Selected Bones..."),
        ):
            if body := _fold(self.layout, title, closed=False):
                column = body.column(align=True)
                for index, name in enumerate(names):
                    row = column.row(align=True)
                    row.operator(edit.bl_idname, text=name, translate=False).index = index
                    removal = row.operator(edit.bl_idname, text="", icon="X")
                    removal.index, removal.remove = index, True
                body.operator(edit.bl_idname, text=adding, icon="ADD")


class MorePanel(_Folded):
    bl_idname, bl_label = "AVAPORT_PT_more", "More"

    def draw(self, context: types.Context) -> None:
        options.draw_more(self.form(), context.scene.avaport)
        self.layout.separator()
        self.layout.operator(ImportAvatar.bl_idname, text="Import Avatar...", icon="IMPORT")
        self.layout.operator(AddSample.bl_idname, icon="OUTLINER_OB_ARMATURE")


def _draw_rows(layout: types.UILayout, rows: list[Row], armature: types.Armature | None = None) -> None:
    column = layout.column(align=True)
    column.use_property_split = False
    for row in rows:
        line = column.split(factor=0.48, align=True)
        line.alert = row.refused
        line.label(
            text=row.term if row.section in {CLIPS, FACE} else _spaced(row.term.removesuffix("Communication")),
            translate=False,
        )
        if armature:
            line.prop_search(row, "text", armature, "bones", text="")
        else:
            line.prop(row, "text", text="")


def _spaced(term: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", term).title()


def _fold(layout: types.UILayout, title: str, *, closed: bool = True) -> types.UILayout | None:
    """The body of a section, or None while it is folded away."""
    header, body = layout.panel(f"avaport_{title.lower()}"[:60], default_closed=closed)
    header.label(text=title)
    return body


def _table(layout: types.UILayout, rows: list[tuple[str, ...]], first: float = 0.5) -> None:
    for label, *values in rows:
        line = layout.split(factor=first, align=True)
        line.scale_y = 0.85
        line.label(text=label, translate=False)
        cells = line.grid_flow(row_major=True, columns=len(values), even_columns=True, align=True)
        for value in values:
            cell = cells.row()
            cell.alignment = "RIGHT"
            cell.label(text=value, translate=False)


def _paragraph(layout: types.UILayout, context: types.Context, text: str, icon: str) -> None:
    width = (context.region.width / context.preferences.system.ui_scale - _MARGIN_PIXELS) / _LETTER_PIXELS
    column = layout.column(align=True)
    column.scale_y = 0.85
    for index, line in enumerate(textwrap.wrap(text, max(16, int(width)))):
        column.label(text=line, icon="BLANK1" if index else icon, translate=False)
