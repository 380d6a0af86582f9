"""The Avaport tab in the 3D View's sidebar: three choices and a button, with the rest folded away."""

import re
import textwrap
from pathlib import Path

from bpy import types

from ..adapt import devices
from ..core.errors import AvaportError
from ..core.report import Budget, Report, words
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

_LETTER_PIXELS = 6.3
"""The mean width of a letter, for wrapping text, which Blender's labels do not do."""
_MARGIN_PIXELS = 70
_LEAST_LINE_LETTERS = 16
_TEXT_ROW_SCALE = 0.85
_EXPORT_BUTTON_SCALE = 1.6
_LONGEST_SECTION_ID = 60

# The share of a row that its label takes.
_USUAL_LABEL_SHARE = 0.5
_BUDGET_LABEL_SHARE = 0.34
_REPORT_LABEL_SHARE = 0.38
_FIELD_LABEL_SHARE = 0.48

_FLAG_IN_BRACKETS = re.compile(r" \(--[a-z-]+\)")
"""Messages name an option by its label and then by its flag, which is of no use here."""
_OPEN_SECTIONS = ("Verified", "Heat map", "Not taken")


class _Tab(types.Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Avaport"

    def form(self) -> types.UILayout:
        self.layout.use_property_split = True
        self.layout.use_property_decorate = False
        return self.layout


class _Folded(_Tab):
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, _context: types.Context) -> bool:
        return not shown.status and bool(overview.current().name)


class ExportPanel(_Tab):
    bl_idname = "AVAPORT_PT_export"
    bl_label = "Export"

    def draw(self, context: types.Context) -> None:
        layout = self.form()
        saved = context.scene.avaport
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
        counts = {name: now.figures[name] for name in ("triangles", "bones", "shape_keys", "textures")}
        counts["clips"] = len(now.clips)
        _table(box, [(words(name), f"{count:,}") for name, count in counts.items()])
        layout.prop(saved, "destination")
        options.draw_choices(layout, saved)
        layout.prop(saved, "filepath", placeholder="Ask me")
        options.draw_format(layout, saved)
        if saved.profile not in {options.NONE, ""}:
            _draw_budgets(layout.box().column(align=True), context, saved.profile, now.figures)
        button = layout.row()
        button.scale_y = _EXPORT_BUTTON_SCALE
        button.operator(ExportAvatar.bl_idname, text="Export", icon="EXPORT").ask = False


def _draw_budgets(layout: types.UILayout, context: types.Context, profile: str, figures: dict[str, float]) -> None:
    try:
        limits = devices.load(profile).limits
    except AvaportError as error:
        _paragraph(layout, context, str(error), "ERROR")
        return
    budgets = shown.report.budgets if shown.report and shown.profile == profile else []
    if not budgets:
        budgets = [Budget(name, figures[name], limit) for name, limit in limits.items() if name in figures]
    rows: list[tuple[str, ...]] = [("", "Now", "Limit", "After")]
    for budget in budgets:
        rows.append((words(budget.figure, short=True), f"{budget.now:,g}", f"{budget.limit:,g}", _after_text(budget)))
    _table(layout, rows, _BUDGET_LABEL_SHARE)


def _after_text(budget: Budget) -> str:
    """What was measured after adapting, or else what adapting is to reach."""
    if budget.after is not None:
        return f"{budget.after:,g}" if budget.met else f"{budget.after:,g} !"
    return f"{budget.now:,g}" if budget.met else f"\u2264{budget.limit:,g}"


class ReportPanel(_Tab):
    bl_idname = "AVAPORT_PT_report"
    bl_label = "Report"

    @classmethod
    def poll(cls, _context: types.Context) -> bool:
        return bool(shown.report) and not shown.status

    def draw(self, context: types.Context) -> None:
        layout = self.layout
        report = shown.report
        assert report
        if report.verdict and report.ok:
            icon = "CHECKMARK" if all(budget.met for budget in report.budgets) else "ERROR"
            _paragraph(layout.box(), context, report.verdict, icon)
        comparison.draw(layout)
        for messages, icon in ((report.failures, "CANCEL"), (report.warnings, "ERROR")):
            for message in messages:
                _paragraph(layout.box(), context, _FLAG_IN_BRACKETS.sub("", message), icon)
        if report.files:
            row = layout.row(align=True)
            row.operator(VerifyFile.bl_idname, icon="CHECKMARK")
            row.operator(ViewFile.bl_idname, text="View", icon="URL")
        _draw_sections(layout, report)


def _draw_sections(layout: types.UILayout, report: Report) -> None:
    """The open ones come first. The device's is left to the Export panel."""
    sections = [(title, rows) for title, rows in report.sections() if title != "Device"]
    for title, rows in sorted(sections, key=lambda section: section[0] not in _OPEN_SECTIONS):
        name = "contents" if title == report.name else title.partition(" (")[0]
        body = _fold(layout, name.capitalize(), closed=name not in _OPEN_SECTIONS)
        if not body:
            continue
        column = body.column(align=True)
        if title == "Files":
            _table(column, [(Path(path).name, size) for path, size in rows])
        else:
            _table(column, rows, _REPORT_LABEL_SHARE)


class ClipsPanel(_Folded):
    bl_idname = "AVAPORT_PT_clips"
    bl_label = "Clips"

    def draw(self, context: types.Context) -> None:
        clips = overview.current().clips
        skipped = context.scene.avaport.skipped
        if not clips:
            _paragraph(self.layout, context, "No action moves this avatar.", "INFO")
            return
        self.layout.operator(ToggleClip.bl_idname, text="All or None").everything = True
        column = self.layout.column(align=True)
        for name in clips:
            row = column.row()
            icon = "CHECKBOX_DEHLT" if name in skipped else "CHECKBOX_HLT"
            row.alignment = "LEFT"
            row.operator(ToggleClip.bl_idname, text=name, icon=icon, emboss=False, translate=False).name = name


class AdaptPanel(_Folded):
    bl_idname = "AVAPORT_PT_adapt"
    bl_label = "Adapt"

    def draw(self, context: types.Context) -> None:
        layout = self.form()
        layout.operator(MakeAdaptedCopy.bl_idname, icon="DUPLICATE")
        layout.operator(ToggleHeatMap.bl_idname, icon="COLOR", depress=ToggleHeatMap.is_on(context))
        options.draw_adapting(layout, context.scene.avaport)


class TeleportPanel(_Folded):
    bl_idname = "AVAPORT_PT_teleport"
    bl_label = "Teleport"

    def draw(self, context: types.Context) -> None:
        layout = self.form()
        saved = context.scene.avaport
        layout.prop(saved, "world")
        row = layout.row()
        world = saved.world or options.NONE
        row.enabled = world != options.NONE
        text = "Export for World..." if row.enabled else "Choose a World First"
        row.operator(ExportAvatar.bl_idname, text=text, icon="WORLD").world = world
        layout.separator()
        layout.operator(TakeClips.bl_idname, text="Take Clips From...", icon="ACTION")
        layout.operator(TakeLook.bl_idname, text="Take Look From...", icon="USER")


class MixPanel(_Folded):
    bl_idname = "AVAPORT_PT_mix"
    bl_label = "Mix"

    def draw(self, context: types.Context) -> None:
        mixer.draw(self.form(), context)


class SpeakPanel(_Folded):
    bl_idname = "AVAPORT_PT_speak"
    bl_label = "Speak"

    def draw(self, context: types.Context) -> None:
        speech.draw(self.form(), context)


class MakePanel(_Tab):
    bl_idname = "AVAPORT_PT_make"
    bl_label = "Make"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, _context: types.Context) -> bool:
        return not shown.status

    def draw(self, context: types.Context) -> None:
        maker.draw(self.form(), context, _fold)


class DescriptionPanel(_Folded):
    bl_idname = "AVAPORT_PT_description"
    bl_label = "Description and Bones"

    def draw(self, context: types.Context) -> None:
        layout = self.form()
        layout.operator(Describe.bl_idname, icon="VIEWZOOM")
        _draw_rows(layout, rows_of(context, WHO))
        _draw_bone_map(layout, context)
        titles = {LOOK: "Look", CLIPS: "Clip Labels", FACE: "Face"} | {name: _spaced(name) for name in TRAITS}
        for section, title in titles.items():
            rows = rows_of(context, section)
            if not rows:
                continue
            if body := _fold(layout, title):
                _draw_rows(body, rows)


def _draw_bone_map(layout: types.UILayout, context: types.Context) -> None:
    rows = rows_of(context, BONES)
    body = _fold(layout, "Bone Map") if rows else None
    if not body:
        return
    buttons = body.row(align=True)
    buttons.operator(LoadBoneMap.bl_idname, text="Load...")
    buttons.operator(SaveBoneMap.bl_idname, text="Save...")
    armature = lead_of(context).data
    _draw_rows(body, [row for row in rows if not is_finger(row.term)], armature)
    if fingers := _fold(body, "Fingers"):
        _draw_rows(fingers, [row for row in rows if is_finger(row.term)], armature)


class AlivePanel(_Folded):
    bl_idname = "AVAPORT_PT_alive"
    bl_label = "Expressions and Springs"

    def draw(self, context: types.Context) -> None:
        try:
            expressions = component_of(context, Expressions).items
            springs = component_of(context, Springs).chains
        except AvaportError as error:
            _paragraph(self.layout, context, str(error), "ERROR")
            return
        if body := _fold(self.layout, "Expressions", closed=False):
            names = [f"{each.name} ({len(each.keys)})" if each.keys else each.name for each in expressions]
            _draw_entries(body, names, EditExpression.bl_idname, "Add from Shape Keys...")
        if body := _fold(self.layout, "Springs", closed=False):
            names = [f"{chain.joints[0].bone} ({len(chain.joints)})" for chain in springs]
            _draw_entries(body, names, EditSpring.bl_idname, "Add from Selected Bones...")


def _draw_entries(layout: types.UILayout, names: list[str], operator: str, add_label: str) -> None:
    """One operator edits an entry, removes it, or adds another."""
    column = layout.column(align=True)
    for index, name in enumerate(names):
        row = column.row(align=True)
        row.operator(operator, text=name, translate=False).index = index
        removal = row.operator(operator, text="", icon="X")
        removal.index = index
        removal.remove = True
    layout.operator(operator, text=add_label, icon="ADD")


class MorePanel(_Folded):
    bl_idname = "AVAPORT_PT_more"
    bl_label = "More"

    def draw(self, context: types.Context) -> None:
        options.draw_more(self.form(), context.scene.avaport)
        self.layout.separator()
        self.layout.operator(ImportAvatar.bl_idname, text="Import Avatar...", icon="IMPORT")
        self.layout.operator(AddSample.bl_idname, icon="OUTLINER_OB_ARMATURE")


def _draw_rows(layout: types.UILayout, rows: list[Row], armature: types.Armature | None = None) -> None:
    column = layout.column(align=True)
    column.use_property_split = False
    for row in rows:
        line = column.split(factor=_FIELD_LABEL_SHARE, align=True)
        line.alert = row.refused
        is_own_name = row.section in {CLIPS, FACE}
        label = row.term if is_own_name else _spaced(row.term.removesuffix("Communication"))
        line.label(text=label, translate=False)
        if armature:
            line.prop_search(row, "text", armature, "bones", text="")
        else:
            line.prop(row, "text", text="")


def _spaced(term: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", term).title()


def _fold(layout: types.UILayout, title: str, *, closed: bool = True) -> types.UILayout | None:
    """The body of a section, or None while it is folded away."""
    header, body = layout.panel(f"avaport_{title.lower()}"[:_LONGEST_SECTION_ID], default_closed=closed)
    header.label(text=title)
    return body


def _table(layout: types.UILayout, rows: list[tuple[str, ...]], label_share: float = _USUAL_LABEL_SHARE) -> None:
    for label, *values in rows:
        line = layout.split(factor=label_share, align=True)
        line.scale_y = _TEXT_ROW_SCALE
        line.label(text=label, translate=False)
        cells = line.grid_flow(row_major=True, columns=len(values), even_columns=True, align=True)
        for value in values:
            cell = cells.row()
            cell.alignment = "RIGHT"
            cell.label(text=value, translate=False)


def _paragraph(layout: types.UILayout, context: types.Context, text: str, icon: str) -> None:
    width_pixels = context.region.width / context.preferences.system.ui_scale - _MARGIN_PIXELS
    line_letters = max(_LEAST_LINE_LETTERS, int(width_pixels / _LETTER_PIXELS))
    column = layout.column(align=True)
    column.scale_y = _TEXT_ROW_SCALE
    for index, line in enumerate(textwrap.wrap(text, line_letters)):
        column.label(text=line, icon="BLANK1" if index else icon, translate=False)
