"""Several avatars as one, to be filmed together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .avatar import Avatar
from .clip import Clip
from .mesh import Skin
from .skeleton import Skeleton


def together(avatars: Sequence[Avatar]) -> Avatar:
    """Each has one clip, and all have the same frames. Names get the avatar's number, and components are left out."""
    if len(avatars) == 1:
        return avatars[0]
    names, parents, meshes, materials, images, shapes = [], [], [], [], [], []  # type: ignore[var-annotated]
    for number, avatar in enumerate(avatars, 1):
        for mesh in avatar.meshes:
            skin = Skin((mesh.skin.bones + len(names)) * (mesh.skin.weights > 0), mesh.skin.weights)
            slots = tuple(slot + len(materials) * (slot >= 0) for slot in mesh.slots)
            meshes.append(replace(mesh, name=f"{number} {mesh.name}", skin=skin, slots=slots))
        for material in avatar.materials:
            maps = {role: replace(each, image=each.image + len(images)) for role, each in material.maps.items()}
            materials.append(replace(material, name=f"{number} {material.name}", maps=maps))
        images += [replace(image, name=f"{number} {image.name}") for image in avatar.images]
        shapes += [replace(track, mesh=f"{number} {track.mesh}", face_action="") for track in avatar.clips[0].shapes]
        parents.append(avatar.skeleton.parents + len(names) * (avatar.skeleton.parents >= 0))
        names += [f"{number} {name}" for name in avatar.skeleton.names]
    rest, lengths = (np.concatenate([getattr(each.skeleton, part) for each in avatars]) for part in ("rest", "lengths"))
    skeleton, first = Skeleton("Cast", tuple(names), np.concatenate(parents), rest, lengths), avatars[0].clips[0]
    tracks = {
        part: np.concatenate([getattr(each.clips[0], part) for each in avatars], axis=1)
        for part in ("translations", "rotations", "scales")
    }
    clip = replace(Clip.still(first.name, first.frames, len(names)), shapes=tuple(shapes), **tracks)
    name = " and ".join(avatar.name for avatar in avatars)
    return Avatar(name, skeleton, tuple(meshes), tuple(materials), tuple(images), (clip,), avatars[0].fps)
