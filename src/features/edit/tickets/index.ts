// No file is written without a ticket, and none at all while a crash has left a ticket unresolved.
import {
  type AgentRuntime,
  defineFeature,
  type Feature,
  type Reconciler,
  type Services,
  type UnresolvedWrite,
} from "../../../agent/index.ts";
import { mayChangeFiles } from "../../../core/effect.ts";
import { Refusal } from "../../../core/errors.ts";
import type { FileState } from "../../../core/file-state.ts";
import { displayPath } from "../../../core/paths.ts";
import type { FileNode } from "../../../workspace/files.ts";
import { diffNodes, readNode } from "../../../workspace/nodes.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import { createCommit, openTickets, requireNoOpenTickets, settleOpenTickets } from "./commit.ts";

export const ticketsFeature = defineFeature({
  name: "tickets",
  scope: "tree",
  create,
});

function create({ workspace, service }: AgentRuntime): Feature & { service: Services["tickets"] } {
  return {
    service: { commit: createCommit(workspace, service("buffers").workspace), reconciler: createReconciler(workspace) },
    repair: (session) => settleOpenTickets(workspace, session),
    cues(session) {
      const names = Array.from(session.fold(openTickets).values(), (ticket) =>
        displayPath(session.folder, ticket.path),
      );
      // A live run's tickets are open while it writes, and nobody can reconcile until it ends.
      if (names.length === 0 || session.isHeld) return [];
      const text = `A write was interrupted, and no file can change until it is settled: ${names.join(", ")}`;
      const next = `Use /reconcile, or \`bmo session resume ${session.id} --reconcile\`.`;
      return [{ actor: "user", kind: "reconciliation", text, next }];
    },
    async beforeEffects({ session }, { callId }, effects) {
      if (!effects.some(mayChangeFiles) || session.fold(openTickets).size === 0) return;
      await requireNoOpenTickets(workspace, session).catch((error) => {
        const decision = {
          action: "change files",
          allowed: false,
          by: "policy",
          rule: "an unresolved ticket",
        } as const;
        if (error instanceof Refusal) session.append("permission.decided", { callId, tool: "", decisions: [decision] });
        throw error;
      });
    },
  };
}

function createReconciler(workspace: Workspace): Reconciler {
  return {
    async unresolved(session) {
      const toNode = (state: FileState): FileNode | null =>
        state?.kind === "file" ? { ...state, bytes: session.getBlob(state.hash) ?? Buffer.from("(expired)\n") } : state;
      const reports: UnresolvedWrite[] = [];
      for (const ticket of session.fold(openTickets).values()) {
        const path = workspace.show(ticket.path);
        const present = (await readNode(workspace, ticket.path)) ?? null;
        const intended = diffNodes(path, toNode(ticket.before), toNode(ticket.after));
        const found = diffNodes(path, toNode(ticket.before), present);
        reports.push({ path, diff: `bmo meant to do this:\n${intended}The file differs like this instead:\n${found}` });
      }
      return reports;
    },
    reconcile(session) {
      const tickets = [...session.fold(openTickets).values()];
      const names = tickets.map((ticket) => workspace.show(ticket.path)).join(", ");
      session.append("tickets.settled", { ids: tickets.map((ticket) => ticket.id), how: "reconciled" });
      const text = `The user has accepted ${names} as it is now. View it before changing it.`;
      session.append("note.added", { text });
    },
  };
}
