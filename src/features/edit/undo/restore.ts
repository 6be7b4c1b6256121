// Carries out a planned reversal. Run again after a crash or an interruption, it finishes what is left.
import { mkdirSync, renameSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { Problem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import type { FileChange, FileState, FolderMove } from "../../../core/file-state.ts";
import { isWithin } from "../../../core/paths.ts";
import { NEVER_ABORTED } from "../../../core/waiting.ts";
import { type Commit, type Draft, recall } from "../../../workspace/nodes.ts";
import { realPath } from "../../../workspace/real-path.ts";
import type { Reversal } from "./plan.ts";

const OWNER_ALL = 0o700;
const FILES_IN_A_BATCH = 500;
const BYTES_IN_A_BATCH = 64 * 1024 * 1024;

export interface Restorer {
  commit: Commit;
  session: Session;
  signal: AbortSignal;
  /** It is an undo or a redo, and so no new work. */
  reverts: boolean;
}

/** Stops between two batches if it is interrupted. Returns the part that it has carried out. */
export async function carryOut(restorer: Restorer, reversal: Reversal): Promise<Pick<Reversal, "steps" | "moves">> {
  const { steps, moves, caches } = reversal;
  // A folder is open to its owner while its content changes, and gets its own mode last.
  const isShut = (state: FileState): boolean =>
    state?.kind === "folder" && ((state.mode ?? OWNER_ALL) & OWNER_ALL) !== OWNER_ALL;
  const opened = (state: FileState): FileState =>
    state?.kind === "folder" && isShut(state) ? { ...state, mode: (state.mode ?? 0) | OWNER_ALL } : state;
  const topDown = (some: FileChange[]): FileChange[] => some.toSorted((a, b) => a.path.length - b.path.length);
  const opening = topDown(steps.filter(({ before }) => isShut(before))).map((step) => ({
    ...step,
    after: opened(step.before),
  }));
  const closing = topDown(steps.filter(({ after }) => isShut(after))).map((step) => ({
    ...step,
    before: opened(step.after),
  }));
  const waitsForMove = ({ path, after }: FileChange): boolean =>
    !after && moves.some((move) => isWithin(path, move.path));
  const { early = [], late = [] } = Object.groupBy(steps, (step) => (waitsForMove(step) ? "late" : "early"));

  await commitInBatches(restorer, opening);
  for (const path of caches) rmSync(inPlace(path), { recursive: true, force: true });
  const made = await commitInBatches(
    restorer,
    early.map((step) => ({ ...step, after: opened(step.after) })),
  );
  if (made < early.length) return { steps: early.slice(0, made), moves: [] };
  rename(restorer, moves);
  const steadfast = { ...restorer, signal: NEVER_ABORTED };
  for (const phase of [late, closing.reverse()]) await commitInBatches(steadfast, phase);
  return { steps, moves };
}

/** Returns how many steps it has made. */
async function commitInBatches({ commit, session, signal, reverts }: Restorer, steps: FileChange[]): Promise<number> {
  let batch: Draft[] = [];
  let bytes = 0;
  for (const [index, { path, before, after }] of steps.entries()) {
    if (batch.length === 0 && signal.aborted) return index;
    const draft = { path, before: recall(session, before, path), after: recall(session, after, path) };
    batch.push(draft);
    for (const node of [draft.before, draft.after]) bytes += node?.kind === "file" ? node.bytes.length : 0;
    if (batch.length < FILES_IN_A_BATCH && bytes < BYTES_IN_A_BATCH && index < steps.length - 1) continue;
    await commit(session, batch, { reverts, restores: true });
    await new Promise(setImmediate);
    batch = [];
    bytes = 0;
  }
  return steps.length;
}

function rename({ session, reverts }: Restorer, moves: FolderMove[]): void {
  for (const move of moves) {
    mkdirSync(dirname(inPlace(move.target)), { recursive: true });
    renameSync(inPlace(move.path), move.target);
    const uncovered = move.isCache ? [] : [move.path, move.target];
    session.append("files.changed", { changes: [], uncovered, unsaved: [], moved: [move], reverts });
  }
}

/** Refuses a path that a link above it would lead elsewhere. */
function inPlace(path: string): string {
  if (realPath(dirname(path)) === dirname(path)) return path;
  throw new Problem(`A folder above ${path} has become a link, so the rest was left as it is.`);
}
