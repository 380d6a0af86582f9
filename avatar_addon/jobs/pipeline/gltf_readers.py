"""Which program a .glb or a .vrm is written for, and so which extensions and images it may have."""

from dataclasses import replace
from pathlib import Path

from ...adapt import devices
from ...core import files
from ...core.errors import SettingsError
from ...core.options import Settings
from ...core.report import Report
from ...formats.gltf import draco, glb, meshopt_encoding, reader_profiles
from ...formats.gltf.reader_profiles import DRACO, KTX2, MESHOPT, QUANTISATION, WEBP, ReaderProfile
from ...formats.gltf.terms import GLTF_ENDINGS, VRM_ENDING
from ...model.avatar import Avatar
from ...model.components.conventions import Conventions

_EXTENSION_FOR_TEXTURES = {"webp": WEBP, "ktx2": KTX2}
_CORE_IMAGES = frozenset({"image/png", "image/jpeg"})


def reader_for(avatar: Avatar, settings: Settings, report: Report, *, for_vrm: bool) -> ReaderProfile:
    name = reader_name(avatar, settings)
    reader = reader_profiles.load(name, for_vrm=for_vrm)
    asked = _EXTENSION_FOR_TEXTURES.get(settings.textures)
    if name == "any":
        # A world is another program than the one that opened the source.
        inherited = frozenset() if avatar.has(Conventions) else _required_by_source(report, for_vrm=for_vrm)
        reader = replace(reader, extensions=inherited | ({asked} if asked else set()))
    elif asked and not reader.opens(asked):
        raise SettingsError(f"The reader {name} does not open {settings.textures} images; choose other --textures.")
    if reader.opens(MESHOPT) and not meshopt_encoding.is_available():
        report.warn("This copy of Avaport was built without npm, so it lacks meshopt's encoder, and clips stay large.")
        reader = replace(reader, extensions=reader.extensions - {MESHOPT})
    if not draco.is_available():
        reader = replace(reader, extensions=reader.extensions - {DRACO})
    return reader


def reader_name(avatar: Avatar, settings: Settings) -> str:
    """The option decides, or else the avatar's world, or else the device."""
    if settings.reader != "auto":
        return settings.reader
    of_device = devices.load(settings.profile).reader if settings.profile else ""
    return avatar.component(Conventions).reader or of_device or "any"


def image_codings(reader: ReaderProfile) -> frozenset[str]:
    return _CORE_IMAGES | {"image/webp"} if reader.opens(WEBP) else _CORE_IMAGES


def gltf_source(report: Report) -> Path | None:
    """The file that the job's avatar came from, if that is a glTF."""
    first = next(iter(report.inputs), None)
    return first if first and first.suffix.lower() in (*GLTF_ENDINGS, VRM_ENDING) else None


def _required_by_source(report: Report, *, for_vrm: bool) -> frozenset[str]:
    """Whatever opened the source opens these. But what opened a .glb is no VRM app, which mostly lack them."""
    source = gltf_source(report)
    if not source or (for_vrm and source.suffix.lower() != VRM_ENDING):
        return frozenset()
    required = glb.root_of(files.read_bytes(source)).get("extensionsRequired") or ()
    return frozenset({QUANTISATION, MESHOPT, DRACO, WEBP}.intersection(required))
