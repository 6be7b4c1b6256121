import * as v from "valibot";
import {
  type AgentRuntime,
  findProfile,
  listSubagents,
  type Operation,
  operation,
  renderSubagents,
} from "../../../agent/index.ts";
import { nonEmptyText } from "../../../config/fields.ts";

interface Profile {
  name: string;
  description: string;
  /** Null for the session's own. */
  model: string | null;
  /** Null for all. */
  tools: readonly string[] | null;
}

export function rosterOperations({ config, log }: AgentRuntime): Operation[] {
  function profileOf(name: string): Profile {
    const { description = "", model = null, tools } = findProfile(config, name);
    return { name, description, model, tools: tools.allowed ?? null };
  }
  const profiles = (): Profile[] => Object.keys(config.agents).map(profileOf);

  const list = operation({
    summary: "List the agents, and this session's sub-agents",
    input: v.object({}),
    names: { slash: "agents" },
    run: (_, { session }) => ({ agents: profiles(), children: listSubagents(log, session) }),
    render: ({ agents, children }) =>
      [describe(agents), children.length > 0 && `Sub-agents of this session:\n${renderSubagents(children)}`]
        .filter(Boolean)
        .join("\n\n"),
  });

  const choose = operation({
    summary: "Choose the agent for the prompts that follow",
    input: v.object({ name: v.optional(v.pipe(nonEmptyText, v.toLowerCase())) }),
    names: { slash: "agent [name]" },
    run: ({ name }) => ({ chosen: name, agents: name ? [profileOf(name)] : profiles() }),
    render: ({ chosen, agents }) => (chosen ? `The agent is now ${chosen}.` : describe(agents)),
    choices: async () => profiles().map(({ name, description }) => ({ value: name, hint: description })),
    sets: ({ chosen }) => (chosen ? { agent: chosen } : {}),
  });

  return [list, choose];
}

function describe(profiles: Profile[]): string {
  const lines = profiles.flatMap(({ name, description, model, tools }) => [
    description ? `${name}: ${description}` : name,
    `  model: ${model ?? "the session's"}`,
    `  tools: ${tools ? tools.join(", ") || "none" : "all"}`,
  ]);
  return lines.join("\n");
}
