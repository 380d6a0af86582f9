"""Meshes as glTF's primitives: one for each material, with sparse shape keys."""

import math
from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array, find, length, number_by_first_use, number_rows, unit
from ...geometry.surface import area_normals
from ...model.avatar import Avatar
from ...model.key_normals import KeyNormals, NormalChange
from ...model.material import Material
from ...model.mesh import Mesh
from .builder import Builder, Json, json_object
from .joint_columns import in_steady_columns
from .material_writing import named_uv_maps
from .primitive_coding import Primitive, add_primitive
from .quantising import MeshPrecision, power_of_two_below, whole_weights
from .reader_profiles import DRACO, MESHOPT
from .terms import JOINTS_PER_SET, LINES, POINTS, flipped_uvs

_NOTICED_TURN_RADIANS = np.radians(4)
"""A shape key that turns a normal by less leaves it alone. It trades the file's size against true shading."""
_NORMAL_DECIMALS = 3
_LAYER_DECIMALS = 6
"""The corners of a vertex stay one vertex if their normals, UVs and colours agree to so many decimals."""
_FLAT_RADIANS = np.radians(1)
"""A mesh whose normals are all so near to their triangles' is flat."""
_COARSEST_UV_STEP = 2**-12
_UV_STEP_IN_TEXELS = 0.5


def mesh_entry(
    builder: Builder, avatar: Avatar, mesh: Mesh, joint_count: int, precision: MeshPrecision, *, for_vrm: bool
) -> Json:
    """`mesh` is in the space of its node. With joints, it is skinned; the last of them takes what has no weight."""
    writer = _PrimitiveWriter(builder, mesh, joint_count, precision)
    primitives = _face_primitives(writer, avatar, mesh.triangulated(), for_vrm=for_vrm)
    if not for_vrm:
        primitives += _loose_primitives(writer, mesh)
    key_names = [key.name for key in mesh.shape_keys]
    if for_vrm and key_names:
        for primitive in primitives:
            primitive["extras"] = {"targetNames": key_names}  # where apps for VRM 0.x look
    weights = [0.0 if key.muted else key.value for key in mesh.shape_keys]
    return json_object(
        name=mesh.name,
        primitives=primitives,
        weights=weights if any(weights) else None,
        extras=json_object(targetNames=key_names),
    )


class _PrimitiveWriter:
    """Gathers the arrays of a mesh's primitives, has them stored, and returns their entries."""

    def __init__(self, builder: Builder, mesh: Mesh, joint_count: int, precision: MeshPrecision) -> None:
        self.builder = builder
        self._mesh = mesh
        self._joint_count = joint_count
        self._precision = precision
        # Programs that take only the first few joints want the heaviest first.
        is_coded = builder.reader.opens(DRACO) or builder.reader.opens(MESHOPT)
        self._may_reorder_joints = is_coded and mesh.skin.most_influences <= JOINTS_PER_SET

    def add_faces(
        self,
        vertices: Array,
        corners: Array,
        layers: dict[str, Array],
        normal_changes: list[NormalChange],
        *,
        uv_step: float,
        is_blended: bool,
    ) -> Json:
        """For (C,) corners of the triangulated mesh and their vertices, with (C, W) `layers` by their attribute."""
        rounded = [
            layer.round(_NORMAL_DECIMALS if name == "NORMAL" else _LAYER_DECIMALS) for name, layer in layers.items()
        ]
        indices, firsts = number_rows(np.column_stack([vertices, *rounded]))
        bare = self._primitive(vertices[firsts], indices)
        targets = bare.targets
        offsets = [_dense(change.corners, change.offsets, corners[firsts]) for change in normal_changes]
        # All targets get them or none: a reader may take the normal itself for a change that is left out.
        if any(each.any() for each in offsets):
            targets = [target | {"NORMAL": each} for target, each in zip(targets, offsets, strict=True)]
        attributes = bare.attributes | {name: values[firsts] for name, values in layers.items()}
        primitive = Primitive(indices, attributes, targets, uv_step, keeps_order=is_blended)
        return add_primitive(self.builder, primitive, self._precision)

    def add_loose(self, vertices: Array, mode: int) -> Json:
        """For points or lines. `vertices` (I,) are the mesh's, in the order in which they are drawn."""
        indices, firsts = number_by_first_use(vertices)
        primitive = replace(self._primitive(vertices[firsts], indices), is_triangles=False)
        return add_primitive(self.builder, primitive, self._precision) | {"mode": mode}

    def _primitive(self, vertices: Array, indices: Array) -> Primitive:
        """With positions, skin and shape keys. `vertices` (V,) are the mesh's, and (I,) `indices` point into them."""
        attributes = {"POSITION": self._mesh.positions[vertices]}
        if self._joint_count:
            attributes |= self._skin(vertices)
        targets = [{"POSITION": _dense(key.vertices, key.offsets, vertices)} for key in self._mesh.shape_keys]
        return Primitive(indices, attributes, targets)

    def _skin(self, vertices: Array) -> dict[str, Array]:
        """The attributes JOINTS_n and WEIGHTS_n of (V,) vertices of the mesh."""
        skin = self._mesh.skin.take(vertices)
        total = self._precision.weight_total
        set_count = max(1, math.ceil(self._mesh.skin.most_influences / JOINTS_PER_SET))
        weights = _with_columns(whole_weights(skin.weights, total), set_count * JOINTS_PER_SET)
        joints = np.where(weights > 0, _with_columns(skin.bones, set_count * JOINTS_PER_SET), 0)
        is_unweighted = ~weights.any(axis=1)
        joints[is_unweighted, 0] = self._joint_count - 1
        weights[is_unweighted, 0] = total
        if self._may_reorder_joints:
            joints, weights = in_steady_columns(joints, weights)
        attributes = {}
        for number in range(set_count):
            columns = slice(number * JOINTS_PER_SET, (number + 1) * JOINTS_PER_SET)
            attributes[f"JOINTS_{number}"] = joints[:, columns]
            attributes[f"WEIGHTS_{number}"] = weights[:, columns]
        return attributes


def _face_primitives(writer: _PrimitiveWriter, avatar: Avatar, triangles: Mesh, *, for_vrm: bool) -> list[Json]:
    used_materials = np.unique(triangles.face_materials).tolist()
    is_shaded = any(index < 0 or not avatar.materials[index].unlit for index in used_materials)
    normal_changes = _normal_changes(triangles) if is_shaded and not for_vrm else []
    may_drop_normals = writer.builder.reader.flat_shading and not for_vrm
    primitives = []
    for index in used_materials:
        corners = np.flatnonzero((triangles.face_materials == index).repeat(3))
        material = avatar.materials[index] if index >= 0 else Material("")
        has_normals = not (may_drop_normals and "normal" not in material.maps and _is_flat(triangles, corners))
        layers = {"NORMAL": unit(triangles.normals[corners])} if has_normals else {}
        layers |= _uv_layers(triangles, material, corners, with_unused=not for_vrm)
        layers |= _colour_layers(triangles, material, corners, avatar, with_unused=not for_vrm)
        primitive = writer.add_faces(
            triangles.corners[corners],
            corners,
            layers,
            normal_changes if has_normals else [],
            uv_step=_uv_step(material, avatar),
            is_blended=material.alpha_mode == "blend",
        )
        if index >= 0:
            primitive["material"] = index
        primitives.append(primitive)
    return primitives


def _is_flat(triangles: Mesh, corners: Array) -> bool:
    """Whether a reader's own flat normals would serve for these (C,) corners. A triangle with no area shows none."""
    own = unit(area_normals(triangles.shaped()[triangles.corners[corners]].reshape(-1, 3, 3))).repeat(3, axis=0)
    gaps = length(own - unit(triangles.normals[corners]))
    return bool((gaps[own.any(axis=1)] < _FLAT_RADIANS).all())


def _uv_step(material: Material, avatar: Avatar) -> float:
    """A power of two. No texel of the material's images then moves by more than a quarter."""
    texels = [max(avatar.images[each.image].size) * max(map(abs, each.scale)) for each in material.maps.values()]
    return min(_COARSEST_UV_STEP, power_of_two_below(_UV_STEP_IN_TEXELS / max([1, *texels])))


def _loose_primitives(writer: _PrimitiveWriter, mesh: Mesh) -> list[Json]:
    """For the edges and the vertices that belong to no face."""
    primitives = []
    if len(mesh.loose_edges):
        primitives.append(writer.add_loose(mesh.loose_edges.ravel(), LINES))
    points = np.setdiff1d(np.arange(len(mesh.positions)), np.append(mesh.corners, mesh.loose_edges))
    if len(points):
        primitives.append(writer.add_loose(points, POINTS))
    return primitives


def _uv_layers(mesh: Mesh, material: Material, corners: Array, *, with_unused: bool) -> dict[str, Array]:
    """(C, 2) for (C,) corners, by attribute. Those that the material uses come first."""
    if not mesh.uv_maps and not material.maps:
        return {}
    names = named_uv_maps(material)
    if with_unused:
        names += [name for name in list(mesh.uv_maps)[1:] if name not in names]
    first_map = next(iter(mesh.uv_maps.values()), None)
    layers = {}
    for number, name in enumerate(names):
        uvs = mesh.uv_maps.get(name, first_map)
        layers[f"TEXCOORD_{number}"] = np.zeros((len(corners), 2)) if uvs is None else flipped_uvs(uvs[corners])
    return layers


def _colour_layers(
    mesh: Mesh, material: Material, corners: Array, avatar: Avatar, *, with_unused: bool
) -> dict[str, Array]:
    """(C, 4) for (C,) corners, by attribute. The first is the material's tint, since glTF always multiplies by it."""
    unused = []
    if with_unused:
        shown = mesh.shown_colours(avatar.materials)
        unused = [colours[corners] for name, colours in mesh.colours.items() if name not in shown]
    wants_colours = material.vertex_colour is not None or material.vertex_alpha is not None
    is_tinted = wants_colours and bool(mesh.colours)
    if not is_tinted and not unused:
        return {}
    layers = [mesh.tints(material, corners), *unused]
    return {f"COLOR_{number}": layer.clip(0, 1) for number, layer in enumerate(layers)}


def _normal_changes(triangles: Mesh) -> list[NormalChange]:
    """For each shape key."""
    normals = KeyNormals(triangles, _NOTICED_TURN_RADIANS)
    return [normals.change(key) for key in triangles.shape_keys]


def _with_columns(values: Array, count: int) -> Array:
    """(N, count) from (N, W), cut or padded with zeros."""
    return np.pad(values, ((0, 0), (0, count)))[:, :count]


def _dense(rows: Array, values: Array, wanted: Array) -> Array:
    """(M, 3) for (M,) `wanted` rows, from the (N, 3) `values` of (N,) `rows`. Any other row is zero."""
    with_zero_last = np.vstack([values, np.zeros(3)])  # `find` gives -1 for a row that is missing
    return with_zero_last[find(rows, wanted)]
