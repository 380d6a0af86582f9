"""Read the avatar of the open scene, and leave the scene as it was."""

import json
from dataclasses import replace
from typing import Any

import bpy

from ..formats import sidecar
from ..model import deformation
from ..model.avatar import Avatar, Change
from ..model.characteristics import Characteristics
from ..model.errors import AvaportError
from ..model.material import Material
from ..model.mesh import Mesh
from ..model.report import Report, listed
from ..model.settings import Settings
from ..model.steps import Status, Steps, offload
from ..model.welding import weld
from .audit import audit, causes
from .bake_material import bake_material, with_bake_uvs
from .cast import Cast, drivers
from .images import ImageShelf
from .read_bones import read_bones, unique_name
from .read_clips import record_takes
from .read_material import BEYOND_BAKING, read_material
from .read_mesh import read_mesh
from .rigging import Rigging, rig_recordings
from .stage import Stage, editable_scene
from .takes import Take, find_takes
from .uncarried import warn_of_uncarried

CREDITS_PROPERTY = "avaport_credits"
SIDECAR_PROPERTY = "avaport_sidecar"
_SHARE_FOR_BAKING = 0.3


def read_avatar(cast: Cast, settings: Settings, report: Report) -> Steps[Avatar]:
    for warning in cast.warnings:
        report.warn(warning)
    with editable_scene() as loan:
        takes = find_takes(cast, bpy.context.scene, report, nla=settings.nla)
        warn_of_uncarried(cast, takes, bpy.context.scene, report)
        stage = Stage(cast, takes, loan)
        found, takes = len(takes), chosen_takes(takes, settings.clips)
        stage.rest()
        _warn_of_dead_drivers(stage, report)
        rig = read_bones(stage)
        sources: list[Any] = []
        meshes: list[Mesh] = []
        for thing in cast.meshes:
            yield Status("Reading the meshes", len(meshes) / len(cast.meshes))
            mesh = yield from read_mesh(stage, thing, rig, sources, settings.protect, report)
            meshes.append(replace(mesh, name=unique_name(mesh.name, [other.name for other in meshes])))
        if not len(rig.skeleton) and not any(len(mesh.positions) for mesh in meshes):
            raise AvaportError(f'"{cast.lead.name}" has no bones and no vertices; choose another object.')
        if settings.protect and all(mesh.protection is None for mesh in meshes):
            raise AvaportError(f'No mesh has a vertex group named "{settings.protect}"; check the name to protect.')
        shelf = ImageShelf(report)
        materials, meshes = yield from _read_materials(stage, sources, meshes, shelf, settings, report)
        avatar = Avatar(cast.lead.name, rig.skeleton, tuple(meshes), materials, tuple(shelf.images), fps=stage.fps)
        avatar.check_limits()
        recordings = yield from record_takes(stage, takes, rig, meshes)
        stage.rest()
        rigging = rig_recordings(stage, rig, meshes, recordings, avatar.mm, report)
        avatar = replace(avatar, skeleton=rigging.skeleton, meshes=tuple(rigging.meshes), clips=tuple(rigging.clips))
        avatar, gap_mm = yield from _close_gaps(stage, takes, avatar, rigging, settings, report)
    welded = yield from offload("Welding", lambda _: tuple(map(weld, avatar.meshes)))
    characteristics = stored_characteristics(cast.lead)
    return replace(
        avatar.without_unused_images(),
        name=characteristics.name or avatar.name,
        meshes=welded,
        credits=json.loads(cast.lead.get(CREDITS_PROPERTY, "{}")),
        characteristics=characteristics,
        changes=(Change("clips", found, len(takes)),) if len(takes) < found else (),
        error_mm=gap_mm,
    )


def stored_characteristics(lead: Any) -> Characteristics:
    text = lead.get(SIDECAR_PROPERTY)
    return sidecar.decode(text.encode(), f'the description of "{lead.name}"') if text else Characteristics()


def chosen_takes(takes: list[Take], names: tuple[str, ...] | None) -> list[Take]:
    if names is None:
        return takes
    if unknown := [name for name in names if name not in {take.name for take in takes}]:
        known = listed((take.name for take in takes), 12) or "none"
        raise AvaportError(f"The avatar has no clip named {listed(unknown)}; it has {known}.")
    return [take for take in takes if take.name in names]


def _read_materials(
    stage: Stage, sources: list[Any], meshes: list[Mesh], shelf: ImageShelf, settings: Settings, report: Report
) -> Steps[tuple[tuple[Material, ...], list[Mesh]]]:
    readings = [read_material(source, shelf) for source in sources]
    materials = [material for material, _ in readings]
    shown = {mesh.slots[slot] for mesh in meshes for slot in set(mesh.face_slots.tolist())}
    awkward = {index: unknown for index, (_, unknown) in enumerate(readings) if unknown and index in shown}
    if shelf.missing:
        report.warn(f"These images are missing and were left out: {listed(shelf.missing)}. Find or pack them.")
    if awkward and settings.bake_materials:
        meshes = with_bake_uvs(meshes, set(awkward))
        for index, unknown in awkward.items():
            source = sources[index]
            materials[index] = yield from bake_material(stage, source, index, materials[index], meshes, shelf, report)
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
    stage: Stage, takes: list[Take], avatar: Avatar, rigging: Rigging, settings: Settings, report: Report
) -> Steps[tuple[Avatar, float]]:
    """Measure each mesh against the viewport, bake the difference if asked, and warn of what is left."""
    gaps = yield from audit(stage, takes, avatar, rigging, keep=settings.bake_deformation)
    for index, gap in gaps.items():
        remedy = "Bake Deformation (--bake-deformation) carries it."
        if settings.bake_deformation:
            remedy = "Baking could not carry all of it; apply or remove the cause."
            goal = _SHARE_FOR_BAKING * settings.tolerance
            if gap.remainders is not None and gap.mm > goal:
                arguments = avatar, index, gap.remainders, goal
                avatar, gap.mm = yield from offload("Baking", lambda _: deformation.carry(*arguments))  # noqa: B023
        if gap.mm > settings.tolerance / 2:
            why = " and ".join(causes(stage.cast.meshes[index], rigging)) or "something other than plain skinning"
            name = avatar.meshes[index].name
            report.warn(f'"{name}" is up to {gap.mm:.1f} mm from the viewport, because of {why}. {remedy}')
    if rigging.shear_mm > settings.tolerance / 2:
        report.warn(
            f"Shear in the bones {listed(rigging.sheared)} cannot be carried, and their joints are up to "
            f"{rigging.shear_mm:.1f} mm off. Scale their parents evenly, or turn off Inherit Scale."
        )
    return avatar, max([rigging.shear_mm if rigging.sheared else 0.0, *(gap.mm for gap in gaps.values())])


def _warn_of_dead_drivers(stage: Stage, report: Report) -> None:
    curves = [curve for block in stage.crew for curve in drivers(block)]
    scripted = [c.data_path for c in curves if c.driver.type == "SCRIPTED" and not c.driver.is_simple_expression]
    if scripted and bpy.app.autoexec_fail:
        report.warn(
            f"The drivers of {listed(scripted, 3)} need Python scripts, which were not allowed to run. "
            "If you trust the file, allow them (--run-scripts)."
        )
