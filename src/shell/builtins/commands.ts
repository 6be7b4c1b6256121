import { runProgram } from "../execution/external.ts";
import { filesOnPath, findProgram, hasSlash, isExecutable } from "../execution/lookup.ts";
import { runBuiltin } from "../execution/simple.ts";
import { inHashOrder } from "../state/arrays.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { KEYWORDS } from "../syntax/names.ts";
import { printFunction } from "../syntax/print.ts";
import { aliasDefinition } from "./alias.ts";
import { type ArrayArguments, forEachOperand, parseFlags, printed, usageError } from "./builtin.ts";
import { builtins, findBuiltin, SPECIAL_BUILTINS } from "./index.ts";

const STANDARD_PATH = "/bin:/usr/bin";

/** One thing that a command's name can mean. */
interface Meaning {
  kind: "alias" | "keyword" | "function" | "builtin" | "file";
  /** What `command -v` prints. */
  brief: string;
  /** What follows "name is". */
  description: string;
}

function shellMeanings(shell: ShellState, name: string): Meaning[] {
  const meanings: Meaning[] = [];
  const aliased = shell.options.has("expand_aliases") ? shell.aliases.get(name) : undefined;
  const defined = shell.functions.get(name);
  const special = shell.options.has("posix") && SPECIAL_BUILTINS.has(name) ? "special " : "";
  const add = (kind: Meaning["kind"], description: string, brief = name): void => {
    meanings.push({ kind, brief, description });
  };
  if (aliased !== undefined) add("alias", `aliased to \`${aliased}'`, aliasDefinition(shell, name));
  if (KEYWORDS.has(name)) add("keyword", "a shell keyword");
  if (defined) add("function", `a function\n${printFunction(defined.node)}`);
  if (findBuiltin(shell, name)) add("builtin", `a ${special}shell builtin`);
  return meanings;
}

function fileMeanings(shell: ShellState, name: string, all: boolean, searchPath?: string): Meaning[] {
  const hashed = all || searchPath ? undefined : shell.hashed.get(name)?.path;
  if (hashed) return [{ kind: "file", brief: hashed, description: `hashed (${hashed})` }];
  const files = [...filesOnPath(shell, name, searchPath)];
  const executable = files.filter((path) => isExecutable(shell, path));
  const paths = executable.length > 0 || all || hasSlash(name) ? executable : files;
  return paths.map((path) => ({ kind: "file", brief: path, description: path }));
}

export function type(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseFlags(args, "afptP");
  const form = [...flags.keys()].findLast((letter) => "tpP".includes(letter));
  return forEachOperand(shell, "type", operands, async (name) => {
    const inShell = shellMeanings(shell, name).filter(({ kind }) => kind !== "function" || !flags.has("f"));
    const files = fileMeanings(shell, name, flags.has("a") && !(flags.has("P") && shell.hashed.has(name)));
    const meanings = [...(flags.has("P") ? [] : inShell), ...files].slice(0, flags.has("a") ? undefined : 1);
    if (meanings.length === 0 && !form) throw new ShellError(`${name}: not found`);
    const lines = meanings.flatMap(({ kind, brief, description }) => {
      if (!form) return `${name} is ${description}`;
      return form === "t" ? kind : kind === "file" ? brief : [];
    });
    await shell.printLines(lines);
    return meanings.length > 0;
  });
}

export async function command(shell: ShellState, args: string[], arrays: ArrayArguments): Promise<number> {
  const { flags, operands } = parseFlags(args, "pvV");
  const searchPath = flags.has("p") ? STANDARD_PATH : undefined;
  const form = [...flags.keys()].findLast((letter) => letter !== "p");
  if (operands[0] === undefined) return 0;
  if (!form && findBuiltin(shell, operands[0])) return runBuiltin(shell, operands, arrays, false);
  if (!form) return runProgram(shell, operands, { searchPath });
  let status = 1;
  for (const name of operands) {
    const meaning = shellMeanings(shell, name)[0] ?? fileMeanings(shell, name, false, searchPath)[0];
    if (meaning) status = await printed(shell, [form === "v" ? meaning.brief : `${name} is ${meaning.description}`]);
    else if (form === "V") await shell.warn(`command: ${name}: not found`);
  }
  return status;
}

export async function builtin(shell: ShellState, args: string[], arrays: ArrayArguments): Promise<number> {
  const { operands } = parseFlags(args, "");
  if (operands[0] === undefined) return 0;
  if (!findBuiltin(shell, operands[0])) throw new ShellError(`${operands[0]}: not a shell builtin`);
  return runBuiltin(shell, operands, arrays, false);
}

export async function hash(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseFlags(args, "dlp:rt");
  if (!shell.options.has("hashall")) throw new ShellError("hashing disabled");
  if (operands.length === 0 && (flags.has("d") || flags.has("t"))) throw new ShellError("an option requires a name");
  if (flags.has("r")) shell.hashed.clear();
  if (operands.length === 0) return flags.has("r") ? 0 : printed(shell, hashTable(shell, flags.has("l")));
  return forEachOperand(shell, "hash", operands, async (name) => {
    const isLookup = flags.has("t") || flags.has("d");
    if (!isLookup && !flags.has("p") && (hasSlash(name) || shell.functions.has(name) || findBuiltin(shell, name)))
      return;
    if (!isLookup) shell.hashed.delete(name);
    const path = isLookup ? shell.hashed.get(name)?.path : (flags.get("p") ?? findProgram(shell, name));
    if (path === undefined) throw new ShellError(`${name}: not found`);
    if (flags.has("t") && flags.has("l")) await shell.printLines([`builtin hash -p ${path} ${name}`]);
    else if (flags.has("t")) await shell.printLines([operands.length > 1 ? `${name}\t${path}` : path]);
    else if (flags.has("d")) shell.hashed.delete(name);
    else shell.hashed.set(name, { path, hits: 0 });
  });
}

function hashTable(shell: ShellState, asCommands: boolean): string[] {
  const rows = inHashOrder([...shell.hashed.keys()], 256).map((name) => {
    const { path, hits } = shell.hashed.get(name) ?? {};
    return asCommands ? `builtin hash -p ${path} ${name}` : `${String(hits).padStart(4)}\t${path}`;
  });
  return asCommands ? rows : [rows.length > 0 ? "hits\tcommand" : "hash: hash table empty", ...rows];
}

export function enable(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseFlags(args, "adf:nps");
  if (flags.has("f") || flags.has("d")) throw usageError("loadable builtins are not supported by bmo's shell");
  if (operands.length === 0) {
    const isOff = (name: string): boolean => shell.disabledBuiltins.has(name);
    const names = [...(flags.has("s") ? SPECIAL_BUILTINS : builtins().keys())].sort();
    const listed = names.filter((name) => flags.has("a") || isOff(name) === flags.has("n"));
    return printed(
      shell,
      listed.map((name) => `enable ${isOff(name) ? "-n " : ""}${name}`),
    );
  }
  return forEachOperand(shell, "enable", operands, (name) => {
    if (!builtins().has(name)) throw new ShellError(`${name}: not a shell builtin`);
    if (flags.has("n")) shell.disabledBuiltins.add(name);
    else shell.disabledBuiltins.delete(name);
  });
}

export function help(shell: ShellState, args: string[]): Promise<number> {
  const { operands } = parseFlags(args, "dms");
  if (operands.length === 0)
    return printed(shell, ["The builtins of bmo's shell:", [...builtins().keys()].sort().join(" ")]);
  return forEachOperand(shell, "help", operands, (name) => {
    if (!builtins().has(name) && !KEYWORDS.has(name)) throw new ShellError(`no help topics match \`${name}'`);
    return shell.printLines([`${name}: described in the GNU Bash manual`]);
  });
}
