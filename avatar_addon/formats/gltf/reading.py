"""Read glTF straight into an avatar. VRM's extensions are added by `formats/vrm`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...core import limits
from ...core.errors import AvaportError, DamagedFileError, require
from ...core.names import distinct
from ...core.report import Report, listed
from ...geometry.arrays import components
from ...model import edits
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.components.credits import Credits
from ...model.components.root_unit import RootUnit
from ...model.material import Material
from ...model.mesh import Mesh, ShapeKey
from . import clip_reading
from .clip_reading import Channel
from .entries import Entry
from .extras import CREDITS, notice_of
from .material_reading import Textures, read_material
from .mesh_reading import MeshReader
from .nodes import Nodes, Rig

_UNDERSTOOD = ("VRM", "KHR_materials_", "KHR_texture_", "EXT_texture_", "KHR_lights_", "KHR_animation_pointer")
_CODINGS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression", "KHR_mesh_quantization"}
_NOT_CARRIED = {"KHR_materials_variants": "material variants", "EXT_mesh_gpu_instancing": "instances"}
_SHEAR_MM = 0.05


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
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            yield
    except (DamagedFileError, FloatingPointError, np.linalg.LinAlgError) as error:
        fault = error if isinstance(error, DamagedFileError) else "its transforms are too large or too small"
        raise AvaportError(f'"{path}" cannot be read, because {fault}. Export it again.') from error


def read_scene(nodes: Nodes, report: Report, bones: set[int] | None = None) -> Scene:
    """A VRM names the nodes that must be `bones`, and rests as its nodes stand."""
    document, root = nodes.document, nodes.document.root
    for name in root.texts("extensionsRequired"):
        require(
            name in _CODINGS or name in _NOT_CARRIED or name.startswith(_UNDERSTOOD),
            f"it needs the extension {name[:60]}",
        )
    if lost := [words for name, words in _NOT_CARRIED.items() if name in root.texts("extensionsUsed")]:
        report.warn(f'These parts of "{document.path.name}" are not carried: {", ".join(lost)}.')
    if bones is None:
        _keep_one_character(nodes, report)
    animations = clip_reading.read_channels(nodes, report, spherical=bones is not None)
    shown = [node for node in nodes.order if nodes.entries[node].index("mesh", "meshes") is not None]
    limits.MESHES.check(len(shown), f'"{document.path}"')
    if bones and not shown:  # VRM apps play only a clip's humanoid bones, and not the nodes between them
        between = nodes.above(bones) - bones
        played = {name: [c for c in channels if c.node not in between] for name, channels in animations.items()}
        animations = {name: channels for name, channels in played.items() if channels}
    skins = {nodes.entries[node].index("skin", "skins") for node in shown} if shown else range(len(nodes.skins))
    wanted = {joint for skin in skins if skin is not None for joint in nodes.joints[skin]} | (bones or set())
    carrying = nodes.above([*wanted, *(node for node in shown if "skin" not in nodes.entries[node])])
    moving = clip_reading.moving_nodes(nodes, animations)
    wanted |= moving & carrying if carrying or bones else set(nodes.below(moving))
    rig = Rig(nodes, wanted, "Armature", in_bind_pose=bones is None)
    if bones is not None and (hidden := [rig.names[node] for node in rig.hidden if node in rig.names]):
        report.warn(f"A bone at rest cannot have a scale of zero, so what {listed(hidden)} hid is shown; delete it.")
    stated = (nodes.entries[n].text("name") or nodes.entries[n].target("mesh", "meshes").text("name") for n in shown)
    names, reader = distinct([name[:200] or f"Mesh_{index}" for index, name in enumerate(stated)]), MeshReader(rig)
    meshes = {node: reader.read(node, name) for node, name in zip(shown, names, strict=True)}
    require(
        len(rig.skeleton) or any(len(mesh.positions) for mesh in meshes.values()), "it has no bones and no vertices"
    )
    textures, fps = Textures(document, report), clip_reading.frame_rate(animations)
    materials = _materials(root, list(meshes.values()), textures, report)
    clips, gaps, frames = list[Clip](), [0.0], 0
    for name, channels in animations.items():
        clip, gap = clip_reading.read_clip(name, channels, rig, meshes, fps)
        frames = limits.FRAMES.check(frames + len(clip.frames), f'"{document.path}"')
        limits.POSES.check(frames * len(rig.skeleton), f'"{document.path}"')
        clips.append(clip)
        gaps.append(gap)
    name = rig.skeleton.name if len(rig.skeleton) else names[0]
    avatar = Avatar(
        name, rig.skeleton, _with_wide_sliders(meshes, clips), materials, tuple(textures.images), tuple(clips), fps
    )
    if (error := max(gaps) / avatar.mm) > _SHEAR_MM:
        report.warn(f"Shear from unevenly scaled nodes cannot be carried, and joints are up to {error:.1f} mm off.")
        avatar = replace(avatar, error_mm=error)
    if len(rig.skeleton):
        avatar = avatar.with_components(RootUnit.of(nodes.stored[rig.bone_nodes[0]][2], rig.root_shift()))
    return Scene(avatar.with_components(_credits(root.table("asset"))), rig, meshes, textures, animations)


def _credits(asset: Entry) -> Credits:
    """Term by term where Avaport has written them, so that a licence is not loosened on its way through."""
    notice, extras = asset.text("copyright"), asset.values.get("extras")
    terms = extras.get(CREDITS) if isinstance(extras, dict) else None
    if isinstance(terms, dict) and all(isinstance(text, str) for text in terms.values()):
        stated = asset.table("extras").table(CREDITS)
        if notice == notice_of(terms := {term: stated.text(term) for term in terms if term.isprintable()}):
            return Credits(terms)
    return Credits({"copyright": notice} if notice else {})


def finished(avatar: Avatar) -> Avatar:
    """Without the materials and images that no mesh has."""
    used = sorted({slot for mesh in avatar.meshes for slot in mesh.slots} - {-1})
    numbers = np.full(len(avatar.materials) + 1, -1)
    numbers[used] = np.arange(len(used))
    avatar = edits.remap_materials(avatar, [avatar.materials[index] for index in used], numbers).without_unused_images()
    avatar.check_limits()
    return avatar


def _keep_one_character(nodes: Nodes, report: Report) -> None:
    """Skins that share no joint, and do not hang from one another, are different characters."""
    skinned = {n: skin for n in nodes.order if (skin := nodes.entries[n].index("skin", "skins")) is not None}
    joints, groups = (
        {joint for skin in set(skinned.values()) for joint in nodes.joints[skin]},
        np.arange(len(nodes.entries)),
    )
    for node in nodes.order:
        parent = nodes.parents[node]
        groups[node] = groups[parent] if parent >= 0 and groups[parent] in joints else node
    pairs = [(groups[nodes.joints[s][0]], groups[j]) for s in set(skinned.values()) for j in nodes.joints[s]]
    groups = components(len(groups), *np.array(pairs, np.int64).reshape(-1, 2).T)[groups]
    weights, leads = Counter[int](), {}
    for node, skin in (each for each in skinned.items() if nodes.joints[each[1]] and "mesh" in nodes.entries[each[0]]):
        groups[node] = group = groups[top := nodes.joints[skin][0]]
        attributes = (p.table("attributes") for p in nodes.entries[node].target("mesh", "meshes").rows("primitives"))
        weights[group] += sum(
            each.target("POSITION", "accessors").size("count") for each in attributes if "POSITION" in each
        )
        leads[group] = nodes.name(next((n for n in nodes.order if n not in joints and top in nodes.children[n]), top))
    if len(weights) > 1:
        (chosen, _), *others = weights.most_common()
        names = listed(leads[group] for group, _ in others)
        report.warn(f'"{leads[chosen]}" was taken as the avatar, and not {names}; choose with --object.')
        nodes.order = [node for node in nodes.order if groups[node] == chosen or groups[node] not in weights]


def _materials(root: Entry, meshes: list[Mesh], textures: Textures, report: Report) -> tuple[Material, ...]:
    """In the file's order, and last the one for faces that have only vertex colours."""
    limits.MESHES.check(root.count("materials"), "The list of materials")
    entries, used = root.rows("materials"), {slot for mesh in meshes for slot in mesh.slots}
    names = distinct(
        [*(entry.text("name")[:200] or f"Material_{index}" for index, entry in enumerate(entries)), "Colours"]
    )
    materials = [
        read_material(entry, names[index], textures, report) if index in used else Material(names[index])
        for index, entry in enumerate(entries)
    ] + [Material(names[-1], roughness=1.0)]
    for mesh in (mesh for mesh in meshes if mesh.colours):
        owners, colours = mesh.face_materials[mesh.polygons.faces], next(iter(mesh.colours.values()))
        for index in set(owners[(colours[:, :3] < 1).any(axis=1)].tolist()) - {-1}:
            materials[index] = replace(materials[index], vertex_colour="")
        for index in set(owners[colours[:, 3] < 1].tolist()) - {-1}:
            if materials[index].alpha_mode != "opaque":
                materials[index] = replace(materials[index], vertex_alpha="")
    return tuple(materials)


def _with_wide_sliders(meshes: dict[int, Mesh], clips: list[Clip]) -> tuple[Mesh, ...]:
    """glTF's morph weights have no bounds, and Blender holds each key within its slider."""
    ends: dict[tuple[str, str], list[float]] = {}
    for track in (track for clip in clips for track in clip.shapes):
        ends.setdefault((track.mesh, track.key), []).extend([float(track.values.min()), float(track.values.max())])

    def widened(mesh: Mesh, key: ShapeKey) -> ShapeKey:
        values = [*key.slider, *ends.get((mesh.name, key.name), ())]
        return replace(key, slider=(min(values), max(values)))

    return tuple(
        replace(mesh, shape_keys=tuple(widened(mesh, key) for key in mesh.shape_keys)) for mesh in meshes.values()
    )
