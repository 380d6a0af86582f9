"""Read a COLLADA file as an avatar, at rest in the pose in which its skin was bound."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core import limits
from ...core.errors import AvaportError, DamagedFileError, require
from ...core.names import distinct
from ...core.report import Report
from ...geometry.arrays import Array
from ...model import edits
from ...model.avatar import Avatar
from ...model.clip import Clip, ShapeTrack, without_noise
from ...model.components.credits import Credits
from ...model.material import Material
from ...model.mesh import Mesh, Skin
from ...model.posing import bases_for, blended
from ...model.welding import with_sound_faces
from ..gltf.clip_reading import usual_rate
from ..units import with_unit_by_size
from ..xml_text import Element
from . import animations, meshes
from .animations import Take
from .document import Document, numbers
from .materials import Materials, path_of
from .rig import Instance, read_instance, rig_of, world_matrices

_ON_FRAME = 0.02
"""In frames. Times are rounded in the file, so a key that is this near to a whole frame is on it."""
_SPARSE_GAP = 1.01
"""In frames. If keys are mostly further apart, whole frames are sampled too, to follow the curves between them."""
_CREDIT_TERMS = ("author", "copyright")
_NOBODY = ("", "Blender User")


def read(path: Path, report: Report) -> Avatar:
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            document = Document(path)
            avatar = _Reader(document, report).avatar()
            return avatar if document.metres_per_unit != 1 else with_unit_by_size(avatar)
    except (DamagedFileError, FloatingPointError, LookupError, ValueError) as error:
        fault = error if isinstance(error, DamagedFileError) else f"its parts do not fit together ({error})"
        raise AvaportError(f'"{path}" cannot be read as COLLADA, because {fault}. Export it again.') from error


def references(path: Path) -> list[Path]:
    """The image files that a document names, as far as they are found."""
    found = (path_of(image, path) for image in Document(path).root.iter("image"))
    return [image_path for image_path in found if image_path]


class _Reader:
    def __init__(self, document: Document, report: Report) -> None:
        self._document = document
        self._nodes = document.nodes()
        self._materials = Materials(document, report)
        self._channels = animations.channels_of(document)
        stored = world_matrices(document, self._nodes, {}, 1)[0]
        shown = self._instance_elements()
        limits.MESHES.check(len(shown), f'"{document.path}"')
        self._morphs = {document.target(morph.get("source")): morph for morph in document.root.iter("morph")}
        """By their geometry. Blender writes a morph beside the skin, where no instance leads to it."""
        self._instances = [read_instance(document, self._nodes, node, element) for node, element in shown]
        self._rig = rig_of(document, self._nodes, stored, self._instances, self._channels)
        self._meshes_by_weights: dict[Element, list[Mesh]] = {}
        """For the source of a morph's weights, the meshes that have its keys."""

    def _instance_elements(self) -> list[tuple[int, Element]]:
        """Each with its node."""
        found = []
        for index, node in enumerate(self._nodes):
            for child in node.element:
                if child.tag in {"instance_geometry", "instance_controller"}:
                    found.append((index, child))
        return found

    def avatar(self) -> Avatar:
        rig = self._rig
        instances = [each for each in self._instances if each.geometry.find("mesh") is not None]
        mesh_names = distinct([self._nodes[each.node].name for each in instances])
        parts = tuple(self._read_mesh(instance, name) for instance, name in zip(instances, mesh_names, strict=True))
        require(parts or rig.bones, "it has no meshes and no joints")
        name = rig.skeleton.name if rig.bones else mesh_names[0]

        takes = animations.takes_of(self._document, self._channels, f"{name}Action")
        fps = usual_rate([take.times for take in takes])
        clip_names = distinct([take.name for take in takes])
        clips = tuple(self._clip(clip_name, take, fps) for clip_name, take in zip(clip_names, takes, strict=True))

        materials = _with_distinct_names(list(self._materials.materials.values()))
        images = tuple(self._materials.images.values())
        avatar = Avatar(name, rig.skeleton, parts, materials, images, clips, fps)
        avatar.check_limits()
        return avatar.with_components(_credits(self._document))

    def _read_mesh(self, instance: Instance, name: str) -> Mesh:
        """In the world, at rest."""
        document = self._document
        mesh, symbols = meshes.read_mesh(document, instance.geometry, name)
        morph = self._morphs.get(instance.geometry)
        if morph is not None:
            mesh = meshes.with_morph(document, mesh, morph)
            weights_source = document.inputs(morph.find("targets"))["MORPH_WEIGHT"]
            self._meshes_by_weights.setdefault(weights_source, []).append(mesh)
        slots = self._slots(instance, symbols)
        if instance.skin is not None and instance.inverse_binds:
            skin, to_world = self._skinned(instance.skin, instance.inverse_binds, len(mesh.positions))
        else:
            skin, to_world = self._rigid(instance.node, len(mesh.positions))
        return with_sound_faces(edits.moved_mesh(replace(mesh, slots=slots, skin=skin), to_world))

    def _slots(self, instance: Instance, symbols: list[str]) -> tuple[int, ...]:
        """The avatar's material for each symbol; -1 for one that the instance does not bind."""
        targets = {each.get("symbol"): each.get("target", "") for each in instance.element.iter("instance_material")}
        # Faces that name no material take one that is bound and that no other faces name.
        spare = [target for symbol, target in targets.items() if symbol not in symbols]
        if spare:
            targets.setdefault("", spare[0])
        slots = []
        for symbol in symbols:
            material = self._document.by_id.get(targets.get(symbol, "").removeprefix("#"))
            slots.append(-1 if material is None else self._materials.index_of(material))
        return tuple(slots)

    def _rigid(self, node: int, vertex_count: int) -> tuple[Skin, Array]:
        """The weights of a mesh that only follows its node, and (V, 3, 4) from its own space to the world."""
        bone = self._rig.bone_of_node[node]
        weight = 1.0 if bone >= 0 else 0.0
        skin = Skin(np.full((vertex_count, 1), max(bone, 0)), np.full((vertex_count, 1), weight))
        return skin, np.broadcast_to(self._rig.rest[node, :3], (vertex_count, 3, 4))

    def _skinned(self, skin: Element, inverse_binds: list[tuple[int, Array]], vertex_count: int) -> tuple[Skin, Array]:
        """The weights of a skinned mesh, and (V, 3, 4) from its own space to the world.

        A vertex without weights is placed by the first joint.
        """
        joints = np.array([node for node, _ in inverse_binds])
        by_joint = meshes.weights_of(self._document, skin, vertex_count)
        stated = numbers(skin.find("bind_shape_matrix"))
        bind_shape = stated.reshape(4, 4) if len(stated) else np.eye(4)
        skinning = self._rig.rest[joints] @ np.array([matrix for _, matrix in inverse_binds]) @ bind_shape
        has_weights = by_joint.weights[:, :1, None] > 0
        to_world = np.where(has_weights, blended(by_joint, skinning), skinning[0, :3])
        bones = self._rig.bone_of_node[joints][by_joint.bones]
        return Skin.from_rows(bones, by_joint.weights), to_world

    def _clip(self, name: str, take: Take, fps: float) -> Clip:
        rig = self._rig
        frames, seconds = _samples(take.times, fps)
        animated, shapes = self._play(take, seconds)
        node_matrices = world_matrices(self._document, self._nodes, animated, len(frames))[:, rig.bones]
        bone_matrices = node_matrices @ np.linalg.inv(rig.rest[rig.bones]) @ rig.skeleton.rest
        first_frame = round(take.times[0] * fps)
        clip = Clip.still(name, frames + first_frame, len(rig.bones))
        if rig.bones:
            clip = clip.with_bases(bases_for(rig.skeleton, bone_matrices))
        extent = float(np.abs(bone_matrices[..., :3, 3]).max(initial=0))
        return replace(without_noise(clip, extent), shapes=tuple(shapes))

    def _play(self, take: Take, seconds: Array) -> tuple[dict[Element, Array], list[ShapeTrack]]:
        """At (F,) times: all numbers (F, N) of each transform that a channel drives, and the shape keys' tracks."""
        animated: dict[Element, Array] = {}
        shapes = []
        for channel in take.channels:
            values = channel.at(seconds)
            if channel.target.tag != "source":
                if channel.target not in animated:
                    animated[channel.target] = np.tile(numbers(channel.target), (len(seconds), 1))
                animated[channel.target][:, channel.columns] = values
            for mesh in self._meshes_by_weights.get(channel.target, ()):
                for key, weights in zip(mesh.shape_keys[channel.columns], values.T, strict=True):
                    shapes.append(ShapeTrack(mesh.name, key.name, weights))
        return animated, shapes


def _samples(times: Array, fps: float) -> tuple[Array, Array]:
    """Where to sample keys at (K,) times: the frames (F,), counted from the first key, and their seconds (F,)."""
    keys = (times - times[0]) * fps
    keys = np.where(np.abs(keys - keys.round()) < _ON_FRAME, keys.round(), keys)
    last_frame = limits.FRAMES.check(int(keys[-1]), "A clip")
    is_sparse = np.median(np.diff(keys, prepend=-1)) > _SPARSE_GAP
    frames = np.union1d(keys, np.arange(last_frame + 1.0)) if is_sparse else np.unique(keys)
    return frames, np.interp(frames, keys, times)


def _with_distinct_names(materials: list[Material]) -> tuple[Material, ...]:
    names = distinct([material.name for material in materials])
    return tuple(replace(material, name=name) for material, name in zip(materials, names, strict=True))


def _credits(document: Document) -> Credits:
    terms = {}
    for term in _CREDIT_TERMS:
        text = (document.root.findtext(f"asset/contributor/{term}") or "").strip()
        if text not in _NOBODY:
            terms[term] = text
    return Credits(terms)
