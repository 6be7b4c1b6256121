// The operations on edit capsules: `undo`, `redo` and `diff` for the user, and listing and rollback for the model.
import * as v from "valibot";
import { type Call, type Operation, operation, type PreparedCall, yesFlag } from "../../../agent/index.ts";
import { flag, nonEmptyText } from "../../../config/fields.ts";
import type { Effect } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import { isAboutContent } from "../../../core/file-state.ts";
import { diffFileChange } from "../../../workspace/nodes.ts";
import { createChangeSet, type EditCapsule, findCurrentCapsule, hasWork, isApplied, listCapsules } from "./capsules.ts";
import { HEAD_MOVED, hasHeadMoved } from "./git-state.ts";
import { getRestoreExitCode, getRevertExitCode, renderRestore, renderRevert, toRestoreReport } from "./report.ts";
import { applyRestore, invertChanges, planRestore, type RestorePlan } from "./restore.ts";
import {
  type Direction,
  locateAll,
  planRevert,
  relocate,
  revertLatest,
  selectPaths,
  type UndoContext,
} from "./revert.ts";

const MAX_PATHS = 1000;
const Paths = v.optional(v.pipe(v.array(nonEmptyText), v.maxLength(MAX_PATHS)));

const RedoInput = v.object({
  yes: yesFlag,
  skip: flag("Pass over a prompt whose files have all been changed since, or are in use"),
});

const UndoInput = v.object({
  paths: Paths,
  ...RedoInput.entries,
  disputed: flag("Also take back what may be another session's work, or your own"),
});

interface RollbackResult {
  text: string;
  exitCode: number;
}

export function createCapsuleOperations(context: UndoContext): Operation[] {
  const { workspace } = context;
  const createRevertOperation = (direction: Direction, name: string, summary: string): Operation =>
    operation({
      summary,
      input: direction === "undo" ? UndoInput : RedoInput,
      names: { cli: name, slash: name },
      onSession: true,
      stopsInOrder: true,
      run: (input, call) => revertLatest(context, direction, call, input),
      render: renderRevert,
      exitCode: getRevertExitCode,
    });

  function listOtherChanges(capsule: EditCapsule): Record<"uncovered" | "moved" | "disputed", string[]> {
    const { unsaved, moved, disputed } = capsule;
    const renamed = [...moved.values()].filter(({ isCache }) => !isCache);
    return {
      uncovered: [...unsaved.keys()].map(workspace.show),
      moved: renamed.map(({ path, target }) => `${workspace.show(path)} to ${workspace.show(target)}`),
      disputed: [...disputed.keys()].map(workspace.show),
    };
  }

  const diff = operation({
    summary: "Show what the last prompt changed in the files",
    input: v.object({ all: flag("Every prompt's changes") }),
    names: { cli: "session diff", slash: "diff" },
    onSession: true,
    run: ({ all }, { session }) => {
      const applied = listCapsules(session).filter(isApplied);
      return (all ? applied : applied.slice(-1)).map((capsule) => {
        const changes = [...capsule.changes.values()].filter(isAboutContent);
        const diff = changes.map((change) => diffFileChange(workspace, session, change)).join("");
        return { id: capsule.id, title: capsule.title, diff, ...listOtherChanges(capsule) };
      });
    },
    render: (shown) =>
      shown
        .map(({ title, diff, uncovered, moved, disputed }) =>
          [
            `# ${title}\n${diff}`,
            ...moved.map((names) => `# moved: ${names}\n`),
            ...uncovered.map((name) => `# also changed: ${name}\n`),
            ...disputed.map((name) => `# changed by this session or by someone else: ${name}\n`),
          ].join(""),
        )
        .join("\n")
        .trimEnd() || "This session has changed no file.",
  });

  const list = operation({
    summary: "List the edit capsules of this session: the files that each prompt changed, for undo.",
    input: v.object({}),
    names: { tool: "list_edit_capsules" },
    readOnly: true,
    run: (_, { session }) =>
      listCapsules(session).map((capsule) => ({
        id: capsule.id,
        prompt: capsule.title,
        status: isApplied(capsule) ? "applied" : "undone",
        files: [...capsule.changes.values()].filter(isAboutContent).map((change) => workspace.show(change.path)),
        ...listOtherChanges(capsule),
      })),
    render: (rows) => JSON.stringify({ capsules: rows }),
  });

  const rollback = operation({
    summary:
      "Undo file changes, a command's too. paths: only these files or folders, as they were before the " +
      "last command that changed them. id: an edit capsule, by default the latest prompt's. The user's later changes are kept.",
    input: v.object({ paths: Paths, id: v.optional(v.string()) }),
    names: { tool: "capsule_rollback" },
    listing: "indexed",
    changesWork: true,
    subject: ({ paths = [], id = "" }) => [id, ...paths].join(" ").trim(),
    async prepare({ id, paths: names = [] }, call) {
      const paths = names.length > 0 ? await locateAll(workspace, names) : undefined;
      const ofThisPrompt = paths && id === undefined ? await planPathRollback(context, call, paths) : undefined;
      return ofThisPrompt ?? planRollback(context, call, id, paths);
    },
    render: ({ text }) => text,
    exitCode: ({ exitCode }) => exitCode,
  });

  const undoSummary = "Take back the file changes of the last prompt that made any, or only some paths";
  const undo = createRevertOperation("undo", "undo [...paths]", undoSummary);
  const redo = createRevertOperation("redo", "redo", "Make again the changes that were last undone");
  return [undo, redo, diff, list, rollback];
}

function listWrites({ steps, moves, caches }: RestorePlan): Effect[] {
  const paths = [...steps.map(({ path }) => path), ...moves.flatMap(({ path, target }) => [path, target]), ...caches];
  return paths.map((path) => ({ kind: "write", path }));
}

async function planRollback(
  context: UndoContext,
  call: Call,
  id?: string,
  paths?: Set<string>,
): Promise<PreparedCall<RollbackResult>> {
  const { workspace, agent } = context;
  const { session } = call;
  const candidates = listCapsules(session).filter((each) => isApplied(each) && (id === undefined || each.id === id));
  const found = candidates.findLast(
    (each) => !paths || hasWork(selectPaths(relocate(workspace, session, each), paths)),
  );
  if (!found)
    throw new Problem(`There is no such ${paths ? "change" : "capsule"} to roll back. See list_edit_capsules.`);
  const capsule = relocate(workspace, session, found);
  const { plan, apply } = await planRevert(context, call, capsule, { direction: "undo", paths });
  const effects = listWrites(plan);
  if (await hasHeadMoved(agent.git, session, capsule)) {
    effects.push({ kind: "consent", text: `undo, though ${HEAD_MOVED}`, insists: true });
  }
  async function run(): Promise<RollbackResult> {
    const report = await apply();
    return { text: renderRevert({ ...report, by_command: false }), exitCode: getRevertExitCode(report) };
  }
  return { effects, run };
}

/**
 * Takes these paths of the present prompt back, which is one more change of that prompt. What a command deleted or
 * replaced returns with the prompt's earlier work on it. Returns undefined unless the prompt changed every path.
 */
async function planPathRollback(
  context: UndoContext,
  call: Call,
  paths: Set<string>,
): Promise<PreparedCall<RollbackResult> | undefined> {
  const { session, signal } = call;
  const capsule = findCurrentCapsule(session);
  if (!capsule || capsule.isUndone) return undefined;
  const lastCommands = { ...createChangeSet(), changes: capsule.destroyed };
  const sets = [...paths].map((path) =>
    [lastCommands, capsule]
      .map((set) => selectPaths(set, new Set([path])))
      .find((set) => set.changes.size + set.moved.size > 0),
  );
  if (sets.includes(undefined)) return undefined;
  const changes = new Map(sets.flatMap((set) => [...(set?.changes ?? [])]));
  const moved = new Map(sets.flatMap((set) => [...(set?.moved ?? [])]));
  const restoring = { ...context, session, signal, reverts: false };
  const plan = await planRestore(restoring, invertChanges({ changes, moved }));
  const byCommand = [...changes.keys()].filter((path) => capsule.destroyed.has(path)).length;
  const moment =
    byCommand === 0 ? "this prompt" : byCommand === changes.size ? "the command" : "the command or the edits";
  async function run(): Promise<RollbackResult> {
    const report = toRestoreReport(context.workspace, await applyRestore(restoring, plan));
    return { text: `Back as it was before ${moment}:\n${renderRestore(report)}`, exitCode: getRestoreExitCode(report) };
  }
  return { effects: listWrites(plan), run };
}
