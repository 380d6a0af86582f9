"""Turn a message into a video, or into a Blender file to edit further."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import PIL.Image

from ...core.errors import SettingsError
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...formats import message as messages
from ...formats import wav
from ...formats.image_metadata import without_private_data
from ...formats.message import Message, Part, blaming
from ...formats.mp4 import kinds
from ...geometry.framing import View
from ...model import pictures
from ...model.avatar import Avatar
from ..outputs.destination import Destination, Outputs
from ..pipeline import registry
from ..pipeline.adapting import adapt
from ..pipeline.blender_access import need_blender
from ..pipeline.targets import destination_for
from . import camera, compositing, staging
from .lettering import Lettering
from .turns import Turn

if TYPE_CHECKING:
    from ...blender.render.studio import Studio

_CYCLES_SAMPLES = 8
_SOUND_RATE_HZ = 44_100

_DRAFT_CYCLES_SAMPLES = 3
_DRAFT_ADAPTING = Settings(triangles=5000, texture_size=256)
_DRAFT_SIDE_PIXELS = 426
_DRAFT_FPS = 12
_LEAST_SIDE_PIXELS = 16


@dataclass(frozen=True)
class _Production:
    """What both a video and a scene are made from."""

    message: Message
    staged: staging.Staged
    cast: Avatar
    views: list[View]
    background_picture: PIL.Image.Image | None
    sound: Path | None
    folder: Path
    """For temporary files."""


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
    if draft:
        message = _drafted(message)
    yield from film_message(report, settings, message, destination, draft, cycles)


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

    background_picture = _background_picture(message)
    with blaming(message.table, "sound"):
        sound_seconds = film.sound_seconds(message.sound) if message.sound else 0.0
    staged = yield from staging.stage(message, sound_seconds, settings, report)
    cast = without_private_data(staging.cast_of(staged))
    views = camera.views_of(staged, message)
    target = destination.path
    is_scene = not registry.target_format(target).is_avatar_file
    needs_studio = cycles or is_scene
    if draft and needs_studio:
        cast = yield from adapt(cast, _DRAFT_ADAPTING, Report())

    with ExitStack() as stack:
        outputs = stack.enter_context(destination.writing(report))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sound = _write_sound_track(message, staged.turns, folder / "Speech.wav", is_shared=is_scene)
        production = _Production(message, staged, cast, views, background_picture, sound, folder)
        lit_studio = None
        if needs_studio:
            samples = _DRAFT_CYCLES_SAMPLES if draft else _CYCLES_SAMPLES
            lit_studio = stack.enter_context(studio.studio(cast, message.size, samples))
            lit_studio.follow(views)
        if lit_studio and is_scene:
            _write_scene(production, lit_studio, target, outputs)
        else:
            video = yield from _render_video(production, lit_studio, report)
            outputs.write(target, kinds.marked_as_message(video))
    cast.summarise(report)
    report.findings["Message"] = _findings(message, staged.turns)


def _drafted(message: Message) -> Message:
    """Smaller and with fewer frames. The sides stay even, as H.264 needs."""
    scale = min(1, _DRAFT_SIDE_PIXELS / max(message.size))
    width, height = (max(_LEAST_SIDE_PIXELS, 2 * round(side * scale / 2)) for side in message.size)
    return replace(message, size=(width, height), fps=min(message.fps, _DRAFT_FPS))


def _background_picture(message: Message) -> PIL.Image.Image | None:
    """None where the background is a colour."""
    from ...blender.render import film

    if not isinstance(message.background, Path):
        return None
    with blaming(message.table, "background"):
        return PIL.Image.fromarray(film.picture_pixels(message.background)[::-1])


def _write_scene(production: _Production, studio: "Studio", target: Path, outputs: Outputs) -> None:
    """A .blend cannot hold the sequencer's pictures, so a background picture goes beside it."""
    from ...blender.render import film

    background = production.message.background
    if production.background_picture:
        data = pictures.encode_png(np.array(production.background_picture)[::-1])
        beside = outputs.write_where_free(target.with_name(f"{target.stem}_background.png"), data)
        background = production.folder / beside.name  # Blender must open it before the outputs are in place
        background.write_bytes(data)
    edit = film.Edit(len(production.views), background, production.staged.subtitles, production.sound)  # type: ignore[arg-type]
    outputs.write(target, film.encode_blend(studio, edit, target.stem))


def _render_video(production: _Production, studio: "Studio | None", report: Report) -> Steps[bytes]:
    """Cycles draws the cast if there is a `studio`, and else the rasteriser does."""
    from ...blender.render import film

    message = production.message
    subtitles = production.staged.subtitles
    lettering = Lettering(message.size)
    for flaw in lettering.flaws("\n".join(text for _start, _end, text in subtitles)):
        report.warn(flaw)
    background = production.background_picture or message.background
    assert not isinstance(background, Path)
    paths = yield from compositing.write_pictures(
        production.cast,
        production.views,
        up=production.staged.axes[:, 2],
        behind=compositing.backdrop(background, message.size),
        subtitles=subtitles,
        lettering=lettering,
        folder=production.folder,
        photograph=studio.photograph if studio else None,
    )
    # The pictures already hold the background and the subtitles.
    edit = film.Edit(len(paths), background=(0, 0, 0), sound=production.sound)  # type: ignore[arg-type]
    return (yield from film.encode(paths, edit, message.size, message.fps))


def _write_sound_track(message: Message, turns: list[Turn], path: Path, *, is_shared: bool) -> Path | None:
    """Returns the message's own sound, or with any speech a mix of both at `path`. One that `is_shared` has no tags."""
    from ...blender.sound import samples_of, without_tags

    if not any(turn.speech for turn in turns):
        if message.sound and is_shared:
            return without_tags(message.sound, path)
        return message.sound

    seconds = turns[-1].end
    tracks = [(0.0, seconds, message.sound)]
    for number, (turn, part) in enumerate(zip(turns, message.parts, strict=True)):
        file = _write_speech(turn, part, path.with_stem(str(number)))
        tracks.append((turn.start, turn.end, file))

    mixed = np.zeros(round(seconds * _SOUND_RATE_HZ))
    for start, end, file in tracks:
        if file:
            stretch = mixed[round(start * _SOUND_RATE_HZ) : round(end * _SOUND_RATE_HZ)]
            samples = samples_of(file, _SOUND_RATE_HZ)[: len(stretch)]
            stretch[: len(samples)] += samples
    unclipped = mixed / max(1, np.abs(mixed).max())
    path.write_bytes(wav.encode(unclipped, _SOUND_RATE_HZ))
    return path


def _write_speech(turn: Turn, part: Part, path: Path) -> Path | None:
    """Returns the file with the turn's speech, if it has any: its own recording, or else a made voice at `path`."""
    if part.audio or not turn.speech:
        return part.audio
    path.write_bytes(wav.encode(turn.speech.samples, turn.speech.rate))
    return path


def _findings(message: Message, turns: list[Turn]) -> dict[str, str]:
    width, height = message.size
    rows = {"Picture": f"{width} x {height}, {message.fps} fps"}
    for turn in turns:
        rows[f"{turn.start:.2f} to {turn.end:.2f} s"] = turn.name
    return rows
