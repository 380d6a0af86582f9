"""Close the gaps that the audit finds by baking them as shape keys, and warn of those that are left."""

from functools import partial

from ...animation import deformation
from ...core.options import Settings
from ...core.report import Report, size_text
from ...core.steps import Steps, offload
from ...model.avatar import Avatar
from .audit import Gap, audit, causes
from .evaluator import Evaluator
from .rigging import Rigging
from .takes import Take

NOTICEABLE_SHARE = 0.5
"""Of the tolerance: a larger gap is baked, or else named. The encoder needs the rest."""
_GOAL_SHARE = 0.3
"""Of the tolerance: the error at which baking stops."""


def close_gaps(
    evaluator: Evaluator, takes: list[Take], avatar: Avatar, rigging: Rigging, settings: Settings, report: Report
) -> Steps[tuple[Avatar, float]]:
    """Also returns the largest gap to the viewport that is left, in millimetres."""
    gaps = yield from audit(evaluator, takes, avatar, rigging, keep_residuals=not settings.no_bake_deformation)
    noticeable_mm = NOTICEABLE_SHARE * settings.tolerance_mm
    goal_mm = _GOAL_SHARE * settings.tolerance_mm
    worth_baking_mm = goal_mm if settings.bake_deformation else noticeable_mm
    for index, gap in gaps.items():
        name = avatar.meshes[index].name
        why = " and ".join(causes(evaluator.objects.meshes[index], rigging)) or "something other than plain skinning"
        if gap.residuals is not None and gap.mm > worth_baking_mm:
            carried = yield from offload("Baking", partial(deformation.carry, avatar, index, gap.residuals, goal_mm))
            report.findings.setdefault("Baked deformation", {})[name] = (
                f"{gap.mm:.1f} mm from {why}. Shape keys added: {carried.key_count}, at an estimated "
                f"{size_text(carried.packed_bytes)} in an .mp4, or {size_text(carried.plain_bytes)} uncompressed"
            )
            avatar = carried.avatar
            gap.mm = carried.left_mm
        if gap.mm > noticeable_mm:
            remedy = _remedy(gap, settings)
            report.warn(f'"{name}" is up to {gap.mm:.1f} mm from the viewport, because of {why}. {remedy}')
    return avatar, max((gap.mm for gap in gaps.values()), default=0.0)


def _remedy(gap: Gap, settings: Settings) -> str:
    if settings.no_bake_deformation:
        return "Baking carries it, without Never Bake Deformation (--no-bake-deformation)."
    if gap.is_too_large:
        return "That is too much to bake; choose fewer clips or lower the subdivision."
    return "Baking could not carry all of it; apply or remove the cause."
