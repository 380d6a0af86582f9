"""The jobs that can be asked for by name: on the command line, and from another process.

Each takes a report to fill, the settings, and its own arguments, and may discard Blender's open scene.
"""

from importlib import import_module
from typing import Any

from ..core.options import Settings
from ..core.report import Report
from ..core.steps import Steps

_MODULES = {"info": "commands.convert", "batch_item": "batch.batch_item"}
"""Every other job is the function of its name, in the module of its name among the commands."""


def start(job: str, report: Report, settings: Settings, arguments: dict[str, Any]) -> Steps[None]:
    module = import_module("." + _MODULES.get(job, f"commands.{job}"), __package__)
    steps: Steps[None] = getattr(module, job)(report, settings, **arguments)
    return steps
