import { binaryTest, isBinaryTest, isUnaryTest, NUMBER_TESTS, unaryTest } from "../execution/predicates.ts";
import type { ShellState } from "../state/shell.ts";
import { parseInteger, usageError } from "./builtin.ts";

export async function test(shell: ShellState, args: string[]): Promise<number> {
  return Number(!(await byCount(shell, args)));
}

export function bracket(shell: ShellState, args: string[]): Promise<number> {
  if (args.at(-1) !== "]") throw usageError("missing `]'");
  return test(shell, args.slice(0, -1));
}

/** Up to four arguments, POSIX goes by their number, so that an operand may look like an operator. */
async function byCount(shell: ShellState, args: string[]): Promise<boolean> {
  const [first = "", second = "", third = ""] = args;
  if (args.length <= 1) return first !== "";
  if (args.length === 3 && isBinaryTest(second)) return compare(shell, first, second, third);
  if (args.length === 3 && second === "-a") return first !== "" && third !== "";
  if (args.length === 3 && second === "-o") return first !== "" || third !== "";
  if (args.length <= 4 && first === "!") return !(await byCount(shell, args.slice(1)));
  if (args.length === 2) {
    if (!isUnaryTest(first)) throw usageError(`${first}: unary operator expected`);
    return unaryTest(shell, first, second);
  }
  if (args.length <= 4 && first === "(" && args.at(-1) === ")") return byCount(shell, args.slice(1, -1));
  if (args.length === 3) throw usageError(`${second}: binary operator expected`);
  const rest = [...args];
  const result = await disjunction(shell, rest);
  if (rest.length > 0) throw usageError("too many arguments");
  return result;
}

/* These take their words from the front of `rest`. */

async function disjunction(shell: ShellState, rest: string[]): Promise<boolean> {
  let result = await conjunction(shell, rest);
  while (accept(rest, "-o")) result = (await conjunction(shell, rest)) || result;
  return result;
}

async function conjunction(shell: ShellState, rest: string[]): Promise<boolean> {
  let result = await term(shell, rest);
  while (accept(rest, "-a")) result = (await term(shell, rest)) && result;
  return result;
}

async function term(shell: ShellState, rest: string[]): Promise<boolean> {
  const first = rest.shift();
  if (first === undefined) throw usageError("argument expected");
  if (first === "!") return !(await term(shell, rest));
  if (first === "(") {
    const result = await disjunction(shell, rest);
    if (!accept(rest, ")")) throw usageError("`)' expected");
    return result;
  }
  if (rest.length >= 2 && isBinaryTest(rest[0])) return compare(shell, first, rest.shift() ?? "", rest.shift() ?? "");
  if (rest.length >= 1 && isUnaryTest(first)) return unaryTest(shell, first, rest.shift() ?? "");
  return first !== "";
}

function accept(rest: string[], word: string): boolean {
  return rest[0] === word && rest.shift() === word;
}

function compare(shell: ShellState, left: string, operator: string, right: string): boolean {
  const numberTest = NUMBER_TESTS.get(operator);
  return numberTest ? numberTest(integer(left), integer(right)) : binaryTest(shell, left, operator, right);
}

function integer(text: string): bigint {
  const value = parseInteger(text);
  if (value === undefined) throw usageError(`${text}: integer expression expected`);
  return value;
}
