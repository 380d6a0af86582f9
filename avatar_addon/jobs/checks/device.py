"""Compare an avatar with a device's limits."""

from ...adapt import devices
from ...core.report import Report
from ...model.avatar import Avatar


def check_device(avatar: Avatar, profile: devices.Profile | None, report: Report) -> None:
    """Without a profile, the usual figures are only listed."""
    report.budgets = devices.budgets(avatar, profile)
    if not profile:
        return
    report.device = profile.title
    over = [row.figure.replace("_", " ") for row in report.budgets if not row.met]
    if over:
        report.fail(
            f'"{avatar.name}" is over the limits of {profile.title} in {", ".join(over)}; convert it with --profile.'
        )
