import * as v from "valibot";
import { count, nonEmptyText } from "../../config/fields.ts";
import { NotFound } from "../../core/errors.ts";
import { isWithin } from "../../core/paths.ts";
import type { SessionRow } from "../../store/log.ts";
import { type Operation, operation } from "../operation.ts";
import type { AgentRuntime } from "../runtime.ts";
import { findLiveRun, type LiveRun } from "../views/run-state.ts";

export interface SessionEntry extends SessionRow {
  /** The position of its latest event. */
  last_seq: number;
  run: LiveRun | null;
}

/** This project's stored sessions, for a front end that serves many at once. */
export interface Directory {
  create: Operation<{ title?: string }, SessionEntry>;
  sessions: Operation<{ limit: number; offset: number }, SessionEntry[]>;
  /** A session of another project is not found. */
  describe: Operation<{ id: string }, SessionEntry>;
}

export function directoryOf({ log, workspace }: AgentRuntime): Directory {
  function entryOf(id: string): SessionEntry {
    const row = log.describe(id.toLowerCase());
    const session = row && isWithin(workspace.root, row.folder) ? log.find(row.id) : undefined;
    if (!row || !session) throw new NotFound(`This project has no session ${id}. Check the id, or create a session.`);
    return { ...row, last_seq: session.lastSeq, run: findLiveRun(session) };
  }

  return {
    create: operation({
      summary: "Create a session. Without a title, it takes the first line of its first message",
      input: v.object({ title: v.optional(v.pipe(nonEmptyText, v.maxLength(200))) }),
      names: { http: "POST /v1/sessions" },
      run: ({ title }) => {
        const session = log.create(workspace.cwd);
        session.touch(title?.replace(/\s+/g, " "));
        return entryOf(session.id);
      },
      render: ({ id }) => id,
    }),
    sessions: operation({
      summary: "List this project's sessions, the latest first",
      input: v.object({
        limit: v.optional(v.pipe(count, v.maxValue(1000)), 200),
        offset: v.optional(v.pipe(v.number(), v.safeInteger(), v.minValue(0)), 0),
      }),
      names: { http: "GET /v1/sessions" },
      run: ({ limit, offset }) => log.within(workspace.root, limit, offset).map(({ id }) => entryOf(id)),
      render: (entries) => entries.map(({ id }) => id).join("\n"),
    }),
    describe: operation({
      summary: "Describe a session, and the run that it has going",
      input: v.object({ id: v.string() }),
      names: { http: "GET /v1/sessions/{id}" },
      run: ({ id }) => entryOf(id),
      render: ({ id }) => id,
    }),
  };
}
