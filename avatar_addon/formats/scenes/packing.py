"""The packed scene's file. docs/packing.md specifies it."""

import json
import lzma
import math
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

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
from .decimals import Notation, Quantised
from .meanings import SceneArray

SCENE_BYTES = Limit("bytes of XML scene", 1_000_000_000)
MAGIC = b"AVSC"
VERSION = 1

# The fields of the first item, after `MAGIC`. The checksum covers all from the text's length on, and the images.
_VERSION_FIELD = slice(4, 5)
_CHECKSUM_FIELD = slice(5, 9)
_TEXT_LENGTH_FIELD = slice(9, 13)

_WIDE_ENCODINGS = {"utf-16-le", "utf-16-be"}
"""A file may hold its text in UTF-8, and say that the document had one of these."""
_LARGEST_NUMBER = 1e100
"""A list with a larger number is left as text, since its squares and products could overflow."""
_INTEGER_FORM = "%.0f"
_WAYS_BY_FACES = ordered.WAYS[3:]
"""The predictions that need to know the faces."""

_SMALL_BYTES = 8_000_000
"""Up to this size there is time for LZMA's slowest preset, and for trying the text whole as well."""
_LEAST_DICTIONARY_BYTES = 4096
_MOST_DICTIONARY_BYTES = 2**26
_INFLATER_MEMORY_BYTES = 2**28
_ARRAYS_PROGRESS = 0.8
"""How much of packing counts as done when the arrays are coded."""

_Entry: TypeAlias = dict[str, Any]
"""What the file's line of JSON says of one array."""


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


class _Coded(NamedTuple):
    entry: _Entry
    stream: bytes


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
    coded = _encode_arrays(arrays, text, scene.tolerance_mm, progress)
    entries = [entry | {"bytes": len(stream)} for entry, stream in coded.values()]
    head = {"tolerance": scene.tolerance_mm, "images": list(scene.images)}

    document = _compressed(head | {"arrays": entries}, scanning.template_of(text, (array.run for array in coded)))
    body = _Body(document, b"".join(stream for _, stream in coded.values()))
    if len(text) < _SMALL_BYTES or not scene.tolerance_mm:
        whole = _Body(_compressed(head, text), b"")
        if whole.size < body.size:
            body = whole

    data = _file_of(body, list(scene.images.values()))
    _record_contents(scene, entries if body.streams else [], body, len(data))
    return data


def _encode_arrays(
    arrays: list[SceneArray], text: bytes, tolerance_mm: float, progress: Progress
) -> dict[SceneArray, _Coded]:
    """In the order of the file. Indices come first, since other arrays are predicted along their faces."""
    steps = dict(zip(arrays, meanings.steps_for(arrays, tolerance_mm), strict=True))
    kernel = Kernel(VERSION)
    coded: dict[SceneArray, _Coded] = {}
    index_places: dict[SceneArray, int] = {}
    for number, array in enumerate(sorted(arrays, key=lambda array: array.face_sizes is None)):
        progress(_ARRAYS_PROGRESS * number / len(arrays))
        quantised = _quantised(array, steps[array], text)
        if quantised is None:
            continue
        are_plain_integers = quantised.notation.form == _INTEGER_FORM and not quantised.exceptions
        if array.face_sizes is not None and are_plain_integers:
            index_places[array] = len(coded)
            coded[array] = _encode_faces(kernel, array, array.face_sizes)
        else:
            coded[array] = _encode_rows(kernel, array, quantised, index_places)
    return coded


def _quantised(array: SceneArray, steps: Array | None, text: bytes) -> Quantised | None:
    """To (W,) steps, or else exactly. None for an array that is better left as text."""
    if steps is None:
        return decimals.exact(array.run.tokens(text), array.rows)
    return decimals.rounded(array.rows, steps)


def _encode_faces(kernel: Kernel, array: SceneArray, sizes: Array) -> _Coded:
    """The stream has the faces' (F,) sizes, and then their indices."""
    way, sizes_stream = ordered.encode_rows(kernel, sizes[:, None], None)
    indices = np.column_stack([faces.corners for faces in array.columns])
    entry = {
        "meaning": array.meaning,
        "shape": array.rows.shape,
        "faces": [len(sizes), len(sizes_stream), way, int(indices.max()), array.ends_faces],
    }
    return _Coded(entry, sizes_stream + ordered.encode_indices(kernel, indices, sizes))


def _encode_rows(
    kernel: Kernel, array: SceneArray, quantised: Quantised, index_places: dict[SceneArray, int]
) -> _Coded:
    """`index_places` has the place in the file of each array that is coded as faces. Only those can predict."""
    notation, integers, exceptions = quantised
    indexing = array.indexing
    if indexing and indexing.indices not in index_places:
        indexing = None
    way, stream = ordered.encode_rows(kernel, integers, indexing.faces if indexing else None)
    if len(set(notation.steps)) == 1:
        notation = replace(notation, steps=notation.steps[:1])
    entry: _Entry = {"meaning": array.meaning, "shape": array.rows.shape, "way": way, "notation": astuple(notation)}
    if indexing and way in _WAYS_BY_FACES:
        entry["lender"] = [index_places[indexing.indices], indexing.column]
    if exceptions:
        gaps = np.diff(list(exceptions), prepend=0)
        entry["others"] = [gaps.tolist(), list(exceptions.values())]
    return _Coded(entry, stream)


def _compressed(head: dict[str, Any], text: bytes) -> bytes:
    stated = {key: value for key, value in head.items() if value}
    data = json.dumps(stated, separators=(",", ":")).encode() + b"\n" + text
    if len(data) < _SMALL_BYTES:
        preset = 9 | lzma.PRESET_EXTREME
    elif head.get("arrays"):  # a template is mostly holes and spaces, for which a quick preset will do
        preset = 3
    else:
        preset = 9
    options = {
        "id": lzma.FILTER_LZMA1,
        "preset": preset,
        "pb": 0,  # text is not aligned to words of several bytes
        "dict_size": max(_LEAST_DICTIONARY_BYTES, min(len(data), _MOST_DICTIONARY_BYTES)),
    }
    return lzma.compress(data, lzma.FORMAT_ALONE, filters=[options])


def _checksum(checked: bytes, images: Iterable[bytes]) -> bytes:
    return zlib.crc32(b"".join([checked, *images])).to_bytes(4, "big")


def _file_of(body: _Body, images: list[bytes]) -> bytes:
    checked = len(body.document).to_bytes(4, "big") + body.document + body.streams
    first = MAGIC + bytes([VERSION]) + _checksum(checked, images) + checked
    items = [container.Item(kinds.SCENE_MIME, first)]
    items += [container.Item("application/octet-stream", image) for image in images]
    return container.write(items, None)


def _record_contents(scene: Scene, entries: list[_Entry], body: _Body, file_bytes: int) -> None:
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
        body, images = _read_file(data, name)
        head, text = _decompressed(body.document)
        entries = head.get("arrays", [])
        shapes = (entry["shape"] for entry in entries)
        require(sum(rows * width for rows, width in shapes) <= len(text), "its arrays do not fit its text")
        if entries:
            text = b"".join(scanning.filled(text, _decode_arrays(entries, body.streams, progress)))
        require(head.get("wide", "") in {"", *_WIDE_ENCODINGS}, "its encoding is unknown")
        images_by_path = dict(zip(map(str, head.get("images", [])), images, strict=True))
        if "wide" in head:
            text = text.decode().encode(head["wide"])
        scene = Scene(text, images_by_path, float(head.get("tolerance", 0)))
        _record_contents(scene, entries, body, len(data))
    except (DamagedFileError, lzma.LZMAError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise AvaportError(f'"{name}" cannot be read ({error}); copy or pack it again.') from error
    return scene


def _read_file(data: bytes, name: str) -> tuple[_Body, list[bytes]]:
    """The inverse of `_file_of`."""
    first, *images = container.read(data).items.values() or [b""]
    if not first.startswith(MAGIC):
        raise AvaportError(f'"{name}" is no packed scene; use convert for an avatar.')
    version = int.from_bytes(first[_VERSION_FIELD], "big")
    if version > VERSION:
        raise AvaportError(f'"{name}" has format version {version}, and needs a newer Avaport; update it.')
    require(_checksum(first[_CHECKSUM_FIELD.stop :], images) == first[_CHECKSUM_FIELD], "it fails its checksum")
    start = _TEXT_LENGTH_FIELD.stop
    end = start + int.from_bytes(first[_TEXT_LENGTH_FIELD], "big")
    return _Body(first[start:end], first[end:]), images


def _decompressed(document: bytes) -> tuple[Any, bytes]:
    """The inverse of `_compressed`. The head is whatever the JSON holds."""
    inflater = lzma.LZMADecompressor(lzma.FORMAT_ALONE, _INFLATER_MEMORY_BYTES)
    most_bytes = 2 * SCENE_BYTES.most  # the JSON and a template's marks come on top of the text
    line, _, text = inflater.decompress(document, most_bytes).partition(b"\n")
    require(inflater.eof, "its text is cut short, or too long")
    return json.loads(line), text


def _decode_arrays(entries: list[_Entry], streams: bytes, progress: Progress) -> list[list[bytes]]:
    """The tokens of each."""
    kernel = Kernel(VERSION)
    tokens = []
    faces: dict[tuple[int, ...], Faces] = {}
    start = 0
    for place, entry in enumerate(entries):
        progress(place / len(entries))
        end = start + entry["bytes"]
        stream = streams[start:end]
        start = end
        count, width = entry["shape"]
        require(count > 0 and width > 0, "an array is empty")
        if "faces" in entry:
            array_tokens, columns = _decode_faces(kernel, entry, stream)
            for column, column_faces in enumerate(columns):
                faces[place, column] = column_faces
        else:
            array_tokens = _decode_rows(kernel, entry, stream, faces)
        tokens.append(array_tokens)
    return tokens


def _decode_faces(kernel: Kernel, entry: _Entry, stream: bytes) -> tuple[list[bytes], list[Faces]]:
    """The tokens, and the faces by each of the indices that a corner has."""
    count, width = entry["shape"]
    face_count, sizes_bytes, way, highest, ends_faces = entry["faces"]
    require(0 < face_count <= count and highest <= meanings.highest_index(count * width), "its faces are miscounted")
    sizes = ordered.decode_rows(kernel, stream[:sizes_bytes], way, (face_count, 1), None)[:, 0]
    face_ends = face_count if ends_faces else 0
    require(sizes.min() >= 0 and sizes.sum() + face_ends == count, "its faces are miscounted")
    indices = ordered.decode_indices(kernel, stream[sizes_bytes:], sizes, width, highest)
    columns = [Faces(sizes, column, indices[:, 0]) for column in indices.T]
    written = np.insert(indices, np.cumsum(sizes), -1) if ends_faces else indices
    return Notation(_INTEGER_FORM).tokens(written), columns


def _decode_rows(kernel: Kernel, entry: _Entry, stream: bytes, faces: dict[tuple[int, ...], Faces]) -> list[bytes]:
    """The tokens. `faces` has those of the arrays before, by their place and their column."""
    count, width = entry["shape"]
    way = entry["way"]
    predicting_faces = faces.get(tuple(entry.get("lender", ())))
    integers = ordered.decode_rows(kernel, stream, way, (count, width), predicting_faces)
    notation = Notation(*entry["notation"])
    gaps, exceptions = entry.get("others", ((), ()))
    tokens = notation.tokens(notation.values(integers))
    for place, token in zip(np.cumsum(gaps).tolist(), exceptions, strict=True):
        tokens[place] = token.encode()
    return tokens
