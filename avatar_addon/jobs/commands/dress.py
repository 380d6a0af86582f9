"""Fit garments, hair and accessories to an avatar."""

from functools import partial
from pathlib import Path

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Progress, Steps, offload
from ...create.dressing import dressing
from ...humanoid.recognition.recognise import require_humanoid
from ...model.avatar import Avatar
from ..pipeline import registry
from ..pipeline.sources import check_sources, open_source
from ..pipeline.targets import check_target, deliver
from .rig import rigged


def dress(report: Report, settings: Settings, source: Path, sources: list[Path], target: Path) -> Steps[None]:
    check_sources([source], settings)
    check_sources(sources, Settings())
    destination = check_target(target, [source, *sources], settings)
    avatar, garments = (yield from open_source(source, settings, report)), []
    for path in sources:
        garments.append((yield from open_source(path, registry.applicable(Settings(clips=()), path), report)))
    yield from deliver(
        (yield from dressed(avatar, garments, report)), destination, settings, report, discard_scene=True
    )


def dressed(avatar: Avatar, garments: list[Avatar], report: Report) -> Steps[Avatar]:
    """Each goes over those before it."""
    if not len(avatar.skeleton):
        avatar = yield from rigged(avatar, {}, Report())
        report.warn(f'"{avatar.name}" had no rig, so it was given one.')

    def put_on(wearer: Avatar, garment: Avatar, _progress: Progress) -> Avatar:
        return dressing.dress(require_humanoid(wearer), garment, report)

    for garment in garments:
        avatar = yield from offload(f"Fitting {garment.name}", partial(put_on, avatar, garment))
    return avatar
