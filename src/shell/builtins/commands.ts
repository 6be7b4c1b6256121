// These builtins say or change what a command's name means: type, command, builtin, hash, enable, help, alias and
// unalias.
import { findFilesOnPath, hasSlash, isExecutable, lookUpProgram, runProgram } from "../execution/external.ts";
import { runBuiltin } from "../execution/simple.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { sortInHashOrder } from "../state/variables.ts";
import { printFunction } from "../syntax/print.ts";
import { SHELL_KEYWORDS } from "../syntax/reader.ts";
import { singleQuote } from "../text/quoting.ts";
import {
  type ArrayArguments,
  createUsageError,
  findBuiltin,
  forEachOperand,
  getBuiltins,
  parseBuiltinFlags,
  printAndSucceed,
  SPECIAL_BUILTINS,
} from "./index.ts";

const STANDARD_PATH = "/bin:/usr/bin";

/** A match is one thing that a command's name can mean. */
interface CommandMatch {
  kind: "alias" | "keyword" | "function" | "builtin" | "file";
  /** This is what `command -v` prints. */
  brief: string;
  /** This text follows "name is" in what `type` prints. */
  description: string;
}

export function typeBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "afptP");
  const form = [...flags.keys()].findLast((letter) => "tpP".includes(letter));
  return forEachOperand(shell, "type", operands, async (name) => {
    const inShell = findShellMatches(shell, name).filter(({ kind }) => kind !== "function" || !flags.has("f"));
    const files = findFileMatches(shell, name, flags.has("a") && !(flags.has("P") && shell.hashed.has(name)));
    const matches = [...(flags.has("P") ? [] : inShell), ...files].slice(0, flags.has("a") ? undefined : 1);
    if (matches.length === 0 && !form) throw new ShellError(`${name}: not found`);
    const lines = matches.flatMap(({ kind, brief, description }) => {
      if (!form) return `${name} is ${description}`;
      return form === "t" ? kind : kind === "file" ? brief : [];
    });
    await shell.printLines(lines);
    return matches.length > 0;
  });
}

function findShellMatches(shell: ShellState, name: string): CommandMatch[] {
  const matches: CommandMatch[] = [];
  const aliased = shell.options.has("expand_aliases") ? shell.aliases.get(name) : undefined;
  const defined = shell.functions.get(name);
  const special = shell.options.has("posix") && SPECIAL_BUILTINS.has(name) ? "special " : "";
  const add = (kind: CommandMatch["kind"], description: string, brief = name): void => {
    matches.push({ kind, brief, description });
  };
  if (aliased !== undefined) add("alias", `aliased to \`${aliased}'`, formatAlias(shell, name));
  if (SHELL_KEYWORDS.has(name)) add("keyword", "a shell keyword");
  if (defined) add("function", `a function\n${printFunction(defined.node)}`);
  if (findBuiltin(shell, name)) add("builtin", `a ${special}shell builtin`);
  return matches;
}

function findFileMatches(shell: ShellState, name: string, all: boolean, searchPath?: string): CommandMatch[] {
  const hashed = all || searchPath ? undefined : shell.hashed.get(name)?.path;
  if (hashed) return [{ kind: "file", brief: hashed, description: `hashed (${hashed})` }];
  const files = [...findFilesOnPath(shell, name, searchPath)];
  const executable = files.filter((path) => isExecutable(shell, path));
  const paths = executable.length > 0 || all || hasSlash(name) ? executable : files;
  return paths.map((path) => ({ kind: "file", brief: path, description: path }));
}

export async function commandBuiltin(shell: ShellState, args: string[], arrays: ArrayArguments): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "pvV");
  const searchPath = flags.has("p") ? STANDARD_PATH : undefined;
  const form = [...flags.keys()].findLast((letter) => letter !== "p");
  if (operands[0] === undefined) return 0;
  if (!form && findBuiltin(shell, operands[0])) return runBuiltin(shell, operands, arrays, false);
  if (!form) return runProgram(shell, operands, { searchPath });
  let status = 1;
  for (const name of operands) {
    const match = findShellMatches(shell, name)[0] ?? findFileMatches(shell, name, false, searchPath)[0];
    if (match) status = await printAndSucceed(shell, [form === "v" ? match.brief : `${name} is ${match.description}`]);
    else if (form === "V") await shell.warn(`command: ${name}: not found`);
  }
  return status;
}

export async function builtinBuiltin(shell: ShellState, args: string[], arrays: ArrayArguments): Promise<number> {
  const { operands } = parseBuiltinFlags(args, "");
  if (operands[0] === undefined) return 0;
  if (!findBuiltin(shell, operands[0])) throw new ShellError(`${operands[0]}: not a shell builtin`);
  return runBuiltin(shell, operands, arrays, false);
}

export async function hashBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "dlp:rt");
  if (!shell.options.has("hashall")) throw new ShellError("hashing disabled");
  if (operands.length === 0 && (flags.has("d") || flags.has("t"))) throw new ShellError("an option requires a name");
  if (flags.has("r")) shell.hashed.clear();
  if (operands.length === 0) return flags.has("r") ? 0 : printAndSucceed(shell, formatHashTable(shell, flags.has("l")));
  return forEachOperand(shell, "hash", operands, async (name) => {
    const isLookup = flags.has("t") || flags.has("d");
    if (!isLookup && !flags.has("p") && (hasSlash(name) || shell.functions.has(name) || findBuiltin(shell, name)))
      return;
    if (!isLookup) shell.hashed.delete(name);
    const path = isLookup ? shell.hashed.get(name)?.path : (flags.get("p") ?? lookUpProgram(shell, name));
    if (path === undefined) throw new ShellError(`${name}: not found`);
    if (flags.has("t") && flags.has("l")) await shell.printLines([`builtin hash -p ${path} ${name}`]);
    else if (flags.has("t")) await shell.printLines([operands.length > 1 ? `${name}\t${path}` : path]);
    else if (flags.has("d")) shell.hashed.delete(name);
    else shell.hashed.set(name, { path, hits: 0 });
  });
}

function formatHashTable(shell: ShellState, asCommands: boolean): string[] {
  const rows = sortInHashOrder([...shell.hashed.keys()], 256).map((name) => {
    const { path, hits } = shell.hashed.get(name) ?? {};
    return asCommands ? `builtin hash -p ${path} ${name}` : `${String(hits).padStart(4)}\t${path}`;
  });
  return asCommands ? rows : [rows.length > 0 ? "hits\tcommand" : "hash: hash table empty", ...rows];
}

export function enableBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "adf:nps");
  if (flags.has("f") || flags.has("d")) throw createUsageError("loadable builtins are not supported by bmo's shell");
  if (operands.length === 0) {
    const isOff = (name: string): boolean => shell.disabledBuiltins.has(name);
    const names = [...(flags.has("s") ? SPECIAL_BUILTINS : getBuiltins().keys())].sort();
    const listed = names.filter((name) => flags.has("a") || isOff(name) === flags.has("n"));
    return printAndSucceed(
      shell,
      listed.map((name) => `enable ${isOff(name) ? "-n " : ""}${name}`),
    );
  }
  return forEachOperand(shell, "enable", operands, (name) => {
    if (!getBuiltins().has(name)) throw new ShellError(`${name}: not a shell builtin`);
    if (flags.has("n")) shell.disabledBuiltins.add(name);
    else shell.disabledBuiltins.delete(name);
  });
}

export function helpBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { operands } = parseBuiltinFlags(args, "dms");
  if (operands.length === 0)
    return printAndSucceed(shell, ["The builtins of bmo's shell:", [...getBuiltins().keys()].sort().join(" ")]);
  return forEachOperand(shell, "help", operands, (name) => {
    if (!getBuiltins().has(name) && !SHELL_KEYWORDS.has(name)) throw new ShellError(`no help topics match \`${name}'`);
    return shell.printLines([`${name}: described in the GNU Bash manual`]);
  });
}

function formatAlias(shell: ShellState, name: string): string {
  const value = shell.aliases.get(name);
  if (value === undefined) throw new ShellError(`${name}: not found`);
  return `alias ${name.startsWith("-") ? "-- " : ""}${name}=${singleQuote(value)}`;
}

export function aliasBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "p");
  const listed = flags.has("p") || operands.length === 0 ? [...shell.aliases.keys()].sort() : [];
  return forEachOperand(shell, "alias", [...listed, ...operands], (operand) => {
    const [, name, value = ""] = /^([^=]+)=(.*)$/s.exec(operand) ?? [];
    if (name === undefined) {
      const definition = formatAlias(shell, operand);
      const isBare = shell.options.has("posix") && !flags.has("p");
      return shell.printLines([isBare ? definition.replace(/^alias (-- )?/, "") : definition]);
    }
    if (/[ \t\n/$`'"\\|&;()<>]/.test(name)) throw new ShellError(`\`${name}': invalid alias name`);
    return shell.aliases.set(name, value);
  });
}

export function unaliasBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "a");
  if (!flags.has("a") && operands.length === 0) throw createUsageError("usage: unalias [-a] name [name ...]");
  return forEachOperand(shell, "unalias", flags.has("a") ? [...shell.aliases.keys()] : operands, (name) => {
    if (!shell.aliases.delete(name)) throw new ShellError(`${name}: not found`);
  });
}
