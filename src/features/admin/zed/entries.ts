import { getOwnCommand } from "../../../config/dirs.ts";
import type { Json } from "../../../core/message.ts";

/** One of bmo's two entries in Zed's settings. */
export interface Entry {
  section: string;
  name: string;
  /** The bmo command that it starts. */
  role: string;
  /** What Zed needs besides the command line. */
  fixed: Record<string, string>;
}

export const AGENT_SERVER: Entry = { section: "agent_servers", name: "BMO", role: "acp", fixed: { type: "custom" } };
export const CONTEXT_SERVER: Entry = { section: "context_servers", name: "bmo", role: "serve-mcp", fixed: {} };
export const ENTRIES: Entry[] = [AGENT_SERVER, CONTEXT_SERVER];

export function freshEntry({ role, fixed }: Entry, [command = "", ...leading]: string[]): Record<string, Json> {
  return { ...fixed, command, args: [...leading, role], env: {} };
}

export function freshSettings(): Record<string, Json> {
  return Object.fromEntries(
    ENTRIES.map((entry) => [entry.section, { [entry.name]: freshEntry(entry, getOwnCommand()) }]),
  );
}
