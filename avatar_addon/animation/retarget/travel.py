"""What moves beside the body: the root bone, which carries a clip's travel and turning, and props."""

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length
from ...geometry.signals import fade, relaxed, trend
from ...humanoid.body import Body
from ...humanoid.role_axes import UP
from ...humanoid.roles import SIDES
from ...model.skeleton import is_socket
from .. import footfalls

SWAY_SECONDS = 0.6
_LEAST_TRAVEL, _LEAST_TURN = 0.25, np.radians(30)  # in leg lengths; less is swaying on the spot
_TURN_SECONDS = 0.35


def headings(body: Body, skinning: Array, times: Array) -> Array:
    """(F,) smooth angles about Z, for matrices whose Z is up. They hold while the body is upside down."""
    hips = body.roles["hips"]
    axes = skinning[:, hips, :3, :3] @ body.upright[hips]
    flat = (axes[:, 0, 0] + axes[:, 1, 1] + 1j * (axes[:, 1, 0] - axes[:, 0, 1])) / length(axes[:, :, 0]).clip(1e-12)
    trust, still = fade(np.abs(flat), 0.8, 1.8) + 1e-6, np.zeros(len(times) - 1)
    smooth = relaxed(times, np.exp(1j * np.angle(flat)), trust, still, still + _TURN_SECONDS / 2, cyclic=False)
    return np.unwrap(np.angle(smooth))


def move_root(body: Body, skinning: Array, times: Array, source: Body, theirs: Array) -> None:
    """As the source's own root moves, or else as the hips do over the floor. Matrices lead into a `Motion`'s space."""
    if body.root is None or len(times) < 2:
        return
    path, turns = np.zeros((len(times), 3)), np.zeros(len(times))
    if source.root is not None:
        moves = theirs[:, source.root] @ np.linalg.inv(theirs[0, source.root])
        start = rotations.transform(theirs[0, source.root], source.skeleton.heads[source.root])
        path, turns = rotations.transform(moves, start) - start, np.unwrap(np.arctan2(moves[:, 1, 0], moves[:, 0, 0]))
    if np.abs(path).max() < 1e-3 and np.abs(turns).max() < 1e-3:
        hips = np.mean([body.joint(skinning, side + "UpperLeg") for side in SIDES], axis=0)
        path, turns = trend(times, (hips - hips[0]) * (1 - UP), SWAY_SECONDS), headings(body, skinning, times)
        path, turns = (
            path * (np.ptp(path, axis=0).max() > _LEAST_TRAVEL),
            (turns - turns[0]) * (np.ptp(turns) > _LEAST_TURN),
        )
    riders = body.riders
    pivot = rotations.transform(body.to_floor, body.skeleton.heads[body.root])
    skinning[:, riders, :3, 3] -= pivot
    footfalls.move(skinning, riders, turns, pivot + path)


def move_props(body: Body, skinning: Array, source: Body, theirs: Array) -> None:
    """A bone of the same name and of no role, which comes into a hand and leaves it: it goes along while it is held,
    and flies the source's way."""
    shared = [name for name in body.skeleton.names if name in source.skeleton.names]
    for bone, twin in ((body.skeleton.names.index(name), source.skeleton.names.index(name)) for name in shared):
        if body.skeleton.children[bone] or bone in body.roles.values() or twin in source.roles.values():
            continue
        path = rotations.transform(theirs[:, twin], source.skeleton.heads[twin])
        carrier, wrists = source.skeleton.parents[twin], {side: source.joint(theirs, side + "Hand") for side in SIDES}
        resting = rotations.transform(
            theirs[:, carrier] if carrier >= 0 else source.to_floor, source.skeleton.heads[twin]
        )
        if length(path - resting).max() < 0.1 or not (body.tree.mass[bone] or is_socket(body.skeleton.names[bone])):
            continue
        holds = np.array([fade(length(path - wrists[side]), 0.7, 0.25) for side in SIDES])
        if holds.max() > 0.5:
            offsets = np.array([body.joint(skinning, side + "Hand") - wrists[side] for side in SIDES])
            path = path + (holds[..., None] * offsets).sum(axis=0) / np.maximum(holds.sum(axis=0), 1)[:, None]
            linear = theirs[:, twin, :3, :3] @ source.clip_axes @ body.clip_axes.T * source.leg / body.leg
            skinning[:, bone] = rotations.affine(linear, path - linear @ body.skeleton.heads[bone])
