"""The names that scripts may rely on. docs/python-api.md describes them.

Keyword `options` are the command line's, such as `tolerance=0.5` or `triangles="25%"`. `progress` is called with a
label and a share from 0 to 1. No function but `import_avatar` changes the open scene: work on files is done in a
second Blender.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict as _asdict
from pathlib import Path
from typing import Any, TypeAlias, Unpack

from .core import paths as _paths
from .core import steps as _steps
from .core.errors import AvaportError, SettingsError
from .core.options import Keywords as _Keywords
from .core.options import Settings as _Settings
from .core.options import options_of_stages as _options_of_stages
from .core.report import Report
from .jobs import catalogue as _catalogue
from .jobs.scene import open_scene as _open_scene
from .jobs.worker import Worker as _Worker

__all__ = ["AvaportError", "Report", "SettingsError", "export_avatar", "import_avatar"]

_File: TypeAlias = str | os.PathLike[str]
_Progress: TypeAlias = Callable[[str, float], None] | None


def export_avatar(target: _File, *, progress: _Progress = None, **options: Unpack[_Keywords]) -> Report:
    """Write the open scene's avatar: the one named by `object`, else the selected one, else the largest."""
    report = Report()
    job = _open_scene.export_scene(report, _Settings.from_options(options), _paths.usable(Path(target)))
    _steps.run(job, _watch(progress))
    return report


def import_avatar(source: _File, *, progress: _Progress = None, **options: Unpack[_Keywords]) -> Report:
    """Add the avatar of a file that Avaport reads directly to the open scene, and select it."""
    report = Report()
    given = _Settings.from_options(options)
    settings = _catalogue.without_foreign_options(given, "import_avatar", _options_of_stages("reading"), report)
    _steps.run(_open_scene.import_file(report, settings, _paths.usable(Path(source))), _watch(progress))
    return report


def _run(name: str, options: Mapping[str, Any], progress: _Progress, /, **arguments: Any) -> Report:
    command = _catalogue.command_called(name).from_values(arguments)
    settings = _Settings.from_options(options)
    if command.discards_scene:
        with _Worker() as worker:
            return worker.run(name, settings, _asdict(command), _watch(progress))
    report = Report()
    _steps.run(_catalogue.start_command(command, settings, report), _watch(progress))
    return report


def _watch(progress: _Progress) -> Callable[[_steps.Status], None] | None:
    return (lambda status: progress(status.label, status.done)) if progress else None


# Begin generated functions
__all__ += [
    "batch",
    "check",
    "convert",
    "create",
    "dress",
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
    """Convert a whole tree of files."""
    return _run(
        "batch",
        options,
        progress,
        folder=folder,
        target=target,
        format=format,
        jobs=jobs,
        timeout=timeout,
        verify=verify,
        scheduler=scheduler,
    )


def check(
    source: _File,
    *,
    hanim: bool = False,
    world: _File | None = None,
    progress: _Progress = None,
    **options: Unpack[_Keywords],
) -> Report:
    """Compare an avatar with a device's limits, a world or H-Anim."""
    return _run("check", options, progress, source=source, hanim=hanim, world=world)


def convert(source: _File, target: _File, *, progress: _Progress = None, **options: Unpack[_Keywords]) -> Report:
    """Export, import and adapt; the endings choose the formats."""
    return _run("convert", options, progress, source=source, target=target)


def create(
    source: _File | None,
    target: _File,
    *,
    library: _File | None = None,
    seed: int | None = None,
    progress: _Progress = None,
    **options: Unpack[_Keywords],
) -> Report:
    """Generate a character from a recipe, a seed or a look.

    In the API, the source may be None.
    """
    return _run("create", options, progress, source=source, target=target, library=library, seed=seed)


def dress(
    source: _File, garments: Iterable[_File], target: _File, *, progress: _Progress = None, **options: Unpack[_Keywords]
) -> Report:
    """Fit clothes, hair and accessories to a humanoid."""
    return _run("dress", options, progress, source=source, garments=garments, target=target)


def info(source: _File, *, progress: _Progress = None) -> Report:
    """Tell the contents and the bytes per part; needs no Blender."""
    return _run("info", {}, progress, source=source)


def mix(  # type: ignore[misc]  # bone_map is among the keywords too
    source: _File,
    target: _File,
    *,
    play: Iterable[_File] = (),
    layers: Iterable[_File] = (),
    reach: Iterable[str] = (),
    along: Iterable[str] = (),
    speed: float | None = None,
    bone_map: _File | None = None,
    progress: _Progress = None,
    **options: Unpack[_Keywords],
) -> Report:
    """Make one clip of several: in turn, in layers, along a path.

    Each list holds what the command line takes, such as "Wave:rightArm:0.5" and "Walk=4". The avatar keeps its own
    clips, or those of the option `clips`.
    """
    return _run(
        "mix",
        {**options, "bone_map": bone_map},
        progress,
        source=source,
        target=target,
        play=play,
        layers=layers,
        reach=reach,
        along=along,
        speed=speed,
    )


def pack(
    source: _File, target: _File, *, tolerance: float = 1.0, progress: _Progress = None, force: bool = False
) -> Report:
    """Put any XML scene into an MP4; needs no Blender."""
    return _run("pack", {"force": force}, progress, source=source, target=target, tolerance=tolerance)


def render(
    message: _File,
    target: _File,
    *,
    draft: bool = False,
    cycles: bool = False,
    progress: _Progress = None,
    **options: Unpack[_Keywords],
) -> Report:
    """Turn a message into a video, or a .blend."""
    return _run("render", options, progress, message=message, target=target, draft=draft, cycles=cycles)


def retarget(  # type: ignore[misc]  # bone_map is among the keywords too
    sources: Iterable[_File],
    onto: _File,
    target: _File,
    *,
    in_place: bool = False,
    bone_map: _File | None = None,
    contacts: bool = True,
    progress: _Progress = None,
    **options: Unpack[_Keywords],
) -> Report:
    """Add other skeletons' clips to an avatar.

    The option `clips` chooses among theirs, by name or shared label. The avatar keeps its own.
    """
    return _run(
        "retarget",
        {**options, "bone_map": bone_map},
        progress,
        sources=sources,
        onto=onto,
        target=target,
        in_place=in_place,
        contacts=contacts,
    )


def rig(
    source: _File,
    target: _File,
    *,
    markers: _File | None = None,
    up: str | None = None,
    progress: _Progress = None,
    **options: Unpack[_Keywords],
) -> Report:
    """Give the bare mesh of a person or a four-legged animal a skeleton and weights."""
    return _run("rig", options, progress, source=source, target=target, markers=markers, up=up)


def scan(folder: _File, target: _File, *, progress: _Progress = None, **options: Unpack[_Keywords]) -> Report:
    """Turn depth frames or point clouds into a rigged avatar."""
    return _run("scan", options, progress, folder=folder, target=target)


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
    """Add a clip of speech, with gestures and gaze."""
    return _run("speak", options, progress, source=source, target=target, text=text, audio=audio, voice=voice)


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
    """Render a clip into a sheet with a JSON index."""
    return _run(
        "sprites",
        options,
        progress,
        source=source,
        target=target,
        clip=clip,
        directions=directions,
        size=size,
        count=count,
    )


def teleport(  # type: ignore[misc]  # bone_map is among the keywords too
    source: _File,
    target: _File,
    *,
    to: _File | None = None,
    onto: _File | None = None,
    bone_map: _File | None = None,
    proportions: bool = False,
    progress: _Progress = None,
    **options: Unpack[_Keywords],
) -> Report:
    """Carry an avatar to a world, or a sidecar's look onto a template."""
    return _run(
        "teleport",
        {**options, "bone_map": bone_map},
        progress,
        source=source,
        target=target,
        to=to,
        onto=onto,
        proportions=proportions,
    )


def unpack(source: _File, target: _File, *, progress: _Progress = None, force: bool = False) -> Report:
    """Give a packed scene's document back; needs no Blender."""
    return _run("unpack", {"force": force}, progress, source=source, target=target)


def verify(source: _File | None, file: _File, *, progress: _Progress = None, **options: Unpack[_Keywords]) -> Report:
    """Import a file into Blender, and compare it with its source as Blender evaluates both.

    In the API, None as the source stands for the open scene. `Report.ok` is the verdict.
    """
    return _run("verify", options, progress, source=source, file=file)


# End generated
