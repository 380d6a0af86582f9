"""Put any XML scene into an MP4, give it back, and test such a file against its source."""

from functools import partial
from pathlib import Path

from ..core import files
from ..core.errors import AvaportError, DamagedFileError, SettingsError
from ..core.options import TOLERANCE_RANGE_MM, Settings
from ..core.report import Report
from ..core.steps import Steps, offload
from ..formats.mp4.kinds import Kind, kind_of
from ..formats.scenes import comparing, images, packing
from ..formats.scenes.packing import SCENE_BYTES, Scene
from .pipeline.targets import destination_for

_ALWAYS_EXACT = {"indices", "times", "keys", "other"}
"""The meanings of numbers that no tolerance changes."""
_MOST_FAULTS_REPORTED = 5


def pack_scene(report: Report, settings: Settings, source: Path, target: Path, tolerance_mm: float) -> Steps[None]:
    """Here the tolerance may be 0."""
    least_mm, most_mm = TOLERANCE_RANGE_MM
    if not (tolerance_mm == 0 or least_mm <= tolerance_mm <= most_mm):
        raise SettingsError(f"The tolerance must be 0, or from {least_mm:g} to {most_mm:g} mm.")
    if target.suffix.lower() != ".mp4":
        raise SettingsError(f'A scene is packed into an MP4, so "{target}" must end in .mp4.')
    destination = destination_for(target, [source], settings, kind=Kind.PACKED_SCENE)
    destination.check()
    text = _document_at(source)
    try:
        scene = Scene(text, images.images_of(text, source, report), tolerance_mm)
        with destination.writing(report) as outputs:
            data = yield from offload("Packing", partial(packing.pack, scene, f'"{source}"'))
            outputs.write(target, data)
    except DamagedFileError as error:
        raise AvaportError(f'"{source}" cannot be packed, because {error}; correct it, or export it again.') from error
    report.source_bytes = len(text) + sum(map(len, scene.images.values()))
    summarise(scene, source.name, report)


def unpack_scene(report: Report, settings: Settings, source: Path, target: Path) -> Steps[None]:
    """The images go beside the document."""
    scene = yield from open_scene_file(source)
    with destination_for(target, [source], settings, holds_work=True).writing(report) as outputs:
        outputs.write(target, scene.text)
        for name, data in scene.images.items():
            outputs.write(images.place_for(name, target.parent), data)
    summarise(scene, target.name, report)


def _document_at(source: Path) -> bytes:
    return images.without_embedded_metadata(files.read_bytes(source, SCENE_BYTES))


def summarise(scene: Scene, name: str, report: Report) -> None:
    report.name = name
    report.tolerance_mm = scene.tolerance_mm
    report.parts = scene.parts
    report.contents = {"document_bytes": len(scene.text), "images": len(scene.images)}
    found = {}
    for meaning, count in scene.found.items():
        is_exact = meaning in _ALWAYS_EXACT or not scene.tolerance_mm
        found[meaning] = f"{count:,} numbers, exact" if is_exact else f"{count:,} numbers"
    report.findings["Found"] = found


def open_scene_file(path: Path) -> Steps[Scene]:
    return offload("Unpacking", partial(packing.unpack, files.read_bytes(path), str(path)))


def holds_scene(path: Path) -> bool:
    files.check_readable(path)
    return kind_of(path) is Kind.PACKED_SCENE


def verify_scene(report: Report, settings: Settings, source: Path, file: Path) -> Steps[None]:
    scene = yield from open_scene_file(file)
    text = _document_at(source)
    summarise(scene, source.name, report)
    error_mm, faults = yield from offload(
        "Comparing", lambda _: comparing.differences(text, scene.text, scene.tolerance_mm, f'"{source}"')
    )
    report.error_mm = round(error_mm, 4)
    report.errors_mm = {"vertices_mm": report.error_mm}
    report.tolerance_mm = settings.tolerance or scene.tolerance_mm
    if error_mm > report.tolerance_mm:
        faults.append(f"positions are up to {error_mm:.2f} mm off")
    if images.images_of(text, source, report) != scene.images:
        faults.append("its images differ")
    for fault in faults[:_MOST_FAULTS_REPORTED]:
        report.fail(f'"{file.name}" is not "{source.name}": {fault}.')
    if report.ok:
        report.findings["Verified"] = {"Within": f"the tolerance of {report.tolerance_mm:g} mm"}
