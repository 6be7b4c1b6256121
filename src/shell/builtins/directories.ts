// These builtins handle the working folder and the directory stack: cd, pwd, dirs, pushd and popd.
import { constants } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { abbreviateHome } from "../expansion/words.ts";
import {
  canAccess,
  describeSystemError,
  resolveRealPath,
  toAbsolutePath,
  toForwardSlashes,
  tryStat,
} from "../io/files.ts";
import { assignVariable } from "../state/assignment.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { createUsageError, parseBuiltinFlags, printAndSucceed } from "./index.ts";

export async function cdBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "LPe");
  const [given, ...others] = operands;
  if (others.length > 0) throw new ShellError("too many arguments");
  const variable = given === undefined ? "HOME" : given === "-" ? "OLDPWD" : undefined;
  const target = variable ? shell.variables.getText(variable) : given;
  if (target === undefined) throw new ShellError(`${variable} not set`);
  const found = variable ? undefined : searchCdPath(shell, target);
  await changeDirectory(shell, found ?? target, isPhysical(shell, flags));
  if (!found) return printAndSucceed(shell, given === "-" ? [target] : []);
  return printAndSucceed(shell, [found === shell.variables.getText(target) ? found : shell.logicalCwd]);
}

async function changeDirectory(shell: ShellState, target: string, physical: boolean): Promise<void> {
  const logical = physical ? undefined : resolveLogicalPath(shell, target || ".");
  let real: string;
  try {
    real = resolveRealPath(logical ?? shell.resolvePath(target || "."));
  } catch (error) {
    throw new ShellError(`${target}: ${describeSystemError(error)}`);
  }
  if (!isFolder(real)) throw new ShellError(`${target}: Not a directory`);
  if (!canAccess(real, constants.X_OK)) throw new ShellError(`${target}: Permission denied`);
  const previous = shell.variables.getText("PWD") ?? "";
  shell.cwd = real;
  shell.logicalCwd = logical ?? real;
  await assignVariable(shell, { name: "PWD" }, shell.logicalCwd);
  await assignVariable(shell, { name: "OLDPWD" }, previous);
}

/** Resolves a path so that each `..` takes back the name before it. Returns undefined if that name is not a folder. */
function resolveLogicalPath(shell: ShellState, target: string): string | undefined {
  const whole = toAbsolutePath(shell.logicalCwd, target);
  const parents = [...whole.matchAll(/\/\.\.(?=\/|$)/g)].map(({ index }) => resolve(whole.slice(0, index) || "/"));
  const path = (/^\/\/(?!\/)/.test(whole) ? "/" : "") + toForwardSlashes(resolve(whole));
  // The working folder may have been removed, and `cd ..` must still lead out of it.
  const isLeft = (parent: string): boolean => `${shell.logicalCwd}/`.startsWith(`${parent}/`);
  return parents.every((parent) => isLeft(parent) || isFolder(parent)) && isFolder(path) ? path : undefined;
}

function isFolder(path: string): boolean {
  return tryStat(path)?.isDirectory() ?? false;
}

function isPhysical(shell: ShellState, flags: Map<string, string>): boolean {
  const last = [...flags.keys()].findLast((letter) => letter === "L" || letter === "P");
  return last ? last === "P" : shell.options.has("physical");
}

/** Returns where `CDPATH` or `cdable_vars` leads, or undefined if the target is to be taken as it is. */
function searchCdPath(shell: ShellState, target: string): string | undefined {
  const isRooted = isAbsolute(target) || /^\.\.?(\/|$)/.test(target);
  const bases = isRooted ? [] : (shell.variables.getText("CDPATH")?.split(":") ?? []);
  const base = bases.find((folder) => isFolder(shell.resolvePath(`${folder || "."}/${target}`)));
  if (base) return `${base}/${target}`;
  return shell.options.has("cdable_vars") && !isFolder(shell.resolvePath(target))
    ? shell.variables.getText(target)
    : undefined;
}

export function pwdBuiltin(shell: ShellState, args: string[]): Promise<number> {
  if (!isPhysical(shell, parseBuiltinFlags(args, "LP").flags)) return printAndSucceed(shell, [shell.logicalCwd]);
  if (!isFolder(shell.cwd)) throw new ShellError("error retrieving current directory: No such file or directory");
  return printAndSucceed(shell, [shell.cwd]);
}

export async function dirsBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const [chosen] = args.filter((word) => !/^-[-clpv]$/.test(word)).map((word) => parseStackIndex(shell, word));
  if (args.includes("-c")) {
    shell.directoryStack = [];
    return 0;
  }
  const paths = shell.listDirectories().map((path) => (args.includes("-l") ? path : abbreviateHome(shell, path)));
  const lines = args.includes("-v") ? paths.map((path, index) => `${String(index).padStart(2)}  ${path}`) : paths;
  if (chosen !== undefined) return printAndSucceed(shell, lines.slice(chosen, chosen + 1));
  return printAndSucceed(shell, args.includes("-v") || args.includes("-p") ? lines : [lines.join(" ")]);
}

/** Returns the index in the directory stack that `+N` or `-N` means. */
function parseStackIndex(shell: ShellState, word: string): number {
  if (!/^[-+]\d+$/.test(word)) throw createUsageError(`${word}: invalid ${/^[-+]/.test(word) ? "number" : "argument"}`);
  const { length } = shell.directoryStack;
  const index = word.startsWith("+") ? Number(word) : length + Number(word);
  if (index < 0 || index > length)
    throw new ShellError(length ? `${word}: directory stack index out of range` : "directory stack empty");
  return index;
}

export async function pushdBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const [word, ...others] = args.filter((argument) => argument !== "-n" && argument !== "--");
  const moves = !args.includes("-n");
  const stack = shell.listDirectories();
  if (word === undefined) {
    if (stack.length < 2) throw new ShellError("no other directory");
    return moves ? replaceStack(shell, [...stack.slice(0, 2).reverse(), ...stack.slice(2)], true) : 0;
  }
  if (/^[-+]./.test(word) && !args.includes("--")) {
    const index = parseStackIndex(shell, word);
    return replaceStack(shell, [...stack.slice(index), ...stack.slice(0, index)], moves);
  }
  if (others.length > 0) throw new ShellError("too many arguments");
  if (!moves) return replaceStack(shell, stack.toSpliced(1, 0, word), false);
  await cdBuiltin(shell, ["--", word]);
  return replaceStack(shell, [shell.logicalCwd, ...stack], false);
}

async function replaceStack(shell: ShellState, [top = "", ...rest]: string[], moves: boolean): Promise<number> {
  if (moves) await changeDirectory(shell, top, shell.options.has("physical"));
  shell.directoryStack = rest;
  return dirsBuiltin(shell, []);
}

export function popdBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const [chosen = 0] = args
    .filter((word) => word !== "-n" && word !== "--")
    .map((word) => parseStackIndex(shell, word));
  if (shell.directoryStack.length === 0) throw new ShellError("directory stack empty");
  const index = args.includes("-n") ? chosen || 1 : chosen;
  return replaceStack(shell, shell.listDirectories().toSpliced(index, 1), index === 0);
}
