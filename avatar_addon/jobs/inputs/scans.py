"""Turn depth frames or point clouds into a rigged avatar."""

from functools import partial
from pathlib import Path

from ...adapt.simplify.triangles import simplify
from ...core.errors import AvaportError
from ...core.extras import need_extra
from ...core.report import Report
from ...core.steps import Steps, offload
from ...model.avatar import Avatar
from ..steps.making.rig import Rig
from ..steps.runner import run_steps

_TRIANGLES = 24_000


def avatar_from_scans(folder: Path, report: Report) -> Steps[Avatar]:
    need_extra("scan", "Scanning")
    from ...create.scanning import scanning

    calm, full = yield from offload("Aligning the views", partial(scanning.aligned_views, folder, report))
    dense = yield from offload("Closing the surface", lambda _: scanning.surface_of(calm, folder.resolve().name))
    light = yield from offload("Simplifying", lambda progress: simplify(dense, _TRIANGLES, Report(), progress=progress))
    body = yield from offload("Painting", partial(scanning.painted, light, full))
    try:
        return (yield from run_steps(body, report, Rig()))
    except AvaportError as error:
        report.warn(f"It is written with no rig. {error}")
        return body
