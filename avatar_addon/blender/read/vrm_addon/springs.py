"""The add-on's springs. A collider's place and size are those of its empty."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from bpy import types

from ....core.report import Report
from ....formats.vrm.terms import HALF_TURN
from ....geometry.arrays import length, unit
from ....model.components.component import vector
from ....model.components.springs import Chain, Collider, ColliderGroup, Joint, Springs
from .groups import Group
from .targets import Targets


def new_springs(table: Group, targets: Targets, report: Report) -> Springs:
    colliders = {row.text("uuid"): each for row in table.rows("colliders") if (each := _new_collider(row, targets))}
    rows = table.rows("collider_groups")
    places = {uuid: index for index, uuid in enumerate(colliders)}
    groups = (
        ColliderGroup(
            row.text("vrm_name"), _among((c.text("collider_uuid") for c in row.rows("colliders")), places, targets)
        )
        for row in rows
    )
    chains = (_new_chain(row, _places(rows), targets, report) for row in table.rows("springs"))
    return Springs(tuple(filter(None, chains)), tuple(colliders.values()), tuple(groups))


def _new_chain(entry: Group, groups: Mapping[str, int], targets: Targets, report: Report) -> Chain | None:
    skeleton, name = targets.skeleton, entry.text("vrm_name")
    rows = {
        skeleton.names.index(bone): row for row in entry.rows("joints") if (bone := targets.bone(row.group("node")))
    }
    line = sorted(rows, key=lambda bone: len(list(skeleton.ancestors(bone))))
    if len(line) < 2:
        return None
    if not all(upper in skeleton.ancestors(lower) for upper, lower in pairwise(line)):
        report.warn(
            f'The VRM add-on\'s spring "{name or skeleton.names[line[0]]}" is left out, since its joints are not one '
            "below another. Give each branch a spring of its own."
        )
        return None
    if any(row.group("vrmc_spring_bone_limit").flag("limit_type") for row in rows.values()):
        report.warn("The angle limits of the VRM add-on's springs are not carried, so those joints swing freely.")
    joints = (
        Joint(
            skeleton.names[bone],
            rows[bone].number("stiffness", 1),
            rows[bone].number("drag_force", 0.5),
            rows[bone].number("gravity_power"),
            rows[bone].numbers("gravity_dir", 0, 0, -1),
            rows[bone].number("hit_radius"),
        )
        for bone in line[:-1]
    )
    tail, tip = skeleton.names[line[-1]], vector(skeleton.heads[line[-1]])
    return Chain(
        name, tuple(joints), tail, tip, targets.bone(entry.group("center")), _groups_hit(entry, groups, targets)
    )


def _new_collider(entry: Group, targets: Targets) -> Collider | None:
    bone = targets.bone(entry.group("node"))
    sphere = _sphere(entry, bone, targets) if bone else None
    if not sphere or not (empty := entry.block("bpy_object", types.Object)):
        return None
    extended = entry.group("extensions", "vrmc_spring_bone_extended_collider")
    is_extended = extended.flag("enabled")
    shape: Any = (extended if is_extended else entry).choice("shape_type", ("sphere", "capsule", "plane"))
    end = np.array(sphere.start)
    if shape == "plane":
        end += unit(targets.object_matrix(empty)[:3, 1])
    elif shape == "capsule" and empty.children:
        end = targets.object_matrix(empty.children[0])[:3, 3]
    radius, inside = sphere.radius * (shape != "plane"), is_extended and extended.group("shape", shape).flag("inside")
    return Collider(bone, shape, sphere.start, vector(end), radius, inside) if np.isfinite(end).all() else sphere


def _sphere(entry: Group, bone: str, targets: Targets) -> Collider | None:
    empty = entry.block("bpy_object", types.Object)
    if not empty or not np.isfinite(matrix := targets.object_matrix(empty)).all():
        targets.missing.append(f'a collider\'s empty on "{bone}"')
        return None
    centre, scale = vector(matrix[:3, 3]), float(length(matrix[:3, :3].T).mean())
    return Collider(bone, "sphere", centre, centre, empty.empty_display_size * scale)


def old_springs(table: Group, targets: Targets) -> Springs:
    colliders: list[Collider] = []
    rows, groups, chains, taken = table.rows("collider_groups"), [], [], set[int]()
    for row in rows:
        first, bone = len(colliders), targets.bone(row.group("node"))
        colliders += filter(None, (_sphere(each, bone, targets) for each in row.rows("colliders") if bone))
        groups.append(ColliderGroup("", tuple(range(first, len(colliders)))))
    for row in table.rows("bone_groups"):
        direction = vector(HALF_TURN @ np.array(row.numbers("gravity_dir", 0, 0, 0)))
        stiffness, drag, gravity = map(row.number, ("stiffiness", "drag_force", "gravity_power"))
        joint = Joint("", stiffness, drag, gravity, direction, row.number("hit_radius"))
        centre, hit = targets.bone(row.group("center")), _groups_hit(row, _places(rows), targets)
        for root in filter(None, map(targets.bone, row.rows("bones"))):
            for line in _lines(root, targets, taken):
                joints = tuple(replace(joint, bone=targets.skeleton.names[each]) for each in line)
                chains.append(Chain(row.text("comment"), joints, centre=centre, groups=hit))
    return Springs(tuple(chains), tuple(colliders), tuple(groups))


def _lines(root: str, targets: Targets, taken: set[int]) -> list[list[int]]:
    """All below a root swings. A line follows first children, and each other child begins one."""
    lines, starts = [], [targets.skeleton.names.index(root)]
    for start in starts:
        line, below = [], [start]
        while below and below[0] not in taken:
            line.append(below[0])
            taken.add(below[0])
            below = np.flatnonzero(targets.skeleton.parents == below[0]).tolist()
            starts += below[1:]
        lines += [line] if line else []
    return lines


def _places(rows: list[Group]) -> dict[str, int]:
    return {row.text("uuid"): index for index, row in enumerate(rows)}


def _groups_hit(spring: Group, places: Mapping[str, int], targets: Targets) -> tuple[int, ...]:
    """Up to the add-on's 3.23, a spring of VRM 0.x names a group as "bone#uuid"."""
    rows = spring.rows("collider_groups")
    uuids = (row.text("collider_group_uuid") or row.text("value").rpartition("#")[2] for row in rows)
    return _among(uuids, places, targets)


def _among(uuids: Iterable[str], places: Mapping[str, int], targets: Targets) -> tuple[int, ...]:
    named = dict.fromkeys(filter(None, uuids))
    if named.keys() - places.keys():
        targets.missing.append("some colliders")
    return tuple(places[uuid] for uuid in named if uuid in places)
