"""Find the commands, and start the jobs that another process asks for by name."""

import pkgutil
from importlib import import_module
from pathlib import Path
from typing import Any

from ..core import paths
from ..core.options import Settings
from ..core.report import Report
from ..core.steps import Steps
from . import commands
from .command import Command
from .steps.runner import naming_unused_options


def command_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))


def command_called(name: str) -> type[Command]:
    """Only its own module is loaded, so that a command starts without the code of the others."""
    module = import_module(f".{name}", commands.__name__)
    (command,) = (each for each in Command.__subclasses__() if each.__module__ == module.__name__)
    return command


def start_command(command: Command, settings: Settings, report: Report) -> Steps[None]:
    taken = without_foreign_options(settings, command.name(), command.options, report)
    return naming_unused_options(command.run(taken, report), taken, report)


def without_foreign_options(settings: Settings, job: str, own: frozenset[str], report: Report) -> Settings:
    """A script may give any job any option, so that one set of them serves `convert` and `verify` alike."""
    foreign = [option for option in settings.given() if option.name not in own]
    if foreign:
        report.warn(f"{job} has no use for {', '.join(option.name for option in foreign)}.")
    return settings.without(foreign)


def start(job: str, report: Report, settings: Settings, arguments: dict[str, Any]) -> Steps[None]:
    """`job` is a command's name, or a module's such as "batch.batch_item", which has a function of its own name."""
    if "." not in job:
        return start_command(command_called(job).from_values(arguments), settings, report)
    function = getattr(import_module(f".{job}", __package__), job.rpartition(".")[2])
    usable = {name: paths.usable(value) if isinstance(value, Path) else value for name, value in arguments.items()}
    steps: Steps[None] = function(report, settings, **usable)
    return steps
