// The commands that set bmo up in the Zed editor and report on that, with the text that they print.
import * as v from "valibot";
import {
  type AgentRuntime,
  defineFeature,
  type Feature,
  operation,
  type Services,
  status,
} from "../../../agent/index.ts";
import { nonEmptyText } from "../../../config/fields.ts";
import { formatTable } from "../../../core/format.ts";
import { buildZedSettings, findZedSettingsFile } from "./entries.ts";
import type { ConfigureResult, EntryStatus, ZedStatus } from "./settings.ts";

const STATE_LABELS: Record<EntryStatus["state"], string> = {
  ready: "ready",
  missing: "missing",
  disabled: "turned off in Zed",
  no_executable: "its executable is not there",
  wrong_arguments: "its arguments are wrong",
  unknown: "unknown",
};

export const zedFeature = defineFeature({
  name: "zed",
  scope: "project",
  help: { zed: ["Connect other programs", 10] },
  create,
});

function create(agent: AgentRuntime): Feature & { service: Services["zed"] } {
  const settings = v.optional(v.pipe(nonEmptyText, v.description("Zed's settings.json, if it is somewhere unusual")));
  return {
    service: { findSettingsFile: () => findZedSettingsFile(agent.options.env) },
    operations: [
      operation({
        summary: "Add bmo to Zed's settings, as an agent and as an MCP server",
        input: v.object({ settings }),
        names: { cli: "zed configure" },
        needsNoConfig: true,
        run: async (input) => (await import("./settings.ts")).configureZed(agent, input.settings),
        render: renderConfigured,
      }),
      operation({
        summary: "Print the entries for Zed's settings",
        input: v.object({}),
        names: { cli: "zed print-config" },
        needsNoConfig: true,
        run: () => buildZedSettings(),
        render: (entries) => JSON.stringify(entries, null, 2),
      }),
      status({
        summary: "Show whether Zed is set up, and where edits go",
        input: v.object({}),
        names: { cli: "config show-zed", slash: "zed", tool: "get_zed_status", http: "GET /v1/zed-status" },
        run: async () => (await import("./settings.ts")).readZedStatus(agent),
        render: renderStatus,
      }),
    ],
  };
}

function renderConfigured({ settings_file: file, outcome, left_alone, command }: ConfigureResult): string {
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

function renderStatus(status: ZedStatus): string {
  const row = (label: string, { state, command }: EntryStatus): string[] => [label, STATE_LABELS[state], command ?? ""];
  const entries = formatTable([row("agent (ACP)", status.agent_server), row("MCP server", status.context_server)]);
  const setup = status.settings_fault
    ? `${status.settings_file} cannot be read: ${status.settings_fault}.`
    : `${describeSetup(status)}\n${entries}`;
  const source = status.editor ? "This comes from the live ACP connection." : "This comes from config alone.";
  return `${setup}\n\n${describeEdits(status)}\n${source}`;
}

function describeSetup({ configured, settings_file: file, agent_server, context_server }: ZedStatus): string {
  if (configured) return `Zed is set up, in ${file}.`;
  const canMend = [agent_server, context_server].some(({ state }) => state !== "ready" && state !== "disabled");
  return `Zed is not set up, in ${file}.${canMend ? " Run `bmo zed configure`." : ""}`;
}

function describeEdits({ edits, editor }: ZedStatus): string {
  if (edits === "staged") return "Edits are staged until you accept them.";
  if (edits === "editor") return "Edits go through the editor's buffers.";
  if (editor?.writes_buffers) return "Edits go to the disk of the ssh host, not to the editor's buffers.";
  if (editor) return "Edits go to the disk, since the editor does not offer to write its buffers.";
  return "Edits go to the disk. Under an editor that offers its buffers over ACP, they go through those.";
}
