"""The parser that follows from the declarations of commands and options."""

import argparse
from collections.abc import Iterable
from contextlib import redirect_stdout
from typing import Any, NoReturn, TextIO

from .. import __version__
from ..core.errors import SettingsError
from ..core.option_kinds import Choice, Count, Kind, Names, Number, Switch
from ..core.options import OPTIONS, Option, Settings
from ..jobs import catalogue
from ..jobs.command import Argument, Command
from .serve import ServeCommand


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.endswith("expected one argument"):
            message += '; join one that starts with a minus sign to the option with "="'
        raise SettingsError(f'{message[0].upper()}{message[1:]}. See "{self.prog} --help".')


def parse(arguments: list[str], output: TextIO) -> tuple[Command, Settings]:
    """Help is printed to `output`."""
    names = [name for name in arguments[:1] if name in command_names()] or command_names()  # others need not load
    with redirect_stdout(output):
        values = vars(_parser(map(command_called, names)).parse_args(arguments))
    command = command_called(values["command"])
    own = {argument.name: values[argument.name] for argument in command.arguments()}
    return command.from_values(own), Settings.from_options({name: values[name] for name in command.options})


def command_names() -> list[str]:
    return sorted([*catalogue.command_names(), ServeCommand.name()])


def command_called(name: str) -> type[Command]:
    return ServeCommand if name == ServeCommand.name() else catalogue.command_called(name)


def _parser(commands: Iterable[type[Command]]) -> argparse.ArgumentParser:
    parser = _Parser(prog="avaport", description="One avatar, any world.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"avaport {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for command in commands:
        purpose = _as_help(command.purpose())
        subparser = subparsers.add_parser(command.name(), help=purpose, description=purpose, allow_abbrev=False)
        for argument in command.arguments():
            _add_argument(subparser, argument)
        subparser.add_argument("--json", action="store_true", help="print the report as one JSON document")
        subparser.add_argument("--verbose", action="store_true", help="show Blender's own messages, and tracebacks")
        _add_options(subparser, [option for name, option in OPTIONS.items() if name in command.options])
    return parser


def _add_argument(parser: argparse.ArgumentParser, argument: Argument) -> None:
    syntax: dict[str, Any] = {"help": argument.help or None}
    if argument.kind is bool:
        syntax["action"] = "store_false" if argument.default else "store_true"
    else:
        syntax |= {"metavar": argument.metavar, "type": argument.kind, "choices": argument.choices or None}
    if argument.is_list:
        syntax |= {"nargs": "+", "action": "extend"}
    elif argument.may_be_left_out:
        syntax["nargs"] = "?"
    if argument.flags:
        parser.add_argument(*argument.flags, dest=argument.name, required=argument.is_required, **syntax)
    else:
        parser.add_argument(argument.name, **syntax)


def _add_options(parser: argparse.ArgumentParser, options: list[Option]) -> None:
    stages = dict.fromkeys(option.stage for option in options)
    groups = {stage: parser.add_argument_group(stage) for stage in stages}
    for option in options:
        groups[option.stage].add_argument(option.flag, help=_as_help(option.help), **_syntax(option.kind))


def _as_help(sentence: str) -> str:
    """argparse begins in lower case, and takes a per cent sign for a placeholder."""
    return sentence[0].lower() + sentence[1:].replace("%", "%%")


def _syntax(kind: Kind) -> dict[str, Any]:
    match kind:
        case Switch():
            return {"action": "store_true"}
        case Choice():
            return {"choices": kind.values, "type": str.lower}
        case Names():
            return {"metavar": kind.metavar, "nargs": "*" if kind.may_be_empty else "+", "action": "extend"}
    return {"metavar": kind.metavar, "type": {Number: float, Count: int}.get(type(kind), str)}
