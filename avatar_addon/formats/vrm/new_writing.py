"""Write VRM 1.0, for an avatar that stands in its T-pose and faces -Y."""

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import unit
from ...model import edits
from ...model.avatar import Avatar
from ...model.components.constraints import Constraints
from ...model.components.expressions import PRESETS, Expression, Expressions, KeyBind
from ...model.components.first_person import FirstPerson
from ...model.components.gaze import Gaze
from ...model.components.springs import Chain, Collider, Joint, Springs
from ...model.components.thumbnail import Thumbnail
from ...model.components.vrm_origin import VrmOrigin
from ...model.material import Material
from ..gltf.builder import Json, stated
from ..gltf.nodes import FROM_Y_UP
from ..gltf.writing import TO_Y_UP, SceneWriter
from . import licence
from .terms import AXES, OVERRIDES, RANGES, TOON_FACTORS, TOON_TEXTURES

VERSION: Json = {"specVersion": "1.0"}
_FAR = 1000.0


def with_unturned_bones(avatar: Avatar) -> Avatar:
    """Their nodes then have no rotation."""
    return edits.with_bone_axes(avatar, np.tile(FROM_Y_UP[:3, :3], (len(avatar.skeleton), 1, 1)))


def encode(avatar: Avatar) -> bytes:
    keeps_axes = avatar.has(VrmOrigin) and np.array_equal(avatar.skeleton.stretch, np.eye(3))
    avatar = avatar if keeps_axes else with_unturned_bones(avatar)
    scene, thumbnail = SceneWriter(avatar, for_vrm=True), avatar.component(Thumbnail).image
    for material in avatar.materials:
        _add_toon(scene, material)
    for each in avatar.component(Constraints).items:
        way = avatar.skeleton.unbind[avatar.skeleton.names.index(each.bone), :3, :3] @ each.axis
        axis = max(AXES, key=lambda name: float(AXES[name] @ way))
        rule = stated(
            source=scene.bones[each.source],
            weight=each.weight,
            rollAxis=axis[-1] * (each.kind == "roll"),
            aimAxis=axis * (each.kind == "aim"),
        )
        scene.node(scene.bones[each.bone])["extensions"] = {
            "VRMC_node_constraint": VERSION | {"constraint": {each.kind: rule}}
        }
    expressions = {each.name: _expression(scene, each) for each in avatar.component(Expressions).items}
    seen = [
        {"node": scene.meshes[name], "type": kind}
        for name, kind in avatar.component(FirstPerson).meshes.items()
        if name in scene.meshes
    ]
    vrm = VERSION | stated(
        meta=licence.new_meta(avatar.credits, avatar.name)
        | stated(thumbnailImage=thumbnail and scene.materials.image(thumbnail)),
        humanoid=human_bones(scene),
        firstPerson=stated(meshAnnotations=seen),
        lookAt=_look_at(scene, avatar.component(Gaze)) if avatar.has(Gaze) else None,
        expressions=by_kind(expressions) or ({"preset": {}} if avatar.has(Gaze) else None),  # three-vrm's gaze needs it
    )
    springs = VERSION | _springs(scene, avatar.component(Springs)) if avatar.has(Springs) else None
    scene.builder.root["extensions"] = stated(VRMC_vrm=vrm, VRMC_springBone=springs)
    return scene.builder.finish()


def human_bones(scene: SceneWriter) -> Json:
    return {"humanBones": {role: {"node": scene.bones[bone]} for role, bone in scene.avatar.roles.items() if bone}}


def by_kind(expressions: Json) -> Json:
    presets = {name: entry for name, entry in expressions.items() if name in PRESETS}
    return stated(preset=presets, custom={name: entry for name, entry in expressions.items() if name not in PRESETS})


def key_index(avatar: Avatar, bind: KeyBind) -> int:
    return next(
        [key.name for key in mesh.shape_keys].index(bind.key) for mesh in avatar.meshes if mesh.name == bind.mesh
    )


def end_node(scene: SceneWriter, chain: Chain) -> int:
    """Its tail, or a new node at its tip."""
    if chain.tail:
        return scene.bones[chain.tail]
    last = chain.joints[-1].bone
    place = rotations.affine(np.eye(3), scene.local_point(last, chain.end(scene.avatar.skeleton)))
    return scene.add_node(f"{last}_end", scene.bones[last], place)


def _add_toon(scene: SceneWriter, material: Material) -> None:
    if not (toon := material.toon):
        return
    scales = {"shading_shift": toon.shading_shift_scale}
    scene.builder.root["materials"][scene.materials.indices[material.name]]["extensions"]["VRMC_materials_mtoon"] = (
        VERSION
        | stated(
            transparentWithZWrite=toon.writes_depth,
            renderQueueOffsetNumber=toon.queue_offset,
            outlineWidthMode=toon.outline,
            **{field: getattr(toon, name) for name, field in TOON_FACTORS.items()},
            **{
                field: scene.materials.info(material, role, scale=scales.get(role))
                for role, (field, _) in TOON_TEXTURES.items()
            },
        )
    )


def _expression(scene: SceneWriter, expression: Expression) -> Json:
    materials = scene.materials.indices
    return stated(
        morphTargetBinds=[
            stated(node=scene.meshes[b.mesh], index=key_index(scene.avatar, b), weight=min(1.0, max(0.0, b.weight)))
            for b in expression.keys
            if b.mesh in scene.meshes
        ],
        materialColorBinds=[
            stated(material=materials[b.material], type=b.kind, targetValue=b.target) for b in expression.colours
        ],
        textureTransformBinds=[
            stated(material=materials[b.material], scale=b.scale, offset=b.offset) for b in expression.textures
        ],
        isBinary=expression.binary,
        **{field: getattr(expression, name) for name, field in OVERRIDES.items()},
    )


def _look_at(scene: SceneWriter, gaze: Gaze) -> Json:
    ranges = {
        "rangeMap" + field: stated(inputMaxValue=getattr(gaze, name).degrees, outputScale=getattr(gaze, name).output)
        for name, field in RANGES.items()
    }
    return stated(
        offsetFromHeadBone=scene.local_point(scene.avatar.roles["head"], gaze.origin), type=gaze.kind, **ranges
    )


def _springs(scene: SceneWriter, springs: Springs) -> Json:
    def joint(each: Joint) -> Json:
        return stated(
            node=scene.bones[each.bone],
            hitRadius=each.radius,
            stiffness=each.stiffness,
            gravityPower=each.gravity,
            gravityDir=TO_Y_UP[:3, :3] @ each.gravity_direction,
            dragForce=each.drag,
        )

    groups = [index for index, group in enumerate(springs.groups) if group.colliders]
    chains = [
        stated(
            name=chain.name,
            joints=[*map(joint, chain.joints), {"node": end_node(scene, chain)}],
            colliderGroups=[groups.index(group) for group in chain.groups if group in groups],
            center=scene.bones.get(chain.centre),
        )
        for chain in springs.chains
    ]
    return stated(
        colliders=[_collider(scene, each) for each in springs.colliders],
        colliderGroups=[
            stated(name=springs.groups[g].name, colliders=list(springs.groups[g].colliders)) for g in groups
        ],
        springs=chains,
    )


def _collider(scene: SceneWriter, collider: Collider) -> Json:
    """A plane or an inside needs an extension. Apps without it get a shape that stops nothing."""
    start, end = (scene.local_point(collider.bone, each) for each in (collider.start, collider.end))
    shape = stated(offset=start, radius=collider.radius, tail=end if collider.shape == "capsule" else None)
    entry = {"node": scene.bones.get(collider.bone, 0), "shape": {collider.shape: shape}}
    if collider.shape != "plane" and not collider.inside:
        return entry
    shape = stated(offset=start, normal=unit(end - start)) if collider.shape == "plane" else shape | {"inside": True}
    extension = {"VRMC_springBone_extended_collider": VERSION | {"shape": {collider.shape: shape}}}
    return entry | {"shape": {"sphere": {"offset": [0, -_FAR, 0], "radius": 0}}, "extensions": extension}
