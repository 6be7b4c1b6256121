// Translates between Claude Code's names for tools and bmo's, for rules and hooks' matchers.

/** These are claude Code's names for bmo's tools. People bring them along in their rules and hooks. */
const CLAUDE_NAMES: Record<string, string[]> = {
  bash: ["Bash"],
  view: ["Read"],
  search: ["Grep", "Glob", "LS"],
  edit: ["Edit", "NotebookEdit"],
  multiedit: ["MultiEdit"],
  write: ["Write"],
  web_fetch: ["WebFetch"],
  web_search: ["WebSearch"],
  spawn_agent: ["Agent", "Task"],
  todos: ["TodoWrite"],
  ask_question: ["AskUserQuestion"],
  job_output: ["BashOutput", "TaskOutput"],
  job_kill: ["KillShell", "KillBash", "TaskStop"],
  set_plan_artifact: ["ExitPlanMode"],
};

export function getClaudeNames(tool: string): string[] {
  return (Object.hasOwn(CLAUDE_NAMES, tool) && CLAUDE_NAMES[tool]) || [];
}

export function isClaudeName(written: string): boolean {
  return Object.values(CLAUDE_NAMES).some((names) => names.includes(written));
}

/** Gives bmo's name, in lower case, for a tool that is named as either program names it. */
export function toOwnToolName(written: string): string {
  const name = written.toLowerCase();
  if (name.startsWith("mcp__")) return name.replace("__", "_").replace("__", "_");
  const isMeant = (tool: string): boolean => getClaudeNames(tool).some((each) => each.toLowerCase() === name);
  return Object.keys(CLAUDE_NAMES).find(isMeant) ?? name;
}

/** Whoever disables `edit` or `write` means the tools that do the same under another name too. */
export function addEquivalentTools(disabled: string[]): string[] {
  const twins: Record<string, string[]> = { edit: ["multiedit", "apply_patch"], write: ["apply_patch"] };
  return [...new Set(disabled.flatMap((name) => [name, ...(Object.hasOwn(twins, name) ? (twins[name] ?? []) : [])]))];
}

/** Lists the names in a hook's matcher, if it is a mere list such as `Edit|Write` or `edit, write`. */
export function parseMatcherNames(matcher: string): string[] | undefined {
  return /^\^?(\([\w|-]+\)|[\w\s|,-]+)\$?$/.test(matcher) ? (matcher.match(/[\w-]+/g) ?? []) : undefined;
}

/**
 * Builds the expression that a tool's whole name must match. Claude Code has two underscores in the names of MCP tools.
 */
export function compileMatcher(matcher: string, flags: string = "i"): RegExp {
  const source = parseMatcherNames(matcher)?.join("|") ?? matcher;
  return new RegExp(`^(?:${source.replaceAll("__", "_{1,2}")})$`, flags);
}
