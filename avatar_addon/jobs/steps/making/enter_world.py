"""Give an avatar a world's bone names, hierarchy, rest pose and face keys."""

import re
from dataclasses import dataclass, replace

from ....animation.cycles import cycles_of
from ....core.names import distinct
from ....core.options import Settings
from ....core.report import Change, Report
from ....core.steps import Progress, Steps
from ....formats.second_life.fitting import as_viewer_has_it
from ....model import edits
from ....model.avatar import Avatar
from ....model.mesh import Mesh
from ....teleport.worlds import carrying, definitions
from ....teleport.worlds.definitions import World
from ..adapting.join_meshes import JoinMeshes
from ..adapting.limit_influences import LimitInfluences
from ..runner import run_step, run_steps
from ..step import Outcome, Step


@dataclass(frozen=True)
class EnterWorld(Step):
    world: World
    pin: tuple[str, ...] = ()
    """These bones are kept, whatever the world allows."""

    label = "Teleporting"
    options = ("pin",)

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        carried = carrying.carry(_with_plain_clip_names(avatar), self.world, self.pin, report, progress)
        change = Change(
            "teleport", len(avatar.skeleton), len(carried.avatar.skeleton), round(carried.error_mm, 3), is_intended=True
        )
        result = as_viewer_has_it(carried.avatar) if self.world.files.second_life_skin else carried.avatar
        if self.world.files.godot_hints:
            result = _with_loops_marked(result)
        return Outcome(result, change, carried.new_names)


def go_to_world(avatar: Avatar, name: str, settings: Settings, report: Report) -> Steps[tuple[Avatar, Settings]]:
    """`name` is a world's, or a path. The settings get its budget, unless they have a profile, and pin its bones."""
    world = definitions.load(name)
    entered = yield from run_step(avatar, report, EnterWorld(world, settings.pin))
    avatar = entered.avatar
    if world.influences:
        avatar = yield from run_steps(avatar, report, LimitInfluences(world.influences))
    if world.face_mesh and avatar.meshes:  # the world moves the face keys of one mesh only
        if sum(_face_key_count(mesh, world) > 0 for mesh in avatar.meshes) > 1:
            avatar = yield from run_steps(avatar, report, JoinMeshes())
        avatar = _with_face_mesh_named(avatar, world)

    pinned = [entered.new_bone_names.get(bone, bone) for bone in settings.pin]
    extra = [bone.name for bone in world.extra_bones if bone.name in avatar.skeleton.names]
    pin = tuple(dict.fromkeys([*pinned, *world.needed_bones, *extra]))
    return avatar, replace(settings, profile=settings.profile or world.profile, pin=pin)


def _with_plain_clip_names(avatar: Avatar) -> Avatar:
    """Blender's FBX importer puts the armature's name before each, and the layer's after it."""
    additions = re.compile(rf"^({re.escape(avatar.skeleton.name)}\|)+(?=.)|(?<=.)\|BaseLayer$")
    names = [clip.name for clip in avatar.clips]
    plain_names = distinct([additions.sub("", name) for name in names])
    return edits.rename_clips(avatar, dict(zip(names, plain_names, strict=True)))


def _with_loops_marked(avatar: Avatar) -> Avatar:
    """Godot's importers repeat a clip whose name ends so, and its editor takes the ending off again."""
    unmarked = [name for name in cycles_of(avatar) if not name.lower().endswith(("loop", "cycle"))]
    names = [clip.name for clip in avatar.clips]
    marked = distinct([f"{name}-loop" if name in unmarked else name for name in names])
    return edits.rename_clips(avatar, dict(zip(names, marked, strict=True)))


def _face_key_count(mesh: Mesh, world: World) -> int:
    return sum(key.name in {*world.face.values(), *world.dance_keys} for key in mesh.shape_keys)


def _with_face_mesh_named(avatar: Avatar, world: World) -> Avatar:
    def likeness_to_a_face(mesh: Mesh) -> tuple[int, bool, int]:
        return _face_key_count(mesh, world), mesh.name == world.face_mesh, mesh.triangle_count

    face = max(avatar.meshes, key=likeness_to_a_face)
    others = [mesh.name for mesh in avatar.meshes if mesh is not face]
    names = dict(zip(others, distinct(others, [world.face_mesh]), strict=True))
    names[face.name] = world.face_mesh
    return edits.remap_meshes(avatar, [replace(mesh, name=names[mesh.name]) for mesh in avatar.meshes], names)
