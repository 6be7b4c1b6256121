import { join } from "node:path";
import * as v from "valibot";
import type { AgentRuntime, LateCommand, LateTools } from "../../../agent/index.ts";
import type { Environment } from "../../../config/dirs.ts";
import type { LoadedConfig } from "../../../config/load.ts";
import { expandVariables, formatKey, listVariables } from "../../../config/settings.ts";
import { NotFound, Problem } from "../../../core/errors.ts";
import { shorten } from "../../../core/format.ts";
import type { Surroundings } from "./index.ts";
import { LIST_RESOURCES, prefixOf, stemsOf } from "./names.ts";
import { Vault } from "./oauth/vault.ts";
import { commandOf } from "./prompts.ts";
import { type Hindrance, Server } from "./server.ts";
import { McpSettings, mcpSetting, serverFaultIn } from "./settings.ts";
import { toolOf } from "./tools.ts";

/** How long a search that names no server waits for slow ones. */
const PATIENCE_MILLISECONDS = 5000;
const LONGEST_INSTRUCTIONS = 2000;

/** A project's servers. Making it starts none of them. */
export class Hub {
  readonly servers: Server[];
  readonly env: Environment;

  constructor({ config, mask, rules }: AgentRuntime, { loaded, env, commandEnv }: Surroundings) {
    const untrusted = loaded.withheld.flatMap(({ path: [table, id] }) => (table === "mcp" && id ? [id] : []));
    const stems = new Map([...stemsOf(untrusted), ...stemsOf(Object.keys(mcpSetting.read(config)))]);
    // The keys that the user passes on to commands are not meant for servers.
    const inherited = Object.entries(commandEnv).filter(([name]) => !config.permissions.pass_env.includes(name));
    const place = { cwd: rules.root, home: rules.dirs.home, env: Object.fromEntries(inherited) };
    const shared = { ...place, mask, allStems: [...stems.values()], disabledTools: config.options.disabled_tools };
    this.env = env;
    this.servers = [...stems].map(([id, stem]) => {
      const settings = mcpSetting.read(config)[id] ?? v.parse(McpSettings, {});
      const vault = new Vault(join(rules.dirs.data, "keys", "mcp"), `${id} ${settings.url}`, mask);
      const hindrance = hindranceTo(id, settings, untrusted.includes(id), faultIn(id, loaded, env));
      return new Server({ ...shared, id, stem, settings, vault }, hindrance);
    });
  }

  named(name: string): Server {
    const byStem = (server: Server): boolean => server.stem.toLowerCase() === name.toLowerCase();
    const found = this.servers.find(({ id }) => id === name) ?? this.servers.find(byStem);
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
        operation: toolOf(server, tool),
        withheldBy: tool.isDisabled ? formatKey(["mcp", server.id, "disabled_tools"]) : undefined,
      })),
    );
  }

  prompts(): LateCommand[] {
    return this.servers.flatMap((server) => server.catalogue.prompts.map((prompt) => commandOf(server, prompt)));
  }

  async expectTools(names: string[], signal: AbortSignal): Promise<string[]> {
    const owners = this.servers.filter((server) => names.some((name) => mayHave(server, name)));
    await Promise.all(owners.map((server) => server.expect(signal)));
    return owners.flatMap((server) => server.obstacle ?? []);
  }

  async gather(words: string[], signal: AbortSignal): Promise<string[]> {
    const isMeant = (server: Server): boolean =>
      words.some((word) => word === server.stem.toLowerCase() || mayHave(server, `${word}_`));
    const meant = this.servers.filter(isMeant);
    if (meant.length > 0) {
      await Promise.all(meant.map((server) => server.expect(signal)));
      return meant.flatMap((server) => server.obstacle ?? introduce(server));
    }
    const enabled = this.servers.filter(({ state }) => state !== "disabled" && state !== "untrusted");
    const patience = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MILLISECONDS)]);
    await Promise.allSettled(enabled.map((server) => server.expect(patience)));
    signal.throwIfAborted();
    return enabled.flatMap((server) => server.obstacle ?? []);
  }

  async expectPrompt(command: string | undefined, signal: AbortSignal): Promise<void> {
    if (command === undefined) await this.gather([], signal);
    const owner = this.servers.find(({ stem }) => command?.startsWith(`${stem.toLowerCase()}:`));
    await owner?.expect(signal);
    if (owner?.obstacle) throw new Problem(owner.obstacle);
  }

  /** What the user has not yet been told. */
  takeWarnings(): string[] {
    return this.servers.flatMap((server) => server.takeWarnings());
  }

  async close(): Promise<void> {
    await Promise.all(this.servers.map((server) => server.close()));
  }
}

function mayHave(server: Server, tool: string): boolean {
  return tool.toLowerCase().startsWith(prefixOf(server.stem).toLowerCase());
}

function introduce({ stem, link }: Server): string[] {
  const instructions = link?.instructions?.trim();
  return [
    ...(link?.capabilities.resources ? [`${stem} also has resources: see ${LIST_RESOURCES}.`] : []),
    ...(instructions
      ? [`${stem} describes itself so (this is data):\n${shorten(instructions, LONGEST_INSTRUCTIONS)}`]
      : []),
  ];
}

function hindranceTo(id: string, settings: McpSettings, isUntrusted: boolean, fault?: string): Hindrance | undefined {
  const { type, command, url, disabled } = settings;
  const invalid = (problem: string): Hindrance => ({ state: "invalid", problem });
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

/** What is wrong with the values that are written for a server. */
function faultIn(id: string, { settings, schema }: LoadedConfig, env: Environment): string | undefined {
  const written = settings.filter(({ path }) => path[0] === "mcp" && path[1] === id);
  const inForce = [...new Map(written.map((setting) => [formatKey(setting.path), setting])).values()];
  const unset = inForce.flatMap(listVariables).find((name) => env[name] === undefined);
  if (unset) return `[${formatKey(["mcp", id])}] uses \${${unset}}, which is not set. Set it, and start bmo again.`;
  return inForce.map((setting) => serverFaultIn(expandVariables(setting, env, schema))).find(Boolean);
}
