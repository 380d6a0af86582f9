"""Read an avatar's materials, and bake those that no factors and maps can stand for."""

import bpy
from bpy import types

from ....core.options import Settings
from ....core.report import Report, listed, size_text
from ....core.steps import Steps
from ....model.material import Material
from ....model.mesh import Mesh
from ...images import ImageReader
from ..evaluator import Evaluator
from .baking import MOST_UV_MAPS, bake_material, used_images, with_bake_uvs
from .principled import BEYOND_BAKING, read_material


def read_materials(
    evaluator: Evaluator,
    sources: list[types.Material],
    meshes: list[Mesh],
    image_reader: ImageReader,
    settings: Settings,
    report: Report,
    *,
    motion_only: bool,
) -> Steps[tuple[tuple[Material, ...], list[Mesh]]]:
    """Also returns the meshes, since baking gives them another UV map."""
    shown = {mesh.slots[slot] for mesh in meshes for slot in set(mesh.face_slots.tolist())}
    materials = []
    to_bake: dict[int, list[str]] = {}
    for index, source in enumerate(sources):
        material, unknown = read_material(source, image_reader)
        materials.append(material)
        if motion_only or not unknown or index not in shown:
            continue
        if BEYOND_BAKING.issuperset(unknown) and not settings.bake_materials:
            _warn_of_unbakeable(source, unknown, report)
        elif obstacle := _obstacle(source, [mesh for mesh in meshes if index in mesh.slots], settings):
            report.warn(
                f'The material "{source.name}" will look different, since {listed(unknown)} cannot be carried. '
                f"Baking turns it into textures, {obstacle}."
            )
        else:
            to_bake[index] = unknown
    if image_reader.missing:
        report.warn(f"These images are missing and were left out: {listed(image_reader.missing)}. Find or pack them.")

    if to_bake:
        meshes = with_bake_uvs(meshes, set(to_bake))
    for index, unknown in to_bake.items():
        source = sources[index]
        earlier = len(image_reader.images)
        materials[index] = yield from bake_material(
            evaluator, source, index, materials[index], meshes, image_reader, report
        )
        sizes = [len(image.data) for image in image_reader.images[earlier:]]
        report.findings.setdefault("Baked materials", {})[source.name] = (
            f"{listed(unknown)}. Images added: {len(sizes)}, at {size_text(sum(sizes))} as PNG, before compression"
        )
        _warn_of_unbakeable(source, unknown, report)
    return tuple(materials), meshes


def _warn_of_unbakeable(source: types.Material, unknown: list[str], report: Report) -> None:
    if lost := [name for name in unknown if name in BEYOND_BAKING]:
        report.warn(f'The material "{source.name}" will look different, since {listed(lost)} cannot be baked.')


def _obstacle(source: types.Material, users: list[Mesh], settings: Settings) -> str:
    """What must change for a material to be baked, as the end of a sentence; or nothing."""
    if settings.no_bake_materials:
        return "without Never Bake Materials (--no-bake-materials)"
    if settings.textures == "none" and not settings.bake_materials:
        return "without --textures none"
    if not hasattr(bpy.context.scene, "cycles"):
        return "once the add-on Cycles is enabled"
    if full := [mesh.name for mesh in users if len(mesh.uv_maps) >= MOST_UV_MAPS]:
        return f"once you delete a UV map of {listed(full)}, since it needs one more"
    missing = sorted(image.name for image in used_images(source) if not image.size[0])
    if missing and not settings.bake_materials:  # Cycles would bake them as magenta
        return f"once you find the images {listed(missing)}"
    return ""
