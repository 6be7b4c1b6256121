// This is the one way that bmo changes files: it reserves tickets, writes, and settles them. The tickets that a crash
// left open are settled here too.
import { dirname, join } from "node:path";
import { getErrorMessage, Problem, Refusal } from "../../../core/errors.ts";
import type { Session, View } from "../../../core/events.ts";
import { type FileChange, type FileState, hasSameContent, isSameState } from "../../../core/file-state.ts";
import { newId } from "../../../core/hash.ts";
import { memoizeByKey } from "../../../core/memo.ts";
import type { FileNode } from "../../../workspace/files.ts";
import {
  type Commit,
  type CommitOptions,
  type FileDraft,
  MAX_COMMIT_FILES,
  MAX_SNAPSHOT_BYTES,
  readNode,
  readPathState,
  storeNode,
  toFileState,
  withFoldersResolvedOnce,
} from "../../../workspace/nodes.ts";
import { explainFileError } from "../../../workspace/read.ts";
import type { Workspace } from "../../../workspace/workspace.ts";

const RECONCILE = "`/reconcile` or `bmo session resume --reconcile`";

/** A ticket is the record, made before a write, of what the file holds and what it will. */
interface Ticket extends FileChange {
  id: string;
  /** The new content lies at this path until it is complete. */
  draft: string;
  reverts?: boolean;
  /** This is what the disk holds, if `before` is an editor's unsaved text. */
  saved?: FileState;
  /** The file is written where it stands, so a kill can leave it torn. */
  inPlace?: boolean;
}

declare module "../../../core/events.ts" {
  interface Events {
    "tickets.reserved": { tickets: Ticket[] };
    "tickets.settled": { ids: string[]; how: "written" | "unwritten" | "reconciled" };
  }
}

export const openTickets: View<Map<string, Ticket>> = {
  name: "openTickets",
  exactPaths: true,
  initial: () => new Map(),
  on: {
    "tickets.reserved": (open, { tickets }) => {
      for (const ticket of tickets) open.set(ticket.id, ticket);
    },
    "tickets.settled": (open, { ids }) => {
      for (const id of ids) open.delete(id);
    },
  },
};

type CheckedDraft = FileDraft & Pick<Ticket, "saved">;

interface Reservation {
  draft: FileDraft;
  ticket: Ticket;
}

class StaleFile extends Problem {
  constructor(name: string) {
    super(`${name} has changed since it was read, so it was not written. View it and try again.`);
  }
}

/**
 * Creates the function that reserves a ticket for each file, writes, and settles. Writes go through `edited`, which is
 * the workspace as an editor has it. Recovery must work without the editor, so it goes by the disk.
 */
export function createCommit(workspace: Workspace, edited: Workspace = workspace): Commit {
  return async (session, given, options = {}) => {
    await requireNoOpenTickets(workspace, session);
    if (given.length > MAX_COMMIT_FILES) {
      throw new Problem(
        `effect observation capacity exhausted: ${given.length} files in one change, and the limit is ` +
          `${MAX_COMMIT_FILES}. Nothing was written. Do it in parts.`,
      );
    }
    const drafts = await checkDrafts(withFoldersResolvedOnce(edited), given);
    const withSaved = edited === workspace ? drafts : await addSavedStates(workspace, drafts);
    const reservations = reserve(session, withSaved, options);
    const written: Ticket[] = [];
    const target = options.restores ? withFoldersResolvedOnce(edited) : edited;
    try {
      for (const reservation of reservations) written.push(await write(target, session, reservation, options.restores));
    } catch (error) {
      // The write that failed is left to recovery, which goes by what is on the disk.
      const [failed, ...untried] = reservations.slice(written.length).map((reservation) => reservation.ticket);
      if (options.isAllOrNone) untried.push(...(await rollBack(target, session, reservations, written)));
      recordSettlement(workspace, session, written, untried);
      if (failed && error instanceof StaleFile) recordSettlement(workspace, session, [], [failed]);
      await requireNoOpenTickets(workspace, session);
      const problem = explainFileError(error, workspace.show(failed?.path ?? ""));
      if (written.length > 0) problem.message += ` Already written: ${formatPaths(workspace, written)}.`;
      else if (given.length > 1) problem.message += " No file was changed.";
      throw problem;
    }
    recordSettlement(workspace, session, written, [], options.diff);
  };
}

/** Returns the drafts with what is really there as their `before`, each preceded by the folders that it needs. */
async function checkDrafts(workspace: Workspace, given: FileDraft[]): Promise<FileDraft[]> {
  const drafts = new Map<string, FileDraft>();
  const isPresent = memoizeByKey((path) => workspace.files.inspect(path));
  async function needFolder(path: string): Promise<void> {
    if (drafts.has(path) || (await isPresent(path))) return;
    await needFolder(dirname(path));
    drafts.set(path, { path, before: null, after: { kind: "folder" } });
  }

  for (const { path, before, after, movedFrom } of given) {
    try {
      const present = await readNode(workspace, path, MAX_SNAPSHOT_BYTES);
      if (present === undefined || !hasSameContent(toFileState(present), toFileState(before)))
        throw new StaleFile(workspace.show(path));
      if (after) await needFolder(dirname(path));
      drafts.set(path, { path, before: present, after, movedFrom });
    } catch (error) {
      throw explainFileError(error, workspace.show(path));
    }
  }
  return [...drafts.values()];
}

async function addSavedStates(workspace: Workspace, drafts: FileDraft[]): Promise<CheckedDraft[]> {
  const all: CheckedDraft[] = [];
  for (const draft of drafts) {
    const saved = await readPathState(workspace, draft.path, MAX_SNAPSHOT_BYTES);
    all.push(hasSameContent(saved, toFileState(draft.before)) ? draft : { ...draft, saved });
  }
  return all;
}

function reserve(session: Session, drafts: CheckedDraft[], { reverts, restores }: CommitOptions): Reservation[] {
  try {
    return session.atomically(() => {
      const reservations = drafts.map((draft) => {
        const [before = null, after = null] = [draft.before, draft.after].map((node) =>
          // An undo goes between two contents that the session has.
          reverts ? toFileState(node) : storeNode(session, node, "snapshot"),
        );
        const beside = join(dirname(draft.path), `${newId(".bmo")}.tmp`);
        const { path, saved } = draft;
        const inPlace = restores && before?.kind !== "file" ? true : undefined;
        return { draft, ticket: { id: newId("ticket"), path, before, after, saved, draft: beside, reverts, inPlace } };
      });
      session.append("tickets.reserved", { tickets: reservations.map((reservation) => reservation.ticket) });
      return reservations;
    });
  } catch (error) {
    throw new Problem(`change contract snapshot write failed: nothing was written. ${getErrorMessage(error)}`);
  }
}

/** Returns the ticket with the mode and attributes, and after an editor's formatter the content, that the file really got. */
async function write(
  workspace: Workspace,
  session: Session,
  { draft, ticket }: Reservation,
  isRestored?: boolean,
): Promise<Ticket> {
  const { files } = workspace;
  const { path, before, after } = draft;
  const stale = new StaleFile(workspace.show(path));
  if ((await files.realPath(dirname(path))) !== dirname(path)) throw stale;

  const isSwap = before?.kind === after?.kind && before?.kind !== "link";
  if (before && !isSwap) await files.remove(path);
  if (after?.kind === "file") {
    const expected = isSwap && ticket.before?.kind === "file" ? ticket.before.hash : null;
    const { bytes, mode, attributes } = after;
    const outcome = await files.replace({
      path,
      bytes,
      mode,
      attributes,
      expected,
      draft: ticket.draft,
      movedFrom: draft.movedFrom,
      exact: ticket.reverts,
      isRestored,
    });
    if (outcome === "adapted") {
      const adapted = await readNode(workspace, path, MAX_SNAPSHOT_BYTES);
      return { ...ticket, after: storeNode(session, adapted ?? after, "snapshot") };
    }
    // A hard link has changed along with its twin.
    const isDone = async (): Promise<boolean> =>
      hasSameContent(await readPathState(workspace, path, MAX_SNAPSHOT_BYTES), ticket.after);
    if (outcome === "changed" && !(await isDone())) throw stale;
    if (outcome === "pinned") {
      session.append("tickets.reserved", { tickets: [{ ...ticket, inPlace: true }] });
      await files.overwrite(path, bytes, mode, attributes);
    }
  } else if (after) {
    await files.create(path, after);
  }
  if (!ticket.after || ticket.after.kind === "link") return ticket;
  const found = await files.inspect(path, true);
  return found ? { ...ticket, after: { ...ticket.after, mode: found.mode, attributes: found.attributes } } : ticket;
}

/**
 * Takes back writes, the latest first, and moves their tickets from `written` to the list that it returns. It stops at
 * one that cannot be taken back. The tickets are still open, so a kill meanwhile is settled like any other.
 */
async function rollBack(
  workspace: Workspace,
  session: Session,
  reservations: Reservation[],
  written: Ticket[],
): Promise<Ticket[]> {
  const undone: Ticket[] = [];
  for (const [index, { draft, ticket }] of [...reservations.slice(0, written.length).entries()].reverse()) {
    try {
      await write(workspace, session, {
        draft: { path: draft.path, before: draft.after, after: draft.before },
        ticket: { ...ticket, before: written[index]?.after ?? null, after: ticket.before },
      });
    } catch {
      break;
    }
    undone.push(...written.splice(index));
  }
  return undone;
}

function recordSettlement(
  workspace: Workspace,
  session: Session,
  written: Ticket[],
  unwritten: Ticket[],
  diff?: string,
): void {
  try {
    settleTickets(session, written, unwritten, diff);
  } catch (error) {
    throw new Problem(
      `persist mutation aftercare: ${formatPaths(workspace, written) || "nothing"} was written, but that could not be ` +
        `recorded. Do not write it again: it settles by itself once the database works. ${getErrorMessage(error)}`,
    );
  }
}

function formatPaths(workspace: Workspace, tickets: Ticket[]): string {
  return tickets.map((ticket) => workspace.show(ticket.path)).join(", ");
}

/** Closes tickets, and records the changes of those that were written in the same step. */
function settleTickets(session: Session, written: Ticket[], unwritten: Ticket[], diff?: string): void {
  const toIds = (tickets: Ticket[]): string[] => tickets.map((ticket) => ticket.id);
  session.atomically(() => {
    if (unwritten.length > 0) session.append("tickets.settled", { ids: toIds(unwritten), how: "unwritten" });
    if (written.length === 0) return;
    const changes = written.map(({ path, before, after }) => ({ path, before, after }));
    session.append("tickets.settled", { ids: toIds(written), how: "written" });
    session.append("files.changed", { changes, diff, reverts: written[0]?.reverts });
  });
}

/** Settles each open ticket whose file is wholly old or wholly new, and says what it found. The rest stay open. */
export async function settleOpenTickets(workspace: Workspace, session: Session): Promise<string[]> {
  const reports: string[] = [];
  for (const ticket of [...session.fold(openTickets).values()]) {
    const name = workspace.show(ticket.path);
    if (await workspace.files.inspect(ticket.draft)) await workspace.files.remove(ticket.draft);
    const node = await readNode(workspace, ticket.path, MAX_SNAPSHOT_BYTES);
    const present = node === undefined ? undefined : toFileState(node);
    if (present !== undefined && isSameState(present, ticket.after)) {
      settleTickets(session, [{ ...ticket, after: present }], []);
      reports.push(`An interrupted write to ${name} had been completed.`);
    } else if (present !== undefined && isSameState(present, ticket.saved ?? ticket.before)) {
      settleTickets(session, [], [ticket]);
      reports.push(`An interrupted write to ${name} had not begun.`);
    } else if (await restoreIfTorn(workspace, session, ticket, node)) {
      settleTickets(session, [], [ticket]);
      reports.push(`A write to ${name} was cut off halfway. Its earlier content has been restored.`);
    } else {
      reports.push(`${name} is neither as it was before an interrupted write nor as intended. Use ${RECONCILE}.`);
    }
  }
  return reports;
}

/** Refuses while a ticket is open that cannot settle by itself. */
export async function requireNoOpenTickets(workspace: Workspace, session: Session): Promise<void> {
  await settleOpenTickets(workspace, session);
  const names = [...session.fold(openTickets).values()].map((ticket) => workspace.show(ticket.path));
  if (names.length === 0) return;
  throw new Refusal(
    "change contract mutation admission: effect observation requires reconciliation. " +
      `An interrupted write left ${names.join(", ")} in a state that bmo did not record, so this session changes ` +
      `nothing until the user has seen the diff, with ${RECONCILE}. Retrying will not help.`,
  );
}

async function restoreIfTorn(
  { files }: Workspace,
  session: Session,
  { inPlace, path, before, after }: Ticket,
  present: FileNode | null | undefined,
): Promise<boolean> {
  if (!inPlace || present?.kind !== "file" || (before && before.kind !== "file") || after?.kind !== "file")
    return false;
  const [old, intended] = [before ? session.getBlob(before.hash) : new Uint8Array(), session.getBlob(after.hash)];
  if (!old || !intended) return false;
  let written = 0;
  while (written < present.bytes.length && present.bytes[written] === intended[written]) written++;
  // Anything but a start of the new bytes followed by the rest of the old is someone's later work.
  if (Buffer.compare(present.bytes.subarray(written), old.subarray(written)) !== 0) return false;
  await (before ? files.overwrite(path, old) : files.remove(path));
  return true;
}
