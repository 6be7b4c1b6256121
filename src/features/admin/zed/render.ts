import { formatTable } from "../../../core/format.ts";
import type { Configured } from "./configure.ts";
import type { EntryStatus, ZedStatus } from "./status.ts";

const STATES: Record<EntryStatus["state"], string> = {
  ready: "ready",
  missing: "missing",
  disabled: "turned off in Zed",
  no_executable: "its executable is not there",
  wrong_arguments: "its arguments are wrong",
  unknown: "unknown",
};

export function renderConfigured({ settings_file: file, outcome, left_alone, command }: Configured): string {
  if (left_alone.length > 0) {
    return [
      outcome === "unchanged" ? `Nothing was changed in ${file}.` : `Updated ${file}, but for one entry.`,
      ...left_alone.map(({ entry, reason }) => `${entry} was left alone: ${reason}.`),
      "If that is not as you want it, go by `bmo zed print-config`, or remove the entry and run this again.",
    ].join("\n");
  }
  if (outcome === "unchanged") return `${file} already starts ${command}. Nothing was changed.`;
  const verb = outcome === "created" ? "Created" : "Updated";
  return `${verb} ${file} to start ${command}.\nIn Zed's agent panel, begin a new thread with BMO.`;
}

export function renderStatus(status: ZedStatus): string {
  const row = (label: string, { state, command }: EntryStatus): string[] => [label, STATES[state], command ?? ""];
  const entries = formatTable([row("agent (ACP)", status.agent_server), row("MCP server", status.context_server)]);
  const setup = status.settings_fault
    ? `${status.settings_file} cannot be read: ${status.settings_fault}.`
    : `${verdictOf(status)}\n${entries}`;
  const source = status.editor ? "This comes from the live ACP connection." : "This comes from config alone.";
  return `${setup}\n\n${editsOf(status)}\n${source}`;
}

function verdictOf({ configured, settings_file: file, agent_server, context_server }: ZedStatus): string {
  if (configured) return `Zed is set up, in ${file}.`;
  const canMend = [agent_server, context_server].some(({ state }) => state !== "ready" && state !== "disabled");
  return `Zed is not set up, in ${file}.${canMend ? " Run `bmo zed configure`." : ""}`;
}

function editsOf({ edits, editor }: ZedStatus): string {
  if (edits === "staged") return "Edits are staged until you accept them.";
  if (edits === "editor") return "Edits go through the editor's buffers.";
  if (editor?.writes_buffers) return "Edits go to the disk of the ssh host, not to the editor's buffers.";
  if (editor) return "Edits go to the disk, since the editor does not offer to write its buffers.";
  return "Edits go to the disk. Under an editor that offers its buffers over ACP, they go through those.";
}
