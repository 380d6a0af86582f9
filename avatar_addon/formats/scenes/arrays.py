"""A scene's arrays as streams, each with an entry that describes it. docs/packing.md lists the entries' keys."""

from dataclasses import astuple, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...codec import guided, ordered
from ...codec.guided import Known, Surface, Welding
from ...codec.ordered import Faces
from ...core.errors import require
from ...core.steps import Progress
from ...geometry.arrays import Array, length, sum_by
from ...kernel.host import Kernel
from . import decimals, meanings
from .decimals import Notation, Quantised
from .meanings import SceneArray

Entry: TypeAlias = dict[str, Any]
"""What the file's line of JSON says of one array."""

_INTEGER_FORM = "%.0f"
_KINDS = ("other", "positions", "normals", "UVs", "colours", "weights", "times", "matrices", "influences", "ranks")
"""Arrays of one kind share their statistics. Any other meaning counts as the first."""
_MOST_WELDED = 0.8
"""Welding pays where it leaves a smaller fraction of the rows."""


class Coded(NamedTuple):
    entry: Entry
    stream: bytes


class _Earlier:
    """The arrays that are coded so far, by their place in the file. Both sides make their predictions from these."""

    def __init__(self) -> None:
        self.integers: dict[int, Array] = {}
        """(N, W) of each array of rows."""
        self.columns: dict[int, list[Faces]] = {}
        """Of each array of indices."""
        self._faces: dict[tuple[int, ...], Faces] = {}
        self._surfaces: dict[tuple[int, ...], Surface] = {}

    def faces(self, *lender: int) -> Faces:
        """`lender` has the places of some arrays of indices, and then a column. Their faces are joined."""
        if lender not in self._faces:
            *places, column = lender
            parts = [self.columns[place][column] for place in places]
            self._faces[lender] = Faces(
                np.concatenate([part.sizes for part in parts]),
                np.concatenate([part.corners for part in parts]),
                np.concatenate([part.vertices for part in parts]),
            )
        return self._faces[lender]

    def surface(self, *places: int) -> Surface:
        """The places are those of some arrays of indices, and then that of the positions."""
        if places not in self._surfaces:
            faces = self.faces(*places[:-1], 0)
            positions = self.integers[places[-1]]
            require(positions.shape == (faces.corners.max() + 1, 3), "an array's coding is odd")
            self._surfaces[places] = Surface(faces, positions)
        return self._surfaces[places]

    def known_of(self, entry: Entry) -> Known:
        kind = "influences" if "counts" in entry and "joints" not in entry else entry["meaning"]
        return Known(
            kind=_KINDS.index(kind) if kind in _KINDS else 0,
            faces=self.faces(*entry["lender"]) if "lender" in entry else None,
            surface=self.surface(*entry["surface"]) if "surface" in entry else None,
            counts=self.integers[entry["counts"]][:, 0] if "counts" in entry else None,
            joints=self.integers[entry["joints"]][:, 0] if "joints" in entry else None,
            norm=int(entry.get("norm", 0)),
        )


class Encoder:
    def __init__(self, version: int) -> None:
        self._kernel = Kernel(version)
        self._earlier = _Earlier()
        self._places: dict[SceneArray, int] = {}
        self._by_content: dict[tuple[tuple[int, ...], bytes], int] = {}
        self._meshes: dict[int, list[int]] = {}
        """The places of the arrays of indices, by `_mesh_of` them."""
        self._positions: dict[tuple[int, ...], int] = {}
        """The place of the positions, by those of their indices."""

    def encode(
        self, arrays: list[SceneArray], text: bytes, tolerance_mm: float, progress: Progress
    ) -> dict[SceneArray, Coded]:
        """In the order of the file, in which each array follows those that predict it."""
        steps = dict(zip(arrays, meanings.steps_for(arrays, tolerance_mm), strict=True))
        coded: dict[SceneArray, Coded] = {}
        for number, array in enumerate(sorted(arrays, key=_turn_of)):
            progress(number / len(arrays))
            quantised = _quantised(array, steps[array], text)
            if quantised is None:
                continue
            self._places[array] = len(coded)
            are_plain_integers = quantised.notation.form == _INTEGER_FORM and not quantised.exceptions
            if array.face_sizes is not None and are_plain_integers:
                coded[array] = self._encode_faces(array, array.face_sizes)
            else:
                coded[array] = self._encode_rows(array, quantised)
        return coded

    def _encode_faces(self, array: SceneArray, sizes: Array) -> Coded:
        """The stream has the faces' (F,) sizes, and then their indices."""
        place = self._places[array]
        self._earlier.columns[place] = array.columns
        self._meshes.setdefault(_mesh_of(array), []).append(place)
        way, sizes_stream = ordered.encode_rows(self._kernel, sizes[:, None], None)
        indices = np.column_stack([faces.corners for faces in array.columns])
        entry = {
            "meaning": array.meaning,
            "shape": array.rows.shape,
            "faces": [len(sizes), len(sizes_stream), way, int(indices.max()), array.ends_faces],
        }
        return Coded(entry, sizes_stream + ordered.encode_indices(self._kernel, indices, sizes))

    def _encode_rows(self, array: SceneArray, quantised: Quantised) -> Coded:
        notation, integers, exceptions = quantised
        if len(set(notation.steps)) == 1:
            notation = replace(notation, steps=notation.steps[:1])
        entry: Entry = {"meaning": array.meaning, "shape": array.rows.shape, "notation": astuple(notation)}
        if exceptions:
            gaps = np.diff(list(exceptions), prepend=0)
            entry["others"] = [gaps.tolist(), list(exceptions.values())]

        place = self._places[array]
        links = self._links_along_faces(array, integers) or self._links_of_skin(array, integers)
        self._earlier.integers[place] = integers
        original = self._by_content.setdefault((integers.shape, integers.tobytes()), place)
        if original != place:
            return Coded(entry | {"copy": original}, b"")

        # Columns that were written with fewer decimals than others.
        factors = np.gcd.reduce(integers, axis=0).clip(1)
        if factors.max() > 1 and "norm" not in links:
            entry["factors"] = factors.tolist()
            integers = integers // factors
        entry |= links
        known = self._earlier.known_of(entry)
        ranks_stream = b""
        welded = _best_welding(integers, known)
        if welded:
            by_place, welding, ranks = welded
            way, ranks_stream = guided.encode_rows(self._kernel, ranks, welding.known_of_ranks(_KINDS.index("ranks")))
            entry["welded"] = [by_place, way, len(ranks_stream)]
            _, firsts, known = welding.weld(ranks)
            integers = integers[firsts]
        entry["way"], stream = guided.encode_rows(self._kernel, integers, known)
        return Coded(entry, ranks_stream + stream)

    def _links_along_faces(self, array: SceneArray, integers: Array) -> Entry:
        """The entry's keys that name its faces, and their positions."""
        if not array.indexing or self._places.get(array.indexing.indices) not in self._earlier.columns:
            return {}
        indices, column = array.indexing
        places = [
            place for place in self._meshes[_mesh_of(indices)] if len(self._earlier.columns[place]) == indices.width
        ]
        if self._earlier.faces(*places, column).corners.max() + 1 != len(integers):
            places = [self._places[indices]]
        links: Entry = {"lender": [*places, column]}
        if array.meaning == "positions" and column == 0:
            self._positions.setdefault(tuple(places), self._places[array])
        elif tuple(places) in self._positions:
            links["surface"] = [*places, self._positions[tuple(places)]]
        if array.meaning == "normals":
            lengths = length(integers.astype(float))
            radius = round(float(np.median(lengths)))
            if np.median(np.abs(lengths - radius)) <= 1:
                links["norm"] = radius
        return links

    def _links_of_skin(self, array: SceneArray, integers: Array) -> Entry:
        """The entry's keys that name the mesh, and the skin's other arrays."""
        if not array.skin:
            return {}
        counts, influences = array.skin
        surfaces = [
            [*places, place]
            for places, place in self._positions.items()
            if len(self._earlier.integers[place]) == len(counts.values)
        ]
        if not surfaces or counts not in self._places:
            return {}
        links: Entry = {"surface": surfaces[0]}
        if array is influences:
            links["counts"] = self._places[counts]
        elif array is not counts:
            is_in_order = np.array_equal(influences.rows[:, 1], np.arange(len(integers)))
            if not is_in_order or influences not in self._places:
                return {}
            vertices = np.arange(len(counts.values)).repeat(counts.values.astype(np.int64))
            total = int(np.median(sum_by(vertices, integers[:, 0], len(counts.values))))
            links |= {"counts": self._places[counts], "joints": self._places[influences], "norm": total}
        return links


def _turn_of(array: SceneArray) -> int:
    if array.face_sizes is not None:
        return 0
    return {"positions": 1, "weights": 3}.get(array.meaning, 2)


def _mesh_of(indices: SceneArray) -> int:
    """A key that the lists of one mesh share. COLLADA has a list for each material."""
    element = indices.run.element
    if element.name == "p" and element.parent:
        return id(element.parent.parent)
    return id(indices)


def _quantised(array: SceneArray, steps: Array | None, text: bytes) -> Quantised | None:
    """To (W,) steps, or else exactly. None for an array that is better left as text."""
    if steps is None:
        return decimals.exact(array.run.tokens(text), array.rows)
    return decimals.rounded(array.rows, steps)


def _best_welding(integers: Array, known: Known) -> tuple[bool, Welding, Array] | None:
    """Whether it is by place, and its (N, 1) ranks. None where the rows are shared already."""
    if not known.faces:
        return None
    best = None
    fewest = len(integers)
    for by_place in (False, True) if known.surface else (False,):
        welding = Welding(known, by_place)
        ranks = welding.ranks(integers)
        count = len(welding.weld(ranks)[1])
        if count < _MOST_WELDED * fewest:
            best = (by_place, welding, ranks)
            fewest = count
    return best


class Decoder:
    def __init__(self, version: int) -> None:
        self._kernel = Kernel(version)
        self._earlier = _Earlier()

    def decode(self, entries: list[Entry], streams: bytes, progress: Progress) -> list[list[bytes]]:
        """The tokens of each array."""
        tokens = []
        start = 0
        for place, entry in enumerate(entries):
            progress(place / len(entries))
            end = start + entry["bytes"]
            stream = streams[start:end]
            start = end
            count, width = entry["shape"]
            require(count > 0 and width > 0, "an array is empty")
            decode = self._decode_faces if "faces" in entry else self._decode_rows
            tokens.append(decode(place, entry, stream))
        return tokens

    def _decode_faces(self, place: int, entry: Entry, stream: bytes) -> list[bytes]:
        count, width = entry["shape"]
        face_count, sizes_bytes, way, highest, ends_faces = entry["faces"]
        is_possible = 0 < face_count <= count and highest <= meanings.highest_index(count * width)
        require(is_possible, "its faces are miscounted")
        sizes = ordered.decode_rows(self._kernel, stream[:sizes_bytes], way, (face_count, 1), None)[:, 0]
        face_ends = face_count if ends_faces else 0
        require(sizes.min() >= 0 and sizes.sum() + face_ends == count, "its faces are miscounted")
        indices = ordered.decode_indices(self._kernel, stream[sizes_bytes:], sizes, width, highest)
        self._earlier.columns[place] = [Faces(sizes, column, indices[:, 0]) for column in indices.T]
        written = np.insert(indices, np.cumsum(sizes), -1) if ends_faces else indices
        return Notation(_INTEGER_FORM).tokens(written)

    def _decode_rows(self, place: int, entry: Entry, stream: bytes) -> list[bytes]:
        integers = self._decode_integers(entry, stream)
        self._earlier.integers[place] = integers
        notation = Notation(*entry["notation"])
        gaps, exceptions = entry.get("others", ((), ()))
        tokens = notation.tokens(notation.values(integers))
        for token_place, token in zip(np.cumsum(gaps).tolist(), exceptions, strict=True):
            tokens[token_place] = token.encode()
        return tokens

    def _decode_integers(self, entry: Entry, stream: bytes) -> Array:
        count, width = entry["shape"]
        if "copy" in entry:
            return self._earlier.integers[entry["copy"]].reshape(count, width)
        known = self._earlier.known_of(entry)
        if self._kernel.version == 1:
            return ordered.decode_rows(self._kernel, stream, entry["way"], (count, width), known.faces)
        if "welded" in entry:
            by_place, way, ranks_bytes = entry["welded"]
            welding = Welding(known, by_place)
            known_of_ranks = welding.known_of_ranks(_KINDS.index("ranks"))
            ranks = guided.decode_rows(self._kernel, stream[:ranks_bytes], way, (count, 1), known_of_ranks)
            numbers, firsts, known = welding.weld(ranks)
            distinct = guided.decode_rows(self._kernel, stream[ranks_bytes:], entry["way"], (len(firsts), width), known)
            integers = distinct[numbers]
        else:
            integers = guided.decode_rows(self._kernel, stream, entry["way"], (count, width), known)
        return integers * np.array(entry.get("factors", 1), np.int64)
