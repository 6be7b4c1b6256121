import { claudeNamesOf, matcherPattern, namesInMatcher, ownToolName } from "../../config/tool-names.ts";
import { UsageProblem } from "../../core/errors.ts";
import { meantBy } from "../../core/words.ts";
import type { AgentRuntime } from "../runtime.ts";

/** Tools that exist only in some set-ups, or that the toolbox adds. */
const CONDITIONAL = `tool_help tool_call invoke_a2a agentic_fetch web_search semantic_search staged_list staged_accept
  staged_accept_all staged_reject lsp_diagnostics lsp_definition lsp_references lsp_symbols lsp_rename lsp_restart
  list_mcp_resources read_mcp_resource`;

/** Tools of Claude Code that bmo has nothing like, so that a guard on one leaves nothing open. */
const ABSENT = /^(notebookread|todoread|powershell|skill|slashcommand|enterplanmode)$/;

/** Warnings about settings that name no tool. In a guard such a name would leave the tool open, so it is an error. */
export function checkToolNames({ config, rules, features }: AgentRuntime): string[] {
  const present = features.flatMap(({ operations = [] }) => operations.flatMap(({ names }) => names.tool ?? []));
  const tools = [...present, ...CONDITIONAL.split(/\s+/)];
  const servers = Object.keys(config.mcp).map((id) => `mcp_${id.replace(/[^\w-]/g, "_").toLowerCase()}`);

  function faultOf(setting: string, name: string): string | undefined {
    if (tools.includes(name)) return undefined;
    const advice = name.startsWith("mcp_") ? adviceOnServerTool(name, servers) : adviceOn(name, tools);
    return advice && `${setting} names "${name}", which is no tool. ${advice}`;
  }

  function insist(setting: string, names: readonly string[]): void {
    const fault = names.map((name) => (ABSENT.test(name) ? undefined : faultOf(setting, name))).find(Boolean);
    if (fault) throw new UsageProblem(fault);
  }

  insist("options.disabled_tools", config.options.disabled_tools);
  for (const point of ["pre_tool_use", "post_tool_use"] as const) {
    for (const { matcher } of config.options.hooks.runloop[point]) {
      if (!matcher || matcher === "*") continue;
      const names = namesInMatcher(matcher);
      if (names) insist(`The matcher of a ${point} hook`, names.map(ownToolName));
      else if (!mayMatch(matcher, tools)) {
        throw new UsageProblem(`The matcher "${matcher}" of a ${point} hook matches no tool's whole name. See /tools.`);
      }
    }
  }

  const lists = {
    "options.resident_tools": config.options.resident_tools,
    "permissions.allowed_tools or --auto-approve-tools": rules.permissions.allowed_tools,
    ...Object.fromEntries(
      Object.entries(config.agents).map(([id, agent]) => [`agents.${id}.tools.allowed`, agent.tools.allowed]),
    ),
  };
  return Object.entries(lists).flatMap(([setting, names = []]) =>
    names.flatMap((name) => faultOf(setting, name) ?? []),
  );
}

function adviceOn(name: string, tools: string[]): string {
  const meant = /^(sh|shell)$/.test(name) ? "bash" : meantBy(ownToolName(name), tools);
  if (meant) return `Did you mean ${meant}?`;
  return /[(*]/.test(name) ? "Give a whole name, with no pattern or argument. See /tools." : "See /tools.";
}

/** A server's tools are not known yet. A server that is not configured here may be in another project. */
function adviceOnServerTool(name: string, servers: string[]): string | undefined {
  if (/[^\w-]/.test(name) || servers.includes(name)) return "Name each tool whole, or set `disabled` on the server.";
  if (servers.some((server) => name.startsWith(`${server}_`))) return undefined;
  const starts = [...name.matchAll(/_/g)].map(({ index }) => name.slice(0, index));
  // Short names differ by little, and are no slips for each other.
  const meant = starts.map((start) => start.length > "mcp_abc".length && meantBy(start, servers)).find(Boolean);
  return meant ? `Did you mean a tool that begins with ${meant}_?` : undefined;
}

/** An expression that begins with a wildcard, or speaks of MCP, may match a tool that a server has yet to list. */
function mayMatch(matcher: string, tools: string[]): boolean {
  const pattern = matcherPattern(matcher);
  const names = tools.flatMap((tool) => [tool, ...claudeNamesOf(tool)]);
  return /^\^?\(?[.[\\]|mcp/i.test(matcher) || names.some((name) => pattern.test(name));
}
