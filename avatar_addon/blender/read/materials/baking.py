"""Bake a material that has no equivalent into maps, with Cycles, on copies."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, cast

import bpy
import numpy as np
from bpy import types

from ....core.errors import AvaportError
from ....core.names import free_name
from ....core.report import Report, listed
from ....core.steps import Status, Steps
from ....geometry.arrays import Array
from ....model.material import COLOUR_ROLES, Image, Map, Material, to_bytes, to_srgb
from ....model.mesh import Mesh
from ....model.pictures import encode_png
from ....rendering.unwrapping import unwrap
from ... import compat
from ...images import ImageReader
from ...rollback import Rollback
from ..evaluator import Evaluator
from .principled import SCALAR_INPUTS
from .shader_parts import ShaderParts, copy_groups, nodes_by_view

_SIDE = 1024
_MOST_UV_MAPS = 8


def with_bake_uvs(meshes: list[Mesh], wanted: set[int]) -> list[Mesh]:
    """Add a last UV map in which the faces of each wanted material do not overlap, across all meshes."""
    if full := [mesh.name for mesh in meshes if wanted & set(mesh.slots) and len(mesh.uv_maps) >= _MOST_UV_MAPS]:
        raise AvaportError(f"Baking needs one more UV map, and {listed(full)} cannot have more; delete one.")
    name = free_name("Baked", {name for mesh in meshes for name in mesh.uv_maps})
    uvs = [np.zeros((len(mesh.corners), 2)) for mesh in meshes]
    for material in wanted:
        faces = [np.flatnonzero(mesh.face_materials == material) for mesh in meshes]
        charts = unwrap([mesh.with_faces(chosen) for mesh, chosen in zip(meshes, faces, strict=True)], 4 / _SIDE)
        for mesh, chosen, layer, chart in zip(meshes, faces, uvs, charts, strict=True):
            layer[np.isin(mesh.polygons.faces, chosen)] = chart
    return [
        replace(mesh, uv_maps=mesh.uv_maps | {name: layer}) if wanted & set(mesh.slots) else mesh
        for mesh, layer in zip(meshes, uvs, strict=True)
    ]


def bake_material(
    evaluator: Evaluator,
    source: types.Material,
    index: int,
    material: Material,
    meshes: list[Mesh],
    image_reader: ImageReader,
    report: Report,
) -> Steps[Material]:
    """The evaluator must be at rest, and the meshes come from `with_bake_uvs`."""
    uv_map = next(list(mesh.uv_maps)[-1] for mesh in meshes if index in mesh.slots)
    with Rollback() as rollback:
        scene = rollback.temporary(bpy.data.scenes, bpy.data.scenes.new("Avaport bake"))
        scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 4, False  # type: ignore[assignment]
        copy = rollback.temporary(bpy.data.materials, source.copy())
        pairs = zip(evaluator.objects.meshes, meshes, strict=True)
        stand_ins = [
            _stand_in(evaluator, obj, mesh, index, copy, rollback) for obj, mesh in pairs if index in mesh.slots
        ]
        for obj in stand_ins:
            scene.collection.objects.link(obj)
        scene.view_layers[0].update()
        tree = compat.node_tree(copy)
        copy_groups(tree, rollback)
        output = cast(types.ShaderNodeOutputMaterial, tree.get_output_node("CYCLES") or tree.get_output_node("EEVEE"))
        output.target = "ALL"
        parts = ShaderParts(output.inputs["Surface"])
        lost = nodes_by_view(tree) + ["a mix with glass"] * (parts.has_glass and not parts.only_glass)
        canvas = tree.nodes.active = cast(types.ShaderNodeTexImage, tree.nodes.new("ShaderNodeTexImage"))
        canvas.image = _blank_image(rollback)

        def bake(kind: Literal["EMIT", "NORMAL"], space: Literal["TANGENT", "OBJECT"] = "TANGENT") -> Array:
            chosen: dict[str, Any] = {
                "object": stand_ins[0],
                "active_object": stand_ins[0],
                "selected_objects": stand_ins,
            }
            with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0], **chosen):
                bpy.ops.object.bake(type=kind, normal_space=space, margin=8, uv_layer=uv_map)
            pixels = np.empty(_SIDE * _SIDE * 4, np.float32)
            compat.pixels(canvas.image).foreach_get(pixels)
            return pixels.reshape(_SIDE, _SIDE, 4)[..., :3]

        normals = None
        if parts.has_normals and not parts.unlit:
            pixels = np.pad(bake("NORMAL", "OBJECT"), ((0, 0), (0, 0), (0, 1)), constant_values=1)
            normals = _blank_image(rollback)
            compat.pixels(normals).foreach_set(pixels.ravel())
        baked = yield from _qualities(parts, source.name, lambda: bake("EMIT"))
        if normals:
            _show_normals(tree, output, normals, stand_ins, uv_map)
            baked["normal"] = bake("NORMAL")
    if lost:
        report.warn(
            f'The material "{source.name}" was baked, but will look different, since no map holds {listed(lost)}.'
        )
    extras = material.extras | ({"Transmission Weight": (1.0,)} if parts.only_glass else {})
    return _with_maps(replace(material, unlit=parts.unlit, extras=extras), baked, uv_map, image_reader)


def _blank_image(rollback: Rollback) -> types.Image:
    image = rollback.temporary(bpy.data.images, bpy.data.images.new("Avaport", _SIDE, _SIDE, float_buffer=True))
    image.colorspace_settings.name = "Non-Color"  # type: ignore[assignment]
    return image


def _qualities(parts: ShaderParts, name: str, bake: Callable[[], Array]) -> Steps[dict[str, Array]]:
    """By role: (3,) where it is the same everywhere, else (H, W, 3)."""

    def seen(quality: str) -> Steps[Array]:
        if (constant := parts.constant(quality)) is not None:
            return np.array(constant)
        yield Status(f"Baking {name}")
        parts.show(quality)
        return bake()

    def share_of(values: Array, whole: Array) -> Array:
        """A bake is dimmed by the holes that are mixed in. A constant is not."""
        return values if values.ndim == 1 else values / np.maximum(whole, 0.01)

    cover = np.minimum((yield from seen("cover")), 1)
    found = {"alpha": np.minimum((yield from seen("alpha")), 1)}
    if parts.unlit:
        return found | {"colour": share_of((yield from seen("emission")), cover)}
    for role in ("colour", "emission"):
        found[role] = share_of((yield from seen(role)), cover)
    lit = yield from seen("lit")
    for role in SCALAR_INPUTS:
        found[role] = share_of((yield from seen(role)), lit)
    return found


def _show_normals(
    tree: types.ShaderNodeTree, output: types.Node, normals: types.Image, stand_ins: list[types.Object], uv_map: str
) -> None:
    """Cycles takes tangents from the UV map that renders, which the artist's own nodes needed until now."""
    active = tree.nodes.active
    image, turn, shader = (tree.nodes.new(f"ShaderNode{kind}") for kind in ("TexImage", "NormalMap", "BsdfDiffuse"))
    image.image, turn.space, tree.nodes.active = normals, "OBJECT", active  # type: ignore[attr-defined]
    tree.links.new(image.outputs[0], turn.inputs["Color"])
    tree.links.new(turn.outputs[0], shader.inputs["Normal"])
    tree.links.new(shader.outputs[0], output.inputs["Surface"])
    for obj in stand_ins:
        obj.data.uv_layers.active = obj.data.uv_layers[uv_map]
        obj.data.uv_layers[uv_map].active_render = True
        obj.data.update()


def _stand_in(
    evaluator: Evaluator, obj: types.Object, mesh: Mesh, index: int, material: types.Material, rollback: Rollback
) -> types.Object:
    """A copy in the object's own space, where procedural textures lie. Other materials' faces are off the canvas."""
    graph = evaluator.layer.depsgraph
    data = bpy.data.meshes.new_from_object(evaluator.evaluated(obj), preserve_all_data_layers=True, depsgraph=graph)
    rollback.temporary(bpy.data.meshes, data)
    ours = (mesh.face_materials == index)[mesh.polygons.faces]
    name, charts = list(mesh.uv_maps.items())[-1]
    uvs = np.where(ours[:, None], charts, -1)
    if np.linalg.det(evaluator.placement(obj)) < 0:
        uvs = uvs[mesh.polygons.backwards]
    data.uv_layers.new(name=name, do_init=False).uv.foreach_set("vector", uvs.astype(np.float32).ravel())
    data.materials.clear()
    data.materials.append(material)
    copy = rollback.temporary(bpy.data.objects, bpy.data.objects.new("Avaport", data))
    copy.matrix_world, copy.color = obj.matrix_world, obj.color
    return copy


def _with_maps(material: Material, baked: dict[str, Array], uv_map: str, image_reader: ImageReader) -> Material:
    maps = {role: texture for role, texture in material.maps.items() if role == "occlusion"}
    factors: dict[str, Any] = {"emission": (0.0, 0.0, 0.0), "normal_strength": 1.0}
    for role, values in baked.items():
        is_colour, peak = role in COLOUR_ROLES, max(1.0, float(values.max())) if role == "emission" else 1.0
        if values.ndim == 1 or not values.any():
            constant = values.reshape(-1, 3)[0]
            factors[role] = tuple(constant.tolist()) if is_colour else float(constant.mean())
            continue
        values = to_srgb(values / peak) if is_colour else values
        data = encode_png(to_bytes(np.concatenate([values, np.ones_like(values[..., :1])], axis=2)))
        image = image_reader.add(Image(f"{material.name} {role}", data, "image/png", (_SIDE, _SIDE), is_colour))
        maps[role] = Map(image, uv_map=uv_map, wrap="extend")
        factors["normal_strength" if role == "normal" else role] = (peak, peak, peak) if is_colour else 1.0
    mode = "blend" if "alpha" in maps or factors["alpha"] < 1 else "opaque"
    return replace(material, maps=maps, alpha_mode=mode, vertex_colour=None, vertex_alpha=None, **factors)
