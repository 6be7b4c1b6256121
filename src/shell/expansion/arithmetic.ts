// This file parses and evaluates shell arithmetic, as in `$(( ))`, `let` and array subscripts.
import {
  findTargetVariable,
  isBadKey,
  readSlot,
  resolveSlot,
  type VariableSlot,
  writeSlot,
} from "../state/assignment.ts";
import { ArithmeticError, ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { hasAttribute } from "../state/variables.ts";
import { findClosingBracket, isWholeArray, memoizeByText, type VariableRef } from "../syntax/words.ts";
import { expandArithmetic } from "./words.ts";

const PLAIN_NUMBER = /^(?:0|-?[1-9]\d{0,17})$/;

const fromBoolean = (holds: boolean): bigint => (holds ? 1n : 0n);

const OPERATORS: Record<string, (left: bigint, right: bigint) => bigint> = {
  ",": (_left, right) => right,
  "||": (_left, right) => fromBoolean(right !== 0n),
  "&&": (_left, right) => fromBoolean(right !== 0n),
  "|": (left, right) => left | right,
  "^": (left, right) => left ^ right,
  "&": (left, right) => left & right,
  "==": (left, right) => fromBoolean(left === right),
  "!=": (left, right) => fromBoolean(left !== right),
  "<": (left, right) => fromBoolean(left < right),
  ">": (left, right) => fromBoolean(left > right),
  "<=": (left, right) => fromBoolean(left <= right),
  ">=": (left, right) => fromBoolean(left >= right),
  "<<": (left, right) => left << (right & 63n),
  ">>": (left, right) => left >> (right & 63n),
  "+": (left, right) => left + right,
  "-": (left, right) => left - right,
  "*": (left, right) => left * right,
  "/": (left, right) => left / right,
  "%": (left, right) => left % right,
  "**": raiseToPower,
};

const MAX_DEPTH = 1000;

/** A link is one step in a chain of binary operators, which is worked from left to right. */
interface ChainLink {
  operator: string;
  operand: Expression;
}

type Expression =
  | { kind: "number"; value: bigint }
  | { kind: "variable"; reference: VariableRef }
  | { kind: "unary"; operator: string; operand: Expression }
  | { kind: "step"; reference: VariableRef; by: bigint; isPrefix: boolean }
  | { kind: "chain"; first: Expression; links: ChainLink[] }
  | { kind: "fault"; before: Expression[]; message: string }
  | { kind: "choice"; test: Expression; ifTrue: Expression; ifFalse: Expression }
  | { kind: "assignment"; operator: string; reference: VariableRef; value: Expression };

const OPERATORS_BY_PRECEDENCE = ["||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %", "**"];
const PRECEDENCE = new Map(
  OPERATORS_BY_PRECEDENCE.flatMap((row, level) => row.split(" ").map((sign) => [sign, level] as const)),
);

const TOKEN = /\s*(\d[\w#@]*|[A-Za-z_]\w*|\*\*|\+\+|--|&&|\|\||(?:<<|>>|[-+*/%&^|<>=!])=?|.|$)/sy;
const ASSIGNMENT = /^(?:<<|>>|[-+*/%&^|])?=$/;
const DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ@_";

/** Parses arithmetic whose `$` expansions have been done. */
const parseArithmetic = memoizeByText((text: string): Expression => new ArithmeticParser(text).parse());

/** Evaluates text whose `$` expansions have been done, in signed 64 bits. */
export async function evaluateArithmetic(shell: ShellState, text: string): Promise<bigint> {
  return PLAIN_NUMBER.test(text) ? BigInt(text) : new Evaluator(shell, text).evaluate(parseArithmetic(text));
}

/** Expands and evaluates arithmetic as it stands in the script. */
export async function expandAndEvaluate(shell: ShellState, source: string): Promise<bigint> {
  return evaluateArithmetic(shell, await expandArithmetic(shell, source));
}

export async function evaluateIndex(shell: ShellState, subscript: string): Promise<number> {
  return toIndex(expandAndEvaluate(shell, subscript));
}

async function toIndex(value: Promise<bigint>): Promise<number> {
  try {
    return Number(await value);
  } catch (error) {
    throw error instanceof ArithmeticError ? new ShellError(error.message, "input") : error;
  }
}

class Evaluator {
  constructor(
    private readonly shell: ShellState,
    private readonly text: string,
  ) {}

  async evaluate(node: Expression): Promise<bigint> {
    switch (node.kind) {
      case "number":
        return node.value;
      case "variable":
        return this.read(await this.resolve(node.reference));
      case "unary": {
        const operand = await this.evaluate(node.operand);
        if (node.operator === "!") return fromBoolean(operand === 0n);
        return node.operator === "~" ? ~operand : this.apply(node.operator, 0n, operand);
      }
      case "step": {
        const slot = await this.resolve(node.reference);
        const before = await this.read(slot);
        const after = await this.write(slot, this.apply("+", before, node.by));
        return node.isPrefix ? after : before;
      }
      case "chain": {
        let value = await this.evaluate(node.first);
        for (const { operator, operand } of node.links) {
          const isDecided = operator === (value === 0n ? "&&" : "||");
          value = isDecided ? fromBoolean(value !== 0n) : this.apply(operator, value, await this.evaluate(operand));
        }
        return value;
      }
      case "choice":
        return this.evaluate((await this.evaluate(node.test)) !== 0n ? node.ifTrue : node.ifFalse);
      case "assignment":
        return this.assign(node);
      case "fault":
        for (const part of node.before) await this.evaluate(part);
        throw new ArithmeticError(node.message);
    }
  }

  private async assign({ operator, reference, value }: Expression & { kind: "assignment" }): Promise<bigint> {
    if (operator === "") {
      const result = await this.evaluate(value);
      return this.write(await this.resolve(reference), result);
    }
    const slot = await this.resolve(reference);
    return this.write(slot, this.apply(operator, await this.read(slot), await this.evaluate(value)));
  }

  private apply(operator: string, left: bigint, right: bigint): bigint {
    if (right === 0n && (operator === "/" || operator === "%")) this.fail("division by 0");
    if (right < 0n && operator === "**") this.fail("exponent less than 0");
    return BigInt.asIntN(64, OPERATORS[operator]?.(left, right) ?? 0n);
  }

  /** In arithmetic a subscript that names no element draws only a warning: it reads as 0, and nothing is written. */
  private async resolve(reference: VariableRef): Promise<VariableSlot> {
    const { shell } = this;
    const { name, subscript } = reference;
    if (subscript === undefined || hasAttribute(findTargetVariable(shell, name), "A"))
      return resolveSlot(shell, reference);
    const text = await expandArithmetic(shell, subscript);
    if (text === "" || isWholeArray(text)) return { name, key: "" };
    return resolveSlot(shell, { name, subscript: String(await toIndex(evaluateArithmetic(shell, text))) });
  }

  private async read(slot: VariableSlot): Promise<bigint> {
    const { shell } = this;
    if (isBadKey(slot.key)) await shell.warn(`${slot.name}: bad array subscript`);
    const value = isBadKey(slot.key) ? "" : readSlot(shell, slot);
    if (value === undefined && shell.options.has("nounset") && shell.variables.find(slot.name)?.value === undefined) {
      throw new ShellError(`${slot.name}: unbound variable`, "shell");
    }
    if (!value || PLAIN_NUMBER.test(value)) return BigInt(value ?? 0);
    return shell.withIndirection(() => evaluateArithmetic(shell, value));
  }

  private async write(slot: VariableSlot, value: bigint): Promise<bigint> {
    try {
      if (isBadKey(slot.key)) await this.shell.warn(`${slot.name}: bad array subscript`);
      else await writeSlot(this.shell, slot, String(value));
      return value;
    } catch (error) {
      throw error instanceof ShellError ? new ArithmeticError(error.message) : error;
    }
  }

  private fail(cause: string): never {
    throw new ArithmeticError(`${this.text.trim()}: ${cause}`);
  }
}

function raiseToPower(base: bigint, exponent: bigint): bigint {
  if (exponent === 0n) return 1n;
  const half = raiseToPower(base, exponent / 2n);
  return BigInt.asIntN(64, half * half * (exponent % 2n ? base : 1n));
}

class ArithmeticParser {
  private token = "";
  private position = 0;
  private depth = 0;

  constructor(private readonly text: string) {
    this.advance();
  }

  /** Bash evaluates as it reads, so the expressions before a syntax error take effect. */
  parse(): Expression {
    if (this.token === "") return { kind: "number", value: 0n };
    const before: Expression[] = [];
    try {
      return this.parseToEnd(before);
    } catch (error) {
      if (!(error instanceof ArithmeticError)) throw error;
      return { kind: "fault", before, message: error.message };
    }
  }

  private parseToEnd(parts: Expression[]): Expression {
    const expression = this.parseSequence(parts);
    if (ASSIGNMENT.test(this.token)) this.fail("attempted assignment to non-variable");
    if (this.token !== "") this.fail("syntax error in expression");
    return expression;
  }

  private parseSequence(parts: Expression[] = []): Expression {
    const first = this.parseAssignment();
    parts.push(first);
    while (this.accept(",")) parts.push(this.parseAssignment());
    const links = parts.slice(1).map((operand) => ({ operator: ",", operand }));
    return links.length > 0 ? { kind: "chain", first, links } : first;
  }

  private parseAssignment(): Expression {
    const isGroup = this.token === "(";
    const target = this.parseTernary();
    if (target.kind !== "variable" || isGroup || !ASSIGNMENT.test(this.token)) return target;
    const operator = this.advance().slice(0, -1);
    return {
      kind: "assignment",
      operator,
      reference: target.reference,
      value: this.parseNested(() => this.parseAssignment()),
    };
  }

  private parseTernary(): Expression {
    const test = this.parseBinary(0);
    if (!this.accept("?")) return test;
    const ifTrue = this.parseNested(() => this.parseSequence());
    if (!this.accept(":")) this.fail("`:' expected for conditional expression");
    return { kind: "choice", test, ifTrue, ifFalse: this.parseNested(() => this.parseTernary()) };
  }

  private parseBinary(loosest: number): Expression {
    const first = this.parseNested(() => this.parseUnary());
    const links: ChainLink[] = [];
    for (;;) {
      this.splitDoubledSign();
      const level = PRECEDENCE.get(this.token) ?? -1;
      if (level < loosest) return links.length > 0 ? { kind: "chain", first, links } : first;
      const operator = this.advance();
      links.push({
        operator,
        operand: this.parseNested(() => this.parseBinary(operator === "**" ? level : level + 1)),
      });
    }
  }

  private parseUnary(): Expression {
    this.splitDoubledSign();
    if (this.token === "++" || this.token === "--") {
      const by = this.advance() === "++" ? 1n : -1n;
      return { kind: "step", reference: this.parseVariable(), by, isPrefix: true };
    }
    if (!/^[-+!~]$/.test(this.token)) return this.parsePrimary();
    return { kind: "unary", operator: this.advance(), operand: this.parseNested(() => this.parseUnary()) };
  }

  private parsePrimary(): Expression {
    if (this.accept("(")) {
      const inner = this.parseSequence();
      if (!this.accept(")")) this.fail("missing `)'");
      return inner;
    }
    if (/^\d/.test(this.token)) return this.parseNumber();
    if (!/^\w/.test(this.token)) this.fail("syntax error: operand expected");
    const reference = this.parseVariable();
    if (this.token !== "++" && this.token !== "--") return { kind: "variable", reference };
    return { kind: "step", reference, by: this.advance() === "++" ? 1n : -1n, isPrefix: false };
  }

  private parseVariable(): VariableRef {
    if (this.text[this.position] !== "[") return { name: this.advance() };
    const close = findClosingBracket(this.text, this.position);
    if (close < 0) this.fail("bad array subscript");
    const subscript = this.text.slice(this.position + 1, close);
    this.position = close + 1;
    return { name: this.advance(), subscript };
  }

  private parseNumber(): Expression {
    const [, prefix = "", digits = ""] = /^(0[xX]|0|\d+#)?(.*)$/.exec(this.token) ?? [];
    const base = prefix.endsWith("#") ? Number.parseInt(prefix, 10) : ([10, 8, 16][prefix.length] ?? 10);
    if (base < 2 || base > 64) this.fail("invalid arithmetic base");
    if (prefix.endsWith("#") && digits === "") this.fail("invalid integer constant");
    let value = 0n;
    for (const character of base <= 36 ? digits.toLowerCase() : digits) {
      const digit = DIGITS.indexOf(character);
      if (digit < 0 || digit >= base) this.fail(digit < 0 ? "invalid number" : "value too great for base");
      value = BigInt.asIntN(64, value * BigInt(base) + BigInt(digit));
    }
    this.advance();
    return { kind: "number", value };
  }

  /** `--` is a decrement only next to a variable: `5--3` is 8. */
  private splitDoubledSign(): void {
    if ((this.token !== "++" && this.token !== "--") || /^\s*[A-Za-z_]/.test(this.text.slice(this.position))) return;
    this.token = this.token.charAt(0);
    this.position--;
  }

  private parseNested(parse: () => Expression): Expression {
    if (++this.depth > MAX_DEPTH) this.fail("expression recursion level exceeded");
    const expression = parse();
    this.depth--;
    return expression;
  }

  private accept(token: string): boolean {
    return this.token === token && this.advance() === token;
  }

  private advance(): string {
    const passed = this.token;
    TOKEN.lastIndex = this.position;
    this.token = TOKEN.exec(this.text)?.[1] ?? "";
    this.position = TOKEN.lastIndex;
    return passed;
  }

  private fail(cause: string): never {
    const rest = this.text.slice(this.position - this.token.length);
    throw new ArithmeticError(`${this.text.trim()}: ${cause} (error token is "${rest}")`);
  }
}
