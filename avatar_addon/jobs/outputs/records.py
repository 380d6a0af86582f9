"""Which of the files that nobody named are Avaport's own, and still as it wrote them.

The records lie in a hidden folder among the results, so that they hold for every user and machine, and move with the
files. Each file has its own, so that jobs which run at once never share one. A lost record costs nothing but a refusal.
"""

from pathlib import Path

from ...core import files, paths
from ...core.drafts import Drafts

FOLDER_NAME = ".avaport_written"
_NAME_DIGITS = 24
_EARLIER_KEPT = 3


class Records:
    def __init__(self, home: Path) -> None:
        """For the files in `home`, and in the folders below it."""
        self._home = home
        self._added: dict[Path, list[str]] = {}

    def vouch_for(self, path: Path) -> bool:
        """Whether Avaport wrote this file, and it has not changed since."""
        return self.knows(path) and files.fingerprint(path) in self._fingerprints(path)

    def knows(self, path: Path) -> bool:
        """Whether Avaport has ever written a file of this name."""
        return self._record_of(path).is_file()

    def add(self, path: Path, fingerprint: str, drafts: Drafts) -> None:
        """A few earlier ones stay, in case the job is killed before the file follows its record."""
        record = self._record_of(path)
        earlier = self._added.setdefault(record, self._fingerprints(path)[:_EARLIER_KEPT])
        earlier.insert(0, fingerprint)
        drafts.write(record, "".join(f"{line}\n" for line in dict.fromkeys(earlier)).encode(), again=True)

    def _fingerprints(self, path: Path) -> list[str]:
        """The latest first."""
        return self._record_of(path).read_text("ascii", "replace").split() if self.knows(path) else []

    def _record_of(self, path: Path) -> Path:
        name = paths.unlimited(path).relative_to(paths.unlimited(self._home)).as_posix()
        name = paths.folded(name)  # where case does tell two files apart, so do their fingerprints
        key = files.fingerprint_of(name.encode(errors="surrogateescape"))[:_NAME_DIGITS]
        return paths.usable(self._home / FOLDER_NAME / key)
