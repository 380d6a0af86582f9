"""The images that a document names or holds, and where they may be unpacked."""

import base64
import html
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ...core import files, paths
from ...core.errors import AvaportError
from ...core.report import Report, listed
from ..image_metadata import stripped
from .scanning import require_well_formed

_ENDINGS = "png|jpe?g|webp|avif|gif|bmp|tga|tiff?|dds|ktx2?|exr|hdr"
_LONGEST_NAME = 300
_LONGEST_NAME_BYTES = 249
_KEPT_LETTERS = 4 * _LONGEST_NAME
"""Only the end of an element's text is searched, since arrays of numbers can have gigabytes."""
_NAME = re.compile(rf"""(?:^|["'])\s*([^"']{{1,{_LONGEST_NAME}}}\.(?:{_ENDINGS}))\s*(?=["']|$)""", re.IGNORECASE)
"""A whole value, or one of several that stand in quotes."""
_ANY_ENDING = re.compile(rf"\.(?:{_ENDINGS})", re.IGNORECASE)
_LINE_BREAK = rb"\s|&#x?[0-9A-Fa-f]+;"
_DATA_URL = re.compile(rb"(?P<head>data:image/[\w.+-]+;base64,)(?P<data>(?:[A-Za-z0-9+/=]++|%b)++)" % _LINE_BREAK)
_HEX_IMAGE = re.compile(rb"(?P<head><(?:hex|data)\b[^<>]*>)(?P<data>[0-9A-Fa-f\s]++)(?=</)")
"""As COLLADA 1.5 and 1.4 embed one."""


class _NameCollector:
    """A parser target. It is given the document's text and attributes, in whatever encoding those are."""

    def __init__(self) -> None:
        self.names: dict[str, None] = {}
        self._text = ""

    def start(self, _tag: str, attributes: Mapping[str, str]) -> None:
        self.end("")
        for value in attributes.values():
            self._search(html.unescape(value))

    def data(self, text: str) -> None:
        self._text = (self._text + text)[-_KEPT_LETTERS:]

    def end(self, _tag: str) -> None:
        self._search(self._text.strip())
        self._text = ""

    def close(self) -> None: ...

    def _search(self, value: str) -> None:
        if _ANY_ENDING.search(value):
            self.names |= dict.fromkeys(_NAME.findall(value))


def _is_image_below(name: str) -> bool:
    """Whether a name is an image's, and by its letters stays within the folder that it is relative to."""
    path = PurePosixPath(name)
    is_image = re.fullmatch(rf"[^:\\\0]+\.({_ENDINGS})", name, re.IGNORECASE)
    return bool(is_image) and not path.is_absolute() and ".." not in path.parts


def without_embedded_metadata(text: bytes) -> bytes:
    """The images inside a document lose their metadata. Those that have none keep their text."""

    def base_64(image: re.Match[bytes]) -> bytes:
        try:
            data = base64.b64decode(re.sub(_LINE_BREAK, b"", image["data"]), validate=True)
        except ValueError:
            return image[0]
        bare = stripped(data, keep_orientation=True)
        return image[0] if bare == data else image["head"] + base64.b64encode(bare)

    def hexadecimal(image: re.Match[bytes]) -> bytes:
        try:
            data = bytes.fromhex(b"".join(image["data"].split()).decode())
        except ValueError:
            return image[0]
        bare = stripped(data, keep_orientation=True)
        return image[0] if bare == data else image["head"] + bare.hex().upper().encode()

    text = _DATA_URL.sub(base_64, text)
    return _HEX_IMAGE.sub(hexadecimal, text)


def images_of(text: bytes, document: Path, report: Report) -> dict[str, bytes]:
    """By their paths from the document, without their metadata."""
    folder = paths.whole(document).parent
    collector = _NameCollector()
    require_well_formed(text, collector)
    found: dict[str, Path] = {}
    left_out = []
    for stated in collector.names:
        name = _file_name(stated, folder)
        if name is None:
            if not re.match("https?:|urn:", stated):
                left_out.append(stated)
            continue
        path = paths.usable(folder / name)
        if not _is_known(name, path, found):
            found[name] = path
    if left_out:
        report.warn(
            f"These are no images by a relative path within the document's folder, and stay: {listed(left_out)}."
        )
    return {
        name: stripped(files.read_bytes(path), keep_orientation=True, ending=path.suffix)
        for name, path in found.items()
    }


def place_for(name: str, folder: Path) -> Path:
    """Where an image is unpacked. A name that leads out of the folder is refused."""
    if not _is_image_below(name) or not _stays_inside(name, folder):
        raise AvaportError(f'The image "{name[:80]}" would land outside "{folder}"; pack the scene again.')
    return paths.usable(folder / name)


def _file_name(stated: str, folder: Path) -> str | None:
    """The path from the folder to the file that a document means. Not every document escapes its URLs."""
    for spelling in (unquote(stated), stated):
        name = _relative_name(spelling)
        if _is_file_inside(name, folder):
            return name
    return None


def _is_known(name: str, path: Path, found: dict[str, Path]) -> bool:
    """On a disk that ignores case, two spellings lead to one file."""
    alike = (other for other in found if paths.folded(other) == paths.folded(name))
    return any(paths.are_same(path, found[other]) for other in alike)


def _relative_name(stated: str) -> str:
    name = re.sub(r"^file:(//)?", "", stated.replace("\\", "/"))
    return name if ".." in name.split("/") else posixpath.normpath(name)


def _is_file_inside(name: str, folder: Path) -> bool:
    if not _is_image_below(name) or len(name.encode()) > _LONGEST_NAME_BYTES:
        return False
    return paths.usable(folder / name).is_file() and _stays_inside(name, folder)


def _stays_inside(name: str, folder: Path) -> bool:
    """A link on the way may lead out of the folder."""
    relative = PurePosixPath(name)
    steps = [paths.usable(folder / part) for part in (relative, *relative.parents[:-1])]
    return all(step.resolve().is_relative_to(folder.resolve()) for step in steps if _is_link(step))


def _is_link(path: Path) -> bool:
    """On Windows a junction is one too."""
    try:
        return bool(path.readlink())
    except (OSError, ValueError):
        return False
