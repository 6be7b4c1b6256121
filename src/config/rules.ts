// The schemas of the lists of allowed and denied commands and paths. A denial that could block nothing is an error.
import * as v from "valibot";
import { nonEmptyText } from "./fields.ts";
import { isClaudeName, toOwnToolName } from "./tool-names.ts";

type List = v.OptionalSchema<v.GenericSchema<string[]>, readonly []>;
type Fault = [sign: RegExp, complaint: string];

/** This matches a rule as Claude Code writes it, such as `Bash(rm:*)`. */
const WRAPPED = /^(\w+)\((.*)\)$/s;
const RULED_TOOLS = ["bash", "view", "search", "edit", "multiedit", "write", "web_fetch", "web_search", "spawn_agent"];

const LEADING_WORDS = "An entry is the leading words of one command, such as git push";
const NAME_VARIABLE = "Write a variable as ${HOME}";

const MISSPELT = "is no rule that bmo knows. Check its spelling and brackets, as in Bash(rm:*) or Read(./secrets/**)";

const COMMAND_FAULTS: Fault[] = [
  [/^[A-Z]\w+\(/, MISSPELT],
  [/^\s*\*?\s*$/, "names no command. To refuse them all, put bash in options.disabled_tools"],
  [/^\^|\\[sbw]\b|\.[*+]|\$$/, `is a regular expression, and would block nothing. ${LEADING_WORDS}`],
  [/\*/, `has a * that is not its last word, and would block nothing. ${LEADING_WORDS}`],
  [/[|&;<>()`]/, `holds shell syntax, and would block nothing. ${LEADING_WORDS}`],
  [/^\w+=/, `begins with a variable's setting, and would block nothing. ${LEADING_WORDS}`],
  [/(^|\s)~|\$\w/, `has a ~ or $ that is not expanded, and would block nothing. ${NAME_VARIABLE}`],
];

const PATH_FAULTS: Fault[] = [
  [/^$/, "names no path"],
  [/^(Read|Edit|Write)$/, "names a tool. Put it in options.disabled_tools, or begin a path with ./"],
  [/^[A-Z]\w+\(([.~/*]|[^)]*$|.*[/*].*\)$)|^Read\(/, MISSPELT],
  [/^!/, "begins with !, which makes no exception. Deny only the paths that you mean"],
  [/^\^|\$$|\.\*\\\./, "is a regular expression, and would block nothing. Write a glob, such as *.pem"],
  [/^\$[A-Z_]+(\/|$)|^%\w+%/, `has a variable that is not expanded, and would block nothing. ${NAME_VARIABLE}`],
];
if (process.platform !== "win32") PATH_FAULTS.push([/\\[\w.]/, "has a \\ between names. Write / there"]);

/** Gives the tool that a rule in Claude Code's form is about, by bmo's name, and what the rule says of it. */
function parseClaudeRule(rule: string): { tool: string; body: string } | undefined {
  const [, name = "", body = ""] = WRAPPED.exec(rule.trim()) ?? [];
  const tool = toOwnToolName(name);
  return RULED_TOOLS.includes(tool) ? { tool, body: body.trim() } : undefined;
}

function toCommandRule(rule: string): string {
  const parts = parseClaudeRule(rule);
  return parts?.tool === "bash" ? parts.body : rule;
}

/** Gives the pattern of an entry of `denied_paths`. To Claude Code, two leading slashes mean the disk's root. */
export function toPathPattern(rule: string): string {
  const parts = parseClaudeRule(rule);
  return parts?.tool === "view" || parts?.tool === "search" ? parts.body.replace(/^\/\//, "/") : rule;
}

function faultOfCommand(entry: string): string | undefined {
  if (parseClaudeRule(entry))
    return "is not about a command. A path belongs in denied_paths, and a tool in disabled_tools";
  if (isClaudeName(entry)) return "names a tool. Put it in options.disabled_tools";
  // Words in quotes stand for themselves, and a final * says nothing more.
  const bare = entry.replace(/[\s:]\*\s*$/, "").replace(/"[^"]*"|'[^']*'/g, "x");
  return COMMAND_FAULTS.find(([sign]) => sign.test(bare))?.[1];
}

function faultOfPath(pattern: string): string | undefined {
  const tool = parseClaudeRule(pattern)?.tool;
  if (!tool) return PATH_FAULTS.find(([sign]) => sign.test(pattern))?.[1];
  return /edit|write/.test(tool)
    ? "is about writing alone, but a denied path cannot be read either. Write the bare pattern, or use a hook"
    : "is not about a path. A command belongs in denied_commands, and a tool in disabled_tools";
}

function createRuleList(read: (rule: string) => string, findFault: (entry: string) => string | undefined): List {
  const isSound = v.check<string, (issue: { input: string }) => string>(
    (entry) => findFault(entry) === undefined,
    ({ input }) => findFault(input) ?? "",
  );
  return v.optional(v.array(v.pipe(nonEmptyText, v.transform(read), isSound)), []);
}

/** An allowance that matches nothing only costs a prompt, so none is an error. */
export const allowedCommands: List = createRuleList(toCommandRule, () => undefined);
export const deniedCommands: List = createRuleList(toCommandRule, faultOfCommand);
export const deniedPaths: List = createRuleList(toPathPattern, faultOfPath);
