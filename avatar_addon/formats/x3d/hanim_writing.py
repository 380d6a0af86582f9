"""Write an avatar as a skinned H-Anim humanoid, in the XML encoding of X3D 4.0.

A joint's `scaleOrientation` holds its bone's axes, which makes X3D's transform equal to Blender's pose bone. All meshes
share the humanoid's one list of points, and its one list of normals.
"""

from typing import NamedTuple

import numpy as np
from lxml import etree

from ...core.report import Report
from ...geometry import rotations
from ...geometry.arrays import Array, Groups, number_rows, ranges, starts_of
from ...model.avatar import Avatar
from ...model.clip import ROTATION, Clip, ShapeTrack, moved_parts
from ...model.material import Map
from ...model.mesh import Mesh, ShapeKey
from ...model.texture_use import with_placements_in_uvs
from ..xml_text import Element, escape
from . import hanim_names
from .appearance_writing import add_appearance, add_images
from .fields import Y_UP, add, add_notes, axis_angles, flattened, set_field, token
from .timelines import Timeline

_DOCTYPE = '<!DOCTYPE X3D PUBLIC "ISO//Web3D//DTD X3D 4.0//EN" "https://www.web3d.org/specifications/x3d-4.0.dtd">'
_TO_Y_UP = Y_UP[:3, :3]
_JOINT_FIELDS = ("translation", "rotation", "scale")
"""By `TRANSLATION`, `ROTATION` and `SCALE`."""
_VIEW_DISTANCE = 1.6
"""In sizes of the avatar. From there, X3D's default field of view of 45 degrees holds it with a margin."""
_NORMAL_DECIMALS = 4
_UV_DECIMALS = 6
_COLOUR_DECIMALS = 5
"""Values are rounded to these, so that corners which differ only by noise share a row."""
_STILL = 1e-9
"""A track whose values vary by less is written with two keys."""


class _Displacer(NamedTuple):
    name: str
    """Its DEF."""
    weight: float
    """At rest."""


def encode(avatar: Avatar, report: Report) -> bytes:
    """Images are inside the file. Each clip has a TimeSensor, and the first one plays."""
    avatar.check_limits()
    avatar = with_placements_in_uvs(avatar, _is_beyond_texture_transform)
    if len(avatar.skeleton) and not hanim_names.examine(avatar.skeleton.names).present:
        report.warn("The joints keep their own names; for H-Anim's names and rest pose, teleport --to h-anim.")
    root = etree.Element("X3D", profile="Immersive", version="4.0")
    _add_head(root, avatar)
    scene = add(root, "Scene")
    _add_viewpoint(scene, avatar)
    if avatar.images:
        add_images(scene, avatar.images, avatar.materials)
    writer = _Writer(avatar, scene)
    writer.add_joints()
    writer.add_skin()
    writer.add_clips()
    etree.indent(root, " ")
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8", doctype=_DOCTYPE) + b"\n"


def _is_beyond_texture_transform(texture: Map) -> bool:
    """X3D turns and then scales, and Blender does the reverse. That matters if the scale is uneven."""
    scale_u, scale_v = texture.scale
    return bool(texture.rotation) and scale_u != scale_v


def _add_head(root: Element, avatar: Avatar) -> None:
    head = add(root, "head")
    add(head, "component", name="HAnim", level=1)
    terms = {"title": avatar.name, "generator": "Avaport", **avatar.credits}
    for name, content in terms.items():
        add(head, "meta", name=token(name), content=escape(content))


def _add_viewpoint(scene: Element, avatar: Avatar) -> None:
    middle = _TO_Y_UP @ avatar.bounds.mean(axis=0)
    position = middle + np.array([0, 0, _VIEW_DISTANCE * avatar.size])
    add(scene, "Viewpoint", description="Front", centerOfRotation=middle, position=position)


def _scale_fields(stretch: Array) -> dict[str, Array]:
    """The fields of a transform that applies a skeleton's (3, 3) stretch; none if it has none."""
    if np.allclose(stretch, np.eye(3)):
        return {}
    scales, axes = np.linalg.eigh(_TO_Y_UP @ stretch @ _TO_Y_UP.T)
    right_handed = axes * np.linalg.det(axes)
    return {"scale": scales, "scaleOrientation": axis_angles(rotations.from_matrix(right_handed))}


def _with_face_ends(indices: Array, sizes: Array) -> Array:
    """(C + F,) one index for each corner, with a -1 after each face of the (F,) sizes."""
    return np.insert(indices, np.cumsum(sizes), -1)


class _Writer:
    def __init__(self, avatar: Avatar, scene: Element) -> None:
        skeleton = avatar.skeleton
        self._avatar = avatar
        self._scene = scene
        self._to_humanoid = _TO_Y_UP @ np.linalg.inv(skeleton.stretch)
        """(3, 3) from the world to the humanoid's own space. The rig's uneven scale goes on the humanoid."""
        self._bone_axes = self._to_humanoid @ skeleton.rest[:, :3, :3]
        """(B, 3, 3) in the humanoid's space."""
        vertex_counts = np.array([len(mesh.positions) for mesh in avatar.meshes], np.int64)
        self._first_points = starts_of(vertex_counts)
        """(M,) where each mesh's vertices begin among the skin's points."""
        self._joints: list[Element] = []
        self._displacers: dict[tuple[str, str], _Displacer] = {}
        """By the names of the mesh and of its shape key."""
        self._defined: set[str] = set()
        self._humanoid = self._add_humanoid()

    def _claim_name(self, kind: str, name: str) -> str:
        """A name for a DEF. If it is taken, a number is added."""
        stem = f"{kind}_{token(name)}"
        claimed = stem
        number = len(self._defined)
        while claimed in self._defined:
            claimed = f"{stem}_{number}"
            number += 1
        self._defined.add(claimed)
        return claimed

    def _add_humanoid(self) -> Element:
        avatar = self._avatar
        humanoid = add(
            self._scene,
            "HAnimHumanoid",
            DEF=self._claim_name("humanoid", avatar.name),
            name=token(avatar.name),
            version="2.0",
            **_scale_fields(avatar.skeleton.stretch),
        )
        add_notes(
            humanoid,
            name=avatar.name,
            rig=avatar.skeleton.name,
            fps=avatar.fps,
            roles=flattened(avatar.roles.items()) or None,
            credits=flattened(avatar.credits.items()) or None,
        )
        return humanoid

    def add_joints(self) -> None:
        skeleton = self._avatar.skeleton
        points, bones, weights = self._skin_entries()
        entries_by_bone = Groups(bones, len(skeleton))
        orientations = axis_angles(rotations.from_matrix(self._bone_axes))
        for bone, name in enumerate(skeleton.names):
            _, entries = entries_by_bone.gather(np.array([bone]))
            parent = skeleton.parents[bone]
            defined_as = self._claim_name("hanim", name)
            joint_name = defined_as.removeprefix("hanim_")
            joint = add(
                self._joints[parent] if parent >= 0 else self._humanoid,
                "HAnimJoint",
                DEF=defined_as,
                name=joint_name,
                containerField=None if parent >= 0 else "skeleton",
                center=self._to_humanoid @ skeleton.heads[bone],
                scaleOrientation=orientations[bone],
                skinCoordIndex=points[entries] if len(entries) else None,
                skinCoordWeight=weights[entries].clip(0, 1) if len(entries) else None,
            )
            add_notes(joint, name=name if name != joint_name else None, length=skeleton.lengths[bone])
            self._joints.append(joint)
        if not self._joints:
            self._add_placeholder_joint()
        for joint in self._joints:
            add(self._humanoid, "HAnimJoint", USE=joint.get("DEF"), containerField="joints")

    def _skin_entries(self) -> tuple[Array, Array, Array]:
        """For all N weights of all meshes: the skin's point (N,), the bone (N,), and the weight (N,)."""
        none = np.zeros(0, np.int64)
        by_mesh = [(none, none, none)]
        for mesh, first_point in zip(self._avatar.meshes, self._first_points, strict=True):
            vertices, bones, weights = mesh.skin.entries()
            by_mesh.append((vertices + first_point, bones, weights))
        points, bones, weights = map(np.concatenate, zip(*by_mesh, strict=True))
        return points, bones, weights

    def _add_placeholder_joint(self) -> None:
        """Displacers need a joint, also in an avatar without bones."""
        defined_as = self._claim_name("hanim", "humanoid_root")
        joint = add(self._humanoid, "HAnimJoint", DEF=defined_as, name="humanoid_root", containerField="skeleton")
        add_notes(joint, placeholder=1)
        self._joints.append(joint)

    def add_skin(self) -> None:
        meshes = self._avatar.meshes
        if not meshes:
            return
        points = np.concatenate([mesh.positions for mesh in meshes]) @ self._to_humanoid.T
        add(self._humanoid, "Coordinate", DEF="skin_points", containerField="skinCoord", point=points)
        normal_indices = self._add_normals()
        for mesh, first_point, indices in zip(meshes, self._first_points.tolist(), normal_indices, strict=True):
            self._add_mesh(mesh, first_point, indices)

    def _add_normals(self) -> list[Array]:
        """Returns for each mesh the index (C,) of each corner's normal."""
        meshes = self._avatar.meshes
        normals = np.concatenate([mesh.normals for mesh in meshes]) @ np.linalg.inv(self._to_humanoid)
        normals = normals.round(_NORMAL_DECIMALS)
        points = np.concatenate([mesh.corners + first for mesh, first in zip(meshes, self._first_points, strict=True)])
        # A normal follows one point, so equal normals at different points stay apart.
        indices, distinct = number_rows(np.column_stack([normals, points]))
        add(self._humanoid, "Normal", DEF="skin_normals", containerField="skinNormal", vector=normals[distinct])
        mesh_ends = np.cumsum([len(mesh.corners) for mesh in meshes])
        return np.split(indices, mesh_ends[:-1])

    def _add_mesh(self, mesh: Mesh, first_point: int, normal_indices: Array) -> None:
        """A Group with a Shape for each material slot, and the displacers. `normal_indices` is (C,)."""
        group = add(self._humanoid, "Group", DEF=self._claim_name("mesh", mesh.name), containerField="skin")
        add_notes(group, name=mesh.name, points=(first_point, len(mesh.positions)), uvMaps=list(mesh.uv_maps) or None)
        for slot, colour_layer in enumerate(mesh.shown_colours(self._avatar.materials)):
            faces = np.flatnonzero(mesh.face_slots == slot)
            if not len(faces):
                continue
            corners = ranges(mesh.polygons.starts[faces], mesh.sizes[faces])
            material = mesh.slots[slot]
            shape = self._add_shape(group, material)
            is_culled = material >= 0 and self._avatar.materials[material].culled
            _add_face_set(shape, mesh.with_faces(faces), first_point, normal_indices[corners], colour_layer, is_culled)
        for key in mesh.shape_keys:
            self._add_displacer(mesh, key, first_point)

    def _add_shape(self, group: Element, material: int) -> Element:
        """With its appearance, which the first shape that has the material defines."""
        shape = add(group, "Shape")
        name = f"material_{material}"
        if name in self._defined:
            add(shape, "Appearance", USE=name)
        elif material >= 0:
            self._defined.add(name)
            add_appearance(shape, self._avatar.materials[material], name, self._avatar)
        return shape

    def _add_displacer(self, mesh: Mesh, key: ShapeKey, first_point: int) -> None:
        """A browser turns a displacement with its joint, so each goes on the joint that moves most of it."""
        _, bones, weights = mesh.skin.take(key.vertices).entries()
        heaviest = int(np.bincount(bones, weights, minlength=1).argmax())
        defined_as = self._claim_name("key", f"{mesh.name}_{key.name}")
        weight = 0.0 if key.muted else key.value
        node = add(
            self._joints[heaviest],
            "HAnimDisplacer",
            DEF=defined_as,
            name=token(key.name) + "_action",
            containerField="displacers",
            coordIndex=key.vertices + first_point if len(key.vertices) else None,
            displacements=key.offsets @ self._to_humanoid.T if len(key.vertices) else None,
            weight=weight,
        )
        add_notes(
            node,
            name=key.name,
            mesh=mesh.name,
            order=len(self._displacers),
            slider=key.slider,
            muted=key.value if key.muted else None,
        )
        self._displacers[mesh.name, key.name] = _Displacer(defined_as, weight)

    def add_clips(self) -> None:
        """Every clip sets all that any clip moves, so that a change of clip leaves no pose behind."""
        clips = self._avatar.clips
        moved = moved_parts(clips, len(self._avatar.skeleton))
        keyed = dict.fromkeys((track.mesh, track.key) for clip in clips for track in clip.shapes)
        moved_keys = [key for key in keyed if key in self._displacers]
        for number, clip in enumerate(clips):
            timeline = self._add_timeline(clip, plays=number == 0)
            self._add_joint_tracks(timeline, clip, moved)
            tracks = {(track.mesh, track.key): track for track in clip.shapes}
            for key in moved_keys:
                self._add_weight_track(timeline, self._displacers[key], tracks.get(key))
            timeline.add_routes()

    def _add_timeline(self, clip: Clip, *, plays: bool) -> Timeline:
        notes = {}
        if clip.face_actions:
            notes = {
                "companions": [action.name for action in clip.face_actions],
                "companionFrames": np.array([(action.start, action.end) for action in clip.face_actions]),
            }
        return Timeline(self._scene, clip, self._claim_name("clip", clip.name), self._avatar.fps, plays=plays, **notes)

    def _add_joint_tracks(self, timeline: Timeline, clip: Clip, moved: Array) -> None:
        """`moved` (B, 3) says which bones need a translation, a rotation and a scale."""
        in_humanoid = clip.in_axes(self._bone_axes)
        parts = (in_humanoid.translations, in_humanoid.rotations, in_humanoid.scales)
        for bone, part in np.argwhere(moved).tolist():
            values = parts[part][:, bone]
            if part == ROTATION:
                values = axis_angles(values)
            target = self._joints[bone].get("DEF", "")
            self._add_track(timeline, target, _JOINT_FIELDS[part], values, stepped=clip.stepped[bone, part])

    def _add_weight_track(self, timeline: Timeline, displacer: _Displacer, track: ShapeTrack | None) -> None:
        """Without a track the displacer is held at rest, with a note that this is no part of the clip."""
        if track is None:
            node = self._add_track(timeline, displacer.name, "weight", np.array([displacer.weight]), stepped=False)
            add_notes(node, reset=1)
            return
        node = self._add_track(timeline, displacer.name, "weight", track.values, stepped=track.stepped)
        if track.face_action:
            add_notes(node, companion=track.face_action)

    def _add_track(self, timeline: Timeline, target: str, field: str, values: Array, *, stepped: bool) -> Element:
        """An interpolator for (F, ...) values."""
        keys = timeline.keys
        if np.ptp(values, axis=0).max() < _STILL:
            keys = np.array([0.0, 1.0])
            values = values[[0, 0]]
        elif stepped:  # X3D jumps where a key is repeated
            keys = keys.repeat(2)[1:]
            values = values.repeat(2, axis=0)[:-1]
        name = self._claim_name("track", f"{timeline.name}_{timeline.interpolator_count}")
        return timeline.add_interpolator(name, target, field, keys, values)


def _add_face_set(
    shape: Element, part: Mesh, first_point: int, normal_indices: Array, colour_layer: str | None, is_culled: bool
) -> None:
    """`part` has the faces of one slot, and `normal_indices` (C,) is for its corners."""
    faces = add(
        shape,
        "IndexedFaceSet",
        solid=is_culled,
        convex=None if part.sizes.max() <= 4 else False,
        coordIndex=_with_face_ends(part.corners + first_point, part.sizes),
        normalIndex=_with_face_ends(normal_indices, part.sizes),
    )
    uvs = np.zeros((0, 0))
    if part.uv_maps:  # X3D has one list of indices for all of them
        uvs = np.hstack(list(part.uv_maps.values()), dtype=float).round(_UV_DECIMALS)
        uvs = _index_rows(faces, "texCoordIndex", uvs, part.sizes)
    if colour_layer is not None:
        colours = part.colours[colour_layer].clip(0, 1).round(_COLOUR_DECIMALS)
        colours = _index_rows(faces, "colorIndex", colours, part.sizes)
        add_notes(add(faces, "ColorRGBA", color=colours), name=colour_layer)
    add(faces, "Coordinate", USE="skin_points")
    add(faces, "Normal", USE="skin_normals")
    parent = add(faces, "MultiTextureCoordinate") if len(part.uv_maps) > 1 else faces
    for index, name in enumerate(part.uv_maps):
        add(parent, "TextureCoordinate", mapping=token(name), point=uvs[:, 2 * index : 2 * index + 2])


def _index_rows(faces: Element, field: str, values: Array, sizes: Array) -> Array:
    """Set a field to the indices of the corners' (C, W) values, in faces of (F,) sizes. Returns the distinct rows."""
    indices, distinct = number_rows(values)
    set_field(faces, field, _with_face_ends(indices, sizes))
    return values[distinct]
