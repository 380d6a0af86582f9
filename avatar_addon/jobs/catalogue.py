"""The jobs that can be asked for by name: on the command line, and from another process.

Each takes a report to fill, the settings, and its own arguments, and may discard Blender's open scene.
"""

from importlib import import_module
from typing import Any

from ..model.report import Report
from ..model.settings import Settings
from ..model.steps import Steps

_MODULES = {
    "convert": "convert",
    "info": "convert",
    "verify": "verify",
    "check": "check",
    "demo": "demo",
    "retarget": "retarget",
    "teleport": "teleport",
    "batch": "batch",
    "batch_item": "batch_item",
    "view": "view",
    "render": "render",
    "sprites": "sprites",
}


def start(job: str, report: Report, settings: Settings, arguments: dict[str, Any]) -> Steps[None]:
    steps: Steps[None] = getattr(import_module(f".{_MODULES[job]}", __package__), job)(report, settings, **arguments)
    return steps
