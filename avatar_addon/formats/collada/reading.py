"""Read a COLLADA file as an avatar, at rest in the pose in which its skin was bound."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core import limits
from ...core.errors import AvaportError, DamagedFileError, require
from ...core.names import distinct
from ...core.report import Report
from ...geometry import rotations
from ...geometry.arrays import Array
from ...model import edits
from ...model.avatar import Avatar
from ...model.clip import Clip, ShapeTrack, without_noise
from ...model.components.credits import Credits
from ...model.mesh import Mesh, Skin
from ...model.posing import bases_for, blended
from ...model.skeleton import Skeleton, lengths_between
from ...model.welding import with_sound_faces
from ..gltf.clip_reading import usual_rate
from ..units import with_unit_by_size
from ..xml_text import Element
from . import animations, meshes
from .animations import Channel
from .document import Document, numbers
from .materials import Materials, path_of


def read(path: Path, report: Report) -> Avatar:
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            document = Document(path)
            avatar = _Reader(document, report).avatar()
            return avatar if document.metres_a_unit != 1 else with_unit_by_size(avatar)
    except (DamagedFileError, FloatingPointError, LookupError, ValueError) as error:
        fault = error if isinstance(error, DamagedFileError) else f"its parts do not fit together ({error})"
        raise AvaportError(f'"{path}" cannot be read as COLLADA, because {fault}. Export it again.') from error


def references(path: Path) -> list[Path]:
    return list(filter(None, (path_of(image, path) for image in Document(path).root.iter("image"))))


class _Reader:
    def __init__(self, document: Document, report: Report) -> None:
        self.document, self.nodes = document, document.nodes()
        self.materials, self.channels = Materials(document, report), animations.channels_of(document)
        self.stored = self._world({}, 1)[0]
        self.shown = [
            (n, each)
            for n, node in enumerate(self.nodes)
            for each in node.element
            if each.tag in {"instance_geometry", "instance_controller"}
        ]
        limits.MESHES.check(len(self.shown), f'"{document.path}"')
        self.morphs = {document.target(each.get("source")): each for each in document.root.iter("morph")}
        self.binds = {instance: self._binds(instance) for _, instance in self.shown}
        self.bones, self.carriers = self._bones()
        self.rest = self._rest()
        self.skeleton = self._skeleton()
        self.weights: dict[Element, list[Mesh]] = {}
        """For the source of a morph's weights, the meshes that have its keys."""

    def _world(self, played: dict[Element, Array], count: int) -> Array:
        """(F, N, 4, 4)"""
        limits.POSES.check(count * len(self.nodes), f'"{self.document.path}"')
        world = np.tile(self.document.to_world, (count, len(self.nodes) + 1, 1, 1))
        for index, node in enumerate(self.nodes):
            world[:, index] = world[:, node.parent] @ node.local(played, count)
        return world[:, :-1]

    def _chain(self, instance: Element) -> tuple[Element, Element | None]:
        """Its geometry and its skin."""
        found, skin = self.document.target(instance.get("url")), None
        for _ in range(2):
            if (inner := next((child for child in found if child.tag in {"skin", "morph"}), None)) is not None:
                found, skin = self.document.target(inner.get("source")), inner if inner.tag == "skin" else skin
        return found, skin

    def _binds(self, instance: Element) -> list[tuple[int, Array]]:
        """Each joint's node, and its inverse bind matrix."""
        if (skin := self._chain(instance)[1]) is None:
            return []
        sources = self.document.inputs(skin.find("joints"))
        roots = [
            self.document.by_id.get((each.text or "").strip().removeprefix("#"))
            for each in instance.findall("skeleton")
        ]
        below, known = {each for root in roots if root is not None for each in root.iter("node")}, dict[str, int]()
        for key in ("sid", "id", "name"):
            for index, node in sorted(enumerate(self.nodes), key=lambda pair: pair[1].element not in below):
                known.setdefault(node.element.get(key, ""), index)
        names = self.document.names(sources["JOINT"])
        for name in (name for name in names if name not in known):
            raise DamagedFileError(f'its skin names the joint "{name[:60]}", which is not in its scene')
        return list(
            zip(
                (known[name] for name in names),
                self.document.rows(sources["INV_BIND_MATRIX"]).reshape(-1, 4, 4),
                strict=True,
            )
        )

    def _bones(self) -> tuple[list[int], Array]:
        """The nodes that become bones; and for each node the bone that it is or hangs from, or -1."""
        nodes, moving = (
            self.nodes,
            {channel.target.getparent() for channel in self.channels if np.ptp(channel.values, axis=0).any()},
        )
        wanted = {node for binds in self.binds.values() for node, _ in binds}
        wanted |= {index for index, node in enumerate(nodes) if node.element.get("type") == "JOINT"}
        leading = wanted | {node for node, instance in self.shown if not self.binds[instance]}
        for index in reversed(range(len(nodes))):
            leading |= {nodes[index].parent} if index in leading else set()
        bones, carriers = list[int](), np.full(len(nodes) + 1, -1)
        for index, node in enumerate(nodes):
            carriers[index] = carriers[node.parent]
            if index in wanted or (index in leading and node.element in moving):
                carriers[index] = len(bones)
                bones.append(index)
        limits.BONES.check(len(bones), f'"{self.document.path}"')
        return bones, carriers

    def _rest(self) -> Array:
        """(N, 4, 4) each node in the bind pose. That is brought to the scene's scale, where it was made at another."""
        bound = {node: np.linalg.inv(matrix) for binds in reversed(self.binds.values()) for node, matrix in binds}
        space, rest = self.document.to_world, self.stored.copy()
        if (
            bound
            and abs(
                np.linalg.det(fitted := self.stored[min(bound)] @ np.linalg.inv(bound[min(bound)]))
                / np.linalg.det(space)
                - 1
            )
            > 0.05
        ):
            space = fitted
        for index, node in enumerate(self.nodes):
            if index in bound:
                rest[index] = space @ bound[index]
            elif node.parent >= 0:
                rest[index] = rest[node.parent] @ node.local({})[0]
        return rest

    def _skeleton(self) -> Skeleton:
        if not self.bones:
            return Skeleton()
        world, nodes = self.rest[self.bones], [self.nodes[index] for index in self.bones]
        axes = world[:, :3, :3] * np.where(np.linalg.det(world[:, :3, :3])[:, None, None] < 0, [-1, 1, 1], 1)
        parents, heads = self.carriers[[node.parent for node in nodes]], world[:, :3, 3]
        name = self.nodes[nodes[0].parent].name if nodes[0].parent >= 0 else "Armature"
        return Skeleton(
            name,
            tuple(distinct([node.name for node in nodes])),
            parents,
            rotations.affine(rotations.nearest_rotation(axes), heads),
            lengths_between(heads, parents),
        )

    def _mesh(self, node: int, instance: Element, name: str) -> Mesh:
        geometry, skin = self._chain(instance)
        mesh, symbols = meshes.read_mesh(self.document, geometry, name)
        if (morph := self.morphs.get(geometry)) is not None:
            mesh = meshes.with_morph(self.document, mesh, morph)
            self.weights.setdefault(self.document.inputs(morph.find("targets"))["MORPH_WEIGHT"], []).append(mesh)
        bound = {
            each.get("symbol"): self.document.by_id.get(each.get("target", "").removeprefix("#"))
            for each in instance.iter("instance_material")
        }
        slots = tuple(
            -1 if (found := bound.get(symbol)) is None else self.materials.number_of(found) for symbol in symbols
        )
        count, carrier = len(mesh.positions), self.carriers[node]
        if skin is None or not self.binds[instance]:
            matrices, own = (
                np.broadcast_to(self.rest[node, :3], (count, 3, 4)),
                Skin(np.full((count, 1), max(carrier, 0)), np.full((count, 1), float(carrier >= 0))),
            )
        else:
            joints, own = (
                np.array([joint for joint, _ in self.binds[instance]]),
                meshes.weights_of(self.document, skin, count),
            )
            shape = stated.reshape(4, 4) if len(stated := numbers(skin.find("bind_shape_matrix"))) else np.eye(4)
            placed = self.rest[joints] @ np.array([matrix for _, matrix in self.binds[instance]]) @ shape
            matrices = np.where(own.weights[:, :1, None] > 0, blended(own, placed), placed[0, :3])
            own = Skin.from_rows(self.carriers[joints][own.bones], own.weights)
        return with_sound_faces(edits.moved_mesh(replace(mesh, slots=slots, skin=own), matrices))

    def _clip(self, name: str, channels: list[Channel], times: Array, fps: float) -> Clip:
        keys = (times - times[0]) * fps
        keys = np.where(np.abs(keys - keys.round()) < 0.02, keys.round(), keys)
        limits.FRAMES.check(int(keys[-1]), "A clip")
        frames = (
            np.union1d(keys, np.arange(int(keys[-1]) + 1.0))
            if np.median(np.diff(keys, prepend=-1)) > 1.01
            else np.unique(keys)
        )
        seconds, played, shapes = np.interp(frames, keys, times), dict[Element, Array](), list[ShapeTrack]()
        for channel in channels:
            values, columns = (
                channel.at(seconds),
                slice(None) if channel.member is None else slice(channel.member, channel.member + 1),
            )
            if channel.target.tag != "source":
                played.setdefault(channel.target, np.tile(numbers(channel.target), (len(frames), 1)))[:, columns] = (
                    values
                )
            for mesh in self.weights.get(channel.target, ()):
                shapes += [
                    ShapeTrack(mesh.name, key.name, track)
                    for key, track in zip(mesh.shape_keys[columns], values.T, strict=True)
                ]
        world = (
            self._world(played, len(frames))[:, self.bones] @ np.linalg.inv(self.rest[self.bones]) @ self.skeleton.rest
        )
        clip = Clip.still(name, frames + round(times[0] * fps), len(self.bones))
        clip = clip.with_bases(bases_for(self.skeleton, world)) if self.bones else clip
        return replace(without_noise(clip, float(np.abs(world[..., :3, 3]).max(initial=0))), shapes=tuple(shapes))

    def avatar(self) -> Avatar:
        shown = [(node, each) for node, each in self.shown if self._chain(each)[0].find("mesh") is not None]
        names = distinct([self.nodes[node].name for node, _ in shown])
        parts = tuple(self._mesh(node, instance, name) for (node, instance), name in zip(shown, names, strict=True))
        require(parts or self.bones, "it has no meshes and no joints")
        name = self.skeleton.name if self.bones else names[0]
        takes = animations.takes_of(self.document, self.channels, f"{name}Action")
        fps, titles = usual_rate([take[2] for take in takes]), distinct([take[0] for take in takes])
        clips = tuple(self._clip(title, *take[1:], fps) for title, take in zip(titles, takes, strict=True))
        materials = list(self.materials.materials.values())
        materials = [
            replace(each, name=title)
            for each, title in zip(materials, distinct([m.name for m in materials]), strict=True)
        ]
        credits = {
            term: text.strip()
            for term in ("author", "copyright")
            if (text := self.document.root.findtext(f"asset/contributor/{term}"))
        }
        avatar = Avatar(name, self.skeleton, parts, tuple(materials), tuple(self.materials.images.values()), clips, fps)
        avatar.check_limits()
        return avatar.with_components(
            Credits({term: text for term, text in credits.items() if text not in {"", "Blender User"}})
        )
