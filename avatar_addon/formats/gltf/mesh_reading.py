"""A glTF's meshes, in world space at rest.

Each primitive becomes a mesh of its own. A node's primitives are then joined, moved to where the rig's rest pose puts
them, and welded, since glTF splits a vertex wherever its normals or UVs differ.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...core import limits
from ...core.errors import require
from ...core.names import distinct
from ...geometry.arrays import Array, number_by_first_use, unit
from ...geometry.polygons import Polygons
from ...model.edits import moved_mesh
from ...model.joining import concatenate
from ...model.mesh import Mesh, ShapeKey, Skin
from ...model.posing import blended
from ...model.welding import weld
from . import terms
from .document import Document
from .entries import Entry
from .rig import Rig

_UP = (0, 1, 0)
"""In the file's space. It is the normal of a face that has no area and states none."""
_MIRROR_SAMPLES = 64
"""About how many vertices are looked at to tell whether a mesh is mirrored."""


def layer_name(stem: str, number: int) -> str:
    """As Blender numbers its UV maps and colour layers."""
    return f"{stem}.{number:03}" if number else stem


class MeshReader:
    """It counts what it has read against the limits, since many nodes may name one mesh."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._document = rig.nodes.document
        self._corner_count = 0
        self._vertex_count = 0
        self._moved_vertex_count = 0

    def read(self, node: int, name: str) -> Mesh:
        nodes = self._rig.nodes
        entry = nodes.entries[node]
        source = entry.target("mesh", "meshes")
        skin = nodes.skin_of(node)
        joints = [] if skin is None else nodes.joints[skin]
        mesh = self._read_primitives(source, len(joints))
        matrices = _rest_matrices(self._rig, node, mesh.skin)
        mesh_values = source.numbers("weights")
        values = entry.numbers("weights") or mesh_values
        face_slots, first_faces = number_by_first_use(mesh.face_materials)
        mesh = replace(
            mesh,
            name=name,
            skin=_skin_of_bones(self._rig, node, joints, mesh.skin),
            face_slots=face_slots,
            slots=tuple(mesh.face_materials[first_faces].tolist()) or (-1,),
            uv_maps={layer_name("UVMap", int(number)): uvs for number, uvs in mesh.uv_maps.items()},
            colours={layer_name("Color", int(number)): colours for number, colours in mesh.colours.items()},
            shape_keys=_with_values(mesh.shape_keys, values),
        )
        if _are_mirroring(matrices):
            mesh = _inside_out(mesh)
        return weld(moved_mesh(mesh, matrices))

    def _read_primitives(self, source: Entry, joint_count: int) -> Mesh:
        """As one mesh in the file's space. Its skin names the file's joints, and its layers are named by number."""
        key_names = _key_names(source)
        parts = []
        for primitive in source.rows("primitives"):
            if "POSITION" in primitive.table("attributes"):
                parts.append(self._read_primitive(primitive, key_names, joint_count))
            else:
                primitive.ignore()
        return concatenate(parts or [Mesh.empty("")])

    def _read_primitive(self, primitive: Entry, key_names: list[str], joint_count: int) -> Mesh:
        self._document.decompress(primitive)
        primitive.table("extensions").ignore("KHR_draco_mesh_compression")
        vertices, indices = self._read_indices(primitive)
        mode = primitive.size("mode", terms.TRIANGLES)
        triangles = _triangles(indices, mode)
        polygons = Polygons(np.full(len(triangles), 3), triangles.ravel())
        positions = vertices.attribute("POSITION", 3)
        targets = primitive.rows("targets")
        normals = _corner_normals(vertices, polygons, positions)
        shape_keys = self._read_shape_keys(vertices, key_names, targets)
        skin = _read_skin(vertices, joint_count, primitive.place)
        material = _material_of(primitive)
        colours = [_with_alpha(layer)[polygons.corners] for layer in vertices.layers("COLOR", 3, 4)]
        uv_maps = [terms.flipped_uvs(layer)[polygons.corners] for layer in vertices.layers("TEXCOORD", 2)]
        return Mesh(
            name="",
            positions=positions,
            sizes=polygons.sizes,
            corners=polygons.corners,
            normals=normals,
            face_slots=np.zeros_like(polygons.sizes),
            skin=skin,
            slots=(material,),
            uv_maps={str(number): layer for number, layer in enumerate(uv_maps)},
            colours={str(number): layer for number, layer in enumerate(colours)},
            shape_keys=shape_keys,
            loose_edges=_edges(indices, mode),
        )

    def _read_indices(self, primitive: Entry) -> tuple["_Vertices", Array]:
        """The vertices that a primitive uses, and its (I,) indices into those."""
        document = self._document
        attributes = primitive.table("attributes")
        count = len(document.array(attributes, "POSITION", 3))
        limits.VERTICES.check(count, document.quoted_path)
        if primitive.index("indices", "accessors") is None:
            indices = np.arange(count)
        else:
            indices = document.array(primitive, "indices", 1).ravel()
            is_in_range = indices.dtype.kind == "u" and (indices < count).all()
            require(is_in_range, f"{primitive.place} has an index out of range")
        self._corner_count += len(indices)
        limits.CORNERS.check(self._corner_count, document.quoted_path)
        used, indices = np.unique(indices.astype(np.int64), return_inverse=True)
        self._vertex_count += len(used)
        limits.VERTICES.check(self._vertex_count, document.quoted_path)
        return _Vertices(document, attributes, count, used), indices

    def _read_shape_keys(self, vertices: "_Vertices", names: list[str], targets: list[Entry]) -> tuple[ShapeKey, ...]:
        """One for each name, though a primitive may have fewer targets than others of its mesh."""
        keys = []
        for index, name in enumerate(names):
            target = targets[index] if index < len(targets) else Entry({})
            key = vertices.shape_key(name, target)
            self._moved_vertex_count += len(key.vertices)
            limits.MOVED_VERTICES.check(self._moved_vertex_count, self._document.quoted_path)
            keys.append(key)
        return tuple(keys)


@dataclass(frozen=True)
class _Vertices:
    """The V vertices that one primitive uses. Its accessors may hold more, since primitives may share them."""

    document: Document
    attributes: Entry
    stored_count: int
    used: Array
    """(V,) rows of the accessors, ascending."""

    def attribute(self, name: str, *widths: int) -> Array:
        """(V, W) float64. What is not a number is refused, but in a normal it becomes zero."""
        place = f"{self.attributes.place}.{name}"
        stored = self.document.array(self.attributes, name, *widths)
        require(len(stored) == self.stored_count, f"{place} has not one value for each vertex")
        values = stored[self.used]
        require(name == "NORMAL" or np.isfinite(values).all(), f"{place} holds a value that is not a number")
        return np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)

    def layers(self, stem: str, *widths: int) -> list[Array]:
        """(V, W) each: the attributes STEM_0, STEM_1 and so on, up to the first that is missing."""
        layers = []
        for number in range(limits.LAYERS.most):
            name = f"{stem}_{number}"
            if name not in self.attributes:
                break
            layers.append(self.attribute(name, *widths))
        return layers

    def shape_key(self, name: str, target: Entry) -> ShapeKey:
        if target.index("POSITION", "accessors") is None or not len(self.used):
            return ShapeKey(name, self.used[:0], np.zeros((0, 3)))
        rows, offsets = self.document.morph_offsets(target, "POSITION", self.stored_count)
        vertices = np.searchsorted(self.used, rows).clip(max=len(self.used) - 1)
        is_used = self.used[vertices] == rows
        require(np.isfinite(offsets[is_used]).all(), f"{target.place}.POSITION holds a value that is not a number")
        return ShapeKey(name, vertices[is_used], offsets[is_used].astype(np.float64))


def _key_names(mesh: Entry) -> list[str]:
    primitives = mesh.rows("primitives")
    count = max((primitive.count("targets") for primitive in primitives), default=0)
    limits.SHAPE_KEYS.check(count)
    stated: list[str] = []
    for owner in (mesh, *primitives):  # VRM 0.x has them on its primitives
        if not stated and isinstance(owner.values.get("extras"), dict):
            stated = owner.table("extras").texts("targetNames")
    stated += [""] * (count - len(stated))
    names = [name or _accessor_name(primitives, index) for index, name in enumerate(stated[:count])]
    return distinct([name or f"target_{index}" for index, name in enumerate(names)])


def _accessor_name(primitives: list[Entry], index: int) -> str:
    """Of one morph target's positions. Exporters that know no `targetNames` put its name there."""
    for primitive in primitives:
        if index < primitive.count("targets"):
            target = primitive.row("targets", index)
            if target.index("POSITION", "accessors") is not None:
                return target.target("POSITION", "accessors").name()
    return ""


def _triangles(indices: Array, mode: int) -> Array:
    """(T, 3) from a primitive's (I,) indices, without those that repeat a vertex."""
    if mode == terms.TRIANGLES:
        triangles = indices[: len(indices) // 3 * 3].reshape(-1, 3)
    elif mode == terms.TRIANGLE_STRIP:
        first = np.arange(max(0, len(indices) - 2))
        is_odd = first % 2  # every other one is reversed, so that all face the same way
        triangles = indices[np.column_stack([first, first + 1 + is_odd, first + 2 - is_odd])]
    elif mode == terms.TRIANGLE_FAN:
        first = np.arange(max(0, len(indices) - 2))
        triangles = indices[np.column_stack([first + 1, first + 2, np.zeros_like(first)])]
    else:
        return np.zeros((0, 3), np.int64)
    has_three_vertices = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
    return triangles[has_three_vertices]


def _edges(indices: Array, mode: int) -> Array:
    """(E, 2) lines from a primitive's (I,) indices, without those that repeat a vertex."""
    if mode in {terms.POINTS, terms.TRIANGLES, terms.TRIANGLE_STRIP, terms.TRIANGLE_FAN}:
        return np.zeros((0, 2), np.int64)
    if mode == terms.LINES:
        edges = indices[: len(indices) // 2 * 2].reshape(-1, 2)
    elif mode == terms.LINE_LOOP:
        edges = np.column_stack([indices, np.roll(indices, -1)])
    else:
        edges = np.column_stack([indices[:-1], indices[1:]])
    return edges[edges[:, 0] != edges[:, 1]]


def _corner_normals(vertices: _Vertices, triangles: Polygons, positions: Array) -> Array:
    """(C, 3) in the space of the (V, 3) positions. Where the file states none, a corner has its face's."""
    normals = unit(triangles.face_normals(positions)).repeat(3, axis=0)
    if "NORMAL" in vertices.attributes:
        stated = unit(vertices.attribute("NORMAL", 3))[triangles.corners]
        normals = np.where(stated.any(axis=1, keepdims=True), stated, normals)
    normals[~normals.any(axis=1)] = _UP
    return normals


def _read_skin(vertices: _Vertices, joint_count: int, place: str) -> Skin:
    """Its bones are indices into the joints of the node's skin."""
    joint_sets = vertices.layers("JOINTS", terms.JOINTS_PER_SET)
    weight_sets = vertices.layers("WEIGHTS", terms.JOINTS_PER_SET)
    set_count = min(len(joint_sets), len(weight_sets))
    if not joint_count or not set_count:
        return Skin.none(len(vertices.used))
    joints = np.hstack(joint_sets[:set_count])
    weights = np.hstack(weight_sets[:set_count])
    has_weight = weights > 0
    is_in_range = (joints >= 0) & (joints < joint_count)
    require(is_in_range[has_weight].all(), f"{place} names a joint out of range")
    return Skin.from_rows(np.where(has_weight, joints, 0).astype(np.int64), weights)


def _material_of(primitive: Entry) -> int:
    """One that has only vertex colours gets the material that `read_materials` adds after the file's."""
    material = primitive.index("material", "materials")
    if material is not None:
        return material
    return primitive.root.count("materials") if "COLOR_0" in primitive.table("attributes") else -1


def _with_alpha(colours: Array) -> Array:
    """(V, 4) from RGB or RGBA."""
    missing_columns = 4 - colours.shape[1]
    return np.pad(colours, ((0, 0), (0, missing_columns)), constant_values=1)


def _rest_matrices(rig: Rig, node: int, weights: Skin) -> Array:
    """(V, 3, 4) from the file's vertices to the avatar's space. Those without weights go where their node is."""
    skin = rig.nodes.skin_of(node)
    is_unweighted = weights.weights[:, 0] == 0
    if skin is None or is_unweighted.all():
        return np.broadcast_to(rig.world[node, :3], (len(is_unweighted), 3, 4))
    joint_matrices = rig.world[rig.nodes.joints[skin]] @ rig.nodes.inverse_binds(skin)
    matrices = blended(weights, joint_matrices)
    matrices[is_unweighted] = rig.world[node, :3]
    return matrices


def _skin_of_bones(rig: Rig, node: int, joints: list[int], skin: Skin) -> Skin:
    """From one that names the file's `joints`. Vertices without weights follow the bone that their node hangs from."""
    vertices, joint_indices, weights = skin.entries()
    carrier = rig.carriers[node]
    is_unweighted = skin.weights[:, 0] == 0
    carried = np.flatnonzero(is_unweighted & (carrier >= 0))
    return Skin.from_entries(
        count=len(is_unweighted),
        vertices=np.append(vertices, carried),
        bones=np.append(rig.carriers[joints][joint_indices], np.full(len(carried), carrier)),
        weights=np.append(weights, np.ones(len(carried))),
    )


def _with_values(keys: tuple[ShapeKey, ...], values: tuple[float, ...]) -> tuple[ShapeKey, ...]:
    """With their values at rest, and sliders that reach those."""
    result = []
    for index, key in enumerate(keys):
        value = values[index] if index < len(values) else 0.0
        result.append(replace(key, value=value, slider=(min(0.0, value), max(1.0, value))))
    return tuple(result)


def _are_mirroring(matrices: Array) -> bool:
    """Whether most of these (V, 3, 4) matrices are."""
    if not len(matrices):
        return False
    step = 1 + len(matrices) // _MIRROR_SAMPLES
    return bool(np.median(np.linalg.det(matrices[::step, :, :3])) < 0)


def _inside_out(mesh: Mesh) -> Mesh:
    every_face = np.arange(len(mesh.sizes))
    return replace(mesh, normals=-mesh.normals).with_corners(mesh.polygons.backwards, mesh.sizes, every_face)
