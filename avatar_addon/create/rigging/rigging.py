"""From a bare mesh to a humanoid: find how it stands, place the joints in its volume, and bind it to them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...core.errors import AvaportError
from ...core.steps import Progress, unwatched
from ...geometry import rotations
from ...geometry.arrays import Array, number_rows, sum_by, unit
from ...humanoid.roles import ESSENTIAL, FINGERS, SIDES, is_finger, opposite
from ...humanoid.skeletons import skeleton_of
from ...model import edits
from ...model.avatar import Avatar
from ...model.components.humanoid_map import HumanoidMap
from ...model.joining import concatenate, owners_of_vertices
from ...model.mesh import Skin
from ...model.skeleton import Skeleton
from .figure import NoHumanoidError
from .fingers import Hand, find_hand
from .joints import joints_in
from .standing import stances
from .volume import Volume
from .weights import rigid_where_jointed, volume_weights

_LEAST_TRIANGLES = 12  # a box
_TRIED_STANCES = 3
_MOST_CELLS_ALONG = 140  # the longest side
_MOST_VOXELS = 70_000  # a bulky figure gets larger cells, to bound the time
_TRIAL_CELLS_ALONG = 40  # a coarse volume tells how bulky it is
_TRIAL_FILL = 0.7  # coarse cells overstate a volume
_WELDS_PER_MM = 50
_LEAST_HAND_WEIGHT = 0.01
_ALIGNED_COSINE = 0.97  # 14 degrees; marked axes that are so near to the world's become the world's
_CLEAR_TOES = 0.03  # of the height: how far both feet together must point to tell the front
_USUAL_BACK = (-0.1, 1, -0.5)  # otherwise a figure is taken to face -Y; failing that +Z, and then +X
_HALF_TURN = (-1, -1, 1)
_DONE_AFTER_JOINTS = 0.4
_DONE_AFTER_WEIGHTS = 0.8


def without_rig(avatar: Avatar) -> Avatar:
    no_bones = edits.arrange_bones(avatar.skeleton, np.zeros(len(avatar.skeleton), bool))
    bare = edits.remap_bones(avatar, no_bones, ())
    return replace(bare, meshes=tuple(replace(mesh, skin=Skin.none(len(mesh.positions))) for mesh in bare.meshes))


def find_joints(avatar: Avatar, markers: Mapping[str, Array]) -> tuple[Array, dict[str, Array]]:
    """The body's left, back and up as (3, 3) columns; and its joints, where the mesh is. Markers outrank the guess."""
    corners = _triangle_corners(avatar)
    if len(corners) < _LEAST_TRIANGLES or not np.ptp(corners, axis=(0, 1)).min():
        raise AvaportError(f'"{avatar.name}" has no solid mesh to rig; give the mesh of a person.')
    marked = _marked_stance(markers)
    candidates = stances(corners)[:_TRIED_STANCES] if marked is None else [marked]
    reasons = []
    for axes in candidates:
        try:
            joints = joints_in(_volume(corners @ axes))
        except NoHumanoidError as error:
            reasons.append(str(error))
            continue
        if marked is None and _faces_backwards(joints, axes, corners):
            joints = {opposite(role): joint * _HALF_TURN for role, joint in joints.items()}
            axes = axes * _HALF_TURN
        return axes, {role: axes @ joint for role, joint in joints.items()} | dict(markers)
    if marked is not None and markers.keys() >= ESSENTIAL:
        return marked, dict(markers)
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
    progress(_DONE_AFTER_JOINTS)
    avatar = edits.transform(avatar, axes.T, 1.0, np.zeros(3))
    joints = {role: joint @ axes for role, joint in found.items() if not is_finger(role)}
    marked_fingers = {role: joint @ axes for role, joint in found.items() if is_finger(role)}

    corners = _triangle_corners(avatar)
    welded, points, normals, edges = _welded_surface(avatar)
    distinct_edges = np.unique(edges[edges[:, 0] != edges[:, 1]], axis=0)
    skeleton = skeleton_of(joints)
    table = volume_weights(_volume(corners), skeleton, points, normals, distinct_edges)
    weights = dict(zip(skeleton.names, table.T, strict=True))
    progress(_DONE_AFTER_WEIGHTS)

    for side, hand in _hands(corners, skeleton).items():
        weights |= _hand_weights(side, hand, points, weights[side + "Hand"])
        joints |= {role: marked_fingers.get(role, joint) for role, joint in _finger_joints(side, hand).items()}
    skeleton = skeleton_of(joints)
    table = rigid_where_jointed(np.column_stack([weights[name] for name in skeleton.names]), edges)

    skin = Skin.from_table(table)
    owners = owners_of_vertices(avatar.meshes)
    meshes = tuple(replace(mesh, skin=skin.take(welded[owners == index])) for index, mesh in enumerate(avatar.meshes))
    bone_map = HumanoidMap({name: name for name in skeleton.names})
    return replace(avatar, skeleton=skeleton, meshes=meshes).with_components(bone_map), found


def _faces_backwards(joints: dict[str, Array], axes: Array, corners: Array) -> bool:
    """By the way that its toes point, or else by the way that figures usually face."""
    toes_back = sum(joints[side + "ToesEnd"][1] - joints[side + "Foot"][1] for side in SIDES)
    height = np.ptp(corners @ axes[:, 2])
    if abs(toes_back) < _CLEAR_TOES * height:
        return bool(axes[:, 1] @ _USUAL_BACK < 0)
    return toes_back > 0


def _welded_surface(avatar: Avatar) -> tuple[Array, Array, Array, Array]:
    """Vertices that lie on one another as one: (V,) each one's point, (P, 3) points and normals, and (E, 2) edges."""
    whole = concatenate(avatar.meshes)
    positions = whole.shaped()
    welded, first = number_rows((positions / avatar.mm * _WELDS_PER_MM).round())
    normals = unit(sum_by(welded[whole.corners], whole.normals, len(first)))
    return welded, positions[first], normals, welded[whole.polygons.edges]


def _hands(corners: Array, skeleton: Skeleton) -> dict[str, Hand]:
    """By side: both, or neither if the fingers of one cannot be told apart."""
    hands = {}
    for side in SIDES:
        bone = skeleton.names.index(side + "Hand")
        hand = find_hand(corners, skeleton.heads[bone], skeleton.tails[bone])
        if not hand:
            return {}
        hands[side] = hand
    return hands


def _hand_weights(side: str, hand: Hand, points: Array, whole_hand: Array) -> dict[str, Array]:
    """(P,) by role: the (P,) weights of the whole hand, shared between the palm and the fingers."""
    roles = [side + finger + part for finger in hand.fingers for part in FINGERS[finger]]
    on_hand = np.flatnonzero(whole_hand > _LEAST_HAND_WEIGHT)
    shares = np.zeros((len(points), len(roles)))
    shares[on_hand] = hand.finger_weights(points[on_hand])
    weights = dict(zip(roles, shares.T * whole_hand, strict=True))
    weights[side + "Hand"] = whole_hand * (1 - shares.sum(axis=1)).clip(0)
    return weights


def _finger_joints(side: str, hand: Hand) -> dict[str, Array]:
    joints: dict[str, Array] = {}
    for name, finger in hand.fingers.items():
        roles = [side + name + part for part in (*FINGERS[name], "DistalEnd")]
        joints.update(zip(roles, finger.joints, strict=True))
    return joints


def _triangle_corners(avatar: Avatar) -> Array:
    """(T, 3, 3) of all its meshes."""
    parts = [np.zeros((0, 3, 3))]
    for mesh in avatar.meshes:
        corners, _ = mesh.polygons.triangles(mesh.positions)
        parts.append(mesh.shaped()[mesh.corners[corners]])
    return np.concatenate(parts)


def _volume(corners: Array) -> Volume:
    size = float(np.ptp(corners, axis=(0, 1)).max())
    trial = Volume.of(corners, size / _TRIAL_CELLS_ALONG)
    affordable_step = trial.step * np.cbrt(_TRIAL_FILL * trial.cells.sum() / _MOST_VOXELS)
    return Volume.of(corners, max(size / _MOST_CELLS_ALONG, affordable_step))


def _marked_stance(markers: Mapping[str, Array]) -> Array | None:
    """(3, 3) columns of left, back and up, if both shoulders and both feet are marked."""
    if not markers.keys() >= {"leftUpperArm", "rightUpperArm", "leftFoot", "rightFoot"}:
        return None
    left = markers["leftUpperArm"] - markers["rightUpperArm"]
    shoulders = markers["leftUpperArm"] + markers["rightUpperArm"]
    feet = markers["leftFoot"] + markers["rightFoot"]
    up: Array = shoulders - feet
    axes = rotations.nearest_rotation(np.column_stack([unit(left), unit(np.cross(up, left)), unit(up)]))
    is_aligned = np.abs(axes).max(axis=0).min() > _ALIGNED_COSINE
    return axes.round() if is_aligned else axes
