import { type AgentRuntime, defineFeature, type Feature, type Run, runState } from "../../../agent/index.ts";
import type { Environment } from "../../../config/dirs.ts";
import type { LoadedConfig } from "../../../config/load.ts";
import { isUnder } from "../../../config/settings.ts";
import type { Hub } from "./hub.ts";
import { LIST_RESOURCES, READ_RESOURCE, stemsOf, TOOL_PREFIX } from "./names.ts";
import { resourceTools, serverCommands } from "./operations.ts";
import { adviceOnServerTool, mcpSetting } from "./settings.ts";

const LABEL = "MCP servers";
/** By then a request is on its way, so that loading the SDK and starting programs cannot slow it. */
const HEAD_START_MILLISECONDS = 100;

export interface Surroundings {
  loaded: LoadedConfig;
  env: Environment;
  commandEnv: Record<string, string>;
}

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
  const surroundings = { loaded: agent.loaded, env: agent.options.env, commandEnv: agent.commandEnv };
  const { agents } = agent.config;
  const mcp = mcpSetting.read(agent.config);
  // As written, so that a server whose address is faulty is warned of.
  const addresses = surroundings.loaded.settings.filter(({ path }) => isUnder(path, "mcp.*.command", "mcp.*.url"));
  const enabled = [...stemsOf(Object.keys(mcp))].filter(
    ([id]) => !mcp[id]?.disabled && addresses.some(({ path }) => path[1] === id),
  );
  let opening: Promise<Hub> | undefined;
  let hub: Hub | undefined;
  let timer: Timer | undefined;

  function open(): Promise<Hub> {
    opening ??= import("./hub.ts").then(({ Hub }) => {
      hub = new Hub(agent, surroundings);
      return hub;
    });
    return opening;
  }

  async function close(): Promise<void> {
    clearTimeout(timer);
    await (await opening)?.close();
  }

  const commands = serverCommands(open, Object.keys(mcp));
  const prefixes = Object.keys(mcp).map((id) => `${TOOL_PREFIX}${id.replace(/[^\w-]/g, "_").toLowerCase()}`);
  const lateToolNames = { prefix: TOOL_PREFIX, advise: (name: string) => adviceOnServerTool(name, prefixes) };
  if (enabled.length === 0) return { operations: commands, lateToolNames, close };

  function isOfUse({ session }: Run): boolean {
    const allowed = agents[session.fold(runState).run?.agent ?? ""]?.tools.allowed;
    return (
      allowed?.some((name) => name.startsWith(TOOL_PREFIX) || [LIST_RESOURCES, READ_RESOURCE].includes(name)) ?? true
    );
  }

  async function warn({ session }: Run): Promise<void> {
    for (const text of hub?.takeWarnings() ?? []) session.append("warning.raised", { text });
  }

  const names = enabled.map(([, stem]) => stem).join(", ");
  const briefing = `${LABEL}: ${names}. Give tool_help a server's name or a purpose to find their tools (mcp_<server>_<tool>) and resources.`;
  const startAll = async (): Promise<void> => (await open()).startAll();

  return {
    operations: [...commands, ...resourceTools(open)],
    lateToolNames,
    lateTools: {
      label: LABEL,
      prefix: TOOL_PREFIX,
      known: () => hub?.tools() ?? [],
      expect: async (wanted, signal) => (await open()).expectTools(wanted, signal),
      gather: async (words, signal) => (await open()).gather(words, signal),
    },
    lateCommands: {
      known: () => hub?.prompts() ?? [],
      expect: async (name, signal) => (await open()).expectPrompt(name, signal),
    },
    promptSections: async (run) => (isOfUse(run) ? [{ topic: LABEL, text: briefing }] : []),
    async beforeRequest(run) {
      if (isOfUse(run)) timer ??= setTimeout(startAll, HEAD_START_MILLISECONDS).unref();
      await warn(run);
    },
    async afterReply(run) {
      if (isOfUse(run)) await startAll();
      return undefined;
    },
    afterRun: warn,
    close,
  };
}
