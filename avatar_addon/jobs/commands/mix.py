"""Make one clip of several: in turn, in layers, along a path, and reaching for a point."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...animation import finishing, layers, mix_plan, mixing, paths
from ...animation.mix_plan import MixPlan
from ...core.errors import SettingsError
from ...core.names import free_name
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps, offload
from ...geometry.arrays import Array
from ...humanoid.body import Body
from ...humanoid.completing import completed
from ...humanoid.recognition.recognise import recognise, require_humanoid
from ...model.avatar import Avatar
from ...model.clip import Clip, chosen_by_name
from ...model.leaps import without_calibration
from ..pipeline import registry
from ..pipeline.sources import open_mapped
from ..video.subject import clip_called, rest_pose, starter_for
from .retarget import check_files, deliver_clips, open_giver, source_settings, taker_settings, with_clips_of

_POSE_SECONDS, _REST = 1.0, ""


def mix(
    report: Report,
    settings: Settings,
    source: Path,
    target: Path,
    play: Sequence[str] = (),
    layers: Sequence[str] = (),
    reach: Sequence[str] = (),
    along: Sequence[str] = (),
    speed: float | None = None,
    bone_map: Path | None = None,
) -> Steps[None]:
    """The avatar keeps its own clips, or those of `settings.clips`."""
    check_files([], source, target, settings.without(source_settings(settings).given()))
    avatar = yield from open_mapped(source, taker_settings(settings, source), report, bone_map)
    recipe = mix_plan.parse(avatar, play, layers, reach, along, speed)
    files, own = files_in(recipe, avatar), chosen_by_name(avatar.clips, settings.clips)
    destination = check_files([*files.values()], source, target, settings)
    recipe = with_guides(recipe, None if registry.source_format(source).read else _points_in_scene)
    givers = {}
    for word, path in files.items():
        givers[word] = yield from open_giver(path, settings, report)
    result = yield from with_mix(avatar, recipe, givers, settings, report)
    kept = [clip for clip in result.clips[:-1] if clip.name in {each.name for each in own}]
    yield from deliver_clips(
        result.with_clips(*kept, result.clips[-1]),
        1,
        destination,
        settings,
        report,
        source if settings.clips is None else None,
    )


def files_in(recipe: MixPlan, avatar: Avatar) -> dict[str, Path]:
    own = {clip.name for clip in avatar.clips}
    return {word: Path(word) for word in recipe.clips if word not in own and registry.format_of(Path(word))}


def with_scene_guides(recipe: MixPlan) -> MixPlan:
    return with_guides(recipe, _points_in_scene)


def with_guides(recipe: MixPlan, points_of: Callable[[str], Array] | None) -> MixPlan:
    """With points in place of the names of objects."""

    def points(name: str) -> list[mix_plan.Point]:
        if not points_of:
            raise SettingsError(f'Only a Blender scene has objects such as "{name}"; give points as X,Y,Z.')
        return [tuple(point) for point in points_of(name).tolist()]

    along = points(recipe.along) if isinstance(recipe.along, str) else recipe.along
    if along and len(set(along)) < 2:
        raise SettingsError(f'"{recipe.along}" is no curve; choose one for the path.')
    reaches = [replace(r, goal=points(r.goal)[0]) if isinstance(r.goal, str) else r for r in recipe.reaches]
    return replace(recipe, along=along, reaches=reaches)


def _points_in_scene(name: str) -> Array:
    from ...blender.read import guides

    return guides.points_of(name)


def with_mix(
    avatar: Avatar, recipe: MixPlan, givers: dict[str, Avatar], settings: Settings, report: Report
) -> Steps[Avatar]:
    """The mix is its last clip. `givers` are the recipe's files, of which each gives its first clip."""
    clips = {}
    for word in recipe.clips:
        if giver := givers.get(word) or starter_for(avatar, word):
            clips[word] = (
                yield from with_clips_of(avatar.with_clips(), [giver.with_clips(giver.clips[0])], report)
            ).clips[0]
        else:
            clips[word] = without_calibration(clip_called(avatar, word))
    mixed = yield from offload("Mixing", lambda _: _mixed(avatar, recipe, clips, report))
    name = free_name(settings.name or "Mix", (clip.name for clip in avatar.clips))
    (mixed,) = finishing.cut(avatar.with_clips(replace(mixed, name=name)), settings, report).clips
    return finishing.at_rate(avatar.with_clips(*avatar.clips, mixed), settings.fps, len(avatar.clips))


def _mixed(avatar: Avatar, recipe: MixPlan, clips: dict[str, Clip], report: Report) -> Clip:
    whole = completed(avatar.with_clips(*(replace(clip, name=word) for word, clip in clips.items())))
    clips, fps = {clip.name: clip for clip in whole.clips}, avatar.fps
    needs_body = recipe.along or recipe.speed or recipe.reaches
    body = Body(require_humanoid(whole)) if needs_body or recognise(whole) else None
    recipe, clips[_REST] = _with_base(recipe, whole), rest_pose(whole)
    parts = _parts(whole, body, recipe, clips, report)
    parts[-1] = parts[-1][0], parts[-1][1] + 1 / fps  # its last frame belongs to it
    (clip,) = mixing.chain(whole, parts, fps).clips
    if body and recipe.along:
        clip = paths.along(body, clip, np.array(recipe.along))
    seconds = clip.span / fps
    starts = [layer.span[0] for layer in recipe.layers] + [each.span[0] for each in recipe.reaches]
    if (start := max(starts, default=0.0)) > seconds:
        raise SettingsError(f"The mix lasts {seconds:.2f} s, so nothing can start at {start:g} s; play a clip longer.")
    for layer in recipe.layers:
        start, end = layer.span
        (over,) = mixing.chain(whole, [(clips[layer.clip], min(end, seconds) - start + 1 / fps)], fps).clips
        clip = layers.laid_over(whole, body, clip, over, layer)
    for each in recipe.reaches:
        assert body
        clip = layers.reaching(body, clip, each.side, np.array(each.goal), each.span, report)
    return clip.of_bones(np.array([whole.skeleton.names.index(name) for name in avatar.skeleton.names]))


def _seconds_of(avatar: Avatar, clip: Clip) -> float:
    return _POSE_SECONDS if mixing.is_pose(avatar, clip) else clip.span / avatar.fps


def _with_base(recipe: MixPlan, avatar: Avatar) -> MixPlan:
    """Layers alone last as long as the longest. They lie on the first if that covers all, and else on the rest pose."""
    if recipe.play:
        return recipe
    lengths = {clip.name: _seconds_of(avatar, clip) for clip in avatar.clips}
    seconds = max(
        layer.span[1] if layer.span[1] < math.inf else layer.span[0] + lengths[layer.clip] for layer in recipe.layers
    )
    first, *others = recipe.layers
    if first != layers.Layer(first.clip):
        return replace(recipe, play=[(_REST, seconds)])
    return replace(recipe, play=[(first.clip, seconds if others else None)], layers=others)


def _parts(
    avatar: Avatar, body: Body | None, recipe: MixPlan, clips: dict[str, Clip], report: Report
) -> list[tuple[Clip, float]]:
    """Each clip with its seconds. On a path, the last goes on to its end."""
    parts, left = [], paths.length_of(np.array(recipe.along)) if recipe.along else 0.0
    for index, (word, stated) in enumerate(recipe.play):
        clip, speed = clips[word], paths.pace(body, clips[word]) if body and (recipe.along or recipe.speed) else 0.0
        if recipe.speed:
            own, speed = speed / avatar.metre, recipe.speed * avatar.metre
            if not 0.5 <= recipe.speed / own <= 2:
                report.warn(f'"{word}" is made for {own:.2g} m/s, and may look odd at {recipe.speed:g}.')
            clip = replace(clip.retimed(own / recipe.speed), face_actions=())
        seconds = stated or _seconds_of(avatar, clip)
        if recipe.along:
            seconds = left / speed if index == len(recipe.play) - 1 else min(seconds, left / speed)
            left -= seconds * speed
        parts += [(clip, seconds)] if seconds > 1e-6 else []
    return parts
