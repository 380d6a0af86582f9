"""Compare an avatar with a device's limits, a world's conventions or H-Anim, and change nothing."""

from pathlib import Path

from ...adapt import devices
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...teleport.worlds import definitions
from ..pipeline.sources import open_source
from .world_check import check_world


def check(
    report: Report, settings: Settings, source: Path, hanim: bool = False, world: str | None = None
) -> Steps[None]:
    rules = definitions.load(world) if world else None
    budget = settings.profile or (rules.profile if rules else None)
    profile = devices.load(budget) if budget else None
    avatar = yield from open_source(source, settings, report)
    avatar.summarise(report)
    if hanim:
        from .hanim_check import check_hanim

        check_hanim(source, avatar, report)
    if rules:
        check_world(source, avatar, rules, report)
    if profile or not (hanim or rules):
        report.budgets, report.device = devices.budgets(avatar, profile), profile.title if profile else ""
    if profile and (over := [row.figure.replace("_", " ") for row in report.budgets if not row.met]):
        report.fail(
            f'"{avatar.name}" is over the limits of {profile.title} in {", ".join(over)}; convert it with --profile.'
        )
