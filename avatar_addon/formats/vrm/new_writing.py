"""Write VRM 1.0, for an avatar that stands in its T-pose and faces -Y."""

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import unit
from ...model import edits, pictures
from ...model.avatar import Avatar
from ...model.components.constraints import Constraint, Constraints
from ...model.components.expressions import PRESETS, Expression, Expressions, KeyBind
from ...model.components.first_person import FirstPerson
from ...model.components.gaze import Gaze
from ...model.components.springs import Chain, Collider, Joint, Springs
from ...model.components.thumbnail import Thumbnail
from ...model.components.vrm_origin import VrmOrigin
from ...model.material import Image, Material, Toon
from ..gltf.builder import Json, json_object
from ..gltf.fitting import PLAIN, Coding
from ..gltf.material_writing import clamped
from ..gltf.node_spaces import TO_Y_UP
from ..gltf.nodes import FROM_Y_UP
from ..gltf.writing import SceneWriter
from . import licence
from .terms import AXES, OVERRIDES, RANGES, TOON_FACTORS, TOON_TEXTURES

VERSION: Json = {"specVersion": "1.0"}
_OUT_OF_REACH_METRES = 1000.0
_THUMBNAIL_QUALITY = 85


def with_unturned_bones(avatar: Avatar) -> Avatar:
    """Their nodes then have no rotation."""
    return edits.with_bone_axes(avatar, np.tile(FROM_Y_UP[:3, :3], (len(avatar.skeleton), 1, 1)))


def encode(avatar: Avatar, coding: Coding = PLAIN) -> bytes:
    keeps_axes = avatar.has(VrmOrigin) and np.array_equal(avatar.skeleton.stretch, np.eye(3))
    if not keeps_axes:
        avatar = with_unturned_bones(avatar)
    scene = SceneWriter(avatar, coding, for_vrm=True)
    for material in avatar.materials:
        if material.toon:
            _add_toon(scene, material, material.toon)
    for constraint in avatar.component(Constraints).items:
        _add_constraint(scene, constraint)
    vrm = json_object(
        meta=_meta(scene),
        humanoid=human_bones(scene),
        firstPerson=_first_person(scene),
        lookAt=_look_at(scene, avatar.component(Gaze)) if avatar.has(Gaze) else None,
        expressions=_expressions(scene),
    )
    extensions = {"VRMC_vrm": VERSION | vrm}
    if avatar.has(Springs):
        extensions["VRMC_springBone"] = VERSION | _springs(scene, avatar.component(Springs))
    scene.builder.root["extensions"] = extensions
    return scene.builder.finish()


def human_bones(scene: SceneWriter) -> Json:
    return {"humanBones": {role: {"node": scene.bones[bone]} for role, bone in scene.avatar.roles.items() if bone}}


def by_kind(expressions: Json) -> Json:
    """Entries by their name, parted into presets and custom ones."""
    presets = {name: entry for name, entry in expressions.items() if name in PRESETS}
    customs = {name: entry for name, entry in expressions.items() if name not in PRESETS}
    return json_object(preset=presets, custom=customs)


def key_index(avatar: Avatar, bind: KeyBind) -> int:
    """Among the morph targets of its mesh."""
    mesh = next(mesh for mesh in avatar.meshes if mesh.name == bind.mesh)
    return [key.name for key in mesh.shape_keys].index(bind.key)


def ensure_end_node(scene: SceneWriter, chain: Chain) -> int:
    """Returns the node of its tail, or a new one at its tip."""
    if chain.tail:
        return scene.bones[chain.tail]
    last = chain.joints[-1].bone
    tip = scene.local_point(last, chain.end(scene.avatar.skeleton))
    return scene.add_node(f"{last}_end", scene.bones[last], rotations.affine(np.eye(3), tip))


def _add_toon(scene: SceneWriter, material: Material, toon: Toon) -> None:
    factors = {field: getattr(toon, name) for name, field in TOON_FACTORS.items()}
    textures = {}
    for role, (field, _) in TOON_TEXTURES.items():
        scale = toon.shading_shift_scale if role == "shading_shift" else None
        textures[field] = scene.materials.texture_info(material, role, scale=scale)
    entry = scene.builder.root["materials"][scene.materials.indices[material.name]]
    entry["extensions"]["VRMC_materials_mtoon"] = VERSION | json_object(
        transparentWithZWrite=toon.writes_depth,
        renderQueueOffsetNumber=toon.queue_offset,
        outlineWidthMode=toon.outline,
        **factors,
        **textures,
    )


def _add_constraint(scene: SceneWriter, constraint: Constraint) -> None:
    """VRM can only name one of the node's own axes, so the nearest is taken."""
    skeleton = scene.avatar.skeleton
    local_axis = skeleton.unbind[skeleton.names.index(constraint.bone), :3, :3] @ constraint.axis
    axis_name = max(AXES, key=lambda name: float(AXES[name] @ local_axis))
    rule = json_object(source=scene.bones[constraint.source], weight=constraint.weight)
    if constraint.kind == "roll":
        rule["rollAxis"] = axis_name[-1]  # a roll has no direction
    elif constraint.kind == "aim":
        rule["aimAxis"] = axis_name
    node = scene.node(scene.bones[constraint.bone])
    node["extensions"] = {"VRMC_node_constraint": VERSION | {"constraint": {constraint.kind: rule}}}


def _meta(scene: SceneWriter) -> Json:
    meta = licence.new_meta(scene.avatar.credits, scene.avatar.name)
    thumbnail = scene.avatar.component(Thumbnail).image
    if thumbnail:
        meta["thumbnailImage"] = scene.materials.add_image(_as_square(thumbnail))
    return meta


def _as_square(image: Image) -> Image:
    """Its middle, as the PNG or JPEG that 1.0 asks for."""
    width, height = image.size
    if width == height and image.mime in {pictures.PNG, pictures.JPEG}:
        return image
    side = min(width, height)
    left = (width - side) // 2
    bottom = (height - side) // 2
    pixels = pictures.decode(image)[bottom : bottom + side, left : left + side]
    if image.mime != pictures.PNG and pictures.is_opaque(pixels):
        return Image(
            image.name, pictures.encode(pixels, pictures.JPEG, _THUMBNAIL_QUALITY), pictures.JPEG, (side, side)
        )
    return Image(image.name, pictures.encode_png(pixels), pictures.PNG, (side, side))


def _first_person(scene: SceneWriter) -> Json:
    seen = scene.avatar.component(FirstPerson).meshes
    annotations = [{"node": scene.meshes[name], "type": kind} for name, kind in seen.items() if name in scene.meshes]
    return json_object(meshAnnotations=annotations)


def _expressions(scene: SceneWriter) -> Json:
    entries = {each.name: _expression(scene, each) for each in scene.avatar.component(Expressions).items}
    if not entries and scene.avatar.has(Gaze):
        return {"preset": {}}  # three-vrm's gaze needs it
    return by_kind(entries)


def _expression(scene: SceneWriter, expression: Expression) -> Json:
    materials = scene.materials.indices
    keys = [
        json_object(node=scene.meshes[bind.mesh], index=key_index(scene.avatar, bind), weight=clamped(bind.weight))
        for bind in expression.keys
        if bind.mesh in scene.meshes
    ]
    colours = [
        json_object(material=materials[bind.material], type=bind.kind, targetValue=bind.target)
        for bind in expression.colours
    ]
    textures = [
        json_object(material=materials[bind.material], scale=bind.scale, offset=bind.offset)
        for bind in expression.textures
    ]
    overrides = {field: getattr(expression, name) for name, field in OVERRIDES.items()}
    return json_object(
        morphTargetBinds=keys,
        materialColorBinds=colours,
        textureTransformBinds=textures,
        isBinary=expression.binary,
        **overrides,
    )


def _look_at(scene: SceneWriter, gaze: Gaze) -> Json:
    origin = scene.local_point(scene.avatar.roles["head"], gaze.origin)
    entry = json_object(offsetFromHeadBone=origin, type=gaze.kind)
    for name, field in RANGES.items():
        gaze_range = getattr(gaze, name)
        entry["rangeMap" + field] = json_object(inputMaxValue=gaze_range.degrees, outputScale=gaze_range.output)
    return entry


def _springs(scene: SceneWriter, springs: Springs) -> Json:
    """Collider groups that are empty are left out, since the schema forbids them."""
    group_indices = {}
    groups: list[Json] = []
    for index, group in enumerate(springs.groups):
        if group.colliders:
            group_indices[index] = len(groups)
            groups.append(json_object(name=group.name, colliders=list(group.colliders)))
    return json_object(
        colliders=[_collider(scene, collider) for collider in springs.colliders],
        colliderGroups=groups,
        springs=[_chain(scene, chain, group_indices) for chain in springs.chains],
    )


def _chain(scene: SceneWriter, chain: Chain, group_indices: dict[int, int]) -> Json:
    """`group_indices` go from the avatar's collider groups to the file's."""
    joints = [_joint(scene, joint) for joint in chain.joints]
    joints.append({"node": ensure_end_node(scene, chain)})
    return json_object(
        name=chain.name,
        joints=joints,
        colliderGroups=[group_indices[group] for group in chain.groups if group in group_indices],
        center=scene.bones.get(chain.centre),
    )


def _joint(scene: SceneWriter, joint: Joint) -> Json:
    return json_object(
        node=scene.bones[joint.bone],
        hitRadius=joint.radius,
        stiffness=joint.stiffness,
        gravityPower=joint.gravity,
        gravityDir=TO_Y_UP[:3, :3] @ joint.gravity_direction,
        dragForce=joint.drag,
    )


def _collider(scene: SceneWriter, collider: Collider) -> Json:
    """A plane or an inside needs an extension. Apps without it get a shape that stops nothing."""
    node = scene.bones.get(collider.bone, 0)
    start = scene.local_point(collider.bone, collider.start)
    end = scene.local_point(collider.bone, collider.end)
    if collider.shape == "plane":
        shape = json_object(offset=start, normal=unit(end - start))
    else:
        shape = json_object(offset=start, radius=collider.radius, tail=end if collider.shape == "capsule" else None)
        if not collider.inside:
            return {"node": node, "shape": {collider.shape: shape}}
        shape["inside"] = True
    return {
        "node": node,
        "shape": {"sphere": {"offset": [0, -_OUT_OF_REACH_METRES, 0], "radius": 0}},
        "extensions": {"VRMC_springBone_extended_collider": VERSION | {"shape": {collider.shape: shape}}},
    }
