"""From a bare mesh to a humanoid."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...core.errors import AvaportError
from ...core.steps import Progress, unwatched
from ...geometry import rotations
from ...geometry.arrays import Array, number_rows, sum_by, unit
from ...humanoid.roles import FINGERS, LIMBS, SIDES, is_finger
from ...humanoid.skeletons import skeleton_of
from ...model import edits
from ...model.avatar import Avatar
from ...model.components.humanoid_map import HumanoidMap
from ...model.joining import concatenate, owners_of_vertices
from ...model.mesh import Skin
from .fingers import find_hand
from .joints import Figure, NoHumanoidError
from .standing import stances
from .volume import Volume
from .weights import rigid_where_jointed, volume_weights

_CELLS, _MOST_VOXELS, _TRIED_STANCES = 140, 70_000, 3


def without_rig(avatar: Avatar) -> Avatar:
    nothing = edits.arrange_bones(avatar.skeleton, np.zeros(len(avatar.skeleton), bool))
    bare = edits.remap_bones(avatar, nothing, ())
    return replace(bare, meshes=tuple(replace(m, skin=Skin.none(len(m.positions))) for m in bare.meshes))


def find_joints(avatar: Avatar, markers: Mapping[str, Array]) -> tuple[Array, dict[str, Array]]:
    """The body's left, back and up as (3, 3) columns; and its joints, where the mesh is. Markers outrank the guess."""
    corners = _corners(avatar)
    if len(corners) < 12 or not np.ptp(corners, axis=(0, 1)).min():
        raise AvaportError(f'"{avatar.name}" has no solid mesh to rig; give the mesh of a person.')
    reasons = []
    for axes in _marked_stance(markers) or stances(corners)[:_TRIED_STANCES]:
        try:
            joints = Figure(_volume(corners @ axes)).joints()
        except NoHumanoidError as error:
            reasons.append(str(error))
            continue
        ahead = sum(joints[side + "ToesEnd"][1] - joints[side + "Foot"][1] for side in SIDES)
        is_unclear = abs(ahead) < 0.03 * np.ptp(corners @ axes[:, 2])
        if not _marked_stance(markers) and (axes[:, 1] @ (-0.1, 1, -0.5) < 0 if is_unclear else ahead > 0):
            joints = {
                re.sub("^(left|right)", lambda side: SIDES[side[0] == SIDES[0]], r): at * (-1, -1, 1)
                for r, at in joints.items()
            }
            axes = axes * (-1, -1, 1)
        return axes, {role: axes @ joint for role, joint in joints.items()} | dict(markers)
    if (marked := _marked_stance(markers)) and markers.keys() >= {*LIMBS, "hips", "head"}:
        return marked[0], dict(markers)
    raise AvaportError(
        f'"{avatar.name}" is no humanoid that Avaport can rig, since {reasons[0]}. Give a person who stands with the '
        "arms a little away from the body, or mark the hips, the head and the limbs' joints (--markers)."
    )


def rig(
    avatar: Avatar, markers: Mapping[str, Array], progress: Progress = unwatched
) -> tuple[Avatar, dict[str, Array]]:
    """It stands upright and faces -Y afterwards, and any rig is replaced. Also its joints, where the mesh was."""
    avatar = without_rig(avatar)
    axes, found = find_joints(avatar, markers)
    progress(0.4)
    avatar = edits.transform(avatar, axes.T, 1.0, np.zeros(3))
    joints = {role: at @ axes for role, at in found.items()}
    corners, whole = _corners(avatar), concatenate(avatar.meshes)
    fingers = {role: joints.pop(role) for role in list(joints) if is_finger(role)}
    places, first = number_rows((whole.shaped() / avatar.mm * 50).round())
    points, skeleton = whole.shaped()[first], skeleton_of(joints)
    normals, edges = unit(sum_by(places[whole.corners], whole.normals, len(first))), places[whole.polygons.edges]
    weights = volume_weights(
        _volume(corners), skeleton, points, normals, np.unique(edges[edges[:, 0] != edges[:, 1]], axis=0)
    )
    columns = dict(zip(skeleton.names, weights.T, strict=True))
    progress(0.8)
    wrists = [skeleton.names.index(side + "Hand") for side in SIDES]
    hands = [find_hand(corners, skeleton.heads[bone], skeleton.tails[bone]) for bone in wrists]
    for side, hand in zip(SIDES, hands, strict=True):
        if hand and all(hands):
            roles = [side + finger + part for finger in hand.fingers for part in FINGERS[finger]]
            rows, shares = np.flatnonzero(columns[side + "Hand"] > 0.01), np.zeros((len(points), len(roles)))
            shares[rows] = hand.shares(points[rows])
            columns |= dict(zip(roles, shares.T * columns[side + "Hand"], strict=True))
            columns[side + "Hand"] = columns[side + "Hand"] * (1 - shares.sum(axis=1)).clip(0)
            for finger, (line, _) in hand.fingers.items():
                own = [side + finger + part for part in (*FINGERS[finger], "DistalEnd")]
                joints |= {role: fingers.get(role, at) for role, at in zip(own, line, strict=True)}
    skeleton = skeleton_of(joints)
    table = rigid_where_jointed(np.column_stack([columns[name] for name in skeleton.names]), edges)
    skin, owners = Skin.from_table(table), owners_of_vertices(avatar.meshes)
    meshes = tuple(replace(mesh, skin=skin.take(places[owners == index])) for index, mesh in enumerate(avatar.meshes))
    bone_map = HumanoidMap({name: name for name in skeleton.names})
    return replace(avatar, skeleton=skeleton, meshes=meshes).with_components(bone_map), found


def _corners(avatar: Avatar) -> Array:
    parts = (mesh.shaped()[mesh.corners[mesh.polygons.triangles(mesh.positions)[0]]] for mesh in avatar.meshes)
    return np.concatenate([np.zeros((0, 3, 3)), *parts])


def _volume(corners: Array) -> Volume:
    size = float(np.ptp(corners, axis=(0, 1)).max())
    coarse = Volume.of(corners, size / 40)
    return Volume.of(corners, max(size / _CELLS, coarse.step * np.cbrt(0.7 * coarse.cells.sum() / _MOST_VOXELS)))


def _marked_stance(markers: Mapping[str, Array]) -> list[Array]:
    with suppress(KeyError):
        left, feet = markers["leftUpperArm"] - markers["rightUpperArm"], markers["leftFoot"] + markers["rightFoot"]
        up: Array = markers["leftUpperArm"] + markers["rightUpperArm"] - feet
        axes = rotations.nearest_rotation(np.column_stack([unit(left), unit(np.cross(up, left)), unit(up)]))
        return [axes.round() if np.abs(axes).max(axis=0).min() > 0.97 else axes]
    return []
