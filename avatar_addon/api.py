"""The names that scripts may rely on. docs/python-api.md describes them.

Keyword `options` are the command line's, such as `tolerance=0.5` or `triangles="25%"`. `progress` is called with a
label and a share from 0 to 1. No function but `import_avatar` changes the open scene: work on files is done in a
second Blender.
"""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias, Unpack

from .core import steps as _steps
from .core.errors import AvaportError, SettingsError
from .core.options import Keywords as _Keywords
from .core.options import Settings as _Settings
from .core.paths import usable as _usable
from .core.report import Report
from .jobs import catalogue as _catalogue
from .jobs.commands import info as _info
from .jobs.commands import open_scene as _open_scene
from .jobs.commands import pack as _pack
from .jobs.commands import unpack as _unpack
from .jobs.commands import verify as _verify
from .jobs.worker import Worker as _Worker

__all__ = [
    "AvaportError",
    "Report",
    "SettingsError",
    "batch",
    "check",
    "convert",
    "create",
    "dress",
    "export_avatar",
    "import_avatar",
    "info",
    "mix",
    "pack",
    "render",
    "retarget",
    "rig",
    "scan",
    "speak",
    "sprites",
    "teleport",
    "unpack",
    "verify",
]

_File: TypeAlias = str | os.PathLike[str]
_Progress: TypeAlias = Callable[[str, float], None] | None


def export_avatar(target: _File, *, progress: _Progress = None, **options: Unpack[_Keywords]) -> Report:
    """Write the open scene's avatar: the one named by `object`, else the selected one, else the largest."""
    return _here(_open_scene.export_scene, options, progress, Path(target))


def import_avatar(source: _File, *, progress: _Progress = None, **options: Unpack[_Keywords]) -> Report:
    """Add the avatar of a file that Avaport reads directly to the open scene, and select it."""
    return _warned(_here(_open_scene.import_file, options, progress, Path(source)), "import_avatar", options)


def info(source: _File) -> Report:
    """What an .mp4 avatar holds. This needs no Blender."""
    return _here(_info.info, {}, None, Path(source))


def convert(source: _File, target: _File, *, progress: _Progress = None, **options: Unpack[_Keywords]) -> Report:
    return _elsewhere("convert", options, progress, source=Path(source), target=Path(target))


def verify(source: _File | None, file: _File, *, progress: _Progress = None, **options: Unpack[_Keywords]) -> Report:
    """Compare `file` with `source`, or with the open scene for None. `Report.ok` is the verdict."""
    if source is None:
        return _warned(_here(_verify.verify, options, progress, None, Path(file)), "verify", options)
    return _elsewhere("verify", options, progress, source=Path(source), file=Path(file))


def check(
    source: _File,
    *,
    hanim: bool = False,
    world: _File | None = None,
    progress: _Progress = None,
    **options: Unpack[_Keywords],
) -> Report:
    return _elsewhere("check", options, progress, source=Path(source), hanim=hanim, world=world and str(world))


def retarget(
    sources: Iterable[_File],
    onto: _File,
    target: _File,
    *,
    in_place: bool = False,
    bone_map: _File | None = None,
    progress: _Progress = None,
    contacts: bool = True,
    **options: Unpack[_Keywords],
) -> Report:
    files = {"sources": _paths(sources), "onto": Path(onto), "target": Path(target), "bone_map": _path(bone_map)}
    return _elsewhere("retarget", options, progress, **files, in_place=in_place, contacts=contacts)


def mix(
    source: _File,
    target: _File,
    *,
    layers: Iterable[_File] = (),
    play: Iterable[_File] = (),
    reach: Iterable[str] = (),
    along: Iterable[str] = (),
    speed: float | None = None,
    bone_map: _File | None = None,
    progress: _Progress = None,
    **options: Unpack[_Keywords],
) -> Report:
    """Each list holds what the command line takes, such as "Wave:rightArm:0.5" and "Walk=4"."""
    given = {"play": play, "layers": layers, "reach": reach, "along": along}
    words = {key: [str(x) for x in ([v] if isinstance(v, str | os.PathLike) else v)] for key, v in given.items()}
    files = {"source": Path(source), "target": Path(target), "bone_map": _path(bone_map)}
    return _elsewhere("mix", options, progress, **files, **words, speed=speed)


def teleport(
    source: _File,
    target: _File,
    *,
    to: str | None = None,
    onto: _File | None = None,
    bone_map: _File | None = None,
    proportions: bool = False,
    progress: _Progress = None,
    **options: Unpack[_Keywords],
) -> Report:
    """An avatar `to` a world, or a sidecar's look `onto` a template."""
    files = {"source": Path(source), "target": Path(target), "onto": _path(onto), "bone_map": _path(bone_map)}
    return _elsewhere("teleport", options, progress, **files, world=to, proportions=proportions)


def rig(
    source: _File,
    target: _File,
    *,
    markers: _File | None = None,
    progress: _Progress = None,
    **options: Unpack[_Keywords],
) -> Report:
    return _elsewhere("rig", options, progress, source=Path(source), target=Path(target), markers=_path(markers))


def scan(folder: _File, target: _File, *, progress: _Progress = None, **options: Unpack[_Keywords]) -> Report:
    return _elsewhere("scan", options, progress, folder=Path(folder), target=Path(target))


def create(
    source: _File | None,
    target: _File,
    *,
    library: _File | None = None,
    seed: int | None = None,
    progress: _Progress = None,
    **options: Unpack[_Keywords],
) -> Report:
    """`source` is a recipe, a sidecar, or None."""
    return _elsewhere(
        "create", options, progress, source=_path(source), target=Path(target), parts=_path(library), seed=seed
    )


def dress(
    source: _File, garments: Iterable[_File], target: _File, *, progress: _Progress = None, **options: Unpack[_Keywords]
) -> Report:
    return _elsewhere("dress", options, progress, source=Path(source), sources=_paths(garments), target=Path(target))


def speak(
    source: _File,
    target: _File,
    *,
    text: str | None = None,
    audio: _File | None = None,
    voice: _File | None = None,
    progress: _Progress = None,
    **options: Unpack[_Keywords],
) -> Report:
    files = {"source": Path(source), "target": Path(target), "audio": _path(audio)}
    return _elsewhere("speak", options, progress, **files, text=text, voice=voice and str(voice))


def pack(
    source: _File, target: _File, *, tolerance: float = 1.0, force: bool = False, progress: _Progress = None
) -> Report:
    """Any XML scene. This and `unpack` need no Blender."""
    return _here(_pack.pack, {"force": force}, progress, Path(source), Path(target), tolerance)


def unpack(source: _File, target: _File, *, force: bool = False, progress: _Progress = None) -> Report:
    return _here(_unpack.unpack, {"force": force}, progress, Path(source), Path(target))


def batch(
    folder: _File,
    target: _File,
    *,
    format: str = "mp4",
    jobs: int | None = None,
    timeout: float | None = None,
    verify: bool = False,
    scheduler: str | None = None,
    progress: _Progress = None,
    **options: Unpack[_Keywords],
) -> Report:
    from .jobs.commands.batch import batch as convert_all

    return _here(convert_all, options, progress, Path(folder), Path(target), format, jobs, timeout, verify, scheduler)


def render(
    message: _File,
    target: _File,
    *,
    draft: bool = False,
    cycles: bool = False,
    progress: _Progress = None,
    **options: Unpack[_Keywords],
) -> Report:
    return _elsewhere(
        "render", options, progress, source=Path(message), target=Path(target), draft=draft, cycles=cycles
    )


def sprites(
    source: _File,
    target: _File,
    *,
    clip: str | None = None,
    directions: int = 8,
    size: int = 128,
    count: int = 8,
    progress: _Progress = None,
    **options: Unpack[_Keywords],
) -> Report:
    layout = {"clip": clip, "directions": directions, "size": size, "count": count}
    return _elsewhere("sprites", options, progress, source=Path(source), target=Path(target), **layout)


def _path(file: _File | None) -> Path | None:
    return None if file is None else Path(file)


def _paths(files: Iterable[_File]) -> list[Path]:
    return [Path(files)] if isinstance(files, str | os.PathLike) else [Path(file) for file in files]


def _watch(progress: _Progress) -> Callable[[_steps.Status], None] | None:
    return (lambda status: progress(status.label, status.done)) if progress else None


def _here(job: Callable[..., _steps.Steps[Any]], options: _Keywords, progress: _Progress, *arguments: Any) -> Report:
    report = Report()
    usable = [_usable(each) if isinstance(each, Path) else each for each in arguments]
    _steps.run(job(report, _Settings.from_options(options), *usable), _watch(progress))
    return report


def _elsewhere(job: str, options: _Keywords, progress: _Progress, /, **arguments: Any) -> Report:
    with _Worker() as worker:
        used = {option.name for option in _catalogue.options_of(job)}
        settings = _Settings.from_options(options)
        settings = settings.without(option for option in settings.given() if option.name not in used)
        return _warned(worker.run(job, settings, arguments, _watch(progress)), job, options)


def _warned(report: Report, command: str, options: _Keywords) -> Report:
    """Every function takes every option, so that one set of them serves `convert` and `verify` alike."""
    used = _catalogue.options_of(command)
    if unused := [option.name for option in _Settings.from_options(options).given() if option not in used]:
        report.warn(f"{command} has no use for {', '.join(unused)}.")
    return report
