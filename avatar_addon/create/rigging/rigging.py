"""From a bare mesh to a rigged body: find its joints, give chains to what is left over, bind it, and check it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...core.steps import Progress, unwatched
from ...geometry.arrays import Array, length
from ...humanoid.roles import FINGERS, SIDE_SIGNS, SIDES, is_finger
from ...humanoid.skeletons import skeleton_of
from ...model import edits
from ...model.avatar import Avatar
from ...model.components.humanoid_map import HumanoidMap
from ...model.joining import owners_of_vertices
from ...model.mesh import Skin
from ...model.skeleton import Skeleton
from . import four_legs
from .bones import with_bones
from .chains import find_chains
from .doubts import doubts_about
from .finding import Found, find_joints, volume_of
from .fingers import Hand, find_hand
from .pieces import Pieces
from .weights import volume_weights

_LEAST_HAND_WEIGHT = 0.01
_GRIP = 1.5  # in lengths of the hand; a prop that comes so near to its middle is held
_DONE_AFTER_JOINTS = 0.4
_DONE_AFTER_WEIGHTS = 0.8


@dataclass(frozen=True)
class Rigged:
    avatar: Avatar
    """It stands upright and faces -Y."""
    found: Found
    chains: list[str]
    """The first bone of each."""
    doubts: dict[str, str]
    """By bone: what may be wrong with it, as a clause."""


def without_rig(avatar: Avatar) -> Avatar:
    no_bones = edits.arrange_bones(avatar.skeleton, np.zeros(len(avatar.skeleton), bool))
    bare = edits.remap_bones(avatar, no_bones, ())
    return replace(bare, meshes=tuple(replace(mesh, skin=Skin.none(len(mesh.positions))) for mesh in bare.meshes))


def rig(
    avatar: Avatar, markers: Mapping[str, Array], progress: Progress = unwatched, up: Array | None = None
) -> Rigged:
    """Any rig is replaced. `up` (3,) settles which way the mesh stands."""
    avatar = without_rig(avatar)
    found = find_joints(avatar, markers, up)
    progress(_DONE_AFTER_JOINTS)
    avatar = edits.transform(avatar, found.axes.T, 1.0, np.zeros(3))
    joints = {role: joint @ found.axes for role, joint in found.joints.items() if not is_finger(role)}
    is_humanoid = found.plan == "humanoid"
    body = skeleton_of(joints) if is_humanoid else four_legs.skeleton_of(joints)

    pieces = Pieces(avatar)
    held = _held_props(avatar, pieces, body) if is_humanoid else {}
    is_body = ~np.any([np.zeros(len(pieces.points), bool), *held.values()], axis=0)
    corners = pieces.points[pieces.triangles[is_body[pieces.triangles[:, 0]]]]
    volume = volume_of(corners)
    chains = find_chains(volume, body)
    extra_bones = [bone for chain in chains for bone in chain.bones]
    table = volume_weights(volume, body, chains, pieces)
    weights = dict(zip(with_bones(body, extra_bones).names, table.T, strict=True))
    progress(_DONE_AFTER_WEIGHTS)

    if is_humanoid:
        marked_fingers = {role: joint @ found.axes for role, joint in found.joints.items() if is_finger(role)}
        for side, hand in _hands(corners, body).items():
            weights |= _hand_weights(side, hand, pieces.points, weights[side + "Hand"])
            joints |= {role: marked_fingers.get(role, joint) for role, joint in _finger_joints(side, hand).items()}
        body = skeleton_of(joints)
        avatar = avatar.with_components(HumanoidMap({name: name for name in body.names}))
    skeleton = with_bones(body, extra_bones)
    table = pieces.stiffened(np.column_stack([weights[name] for name in skeleton.names]))
    for name, is_held in held.items():
        table[is_held] = np.array(skeleton.names) == name

    skin = Skin.from_table(table)
    owners = owners_of_vertices(avatar.meshes)
    meshes = [replace(mesh, skin=skin.take(pieces.welded[owners == index])) for index, mesh in enumerate(avatar.meshes)]
    doubts = dict.fromkeys(found.guessed, "is a guess, since the arm lies against the body")
    doubts |= doubts_about(skeleton, volume, pieces.points, pieces.edges, table)
    avatar = replace(avatar, skeleton=skeleton, meshes=tuple(meshes))
    return Rigged(avatar, found, [chain.bones[0].name for chain in chains], doubts)


def _held_props(avatar: Avatar, pieces: Pieces, skeleton: Skeleton) -> dict[str, Array]:
    """(P,) by hand: the points of what it holds."""
    is_prop = pieces.props(np.eye(3), float(skeleton.heads[0, 0]))
    owners = owners_of_vertices(avatar.meshes)
    held = {}
    for side in SIDES:
        bone = skeleton.names.index(side + "Hand")
        arm = skeleton.heads[[skeleton.parents[bone], bone]]
        to_palm = length(pieces.points - (skeleton.heads[bone] + skeleton.tails[bone]) / 2)
        is_near = np.isin(pieces.labels, pieces.labels[is_prop & (to_palm < _GRIP * skeleton.lengths[bone])])
        # In a lopsided pose a hand or a sleeve has no twin either, but it lies along the arm.
        spans = np.zeros(pieces.count)
        way = (arm[1] - arm[0]) / length(arm[1] - arm[0])
        np.maximum.at(spans, pieces.labels, length(np.cross(pieces.points - arm[1], way)))
        is_held = is_near & (spans > skeleton.lengths[bone])[pieces.labels]
        # An axe's head goes with its shaft, if the two are an object that keeps to this side.
        for index in np.unique(owners[is_held[pieces.welded]]):
            own = pieces.welded[owners == index]
            is_held[own] |= (SIDE_SIGNS[side] * (pieces.points[own, 0] - skeleton.heads[0, 0]) > 0).all()
        held[side + "Hand"] = is_held
    return held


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
