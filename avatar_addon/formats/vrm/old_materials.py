"""VRM 0.x's `materialProperties`, read and written: the properties of a shader in Unity, beside each glTF material.

0.x states the edge between light and shade by where it begins and how hard it is. 1.0, which `Toon` follows, states
its middle and its width. Both directions go through the width of that edge, as UniVRM's migration does.
"""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...model.components.component import Vector, vector
from ...model.material import Map, Material, Toon, to_linear, to_srgb
from ..gltf.builder import Json, json_object
from ..gltf.entries import Entry
from ..gltf.material_reading import Textures
from ..gltf.reading import Scene
from ..gltf.writing import SceneWriter
from .terms import OLD_OUTLINES, OLD_TEXTURES, TOON_TEXTURES

_LINEAR_EMISSION_SINCE = 107
"""UniVRM's minor version. Earlier ones wrote the emission of materials other than MToon in sRGB."""
_MTOON_VERSION = 38
_LARGEST_QUEUE_OFFSET = 9
_LEAST_DIVISOR = 1e-6

# The values of Unity's and MToon's enumerations.
_OPAQUE, _CUTOUT, _TRANSPARENT, _TRANSPARENT_WITH_DEPTH = range(4)
_CULL_NONE, _CULL_FRONT, _CULL_BACK = range(3)
_FIXED_OUTLINE_COLOUR, _MIXED_OUTLINE_COLOUR = range(2)
_BLEND_ZERO = 0
_BLEND_ONE = 1
_BLEND_SOURCE_ALPHA = 5
_BLEND_ONE_MINUS_SOURCE_ALPHA = 10


class _RenderState(NamedTuple):
    render_type: str
    queue: int
    source_blend: int
    destination_blend: int


_RENDER_STATES = {
    _OPAQUE: _RenderState("Opaque", 2000, _BLEND_ONE, _BLEND_ZERO),
    _CUTOUT: _RenderState("TransparentCutout", 2450, _BLEND_ONE, _BLEND_ZERO),
    _TRANSPARENT: _RenderState("Transparent", 3000, _BLEND_SOURCE_ALPHA, _BLEND_ONE_MINUS_SOURCE_ALPHA),
    _TRANSPARENT_WITH_DEPTH: _RenderState("Transparent", 2501, _BLEND_SOURCE_ALPHA, _BLEND_ONE_MINUS_SOURCE_ALPHA),
}


def read_materials(scene: Scene, vrm: Entry) -> tuple[Material, ...]:
    """The scene's materials, as their properties in Unity have them."""
    materials = list(scene.avatar.materials)
    rows = vrm.rows("materialProperties")[: vrm.root.count("materials")]
    univrm = re.match(r"UniVRM-0\.(\d{1,6})", vrm.text("exporterVersion"))
    has_srgb_emission = univrm and int(univrm[1]) < _LINEAR_EMISSION_SINCE
    for index, row in enumerate(rows):
        shader = row.text("shader")
        if shader == "VRM/MToon":
            materials[index] = _read_mtoon(row, materials[index].name, scene.textures)
        elif shader.startswith("VRM/Unlit"):
            materials[index] = replace(materials[index], unlit=True)
        elif has_srgb_emission:
            materials[index] = _with_linear_emission(materials[index])
    _rank_queues(materials, rows, writes_depth=False)
    _rank_queues(materials, rows, writes_depth=True)
    return tuple(materials)


def material_entry(scene: SceneWriter, material: Material) -> Json:
    """Its textures are added to the file."""
    return shader_entry(material) | {"textureProperties": _texture_properties(scene, material) if material.toon else {}}


def shader_entry(material: Material) -> Json:
    """Without its textures."""
    toon = material.toon
    if not toon:
        entry: Json = {"name": material.name, "shader": "VRM_USE_GLTFSHADER", "renderQueue": -1}
        tables = ("floatProperties", "vectorProperties", "keywordMap", "tagMap")
        return entry | {name: {} for name in tables}
    blend_mode = _blend_mode_of(material, toon)
    state = _RENDER_STATES[blend_mode]
    queue_offset = toon.queue_offset if blend_mode >= _TRANSPARENT else 0
    return {
        "name": material.name,
        "shader": "VRM/MToon",
        "renderQueue": state.queue + queue_offset,
        "floatProperties": _float_properties(material, toon, blend_mode),
        "vectorProperties": _vector_properties(material, toon),
        "keywordMap": _keywords(material, toon, blend_mode),
        "tagMap": {"RenderType": state.render_type},
    }


def _with_linear_emission(material: Material) -> Material:
    emission = np.array(material.emission)
    strength = max(1, *emission)
    return replace(material, emission=vector(to_linear(emission / strength) * strength))


def _rank_queues(materials: list[Material], rows: list[Entry], *, writes_depth: bool) -> None:
    """Unity's queues become `Toon.queue_offset`: ranks that end at 0, or that begin at 0 for those that write depth."""
    toons = {}
    for index, material in enumerate(materials[: len(rows)]):
        if material.toon and material.alpha_mode == "blend" and material.toon.writes_depth == writes_depth:
            toons[index] = material.toon
    queues = {index: rows[index].number("renderQueue", 0) for index in toons}
    ascending = sorted(set(queues.values()))
    for index, toon in toons.items():
        rank = ascending.index(queues[index])
        if writes_depth:
            offset = min(_LARGEST_QUEUE_OFFSET, rank)
        else:
            last_rank = len(ascending) - 1
            offset = max(-_LARGEST_QUEUE_OFFSET, rank - last_rank)
        materials[index] = replace(materials[index], toon=replace(toon, queue_offset=offset))


def _read_mtoon(row: Entry, name: str, textures: Textures) -> Material:
    floats = row.table("floatProperties")
    vectors = row.table("vectorProperties")
    blend_mode = floats.number("_BlendMode", _blend_mode_in(row.table("keywordMap")))
    if blend_mode >= _TRANSPARENT:
        alpha_mode = "blend"
    elif blend_mode == _OPAQUE:
        alpha_mode = "opaque"
    else:
        alpha_mode = "mask"
    has_alpha = alpha_mode != "opaque"
    maps = _read_maps(row, textures, has_alpha=has_alpha)
    toon = _read_toon(floats, vectors, blend_mode, has_matcap="matcap" in maps)
    return Material(
        name,
        colour=_linear_colour(vectors, "_Color", 1, 1, 1),
        alpha=vectors.numbers("_Color", 1, 1, 1, 1)[3] if has_alpha else 1.0,
        emission=vectors.numbers("_EmissionColor", 0, 0, 0),  # it is linear already
        normal_strength=floats.number("_BumpScale", 1),
        alpha_mode=alpha_mode,
        cutoff=floats.number("_Cutoff", 0.5),
        unlit=True,
        culled=floats.number("_CullMode", _CULL_BACK) != _CULL_NONE,
        maps=maps,
        toon=toon,
    )


def _blend_mode_in(keywords: Entry) -> int:
    if keywords.flag("_ALPHABLEND_ON"):
        return _TRANSPARENT
    return _CUTOUT if keywords.flag("_ALPHATEST_ON") else _OPAQUE


def _read_maps(row: Entry, textures: Textures, *, has_alpha: bool) -> dict[str, Map]:
    """All but the matcap share the placement of the main texture."""
    u, v, width, height = row.table("vectorProperties").numbers("_MainTex", 0, 0, 1, 1)
    maps: dict[str, Map] = {}
    for role, name in OLD_TEXTURES.items():
        placement = Map(0) if role == "matcap" else Map(0, offset=(u, v), scale=(width, height))
        _, channel = TOON_TEXTURES.get(role, ("", "rgb"))
        channels = {role: channel}
        if role == "colour" and has_alpha:
            channels["alpha"] = "a"
        texture = row.table("textureProperties").index(name, "textures")
        maps |= textures.maps_of(texture, placement, channels)
    return maps


def _read_toon(floats: Entry, vectors: Entry, blend_mode: float, *, has_matcap: bool) -> Toon:
    edge_start = floats.number("_ShadeShift", 0)
    outline: Any = _outline_of(floats.number("_OutlineWidthMode", 0))
    edge_width = (1 - floats.number("_ShadeToony", 0.9)) * (1 - edge_start)
    outline_lighting = floats.number("_OutlineLightingMix", 1)
    if floats.number("_OutlineColorMode", 0) != _MIXED_OUTLINE_COLOUR:
        outline_lighting *= 0
    default_z_write = int(blend_mode == _TRANSPARENT_WITH_DEPTH)
    return Toon(
        shade=_linear_colour(vectors, "_ShadeColor", 0.97, 0.81, 0.86),
        shading_shift=-edge_start - edge_width / 2,
        toony=1 - edge_width / 2,
        gi_equalisation=1 - floats.number("_IndirectLightIntensity", 0.1),
        matcap=(1.0, 1.0, 1.0) if has_matcap else (0.0, 0.0, 0.0),
        rim=_linear_colour(vectors, "_RimColor", 0, 0, 0),
        rim_power=floats.number("_RimFresnelPower", 1),
        rim_lift=floats.number("_RimLift", 0),
        rim_lighting=floats.number("_RimLightingMix", 0),
        outline=outline,
        outline_width=floats.number("_OutlineWidth", 0) / OLD_OUTLINES[outline],
        outline_colour=_linear_colour(vectors, "_OutlineColor", 0, 0, 0),
        outline_lighting=outline_lighting,
        scroll_u=floats.number("_UvAnimScrollX", 0),
        scroll_v=0.0 - floats.number("_UvAnimScrollY", 0),  # plain negation would give -0.0
        spin=floats.number("_UvAnimRotation", 0) * 2 * np.pi,
        writes_depth=blend_mode >= _TRANSPARENT and floats.number("_ZWrite", default_z_write) == 1,
    )


def _outline_of(width_mode: float) -> str:
    """A number out of range means the nearest that there is."""
    names = list(OLD_OUTLINES)
    return names[int(np.clip(width_mode, 0, len(names) - 1))]


def _linear_colour(vectors: Entry, name: str, *default: float) -> Vector:
    return vector(to_linear(np.array(vectors.numbers(name, *default))))


def _blend_mode_of(material: Material, toon: Toon) -> int:
    transparent = _TRANSPARENT_WITH_DEPTH if toon.writes_depth else _TRANSPARENT
    return {"opaque": _OPAQUE, "mask": _CUTOUT, "blend": transparent}[material.alpha_mode]


def _float_properties(material: Material, toon: Toon, blend_mode: int) -> Json:
    state = _RENDER_STATES[blend_mode]
    edge_width = 2 * (1 - toon.toony)
    edge_start = -toon.shading_shift - edge_width / 2
    return json_object(
        _Cutoff=material.cutoff,
        _BumpScale=material.normal_strength,
        _ReceiveShadowRate=1,
        _ShadingGradeRate=1,
        _ShadeShift=edge_start,
        _ShadeToony=1 - edge_width / max(1 - edge_start, _LEAST_DIVISOR),
        _LightColorAttenuation=0,
        _IndirectLightIntensity=1 - toon.gi_equalisation,
        _RimLightingMix=toon.rim_lighting,
        _RimFresnelPower=toon.rim_power,
        _RimLift=toon.rim_lift,
        _OutlineWidth=toon.outline_width * OLD_OUTLINES[toon.outline],
        _OutlineScaledMaxDistance=1,
        _OutlineLightingMix=toon.outline_lighting,
        _OutlineWidthMode=list(OLD_OUTLINES).index(toon.outline),
        _OutlineColorMode=_MIXED_OUTLINE_COLOUR if toon.outline_lighting else _FIXED_OUTLINE_COLOUR,
        _OutlineCullMode=_CULL_FRONT,
        _UvAnimScrollX=toon.scroll_u,
        _UvAnimScrollY=-toon.scroll_v,
        _UvAnimRotation=toon.spin / (2 * np.pi),
        _MToonVersion=_MTOON_VERSION,
        _DebugMode=0,
        _BlendMode=blend_mode,
        _CullMode=_CULL_BACK if material.culled else _CULL_NONE,
        _SrcBlend=state.source_blend,
        _DstBlend=state.destination_blend,
        _ZWrite=int(blend_mode != _TRANSPARENT),
        _AlphaToMask=int(blend_mode == _CUTOUT),
    )


def _vector_properties(material: Material, toon: Toon) -> Json:
    def srgb(colour: Vector, alpha: float = 1.0) -> tuple[float, ...]:
        return (*to_srgb(np.array(colour)), alpha)

    first_map = next(iter(material.surface_maps.values()), Map(0))
    return json_object(
        _Color=srgb(material.colour, material.alpha),
        _ShadeColor=srgb(toon.shade),
        _RimColor=srgb(toon.rim),
        _OutlineColor=srgb(toon.outline_colour),
        _EmissionColor=(*material.emission, 1.0),
        _MainTex=(*first_map.offset, *first_map.scale),
    )


def _texture_properties(scene: SceneWriter, material: Material) -> Json:
    maps = {name: material.maps[role] for role, name in OLD_TEXTURES.items() if role in material.maps}
    if "alpha" in material.maps:
        maps["_MainTex"] = material.maps["alpha"]
    images = scene.avatar.images
    return {name: scene.materials.add_texture(images[texture.image], texture) for name, texture in maps.items()}


def _keywords(material: Material, toon: Toon, blend_mode: int) -> Json:
    keywords = {
        "_ALPHATEST_ON": blend_mode == _CUTOUT,
        "_ALPHABLEND_ON": blend_mode >= _TRANSPARENT,
        "_NORMALMAP": "normal" in material.maps,
        "MTOON_OUTLINE_WIDTH_WORLD": toon.outline == "worldCoordinates",
        "MTOON_OUTLINE_WIDTH_SCREEN": toon.outline == "screenCoordinates",
        "MTOON_OUTLINE_COLOR_MIXED": toon.outline != "none" and toon.outline_lighting != 0,
        "MTOON_OUTLINE_COLOR_FIXED": toon.outline != "none" and toon.outline_lighting == 0,
    }
    return {name: True for name, is_on in keywords.items() if is_on}
