"""Rewrite what follows from the declarations of options and formats: the API's keywords, and the manual's tables."""

from collections.abc import Iterable
from pathlib import Path

from avatar_addon.core.option_kinds import Choice, Count, Names, Number
from avatar_addon.core.options import OPTIONS, Option
from avatar_addon.jobs.pipeline import registry

PROJECT = Path(__file__).resolve().parents[1]


def keywords() -> list[str]:
    return [f"    {name}: {option.kind.annotation} | None" for name, option in OPTIONS.items()]


def options_table() -> list[str]:
    rows = ["| Option | Meaning | Applies to |", "| --- | --- | --- |"]
    for option in OPTIONS.values():
        scopes = (
            ("From " if scope.is_of_input else "To ") + _code(registry.endings_with(scope)) + "."
            for scope in option.scopes
        )
        syntax = f"{option.flag} {option.kind.metavar}{'...' * isinstance(option.kind, Names)}".strip().replace(
            "|", "\\|"
        )
        rows.append(f"| `{syntax}` | {option.help}{_range_of(option)} | {' '.join(scopes) or 'All'} |")
    return rows


def _code(words: Iterable[str]) -> str:
    return " ".join(f"`{word}`" for word in words)


def _range_of(option: Option) -> str:
    match kind := option.kind:
        case Number():
            return f", from {kind.low:g} to {kind.high:g}"
        case Count(most=int(most)):
            return f", up to {most}"
        case Choice():
            return ": " + ", ".join(f"`{value}`" + " (default)" * (value == option.default) for value in kind.values)
    return ""


def formats_table() -> list[str]:
    rows = ["| Format | Read | Written | Use |", "| --- | --- | --- | --- |"]
    for each in registry.FORMATS:
        read, written = _code(each.endings), f"`{each.endings[0]}`" if each.write else ""
        rows.append(f"| {each.title} | {read} | {written} | {each.purpose} |")
    return rows


_BLOCKS = {
    "avatar_addon/core/options.py": {"keywords": keywords},
    "docs/command-line.md": {"formats": formats_table, "options": options_table},
}


def regenerated() -> dict[Path, str]:
    """Each file as it should be."""
    texts = {}
    for name, blocks in _BLOCKS.items():
        lines = (PROJECT / name).read_text(encoding="utf-8").split("\n")
        for block, make in blocks.items():
            first = 1 + next(row for row, line in enumerate(lines) if f"Begin generated {block}" in line)
            end = next(row for row in range(first, len(lines)) if "End generated" in lines[row])
            lines[first:end] = ["", *make(), ""] if name.endswith(".md") else make()
        texts[PROJECT / name] = "\n".join(lines)
    return texts


if __name__ == "__main__":
    for path, text in regenerated().items():
        path.write_text(text, encoding="utf-8")
