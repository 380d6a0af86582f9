"""The packed scene's file. docs/packing.md specifies it."""

import json
import lzma
import math
import zlib
from collections import Counter
from dataclasses import astuple, dataclass, field, replace
from typing import Any

import numpy as np

from ...codec import ordered
from ...codec.ordered import Faces
from ...core.errors import AvaportError, DamagedFileError, require
from ...core.limits import Limit
from ...core.steps import Progress, unwatched
from ...geometry.arrays import Array
from ...kernel.host import Kernel
from ..mp4 import container, kinds
from . import decimals, meanings, scanning
from .decimals import Notation
from .meanings import Found

SCENE_BYTES = Limit("bytes of XML scene", 1_000_000_000)
MAGIC, VERSION = b"AVSC", 1
_WIDE_ENCODINGS = {"utf-16-le", "utf-16-be"}
"""A file may hold its text in UTF-8, and say that the document had one of these."""
_MOST_FOR_BOTH_WAYS = 8_000_000


@dataclass
class Scene:
    text: bytes
    images: dict[str, bytes] = field(default_factory=dict)
    """By their paths from the document."""
    tolerance_mm: float = 0.0
    found: dict[str, int] = field(default_factory=dict)
    """How many numbers of each meaning are coded."""
    parts: dict[str, int] = field(default_factory=dict)


def arrays_in(text: bytes, owner: str) -> list[Found]:
    """Arrays are found by their bytes in ASCII, so a document in UTF-16 has none, and is kept whole."""
    if b"\0" in text:
        return []
    root, runs = scanning.runs_in(text, owner)
    arrays = []
    for run in runs:
        tokens = run.tokens(text)
        if np.abs(values := np.fromiter(map(float, tokens), float)).max() < 1e100:
            is_whole = all(token.lstrip(b"-").isdigit() for token in tokens)
            arrays.append(Found(run, values, is_whole))
    meanings.recognise(root, arrays, text)
    return arrays


def pack(scene: Scene, owner: str, progress: Progress = unwatched) -> bytes:
    """It fills in the scene's `found` and `parts`. Where coding the arrays gains nothing, the text is kept whole."""
    text = scene.text
    arrays = arrays_in(text, owner)
    scanning.require_well_formed(text)
    steps, kernel = meanings.steps_for(arrays, scene.tolerance_mm), Kernel(VERSION)
    coded, lenders = dict[Found, tuple[dict[str, Any], bytes]](), dict[Found, int]()
    for number, (found, step) in enumerate(
        sorted(zip(arrays, steps, strict=True), key=lambda pair: pair[0].sizes is None)
    ):
        progress(0.8 * number / len(arrays))
        if result := _coded(kernel, found, step, text, lenders):
            lenders |= {found: len(coded)} if "faces" in result[0] else {}
            coded[found] = result
    head = {"tolerance": scene.tolerance_mm, "images": list(scene.images)}
    entries = [entry | {"bytes": len(stream)} for entry, stream in coded.values()]
    ways = [
        (
            _squeezed(head | {"arrays": entries}, scanning.frame_of(text, (found.run for found in coded))),
            b"".join(stream for _, stream in coded.values()),
        )
    ]
    if len(text) < _MOST_FOR_BOTH_WAYS or not scene.tolerance_mm:
        ways.append((_squeezed(head, text), b""))
    document, numbers = min(ways, key=lambda way: sum(map(len, way)))
    body = len(document).to_bytes(4, "big") + document + numbers
    seal = zlib.crc32(b"".join([body, *scene.images.values()])).to_bytes(4, "big")
    data = container.write(
        [
            container.Item(kinds.SCENE_MIME, MAGIC + bytes([VERSION]) + seal + body),
            *(container.Item("application/octet-stream", each) for each in scene.images.values()),
        ],
        None,
    )
    _describe(scene, entries * bool(numbers), data, document, numbers)
    return data


def _describe(scene: Scene, entries: list[dict[str, Any]], data: bytes, document: bytes, numbers: bytes) -> None:
    scene.found = dict(
        sum((Counter({entry["meaning"]: math.prod(entry["shape"])}) for entry in entries), Counter[str]())
    )
    sizes = {"document": len(document), "arrays": len(numbers), "images": sum(map(len, scene.images.values()))}
    scene.parts = {
        name: size for name, size in (sizes | {"container": len(data) - sum(sizes.values())}).items() if size
    }


def _squeezed(head: dict[str, Any], text: bytes) -> bytes:
    data = (
        json.dumps({key: value for key, value in head.items() if value}, separators=(",", ":")).encode() + b"\n" + text
    )
    preset = 9 | lzma.PRESET_EXTREME if len(data) < _MOST_FOR_BOTH_WAYS else 3 if head.get("arrays") else 9
    options = {"id": lzma.FILTER_LZMA1, "preset": preset, "pb": 0, "dict_size": max(4096, min(len(data), 2**26))}
    return lzma.compress(data, lzma.FORMAT_ALONE, filters=[options])


def _coded(
    kernel: Kernel, found: Found, step: Array | None, text: bytes, lenders: dict[Found, int]
) -> tuple[dict[str, Any], bytes] | None:
    """None for an array that is better left as text."""
    entry: dict[str, Any] = {"meaning": found.meaning, "shape": found.rows.shape}
    if step is not None:
        notation = decimals.rounded(step)
        rows, others = notation.integers(found.rows), dict[int, str]()
    elif result := decimals.exact(found.run.tokens(text), found.rows):
        notation, rows, others = result
    else:
        return None
    if found.sizes is not None and not others and notation.form == "%.0f":
        way, sizes = ordered.encode_rows(kernel, found.sizes[:, None], None)
        columns = np.column_stack([faces.corners for faces in found.columns])
        entry |= {"faces": [len(found.sizes), len(sizes), way, int(columns.max()), found.ends_faces]}
        return entry, sizes + ordered.encode_indices(kernel, columns, found.sizes)
    lender, column = found.lender if found.lender and found.lender[0] in lenders else (None, 0)
    way, stream = ordered.encode_rows(kernel, rows, lender.columns[column] if lender else None)
    notation = replace(notation, steps=notation.steps[:1]) if len(set(notation.steps)) == 1 else notation
    entry |= {"way": way, "notation": astuple(notation)}
    entry |= {"lender": [lenders[lender], column]} if lender and way in ordered.WAYS[3:] else {}
    return entry | (
        {"others": [np.diff(list(others), prepend=0).tolist(), list(others.values())]} if others else {}
    ), stream


def unpack(data: bytes, name: str, progress: Progress = unwatched) -> Scene:
    try:
        first, *images = container.read(data).items.values() or [b""]
        if not first.startswith(MAGIC):
            raise AvaportError(f'"{name}" is no packed scene; use convert for an avatar.')
        if first[4:5] > bytes([VERSION]):
            raise AvaportError(f'"{name}" has format version {first[4]}, and needs a newer Avaport; update it.')
        require(zlib.crc32(b"".join([first[9:], *images])).to_bytes(4, "big") == first[5:9], "it fails its checksum")
        end = 13 + int.from_bytes(first[9:13], "big")
        inflater = lzma.LZMADecompressor(lzma.FORMAT_ALONE, 2**28)
        line, _, frame = inflater.decompress(first[13:end], 2 * SCENE_BYTES.most).partition(b"\n")
        require(inflater.eof, "its text is cut short, or too long")
        head = json.loads(line)
        entries = head.get("arrays", [])
        require(
            sum(rows * width for rows, width in (entry["shape"] for entry in entries)) <= len(frame),
            "its arrays do not fit its text",
        )
        text = b"".join(scanning.filled(frame, _tokens(entries, first[end:], progress))) if entries else frame
        require(head.get("wide", "") in {"", *_WIDE_ENCODINGS}, "its encoding is unknown")
        named = dict(zip(map(str, head.get("images", [])), images, strict=True))
        scene = Scene(
            text.decode().encode(head["wide"]) if "wide" in head else text, named, float(head.get("tolerance", 0))
        )
        _describe(scene, entries, data, first[13:end], first[end:])
    except (DamagedFileError, lzma.LZMAError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise AvaportError(f'"{name}" cannot be read ({error}); copy or pack it again.') from error
    return scene


def _tokens(entries: list[dict[str, Any]], streams: bytes, progress: Progress) -> list[list[bytes]]:
    kernel, tokens, faces, start = Kernel(VERSION), list[list[bytes]](), dict[tuple[int, ...], Faces](), 0
    for number, entry in enumerate(entries):
        progress(number / len(entries))
        stream, (count, width) = streams[start : (start := start + entry["bytes"])], entry["shape"]
        require(count > 0 and width > 0, "an array is empty")
        if "faces" in entry:
            total, size, way, most, ends_faces = entry["faces"]
            require(0 < total <= count and most <= 4 * count * width + 10**6, "its faces are miscounted")
            sizes = ordered.decode_rows(kernel, stream[:size], way, (total, 1), None)[:, 0]
            require(sizes.min() >= 0 and sizes.sum() + total * ends_faces == count, "its faces are miscounted")
            columns = ordered.decode_indices(kernel, stream[size:], sizes, width, most)
            faces |= {(number, place): Faces(sizes, column, columns[:, 0]) for place, column in enumerate(columns.T)}
            tokens.append(Notation("%.0f").tokens(np.insert(columns, np.cumsum(sizes), -1) if ends_faces else columns))
            continue
        rows = ordered.decode_rows(
            kernel, stream, entry["way"], (count, width), faces.get(tuple(entry.get("lender", ())))
        )
        notation, (gaps, others) = Notation(*entry["notation"]), entry.get("others", ((), ()))
        tokens.append(notation.tokens(notation.values(rows)))
        for place, token in zip(np.cumsum(gaps).tolist(), others, strict=True):
            tokens[-1][place] = token.encode()
    return tokens
