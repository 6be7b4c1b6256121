// The steps that bring a stored database up to the present format.
import type { Database } from "bun:sqlite";

export type Migration = string | ((database: Database) => void);

/** Step N takes a database from format N to N + 1. A released step is never edited. */
export const MIGRATIONS: Migration[] = [
  `
  CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    folder TEXT NOT NULL,
    title TEXT,
    -- A branch holds its own copy of the events up to parent_seq, so it outlives its parent.
    parent_id TEXT,
    parent_seq INTEGER,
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
    -- Set for a file's snapshot, which expires. Null for what lasts as long as the session.
    snapshot_at INTEGER,
    -- The session's last event before it first held this, which tells a branch whether it needs it.
    after_seq INTEGER NOT NULL,
    PRIMARY KEY (session_id, hash)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX session_blobs_by_hash ON session_blobs (hash);

  -- Only a cache: the state of a view as of an event, which one build of bmo can go on from.
  CREATE TABLE folds (
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    view TEXT NOT NULL,
    build TEXT NOT NULL,
    seq INTEGER NOT NULL,
    state BLOB NOT NULL,
    PRIMARY KEY (session_id, view)
  ) STRICT;

  CREATE TABLE project_grants (
    root TEXT NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (root, data)
  ) STRICT, WITHOUT ROWID;
  `,
  `
  -- Null for the user's own. Else the session whose child it is, or the protocol whose tool calls it records.
  ALTER TABLE sessions ADD COLUMN opened_by TEXT;
  CREATE INDEX sessions_by_opener ON sessions (opened_by) WHERE opened_by IS NOT NULL;

  CREATE INDEX runs ON events (run_id) WHERE type = 'run.started';
  CREATE INDEX run_bounds ON events (session_id, seq) WHERE type IN ('run.started', 'run.ended');
  `,
  `
  -- Higher for the session that ran later. A clock can be set back, so last_run_at is only for people to read.
  ALTER TABLE sessions ADD COLUMN recency INTEGER NOT NULL DEFAULT 0;
  UPDATE sessions SET recency = last_run_at;
  DROP INDEX sessions_by_folder;
  CREATE INDEX sessions_by_folder ON sessions (folder, recency);
  CREATE INDEX sessions_by_recency ON sessions (recency);
  `,
  addEventDetails,
];

/** These are the tools of 0.1.0 that have a kind. */
const TOOLS_BY_KIND = {
  read: "view job_output",
  search: `search semantic_search memory_search tool_help lsp_diagnostics lsp_definition lsp_references lsp_symbols
    lsp_restart`,
  edit: "edit multiedit write apply_patch lsp_rename",
  execute: "bash",
  kill: "job_kill",
  fetch: "web_fetch web_search agentic_fetch sourcegraph",
  think: "todos set_plan_artifact",
  ask: "ask_question",
};

/** The one-line reasons of 0.1.0 end in these words. */
const CODES_BY_RULE = {
  "write in the workspace": "workspace_write",
  "network access": "network",
  "not known to be read-only": "command",
};

/** This is as much of an event of 0.1.0 as the step below reads and writes. */
interface OldEvent {
  callId?: string;
  tool?: string;
  error?: string;
  isError?: boolean;
  content?: { text?: string }[];
  decisions?: { allowed: boolean; rule: string }[];
  details?: object;
}

/**
 * Gives the events of 0.1.0, which said some things only in words, the fields that code now reads. It only adds
 * fields, and can be run again.
 */
export function addEventDetails(database: Database): void {
  const kinds = new Map(
    Object.entries(TOOLS_BY_KIND).flatMap(([kind, tools]) => tools.split(/\s+/).map((tool) => [tool, kind])),
  );
  const commands = new Set<string>();

  function readResult({ content = [] }: OldEvent): string {
    const text = content[0]?.text ?? "";
    if (!text.startsWith("\0blob:")) return text;
    const [row] = database.query("SELECT bytes FROM blobs WHERE hash = ?").values(text.slice("\0blob:".length));
    return row ? Buffer.from(row[0] as Uint8Array).toString() : "";
  }

  function findAdditions(type: string, event: OldEvent, call: string): object | undefined {
    if (type === "run.ended")
      return event.error === "bmo was killed or crashed during this run." ? { isCutOff: true } : undefined;
    if (type === "call.started") {
      if (event.tool === "bash") commands.add(call);
      return kinds.has(event.tool ?? "") ? { kind: kinds.get(event.tool ?? "") } : undefined;
    }
    if (type === "permission.decided") {
      const isUnapproved = ({ rule }: { rule: string }): boolean => rule.startsWith("needs approval");
      if (!event.decisions?.some(isUnapproved)) return undefined;
      const findCode = (rule: string): string | undefined =>
        Object.entries(CODES_BY_RULE).find(([words]) => rule.endsWith(words))?.[1];
      return {
        decisions: event.decisions.map((each) =>
          isUnapproved(each) ? { code: findCode(each.rule), ...each, needsApproval: true } : each,
        ),
      };
    }
    const isCommand = commands.delete(call);
    if (event.details || !(isCommand || event.isError)) return undefined;
    const text = readResult(event);
    // A command may print such a line itself, so the last one is bmo's.
    const [, status, exitCode] = (isCommand && [...text.matchAll(/^\[(Exit code (\d+)\..*)\]$/gm)].at(-1)) || [];
    if (status) return { details: { exitCode: Number(exitCode), status } };
    return event.isError && text.startsWith("Refused:") ? { details: { isRefusal: true } } : undefined;
  }

  // A row that is not JSON is left for `bmo session recover`, and does not keep the other sessions from opening.
  using rows = database.prepare<{ id: number; session_id: string; type: string; data: string }, []>(
    `SELECT rowid AS id, session_id, type, data FROM events
      WHERE type IN ('call.started', 'call.finished', 'permission.decided', 'run.ended') AND json_valid(data) ORDER BY rowid`,
  );
  for (const { id, session_id, type, data } of rows.iterate()) {
    const event: OldEvent = JSON.parse(data);
    const additions = findAdditions(type, event, `${session_id} ${event.callId}`);
    if (!additions) continue;
    database.query("UPDATE events SET data = ? WHERE rowid = ?").run(JSON.stringify({ ...event, ...additions }), id);
  }
}
