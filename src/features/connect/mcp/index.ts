// The MCP client: the user's commands, and the points at which servers' tools and prompts join a run. Everything that
// talks to a server is loaded on first use.
import * as v from "valibot";
import {
  type AgentRuntime,
  defineFeature,
  type Feature,
  type Operation,
  operation,
  type Run,
  runState,
  status,
} from "../../../agent/index.ts";
import type { Environment } from "../../../config/dirs.ts";
import { flag, nonEmptyText } from "../../../config/fields.ts";
import { isUnder } from "../../../config/settings.ts";
import { plural } from "../../../core/format.ts";
import type { McpContent } from "./adapters.ts";
import { createSlugs, LIST_RESOURCES, READ_RESOURCE, sanitizeName, TOOL_PREFIX } from "./names.ts";
import type { McpRegistry, McpServerStatus, McpStatus } from "./registry.ts";
import { adviseOnToolName, mcpSetting } from "./settings.ts";

const LABEL = "MCP servers";
/** Servers start after this delay. By then a request is on its way, so that loading the SDK cannot slow it. */
const HEAD_START_MILLISECONDS = 100;

type OpenRegistry = () => Promise<McpRegistry>;

export const mcpFeature = defineFeature({
  name: "mcp",
  scope: "project",
  settings: [mcpSetting],
  conditionalTools: [LIST_RESOURCES, READ_RESOURCE],
  dataFiles: { "keys/mcp/[0-9a-f]{32}\\.(key|key\\.new\\.key|lock)": "file" },
  help: { mcp: ["Connect other programs", 20] },
  create,
});

function create(agent: AgentRuntime): Feature {
  const { agents } = agent.config;
  const mcp = mcpSetting.read(agent.config);
  // The settings are read as written, so that a server whose address is faulty gets a warning.
  const addresses = agent.loaded.settings.filter(({ path }) => isUnder(path, "mcp.*.command", "mcp.*.url"));
  const enabled = [...createSlugs(Object.keys(mcp))].filter(
    ([id]) => !mcp[id]?.disabled && addresses.some(({ path }) => path[1] === id),
  );
  let opening: Promise<McpRegistry> | undefined;
  let registry: McpRegistry | undefined;
  let timer: Timer | undefined;

  function open(): Promise<McpRegistry> {
    opening ??= import("./registry.ts").then(({ McpRegistry }) => {
      registry = new McpRegistry(agent);
      return registry;
    });
    return opening;
  }

  async function close(): Promise<void> {
    clearTimeout(timer);
    await (await opening)?.close();
  }

  const commands = createCommands(open, Object.keys(mcp), agent.options.env);
  const prefixes = Object.keys(mcp).map((id) => `${TOOL_PREFIX}${sanitizeName(id).toLowerCase()}`);
  const lateToolNames = { prefix: TOOL_PREFIX, advise: (name: string) => adviseOnToolName(name, prefixes) };
  if (enabled.length === 0) return { operations: commands, lateToolNames, close };

  function canUseServers({ session }: Run): boolean {
    const allowed = agents[session.fold(runState).run?.agent ?? ""]?.tools.allowed;
    return (
      allowed?.some((name) => name.startsWith(TOOL_PREFIX) || [LIST_RESOURCES, READ_RESOURCE].includes(name)) ?? true
    );
  }

  async function raiseWarnings({ session }: Run): Promise<void> {
    for (const text of registry?.takeWarnings() ?? []) session.append("warning.raised", { text });
  }

  const names = enabled.map(([, slug]) => slug).join(", ");
  const hint = `${LABEL}: ${names}. Give tool_help a server's name or a purpose to find their tools (mcp_<server>_<tool>) and resources.`;
  const startAll = async (): Promise<void> => (await open()).startAll();

  return {
    operations: [...commands, ...createResourceTools(open)],
    lateToolNames,
    lateTools: {
      label: LABEL,
      prefix: TOOL_PREFIX,
      known: () => registry?.tools() ?? [],
      expect: async (wanted, signal) => (await open()).expectTools(wanted, signal),
      gather: async (words, signal) => (await open()).gather(words, signal),
    },
    lateCommands: {
      known: () => registry?.prompts() ?? [],
      expect: async (name, signal) => (await open()).expectPrompt(name, signal),
    },
    promptSections: async (run) => (canUseServers(run) ? [{ topic: LABEL, text: hint }] : []),
    async beforeRequest(run) {
      if (canUseServers(run)) timer ??= setTimeout(startAll, HEAD_START_MILLISECONDS).unref();
      await raiseWarnings(run);
    },
    async afterReply(run) {
      if (canUseServers(run)) await startAll();
      return undefined;
    },
    afterRun: raiseWarnings,
    close,
  };
}

function createCommands(open: OpenRegistry, ids: string[], env: Environment): Operation[] {
  const show = status({
    summary: "Show the MCP servers, their tools, and why any does not work",
    input: v.object({ probe: flag("Start the servers and ask them") }),
    names: { cli: "config show-mcp", slash: "mcp", tool: "get_mcp_status", http: "GET /v1/mcp-status" },
    async run({ probe }, { signal }) {
      const registry = await open();
      await Promise.all(registry.servers.map((server) => (probe ? server.probe(signal) : server.refreshLists(signal))));
      return registry.getStatus();
    },
    render: describeStatus,
  });

  const reconnect = operation({
    summary: "Restart an MCP server, or all of them",
    input: v.object({ server: v.optional(nonEmptyText) }),
    names: { slash: "mcp reconnect [server]" },
    run: async ({ server }, { signal }) => {
      const registry = await open();
      await Promise.all((server ? [registry.getServer(server)] : registry.servers).map((each) => each.restart(signal)));
      return registry.getStatus();
    },
    render: describeStatus,
  });

  const login = operation({
    summary: "Sign in to an MCP server, in the browser",
    input: v.object({ server: nonEmptyText }),
    names: { cli: "mcp login <server>" },
    run: async ({ server }, { signal }) => {
      const [registry, { logIn }] = await Promise.all([open(), import("./oauth/login.ts")]);
      await logIn(registry.getServer(server), env, signal);
      return { server };
    },
    render: ({ server }) => `Signed in to ${server}.`,
  });

  const logout = operation({
    summary: "Forget the tokens for an MCP server",
    input: v.object({ server: nonEmptyText }),
    names: { cli: "mcp logout <server>", slash: "mcp logout <server>" },
    run: async ({ server }, { signal }) => ({
      server,
      had_tokens: await (await open()).getServer(server).vault.erase(signal),
    }),
    render: ({ server, had_tokens }) =>
      had_tokens ? `Signed out of ${server}.` : `You were not signed in to ${server}.`,
    choices: async () => ids.map((value) => ({ value })),
  });

  return [show, reconnect, login, logout];
}

function createResourceTools(open: OpenRegistry): Operation[] {
  const list = operation({
    summary: "List an MCP server's resources (documents and data) and URI templates.",
    input: v.object({ server: nonEmptyText, cursor: v.optional(v.string()) }),
    names: { tool: LIST_RESOURCES },
    subject: ({ server }) => server,
    prepare: async ({ server, cursor }, call) =>
      (await import("./adapters.ts")).prepareListing((await open()).getServer(server), cursor, call),
    render: (listing: string) => listing,
  });

  const read = operation({
    summary: "Read a resource of an MCP server.",
    input: v.object({ server: nonEmptyText, uri: nonEmptyText }),
    names: { tool: READ_RESOURCE },
    subject: ({ server, uri }) => `${server} ${uri}`,
    prepare: async ({ server, uri }, call) =>
      (await import("./adapters.ts")).prepareReading((await open()).getServer(server), uri, call),
    render: ({ text }: McpContent) => text,
    images: ({ images }) => images,
  });

  return [list, read];
}

function describeStatus({ source, servers }: McpStatus): string {
  if (servers.length === 0) return "No MCP servers. Add one to the config as [mcp.<id>], with a command or a url.";
  const lead =
    source === "live" ? "Live, from this process." : "From the config alone. Add --probe to start the servers.";
  return [lead, ...servers.flatMap(describeServer)].join("\n");
}

function describeServer(server: McpServerStatus): string[] {
  const { id, state, type, target, protocol_version, tool_count, tools, prompts, problem, notes, stderr } = server;
  const more = tool_count > tools.length ? ", …" : "";
  const details = [
    target && `${type}: ${target}`,
    problem,
    state === "ready" && `${plural(tool_count, "tool")}${tool_count > 0 ? `: ${tools.join(", ")}${more}` : ""}`,
    prompts.length > 0 && `prompts: ${prompts.map((name) => `/${name}`).join(", ")}`,
    ...notes,
    ...(state !== "ready" && stderr ? ["Its stderr ends:", ...stderr.split("\n").map((line) => `  ${line}`)] : []),
  ];
  const heading = `${id}: ${state.replace("_", " ")}${protocol_version ? ` (protocol ${protocol_version})` : ""}`;
  return [heading, ...details.filter(Boolean).map((line) => `  ${line}`)];
}
