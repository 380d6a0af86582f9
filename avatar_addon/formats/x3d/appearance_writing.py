"""Write materials and images as X3D's Appearance.

X3D's own fields hold what they can, for other readers. Notes hold each map's channel and placement exactly.
"""

import base64

import numpy as np

from ...geometry.arrays import Array
from ...model.avatar import Avatar
from ...model.material import Image, Map, Material
from ..xml_text import Element
from .appearance import BOUNDARY_MODES, texture_fields
from .fields import add, add_notes, token


def add_images(parent: Element, images: tuple[Image, ...], materials: tuple[Material, ...]) -> None:
    """In shapes that are never drawn, so that each is defined once, also where X3D has no field for its use."""
    hidden = add(parent, "Switch", whichChoice=-1)
    for index, image in enumerate(images):
        appearance = add(add(hidden, "Shape"), "Appearance")
        node = add(appearance, "ImageTexture", DEF=_image_name(index), url=[_data_url(image)])
        add_notes(node, name=image.name, srgb=image.srgb)
        _set_sampling(node, _first_use(materials, index))


def add_appearance(shape: Element, material: Material, name: str, avatar: Avatar) -> None:
    """`name` becomes its DEF. The avatar's images must be in the scene, from `add_images`."""
    appearance = add(
        shape, "Appearance", DEF=name, alphaMode=material.alpha_mode.upper(), alphaCutoff=_clamped(material.cutoff)
    )
    _add_material_notes(appearance, material)
    node = _add_material_node(appearance, material)
    for role, field in texture_fields(material).items():
        texture = material.maps.get(role)
        if texture is None:
            continue
        if role == "roughness" and texture.channel != "g":  # other readers would take it from the green channel
            continue
        _add_texture(node, texture, field, avatar)
        if texture.uv_map:
            node.set(field + "Mapping", token(texture.uv_map))
    if "colour" in material.maps:
        _add_texture_transform(appearance, material.maps["colour"])


def _add_material_notes(appearance: Element, material: Material) -> None:
    notes: dict[str, object] = {
        "name": material.name,
        "specular": material.specular,
        "emission": material.emission if max(material.emission) > 1 else None,
        "vertexColour": material.vertex_colour,
        "vertexAlpha": material.vertex_alpha,
        "inputs": list(material.extras) or None,
    }
    for role, texture in material.maps.items():
        notes[role + "Map"] = [_image_name(texture.image), texture.channel, texture.wrap, texture.uv_map]
        notes[role + "Placement"] = (*texture.offset, texture.rotation, *texture.scale, texture.nearest)
    for index, values in enumerate(material.extras.values()):
        notes[f"input{index}"] = values
    add_notes(appearance, **notes)


def _add_material_node(appearance: Element, material: Material) -> Element:
    colour = _clamped(material.colour)
    transparency = _clamped(1 - material.alpha)
    if material.unlit:
        return add(appearance, "UnlitMaterial", emissiveColor=colour, transparency=transparency)
    return add(
        appearance,
        "PhysicalMaterial",
        baseColor=colour,
        transparency=transparency,
        metallic=_clamped(material.metallic),
        roughness=_clamped(material.roughness),
        emissiveColor=_clamped(material.emission),
        normalScale=max(0.0, material.normal_strength),
        occlusionStrength=_clamped(material.occlusion_strength),
    )


def _add_texture(material_node: Element, texture: Map, field: str, avatar: Avatar) -> None:
    """Sampling belongs to the texture's node, so an image that is sampled in two ways is written twice."""
    first = _first_use(avatar.materials, texture.image)
    if first.wrap == texture.wrap and first.nearest == texture.nearest:
        add(material_node, "ImageTexture", USE=_image_name(texture.image), containerField=field)
        return
    node = add(material_node, "ImageTexture", url=[_data_url(avatar.images[texture.image])], containerField=field)
    _set_sampling(node, texture)


def _set_sampling(node: Element, texture: Map) -> None:
    if texture.wrap in {"extend", "clip"}:
        node.set("repeatS", "false")
        node.set("repeatT", "false")
    if texture.nearest or texture.wrap in {"mirror", "clip"}:
        add(
            node,
            "TextureProperties",
            boundaryModeS=BOUNDARY_MODES[texture.wrap],
            boundaryModeT=BOUNDARY_MODES[texture.wrap],
            magnificationFilter="NEAREST_PIXEL" if texture.nearest else "AVG_PIXEL",
            minificationFilter="NEAREST_PIXEL" if texture.nearest else "AVG_PIXEL_AVG_MIPMAP",
            generateMipMaps=not texture.nearest,
        )


def _add_texture_transform(appearance: Element, texture: Map) -> None:
    """Nothing is added for a map that leaves UVs where they are."""
    triangle = np.eye(3, 2)
    if np.allclose(texture.place(triangle), triangle):
        return
    # X3D shifts first and a map shifts last, so the offset is taken back through the rotation and the scale.
    linear = texture.place(np.eye(2)) - texture.offset
    translation = texture.offset @ np.linalg.pinv(linear)
    add(appearance, "TextureTransform", translation=translation, rotation=texture.rotation, scale=texture.scale)


def _first_use(materials: tuple[Material, ...], image: int) -> Map:
    for material in materials:
        for texture in material.maps.values():
            if texture.image == image:
                return texture
    return Map(image)


def _image_name(index: int) -> str:
    return f"image_{index}"


def _data_url(image: Image) -> str:
    return f"data:{image.mime};base64,{base64.b64encode(image.data).decode()}"


def _clamped(values: float | tuple[float, ...]) -> Array:
    return np.clip(np.asarray(values, float), 0, 1)
