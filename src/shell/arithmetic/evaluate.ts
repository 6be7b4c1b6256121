import { expandArithmetic } from "../expansion/words.ts";
import { follow, isBadKey, locate, type Place, store, valueAt } from "../state/assignment.ts";
import { ArithmeticError, ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { has } from "../state/variables.ts";
import { isWholeArray, type Reference } from "../syntax/names.ts";
import { type Expression, parseArithmetic } from "./parse.ts";

const PLAIN_NUMBER = /^(?:0|-?[1-9]\d{0,17})$/;

const truth = (holds: boolean): bigint => (holds ? 1n : 0n);

const OPERATORS: Record<string, (left: bigint, right: bigint) => bigint> = {
  ",": (_left, right) => right,
  "||": (_left, right) => truth(right !== 0n),
  "&&": (_left, right) => truth(right !== 0n),
  "|": (left, right) => left | right,
  "^": (left, right) => left ^ right,
  "&": (left, right) => left & right,
  "==": (left, right) => truth(left === right),
  "!=": (left, right) => truth(left !== right),
  "<": (left, right) => truth(left < right),
  ">": (left, right) => truth(left > right),
  "<=": (left, right) => truth(left <= right),
  ">=": (left, right) => truth(left >= right),
  "<<": (left, right) => left << (right & 63n),
  ">>": (left, right) => left >> (right & 63n),
  "+": (left, right) => left + right,
  "-": (left, right) => left - right,
  "*": (left, right) => left * right,
  "/": (left, right) => left / right,
  "%": (left, right) => left % right,
  "**": power,
};

function power(base: bigint, exponent: bigint): bigint {
  if (exponent === 0n) return 1n;
  const half = power(base, exponent / 2n);
  return BigInt.asIntN(64, half * half * (exponent % 2n ? base : 1n));
}

/** Evaluates text whose `$` expansions have been done, in signed 64 bits. */
export async function evaluate(shell: ShellState, text: string): Promise<bigint> {
  return PLAIN_NUMBER.test(text) ? BigInt(text) : new Evaluation(shell, text).of(parseArithmetic(text));
}

/** Expands and evaluates arithmetic as it stands in the script. */
export async function calculate(shell: ShellState, source: string): Promise<bigint> {
  return evaluate(shell, await expandArithmetic(shell, source));
}

export async function evaluateIndex(shell: ShellState, subscript: string): Promise<number> {
  return indexOf(calculate(shell, subscript));
}

async function indexOf(value: Promise<bigint>): Promise<number> {
  try {
    return Number(await value);
  } catch (error) {
    throw error instanceof ArithmeticError ? new ShellError(error.message, "input") : error;
  }
}

class Evaluation {
  constructor(
    private readonly shell: ShellState,
    private readonly text: string,
  ) {}

  async of(node: Expression): Promise<bigint> {
    switch (node.kind) {
      case "number":
        return node.value;
      case "variable":
        return this.read(await this.locate(node.reference));
      case "unary": {
        const operand = await this.of(node.operand);
        if (node.operator === "!") return truth(operand === 0n);
        return node.operator === "~" ? ~operand : this.apply(node.operator, 0n, operand);
      }
      case "step": {
        const place = await this.locate(node.reference);
        const before = await this.read(place);
        const after = await this.write(place, this.apply("+", before, node.by));
        return node.isPrefix ? after : before;
      }
      case "chain": {
        let value = await this.of(node.first);
        for (const { operator, operand } of node.links) {
          const isDecided = operator === (value === 0n ? "&&" : "||");
          value = isDecided ? truth(value !== 0n) : this.apply(operator, value, await this.of(operand));
        }
        return value;
      }
      case "choice":
        return this.of((await this.of(node.test)) !== 0n ? node.ifTrue : node.ifFalse);
      case "assignment":
        return this.assign(node);
      case "fault":
        for (const part of node.before) await this.of(part);
        throw new ArithmeticError(node.message);
    }
  }

  private async assign({ operator, reference, value }: Expression & { kind: "assignment" }): Promise<bigint> {
    if (operator === "") {
      const result = await this.of(value);
      return this.write(await this.locate(reference), result);
    }
    const place = await this.locate(reference);
    return this.write(place, this.apply(operator, await this.read(place), await this.of(value)));
  }

  private apply(operator: string, left: bigint, right: bigint): bigint {
    if (right === 0n && (operator === "/" || operator === "%")) this.fail("division by 0");
    if (right < 0n && operator === "**") this.fail("exponent less than 0");
    return BigInt.asIntN(64, OPERATORS[operator]?.(left, right) ?? 0n);
  }

  /** Here a subscript that names no element draws only a warning: it reads as 0, and nothing is written. */
  private async locate(reference: Reference): Promise<Place> {
    const { shell } = this;
    const { name, subscript } = reference;
    if (subscript === undefined || has(shell.variables.find(follow(shell, { name })?.name ?? name), "A"))
      return locate(shell, reference);
    const text = await expandArithmetic(shell, subscript);
    if (text === "" || isWholeArray(text)) return { name, key: "" };
    return locate(shell, { name, subscript: String(await indexOf(evaluate(shell, text))) });
  }

  private async read(place: Place): Promise<bigint> {
    const { shell } = this;
    if (isBadKey(place.key)) await shell.warn(`${place.name}: bad array subscript`);
    const value = isBadKey(place.key) ? "" : valueAt(shell, place);
    if (value === undefined && shell.options.has("nounset") && shell.variables.find(place.name)?.value === undefined) {
      throw new ShellError(`${place.name}: unbound variable`, "shell");
    }
    if (!value || PLAIN_NUMBER.test(value)) return BigInt(value ?? 0);
    return shell.indirectly(() => evaluate(shell, value));
  }

  private async write(place: Place, value: bigint): Promise<bigint> {
    try {
      if (isBadKey(place.key)) await this.shell.warn(`${place.name}: bad array subscript`);
      else await store(this.shell, place, String(value));
      return value;
    } catch (error) {
      throw error instanceof ShellError ? new ArithmeticError(error.message) : error;
    }
  }

  private fail(cause: string): never {
    throw new ArithmeticError(`${this.text.trim()}: ${cause}`);
  }
}
