"""The steps that the options for shape keys and springs ask for.

They go before a world or a format renames keys or builds a face from them, since users give the source's names.
A world also decides which of the springs' bones may stay.
"""

from dataclasses import replace
from pathlib import Path

from ...core.option_kinds import values_by_name
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...model.avatar import Avatar
from ...model.components.springs import Springs
from ..steps.adapting.drop_keys import DropKeys
from ..steps.adapting.freeze_keys import FreezeKeys
from ..steps.clips.bake_springs import BakeSprings
from ..steps.making.add_springs import AddSprings
from ..steps.making.make_face import MakeFullFace
from ..steps.runner import run_steps
from ..steps.step import Step
from . import registry


def apply_key_options(
    avatar: Avatar, settings: Settings, report: Report, target: Path | None = None
) -> Steps[tuple[Avatar, Settings]]:
    """Also the settings without those options, so that they are not applied again. A key that both name is frozen.

    `target` is the file that will be written, if any.
    """
    frozen = values_by_name(settings.freeze_keys)
    steps: list[Step] = []
    if settings.drop_keys:
        steps.append(DropKeys(settings.drop_keys, spared=tuple(frozen)))
    if frozen:
        steps.append(FreezeKeys(frozen))
    if settings.face:
        steps.append(MakeFullFace())
    if settings.springs:
        steps.append(AddSprings())
        if target and not registry.target_format(target).holds(Springs):
            steps.append(BakeSprings())
    avatar = yield from run_steps(avatar, report, *steps)
    return avatar, replace(settings, drop_keys=(), freeze_keys=(), face=False, springs=False)
