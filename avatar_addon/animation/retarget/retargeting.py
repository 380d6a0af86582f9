"""Play one humanoid's clips on another."""

from dataclasses import replace

import numpy as np

from ...core import limits
from ...core.report import Report, listed
from ...core.steps import Progress, unwatched
from ...geometry import rotations
from ...geometry.arrays import Array, length, ranges
from ...geometry.signals import envelope, stretches, trend
from ...humanoid.body import Body
from ...humanoid.completing import completed
from ...humanoid.labels import key_labels
from ...humanoid.recognition.recognise import require_humanoid
from ...humanoid.role_axes import UP, aim_of, rolled, swung, twist_between
from ...humanoid.roles import FINGERS, LEG, PARENTS, SIDES, TRUNK, is_finger, spoken
from ...humanoid.volumes import Volumes
from ...model.avatar import Avatar
from ...model.clip import ROTATION, Clip, ShapeTrack
from ...model.components.acting import Acting
from ...model.leaps import without_calibration
from ...model.posing import bases_for
from .. import acting, footfalls
from . import clearance, contacts, footing, travel
from .motion import Motion, extract
from .touches import Touches, find_touches

_EASY_TWIST = np.radians(45)  # what an elbow or a wrist takes before its skin pinches
_NOTICED_TURN = np.cos(np.radians(3) / 2)
_LONGEST_GAP_SECONDS = 1 / 15
_FINGER_ORDER = list(FINGERS)[1:]


def retarget(
    source: Avatar,
    onto: Avatar,
    report: Report,
    *,
    in_place: bool = False,
    by_skin: bool = True,
    progress: Progress = unwatched,
) -> list[Clip]:
    """The source's clips for the skeleton and the frame rate of `onto`, with their names and lengths in seconds."""
    own_bones, (source, onto) = onto.skeleton.names, map(completed, (source, onto))
    warn_of_missing_joints(source, onto, report)
    giver, taker = (Volumes(Body(require_humanoid(each))) for each in (source, onto))
    limits.POSES.check(source.frame_count * len(onto.skeleton), f'"{source.name}", played on "{onto.name}",')
    clips: list[Clip] = []
    for clip in (_dense(clip, source.fps) for clip in source.clips):
        progress(len(clips) / len(source.clips))
        *first, (skinning, unmet) = (
            _solved(shot, giver, taker, in_place=in_place, by_skin=by_skin) for shot in _shots(clip)
        )
        frames = clip.frames[0] + (clip.frames - clip.frames[0]) * _rate_between(source, onto)
        _warn_of_unmet(clip.name, onto, frames[-len(skinning) :], unmet, report)
        skinning = np.concatenate([*(each for each, _ in first), skinning])
        played = _as_clip(Clip.still(clip.name, frames, len(onto.skeleton)), taker.body, skinning)
        stepped = played.stepped.copy()
        for role in giver.body.roles.keys() & taker.body.roles.keys():
            stepped[taker.body.roles[role], ROTATION] = clip.stepped[giver.body.roles[role], ROTATION]
        played = replace(played, stepped=stepped, shapes=_face_tracks(clip, source, onto))
        act = source.component(Acting).clips.get(clip.name)
        played = acting.played(act, played, taker.body.humanoid, report) if act else played
        clips.append(played.of_bones(np.array([onto.skeleton.names.index(name) for name in own_bones])))
    return clips


def without_calibration_frames(source: Avatar, report: Report) -> Avatar:
    clips = [without_calibration(clip) for clip in source.clips]
    for whole, clip in zip(source.clips, clips, strict=True):
        if clip is not whole:
            rows = report.findings.setdefault("Calibration", {})
            rows[clip.name] = "its first frame, a calibration pose, was dropped"
    return source.with_clips(*clips)


def _solved(
    clip: Clip, giver: Volumes, taker: Volumes, *, in_place: bool, by_skin: bool
) -> tuple[Array, dict[str, Array]]:
    """(F, B, 4, 4) skinning matrices, and the frames on which something could not be met."""
    (motion, theirs), body, unmet = extract(giver.body, clip), taker.body, {}
    touches = find_touches(giver, theirs, motion) if by_skin and body.skinned else None
    skinning = body.to_floor @ _play(motion, taker, touches)
    if touches:
        unmet = contacts.settle(taker, skinning, motion, touches)
    travel.move_props(body, skinning, giver.body, theirs)
    if in_place and len(motion.times) > 1:
        hips = np.mean([body.joint(skinning, side + "UpperLeg") for side in SIDES], axis=0)
        moved = body.carried | (np.ptp(skinning, axis=0).max(axis=(1, 2)) > 0)
        footfalls.move(skinning, moved, 0 * motion.times, -trend(motion.times, hips * (1 - UP), travel.SWAY_SECONDS))
    elif not in_place:
        travel.move_root(body, skinning, motion.times, giver.body, theirs)
    return np.linalg.inv(body.to_floor) @ skinning, unmet


def _warn_of_unmet(name: str, onto: Avatar, frames: Array, unmet: dict[str, Array], report: Report) -> None:
    def spans(mask: Array) -> str:
        found = [
            f"{first:.0f}" + f" to {last:.0f}" * (round(last) > round(first)) for first, last in stretches(frames, mask)
        ]
        return ", ".join(found[:4]) + f" and {len(found) - 4} more times" * (len(found) > 4)

    if unmet:
        faults = "; ".join(f"{words} on frames {spans(mask)}" for words, mask in unmet.items())
        report.warn(f'The proportions of "{onto.name}" do not allow all of "{name}": {faults}.')


def warn_of_missing_joints(source: Avatar, onto: Avatar, report: Report) -> None:
    """Name the joints that the source's clips move and the avatar lacks."""
    source, onto = completed(source), completed(onto)
    giver, taker = require_humanoid(source), require_humanoid(onto)
    missing: dict[str, None] = {}
    moving = []
    for clip in source.clips:
        turned = np.abs(clip.rotations[..., 0]).min(axis=0) < _NOTICED_TURN
        roles = [role for role in PARENTS if role in giver.roles and role not in taker.roles]
        if roles := [role for role in roles if turned[giver.roles[role]]]:
            moving.append(clip.name)
        for role in roles:
            side = next((side for side in SIDES if role.startswith(side)), "")
            has_fingers = any(is_finger(present) and present.startswith(side) for present in taker.roles)
            finger = next((finger for finger in FINGERS if finger in role), "")
            whole = finger and not any(present.startswith(side + finger) for present in taker.roles)
            part = f"{side} {finger.lower()}{' finger' * (finger != 'Thumb')}" if whole else spoken(role)
            missing[f"{side} fingers" if finger and not has_fingers else part] = None
    if missing:
        shared = " The bones that its trunk has share that motion." if missing.keys() & map(spoken, TRUNK) else ""
        verb = "moves" if len(moving) == 1 else "move"
        report.warn(f'"{onto.name}" lacks joints that {listed(moving, 3)} {verb}: {", ".join(missing)}.{shared}')


def _dense(clip: Clip, fps: float) -> Clip:
    """With frames added between keys that are far apart, since a foot is held only on frames."""
    gaps = np.diff(clip.frames)
    parts = np.ceil(gaps / fps / _LONGEST_GAP_SECONDS - 1e-3).clip(1, 100).astype(np.int64)
    if parts.max(initial=1) == 1:
        return clip
    limits.FRAMES.check(int(parts.sum()), f'The clip "{clip.name}"')
    within = ranges(0 * parts, parts) * np.repeat(gaps / parts, parts)
    return clip.at(np.append(np.repeat(clip.frames[:-1], parts) + within, clip.frames[-1]))


def _shots(clip: Clip) -> list[Clip]:
    """A capture's added T-pose must not be smoothed into the motion."""
    motion = without_calibration(clip)
    return [clip] if motion is clip else [clip.take(slice(1)), motion]


def _rate_between(source: Avatar, onto: Avatar) -> float:
    """BVH files round their frame time, which would leave every frame slightly beside a whole one."""
    rate = onto.fps / source.fps
    return onto.fps / round(source.fps) if abs(source.fps - round(source.fps)) < 1e-5 * source.fps else rate


def _play(motion: Motion, volumes: Volumes, touches: Touches | None) -> Array:
    """(F, B, 4, 4) skinning matrices with the source's directions, and with the feet placed."""
    body = volumes.body

    def turn(role: str, frames: Array) -> Array:
        return body.clip_axes @ frames @ body.frames[role].T

    def skinning_at(hips: Array) -> Array:
        return body.skinning(turns, (hips * body.leg + body.origin) @ body.clip_axes.T)

    frames = {role: role_frames for role in body.roles if (role_frames := _frames_for(role, motion)) is not None}
    for side in SIDES:
        frames |= footing.calmed_feet(motion, side, float(length(body.ball(side))) / body.leg)
    frames = {role: role_frames for role, role_frames in frames.items() if role in body.roles}
    turns = {body.roles[role]: turn(role, role_frames) for role, role_frames in frames.items()} | _trunk_turns(
        motion, body
    )
    for side in SIDES:
        forearm = side + "LowerArm"
        turns |= {bone: turn(forearm, role_frames) for bone, role_frames in _forearm_frames(motion, body, side).items()}
    ankle_height = min(body.height_of(side + "Foot") for side in SIDES) / body.leg
    hips = motion.hips + np.outer(motion.hips[:, 2].clip(0, 1), UP) * (ankle_height - motion.ankle_height)
    copied = skinning_at(hips)
    legs = {side: _leg(body, side, copied, frames[side + "Foot"]) for side in SIDES}
    apart = np.zeros(len(hips))
    if touches:
        placed = body.to_floor @ copied
        overlap = envelope(motion.times, (clearance.leg_overlap(volumes, placed) - touches.leg_overlap).clip(0), 0.3)
        apart = overlap * (clearance.across_hips(volumes, placed)[:, :2] @ (1, 1j))
    shift, goals = footing.place_feet(motion, legs, apart)
    for side, leg in legs.items():
        roles = (side + "UpperLeg", side + "LowerLeg")
        reached = footing.reach(motion.times, leg, frames[roles[0]], frames[roles[1]], goals[side] - shift)
        turns |= {body.roles[role]: turn(role, role_frames) for role, role_frames in zip(roles, reached, strict=True)}
    return skinning_at(hips + shift)


def _frames_for(role: str, motion: Motion) -> Array | None:
    """A shoulder that the source lacks goes with the chest, and a finger with its neighbour."""
    if role in TRUNK:
        return None
    if role.endswith("Shoulder") and role not in motion.frames:
        return motion.spine.at(2)
    finger = next((finger for finger in _FINGER_ORDER if finger in role), None)
    options = [role]
    if finger:
        neighbours = sorted(
            _FINGER_ORDER, key=lambda other: abs(_FINGER_ORDER.index(other) - _FINGER_ORDER.index(finger))
        )
        options = [role.replace(finger, other) for other in neighbours]
    return next((motion.frames[option] for option in options if option in motion.frames), None)


def _trunk_turns(motion: Motion, body: Body) -> dict[int, Array]:
    """A spine bone leans as the source's spine does at its middle, and is twisted as at its end."""
    (bones, ends), spine = body.spine, motion.spine
    leaning = replace(spine, places=_middles(spine.places))
    frames = {
        bone: swung(spine.at(end), UP, leaning.at(middle) @ UP)
        for bone, middle, end in zip(bones, _middles(ends), ends, strict=True)
    }
    frames[bones[0]] = leaning.at((leaning.places[0] + ends[0] / 2) / 2 if ends[0] > 0.4 else 0)
    frames |= {bone: motion.neck.at(place) for bone, place in list(zip(*body.neck, strict=True))[1:]}
    frames[body.pelvis] = frames[bones[0]]
    return {bone: body.clip_axes @ bone_frames @ body.upright[bone].T for bone, bone_frames in frames.items()}


def _middles(ends: Array) -> Array:
    return (ends + np.append(0, ends[:-1])) / 2


def _forearm_frames(motion: Motion, body: Body, side: str) -> dict[int, Array]:
    """Share the hand's twist along the forearm: among twist bones, or else between the elbow and the wrist."""
    aim, forearm = aim_of(side), motion.frames[side + "LowerArm"]
    untwisted = swung(motion.frames[side + "UpperArm"], aim, forearm @ aim)
    twist = twist_between(untwisted, motion.frames[side + "Hand"], aim)
    twist = np.sign(twist) * np.minimum(np.abs(twist), 5 * (np.pi - np.abs(twist)))  # no jump at half a turn
    if twisters := body.twisters(side):
        shares = {body.roles[side + "LowerArm"]: 0.0} | twisters
        return {bone: rolled(untwisted, aim, share * twist) for bone, share in shares.items()}
    most = np.maximum(np.abs(twist) / 2, _EASY_TWIST)
    elbow_twist = twist_between(untwisted, forearm, aim) if motion.authored else twist / 2
    elbow_twist = elbow_twist.clip(twist - most, twist + most).clip(-most, most)
    return {body.roles[side + "LowerArm"]: rolled(untwisted, aim, elbow_twist)}


def _leg(body: Body, side: str, skinning: Array, foot: Array) -> footing.Leg:
    hip, knee, ankle = (body.normalised_joint(skinning, side + part) for part in LEG)
    return footing.Leg(hip, knee, ankle, ankle + foot @ body.ball(side) / body.leg, body.sole_height(skinning, side))


def _as_clip(still: Clip, body: Body, skinning: Array) -> Clip:
    bases = bases_for(body.skeleton, skinning @ body.skeleton.rest)
    moves, turns = bases[..., :3, 3], rotations.from_matrix(bases[..., :3, :3])
    moved, turned = np.abs(moves).max(axis=(0, 2)) > 1e-7 * body.leg, np.abs(turns[..., 1:]).max(axis=(0, 2)) > 1e-7
    turns = np.where(turned[:, None], rotations.without_flips(turns), rotations.NO_TURN)
    return replace(still, translations=moves * moved[:, None], rotations=turns)


def _face_tracks(clip: Clip, source: Avatar, onto: Avatar) -> tuple[ShapeTrack, ...]:
    """For the keys that have the same name or the same shared term."""
    if not clip.shapes:
        return ()
    terms, keys = {label.name: label.term for label in key_labels(source)}, {b.term: b.name for b in key_labels(onto)}
    target_keys = set(onto.shape_key_names)
    moving = [track for track in clip.shapes if not source.only_rests(track)]
    tracks = {t.key if t.key in target_keys else keys.get(terms.get(t.key, "")): t for t in reversed(moving)}
    return tuple(
        ShapeTrack(mesh.name, key.name, tracks[key.name].values, tracks[key.name].stepped)
        for mesh in onto.meshes
        for key in mesh.shape_keys
        if key.name in tracks
    )
