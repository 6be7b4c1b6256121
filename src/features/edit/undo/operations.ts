import * as v from "valibot";
import { type Call, type Operation, operation, type PreparedCall, yesFlag } from "../../../agent/index.ts";
import { flag, nonEmptyText } from "../../../config/fields.ts";
import type { Effect } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import { isAboutContent } from "../../../core/file-state.ts";
import { diffOfChange } from "../../../workspace/nodes.ts";
import { type Capsule, capsuleOf, capsulesOf, emptyChangeSet, hasWork, isApplied } from "./capsules.ts";
import { HEAD_MOVED, hasHeadMoved } from "./git-state.ts";
import { inverseOf, planReversal, type Reversal } from "./plan.ts";
import { exitCodeOf, exitCodeOfTurn, renderReversal, renderTurned, reportOn } from "./report.ts";
import { carryOut } from "./restore.ts";
import { locateAll, partOf, relocated, requireAll } from "./selection.ts";
import { type Direction, planTurn, turn, turnLatest, type UndoParts } from "./turn.ts";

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

export function capsuleOperations(parts: UndoParts): Operation[] {
  const { workspace } = parts;
  const turner = (direction: Direction, name: string, summary: string): Operation =>
    operation({
      summary,
      input: direction === "undo" ? UndoInput : RedoInput,
      names: { cli: name, slash: name },
      onSession: true,
      stopsInOrder: true,
      run: (input, call) => turnLatest(parts, direction, call, input),
      render: renderTurned,
      exitCode: exitCodeOfTurn,
    });

  function othersIn({ unsaved, moved, disputed }: Capsule): Record<"uncovered" | "moved" | "disputed", string[]> {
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
      const applied = capsulesOf(session).filter(isApplied);
      return (all ? applied : applied.slice(-1)).map((capsule) => {
        const changes = [...capsule.changes.values()].filter(isAboutContent);
        const diff = changes.map((change) => diffOfChange(workspace, session, change)).join("");
        return { id: capsule.id, title: capsule.title, diff, ...othersIn(capsule) };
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
      capsulesOf(session).map((capsule) => ({
        id: capsule.id,
        prompt: capsule.title,
        status: isApplied(capsule) ? "applied" : "undone",
        files: [...capsule.changes.values()].filter(isAboutContent).map((change) => workspace.show(change.path)),
        ...othersIn(capsule),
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
      const rescue = paths && id === undefined ? await planRescue(parts, call, paths) : undefined;
      return rescue ?? planRollback(parts, call, id, paths);
    },
    render: ({ text }) => text,
    exitCode: ({ exitCode }) => exitCode,
  });

  return [
    turner(
      "undo",
      "undo [...paths]",
      "Take back the file changes of the last prompt that made any, or only some paths",
    ),
    turner("redo", "redo", "Make again the changes that were last undone"),
    diff,
    list,
    rollback,
  ];
}

interface RolledBack {
  text: string;
  exitCode: number;
}

function writesOf({ steps, moves, caches }: Reversal): Effect[] {
  const paths = [...steps.map(({ path }) => path), ...moves.flatMap(({ path, target }) => [path, target]), ...caches];
  return paths.map((path) => ({ kind: "write", path }));
}

async function planRollback(
  parts: UndoParts,
  call: Call,
  id?: string,
  paths?: Set<string>,
): Promise<PreparedCall<RolledBack>> {
  const { workspace, git } = parts;
  const { session } = call;
  const candidates = capsulesOf(session).filter((each) => isApplied(each) && (id === undefined || each.id === id));
  const found = candidates.findLast((each) => !paths || hasWork(partOf(relocated(workspace, session, each), paths)));
  if (!found)
    throw new Problem(`There is no such ${paths ? "change" : "capsule"} to roll back. See list_edit_capsules.`);
  const capsule = relocated(workspace, session, found);
  if (paths) requireAll(workspace, capsule, paths);
  const turning = { direction: "undo", paths } as const;
  const reversal = await planTurn(parts, call, capsule, turning);
  const effects = writesOf(reversal);
  if (await hasHeadMoved(git, session, capsule)) {
    effects.push({ kind: "consent", text: `undo, though ${HEAD_MOVED}`, insists: true });
  }
  async function run(): Promise<RolledBack> {
    const turned = await turn(parts, call, capsule, reversal, turning);
    return { text: renderTurned({ ...turned, by_command: false }), exitCode: exitCodeOfTurn(turned) };
  }
  return { effects, run };
}

/**
 * Takes these paths of the present prompt back, which is one more change of that prompt. What a command deleted or
 * replaced returns with the prompt's earlier work on it. Returns undefined unless the prompt changed every path.
 */
async function planRescue(
  parts: UndoParts,
  call: Call,
  paths: Set<string>,
): Promise<PreparedCall<RolledBack> | undefined> {
  const { session, signal } = call;
  const capsule = capsuleOf(session);
  if (!capsule || capsule.isUndone) return undefined;
  const lastCommands = { ...emptyChangeSet(), changes: capsule.destroyed };
  const sets = [...paths].map((path) =>
    [lastCommands, capsule]
      .map((set) => partOf(set, new Set([path])))
      .find((set) => set.changes.size + set.moved.size > 0),
  );
  if (sets.includes(undefined)) return undefined;
  const changes = new Map(sets.flatMap((set) => [...(set?.changes ?? [])]));
  const moved = new Map(sets.flatMap((set) => [...(set?.moved ?? [])]));
  const reversal = await planReversal({ ...parts, session, signal }, inverseOf({ changes, moved }));
  const byCommand = changes
    .keys()
    .filter((path) => capsule.destroyed.has(path))
    .toArray().length;
  const moment =
    byCommand === 0 ? "this prompt" : byCommand === changes.size ? "the command" : "the command or the edits";
  async function run(): Promise<RolledBack> {
    const made = await carryOut({ commit: parts.commit, session, signal, reverts: false }, reversal);
    const report = reportOn(parts.workspace, { ...made, left: reversal.left });
    return { text: `Back as it was before ${moment}:\n${renderReversal(report)}`, exitCode: exitCodeOf(report) };
  }
  return { effects: writesOf(reversal), run };
}
