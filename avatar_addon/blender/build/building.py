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
from ...model.clip import moved_parts
from ...model.components import storage
from ...model.components.thumbnail import Thumbnail
from ...model.skeleton import Skeleton
from .. import compat, components
from ..images import build_image
from ..properties import THUMBNAIL_PROPERTY, store_components
from ..read.selection import AvatarObjects
from ..read.takes import Take
from ..rollback import Rollback
from .clips import ActionBuilder
from .materials import build_material
from .meshes import build_mesh

_Block = TypeVar("_Block", bound=types.ID)


@dataclass
class Built:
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


def build_avatar(avatar: Avatar, keys: list[Keys], parent: types.Collection) -> Steps[Built]:
    """Into a new collection inside `parent`, which the current view layer shows. Clips take the scene's frame rate."""
    if (metres := compat.metres_per_unit(bpy.context.scene)) != 1:
        avatar = edits.transform(avatar, np.eye(3), 1 / metres, np.zeros(3))
    built, groups = Built(), set(bpy.data.node_groups)
    try:
        collection = built.add(bpy.data.collections.new(avatar.name))
        parent.children.link(collection)
        images = [built.add(build_image(image)) for image in avatar.images]
        materials = [built.add(bpy.data.materials.new(material.name)) for material in avatar.materials]
        for block, material in zip(materials, avatar.materials, strict=True):
            build_material(block, material, images)
        built.blocks += set(bpy.data.node_groups) - groups
        moved = moved_parts(list(avatar.clips), len(avatar.skeleton))
        rig = _build_rig(built, avatar.skeleton, moved[:, 0], collection) if len(avatar.skeleton) else None
        mesh_objects: list[types.Object] = []
        for mesh in avatar.meshes:
            yield Status("Building the meshes", len(mesh_objects) / len(avatar.meshes))
            mesh_objects.append(built.add(bpy.data.objects.new(mesh.name, built.add(bpy.data.meshes.new(mesh.name)))))
            collection.objects.link(mesh_objects[-1])
            build_mesh(mesh_objects[-1], mesh, materials, built.bones)
            if rig:
                mesh_objects[-1].parent, mesh_objects[-1].matrix_parent_inverse = rig, rig.matrix_basis.inverted()
                cast(types.ArmatureModifier, mesh_objects[-1].modifiers.new("Armature", "ARMATURE")).object = rig
        built.objects = AvatarObjects((rig,) if rig else (), tuple(mesh_objects))
        _store_components(built, avatar, materials)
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


def _store_components(built: Built, avatar: Avatar, materials: list[types.Material]) -> None:
    lead, objects, skeleton = built.objects.lead, built.objects.meshes, avatar.skeleton
    pairs = list(zip(avatar.meshes, objects, strict=True))
    named = components.renamed(
        components.moved(avatar.components, skeleton.names, skeleton.unbind),
        dict(zip(skeleton.names, built.bones, strict=True)),
        {mesh.name: obj.name for mesh, obj in pairs},
        {material.name: block.name for material, block in zip(avatar.materials, materials, strict=True)},
        keys={
            (m.name, k.name): obj.data.shape_keys.key_blocks[i].name
            for m, obj in pairs
            for i, k in enumerate(m.shape_keys, 1)
        },
    )
    store_components(lead, avatar.with_components(*named))
    if storage.texts_of(avatar.components):
        components.store(lead, objects, named)
    if thumbnail := avatar.component(Thumbnail).image:
        lead[THUMBNAIL_PROPERTY] = built.add(build_image(thumbnail))


def _build_rig(built: Built, skeleton: Skeleton, slides: Array, collection: types.Collection) -> types.Object:
    rig = built.add(bpy.data.objects.new(skeleton.name, built.add(bpy.data.armatures.new(skeleton.name))))
    collection.objects.link(rig)
    rig.show_in_front, rig.data.display_type = True, "STICK" if len(skeleton) > 80 else "OCTAHEDRAL"
    placement = np.eye(4)
    if not np.array_equal(skeleton.stretch, np.eye(3)):
        axes, scales, _ = np.linalg.svd(skeleton.stretch)
        placement = rotations.affine(axes * scales * [np.linalg.det(axes), 1, 1], np.zeros(3))
    rig.matrix_basis = Matrix(placement.tolist())
    rest = np.linalg.inv(placement) @ skeleton.rest
    shortest = max(2e-5, 1e-4 * float(np.abs(rest[:, :3, 3]).max()))  # Blender deletes bones of no length
    with _editing(rig):
        bones = [rig.data.edit_bones.new(name) for name in skeleton.names]
        for index, (bone, parent) in enumerate(zip(bones, skeleton.parents.tolist(), strict=True)):
            head, axis = rest[index, :3, 3], rest[index, :3, 1]
            bone.head, bone.tail = head, head + axis * max(skeleton.lengths[index], shortest)
            bone.align_roll(rest[index, :3, 2])
            if parent >= 0:
                bone.parent = bones[parent]
                bone.use_connect = bool(not slides[index] and length(head - bones[parent].tail) < shortest / 100)
        built.bones = [bone.name for bone in bones]
    return rig


@contextmanager
def _editing(rig: types.Object) -> Iterator[None]:
    layer = bpy.context.view_layer
    with Rollback() as rollback:
        for other in [obj for obj in layer.objects if obj and obj.select_get()]:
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
    rig, render = next(iter(built.objects.rigs), None), bpy.context.scene.render
    blocks = {
        (mesh.name, key.name): obj.data.shape_keys.key_blocks[index]
        for mesh, obj in zip(avatar.meshes, built.objects.meshes, strict=True)
        for index, key in enumerate(mesh.shape_keys, 1)
    }
    builder = ActionBuilder(rig, built.bones, moved, blocks, lambda name: built.add(bpy.data.actions.new(name)))
    stored = np.array([rig.matrix_basis @ rig.data.bones[name].matrix_local for name in built.bones] if rig else [])
    turns = (np.linalg.inv(stored.reshape(-1, 4, 4)) @ avatar.skeleton.rest)[:, :3, :3]  # Blender keeps rolls roughly
    factor = render.fps / render.fps_base / avatar.fps
    for clip, clip_keys in zip(avatar.clips, keys, strict=True):
        yield Status("Building the clips", len(built.takes) / len(avatar.clips))
        built.takes.append(
            builder.build(clip.in_axes(turns).retimed(1 if abs(factor - 1) < 1e-6 else factor), clip_keys)
        )
    for binding in built.takes[0].bindings if built.takes else ():
        compat.assign(binding.owner.animation_data, binding.action, binding.slot)


def select_only(built: Built) -> None:
    layer = bpy.context.view_layer
    layer.update()
    for obj in layer.objects:
        obj.select_set(obj in built.blocks)
    layer.objects.active = built.objects.lead
