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
    colliders = {}
    for row in table.rows("colliders"):
        if collider := _new_collider(row, targets):
            colliders[row.text("uuid")] = collider
    collider_indices = {uuid: index for index, uuid in enumerate(colliders)}

    group_rows = table.rows("collider_groups")
    group_indices = _indices_by_uuid(group_rows)
    chains = []
    for row in table.rows("springs"):
        if chain := _new_chain(row, group_indices, targets, report):
            chains.append(chain)

    groups = []
    for row in group_rows:
        uuids = [member.text("collider_uuid") for member in row.rows("colliders")]
        groups.append(ColliderGroup(row.text("vrm_name"), _look_up(uuids, collider_indices, targets)))
    return Springs(tuple(chains), tuple(colliders.values()), tuple(groups))


def _new_chain(entry: Group, group_indices: Mapping[str, int], targets: Targets, report: Report) -> Chain | None:
    """The lowest of its joints does not swing: it is the tail at which the one before points."""
    skeleton = targets.skeleton
    name = entry.text("vrm_name")
    rows = {}
    for row in entry.rows("joints"):
        if bone := targets.bone(row.group("node")):
            rows[skeleton.names.index(bone)] = row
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
    *swinging, tail = line
    return Chain(
        name,
        joints=tuple(_new_joint(skeleton.names[index], rows[index]) for index in swinging),
        tail=skeleton.names[tail],
        tip=vector(skeleton.heads[tail]),
        centre=targets.bone(entry.group("center")),
        groups=_groups_hit(entry, group_indices, targets),
    )


def _new_joint(bone: str, entry: Group) -> Joint:
    """The defaults are the add-on's."""
    return Joint(
        bone,
        stiffness=entry.number("stiffness", 1),
        drag=entry.number("drag_force", 0.5),
        gravity=entry.number("gravity_power"),
        gravity_direction=entry.numbers("gravity_dir", 0, 0, -1),
        radius=entry.number("hit_radius"),
    )


def _new_collider(entry: Group, targets: Targets) -> Collider | None:
    """A capsule ends at its empty's child, and a plane faces along its empty's Y axis."""
    bone = targets.bone(entry.group("node"))
    sphere = _sphere(entry, bone, targets) if bone else None
    if not sphere:
        return None
    empty = entry.block("bpy_object", types.Object)
    extended = entry.group("extensions", "vrmc_spring_bone_extended_collider")
    is_extended = extended.flag("enabled")
    shape_settings = extended if is_extended else entry
    shape: Any = shape_settings.choice("shape_type", ("sphere", "capsule", "plane"))
    end = np.array(sphere.start)
    radius = sphere.radius
    if shape == "plane":
        end += unit(targets.object_matrix(empty)[:3, 1])
        radius = 0.0
    elif shape == "capsule" and empty.children:
        end = targets.object_matrix(empty.children[0])[:3, 3]
    if not np.isfinite(end).all():
        return sphere
    is_inside = is_extended and extended.group("shape", shape).flag("inside")
    return Collider(bone, shape, sphere.start, vector(end), radius, is_inside)


def _sphere(entry: Group, bone: str, targets: Targets) -> Collider | None:
    empty = entry.block("bpy_object", types.Object)
    matrix = targets.object_matrix(empty) if empty else None
    if matrix is None or not np.isfinite(matrix).all():
        targets.missing.append(f'a collider\'s empty on "{bone}"')
        return None
    centre = vector(matrix[:3, 3])
    mean_scale = float(length(matrix[:3, :3].T).mean())
    return Collider(bone, "sphere", centre, centre, empty.empty_display_size * mean_scale)


def old_springs(table: Group, targets: Targets) -> Springs:
    group_rows = table.rows("collider_groups")
    colliders: list[Collider] = []
    groups = []
    for row in group_rows:
        first = len(colliders)
        colliders += _old_colliders(row, targets)
        groups.append(ColliderGroup("", tuple(range(first, len(colliders)))))
    group_indices = _indices_by_uuid(group_rows)
    chains = []
    taken: set[int] = set()
    for row in table.rows("bone_groups"):
        chains += _old_chains(row, group_indices, targets, taken)
    return Springs(tuple(chains), tuple(colliders), tuple(groups))


def _old_colliders(group: Group, targets: Targets) -> list[Collider]:
    bone = targets.bone(group.group("node"))
    if not bone:
        return []
    spheres = [_sphere(row, bone, targets) for row in group.rows("colliders")]
    return [sphere for sphere in spheres if sphere]


def _old_chains(entry: Group, group_indices: Mapping[str, int], targets: Targets, taken: set[int]) -> list[Chain]:
    """All joints of one entry have the same settings. Their bones are added to `taken`."""
    joint = Joint(
        "",
        stiffness=entry.number("stiffiness"),  # as VRM 0.x spells it
        drag=entry.number("drag_force"),
        gravity=entry.number("gravity_power"),
        gravity_direction=vector(HALF_TURN @ np.array(entry.numbers("gravity_dir", 0, 0, 0))),
        radius=entry.number("hit_radius"),
    )
    centre = targets.bone(entry.group("center"))
    groups = _groups_hit(entry, group_indices, targets)
    chains = []
    for row in entry.rows("bones"):
        root = targets.bone(row)
        if not root:
            continue
        for line in _take_lines(root, targets, taken):
            joints = tuple(replace(joint, bone=targets.skeleton.names[bone]) for bone in line)
            chains.append(Chain(entry.text("comment"), joints, centre=centre, groups=groups))
    return chains


def _take_lines(root: str, targets: Targets, taken: set[int]) -> list[list[int]]:
    """All below a root swings. A line follows first children, and each other child begins one.

    A line ends before a bone that is in `taken`, and its own are added to that.
    """
    lines = []
    starts = [targets.skeleton.names.index(root)]
    for bone in starts:
        line = []
        while bone not in taken:
            line.append(bone)
            taken.add(bone)
            children = np.flatnonzero(targets.skeleton.parents == bone).tolist()
            if not children:
                break
            bone = children[0]
            starts += children[1:]
        if line:
            lines.append(line)
    return lines


def _indices_by_uuid(rows: list[Group]) -> dict[str, int]:
    return {row.text("uuid"): index for index, row in enumerate(rows)}


def _groups_hit(spring: Group, group_indices: Mapping[str, int], targets: Targets) -> tuple[int, ...]:
    """Up to the add-on's 3.23, a spring of VRM 0.x names a group as "bone#uuid"."""
    rows = spring.rows("collider_groups")
    uuids = [row.text("collider_group_uuid") or row.text("value").rpartition("#")[2] for row in rows]
    return _look_up(uuids, group_indices, targets)


def _look_up(uuids: Iterable[str], indices: Mapping[str, int], targets: Targets) -> tuple[int, ...]:
    """Each once. Blank ones are passed over, and unknown ones noted as missing."""
    named = dict.fromkeys(filter(None, uuids))
    if named.keys() - indices.keys():
        targets.missing.append("some colliders")
    return tuple(indices[uuid] for uuid in named if uuid in indices)
