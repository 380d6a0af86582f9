"""Give a bare mesh a humanoid skeleton and weights."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps, offload
from ...create.rigging import markers as marker_files
from ...create.rigging import rigging
from ...geometry.arrays import Array
from ...humanoid.roles import is_finger
from ...model.avatar import Avatar
from ..pipeline.sources import open_source
from ..pipeline.targets import check_target, deliver


def rig(report: Report, settings: Settings, source: Path, target: Path, markers: Path | None = None) -> Steps[None]:
    destination = check_target(target, [source], settings)
    marked = marker_files.read(markers) if markers else {}
    avatar = yield from rigged((yield from open_source(source, settings, report)), marked, report)
    yield from deliver(avatar, destination, settings, report, discard_scene=True)


def rigged(avatar: Avatar, markers: Mapping[str, Array], report: Report) -> Steps[Avatar]:
    if len(avatar.skeleton):
        report.warn(f'"{avatar.name}" had a rig, which is replaced; its clips are left out. Use retarget to add them.')
    result, joints = yield from offload("Rigging", partial(rigging.rig, avatar, markers))
    report.findings["Joints"] = {role: "[{:.4g}, {:.4g}, {:.4g}]".format(*at) for role, at in joints.items()}
    if not any(map(is_finger, result.skeleton.names)):
        report.findings["Hands"] = {"Fingers": "not rigged, since they are not apart"}
    return result
