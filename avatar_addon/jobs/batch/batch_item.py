"""One file of a batch, inside its worker."""

import base64
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...geometry import framing
from ...geometry.arrays import Array
from ...humanoid.recognition.recognise import recognise
from ...model import pictures
from ...model.avatar import Avatar
from ...model.posing import outline
from ..commands import verify as verifying
from ..pipeline import registry
from ..pipeline.blender_access import need_blender
from ..pipeline.sources import open_source
from ..pipeline.targets import check_target, deliver
from .pools import EXTRAS

_PIXELS, _SAMPLES = 128, 4


def batch_item(report: Report, settings: Settings, source: Path, target: Path, home: Path, verify: bool) -> Steps[None]:
    destination = check_target(target, [source], settings, home=home)
    unused = registry.inapplicable(settings, [source], as_input=True)
    for reason in unused.values():
        report.warn(f"{reason}.")
    settings = settings.without(unused)
    need_blender()

    avatar = yield from open_source(source, settings, report)
    needs = [*registry.belongings(source), *(path for path in report.inputs if path != source)]
    yield from deliver(avatar, destination, settings, report, discard_scene=True)
    if verify:
        checked = Report()
        yield from verifying.verify(checked, replace(settings, tolerance=None), source, target)
        report.errors_mm["verified_mm"] = checked.error_mm or 0.0
        for failure in checked.failures:
            report.fail(failure)
    picture = base64.b64encode(pictures.encode_png((yield from _thumbnail(avatar)))).decode()
    report.findings[EXTRAS] = {"": picture} | {str(path): "" for path in needs}


def _thumbnail(avatar: Avatar) -> Steps[Array]:
    axes = framing.looking(humanoid.axes if (humanoid := recognise(avatar)) else np.eye(3), yaw=20)
    if not avatar.triangle_count:
        return _stick_figure(avatar, axes)
    from ...blender.render.studio import photograph_all

    view = framing.frame(outline(avatar), axes)
    return (yield from photograph_all(avatar.with_clips(), [(0.0, view)], (_PIXELS, _PIXELS), _SAMPLES))[0]


def _stick_figure(avatar: Avatar, axes: Array) -> Array:
    middle = next((clip.take(np.array([len(clip.frames) // 2])) for clip in avatar.clips), None)
    points = outline(avatar, middle)[0]
    view, pixels = framing.frame(points, axes), np.zeros((_PIXELS, _PIXELS, 4), np.uint8)
    ends = ((points - view.centre) @ axes[:, :2] / view.side + 0.5) * _PIXELS
    heads, tails = (ends, ends) if avatar.meshes else np.split(ends, 2)
    columns, rows = np.linspace(heads, tails, _PIXELS).astype(np.int64).clip(0, _PIXELS - 1).reshape(-1, 2).T
    pixels[rows, columns] = 60, 110, 200, 255
    return pixels
