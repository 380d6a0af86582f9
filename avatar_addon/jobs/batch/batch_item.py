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
from ...rendering import stick_figure
from ...rendering.painter import portrait
from ..checks import verifying
from ..pipeline import registry
from ..pipeline.sources import open_source
from ..pipeline.targets import check_target, deliver
from ..steps.runner import naming_unused_options
from .pools import EXTRAS

_PIXELS = 128


def batch_item(report: Report, settings: Settings, source: Path, target: Path, home: Path, verify: bool) -> Steps[None]:
    destination = check_target(target, [source], settings, home=home)
    unused = registry.inapplicable(settings, [source], as_input=True)
    for reason in unused.values():
        report.warn(f"{reason}.")
    settings = settings.without(unused)
    avatar = yield from open_source(source, settings, report)
    needs = [*registry.belongings(source), *(path for path in report.inputs if path != source)]
    yield from naming_unused_options(
        deliver(avatar, destination, settings, report, discard_scene=True), settings, report
    )
    if verify:
        checked = Report()
        yield from verifying.verify(checked, replace(settings, tolerance=None), source, target)
        report.errors_mm["verified_mm"] = checked.error_mm or 0.0
        for failure in checked.failures:
            report.fail(failure)
    picture = base64.b64encode(pictures.encode_png(_thumbnail(avatar))).decode()
    report.findings[EXTRAS] = {"": picture} | {str(path): "" for path in needs}


def _thumbnail(avatar: Avatar) -> Array:
    """An avatar that is only a motion is shown in the middle of that."""
    axes = framing.looking(humanoid.axes if (humanoid := recognise(avatar)) else np.eye(3), yaw=20)
    moment = None
    if avatar.clips and not avatar.triangle_count:
        moment = avatar.clips[0].take(np.array([len(avatar.clips[0].frames) // 2]))
    shown = stick_figure.visible(avatar)
    return portrait(shown, framing.frame(outline(shown, moment)[0], axes), _PIXELS, moment)
