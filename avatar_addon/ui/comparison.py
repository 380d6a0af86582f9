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

_PICTURE_PIXELS = 256
_YAW_DEGREES = 20
_ICON_SCALE = 6


class _Last:
    report: Report | None = None
    avatars: tuple[Avatar, Avatar] | None = None
    pictures: "bpy.utils.previews.ImagePreviewCollection | None" = None


def remembering(export: Steps[tuple[Avatar, Avatar]], report: Report) -> Steps[None]:
    source, result = yield from export
    forget()
    if not source.triangle_count:
        return
    _Last.report = report
    _Last.avatars = (source, result)
    if not bpy.app.background:
        yield from _take_pictures(source, result)


def _take_pictures(source: Avatar, result: Avatar) -> Steps[None]:
    view = framing.frame(outline(source), framing.looking(facing_axes(source), _YAW_DEGREES))
    pictures = yield from offload(
        "Taking pictures", lambda _: [portrait(avatar, view, _PICTURE_PIXELS) for avatar in (source, result)]
    )
    _Last.pictures = bpy.utils.previews.new()
    for title, pixels in zip(("Before", "After"), pictures, strict=True):
        is_covered = pixels[..., 3:] > 0
        colours = np.where(is_covered, pixels, 0) / np.float32(255)
        preview = _Last.pictures.new(title)
        preview.image_size = (_PICTURE_PIXELS, _PICTURE_PIXELS)
        preview.image_pixels_float.foreach_set(colours.ravel())


def forget() -> None:
    if _Last.pictures is not None:
        bpy.utils.previews.remove(_Last.pictures)
    _Last.report = None
    _Last.avatars = None
    _Last.pictures = None


def draw(layout: types.UILayout) -> None:
    if _Last.report is not shown.report:
        return
    row = layout.row(align=True)
    for title, preview in (_Last.pictures or {}).items():
        column = row.column(align=True)
        column.template_icon(icon_value=preview.icon_id, scale=_ICON_SCALE)
        caption = column.row()
        caption.alignment = "CENTER"
        caption.label(text=title)
    layout.operator(Compare.bl_idname, icon="COLOR")


class Compare(JobOperator):
    """Put the exported avatar beside yours, painted from blue where it is the same to red where it is furthest off"""

    bl_idname = "avaport.compare"
    bl_label = "Show Beside the Source"
    bl_options = {"UNDO"}

    @classmethod
    def obstacle(cls, _context: types.Context) -> str:
        return "" if _Last.avatars else "Export first"

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        source, result = _Last.avatars
        path = Path(next(iter(_Last.report.files)))
        is_in_viewport = getattr(context.space_data, "type", "") == "VIEW_3D"
        shading = context.space_data.shading if is_in_viewport else None
        if registry.format_of(path) is registry.AVATAR_FILE:  # only this format moves vertices as it writes them
            result = yield from open_source(path, Settings(), report)
        yield from open_scene.add_with_heat(report, source, replace(result, name=source.name))
        if shading:
            shading.type = "SOLID"
            shading.color_type = "VERTEX"
