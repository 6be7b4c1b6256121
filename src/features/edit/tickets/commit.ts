import { dirname, join } from "node:path";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { hasSameContent } from "../../../core/file-state.ts";
import { newId } from "../../../core/hash.ts";
import { memoizeByKey } from "../../../core/memo.ts";
import {
  type Commit,
  type CommitOptions,
  type Draft,
  keep,
  MAX_SNAPSHOT_BYTES,
  MOST_IN_A_COMMIT,
  observe,
  stateOf,
  withFoldersResolvedOnce,
} from "../../../workspace/nodes.ts";
import { explainFileError } from "../../../workspace/read.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import { admit } from "./aftercare.ts";
import { settle, type Ticket } from "./ticket.ts";

type Checked = Draft & Pick<Ticket, "saved">;

interface Order {
  draft: Draft;
  ticket: Ticket;
}

/**
 * The one way that bmo changes files: reserve a ticket for each, write, settle. `edited` is the workspace as an editor
 * has it, which writes go through. Aftercare must work without the editor, so it goes by the disk.
 */
export function committer(workspace: Workspace, edited: Workspace = workspace): Commit {
  return async (session, given, about = {}) => {
    await admit(workspace, session);
    if (given.length > MOST_IN_A_COMMIT) {
      throw new Problem(
        `effect observation capacity exhausted: ${given.length} files in one change, and the limit is ` +
          `${MOST_IN_A_COMMIT}. Nothing was written. Do it in parts.`,
      );
    }
    const drafts = await checked(withFoldersResolvedOnce(edited), given);
    const orders = reserve(session, edited === workspace ? drafts : await withSaved(workspace, drafts), about);
    const written: Ticket[] = [];
    const target = about.restores ? withFoldersResolvedOnce(edited) : edited;
    try {
      for (const order of orders) written.push(await write(target, session, order, about.restores));
    } catch (error) {
      // The write that failed is left to aftercare, which goes by what is on the disk.
      const [failed, ...untried] = orders.slice(written.length).map((order) => order.ticket);
      persist(workspace, session, written, untried);
      if (failed && error instanceof StaleFile) persist(workspace, session, [], [failed]);
      await admit(workspace, session);
      const problem = explainFileError(error, workspace.show(failed?.path ?? ""));
      if (written.length > 0) problem.message += ` Already written: ${namesOf(workspace, written)}.`;
      throw problem;
    }
    persist(workspace, session, written, [], about.diff);
  };
}

class StaleFile extends Problem {
  constructor(name: string) {
    super(`${name} has changed since it was read, so it was not written. View it and try again.`);
  }
}

/** The drafts with what is really there as their `before`, each preceded by the folders that it needs. */
async function checked(workspace: Workspace, given: Draft[]): Promise<Draft[]> {
  const drafts = new Map<string, Draft>();
  const isPresent = memoizeByKey((path) => workspace.files.inspect(path));
  async function needFolder(path: string): Promise<void> {
    if (drafts.has(path) || (await isPresent(path))) return;
    await needFolder(dirname(path));
    drafts.set(path, { path, before: null, after: { kind: "folder" } });
  }

  for (const { path, before, after, movedFrom } of given) {
    try {
      const present = await observe(workspace, path, MAX_SNAPSHOT_BYTES);
      if (present === undefined || !hasSameContent(stateOf(present), stateOf(before)))
        throw new StaleFile(workspace.show(path));
      if (after) await needFolder(dirname(path));
      drafts.set(path, { path, before: present, after, movedFrom });
    } catch (error) {
      throw explainFileError(error, workspace.show(path));
    }
  }
  return [...drafts.values()];
}

async function withSaved(workspace: Workspace, drafts: Draft[]): Promise<Checked[]> {
  const all: Checked[] = [];
  for (const draft of drafts) {
    const saved = stateOf((await observe(workspace, draft.path, MAX_SNAPSHOT_BYTES)) ?? null);
    all.push(hasSameContent(saved, stateOf(draft.before)) ? draft : { ...draft, saved });
  }
  return all;
}

function reserve(session: Session, drafts: Checked[], { reverts, restores }: CommitOptions): Order[] {
  try {
    return session.atomically(() => {
      const orders = drafts.map((draft) => {
        const [before = null, after = null] = [draft.before, draft.after].map((node) =>
          // An undo goes between two contents that the session has.
          reverts ? stateOf(node) : keep(session, node, "snapshot"),
        );
        const beside = join(dirname(draft.path), `${newId(".bmo")}.tmp`);
        const { path, saved } = draft;
        const inPlace = restores && before?.kind !== "file" ? true : undefined;
        return { draft, ticket: { id: newId("ticket"), path, before, after, saved, draft: beside, reverts, inPlace } };
      });
      session.append("tickets.reserved", { tickets: orders.map((order) => order.ticket) });
      return orders;
    });
  } catch (error) {
    throw new Problem(`change contract snapshot write failed: nothing was written. ${getErrorMessage(error)}`);
  }
}

/** Returns the ticket with the mode and attributes, and after an editor's formatter the content, that the file really got. */
async function write(
  workspace: Workspace,
  session: Session,
  { draft, ticket }: Order,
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
      return {
        ...ticket,
        after: keep(session, (await observe(workspace, path, MAX_SNAPSHOT_BYTES)) ?? after, "snapshot"),
      };
    }
    // A hard link has changed along with its twin.
    const isDone = async (): Promise<boolean> =>
      hasSameContent(stateOf((await observe(workspace, path, MAX_SNAPSHOT_BYTES)) ?? null), ticket.after);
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

function persist(workspace: Workspace, session: Session, written: Ticket[], unwritten: Ticket[], diff?: string): void {
  try {
    settle(session, written, unwritten, diff);
  } catch (error) {
    throw new Problem(
      `persist mutation aftercare: ${namesOf(workspace, written) || "nothing"} was written, but that could not be ` +
        `recorded. Do not write it again: it settles by itself once the database works. ${getErrorMessage(error)}`,
    );
  }
}

function namesOf(workspace: Workspace, tickets: Ticket[]): string {
  return tickets.map((ticket) => workspace.show(ticket.path)).join(", ");
}
