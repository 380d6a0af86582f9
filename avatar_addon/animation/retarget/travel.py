"""What moves beside the body: the root bone, which carries a clip's travel and turning, and props."""

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length
from ...geometry.signals import fade, relaxed, trend
from ...humanoid.body import Body
from ...humanoid.roles import SIDES
from ...humanoid.walker import Walker
from ...model.skeleton import is_socket
from .. import footfalls
from ..floor import HORIZONTAL

SWAY_SECONDS = 0.6
"""What the hips do more quickly than this is sway, and what they do more slowly is travel."""
_LEAST_TRAVEL = 0.25
_LEAST_TURN = np.radians(30)
"""Less than these in a whole clip is swaying on the spot."""
_STILL_ROOT = 1e-3
"""In leg lengths, and in radians."""
_TURN_SECONDS = 0.35
_UPRIGHT_FADE = (0.8, 1.8)
"""Of 1 plus the cosine of the hips' tilt, which is 2 when they are upright and 0 when upside down."""
_LEAST_PROP_MOTION = 0.1
"""A bone that stays nearer than this to its place on its parent is no prop."""
_HELD_DISTANCE_FADE = (0.7, 0.25)
"""From a prop to a wrist."""


def headings(body: Walker, skinning: Array, times: Array) -> Array:
    """(F,) the hips' smooth and unwrapped radians about Z. They hold while the body is upside down."""
    hips = body.roles["hips"]
    axes = skinning[:, hips, :3, :3] @ body.upright[hips]
    # The angle of this complex number is that of the rotation about Z which is nearest to the axes.
    planar = axes[:, 0, 0] + axes[:, 1, 1] + 1j * (axes[:, 1, 0] - axes[:, 0, 1])
    planar = planar / length(axes[:, :, 0]).clip(1e-12)
    trust = fade(np.abs(planar), *_UPRIGHT_FADE) + 1e-6
    no_steps = np.zeros(len(times) - 1)
    stiffness = np.full(len(times) - 1, _TURN_SECONDS / 2)
    smooth = relaxed(times, np.exp(1j * np.angle(planar)), trust, no_steps, stiffness, cyclic=False)
    return np.unwrap(np.angle(smooth))


def remove_travel(body: Walker, skinning: Array, times: Array) -> None:
    """Keep the body and whatever else moves over the origin, with their sway and height. Changes `skinning`."""
    if len(times) < 2:
        return
    is_moving = np.ptp(skinning, axis=0).max(axis=(1, 2)) > 0
    path = trend(times, body.girdle(skinning, body.figure.plan.hind_legs) * HORIZONTAL, SWAY_SECONDS)
    footfalls.move(skinning, body.carried | is_moving, np.zeros_like(times), -path)


def move_root(body: Walker, skinning: Array, times: Array, source: Walker, source_skinning: Array) -> None:
    """Move the root as the source's own moves, or else as the hips do over the floor. Changes `skinning`."""
    if body.root is None or len(times) < 2:
        return
    path, yaws = _root_motion(source, source_skinning) or _hip_motion(body, skinning, times)
    pivot = rotations.transform(body.to_floor, body.skeleton.heads[body.root])
    skinning[:, body.riders, :3, 3] -= pivot
    footfalls.move(skinning, body.riders, yaws, pivot + path)


def _root_motion(body: Walker, skinning: Array) -> tuple[Array, Array] | None:
    """The root's (F, 3) path and (F,) yaws from its first frame. None if there is no root, or it stays."""
    if body.root is None:
        return None
    first = skinning[0, body.root]
    moves = skinning[:, body.root] @ np.linalg.inv(first)
    start = rotations.transform(first, body.skeleton.heads[body.root])
    path = rotations.transform(moves, start) - start
    yaws = np.unwrap(np.arctan2(moves[:, 1, 0], moves[:, 0, 0]))
    if np.abs(path).max() < _STILL_ROOT and np.abs(yaws).max() < _STILL_ROOT:
        return None
    return path, yaws


def _hip_motion(body: Walker, skinning: Array, times: Array) -> tuple[Array, Array]:
    """The hips' (F, 3) path over the floor and (F,) yaws from their first frame, without sway."""
    hips = body.girdle(skinning, body.figure.plan.hind_legs)
    path = trend(times, (hips - hips[0]) * HORIZONTAL, SWAY_SECONDS)
    if np.ptp(path, axis=0).max() <= _LEAST_TRAVEL:
        path = np.zeros_like(path)
    yaws = headings(body, skinning, times)
    if np.ptp(yaws) <= _LEAST_TURN:
        return path, np.zeros_like(yaws)
    return path, yaws - yaws[0]


def move_props(body: Body, skinning: Array, source: Body, source_skinning: Array) -> None:
    """Move each prop with the target's hand while it is held, and otherwise the source's way. Changes `skinning`.

    A prop is a bone of no role that has the same name in both skeletons, and that comes into a hand and leaves it.
    """
    for bone, twin in _possible_props(body, source):
        head = source.skeleton.heads[twin]
        path = rotations.transform(source_skinning[:, twin], head)
        parent = source.skeleton.parents[twin]
        on_parent = rotations.transform(source_skinning[:, parent] if parent >= 0 else source.to_floor, head)
        if length(path - on_parent).max() < _LEAST_PROP_MOTION:
            continue
        source_wrists = np.array([source.joint(source_skinning, side + "Hand") for side in SIDES])
        holds = fade(length(path - source_wrists), *_HELD_DISTANCE_FADE)
        if holds.max() <= 0.5:
            continue
        offsets = np.array([body.joint(skinning, side + "Hand") for side in SIDES]) - source_wrists
        path = path + (holds[..., None] * offsets).sum(axis=0) / np.maximum(holds.sum(axis=0), 1)[:, None]
        linear = source_skinning[:, twin, :3, :3] @ source.clip_axes @ body.clip_axes.T * source.leg / body.leg
        skinning[:, bone] = rotations.affine(linear, path - linear @ body.skeleton.heads[bone])


def _possible_props(body: Body, source: Body) -> list[tuple[int, int]]:
    """Pairs of the target's bone and the source's of that name. The target's is a leaf with skin, or a socket."""
    pairs = []
    for bone, name in enumerate(body.skeleton.names):
        if name not in source.skeleton.names or body.skeleton.children[bone]:
            continue
        twin = source.skeleton.names.index(name)
        has_role = bone in body.roles.values() or twin in source.roles.values()
        if not has_role and (body.tree.mass[bone] or is_socket(name)):
            pairs.append((bone, twin))
    return pairs
