"""Compare an avatar with a device's limits, or with H-Anim, and change nothing."""

from pathlib import Path

from ...adapt import devices
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ..pipeline.sources import open_source


def check(report: Report, settings: Settings, source: Path, hanim: bool = False) -> Steps[None]:
    profile = devices.load(settings.profile) if settings.profile else None
    avatar = yield from open_source(source, settings, report)
    avatar.summarise(report)
    if hanim:
        from .hanim_check import check_hanim

        check_hanim(source, avatar, report)
    if profile or not hanim:
        report.budgets = devices.budgets(avatar, profile)
    if profile and (over := [row.figure.replace("_", " ") for row in report.budgets if not row.met]):
        report.fail(
            f'"{avatar.name}" is over the limits of {profile.title} in {", ".join(over)}; convert it with --profile.'
        )
