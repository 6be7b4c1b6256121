// Checks at the start that the tools which the config names exist.
import { findMeantTool, toOwnToolName } from "../../config/tool-names.ts";
import { UsageProblem } from "../../core/errors.ts";
import { findMisspelt } from "../../core/format.ts";
import type { AgentRuntime } from "../runtime.ts";

/** bmo has nothing like these tools of Claude Code, so a restriction on one leaves nothing open. */
const ABSENT = /^(notebookread|todoread|powershell|skill|slashcommand|enterplanmode)$/;

export interface KnownTools {
  /** These are the names of all of bmo's own tools, whether they are on or off. */
  names: string[];
  /** Throws if a restriction, which `setting` describes, names something that is no tool. */
  require(setting: string, names: readonly string[]): void;
}

/**
 * Gives warnings about settings that name no tool. In a restriction such a name would leave the tool open, so it is an error.
 */
export function checkToolNames({ config, rules, features, manifests }: AgentRuntime): string[] {
  const present = features.flatMap(({ operations = [] }) => operations.flatMap(({ names }) => names.tool ?? []));
  const tools = [
    ...present,
    "tool_help",
    "tool_call",
    ...manifests.flatMap(({ conditionalTools = [] }) => conditionalTools),
  ];

  function describeFault(setting: string, name: string): string | undefined {
    if (tools.includes(name)) return undefined;
    const source = features.find(({ lateToolNames }) => lateToolNames && name.startsWith(lateToolNames.prefix));
    const advice = source ? source.lateToolNames?.advise(name) : adviseOnName(name, tools);
    return advice && `${setting} names "${name}", which is no tool. ${advice}`;
  }

  function insist(setting: string, names: readonly string[]): void {
    const fault = names.map((name) => (ABSENT.test(name) ? undefined : describeFault(setting, name))).find(Boolean);
    if (fault) throw new UsageProblem(fault);
  }

  insist("options.disabled_tools", config.options.disabled_tools);
  for (const feature of features) feature.checkToolNames?.({ names: tools, require: insist });

  const lists = {
    "options.resident_tools": config.options.resident_tools,
    "permissions.allowed_tools or --auto-approve-tools": rules.permissions.allowed_tools,
    ...Object.fromEntries(
      Object.entries(config.agents).map(([id, agent]) => [`agents.${id}.tools.allowed`, agent.tools.allowed]),
    ),
  };
  return Object.entries(lists).flatMap(([setting, names = []]) =>
    names.flatMap((name) => describeFault(setting, name) ?? []),
  );
}

function adviseOnName(name: string, tools: string[]): string {
  const meant = findMeantTool(name, tools) ?? findMisspelt(toOwnToolName(name), tools);
  if (meant) return `Did you mean ${meant}?`;
  return /[(*]/.test(name) ? "Give a whole name, with no pattern or argument. See /tools." : "See /tools.";
}
