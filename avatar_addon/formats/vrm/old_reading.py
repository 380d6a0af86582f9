"""VRM 0.x's extension as components, and the avatar turned to face as 1.0 does."""

from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np

from ...core.names import free_name
from ...geometry import rotations
from ...model import edits
from ...model.avatar import Avatar
from ...model.components.component import vector
from ...model.components.expressions import PRESETS, ColourBind, Expression, Expressions, KeyBind, TextureBind
from ...model.components.first_person import FirstPerson, Seen
from ...model.components.gaze import Gaze, GazeRange
from ...model.components.springs import Chain, Collider, ColliderGroup, Joint, Springs
from ...model.components.thumbnail import Thumbnail
from ...model.components.unity_settings import PropertyBind
from ...model.mesh import Mesh
from ..gltf.entries import Entry
from ..gltf.nodes import FROM_Y_UP, Nodes
from ..gltf.reading import Scene
from ..gltf.rig import Rig
from .new_reading import key_bind, point_on_head, target_value
from .old_materials import read_materials
from .old_settings import read_humanoid, read_shaders
from .terms import (
    DEFAULT_GAZE_DEGREES,
    DEFAULT_GAZE_OUTPUTS,
    EYES_FROM_HEAD,
    HALF_TURN,
    OLD_COLOURS,
    OLD_FULL_WEIGHT,
    OLD_PRESETS,
    RANGES,
)

_PRESETS_BY_OLD_NAME = {old: new for new, old in OLD_PRESETS.items()}
_PRESETS_BY_ANY_NAME = _PRESETS_BY_OLD_NAME | {name.lower(): name for name in PRESETS}
_COLOUR_KINDS: dict[str, Any] = {old: new for new, old in OLD_COLOURS.items()}
_HALF_TURN_ABOUT_OWN_Y = (-1, 1, -1)
"""Factors for a bone's axes. After the avatar's half turn, they give unturned bones their axes back."""


def named_nodes(vrm: Entry, nodes: Nodes) -> set[int]:
    """Those that springs need as bones."""
    springs = vrm.table("secondaryAnimation")
    named = [group.index("node", "nodes") for group in springs.rows("colliderGroups")]
    for group in springs.rows("boneGroups"):
        named.append(group.index("center", "nodes"))
    roots = [root for group in springs.rows("boneGroups") for root in group.indices("bones", "nodes")]
    named += nodes.below(roots)
    return {node for node in named if node is not None}


def with_components(scene: Scene, vrm: Entry) -> Avatar:
    view = vrm.table("firstPerson")
    materials = read_materials(scene, vrm)
    first_person = _first_person(scene, view)
    thumbnail = _thumbnail_source(scene, vrm)
    groups = vrm.table("blendShapeMaster").rows("blendShapeGroups")
    shaders = read_shaders(scene, vrm, materials)
    avatar = replace(scene.avatar, materials=materials, images=tuple(scene.textures.images))
    avatar = avatar.with_components(
        _expressions(scene, groups),
        replace(read_humanoid(vrm.table("humanoid")), materials=shaders, binds=_other_binds(scene, groups)),
        _gaze(scene, view) if "firstPerson" in vrm else Gaze(),
        first_person,
        _springs(scene.rig, vrm.table("secondaryAnimation")),
        Thumbnail(None if thumbnail is None else scene.textures.read_image(thumbnail)),
    )
    avatar = edits.transform(avatar, HALF_TURN, 1.0, np.zeros(3))
    axes = rotations.nearest_rotation(avatar.skeleton.rest[:, :3, :3])
    return edits.with_bone_axes(avatar, axes * _HALF_TURN_ABOUT_OWN_Y)


def _thumbnail_source(scene: Scene, vrm: Entry) -> int | None:
    """The index of its image in the file."""
    texture = vrm.table("meta").index("texture", "textures")
    return None if texture is None else scene.textures.source_of(vrm.root.row("textures", texture))


def _from_unity(entry: Entry, name: str, *default: float) -> tuple[float, ...]:
    """A vector that is stated in Unity's axes, in those of the file's nodes."""
    table = entry.table(name)
    x, y, z = (table.number(axis, usual) for axis, usual in zip("xyz", default, strict=True))
    return x, y, -z


def _meshes_of(scene: Scene, owner: Entry) -> dict[int, Mesh]:
    """Every instance of the mesh that an entry names, by its node."""
    index = owner.index("mesh", "meshes")
    entries = scene.rig.nodes.entries
    return {node: mesh for node, mesh in scene.meshes.items() if entries[node].size("mesh") == index}


def _first_person(scene: Scene, view: Entry) -> FirstPerson:
    seen = {}
    for annotation in view.rows("meshAnnotations"):
        for mesh in _meshes_of(scene, annotation).values():
            seen[mesh.name] = annotation.choice("firstPersonFlag", get_args(Seen), "auto")
    return FirstPerson(seen)


def _expressions(scene: Scene, groups: list[Entry]) -> Expressions:
    names = _expression_names(groups)
    return Expressions(tuple(_expression(scene, name, group) for name, group in zip(names, groups, strict=True)))


def _expression_names(groups: list[Entry]) -> list[str]:
    """A custom one whose name means a preset becomes that, unless another has it. A preset's repeat is custom."""
    names = [_PRESETS_BY_OLD_NAME.get(group.text("presetName").lower(), "") for group in groups]
    for index, group in enumerate(groups):
        is_custom = not names[index] or names[index] in names[:index]
        if is_custom:
            label = group.text("name") or "Expression"
            preset = _PRESETS_BY_ANY_NAME.get(label.lower())
            wanted = preset if preset and preset not in names else label
            names[index] = free_name(wanted, names)
    return names


def _expression(scene: Scene, name: str, group: Entry) -> Expression:
    keys = _key_binds(scene, group)
    colours = []
    textures = []
    for bind in group.rows("materialValues"):
        field = bind.text("propertyName")
        value = target_value(bind)
        for material in _materials_of(scene, bind):
            if field in _COLOUR_KINDS:
                colours.append(ColourBind(material, _COLOUR_KINDS[field], value))
            elif field.startswith("_MainTex_ST"):
                textures.append(_texture_bind(material, field, value))
    return Expression(name, keys, tuple(colours), tuple(textures), group.flag("isBinary"), label=group.text("name"))


def _other_binds(scene: Scene, groups: list[Entry]) -> tuple[PropertyBind, ...]:
    """Those that `_expression` passes over."""
    binds = []
    for name, group in zip(_expression_names(groups), groups, strict=True):
        for bind in group.rows("materialValues"):
            field = bind.text("propertyName")
            if field not in _COLOUR_KINDS and not field.startswith("_MainTex_ST"):
                target = bind.numbers("targetValue")
                binds += [PropertyBind(name, material, field, target) for material in _materials_of(scene, bind)]
    return tuple(binds)


def _key_binds(scene: Scene, group: Entry) -> tuple[KeyBind, ...]:
    keys = []
    for bind in group.rows("binds"):
        for node in _meshes_of(scene, bind):
            weight = bind.number("weight", OLD_FULL_WEIGHT) / OLD_FULL_WEIGHT
            key = key_bind(scene, node, bind, weight)
            if key:
                keys.append(key)
    return tuple(keys)


def _materials_of(scene: Scene, bind: Entry) -> list[str]:
    """Our names for those that have the bind's name in the file, where names may repeat."""
    pairs = zip(bind.root.rows("materials"), scene.avatar.materials, strict=False)
    return [material.name for entry, material in pairs if entry.text("name") == bind.text("materialName")]


def _texture_bind(material: str, field: str, value: tuple[float, ...]) -> TextureBind:
    """_MainTex_ST_S binds only U, and _MainTex_ST_T only V. Unity's V goes up, and a `TextureBind`'s down."""
    scale_u, scale_v, offset_u, offset_v = value
    if field.endswith("_T"):
        scale_u = 1.0
        offset_u = 0.0
    if field.endswith("_S"):
        scale_v = 1.0
        offset_v = 0.0
    return TextureBind(material, scale=(scale_u, scale_v), offset=(offset_u, 1 - offset_v - scale_v))


def _gaze(scene: Scene, view: Entry) -> Gaze:
    kind: Literal["bone", "expression"] = "expression" if view.text("lookAtTypeName") == "BlendShape" else "bone"
    ranges = {}
    for name, field in RANGES.items():
        table = view.table("lookAt" + field)
        ranges[name] = GazeRange(
            degrees=table.number("xRange", DEFAULT_GAZE_DEGREES),
            output=table.number("yRange", DEFAULT_GAZE_OUTPUTS[kind]),
            curve=table.numbers("curve"),
        )
    offset = _from_unity(view, "firstPersonBoneOffset", *EYES_FROM_HEAD)
    bone = view.index("firstPersonBone", "nodes")
    if bone is not None and bone in scene.rig.bone_nodes:
        origin = scene.rig.point(bone, offset)
    else:
        origin = point_on_head(scene, offset)
    return Gaze(scene.avatar.roles["head"], origin, kind, **ranges)


def _springs(rig: Rig, table: Entry) -> Springs:
    colliders: list[Collider] = []
    groups = []
    for group in table.rows("colliderGroups"):
        first = len(colliders)
        colliders += _spheres(rig, group)
        groups.append(ColliderGroup("", tuple(range(first, len(colliders)))))
    chains = []
    swinging: set[int] = set()
    for group in table.rows("boneGroups"):
        settings = _joint_settings(group)
        centre_node = group.index("center", "nodes")
        centre = "" if centre_node is None else rig.names[centre_node]
        collider_groups = tuple(group.indices("colliderGroups", len(groups)))
        for line in _split_into_lines(rig.nodes, group.indices("bones", "nodes"), swinging):
            joints = tuple(replace(settings, bone=rig.names[node]) for node in line)
            chains.append(Chain(group.text("comment"), joints, centre=centre, groups=collider_groups))
    return Springs(tuple(chains), tuple(colliders), tuple(groups))


def _spheres(rig: Rig, group: Entry) -> list[Collider]:
    node = group.index("node", "nodes")
    entries = group.rows("colliders")
    if node is None:
        return []
    spheres = []
    for entry in entries:
        centre = rig.point(node, _from_unity(entry, "offset", 0, 0, 0))
        spheres.append(Collider(rig.names[node], "sphere", centre, centre, entry.number("radius", 0)))
    return spheres


def _joint_settings(group: Entry) -> Joint:
    """All bones of a group share them. "stiffiness" is how VRM 0.x spells it."""
    return Joint(
        bone="",
        stiffness=group.number("stiffiness", 1),
        drag=group.number("dragForce", 0.4),
        gravity=group.number("gravityPower", 0),
        gravity_direction=vector(FROM_Y_UP[:3, :3] @ _from_unity(group, "gravityDir", 0, -1, 0)),
        radius=group.number("hitRadius", 0.02),
    )


def _split_into_lines(nodes: Nodes, roots: list[int], taken: set[int]) -> list[list[int]]:
    """All below a root swings. A line follows first children, and each other child begins one.

    Nodes that are `taken` are in a line already, and those of the new lines are added to them.
    """
    lines = []
    for start in nodes.below(roots):
        if start in taken:
            continue
        line = [start]
        children = nodes.children[start]
        while children and children[0] not in taken:
            line.append(children[0])
            children = nodes.children[children[0]]
        taken.update(line)
        lines.append(line)
    return lines
