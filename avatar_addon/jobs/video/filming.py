"""Turn a message into a video, or into a Blender file to edit further."""

import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image

from ...core.errors import SettingsError
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...formats import message as messages
from ...formats import wav
from ...formats.image_metadata import without_private_data
from ...formats.message import Message, blaming
from ...formats.mp4 import kinds
from ...model import pictures
from ..outputs.destination import Destination
from ..pipeline import registry
from ..pipeline.adapting import adapt
from ..pipeline.blender_access import need_blender
from ..pipeline.targets import destination_for
from . import camera, compositing, lettering, staging

_SAMPLES, _DRAFT_SAMPLES = 8, 3
_DRAFT = Settings(triangles=5000, texture_size=256)
_DRAFT_SIDE, _DRAFT_FPS = 426, 12
_SOUND_RATE = 44_100


def render_message(
    report: Report, settings: Settings, source: Path, target: Path, *, draft: bool = False, cycles: bool = False
) -> Steps[None]:
    """Blender's open scene is discarded."""
    if target.suffix.lower() not in {".mp4", ".blend"}:
        raise SettingsError(f'A message becomes a video or a scene, so "{target}" must end in .mp4 or .blend.')
    message = messages.read(source)
    destination = destination_for(target, message.inputs, settings, kind=kinds.Kind.MESSAGE)
    destination.check()
    registry.refuse_inapplicable(settings, message.inputs, as_input=True)
    yield from film_message(report, settings, _drafted(message) if draft else message, destination, draft, cycles)


def film_message(
    report: Report,
    settings: Settings,
    message: Message,
    destination: Destination,
    draft: bool = False,
    cycles: bool = False,
) -> Steps[None]:
    need_blender()
    from ...blender.render import film, studio

    target = destination.path
    with blaming(message.table, "background"):
        picture = (
            PIL.Image.fromarray(film.picture_pixels(message.background)[::-1])
            if isinstance(message.background, Path)
            else None
        )
    with blaming(message.table, "sound"):
        heard = film.sound_seconds(message.sound) if message.sound else 0.0
    staged = yield from staging.stage(message, heard, settings, report)
    cast, views, is_scene = (
        without_private_data(staging.cast_of(staged)),
        camera.views_of(staged, message),
        not registry.target_format(target).is_avatar_file,
    )
    if draft and (cycles or is_scene):
        cast = yield from adapt(cast, _DRAFT, Report())
    with ExitStack() as stack:
        outputs = stack.enter_context(destination.writing(report))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sound, lit = _sound_track(message, staged.turns, folder / "Speech.wav", is_shared=is_scene), None
        if cycles or is_scene:
            lit = stack.enter_context(studio.studio(cast, message.size, _DRAFT_SAMPLES if draft else _SAMPLES))
            lit.follow(views)
        edit = film.Edit(len(views), message.background, staged.subtitles, sound)  # type: ignore[arg-type]
        if lit and is_scene:
            if picture:  # a .blend cannot hold the sequencer's pictures
                data = pictures.encode_png(np.array(picture)[::-1])
                beside = outputs.write_where_free(target.with_name(f"{target.stem}_background.png"), data)
                edit = replace(edit, background=folder / beside.name)
                (folder / beside.name).write_bytes(data)
            outputs.write(target, film.encode_blend(lit, edit, target.stem))
        else:
            if any(lettering.would_be_misshapen(text) for *_, text in staged.subtitles):
                report.warn("The subtitles' letters cannot be joined or reordered here; install the FriBiDi library.")
            behind = compositing.backdrop(picture or message.background, message.size)  # type: ignore[arg-type]
            letters, photograph = (
                lettering.Lettering(film.fonts_folder(), message.size),
                lit.photograph if lit else None,
            )
            paths = yield from compositing.write_pictures(
                cast, views, staged.axes[:, 2], behind, staged.subtitles, letters, folder, photograph
            )
            drawn = replace(edit, background=(0, 0, 0), subtitles=[])
            video = yield from film.encode(paths, drawn, message.size, message.fps)
            outputs.write(target, kinds.marked_as_message(video))
    cast.summarise(report)
    timeline = {
        f"{turn.start:.2f} to {turn.end:.2f} s": turn.clip.name if turn.clip else "Speech" for turn in staged.turns
    }
    report.findings["Message"] = {"Picture": "{} x {}, {} fps".format(*message.size, message.fps), **timeline}


def _drafted(message: Message) -> Message:
    scale = min(1, _DRAFT_SIDE / max(message.size))
    width, height = (max(16, 2 * round(side * scale / 2)) for side in message.size)
    return replace(message, size=(width, height), fps=min(message.fps, _DRAFT_FPS))


def _sound_track(message: Message, turns: list[staging.Turn], path: Path, *, is_shared: bool) -> Path | None:
    """The message's own sound, or with any speech a mix of both at `path`. One that `is_shared` has no tags."""
    from ...blender.sound import samples_of, without_tags

    if not any(turn.speech for turn in turns):
        return without_tags(message.sound, path) if message.sound and is_shared else message.sound
    mixed, tracks = np.zeros(round(turns[-1].end * _SOUND_RATE)), [(0.0, turns[-1].end, message.sound)]
    for number, (turn, part) in enumerate(zip(turns, message.parts, strict=True)):
        if turn.speech and not part.audio:
            (made := path.with_stem(str(number))).write_bytes(wav.encode(turn.speech.samples, turn.speech.rate))
        tracks.append((turn.start, turn.end, part.audio or (made if turn.speech else None)))
    for start, end, file in tracks:
        room = mixed[round(start * _SOUND_RATE) : round(end * _SOUND_RATE)]
        samples = samples_of(file, _SOUND_RATE)[: len(room)] if file else np.zeros(0)
        room[: len(samples)] += samples
    path.write_bytes(wav.encode(mixed / max(1, np.abs(mixed).max()), _SOUND_RATE))
    return path
