"""Bake a material that has no equivalent into maps, with Cycles, on copies."""

from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from ..formats.pictures import encode_png
from ..model.arrays import Array
from ..model.material import Image, Map, Material, to_bytes, to_srgb
from ..model.mesh import Mesh
from ..model.steps import Status, Steps
from ..model.unwrapping import unwrap
from . import versions
from .borrowing import Loan
from .images import ImageShelf
from .read_material import SCALAR_INPUTS
from .shader_graph import Plug
from .stage import Stage

BAKED_UV_MAP = "Baked"
_SIDE = 1024
_INPUTS = {"colour": "Base Color", "alpha": "Alpha", "emission": "Emission Color", **SCALAR_INPUTS}


def with_bake_uvs(meshes: list[Mesh], wanted: set[int]) -> list[Mesh]:
    """Add a UV map in which the faces of each wanted material do not overlap, across all meshes."""
    uvs = [np.zeros((len(mesh.corners), 2)) for mesh in meshes]
    for material in wanted:
        faces = [np.flatnonzero(mesh.face_materials == material) for mesh in meshes]
        charts = unwrap([mesh.with_faces(chosen) for mesh, chosen in zip(meshes, faces, strict=True)], 4 / _SIDE)
        for mesh, chosen, layer, chart in zip(meshes, faces, uvs, charts, strict=True):
            layer[np.isin(mesh.polygons.faces, chosen)] = chart
    return [
        replace(mesh, uv_maps=mesh.uv_maps | {BAKED_UV_MAP: layer}) if wanted & set(mesh.slots) else mesh
        for mesh, layer in zip(meshes, uvs, strict=True)
    ]


def bake_material(
    stage: Stage, source: Any, index: int, material: Material, meshes: list[Mesh], shelf: ImageShelf
) -> Steps[Material]:
    """The stage must be at rest, and the meshes come from `with_bake_uvs`."""
    with Loan() as loan:
        scene = loan.temporary(bpy.data.scenes, bpy.data.scenes.new("Avaport bake"))
        scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 4, False
        copy = loan.temporary(bpy.data.materials, source.copy())
        pairs = zip(stage.cast.meshes, meshes, strict=True)
        things = [_stand_in(stage, thing, mesh, index, copy, loan) for thing, mesh in pairs if index in mesh.slots]
        for thing in things:
            scene.collection.objects.link(thing)
        scene.view_layers[0].update()
        tree = versions.node_tree(copy)
        output = tree.get_output_node("CYCLES") or tree.get_output_node("EEVEE")
        output.target = "ALL"
        shader = Plug(output.inputs["Surface"]).source()
        canvas = tree.nodes.active = tree.nodes.new("ShaderNodeTexImage")
        canvas.image = loan.temporary(bpy.data.images, bpy.data.images.new("Avaport", _SIDE, _SIDE, float_buffer=True))
        canvas.image.colorspace_settings.name = "Non-Color"

        def bake(kind: str) -> Array:
            chosen = {"object": things[0], "active_object": things[0], "selected_objects": things}
            with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0], **chosen):
                bpy.ops.object.bake(type=kind, pass_filter={"COLOR", "EMIT"}, margin=8, uv_layer=BAKED_UV_MAP)
            pixels = np.empty(_SIDE * _SIDE * 4, np.float32)
            canvas.image.pixels.foreach_get(pixels)
            return pixels.reshape(_SIDE, _SIDE, 4)[..., :3]

        baked: dict[str, Array] = {}
        if shader.kind == "BSDF_PRINCIPLED" and not shader.groups:
            inputs = shader.node.inputs
            if inputs["Normal"].is_linked:
                baked["normal"] = bake("NORMAL")
            if inputs["Emission Color"].is_linked or inputs["Emission Strength"].is_linked:
                baked["emission"] = bake("EMIT")
            for role, name in _INPUTS.items():
                if inputs[name].is_linked and role != "emission":
                    yield Status(f"Baking {source.name}")
                    tree.links.new(inputs[name].links[0].from_socket, output.inputs["Surface"])
                    baked[role] = bake("EMIT")
        elif material.unlit:
            baked = {"colour": bake("EMIT")}
        else:
            baked = {"colour": bake("DIFFUSE"), "emission": bake("EMIT"), "roughness": bake("ROUGHNESS")}
    return _with_maps(material, baked, shelf)


def _stand_in(stage: Stage, thing: Any, mesh: Mesh, index: int, material: Any, loan: Loan) -> Any:
    """A copy in the object's own space, where procedural textures lie. Other materials' faces are off the canvas."""
    graph = stage.layer.depsgraph
    data = bpy.data.meshes.new_from_object(stage.evaluated(thing), preserve_all_data_layers=True, depsgraph=graph)
    loan.temporary(bpy.data.meshes, data)
    ours = (mesh.face_materials == index)[mesh.polygons.faces]
    uvs = np.where(ours[:, None], mesh.uv_maps[BAKED_UV_MAP], -1)
    if np.linalg.det(stage.placement(thing)) < 0:
        uvs = uvs[mesh.polygons.backwards]
    data.uv_layers.new(name=BAKED_UV_MAP, do_init=False).uv.foreach_set("vector", uvs.astype(np.float32).ravel())
    data.materials.clear()
    data.materials.append(material)
    copy = loan.temporary(bpy.data.objects, bpy.data.objects.new("Avaport", data))
    copy.matrix_world = thing.matrix_world
    return copy


def _with_maps(material: Material, baked: dict[str, Array], shelf: ImageShelf) -> Material:
    maps, factors = dict(material.maps), {}
    for role, values in baked.items():
        is_colour, peak = role in {"colour", "emission"}, max(1.0, float(values.max()))
        if role == "emission" and not values.any():
            continue
        values = to_srgb(values / peak) if is_colour else values
        data = encode_png(to_bytes(np.concatenate([values, np.ones_like(values[..., :1])], axis=2)))
        image = shelf.add(Image(f"{material.name} {role}", data, "image/png", (_SIDE, _SIDE), is_colour))
        maps[role] = Map(image, uv_map=BAKED_UV_MAP, wrap="extend")
        factors["normal_strength" if role == "normal" else role] = (peak, peak, peak) if is_colour else 1.0
    layers = {f"vertex_{role}": None for role in ("colour", "alpha") if role in baked}
    mode = "blend" if "alpha" in baked else material.alpha_mode
    return replace(material, maps=maps, alpha_mode=mode, **factors, **layers)  # type: ignore[arg-type]
