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
from ...model.clip import Clip
from ...model.posing import outline
from ...rendering import stick_figure
from ...rendering.painter import portrait
from ..checks import verifying
from ..pipeline import registry
from ..pipeline.sources import open_source
from ..pipeline.targets import check_target, deliver
from ..steps.runner import naming_unused_options
from .pools import EXTRAS, THUMBNAIL_KEY

_THUMBNAIL_PIXELS = 128
_THUMBNAIL_YAW_DEGREES = 20


def batch_item(report: Report, settings: Settings, source: Path, target: Path, home: Path, verify: bool) -> Steps[None]:
    destination = check_target(target, [source], settings, home=home)
    unused = registry.inapplicable(settings, [source], as_input=True)
    for reason in unused.values():
        report.warn(f"{reason}.")
    settings = settings.without(unused)
    avatar = yield from open_source(source, settings, report, motion_only=registry.holds_only_motion(destination.path))
    linked = [path for path in report.inputs if path != source]
    needs = [*registry.belongings(source), *linked]
    delivery = deliver(avatar, destination, settings, report, discard_scene=True)
    yield from naming_unused_options(delivery, settings, report)
    if verify and any(change.kind == "frozen_shape_keys" and not change.is_earlier for change in report.changes):
        report.warn("It was not verified, since its frozen keys are meant to make it differ from its source.")
    elif verify:
        yield from _verify(report, settings, source, target)
    thumbnail = base64.b64encode(pictures.encode_png(_thumbnail(avatar))).decode()
    report.findings[EXTRAS] = {THUMBNAIL_KEY: thumbnail} | {str(path): "" for path in needs}


def _verify(report: Report, settings: Settings, source: Path, target: Path) -> Steps[None]:
    """Against the tolerance that the file states. Only the error and any failures reach `report`."""
    checked = Report()
    yield from verifying.verify(checked, replace(settings, tolerance=None), source, target)
    report.errors_mm["verified_mm"] = checked.error_mm or 0.0
    for failure in checked.failures:
        report.fail(failure)


def _thumbnail(avatar: Avatar) -> Array:
    """(H, W, 4) bytes, from the bottom row. An avatar that is only a motion is shown in the middle of that."""
    humanoid = recognise(avatar)
    body_axes = humanoid.axes if humanoid else np.eye(3)
    axes = framing.looking(body_axes, yaw=_THUMBNAIL_YAW_DEGREES)
    is_only_motion = avatar.clips and not avatar.triangle_count
    moment = _middle_of(avatar.clips[0]) if is_only_motion else None
    visible = stick_figure.visible(avatar)
    view = framing.frame(outline(visible, moment)[0], axes)
    return portrait(visible, view, _THUMBNAIL_PIXELS, moment)


def _middle_of(clip: Clip) -> Clip:
    return clip.take(np.array([len(clip.frames) // 2]))
