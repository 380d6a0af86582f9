"""Carry a whole avatar into a world's conventions. Its joints go where they went, in every clip."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.report import Report, listed
from ...core.steps import Progress, unwatched
from ...geometry import rotations
from ...geometry.arrays import Array, length, spread
from ...humanoid.body import Body
from ...humanoid.completing import completed
from ...humanoid.recognition.recognise import require_humanoid
from ...humanoid.role_axes import BACK, UP, aim_of, swung
from ...humanoid.roles import ARM, LEG, PARENTS, SIDES, is_finger
from ...model import edits
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.components.humanoid_map import HumanoidMap
from ...model.components.springs import Springs
from ...model.posing import bases_for, play, skinning_matrices
from ...model.skeleton import Skeleton
from .axes import wanted_axes
from .definitions import World
from .faces import with_face_of
from .rest_fitting import refitted
from .skeleton_plan import Plan, plan

_SLACK_DEGREES = {"UpperArm": 2, "LowerArm": 2, "Hand": 20, "UpperLeg": 10, "LowerLeg": 15}
"""A part that is this near to the world's rest pose is left alone, since each turn costs the skin a little."""
_EXACT_SLACK_DEGREES = {"UpperLeg": 5, "LowerLeg": 8}
_MEASURED_FRAMES, _MEASURED_VERTICES = 60, 6000


@dataclass(frozen=True)
class Carried:
    avatar: Avatar
    new_names: dict[str, str]
    """What each bone that is kept is called afterwards."""
    error_mm: float
    """How far the skin is from where the clips had it."""


def carry(
    avatar: Avatar, world: World, pin: tuple[str, ...], report: Report, progress: Progress = unwatched
) -> Carried:
    """Bones in `pin` are kept, whatever the world allows."""
    before = _placed_in(Body(require_humanoid(completed(avatar))), world)
    body = Body(require_humanoid(before))
    planned, pose = plan(body, world, pin), _rest_pose(body, world)
    moves = np.concatenate([pose, np.eye(4)[None]])[planned.leaders]
    skeleton = replace(planned.arrangement.skeleton, rest=moves @ planned.arrangement.skeleton.rest)
    clips: list[Clip] = []
    for clip in before.clips:
        progress(len(clips) / len(before.clips))
        clips.append(_replayed(clip, before.skeleton, planned, skeleton))
    posed = edits.reshape(before, pose, replace(before.skeleton, rest=pose @ before.skeleton.rest))
    posed = refitted(before, posed, pose)
    after = edits.remap_bones(posed, replace(planned.arrangement, skeleton=skeleton), clips)
    after = after.with_components(HumanoidMap(planned.roles), replace(after.characteristics, bones=()), world.files)
    after = _with_axes(after, world)
    error = _skin_error(before, after) / before.mm
    after, face = with_face_of(after, world, report)
    rows = {"World": world.title, "Bones named": str(len(planned.roles)), "Bones created": ", ".join(planned.created)}
    report.findings["Teleport"] = {label: text for label, text in (rows | face).items() if text}
    if planned.merged:
        report.warn(
            f"{world.title} has no place for {listed(planned.merged)}; their skin follows the bones above "
            + (f"them, and the clips move it up to {error:.0f} mm from where they did." if error >= 1 else "them.")
        )
    had, has = (len(each.component(Springs).chains) for each in (avatar, after))
    if has < had:
        report.warn(f"{had - has} of the avatar's {had} springs went with their bones; keep them with --pin.")
    return Carried(after, planned.new_names, error)


def _placed_in(body: Body, world: World) -> Avatar:
    """Facing the world's way, in metres, on the origin. One that is nearly there is not shifted."""
    avatar = body.avatar.with_components(HumanoidMap(body.humanoid.names))
    turn, scale = _axes_of(world) @ body.clip_axes.T, 1 / avatar.metre
    aside = np.array([*[length(body.origin[:2]) > 0.25 * body.leg] * 2, abs(body.origin[2]) > 0.05 * body.leg])
    aside[2] |= world.rest_pose == "exact"
    return edits.transform(avatar, turn, scale, -scale * _axes_of(world) @ (body.origin * aside), metre=1)


def _with_axes(avatar: Avatar, world: World) -> Avatar:
    skeleton = replace(avatar.skeleton, name=world.armature or avatar.skeleton.name)
    if not (wanted := wanted_axes(Body(require_humanoid(avatar)), world.axes)):
        return replace(avatar, skeleton=skeleton)
    roles = {name: role for role, name in avatar.roles.items()} | {bone.name: bone.at for bone in world.extra_bones}
    roles |= dict.fromkeys(world.known_bones, "") | {world.root: ""} | roles
    own = rotations.nearest_rotation(skeleton.rest[:, :3, :3])
    axes = [wanted.get(roles.get(name, "none"), kept) for name, kept in zip(skeleton.names, own, strict=True)]
    return edits.with_bone_axes(replace(avatar, skeleton=skeleton), np.array(axes))


def _axes_of(world: World) -> Array:
    back = -np.array(world.facing, float)
    return np.column_stack([np.cross(back, UP), back, UP])


def _rest_pose(body: Body, world: World) -> Array:
    """(B, 4, 4) skinning matrices that stand the avatar up, with its arms as the world has them."""
    if world.rest_pose == "own":
        return np.tile(np.eye(4), (len(body.skeleton), 1, 1))
    axes, down, exact = _axes_of(world), np.radians(world.arm_degrees), world.rest_pose == "exact"
    turns = {bone: axes @ body.upright[bone].T for bone in (*body.spine[0], *body.neck[0], *body.roles.values())}
    feet = {side: turns[body.roles[side + "Foot"]] for side in SIDES}
    for side in SIDES:
        arm = swung(np.eye(3), aim_of(side), np.cos(down) * aim_of(side) - np.sin(down) * UP)
        for parts, wanted in ((ARM, arm), (LEG[:2], np.eye(3))):
            for part in parts:
                bone, frame = body.roles[side + part], body.frames[side + part]
                aimed = axes @ wanted @ frame.T
                if part != "Hand":  # a limb keeps its own roll
                    aimed = (
                        swung(turns[bone] @ frame, aim_of(side + part), axes @ wanted @ aim_of(side + part)) @ frame.T
                    )
                slack = _EXACT_SLACK_DEGREES.get(part, 0) * body.skinned if exact else _SLACK_DEGREES[part]
                if np.trace(aimed.T @ turns[bone]) < 1 + 2 * np.cos(np.radians(slack)):
                    change = aimed @ turns[bone].T
                    turns |= {below: change @ turns[below] for below in turns if _carries(body, bone, below)}
        foot = body.roles[side + "Foot"]
        change = (axes @ body.frames[side + "Foot"].T if exact else feet[side]) @ turns[foot].T
        turns |= {below: change @ turns[below] for below in turns if _carries(body, foot, below)}
        for role in (
            role for role in PARENTS if exact and role in body.roles and role.startswith(side) and is_finger(role)
        ):
            bone, frame = body.roles[role], body.frames[role]
            way = axes @ arm @ (aim_of(role) - BACK * ("Thumb" in role))
            change = swung(turns[bone] @ frame, aim_of(role), way) @ frame.T @ turns[bone].T
            turns |= {below: change @ turns[below] for below in turns if _carries(body, bone, below)}
    upright = body.stands_at_rest and np.allclose(body.humanoid.axes, axes, atol=1e-6)
    pose = body.skinning({bone: turn[None] for bone, turn in turns.items()}, (body.between_hips * upright)[None])
    if not upright or body.skinned or exact:
        soles = min(float(body.sole(side).lowest(pose, UP)[0]) for side in SIDES)
        pose[0, :, 2, 3] += (body.origin[2] * (upright and not exact) - soles) * body.carried
    return pose[0]


def _carries(body: Body, top: int, bone: int) -> bool:
    while bone >= 0 and bone != top:
        bone = body.carriers[bone]
    return bone == top


def _replayed(clip: Clip, old: Skeleton, planned: Plan, skeleton: Skeleton) -> Clip:
    skinning = np.concatenate([skinning_matrices(old, clip), np.tile(np.eye(4), (len(clip.frames), 1, 1, 1))], axis=1)
    fitted = clip.with_bases(bases_for(skeleton, skinning[:, planned.leaders] @ planned.arrangement.skeleton.rest))
    noise = 1e-9 * float(np.abs(skeleton.heads).max())
    return replace(
        fitted,
        translations=np.where(np.abs(fitted.translations) < noise, 0.0, fitted.translations),
        scales=np.where(np.abs(fitted.scales - 1) < 1e-9, 1.0, fitted.scales),
        stepped=clip.stepped[planned.leaders] & (planned.leaders >= 0)[:, None],
    )


def _skin_error(before: Avatar, after: Avatar) -> float:
    """The most that sampled vertices differ on sampled frames. Blended skin depends a little on the rest pose."""
    worst, most = 0.0, max(2, _MEASURED_FRAMES // max(1, len(before.clips)))
    for clips in zip(before.clips, after.clips, strict=True):
        rows = spread(len(clips[0].frames), most)
        old, new = (skinning_matrices(a.skeleton, c.take(rows)) for a, c in zip((before, after), clips, strict=True))
        for a, b in zip(before.meshes, after.meshes, strict=True):
            if len(vertices := spread(len(a.positions), _MEASURED_VERTICES)):
                gaps = play(a, vertices, old, {}) - play(b, vertices, new, {})
                worst = max(worst, float(np.linalg.norm(gaps, axis=1).max()))
    return worst
