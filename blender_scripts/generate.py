"""Rewrite what follows from the declarations of commands, options and formats: the API, and the manual's tables."""

import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from avatar_addon.cli import arguments
from avatar_addon.core.option_kinds import Choice, Count, Names, Number, Scope
from avatar_addon.core.options import OPTIONS, Option
from avatar_addon.jobs.command import Argument, Command
from avatar_addon.jobs.pipeline import registry

PROJECT = Path(__file__).resolve().parents[1]


def keywords() -> list[str]:
    return [f"    {name}: {option.kind.annotation} | None" for name, option in OPTIONS.items()]


def commands() -> list[type[Command]]:
    return [arguments.command_called(name) for name in arguments.command_names()]


def _api_commands() -> list[type[Command]]:
    return [command for command in commands() if command.is_in_api]


def functions() -> list[str]:
    """The API's function for each command, laid out as the formatter would."""
    in_api = _api_commands()
    names = [command.name() for command in in_api]
    source = f"__all__ += {names}\n" + "".join(map(_function, in_api))
    formatter = [sys.executable, "-m", "ruff", "format", "--stdin-filename", "api.py"]
    laid_out = subprocess.run(formatter, input=source, capture_output=True, check=True, cwd=PROJECT, encoding="utf-8")
    return [*laid_out.stdout.splitlines(), "", ""]


def _function(command: type[Command]) -> str:
    own = command.arguments()
    by_place = [f"{argument.name}: {_annotation(argument)}" for argument in own if argument.is_required]
    by_name = [
        f"{argument.name}: {_annotation(argument)} = {argument.default!r}"
        for argument in own
        if not argument.is_required
    ]
    by_name.append("progress: _Progress = None")
    if command.options <= {"force"}:  # so that a command's own argument may have the name of an option
        by_name += [f"{name}: bool = False" for name in command.options]
        options = "{" + ", ".join(f"{name!r}: {name}" for name in command.options) + "}"
    else:
        by_name.append("**options: Unpack[_Keywords]")
        options = "options"
    remark = ""
    if command.shows_bone_map_after:
        names = [parameter.partition(":")[0] for parameter in by_name]
        remark = "  # type: ignore[misc]  # bone_map is among the keywords too\n"
        by_name.insert(names.index(command.shows_bone_map_after) + 1, "bone_map: _File | None = None")
        options = "{**options, 'bone_map': bone_map}"
    passed = ", ".join(f"{argument.name}={argument.name}" for argument in own)
    parameters = ", ".join([*by_place, "*", *by_name])
    return (
        f"def {command.name()}({remark}{parameters}) -> Report:\n"
        f'    """{command.__doc__}"""\n'
        f"    return _run({command.name()!r}, {options}, progress, {passed})\n"
    )


def _annotation(argument: Argument) -> str:
    kind = "_File" if argument.kind is Path or argument.is_name_or_path else argument.kind.__name__
    if argument.is_list:
        return f"Iterable[{kind}]"
    return f"{kind} | None" if argument.may_be_none else kind


def functions_table() -> list[str]:
    rows = ["| Function | What it does |", "| --- | --- |"]
    for command in _api_commands():
        parameters = ", ".join(map(_parameter, command.arguments()))
        signature = f"{command.name()}({parameters})".replace("'", '"')
        help_text = " ".join((command.__doc__ or "").split())
        rows.append(f"| `{signature}` | {help_text} |")
    return rows


def _parameter(argument: Argument) -> str:
    return argument.name if argument.is_required else f"{argument.name}={argument.default!r}"


def commands_table() -> list[str]:
    rows = ["| Command | What it does |", "| --- | --- |"]
    for command in commands():
        usage = _escaped(" ".join([command.name(), *map(_usage, command.arguments())]))
        purpose = f"[{command.purpose()}]({command.manual})" if command.manual else command.purpose()
        rows.append(f"| `{usage}` | {purpose} |")
    return rows


def _usage(argument: Argument) -> str:
    usage = " ".join([*argument.flags[:1], argument.metavar]).strip()
    if argument.is_list:
        usage += "..."
    return usage if argument.is_required and not argument.may_be_left_out else f"[{usage}]"


def options_table() -> list[str]:
    rows = ["| Option | Meaning | Applies to |", "| --- | --- | --- |"]
    for option in OPTIONS.values():
        scopes = " ".join(map(_scope_text, option.scopes)) or "All"
        rows.append(f"| `{_syntax(option)}` | {option.help}{_range_of(option)} | {scopes} |")
    return rows


def _syntax(option: Option) -> str:
    syntax = f"{option.flag} {option.kind.metavar}".strip()
    if isinstance(option.kind, Names):
        syntax += "..."
    return _escaped(syntax)


def _scope_text(scope: Scope) -> str:
    direction = "From" if scope.is_of_input else "To"
    return f"{direction} {_code(registry.endings_with(scope))}."


def _escaped(cell: str) -> str:
    """A bar would end a table's cell, even inside code."""
    return cell.replace("|", "\\|")


def _code(words: Iterable[str]) -> str:
    return " ".join(f"`{word}`" for word in words)


def _range_of(option: Option) -> str:
    kind = option.kind
    match kind:
        case Number():
            return f", from {kind.low:g} to {kind.high:g}"
        case Count(most=int(most)):
            return f", up to {most}"
        case Choice():
            values = [f"`{value}` (default)" if value == option.default else f"`{value}`" for value in kind.values]
            return ": " + ", ".join(values)
    return ""


def formats_table() -> list[str]:
    rows = ["| Format | Read | Written | Use |", "| --- | --- | --- | --- |"]
    for each in registry.FORMATS:
        read = _code(each.endings)
        written = f"`{each.endings[0]}`" if each.write else ""
        rows.append(f"| {each.title} | {read} | {written} | {each.purpose} |")
    return rows


_BLOCKS = {
    "avatar_addon/core/options.py": {"keywords": keywords},
    "avatar_addon/api.py": {"functions": functions},
    "docs/python-api.md": {"functions": functions_table},
    "docs/command-line.md": {"commands": commands_table, "formats": formats_table, "options": options_table},
}


def _rows_of(block: str, lines: list[str]) -> slice:
    """Those between its two markers."""
    first = 1 + next(row for row, line in enumerate(lines) if f"Begin generated {block}" in line)
    end = next(row for row in range(first, len(lines)) if "End generated" in lines[row])
    return slice(first, end)


def regenerated() -> dict[Path, str]:
    """Each file as it should be."""
    texts = {}
    for name, blocks in _BLOCKS.items():
        lines = (PROJECT / name).read_text(encoding="utf-8").split("\n")
        for block, make in blocks.items():
            lines[_rows_of(block, lines)] = ["", *make(), ""] if name.endswith(".md") else make()
        texts[PROJECT / name] = "\n".join(lines)
    return texts


if __name__ == "__main__":
    for path, text in regenerated().items():
        path.write_text(text, encoding="utf-8")
