"""VRM 1.0's extensions as components."""

from collections.abc import Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, get_args

import numpy as np

from ...core.errors import DamagedFileError, require
from ...core.report import listed
from ...geometry.arrays import unit
from ...model.avatar import Avatar
from ...model.components.component import Vector, vector
from ...model.components.constraints import Constraint, Constraints
from ...model.components.expressions import (
    ColourBind,
    ColourKind,
    Expression,
    Expressions,
    KeyBind,
    Override,
    TextureBind,
)
from ...model.components.first_person import FirstPerson, Seen
from ...model.components.gaze import Gaze, GazeRange
from ...model.components.springs import Chain, Collider, ColliderGroup, Joint, Springs
from ...model.components.thumbnail import Thumbnail
from ...model.material import Toon
from ..gltf.entries import Entry
from ..gltf.material_reading import with_normal_and_emission
from ..gltf.nodes import FROM_Y_UP, Nodes
from ..gltf.reading import Scene
from ..gltf.rig import Rig
from .terms import (
    AXES,
    DEFAULT_GAZE_DEGREES,
    DEFAULT_GAZE_OUTPUTS,
    EYES_FROM_HEAD,
    OLD_OUTLINES,
    OVERRIDES,
    RANGES,
    TOON_FACTORS,
    TOON_TEXTURES,
)


def named_nodes(nodes: Nodes) -> set[int]:
    """Those that springs and constraints need as bones."""
    springs = nodes.document.root.table("extensions", "VRMC_springBone")
    named = {collider.required_index("node", "nodes") for collider in springs.rows("colliders")}
    for chain in springs.rows("springs"):
        named.update(joint.required_index("node", "nodes") for joint in chain.rows("joints"))
        centre = chain.index("center", "nodes")
        if centre is not None:
            named.add(centre)
    for node, _, rule in _constraint_entries(nodes):
        named |= {node, rule.required_index("source", "nodes")}
    return named


def with_components(scene: Scene, vrm: Entry) -> Avatar:
    expressions = _expressions(scene, vrm.table("expressions"))
    first_person = _first_person(scene, vrm.table("firstPerson"))
    thumbnail = vrm.table("meta").index("thumbnailImage", "images")
    return with_toon(scene).with_components(
        expressions,
        _gaze(scene, vrm.table("lookAt")) if "lookAt" in vrm else Gaze(),
        first_person,
        _springs(scene.rig, vrm.root.table("extensions", "VRMC_springBone")),
        _constraints(scene.rig),
        Thumbnail(None if thumbnail is None else scene.textures.read_image(thumbnail)),
    )


def with_toon(scene: Scene) -> Avatar:
    """With MToon for the materials that have it, as those of a plain glTF may too."""
    materials = list(scene.avatar.materials)
    for index, entry in enumerate(scene.rig.nodes.document.root.rows("materials")):
        mtoon = entry.extension("VRMC_materials_mtoon")
        if not mtoon:
            continue
        toon = _toon(mtoon)
        maps = {role: texture for role, texture in materials[index].maps.items() if role in {"colour", "alpha"}}
        for role, (field, channel) in TOON_TEXTURES.items():
            maps |= scene.textures.maps(mtoon, field, **{role: channel})
        material = replace(
            materials[index],
            unlit=True,
            toon=toon,
            maps=maps,
            extras={},
            vertex_colour=None,  # MToon ignores them
            vertex_alpha=None,
        )
        materials[index] = with_normal_and_emission(material, entry, scene.textures)
    return replace(scene.avatar, materials=tuple(materials), images=tuple(scene.textures.images))


def target_value(bind: Entry) -> Any:
    """A material bind's four numbers. Some writers leave a colour's alpha out."""
    return (*bind.numbers("targetValue"), 1.0, 1.0, 1.0, 1.0)[:4]


def key_bind(scene: Scene, node: int, bind: Entry, weight: float) -> KeyBind | None:
    """None for a mesh that the scene does not show, or a bind that names no key."""
    require("mesh" in scene.rig.nodes.entries[node], f"{bind.place} names a node that has no mesh")
    mesh = scene.meshes.get(node)
    if not mesh:
        return None
    index = bind.index("index", len(mesh.shape_keys))
    return None if index is None else KeyBind(mesh.name, mesh.shape_keys[index].name, weight)


def point_on_head(scene: Scene, offset: tuple[float, ...]) -> Vector:
    """From the space of the head's node to the avatar's."""
    head = scene.avatar.skeleton.names.index(scene.avatar.roles["head"])
    return scene.rig.point(scene.rig.bone_nodes[head], offset)


def _toon(mtoon: Entry) -> Toon:
    factors: dict[str, Any] = {}
    for name, field in TOON_FACTORS.items():
        default = getattr(Toon, name)
        factors[name] = mtoon.numbers(field, *default) if isinstance(default, tuple) else mtoon.number(field, default)
    return Toon(
        shading_shift_scale=mtoon.table("shadingShiftTexture").number("scale", 1),
        outline=mtoon.choice("outlineWidthMode", OLD_OUTLINES, "none"),
        writes_depth=mtoon.flag("transparentWithZWrite"),
        queue_offset=int(mtoon.number("renderQueueOffsetNumber", 0)),
        **factors,
    )


def _expressions(scene: Scene, table: Entry) -> Expressions:
    """The presets, and then the custom ones. A custom one that has a preset's name is left out."""
    presets = table.table("preset")
    customs = table.table("custom")
    custom = {name: _expression(scene, name, customs.table(name)) for name in customs}
    preset = {name: _expression(scene, name, presets.table(name)) for name in presets}
    others = [expression for name, expression in custom.items() if name not in preset]
    return Expressions((*preset.values(), *others))


def _expression(scene: Scene, name: str, entry: Entry) -> Expression:
    def material_of(bind: Entry) -> str:
        return scene.avatar.materials[bind.required_index("material", "materials")].name

    keys = [
        key_bind(scene, bind.required_index("node", "nodes"), bind, bind.number("weight", 1))
        for bind in entry.rows("morphTargetBinds")
    ]
    colours = [
        ColourBind(material_of(bind), bind.choice("type", get_args(ColourKind), "color"), target_value(bind))
        for bind in entry.rows("materialColorBinds")
    ]
    textures = [
        TextureBind(material_of(bind), bind.numbers("scale", 1, 1), bind.numbers("offset", 0, 0))
        for bind in entry.rows("textureTransformBinds")
    ]
    is_binary = entry.flag("isBinary")
    overrides = {ours: entry.choice(field, get_args(Override), "none") for ours, field in OVERRIDES.items()}
    return Expression(
        name=name.encode(errors="replace").decode(),
        keys=tuple(key for key in keys if key),
        colours=tuple(colours),
        textures=tuple(textures),
        binary=is_binary,
        **overrides,
    )


def _first_person(scene: Scene, table: Entry) -> FirstPerson:
    annotations = {entry.required_index("node", "nodes"): entry for entry in table.rows("meshAnnotations")}
    seen = {}
    for node, entry in annotations.items():
        if node in scene.meshes:
            seen[scene.meshes[node].name] = entry.choice("type", get_args(Seen), "auto")
    return FirstPerson(seen)


def _gaze(scene: Scene, entry: Entry) -> Gaze:
    kind = entry.choice("type", ("bone", "expression"), "bone")
    ranges = {}
    for name, field in RANGES.items():
        table = entry.table("rangeMap" + field)
        ranges[name] = GazeRange(
            degrees=table.number("inputMaxValue", DEFAULT_GAZE_DEGREES),
            output=table.number("outputScale", DEFAULT_GAZE_OUTPUTS[kind]),
        )
    origin = point_on_head(scene, entry.numbers("offsetFromHeadBone", *EYES_FROM_HEAD))
    return Gaze(scene.avatar.roles["head"], origin, kind, **ranges)


def _springs(rig: Rig, table: Entry) -> Springs:
    chains = [_chain(rig, entry, table) for entry in table.rows("springs") if entry.count("joints") > 1]
    colliders = [_collider(rig, entry) for entry in table.rows("colliders")]
    groups = [
        ColliderGroup(entry.text("name"), tuple(entry.indices("colliders", len(colliders))))
        for entry in table.rows("colliderGroups")
    ]
    return Springs(tuple(chains), tuple(colliders), tuple(groups))


def _chain(rig: Rig, entry: Entry, springs: Entry) -> Chain:
    """Its last joint does not swing, and is only the tail of the one before."""
    joint_entries = entry.rows("joints")
    nodes = [joint.required_index("node", "nodes") for joint in joint_entries]
    for upper, lower in pairwise(nodes):
        ancestors = rig.nodes.above([int(rig.nodes.parents[lower])])
        require(upper in ancestors, f'in {entry.place}, "{rig.names[lower]}" is not below "{rig.names[upper]}"')
    *swinging, tail = nodes
    centre = entry.index("center", "nodes")
    groups = entry.indices("colliderGroups", springs.count("colliderGroups"))
    return Chain(
        name=entry.text("name"),
        joints=tuple(_joint(rig.names[node], joint) for node, joint in zip(swinging, joint_entries, strict=False)),
        tail=rig.names[tail],
        tip=rig.point(tail, (0, 0, 0)),
        centre="" if centre is None else rig.names[centre],
        groups=tuple(groups),
    )


def _joint(bone: str, entry: Entry) -> Joint:
    return Joint(
        bone,
        stiffness=entry.number("stiffness", 1),
        drag=entry.number("dragForce", 0.5),
        gravity=entry.number("gravityPower", 0),
        gravity_direction=vector(FROM_Y_UP[:3, :3] @ entry.numbers("gravityDir", 0, -1, 0)),
        radius=entry.number("hitRadius", 0),
    )


def _collider(rig: Rig, entry: Entry) -> Collider:
    node = entry.required_index("node", "nodes")
    owner = entry.extension("VRMC_springBone_extended_collider") or entry
    shapes = owner.table("shape")
    kind: Any = next((kind for kind in ("sphere", "capsule", "plane") if kind in shapes), None)
    require(kind, f"{entry.place} has no shape")
    shape = shapes.table(kind)
    start = shape.numbers("offset", 0, 0, 0)
    if kind == "capsule":
        end = shape.numbers("tail", 0, 0, 0)
    elif kind == "plane":
        end = np.add(start, shape.numbers("normal", 0, 0, 1))
    else:
        end = start
    return Collider(
        bone=rig.names[node],
        shape=kind,
        start=rig.point(node, start),
        end=rig.point(node, end),
        radius=shape.number("radius", 0),
        inside=shape.flag("inside"),
    )


def _constraint_entries(nodes: Nodes) -> Iterator[tuple[int, Any, Entry]]:
    """Each one's node, its kind and its settings."""
    for node, entry in enumerate(nodes.entries):
        constraint = entry.table("extensions", "VRMC_node_constraint", "constraint")
        for kind in ("roll", "aim", "rotation"):
            if kind in constraint:
                yield node, kind, constraint.table(kind)


def _constraints(rig: Rig) -> Constraints:
    items = []
    for node, kind, rule in _constraint_entries(rig.nodes):
        if kind == "roll":
            axis_name = "Positive" + rule.choice("rollAxis", ("X", "Y", "Z"), "")
        else:
            axis_name = rule.choice("aimAxis", AXES, "PositiveX")
        axis = vector(unit(rig.world[node, :3, :3] @ AXES[axis_name]))
        source = rig.names[rule.required_index("source", "nodes")]
        items.append(Constraint(rig.names[node], source, kind, axis, rule.number("weight", 1)))
    try:
        TopologicalSorter({each.bone: [each.source] for each in items}).prepare()
    except CycleError as error:
        _, cycle = error.args  # it begins and ends with the same bone
        raise DamagedFileError(f"the constraints of {listed(cycle[1:])} form a cycle") from error
    return Constraints(tuple(items))
