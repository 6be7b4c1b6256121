// The hooks' settings, the check of their matchers, and what tells a hook that was written for Claude Code.
import * as v from "valibot";
import type { KnownTools } from "../../../agent/index.ts";
import { nonEmptyText, seconds } from "../../../config/fields.ts";
import { defineSetting } from "../../../config/schema.ts";
import { compileMatcher, getClaudeNames, parseMatcherNames, toOwnToolName } from "../../../config/tool-names.ts";
import { UsageProblem } from "../../../core/errors.ts";

const Hook = v.object({
  command: nonEmptyText,
  matcher: v.optional(
    v.pipe(
      v.string(),
      v.check((source) => source === "*" || isRegExp(source), "must be a regular expression, such as edit|write"),
    ),
  ),
  timeout: v.optional(seconds, 60),
});

const hookList = v.optional(v.array(Hook), []);

const Hooks = v.object({
  runloop: v.optional(
    v.object({ pre_tool_use: hookList, post_tool_use: hookList, pre_inference: hookList, post_inference: hookList }),
    {},
  ),
  lifecycle: v.optional(
    v.object({ session_start: hookList, session_end: hookList, before_agent: hookList, after_agent: hookList }),
    {},
  ),
});

export type Hook = v.InferOutput<typeof Hook>;
export type HookSettings = v.InferOutput<typeof Hooks>;

export const hooksSetting = defineSetting({
  key: "options.hooks",
  schema: v.optional(Hooks, {}),
  traits: {
    "options.hooks": ["safety", "additive", "shellCommand"],
    "options.hooks.runloop": ["guard"],
    "options.hooks.lifecycle.session_start": ["guard"],
    "options.hooks.lifecycle.before_agent": ["guard"],
    "options.hooks.lifecycle.after_agent": ["guard"],
  },
});

export type HookName = keyof HookSettings["runloop"] | keyof HookSettings["lifecycle"];

/** A hook that was written for Claude Code is told that program's names for events. */
export const CLAUDE_EVENTS: Partial<Record<HookName, string>> = {
  session_start: "SessionStart",
  before_agent: "UserPromptSubmit",
  pre_tool_use: "PreToolUse",
  post_tool_use: "PostToolUse",
  after_agent: "Stop",
  session_end: "SessionEnd",
};

/** Throws if a matcher names no tool, since that hook would guard nothing. */
export function checkMatchers({ runloop }: HookSettings, tools: KnownTools): void {
  for (const point of ["pre_tool_use", "post_tool_use"] as const) {
    for (const { matcher } of runloop[point]) {
      if (!matcher || matcher === "*") continue;
      const names = parseMatcherNames(matcher);
      if (names) tools.require(`The matcher of a ${point} hook`, names.map(toOwnToolName));
      else if (!mayMatch(matcher, tools.names)) {
        throw new UsageProblem(`The matcher "${matcher}" of a ${point} hook matches no tool's whole name. See /tools.`);
      }
    }
  }
}

/** An expression that begins with a wildcard, or speaks of MCP, may match a tool that a server has yet to list. */
function mayMatch(matcher: string, tools: string[]): boolean {
  const pattern = compileMatcher(matcher);
  const names = tools.flatMap((tool) => [tool, ...getClaudeNames(tool)]);
  return /^\^?\(?[.[\\]|mcp/i.test(matcher) || names.some((name) => pattern.test(name));
}

/** Tells whether a hook is plainly Claude Code's, by the matcher `*` or that program's folder, variables or names. */
export function isFromClaudeCode({ matcher, command }: Hook): boolean {
  const testsItsNames = /\b(Bash|Edit|Write|Read)\b/.test(command) && !/\b(bash|edit|write|view)\b/.test(command);
  return matcher === "*" || /\.claude[\\/]|\bCLAUDE_/.test(command) || (testsItsNames && command.includes("tool_name"));
}

function isRegExp(source: string): boolean {
  try {
    return Boolean(new RegExp(source));
  } catch {
    return false;
  }
}
