// Translates other agents' names for tools into bmo's, for rules, hooks' matchers and the model's calls.

interface BorrowedNames {
  /** People bring Claude Code's names along in their rules and hooks, and models call them. */
  claude?: string[];
  /** Models also call these names, most of which come from Codex, Gemini CLI, opencode and pi. */
  others?: string[];
}

const BORROWED_NAMES: Record<string, BorrowedNames> = {
  bash: { claude: ["Bash"], others: ["sh", "shell", "shell_command", "exec_command", "run_shell_command"] },
  view: { claude: ["Read"], others: ["read_file", "view_image", "list", "list_dir", "list_directory"] },
  search: { claude: ["Grep", "Glob", "LS"], others: ["find", "grep_files", "grep_search", "search_file_content"] },
  edit: { claude: ["Edit", "NotebookEdit"], others: ["replace", "str_replace", "edit_file"] },
  multiedit: { claude: ["MultiEdit"] },
  write: { claude: ["Write"], others: ["write_file"] },
  apply_patch: { others: ["patch"] },
  web_fetch: { claude: ["WebFetch"] },
  web_search: { claude: ["WebSearch"], others: ["google_web_search"] },
  spawn_agent: { claude: ["Agent", "Task"] },
  todos: { claude: ["TodoWrite"], others: ["write_todos", "update_plan"] },
  ask_question: { claude: ["AskUserQuestion"], others: ["question", "ask_user", "request_user_input"] },
  job_output: { claude: ["BashOutput", "TaskOutput"] },
  job_kill: { claude: ["KillShell", "KillBash", "TaskStop"] },
  set_plan_artifact: { claude: ["ExitPlanMode"] },
  tool_help: { others: ["tool_search"] },
};

export function getClaudeNames(tool: string): string[] {
  return (Object.hasOwn(BORROWED_NAMES, tool) && BORROWED_NAMES[tool]?.claude) || [];
}

export function isClaudeName(written: string): boolean {
  return Object.values(BORROWED_NAMES).some(({ claude }) => claude?.includes(written));
}

/**
 * Gives bmo's name, in lower case, for a tool that a setting names as bmo or Claude Code does. A hook's matcher is
 * tested against only those two programs' names, so a setting may use no others.
 */
export function toOwnToolName(written: string): string {
  const name = toOwnMcpName(written.toLowerCase());
  const isMeant = (tool: string): boolean => getClaudeNames(tool).some((each) => each.toLowerCase() === name);
  return Object.keys(BORROWED_NAMES).find(isMeant) ?? name;
}

/** Claude Code and Codex write `mcp__server__tool` where bmo writes `mcp_server_tool`. */
export function toOwnMcpName(written: string): string {
  return written.startsWith("mcp__") ? written.replace("__", "_").replace("__", "_") : written;
}

/** Finds the one of `tools` that a name stands for, in any spelling and in any agent's words. */
export function findMeantTool(written: string, tools: readonly string[]): string | undefined {
  const folded = foldName(written);
  const isSame = (name: string): boolean => foldName(name) === folded;
  const hasAlias = ([, { claude = [], others = [] }]: [string, BorrowedNames]): boolean =>
    claude.some(isSame) || others.some(isSame);
  const meant = tools.find(isSame) ?? Object.entries(BORROWED_NAMES).find(hasAlias)?.[0];
  return meant && tools.includes(meant) ? meant : undefined;
}

/** Makes `filePath`, `file-path` and `file_path` equal. A flag such as `-C` stays, since `-c` means something else. */
export function foldName(name: string): string {
  return name.startsWith("-") ? name : name.replace(/(?<=[^_-])[_-]/g, "").toLowerCase();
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
