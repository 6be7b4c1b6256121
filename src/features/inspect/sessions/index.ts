// The `bmo session` commands that resume, branch, rename, erase and recover sessions.
import { rmSync } from "node:fs";
import * as v from "valibot";
import {
  type AgentRuntime,
  type Call,
  confirmChange,
  defineFeature,
  type Feature,
  findSession,
  operation,
  type UnresolvedWrite,
  withLease,
  yesFlag,
} from "../../../agent/index.ts";
import { count, nonEmptyText } from "../../../config/fields.ts";
import { EXIT, UsageProblem } from "../../../core/errors.ts";
import { plural } from "../../../core/format.ts";
import type { StoredSession } from "../../../store/session.ts";
import { createBrowsingOperations, listRecentSessions, requireSessionRow } from "./browse.ts";

interface Health {
  session_id: string;
  repaired: string[];
  unresolved: UnresolvedWrite[];
  reconciled: boolean;
}

export const sessionsFeature = defineFeature({
  name: "sessions",
  scope: "project",
  help: { session: ["Work", 30] },
  create,
});

function create(agent: AgentRuntime): Feature {
  const { reconciler } = agent.service("tickets");
  const { eraseSnapshots } = agent.service("undo");
  const { log, features } = agent;
  const getSession = (call: Call, id?: string): StoredSession => findSession(agent, id ?? call.session.id);

  function checkHealth(call: Call, session: StoredSession, reconcile: boolean): Promise<Health> {
    return withLease(session, features, async (repairs) => {
      const repaired = repairs.map(({ text }) => text);
      const unresolved = await reconciler.unresolved(session);
      const reconciled = reconcile && unresolved.length > 0;
      if (reconciled) {
        await confirmChange(call, unresolved.map((each) => each.diff).join("\n"), "Keep the files as they are now?");
        reconciler.reconcile(session);
      }
      return { session_id: session.id, repaired, unresolved, reconciled };
    });
  }

  const health = {
    render: renderHealth,
    exitCode: ({ unresolved, reconciled }: Health) =>
      unresolved.length > 0 && !reconciled ? EXIT.stopped : EXIT.completed,
  };

  const resume = operation({
    ...health,
    summary: "Go on with an earlier session, after checking its health",
    input: v.object({
      id: v.optional(nonEmptyText),
      reconcile: v.optional(
        v.pipe(v.boolean(), v.description("Show and accept what an interrupted write left")),
        false,
      ),
    }),
    names: { cli: "session resume [id]", slash: "session [id]" },
    onSession: true,
    opensRepl: true,
    run: ({ id, reconcile }, call) => checkHealth(call, getSession(call, id), reconcile),
    choices: async (call) => listRecentSessions(agent, call.sessionName),
    movesTo: (checked) => checked.session_id,
  });

  const reconcile = operation({
    ...health,
    summary: "Show and accept what an interrupted write left",
    input: v.object({}),
    names: { slash: "reconcile" },
    run: (_, call) => checkHealth(call, getSession(call), true),
  });

  const branch = operation({
    summary: "Go on in a copy of the session, whole or up to the end of a turn",
    input: v.object({ turn: v.optional(v.pipe(count, v.description("Keep this many prompts and their answers"))) }),
    names: { cli: "session branch", slash: "branch [turn]" },
    onSession: true,
    run: ({ turn }, call) => {
      const session = getSession(call);
      requireSessionRow(log, session);
      return withLease(session, features, async () => ({
        session_id: log.branch(session, turn ? findEndOfTurn(session, turn) : session.lastSeq).id,
        parent_id: session.id,
      }));
    },
    render: ({ session_id, parent_id }) => `${session_id} is a branch of ${parent_id}. The files are as they were.`,
    movesTo: (branched) => branched.session_id,
  });

  const rename = operation({
    summary: "Give a session a title",
    input: v.object({ title: v.pipe(nonEmptyText, v.maxLength(200)) }),
    names: { cli: "session rename <title>", slash: "session rename <title>" },
    id: "renameSession",
    onSession: true,
    run: ({ title }, { session }) => {
      log.rename(session.id, title.replace(/\s+/g, " "));
      return requireSessionRow(log, session);
    },
    render: ({ id, title }) => `${id} is now "${title}".`,
  });

  const remove = operation({
    summary: "Erase a session, with its sub-agents, typed prompts and undo snapshots. Its branches stay",
    input: v.object({ id: v.optional(nonEmptyText), yes: yesFlag }),
    names: { cli: "session delete [id]" },
    id: "deleteSession",
    onSession: true,
    run: async ({ id, yes }, call) => {
      const session = findSession(agent, id ?? call.sessionName, "anywhere");
      const risk = id || call.sessionName ? undefined : "no session was named";
      if (!yes)
        await confirmChange(
          call,
          `  erase ${session.id}: ${requireSessionRow(log, session).title}`,
          "Erase it for good?",
          risk,
        );
      const { eraseTypedLines, listPossibleRoots } = await import("./erase.ts");
      const release = session.hold();
      try {
        eraseTypedLines(agent, session);
        for (const erased of log.delete(session.id))
          rmSync(agent.spillFolder(erased), { recursive: true, force: true });
      } finally {
        release();
      }
      for (const root of listPossibleRoots(session.folder, agent.dirs.home)) await eraseSnapshots(root);
      return { deleted: session.id };
    },
    render: ({ deleted }) => `Erased ${deleted}.`,
  });

  const recover = operation({
    summary: "Keep a damaged database aside, and copy what can be read into a new one",
    input: v.object({}),
    names: { cli: "session recover" },
    run: async () => (await import("../../../store/salvage.ts")).salvage(log.file),
    render: ({ kept_as, sessions, events }) =>
      kept_as
        ? `Recovered ${plural(sessions, "session")} with ${plural(events, "event")}. The damaged file is kept as ${kept_as}.`
        : "The database is not damaged, so nothing was changed.",
  });

  return { operations: [...createBrowsingOperations(agent), resume, reconcile, branch, rename, remove, recover] };
}

function findEndOfTurn(session: StoredSession, turn: number): number {
  let turns = 0;
  for (const event of session.read(["user.prompted", "run.ended"])) {
    if (event.type === "user.prompted" && !event.data.queued) turns++;
    if (event.type === "run.ended" && turns === turn) return event.seq;
  }
  throw new UsageProblem(`The session has only ${plural(turns, "turn")}. Name one of those.`);
}

function renderHealth({ session_id, repaired, unresolved, reconciled }: Health): string {
  const lines = [...repaired, ...unresolved.map((each) => each.diff.trimEnd())];
  if (reconciled) lines.push("Reconciled: the files stay as they are, and the session can change files again.");
  return lines.join("\n") || `${session_id} is healthy.`;
}
