"""Carry an avatar to a world, or a sidecar's look onto a world's own avatar."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...adapt.joining import join_meshes
from ...core.errors import AvaportError, SettingsError
from ...core.names import distinct
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Status, Steps, offload
from ...formats.mpegv import sidecar
from ...model import edits
from ...model.avatar import Avatar
from ...model.mesh import Mesh
from ...teleport.look import features, personalising
from ...teleport.worlds import carrying, definitions
from ..pipeline import sidecars
from ..pipeline.sidecars import read_sidecar
from ..pipeline.sources import open_humanoid
from ..pipeline.targets import check_target, deliver


def teleport(
    report: Report,
    settings: Settings,
    source: Path,
    target: Path,
    world: str | None = None,
    onto: Path | None = None,
    bone_map: Path | None = None,
    proportions: bool = False,
) -> Steps[None]:
    """`bone_map` is for the avatar that is changed: the source, or the template."""
    if (world is None) == (onto is None):
        raise SettingsError("Give either a world to go to, or a template to put the look onto.")
    is_sidecar = sidecar.is_named_as_one(source)
    if onto:
        beside = source if is_sidecar else sidecars.find_beside(source)
        if not beside:
            raise AvaportError(f'"{source}" is no sidecar and has none; give the {sidecar.SUFFIX} file of an export.')
        destination = check_target(target, [source, beside, onto], settings)
        read_sidecar(beside)  # its faults are told before the template is opened
        avatar = yield from with_look(
            (yield from open_humanoid(onto, settings, report, bone_map)), beside, report, proportions
        )
    else:
        if is_sidecar:
            raise SettingsError(f'"{source}" holds only a look; put it on a template with --onto, or give the avatar.')
        destination = check_target(target, [source], settings)
        definitions.load(world or "")
        avatar = yield from open_humanoid(source, settings, report, bone_map)
        report.source_bytes = source.stat().st_size
        avatar, settings = yield from to_world(avatar, world or "", settings, report)
    yield from deliver(avatar, destination, settings, report, discard_scene=True)


def to_world(avatar: Avatar, world: str, settings: Settings, report: Report) -> Steps[tuple[Avatar, Settings]]:
    """`world` is a name or a path. The settings get its budget, unless they have a profile, and pin its bones."""
    rules, clips = definitions.load(world), [clip.name for clip in avatar.clips]
    # Blender's FBX importer adds these.
    additions = re.compile(rf"^({re.escape(avatar.skeleton.name)}\|)+(?=.)|(?<=.)\|BaseLayer$")
    avatar = edits.rename_clips(
        avatar, dict(zip(clips, distinct([additions.sub("", name) for name in clips]), strict=True))
    )
    carried, renamed = yield from offload("Teleporting", partial(carrying.carry, avatar, rules, settings.pin, report))
    carried = _with_face_mesh(carried, rules, report) if rules.face_mesh and carried.meshes else carried
    needed = rules.needed_bones + [bone.name for bone in rules.extra_bones if bone.name in carried.skeleton.names]
    pin = tuple(dict.fromkeys([*(renamed.get(name, name) for name in settings.pin), *needed]))
    return carried, replace(settings, profile=settings.profile or rules.profile, pin=pin)


def _with_face_mesh(avatar: Avatar, world: definitions.World, report: Report) -> Avatar:
    """The world moves the face keys of one mesh only."""

    def face_keys(mesh: Mesh) -> int:
        return sum(key.name in world.face.values() for key in mesh.shape_keys)

    if sum(face_keys(mesh) > 0 for mesh in avatar.meshes) > 1:
        avatar = join_meshes(avatar, report)
    face = max(avatar.meshes, key=lambda mesh: (face_keys(mesh), mesh.name == world.face_mesh, mesh.triangle_count))
    others = [mesh.name for mesh in avatar.meshes if mesh is not face]
    names = {face.name: world.face_mesh} | dict(zip(others, distinct(others, [world.face_mesh]), strict=True))
    return edits.remap_meshes(avatar, [replace(mesh, name=names[mesh.name]) for mesh in avatar.meshes], names)


def with_look(template: Avatar, sidecar_path: Path, report: Report, proportions: bool = False) -> Steps[Avatar]:
    fitting = personalising.Fitting.begin(template, read_sidecar(sidecar_path))
    if not fitting.waiting:
        raise AvaportError(f'"{sidecar_path}" describes no look; give a sidecar with an Appearance section.')
    yield Status("Recolouring")
    personalising.take_colours(fitting)
    personalising.take_keys(fitting)
    yield from offload("Reshaping", lambda _: personalising.take_proportions(fitting, keeps_style=not proportions))
    avatar = personalising.finish(fitting)
    report.findings |= {
        title: rows for title, rows in (("Taken", fitting.taken), ("Not taken", fitting.refused)) if rows
    }
    if lacking := [name for name in fitting.refused if name not in features.SCALES]:  # few templates have sliders
        report.warn(f'"{template.name}" could not take {", ".join(lacking)}; the report says why.')
    return avatar
