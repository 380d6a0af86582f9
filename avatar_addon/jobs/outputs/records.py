"""Which of the files that nobody named are Avaport's own, and still as it wrote them.

The records lie in a hidden folder among the results, so that they hold for every user and machine, and move with the
files. Each file has its own, so that jobs which run at once never share one. A lost record costs nothing but a refusal.
"""

from pathlib import Path

from ...core import files, paths
from ...core.drafts import Drafts

FOLDER_NAME = ".avaport_written"
_NAME_DIGITS = 24


class Records:
    def __init__(self, home: Path) -> None:
        """For the files in `home`, and in the folders below it."""
        self._home = home

    def vouch_for(self, path: Path) -> bool:
        """Whether Avaport wrote this file, and it has not changed since."""
        if not self.knows(path):
            return False
        return files.fingerprint(path) in self._record_of(path).read_text("ascii", "replace").split()

    def knows(self, path: Path) -> bool:
        """Whether Avaport has ever written a file of this name."""
        return self._record_of(path).is_file()

    def add(self, path: Path, fingerprint: str, drafts: Drafts) -> None:
        """What the file holds now stays on record if it is ours, in case the job is killed between the two."""
        earlier = files.fingerprint(path) if self.vouch_for(path) else None
        lines = dict.fromkeys(filter(None, [fingerprint, earlier]))
        drafts.write(self._record_of(path), "".join(f"{line}\n" for line in lines).encode())

    def _record_of(self, path: Path) -> Path:
        name = paths.unlimited(path).relative_to(paths.unlimited(self._home)).as_posix()
        key = files.fingerprint_of(name.encode(errors="surrogateescape"))[:_NAME_DIGITS]
        return paths.usable(self._home / FOLDER_NAME / key)
