import { ArithmeticError } from "../state/flow.ts";
import { closingBracket, type Reference } from "../syntax/names.ts";
import { remembering } from "../syntax/words.ts";

const MAX_DEPTH = 1000;

/** One step in a chain of binary operators, which is worked from left to right. */
interface Link {
  operator: string;
  operand: Expression;
}

export type Expression =
  | { kind: "number"; value: bigint }
  | { kind: "variable"; reference: Reference }
  | { kind: "unary"; operator: string; operand: Expression }
  | { kind: "step"; reference: Reference; by: bigint; isPrefix: boolean }
  | { kind: "chain"; first: Expression; links: Link[] }
  | { kind: "fault"; before: Expression[]; message: string }
  | { kind: "choice"; test: Expression; ifTrue: Expression; ifFalse: Expression }
  | { kind: "assignment"; operator: string; reference: Reference; value: Expression };

const LOOSEST_FIRST = ["||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %", "**"];
const PRECEDENCE = new Map(LOOSEST_FIRST.flatMap((row, level) => row.split(" ").map((sign) => [sign, level] as const)));

const TOKEN = /\s*(\d[\w#@]*|[A-Za-z_]\w*|\*\*|\+\+|--|&&|\|\||(?:<<|>>|[-+*/%&^|<>=!])=?|.|$)/sy;
const ASSIGNMENT = /^(?:<<|>>|[-+*/%&^|])?=$/;
const DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ@_";

/** Parses arithmetic whose `$` expansions have been done. */
export const parseArithmetic = remembering((text: string): Expression => new Parser(text).whole());

class Parser {
  private token = "";
  private position = 0;
  private depth = 0;

  constructor(private readonly text: string) {
    this.advance();
  }

  /** Bash evaluates as it reads, so the expressions before a syntax error take effect. */
  whole(): Expression {
    if (this.token === "") return { kind: "number", value: 0n };
    const before: Expression[] = [];
    try {
      return this.toEnd(before);
    } catch (error) {
      if (!(error instanceof ArithmeticError)) throw error;
      return { kind: "fault", before, message: error.message };
    }
  }

  private toEnd(parts: Expression[]): Expression {
    const expression = this.sequence(parts);
    if (ASSIGNMENT.test(this.token)) this.fail("attempted assignment to non-variable");
    if (this.token !== "") this.fail("syntax error in expression");
    return expression;
  }

  private sequence(parts: Expression[] = []): Expression {
    const first = this.assignment();
    parts.push(first);
    while (this.accept(",")) parts.push(this.assignment());
    const links = parts.slice(1).map((operand) => ({ operator: ",", operand }));
    return links.length > 0 ? { kind: "chain", first, links } : first;
  }

  private assignment(): Expression {
    const isGroup = this.token === "(";
    const target = this.choice();
    if (target.kind !== "variable" || isGroup || !ASSIGNMENT.test(this.token)) return target;
    const operator = this.advance().slice(0, -1);
    return { kind: "assignment", operator, reference: target.reference, value: this.nested(() => this.assignment()) };
  }

  private choice(): Expression {
    const test = this.binary(0);
    if (!this.accept("?")) return test;
    const ifTrue = this.nested(() => this.sequence());
    if (!this.accept(":")) this.fail("`:' expected for conditional expression");
    return { kind: "choice", test, ifTrue, ifFalse: this.nested(() => this.choice()) };
  }

  private binary(loosest: number): Expression {
    const first = this.nested(() => this.unary());
    const links: Link[] = [];
    for (;;) {
      this.splitDoubledSign();
      const level = PRECEDENCE.get(this.token) ?? -1;
      if (level < loosest) return links.length > 0 ? { kind: "chain", first, links } : first;
      const operator = this.advance();
      links.push({ operator, operand: this.nested(() => this.binary(operator === "**" ? level : level + 1)) });
    }
  }

  private unary(): Expression {
    this.splitDoubledSign();
    if (this.token === "++" || this.token === "--") {
      const by = this.advance() === "++" ? 1n : -1n;
      return { kind: "step", reference: this.reference(), by, isPrefix: true };
    }
    if (!/^[-+!~]$/.test(this.token)) return this.primary();
    return { kind: "unary", operator: this.advance(), operand: this.nested(() => this.unary()) };
  }

  private primary(): Expression {
    if (this.accept("(")) {
      const inner = this.sequence();
      if (!this.accept(")")) this.fail("missing `)'");
      return inner;
    }
    if (/^\d/.test(this.token)) return this.number();
    if (!/^\w/.test(this.token)) this.fail("syntax error: operand expected");
    const reference = this.reference();
    if (this.token !== "++" && this.token !== "--") return { kind: "variable", reference };
    return { kind: "step", reference, by: this.advance() === "++" ? 1n : -1n, isPrefix: false };
  }

  private reference(): Reference {
    if (this.text[this.position] !== "[") return { name: this.advance() };
    const close = closingBracket(this.text, this.position);
    if (close < 0) this.fail("bad array subscript");
    const subscript = this.text.slice(this.position + 1, close);
    this.position = close + 1;
    return { name: this.advance(), subscript };
  }

  private number(): Expression {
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

  private nested(parse: () => Expression): Expression {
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
