"""Build an avatar in a scene, as an ordinary editable rig. A failure leaves nothing behind."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar, cast

import bpy
import numpy as np
from bpy import types
from mathutils import Matrix

from ...animation.keys import Keys
from ...core.steps import Status, Steps
from ...geometry import rotations
from ...geometry.arrays import Array, length
from ...model import edits
from ...model.avatar import Avatar
from ...model.clip import TRANSLATION, moved_parts
from ...model.components import storage
from ...model.components.inheritance import Inheritance
from ...model.components.thumbnail import Thumbnail
from ...model.mesh import Mesh, ShapeKey
from ...model.skeleton import Skeleton
from .. import compat, components
from ..images import build_image
from ..properties import THUMBNAIL_PROPERTY, store_components
from ..read.selection import AvatarObjects
from ..read.takes import Take
from ..rollback import Rollback
from .clips import ActionBuilder
from .inheritance import set_inheritance
from .materials import build_material
from .meshes import build_mesh

_MOST_OCTAHEDRAL_BONES = 80
"""A rig with more is drawn as sticks, which hide less."""
_SHORTEST_BONE = 2e-5
"""In the scene's units. Blender deletes bones of no length."""
_SHORTEST_BONE_SHARE = 1e-4
"""Of the farthest coordinate of any head, since single precision is coarser far from the origin."""
_SHORTEST_BONE_PER_GAP = 100
"""A head counts as on its parent's tail if the gap is this many times smaller than the shortest bone."""
_SAME_FRAME_RATE = 1e-6
"""How far the ratio of two rates may be from 1."""

_Block = TypeVar("_Block", bound=types.ID)


@dataclass
class Built:
    """What has been made in Blender for one avatar."""

    objects: AvatarObjects = field(default_factory=lambda: AvatarObjects((), ()))
    bones: list[str] = field(default_factory=list)
    """As Blender has named them."""
    takes: list[Take] = field(default_factory=list)
    blocks: list[types.ID] = field(default_factory=list)

    def add(self, block: _Block) -> _Block:
        self.blocks.append(block)
        return block

    def remove(self) -> None:
        bpy.data.batch_remove(self.blocks)
        self.blocks.clear()

    def shape_keys(self, avatar: Avatar) -> Iterator[tuple[Mesh, ShapeKey, types.ShapeKey]]:
        """Each shape key of the avatar that was built, after its mesh and before its key block."""
        for mesh, obj in zip(avatar.meshes, self.objects.meshes, strict=True):
            for index, key in enumerate(mesh.shape_keys, 1):  # block 0 is the basis
                yield mesh, key, obj.data.shape_keys.key_blocks[index]


def build_avatar(avatar: Avatar, keys: list[Keys], parent: types.Collection) -> Steps[Built]:
    """Into a new collection inside `parent`, which the current view layer shows. Clips take the scene's frame rate."""
    metres = compat.metres_per_unit(bpy.context.scene)
    if metres != 1:
        avatar = edits.transform(avatar, np.eye(3), 1 / metres, np.zeros(3))
    built = Built()
    try:
        collection = built.add(bpy.data.collections.new(avatar.name))
        parent.children.link(collection)
        materials = _build_materials(built, avatar)
        moved = moved_parts(list(avatar.clips), len(avatar.skeleton))
        rig = None
        if len(avatar.skeleton):
            rig = _build_rig(built, avatar.skeleton, moved[:, TRANSLATION], collection)
        mesh_objects: list[types.Object] = []
        for mesh in avatar.meshes:
            yield Status("Building the meshes", len(mesh_objects) / len(avatar.meshes))
            data = built.add(bpy.data.meshes.new(mesh.name))
            obj = built.add(bpy.data.objects.new(mesh.name, data))
            collection.objects.link(obj)
            build_mesh(obj, mesh, materials, built.bones)
            if rig:
                _bind_to_rig(obj, rig)
            mesh_objects.append(obj)
        built.objects = AvatarObjects((rig,) if rig else (), tuple(mesh_objects))
        _store_components(built, avatar.with_components(Inheritance()), materials)  # the bones themselves hold that
        yield from _build_clips(built, avatar, keys, moved)
    except BaseException:
        built.remove()
        raise
    return built


def add_to_open_scene(avatar: Avatar, keys: list[Keys]) -> Steps[Built]:
    """As an importer does: in Object Mode, and selected."""
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    built = yield from build_avatar(avatar, keys, bpy.context.scene.collection)
    select_only(built)
    return built


def _build_materials(built: Built, avatar: Avatar) -> list[types.Material]:
    earlier_groups = set(bpy.data.node_groups)
    images = [built.add(build_image(image)) for image in avatar.images]
    blocks = [built.add(bpy.data.materials.new(material.name)) for material in avatar.materials]
    for block, material in zip(blocks, avatar.materials, strict=True):
        build_material(block, material, images)
    built.blocks += set(bpy.data.node_groups) - earlier_groups
    return blocks


def _bind_to_rig(obj: types.Object, rig: types.Object) -> None:
    obj.parent = rig
    obj.matrix_parent_inverse = rig.matrix_basis.inverted()
    modifier = cast(types.ArmatureModifier, obj.modifiers.new("Armature", "ARMATURE"))
    modifier.object = rig


def _store_components(built: Built, avatar: Avatar, materials: list[types.Material]) -> None:
    """In their bones' space, and under the names that Blender has given."""
    lead = built.objects.lead
    skeleton = avatar.skeleton
    named = components.renamed(
        components.moved(avatar.components, skeleton.names, skeleton.unbind),
        bones=dict(zip(skeleton.names, built.bones, strict=True)),
        meshes={mesh.name: obj.name for mesh, obj in zip(avatar.meshes, built.objects.meshes, strict=True)},
        materials={material.name: block.name for material, block in zip(avatar.materials, materials, strict=True)},
        keys={(mesh.name, key.name): block.name for mesh, key, block in built.shape_keys(avatar)},
    )
    store_components(lead, avatar.with_components(*named))
    if storage.texts_of(avatar.components):
        components.store(lead, built.objects.meshes, named)
    if thumbnail := avatar.component(Thumbnail).image:
        lead[THUMBNAIL_PROPERTY] = built.add(build_image(thumbnail))


def _build_rig(built: Built, skeleton: Skeleton, is_translated: Array, collection: types.Collection) -> types.Object:
    """`is_translated` is (B,): whether any clip moves each bone's head."""
    armature = built.add(bpy.data.armatures.new(skeleton.name))
    rig = built.add(bpy.data.objects.new(skeleton.name, armature))
    collection.objects.link(rig)
    rig.show_in_front = True
    armature.display_type = "STICK" if len(skeleton) > _MOST_OCTAHEDRAL_BONES else "OCTAHEDRAL"
    placement = _rig_placement(skeleton.stretch)
    rig.matrix_basis = Matrix(placement.tolist())
    rest = np.linalg.inv(placement) @ skeleton.rest
    with _editing(rig):
        built.bones = _add_bones(armature, skeleton, rest, is_translated)
    return rig


def _rig_placement(stretch: Array) -> Array:
    """(4, 4) the rig object's matrix. It holds the skeleton's (3, 3) uneven scale, which bones at rest cannot."""
    if np.array_equal(stretch, np.eye(3)):
        return np.eye(4)
    axes, scales, _ = np.linalg.svd(stretch)
    unmirror = [np.linalg.det(axes), 1, 1]
    return rotations.affine(axes * scales * unmirror, np.zeros(3))


def _add_bones(armature: types.Armature, skeleton: Skeleton, rest: Array, is_translated: Array) -> list[str]:
    """In Edit Mode. `rest` is (B, 4, 4) in the armature's space. Returns the names that Blender has given."""
    farthest = float(np.abs(rest[:, :3, 3]).max())
    shortest = max(_SHORTEST_BONE, _SHORTEST_BONE_SHARE * farthest)
    bones = [armature.edit_bones.new(name) for name in skeleton.names]
    for index, (bone, parent) in enumerate(zip(bones, skeleton.parents.tolist(), strict=True)):
        _x_axis, y_axis, z_axis, head = rest[index, :3].T
        bone.head = head
        bone.tail = head + y_axis * max(skeleton.lengths[index], shortest)
        bone.align_roll(z_axis)
        if parent >= 0:
            bone.parent = bones[parent]
            is_on_tail = length(head - bones[parent].tail) < shortest / _SHORTEST_BONE_PER_GAP
            bone.use_connect = bool(is_on_tail and not is_translated[index])  # a connected bone ignores its location
    return [bone.name for bone in bones]


@contextmanager
def _editing(rig: types.Object) -> Iterator[None]:
    layer = bpy.context.view_layer
    with Rollback() as rollback:
        selected = [obj for obj in layer.objects if obj and obj.select_get()]
        for other in selected:
            other.select_set(False)  # or it would enter Edit Mode too
            rollback.callback(other.select_set, True)
        rollback.set(layer.objects, "active", rig)
        with bpy.context.temp_override(active_object=rig, object=rig):
            bpy.ops.object.mode_set(mode="EDIT")
            try:
                yield
            finally:
                bpy.ops.object.mode_set(mode="OBJECT")


def _build_clips(built: Built, avatar: Avatar, keys: list[Keys], moved: Array) -> Steps[None]:
    """`moved` is (B, 3), from `moved_parts`. The first clip is left playing."""
    rig = built.objects.rigs[0] if built.objects.rigs else None
    blocks = {(mesh.name, key.name): block for mesh, key, block in built.shape_keys(avatar)}
    corrections = _roll_corrections(rig, built.bones, avatar.skeleton)
    clips = [clip.in_axes(corrections) for clip in avatar.clips]
    if rig and avatar.has(Inheritance):
        clips, keys = set_inheritance(rig, built.bones, avatar, clips, keys)
        moved = moved_parts(clips, len(avatar.skeleton))
    builder = ActionBuilder(rig, built.bones, moved, blocks, lambda name: built.add(bpy.data.actions.new(name)))
    render = bpy.context.scene.render
    rate_ratio = render.fps / render.fps_base / avatar.fps
    if abs(rate_ratio - 1) < _SAME_FRAME_RATE:
        rate_ratio = 1
    for clip, clip_keys in zip(clips, keys, strict=True):
        yield Status("Building the clips", len(built.takes) / len(avatar.clips))
        built.takes.append(builder.build(clip.retimed(rate_ratio), clip_keys))
    if built.takes:
        for binding in built.takes[0].bindings:
            compat.assign(binding.owner.animation_data, binding.action, binding.slot)


def _roll_corrections(rig: types.Object | None, names: list[str], skeleton: Skeleton) -> Array:
    """(B, 3, 3) each bone's true rest axes in those that Blender has stored, which keeps rolls only roughly."""
    matrices = [rig.matrix_basis @ rig.data.bones[name].matrix_local for name in names] if rig else []
    stored = np.array(matrices).reshape(-1, 4, 4)
    return (np.linalg.inv(stored) @ skeleton.rest)[:, :3, :3]


def select_only(built: Built) -> None:
    layer = bpy.context.view_layer
    layer.update()
    for obj in layer.objects:
        obj.select_set(obj in built.blocks)
    layer.objects.active = built.objects.lead
