"""Write VRM 0.x, for an avatar that stands in its T-pose and faces -Y, and say what that version lacks."""

from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array, length
from ...model import edits
from ...model.avatar import Avatar
from ...model.components.constraints import Constraints
from ...model.components.expressions import Expression, Expressions
from ...model.components.first_person import FirstPerson
from ...model.components.gaze import Gaze
from ...model.components.springs import Chain, Collider, Springs
from ...model.components.thumbnail import Thumbnail
from ...model.material import Map, Material, to_srgb
from ...model.texture_use import placement_of
from ..gltf.builder import Json, rounded, stated
from ..gltf.writing import TO_Y_UP, SceneWriter
from . import licence
from .new_writing import end_node, key_index, with_unturned_bones
from .terms import HALF_TURN, OLD_BONES, OLD_COLOURS, OLD_OUTLINES, OLD_PRESETS, OLD_TEXTURES, OVERRIDES, RANGES

_STRAIGHT = (0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0, 0.0)
_MOST_SPHERES = 6
_QUEUES = (2000, 2450, 3000, 2501)  # Unity's, for MToon's four blend modes


def encode(avatar: Avatar) -> bytes:
    avatar = with_unturned_bones(edits.transform(avatar, HALF_TURN, 1.0, np.zeros(3)))
    scene, thumbnail = SceneWriter(avatar, for_vrm=True), avatar.component(Thumbnail).image
    bones = [
        {"bone": OLD_BONES.get(role, role), "node": scene.bones[bone], "useDefaultValues": True}
        for role, bone in avatar.roles.items()
        if bone
    ]
    vrm = {
        "exporterVersion": "Avaport",
        "specVersion": "0.0",
        "meta": licence.old_meta(avatar.credits, avatar.name)
        | stated(texture=thumbnail and scene.materials.texture(thumbnail, Map(0))),
        "humanoid": {"humanBones": bones},
        "firstPerson": _first_person(scene),
        "blendShapeMaster": {
            "blendShapeGroups": [_expression(scene, each) for each in avatar.component(Expressions).items]
        },
        "secondaryAnimation": _springs(scene, avatar.component(Springs)),
        "materialProperties": [_material(scene, material) for material in avatar.materials],
    }
    scene.builder.root["extensions"] = {"VRM": vrm}
    scene.add_node("secondary", None, np.eye(4))  # where Unity's importer puts the springs
    return scene.builder.finish()


def losses(avatar: Avatar) -> list[str]:
    """In words."""
    springs, expressions = avatar.component(Springs), avatar.component(Expressions).items
    toons = [material for material in avatar.materials if material.toon]
    swinging = {joint.bone for chain in springs.chains for joint in chain.joints} | {
        chain.tail for chain in springs.chains
    }
    names, parents = avatar.skeleton.names, avatar.skeleton.parents.tolist()
    lost = {
        "node constraints": avatar.has(Constraints),
        "capsule colliders, which become rows of spheres": any(each.shape == "capsule" for each in springs.colliders),
        "plane and inside colliders": any(each.shape == "plane" or each.inside for each in springs.colliders),
        "spring settings for each joint, which become a chain's mean": any(
            len({replace(joint, bone="") for joint in chain.joints}) > 1 for chain in springs.chains
        ),
        "rigid bones below a spring, which will swing too": any(
            parent >= 0 and names[parent] in swinging and name not in swinging
            for name, parent in zip(names, parents, strict=True)
        ),
        "expressions' overrides": any(getattr(each, name) != "none" for each in expressions for name in OVERRIDES),
        "expressions' matcap colours": any(bind.kind == "matcapColor" for each in expressions for bind in each.colours),
        "MToon's shading shift maps": any("shading_shift" in material.maps for material in toons),
        "MToon's matcap colours": any("matcap" in m.maps and m.toon and m.toon.matcap != (1, 1, 1) for m in toons),
        "MToon's separate or turned placements of maps": any(
            len({placement_of(t) for t in m.surface_maps.values()}) > 1 or any(t.rotation for t in m.maps.values())
            for m in toons
        ),
    }
    return [words for words, present in lost.items() if present]


def _to_unity(point: Array) -> Json:
    return dict(zip("xyz", rounded(point * (1, 1, -1)), strict=True))


def _first_person(scene: SceneWriter) -> Json:
    avatar, head = scene.avatar, scene.avatar.roles["head"]
    gaze, seen = avatar.component(Gaze), avatar.component(FirstPerson).meshes
    return {
        "firstPersonBone": scene.bones[head],
        "firstPersonBoneOffset": _to_unity(
            scene.local_point(head, gaze.origin) if gaze.head else np.array([0, 0.06, 0])
        ),
        "meshAnnotations": [
            {"mesh": scene.node(scene.meshes[name])["mesh"], "firstPersonFlag": kind[0].upper() + kind[1:]}
            for name, kind in seen.items()
            if name in scene.meshes
        ],
        "lookAtTypeName": "Bone" if gaze.kind == "bone" else "BlendShape",
    } | {
        "lookAt" + field: stated(
            curve=(each := getattr(gaze, name)).curve or _STRAIGHT, xRange=each.degrees, yRange=each.output
        )
        for name, field in RANGES.items()
    }


def _expression(scene: SceneWriter, expression: Expression) -> Json:
    values = [(b.material, OLD_COLOURS[b.kind], b.target) for b in expression.colours if b.kind in OLD_COLOURS]
    values += [
        (b.material, "_MainTex_ST", (*b.scale, b.offset[0], 1 - b.offset[1] - b.scale[1])) for b in expression.textures
    ]
    return {
        "name": expression.label or expression.name,
        "presetName": OLD_PRESETS.get(expression.name, "unknown"),
        "binds": [
            stated(
                mesh=scene.node(scene.meshes[b.mesh])["mesh"], index=key_index(scene.avatar, b), weight=100.0 * b.weight
            )
            for b in expression.keys
            if b.mesh in scene.meshes
        ],
        "materialValues": [
            stated(materialName=name, propertyName=field, targetValue=value) for name, field, value in values
        ],
        "isBinary": expression.binary,
    }


def _springs(scene: SceneWriter, springs: Springs) -> Json:
    """A collider group has one node. A bone points at its first child, and all below a root swings."""
    groups, places = list[Json](), list[list[int]]()
    for group in springs.groups:
        by_node: dict[int, list[Json]] = {}
        for each in (springs.colliders[index] for index in group.colliders):
            by_node.setdefault(scene.bones.get(each.bone, 0), []).extend(_spheres(scene, each))
        places.append(list(range(len(groups), len(groups) + len(by_node))))
        groups += [{"node": node, "colliders": spheres} for node, spheres in by_node.items()]
    skeleton, swinging = scene.avatar.skeleton, {joint.bone for chain in springs.chains for joint in chain.joints}
    roots: list[tuple[Json, list[int]]] = []
    for chain in springs.chains:
        line = [scene.bones[joint.bone] for joint in chain.joints] + (
            [end_node(scene, chain)] if chain.tail or chain.tip else []
        )
        for node in line:
            scene.node(node).get("children", []).sort(key=lambda child, line=line: child not in line)
        if not any(
            skeleton.names[bone] in swinging for bone in skeleton.ancestors(skeleton.names.index(chain.joints[0].bone))
        ):
            settings = _settings(scene, chain) | {
                "colliderGroups": [place for group in chain.groups for place in places[group]]
            }
            roots += [] if roots and roots[-1][0] == settings else [(settings, [])]
            roots[-1][1].append(line[0])
    return {"boneGroups": [settings | {"bones": bones} for settings, bones in roots], "colliderGroups": groups}


def _settings(scene: SceneWriter, chain: Chain) -> Json:
    stiffness, gravity, drag, radius = np.mean(
        [(j.stiffness, j.gravity, j.drag, j.radius) for j in chain.joints], axis=0
    ).tolist()
    return {"comment": chain.name} | stated(
        stiffiness=stiffness,
        gravityPower=gravity,
        gravityDir=_to_unity(TO_Y_UP[:3, :3] @ chain.joints[0].gravity_direction),
        dragForce=drag,
        center=scene.bones.get(chain.centre, -1),
        hitRadius=radius,
    )


def _spheres(scene: SceneWriter, collider: Collider) -> list[Json]:
    if collider.shape == "plane" or collider.inside:
        return []
    start, end = (scene.local_point(collider.bone, each) for each in (collider.start, collider.end))
    count = min(_MOST_SPHERES, 1 + int(np.ceil(length(end - start) / max(collider.radius, 1e-3) - 1e-6)))
    return [stated(offset=_to_unity(centre), radius=collider.radius) for centre in np.linspace(start, end, count)]


def _material(scene: SceneWriter, material: Material) -> Json:
    entry: Json = {"name": material.name, "shader": "VRM_USE_GLTFSHADER", "renderQueue": -1}
    entry |= {name: {} for name in ("floatProperties", "vectorProperties", "textureProperties", "keywordMap", "tagMap")}
    if not (toon := material.toon):
        return entry
    blend = {"opaque": 0, "mask": 1, "blend": 2 + toon.writes_depth}[material.alpha_mode]
    blur, outline = 2 * (1 - toon.toony), list(OLD_OUTLINES).index(toon.outline)
    shift = -toon.shading_shift - blur / 2
    floats = {
        "_Cutoff": material.cutoff,
        "_BumpScale": material.normal_strength,
        "_ReceiveShadowRate": 1,
        "_ShadingGradeRate": 1,
        "_ShadeShift": shift,
        "_ShadeToony": 1 - blur / max(1 - shift, 1e-6),
        "_LightColorAttenuation": 0,
        "_IndirectLightIntensity": 1 - toon.gi_equalisation,
        "_RimLightingMix": toon.rim_lighting,
        "_RimFresnelPower": toon.rim_power,
        "_RimLift": toon.rim_lift,
        "_OutlineWidth": toon.outline_width * OLD_OUTLINES[toon.outline],
        "_OutlineScaledMaxDistance": 1,
        "_OutlineLightingMix": toon.outline_lighting,
        "_OutlineWidthMode": outline,
        "_OutlineColorMode": 1,
        "_OutlineCullMode": 1,
        "_UvAnimScrollX": toon.scroll_u,
        "_UvAnimScrollY": -toon.scroll_v,
        "_UvAnimRotation": toon.spin / (2 * np.pi),
        "_MToonVersion": 38,
        "_DebugMode": 0,
        "_BlendMode": blend,
        "_CullMode": 2 * material.culled,
        "_SrcBlend": 5 if blend > 1 else 1,
        "_DstBlend": 10 if blend > 1 else 0,
        "_ZWrite": int(blend != 2),
        "_AlphaToMask": int(blend == 1),
    }
    colours = {
        "_Color": material.colour,
        "_ShadeColor": toon.shade,
        "_RimColor": toon.rim,
        "_OutlineColor": toon.outline_colour,
    }
    vectors = {
        name: (*to_srgb(np.array(colour)), material.alpha if name == "_Color" else 1.0)
        for name, colour in colours.items()
    }
    lead = next(iter(material.surface_maps.values()), Map(0))
    maps = {name: texture for role, name in OLD_TEXTURES.items() if (texture := material.maps.get(role))}
    maps |= {"_MainTex": material.maps["alpha"]} if "alpha" in material.maps else {}
    keywords = {
        "_ALPHATEST_ON": blend == 1,
        "_ALPHABLEND_ON": blend > 1,
        "_NORMALMAP": "normal" in material.maps,
        "MTOON_OUTLINE_WIDTH_WORLD": outline == 1,
        "MTOON_OUTLINE_WIDTH_SCREEN": outline == 2,
        "MTOON_OUTLINE_COLOR_MIXED": outline > 0,
    }
    return entry | {
        "shader": "VRM/MToon",
        "renderQueue": _QUEUES[blend] + toon.queue_offset * (blend > 1),
        "floatProperties": stated(**floats),
        "vectorProperties": stated(
            **vectors, _EmissionColor=(*material.emission, 1.0), _MainTex=(*lead.offset, *lead.scale)
        ),
        "textureProperties": {
            name: scene.materials.texture(scene.avatar.images[t.image], t) for name, t in maps.items()
        },
        "keywordMap": {name: True for name, is_on in keywords.items() if is_on},
        "tagMap": {"RenderType": ("Opaque", "TransparentCutout", "Transparent", "Transparent")[blend]},
    }
