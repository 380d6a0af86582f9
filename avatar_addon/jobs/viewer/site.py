"""The files that play an avatar in a browser."""

from html import escape
from pathlib import Path

from ...core import files
from ...core.errors import AvaportError
from ...core.options import Settings
from ...core.paths import are_same, plain_text
from ...core.report import Report
from ...core.steps import Steps, offload
from ...formats.image_metadata import without_private_data
from ...formats.mp4 import avatar_file
from ...formats.mpegv import sidecar
from ...kernel.host import require_built
from ...model.avatar import Avatar
from ...model.components.characteristics import Characteristics
from ..pipeline import sidecars
from ..pipeline.sidecars import read_sidecar
from ..pipeline.sources import require_avatar_file
from ..pipeline.targets import destination_for

PLAYER = Path(__file__).parents[2] / "player"
PAGE = "index.html"
_AVATAR = "avatar.mp4"
_SIDECAR = "avatar" + sidecar.SUFFIX
_PLAYER_FOLDERS = ("alive", "decoder", "loader", "viewer", "vendor")
_RECODING_MM = 0.05
"""The tolerance for packing an avatar again, once its private data are removed."""
MEDIA_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript",
    ".css": "text/css",
    ".wasm": "application/wasm",
    ".mp4": "video/mp4",
    ".webp": "image/webp",
    ".xml": "application/xml",
}
"""Python's own table is overruled by the registry on Windows, where scripts are often listed as plain text."""


def require_player() -> None:
    if not all((PLAYER / "vendor" / name).is_file() for name in ("three.js", "three-vrm.js")):
        raise AvaportError(
            "The viewer needs three.js and three-vrm, which this copy of Avaport was built without. "
            f'Install Node.js, and run "npm run vendor" in "{PLAYER}".'
        )
    require_built()


def site_for(source: Path) -> dict[str, bytes]:
    """Every file by its path in the site. Nothing else is ever served."""
    require_avatar_file(source)
    require_player()
    site = {path.relative_to(PLAYER).as_posix(): path.read_bytes() for path in _player_files()}
    site[PAGE] = _named(site.pop(f"viewer/{PAGE}"), source.name)
    return site | {_AVATAR: files.read_bytes(source), _SIDECAR: _labels(source)}


def _player_files() -> list[Path]:
    """Hidden ones are left out."""
    paths = []
    for folder in _PLAYER_FOLDERS:
        paths += sorted((PLAYER / folder).rglob("[!.]*.*"))
    return [*paths, PLAYER / "LICENSE"]


def _named(page: bytes, name: str) -> bytes:
    """The avatar is served under one fixed name, so the page is told the real one."""
    stated = f'data-file="{escape(name)}"'.encode(errors="replace")
    return page.replace(f'data-file="{_AVATAR}"'.encode(), stated)


def _labels(source: Path) -> bytes:
    """Written afresh, since the page reads only the strict form, and needs nothing else of a sidecar."""
    beside = sidecars.find_beside(source)
    found = read_sidecar(beside) if beside else Characteristics()
    return sidecar.encode(Characteristics(clips=found.clips, bones=found.bones, face=found.face), _AVATAR)


def save_site(source: Path, avatar: Avatar, folder: Path, settings: Settings, report: Report) -> Steps[None]:
    """`avatar` is the one in `source`. A site is for others to see, so it goes without private data."""
    site = site_for(source)
    bare = without_private_data(avatar)
    if bare.images != avatar.images or bare.components != avatar.components:
        site[_AVATAR] = yield from offload("Compressing", lambda _: avatar_file.pack(bare, _RECODING_MM).write())
    if are_same(folder / _AVATAR, source):
        del site[_AVATAR], site[_SIDECAR]
    destination = destination_for(folder / PAGE, [source], settings, home=folder)
    with destination.writing(Report()) as outputs:
        for name, data in site.items():
            outputs.write(folder / name, data)
    report.files[plain_text(str(folder))] = sum(outputs.sizes.values())
