"""Compare an avatar with a device's limits."""

from ...adapt import devices
from ...adapt.materials import sides
from ...core.report import Report
from ...model.avatar import Avatar

_NOTICED_BACKS_SHARE = 0.02
"""Of all that shows of the avatar."""


def check_device(avatar: Avatar, profile: devices.Profile | None, report: Report) -> None:
    """Without a profile, the usual figures are only listed."""
    report.budgets = devices.budgets(avatar, profile)
    if not profile:
        return
    report.device = profile.title
    if devices.SEE_THROUGH in profile.limits:
        share = float(sides.seen_backs(avatar).shares.sum())
        if share > _NOTICED_BACKS_SHARE:
            report.warn(
                f'{share:.0%} of what shows of "{avatar.name}" is the backs of faces, which {profile.title} does not '
                "draw; convert it with --profile."
            )
    over = [row.figure.replace("_", " ") for row in report.budgets if not row.met]
    if over:
        report.fail(
            f'"{avatar.name}" is over the limits of {profile.title} in {", ".join(over)}; convert it with --profile.'
        )
