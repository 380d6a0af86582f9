"""Give a packed scene's document back, with its images beside it."""

from pathlib import Path

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...formats.scenes import images
from ..pipeline.targets import destination_for
from .pack import open_scene_file, summarise


def unpack(report: Report, settings: Settings, source: Path, target: Path) -> Steps[None]:
    scene = yield from open_scene_file(source)
    with destination_for(target, [source], settings, holds_work=True).writing(report) as outputs:
        outputs.write(target, scene.text)
        for name, data in scene.images.items():
            outputs.write(images.place_for(name, target.parent), data)
    summarise(scene, target.name, report)
