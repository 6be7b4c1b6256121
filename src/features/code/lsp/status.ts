import { type Hub, notInstalled } from "./hub.ts";
import type { Definition, Launch } from "./roster.ts";
import type { Server } from "./server.ts";
import { autoLspSetting } from "./settings.ts";

export interface ServerStatus {
  name: string;
  origin: Definition["origin"];
  state: Server["state"] | "unavailable";
  /** The program, without its arguments. */
  command: string | null;
  root: string | null;
  filetypes: string[];
  /** Whether starting it is put to policy. */
  needs_approval: boolean;
  problem: string | null;
}

export interface LspStatus {
  source: "config" | "live";
  auto_lsp: boolean;
  /** Why no server is used at all. */
  disabled: string | null;
  servers: ServerStatus[];
}

/** The servers that have run, the configured ones, and those that the working folder's markers call for. */
export function statusOf(hub: Hub, disabled: string | undefined): LspStatus {
  const { config, workspace } = hub.agent;
  const servers = hub.roster.definitions.flatMap((definition) => {
    const started = hub.servers.filter(({ launch }) => launch.definition === definition);
    if (started.length > 0) return started.map((each) => rowOf(hub, definition, each.launch, each.state, each.problem));
    const launch = hub.roster.launchIn(workspace.cwd, definition);
    if (!launch && definition.origin === "detected") return [];
    const obstacle = obstacleTo(definition, launch);
    return [rowOf(hub, definition, launch, obstacle ? "unavailable" : "stopped", obstacle)];
  });
  return {
    source: hub.servers.length > 0 ? "live" : "config",
    auto_lsp: autoLspSetting.read(config),
    disabled: disabled ?? null,
    servers: disabled ? [] : servers,
  };
}

function obstacleTo(
  { name, programs, filetypes, markers }: Definition,
  launch: Launch | undefined,
): string | undefined {
  if (programs.length === 0) return `Set lsp.${name}.command.`;
  if (filetypes.length === 0) return `Set lsp.${name}.filetypes.`;
  if (!launch) return `It serves only folders that have one of ${markers.join(", ")}, and this one has none.`;
  return launch.path ? undefined : notInstalled(launch);
}

function rowOf(
  { agent }: Hub,
  definition: Definition,
  launch: Launch | undefined,
  state: ServerStatus["state"],
  problem: string | undefined,
): ServerStatus {
  const { name, origin, filetypes } = definition;
  const command = launch?.words[0];
  return {
    name,
    origin,
    state,
    command: command ? agent.mask.text(command) : null,
    root: launch?.root ?? null,
    filetypes,
    needs_approval: launch?.asks ?? origin !== "global",
    problem: problem ? agent.mask.text(problem) : null,
  };
}
