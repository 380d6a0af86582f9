"""The library's folder: a database of items and messages, which is also the queue, and their files."""

import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.errors import AvaportError

MIGRATIONS = (
    """
    CREATE TABLE entries (
        id TEXT PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, source TEXT NOT NULL, created REAL NOT NULL,
        state TEXT NOT NULL DEFAULT 'queued', attempts INTEGER NOT NULL DEFAULT 0, note TEXT NOT NULL DEFAULT ''
    );
    CREATE INDEX entries_by_state ON entries (state, created);
    CREATE INDEX entries_by_kind ON entries (kind, created);
    """,
)
"""Each takes the database from the version of its place to the next. Add to them; never change one."""
ITEM_KINDS = ("avatar", "clip", "background")
_MOST_ATTEMPTS = 3
_ID_BYTES = 16
"""An id is all that guards a message's link, so it must not be guessable."""
_TOKEN_BYTES = 24
_OWNER_ONLY = 0o600
_LOCK_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Entry:
    id: str
    kind: str
    """One of `ITEM_KINDS`, or "message"."""
    name: str
    source: str
    """An upload's ending, what a starter is made from, or a message's draft."""
    created: float
    state: str = "queued"
    """Then "working", and then "ready" or "failed"."""
    attempts: int = 0
    note: str = ""

    @property
    def is_upload(self) -> bool:
        return self.source.startswith(".")


def new_id() -> str:
    return secrets.token_hex(_ID_BYTES)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._migrate()
        except (OSError, sqlite3.DatabaseError) as error:
            raise AvaportError(f'"{folder}" cannot be used as a library ({error}); choose another folder.') from error

    def _migrate(self) -> None:
        with self._open() as database:
            database.execute("PRAGMA journal_mode = WAL")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > len(MIGRATIONS):
                raise AvaportError(f'"{self.folder}" was made by a newer Avaport; update this one.')
            for number, script in enumerate(MIGRATIONS[version:], version + 1):
                database.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """One transaction, on a connection of its own, since many threads call."""
        database = sqlite3.connect(self.folder / "library.sqlite", timeout=_LOCK_TIMEOUT_SECONDS)
        with closing(database), database:
            yield database

    def _run(self, query: str, *values: Any) -> list[Any]:
        with self._open() as database:
            return database.execute(query, values).fetchall()

    def _first_entry(self, query: str, *values: Any) -> Entry | None:
        rows = self._run(query, *values)
        return Entry(*rows[0]) if rows else None

    def token(self) -> str:
        """What lets its holder manage the library. It is made when it is first asked for."""
        path = self.folder / "token"
        path.touch(_OWNER_ONLY)
        if not path.read_text("utf-8").strip():
            path.write_text(secrets.token_urlsafe(_TOKEN_BYTES), "utf-8")
        return path.read_text("utf-8").strip()

    def folder_of(self, entry_id: str) -> Path:
        return self.folder / "entries" / entry_id

    def add(self, entry_id: str, kind: str, name: str, source: str, most_waiting: int) -> bool:
        """False if the queue is full."""
        query = (
            "INSERT INTO entries (id, kind, name, source, created) SELECT ?, ?, ?, ?, ? "
            "WHERE (SELECT count(*) FROM entries WHERE state = 'queued') < ? RETURNING id"
        )
        return bool(self._run(query, entry_id, kind, name, source, time.time(), most_waiting))

    def get(self, entry_id: str) -> Entry | None:
        return self._first_entry("SELECT * FROM entries WHERE id = ?", entry_id)

    def items(self) -> list[Entry]:
        """All but the messages, oldest first."""
        rows = self._run("SELECT * FROM entries WHERE kind IN (?, ?, ?) ORDER BY created", *ITEM_KINDS)
        return [Entry(*row) for row in rows]

    def ahead_of(self, entry: Entry) -> int:
        """How many have waited longer."""
        [(count,)] = self._run("SELECT count(*) FROM entries WHERE state = 'queued' AND created < ?", entry.created)
        return int(count)

    def rename(self, entry_id: str, name: str) -> None:
        self._run("UPDATE entries SET name = ? WHERE id = ?", name, entry_id)

    def remove(self, entry_id: str) -> bool:
        """False while it is being converted, or a message that waits needs it."""
        query = (
            "DELETE FROM entries WHERE id = ? AND state != 'working' AND NOT EXISTS "
            "(SELECT 1 FROM entries WHERE state IN ('queued', 'working') AND instr(source, ?)) RETURNING id"
        )
        return bool(self._run(query, entry_id, entry_id))

    def claim(self) -> Entry | None:
        """Take the entry that has waited longest. It is one statement, so no two workers get the same."""
        query = (
            "UPDATE entries SET state = 'working', attempts = attempts + 1 WHERE id = "
            "(SELECT id FROM entries WHERE state = 'queued' ORDER BY created LIMIT 1) RETURNING *"
        )
        return self._first_entry(query)

    def finish(self, entry_id: str, state: str, note: str = "") -> None:
        self._run("UPDATE entries SET state = ?, note = ? WHERE id = ?", state, note, entry_id)

    def recover(self) -> None:
        """What was under way when the service died is done again, unless it is what kills it."""
        note = "The service stopped each time that it worked on this."
        self._run(
            "UPDATE entries SET state = 'failed', note = ? WHERE state = 'working' AND attempts >= ?",
            note,
            _MOST_ATTEMPTS,
        )
        self._run("UPDATE entries SET state = 'queued' WHERE state = 'working'")
