import { constants } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { abbreviateHome } from "../expansion/tilde.ts";
import { absolutePath, canAccess, realPathOf, reasonOf, statOf, withSlashes } from "../io/files.ts";
import { assign } from "../state/assignment.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { parseFlags, printed, usageError } from "./builtin.ts";

function wantsPhysical(shell: ShellState, flags: Map<string, string>): boolean {
  const last = [...flags.keys()].findLast((letter) => letter === "L" || letter === "P");
  return last ? last === "P" : shell.options.has("physical");
}

function isFolder(path: string): boolean {
  return statOf(path)?.isDirectory() ?? false;
}

/** The path with each `..` taking back the name before it, provided that name is a folder. */
function logicalPath(shell: ShellState, target: string): string | undefined {
  const whole = absolutePath(shell.logicalCwd, target);
  const parents = [...whole.matchAll(/\/\.\.(?=\/|$)/g)].map(({ index }) => resolve(whole.slice(0, index) || "/"));
  const path = (/^\/\/(?!\/)/.test(whole) ? "/" : "") + withSlashes(resolve(whole));
  // The working folder may have been removed, and `cd ..` must still lead out of it.
  const isLeft = (parent: string): boolean => `${shell.logicalCwd}/`.startsWith(`${parent}/`);
  return parents.every((parent) => isLeft(parent) || isFolder(parent)) && isFolder(path) ? path : undefined;
}

async function changeDirectory(shell: ShellState, target: string, physical: boolean): Promise<void> {
  const logical = physical ? undefined : logicalPath(shell, target || ".");
  let real: string;
  try {
    real = realPathOf(logical ?? shell.path(target || "."));
  } catch (error) {
    throw new ShellError(`${target}: ${reasonOf(error)}`);
  }
  if (!isFolder(real)) throw new ShellError(`${target}: Not a directory`);
  if (!canAccess(real, constants.X_OK)) throw new ShellError(`${target}: Permission denied`);
  const previous = shell.variables.text("PWD") ?? "";
  shell.cwd = real;
  shell.logicalCwd = logical ?? real;
  await assign(shell, { name: "PWD" }, shell.logicalCwd);
  await assign(shell, { name: "OLDPWD" }, previous);
}

export async function cd(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseFlags(args, "LPe");
  const [given, ...others] = operands;
  if (others.length > 0) throw new ShellError("too many arguments");
  const variable = given === undefined ? "HOME" : given === "-" ? "OLDPWD" : undefined;
  const target = variable ? shell.variables.text(variable) : given;
  if (target === undefined) throw new ShellError(`${variable} not set`);
  const found = variable ? undefined : findElsewhere(shell, target);
  await changeDirectory(shell, found ?? target, wantsPhysical(shell, flags));
  if (!found) return printed(shell, given === "-" ? [target] : []);
  return printed(shell, [found === shell.variables.text(target) ? found : shell.logicalCwd]);
}

/** Where `CDPATH` or `cdable_vars` leads, if not to the working folder's own. */
function findElsewhere(shell: ShellState, target: string): string | undefined {
  const isRooted = isAbsolute(target) || /^\.\.?(\/|$)/.test(target);
  const bases = isRooted ? [] : (shell.variables.text("CDPATH")?.split(":") ?? []);
  const base = bases.find((folder) => isFolder(shell.path(`${folder || "."}/${target}`)));
  if (base) return `${base}/${target}`;
  return shell.options.has("cdable_vars") && !isFolder(shell.path(target)) ? shell.variables.text(target) : undefined;
}

export function pwd(shell: ShellState, args: string[]): Promise<number> {
  if (!wantsPhysical(shell, parseFlags(args, "LP").flags)) return printed(shell, [shell.logicalCwd]);
  if (!isFolder(shell.cwd)) throw new ShellError("error retrieving current directory: No such file or directory");
  return printed(shell, [shell.cwd]);
}

function stackOf(shell: ShellState): string[] {
  return [shell.logicalCwd, ...shell.directoryStack];
}

/** The place in the stack that `+N` or `-N` means. */
function stackIndex(shell: ShellState, word: string): number {
  if (!/^[-+]\d+$/.test(word)) throw usageError(`${word}: invalid ${/^[-+]/.test(word) ? "number" : "argument"}`);
  const { length } = shell.directoryStack;
  const index = word.startsWith("+") ? Number(word) : length + Number(word);
  if (index < 0 || index > length)
    throw new ShellError(length ? `${word}: directory stack index out of range` : "directory stack empty");
  return index;
}

export async function dirs(shell: ShellState, args: string[]): Promise<number> {
  const [chosen] = args.filter((word) => !/^-[-clpv]$/.test(word)).map((word) => stackIndex(shell, word));
  if (args.includes("-c")) {
    shell.directoryStack = [];
    return 0;
  }
  const paths = stackOf(shell).map((path) => (args.includes("-l") ? path : abbreviateHome(shell, path)));
  const lines = args.includes("-v") ? paths.map((path, index) => `${String(index).padStart(2)}  ${path}`) : paths;
  if (chosen !== undefined) return printed(shell, lines.slice(chosen, chosen + 1));
  return printed(shell, args.includes("-v") || args.includes("-p") ? lines : [lines.join(" ")]);
}

async function adopt(shell: ShellState, [top = "", ...rest]: string[], moves: boolean): Promise<number> {
  if (moves) await changeDirectory(shell, top, shell.options.has("physical"));
  shell.directoryStack = rest;
  return dirs(shell, []);
}

export async function pushd(shell: ShellState, args: string[]): Promise<number> {
  const [word, ...others] = args.filter((argument) => argument !== "-n" && argument !== "--");
  const moves = !args.includes("-n");
  const stack = stackOf(shell);
  if (word === undefined) {
    if (stack.length < 2) throw new ShellError("no other directory");
    return moves ? adopt(shell, [...stack.slice(0, 2).reverse(), ...stack.slice(2)], true) : 0;
  }
  if (/^[-+]./.test(word) && !args.includes("--")) {
    const index = stackIndex(shell, word);
    return adopt(shell, [...stack.slice(index), ...stack.slice(0, index)], moves);
  }
  if (others.length > 0) throw new ShellError("too many arguments");
  if (!moves) return adopt(shell, stack.toSpliced(1, 0, word), false);
  await cd(shell, ["--", word]);
  return adopt(shell, [shell.logicalCwd, ...stack], false);
}

export function popd(shell: ShellState, args: string[]): Promise<number> {
  const [chosen = 0] = args.filter((word) => word !== "-n" && word !== "--").map((word) => stackIndex(shell, word));
  if (shell.directoryStack.length === 0) throw new ShellError("directory stack empty");
  const index = args.includes("-n") ? chosen || 1 : chosen;
  return adopt(shell, stackOf(shell).toSpliced(index, 1), index === 0);
}
