import { hideUrlCredentials } from "../../../config/trust.ts";
import { shorten, takeWhileFits } from "../../../core/format.ts";
import type { Hub } from "./hub.ts";
import type { Server, State } from "./server.ts";

/** The characters that the servers share for their lists and texts, which keeps the whole within a tool result. */
const ROOM = 30_000;

export interface ServerStatus {
  id: string;
  state: State;
  type: "stdio" | "http" | "sse" | null;
  /** The program, without its arguments, or the URL. */
  target: string | null;
  protocol_version: string | null;
  signed_in: boolean;
  problem: string | null;
  tool_count: number;
  tools: string[];
  prompts: string[];
  has_resources: boolean;
  notes: string[];
  stderr: string;
}

export interface McpStatus {
  source: "config" | "live";
  servers: ServerStatus[];
}

export function statusOf({ servers }: Hub): McpStatus {
  return {
    source: servers.some((server) => server.wasStarted) ? "live" : "config",
    servers: servers.map((server) => serverStatus(server, Math.floor(ROOM / servers.length))),
  };
}

function serverStatus(server: Server, room: number): ServerStatus {
  const { id, state, link, catalogue, problem, settings, mask } = server;
  const { type, command, url } = settings;
  const target = command ?? url;
  const tenth = Math.ceil(room / 10);
  const tools = catalogue.tools.filter((tool) => !tool.isDisabled).map((tool) => tool.publicName);
  const prompts = catalogue.prompts.map((prompt) => prompt.command);
  return {
    id,
    state,
    type: link?.type ?? type ?? (command ? "stdio" : url ? "http" : null),
    target: target ? shorten(mask.text(hideUrlCredentials(target)), 200) : null,
    protocol_version: link?.protocolVersion ?? null,
    signed_in: server.vault.read().tokens !== undefined,
    problem: problem ? shorten(problem, Math.max(tenth, 200)) : null,
    tool_count: tools.length,
    tools: takeWhileFits(tools, 6 * tenth),
    prompts: takeWhileFits(prompts, tenth),
    has_resources: link?.capabilities.resources !== undefined,
    notes: takeWhileFits(catalogue.notes.map(mask.text), tenth),
    stderr: server.stderr.slice(-tenth).toWellFormed(),
  };
}
