"""Give a packed scene's document back, with its images beside it."""

from pathlib import Path

from ...core import files
from ...core.errors import AvaportError
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...formats.scenes import images
from ..pipeline.targets import check_replaceable
from .pack import open_scene_file, summarise


def unpack(report: Report, settings: Settings, source: Path, target: Path) -> Steps[None]:
    check_replaceable([target], [source], settings)
    scene = yield from open_scene_file(source)
    outputs = {target: scene.text} | {
        images.place_for(name, target.parent): data for name, data in scene.images.items()
    }
    for path, data in outputs.items():
        files.check_is_no_other_thing(path)
        if path.exists() and not settings.force and path.read_bytes() != data:
            raise AvaportError(f'"{path}" exists, and differs; choose another place, or replace it with --force.')
    with files.writing(target.parent, report.files) as drafts:
        for path, data in outputs.items():
            drafts.write(path, data)
    summarise(scene, target.name, report)
