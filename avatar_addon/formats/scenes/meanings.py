"""What each array of a scene is: by COLLADA's and X3D's schemas, or else by its shape and its values.

An array's meaning sets how far it may be rounded, and its width how it is predicted. Whatever is unsure stays "other",
and is kept exactly. docs/packing.md has the rules and the bounds.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...codec.ordered import Faces
from ...geometry.arrays import Array, length
from ...model.avatar import REFERENCE_MM
from . import motions
from .scanning import Run

_X3D_FIELDS = {
    # (node, field): (meaning, width)
    ("Coordinate", "point"): ("positions", 3),
    ("CoordinateDouble", "point"): ("positions", 3),
    ("CoordinateInterpolator", "keyValue"): ("positions", 3),
    ("Normal", "vector"): ("normals", 3),
    ("NormalInterpolator", "keyValue"): ("normals", 3),
    ("TextureCoordinate", "point"): ("UVs", 2),
    ("Color", "color"): ("colours", 3),
    ("ColorRGBA", "color"): ("colours", 4),
    ("HAnimJoint", "skinCoordWeight"): ("weights", 1),
    ("OrientationInterpolator", "keyValue"): ("turns", 4),
    ("PositionInterpolator", "keyValue"): ("moves", 3),
    ("HAnimDisplacer", "displacements"): ("moves", 3),
}
_COLLADA_VECTORS = {"POSITION": "positions", "NORMAL": "normals"}
"""By semantic, for sources of three columns."""
_COLLADA_LAYERS = {"TEXCOORD": "UVs", "COLOR": "colours"}
"""By semantic, for sources of any width."""

_MOST_WIDTH = 512
_MOST_INDICES_PER_CORNER = 16
_MOST_GUESSED_WIDTH = 16
_PERIOD_SAMPLE = 20_000
_PERIOD_STEPS_PER_UNIT = 1e4
"""A row's length is found by the bits that differences would take, at so many steps to the unit."""

# An unknown schema's arrays are told by these thresholds. Looser ones round more arrays, and may round the wrong ones.
_LEAST_VERTICES = 8
_LEAST_USED_FRACTION = 0.7
"""Of the numbers up to the highest index."""
_LEAST_USES_PER_VERTEX = 1.4
_MOST_REPEATS_IN_FACES = 0.003
"""The fraction of corners that may repeat another of the same face."""
_MOST_EDGE_TO_RADIUS = 0.5
"""A surface's usual edge, over the usual distance of its points from their middle."""
_UNIT_LENGTH_SLACK = 0.01
_UV_SQUARE_REACH = 0.51
"""From the middle of the unit square, with a little for rounding."""
_LARGEST_UV = 16

_STEPS_AT_1_MM = {"normals": 0.016, "UVs": 2.0**-12, "colours": 0.002, "weights": 0.002, "turns": 1e-4}
"""A finer tolerance shrinks them, and a coarser one leaves them as they are."""
_MOTIONS = {"matrices", "turns", "moves", "motion"}
_STEPS_PER_TRANSLATION_TOLERANCE = 4
"""Translations are quantised more finely than positions, since a chain of joints adds their errors up."""
_SCALE_HEADROOM = 1.4
"""A matrix's scale is rounded down to a power of two. This keeps entries a little below 1 from halving the step."""
_LEAST_SCALE = 1e-300
_LEAST_STEP = 1e-30
_MOST_STEPS = 1e9
"""Beyond these two, an array's integers would not be safe to code, and it is kept exactly."""


class Indexing(NamedTuple):
    """The indices that number another array's rows. Their faces say which rows are neighbours."""

    indices: "SceneArray"
    column: int

    @property
    def faces(self) -> Faces:
        return self.indices.columns[self.column]


class Skin(NamedTuple):
    counts: "SceneArray"
    """How many influences each vertex has."""
    influences: "SceneArray"
    """For each, a joint and the number of a weight."""


def highest_index(count: int) -> int:
    """The most that a list of so many indices is believed to reach. A decoder allocates by it."""
    return 4 * count + 10**6


@dataclass(eq=False)
class SceneArray:
    run: Run
    values: Array
    """(N * width,)"""
    is_whole: bool
    """Written as integers."""
    meaning: str = "other"
    width: int = 1
    face_sizes: Array | None = None
    """(F,) if it holds the indices of faces."""
    ends_faces: bool = False
    """A -1 follows each face."""
    indexing: Indexing | None = field(default=None, repr=False)
    skin: Skin | None = field(default=None, repr=False)
    """If it is one of a skin's two arrays, or its weights."""
    unit_steps: Array | None = field(default=None, repr=False)
    """(width,) for a motion: the steps at a tolerance of the body's whole size."""

    @property
    def rows(self) -> Array:
        """(N, width)"""
        return self.values.reshape(-1, self.width)

    @property
    def extent(self) -> float:
        """The longest side of the box round its rows."""
        return float(np.ptp(self.rows, axis=0).max())

    @cached_property
    def columns(self) -> list[Faces]:
        """The faces by each of the indices that a corner has. The first is its vertex."""
        assert self.face_sizes is not None
        columns = self.values[self.values >= 0].astype(np.int64).reshape(-1, self.width).T
        return [Faces(self.face_sizes, column, columns[0]) for column in columns]

    def classify(self, meaning: str, width: int) -> None:
        """Unless the numbers do not come in such rows."""
        if 0 < width <= _MOST_WIDTH and len(self.values) % width == 0:
            self.meaning = meaning
            self.width = width

    def classify_as_indices(self, width: int, sizes: Array | int) -> None:
        """Unless the numbers cannot be that. Each corner has `width` of them.

        `sizes` is that of all faces, or (F,). Where a -1 ends each face, that counts instead.
        """
        values = self.values
        if not self.is_whole or not 0 < width <= _MOST_INDICES_PER_CORNER:
            return
        if values.min() < -1 or values.max() > highest_index(len(values)):
            return
        ends_faces = bool(values.min() < 0)
        if ends_faces:
            if values[-1] >= 0 or width > 1:
                return
            sizes = np.diff(np.flatnonzero(values < 0), prepend=-1) - 1
        if isinstance(sizes, int):
            face_count = len(values) // width // sizes
            face_sizes = np.full(face_count, sizes)
        else:
            face_sizes = sizes.astype(np.int64)
        are_faces = len(face_sizes) > 0 and face_sizes.min() > 0 and face_sizes.max() > 2
        if are_faces and face_sizes.sum() * width == (values >= 0).sum():
            self.meaning = "indices"
            self.width = width
            self.face_sizes = face_sizes
            self.ends_faces = ends_faces


def recognise(root: str, arrays: list[SceneArray], text: bytes) -> None:
    """Classify the arrays of a document with such a root, and link them to the indices that number their rows."""
    with_previous = list(zip(arrays, [None, *arrays], strict=False))
    for array, previous in with_previous:
        if array.run.records:
            array.classify("other", len(array.values) // array.run.records)
        if root == "COLLADA":
            _classify_in_collada(array, previous, text)
        elif root == "X3D":
            _classify_in_x3d(array)
        elif array.is_whole:
            _classify_integers(array)
    if root == "COLLADA":
        _link_skins(arrays)
    elif root == "X3D":
        _bound_motions(arrays, text)
    indexings = _indexings_by_row_count(arrays)
    for array, previous in with_previous:
        if array.is_whole:
            continue
        if root not in {"COLLADA", "X3D"}:
            _classify_reals(array, previous, indexings)
        if not array.skin:
            array.indexing = indexings.get(len(array.rows))


def _link_skins(arrays: list[SceneArray]) -> None:
    """A skin has its weights first, and ends in its counts and its influences."""
    weights = None
    for counts, influences in pairwise(arrays):
        if counts.meaning == "weights":
            weights = counts
        if (counts.run.element.name, influences.run.element.name) != ("vcount", "v") or influences.width != 2:
            continue
        if counts.is_whole and counts.values.min() >= 0 and counts.values.sum() == len(influences.rows):
            for array in (weights, counts, influences):
                if array:
                    array.skin = Skin(counts, influences)
        weights = None


def _bound_motions(arrays: list[SceneArray], text: bytes) -> None:
    """Those whose skeleton is understood may be rounded."""
    captured = [array for array in arrays if (array.run.element.name, *array.run.fields) == ("HAnimMotion", "values")]
    all_steps = motions.unit_steps(text) if captured else []
    if len(all_steps) != len(captured):  # one is too short to be an array
        return
    for array, steps in zip(captured, all_steps, strict=True):
        if steps is not None and not array.run.records:
            array.classify("motion", len(steps))
            array.unit_steps = steps if array.meaning == "motion" else None


def _indexings_by_row_count(arrays: list[SceneArray]) -> dict[int, Indexing]:
    """For each count of rows, the first indices that number exactly so many."""
    indexings: dict[int, Indexing] = {}
    for array in arrays:
        if array.face_sizes is not None:
            for column, faces in enumerate(array.columns):
                indexings.setdefault(int(faces.corners.max()) + 1, Indexing(array, column))
    return indexings


def _classify_in_collada(array: SceneArray, previous: SceneArray | None, text: bytes) -> None:
    element = array.run.element
    parent = element.parent
    if not parent or array.run.records:
        return
    if element.name == "p" and parent.name in {"triangles", "polylist"}:
        offsets = [_count_in(child.attributes.get("offset")) for child in parent.children if child.name == "input"]
        sizes: Array | int = 3
        if previous and previous.run.element.name == "vcount" and previous.run.element.parent is parent:
            sizes = previous.values
        array.classify_as_indices(max(offsets, default=0) + 1, sizes)
    elif element.name == "v":
        array.classify("other", 2)
    elif element.name == "float_array" and parent.parent:
        for technique in parent.children:
            for accessor in technique.children:
                width = _count_in(accessor.attributes.get("stride", "1"))
                parameters = "".join(param.attributes.get("name", "") for param in accessor.children)
                array.classify(_meaning_of_source(array, parent.parent.name, width, parameters, text), width)


def _meaning_of_source(array: SceneArray, holder: str, width: int, parameters: str, text: bytes) -> str:
    """`holder` is the name of the element that the source is in, and `parameters` those of its columns, joined."""
    if holder == "mesh":
        semantic = _semantic_of(array, text)
        if width == 3 and semantic in _COLLADA_VECTORS:
            return _COLLADA_VECTORS[semantic]
        return _COLLADA_LAYERS.get(semantic, "other")
    if holder == "skin" and width == 1:
        return "weights"
    if holder == "animation":
        if parameters == "TIME":
            return "times"
        return "matrices" if width == 16 else "keys"
    return "other"


def _semantic_of(array: SceneArray, text: bytes) -> str:
    """That of the first input of its mesh which names its source."""
    source = array.run.element.parent
    source_id = source.attributes.get("id", "") if source else ""
    pattern = rb"""<[\w:]*input\s[^>]*?source\s*=\s*["']#%s["'][^>]*""" % re.escape(source_id.encode("latin-1"))
    array_end = array.run.spans[1]
    mesh_end = text.find(b"mesh>", array_end)
    tag = re.compile(pattern).search(text, array_end, mesh_end)
    if not tag:
        return ""
    semantic = re.search(rb"semantic\W+(\w+)", tag[0])
    return semantic[1].decode() if semantic else ""


def _count_in(attribute: str | None) -> int:
    """0 for what is no count."""
    return int(attribute) if attribute and re.fullmatch(r"\s*[0-9]{1,6}\s*", attribute) else 0


def _classify_in_x3d(array: SceneArray) -> None:
    if array.run.records:
        return
    node = array.run.element.name
    (name,) = array.run.fields
    if (node, name) in _X3D_FIELDS:
        array.classify(*_X3D_FIELDS[node, name])
    elif node.startswith("Indexed") and name.lower().endswith("index"):
        array.classify_as_indices(1, 4 if "Quad" in node else 3)
    elif name == "key":
        array.classify("times", 1)
    elif name == "keyValue":
        array.classify("keys", 1)
    elif (node, name) == ("HAnimMotion", "values"):
        frame_count = _count_in(array.run.element.attributes.get("frameCount"))
        if frame_count:
            array.classify("keys", len(array.values) // frame_count)
        else:  # joints have three or six channels
            array.classify("keys", _period(array.values, range(3, _MOST_WIDTH, 3)))


def _period(values: Array, widths: range) -> int:
    """The length of a row, by which the (N,) numbers are most like those so far before. 1 if no width fits."""
    sample = values[:_PERIOD_SAMPLE]

    def cost(width: int) -> float:
        differences = np.abs(sample[width:] - sample[:-width])
        return np.log1p(_PERIOD_STEPS_PER_UNIT * differences).mean()

    fitting = [width for width in widths if len(values) % width == 0 and width < len(sample)]
    return min(fitting, key=cost, default=1)


def _classify_integers(array: SceneArray) -> None:
    """Faces use nearly every number up to their highest, several times over, and none twice in one face."""
    indices = array.values[array.values >= 0]
    used = len(np.unique(indices))
    if used < _LEAST_VERTICES:
        return
    if used < _LEAST_USED_FRACTION * indices.max() or len(indices) < _LEAST_USES_PER_VERTEX * used:
        return
    ends_faces = array.values.min() < 0
    sizes = [array.width] if array.width in {3, 4} else [3, 4]
    for size in sizes:
        if ends_faces or _form_faces(indices, size):
            array.classify_as_indices(1, size)
            return


def _form_faces(indices: Array, size: int) -> bool:
    """Whether (C,) indices come in faces of this size that hardly ever repeat a vertex."""
    if len(indices) % size:
        return False
    repeats = np.diff(np.sort(indices.reshape(-1, size))) == 0
    return bool(np.mean(repeats) < _MOST_REPEATS_IN_FACES)


def _classify_reals(array: SceneArray, previous: SceneArray | None, indexings: dict[int, Indexing]) -> None:
    """Only what faces number is called positions, normals or UVs, and only if no name speaks against it."""
    values = array.values
    widths = [array.width] if array.run.records else [3, 2]
    indexed_widths = [width for width in widths if len(values) % width == 0 and len(values) // width in indexings]
    width = indexed_widths[0] if indexed_widths else 0
    if width == 3:
        rows = values.reshape(-1, 3)
        array.classify(_meaning_of_vectors(rows, indexings[len(rows)].faces, _nearby_names(array.run)), 3)
    elif width == 2:
        array.classify("UVs" if _are_uvs(values, _nearby_names(array.run)) else "other", 2)
    elif array.width == 1 and values[0] >= 0 and (np.diff(values) > 0).all():
        array.meaning = "times"
    elif previous and previous.meaning == "times" and len(values) % len(previous.values) == 0:
        array.classify("keys", len(values) // len(previous.values))
    elif not array.run.records:
        array.classify("other", _period(values, range(1, _MOST_GUESSED_WIDTH + 1)))


def _nearby_names(run: Run) -> str:
    """In lower case: those of its element, the parent, its fields, and what an attribute "name" says."""
    stated = [value for key, value in run.element.attributes.items() if key.lower() == "name"]
    return " ".join([run.element.path, *run.fields, *stated]).lower()


def _meaning_of_vectors(rows: Array, faces: Faces, names: str) -> str:
    """For (V, 3) rows that the faces number."""
    have_unit_length = np.abs(length(rows) - 1).max() < _UNIT_LENGTH_SLACK
    may_be_normals = "norm" in names or not re.search("pos|point|vert|coord", names)
    if have_unit_length and may_be_normals:
        return "normals"
    edges = rows[faces.corners[1::3]] - rows[faces.corners[:-1:3]]
    radii = length(rows - rows.mean(axis=0))
    is_surface = np.median(length(edges)) < _MOST_EDGE_TO_RADIUS * np.median(radii)
    is_named_otherwise = re.search("colo|veloc|force|displ|pointdata", names)
    return "positions" if is_surface and not is_named_otherwise else "other"


def _are_uvs(values: Array, names: str) -> bool:
    """For the (2 * V,) numbers of rows that faces number."""
    lie_in_unit_square = np.abs(values - 0.5).max() < _UV_SQUARE_REACH
    are_named_so = re.search("uv|tex|tcoord", names)
    return bool((lie_in_unit_square or are_named_so) and np.abs(values).max() < _LARGEST_UV)


class _Tolerance(NamedTuple):
    of_size: float
    """As a fraction of a mesh's longest side."""
    fineness: float
    """What `_STEPS_AT_1_MM` are multiplied by."""
    largest_mesh: float
    """Its longest side, in the document's unit."""


def steps_for(arrays: list[SceneArray], tolerance_mm: float) -> list[Array | None]:
    """For each array its columns' steps (W,), or None where it is kept exactly.

    A mesh is measured by its own size, since a scene may scale it. Where things move, the keys get half the tolerance.
    """
    of_size = tolerance_mm / REFERENCE_MM
    if any(array.meaning in _MOTIONS for array in arrays):
        of_size /= 2
    largest_mesh = max((array.extent for array in arrays if array.meaning == "positions"), default=0)
    tolerance = _Tolerance(of_size, min(1.0, tolerance_mm), largest_mesh)
    all_steps: list[Array | None] = []
    for array in arrays:
        steps = _steps(array, tolerance)
        is_codable = (steps > _LEAST_STEP).all() and (np.abs(array.rows) < _MOST_STEPS * steps).all()
        all_steps.append(steps if is_codable and not array.is_whole else None)
    return all_steps


def _steps(array: SceneArray, tolerance: _Tolerance) -> Array:
    """(W,), and zero for what may not be rounded."""
    if array.meaning == "matrices":
        return _matrix_steps(array.rows.reshape(-1, 4, 4), tolerance)
    if array.unit_steps is not None:
        return tolerance.of_size * array.unit_steps
    if array.meaning == "positions":
        step = 2 * tolerance.of_size * array.extent / np.sqrt(3)  # half a cell's diagonal is the tolerance
    elif array.meaning == "moves":
        step = _translation_step(np.abs(array.values).max(), tolerance)
    elif array.meaning == "normals" and np.abs(length(array.rows) - 1).min() >= _UNIT_LENGTH_SLACK:
        step = 0.0  # the step is meant for vectors of length one
    else:
        step = tolerance.fineness * _STEPS_AT_1_MM.get(array.meaning, 0.0)
    return np.full(array.width, step)


def _translation_step(reach: float, tolerance: _Tolerance) -> float:
    """For translations that go so far. They are measured by that, or by the largest mesh if that is smaller."""
    return tolerance.of_size * min(tolerance.largest_mesh, reach) / _STEPS_PER_TRANSLATION_TOLERANCE


def _matrix_steps(matrices: Array, tolerance: _Tolerance) -> Array:
    """(16,) for (N, 4, 4) matrices, and zero unless all are affine."""
    steps = np.zeros((4, 4))
    if (matrices[:, 3] == (0, 0, 0, 1)).all():
        largest_entry = np.abs(matrices[:, :3, :3]).max()
        scale = 2.0 ** np.floor(np.log2(largest_entry * _SCALE_HEADROOM + _LEAST_SCALE))
        reach = np.abs(matrices[:, :3, 3]).max() or tolerance.largest_mesh
        steps[:3, :3] = tolerance.fineness * _STEPS_AT_1_MM["turns"] * scale
        steps[:3, 3] = _translation_step(reach, tolerance)
        steps[3] = 1
    return steps.ravel()
