"""Carry a whole avatar into a world's conventions. Its joints go where they went, in every clip.

The avatar is placed as the world wants, and gets the world's skeleton and rest pose. Each new bone then takes the
motion of one old bone, so the clips are restated and not retargeted. Bone axes and face keys come last.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...core.report import Report, listed
from ...core.steps import Progress, unwatched
from ...geometry import rotations
from ...geometry.arrays import length
from ...humanoid.body import Body
from ...humanoid.completing import completed
from ...humanoid.recognition.recognise import require_humanoid
from ...model import edits
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.components.humanoid_map import HumanoidMap
from ...model.components.springs import Springs
from ...model.deviation import clip_gaps
from ...model.posing import bases_for, skinning_matrices
from ...model.skeleton import Skeleton
from .axes import ROOT, wanted_axes
from .definitions import World
from .faces import with_face_of
from .full_face import with_every_key, with_face_built
from .rest_fitting import refitted
from .rest_pose import facing_axes_of, rest_pose
from .sizing import scale_for, with_hips_at_height
from .skeleton_plan import Plan, plan

_OFF_CENTRE = 0.25
_OFF_FLOOR = 0.05
"""In leg lengths. An avatar that is nearer than this to the origin is not shifted there."""
_NOISE = 1e-9
"""What is left of rounding in a scale, or in a translation as a share of the skeleton's extent."""
_NOTICED_MM = 1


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
    with_face, built_rows = with_face_built(completed(avatar), world)
    before = _placed_in(Body(require_humanoid(with_face)), world)
    body = Body(require_humanoid(before))
    planned = plan(body, world, pin)
    after = _with_skeleton(body, world, planned, progress)
    error_mm = _skin_error_mm(before, after, planned)
    unnamed = with_hips_at_height(_with_axes(after, world), world)
    after, face_rows = with_face_of(unnamed, world, report)
    after = with_every_key(after, unnamed, world, report)
    face_rows |= built_rows

    rows = {"World": world.title, "Bones named": str(len(planned.roles)), "Bones created": ", ".join(planned.created)}
    report.findings["Teleport"] = {label: text for label, text in (rows | face_rows).items() if text}
    if planned.merged:
        warning = f"{world.title} has no place for {listed(planned.merged)}; their skin follows the bones above them"
        if error_mm >= _NOTICED_MM and avatar.clips:
            warning += f", and the clips move it up to {error_mm:.0f} mm from where they did"
        report.warn(warning + ".")
    springs = len(avatar.component(Springs).chains)
    lost_springs = springs - len(after.component(Springs).chains)
    if lost_springs > 0:
        report.warn(f"{lost_springs} of the avatar's {springs} springs went with their bones; keep them with --pin.")
    return Carried(after, planned.new_names, error_mm)


def _placed_in(body: Body, world: World) -> Avatar:
    """Facing the world's way, in metres, on the origin. One that is nearly there is not shifted."""
    avatar = body.avatar.with_components(HumanoidMap(body.humanoid.names))
    axes = facing_axes_of(world)
    scale = scale_for(body, world)
    is_off_centre = length(body.origin[:2]) > _OFF_CENTRE * body.leg
    is_off_floor = abs(body.origin[2]) > _OFF_FLOOR * body.leg or world.wants_exact_pose
    offset = body.origin * np.array([is_off_centre, is_off_centre, is_off_floor])
    return edits.transform(avatar, axes @ body.clip_axes.T, scale, -scale * axes @ offset, metre=1)


def _with_skeleton(body: Body, world: World, planned: Plan, progress: Progress) -> Avatar:
    """The body's avatar with the planned bones in the world's rest pose, and with its skin and clips to match."""
    before = body.avatar
    pose = rest_pose(body, world)
    moves = np.concatenate([pose, np.eye(4)[None]])[planned.leaders]  # the last is for bones with no leader
    skeleton = replace(planned.arrangement.skeleton, rest=moves @ planned.arrangement.skeleton.rest)
    clips: list[Clip] = []
    for clip in before.clips:
        progress(len(clips) / len(before.clips))
        clips.append(_replayed(clip, before.skeleton, planned, skeleton))
    posed = edits.reshape(before, pose, replace(before.skeleton, rest=pose @ before.skeleton.rest))
    posed = refitted(before, posed, pose)
    after = edits.remap_bones(posed, replace(planned.arrangement, skeleton=skeleton), clips)
    return after.with_components(HumanoidMap(planned.roles), replace(after.characteristics, bones=()), world.files)


def _replayed(clip: Clip, old: Skeleton, planned: Plan, new: Skeleton) -> Clip:
    """A clip of the old skeleton for the new one, in which each bone goes where its leader takes it."""
    still = np.tile(np.eye(4), (len(clip.frames), 1, 1, 1))
    skinning = np.concatenate([skinning_matrices(old, clip), still], axis=1)[:, planned.leaders]
    replayed = clip.with_bases(bases_for(new, skinning @ planned.arrangement.skeleton.rest))
    least_translation = _NOISE * float(np.abs(new.heads).max())
    has_leader = planned.leaders >= 0
    return replace(
        replayed,
        translations=np.where(np.abs(replayed.translations) < least_translation, 0.0, replayed.translations),
        scales=np.where(np.abs(replayed.scales - 1) < _NOISE, 1.0, replayed.scales),
        stepped=clip.stepped[planned.leaders] & has_leader[:, None],
    )


def _with_axes(avatar: Avatar, world: World) -> Avatar:
    """With the world's name for the armature, and its axes for the bones that it has rules for."""
    skeleton = replace(avatar.skeleton, name=world.armature or avatar.skeleton.name)
    wanted = wanted_axes(Body(require_humanoid(avatar)), world.axes)
    avatar = replace(avatar, skeleton=skeleton)
    if not wanted:
        return avatar
    role_of = dict.fromkeys((*world.known_bones, world.root), ROOT)
    role_of |= {name: role for role, name in avatar.roles.items()}
    role_of |= {bone.name: bone.at for bone in world.extra_bones}
    axes = rotations.nearest_rotation(skeleton.rest[:, :3, :3])
    for bone, name in enumerate(skeleton.names):
        if name in role_of and role_of[name] in wanted:
            axes[bone] = wanted[role_of[name]]
    return edits.with_bone_axes(avatar, axes)


def _skin_error_mm(before: Avatar, after: Avatar, planned: Plan) -> float:
    """On every frame, and when it is posed as it rested before. Blended skin depends a little on the rest pose."""
    old_rest = Clip.still("Rest", np.zeros(1), len(before.skeleton))
    replayed_rest = _replayed(old_rest, before.skeleton, planned, after.skeleton)
    gaps = clip_gaps(before.with_clips(*before.clips, old_rest), after.with_clips(*after.clips, replayed_rest))
    return float(gaps.vertices_by_frame.max()) / before.mm
