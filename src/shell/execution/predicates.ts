import { constants, fstatSync, type Stats } from "node:fs";
import { isatty } from "node:tty";
import { subjectOf } from "../expansion/subject.ts";
import { canAccess, descriptorNamed, isSameFile, linkStatOf, statOf } from "../io/files.ts";
import { locate, valueAt } from "../state/assignment.ts";
import { SET_OPTIONS } from "../state/options.ts";
import type { ShellState } from "../state/shell.ts";
import { has } from "../state/variables.ts";
import { isWholeArray, parseReference, type Reference } from "../syntax/names.ts";

/* The tests that `test` and `[[ ]]` have in common. */

const FILE_TESTS: Record<string, (stat: Stats) => boolean> = {
  "-a": () => true,
  "-b": (stat) => stat.isBlockDevice(),
  "-c": (stat) => stat.isCharacterDevice(),
  "-d": (stat) => stat.isDirectory(),
  "-e": () => true,
  "-f": (stat) => stat.isFile(),
  "-g": (stat) => (stat.mode & 0o2000) !== 0,
  "-k": (stat) => (stat.mode & 0o1000) !== 0,
  "-p": (stat) => stat.isFIFO(),
  "-s": (stat) => stat.size > 0,
  "-u": (stat) => (stat.mode & 0o4000) !== 0,
  "-G": (stat) => stat.gid === process.getegid?.(),
  "-N": (stat) => stat.mtimeMs > stat.atimeMs,
  "-O": (stat) => stat.uid === process.geteuid?.(),
  "-S": (stat) => stat.isSocket(),
};

const ACCESS_TESTS: Record<string, number> = { "-r": constants.R_OK, "-w": constants.W_OK, "-x": constants.X_OK };

export const NUMBER_TESTS: ReadonlyMap<string, (left: bigint, right: bigint) => boolean> = new Map([
  ["-eq", (left: bigint, right: bigint) => left === right],
  ["-ne", (left, right) => left !== right],
  ["-lt", (left, right) => left < right],
  ["-le", (left, right) => left <= right],
  ["-gt", (left, right) => left > right],
  ["-ge", (left, right) => left >= right],
]);

export function isUnaryTest(operator: string | undefined): boolean {
  return /^-[a-hknopr-xzGLNORS]$/.test(operator ?? "");
}

export function isBinaryTest(operator: string | undefined): boolean {
  return /^(==?|!=|[<>]|-(eq|ne|lt|le|gt|ge|nt|ot|ef))$/.test(operator ?? "");
}

/** A path such as `/dev/stdin` means the shell's descriptor, not that of the process. */
function statIn(shell: ShellState, name: string): Stats | undefined {
  const own = descriptorNamed(name);
  if (own === undefined) return statOf(shell.path(name));
  const fd = shell.descriptors.get(own)?.fd;
  return fd === undefined ? undefined : fstatSync(fd);
}

export async function unaryTest(shell: ShellState, operator: string, operand: string): Promise<boolean> {
  switch (operator) {
    case "-n":
      return operand !== "";
    case "-z":
      return operand === "";
    case "-o":
      return SET_OPTIONS.includes(operand) && shell.options.has(operand);
    case "-v":
      return isSet(shell, operand);
    case "-R":
      return has(shell.variables.find(operand), "n") && shell.variables.text(operand) !== undefined;
    case "-t":
      return /^\s*\d+\s*$/.test(operand) && isatty(shell.descriptors.get(Number(operand))?.fd ?? -1);
    case "-h":
    case "-L":
      return linkStatOf(shell.path(operand))?.isSymbolicLink() ?? false;
    default: {
      const stat = statIn(shell, operand);
      const mode = ACCESS_TESTS[operator];
      if (!stat || mode === undefined) return stat !== undefined && (FILE_TESTS[operator]?.(stat) ?? false);
      return descriptorNamed(operand) === undefined ? canAccess(shell.path(operand), mode) : operator !== "-x";
    }
  }
}

async function isSet(shell: ShellState, text: string): Promise<boolean> {
  const reference: Reference | undefined = /^\d+$/.test(text) ? { name: text } : parseReference(text);
  if (reference && isWholeArray(reference.subscript) && has(shell.variables.find(reference.name), "A")) {
    return valueAt(shell, await locate(shell, reference)) !== undefined;
  }
  const value = reference && (await subjectOf(shell, reference.name, reference.subscript)).value;
  return typeof value === "object" ? value.length > 0 : value !== undefined;
}

/** Compares strings or files. */
export function binaryTest(shell: ShellState, left: string, operator: string, right: string): boolean {
  const modified = (name: string): number => statIn(shell, name)?.mtimeMs ?? Number.NEGATIVE_INFINITY;
  switch (operator) {
    case "<":
      return left < right;
    case ">":
      return left > right;
    case "-nt":
      return modified(left) > modified(right);
    case "-ot":
      return modified(left) < modified(right);
    case "-ef":
      return isSameFile(statIn(shell, left), statIn(shell, right));
    default:
      return (left === right) !== (operator === "!=");
  }
}
