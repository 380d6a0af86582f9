"""A glTF or GLB file: its JSON, and its accessors as arrays."""

import base64
import json
import struct
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias
from urllib.parse import unquote

import numpy as np

from ...core import files, paths
from ...core.errors import AvaportError, DamagedFileError, require
from ...geometry.arrays import Array
from . import meshopt
from .entries import Entry

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
DracoDecoder: TypeAlias = Callable[[bytes, dict[str, tuple[int, int, str]]], dict[str, bytes]]
"""From a primitive's data and each attribute's id, component type and type. "" stands for the indices, as uint32."""


class Document:
    def __init__(self, data: bytes, path: Path, draco: DracoDecoder | None = None) -> None:
        self.path, self._draco = path, draco
        text, binary = _chunks(data) if data.startswith(b"glTF") else (data, None)
        try:
            self.root = Entry(json.loads(text.rstrip(b"\0") if binary is not None else text))
        except (ValueError, RecursionError) as error:
            raise DamagedFileError(f"it is not JSON ({error})") from error
        version = self.root.table("asset").text("version")
        require(version.startswith("2"), f"its version is {version[:10] or 'missing'}, and only 2 is read")
        is_inside = binary is not None and self.root.count("buffers") and "uri" not in self.root.row("buffers", 0)
        self._buffers = {0: binary} if binary is not None and is_inside else {}
        self._views: dict[int, memoryview] = {}
        self._floats: dict[tuple[int, tuple[int, ...]], Array] = {}
        self._moves: dict[int, tuple[Array, Array]] = {}
        self._decoded: dict[int, bytes] = {}

    def data_at(self, uri: str) -> bytes:
        """From a data URI, or from a file beside this one. Nothing is downloaded."""
        if uri.startswith("data:"):
            try:
                return base64.b64decode(uri.partition(",")[2])
            except ValueError as error:
                raise DamagedFileError("a data URI is not in base 64") from error
        if not (path := self.path_of(uri)):
            raise AvaportError(f'"{self.path}" refers to "{uri[:80]}", and nothing is downloaded; export it as a .glb.')
        return files.read_bytes(path)

    def path_of(self, uri: str) -> Path | None:
        """None for what is no file's address."""
        name = unquote(uri).replace("\\", "/")
        if not name or ":" in name[2:8] or name.startswith("//") or "\0" in name:
            return None
        return paths.find_file(self.path.parent, name) or self.path.parent / name

    def view(self, owner: Entry) -> memoryview:
        """The buffer view that an entry names."""
        index = owner.need("bufferView", "bufferViews")
        if index not in self._views:
            view = self.root.row("bufferViews", index)
            packed = view.extension("EXT_meshopt_compression") or view.extension("KHR_meshopt_compression")
            data = self._slice(packed or view)
            self._views[index] = memoryview(meshopt.decode(bytes(data), packed)) if packed else data
        return self._views[index]

    def _slice(self, view: Entry) -> memoryview:
        index, start, size = view.need("buffer", "buffers"), view.size("byteOffset"), view.size("byteLength")
        if index not in self._buffers:
            require(uri := self.root.row("buffers", index).text("uri"), f"buffers[{index}] has no data")
            self._buffers[index] = memoryview(self.data_at(uri))
        require(start + size <= len(self._buffers[index]), f"{view.place} ends past its buffer, so it is cut short")
        return self._buffers[index][start : start + size]

    def array(self, owner: Entry, name: str, *widths: int) -> Array:
        """(N, W) the accessor that an entry names: floats if it is normalised. It must have one of the widths."""
        index, accessor = owner.need(name, "accessors"), owner.target(name, "accessors")
        width, count = WIDTHS[accessor.choice("type", WIDTHS, "")], accessor.size("count")
        require(width in widths, f"{accessor.place} has the wrong type for {owner.place}.{name}")
        if index in self._decoded:
            values = np.frombuffer(self._decoded[index], type_of(accessor)).reshape(-1, width)
        elif accessor.index("bufferView", "bufferViews") is None:
            values = np.zeros((count, width), type_of(accessor))
        else:
            values = self._elements(accessor, type_of(accessor), count, width)
        if changed := "sparse" in accessor and accessor.table("sparse").size("count"):
            places, news = accessor.table("sparse", "indices"), accessor.table("sparse", "values")
            rows = self._elements(places, type_of(places), changed, 1).ravel()
            require(rows.dtype.kind == "u" and rows.max() < len(values), f"{places.place} has an index out of range")
            values = values.copy()
            values[rows] = self._elements(news, values.dtype, changed, width)
        if accessor.flag("normalized") and values.dtype.kind != "f":
            return np.maximum(np.divide(values, np.iinfo(values.dtype.str).max), -1)
        return values

    def moves(self, owner: Entry, name: str, count: int) -> tuple[Array, Array]:
        """The rows of a morph target's (count, 3) accessor that are not zero, ascending, and their (N, 3) values.

        Most are sparse, and primitives share them, so each costs only what it holds, and only once.
        """
        index, accessor = owner.need(name, "accessors"), owner.target(name, "accessors")
        require(accessor.size("count") == count, f"{owner.place}.{name} has not one value for each vertex")
        if index not in self._moves:
            is_blank = accessor.index("bufferView", "bufferViews") is None and "sparse" not in accessor
            values = np.zeros((0, 3)) if is_blank else self.array(owner, name, 3)
            rows = np.unique(np.flatnonzero(values) // 3)
            self._moves[index] = rows, values[rows]
        return self._moves[index]

    def floats(self, owner: Entry, name: str, *widths: int) -> Array:
        if (key := (owner.need(name, "accessors"), widths)) not in self._floats:  # clips share their times
            values = self.array(owner, name, *widths)
            if not np.isfinite(values).all():
                raise owner.fault(name, "holds a value that is not a number")
            self._floats[key] = values.astype(np.float64)
        return self._floats[key]

    def _elements(self, owner: Entry, kind: np.dtype[np.generic], count: int, width: int) -> Array:
        data, start, size = self.view(owner), owner.size("byteOffset"), kind.itemsize * width
        stride = owner.target("bufferView", "bufferViews").size("byteStride") or size
        fits = stride >= size and start + (count and stride * (count - 1) + size) <= len(data)
        require(fits, f"{owner.place} ends past its buffer view")
        return np.ndarray((count, width), kind, data, start, (stride, kind.itemsize))

    def unpack(self, primitive: Entry) -> None:
        """If it is compressed with Draco, its accessors can be read afterwards."""
        if not (packed := primitive.extension("KHR_draco_mesh_compression")):
            return
        require(self._draco, "it is compressed with Draco")
        assert self._draco
        attributes, ids, wanted = primitive.table("attributes"), packed.table("attributes"), {}
        for name in (name for name in ids if name in attributes):
            accessor = attributes.target(name, "accessors")
            type_of(accessor)
            wanted[name] = ids.size(name), accessor.size("componentType"), accessor.choice("type", WIDTHS, "")
        for name, data in self._draco(bytes(self.view(packed)), wanted).items():
            owner, key = (attributes, name) if name else (primitive, "indices")
            owner.target(key, "accessors").values.update({} if name else {"componentType": 5125})
            self._decoded[owner.need(key, "accessors")] = data


def type_of(accessor: Entry) -> np.dtype[np.generic]:
    if (code := accessor.size("componentType")) not in COMPONENTS:
        raise accessor.fault("componentType", "is unknown")
    return np.dtype(COMPONENTS[code])


def _chunks(data: bytes) -> tuple[bytes, memoryview]:
    chunks, place = dict[bytes, memoryview](), 12
    require(len(data) >= 20 and struct.unpack_from("<I", data, 8)[0] <= len(data), "it is cut short")
    while place + 8 <= len(data) and len(chunks) < 2:
        size, kind = struct.unpack_from("<I4s", data, place)
        require(place + 8 + size <= len(data), "it is cut short")
        chunks[kind] = memoryview(data)[place + 8 : (place := place + 8 + size)]
    return bytes(chunks.get(b"JSON", b"")), chunks.get(b"BIN\0", memoryview(b""))


def references(path: Path) -> list[Path]:
    """The buffers and images beside a file that has been read without fault."""
    document = Document(files.read_bytes(path), path)
    uris = (part.text("uri") for kind in ("buffers", "images") for part in document.root.rows(kind))
    return list(filter(None, map(document.path_of, uris)))
