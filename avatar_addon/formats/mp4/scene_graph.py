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
_LARGEST_NUMBER = 1e15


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
    avatar, skeleton, schema = graph.outline, graph.outline.skeleton, SCHEMAS[graph.version]
    root = etree.Element(ROOT)
    _set(root, version=graph.version, name=avatar.name, fps=avatar.fps, size=avatar.size, tolerance=graph.tolerance_mm)
    _set(root, error=round(avatar.error_mm, 3), streams=graph.stream_sizes, crc=graph.checksums)
    _set(root, metre=None if avatar.metre == metre_by_size(avatar) else avatar.metre)
    stretch = None if np.array_equal(skeleton.stretch, np.eye(3)) else tuple(skeleton.stretch.ravel().tolist())
    name = None if skeleton.name == avatar.name else skeleton.name
    rig = _add(root, "Rig", name=name, bones=graph.bones, step=graph.bone_step, stretch=stretch)
    for role, bone in avatar.roles.items():
        _add(rig, "Role", name=role, bone=bone)
    if grid := graph.grid:
        element = _add(root, "Grid", step=grid.step, origin=grid.origin, mirror_axis=grid.mirror_axis)
        _set(element, weight_total=grid.weight_total, uv_ones=grid.uv_ones)
    for mesh in avatar.meshes:
        element = _add(root, "Mesh", name=mesh.name, slots=mesh.slots)
        for tag, names in (("UV", mesh.uv_maps), ("Colour", mesh.colours)):
            for layer in names:
                _add(element, tag, name=layer)
        for key in mesh.shape_keys:
            _add(element, "Key", name=key.name, **_changed(key, schema.key))
    for material in avatar.materials:
        element = _add(root, "Material", name=material.name, **_changed(material, schema.material))
        for role, texture in material.maps.items():
            _add(element, "Map", role=role, image=texture.image, **_changed(texture, schema.map))
        if material.toon:
            _add(element, "Toon", **_changed(material.toon, schema.toon))
        for extra, value in material.extras.items():
            _add(element, "Input", name=extra, value=value)
    for image in avatar.images:
        _add(root, "Image", name=image.name, mime=image.mime, size=image.size, **_changed(image, schema.image))
    for term, text in avatar.credits.items():
        _add(root, "Credit", name=term, value=text)
    _set(root, thumbnail=graph.has_thumbnail or None, sketch=graph.sketch)
    for kind, text in storage.texts_of(avatar.components).items():
        _add(root, "Component", kind=kind, value=text)
    for change in avatar.changes:
        error = math.ceil(round(change.error_mm * 1000, 6)) / 1000
        element = _add(root, "Change", kind=change.kind, before=change.before, after=change.after, error_mm=error)
        _set(element, intended=change.is_intended or None)
    return etree.tostring(root, encoding="UTF-8", xml_declaration=False)


def _changed(record: object, attributes: Attributes) -> dict[str, Any]:
    return {name: value for name, absent in attributes.items() if (value := getattr(record, name)) != absent}


def _add(parent: Element, tag: str, /, **values: Any) -> Element:
    return _set(etree.SubElement(parent, tag), **values)


def _set(element: Element, /, **values: Any) -> Element:
    for name, value in values.items():
        if isinstance(value, str):
            element.set(name, escape(value))
        elif value is not None:
            numbers = value if isinstance(value, tuple) else (value,)
            element.set(name, " ".join(f"{n:.7g}" if isinstance(n, float) else str(int(n)) for n in numbers))
    return element


def decode(data: bytes) -> SceneGraph:
    root = parse(data, "The scene graph")
    require(root.tag == ROOT, "its primary item is no avatar")
    if (version := _get(root, "version", 0)) > max(SCHEMAS):
        raise NewerFileError(version)
    require(version in SCHEMAS, "its format version is missing")
    schema, name, rig = SCHEMAS[version], _get(root, "name", ""), root.find("Rig")
    if rig is None:
        raise DamagedFileError("its scene graph has no rig")
    stretch = np.reshape(_get(rig, "stretch", tuple(np.eye(3).ravel().tolist())), (3, 3))
    require(1e-6 < np.linalg.det(stretch) and np.abs(stretch).max() < 1e4, "the rig's scale is impossible")  # noqa: SIM300
    roles = {_get(role, "name", ""): _get(role, "bone", "") for role in rig.iterfind("Role")}
    credits = {_get(credit, "name", ""): _get(credit, "value", "") for credit in root.iterfind("Credit")}
    images = tuple(_image(element, schema) for element in root.iterfind("Image"))
    materials = tuple(_material(element, schema, len(images)) for element in root.iterfind("Material"))
    limits.MESHES.check(len(root.findall("Mesh")))
    limits.SHAPE_KEYS.check(len(root.findall("Mesh/Key")))
    stored = {_get(c, "kind", ""): _get(c, "value", "") for c in root.iterfind("Component") if schema.has_components}
    outline = Avatar(
        name=name,
        skeleton=Skeleton(_get(rig, "name", name), stretch=stretch),
        meshes=tuple(_mesh(element, schema, len(materials)) for element in root.iterfind("Mesh")),
        materials=materials,
        images=images,
        fps=_get(root, "fps", 0.0),
        changes=tuple(
            Change(
                _get(c, "kind", ""),
                _get(c, "before", 0),
                _get(c, "after", 0),
                _get(c, "error_mm", 0.0),
                _get(c, "intended", False),
            )
            for c in root.iterfind("Change")
        ),
        source_size=_get(root, "size", 0.0),
        error_mm=_get(root, "error", 0.0),
        tolerance_mm=_get(root, "tolerance", 0.0),
    ).with_components(HumanoidMap(roles), Credits(credits), *storage.from_texts(stored))
    outline = replace(outline, metre=_get(root, "metre", metre_by_size(outline)))
    require(outline.metre > 0, "its unit is impossible")
    _require_distinct([mesh.name for mesh in outline.meshes])
    bones, step = _get(rig, "bones", 0), _get(rig, "step", 0.0)
    require(0.01 <= outline.fps <= 30_000 and (outline.source_size or 0) > 0, "its frame rate or size is impossible")
    require(bones >= 0 and step > 1e-15 and (bones or outline.meshes), "its rig is impossible")
    grid = _grid(root.find("Grid")) if outline.meshes else None
    sizes, checksums = (tuple(_numbers(root, attribute, int)) for attribute in ("streams", "crc"))
    has_thumbnail = bool(schema.has_components and images and _get(root, "thumbnail", False))
    last_is_used = any(texture.image == len(images) - 1 for m in materials for texture in m.maps.values())
    require(not (has_thumbnail and last_is_used), "a material is impossible")
    skipped = tuple(kind for kind in stored if kind not in storage.KINDS)
    tolerance = _get(root, "tolerance", 0.0)
    sketch = _get(root, "sketch", 0) if schema.has_components and "sketch" in root.attrib else None
    return SceneGraph(version, outline, tolerance, bones, step, grid, sizes, checksums, has_thumbnail, skipped, sketch)


def _grid(element: Element | None) -> Grid:
    if element is None:
        raise DamagedFileError("its meshes have no grid")
    values = {name: _get(element, name, 0) for name in ("mirror_axis", "weight_total")}
    ones = tuple(_numbers(element, "uv_ones", int))
    grid = Grid(_get(element, "step", 0.0), _get(element, "origin", (0.0, 0.0, 0.0)), uv_ones=ones, **values)
    fits = grid.step > 0 and 0 <= grid.mirror_axis < 3 and 0 < grid.weight_total < 1 << 16
    require(fits and all(0 < one <= 1 << 18 for one in ones), "its meshes' grid is impossible")
    return grid


def _mesh(element: Element, schema: Schema, materials: int) -> Mesh:
    slots = tuple(_numbers(element, "slots", int))
    require(slots and all(-1 <= slot < materials for slot in slots), "a mesh names a material that does not exist")
    uv_maps, colours, keys = ([_get(e, "name", "") for e in element.iterfind(tag)] for tag in ("UV", "Colour", "Key"))
    limits.LAYERS.check(max(len(uv_maps), len(colours)))
    for names in (uv_maps, colours, keys):
        _require_distinct(names)
    nothing = np.zeros(0, np.int64)
    options = [_options(key, schema.key) for key in element.iterfind("Key")]
    return Mesh.empty(
        _get(element, "name", ""),
        slots=slots,
        uv_maps=dict.fromkeys(uv_maps, nothing),
        colours=dict.fromkeys(colours, nothing),
        shape_keys=tuple(
            ShapeKey(name, nothing, nothing, **key_options) for name, key_options in zip(keys, options, strict=True)
        ),
    )


def _material(element: Element, schema: Schema, images: int) -> Material:
    maps = {_get(m, "role", ""): Map(_get(m, "image", -1), **_options(m, schema.map)) for m in element.iterfind("Map")}
    extras = {_get(extra, "name", ""): tuple(_numbers(extra, "value", float)) for extra in element.iterfind("Input")}
    material = Material(_get(element, "name", ""), maps=maps, extras=extras, **_options(element, schema.material))
    if schema.toon and (stated := element.find("Toon")) is not None:
        material = replace(material, toon=(toon := Toon(**_options(stated, schema.toon))))
        require(toon.outline in schema.outlines, "a material is impossible")
    fits = all(0 <= t.image < images and t.channel in schema.channels and t.wrap in schema.wraps for t in maps.values())
    require(
        fits and maps.keys() <= set(schema.map_roles) and material.alpha_mode in schema.alpha_modes,
        "a material is impossible",
    )
    return material


def _image(element: Element, schema: Schema) -> Image:
    image = Image(
        _get(element, "name", ""),
        b"",
        _get(element, "mime", ""),
        _get(element, "size", (0, 0)),
        **_options(element, schema.image),
    )
    require(image.mime in schema.image_types and min(image.size) > 0, "an image is impossible")
    limits.IMAGE_SIDE.check(max(image.size), f'The image "{image.name}"')
    return image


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
    return tuple(numbers) if isinstance(default, tuple) else numbers[0]


def _numbers(element: Element, name: str, kind: type) -> list[Any]:
    try:
        numbers = [float(word) for word in element.get(name, "").split()]
    except ValueError as error:
        raise DamagedFileError(f"the scene graph's {name} is not a number") from error
    require(all(abs(number) < _LARGEST_NUMBER for number in numbers), f"the scene graph's {name} is not a number")
    return [kind(number) for number in numbers]


def _require_distinct(names: list[str]) -> None:
    require(len(set(names)) == len(names), "two things in the scene graph have one name")
