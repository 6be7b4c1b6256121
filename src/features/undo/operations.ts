import * as v from "valibot";
import { agree, yesFlag } from "../../agent/consent.ts";
import { type AgentParts, findSession } from "../../agent/equip.ts";
import { withLease } from "../../agent/lease.ts";
import type { Effect } from "../../core/effect.ts";
import { EXIT, Problem } from "../../core/errors.ts";
import type { Session } from "../../core/events.ts";
import { isAboutContent } from "../../core/file-state.ts";
import { bookkeeping, type Call, type Operation, operation } from "../../core/operation.ts";
import { plural } from "../../core/words.ts";
import type { StoredSession } from "../../store/session.ts";
import type { Git } from "../../workspace/git.ts";
import { type Commit, diffNodes, recall } from "../../workspace/nodes.ts";
import { type Capsule, capsules } from "./capsules.ts";
import {
  carryOut,
  inverse,
  planReversal,
  type Reversal,
  type ReversalReport,
  renderReversal,
  reportOn,
} from "./revert.ts";

/** How many of a folder's sessions `bmo undo` looks through when it is given none. */
const RECENT_SESSIONS = 20;

export interface UndoParts {
  agent: AgentParts;
  commit: Commit;
  git: Git;
}

type Direction = "undo" | "redo";

interface Turned extends ReversalReport {
  capsule: string;
  title: string;
  direction: Direction;
  unwatched: string[];
}

export function capsulesOf(session: Session): Capsule[] {
  const all = [...session.fold(capsules).byId.values()];
  return all.filter((capsule) => capsule.changes.size + capsule.uncovered.size > 0);
}

export function capsuleOperations(parts: UndoParts): Operation[] {
  const { workspace } = parts.agent;
  const turner = (direction: Direction, summary: string): Operation =>
    operation({
      summary,
      input: v.object({ yes: yesFlag }),
      names: { cli: direction, slash: direction },
      onSession: true,
      prepare: ({ yes }, call) => bookkeeping(() => turnLatest(parts, direction, call, yes ?? false)),
      render: renderTurned,
      exitCode: ({ conflicts }) => (conflicts.length > 0 ? EXIT.stopped : EXIT.completed),
    });

  const diff = operation({
    summary: "Show what the last prompt changed in the files",
    input: v.object({ all: v.optional(v.pipe(v.boolean(), v.description("Every prompt's changes"))) }),
    names: { cli: "session diff", slash: "diff" },
    onSession: true,
    prepare: ({ all }, { session }) =>
      bookkeeping(() => {
        const applied = capsulesOf(session).filter((capsule) => !capsule.isUndone);
        return (all ? applied : applied.slice(-1)).map(({ id, title, changes, uncovered }) => {
          const diffs = [...changes.values()].filter(isAboutContent).map(({ path, before, after }) => {
            const name = workspace.show(path);
            return diffNodes(name, recall(session, before, name), recall(session, after, name));
          });
          return { id, title, diff: diffs.join(""), uncovered: [...uncovered].map(workspace.show) };
        });
      }),
    render: (shown) =>
      shown
        .map(
          ({ title, diff, uncovered }) =>
            `# ${title}\n${diff}${uncovered.map((name) => `# also changed: ${name}\n`).join("")}`,
        )
        .join("\n")
        .trimEnd() || "This session has changed no file.",
  });

  const list = operation({
    summary: "List the edit capsules of this session: the files that each prompt changed, for undo.",
    input: v.object({}),
    names: { tool: "list_edit_capsules" },
    readOnly: true,
    prepare: (_, { session }) =>
      bookkeeping(() =>
        capsulesOf(session).map(({ id, title, isUndone, changes, uncovered }) => ({
          id,
          prompt: title,
          status: isUndone ? "undone" : "applied",
          files: [...changes.values()].filter(isAboutContent).map((change) => workspace.show(change.path)),
          uncovered: [...uncovered].map(workspace.show),
        })),
      ),
    render: (rows) => JSON.stringify({ capsules: rows }),
  });

  const rollback = operation({
    summary: "Undo the file changes of one edit capsule: by default the latest. The user's later changes are kept.",
    input: v.object({ id: v.optional(v.string()) }),
    names: { tool: "capsule_rollback" },
    async prepare({ id }, call) {
      const { session } = call;
      const capsule = capsulesOf(session).findLast((each) => !each.isUndone && (id === undefined || each.id === id));
      if (!capsule) throw new Problem("There is no such capsule to roll back. See list_edit_capsules.");
      const reversal = await planReversal(workspace, session, inverse(capsule));
      const effects: Effect[] = reversal.steps.map(({ path }) => ({ kind: "write", path }));
      if (await hasHeadMoved(parts, capsule))
        effects.push({ kind: "consent", text: `undo, though ${HEAD_MOVED}`, insists: true });
      return { effects, run: () => turn(parts, session, capsule, reversal, "undo") };
    },
    render: renderTurned,
  });

  return [
    turner("undo", "Take back the file changes of the last prompt that made any"),
    turner("redo", "Make again the changes that were last undone"),
    diff,
    list,
    rollback,
  ];
}

const HEAD_MOVED = "git's HEAD has moved since these changes were made";

async function hasHeadMoved({ git }: UndoParts, { heads }: Capsule): Promise<boolean> {
  return heads.length > 0 && !heads.includes(await git.head());
}

async function turnLatest(parts: UndoParts, direction: Direction, call: Call, yes: boolean): Promise<Turned> {
  const { log, workspace, features } = parts.agent;
  const first = findSession(parts.agent, call.session.id);
  // Taking the lease closes a crashed run, and with it the capsule of the command that it was running.
  await withLease(first, features, async () => {});
  const found = latestCapsule(call.sessionName ? [first] : log.recent(workspace.cwd, RECENT_SESSIONS), direction);
  if (!found) throw new Problem(`There is nothing to ${direction}.`);

  const { session, capsule } = found;
  return withLease(session, features, async () => {
    const wanted = direction === "undo" ? inverse(capsule) : [...capsule.changes.values()];
    const reversal = await planReversal(workspace, session, wanted);
    if (!yes && reversal.steps.length > 0) {
      const details = renderReversal(reportOn(workspace, reversal, capsule));
      const question = `${direction === "undo" ? "Undo" : "Redo"} "${capsule.title}"?`;
      await agree(call, details, question, (await hasHeadMoved(parts, capsule)) ? HEAD_MOVED : undefined);
    }
    const turned = await turn(parts, session, capsule, reversal, direction);
    session.append("note.added", {
      text: `The user did this, so view those files before relying on them.\n${renderTurned(turned)}`,
    });
    return turned;
  });
}

/** A branch has copies of its parent's capsules, and the copy that was turned last tells the truth. */
function latestCapsule(
  sessions: StoredSession[],
  direction: Direction,
): { session: StoredSession; capsule: Capsule } | undefined {
  const all = sessions.toReversed().flatMap((session) => capsulesOf(session).map((capsule) => ({ session, capsule })));
  const current = new Map(all.sort((a, b) => a.capsule.time - b.capsule.time).map((each) => [each.capsule.id, each]));
  const candidates = [...current.values()].filter(({ capsule }) => capsule.isUndone === (direction === "redo"));
  return candidates.sort((a, b) => a.capsule.time - b.capsule.time).at(-1);
}

async function turn(
  parts: UndoParts,
  session: Session,
  capsule: Capsule,
  reversal: Reversal,
  direction: Direction,
): Promise<Turned> {
  await carryOut(parts.commit, session, reversal.steps, true);
  session.append("capsule.turned", { id: capsule.id, isUndone: direction === "undo" });
  const { id, title, unwatched } = capsule;
  return { capsule: id, title, direction, unwatched, ...reportOn(parts.agent.workspace, reversal, capsule) };
}

function renderTurned(turned: Turned): string {
  const { direction, title, files, unwatched } = turned;
  const heading = `${direction === "undo" ? "Undid" : "Redid"} "${title}" (${plural(files.length, "change")}):`;
  const blind = unwatched.length > 0 ? [`What its commands did in ${unwatched.join(", ")} is not covered.`] : [];
  return [heading, renderReversal(turned), ...blind].join("\n");
}
