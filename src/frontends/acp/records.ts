import * as v from "valibot";
import { operation } from "../../agent/operation.ts";
import { commandOf, type Project } from "../../agent/project.ts";
import { NotFound } from "../../core/errors.ts";
import type { SessionRow } from "../../store/log.ts";

export async function storedSessions(project: Project): Promise<SessionRow[]> {
  return (await project.invoke(commandOf(project, "session list"), { limit: Number.MAX_SAFE_INTEGER })) as SessionRow[];
}

export async function storedSession(project: Project, id: string): Promise<SessionRow | undefined> {
  return (await storedSessions(project)).find((row) => row.id === id);
}

/** Quicker than `storedSession`, for a session of this project. */
export function entryOf(project: Project, id: string): Promise<SessionRow | undefined> {
  return project.invoke(project.control.describe, { id }).catch((error) => {
    if (error instanceof NotFound) return undefined;
    throw error;
  });
}

const storing = operation({
  summary: "Store a session that has had no prompt yet",
  input: v.object({}),
  names: {},
  run: (_, call) => call.withLease(async () => {}),
  render: () => "",
});

export function store(project: Project, session: string): Promise<void> {
  return project.invoke(storing, {}, { session });
}
