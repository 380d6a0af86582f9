"""Read glTF straight into an avatar. VRM's extensions are added by `formats/vrm`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...core import limits
from ...core.errors import AvaportError, DamagedFileError, require
from ...core.names import distinct
from ...core.report import Report, listed
from ...model import edits
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.components.credits import Credits
from ...model.components.first_keys import FirstKeys
from ...model.components.root_unit import RootUnit
from ...model.components.stance import Stance
from ...model.mesh import Mesh
from .channels import VISIBLE, Channel, moving_nodes, read_channels
from .characters import keep_one_character
from .clip_reading import frame_rate, read_clip, sample_times, start_seconds
from .entries import Entry
from .extras import CREDITS, notice_of
from .material_reading import Textures, read_materials
from .mesh_reading import MeshReader
from .nodes import Nodes
from .rig import Rig
from .sampling import Refiner
from .terms import TRANSFORM_PATHS
from .visibility import shown_mesh_nodes, with_keyed_visibility

_NEGLIGIBLE_SHEAR_MM = 0.05


@dataclass(frozen=True)
class Scene:
    """An avatar, and where its parts were in the file."""

    avatar: Avatar
    rig: Rig
    meshes: dict[int, Mesh]
    """By their node."""
    textures: Textures
    animations: dict[str, list[Channel]]


@contextmanager
def naming_faults(path: Path) -> Iterator[None]:
    """Turn damage and overflow inside the block into a sentence that names the file."""
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            yield
    except (DamagedFileError, FloatingPointError, np.linalg.LinAlgError) as error:
        fault = error if isinstance(error, DamagedFileError) else "its transforms are too large or too small"
        raise AvaportError(f'"{path}" cannot be read, because {fault}. Export it again.') from error


def read_scene(nodes: Nodes, report: Report, vrm_bones: set[int] | None = None, *, wanted: str | None = None) -> Scene:
    """A VRM names the nodes that must be bones, and rests as its nodes stand."""
    document = nodes.document
    is_vrm = vrm_bones is not None
    if not is_vrm:
        keep_one_character(nodes, wanted, report)
    animations = read_channels(nodes, report)
    mesh_nodes = shown_mesh_nodes(nodes, animations, report)
    _ignore_what_is_not_shown(nodes, mesh_nodes, report)
    limits.MESHES.check(len(mesh_nodes), document.quoted_path)
    if vrm_bones and not mesh_nodes:  # VRM apps play only a clip's humanoid bones, and not the nodes between them
        animations = _without_channels_of(nodes.above(vrm_bones) - vrm_bones, animations)

    bone_nodes = _wanted_bones(nodes, mesh_nodes, animations, vrm_bones or set())
    # Clips bend a skin rightly only from the pose in which it was bound. Without any, the nodes' pose is what shows.
    has_motion = any(channel.path in TRANSFORM_PATHS for channels in animations.values() for channel in channels)
    rig = Rig(nodes, bone_nodes, "Armature", in_bind_pose=has_motion and not is_vrm)
    hidden = [rig.names[node] for node in rig.hidden if node in rig.names]
    if is_vrm and hidden:
        report.warn(f"A bone at rest cannot have a scale of zero, so what {listed(hidden)} hid is shown; delete it.")
    meshes = _read_meshes(rig, mesh_nodes)
    has_bones = len(rig.skeleton) > 0
    require(
        has_bones or any(len(mesh.positions) for mesh in meshes.values()), "its scene shows no bones and no vertices"
    )
    textures = Textures(document, report)
    fps = frame_rate(animations)
    materials = read_materials(document.root, list(meshes.values()), textures, report)

    avatar = Avatar(
        name=rig.skeleton.name if has_bones else meshes[mesh_nodes[0]].name,
        skeleton=rig.skeleton,
        meshes=tuple(meshes.values()),
        materials=materials,
        images=tuple(textures.images),
        fps=fps,
    )
    clips, shear_metres = _read_clips(animations, avatar, rig, meshes)
    avatar = replace(avatar, meshes=_with_wide_sliders(avatar.meshes, clips), clips=tuple(clips))
    idle = [clip.name for clip in clips if not has_bones and not clip.shapes]
    if idle and not any(channel.path == VISIBLE for channels in animations.values() for channel in channels):
        report.warn(f"No mesh or bone moves in {listed(idle)}; the motion of cameras, lights and empties is lost.")
    shear_mm = shear_metres / avatar.mm
    if shear_mm > _NEGLIGIBLE_SHEAR_MM:
        report.warn(f"Shear from unevenly scaled nodes cannot be carried, and joints are up to {shear_mm:.1f} mm off.")
        avatar = replace(avatar, error_mm=shear_mm)
    if has_bones:
        root_scale = nodes.transforms[rig.bone_nodes[0]].scale
        avatar = avatar.with_components(RootUnit.of(root_scale, rig.root_shift()))
    if has_bones and has_motion and not is_vrm:
        as_nodes_stand, _ = read_clip("", [], rig, meshes, frames=np.zeros(1), seconds=np.zeros(1))
        avatar = avatar.with_components(Stance.of(rig.skeleton, as_nodes_stand, avatar.size))
    starts = {name: start_seconds(channels) for name, channels in animations.items()}
    avatar = avatar.with_components(FirstKeys({name: start for name, start in starts.items() if start > 0}))
    avatar = avatar.with_components(_credits(document.root.table("asset")))
    avatar = with_keyed_visibility(avatar, nodes, mesh_nodes, animations, report)
    return Scene(avatar, rig, meshes, textures, animations)


def finished(avatar: Avatar) -> Avatar:
    """Without the materials and images that no mesh has, and checked against the limits."""
    used = sorted({slot for mesh in avatar.meshes for slot in mesh.slots} - {-1})
    new_indices = np.full(len(avatar.materials) + 1, -1)  # the last is for the slot -1
    new_indices[used] = np.arange(len(used))
    avatar = edits.remap_materials(avatar, [avatar.materials[index] for index in used], new_indices)
    avatar = avatar.without_unused_images()
    avatar.check_limits()
    return avatar


def _ignore_what_is_not_shown(nodes: Nodes, mesh_nodes: list[int], report: Report) -> None:
    """So that its properties are not named as lost."""
    root = nodes.document.root
    read_nodes = set(nodes.order)
    for node, entry in enumerate(nodes.entries):
        if node not in read_nodes:
            entry.ignore()
        elif node not in nodes.in_scene or node in nodes.invisible:
            entry.ignore("skin", "weights")
    shown_meshes = {nodes.entries[node].index("mesh", "meshes") for node in mesh_nodes}
    for index, mesh in enumerate(root.rows("meshes")):
        if index not in shown_meshes:
            mesh.ignore()
    for skin in nodes.skins:
        skin.ignore("inverseBindMatrices")  # they are read only where they are needed
    if root.count("scenes") > 1:
        report.warn(f'"{nodes.document.path.name}" has several scenes; only the one that a viewer opens was read.')


def _without_channels_of(nodes: set[int], animations: dict[str, list[Channel]]) -> dict[str, list[Channel]]:
    remaining = {}
    for name, channels in animations.items():
        kept = [channel for channel in channels if channel.node not in nodes]
        if kept:
            remaining[name] = kept
    return remaining


def _wanted_bones(
    nodes: Nodes, mesh_nodes: list[int], animations: dict[str, list[Channel]], vrm_bones: set[int]
) -> set[int]:
    """The skins' joints, a VRM's bones, and the moving nodes that carry any of those or a mesh without a skin."""
    skins = {nodes.skin_of(node) for node in mesh_nodes}
    with_a_mesh = {nodes.skin_of(node) for node in range(len(nodes.entries))}
    read_nodes = set(nodes.order)
    for index, joints in enumerate(nodes.joints):
        is_bare = not mesh_nodes or index not in with_a_mesh  # a skeleton alone, or one with rigid parts
        if is_bare and read_nodes.issuperset(joints):
            skins.add(index)
    wanted = set(vrm_bones)
    for skin in skins:
        if skin is not None:
            wanted.update(nodes.joints[skin])
    rigid_meshes = [node for node in mesh_nodes if "skin" not in nodes.entries[node]]
    carrying = nodes.above([*wanted, *rigid_meshes])
    moving = moving_nodes(nodes, animations)
    if carrying:
        return wanted | (moving & carrying)
    if moving:  # the file holds nothing but motion
        return set(nodes.below(moving))
    return _plain_trees(nodes)


def _plain_trees(nodes: Nodes) -> set[int]:
    """The nodes of the trees that branch or go on, and hold nothing: a skeleton that no skin names."""
    holders = [node for node in nodes.order if {"mesh", "camera", "extensions"} & set(nodes.entries[node])]
    holding = nodes.above(holders)
    roots = [node for node in nodes.order if nodes.parents[node] < 0]
    return set(nodes.below(root for root in roots if nodes.children[root] and root not in holding))


def _read_meshes(rig: Rig, mesh_nodes: list[int]) -> dict[int, Mesh]:
    """By their node."""
    names = []
    for index, node in enumerate(mesh_nodes):
        entry = rig.nodes.entries[node]
        names.append(entry.name() or entry.target("mesh", "meshes").name() or f"Mesh_{index}")
    reader = MeshReader(rig)
    return {node: reader.read(node, name) for node, name in zip(mesh_nodes, distinct(names), strict=True)}


def _read_clips(
    animations: dict[str, list[Channel]], avatar: Avatar, rig: Rig, meshes: dict[int, Mesh]
) -> tuple[list[Clip], float]:
    """Also the most that a joint is off in any of them, in metres, because shear was dropped."""
    owner = rig.nodes.document.quoted_path
    if not animations:
        return [], 0.0
    refiner = Refiner(avatar, rig, meshes)
    clips = []
    worst_error = 0.0
    frames = 0
    for name, channels in animations.items():
        samples = refiner.refined(channels, *sample_times(channels, avatar.fps))
        clip, error = read_clip(name, channels, rig, meshes, *samples)
        frames += len(clip.frames)
        limits.FRAMES.check(frames, owner)
        limits.POSES.check(frames * len(rig.skeleton), owner)
        clips.append(clip)
        worst_error = max(worst_error, error)
    return clips, worst_error


def _with_wide_sliders(meshes: Iterable[Mesh], clips: list[Clip]) -> tuple[Mesh, ...]:
    """glTF's morph weights have no bounds, and Blender holds each key within its slider."""
    extremes: dict[tuple[str, str], list[float]] = {}
    for clip in clips:
        for track in clip.shapes:
            reached = extremes.setdefault((track.mesh, track.key), [])
            reached += [float(track.values.min()), float(track.values.max())]
    widened = []
    for mesh in meshes:
        keys = []
        for key in mesh.shape_keys:
            values = [*key.slider, *extremes.get((mesh.name, key.name), ())]
            keys.append(replace(key, slider=(min(values), max(values))))
        widened.append(replace(mesh, shape_keys=tuple(keys)))
    return tuple(widened)


def _credits(asset: Entry) -> Credits:
    """Term by term where Avaport has written them, so that a licence is not loosened on its way through.

    If the copyright notice does not agree with those terms, someone has edited it, and it counts.
    """
    notice = asset.text("copyright")
    extras = asset.values.get("extras")
    written = extras.get(CREDITS) if isinstance(extras, dict) else None
    if isinstance(written, dict) and all(isinstance(text, str) for text in written.values()):
        table = asset.table("extras", CREDITS)
        terms = {term: table.text(term) for term in written if term.isprintable()}
        if notice == notice_of(terms):
            return Credits(terms)
    return Credits({"copyright": notice} if notice else {})
