"""Jobs that make an avatar in the open scene. What was there stays, and the result stands beside it."""

from collections.abc import Mapping
from pathlib import Path

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps, offload
from ...create.characters.recipe import CharacterRecipe
from ...create.rigging import rigging
from ...formats import wav
from ...geometry.arrays import Array
from ...humanoid.completing import completed
from ...humanoid.recognition.recognise import require_humanoid
from ...humanoid.roles import is_finger
from ...model.avatar import Avatar
from .create import created
from .dress import dressed
from .open_scene import add, open_elsewhere, read
from .rig import rigged
from .scan import scanned
from .speak import speaking, speech_for


def add_character(report: Report, recipe: CharacterRecipe, library: Path | None) -> Steps[None]:
    yield from add((yield from created(recipe, library, _with_textures, report)), report)


def add_scan(report: Report, folder: Path) -> Steps[None]:
    yield from add((yield from scanned(folder, report)), report)


def guessed_joints(report: Report, settings: Settings) -> Steps[dict[str, Array]]:
    avatar = yield from read(settings, report)
    _, joints = yield from offload("Finding the joints", lambda _: rigging.find_joints(avatar, {}))
    return {role: at for role, at in joints.items() if not is_finger(role.removesuffix("End"))}


def rigged_copy(report: Report, settings: Settings, markers: Mapping[str, Array]) -> Steps[None]:
    bare = yield from read(settings, report)
    yield from add((yield from rigged(bare, markers, report)), report, bare)


def dressed_copy(report: Report, settings: Settings, sources: list[Path]) -> Steps[None]:
    wearer, garments = (yield from read(settings, report)), []
    for path in sources:
        garments.append((yield from _with_textures(path)))
    yield from add((yield from dressed(wearer, garments, report)), report, wearer)


def speaking_copy(report: Report, settings: Settings, text: str, audio: Path | None) -> Steps[None]:
    from ...blender import sound

    silent = yield from read(settings, report)
    require_humanoid(completed(silent))
    speech, words = yield from speech_for(silent, text, audio, None, report)
    result = yield from speaking(silent, speech, words, "Speech", report)
    sound.require_sound()
    yield from add(result.with_clips(result.clips[-1], *result.clips[:-1]), report, silent)
    sound.add_to_scene(wav.encode(speech.samples, speech.rate), result.clips[-1].name)


def _with_textures(path: Path) -> Steps[Avatar]:
    return open_elsewhere(path, textures="keep")
