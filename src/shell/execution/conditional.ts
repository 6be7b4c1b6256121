// This file evaluates `[[ ]]` and the `test` builtin, which share their tests of strings, numbers and files.
import { constants, fstatSync, type Stats } from "node:fs";
import { isatty } from "node:tty";
import type { TestBinaryExpression, TestCommand, TestExpression, TestUnaryExpression } from "unbash";
import { createUsageError, parseInteger } from "../builtins/index.ts";
import { evaluateArithmetic } from "../expansion/arithmetic.ts";
import { joinPieces, toGlobPattern, type WordPiece } from "../expansion/fields.ts";
import { resolveParameter } from "../expansion/parameter.ts";
import { expandPieces, expandString } from "../expansion/words.ts";
import { canAccess, isSameFile, parseDescriptorPath, tryLstat, tryStat } from "../io/files.ts";
import { matchRegex, RegexError } from "../patterns/regex.ts";
import { readSlot, resolveSlot } from "../state/assignment.ts";
import { ShellError } from "../state/flow.ts";
import { SET_OPTIONS, type ShellState } from "../state/shell.ts";
import { hasAttribute, IndexedArray } from "../state/variables.ts";
import { isWholeArray, parseReference, parseTest, type VariableRef } from "../syntax/words.ts";
import { splitCharacters } from "../text/bytes.ts";
import { matchesPattern, reportFailure } from "./commands.ts";
import { announceCommand } from "./functions.ts";
import { traceCommand } from "./simple.ts";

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

const NUMBER_TESTS: ReadonlyMap<string, (left: bigint, right: bigint) => boolean> = new Map([
  ["-eq", (left: bigint, right: bigint) => left === right],
  ["-ne", (left, right) => left !== right],
  ["-lt", (left, right) => left < right],
  ["-le", (left, right) => left <= right],
  ["-gt", (left, right) => left > right],
  ["-ge", (left, right) => left >= right],
]);

/** Runs `[[ ... ]]`. */
export async function runConditional(shell: ShellState, node: TestCommand): Promise<number> {
  await announceCommand(shell, node);
  return evaluateConditional(shell, node.expression);
}

/** Returns the status of an expression in `[[ ]]`. `sign` is the `! ` to show in a trace. */
async function evaluateConditional(shell: ShellState, node: TestExpression, sign = ""): Promise<number> {
  switch (node.type) {
    case "TestGroup":
      return evaluateConditional(shell, node.expression);
    case "TestNot":
      if (node.negations.length % 2 === 0) return evaluateConditional(shell, node.operand);
      return Number((await evaluateConditional(shell, node.operand, "! ")) === 0);
    case "TestLogical": {
      let status = 0;
      for (const operand of node.operands) {
        status = await evaluateConditional(shell, operand);
        if ((status === 0) === (node.operator === "||")) break;
      }
      return status;
    }
    case "TestUnary": {
      if (isNegatedGroup(shell, node)) return evaluateConditional(shell, parseNegatedGroup(node.operand.text));
      // A subscript is expanded once, by the test, whatever characters the key holds.
      const element = node.operator === "-v" ? /^("?)(\w+\[.*\])\1$/s.exec(node.operand.text)?.[2] : undefined;
      const operand = element ?? (await expandString(shell, node.operand));
      await traceCommand(shell, () => `[[ ${sign}${node.operator} ${operand || "''"} ]]`);
      return Number(!(await runUnaryTest(shell, node.operator, operand)));
    }
    case "TestBinary":
      return evaluateComparison(shell, node, sign);
  }
}

/** unbash reads `!(a == b)` as a word, which it is only under `extglob`. */
function isNegatedGroup(shell: ShellState, { pos, operand }: TestUnaryExpression): boolean {
  return pos === operand.pos && operand.text.startsWith("!(") && !shell.options.has("extglob");
}

function parseNegatedGroup(text: string): TestExpression {
  const expression = parseTest(`! ${text.slice(1)}`);
  if (!expression) throw new ShellError(`syntax error in conditional expression: ${text}`, "shell", 2);
  return expression;
}

async function evaluateComparison(shell: ShellState, node: TestBinaryExpression, sign: string): Promise<number> {
  const { operator } = node;
  const isPattern = /^(==?|!=)$/.test(operator);
  const left = await expandString(shell, node.left);
  const pieces = await expandPieces(shell, node.right);
  const right = (operator === "=~" ? toRegex : isPattern ? toGlobPattern : joinPieces)(pieces);
  const shown = ({ kind, text }: WordPiece): string =>
    kind === "quoted"
      ? splitCharacters(text, shell.utf8)
          .map((one) => `\\${one}`)
          .join("")
      : text;
  await traceCommand(
    shell,
    () => `[[ ${sign}${left || "''"} ${operator} ${(isPattern ? pieces.map(shown).join("") : right) || "''"} ]]`,
  );
  if (operator === "=~") return runRegexMatch(shell, left, right);
  if (isPattern) return Number(matchesPattern(shell, left, right, true) === (operator === "!="));
  const numberTest = NUMBER_TESTS.get(operator);
  if (!numberTest) return Number(!runBinaryTest(shell, left, operator, right));
  try {
    return Number(!numberTest(await evaluateArithmetic(shell, left), await evaluateArithmetic(shell, right)));
  } catch (error) {
    return reportFailure(shell, "[[", error);
  }
}

/**
 * Builds the regex of `=~`. Quoted text stands for itself, and inside `[...]` it does so without a backslash, which
 * would be a member.
 */
function toRegex(pieces: WordPiece[]): string {
  let regex = "";
  for (const { kind, text } of pieces) {
    const isInBracket = regex.replace(/\\.|\[\^?\]?(?:\[:\w+:\]|(?!\[:)[^\]])*\]/gs, "").includes("[");
    regex += kind === "quoted" && !isInBracket ? text.replace(/[\\.[\]()*+?{}|^$]/g, "\\$&") : text;
  }
  return regex;
}

async function runRegexMatch(shell: ShellState, subject: string, regex: string): Promise<number> {
  try {
    const groups = matchRegex(regex, subject, { utf8: shell.utf8, ignoreCase: shell.options.has("nocasematch") });
    shell.variables.define("BASH_REMATCH", { value: IndexedArray.of(groups ?? []), attributes: "a" });
    return groups ? 0 : 1;
  } catch (error) {
    if (!(error instanceof RegexError)) throw error;
    await shell.warn(`[[: invalid regular expression \`${regex}': ${error.message}`);
    return 2;
  }
}

export async function testBuiltin(shell: ShellState, args: string[]): Promise<number> {
  return Number(!(await evaluateTestArguments(shell, args)));
}

export function bracketBuiltin(shell: ShellState, args: string[]): Promise<number> {
  if (args.at(-1) !== "]") throw createUsageError("missing `]'");
  return testBuiltin(shell, args.slice(0, -1));
}

/**
 * Evaluates the arguments of `test`. Up to four, POSIX goes by their number, so that an operand may look like an
 * operator.
 */
async function evaluateTestArguments(shell: ShellState, args: string[]): Promise<boolean> {
  const [first = "", second = "", third = ""] = args;
  if (args.length <= 1) return first !== "";
  if (args.length === 3 && isBinaryTest(second)) return compareTestOperands(shell, first, second, third);
  if (args.length === 3 && second === "-a") return first !== "" && third !== "";
  if (args.length === 3 && second === "-o") return first !== "" || third !== "";
  if (args.length <= 4 && first === "!") return !(await evaluateTestArguments(shell, args.slice(1)));
  if (args.length === 2) {
    if (!isUnaryTest(first)) throw createUsageError(`${first}: unary operator expected`);
    return runUnaryTest(shell, first, second);
  }
  if (args.length <= 4 && first === "(" && args.at(-1) === ")") return evaluateTestArguments(shell, args.slice(1, -1));
  if (args.length === 3) throw createUsageError(`${second}: binary operator expected`);
  const rest = [...args];
  const result = await evaluateOr(shell, rest);
  if (rest.length > 0) throw createUsageError("too many arguments");
  return result;
}

/**
 * Evaluates terms that are joined by `-o`. Like the functions that it calls, it takes its words from the front of
 * `rest`.
 */

async function evaluateOr(shell: ShellState, rest: string[]): Promise<boolean> {
  let result = await evaluateAnd(shell, rest);
  while (accept(rest, "-o")) result = (await evaluateAnd(shell, rest)) || result;
  return result;
}

async function evaluateAnd(shell: ShellState, rest: string[]): Promise<boolean> {
  let result = await evaluateTerm(shell, rest);
  while (accept(rest, "-a")) result = (await evaluateTerm(shell, rest)) && result;
  return result;
}

async function evaluateTerm(shell: ShellState, rest: string[]): Promise<boolean> {
  const first = rest.shift();
  if (first === undefined) throw createUsageError("argument expected");
  if (first === "!") return !(await evaluateTerm(shell, rest));
  if (first === "(") {
    const result = await evaluateOr(shell, rest);
    if (!accept(rest, ")")) throw createUsageError("`)' expected");
    return result;
  }
  if (rest.length >= 2 && isBinaryTest(rest[0]))
    return compareTestOperands(shell, first, rest.shift() ?? "", rest.shift() ?? "");
  if (rest.length >= 1 && isUnaryTest(first)) return runUnaryTest(shell, first, rest.shift() ?? "");
  return first !== "";
}

function accept(rest: string[], word: string): boolean {
  return rest[0] === word && rest.shift() === word;
}

function compareTestOperands(shell: ShellState, left: string, operator: string, right: string): boolean {
  const numberTest = NUMBER_TESTS.get(operator);
  return numberTest
    ? numberTest(requireInteger(left), requireInteger(right))
    : runBinaryTest(shell, left, operator, right);
}

function requireInteger(text: string): bigint {
  const value = parseInteger(text);
  if (value === undefined) throw createUsageError(`${text}: integer expression expected`);
  return value;
}

function isUnaryTest(operator: string | undefined): boolean {
  return /^-[a-hknopr-xzGLNORS]$/.test(operator ?? "");
}

function isBinaryTest(operator: string | undefined): boolean {
  return /^(==?|!=|[<>]|-(eq|ne|lt|le|gt|ge|nt|ot|ef))$/.test(operator ?? "");
}

async function runUnaryTest(shell: ShellState, operator: string, operand: string): Promise<boolean> {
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
      return hasAttribute(shell.variables.find(operand), "n") && shell.variables.getText(operand) !== undefined;
    case "-t":
      return /^\s*\d+\s*$/.test(operand) && isatty(shell.descriptors.get(Number(operand))?.fd ?? -1);
    case "-h":
    case "-L":
      return tryLstat(shell.resolvePath(operand))?.isSymbolicLink() ?? false;
    default: {
      const stat = statOperand(shell, operand);
      const mode = ACCESS_TESTS[operator];
      if (!stat || mode === undefined) return stat !== undefined && (FILE_TESTS[operator]?.(stat) ?? false);
      return parseDescriptorPath(operand) === undefined
        ? canAccess(shell.resolvePath(operand), mode)
        : operator !== "-x";
    }
  }
}

/** A path such as `/dev/stdin` means the shell's descriptor, not that of the process. */
function statOperand(shell: ShellState, name: string): Stats | undefined {
  const own = parseDescriptorPath(name);
  if (own === undefined) return tryStat(shell.resolvePath(name));
  const fd = shell.descriptors.get(own)?.fd;
  return fd === undefined ? undefined : fstatSync(fd);
}

async function isSet(shell: ShellState, text: string): Promise<boolean> {
  const reference: VariableRef | undefined = /^\d+$/.test(text) ? { name: text } : parseReference(text);
  if (reference && isWholeArray(reference.subscript) && hasAttribute(shell.variables.find(reference.name), "A")) {
    return readSlot(shell, await resolveSlot(shell, reference)) !== undefined;
  }
  const value = reference && (await resolveParameter(shell, reference.name, reference.subscript)).value;
  return typeof value === "object" ? value.length > 0 : value !== undefined;
}

/** Compares strings or files. */
function runBinaryTest(shell: ShellState, left: string, operator: string, right: string): boolean {
  const modified = (name: string): number => statOperand(shell, name)?.mtimeMs ?? Number.NEGATIVE_INFINITY;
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
      return isSameFile(statOperand(shell, left), statOperand(shell, right));
    default:
      return (left === right) !== (operator === "!=");
  }
}
