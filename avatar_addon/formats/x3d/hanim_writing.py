"""Write an avatar as a skinned H-Anim humanoid, in the XML encoding of X3D 4.0.

A joint's `scaleOrientation` holds its bone's axes, which makes X3D's transform equal to Blender's pose bone.
"""

import numpy as np
from lxml import etree

from ...core.report import Report
from ...geometry import rotations
from ...geometry.arrays import Array, Groups, number_rows, ranges, starts_of
from ...model.avatar import Avatar
from ...model.clip import ROTATION, Clip
from ...model.mesh import Mesh
from ...model.texture_use import with_placements_in_uvs
from ..xml_text import Element, escape
from . import hanim_names
from .appearance import add_appearance, add_images
from .fields import Y_UP, add, add_notes, axis_angles, flattened, token

_DOCTYPE = '<!DOCTYPE X3D PUBLIC "ISO//Web3D//DTD X3D 4.0//EN" "https://www.web3d.org/specifications/x3d-4.0.dtd">'
_PARTS = (
    ("translation", "PositionInterpolator"),
    ("rotation", "OrientationInterpolator"),
    ("scale", "PositionInterpolator"),
)
_RESTS = (0.0, rotations.NO_TURN, 1.0)


def encode(avatar: Avatar, report: Report) -> bytes:
    """Images are inside the file. Each clip has a TimeSensor, and the first one plays."""
    avatar.check_limits()
    # X3D turns and then scales, and Blender does the reverse.
    avatar = with_placements_in_uvs(avatar, lambda texture: bool(texture.rotation) and len(set(texture.scale)) > 1)
    if len(avatar.skeleton) and not hanim_names.examine(avatar.skeleton.names).present:
        report.warn("The joints keep their own names; for H-Anim's names and rest pose, teleport --to h-anim.")
    root = etree.Element("X3D", profile="Immersive", version="4.0")
    head, scene = add(root, "head"), add(root, "Scene")
    add(head, "component", name="HAnim", level=1)
    for name, content in {"title": avatar.name, "generator": "Avaport", **avatar.credits}.items():
        add(head, "meta", name=token(name), content=escape(content))
    middle = Y_UP[:3, :3] @ avatar.bounds.mean(axis=0)
    add(
        scene,
        "Viewpoint",
        description="Front",
        centerOfRotation=middle,
        position=middle + np.array([0, 0, 1.6 * avatar.size]),
    )
    if avatar.images:
        add_images(scene, avatar.images, avatar.materials)
    writer = _Writer(avatar, scene)
    writer.add_joints()
    writer.add_skin()
    writer.add_clips()
    etree.indent(root, " ")
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8", doctype=_DOCTYPE) + b"\n"


class _Writer:
    def __init__(self, avatar: Avatar, scene: Element) -> None:
        self.avatar, self.scene, skeleton = avatar, scene, avatar.skeleton
        self.space = Y_UP[:3, :3] @ np.linalg.inv(skeleton.stretch)
        """From the world to the humanoid's own space. The rig's uneven scale goes on the humanoid."""
        self.axes, self.firsts = self.space @ skeleton.rest[:, :3, :3], starts_of(self._counts())
        self.joints: list[Element] = []
        self.displacers: dict[tuple[str, str], tuple[str, float]] = {}
        self._defined: set[str] = set()
        stretch = {}
        if not np.allclose(skeleton.stretch, np.eye(3)):
            scales, axes = np.linalg.eigh(Y_UP[:3, :3] @ skeleton.stretch @ Y_UP[:3, :3].T)
            turn = rotations.from_matrix(axes * np.linalg.det(axes))
            stretch = {"scale": scales, "scaleOrientation": axis_angles(turn)}
        name = self._name("humanoid", avatar.name)
        self.humanoid = add(scene, "HAnimHumanoid", DEF=name, name=token(avatar.name), version="2.0", **stretch)
        add_notes(
            self.humanoid,
            name=avatar.name,
            rig=skeleton.name,
            fps=avatar.fps,
            roles=flattened(avatar.roles.items()) or None,
            credits=flattened(avatar.credits.items()) or None,
        )

    def _counts(self) -> Array:
        return np.array([len(mesh.positions) for mesh in self.avatar.meshes], np.int64)

    def _name(self, kind: str, name: str) -> str:
        stem = f"{kind}_{token(name)}"
        free = stem if stem not in self._defined else f"{stem}_{len(self._defined)}"
        self._defined.add(free)
        return free

    def add_joints(self) -> None:
        skeleton, none = self.avatar.skeleton, np.zeros(0, np.int64)
        entries = [mesh.skin.entries() for mesh in self.avatar.meshes]
        shifted = [(vertices + first, *rest) for (vertices, *rest), first in zip(entries, self.firsts, strict=True)]
        vertices, bones, weights = map(np.concatenate, zip((none, none, none), *shifted, strict=True))
        groups, turns = Groups(bones, len(skeleton)), axis_angles(rotations.from_matrix(self.axes))
        for bone, name in enumerate(skeleton.names):
            weighted, parent = groups.gather(np.array([bone]))[1], skeleton.parents[bone]
            defined = self._name("hanim", name)
            joint = add(
                self.joints[parent] if parent >= 0 else self.humanoid,
                "HAnimJoint",
                DEF=defined,
                name=defined.removeprefix("hanim_"),
                containerField=None if parent >= 0 else "skeleton",
                center=self.space @ skeleton.heads[bone],
                scaleOrientation=turns[bone],
                skinCoordIndex=vertices[weighted] if len(weighted) else None,
                skinCoordWeight=weights[weighted].clip(0, 1) if len(weighted) else None,
            )
            add_notes(joint, name=name if name != joint.get("name") else None, length=skeleton.lengths[bone])
            self.joints.append(joint)
        if not self.joints:  # displacers need one
            name = self._name("hanim", "humanoid_root")
            self.joints = [add(self.humanoid, "HAnimJoint", DEF=name, name="humanoid_root", containerField="skeleton")]
            add_notes(self.joints[0], placeholder=1)
        for joint in self.joints:
            add(self.humanoid, "HAnimJoint", USE=joint.get("DEF"), containerField="joints")

    def add_skin(self) -> None:
        meshes = self.avatar.meshes
        if not meshes:
            return
        points = np.concatenate([mesh.positions for mesh in meshes]) @ self.space.T
        add(self.humanoid, "Coordinate", DEF="skin_points", containerField="skinCoord", point=points)
        normals = np.concatenate([mesh.normals for mesh in meshes]) @ np.linalg.inv(self.space)
        owners = np.concatenate([mesh.corners + first for mesh, first in zip(meshes, self.firsts, strict=True)])
        numbers, distinct = number_rows(np.column_stack([normals.round(4), owners]))  # a normal follows one vertex
        add(self.humanoid, "Normal", DEF="skin_normals", containerField="skinNormal", vector=normals[distinct].round(4))
        by_mesh = np.split(numbers, np.cumsum([len(mesh.corners) for mesh in meshes])[:-1])
        for mesh, first, mesh_normals in zip(meshes, self.firsts.tolist(), by_mesh, strict=True):
            group = add(self.humanoid, "Group", DEF=self._name("mesh", mesh.name), containerField="skin")
            add_notes(group, name=mesh.name, points=(first, len(mesh.positions)), uvMaps=list(mesh.uv_maps) or None)
            for slot, layer in enumerate(mesh.shown_colours(self.avatar.materials)):
                if len(faces := np.flatnonzero(mesh.face_slots == slot)):
                    rows = ranges(mesh.polygons.starts[faces], mesh.sizes[faces])
                    self._add_shape(group, mesh.with_faces(faces), mesh.slots[slot], first, mesh_normals[rows], layer)
            self._add_displacers(mesh, first)

    def _add_shape(
        self, group: Element, part: Mesh, material: int, first: int, normals: Array, layer: str | None
    ) -> None:
        def by_face(indices: Array) -> Array:
            return np.insert(indices, np.cumsum(part.sizes), -1)

        shape, name = add(group, "Shape"), f"material_{material}"
        if name in self._defined:
            add(shape, "Appearance", USE=name)
        elif material >= 0:
            self._defined.add(name)
            add_appearance(shape, self.avatar.materials[material], name, self.avatar)
        uvs = np.hstack([np.zeros((len(part.corners), 0)), *part.uv_maps.values()]).round(6)
        uv_numbers, uv_rows = number_rows(uvs) if part.uv_maps else (normals, normals)
        shades = part.colours[layer].clip(0, 1).round(5) if layer is not None else uvs
        shade_numbers, shade_rows = number_rows(shades) if layer is not None else (normals, normals)
        faces = add(
            shape,
            "IndexedFaceSet",
            solid=material >= 0 and self.avatar.materials[material].culled,
            convex=None if part.sizes.max() <= 4 else False,
            coordIndex=by_face(part.corners + first),
            normalIndex=by_face(normals),
            texCoordIndex=by_face(uv_numbers) if part.uv_maps else None,
            colorIndex=None if layer is None else by_face(shade_numbers),
        )
        if layer is not None:
            add_notes(add(faces, "ColorRGBA", color=shades[shade_rows]), name=layer)
        add(faces, "Coordinate", USE="skin_points")
        add(faces, "Normal", USE="skin_normals")
        holder = add(faces, "MultiTextureCoordinate") if len(part.uv_maps) > 1 else faces
        for place, uv_map in enumerate(part.uv_maps):
            add(holder, "TextureCoordinate", mapping=token(uv_map), point=uvs[uv_rows, 2 * place : 2 * place + 2])

    def _add_displacers(self, mesh: Mesh, first: int) -> None:
        """A browser turns a displacement with its joint, so each goes on the joint that moves most of it."""
        for key in mesh.shape_keys:
            _, bones, weights = mesh.skin.take(key.vertices).entries()
            name, value = self._name("key", f"{mesh.name}_{key.name}"), 0.0 if key.muted else key.value
            displacer = add(
                self.joints[int(np.bincount(bones, weights, 1).argmax())],
                "HAnimDisplacer",
                DEF=name,
                name=token(key.name) + "_action",
                containerField="displacers",
                coordIndex=key.vertices + first if len(key.vertices) else None,
                displacements=key.offsets @ self.space.T if len(key.vertices) else None,
                weight=value,
            )
            muted = key.value if key.muted else None
            add_notes(
                displacer, name=key.name, mesh=mesh.name, order=len(self.displacers), slider=key.slider, muted=muted
            )
            self.displacers[mesh.name, key.name] = (name, value)

    def add_clips(self) -> None:
        """Every clip sets all that any clip moves, so that a change of clip leaves no pose behind."""
        moved = np.zeros((len(self.avatar.skeleton), 3), bool)
        for clip in self.avatar.clips:
            for part, values in enumerate((clip.translations, clip.rotations, clip.scales)):
                moved[:, part] |= (np.abs(values - _RESTS[part]) > 1e-9).any(axis=(0, 2))
        keyed = dict.fromkeys((track.mesh, track.key) for clip in self.avatar.clips for track in clip.shapes)
        for number, clip in enumerate(self.avatar.clips):
            group, clock = add(self.scene, "Group"), self._name("clip", clip.name)
            seconds = (clip.span or 1) / self.avatar.fps
            sensor = add(
                group,
                "TimeSensor",
                DEF=clock,
                description=escape(clip.name),
                cycleInterval=seconds,
                loop=True,
                enabled=not number,
            )
            add_notes(
                sensor,
                name=clip.name,
                frames=clip.frames,
                companions=[face_action.name for face_action in clip.face_actions] or None,
                companionFrames=np.array([(c.start, c.end) for c in clip.face_actions]) if clip.face_actions else None,
            )
            self._add_tracks(group, clock, clip, moved, [key for key in keyed if key in self.displacers])

    def _add_tracks(self, group: Element, clock: str, clip: Clip, moved: Array, keyed: list[tuple[str, str]]) -> None:
        shares = (clip.frames - clip.frames[0]) / (clip.span or 1)
        routes: list[tuple[str, str, str]] = []

        def track(tag: str, values: Array, stepped: bool, target: str, field: str) -> Element:
            keys, name = shares, f"{clock}_{len(routes)}"
            if np.ptp(values, axis=0).max() < 1e-9:
                keys, values = np.array([0.0, 1.0]), values[[0, 0]]
            elif stepped:
                keys, values = shares.repeat(2)[1:], values.repeat(2, axis=0)[:-1]
            routes.append((self._name("track", name), target, field))
            return add(group, tag, DEF=routes[-1][0], key=keys, keyValue=values)

        turned = clip.in_axes(self.axes)
        for bone, part in np.argwhere(moved).tolist():
            values = (turned.translations, turned.rotations, turned.scales)[part][:, bone]
            values = axis_angles(values) if part == ROTATION else values
            field, tag = _PARTS[part]
            track(tag, values, clip.stepped[bone, part], self.joints[bone].get("DEF", ""), field)
        tracks = {(shape.mesh, shape.key): shape for shape in clip.shapes}
        for key in keyed:
            (name, rest), shape = self.displacers[key], tracks.get(key)
            values, stepped = (shape.values, shape.stepped) if shape else (np.array([rest]), False)
            node = track("ScalarInterpolator", values, stepped, name, "weight")
            if not shape or shape.face_action:
                add_notes(node, **({"companion": shape.face_action} if shape else {"reset": 1}))
        for name, target, field in routes:
            add(group, "ROUTE", fromNode=clock, fromField="fraction_changed", toNode=name, toField="set_fraction")
            add(group, "ROUTE", fromNode=name, fromField="value_changed", toNode=target, toField="set_" + field)
