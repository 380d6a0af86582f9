"""The formats' readers as steps of a job. Blender's modules are imported only once Blender has started."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ...core import files
from ...core.options import Settings
from ...core.report import Report, listed
from ...core.steps import Steps, offload
from ...formats import c3d, claims
from ...formats.collada.document import Document as ColladaDocument
from ...formats.gltf import claims as gltf_claims
from ...formats.gltf import draco
from ...formats.gltf.document import Document as GltfDocument
from ...formats.gltf.document import DracoDecoder
from ...formats.gltf.reader_profiles import DRACO
from ...formats.gltf.reading import naming_faults
from ...formats.gltf.terms import TRANSFORM_PATHS
from ...formats.mp4 import avatar_file
from ...formats.vrm import reading as vrm_reading
from ...model.avatar import Avatar
from . import sidecars
from .blender_access import need_blender
from .remembering import remembered


def decode_mp4(path: Path) -> Steps[avatar_file.Opened]:
    data = files.read_bytes(path)
    return (yield from offload("Decoding", lambda progress: avatar_file.unpack(data, str(path), progress)))


def read_mp4(path: Path, _settings: Settings, report: Report) -> Steps[Avatar]:
    return remembered(path, report, lambda own_report: _read_mp4(path, own_report))


def _read_mp4(path: Path, report: Report) -> Steps[Avatar]:
    opened = yield from decode_mp4(path)
    if opened.skipped:
        report.warn(f'"{path.name}" has {listed(opened.skipped)}, which are left out; a newer Avaport reads them.')
    earlier = tuple(replace(change, is_earlier=True) for change in opened.avatar.changes)
    return sidecars.with_sidecar(replace(opened.avatar, changes=earlier), path)


def plainly(read: Callable[[Path, Report], Avatar]) -> Callable[[Path, Settings, Report], Steps[Avatar]]:
    """For a reader that needs nothing but its file."""
    return lambda path, _settings, report: offload("Reading", lambda _: read(path, report))


def read_gltf(path: Path, settings: Settings, report: Report) -> Steps[Avatar]:
    data = files.read_bytes(path)
    decoder = _draco_decoder() if DRACO.encode() in data else None
    return (yield from offload("Reading", lambda _: vrm_reading.decode(data, path, report, decoder, settings.object)))


def _draco_decoder() -> DracoDecoder:
    if draco.is_available():
        return draco.decode
    need_blender()
    from ...blender.draco import decoder

    return decoder()


def read_c3d(path: Path, settings: Settings, report: Report) -> Steps[Avatar]:
    marker_map = Path(settings.marker_map) if settings.marker_map else None
    return offload("Fitting a skeleton", lambda _: c3d.read(path, report, marker_map, settings.subject))


def load_blend(path: Path, settings: Settings, report: Report) -> None:
    from ...blender import loading

    report.used_options.add("run_scripts")
    loading.load_blend(path, run_scripts=settings.run_scripts)


def load_gltf(path: Path, _settings: Settings, _report: Report) -> None:
    from ...blender import loading

    with naming_faults(path):
        document = GltfDocument(files.read_bytes(path), path)
        gltf_claims.check(document)
        channels = [channel for clip in document.root.rows("animations") for channel in clip.rows("channels")]
        has_motion = any(channel.table("target").text("path") in TRANSFORM_PATHS for channel in channels)
    loading.load_gltf(path, in_bind_pose=has_motion)  # with no clip to bend it, a viewer shows the nodes' pose


def load_bvh(path: Path, _settings: Settings, _report: Report) -> None:
    from ...blender import loading

    loading.load_bvh(path)


def load_fbx(path: Path, _settings: Settings, _report: Report) -> None:
    from ...blender import loading

    claims.check_fbx(path)
    loading.load_fbx(path)


def load_collada(path: Path, _settings: Settings, _report: Report) -> None:
    from ...blender import loading

    with naming_faults(path):
        ColladaDocument(path).check_counts()
    loading.load_collada(path)


def load_mesh(path: Path, _settings: Settings, _report: Report) -> None:
    from ...blender import loading

    claims.check_mesh(path)
    loading.load_mesh(path)
