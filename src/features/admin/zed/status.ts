import type { AgentRuntime } from "../../../agent/index.ts";
import type { Environment } from "../../../config/dirs.ts";
import { getErrorMessage } from "../../../core/errors.ts";
import { shorten } from "../../../core/format.ts";
import type { EditorBuffers } from "../../../workspace/buffers.ts";
import { AGENT_SERVER, CONTEXT_SERVER, type Entry } from "./entries.ts";
import { settingsFile } from "./location.ts";
import { fieldsOf, readSettings } from "./settings.ts";

const MAX_COMMAND_CHARACTERS = 4096;

/** Never its `env` or `args`, which may hold keys. */
export interface EntryStatus {
  state: "ready" | "missing" | "disabled" | "no_executable" | "wrong_arguments" | "unknown";
  command: string | null;
}

interface Setup {
  /** Why the settings cannot be read. */
  settings_fault: string | null;
  agent_server: EntryStatus;
  context_server: EntryStatus;
}

export interface ZedStatus extends Setup {
  source: "config" | "live";
  configured: boolean;
  settings_file: string;
  /** Where this process puts edits. */
  edits: "editor" | "disk" | "staged";
  /** What the connected editor offers. Null without one. */
  editor: { reads_buffers: boolean; writes_buffers: boolean } | null;
}

export function zedStatus({ rules, service }: AgentRuntime, env: Environment, buffers?: EditorBuffers): ZedStatus {
  const file = settingsFile(env);
  const setup = setupIn(file, env);
  // Over ssh the files are not the ones that the editor has open.
  const unstaged = buffers?.write && service("sandbox").isLocal ? "editor" : "disk";
  return {
    source: buffers ? "live" : "config",
    configured: setup.agent_server.state === "ready" && setup.context_server.state === "ready",
    settings_file: file,
    ...setup,
    edits: rules.facts().staged ? "staged" : unstaged,
    editor: buffers ? { reads_buffers: Boolean(buffers.read), writes_buffers: Boolean(buffers.write) } : null,
  };
}

function setupIn(file: string, env: Environment): Setup {
  function statusOf(text: string, entry: Entry): EntryStatus {
    const fields = fieldsOf(text, entry);
    if (!fields) return { state: "missing", command: null };
    const { command: given, args, enabled } = fields;
    if (typeof given !== "string") return { state: "no_executable", command: null };
    const command = shorten(given, MAX_COMMAND_CHARACTERS);
    if (enabled === false) return { state: "disabled", command };
    if (!Bun.which(given, { PATH: env.PATH })) return { state: "no_executable", command };
    return { state: Array.isArray(args) && args.includes(entry.role) ? "ready" : "wrong_arguments", command };
  }

  try {
    const text = readSettings(file).text.shown;
    return {
      settings_fault: null,
      agent_server: statusOf(text, AGENT_SERVER),
      context_server: statusOf(text, CONTEXT_SERVER),
    };
  } catch (error) {
    const unknown: EntryStatus = { state: "unknown", command: null };
    return { settings_fault: getErrorMessage(error), agent_server: unknown, context_server: unknown };
  }
}
