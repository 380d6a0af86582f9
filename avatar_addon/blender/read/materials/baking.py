"""Bake a material that has no equivalent into maps, with Cycles, on copies.

The copy is made to glow with each of its qualities in turn, and that light is baked. Normals take two bakes: one in
object space through the artist's own nodes, and from that one in the tangent space of the new UV map.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, cast

import bpy
import numpy as np
from bpy import types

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
from ..selection import node_trees
from .principled import SCALAR_INPUTS
from .shader_parts import ShaderParts, copy_groups, nodes_by_view

_LEAST_SIDE = 1024
_MOST_SIDE = 4096
"""Of each baked map, in pixels. Between the two, it is as large as the material's largest image."""
_CHART_MARGIN_PIXELS = 4
_BLEED_PIXELS = 8
"""How far Cycles extends each chart's edge."""
_SAMPLES = 4
"""Emission has no noise, so more would only smooth the edges within a texel."""
MOST_UV_MAPS = 8
"""Blender's limit for one mesh."""
_LEAST_COVER = 0.01
"""Guards the division where a surface is all hole."""
_OFF_THE_IMAGE = -1
"""A UV coordinate."""


def with_bake_uvs(meshes: list[Mesh], wanted: set[int]) -> list[Mesh]:
    """Add a last UV map in which the faces of each wanted material do not overlap, across all meshes."""
    name = free_name("Baked", {name for mesh in meshes for name in mesh.uv_maps})
    layers = [np.zeros((len(mesh.corners), 2)) for mesh in meshes]
    for material in wanted:
        faces = [np.flatnonzero(mesh.face_materials == material) for mesh in meshes]
        parts = [mesh.with_faces(chosen) for mesh, chosen in zip(meshes, faces, strict=True)]
        charts = unwrap(parts, _CHART_MARGIN_PIXELS / _LEAST_SIDE)
        for mesh, chosen, layer, chart in zip(meshes, faces, layers, charts, strict=True):
            layer[np.isin(mesh.polygons.faces, chosen)] = chart
    result = []
    for mesh, layer in zip(meshes, layers, strict=True):
        if wanted & set(mesh.slots):
            mesh = replace(mesh, uv_maps=mesh.uv_maps | {name: layer})
        result.append(mesh)
    return result


def bake_material(
    evaluator: Evaluator,
    source: types.Material,
    index: int,
    material: Material,
    meshes: list[Mesh],
    image_reader: ImageReader,
    report: Report,
) -> Steps[Material]:
    """The evaluator must be at rest, and the meshes come from `with_bake_uvs`. `index` is the material's."""
    first_user = next(mesh for mesh in meshes if index in mesh.slots)
    uv_map = list(first_user.uv_maps)[-1]
    with Rollback() as rollback:
        scene = _new_scene(rollback)
        copy = rollback.temporary(bpy.data.materials, source.copy())
        stand_ins = []
        for obj, mesh in zip(evaluator.objects.meshes, meshes, strict=True):
            if (mesh.face_materials == index).any():
                stand_ins.append(_new_stand_in(evaluator, obj, mesh, index, copy, rollback))
        for obj in stand_ins:
            scene.collection.objects.link(obj)
        scene.view_layers[0].update()

        tree = compat.node_tree(copy)
        copy_groups(tree, rollback)
        output = cast(types.ShaderNodeOutputMaterial, tree.get_output_node("CYCLES") or tree.get_output_node("EEVEE"))
        output.target = "ALL"
        parts = ShaderParts(output.inputs["Surface"])
        lost = nodes_by_view(tree) + parts.flattened
        if parts.has_glass and not parts.only_glass:
            lost.append("a mix with glass")

        largest = max((max(image.size) for image in used_images(source)), default=0)
        side = min(max(largest, _LEAST_SIDE), _MOST_SIDE)
        bake = partial(_bake, scene, stand_ins, uv_map, _add_target(tree, side, rollback))
        normals = None
        if parts.has_normals and not parts.unlit:
            normals = _new_image_of(bake("NORMAL", "OBJECT"), rollback)
        baked = yield from _bake_qualities(parts, source.name, lambda: bake("EMIT"))
        if normals:
            _show_normals(tree, output, normals, stand_ins, uv_map)
            baked["normal"] = bake("NORMAL")
    if lost:
        report.warn(
            f'The material "{source.name}" was baked, but will look different, since no map holds {listed(lost)}.'
        )
    extras = dict(material.extras)
    if parts.only_glass:
        extras["Transmission Weight"] = (1.0,)
    return _with_maps(replace(material, unlit=parts.unlit, extras=extras), baked, uv_map, image_reader)


def used_images(material: types.Material) -> set[types.Image]:
    """Of the nodes that lead anywhere."""
    nodes = [node for tree in node_trees(compat.node_tree(material)) for node in tree.nodes]
    linked = [node for node in nodes if any(output.is_linked for output in node.outputs)]
    return {image for node in linked if (image := getattr(node, "image", None))}


def _new_scene(rollback: Rollback) -> types.Scene:
    scene = rollback.temporary(bpy.data.scenes, bpy.data.scenes.new("Avaport bake"))
    scene.render.engine = "CYCLES"  # type: ignore[assignment]
    scene.cycles.samples = _SAMPLES
    scene.cycles.use_denoising = False
    return scene


def _new_image(side: int, rollback: Rollback) -> types.Image:
    image = rollback.temporary(bpy.data.images, bpy.data.images.new("Avaport", side, side, float_buffer=True))
    image.colorspace_settings.name = "Non-Color"  # type: ignore[assignment]
    return image


def _new_image_of(values: Array, rollback: Rollback) -> types.Image:
    """From (H, W, 3) float32 values."""
    image = _new_image(len(values), rollback)
    compat.pixels(image).foreach_set(_with_alpha(values).ravel())
    return image


def _with_alpha(values: Array) -> Array:
    """(H, W, 4) and opaque, from (H, W, 3)."""
    return np.concatenate([values, np.ones_like(values[..., :1])], axis=2)


def _add_target(tree: types.ShaderNodeTree, side: int, rollback: Rollback) -> types.Image:
    """Cycles bakes into the image of the active node."""
    node = cast(types.ShaderNodeTexImage, tree.nodes.new("ShaderNodeTexImage"))
    tree.nodes.active = node
    node.image = _new_image(side, rollback)
    return node.image


def _bake(
    scene: types.Scene,
    objects: list[types.Object],
    uv_map: str,
    target: types.Image,
    kind: Literal["EMIT", "NORMAL"],
    space: Literal["TANGENT", "OBJECT"] = "TANGENT",
) -> Array:
    """(H, W, 3) linear float32 values, from the bottom row."""
    selection: dict[str, Any] = {"object": objects[0], "active_object": objects[0], "selected_objects": objects}
    with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0], **selection):
        bpy.ops.object.bake(type=kind, normal_space=space, margin=_BLEED_PIXELS, uv_layer=uv_map)
    side = target.size[0]
    pixels = np.empty(side * side * 4, np.float32)
    compat.pixels(target).foreach_get(pixels)
    return pixels.reshape(side, side, 4)[..., :3]


def _bake_qualities(parts: ShaderParts, name: str, bake: Callable[[], Array]) -> Steps[dict[str, Array]]:
    """By role: (3,) where it is the same everywhere, else (H, W, 3)."""

    def measure(quality: str) -> Steps[Array]:
        constant = parts.constant(quality)
        if constant is not None:
            return np.array(constant)
        yield Status(f"Baking {name}")
        parts.show(quality)
        return bake()

    cover = yield from measure("cover")
    cover = np.minimum(cover, 1)
    alpha = yield from measure("alpha")
    found = {"alpha": np.minimum(alpha, 1)}
    if parts.unlit:
        emission = yield from measure("emission")
        found["colour"] = _undimmed(emission, cover)
        return found
    for role in ("colour", "emission"):
        values = yield from measure(role)
        found[role] = _undimmed(values, cover)
    lit = yield from measure("lit")
    for role in SCALAR_INPUTS:
        values = yield from measure(role)
        found[role] = _undimmed(values, lit)
    return found


def _undimmed(values: Array, share: Array) -> Array:
    """A bake is dimmed by the holes that are mixed in, and a constant is not. Each is (3,) or (H, W, 3)."""
    return values if values.ndim == 1 else values / np.maximum(share, _LEAST_COVER)


def _show_normals(
    tree: types.ShaderNodeTree, output: types.Node, normals: types.Image, stand_ins: list[types.Object], uv_map: str
) -> None:
    """Shade with a map of object-space normals alone, and let `uv_map` render.

    Cycles takes tangents from the UV map that renders. The artist's own nodes need theirs there, so they must go first.
    """
    target = tree.nodes.active
    image = cast(types.ShaderNodeTexImage, tree.nodes.new("ShaderNodeTexImage"))
    normal_map = cast(types.ShaderNodeNormalMap, tree.nodes.new("ShaderNodeNormalMap"))
    shader = tree.nodes.new("ShaderNodeBsdfDiffuse")
    image.image = normals
    normal_map.space = "OBJECT"
    tree.nodes.active = target
    tree.links.new(image.outputs[0], normal_map.inputs["Color"])
    tree.links.new(normal_map.outputs[0], shader.inputs["Normal"])
    tree.links.new(shader.outputs[0], output.inputs["Surface"])
    for obj in stand_ins:
        obj.data.uv_layers.active = obj.data.uv_layers[uv_map]
        obj.data.uv_layers[uv_map].active_render = True
        obj.data.update()


def _new_stand_in(
    evaluator: Evaluator, obj: types.Object, mesh: Mesh, index: int, material: types.Material, rollback: Rollback
) -> types.Object:
    """A copy in the object's own space, where procedural textures lie. Other materials' faces are off the image."""
    graph = evaluator.layer.depsgraph
    data = bpy.data.meshes.new_from_object(evaluator.evaluated(obj), preserve_all_data_layers=True, depsgraph=graph)
    rollback.temporary(bpy.data.meshes, data)
    has_material = (mesh.face_materials == index)[mesh.polygons.faces]
    name, charts = list(mesh.uv_maps.items())[-1]
    uvs = np.where(has_material[:, None], charts, _OFF_THE_IMAGE)
    if np.linalg.det(evaluator.placement(obj)) < 0:  # reading has reversed a mirrored object's corners
        uvs = uvs[mesh.polygons.backwards]
    layer = data.uv_layers.new(name=name, do_init=False)
    layer.uv.foreach_set("vector", uvs.astype(np.float32).ravel())
    data.materials.clear()
    data.materials.append(material)
    copy = rollback.temporary(bpy.data.objects, bpy.data.objects.new("Avaport", data))
    copy.matrix_world = obj.matrix_world
    copy.color = obj.color
    return copy


def _with_maps(material: Material, baked: dict[str, Array], uv_map: str, image_reader: ImageReader) -> Material:
    """`baked` holds linear values by role, (3,) or (H, W, 3). Constants become factors, and the rest maps."""
    maps = {role: texture for role, texture in material.maps.items() if role == "occlusion"}
    factors: dict[str, Any] = {"emission": (0.0, 0.0, 0.0), "normal_strength": 1.0}
    for role, values in baked.items():
        is_colour = role in COLOUR_ROLES
        if values.ndim == 1 or not values.any():
            constant = values.reshape(-1, 3)[0]
            factors[role] = tuple(constant.tolist()) if is_colour else float(constant.mean())
            continue
        if is_colour:
            # Emission may be brighter than an image can hold, so its factor takes the excess.
            peak = max(1.0, float(values.max())) if role == "emission" else 1.0
            factors[role] = peak, peak, peak
            values = to_srgb(values / peak)
        elif role != "normal":
            factors[role] = 1.0
        data = encode_png(to_bytes(_with_alpha(values)))
        side = len(values)
        image = image_reader.add(Image(f"{material.name} {role}", data, "image/png", (side, side), is_colour))
        maps[role] = Map(image, uv_map=uv_map, wrap="extend")
    mode = "blend" if "alpha" in maps or factors["alpha"] < 1 else "opaque"
    return replace(material, maps=maps, alpha_mode=mode, vertex_colour=None, vertex_alpha=None, **factors)
