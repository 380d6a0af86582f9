"""The formats' readers as steps of a job. Blender's modules are imported only once Blender has started."""

from collections.abc import Callable
from pathlib import Path

from ...core import files
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps, offload
from ...formats.mp4 import avatar_file
from ...model.avatar import Avatar
from . import sidecars


def decode_mp4(path: Path) -> Steps[avatar_file.Opened]:
    data = files.read_bytes(path)
    return (yield from offload("Decoding", lambda progress: avatar_file.unpack(data, str(path), progress)))


def read_mp4(path: Path, _report: Report) -> Steps[Avatar]:
    return sidecars.with_sidecar((yield from decode_mp4(path)).avatar, path)


def plainly(read: Callable[[Path, Report], Avatar]) -> Callable[[Path, Report], Steps[Avatar]]:
    """For a reader that needs nothing but its file."""
    return lambda path, report: offload("Reading", lambda _: read(path, report))


def load_blend(path: Path, settings: Settings, _report: Report) -> None:
    from ...blender import loading

    loading.load_blend(path, run_scripts=settings.run_scripts)


def load_gltf(path: Path, _settings: Settings, report: Report) -> None:
    from ...blender import loading

    loading.load_gltf(path, report)


def load_fbx(path: Path, _settings: Settings, _report: Report) -> None:
    from ...blender import loading

    loading.load_fbx(path)


def load_collada(path: Path, _settings: Settings, _report: Report) -> None:
    from ...blender import loading

    loading.load_collada(path)
