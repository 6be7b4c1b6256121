import { forEachChild, type Statement, type SyntaxNode, type Word } from "unbash";
import type { Fault } from "./faults.ts";
import { KEYWORDS } from "./names.ts";
import { type Parsed, parseSource } from "./source.ts";

const MAX_ALIAS_EXPANSIONS = 1000;

/** What bash reads at once: the statements up to a newline that ends one. */
export type Unit =
  | { statements: Statement[]; text: string; warnings: string[] }
  | { statements?: undefined; cause: string; line: number };

type Candidate = Pick<Word, "text" | "pos">;

/** Text that an alias put in place. That alias is not expanded again inside it. */
interface Replacement {
  name: string;
  start: number;
  end: number;
  /** Whether it ends with a blank, which makes the next word a candidate too. */
  chains: boolean;
}

/** Hands out a script unit by unit, so that what precedes a syntax error runs and an alias affects what follows. */
export class ScriptReader {
  private parsed: Parsed;
  private index = 0;
  /** Where the text that has not been handed out begins. */
  private offset = 0;

  constructor(
    private text: string,
    firstLine: number,
  ) {
    this.parsed = parseSource(text, firstLine);
  }

  next(aliases: ReadonlyMap<string, string> | undefined): Unit | undefined {
    if (aliases?.size) this.expandAliases(aliases);
    const { statements, end } = this.peek();
    const text = this.text.slice(this.offset, end + 1);
    const error = firstError(this.parsed);
    // The error in an unfinished `if` lies past the end of the statement that unbash has made of it.
    if (error && (error.position <= end || firstError(parseSource(text, 0)))) {
      return { cause: error.cause, line: this.parsed.lineAt(error.position) };
    }
    if (statements.length === 0) return undefined;
    const within = this.parsed.faults.filter(({ position }) => position >= this.offset && position < end);
    const warnings = within.map(({ cause }) => cause).filter((cause) => cause.startsWith("the here-document"));
    this.index += statements.length;
    this.offset = end + 1;
    return { statements, text, warnings };
  }

  /** Goes on at the line after the error that `next` has reported. */
  skipError(): void {
    const end = this.text.indexOf("\n", firstError(this.parsed)?.position);
    this.text = end < 0 ? "" : this.text.slice(end + 1);
    this.parsed = parseSource(this.text, this.parsed.lineAt(end + 1));
    this.index = 0;
    this.offset = 0;
  }

  /** The next unit's statements, and the position of the newline after it and its here-documents. */
  private peek(): { statements: Statement[]; end: number } {
    const { commands } = this.parsed.script;
    const statements: Statement[] = [];
    let end = this.text.length;
    for (let statement = commands[this.index]; statement && statement.pos <= end; ) {
      statements.push(statement);
      end = this.endOfLine(statement.end);
      statement = commands[this.index + statements.length];
    }
    if (statements.length === 0 || !this.text.slice(this.offset, end).includes("<<")) return { statements, end };
    for (const node of statements.flatMap(outerNodes)) {
      if (node.type === "HereDoc") end = Math.max(end, node.closing?.end ?? this.text.length);
    }
    return { statements, end };
  }

  private endOfLine(position: number): number {
    const rest = /(?:\\\n|[^\n#])*[^\n]*/y;
    rest.lastIndex = position;
    return rest.test(this.text) ? rest.lastIndex : position;
  }

  /** Puts each alias's text in place of its name and parses again, until the next unit has none left. */
  private expandAliases(aliases: ReadonlyMap<string, string>): void {
    const replacements: Replacement[] = [];
    const isAlias = ({ text, pos }: Candidate): boolean =>
      aliases.has(text) && !replacements.some(({ name, start, end }) => name === text && start <= pos && pos < end);
    while (replacements.length < MAX_ALIAS_EXPANSIONS) {
      const word = this.candidates(replacements).find(isAlias);
      if (!word) return;
      const { text: name, pos } = word;
      const value = aliases.get(name) ?? "";
      const end = pos + name.length;
      const moved = (position: number): number =>
        position - this.offset + (position > pos ? value.length - name.length : 0);
      replacements.push({ name, start: pos, end, chains: /[ \t]$/.test(value) });
      for (const replacement of replacements) {
        replacement.start = moved(replacement.start);
        replacement.end = moved(replacement.end);
      }
      this.text = this.text.slice(this.offset, pos) + value + this.text.slice(end);
      this.parsed = parseSource(this.text, this.parsed.lineAt(this.offset));
      this.index = 0;
      this.offset = 0;
    }
  }

  /** The words of the next unit at which bash looks for an alias, from left to right. */
  private candidates(replacements: Replacement[]): Candidate[] {
    const nodes = this.peek().statements.flatMap(outerNodes);
    const names = nodes.flatMap((node) =>
      node.type === "Command" || node.type === "Function" ? (node.name ?? []) : [],
    );
    const chained = replacements.flatMap(({ chains, end }) => {
      const [whole = "", text] = (chains && /^(?:[ \t]|\\\n)*([^\s|&;()<>]+)/.exec(this.text.slice(end))) || [];
      return text ? [{ text, pos: end + whole.length - text.length }] : [];
    });
    // An alias comes before a reserved word of the same name.
    const [whole = "", first] = /^(?:\s|#[^\n]*\n)*([^\s|&;()<>#]+)/.exec(this.text.slice(this.offset)) ?? [];
    const leading =
      first && KEYWORDS.has(first) ? [{ text: first, pos: this.offset + whole.length - first.length }] : [];
    return [...leading, ...names, ...chained].sort((left, right) => left.pos - right.pos);
  }
}

function firstError({ faults }: Parsed): Fault | undefined {
  return faults.find((fault) => !fault.deferred);
}

/** A node and all below it, except what is inside words. */
function outerNodes(root: SyntaxNode): SyntaxNode[] {
  const nodes: SyntaxNode[] = [];
  const visit = (node: SyntaxNode): void => {
    nodes.push(node);
    if (!/^(Word|HereDocBody|ArithmeticBinary)$/.test(node.type)) forEachChild(node, visit);
  };
  visit(root);
  return nodes;
}
