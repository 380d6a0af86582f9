"""The sidecar beside an avatar file: finding it, and telling what someone has stated from what was measured."""

from pathlib import Path

from ...core import files, limits
from ...formats.mpegv import sidecar
from ...model.avatar import Avatar
from ...model.components.characteristics import Characteristics
from ...model.material import ImageCodec
from ...teleport.look import describing
from .blender_access import image_codec_if_any


def find_beside(path: Path) -> Path | None:
    """The sidecar beside an avatar file, in whatever case its name is."""
    beside = sidecar.path_beside(path)
    others = (
        other for other in sorted(path.parent.glob("*.[xX][mM][lL]")) if other.name.lower() == beside.name.lower()
    )
    return beside if beside.exists() else next(others, None)


def read_sidecar(path: Path) -> Characteristics:
    return sidecar.decode(files.read_bytes(path, limits.XML_BYTES), str(path))


def with_sidecar(avatar: Avatar, path: Path) -> Avatar:
    """Only what someone has stated is kept, so that what was measured follows the avatar when it is edited."""
    if not (found := find_beside(path)):
        return avatar
    avatar = describing.with_stated_roles(avatar.with_components(read_sidecar(found)))
    return avatar.with_components(describing.stated_only(avatar, _codec_for(avatar)))


def described(avatar: Avatar) -> Avatar:
    return avatar.with_components(describing.describe(avatar, _codec_for(avatar)))


def _codec_for(avatar: Avatar) -> ImageCodec | None:
    return image_codec_if_any() if avatar.images else None
