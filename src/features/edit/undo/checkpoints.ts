// A checkpoint names a point in a session. The user can take the files, the conversation or both back to it.
import { existsSync } from "node:fs";
import * as v from "valibot";
import {
  type Call,
  confirmChange,
  findSession,
  type Operation,
  operation,
  withLease,
  yesFlag,
} from "../../../agent/index.ts";
import { nonEmptyText, oneOf } from "../../../config/fields.ts";
import { EXIT, Problem, UsageProblem } from "../../../core/errors.ts";
import type { Session, View } from "../../../core/events.ts";
import { formatTime } from "../../../core/format.ts";
import { NEVER_ABORTED } from "../../../core/waiting.ts";
import type { Log } from "../../../store/log.ts";
import { addChanges, type ChangeSet, createChangeSet } from "./capsules.ts";
import { getRestoreExitCode, listSkipped, type RestoreReport, renderRestore, toRestoreReport } from "./report.ts";
import { applyRestore, countSteps, invertPrompt, planRestore } from "./restore.ts";
import type { UndoContext } from "./revert.ts";

declare module "../../../core/events.ts" {
  interface Events {
    "checkpoint.created": { name: string; head: string | null };
  }
}

interface Checkpoint {
  name: string;
  head: string | null;
  seq: number;
  time: number;
}

const checkpointView: View<Checkpoint[]> = {
  name: "checkpoints",
  initial: () => [],
  on: { "checkpoint.created": (all, data, { seq, time }) => all.push({ ...data, seq, time }) },
};

const RestoreInput = v.object({
  name: v.optional(nonEmptyText),
  what: v.optional(
    v.pipe(oneOf(["both", "conversation", "files"]), v.description("both, conversation or files")),
    "both",
  ),
  yes: yesFlag,
});

type RestoreInput = v.InferOutput<typeof RestoreInput>;

interface CheckpointResult {
  checkpoint: string;
  /** The user goes on in this session, which is a new branch if the conversation was restored. */
  session_id: string;
  branched: boolean;
  restored: RestoreReport | null;
}

export function createCheckpointOperations(context: UndoContext): Operation[] {
  const create = operation({
    summary: "Name this point in the session",
    input: v.object({ name: v.optional(v.pipe(nonEmptyText, v.maxLength(100))) }),
    names: { cli: "checkpoint create [name]", slash: "checkpoint [name]" },
    onSession: true,
    run: (input, call) =>
      call.withLease(async () => {
        const { session } = call;
        const names = session.fold(checkpointView).map((each) => each.name);
        const name = input.name ?? `checkpoint-${names.length + 1}`;
        if (names.includes(name)) throw new UsageProblem(`There is a checkpoint "${name}". Choose another name.`);
        session.append("checkpoint.created", { name, head: await context.agent.git.head() });
        return { name, session_id: session.id };
      }),
    render: ({ name }) => `Created the checkpoint "${name}".`,
  });

  const list = operation({
    summary: "List the session's checkpoints",
    input: v.object({}),
    names: { cli: "checkpoint list", slash: "checkpoint list" },
    onSession: true,
    run: (_, { session }) => session.fold(checkpointView).map(({ name, time }) => ({ name, time })),
    render: (rows) =>
      rows.map(({ name, time }) => `${formatTime(time)}  ${name}`).join("\n") ||
      "This session has no checkpoints. --session names another.",
  });

  const restore = operation({
    summary: "Go back to a checkpoint, by default the last. Nothing is lost",
    input: RestoreInput,
    names: { cli: "checkpoint restore [name]", slash: "checkpoint restore [name]" },
    onSession: true,
    run: (input, call) => restoreTo(context, input, call),
    render: ({ checkpoint, session_id, branched, restored }) =>
      [
        restored && `The files are back at "${checkpoint}", which undo can take back:\n${renderRestore(restored)}`,
        branched && `The conversation goes on from "${checkpoint}" in the branch ${session_id}.`,
      ]
        .filter(Boolean)
        .join("\n"),
    exitCode: ({ restored }) => (restored ? getRestoreExitCode(restored) : EXIT.completed),
    movesTo: (restored) => restored.session_id,
  });

  return [create, list, restore];
}

function findCheckpoint(session: Session, name: string | undefined): Checkpoint {
  const all = session.fold(checkpointView);
  const found = all.findLast((each) => name === undefined || each.name === name);
  if (found) return found;
  const known = all.length > 0 ? `Use one of: ${all.map((each) => each.name).join(", ")}.` : "Create one first.";
  throw new UsageProblem(`This session has no such checkpoint. ${known}`);
}

/** Branches share their files, so the work of them all counts, and an event that they have copies of counts once. */
function collectChangesAfter(log: Log, session: Session, seq: number): ChangeSet {
  const start = log.findPosition(session.id, seq) ?? 0;
  const events = log.family(session.id).flatMap((member) => [...member.read(["files.changed"], 0, true)]);
  const placed = events.map((event) => ({ event, position: log.findPosition(event.session_id, event.seq) ?? 0 }));
  const distinct = new Map(placed.map((each) => [`${each.event.run_id} ${each.event.seq}`, each]));
  const changes = createChangeSet();
  for (const { event, position } of [...distinct.values()].sort((a, b) => a.position - b.position)) {
    if (position > start) addChanges(changes, event.data);
  }
  return changes;
}

async function restoreTo(context: UndoContext, input: RestoreInput, call: Call): Promise<CheckpointResult> {
  const { workspace } = context;
  const { log, features, git } = context.agent;
  const session = findSession(context.agent, call.session.id);
  const { name, seq, head } = findCheckpoint(session, input.name);
  if (input.what !== "conversation" && !existsSync(session.folder)) {
    throw new Problem(
      `This session worked in ${session.folder}, which is gone. Give that folder its old name, or use undo.`,
    );
  }

  return withLease(session, features, async () => {
    const since = input.what === "conversation" ? createChangeSet() : collectChangesAfter(log, session, seq);
    const restoring = { ...context, session, signal: call.signal, reverts: false };
    const plan = await planRestore(restoring, invertPrompt(since));
    const left = [...plan.left, ...(await listSkipped(workspace, since, false))];
    const report = toRestoreReport(workspace, { ...plan, left });
    if (!input.yes && countSteps(plan) > 0) {
      const risk = head === (await git.head()) ? undefined : "git's HEAD has moved since that checkpoint";
      await confirmChange(call, renderRestore(report), `Go back to "${name}"?`, risk);
    }

    async function restoreFilesIn(target: Session): Promise<void> {
      target.append("capsule.noted", { title: `the return to "${name}"`, head: await git.head() });
      await applyRestore({ ...restoring, session: target, signal: NEVER_ABORTED }, plan);
    }

    if (input.what === "files") {
      await restoreFilesIn(session);
      const text = `The user put files back as they were earlier:\n${renderRestore(report)}`;
      session.append("note.added", { text });
      return { checkpoint: name, session_id: session.id, branched: false, restored: report };
    }
    const branch = log.branch(session, seq);
    await withLease(branch, features, async () => {
      if (input.what === "both") await restoreFilesIn(branch);
      else branch.append("note.added", { text: "Files may have changed since this point. View them before editing." });
    });
    return { checkpoint: name, session_id: branch.id, branched: true, restored: input.what === "both" ? report : null };
  });
}
