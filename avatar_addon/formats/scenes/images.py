"""The images that a document names, and where they may be unpacked."""

import base64
import html
import re
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ...core import files, paths
from ...core.errors import AvaportError
from ...core.report import Report, listed
from ..image_metadata import stripped

_ENDINGS = "png|jpe?g|webp|avif|gif|bmp|tga|tiff?|dds|ktx2?|exr|hdr"
_ENDING = re.compile(rf"""\.(?:{_ENDINGS})(?=\s*(?:["'<]|&quot;))""".encode(), re.IGNORECASE)
_DATA_URL = re.compile(rb"(?P<head>data:image/[\w.+-]+;base64,)(?P<data>[A-Za-z0-9+/=\s]+)")


def is_below(name: str) -> bool:
    path = PurePosixPath(name)
    return (
        bool(re.fullmatch(rf"[^:\\\0]+\.({_ENDINGS})", name, re.IGNORECASE))
        and not path.is_absolute()
        and ".." not in path.parts
    )


def without_embedded_metadata(text: bytes) -> bytes:
    """A document whose images in data URLs tell nothing of people and places. Those that never did keep their text."""

    def cleaned(url: re.Match[bytes]) -> bytes:
        try:
            data = base64.b64decode(url["data"])
        except ValueError:
            return url[0]
        bare = stripped(data, keep_orientation=True)
        return url[0] if bare == data else url["head"] + base64.b64encode(bare)

    return _DATA_URL.sub(cleaned, text)


def images_of(text: bytes, document: Path, report: Report) -> dict[str, bytes]:
    """By their paths from the document, without their metadata."""
    found, left_out, folder = {}, [], document.resolve().parent
    written = (
        re.split(rb"""["'>]|&quot;""", text[max(0, end.start() - 300) : end.end()])[-1]
        for end in _ENDING.finditer(text)
    )
    for stated in dict.fromkeys(html.unescape(name.decode(errors="replace")).strip() for name in written):
        names = [re.sub(r"^(file:(//)?)?(\./)*", "", each.replace("\\", "/")) for each in (unquote(stated), stated)]
        own = [
            n
            for n in names
            if is_below(n)
            and len(n.encode()) < 250
            and paths.usable(folder / n).is_file()
            and (folder / n).resolve().is_relative_to(folder)
        ]
        if own:
            found[own[0]] = stripped(files.read_bytes(paths.usable(folder / own[0])), keep_orientation=True)
        elif not re.match("https?:|urn:", stated):
            left_out.append(stated)
    if left_out:
        report.warn(
            f"These are no images by a relative path within the document's folder, and stay: {listed(left_out)}."
        )
    return found


def place_for(name: str, folder: Path) -> Path:
    if not is_below(name) or not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise AvaportError(f'The image "{name[:80]}" would land outside "{folder}"; pack the scene again.')
    return folder / name
