"""The packed scene's file. docs/packing.md specifies it."""

import json
import lzma
import math
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import AvaportError, DamagedFileError, require
from ...core.limits import Limit
from ...core.steps import Progress, unwatched
from ..mp4 import container, kinds
from . import meanings, scanning, texts
from .arrays import Decoder, Encoder, Entry
from .meanings import SceneArray

SCENE_BYTES = Limit("bytes of XML scene", 1_000_000_000)
MAGIC = b"AVSC"
VERSION = 2

# The fields of the first item, after `MAGIC`. The checksum covers all from the text's length on, and the images.
_VERSION_FIELD = slice(4, 5)
_CHECKSUM_FIELD = slice(5, 9)
_TEXT_LENGTH_FIELD = slice(9, 13)

_WIDE_ENCODINGS = {"utf-16-le", "utf-16-be"}
"""A file may hold its text in UTF-8, and say that the document had one of these."""
_LARGEST_NUMBER = 1e100
"""A list with a larger number is left as text, since its squares and products could overflow."""

_SMALL_BYTES = 8_000_000
"""Up to this size there is time for trying the text whole as well."""
_ARRAYS_PROGRESS = 0.8
"""How much of packing counts as done when the arrays are coded."""


@dataclass
class Scene:
    text: bytes
    images: dict[str, bytes] = field(default_factory=dict)
    """By their paths from the document."""
    tolerance_mm: float = 0.0
    found: dict[str, int] = field(default_factory=dict)
    """How many numbers of each meaning are coded."""
    parts: dict[str, int] = field(default_factory=dict)
    """How many of the file's bytes go to the document, the arrays, the images and the container."""


class _Body(NamedTuple):
    document: bytes
    """The line of JSON and the text or its template, compressed."""
    streams: bytes

    @property
    def size(self) -> int:
        return len(self.document) + len(self.streams)


def arrays_in(text: bytes, owner: str) -> list[SceneArray]:
    """Arrays are found by their bytes in ASCII, so a document in UTF-16 has none, and is kept whole."""
    if b"\0" in text:
        return []
    root, runs = scanning.runs_in(text, owner)
    arrays = []
    for run in runs:
        tokens = run.tokens(text)
        values = np.fromiter(map(float, tokens), float)
        if np.abs(values).max() < _LARGEST_NUMBER:
            is_whole = all(token.lstrip(b"-").isdigit() for token in tokens)
            arrays.append(SceneArray(run, values, is_whole))
    meanings.recognise(root, arrays, text)
    return arrays


def pack(scene: Scene, owner: str, progress: Progress = unwatched) -> bytes:
    """It fills in the scene's `found` and `parts`. Where coding the arrays gains nothing, the text is kept whole."""
    text = scene.text
    arrays = arrays_in(text, owner)
    scanning.require_well_formed(text)
    coded = Encoder(VERSION).encode(arrays, text, scene.tolerance_mm, lambda done: progress(_ARRAYS_PROGRESS * done))
    entries = [entry | {"bytes": len(stream)} for entry, stream in coded.values()]
    head = {"tolerance": scene.tolerance_mm, "images": list(scene.images)}

    whole = _with_head(head, text)
    if coded:
        template = texts.folded(scanning.template_of(text, (array.run for array in coded)))
        document = texts.compressed(_with_head(head | {"arrays": entries}, template), is_template=True)
        body = _Body(document, b"".join(stream for _, stream in coded.values()))
        if len(text) < _SMALL_BYTES or not scene.tolerance_mm:
            body = min(
                body,
                _Body(texts.compressed(whole, is_template=False, to_beat=body.size), b""),
                key=lambda each: each.size,
            )
    else:
        body = _Body(texts.compressed(whole, is_template=False), b"")

    data = _file_of(body, list(scene.images.values()))
    _record_contents(scene, entries if body.streams else [], body, len(data))
    return data


def _with_head(head: dict[str, Any], text: bytes) -> bytes:
    stated = {key: value for key, value in head.items() if value}
    return json.dumps(stated, separators=(",", ":")).encode() + b"\n" + text


def _checksum(checked: bytes, images: Iterable[bytes]) -> bytes:
    return zlib.crc32(b"".join([checked, *images])).to_bytes(4, "big")


def _file_of(body: _Body, images: list[bytes]) -> bytes:
    checked = len(body.document).to_bytes(4, "big") + body.document + body.streams
    first = MAGIC + bytes([VERSION]) + _checksum(checked, images) + checked
    items = [container.Item(kinds.SCENE_MIME, first)]
    items += [container.Item("application/octet-stream", image) for image in images]
    return container.write(items, None)


def _record_contents(scene: Scene, entries: list[Entry], body: _Body, file_bytes: int) -> None:
    """Fill in the scene's `found` and `parts`."""
    counts: Counter[str] = Counter()
    for entry in entries:
        counts[entry["meaning"]] += math.prod(entry["shape"])
    scene.found = dict(counts)
    sizes = {
        "document": len(body.document),
        "arrays": len(body.streams),
        "images": sum(map(len, scene.images.values())),
    }
    sizes["container"] = file_bytes - sum(sizes.values())
    scene.parts = {name: size for name, size in sizes.items() if size}


def unpack(data: bytes, name: str, progress: Progress = unwatched) -> Scene:
    try:
        version, body, images = _read_file(data, name)
        head, text = _decompressed(body.document)
        entries = head.get("arrays", [])
        shapes = (entry["shape"] for entry in entries)
        require(sum(rows * width for rows, width in shapes) <= len(text), "its arrays do not fit its text")
        if entries:
            text = b"".join(scanning.filled(text, Decoder(version).decode(entries, body.streams, progress)))
        require(head.get("wide", "") in {"", *_WIDE_ENCODINGS}, "its encoding is unknown")
        images_by_path = dict(zip(map(str, head.get("images", [])), images, strict=True))
        if "wide" in head:
            text = text.decode().encode(head["wide"])
        scene = Scene(text, images_by_path, float(head.get("tolerance", 0)))
        _record_contents(scene, entries, body, len(data))
    except (
        DamagedFileError,
        lzma.LZMAError,
        ValueError,
        OverflowError,
        LookupError,
        TypeError,
        AttributeError,
    ) as error:
        raise AvaportError(f'"{name}" cannot be read ({error}); copy or pack it again.') from error
    return scene


def _read_file(data: bytes, name: str) -> tuple[int, _Body, list[bytes]]:
    """The version, and what `_file_of` was given."""
    first, *images = container.read(data).items.values() or [b""]
    if not first.startswith(MAGIC):
        raise AvaportError(f'"{name}" is no packed scene; use convert for an avatar.')
    version = int.from_bytes(first[_VERSION_FIELD], "big")
    if version > VERSION:
        raise AvaportError(f'"{name}" has format version {version}, and needs a newer Avaport; update it.')
    require(_checksum(first[_CHECKSUM_FIELD.stop :], images) == first[_CHECKSUM_FIELD], "it fails its checksum")
    start = _TEXT_LENGTH_FIELD.stop
    end = start + int.from_bytes(first[_TEXT_LENGTH_FIELD], "big")
    return version, _Body(first[start:end], first[end:]), images


def _decompressed(document: bytes) -> tuple[Any, bytes]:
    """The head, which is whatever the JSON holds, and the text or its template."""
    most_bytes = 2 * SCENE_BYTES.most  # the JSON and a template's marks come on top of the text
    line, _, text = texts.decompressed(document, most_bytes).partition(b"\n")
    head = json.loads(line)
    return head, texts.unfolded(text, most_bytes) if "arrays" in head else text
