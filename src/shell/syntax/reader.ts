import { type Command, forEachChild, type Statement, type SyntaxNode, type Word } from "unbash";
import type { Fault } from "./faults.ts";
import { type Parsed, parseSource } from "./source.ts";

const MAX_ALIAS_EXPANSIONS = 1000;

/** What bash reads at once: the statements up to a newline that ends one. */
export type Unit =
  | { statements: Statement[]; text: string; warnings: string[] }
  | { statements?: undefined; cause: string; line: number };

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

  get isAtEnd(): boolean {
    return this.index >= this.parsed.script.commands.length && !this.firstError();
  }

  next(aliases: ReadonlyMap<string, string> | undefined): Unit | undefined {
    if (aliases?.size) this.expandAliases(aliases);
    const { statements, end } = this.peek();
    const error = this.firstError();
    if (error && error.position <= end) return { cause: error.cause, line: this.parsed.lineAt(error.position) };
    if (statements.length === 0) return undefined;
    const within = this.parsed.faults.filter(({ position }) => position >= this.offset && position < end);
    const warnings = within.map(({ cause }) => cause).filter((cause) => cause.startsWith("the here-document"));
    const text = this.text.slice(this.offset, end + 1);
    this.index += statements.length;
    this.offset = end + 1;
    return { statements, text, warnings };
  }

  private firstError(): Fault | undefined {
    return this.parsed.faults.find((fault) => !fault.deferred);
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

  private expandAliases(aliases: ReadonlyMap<string, string>): void {
    let replacements: Replacement[] = [];
    while (replacements.length < MAX_ALIAS_EXPANSIONS) {
      const commands = this.peek().statements.flatMap(outerNodes);
      const isAlias = ({ text, pos }: Word): boolean =>
        aliases.has(text) && !replacements.some(({ name, start, end }) => name === text && start <= pos && pos < end);
      const word = commands
        .flatMap((node) => (node.type === "Command" ? this.candidates(node, replacements) : []))
        .find(isAlias);
      if (!word) return;
      const value = aliases.get(word.text) ?? "";
      const { pos, end } = word;
      const moved = (position: number): number =>
        position - this.offset + (position > pos ? value.length - word.text.length : 0);
      replacements = [...replacements, { name: word.text, start: pos, end, chains: /[ \t]$/.test(value) }] //
        .map((replacement) => ({ ...replacement, start: moved(replacement.start), end: moved(replacement.end) }));
      this.text = this.text.slice(this.offset, pos) + value + this.text.slice(end);
      this.parsed = parseSource(this.text, this.parsed.lineAt(this.offset));
      this.index = 0;
      this.offset = 0;
    }
  }

  private candidates(command: Command, replacements: Replacement[]): Word[] {
    const isChained = (word: Word): boolean =>
      replacements.some(
        ({ chains, end }) => chains && end <= word.pos && /^[ \t\\\n]*$/.test(this.text.slice(end, word.pos)),
      );
    const chained = command.args.filter((argument) => argument.type === "Word").filter(isChained);
    return command.name ? [command.name, ...chained] : [];
  }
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
