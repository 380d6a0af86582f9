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


def pack_scene(report: Report, settings: Settings, source: Path, target: Path, tolerance_mm: float) -> Steps[None]:
    """Here the tolerance may be 0."""
    if not (tolerance_mm == 0 or TOLERANCE_RANGE_MM[0] <= tolerance_mm <= TOLERANCE_RANGE_MM[1]):
        raise SettingsError("The tolerance must be 0, or from {:g} to {:g} mm.".format(*TOLERANCE_RANGE_MM))
    if target.suffix.lower() != ".mp4":
        raise SettingsError(f'A scene is packed into an MP4, so "{target}" must end in .mp4.')
    destination = destination_for(target, [source], settings, kind=Kind.PACKED_SCENE)
    destination.check()
    text = _document_at(source)
    try:
        scene = Scene(text, images.images_of(text, source, report), tolerance_mm)
        with destination.writing(report) as outputs:
            outputs.write(target, (yield from offload("Packing", partial(packing.pack, scene, f'"{source}"'))))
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
    report.name, report.tolerance_mm, report.parts = name, scene.tolerance_mm, scene.parts
    report.contents = {"document_bytes": len(scene.text), "images": len(scene.images)}
    exact = {"indices", "times", "keys", "other"} if scene.tolerance_mm else scene.found
    report.findings["Found"] = {
        meaning: f"{count:,} numbers" + ", exact" * (meaning in exact) for meaning, count in scene.found.items()
    }


def open_scene_file(path: Path) -> Steps[Scene]:
    return offload("Unpacking", partial(packing.unpack, files.read_bytes(path), str(path)))


def holds_scene(path: Path) -> bool:
    files.check_readable(path)
    return kind_of(path) is Kind.PACKED_SCENE


def verify_scene(report: Report, settings: Settings, source: Path, file: Path) -> Steps[None]:
    scene, text = (yield from open_scene_file(file)), _document_at(source)
    summarise(scene, source.name, report)
    error, faults = yield from offload(
        "Comparing", lambda _: comparing.differences(text, scene.text, scene.tolerance_mm, f'"{source}"')
    )
    report.error_mm, report.errors_mm = round(error, 4), {"vertices_mm": round(error, 4)}
    report.tolerance_mm = settings.tolerance or scene.tolerance_mm
    faults += [f"positions are up to {error:.2f} mm off"] * (error > report.tolerance_mm)
    faults += ["its images differ"] * (images.images_of(text, source, report) != scene.images)
    for fault in faults[:5]:
        report.fail(f'"{file.name}" is not "{source.name}": {fault}.')
    if report.ok:
        report.findings["Verified"] = {"Within": f"the tolerance of {report.tolerance_mm:g} mm"}
