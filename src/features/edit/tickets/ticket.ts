import type { Session, View } from "../../../core/events.ts";
import type { FileChange, FileState } from "../../../core/file-state.ts";

/** The record, made before a write, of what the file holds and what it will. */
export interface Ticket extends FileChange {
  id: string;
  /** Where the new content lies until it is complete. */
  draft: string;
  reverts?: boolean;
  /** What the disk holds, where `before` is an editor's unsaved text. */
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

/** Closes tickets, and records the changes of those that were written in the same step. */
export function settle(session: Session, written: Ticket[], unwritten: Ticket[], diff?: string): void {
  const idsOf = (tickets: Ticket[]): string[] => tickets.map((ticket) => ticket.id);
  session.atomically(() => {
    if (unwritten.length > 0) session.append("tickets.settled", { ids: idsOf(unwritten), how: "unwritten" });
    if (written.length === 0) return;
    const changes = written.map(({ path, before, after }) => ({ path, before, after }));
    session.append("tickets.settled", { ids: idsOf(written), how: "written" });
    session.append("files.changed", { changes, diff, reverts: written[0]?.reverts });
  });
}
