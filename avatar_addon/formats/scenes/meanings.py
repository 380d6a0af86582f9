"""What each array of a scene is: by COLLADA's and X3D's schemas, or else by its shape and its values."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...codec.ordered import Faces
from ...geometry.arrays import Array, length
from ...model.avatar import REFERENCE_MM
from .scanning import Run

_X3D = {
    ("Coordinate", "point"): ("positions", 3), ("CoordinateDouble", "point"): ("positions", 3),
    ("CoordinateInterpolator", "keyValue"): ("positions", 3), ("Normal", "vector"): ("normals", 3),
    ("NormalInterpolator", "keyValue"): ("normals", 3), ("TextureCoordinate", "point"): ("UVs", 2),
    ("Color", "color"): ("colours", 3), ("ColorRGBA", "color"): ("colours", 4),
    ("HAnimJoint", "skinCoordWeight"): ("weights", 1), ("OrientationInterpolator", "keyValue"): ("turns", 4),
    ("PositionInterpolator", "keyValue"): ("moves", 3), ("HAnimDisplacer", "displacements"): ("moves", 3),
}  # fmt: skip
_STEPS = {"normals": 0.016, "UVs": 2.0**-12, "colours": 0.002, "weights": 0.002, "turns": 1e-4}
"""At a tolerance of 1 mm. A coarser one leaves them as they are."""
_MOST_WIDTH = 512


@dataclass(eq=False)
class Found:
    run: Run
    values: Array
    is_whole: bool
    """Written as integers."""
    meaning: str = "other"
    width: int = 1
    sizes: Array | None = None
    """Of the faces, if it holds their indices."""
    ends_faces: bool = False
    """A -1 follows each face."""
    lender: "tuple[Found, int] | None" = field(default=None, repr=False)
    """The indices, and their column, that number its rows."""

    @property
    def rows(self) -> Array:
        return self.values.reshape(-1, self.width)

    @cached_property
    def columns(self) -> list[Faces]:
        assert self.sizes is not None
        columns = self.values[self.values >= 0].astype(np.int64).reshape(-1, self.width).T
        return [Faces(self.sizes, column, columns[0]) for column in columns]

    def call(self, meaning: str, width: int) -> None:
        if 0 < width <= _MOST_WIDTH and len(self.values) % width == 0:
            self.meaning, self.width = meaning, width

    def call_indices(self, width: int, sizes: Array | int) -> None:
        """Unless the numbers cannot be that."""
        values, ends_faces = self.values, bool(self.values.min() < 0)
        if not self.is_whole or not 0 < width <= 16 or values.max() > 4 * len(values) + 10**6 or values.min() < -1:
            return
        if ends_faces and (values[-1] >= 0 or width > 1):
            return
        if ends_faces:
            sizes = np.diff(np.flatnonzero(values < 0), prepend=-1) - 1
        own = np.full(len(values) // width // sizes, sizes) if isinstance(sizes, int) else sizes.astype(np.int64)
        if len(own) and own.min() > 0 and own.max() > 2 and own.sum() * width == (values >= 0).sum():
            self.meaning, self.width, self.sizes, self.ends_faces = "indices", width, own, ends_faces


def recognise(root: str, arrays: list[Found], text: bytes) -> None:
    for before, found in zip([None, *arrays], arrays, strict=False):
        if found.run.records:
            found.call("other", len(found.values) // found.run.records)
        if root == "COLLADA":
            _in_collada(found, before, text)
        elif root == "X3D":
            _in_x3d(found)
        elif found.is_whole:
            _as_indices(found)
    lenders: dict[int, tuple[Found, int]] = {}
    for found in [each for each in arrays if each.sizes is not None][::-1]:
        lenders |= {int(faces.corners.max()) + 1: (found, n) for n, faces in reversed(list(enumerate(found.columns)))}
    for before, found in zip([None, *arrays], arrays, strict=False):
        if root not in {"COLLADA", "X3D"} and not found.is_whole:
            _by_values(found, before, lenders)
        found.lender = lenders.get(len(found.rows)) if found.sizes is None and not found.is_whole else None


def _in_collada(found: Found, before: Found | None, text: bytes) -> None:
    place, parent = found.run.place, found.run.place.parent
    if not parent or found.run.records:
        return
    if place.name == "p" and parent.name in {"triangles", "polylist"}:
        offsets = [_whole(child.attributes.get("offset")) for child in parent.children if child.name == "input"]
        has_counts = before and before.run.place.name == "vcount" and before.run.place.parent is parent
        found.call_indices(max(offsets, default=0) + 1, before.values if before and has_counts else 3)
    elif place.name == "v":
        found.call("other", 2)
    elif place.name == "float_array" and parent.parent:
        for accessor in (each for child in parent.children for each in child.children):
            names = "".join(param.attributes.get("name", "") for param in accessor.children)
            width, holder, kind = _whole(accessor.attributes.get("stride", "1")), parent.parent.name, "other"
            if holder == "mesh":
                kinds = {"POSITION": "positions", "NORMAL": "normals"} if width == 3 else {}
                kind = (kinds | {"TEXCOORD": "UVs", "COLOR": "colours"}).get(_semantic_of(found, text), kind)
            elif holder == "skin" and width == 1:
                kind = "weights"
            elif holder == "animation":
                kind = "times" if names == "TIME" else "matrices" if width == 16 else "keys"
            found.call(kind, width)


def _semantic_of(found: Found, text: bytes) -> str:
    """That of the first input of its mesh which names its source."""
    source, start = found.run.place.parent, found.run.spans[1]
    name = re.escape((source.attributes.get("id", "") if source else "").encode("latin-1"))
    pattern = re.compile(rb"""<[\w:]*input\s[^>]*?source\s*=\s*["']#%s["'][^>]*""" % name)
    tag = pattern.search(text, start, text.find(b"mesh>", start))
    semantic = re.search(rb"semantic\W+(\w+)", tag[0]) if tag else None
    return semantic[1].decode() if semantic else ""


def _whole(text: str | None) -> int:
    return int(text) if text and re.fullmatch(r"\s*[0-9]{1,6}\s*", text) else 0


def _in_x3d(found: Found) -> None:
    node, (name, *others) = found.run.place.name, found.run.fields
    if others or found.run.records:
        return
    if (node, name) in _X3D:
        found.call(*_X3D[node, name])
    elif node.startswith("Indexed") and name.lower().endswith("index"):
        found.call_indices(1, 4 if "Quad" in node else 3)
    elif name in {"key", "keyValue"}:
        found.call("times" if name == "key" else "keys", 1)
    elif (node, name) == ("HAnimMotion", "values"):
        frames = _whole(found.run.place.attributes.get("frameCount"))
        found.call("keys", len(found.values) // frames if frames else _period(found.values, range(3, _MOST_WIDTH, 3)))


def _period(values: Array, widths: range) -> int:
    """The length of a row, by which numbers are most like those so far before."""
    start = values[:20_000]
    fitting = [width for width in widths if len(values) % width == 0 and width < len(start)]
    return min(fitting, key=lambda width: np.log1p(1e4 * np.abs(start[width:] - start[:-width])).mean(), default=1)


def _as_indices(found: Found) -> None:
    """Faces use nearly every number up to their highest, several times over, and none twice in one face."""
    values = found.values[found.values >= 0]
    used = len(np.unique(values))
    if used < 8 or used < 0.7 * values.max() or len(values) < 1.4 * used:
        return
    for size in [found.width] if found.width in {3, 4} else [3, 4]:
        if found.values.min() < 0 or (
            len(values) % size == 0 and np.mean(np.diff(np.sort(values.reshape(-1, size))) == 0) < 0.003
        ):
            found.call_indices(1, size)
            return


def _by_values(found: Found, before: Found | None, lenders: dict[int, tuple[Found, int]]) -> None:
    """Only what faces number is called positions, normals or UVs, and only if no name speaks against it."""
    values, place = found.values, found.run.place
    words = " ".join(
        [place.path, *found.run.fields, *(v for k, v in place.attributes.items() if k.lower() == "name")]
    ).lower()
    widths = [found.width] if found.run.records else [3, 2]
    if (width := next((w for w in widths if len(values) % w == 0 and len(values) // w in lenders), 0)) == 3:
        rows = values.reshape(-1, 3)
        corners = lenders[len(rows)][0].columns[lenders[len(rows)][1]].corners
        is_surface = np.median(length(rows[corners[1::3]] - rows[corners[:-1:3]])) < 0.5 * np.median(
            length(rows - rows.mean(axis=0))
        )
        is_unit, is_other = np.abs(length(rows) - 1).max() < 0.01, re.search("colo|veloc|force|displ|pointdata", words)
        is_normal = is_unit and ("norm" in words or not re.search("pos|point|vert|coord", words))
        found.call("normals" if is_normal else "positions" if is_surface and not is_other else "other", 3)
    elif width == 2:
        is_on_a_sheet = np.abs(values - 0.5).max() < 0.51 or re.search("uv|tex|tcoord", words)
        found.call("UVs" if is_on_a_sheet and np.abs(values).max() < 16 else "other", 2)
    elif found.width == 1 and values[0] >= 0 and (np.diff(values) > 0).all():
        found.meaning = "times"
    elif before and before.meaning == "times" and len(values) % len(before.values) == 0:
        found.call("keys", len(values) // len(before.values))
    elif not found.run.records:
        found.call("other", _period(values, range(1, 17)))


def steps_for(arrays: list[Found], tolerance_mm: float) -> list[Array | None]:
    """For each array its columns' steps, or None where it is kept exactly.

    A mesh is measured by its own size, since a scene may scale it. Where things move, the keys get half the tolerance.
    """
    share, fine = tolerance_mm / REFERENCE_MM, min(1.0, tolerance_mm)
    sizes = {each: float(np.ptp(each.rows, axis=0).max()) for each in arrays if each.meaning == "positions"}
    share /= 2 if any(each.meaning in {"matrices", "turns", "moves"} for each in arrays) else 1
    steps, largest = list[Array | None](), max(sizes.values(), default=0)
    for each in arrays:
        step = np.full(each.width, fine * _STEPS.get(each.meaning, 0))
        if each.meaning == "positions":
            step[:] = 2 * share * sizes[each] / np.sqrt(3)
        elif each.meaning == "moves":
            step[:] = share * min(largest, np.abs(each.values).max()) / 4
        elif each.meaning == "matrices":
            rows = each.rows.reshape(-1, 4, 4)
            step[:] = fine * _STEPS["turns"] * 2.0 ** np.floor(np.log2(np.abs(rows[:, :3, :3]).max() * 1.4 + 1e-300))
            step[3:12:4], step[12:] = share * min(largest, np.abs(rows[:, :3, 3]).max() or largest) / 4, 1
            step *= (rows[:, 3] == (0, 0, 0, 1)).all()
        elif each.meaning == "normals":
            step *= np.abs(length(each.rows) - 1).min() < 0.01
        is_sound = not each.is_whole and (step > 1e-30).all() and (np.abs(each.rows) < 1e9 * step).all()
        steps.append(step if is_sound else None)
    return steps
