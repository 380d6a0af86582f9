"""VRM 1.0's extensions as components."""

from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, get_args

import numpy as np

from ...core.errors import DamagedFileError, require
from ...core.report import listed
from ...geometry.arrays import unit
from ...model.avatar import Avatar
from ...model.components.component import vector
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
from ..gltf.material_reading import with_light_maps
from ..gltf.nodes import FROM_Y_UP, Nodes
from ..gltf.reading import Scene
from .terms import AXES, OLD_OUTLINES, OVERRIDES, RANGES, TOON_FACTORS, TOON_TEXTURES


def named_nodes(nodes: Nodes) -> set[int]:
    """Those that springs and constraints need as bones."""
    springs = nodes.document.root.table("extensions", "VRMC_springBone")
    owners = [
        *springs.rows("colliders"),
        *(joint for chain in springs.rows("springs") for joint in chain.rows("joints")),
    ]
    named = [owner.need("node", "nodes") for owner in owners] + [
        chain.index("center", "nodes") for chain in springs.rows("springs")
    ]
    named += [each for node, _, rule in _rules(nodes) for each in (node, rule.need("source", "nodes"))]
    return {node for node in named if node is not None}


def _rules(nodes: Nodes) -> list[tuple[int, Any, Entry]]:
    tables = (entry.table("extensions", "VRMC_node_constraint", "constraint") for entry in nodes.entries)
    return [
        (node, kind, t.table(kind))
        for node, t in enumerate(tables)
        for kind in ("roll", "aim", "rotation")
        if kind in t
    ]


def with_components(scene: Scene, vrm: Entry) -> Avatar:
    tables = [vrm.table("expressions", kind) for kind in ("preset", "custom")]
    expressions = {name: _expression(scene, name, table.table(name)) for table in tables[::-1] for name in table}
    annotations = {each.need("node", "nodes"): each for each in vrm.table("firstPerson").rows("meshAnnotations")}
    seen = {
        scene.meshes[n].name: each.choice("type", get_args(Seen), "auto")
        for n, each in annotations.items()
        if n in scene.meshes
    }
    thumbnail = vrm.table("meta").index("thumbnailImage", "images")
    return with_toon(scene).with_components(
        Expressions(tuple(expressions[name] for name in dict.fromkeys(name for table in tables for name in table))),
        _gaze(scene, vrm.table("lookAt")) if "lookAt" in vrm else Gaze(),
        FirstPerson(seen),
        _springs(scene, vrm.root.table("extensions", "VRMC_springBone")),
        _constraints(scene),
        Thumbnail(None if thumbnail is None else scene.textures.image(thumbnail)),
    )


def with_toon(scene: Scene) -> Avatar:
    materials = list(scene.avatar.materials)
    for index, entry in enumerate(scene.rig.nodes.document.root.rows("materials")):
        if not (mtoon := entry.extension("VRMC_materials_mtoon")):
            continue
        factors: dict[str, Any] = {
            name: mtoon.numbers(field, *usual)
            if isinstance(usual := getattr(Toon, name), tuple)
            else mtoon.number(field, usual)
            for name, field in TOON_FACTORS.items()
        }
        toon = Toon(
            shading_shift_scale=mtoon.table("shadingShiftTexture").number("scale", 1),
            outline=mtoon.choice("outlineWidthMode", OLD_OUTLINES, "none"),
            writes_depth=mtoon.flag("transparentWithZWrite"),
            queue_offset=int(mtoon.number("renderQueueOffsetNumber", 0)),
            **factors,
        )
        maps = {role: texture for role, texture in materials[index].maps.items() if role in {"colour", "alpha"}}
        for role, (field, channel) in TOON_TEXTURES.items():
            maps |= scene.textures.maps(mtoon, field, **{role: channel})
        plain = replace(
            materials[index], unlit=True, toon=toon, maps=maps, extras={}, vertex_colour=None, vertex_alpha=None
        )
        materials[index] = with_light_maps(plain, entry, scene.textures)
    return replace(scene.avatar, materials=tuple(materials), images=tuple(scene.textures.images))


def four_numbers(bind: Entry) -> Any:
    """Some writers leave a colour's alpha out."""
    return (*bind.numbers("targetValue"), 1.0, 1.0, 1.0, 1.0)[:4]


def key_bind(scene: Scene, node: int, bind: Entry, weight: float) -> list[KeyBind]:
    """None for a mesh that the scene does not show."""
    require("mesh" in scene.rig.nodes.entries[node], f"{bind.place} names a node that has no mesh")
    mesh = scene.meshes.get(node)
    index = bind.index("index", len(mesh.shape_keys)) if mesh else None
    return [KeyBind(mesh.name, mesh.shape_keys[index].name, weight)] if mesh and index is not None else []


def _expression(scene: Scene, name: str, entry: Entry) -> Expression:
    def material(bind: Entry) -> str:
        return scene.avatar.materials[bind.need("material", "materials")].name

    keys = (key_bind(scene, b.need("node", "nodes"), b, b.number("weight", 1)) for b in entry.rows("morphTargetBinds"))
    return Expression(
        name.encode(errors="replace").decode(),
        tuple(bind for binds in keys for bind in binds),
        tuple(
            ColourBind(
                material(b),
                b.choice("type", get_args(ColourKind), "color"),
                four_numbers(b),
            )
            for b in entry.rows("materialColorBinds")
        ),
        tuple(
            TextureBind(material(b), b.numbers("scale", 1, 1), b.numbers("offset", 0, 0))
            for b in entry.rows("textureTransformBinds")
        ),
        entry.flag("isBinary"),
        **{name: entry.choice(field, get_args(Override), "none") for name, field in OVERRIDES.items()},
    )


def _gaze(scene: Scene, entry: Entry) -> Gaze:
    kind, head = entry.choice("type", ("bone", "expression"), "bone"), scene.avatar.roles["head"]
    tables = {name: entry.table("rangeMap" + field) for name, field in RANGES.items()}
    ranges = {
        n: GazeRange(t.number("inputMaxValue", 90), t.number("outputScale", 10 if kind == "bone" else 1))
        for n, t in tables.items()
    }
    node = scene.rig.bone_nodes[scene.avatar.skeleton.names.index(head)]
    return Gaze(head, scene.rig.point(node, entry.numbers("offsetFromHeadBone", 0, 0.06, 0)), kind, **ranges)


def _springs(scene: Scene, table: Entry) -> Springs:
    rig, chains = scene.rig, []
    for entry in (entry for entry in table.rows("springs") if entry.count("joints") > 1):
        nodes = [joint.need("node", "nodes") for joint in entry.rows("joints")]
        for upper, lower in pairwise(nodes):
            is_below = upper in rig.nodes.above([int(rig.nodes.parents[lower])])
            require(
                is_below,
                f'in {entry.place}, "{rig.names[lower]}" is not below "{rig.names[upper]}"',
            )
        joints = (
            Joint(
                rig.names[node],
                each.number("stiffness", 1),
                each.number("dragForce", 0.5),
                each.number("gravityPower", 0),
                vector(FROM_Y_UP[:3, :3] @ each.numbers("gravityDir", 0, -1, 0)),
                each.number("hitRadius", 0),
            )
            for node, each in zip(nodes[:-1], entry.rows("joints"), strict=False)
        )
        centre, groups = entry.index("center", "nodes"), entry.indices("colliderGroups", table.count("colliderGroups"))
        tip = rig.point(nodes[-1], (0, 0, 0))
        chains.append(
            Chain(
                entry.text("name"),
                tuple(joints),
                rig.names[nodes[-1]],
                tip,
                "" if centre is None else rig.names[centre],
                tuple(groups),
            )
        )
    groups_of = (
        ColliderGroup(g.text("name"), tuple(g.indices("colliders", table.count("colliders"))))
        for g in table.rows("colliderGroups")
    )
    return Springs(tuple(chains), tuple(_collider(scene, each) for each in table.rows("colliders")), tuple(groups_of))


def _collider(scene: Scene, entry: Entry) -> Collider:
    node, shapes = (
        entry.need("node", "nodes"),
        (entry.extension("VRMC_springBone_extended_collider") or entry).table("shape"),
    )
    kind: Any = next((kind for kind in ("sphere", "capsule", "plane") if kind in shapes), None)
    require(kind, f"{entry.place} has no shape")
    shape = shapes.table(kind)
    start = end = shape.numbers("offset", 0, 0, 0)
    if kind != "sphere":
        end = shape.numbers("tail", 0, 0, 0) if kind == "capsule" else np.add(start, shape.numbers("normal", 0, 0, 1))
    start, end = (scene.rig.point(node, each) for each in (start, end))
    return Collider(scene.rig.names[node], kind, start, end, shape.number("radius", 0), shape.flag("inside"))


def _constraints(scene: Scene) -> Constraints:
    rig, items = scene.rig, []
    for node, kind, rule in _rules(rig.nodes):
        name = (
            "Positive" + rule.choice("rollAxis", "XYZ", "")
            if kind == "roll"
            else rule.choice("aimAxis", AXES, "PositiveX")
        )
        axis = vector(unit(rig.world[node, :3, :3] @ AXES[name]))
        items.append(
            Constraint(rig.names[node], rig.names[rule.need("source", "nodes")], kind, axis, rule.number("weight", 1))
        )
    try:
        TopologicalSorter({each.bone: [each.source] for each in items}).prepare()
    except CycleError as error:
        raise DamagedFileError(f"the constraints of {listed(error.args[1][1:])} form a cycle") from error
    return Constraints(tuple(items))
