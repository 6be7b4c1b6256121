/** Step N takes a database from format N to N + 1. A released step is never edited. */
export const MIGRATIONS: string[] = [
  `
  CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    folder TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    last_run_at INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX sessions_by_folder ON sessions (folder, last_run_at);

  CREATE TABLE events (
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    run_id TEXT,
    time INTEGER NOT NULL,
    type TEXT NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (session_id, seq)
  ) STRICT;

  CREATE TABLE blobs (
    hash TEXT PRIMARY KEY,
    bytes BLOB NOT NULL
  ) STRICT;

  CREATE TABLE session_blobs (
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    hash TEXT NOT NULL REFERENCES blobs,
    PRIMARY KEY (session_id, hash)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE project_grants (
    root TEXT NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (root, data)
  ) STRICT, WITHOUT ROWID;
  `,
];
