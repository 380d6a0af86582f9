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
from ...model.components.unity_settings import UnitySettings
from ...model.material import Map, Material
from ...model.skeleton import Skeleton
from ...model.texture_use import placement_of
from ..gltf.builder import Json, json_object, rounded
from ..gltf.fitting import PLAIN, Coding
from ..gltf.node_spaces import TO_Y_UP
from ..gltf.writing import SceneWriter
from . import licence
from .new_writing import ensure_end_node, key_index, with_unturned_bones
from .old_materials import material_entry
from .old_settings import humanoid_fields, limit_fields, restore_shader
from .terms import EYES_FROM_HEAD, HALF_TURN, OLD_BONES, OLD_COLOURS, OLD_FULL_WEIGHT, OLD_PRESETS, OVERRIDES, RANGES

_STRAIGHT_CURVE = (0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0, 0.0)
"""Two keys of Unity's, each a time, a value and two tangents."""
_MOST_SPHERES = 6
"""For one capsule. It trades gaps in a long one against the work of the app that tests them."""
_LEAST_SPACING_METRES = 1e-3
_ROUNDING_SLACK = 1e-6
"""Keeps a length that is a whole number of spacings, or none, from getting one more sphere."""


def encode(avatar: Avatar, coding: Coding = PLAIN) -> bytes:
    avatar = with_unturned_bones(edits.transform(avatar, HALF_TURN, 1.0, np.zeros(3)))
    scene = SceneWriter(avatar, coding, for_vrm=True)
    expressions = [_expression(scene, each) for each in avatar.component(Expressions).items]
    vrm = {
        "exporterVersion": "Avaport",
        "specVersion": "0.0",
        "meta": _meta(scene),
        "humanoid": _humanoid(scene),
        "firstPerson": _first_person(scene),
        "blendShapeMaster": {"blendShapeGroups": expressions},
        "secondaryAnimation": _springs(scene, avatar.component(Springs)),
        "materialProperties": [_material(scene, material) for material in avatar.materials],
    }
    scene.builder.root["extensions"] = {"VRM": vrm}
    scene.add_node("secondary", None, np.eye(4))  # where Unity's importer puts the springs
    return scene.builder.finish()


def losses(avatar: Avatar) -> list[str]:
    """In words, what the avatar has and VRM 0.x cannot hold."""
    springs = avatar.component(Springs)
    expressions = avatar.component(Expressions).items
    colour_binds = [bind for expression in expressions for bind in expression.colours]
    toons = [material for material in avatar.materials if material.toon]
    lost = {
        "node constraints": avatar.has(Constraints),
        "capsule colliders, which become rows of spheres": any(each.shape == "capsule" for each in springs.colliders),
        "plane and inside colliders": any(each.shape == "plane" or each.inside for each in springs.colliders),
        "spring settings for each joint, which become a chain's mean": any(map(_has_unlike_joints, springs.chains)),
        "rigid bones below a spring, which will swing too": _has_rigid_bone_below(springs, avatar.skeleton),
        "expressions' overrides": any(map(_has_override, expressions)),
        "expressions' matcap colours": any(bind.kind == "matcapColor" for bind in colour_binds),
        "MToon's shading shift maps": any("shading_shift" in material.maps for material in toons),
        "MToon's matcap colours": any(map(_has_tinted_matcap, toons)),
        "MToon's separate or turned placements of maps": any(map(_has_special_placement, toons)),
    }
    return [words for words, present in lost.items() if present]


def _has_unlike_joints(chain: Chain) -> bool:
    settings = {replace(joint, bone="") for joint in chain.joints}
    return len(settings) > 1


def _has_rigid_bone_below(springs: Springs, skeleton: Skeleton) -> bool:
    in_chains = _swinging_bones(springs) | {chain.tail for chain in springs.chains}
    for name, parent in zip(skeleton.names, skeleton.parents.tolist(), strict=True):
        if parent >= 0 and skeleton.names[parent] in in_chains and name not in in_chains:
            return True
    return False


def _has_override(expression: Expression) -> bool:
    return any(getattr(expression, name) != "none" for name in OVERRIDES)


def _has_tinted_matcap(material: Material) -> bool:
    return "matcap" in material.maps and material.toon is not None and material.toon.matcap != (1, 1, 1)


def _has_special_placement(material: Material) -> bool:
    placements = {placement_of(texture) for texture in material.surface_maps.values()}
    return len(placements) > 1 or any(texture.rotation for texture in material.maps.values())


def _swinging_bones(springs: Springs) -> set[str]:
    return {joint.bone for chain in springs.chains for joint in chain.joints}


def _to_unity(point: Array) -> Json:
    """From (3,) in the axes of the file's nodes."""
    x, y, z = rounded(point * (1, 1, -1))
    return {"x": x, "y": y, "z": z}


def _mesh_index(scene: SceneWriter, name: str) -> int:
    """VRM 0.x names a mesh, where 1.0 names its node."""
    index: int = scene.node(scene.meshes[name])["mesh"]
    return index


def _meta(scene: SceneWriter) -> Json:
    meta = licence.old_meta(scene.avatar.credits, scene.avatar.name)
    thumbnail = scene.avatar.component(Thumbnail).image
    if thumbnail:
        meta["texture"] = scene.materials.add_texture(thumbnail, Map(0))
    return meta


def _humanoid(scene: SceneWriter) -> Json:
    settings = scene.avatar.component(UnitySettings)
    nodes = {OLD_BONES.get(role, role): scene.bones[bone] for role, bone in scene.avatar.roles.items() if bone}
    bones = [{"bone": role, "node": node} | limit_fields(settings, role) for role, node in nodes.items()]
    return {"humanBones": bones} | humanoid_fields(settings)


def _material(scene: SceneWriter, material: Material) -> Json:
    entry = material_entry(scene, material)
    settings = scene.avatar.component(UnitySettings).materials.get(material.name)
    if settings and material.toon:
        restore_shader(scene, entry, material, settings)
    return entry


def _first_person(scene: SceneWriter) -> Json:
    """It holds the gaze too."""
    head = scene.avatar.roles["head"]
    gaze = scene.avatar.component(Gaze)
    eyes = scene.local_point(head, gaze.origin) if gaze.head else np.array(EYES_FROM_HEAD)
    annotations = [
        {"mesh": _mesh_index(scene, name), "firstPersonFlag": kind[0].upper() + kind[1:]}
        for name, kind in scene.avatar.component(FirstPerson).meshes.items()
        if name in scene.meshes
    ]
    entry = {
        "firstPersonBone": scene.bones[head],
        "firstPersonBoneOffset": _to_unity(eyes),
        "meshAnnotations": annotations,
        "lookAtTypeName": "Bone" if gaze.kind == "bone" else "BlendShape",
    }
    for name, field in RANGES.items():
        gaze_range = getattr(gaze, name)
        curve = gaze_range.curve or _STRAIGHT_CURVE
        entry["lookAt" + field] = json_object(curve=curve, xRange=gaze_range.degrees, yRange=gaze_range.output)
    return entry


def _expression(scene: SceneWriter, expression: Expression) -> Json:
    binds = []
    for bind in expression.keys:
        if bind.mesh in scene.meshes:
            mesh = _mesh_index(scene, bind.mesh)
            weight = OLD_FULL_WEIGHT * bind.weight
            binds.append(json_object(mesh=mesh, index=key_index(scene.avatar, bind), weight=weight))
    return {
        "name": expression.label or expression.name,
        "presetName": OLD_PRESETS.get(expression.name, "unknown"),
        "binds": binds,
        "materialValues": _material_values(expression) + _other_values(scene.avatar, expression),
        "isBinary": expression.binary,
    }


def _other_values(avatar: Avatar, expression: Expression) -> list[Json]:
    return [
        {"materialName": bind.material, "propertyName": bind.name, "targetValue": list(bind.target)}
        for bind in avatar.component(UnitySettings).binds
        if bind.expression == expression.name
    ]


def _material_values(expression: Expression) -> list[Json]:
    values = []
    for colour in expression.colours:
        if colour.kind in OLD_COLOURS:
            field = OLD_COLOURS[colour.kind]
            values.append(json_object(materialName=colour.material, propertyName=field, targetValue=colour.target))
    for texture in expression.textures:
        scale_u, scale_v = texture.scale
        offset_u, offset_v = texture.offset
        target = (scale_u, scale_v, offset_u, 1 - offset_v - scale_v)  # Unity's V goes up
        values.append(json_object(materialName=texture.material, propertyName="_MainTex_ST", targetValue=target))
    return values


def _springs(scene: SceneWriter, springs: Springs) -> Json:
    """All below a root swings, so only the uppermost chains are listed. Neighbours with equal settings share them."""
    collider_groups, group_indices = _collider_groups(scene, springs)
    skeleton = scene.avatar.skeleton
    swinging = _swinging_bones(springs)
    bone_groups: list[Json] = []
    last_settings = None
    for chain in springs.chains:
        _put_first_among_siblings(scene, chain)
        root = chain.joints[0].bone
        ancestors = skeleton.ancestors(skeleton.names.index(root))
        if any(skeleton.names[bone] in swinging for bone in ancestors):
            continue
        settings = _mean_settings(scene, chain)
        settings["colliderGroups"] = [index for group in chain.groups for index in group_indices[group]]
        if settings != last_settings:
            bone_groups.append(settings | {"bones": []})
            last_settings = settings
        bone_groups[-1]["bones"].append(scene.bones[root])
    return {"boneGroups": bone_groups, "colliderGroups": collider_groups}


def _collider_groups(scene: SceneWriter, springs: Springs) -> tuple[list[Json], list[range]]:
    """The file's groups, which have one node each; and those that each of the avatar's groups has become."""
    entries: list[Json] = []
    indices = []
    for group in springs.groups:
        spheres_by_node: dict[int, list[Json]] = {}
        for index in group.colliders:
            collider = springs.colliders[index]
            node = scene.bones.get(collider.bone, 0)
            spheres_by_node.setdefault(node, []).extend(_spheres(scene, collider))
        first = len(entries)
        entries += [{"node": node, "colliders": spheres} for node, spheres in spheres_by_node.items()]
        indices.append(range(first, len(entries)))
    return entries, indices


def _put_first_among_siblings(scene: SceneWriter, chain: Chain) -> None:
    """In VRM 0.x, a swinging bone points at its first child."""
    nodes = [scene.bones[joint.bone] for joint in chain.joints]
    if chain.tail or chain.tip:
        nodes.append(ensure_end_node(scene, chain))
    for node in nodes:
        children = scene.node(node).get("children", [])
        children.sort(key=lambda child: child not in nodes)


def _mean_settings(scene: SceneWriter, chain: Chain) -> Json:
    of_joints = [(joint.stiffness, joint.gravity, joint.drag, joint.radius) for joint in chain.joints]
    stiffness, gravity, drag, radius = np.mean(of_joints, axis=0).tolist()
    return (
        {"comment": chain.name}
        | json_object(
            stiffiness=stiffness,  # as VRM 0.x spells it
            gravityPower=gravity,
            gravityDir=_to_unity(TO_Y_UP[:3, :3] @ chain.joints[0].gravity_direction),
            dragForce=drag,
            center=scene.bones.get(chain.centre, -1),
            hitRadius=radius,
        )
    )


def _spheres(scene: SceneWriter, collider: Collider) -> list[Json]:
    """A capsule becomes a row of them, about one radius apart."""
    if collider.shape == "plane" or collider.inside:
        return []
    start = scene.local_point(collider.bone, collider.start)
    end = scene.local_point(collider.bone, collider.end)
    spacing = max(collider.radius, _LEAST_SPACING_METRES)
    gaps = int(np.ceil(length(end - start) / spacing - _ROUNDING_SLACK))
    centres = np.linspace(start, end, min(_MOST_SPHERES, 1 + gaps))
    return [json_object(offset=_to_unity(centre), radius=collider.radius) for centre in centres]
