"""The library's folder: a database of items and messages, which is also the queue, and their files."""

import secrets
import shutil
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
    """
    ALTER TABLE entries ADD COLUMN due REAL NOT NULL DEFAULT 0;
    ALTER TABLE entries ADD COLUMN work REAL NOT NULL DEFAULT 0;
    ALTER TABLE entries ADD COLUMN expires REAL;
    ALTER TABLE entries ADD COLUMN request TEXT;
    ALTER TABLE entries ADD COLUMN delete_token TEXT NOT NULL DEFAULT '';
    UPDATE entries SET due = created;
    CREATE INDEX entries_by_expiry ON entries (expires);
    CREATE UNIQUE INDEX entries_by_request ON entries (request);
    """,
)
"""Each takes the database from the version of its place to the next. Add to them; never change one."""
ITEM_KINDS = ("avatar", "clip", "background")
KEEP_SECONDS = 30 * 24 * 60 * 60
"""A message expires so long after it was sent."""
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
    """Why it failed, or else its warnings, one on each line."""
    due: float = 0
    """The queue is in the order of these times."""
    work: float = 0
    """The estimated seconds of its job."""
    expires: float | None = None
    """None for items, and for the messages of version 1, which were promised to stay."""
    request: str | None = None
    """Tells a repeat of the request that added it."""
    delete_token: str = ""

    @property
    def is_expired(self) -> bool:
        return self.expires is not None and self.expires <= time.time()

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
            database.execute("PRAGMA secure_delete = ON")  # or the words of a deleted message would stay in the file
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

    def add(
        self,
        entry_id: str,
        kind: str,
        name: str,
        source: str,
        most_waiting: int,
        *,
        work: float = 0,
        delay: float = 0,
        request: str | None = None,
    ) -> bool:
        """False if the queue is full. It is due in `delay` seconds, but starts sooner if nothing else waits."""
        now = time.time()
        expires = now + KEEP_SECONDS if kind == "message" else None
        delete_token = secrets.token_urlsafe(_TOKEN_BYTES) if kind == "message" else ""
        query = (
            "INSERT INTO entries (id, kind, name, source, created, due, work, expires, request, delete_token) "
            "SELECT ?, ?, ?, ?, ?, ?, ?, ?, ?, ? "
            "WHERE (SELECT count(*) FROM entries WHERE state = 'queued') < ? RETURNING id"
        )
        values = (entry_id, kind, name, source, now, now + delay, work, expires, request, delete_token)
        return bool(self._run(query, *values, most_waiting))

    def added_by(self, request: str | None) -> Entry | None:
        return self._first_entry("SELECT * FROM entries WHERE request = ?", request) if request else None

    def get(self, entry_id: str) -> Entry | None:
        return self._first_entry("SELECT * FROM entries WHERE id = ?", entry_id)

    def items(self) -> list[Entry]:
        """All but the messages, oldest first."""
        rows = self._run("SELECT * FROM entries WHERE kind IN (?, ?, ?) ORDER BY created", *ITEM_KINDS)
        return [Entry(*row) for row in rows]

    def unfinished(self) -> list[Entry]:
        """Those that are under way, and then those that wait, in their order. Their sources are left out."""
        query = (
            "SELECT id, kind, name, '', created, state, attempts, note, due, work FROM entries "
            "WHERE state IN ('working', 'queued') ORDER BY state = 'queued', due, rowid"
        )
        return [Entry(*row) for row in self._run(query)]

    def rename(self, entry_id: str, name: str) -> None:
        self._run("UPDATE entries SET name = ? WHERE id = ?", name, entry_id)

    def remove(self, entry_id: str) -> bool:
        """False while it is being converted, or a message that waits needs it."""
        query = (
            "DELETE FROM entries WHERE id = ? AND state != 'working' AND NOT EXISTS "
            "(SELECT 1 FROM entries WHERE state IN ('queued', 'working') AND instr(source, ?)) RETURNING id"
        )
        return bool(self._run(query, entry_id, entry_id))

    def expire(self, entry_id: str) -> None:
        self._run("UPDATE entries SET expires = 0, request = NULL WHERE id = ?", entry_id)

    def remove_expired(self) -> None:
        """With their files. One that is under way is left until its worker has let go of it."""
        expired = self._run("SELECT id FROM entries WHERE expires <= ? AND state != 'working'", time.time())
        for (entry_id,) in expired:
            folder = self.folder_of(entry_id)
            shutil.rmtree(folder, ignore_errors=True)
            if not folder.exists():  # Windows keeps a video that is being sent, so that is tried again later
                self._run("DELETE FROM entries WHERE id = ?", entry_id)

    def claim(self) -> Entry | None:
        """Take the entry that is due first. It is one statement, so no two workers get the same."""
        query = (
            "UPDATE entries SET state = 'working', attempts = attempts + 1 WHERE id = "
            "(SELECT id FROM entries WHERE state = 'queued' AND (expires IS NULL OR expires > ?) "
            "ORDER BY due, rowid LIMIT 1) RETURNING *"
        )
        return self._first_entry(query, time.time())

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
