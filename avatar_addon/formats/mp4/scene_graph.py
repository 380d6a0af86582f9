"""The XML scene graph: everything about an avatar but its arrays, with a checksum for each of those."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from lxml import etree

from ...codec.meshes import Grid
from ...core import limits
from ...core.errors import DamagedFileError, NewerFileError, require
from ...core.report import Change
from ...model.avatar import Avatar
from ...model.components import storage
from ...model.components.credits import Credits
from ...model.components.humanoid_map import HumanoidMap
from ...model.material import Image, Map, Material, Toon
from ...model.mesh import Mesh, ShapeKey
from ...model.skeleton import Skeleton
from ..units import metre_by_size
from ..xml_text import Element, escape, parse, unescape
from .schema import SCHEMAS, Attributes, Schema

ROOT = "Avaport"
_NO_STRETCH = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
_ERROR_DECIMALS = 3
_NOISE_DECIMALS = 6

# A reader refuses what lies beyond these.
_LARGEST_NUMBER = 1e15
_LEAST_FPS = 0.01
_MOST_FPS = 30_000
_LEAST_STRETCH_DETERMINANT = 1e-6
_LARGEST_STRETCH = 1e4
_LEAST_BONE_STEP = 1e-15
_LARGEST_WEIGHT_TOTAL = (1 << 16) - 1
_LARGEST_UV_ONE = 1 << 18


@dataclass(frozen=True)
class SceneGraph:
    version: int
    outline: Avatar
    """With empty meshes and images, and no bones or clips."""
    tolerance_mm: float
    bones: int
    bone_step: float
    grid: Grid | None
    stream_sizes: tuple[int, ...]
    checksums: tuple[int, ...]
    """Of the geometry item, of each image, and of the clips' configuration if there is one."""
    has_thumbnail: bool = False
    """It is the last of the images."""
    skipped: tuple[str, ...] = ()
    """The kinds of component that this release does not know."""
    sketch: int | None = None
    """The checksum of that item, which follows the images'."""


def encode(graph: SceneGraph) -> bytes:
    avatar = graph.outline
    schema = SCHEMAS[graph.version]
    root = etree.Element(ROOT)
    _set(
        root,
        version=graph.version,
        name=avatar.name,
        fps=avatar.fps,
        size=avatar.size,
        tolerance=graph.tolerance_mm,
        error=round(avatar.error_mm, _ERROR_DECIMALS),
        streams=graph.stream_sizes,
        crc=graph.checksums,
        metre=None if avatar.metre == metre_by_size(avatar) else avatar.metre,
        thumbnail=graph.has_thumbnail or None,
        sketch=graph.sketch,
    )
    _add_rig(root, graph)
    if graph.grid:
        _add_grid(root, graph.grid)
    for mesh in avatar.meshes:
        _add_mesh(root, mesh, schema)
    for material in avatar.materials:
        _add_material(root, material, schema)
    for image in avatar.images:
        _add(root, "Image", name=image.name, mime=image.mime, size=image.size, **_changed(image, schema.image))
    for term, text in avatar.credits.items():
        _add(root, "Credit", name=term, value=text)
    for kind, text in storage.texts_of(avatar.components).items():
        _add(root, "Component", kind=kind, value=text)
    for change in avatar.changes:
        error_mm = _rounded_up(change.error_mm)
        element = _add(root, "Change", kind=change.kind, before=change.before, after=change.after, error_mm=error_mm)
        _set(element, intended=change.is_intended or None)
    return etree.tostring(root, encoding="UTF-8", xml_declaration=False)


def decode(data: bytes) -> SceneGraph:
    root = parse(data, "The scene graph")
    require(root.tag == ROOT, "its primary item is no avatar")
    version = _get(root, "version", 0)
    if version > max(SCHEMAS):
        raise NewerFileError(version)
    require(version in SCHEMAS, "its format version is missing")
    schema = SCHEMAS[version]
    rig = root.find("Rig")
    if rig is None:
        raise DamagedFileError("its scene graph has no rig")
    components = _texts_by(root, "Component", "kind", "value") if schema.has_components else {}
    outline = _read_outline(root, rig, schema, components)

    bones = _get(rig, "bones", 0)
    bone_step = _get(rig, "step", 0.0)
    has_size = (outline.source_size or 0) > 0
    require(_LEAST_FPS <= outline.fps <= _MOST_FPS and has_size, "its frame rate or size is impossible")
    require(bones >= 0 and bone_step > _LEAST_BONE_STEP and (bones or outline.meshes), "its rig is impossible")
    has_sketch = schema.has_components and "sketch" in root.attrib
    return SceneGraph(
        version=version,
        outline=outline,
        tolerance_mm=_get(root, "tolerance", 0.0),
        bones=bones,
        bone_step=bone_step,
        grid=_read_grid(root.find("Grid")) if outline.meshes else None,
        stream_sizes=_numbers(root, "streams", int),
        checksums=_numbers(root, "crc", int),
        has_thumbnail=schema.has_components and _has_thumbnail(root, outline),
        skipped=tuple(kind for kind in components if kind not in storage.KINDS),
        sketch=_get(root, "sketch", 0) if has_sketch else None,
    )


def _add_rig(root: Element, graph: SceneGraph) -> None:
    avatar = graph.outline
    stretch = tuple(avatar.skeleton.stretch.ravel().tolist())
    rig = _add(
        root,
        "Rig",
        name=None if avatar.skeleton.name == avatar.name else avatar.skeleton.name,
        bones=graph.bones,
        step=graph.bone_step,
        stretch=None if stretch == _NO_STRETCH else stretch,
    )
    for role, bone in avatar.roles.items():
        _add(rig, "Role", name=role, bone=bone)


def _add_grid(root: Element, grid: Grid) -> None:
    _add(
        root,
        "Grid",
        step=grid.step,
        origin=grid.origin,
        mirror_axis=grid.mirror_axis,
        weight_total=grid.weight_total,
        uv_ones=grid.uv_ones,
    )


def _add_mesh(root: Element, mesh: Mesh, schema: Schema) -> None:
    element = _add(root, "Mesh", name=mesh.name, slots=mesh.slots)
    for name in mesh.uv_maps:
        _add(element, "UV", name=name)
    for name in mesh.colours:
        _add(element, "Colour", name=name)
    for key in mesh.shape_keys:
        _add(element, "Key", name=key.name, **_changed(key, schema.key))


def _add_material(root: Element, material: Material, schema: Schema) -> None:
    element = _add(root, "Material", name=material.name, **_changed(material, schema.material))
    for role, texture in material.maps.items():
        _add(element, "Map", role=role, image=texture.image, **_changed(texture, schema.map))
    if material.toon:
        _add(element, "Toon", **_changed(material.toon, schema.toon))
    for name, value in material.extras.items():
        _add(element, "Input", name=name, value=value)


def _rounded_up(error_mm: float) -> float:
    """So that it stays a bound. Noise in the last bits does not push it a step higher."""
    scale = 10**_ERROR_DECIMALS
    return float(math.ceil(round(error_mm * scale, _NOISE_DECIMALS)) / scale)


def _changed(record: object, attributes: Attributes) -> dict[str, Any]:
    """Its fields that differ from what an absent attribute means."""
    return {name: getattr(record, name) for name, absent in attributes.items() if getattr(record, name) != absent}


def _add(parent: Element, tag: str, /, **values: Any) -> Element:
    element = etree.SubElement(parent, tag)
    _set(element, **values)
    return element


def _set(element: Element, /, **values: Any) -> None:
    """Each value is a text, a number or a tuple of numbers. None is left out."""
    for name, value in values.items():
        if isinstance(value, str):
            element.set(name, escape(value))
        elif isinstance(value, tuple):
            element.set(name, " ".join(map(_number_text, value)))
        elif value is not None:
            element.set(name, _number_text(value))


def _number_text(number: float) -> str:
    return f"{number:.7g}" if isinstance(number, float) else str(int(number))


def _read_outline(root: Element, rig: Element, schema: Schema, components: dict[str, str]) -> Avatar:
    """`components` has the JSON of each, by its kind."""
    name = _get(root, "name", "")
    stretch = np.reshape(_get(rig, "stretch", _NO_STRETCH), (3, 3))
    is_solid = np.linalg.det(stretch) > _LEAST_STRETCH_DETERMINANT
    require(is_solid and np.abs(stretch).max() < _LARGEST_STRETCH, "the rig's scale is impossible")
    images = tuple(_read_image(element, schema) for element in root.iterfind("Image"))
    materials = tuple(_read_material(element, schema, len(images)) for element in root.iterfind("Material"))
    limits.MESHES.check(len(root.findall("Mesh")))
    limits.SHAPE_KEYS.check(len(root.findall("Mesh/Key")))
    outline = Avatar(
        name=name,
        skeleton=Skeleton(_get(rig, "name", name), stretch=stretch),
        meshes=tuple(_read_mesh(element, schema, len(materials)) for element in root.iterfind("Mesh")),
        materials=materials,
        images=images,
        fps=_get(root, "fps", 0.0),
        changes=tuple(map(_read_change, root.iterfind("Change"))),
        source_size=_get(root, "size", 0.0),
        error_mm=_get(root, "error", 0.0),
        tolerance_mm=_get(root, "tolerance", 0.0),
    )
    roles = HumanoidMap(_texts_by(rig, "Role", "name", "bone"))
    credits = Credits(_texts_by(root, "Credit", "name", "value"))
    outline = outline.with_components(roles, credits, *storage.from_texts(components))
    outline = replace(outline, metre=_get(root, "metre", metre_by_size(outline)))
    require(outline.metre > 0, "its unit is impossible")
    _require_distinct([mesh.name for mesh in outline.meshes])
    return outline


def _has_thumbnail(root: Element, outline: Avatar) -> bool:
    if not outline.images or not _get(root, "thumbnail", False):
        return False
    used_images = {texture.image for material in outline.materials for texture in material.maps.values()}
    require(len(outline.images) - 1 not in used_images, "a material is impossible")
    return True


def _read_grid(element: Element | None) -> Grid:
    if element is None:
        raise DamagedFileError("its meshes have no grid")
    grid = Grid(
        mirror_axis=_get(element, "mirror_axis", 0),
        weight_total=_get(element, "weight_total", 0),
        uv_ones=_numbers(element, "uv_ones", int),
        step=_get(element, "step", 0.0),
        origin=_get(element, "origin", (0.0, 0.0, 0.0)),
    )
    is_possible = (
        grid.step > 0
        and grid.mirror_axis in range(3)
        and 0 < grid.weight_total <= _LARGEST_WEIGHT_TOTAL
        and all(0 < one <= _LARGEST_UV_ONE for one in grid.uv_ones)
    )
    require(is_possible, "its meshes' grid is impossible")
    return grid


def _read_mesh(element: Element, schema: Schema, material_count: int) -> Mesh:
    """With its names and settings. The streams fill its arrays."""
    slots = _numbers(element, "slots", int)
    are_in_range = all(-1 <= slot < material_count for slot in slots)
    require(slots and are_in_range, "a mesh names a material that does not exist")
    uv_names = _names_of(element, "UV")
    colour_names = _names_of(element, "Colour")
    limits.LAYERS.check(max(len(uv_names), len(colour_names)))
    for names in (uv_names, colour_names, _names_of(element, "Key")):
        _require_distinct(names)
    empty = np.zeros(0, np.int64)
    keys = [
        ShapeKey(_get(key, "name", ""), empty, empty, **_options(key, schema.key)) for key in element.iterfind("Key")
    ]
    return Mesh.empty(
        _get(element, "name", ""),
        slots=slots,
        uv_maps=dict.fromkeys(uv_names, empty),
        colours=dict.fromkeys(colour_names, empty),
        shape_keys=tuple(keys),
    )


def _read_material(element: Element, schema: Schema, image_count: int) -> Material:
    maps = {}
    for stated in element.iterfind("Map"):
        maps[_get(stated, "role", "")] = Map(_get(stated, "image", -1), **_options(stated, schema.map))
    extras = {_get(extra, "name", ""): _numbers(extra, "value", float) for extra in element.iterfind("Input")}
    material = Material(_get(element, "name", ""), maps=maps, extras=extras, **_options(element, schema.material))
    toon_element = element.find("Toon")
    if schema.toon and toon_element is not None:
        toon = Toon(**_options(toon_element, schema.toon))
        require(toon.outline in schema.outlines, "a material is impossible")
        material = replace(material, toon=toon)
    require(material.alpha_mode in schema.alpha_modes, "a material is impossible")
    for role, texture in maps.items():
        is_known = role in schema.map_roles and texture.channel in schema.channels and texture.wrap in schema.wraps
        require(is_known and 0 <= texture.image < image_count, "a material is impossible")
    return material


def _read_image(element: Element, schema: Schema) -> Image:
    """Without its data, which is an item of its own."""
    image = Image(
        name=_get(element, "name", ""),
        data=b"",
        mime=_get(element, "mime", ""),
        size=_get(element, "size", (0, 0)),
        **_options(element, schema.image),
    )
    require(image.mime in schema.image_types and min(image.size) > 0, "an image is impossible")
    limits.IMAGE_SIDE.check(max(image.size), f'The image "{image.name}"')
    return image


def _read_change(element: Element) -> Change:
    return Change(
        kind=_get(element, "kind", ""),
        before=_get(element, "before", 0),
        after=_get(element, "after", 0),
        error_mm=_get(element, "error_mm", 0.0),
        is_intended=_get(element, "intended", False),
    )


def _names_of(parent: Element, tag: str) -> list[str]:
    return [_get(element, "name", "") for element in parent.iterfind(tag)]


def _texts_by(parent: Element, tag: str, key: str, value: str) -> dict[str, str]:
    """Of each child with that tag: one attribute, by another."""
    return {_get(element, key, ""): _get(element, value, "") for element in parent.iterfind(tag)}


def _options(element: Element, attributes: Attributes) -> dict[str, Any]:
    return {name: _get(element, name, absent) for name, absent in attributes.items()}


def _get(element: Element, name: str, default: Any) -> Any:
    """An attribute, of the same type as its default."""
    text = element.get(name)
    if text is None:
        return default
    if isinstance(default, str | None):
        return unescape(text).replace("\0", "")
    defaults = default if isinstance(default, tuple) else (default,)
    numbers = _numbers(element, name, type(defaults[0]))
    require(len(numbers) == len(defaults), f"the scene graph's {name} is miscounted")
    return numbers if isinstance(default, tuple) else numbers[0]


def _numbers(element: Element, name: str, kind: type) -> tuple[Any, ...]:
    try:
        numbers = [float(word) for word in element.get(name, "").split()]
    except ValueError as error:
        raise DamagedFileError(f"the scene graph's {name} is not a number") from error
    require(all(abs(number) < _LARGEST_NUMBER for number in numbers), f"the scene graph's {name} is not a number")
    return tuple(map(kind, numbers))


def _require_distinct(names: list[str]) -> None:
    require(len(set(names)) == len(names), "two things in the scene graph have one name")
