"""The rule for replacing files. docs/command-line.md states it for users.

- The file that the user named is replaced, unless it is an input or belongs to one, holds someone's work, or is of
  another kind behind the same ending.
- A file that nobody named is replaced only if Avaport wrote it, it has not changed since, and no input needs it.
- `force` lifts both.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

from ...core import drafts, files, paths
from ...core.errors import AvaportError
from ...core.report import Report
from ...formats.mp4.kinds import Kind, kind_of
from .records import Records

_WORK_ENDING = ".blend"


@dataclass(frozen=True)
class Destination:
    """Where a job's main result goes, and what the user has allowed there."""

    path: Path
    kind: Kind | None = None
    """What is written, where the ending does not tell."""
    inputs: tuple[Path, ...] = ()
    """Those that are known beforehand. The job's report gathers the others."""
    belongings: Callable[[Path], Iterable[Path]] = lambda _input: ()
    """The other files that an input is made of."""
    force: bool = False
    is_confirmed: bool = False
    """The user has been asked about `path`, as in Blender's file browser. That says nothing of other files."""
    holds_work: bool = False
    """People edit what is written there, as they do any .blend."""
    home: Path | None = None
    """The folder that the user named, if Avaport chose the name of `path` below it."""

    def check(self, *companions: Path) -> None:
        """Refuse before the work, not after it."""
        guard = _Guard(self, self.inputs)
        for path in (self.path, *companions):
            guard.check(path)

    def check_merged(self, sidecar: Path) -> None:
        _Guard(self, self.inputs).check_merged(sidecar)

    def is_free(self, *companions: Path) -> bool:
        guard = _Guard(self, self.inputs)
        return not any(map(guard.objection_to, (self.path, *companions)))

    @contextmanager
    def writing(self, report: Report) -> Iterator["Outputs"]:
        """All files are written at the end, or none is. The report gets their sizes, with the main one first."""
        with drafts.writing(self.path.parent) as unplaced:
            outputs = Outputs(_Guard(self, (*self.inputs, *report.inputs)), unplaced)
            yield outputs
        for path in sorted(outputs.sizes, key=lambda path: path != self.path):
            report.files[paths.plain_text(str(path))] = outputs.sizes[path]


class _Guard:
    """The rule, for one destination and one job's inputs."""

    def __init__(self, destination: Destination, inputs: Iterable[Path]) -> None:
        self.destination = destination
        self.records = Records(destination.home or destination.path.parent)
        self._inputs = list(dict.fromkeys(inputs))

    def is_named(self, path: Path) -> bool:
        return path == self.destination.path and not self.destination.home

    def check(self, path: Path) -> None:
        paths.check_name(path)
        drafts.check_is_plain_file(path)
        self._refuse(path, self.objection_to(path))

    def check_merged(self, path: Path) -> None:
        drafts.check_is_plain_file(path)
        self._refuse(path, self.use_as_input(path))

    def _refuse(self, path: Path, objection: str | None) -> None:
        if objection and not self.destination.force:
            raise AvaportError(f'"{path}" {objection}; choose another name, or replace it with --force.')

    def objection_to(self, path: Path) -> str | None:
        """Why a file must stay, as the words that follow its name."""
        if not path.exists():
            return None
        if use := self.use_as_input(path):
            return use
        if not self.is_named(path):
            return (
                None if self.records.vouch_for(path) else "is not Avaport's, or has been changed since it was written"
            )
        if self.destination.is_confirmed:
            return None
        endings = {path.suffix.lower(), path.resolve().suffix.lower()} if path.is_symlink() else {path.suffix.lower()}
        if self.destination.holds_work or _WORK_ENDING in endings:
            return "exists, and may hold your work"
        kind = kind_of(path) if ".mp4" in endings else None
        return f"is {kind.value}" if kind not in {None, self.destination.kind} else None

    def use_as_input(self, path: Path) -> str | None:
        if not path.exists():
            return None
        if any(paths.are_same(path, each) for each in self._inputs):
            return "is an input"
        owners = (owner for part, owner in self._owners.items() if paths.are_same(path, part))
        return next((f'is an input, since "{owner.name}" refers to it' for owner in owners), None)

    @cached_property
    def _owners(self) -> dict[Path, Path]:
        """Finding these reads the inputs again, so it waits until some file is in the way."""
        return {part: each for each in self._inputs for part in self.destination.belongings(each)}


class Outputs:
    """The files of one job, until they are all put in place."""

    def __init__(self, guard: _Guard, unplaced: drafts.Drafts) -> None:
        self._guard = guard
        self._drafts = unplaced
        self.sizes: dict[Path, int] = {}

    def write(self, path: Path, data: bytes) -> None:
        """The main file, or one whose name follows from it. A file that holds these very bytes is left as it is."""
        path = paths.usable(path)
        self.sizes[path] = len(data)
        if _holds(path, data) and self._guard.objection_to(path):
            return
        self._guard.check(path)
        if not self._guard.is_named(path):
            self._guard.records.add(path, files.fingerprint_of(data), self._drafts)
        self._drafts.write(path, data)

    def write_where_free(self, wanted: Path, data: bytes) -> Path:
        """For a file that can have any name: `wanted`, or else that with a number. Not even force replaces another."""
        numbered = (wanted.with_stem(f"{wanted.stem}_{number}") for number in count(2))
        path = paths.usable(wanted)
        while path in self.sizes or (self._guard.objection_to(path) and not _holds(path, data)):
            path = paths.usable(next(numbered))
        self.write(path, data)
        return path

    def write_merged(self, path: Path, data: bytes) -> None:
        """For a sidecar. `data` has all that people have added to the one before."""
        path = paths.usable(path)
        self._guard.check_merged(path)
        self.sizes[path] = len(data)
        self._drafts.write(path, data)


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and files.fingerprint(path) == files.fingerprint_of(data)
