"""Read and write back what only VRM 0.x has: Unity's humanoid settings, and the rest of MToon's properties.

Of a material, only what differs from the entry that we would write is kept.
"""

import base64
from dataclasses import replace

import numpy as np

from ...core.errors import DamagedFileError
from ...model import pictures
from ...model.components.unity_settings import ShaderSettings, Stated, UnitySettings
from ...model.material import Image, Map, Material
from ..gltf.builder import Json
from ..gltf.entries import Entry, valid_text
from ..gltf.reading import Scene
from ..gltf.writing import SceneWriter
from ..image_metadata import stripped
from .old_materials import shader_entry

_HUMANOID_DEFAULTS = {
    "armStretch": 0.05,
    "legStretch": 0.05,
    "upperArmTwist": 0.5,
    "lowerArmTwist": 0.5,
    "upperLegTwist": 0.5,
    "lowerLegTwist": 0.5,
    "feetSpacing": 0.0,
}
_MAY_TRANSLATE = "hasTranslationDoF"
_LIMIT_VECTORS = ("min", "max", "center")
_SHADOW_MAPS = ("_ReceiveShadowTexture", "_ShadingGradeTexture")
_LARGEST_MAP_BYTES = 2**18
"""They travel in an avatar file's header, which a player must have before it shows anything."""
_SAME = 1e-5
"""Between two values of a property, of which one may have been stored in single precision."""


def read_humanoid(humanoid: Entry) -> UnitySettings:
    """Only what is not at Unity's defaults."""
    numbers = {name: humanoid.number(name, default) for name, default in _HUMANOID_DEFAULTS.items()}
    settings = {name: value for name, value in numbers.items() if abs(value - _HUMANOID_DEFAULTS[name]) > _SAME}
    if humanoid.flag(_MAY_TRANSLATE):
        settings[_MAY_TRANSLATE] = 1.0
    limits = {}
    for bone in humanoid.rows("humanBones"):
        if "useDefaultValues" in bone and not bone.flag("useDefaultValues"):
            vectors = {name: tuple(bone.table(name).number(axis, 0) for axis in "xyz") for name in _LIMIT_VECTORS}
            limits[bone.text("bone")] = vectors | {"axisLength": (bone.number("axisLength", 0),)}
    return UnitySettings(humanoid=settings, limits=limits)


def humanoid_fields(settings: UnitySettings) -> Json:
    numbers = {name: settings.humanoid.get(name, default) for name, default in _HUMANOID_DEFAULTS.items()}
    return numbers | {_MAY_TRANSLATE: _MAY_TRANSLATE in settings.humanoid}


def limit_fields(settings: UnitySettings, bone: str) -> Json:
    """`bone` is a role, as 0.x calls it."""
    fields: Json = {"useDefaultValues": bone not in settings.limits}
    for name, values in settings.limits.get(bone, {}).items():
        fields[name] = dict(zip("xyz", values, strict=False)) if name in _LIMIT_VECTORS else sum(values)
    return fields


def read_shaders(scene: Scene, vrm: Entry, materials: tuple[Material, ...]) -> dict[str, ShaderSettings]:
    """By the name of each toon material that has any."""
    found = {}
    for material, row in zip(materials, vrm.rows("materialProperties"), strict=False):
        if not material.toon:
            continue
        ours = shader_entry(material)
        derived = _numbers_of(Entry(ours))
        properties = {table: _differing(values, derived[table]) for table, values in _numbers_of(row).items()}
        tags = row.table("tagMap")
        found[material.name] = ShaderSettings(
            properties={table: values for table, values in properties.items() if values},
            tags={valid_text(name): tags.text(name) for name in tags if name not in ours["tagMap"]},
            maps=_read_maps(scene, row),
        )
    return {name: settings for name, settings in found.items() if settings != ShaderSettings()}


def restore_shader(scene: SceneWriter, entry: Json, material: Material, settings: ShaderSettings) -> None:
    """Put back into a toon material's entry what its file stated."""
    for table, derived in _numbers_of(Entry(entry)).items():
        for name, stated in settings.properties.get(table, {}).items():
            if not stated.value or not _are_same(stated.derived, derived.get(name, ())):
                continue
            if table == "vectorProperties":
                entry[table][name] = list(stated.value)
            elif table == "keywordMap":
                entry[table][name] = bool(stated.value[0])
            elif table == "floatProperties":
                entry[table][name] = stated.value[0]
            else:
                entry["renderQueue"] = int(stated.value[0])
    entry["tagMap"] = settings.tags | entry["tagMap"]
    sampling = material.maps.get("colour", Map(0))
    for name, text in settings.maps.items():
        entry["textureProperties"][name] = scene.materials.add_texture(_image_from(name, text), sampling)


def _numbers_of(entry: Entry) -> dict[str, dict[str, tuple[float, ...]]]:
    """A material's properties by table and name. A keyword is 0 or 1."""
    floats = entry.table("floatProperties")
    vectors = entry.table("vectorProperties")
    keywords = entry.table("keywordMap")
    return {
        "floatProperties": {valid_text(name): (floats.number(name, 0),) for name in floats},
        "vectorProperties": {valid_text(name): vectors.numbers(name) for name in vectors},
        "keywordMap": {valid_text(name): (float(keywords.flag(name)),) for name in keywords},
        "renderQueue": {"": (entry.number("renderQueue", 0),)} if "renderQueue" in entry else {},
    }


def _differing(stated: dict[str, tuple[float, ...]], derived: dict[str, tuple[float, ...]]) -> dict[str, Stated]:
    pairs = {name: Stated(value, derived.get(name, ())) for name, value in stated.items()}
    return {name: pair for name, pair in pairs.items() if not _are_same(pair.value, pair.derived)}


def _are_same(first: tuple[float, ...], second: tuple[float, ...]) -> bool:
    return len(first) == len(second) and bool(np.allclose(first, second, rtol=0, atol=_SAME))


def _read_maps(scene: Scene, row: Entry) -> dict[str, str]:
    maps = {}
    for name in _SHADOW_MAPS:
        texture = row.table("textureProperties").index(name, "textures")
        source = None if texture is None else scene.textures.source_of(row.root.row("textures", texture))
        image = None if source is None else scene.textures.read_image(source)
        if image:
            maps[name] = base64.b64encode(_small_file(image)).decode()
    return maps


def _small_file(image: Image) -> bytes:
    """A PNG or a JPEG with no private data. Its sides are halved until it is small enough."""
    image = replace(image, data=stripped(image.data))
    if image.mime in {"image/png", "image/jpeg"} and len(image.data) <= _LARGEST_MAP_BYTES:
        return image.data
    pixels = pictures.decode(image)
    data = pictures.encode_png(pixels)
    while len(data) > _LARGEST_MAP_BYTES:
        height, width = pixels.shape[:2]
        pixels = pictures.resized(pixels, max(1, width // 2), max(1, height // 2))
        data = pictures.encode_png(pixels)
    return data


def _image_from(name: str, text: str) -> Image:
    try:
        data = base64.b64decode(text)
    except ValueError:
        data = b""
    described = pictures.describe(data)
    if not described:
        raise DamagedFileError(f'its map "{name}" is no image')
    mime, size = described
    return Image(name.removeprefix("_"), data, mime, size)
