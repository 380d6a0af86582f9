"""Add one clip that is made of several: in turn, in layers, along a path, and reaching for a point."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ....animation import layers, mixing, paths
from ....animation.mix_plan import MixPlan
from ....animation.retarget import retargeting
from ....core.errors import SettingsError
from ....core.names import free_name
from ....core.report import Change, Report
from ....core.steps import Progress
from ....humanoid.body import Body, body_for, body_of
from ....humanoid.completing import completed
from ....humanoid.recognition.any_plan import require_figure
from ....humanoid.recognition.recognise import require_humanoid
from ....humanoid.walker import Walker
from ....model.avatar import Avatar
from ....model.clip import Clip
from ....model.leaps import without_calibration
from ...video.subject import clip_called, rest_pose, starter_for
from ..step import Outcome, Step

_POSE_SECONDS = 1.0
"""How long a clip that does not move is held."""
_REST = ""
"""Stands for the rest pose among the plan's clips. No clip has this name."""
_NATURAL_SPEEDS = (0.5, 2.0)
"""As factors on a gait's own. Beyond them a walk reads as slow motion, or as scurrying."""
_SHORTEST_PART_SECONDS = 1e-6


@dataclass(frozen=True)
class Mix(Step):
    """The mix becomes the last clip."""

    plan: MixPlan
    sources: Mapping[str, Avatar]
    """For each file that the plan names. Each gives its first clip."""
    name: str | None = None

    label = "Mixing"
    options = ("name",)
    changes_only_clips = True

    @property
    def contributors(self) -> tuple[Avatar, ...]:
        return tuple(self.sources.values())

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        clips: list[Clip] = []
        for word in self.plan.clips:
            progress(len(clips) / (len(self.plan.clips) + 1))
            clips.append(replace(self._clip_for(word, avatar, report), name=word))
        whole = completed(avatar.with_clips(*clips))
        mixed = _mixed(whole, self.plan, report)
        own_bones = np.array([whole.skeleton.names.index(name) for name in avatar.skeleton.names])
        name = free_name(self.name or "Mix", (clip.name for clip in avatar.clips))
        result = avatar.with_clips(*avatar.clips, replace(mixed.of_bones(own_bones), name=name))
        return Outcome(result, Change("new_clips", len(avatar.clips), len(result.clips), is_intended=True))

    def _clip_for(self, word: str, avatar: Avatar, report: Report) -> Clip:
        """From a file, else the avatar's own, else one of Avaport's gestures."""
        source = self.sources.get(word) or starter_for(avatar, word)
        if not source:
            return without_calibration(clip_called(avatar, word))
        source = retargeting.without_calibration_frames(source.with_clips(source.clips[0]), report)
        (clip,) = retargeting.retarget(source, avatar.with_clips(), report)
        return clip


def _mixed(avatar: Avatar, plan: MixPlan, report: Report) -> Clip:
    """`avatar` has the plan's clips, under the plan's words for them."""
    fps = avatar.fps
    clips = {clip.name: clip for clip in avatar.clips} | {_REST: rest_pose(avatar)}
    body = body_for(require_figure(avatar)) if plan.along or plan.speed else body_of(avatar)
    plan = _with_base(plan, avatar)

    *earlier, (last_clip, last_seconds) = _parts(avatar, body, plan, clips, report)
    last_part = (last_clip, last_seconds + 1 / fps)  # its last frame belongs to it
    (clip,) = mixing.chain(avatar, [*earlier, last_part], fps).clips
    if body and plan.along:
        clip = paths.along(body, clip, np.array(plan.along))

    seconds = clip.span / fps
    _check_starts(plan, seconds)
    for layer in plan.layers:
        start, end = layer.span
        layer_seconds = min(end, seconds) - start + 1 / fps
        (over,) = mixing.chain(avatar, [(clips[layer.clip], layer_seconds)], fps).clips
        clip = layers.laid_over(avatar, body, clip, over, layer)
    for reach in plan.reaches:
        clip = layers.reaching(
            Body(require_humanoid(avatar)), clip, reach.side, np.array(reach.goal), reach.span, report
        )
    return clip


def _check_starts(plan: MixPlan, seconds: float) -> None:
    starts = [layer.span[0] for layer in plan.layers] + [reach.span[0] for reach in plan.reaches]
    latest = max(starts, default=0.0)
    if latest > seconds:
        raise SettingsError(f"The mix lasts {seconds:.2f} s, so nothing can start at {latest:g} s; play a clip longer.")


def _seconds_of(avatar: Avatar, clip: Clip) -> float:
    return _POSE_SECONDS if mixing.is_pose(avatar, clip) else clip.span / avatar.fps


def _with_base(plan: MixPlan, avatar: Avatar) -> MixPlan:
    """Layers alone last as long as the longest. They lie on the first if that covers all, and else on the rest pose."""
    if plan.play:
        return plan
    lengths = {clip.name: _seconds_of(avatar, clip) for clip in avatar.clips}

    def end_of(layer: layers.Layer) -> float:
        start, end = layer.span
        return end if end < math.inf else start + lengths[layer.clip]

    seconds = max(map(end_of, plan.layers))
    first, *others = plan.layers
    covers_all = first == layers.Layer(first.clip)
    if not covers_all:
        return replace(plan, play=[(_REST, seconds)])
    return replace(plan, play=[(first.clip, seconds if others else None)], layers=others)


def _parts(
    avatar: Avatar, body: Walker | None, plan: MixPlan, clips: dict[str, Clip], report: Report
) -> list[tuple[Clip, float]]:
    """The clips that play in turn, each with its seconds. On a path, the last goes on to the path's end."""
    parts = []
    distance_left = paths.length_of(np.array(plan.along)) if plan.along else 0.0
    for index, (word, stated_seconds) in enumerate(plan.play):
        clip = clips[word]
        pace = paths.pace(body, clip) if body and (plan.along or plan.speed) else 0.0  # in the avatar's units
        if plan.speed:
            clip = _at_speed(clip, pace / avatar.metre, plan.speed, report)
            pace = plan.speed * avatar.metre
        seconds = stated_seconds or _seconds_of(avatar, clip)
        if plan.along:
            is_last = index == len(plan.play) - 1
            seconds = distance_left / pace if is_last else min(seconds, distance_left / pace)
            distance_left -= seconds * pace
        if seconds > _SHORTEST_PART_SECONDS:
            parts.append((clip, seconds))
    return parts


def _at_speed(clip: Clip, own_speed: float, speed: float, report: Report) -> Clip:
    """Both speeds are in metres a second."""
    slowest, fastest = _NATURAL_SPEEDS
    if not slowest <= speed / own_speed <= fastest:
        report.warn(f'"{clip.name}" is made for {own_speed:.2g} m/s, and may look odd at {speed:g}.')
    return replace(clip.retimed(own_speed / speed), face_actions=())
