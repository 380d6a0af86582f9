"""Find the pose that stands a humanoid as a world has it at rest.

The trunk is stood upright and faced the world's way. Each limb is then aimed from the top down, and takes along all
that it carries. Last, the soles are put on the floor.

`turns` holds (3, 3) rotations from the avatar's own rest pose, by bone.
"""

import numpy as np

from ...geometry.arrays import Array
from ...humanoid.body import Body
from ...humanoid.role_axes import BACK, UP, aim_of, swung
from ...humanoid.roles import ARM, PARENTS, SIDES, is_finger
from .axes import differ_by_more
from .definitions import World

_SLACK_DEGREES: dict[str, float] = {"UpperArm": 2, "LowerArm": 2, "Hand": 20, "UpperLeg": 10, "LowerLeg": 15}
"""A part that is this near to the world's rest pose is left alone, since each turn costs the skin a little."""
_EXACT_SLACK_DEGREES = {"UpperLeg": 5, "LowerLeg": 8}
"""The same for a world that wants its pose exactly."""
_STRICT_SLACK_DEGREES = {"UpperLeg": 1.4, "LowerLeg": 1.4}
"""A clip's source and the avatar that plays it may both be so far off, and together stay within 3 degrees."""


def facing_axes_of(world: World) -> Array:
    """(3, 3) whose columns are the left, back and up of an avatar in this world."""
    back = -np.array(world.facing, float)
    return np.column_stack([np.cross(back, UP), back, UP])


def rest_pose(body: Body, world: World) -> Array:
    """(B, 4, 4) skinning matrices that stand the avatar up, with its arms as the world has them."""
    if world.rest_pose == "own":
        return np.tile(np.eye(4), (len(body.skeleton), 1, 1))
    axes = facing_axes_of(world)
    spine_bones, _ = body.spine
    neck_bones, _ = body.neck
    turns = {bone: axes @ body.upright[bone].T for bone in (*spine_bones, *neck_bones, *body.roles.values())}
    upright_feet = {side: turns[body.roles[side + "Foot"]] for side in SIDES}
    is_exact = world.wants_exact_pose
    droop = np.radians(world.arm_degrees)
    for side in SIDES:
        arm_frame = axes @ swung(np.eye(3), aim_of(side), np.cos(droop) * aim_of(side) - np.sin(droop) * UP)
        for part in ARM:
            _aim_part(body, turns, side, part, arm_frame, world)
        for part in ("UpperLeg", "LowerLeg"):
            _aim_part(body, turns, side, part, axes, world)
        foot = side + "Foot"
        _set_turn(body, turns, body.roles[foot], axes @ body.frames[foot].T if is_exact else upright_feet[side])
        if is_exact:
            _aim_fingers(body, turns, side, arm_frame)
    return _on_floor(body, turns, axes, is_exact=is_exact)


def _aim_part(body: Body, turns: dict[int, Array], side: str, part: str, wanted: Array, world: World) -> None:
    """Give a part of a limb the (3, 3) `wanted` frame, unless it is nearly there. All but a hand keep their roll."""
    role = side + part
    bone = body.roles[role]
    keeps_roll = part != "Hand"
    turn = _pointing(body, turns, role, wanted @ aim_of(role)) if keeps_roll else wanted @ body.frames[role].T
    if not world.wants_exact_pose:
        slack = _SLACK_DEGREES[part]
    elif body.skinned and world.rest_pose == "strict":
        slack = _STRICT_SLACK_DEGREES.get(part, 0)
    elif body.skinned:
        slack = _EXACT_SLACK_DEGREES.get(part, 0)
    else:
        slack = 0
    if differ_by_more(turn, turns[bone], slack):
        _set_turn(body, turns, bone, turn)


def _aim_fingers(body: Body, turns: dict[int, Array], side: str, arm_frame: Array) -> None:
    """Straighten the fingers along the arm's (3, 3) frame. The thumb points halfway forwards, as in VRM's T-pose."""
    for role in PARENTS:
        if role in body.roles and role.startswith(side) and is_finger(role):
            direction = aim_of(role) - BACK if "Thumb" in role else aim_of(role)
            _set_turn(body, turns, body.roles[role], _pointing(body, turns, role, arm_frame @ direction))


def _pointing(body: Body, turns: dict[int, Array], role: str, direction: Array) -> Array:
    """(3, 3) the role's turn, changed the shortest way until it points in a (3,) direction."""
    frame = body.frames[role]
    return swung(turns[body.roles[role]] @ frame, aim_of(role), direction) @ frame.T


def _set_turn(body: Body, turns: dict[int, Array], bone: int, turn: Array) -> None:
    """Give a bone a (3, 3) turn. What it carries goes along."""
    change = turn @ turns[bone].T
    for other in turns:
        if _carries(body, bone, other):
            turns[other] = change @ turns[other]


def _carries(body: Body, top: int, bone: int) -> bool:
    while bone >= 0 and bone != top:
        bone = body.carriers[bone]
    return bone == top


def _on_floor(body: Body, turns: dict[int, Array], axes: Array, *, is_exact: bool) -> Array:
    """(B, 4, 4) skinning matrices. A body that already stood in the (3, 3) axes keeps its place, and its own floor."""
    stood = body.stands_at_rest and np.allclose(body.humanoid.axes, axes, atol=1e-6)
    hips = body.between_hips if stood else np.zeros(3)
    pose = body.skinning({bone: turn[None] for bone, turn in turns.items()}, hips[None])
    keeps_floor = stood and not is_exact
    if body.skinned or not keeps_floor:
        floor = body.origin[2] if keeps_floor else 0.0
        soles = min(float(body.sole(side).lowest(pose, UP)[0]) for side in SIDES)
        pose[0, :, 2, 3] += (floor - soles) * body.carried
    return pose[0]
