"""Read the avatar of the open scene, and leave the scene as it was."""

from dataclasses import replace

import bpy
import numpy as np
from bpy import types

from ...animation.visibility import with_vanishing_mesh
from ...core.errors import AvaportError
from ...core.names import free_name
from ...core.options import Settings
from ...core.report import Change, Report, listed
from ...core.steps import Status, Steps, offload
from ...formats.units import metre_by_size
from ...geometry.arrays import Array
from ...model import edits
from ...model.avatar import Avatar
from ...model.clip import chosen_by_name
from ...model.components.component import BoneEdit, Component
from ...model.components.thumbnail import Thumbnail
from ...model.mesh import Mesh
from ...model.welding import weld
from .. import compat, components
from ..images import ImageReader
from ..properties import THUMBNAIL_PROPERTY, with_stored_components
from .bones import RigReading, read_bones, read_inheritance
from .clips import record_takes
from .evaluator import Evaluator, editable_scene
from .gaps import NOTICEABLE_SHARE, close_gaps
from .materials.reading import read_materials
from .meshes import read_mesh
from .rigging import rig_recordings
from .selection import AvatarObjects, drivers
from .stand_ins import name_of, with_borrowed_weights, with_stand_ins
from .takes import find_takes
from .uncarried import warn_of_uncarried
from .vrm_addon.outlines import hide_outlines
from .vrm_addon.reading import read_set_up, with_lacking


def read_avatar(
    objects: AvatarObjects, settings: Settings, report: Report, *, motion_only: bool = False
) -> Steps[Avatar]:
    """`motion_only` says that the meshes will not be shown, so nothing is baked or audited."""
    for warning in objects.warnings:
        report.warn(warning)
    with editable_scene() as rollback:
        hide_outlines(objects, rollback)
        objects = with_stand_ins(objects, rollback, report)
        all_takes = find_takes(objects, bpy.context.scene, report, nla=settings.nla)
        warn_of_uncarried(objects, all_takes, bpy.context.scene, report)
        evaluator = Evaluator(objects, all_takes, rollback)
        takes = chosen_by_name(all_takes, settings.clips)

        evaluator.rest()
        _warn_of_dead_drivers(evaluator, report)
        rig = read_bones(evaluator)
        avatar = yield from _read_at_rest(evaluator, rig, settings, report, motion_only=motion_only)
        set_up = read_set_up(avatar, evaluator, rig, report)
        avatar = with_lacking(avatar, set_up)
        avatar.check_limits()

        recordings = yield from record_takes(evaluator, takes, rig, list(avatar.meshes))
        evaluator.rest()
        rigging = rig_recordings(evaluator, rig, list(avatar.meshes), recordings, avatar.mm, report)
        avatar = replace(avatar, skeleton=rigging.skeleton, meshes=tuple(rigging.meshes), clips=tuple(rigging.clips))
        gap_mm = 0.0
        if not motion_only:
            avatar, gap_mm = yield from close_gaps(evaluator, takes, avatar, rigging, settings, report)
        if rigging.sheared:
            gap_mm = max(gap_mm, rigging.shear_mm)
        if rigging.shear_mm > NOTICEABLE_SHARE * settings.tolerance_mm:
            report.warn(
                f"Shear in the bones {listed(rigging.sheared)} cannot be carried, and their joints are up to "
                f"{rigging.shear_mm:.1f} mm off. Scale their parents evenly, or turn off Inherit Scale."
            )
    avatar = _with_vanishing_meshes(avatar, [recording.hidden for recording in recordings])
    avatar = avatar.with_components(evaluator.root_unit)
    avatar = edits.under_root_unit(avatar, edits.root_unit_of(avatar).inverted())
    metres = compat.metres_per_unit(bpy.context.scene)
    if metres != 1:
        avatar = edits.transform(avatar, np.eye(3), metres, np.zeros(3))
    welded = yield from offload("Welding", lambda _: tuple(map(weld, avatar.meshes)))
    avatar = with_stored_components(avatar, objects.lead)
    avatar = with_lacking(avatar, set_up)  # again, since even an empty stored component replaces its kind
    return replace(
        avatar.without_unused_images(),
        metre=1.0 if metres != 1 else metre_by_size(avatar),
        name=avatar.characteristics.name or avatar.name,
        meshes=welded,
        changes=(Change("clips", len(all_takes), len(takes)),) if len(takes) < len(all_takes) else (),
        error_mm=gap_mm,
    )


def _read_at_rest(
    evaluator: Evaluator, rig: RigReading, settings: Settings, report: Report, *, motion_only: bool
) -> Steps[Avatar]:
    """The avatar without clips, in the scene's units. The evaluator must be at rest."""
    objects = evaluator.objects
    sources: list[types.Material] = []
    meshes: list[Mesh] = []
    for obj in objects.meshes:
        yield Status("Reading the meshes", len(meshes) / len(objects.meshes))
        mesh = yield from read_mesh(evaluator, obj, rig, sources, settings.protect, report)
        name = free_name(name_of(obj), [other.name for other in meshes])
        meshes.append(replace(mesh, name=name))
    meshes = with_borrowed_weights(objects, meshes)
    if not len(rig.skeleton) and not any(len(mesh.positions) for mesh in meshes):
        raise AvaportError(f'"{objects.lead.name}" has no bones and no vertices; choose another object.')
    if settings.protect and all(mesh.protection is None for mesh in meshes):
        raise AvaportError(f'No mesh has a vertex group named "{settings.protect}"; check the name to protect.')
    image_reader = ImageReader(report)
    materials, meshes = yield from read_materials(
        evaluator, sources, meshes, image_reader, settings, report, motion_only=motion_only
    )
    images = tuple(image_reader.images)
    avatar = Avatar(objects.lead.name, rig.skeleton, tuple(meshes), materials, images, fps=evaluator.fps)
    stored = _stored_components(evaluator, rig, report)
    return avatar.with_components(*stored, read_inheritance(rig), _stored_thumbnail(objects.lead, report))


def _stored_components(evaluator: Evaluator, rig: RigReading, report: Report) -> list[Component]:
    """In world space, and under the avatar's names for the bones. The evaluator must be at rest."""
    lead = evaluator.objects.lead
    skeleton = rig.skeleton
    edit = BoneEdit({name: skeleton.names[bone] for bone, (owner, name) in enumerate(rig.sources) if owner == lead})
    local = [each.follow_bones(edit) for each in components.stored(lead, evaluator.objects.meshes, report)]
    mean_scale = np.cbrt(abs(np.linalg.det(evaluator.placement(lead)[:3, :3])))
    to_world = skeleton.rest * (mean_scale, mean_scale, mean_scale, 1)
    return components.moved(local, skeleton.names, to_world)


def _stored_thumbnail(lead: types.Object, report: Report) -> Thumbnail:
    reader = ImageReader(report)
    image = lead.get(THUMBNAIL_PROPERTY)
    has_thumbnail = isinstance(image, types.Image) and reader.index(image) is not None
    return Thumbnail(reader.images[0] if has_thumbnail else None)


def _with_vanishing_meshes(avatar: Avatar, hidden: list[dict[int, Array]]) -> Avatar:
    """`hidden` has what `Evaluator.hidden` gives for each clip, so each lists the same meshes."""
    if hidden:
        for index in hidden[0]:
            avatar = with_vanishing_mesh(avatar, index, [masks[index] for masks in hidden])
    return avatar


def _warn_of_dead_drivers(evaluator: Evaluator, report: Report) -> None:
    curves = [curve for block in evaluator.dependencies for curve in drivers(block)]
    scripted = [curve.data_path for curve in curves if _needs_python(curve.driver)]
    if scripted and bpy.app.autoexec_fail:
        report.warn(
            f"The drivers of {listed(scripted, 3)} need Python scripts, which were not allowed to run. "
            "If you trust the file, allow them (--run-scripts)."
        )


def _needs_python(driver: types.Driver) -> bool:
    return driver.type == "SCRIPTED" and not driver.is_simple_expression
