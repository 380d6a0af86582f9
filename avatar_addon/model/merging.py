"""Two avatars as one: a wearer and a garment, or the actors of a message."""

from dataclasses import replace

import numpy as np

from ..core.names import distinct
from . import edits
from .avatar import Avatar
from .clip import Clip
from .mesh import Mesh, Skin


def merged(first: Avatar, second: Avatar) -> Avatar:
    """All of the first, and then all of the second, under names that the first does not use.

    An avatar that has no bones of its own is skinned to the other's. Clips of one name play together, on the first's
    frames; bones rest in a clip that their own avatar lacks. Each component says how two of its kind become one.
    """
    second = _named_apart(second, first)
    skeleton = first.skeleton
    first_bone = len(skeleton) if len(second.skeleton) else 0
    if len(second.skeleton):
        parents = np.where(second.skeleton.parents >= 0, second.skeleton.parents + first_bone, -1)
        skeleton = replace(
            skeleton,
            names=(*skeleton.names, *second.skeleton.names),
            parents=np.concatenate([skeleton.parents, parents]),
            rest=np.concatenate([skeleton.rest, second.skeleton.rest]),
            lengths=np.concatenate([skeleton.lengths, second.skeleton.lengths]),
        )
    meshes = (_renumbered(mesh, first_bone, len(first.materials)) for mesh in second.meshes)
    materials = (
        replace(
            material,
            maps={
                role: replace(texture, image=texture.image + len(first.images))
                for role, texture in material.maps.items()
            },
        )
        for material in second.materials
    )
    result = replace(
        first,
        skeleton=skeleton,
        meshes=(*first.meshes, *meshes),
        materials=(*first.materials, *materials),
        images=(*first.images, *second.images),
        clips=_clips_together(first, second),
        source_size=None,
    )
    return result.with_components(
        *(first.component(type(each)).merged(each, second.name) for each in second.components)
    )


def _named_apart(avatar: Avatar, other: Avatar) -> Avatar:
    def free_names(kind: str) -> dict[str, str]:
        own = [each.name for each in getattr(avatar, kind)]
        return dict(zip(own, distinct(own, (each.name for each in getattr(other, kind))), strict=True))

    def renamed(kind: str) -> list:
        items = getattr(avatar, kind)
        names = distinct([each.name for each in items], (each.name for each in getattr(other, kind)))
        return [replace(each, name=name) for each, name in zip(items, names, strict=True)]

    avatar = edits.remap_meshes(avatar, renamed("meshes"), free_names("meshes"))
    avatar = edits.remap_materials(avatar, renamed("materials"), np.append(np.arange(len(avatar.materials)), -1))
    avatar = replace(avatar, images=tuple(renamed("images")))
    if len(avatar.skeleton):
        avatar = edits.rename_bones(avatar, distinct(avatar.skeleton.names, other.skeleton.names))
    return avatar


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
    for name, lead in (seconds | firsts).items():
        own = firsts.get(name) or Clip.still(name, lead.frames, len(first.skeleton))
        other = seconds.get(name) or Clip.still(name, lead.frames, len(second.skeleton))
        clips.append(_side_by_side(own, other if np.array_equal(other.frames, own.frames) else other.at(own.frames)))
    order = list(firsts | seconds)
    return tuple(sorted(clips, key=lambda clip: order.index(clip.name)))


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
