"""Change one colour of an avatar wherever it is painted, and keep the shading around it."""

from dataclasses import replace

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
from .colour_regions import Patch, tone

_FLOOR = 0.015  # added before dividing, so that the noise in black hair is not taken for detail
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
_BLEED_TEXELS = 2
_STRAY_FACES = 6


def recoloured(avatar: Avatar, changes: list[tuple[Patch, Array]]) -> Avatar:
    """Each patch gets its new linear colour, in a texture, a colour layer or a material, whichever holds it."""
    for patch, _ in changes:
        for index in range(len(avatar.materials)):
            if _spills(avatar, index, patch):
                avatar = edits.split_material(avatar, index, _chosen(avatar, index, patch))
                avatar = _with_unshared_image(avatar, len(avatar.materials) - 1)
    changes = [(each, colour) for patch, colour in changes for each in (patch, patch.core) if each]
    for index, material in enumerate(avatar.materials):
        applicable = [(patch, colour) for patch, colour in changes if any(map(np.any, _chosen(avatar, index, patch)))]
        if applicable and "colour" in material.maps:
            avatar = _with_texture_painted(avatar, index, applicable)
        elif applicable and any(_layer_of(material, mesh) for mesh in avatar.meshes if index in mesh.slots):
            avatar = _with_corners_painted(avatar, index, applicable)
        elif applicable:
            colour = np.array([material.colour])
            changed, share = max((_shifted(colour, *change) for change in applicable), key=lambda pair: pair[1][0])
            avatar = _with_colour(avatar, index, changed[0].clip(0, 1)) if share[0] > 0.5 else avatar
    return avatar.without_unused_images()


def _chosen(avatar: Avatar, index: int, patch: Patch) -> list[Array]:
    return [
        in_patch & (mesh.face_materials == index) for mesh, in_patch in zip(avatar.meshes, patch.faces, strict=True)
    ]


def _spills(avatar: Avatar, index: int, patch: Patch) -> bool:
    """Whether faces outside the patch show the same paint, as with a palette or a plain material."""
    material, chosen = avatar.materials[index], _chosen(avatar, index, patch)
    others = [(m.face_materials == index) & ~in_patch for m, in_patch in zip(avatar.meshes, chosen, strict=True)]
    if not any(map(np.any, chosen)):
        return False
    if not (texture := material.maps.get("colour")):
        plain = not any(_layer_of(material, mesh) for mesh in avatar.meshes)
        return (
            plain
            and any(map(np.any, others))
            and _shifted(np.array([material.colour]), patch, patch.colour)[1][0] > 0.5
        )
    image = avatar.images[texture.image]
    users = [place for place, m in enumerate(avatar.materials) if texture.image in {t.image for t in m.maps.values()}]
    others = [
        np.isin(m.face_materials, users) & ~in_patch for m, in_patch in zip(avatar.meshes, patch.faces, strict=True)
    ]
    uvs = np.concatenate([by_face(m, uvs_for(m, texture))[f] for m, f in zip(avatar.meshes, others, strict=True)])
    uvs = uvs[raster.sample(_texels(avatar, material, chosen, image.size, 0), uvs)]
    if len(uvs) <= _STRAY_FACES:
        return False
    colours = _linear(raster.sample(pictures.decode(image), uvs)[:, :3], image) * material.colour
    return bool((_shifted(colours, patch, patch.colour)[1] > 0.5).sum() > _STRAY_FACES)


def _with_unshared_image(avatar: Avatar, index: int) -> Avatar:
    """So that painting the material's colour changes no other material."""
    material, others = avatar.materials[index], avatar.materials[:index] + avatar.materials[index + 1 :]
    texture = material.maps.get("colour")
    if not texture or not any(texture.image == use.image for other in others for use in other.maps.values()):
        return avatar
    image = avatar.images[texture.image]
    image = replace(image, name=free_name(image.name, {other.name for other in avatar.images}))
    maps = {
        role: replace(use, image=len(avatar.images))
        if use.image == texture.image and role in {"colour", "alpha"}
        else use
        for role, use in material.maps.items()
    }
    materials = (*others[:index], replace(material, maps=maps), *others[index:])
    return replace(avatar, materials=materials, images=(*avatar.images, image))


def _with_colour(avatar: Avatar, index: int, colour: Array) -> Avatar:
    materials = list(avatar.materials)
    materials[index] = replace(materials[index], colour=tuple(colour.tolist()))
    return replace(avatar, materials=tuple(materials))


def _with_texture_painted(avatar: Avatar, index: int, changes: list[tuple[Patch, Array]]) -> Avatar:
    """A tint is folded into the texture, which could otherwise never become lighter than the tint."""
    tint = np.array(avatar.materials[index].colour)
    if tinted := not np.allclose(tint, 1):
        avatar = _with_colour(_with_unshared_image(avatar, index), index, np.ones(3))
    material = avatar.materials[index]
    place = material.maps["colour"].image
    image = avatar.images[place]
    old = pictures.decode(image)
    pixels = old.copy()
    if tinted:
        pixels[..., :3] = _bytes(_linear(np.arange(256), image)[:, None] * tint, image)[old[..., :3], np.arange(3)]
    for patch, colour in changes:
        mask = _texels(avatar, material, _chosen(avatar, index, patch), old.shape[1::-1], _BLEED_TEXELS)
        _, first, inverse = np.unique(old[mask].view(np.uint32), return_index=True, return_inverse=True)
        changed, share = _shifted(_linear(old[mask][first, :3], image) * tint, patch, colour)
        inverse = inverse.ravel()
        pixels[mask, :3] = np.where(share[inverse, None] > 0, _bytes(changed, image)[inverse], pixels[mask, :3])
    if np.array_equal(pixels, old):
        return avatar
    image = replace(image, data=pictures.encode_png(pixels), mime="image/png")
    return replace(avatar, images=(*avatar.images[:place], image, *avatar.images[place + 1 :]))


def _with_corners_painted(avatar: Avatar, index: int, changes: list[tuple[Patch, Array]]) -> Avatar:
    material, meshes = avatar.materials[index], list(avatar.meshes)
    for place, mesh in enumerate(avatar.meshes):
        if (name := _layer_of(material, mesh)) and index in mesh.slots:
            layer, in_material = mesh.colours[name].copy(), (mesh.face_materials == index)[mesh.polygons.faces]
            layer[in_material, :3] *= material.colour
            old = layer[:, :3].copy()
            for patch, colour in changes:
                changed, share = _shifted(old, patch, colour)
                corners = in_material & patch.faces[place][mesh.polygons.faces] & (share > 0)
                layer[corners, :3] = changed[corners].clip(0, 1)
            meshes[place] = replace(mesh, colours=mesh.colours | {name: layer})
    return _with_colour(replace(avatar, meshes=tuple(meshes)), index, np.ones(3))


def _layer_of(material: Material, mesh: Mesh) -> str | None:
    if material.vertex_colour is None:
        return None
    return material.vertex_colour if material.vertex_colour in mesh.colours else next(iter(mesh.colours), None)


def _linear(values: Array, image: Image) -> Array:
    return to_linear(values / 255) if image.srgb else values / 255


def _bytes(linear: Array, image: Image) -> Array:
    return to_bytes(to_srgb(linear) if image.srgb else linear)


def _texels(avatar: Avatar, material: Material, chosen: list[Array], size: tuple[int, ...], rim: int) -> Array:
    """(H, W) what these faces show, and a rim that filtering would draw in."""
    triangles = []
    for mesh, faces in zip(avatar.meshes, chosen, strict=True):
        if faces.any():
            corners, owners = mesh.polygons.triangles(mesh.positions)
            triangles.append(uvs_for(mesh, material.maps["colour"])[corners[faces[owners]]])
    return raster.grown(rasteriser.coverage(np.concatenate(triangles), size[0], size[1]), rim)


def _shifted(colours: Array, patch: Patch, wanted: Array) -> tuple[Array, Array]:
    """(N, 3) linear colours moved from the patch's colour to the wanted one, and (N,) how much each belongs to it."""
    tones = tone(colours)
    away = length(tones - tone(patch.colour))
    rival = np.min([length(tones - other) for other in tone(patch.rivals)] or [away + 1], axis=0)
    share = fade(away / np.maximum(away + rival, 1e-9), 0.65, 0.45) * fade(away, patch.reach, 0.6 * patch.reach)
    ratios = (colours + _FLOOR) / (patch.colour + _FLOOR)
    shade = (ratios @ _LUMINANCE)[:, None]
    hues = ratios / shade
    lightened = max(1.0, float((wanted @ _LUMINANCE + _FLOOR) / (patch.colour @ _LUMINANCE + _FLOOR)))
    shade = shade**lightened**-0.25  # or the noise of a dark texture would become blotches
    headroom = (1 + _FLOOR) / (wanted.max() + _FLOOR)  # highlights are compressed, or light hair would burn out
    over = np.maximum(shade - 1, 0)
    softened = np.minimum(shade, 1) + over / (1 + over / max(headroom - 1, 0.05))
    changed = np.maximum((wanted + _FLOOR) * softened * hues ** (patch.hues * lightened**-0.25) - _FLOOR, 0)
    return colours + share[:, None] * (changed - colours), share
