"""Change one colour of an avatar wherever it is painted, and keep the shading around it.

Each texel, corner or material colour belongs to a patch by how near it is to the patch's colour, against its rivals.
Its ratio to that colour is its shading, which is then applied to the new colour. Where faces outside a patch show the
same paint, the patch first gets a material and an image of its own.

Colours are linear RGB, and `index` is that of a material.
"""

from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ...core.names import free_name
from ...geometry import raster
from ...geometry.arrays import Array, length
from ...geometry.signals import fade
from ...model import edits, pictures
from ...model.avatar import Avatar
from ...model.material import Image, Material, to_bytes, to_linear, to_srgb
from ...model.mesh import Mesh
from ...model.texture_use import uvs_for
from ...rendering import rasteriser
from ...rendering.face_colours import by_face
from .colour_regions import Patch
from .surface_colours import tone

Change: TypeAlias = tuple[Patch, Array]
"""A patch, and its new (3,) colour."""

_BLACK_OFFSET = 0.015
"""Added before dividing, so that the noise in black hair is not taken for detail."""
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
"""Rec. 709's weights."""
_CONTRAST_EXPONENT = -0.25
"""Shading is flattened by this power of how much a colour is lightened, or a dark texture's noise would be blotches."""
_LEAST_HEADROOM = 0.05
_RIVALRY_FADE = (0.65, 0.45)
"""From no membership to full, over a colour's distance to the patch's as a share of that plus its nearest rival's."""
_FULL_REACH = 0.6
"""The share of a patch's reach within which a colour belongs to it in full."""
_BLEED_TEXELS = 2
"""The rim around a patch that filtering would draw in."""
_STRAY_FACES = 6
"""So many faces outside a patch may change with it, rather than cost a copy of the image."""


def recoloured(avatar: Avatar, changes: list[Change]) -> Avatar:
    """Each patch gets its new colour, in a texture, a colour layer or a material, whichever holds it."""
    with_cores = []
    for patch, colour in changes:
        avatar = _with_own_materials(avatar, patch)
        with_cores.append((patch, colour))
        if patch.core:
            with_cores.append((patch.core, colour))
    for index, material in enumerate(avatar.materials):
        applicable = [(patch, colour) for patch, colour in with_cores if _has_any(_faces_in(avatar, index, patch))]
        if not applicable:
            continue
        if "colour" in material.maps:
            avatar = _with_texture_painted(avatar, index, applicable)
        elif any(_layer_of(material, mesh) for mesh in avatar.meshes if index in mesh.slots):
            avatar = _with_corners_painted(avatar, index, applicable)
        else:
            avatar = _with_material_painted(avatar, index, applicable)
    return avatar.without_unused_images()


def _faces_in(avatar: Avatar, index: int, patch: Patch) -> list[Array]:
    """For each mesh, the (F,) mask of the patch's faces that have this material."""
    return [
        in_patch & (mesh.face_materials == index) for mesh, in_patch in zip(avatar.meshes, patch.faces, strict=True)
    ]


def _faces_outside(avatar: Avatar, materials: list[int], patch: Patch) -> list[Array]:
    """For each mesh, the (F,) mask of the faces that have one of these materials, and are not the patch's."""
    return [
        np.isin(mesh.face_materials, materials) & ~in_patch
        for mesh, in_patch in zip(avatar.meshes, patch.faces, strict=True)
    ]


def _has_any(masks: list[Array]) -> bool:
    return any(mask.any() for mask in masks)


def _with_own_materials(avatar: Avatar, patch: Patch) -> Avatar:
    """The patch gets a copy of each material whose paint also shows outside it."""
    for index, material in enumerate(avatar.materials):
        faces = _faces_in(avatar, index, patch)
        shows_elsewhere = _shares_texels if "colour" in material.maps else _shares_plain_colour
        if _has_any(faces) and shows_elsewhere(avatar, index, patch):
            avatar = edits.split_material(avatar, index, faces)
            avatar = _with_unshared_image(avatar, len(avatar.materials) - 1)
    return avatar


def _shares_plain_colour(avatar: Avatar, index: int, patch: Patch) -> bool:
    """Whether a material's one colour belongs to the patch, and faces outside the patch have it too."""
    material = avatar.materials[index]
    if any(_layer_of(material, mesh) for mesh in avatar.meshes):
        return False
    is_used_outside = _has_any(_faces_outside(avatar, [index], patch))
    return is_used_outside and _membership(np.array([material.colour]), patch)[0] > 0.5


def _shares_texels(avatar: Avatar, index: int, patch: Patch) -> bool:
    """Whether faces outside the patch show texels that it would repaint, as with a palette."""
    material = avatar.materials[index]
    texture = material.maps["colour"]
    image = avatar.images[texture.image]
    users = [place for place, each in enumerate(avatar.materials) if _uses_image(each, texture.image)]
    outside = zip(avatar.meshes, _faces_outside(avatar, users, patch), strict=True)
    uvs = np.concatenate([by_face(mesh, uvs_for(mesh, texture))[faces] for mesh, faces in outside])
    painted = _texel_mask(avatar, index, patch, image.size, rim=0)
    shared_uvs = uvs[raster.sample(painted, uvs)]
    if len(shared_uvs) <= _STRAY_FACES:
        return False
    colours = _linear(raster.sample(pictures.decode(image), shared_uvs)[:, :3], image) * material.colour
    return bool((_membership(colours, patch) > 0.5).sum() > _STRAY_FACES)


def _uses_image(material: Material, image: int) -> bool:
    return any(texture.image == image for texture in material.maps.values())


def _with_unshared_image(avatar: Avatar, index: int) -> Avatar:
    """The material gets a copy of its colour image if another uses that, so that painting it changes no other."""
    materials = list(avatar.materials)
    material = materials[index]
    texture = material.maps.get("colour")
    others = materials[:index] + materials[index + 1 :]
    if not texture or not any(_uses_image(other, texture.image) for other in others):
        return avatar
    image = avatar.images[texture.image]
    copy = replace(image, name=free_name(image.name, {other.name for other in avatar.images}))
    maps = dict(material.maps)
    for role in ("colour", "alpha"):
        if role in maps and maps[role].image == texture.image:
            maps[role] = replace(maps[role], image=len(avatar.images))
    materials[index] = replace(material, maps=maps)
    return replace(avatar, materials=tuple(materials), images=(*avatar.images, copy))


def _with_colour(avatar: Avatar, index: int, colour: Array) -> Avatar:
    materials = list(avatar.materials)
    materials[index] = replace(materials[index], colour=tuple(colour.tolist()))
    return replace(avatar, materials=tuple(materials))


def _with_material_painted(avatar: Avatar, index: int, changes: list[Change]) -> Avatar:
    """A material of one colour follows the patch that it belongs to most, if it belongs to that by more than half."""
    old = np.array([avatar.materials[index].colour])
    patch, colour = max(changes, key=lambda change: _membership(old, change[0])[0])
    (new,), (membership,) = _shifted(old, patch, colour)
    return _with_colour(avatar, index, new.clip(0, 1)) if membership > 0.5 else avatar


def _with_texture_painted(avatar: Avatar, index: int, changes: list[Change]) -> Avatar:
    """A tint is folded into the texture, which could otherwise never become lighter than the tint."""
    tint = np.array(avatar.materials[index].colour)
    is_tinted = not np.allclose(tint, 1)
    if is_tinted:
        avatar = _with_colour(_with_unshared_image(avatar, index), index, np.ones(3))
    image_index = avatar.materials[index].maps["colour"].image
    image = avatar.images[image_index]
    old = pictures.decode(image)
    height, width, _ = old.shape
    pixels = old.copy()
    if is_tinted:
        tinted_bytes = _bytes(_linear(np.arange(256), image)[:, None] * tint, image)
        pixels[..., :3] = tinted_bytes[old[..., :3], np.arange(3)]
    for patch, colour in changes:
        mask = _texel_mask(avatar, index, patch, (width, height), rim=_BLEED_TEXELS)
        # Each distinct colour is shifted once. An RGBA texel's four bytes sort as one number.
        texels = old[mask]
        _, firsts, inverse = np.unique(texels.view(np.uint32), return_index=True, return_inverse=True)
        inverse = inverse.ravel()
        new, membership = _shifted(_linear(texels[firsts, :3], image) * tint, patch, colour)
        pixels[mask, :3] = np.where(membership[inverse, None] > 0, _bytes(new, image)[inverse], pixels[mask, :3])
    if np.array_equal(pixels, old):
        return avatar
    images = list(avatar.images)
    images[image_index] = replace(image, data=pictures.encode_png(pixels), mime="image/png")
    return replace(avatar, images=tuple(images))


def _with_corners_painted(avatar: Avatar, index: int, changes: list[Change]) -> Avatar:
    """The material's colour is folded into the colour layers, and becomes white."""
    material = avatar.materials[index]
    meshes = list(avatar.meshes)
    for mesh_index, mesh in enumerate(avatar.meshes):
        name = _layer_of(material, mesh)
        if not name or index not in mesh.slots:
            continue
        corner_faces = mesh.polygons.faces
        in_material = (mesh.face_materials == index)[corner_faces]
        layer = mesh.colours[name].copy()
        layer[in_material, :3] *= material.colour
        old = layer[:, :3].copy()
        for patch, colour in changes:
            new, membership = _shifted(old, patch, colour)
            corners = in_material & patch.faces[mesh_index][corner_faces] & (membership > 0)
            layer[corners, :3] = new[corners].clip(0, 1)
        meshes[mesh_index] = replace(mesh, colours=mesh.colours | {name: layer})
    return _with_colour(replace(avatar, meshes=tuple(meshes)), index, np.ones(3))


def _layer_of(material: Material, mesh: Mesh) -> str | None:
    """The name of the mesh's colour layer that the material shows, if any."""
    if material.vertex_colour is None:
        return None
    return material.vertex_colour if material.vertex_colour in mesh.colours else next(iter(mesh.colours), None)


def _linear(values: Array, image: Image) -> Array:
    """From the image's bytes."""
    return to_linear(values / 255) if image.srgb else values / 255


def _bytes(linear: Array, image: Image) -> Array:
    """The inverse of `_linear`."""
    return to_bytes(to_srgb(linear) if image.srgb else linear)


def _texel_mask(avatar: Avatar, index: int, patch: Patch, size: tuple[int, int], *, rim: int) -> Array:
    """(H, W) bool: what the patch shows of the material's colour image, which has this width and height, and a rim."""
    texture = avatar.materials[index].maps["colour"]
    triangles = []
    for mesh, faces in zip(avatar.meshes, _faces_in(avatar, index, patch), strict=True):
        if faces.any():
            corners, owners = mesh.polygons.triangles(mesh.positions)
            triangles.append(uvs_for(mesh, texture)[corners[faces[owners]]])
    return raster.grown(rasteriser.coverage(np.concatenate(triangles), *size), rim)


def _membership(colours: Array, patch: Patch) -> Array:
    """(N,) how much each of (N, 3) colours belongs to the patch, from 0 to 1."""
    tones = tone(colours)
    distance = length(tones - tone(patch.colour))
    if len(patch.rivals):
        rival_distance = np.min([length(tones - rival) for rival in tone(patch.rivals)], axis=0)
    else:
        rival_distance = distance + 1
    against_rivals = fade(distance / np.maximum(distance + rival_distance, 1e-9), *_RIVALRY_FADE)
    return against_rivals * fade(distance, patch.reach, _FULL_REACH * patch.reach)


def _shifted(colours: Array, patch: Patch, wanted: Array) -> tuple[Array, Array]:
    """(N, 3) colours moved from the patch's colour to the wanted one as far as they belong to it, and (N,) how far."""
    ratios = (colours + _BLACK_OFFSET) / (patch.colour + _BLACK_OFFSET)
    shades = (ratios @ _LUMINANCE)[:, None]
    hues = ratios / shades
    lightening = (wanted @ _LUMINANCE + _BLACK_OFFSET) / (patch.colour @ _LUMINANCE + _BLACK_OFFSET)
    contrast = max(1.0, float(lightening)) ** _CONTRAST_EXPONENT
    shades = _with_soft_highlights(shades**contrast, wanted)
    new = np.maximum((wanted + _BLACK_OFFSET) * shades * hues ** (patch.hues * contrast) - _BLACK_OFFSET, 0)
    membership = _membership(colours, patch)
    return colours + membership[:, None] * (new - colours), membership


def _with_soft_highlights(shades: Array, colour: Array) -> Array:
    """(N, 1) factors on a (3,) colour. Those above 1 are squeezed into its headroom, or light hair would burn out."""
    brightest = (1 + _BLACK_OFFSET) / (colour.max() + _BLACK_OFFSET)
    headroom = max(brightest - 1, _LEAST_HEADROOM)
    excess = np.maximum(shades - 1, 0)
    return np.minimum(shades, 1) + excess / (1 + excess / headroom)
