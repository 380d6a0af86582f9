"""A glTF or GLB file: its JSON, and its accessors as arrays."""

import base64
import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias
from urllib.parse import unquote

import numpy as np

from ...core import files, paths
from ...core.errors import AvaportError, DamagedFileError, require
from ...geometry.arrays import Array
from . import glb, meshopt
from .entries import Entry
from .reader_profiles import MESHOPT_NAMES
from .terms import COMPONENT_TYPES, UNSIGNED_INT, WIDTHS

DracoDecoder: TypeAlias = Callable[[bytes, dict[str, tuple[int, int, str]]], dict[str, bytes]]
"""From a primitive's data and each attribute's id, component type and type. "" stands for the indices, as uint32."""
_END_OF_SCHEME = slice(2, 8)
"""Where the colon of an address such as "https://..." may stand. That of a drive's letter comes earlier."""
_LONGEST_QUOTED_URI = 80
_LONGEST_QUOTED_VERSION = 10


class Document:
    """Its buffers are loaded and decoded when they are first needed, and kept."""

    def __init__(self, data: bytes, path: Path, draco: DracoDecoder | None = None) -> None:
        self.path = path
        self._draco = draco
        self._buffers: dict[int, memoryview] = {}
        self._views: dict[int, memoryview] = {}
        self._floats: dict[tuple[int, tuple[int, ...]], Array] = {}
        self._morph_offsets: dict[int, tuple[Array, Array]] = {}
        self._decoded_accessors: dict[int, bytes] = {}
        if not data.startswith(glb.MAGIC):
            self.root = _parse(data)
            return
        text, binary = glb.decode(data)
        self.root = _parse(text)
        if self.root.count("buffers") and "uri" not in self.root.row("buffers", 0):
            self._buffers[0] = binary

    @property
    def quoted_path(self) -> str:
        """For messages."""
        return f'"{self.path}"'

    def data_at(self, uri: str) -> bytes:
        """From a data URI, or from a file beside this one. Nothing is downloaded."""
        if uri.startswith("data:"):
            _, _, encoded = uri.partition(",")
            try:
                return base64.b64decode(encoded)
            except ValueError as error:
                raise DamagedFileError("a data URI is not in base 64") from error
        path = self.path_of(uri)
        if not path:
            address = uri[:_LONGEST_QUOTED_URI]
            raise AvaportError(f'"{self.path}" refers to "{address}", and nothing is downloaded; export it as a .glb.')
        return files.read_bytes(path)

    def path_of(self, uri: str) -> Path | None:
        """None for what is no file's address."""
        name = unquote(uri).replace("\\", "/")
        has_scheme = ":" in name[_END_OF_SCHEME]
        has_host = name.startswith("//")
        if not name or has_scheme or has_host or "\0" in name:
            return None
        return paths.find_file(self.path.parent, name) or self.path.parent / name

    def view(self, owner: Entry) -> memoryview:
        """The bytes of the buffer view that an entry names."""
        index = owner.required_index("bufferView", "bufferViews")
        if index not in self._views:
            view = self.root.row("bufferViews", index)
            compressed = next(filter(None, map(view.extension, MESHOPT_NAMES)), None)
            if compressed:
                stored = bytes(self._stored_bytes(compressed))
                self._views[index] = memoryview(meshopt.decode(stored, compressed))
            else:
                self._views[index] = self._stored_bytes(view)
        return self._views[index]

    def array(self, owner: Entry, name: str, *widths: int) -> Array:
        """(N, W) the accessor that an entry names: floats if it is normalised. W must be one of the widths."""
        index = owner.required_index(name, "accessors")
        accessor = self.root.row("accessors", index)
        width = WIDTHS[accessor.choice("type", WIDTHS, "")]
        count = accessor.size("count")
        require(width in widths, f"{accessor.place} has the wrong type for {owner.place}.{name}")
        if index in self._decoded_accessors:
            values = np.frombuffer(self._decoded_accessors[index], type_of(accessor)).reshape(-1, width)
        elif accessor.index("bufferView", "bufferViews") is None:
            values = np.zeros((count, width), type_of(accessor))
        else:
            values = self._elements(accessor, type_of(accessor), count, width)
        if "sparse" in accessor:
            values = self._with_sparse_changes(values, accessor.table("sparse"))
        if accessor.flag("normalized") and values.dtype.kind != "f":
            largest = np.iinfo(values.dtype.str).max
            return np.maximum(np.divide(values, largest), -1)
        return values

    def floats(self, owner: Entry, name: str, *widths: int) -> Array:
        """(N, W) like `array`, as finite float64. It is kept, since clips share their times."""
        key = owner.required_index(name, "accessors"), widths
        if key not in self._floats:
            values = self.array(owner, name, *widths)
            if not np.isfinite(values).all():
                raise owner.fault(name, "holds a value that is not a number")
            self._floats[key] = values.astype(np.float64)
        return self._floats[key]

    def morph_offsets(self, target: Entry, name: str, count: int) -> tuple[Array, Array]:
        """The (N,) rows of a morph target's (count, 3) accessor that are not zero, ascending, and their (N, 3) values.

        Most are sparse, and primitives share them, so each costs only what it holds, and only once.
        """
        index = target.required_index(name, "accessors")
        accessor = self.root.row("accessors", index)
        require(accessor.size("count") == count, f"{target.place}.{name} has not one value for each vertex")
        if index not in self._morph_offsets:
            is_blank = accessor.index("bufferView", "bufferViews") is None and "sparse" not in accessor
            values = np.zeros((0, 3)) if is_blank else self.array(target, name, 3)
            rows = np.unique(np.flatnonzero(values) // 3)
            self._morph_offsets[index] = rows, values[rows]
        return self._morph_offsets[index]

    def decompress(self, primitive: Entry) -> None:
        """If it is compressed with Draco, its accessors can be read afterwards."""
        compressed = primitive.extension("KHR_draco_mesh_compression")
        if not compressed:
            return
        if not self._draco:
            raise DamagedFileError("it is compressed with Draco")
        attributes = primitive.table("attributes")
        wanted = _draco_attributes(attributes, compressed.table("attributes"))
        for name, data in self._draco(bytes(self.view(compressed)), wanted).items():
            if name:
                index = attributes.required_index(name, "accessors")
            else:
                index = primitive.required_index("indices", "accessors")
                self.root.row("accessors", index).values["componentType"] = UNSIGNED_INT
            self._decoded_accessors[index] = data

    def _stored_bytes(self, view: Entry) -> memoryview:
        index = view.required_index("buffer", "buffers")
        start = view.size("byteOffset")
        end = start + view.size("byteLength")
        if index not in self._buffers:
            uri = self.root.row("buffers", index).text("uri")
            require(uri, f"buffers[{index}] has no data")
            self._buffers[index] = memoryview(self.data_at(uri))
        require(end <= len(self._buffers[index]), f"{view.place} ends past its buffer, so it is cut short")
        return self._buffers[index][start:end]

    def _elements(self, owner: Entry, kind: np.dtype[np.generic], count: int, width: int) -> Array:
        """(count, width) from the buffer view that an entry names. It is no copy."""
        data = self.view(owner)
        start = owner.size("byteOffset")
        element_bytes = kind.itemsize * width
        stride = owner.target("bufferView", "bufferViews").size("byteStride") or element_bytes
        span = stride * (count - 1) + element_bytes if count else 0
        require(stride >= element_bytes and start + span <= len(data), f"{owner.place} ends past its buffer view")
        return np.ndarray((count, width), kind, buffer=data, offset=start, strides=(stride, kind.itemsize))

    def _with_sparse_changes(self, values: Array, sparse: Entry) -> Array:
        """(N, W) `values` with the rows replaced that an accessor's "sparse" object lists."""
        count = sparse.size("count")
        if not count:
            return values
        indices = sparse.table("indices")
        changes = sparse.table("values")
        rows = self._elements(indices, type_of(indices), count, 1).ravel()
        require(rows.dtype.kind == "u" and rows.max() < len(values), f"{indices.place} has an index out of range")
        changed = values.copy()
        changed[rows] = self._elements(changes, values.dtype, count, values.shape[1])
        return changed


def type_of(accessor: Entry) -> np.dtype[np.generic]:
    return np.dtype(COMPONENT_TYPES[_component_code(accessor)])


def references(path: Path) -> list[Path]:
    """The buffers and images beside a file that has been read without fault."""
    document = Document(files.read_bytes(path), path)
    entries = document.root.rows("buffers") + document.root.rows("images")
    found = (document.path_of(entry.text("uri")) for entry in entries)
    return [each for each in found if each]


def _parse(text: bytes) -> Entry:
    try:
        root = Entry(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise DamagedFileError(f"it is not JSON ({error})") from error
    version = root.table("asset").text("version")[:_LONGEST_QUOTED_VERSION]
    require(version.startswith("2"), f"its version is {version or 'missing'}, and only 2 is read")
    least_version = root.table("asset").text("minVersion", "2.0")[:_LONGEST_QUOTED_VERSION]
    require(least_version <= "2.0", f"it needs a reader of glTF {least_version}, and only 2.0 is read")
    return root


def _component_code(accessor: Entry) -> int:
    code = accessor.size("componentType")
    if code not in COMPONENT_TYPES:
        raise accessor.fault("componentType", "is unknown")
    return code


def _draco_attributes(attributes: Entry, draco_ids: Entry) -> dict[str, tuple[int, int, str]]:
    """What to ask a `DracoDecoder` for."""
    wanted = {}
    for name in draco_ids:
        if name in attributes:
            accessor = attributes.target(name, "accessors")
            code = _component_code(accessor)
            wanted[name] = draco_ids.size(name), code, accessor.choice("type", WIDTHS, "")
    return wanted
