// These builtins are meant for a terminal, and are here as far as they work in a script, since files that people source
// often call them: history, complete, compopt, compgen, bind, fc and logout.
import { constants } from "node:fs";
import { matchesPattern } from "../execution/commands.ts";
import { isExecutable } from "../execution/external.ts";
import { callFunction } from "../execution/functions.ts";
import { openFile } from "../execution/redirections.ts";
import { findPaths, joinPieces, splitFields } from "../expansion/fields.ts";
import { resolveParameter } from "../expansion/parameter.ts";
import { readChannel } from "../expansion/substitution.ts";
import { expandSegments, readAccounts } from "../expansion/words.ts";
import { tryReadDir, tryStat } from "../io/files.ts";
import { SIGNAL_NAMES } from "../io/system.ts";
import { escapeGlob } from "../patterns/glob.ts";
import { ShellError } from "../state/flow.ts";
import { SET_OPTIONS, SHOPT_OPTIONS, type ShellState } from "../state/shell.ts";
import { hasAttribute, isArray, type Variable } from "../state/variables.ts";
import { printCommand } from "../syntax/print.ts";
import { SHELL_KEYWORDS } from "../syntax/reader.ts";
import { parseSubscript } from "../syntax/words.ts";
import { toBuffer } from "../text/bytes.ts";
import { singleQuote } from "../text/quoting.ts";
import {
  type BuiltinFlags,
  createUsageError,
  forEachOperand,
  getBuiltins,
  parseBuiltinFlags,
  parseInteger,
  printAndSucceed,
} from "./index.ts";

const { O_CREAT, O_RDONLY, O_TRUNC, O_WRONLY } = constants;
const DEFAULT_COMPLETIONS = ["D", "E", "I"];

type CompletionAction = (shell: ShellState, prefix: string) => string[];

const ACTIONS: Record<string, CompletionAction> = {
  alias: (shell) => [...shell.aliases.keys()].sort(),
  arrayvar: createVariableAction(isArray),
  builtin: () => [...getBuiltins().keys()].sort(),
  command: (shell, prefix) => [
    ...["alias", "keyword", "function", "builtin"].flatMap((action) => ACTIONS[action]?.(shell, prefix) ?? []),
    ...completePrograms(shell, prefix),
  ],
  directory: (shell, prefix) =>
    completeFiles(shell, prefix).filter((path) => tryStat(shell.resolvePath(path))?.isDirectory()),
  export: createVariableAction((variable) => hasAttribute(variable, "x")),
  file: completeFiles,
  function: (shell) => [...shell.functions.keys()].sort(),
  keyword: () => [...SHELL_KEYWORDS],
  disabled: (shell) => [...shell.disabledBuiltins].sort(),
  enabled: (shell) => [...getBuiltins().keys()].filter((name) => !shell.disabledBuiltins.has(name)).sort(),
  helptopic: () => [...getBuiltins().keys(), ...SHELL_KEYWORDS].sort(),
  job: (shell) =>
    shell.jobs
      .flatMap(({ number, command }) => (number && command ? printCommand(command).split(" ", 1) : []))
      .reverse(),
  group: () => readAccounts("/etc/group").map(([name = ""]) => name),
  user: () => readAccounts("/etc/passwd").map(([name = ""]) => name),
  setopt: () => SET_OPTIONS,
  shopt: () => SHOPT_OPTIONS,
  signal: () => ["EXIT", ...[...SIGNAL_NAMES.values()].map((name) => `SIG${name}`)],
  variable: createVariableAction(() => true),
};

const ACTION_LETTERS: Record<string, string> = {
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

export async function historyBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "acd:nprsw");
  const [mode, ...otherModes] = [..."anrw"].filter((letter) => flags.has(letter));
  if (otherModes.length > 0) throw new ShellError("cannot use more than one of -anrw");
  if (flags.has("p") || shell.options.has("history"))
    throw createUsageError("recording and expanding commands is not supported by bmo's shell");
  if (flags.has("c")) shell.history = [];
  if (flags.has("d")) deleteEntries(shell, flags.get("d") ?? "");
  if (flags.has("s") && operands.length > 0) shell.history = [...shell.history, operands.join(" ")];
  if (mode)
    await useHistoryFile(
      shell,
      mode,
      operands[0] ?? shell.variables.getText("HISTFILE") ?? `${shell.variables.getText("HOME")}/.history`,
    );
  if (flags.size > 0) return 0;
  const count = parseInteger(operands[0] ?? String(shell.history.length));
  if (count === undefined) throw new ShellError(`${operands[0]}: numeric argument required`);
  if (operands.length > 1) throw new ShellError("too many arguments", "input");
  const lines = shell.history.map((entry, index) => `${String(index + 1).padStart(5)}  ${entry}`);
  return printAndSucceed(shell, count === 0n ? [] : lines.slice(-Math.abs(Number(count))));
}

function deleteEntries(shell: ShellState, range: string): void {
  const { length } = shell.history;
  const [, from, to = from] = /^(-?\d+)(?:-(-?\d+))?$/.exec(range) ?? [];
  const indexOf = (position: number): number => (position < 0 ? length + position : position - 1);
  const [first, last] = [indexOf(Number(from)), indexOf(Number(to))];
  if (!(first >= 0 && first <= last && last < length)) throw new ShellError(`${range}: history position out of range`);
  shell.history = shell.history.toSpliced(first, last - first + 1);
}

async function useHistoryFile(shell: ShellState, mode: string, path: string): Promise<void> {
  if (mode === "a" || mode === "n") throw createUsageError(`-${mode} is not supported by bmo's shell`);
  if (mode === "r") {
    const text = await readChannel(shell, await openFile(shell, path, O_RDONLY));
    shell.history = [...shell.history, ...text.split("\n").filter(Boolean)];
    return;
  }
  const file = await openFile(shell, path, O_WRONLY | O_CREAT | O_TRUNC);
  try {
    await file.write(toBuffer(shell.history.map((entry) => `${entry}\n`).join("")), shell.task.signal);
  } finally {
    file.release();
  }
}

export async function completeBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, given, operands } = parseBuiltinFlags(args, "abcdefgjkprsuvDEIA:C:F:G:o:P:S:W:X:");
  const defaults = DEFAULT_COMPLETIONS.filter((letter) => flags.has(letter)).map((letter) => `-${letter}`);
  const names = defaults.length > 0 ? defaults : operands;
  const lists = flags.has("p") || args.length === 0;
  if (names.length === 0 && !lists && !flags.has("r")) throw createUsageError("a name is needed");
  const completions = new Map(shell.completions);
  shell.completions = completions;
  return forEachOperand(shell, "complete", names.length > 0 ? names : [...completions.keys()], (name) => {
    if (!lists && !flags.has("r")) return completions.set(name, formatCompletionSpec(given));
    if (!completions.has(name)) throw new ShellError(`${name}: no completion specification`);
    return lists ? shell.printLines([`complete ${completions.get(name)}${name}`]) : completions.delete(name);
  });
}

/** Formats the options of `complete` in the order and spelling in which bash lists them. */
function formatCompletionSpec(given: BuiltinFlags["given"]): string {
  const shortened = given.map(([letter, value]) => {
    const short = letter === "A" && Object.keys(ACTION_LETTERS).find((key) => ACTION_LETTERS[key] === value);
    return short ? [short, ""] : [letter, value];
  });
  const shown = (wanted: string): string[] =>
    shortened
      .filter(([letter]) => letter === wanted)
      .map(([, value = ""]) => {
        if ("GWPSXC".includes(wanted)) return `-${wanted} ${singleQuote(value)} `;
        return value ? `-${wanted} ${value} ` : `-${wanted} `;
      });
  return [..."oabcdefgjksuvAGWPSXCF"].flatMap((letter) => shown(letter).sort()).join("");
}

export function compoptBuiltin(_shell: ShellState, args: string[]): number {
  const words = args.map((word) => word.replace(/^\+o/, "-o"));
  if (parseBuiltinFlags(words, "DEIo:").operands.length > 0)
    throw createUsageError("changing a completion is not supported by bmo's shell");
  throw new ShellError("not currently executing completion function");
}

export async function bindBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags } = parseBuiltinFlags(args, "lpsvPSVXf:m:q:r:u:x:");
  if ([..."lpsvPSVXq"].some((letter) => flags.has(letter)))
    throw createUsageError("listing key bindings is not supported by bmo's shell");
  await shell.warn("bind: warning: line editing not enabled");
  return 0;
}

export function fcBuiltin(shell: ShellState, args: string[]): number {
  if (args.some((word) => /^-[nr]*l[nr]*$/.test(word)) && shell.history.length === 0 && !shell.options.has("history"))
    return 0;
  throw createUsageError("interactive use is not supported by bmo's shell");
}

export function logoutBuiltin(): never {
  throw new ShellError("not login shell: use `exit'");
}

/** Scripts use `compgen` to list variables and functions, and to ask whether a glob matches. */
export async function compgenBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands, given } = parseBuiltinFlags(args, "abcdefgjkuvA:F:G:o:P:S:W:X:");
  const [prefix = ""] = operands;
  const fitting = (words: string[]): string[] => words.filter((word) => word.startsWith(prefix));
  const listed = (name: string): string[] => {
    const action = Object.hasOwn(ACTIONS, name) ? ACTIONS[name] : undefined;
    if (!action) throw createUsageError(`the action \`${name}\` is not supported by bmo's shell`);
    return fitting(action(shell, prefix));
  };
  const actions = given.flatMap(([letter, value]) => (letter === "A" ? value : (ACTION_LETTERS[letter] ?? [])));
  const found = [
    ...[...new Set(actions)].sort((left, right) => rankAction(left) - rankAction(right)).flatMap(listed),
    ...(flags.has("G") ? findPaths(shell, flags.get("G") ?? "") : []),
    ...fitting(await expandWordList(shell, flags.get("W") ?? "")),
    ...(await callCompletionFunction(shell, flags.get("F"), prefix)),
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
  return words.length > 0 ? printAndSucceed(shell, words) : Number(flags.size > 0);
}

/** Bash lists what it knows itself before what it has to look up. */
function rankAction(action: string): number {
  return ["command", "file", "user", "group", "directory"].indexOf(action);
}

async function expandWordList(shell: ShellState, text: string): Promise<string[]> {
  const segments = text === "" ? [] : parseSubscript(text);
  if (!segments) throw new ShellError(`${text}: bad substitution`);
  return splitFields(shell, await expandSegments(shell, segments, { quoting: "none", isOperand: true })).map(
    joinPieces,
  );
}

async function callCompletionFunction(
  shell: ShellState,
  name: string | undefined,
  prefix: string,
): Promise<readonly string[]> {
  if (name === undefined) return [];
  const found = shell.functions.get(name);
  if (!found) throw new ShellError(`function \`${name}' not found`);
  await callFunction(shell, found, ["compgen", prefix, ""]);
  const { value = [] } = await resolveParameter(shell, "COMPREPLY", "@");
  shell.variables.unset("COMPREPLY");
  return [value].flat();
}

function createVariableAction(holds: (variable: Variable | undefined) => boolean): CompletionAction {
  return ({ variables }) =>
    variables.names().filter((name) => variables.find(name)?.value !== undefined && holds(variables.find(name)));
}

function completeFiles(shell: ShellState, prefix: string): string[] {
  const folder = prefix.slice(0, prefix.lastIndexOf("/") + 1);
  return tryReadDir(shell.resolvePath(folder || ".")).map((name) => folder + name);
}

function completePrograms(shell: ShellState, prefix: string): string[] {
  return (shell.variables.getText("PATH") ?? "").split(":").flatMap((folder) => {
    const names = tryReadDir(shell.resolvePath(folder || "."));
    return names.filter((name) => name.startsWith(prefix) && isExecutable(shell, `${folder || "."}/${name}`));
  });
}
