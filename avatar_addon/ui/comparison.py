"""The last export beside its source: as a picture in the panel, and in the viewport."""

from dataclasses import replace
from pathlib import Path

import bpy.utils.previews
import numpy as np
from bpy import types

from ..core.options import Settings
from ..core.report import Report
from ..core.steps import Steps, offload
from ..geometry import framing
from ..humanoid.body import facing_axes
from ..jobs.pipeline import registry
from ..jobs.pipeline.sources import open_source
from ..jobs.scene import open_scene
from ..model.avatar import Avatar
from ..model.posing import outline
from ..rendering.painter import portrait
from .running import JobOperator, shown

_SIDE = 256


class _Last:
    report: Report | None = None
    avatars: tuple[Avatar, Avatar] | None = None
    pictures: "bpy.utils.previews.ImagePreviewCollection | None" = None


def remembering(export: Steps[tuple[Avatar, Avatar]], report: Report) -> Steps[None]:
    avatars = yield from export
    forget()
    if not avatars[0].triangle_count:
        return
    _Last.report, _Last.avatars = report, avatars
    if not bpy.app.background:
        view = framing.frame(outline(avatars[0]), framing.looking(facing_axes(avatars[0]), 20))
        taken = yield from offload("Taking pictures", lambda _: [portrait(each, view, _SIDE) for each in avatars])
        _Last.pictures = bpy.utils.previews.new()
        for title, pixels in zip(("Before", "After"), taken, strict=True):
            preview = _Last.pictures.new(title)
            preview.image_size = _SIDE, _SIDE
            preview.image_pixels_float.foreach_set((pixels * (pixels[..., 3:] > 0) / np.float32(255)).ravel())


def forget() -> None:
    if _Last.pictures is not None:
        bpy.utils.previews.remove(_Last.pictures)
    _Last.report = _Last.avatars = _Last.pictures = None


def draw(layout: types.UILayout) -> None:
    if _Last.report is not shown.report:
        return
    row = layout.row(align=True)
    for title, preview in (_Last.pictures or {}).items():
        column = row.column(align=True)
        column.template_icon(icon_value=preview.icon_id, scale=6)
        caption = column.row()
        caption.alignment = "CENTER"
        caption.label(text=title)
    layout.operator(Compare.bl_idname, icon="COLOR")


class Compare(JobOperator):
    """Put the exported avatar beside yours, painted from blue where it is the same to red where it is furthest off"""

    bl_idname, bl_label, bl_options = "avaport.compare", "Show Beside the Source", {"UNDO"}

    @classmethod
    def obstacle(cls, _context: types.Context) -> str:
        return "" if _Last.avatars else "Export first"

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        (source, result), path = _Last.avatars, Path(next(iter(_Last.report.files)))
        shading = context.space_data.shading if getattr(context.space_data, "type", "") == "VIEW_3D" else None
        if registry.format_of(path) is registry.AVATAR_FILE:  # only this format moves vertices as it writes them
            result = yield from open_source(path, Settings(), report)
        yield from open_scene.add_with_heat(report, source, replace(result, name=source.name))
        if shading:
            shading.type, shading.color_type = "SOLID", "VERTEX"
