CREATE TABLE entries (
    id TEXT PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, source TEXT NOT NULL, created REAL NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued', attempts INTEGER NOT NULL DEFAULT 0, note TEXT NOT NULL DEFAULT ''
);
CREATE INDEX entries_by_state ON entries (state, created);
CREATE INDEX entries_by_kind ON entries (kind, created);
INSERT INTO entries VALUES ('a1', 'clip', 'Nod', 'Yes', 1.0, 'ready', 1, '');
PRAGMA user_version = 1;
