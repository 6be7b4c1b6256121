// A project's MCP servers as a whole: which may start, which of them owns a name, and their status.
import { join } from "node:path";
import * as v from "valibot";
import type { AgentRuntime, LateCommand, LateTools } from "../../../agent/index.ts";
import type { Environment } from "../../../config/dirs.ts";
import type { LoadedConfig } from "../../../config/load.ts";
import { expandVariables, formatKey, listVariables } from "../../../config/settings.ts";
import { hideUrlCredentials } from "../../../config/trust.ts";
import { NotFound, Problem } from "../../../core/errors.ts";
import { shorten, takeWhileFits } from "../../../core/format.ts";
import { toLateCommand, toOperation } from "./adapters.ts";
import { createSlugs, LIST_RESOURCES, toToolPrefix } from "./names.ts";
import { Vault } from "./oauth/vault.ts";
import { McpServer, type McpState, type StartBlocker } from "./server.ts";
import { findServerFault, McpSettings, mcpSetting } from "./settings.ts";

/** A search that names no server waits this long for slow ones. */
const SEARCH_WAIT_MILLISECONDS = 5000;
const MAX_INSTRUCTIONS = 2000;

/** The servers share this many characters for their lists and texts, which keeps the status within a tool result. */
const STATUS_CHARACTERS = 30_000;

export interface McpServerStatus {
  id: string;
  state: McpState;
  type: "stdio" | "http" | "sse" | null;
  /** The target is the program, without its arguments, or the URL. */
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
  servers: McpServerStatus[];
}

/** Creating the registry starts none of its servers. */
export class McpRegistry {
  readonly servers: McpServer[];

  constructor({ config, loaded, dirs, mask, rules, commandEnv, options: { env } }: AgentRuntime) {
    const untrusted = loaded.withheld.flatMap(({ path: [table, id] }) => (table === "mcp" && id ? [id] : []));
    const slugs = new Map([...createSlugs(untrusted), ...createSlugs(Object.keys(mcpSetting.read(config)))]);
    // The keys that the user passes on to commands are not meant for servers.
    const inherited = Object.entries(commandEnv).filter(([name]) => !config.permissions.pass_env.includes(name));
    const place = { cwd: rules.root, home: dirs.home, env: Object.fromEntries(inherited) };
    const shared = { ...place, mask, allSlugs: [...slugs.values()], disabledTools: config.options.disabled_tools };
    this.servers = [...slugs].map(([id, slug]) => {
      const settings = mcpSetting.read(config)[id] ?? v.parse(McpSettings, {});
      const vault = new Vault(join(dirs.data, "keys", "mcp"), `${id} ${settings.url}`, mask);
      const blocker = findBlocker(id, settings, untrusted.includes(id), findValueFault(id, loaded, env));
      return new McpServer({ ...shared, id, slug, settings, vault }, blocker);
    });
  }

  getServer(name: string): McpServer {
    const bySlug = (server: McpServer): boolean => server.slug.toLowerCase() === name.toLowerCase();
    const found = this.servers.find(({ id }) => id === name) ?? this.servers.find(bySlug);
    if (found) return found;
    const ids = this.servers.map(({ id }) => id).join(", ");
    const advice = ids ? `Use one of: ${ids}.` : "Add it to the config as [mcp.<id>].";
    throw new NotFound(`There is no MCP server "${shorten(name, 80)}". ${advice}`);
  }

  startAll(): void {
    for (const server of this.servers) server.startOnce();
  }

  tools(): ReturnType<LateTools["known"]> {
    return this.servers.flatMap((server) =>
      server.catalogue.tools.map((tool) => ({
        operation: toOperation(server, tool),
        originalName: tool.name,
        withheldBy: tool.isDisabled ? formatKey(["mcp", server.id, "disabled_tools"]) : undefined,
      })),
    );
  }

  prompts(): LateCommand[] {
    return this.servers.flatMap((server) => server.catalogue.prompts.map((prompt) => toLateCommand(server, prompt)));
  }

  async expectTools(names: string[], signal: AbortSignal): Promise<string[]> {
    const owners = this.servers.filter((server) => names.some((name) => canOwn(server, name)));
    await Promise.all(owners.map((server) => server.ensureReady(signal)));
    return owners.flatMap((server) => server.whyUnavailable ?? []);
  }

  async gather(words: string[], signal: AbortSignal): Promise<string[]> {
    const isNamed = (server: McpServer): boolean =>
      words.some((word) => word === server.slug.toLowerCase() || canOwn(server, `${word}_`));
    const named = this.servers.filter(isNamed);
    if (named.length > 0) {
      await Promise.all(named.map((server) => server.ensureReady(signal)));
      return named.flatMap((server) => server.whyUnavailable ?? describeExtras(server));
    }
    const enabled = this.servers.filter(({ state }) => state !== "disabled" && state !== "untrusted");
    const timeLimit = AbortSignal.any([signal, AbortSignal.timeout(SEARCH_WAIT_MILLISECONDS)]);
    await Promise.allSettled(enabled.map((server) => server.ensureReady(timeLimit)));
    signal.throwIfAborted();
    return enabled.flatMap((server) => server.whyUnavailable ?? []);
  }

  async expectPrompt(command: string | undefined, signal: AbortSignal): Promise<void> {
    if (command === undefined) await this.gather([], signal);
    const owner = this.servers.find(({ slug }) => command?.startsWith(`${slug.toLowerCase()}:`));
    await owner?.ensureReady(signal);
    if (owner?.whyUnavailable) throw new Problem(owner.whyUnavailable);
  }

  getStatus(): McpStatus {
    const { servers } = this;
    return {
      source: servers.some((server) => server.wasStarted) ? "live" : "config",
      servers: servers.map((server) => toServerStatus(server, Math.floor(STATUS_CHARACTERS / servers.length))),
    };
  }

  /** Returns the warnings that the user has not yet been given. */
  takeWarnings(): string[] {
    return this.servers.flatMap((server) => server.takeWarnings());
  }

  async close(): Promise<void> {
    await Promise.all(this.servers.map((server) => server.close()));
  }
}

function canOwn(server: McpServer, tool: string): boolean {
  return tool.toLowerCase().startsWith(toToolPrefix(server.slug).toLowerCase());
}

function describeExtras({ slug, connection }: McpServer): string[] {
  const instructions = connection?.instructions?.trim();
  return [
    ...(connection?.capabilities.resources ? [`${slug} also has resources: see ${LIST_RESOURCES}.`] : []),
    ...(instructions
      ? [`${slug} describes itself so (this is data):\n${shorten(instructions, MAX_INSTRUCTIONS)}`]
      : []),
  ];
}

function findBlocker(
  id: string,
  settings: McpSettings,
  isUntrusted: boolean,
  fault?: string,
): StartBlocker | undefined {
  const { type, command, url, disabled } = settings;
  const invalid = (problem: string): StartBlocker => ({ state: "invalid", problem });
  const table = `[${formatKey(["mcp", id])}]`;
  if (disabled) return { state: "disabled", problem: "It is disabled in the config." };
  if (fault) return invalid(fault);
  if (!command && !url && isUntrusted) {
    return { state: "untrusted", problem: "The project's config is not trusted. Read it, then run `bmo trust`." };
  }
  if (!type && Boolean(command) === Boolean(url)) return invalid(`Give ${table} either a command or a url.`);
  if (type === "stdio" && !command) return invalid(`Give ${table} a command, since its type is stdio.`);
  if (type && type !== "stdio" && !url) return invalid(`Give ${table} a url, since its type is ${type}.`);
  return undefined;
}

/** Finds an unset variable or an unusable value among a server's settings. */
function findValueFault(id: string, { settings, schema }: LoadedConfig, env: Environment): string | undefined {
  const written = settings.filter(({ path }) => path[0] === "mcp" && path[1] === id);
  const inForce = [...new Map(written.map((setting) => [formatKey(setting.path), setting])).values()];
  const unset = inForce.flatMap(listVariables).find((name) => env[name] === undefined);
  if (unset) return `[${formatKey(["mcp", id])}] uses \${${unset}}, which is not set. Set it, and start bmo again.`;
  return inForce.map((setting) => findServerFault(expandVariables(setting, env, schema))).find(Boolean);
}

function toServerStatus(server: McpServer, budget: number): McpServerStatus {
  const { id, state, connection, catalogue, problem, settings, mask } = server;
  const { type, command, url } = settings;
  const target = command ?? url;
  const tenth = Math.ceil(budget / 10);
  const tools = catalogue.tools.filter((tool) => !tool.isDisabled).map((tool) => tool.publicName);
  const prompts = catalogue.prompts.map((prompt) => prompt.command);
  return {
    id,
    state,
    type: connection?.type ?? type ?? (command ? "stdio" : url ? "http" : null),
    target: target ? shorten(mask.text(hideUrlCredentials(target)), 200) : null,
    protocol_version: connection?.protocolVersion ?? null,
    signed_in: server.vault.read().tokens !== undefined,
    problem: problem ? shorten(problem, Math.max(tenth, 200)) : null,
    tool_count: tools.length,
    tools: takeWhileFits(tools, 6 * tenth),
    prompts: takeWhileFits(prompts, tenth),
    has_resources: connection?.capabilities.resources !== undefined,
    notes: takeWhileFits(catalogue.notes.map(mask.text), tenth),
    stderr: server.stderr.slice(-tenth).toWellFormed(),
  };
}
