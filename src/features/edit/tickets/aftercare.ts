import { Refusal } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { isSameState } from "../../../core/file-state.ts";
import type { Node } from "../../../workspace/files.ts";
import { MAX_SNAPSHOT_BYTES, observe, stateOf } from "../../../workspace/nodes.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import { openTickets, settle, type Ticket } from "./ticket.ts";

const RECONCILE = "`/reconcile` or `bmo session resume --reconcile`";

/** Settles each open ticket whose file is wholly old or wholly new, and says what it found. The rest stay open. */
export async function settleOpenTickets(workspace: Workspace, session: Session): Promise<string[]> {
  const reports: string[] = [];
  for (const ticket of [...session.fold(openTickets).values()]) {
    const name = workspace.show(ticket.path);
    if (await workspace.files.inspect(ticket.draft)) await workspace.files.remove(ticket.draft);
    const node = await observe(workspace, ticket.path, MAX_SNAPSHOT_BYTES);
    const present = node === undefined ? undefined : stateOf(node);
    if (present !== undefined && isSameState(present, ticket.after)) {
      settle(session, [{ ...ticket, after: present }], []);
      reports.push(`An interrupted write to ${name} had been completed.`);
    } else if (present !== undefined && isSameState(present, ticket.saved ?? ticket.before)) {
      settle(session, [], [ticket]);
      reports.push(`An interrupted write to ${name} had not begun.`);
    } else if (await restoreIfTorn(workspace, session, ticket, node)) {
      settle(session, [], [ticket]);
      reports.push(`A write to ${name} was cut off halfway. Its earlier content has been restored.`);
    } else {
      reports.push(`${name} is neither as it was before an interrupted write nor as intended. Use ${RECONCILE}.`);
    }
  }
  return reports;
}

/** Refuses while a ticket is open that cannot settle by itself. */
export async function admit(workspace: Workspace, session: Session): Promise<void> {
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
  present: Node | null | undefined,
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
