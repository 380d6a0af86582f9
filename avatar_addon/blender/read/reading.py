"""Read the avatar of the open scene, and leave the scene as it was."""

from dataclasses import replace

import bpy
import numpy as np
from bpy import types

from ...animation import deformation
from ...animation.visibility import with_vanishing_mesh
from ...core.errors import AvaportError
from ...core.names import free_name
from ...core.options import Settings
from ...core.report import Change, Report, listed
from ...core.steps import Status, Steps, offload
from ...formats.units import metre_by_size
from ...model import edits
from ...model.avatar import Avatar
from ...model.clip import chosen_by_name
from ...model.components.component import BoneEdit, Component
from ...model.components.thumbnail import Thumbnail
from ...model.material import Material
from ...model.mesh import Mesh
from ...model.welding import weld
from .. import compat, components
from ..images import ImageReader
from ..properties import THUMBNAIL_PROPERTY, with_stored_components
from .audit import audit, causes
from .bones import RigReading, read_bones
from .clips import record_takes
from .evaluator import Evaluator, editable_scene
from .materials.baking import bake_material, with_bake_uvs
from .materials.principled import BEYOND_BAKING, read_material
from .meshes import read_mesh
from .rigging import Rigging, rig_recordings
from .selection import AvatarObjects, drivers
from .stand_ins import name_of, with_borrowed_weights, with_stand_ins
from .takes import Take, find_takes
from .uncarried import warn_of_uncarried
from .vrm_addon.outlines import hide_outlines
from .vrm_addon.reading import read_set_up, with_lacking

_SHARE_FOR_BAKING = 0.3


def read_avatar(objects: AvatarObjects, settings: Settings, report: Report) -> Steps[Avatar]:
    for warning in objects.warnings:
        report.warn(warning)
    with editable_scene() as rollback:
        hide_outlines(objects, rollback)
        objects = with_stand_ins(objects, rollback, report)
        takes = find_takes(objects, bpy.context.scene, report, nla=settings.nla)
        warn_of_uncarried(objects, takes, bpy.context.scene, report)
        evaluator = Evaluator(objects, takes, rollback)
        found, takes = len(takes), chosen_by_name(takes, settings.clips)
        evaluator.rest()
        _warn_of_dead_drivers(evaluator, report)
        rig = read_bones(evaluator)
        sources: list[types.Material] = []
        meshes: list[Mesh] = []
        for obj in objects.meshes:
            yield Status("Reading the meshes", len(meshes) / len(objects.meshes))
            mesh = yield from read_mesh(evaluator, obj, rig, sources, settings.protect, report)
            meshes.append(replace(mesh, name=free_name(name_of(obj), [other.name for other in meshes])))
        meshes = with_borrowed_weights(objects, meshes)
        if not len(rig.skeleton) and not any(len(mesh.positions) for mesh in meshes):
            raise AvaportError(f'"{objects.lead.name}" has no bones and no vertices; choose another object.')
        if settings.protect and all(mesh.protection is None for mesh in meshes):
            raise AvaportError(f'No mesh has a vertex group named "{settings.protect}"; check the name to protect.')
        image_reader = ImageReader(report)
        materials, meshes = yield from _read_materials(evaluator, sources, meshes, image_reader, settings, report)
        avatar = Avatar(
            objects.lead.name, rig.skeleton, tuple(meshes), materials, tuple(image_reader.images), fps=evaluator.fps
        )
        avatar = avatar.with_components(*_stored_components(evaluator, rig, report))
        set_up = read_set_up(avatar, evaluator, rig, report)
        avatar = with_lacking(avatar, set_up)
        avatar.check_limits()
        recordings = yield from record_takes(evaluator, takes, rig, meshes)
        evaluator.rest()
        rigging = rig_recordings(evaluator, rig, meshes, recordings, avatar.mm, report)
        avatar = replace(avatar, skeleton=rigging.skeleton, meshes=tuple(rigging.meshes), clips=tuple(rigging.clips))
        avatar, gap_mm = yield from _close_gaps(evaluator, takes, avatar, rigging, settings, report)
        hidden = [evaluator.hidden(take, clip.frames) for take, clip in zip(takes, avatar.clips, strict=True)]
    for index in hidden[0] if hidden else ():
        avatar = with_vanishing_mesh(avatar, index, [each[index] for each in hidden])
    avatar = avatar.with_components(evaluator.root_unit)
    avatar = edits.under_root_unit(avatar, edits.root_unit_of(avatar).inverted())
    if (metres := compat.metres_per_unit(bpy.context.scene)) != 1:
        avatar = edits.transform(avatar, np.eye(3), metres, np.zeros(3))
    welded = yield from offload("Welding", lambda _: tuple(map(weld, avatar.meshes)))
    avatar = with_lacking(with_stored_components(avatar, objects.lead), set_up)  # even empty ones replace their kind
    return replace(
        avatar.without_unused_images(),
        metre=1.0 if metres != 1 else metre_by_size(avatar),
        name=avatar.characteristics.name or avatar.name,
        meshes=welded,
        changes=(Change("clips", found, len(takes)),) if len(takes) < found else (),
        error_mm=gap_mm,
    )


def _stored_components(evaluator: Evaluator, rig: RigReading, report: Report) -> list[Component]:
    """The evaluator must be at rest."""
    lead, skeleton = evaluator.objects.lead, rig.skeleton
    edit = BoneEdit({name: skeleton.names[bone] for bone, (owner, name) in enumerate(rig.sources) if owner == lead})
    local = [each.follow_bones(edit) for each in components.stored(lead, evaluator.objects.meshes, report)]
    scale = np.cbrt(abs(np.linalg.det(evaluator.placement(lead)[:3, :3])))
    reader, image = ImageReader(report), lead.get(THUMBNAIL_PROPERTY)
    has_thumbnail = isinstance(image, types.Image) and reader.index(image) is not None
    found = components.moved(local, skeleton.names, skeleton.rest * (scale, scale, scale, 1))
    return [*found, Thumbnail(reader.images[0] if has_thumbnail else None)]


def _read_materials(
    evaluator: Evaluator,
    sources: list[types.Material],
    meshes: list[Mesh],
    image_reader: ImageReader,
    settings: Settings,
    report: Report,
) -> Steps[tuple[tuple[Material, ...], list[Mesh]]]:
    readings = [read_material(source, image_reader) for source in sources]
    materials = [material for material, _ in readings]
    shown = {mesh.slots[slot] for mesh in meshes for slot in set(mesh.face_slots.tolist())}
    awkward = {index: unknown for index, (_, unknown) in enumerate(readings) if unknown and index in shown}
    if image_reader.missing:
        report.warn(f"These images are missing and were left out: {listed(image_reader.missing)}. Find or pack them.")
    if awkward and settings.bake_materials:
        meshes = with_bake_uvs(meshes, set(awkward))
        for index, unknown in awkward.items():
            source = sources[index]
            materials[index] = yield from bake_material(
                evaluator, source, index, materials[index], meshes, image_reader, report
            )
            if lost := [name for name in unknown if name in BEYOND_BAKING]:
                report.warn(f'The material "{source.name}" will look different, since {listed(lost)} cannot be baked.')
    else:
        for index, unknown in awkward.items():
            report.warn(
                f'The material "{materials[index].name}" will look different, since {listed(unknown)} cannot be '
                "carried. Bake Materials (--bake-materials) turns it into textures."
            )
    return tuple(materials), meshes


def _close_gaps(
    evaluator: Evaluator, takes: list[Take], avatar: Avatar, rigging: Rigging, settings: Settings, report: Report
) -> Steps[tuple[Avatar, float]]:
    """Measure each mesh against the viewport, bake the difference if asked, and warn of what is left."""
    gaps = yield from audit(evaluator, takes, avatar, rigging, keep=settings.bake_deformation)
    for index, gap in gaps.items():
        remedy = "Bake Deformation (--bake-deformation) carries it."
        if settings.bake_deformation:
            remedy = "Baking could not carry all of it; apply or remove the cause."
            goal = _SHARE_FOR_BAKING * settings.tolerance_mm
            if gap.remainders is not None and gap.mm > goal:
                arguments = avatar, index, gap.remainders, goal
                avatar, gap.mm = yield from offload("Baking", lambda _: deformation.carry(*arguments))  # noqa: B023
        if gap.mm > settings.tolerance_mm / 2:
            why = (
                " and ".join(causes(evaluator.objects.meshes[index], rigging)) or "something other than plain skinning"
            )
            name = avatar.meshes[index].name
            report.warn(f'"{name}" is up to {gap.mm:.1f} mm from the viewport, because of {why}. {remedy}')
    if rigging.shear_mm > settings.tolerance_mm / 2:
        report.warn(
            f"Shear in the bones {listed(rigging.sheared)} cannot be carried, and their joints are up to "
            f"{rigging.shear_mm:.1f} mm off. Scale their parents evenly, or turn off Inherit Scale."
        )
    return avatar, max([rigging.shear_mm if rigging.sheared else 0.0, *(gap.mm for gap in gaps.values())])


def _warn_of_dead_drivers(evaluator: Evaluator, report: Report) -> None:
    curves = [curve for block in evaluator.dependencies for curve in drivers(block)]
    scripted = [c.data_path for c in curves if c.driver.type == "SCRIPTED" and not c.driver.is_simple_expression]
    if scripted and bpy.app.autoexec_fail:
        report.warn(
            f"The drivers of {listed(scripted, 3)} need Python scripts, which were not allowed to run. "
            "If you trust the file, allow them (--run-scripts)."
        )
