import { matchesPattern } from "../execution/branches.ts";
import { callFunction } from "../execution/functions.ts";
import { isExecutable } from "../execution/lookup.ts";
import { splitFields } from "../expansion/fields.ts";
import { findPaths } from "../expansion/pathname.ts";
import { joinPieces } from "../expansion/pieces.ts";
import { subjectOf } from "../expansion/subject.ts";
import { accountsIn } from "../expansion/tilde.ts";
import { expandSegments } from "../expansion/words.ts";
import { namesIn, statOf } from "../io/files.ts";
import { SIGNAL_NAMES } from "../io/signals.ts";
import { escapeGlob } from "../patterns/glob.ts";
import { ShellError } from "../state/flow.ts";
import { SET_OPTIONS, SHOPT_OPTIONS } from "../state/options.ts";
import type { ShellState } from "../state/shell.ts";
import { has, isArray, type Variable } from "../state/variables.ts";
import { KEYWORDS } from "../syntax/names.ts";
import { printCommand } from "../syntax/print.ts";
import { parseSubscript } from "../syntax/words.ts";
import { parseFlags, printed, usageError } from "./builtin.ts";
import { builtins } from "./index.ts";

type Action = (shell: ShellState, prefix: string) => string[];

function variablesWhere(holds: (variable: Variable | undefined) => boolean): Action {
  return ({ variables }) =>
    variables.names().filter((name) => variables.find(name)?.value !== undefined && holds(variables.find(name)));
}

function files(shell: ShellState, prefix: string): string[] {
  const folder = prefix.slice(0, prefix.lastIndexOf("/") + 1);
  return namesIn(shell.path(folder || ".")).map((name) => folder + name);
}

function programs(shell: ShellState, prefix: string): string[] {
  return (shell.variables.text("PATH") ?? "").split(":").flatMap((folder) => {
    const names = namesIn(shell.path(folder || "."));
    return names.filter((name) => name.startsWith(prefix) && isExecutable(shell, `${folder || "."}/${name}`));
  });
}

const ACTIONS: Record<string, Action> = {
  alias: (shell) => [...shell.aliases.keys()].sort(),
  arrayvar: variablesWhere(isArray),
  builtin: () => [...builtins().keys()].sort(),
  command: (shell, prefix) => [
    ...["alias", "keyword", "function", "builtin"].flatMap((action) => ACTIONS[action]?.(shell, prefix) ?? []),
    ...programs(shell, prefix),
  ],
  directory: (shell, prefix) => files(shell, prefix).filter((path) => statOf(shell.path(path))?.isDirectory()),
  export: variablesWhere((variable) => has(variable, "x")),
  file: files,
  function: (shell) => [...shell.functions.keys()].sort(),
  keyword: () => [...KEYWORDS],
  disabled: (shell) => [...shell.disabledBuiltins].sort(),
  enabled: (shell) => [...builtins().keys()].filter((name) => !shell.disabledBuiltins.has(name)).sort(),
  helptopic: () => [...builtins().keys(), ...KEYWORDS].sort(),
  job: (shell) =>
    shell.jobs
      .flatMap(({ number, command }) => (number && command ? printCommand(command).split(" ", 1) : []))
      .reverse(),
  group: () => accountsIn("/etc/group").map(([name = ""]) => name),
  user: () => accountsIn("/etc/passwd").map(([name = ""]) => name),
  setopt: () => SET_OPTIONS,
  shopt: () => SHOPT_OPTIONS,
  signal: () => ["EXIT", ...[...SIGNAL_NAMES.values()].map((name) => `SIG${name}`)],
  variable: variablesWhere(() => true),
};

export const ACTION_LETTERS: Record<string, string> = {
  a: "alias",
  b: "builtin",
  c: "command",
  d: "directory",
  e: "export",
  f: "file",
  g: "group",
  j: "job",
  k: "keyword",
  u: "user",
  v: "variable",
};

/** Bash lists what it knows itself before what it has to look up. */
function rank(action: string): number {
  return ["command", "file", "user", "group", "directory"].indexOf(action);
}

/** Scripts use it to list variables and functions, and to ask whether a glob matches. */
export async function compgen(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands, given } = parseFlags(args, "abcdefgjkuvA:F:G:o:P:S:W:X:");
  const [prefix = ""] = operands;
  const fitting = (words: string[]): string[] => words.filter((word) => word.startsWith(prefix));
  const listed = (name: string): string[] => {
    const action = Object.hasOwn(ACTIONS, name) ? ACTIONS[name] : undefined;
    if (!action) throw usageError(`the action \`${name}\` is not supported by bmo's shell`);
    return fitting(action(shell, prefix));
  };
  const actions = given.flatMap(([letter, value]) => (letter === "A" ? value : (ACTION_LETTERS[letter] ?? [])));
  const found = [
    ...[...new Set(actions)].sort((left, right) => rank(left) - rank(right)).flatMap(listed),
    ...(flags.has("G") ? findPaths(shell, flags.get("G") ?? "") : []),
    ...fitting(await wordList(shell, flags.get("W") ?? "")),
    ...(await repliesOf(shell, flags.get("F"), prefix)),
  ];
  const filter = flags.get("X")?.replace(/(?<!\\)&/g, () => escapeGlob(prefix));
  const keepsMatches = /^!(?!\()/.test(filter ?? "");
  const kept = found.filter(
    (word) => !filter || matchesPattern(shell, word, filter.slice(Number(keepsMatches)), true) === keepsMatches,
  );
  const words = kept.map((word) => (flags.get("P") ?? "") + word + (flags.get("S") ?? ""));
  const option = flags.get("o");
  if (option === "plusdirs" || (option === "dirnames" && words.length === 0)) words.push(...listed("directory"));
  if (option === "default" && words.length === 0) words.push(...listed("file"));
  return words.length > 0 ? printed(shell, words) : Number(flags.size > 0);
}

async function wordList(shell: ShellState, text: string): Promise<string[]> {
  const segments = text === "" ? [] : parseSubscript(text);
  if (!segments) throw new ShellError(`${text}: bad substitution`);
  return splitFields(shell, await expandSegments(shell, segments, { quoting: "none", isOperand: true })).map(
    joinPieces,
  );
}

async function repliesOf(shell: ShellState, name: string | undefined, prefix: string): Promise<readonly string[]> {
  if (name === undefined) return [];
  const found = shell.functions.get(name);
  if (!found) throw new ShellError(`function \`${name}' not found`);
  await callFunction(shell, found, ["compgen", prefix, ""]);
  const { value = [] } = await subjectOf(shell, "COMPREPLY", "@");
  shell.variables.unset("COMPREPLY");
  return [value].flat();
}
