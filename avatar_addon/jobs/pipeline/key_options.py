"""The steps that the options for shape keys ask for.

They go before a world or a format renames keys or builds a face from them, since users give the source's names.
"""

from dataclasses import replace

from ...core.option_kinds import values_by_name
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...model.avatar import Avatar
from ..steps.adapting.drop_keys import DropKeys
from ..steps.adapting.freeze_keys import FreezeKeys
from ..steps.making.make_face import MakeFullFace
from ..steps.runner import run_steps
from ..steps.step import Step


def apply_key_options(avatar: Avatar, settings: Settings, report: Report) -> Steps[tuple[Avatar, Settings]]:
    """Also the settings without those options, so that they are not applied again. A key that both name is frozen."""
    frozen = values_by_name(settings.freeze_keys)
    steps: list[Step] = []
    if settings.drop_keys:
        steps.append(DropKeys(settings.drop_keys, spared=tuple(frozen)))
    if frozen:
        steps.append(FreezeKeys(frozen))
    if settings.face:
        steps.append(MakeFullFace())
    avatar = yield from run_steps(avatar, report, *steps)
    return avatar, replace(settings, drop_keys=(), freeze_keys=(), face=False)
