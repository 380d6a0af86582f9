"""Two avatars as one: a wearer and a garment, or the actors of a message."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..core.names import distinct
from . import edits
from .avatar import Avatar
from .clip import Clip
from .material import Image, Material
from .mesh import Mesh, Skin
from .skeleton import Skeleton

_Named = TypeVar("_Named", Mesh, Material, Image)


def merged(first: Avatar, second: Avatar) -> Avatar:
    """All of the first, and then all of the second, under names that the first does not use.

    An avatar that has no bones of its own is skinned to the other's. Clips of one name play together, on the first's
    frames; bones rest in a clip that their own avatar lacks. Each component says how two of its kind become one.
    """
    second = _named_apart(second, first)
    first_bone = len(first.skeleton) if len(second.skeleton) else 0
    meshes = (_renumbered(mesh, first_bone, len(first.materials)) for mesh in second.meshes)
    materials = (_with_renumbered_images(material, len(first.images)) for material in second.materials)
    result = replace(
        first,
        skeleton=_skeletons_together(first.skeleton, second.skeleton),
        meshes=(*first.meshes, *meshes),
        materials=(*first.materials, *materials),
        images=(*first.images, *second.images),
        clips=_clips_together(first, second),
        source_size=None,
    )
    components = (first.component(type(each)).merged(each, second.name) for each in second.components)
    return result.with_components(*components)


def _named_apart(avatar: Avatar, other: Avatar) -> Avatar:
    meshes = _renamed(avatar.meshes, other.meshes)
    mesh_names = {old.name: new.name for old, new in zip(avatar.meshes, meshes, strict=True)}
    avatar = edits.remap_meshes(avatar, meshes, mesh_names)
    same_places = np.append(np.arange(len(avatar.materials)), -1)
    avatar = edits.remap_materials(avatar, _renamed(avatar.materials, other.materials), same_places)
    avatar = replace(avatar, images=tuple(_renamed(avatar.images, other.images)))
    if len(avatar.skeleton):
        avatar = edits.rename_bones(avatar, distinct(avatar.skeleton.names, other.skeleton.names))
    return avatar


def _renamed(items: Sequence[_Named], others: Sequence[_Named]) -> list[_Named]:
    names = distinct([item.name for item in items], (other.name for other in others))
    return [replace(item, name=name) for item, name in zip(items, names, strict=True)]


def _skeletons_together(first: Skeleton, second: Skeleton) -> Skeleton:
    if not len(second):
        return first
    parents = np.where(second.parents >= 0, second.parents + len(first), -1)
    return replace(
        first,
        names=(*first.names, *second.names),
        parents=np.concatenate([first.parents, parents]),
        rest=np.concatenate([first.rest, second.rest]),
        lengths=np.concatenate([first.lengths, second.lengths]),
    )


def _with_renumbered_images(material: Material, first_image: int) -> Material:
    maps = {role: replace(texture, image=texture.image + first_image) for role, texture in material.maps.items()}
    return replace(material, maps=maps)


def _renumbered(mesh: Mesh, first_bone: int, first_material: int) -> Mesh:
    slots = tuple(slot + first_material if slot >= 0 else slot for slot in mesh.slots)
    if not first_bone:
        return replace(mesh, slots=slots)
    bones = np.where(mesh.skin.weights > 0, mesh.skin.bones + first_bone, 0)
    return replace(mesh, slots=slots, skin=Skin(bones, mesh.skin.weights))


def _clips_together(first: Avatar, second: Avatar) -> tuple[Clip, ...]:
    firsts = {clip.name: clip for clip in first.clips}
    seconds = {clip.name: clip.retimed(first.fps / second.fps) for clip in second.clips}
    clips = []
    for name in firsts | seconds:
        frames = (firsts.get(name) or seconds[name]).frames
        own = firsts.get(name) or Clip.still(name, frames, len(first.skeleton))
        other = seconds.get(name) or Clip.still(name, frames, len(second.skeleton))
        if not np.array_equal(other.frames, frames):
            other = other.at(frames)
        clips.append(_side_by_side(own, other))
    return tuple(clips)


def _side_by_side(first: Clip, second: Clip) -> Clip:
    """Both have the same frames."""
    return replace(
        first,
        translations=np.concatenate([first.translations, second.translations], axis=1),
        rotations=np.concatenate([first.rotations, second.rotations], axis=1),
        scales=np.concatenate([first.scales, second.scales], axis=1),
        stepped=np.concatenate([first.stepped, second.stepped]),
        shapes=(*first.shapes, *(replace(track, face_action="") for track in second.shapes)),
    )
