"""Jobs that make an avatar in the open scene. What was there stays, and the result stands beside it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...core.errors import AvaportError
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps, offload
from ...create.characters.recipe import CharacterRecipe
from ...create.rigging.finding import find_joints
from ...formats import wav
from ...geometry.arrays import Array
from ...humanoid.completing import completed
from ...humanoid.recognition.recognise import require_humanoid
from ...humanoid.roles import is_finger
from ...humanoid.template.markers import markers_of
from ...model.avatar import Avatar
from ..inputs.characters import make_character
from ..inputs.scans import avatar_from_scans
from ..inputs.speech import speech_for
from ..steps.clips.speak import Speak
from ..steps.making.dress import Dress, put_on
from ..steps.making.make_face import MakeFace, MakeFullFace
from ..steps.making.rig import Rig
from ..steps.runner import run_steps
from .open_scene import add, open_elsewhere, read, with_last_clip_first


def add_character(report: Report, recipe: CharacterRecipe, library: Path | None) -> Steps[None]:
    character = yield from make_character(recipe, library, _open_with_textures, report)
    yield from add(character, report)


def add_scan(report: Report, folder: Path) -> Steps[None]:
    scanned = yield from avatar_from_scans(folder, report)
    yield from add(scanned, report)


def guessed_joints(report: Report, settings: Settings, up: Array | None) -> Steps[dict[str, Array]]:
    """The (3,) position of each joint but the fingers', by its role."""
    avatar = yield from read(settings, report)
    found = yield from offload("Finding the joints", lambda _: find_joints(avatar, {}, up))
    return {role: position for role, position in found.joints.items() if not is_finger(role.removesuffix("End"))}


def rigged_copy(report: Report, settings: Settings, markers: Mapping[str, Array], up: Array | None) -> Steps[None]:
    """`markers` are joints as `guessed_joints` gives them, which the user may have moved."""
    bare = yield from read(settings, report)
    result = yield from run_steps(bare, report, Rig(markers, up))
    yield from add(result, report, bare)


def guessed_landmarks(report: Report, settings: Settings) -> Steps[dict[str, Array]]:
    """The (3,) position of each of the face's markers, by its name."""
    humanoid = require_humanoid((yield from read(settings, report)))
    return (yield from offload("Finding the face", lambda _: markers_of(humanoid)))


def copy_with_face(report: Report, settings: Settings, markers: Mapping[str, Array]) -> Steps[None]:
    """`markers` are landmarks as `guessed_landmarks` gives them, which the user may have moved."""
    source = yield from read(settings, report)
    result = yield from run_steps(source, report, MakeFullFace(markers))
    if result is source:
        raise AvaportError(report.warnings[-1] if report.warnings else f'"{source.name}" has a full face already.')
    yield from add(result, report, source)


def dressed_copy(report: Report, settings: Settings, sources: list[Path]) -> Steps[None]:
    wearer = yield from read(settings, report)
    garments = []
    for path in sources:
        garment = yield from _open_with_textures(path)
        garments.append(Dress(replace(garment, name=path.name)))
    result = yield from put_on(wearer, garments, report)
    yield from add(result, report, wearer)


def speaking_copy(report: Report, settings: Settings, text: str, audio: Path | None) -> Steps[None]:
    from ...blender import sound

    silent = yield from read(settings, report)
    require_humanoid(completed(silent))
    speech, script = yield from speech_for(silent, text, audio, None, report)
    result = yield from run_steps(silent, report, MakeFace(), Speak(speech, script))
    sound.require_sound()
    yield from add(with_last_clip_first(result), report, silent)
    sound.add_to_scene(wav.encode(speech.samples, speech.rate), result.clips[-1].name)


def _open_with_textures(path: Path) -> Steps[Avatar]:
    return open_elsewhere(path, textures="keep")
