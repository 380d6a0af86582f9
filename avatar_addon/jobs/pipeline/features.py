"""What an avatar may have that a format may lack. A format lists those that it carries, and the rest are warned of."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...adapt.materials.atlases import materials_in_use
from ...formats.vrm import licence
from ...model.avatar import Avatar
from ...model.components.inheritance import Inheritance
from ...model.material import Material
from ...model.texture_use import has_mixed_placements

_LEAST_SCALE_CHANGE = 1e-3


@dataclass(frozen=True)
class Feature:
    users: Callable[[Avatar], list[str]]
    """The names of what has it."""
    warning: str
    """With {format} and {names}."""
    within: "Feature | None" = None
    """Where that is lost as well, this is not worth a warning of its own."""


def _materials_where(test: Callable[[Material], object]) -> Callable[[Avatar], list[str]]:
    def users(avatar: Avatar) -> list[str]:
        materials = [avatar.materials[index] for index in materials_in_use(avatar) if index >= 0]
        return [material.name for material in materials if test(material)]

    return users


def _scaled_bones(avatar: Avatar) -> list[str]:
    scaled = np.zeros(len(avatar.skeleton), bool)
    for clip in avatar.clips:
        scaled |= np.abs(clip.scales - 1).max(axis=(0, 2)) > _LEAST_SCALE_CHANGE
    return [avatar.skeleton.names[bone] for bone in np.flatnonzero(scaled)]


def _on_later_uv_maps(avatar: Avatar) -> list[str]:
    names = []
    for mesh in avatar.meshes:
        later_maps = list(mesh.uv_maps)[1:]
        for index in np.unique(mesh.face_materials[mesh.face_materials >= 0]).tolist():
            material = avatar.materials[index]
            if any(texture.uv_map in later_maps for texture in material.maps.values()):
                names.append(material.name)
    return list(dict.fromkeys(names))


def _unshown_colour_layers(avatar: Avatar) -> list[str]:
    names = []
    for mesh in avatar.meshes:
        names += [name for name in mesh.colours if name not in mesh.shown_colours(avatar.materials)]
    return list(dict.fromkeys(names))


MESHES = Feature(lambda avatar: [mesh.name for mesh in avatar.meshes], "{format} cannot hold meshes.")
MORE_CLIPS = Feature(
    lambda avatar: [avatar.clips[0].name] if len(avatar.clips) > 1 else [],
    "{format} holds one clip, so only {names} was written; choose with --clips.",
)
BONE_SCALE = Feature(_scaled_bones, "{format} cannot hold the scale of bones, which {names} have.")
SPACES_IN_NAMES = Feature(
    lambda avatar: [name for name in avatar.skeleton.names if len(name.split()) > 1],
    "{format} has no spaces in names, so {names} were written with underscores.",
)
INHERITANCE = Feature(
    lambda avatar: list(avatar.component(Inheritance).bones),
    "{format} cannot say that the bones {names} do not inherit all of their parents' rotation and scale. The clips "
    "keep that, and new poses differ; an .mp4 or a .blend keeps it there too.",
    MESHES,
)
UNLIT = Feature(
    _materials_where(lambda material: material.unlit),
    "{format} cannot say that materials are unlit; set that for {names} where you import it.",
    MESHES,
)
TOON = Feature(
    _materials_where(lambda material: material.toon), "{format} cannot hold toon shading, so {names} are flat.", MESHES
)
VERTEX_COLOURS = Feature(
    _materials_where(lambda material: material.vertex_colour is not None or material.vertex_alpha is not None),
    "{format} cannot say that materials use vertex colours; set that for {names} where you import it.",
    MESHES,
)
LATER_UV_MAPS = Feature(
    _on_later_uv_maps,
    "{format} cannot say that materials use a second UV map; set that for {names} where you import it.",
    MESHES,
)
CLIPPED_IMAGES = Feature(
    _materials_where(lambda material: any(texture.wrap == "clip" for texture in material.maps.values())),
    "{format} cannot clip an image, so those of {names} continue past their edges.",
    MESHES,
)
MIXED_PLACEMENTS = Feature(
    _materials_where(has_mixed_placements),
    "The maps of {names} are placed differently on one UV map, which readers of {format} do not agree on; "
    "give them one Mapping node.",
    MESHES,
)
UNSHOWN_COLOURS = Feature(
    _unshown_colour_layers, "No material shows the colour layers {names}, so {format} leaves them out.", MESHES
)
LICENCE = Feature(
    lambda avatar: [avatar.name] if licence.are_a_vrms(avatar.credits) else [],
    "{format} cannot hold the author and licence of {names}, which still apply; pass them on with the file.",
    MESHES,
)
EVERY_FEATURE = (
    MESHES,
    MORE_CLIPS,
    BONE_SCALE,
    SPACES_IN_NAMES,
    INHERITANCE,
    LICENCE,
    UNLIT,
    TOON,
    VERTEX_COLOURS,
    LATER_UV_MAPS,
    CLIPPED_IMAGES,
    MIXED_PLACEMENTS,
    UNSHOWN_COLOURS,
)
