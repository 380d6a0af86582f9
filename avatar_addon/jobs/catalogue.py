"""The jobs that can be asked for by name: on the command line, and from another process.

Each takes a report to fill, the settings, and its own arguments, and may discard Blender's open scene.
"""

from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import Any

from ..core import paths
from ..core.options import OPTIONS, Option, Settings
from ..core.report import Report
from ..core.steps import Steps

_READING = {name for name, option in OPTIONS.items() if option.step == "reading"}
_ADAPTING_AND_WRITING = {
    "tolerance",
    *(name for name, option in OPTIONS.items() if option.step in {"adapting", "writing"}),
} - {"protect", "frames"}
_OPTIONS_OF: dict[str, Collection[str]] = {
    **dict.fromkeys(("convert", "retarget", "mix", "teleport", "batch", "dress", "speak"), OPTIONS),
    "rig": {name for name, option in OPTIONS.items() if option.step != "finishing"},
    **dict.fromkeys(("create", "scan"), _ADAPTING_AND_WRITING),
    "verify": {"tolerance", "object", "run_scripts"},
    "check": {*_READING, "profile"},
    "render": {*_READING, "force"} - {"object"},
    "sprites": {*_READING, "force"},
    **dict.fromkeys(("demo", "pack", "unpack", "view"), ("force",)),
    "import_avatar": _READING,
}


def options_of(command: str) -> list[Option]:
    return [option for name, option in OPTIONS.items() if name in _OPTIONS_OF.get(command, ())]


def start(job: str, report: Report, settings: Settings, arguments: dict[str, Any]) -> Steps[None]:
    """A job is the function of its name, in the module of its name. One that is no command has its folder before it."""
    module = import_module("." + (job if "." in job else f"commands.{job}"), __package__)
    steps: Steps[None] = getattr(module, job.rpartition(".")[2])(report, settings, **with_usable_paths(arguments))
    return steps


def with_usable_paths(arguments: dict[str, Any]) -> dict[str, Any]:
    def converted(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(converted, value))
        return paths.usable(value) if isinstance(value, Path) else value

    return {name: converted(value) for name, value in arguments.items()}
