"""Turn a message into a video, or into a Blender file to edit further."""

from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from ...animation import mixing
from ...animation.retarget.retargeting import retarget
from ...animation.speech import face
from ...core import files
from ...core.errors import AvaportError, SettingsError
from ...core.options import Settings
from ...core.report import Report, listed
from ...core.steps import Steps, offload
from ...core.tables import Table
from ...formats import message as messages
from ...formats.message import LONGEST_SECONDS, Message, Part, blaming
from ...geometry import framing
from ...geometry.arrays import Array
from ...humanoid.body import facing_axes
from ...humanoid.completing import completed
from ...humanoid.labels import key_labels
from ...humanoid.recognition.recognise import require_humanoid
from ...model import stick_figure
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.leaps import without_calibration
from ...model.posing import outline
from ..pipeline import registry
from ..pipeline.adapting import adapt
from ..pipeline.blender_access import need_blender
from ..pipeline.sources import open_source
from ..pipeline.targets import check_replaceable
from ..video.subject import clip_called, first_clip_of, rest_pose

_SAMPLES, _DRAFT_SAMPLES = 8, 3
_DRAFT = Settings(triangles=5000, texture_size=256)
_DRAFT_SIDE, _DRAFT_FPS = 426, 12
_FACE_SECONDS = 0.4
_POSE_SECONDS = 2.0
_PITCH = 5.0
_BUST = 0.22  # of the avatar's height
_SUBTITLE_ROOM = 0.14  # of the picture's height


def render(report: Report, settings: Settings, source: Path, target: Path, draft: bool = False) -> Steps[None]:
    """Blender's open scene is discarded."""
    written = registry.format_of(target)
    if not written or not (written.is_avatar_file or written.holds_work):
        raise SettingsError(f'A message becomes a video or a scene, so "{target}" must end in .mp4 or .blend.')
    message = messages.read(source)
    check_replaceable([target], message.inputs, settings)
    registry.refuse_inapplicable(settings, message.inputs, as_input=True)
    need_blender()
    from ...blender.render import film, studio

    with blaming(message.table, "background"):
        if isinstance(message.background, Path):
            film.picture_size(message.background)
    with blaming(message.table, "sound"):
        heard = film.sound_seconds(message.sound) if message.sound else 0.0
    with blaming(message.table, "avatar"):
        avatar = yield from open_source(
            message.avatar, replace(registry.applicable(settings, message.avatar), object=message.object), report
        )
    message, axes = _drafted(message) if draft else message, facing_axes(avatar)
    clips = yield from _clips(message, avatar, settings, report)
    seconds = _seconds(message, avatar, clips, heard, report)
    spans = list(pairwise([0.0, *accumulate(seconds)]))
    parts = list(zip(clips, seconds, strict=True))
    actor = mixing.chain(stick_figure.visible(avatar), parts, message.fps, message.blend)
    actor = _with_face(actor.with_clips(replace(actor.clips[0], name=source.stem)), message, spans)
    views = _views(actor, message, axes)
    if draft:
        actor = yield from adapt(actor, _DRAFT, Report())

    lines = [(*span, part.subtitle) for span, part in zip(spans, message.parts, strict=True) if part.subtitle]
    edit = film.Edit(len(views), message.background, lines, message.sound)  # type: ignore[arg-type]
    samples = _DRAFT_SAMPLES if draft else _SAMPLES
    with (
        files.writing(target.parent, report.files) as drafts,
        studio.studio(actor, message.size, samples, discard_scene=True) as lit,
    ):
        lit.follow(views)
        if written.holds_work:
            film.save(lit, edit, drafts.path_for(target), target)
        else:
            drafts.write(target, (yield from film.shoot(lit, edit)))
    actor.summarise(report)
    timeline = {f"{start:.2f} to {end:.2f} s": clip.name for (start, end), clip in zip(spans, clips, strict=True)}
    report.findings["Message"] = {"Picture": "{} x {}, {} fps".format(*message.size, message.fps), **timeline}


def _drafted(message: Message) -> Message:
    scale = min(1, _DRAFT_SIDE / max(message.size))
    width, height = (max(16, 2 * round(side * scale / 2)) for side in message.size)
    return replace(message, size=(width, height), fps=min(message.fps, _DRAFT_FPS))


def _clips(message: Message, avatar: Avatar, settings: Settings, report: Report) -> Steps[list[Clip]]:
    clips, givers = [], {message.avatar: avatar}
    for part in message.parts:
        file = part.file or message.avatar
        if file not in givers:
            with blaming(part.table, "file"):
                require_humanoid(completed(avatar), str(message.avatar))
                givers[file] = yield from open_source(file, registry.applicable(settings, file), Report())
                require_humanoid(completed(givers[file]), str(file))
        giver = givers[file]
        clip = without_calibration(_clip_of(part, giver))
        if giver is not avatar:
            clip = yield from _retargeted(giver.with_clips(clip), avatar, report)
        clips.append(clip)
    return clips


def _retargeted(giver: Avatar, avatar: Avatar, report: Report) -> Steps[Clip]:
    label = f"Retargeting {giver.clips[0].name}"
    return (yield from offload(label, lambda told: retarget(giver, avatar, report, progress=told)[0]))


def _clip_of(part: Part, giver: Avatar) -> Clip:
    if part.name is not None:
        with blaming(part.table, "name"):
            return clip_called(giver, part.name)
    if part.file and not giver.clips:
        raise part.table.fault("file", "has no clips; give a file with motion")
    return giver.clips[0] if part.file else first_clip_of(giver, "Idle") or rest_pose(giver)


def _seconds(message: Message, avatar: Avatar, clips: list[Clip], heard: float, report: Report) -> list[float]:
    """Of each part. The last goes on until the speech ends, unless its length is stated."""
    natural = [_POSE_SECONDS if mixing.is_pose(avatar, clip) else clip.span / avatar.fps for clip in clips]
    seconds = [part.seconds or usual for part, usual in zip(message.parts, natural, strict=True)]
    missing = (heard or (message.cues[-1].start if message.cues else 0)) - sum(seconds)
    if missing > 0 and not message.parts[-1].seconds:
        seconds[-1] += missing
    elif missing > 0.1:
        report.warn(
            f"The speech goes on for {missing:.1f} s after the last clip, and is cut; give a clip more seconds."
        )
    if sum(seconds) > LONGEST_SECONDS:
        raise AvaportError(
            f'"{message.table.file}" lasts {sum(seconds):.0f} s, and the limit is {LONGEST_SECONDS} s; split it.'
        )
    return seconds


def _with_face(actor: Avatar, message: Message, spans: list[tuple[float, float]]) -> Avatar:
    faces = [
        (*span, {_key(actor, name, part.table, "expression"): value for name, value in part.expression.items()})
        for span, part in zip(spans, message.parts, strict=True)
    ]
    actor, table = (
        face.expressing(actor, faces, _FACE_SECONDS if message.blend is None else message.blend),
        message.table,
    )
    mouths = face.mouth_keys(actor)
    mouths |= {shape: (_key(actor, name, table.table("mouth"), shape), 1.0) for shape, name in message.mouth.items()}
    if not message.cues:
        return actor
    if not mouths:
        raise table.fault("cues", f'needs visemes, and "{actor.name}" has none; name its shape keys under [mouth]')
    starts = np.array([cue.start for cue in message.cues])
    return face.speaking(actor, starts, [mouths.get(cue.shape) for cue in message.cues])


def _key(avatar: Avatar, wanted: str, table: Table, key: str) -> str:
    if found := face.key_called(avatar, wanted):
        return found
    names = dict.fromkeys(
        [*(each.term for each in key_labels(avatar) if each.group != "Visemes"), *avatar.shape_key_names]
    )
    raise table.fault(
        key, f'names "{wanted}", which is no shape key or label of the avatar; it has {listed(names, 16) or "none"}'
    )


def _views(actor: Avatar, message: Message, axes: Array) -> list[framing.View]:
    points, up, (width, height) = outline(actor, actor.clips[0]), axes[:, 2], message.size
    if message.shot == "bust":
        levels = np.median(points @ up, axis=0)
        points = points[:, levels >= levels.max() - _BUST * np.ptp(levels)]
    room = _SUBTITLE_ROOM if any(part.subtitle for part in message.parts) else 0.0
    return framing.track(
        points, framing.looking(axes, message.turn, _PITCH), up, width / height, message.fps // 2, room
    )
