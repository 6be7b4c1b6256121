// This file parses a script for the interpreter, and hands it out as bash reads it: unit by unit, with line numbers and
// with aliases expanded.
import {
  type ArithmeticFor,
  forEachChild,
  type ParsedScript,
  parse,
  type Statement,
  type SyntaxNode,
  type Word,
} from "unbash";
import { findSyntaxFaults, type SyntaxFault } from "./validate.ts";

interface ParsedSource {
  script: ParsedScript;
  faults: SyntaxFault[];
  lineAt(position: number): number;
}

const NODES_WITH_LINES = new Set([
  "Command",
  "For",
  "ArithmeticFor",
  "Case",
  "TestCommand",
  "ArithmeticCommand",
  "Function",
  "Redirected",
  "Subshell",
]);

const lineNumbers = new WeakMap<SyntaxNode, number>();
const loopClauses = new WeakMap<SyntaxNode, string[]>();

export const SHELL_KEYWORDS: ReadonlySet<string> = new Set(
  "if then else elif fi case esac for select while until do done in function time { } ! [[ ]] coproc".split(" "),
);

const MAX_ALIAS_EXPANSIONS = 1000;

/** A unit is what bash reads at once: the statements up to a newline that ends one. */
type ScriptUnit =
  | { statements: Statement[]; text: string; warnings: string[] }
  | { statements?: undefined; cause: string; line: number };

type AliasCandidate = Pick<Word, "text" | "pos">;

/** A replacement is text that an alias put in place. That alias is not expanded again inside it. */
interface AliasReplacement {
  name: string;
  start: number;
  end: number;
  /** This says whether the text ends with a blank, which makes the next word a candidate too. */
  chains: boolean;
}

/** Parses text that starts on `firstLine`, and notes for its commands what only the text can tell. */
export function parseSource(text: string, firstLine: number): ParsedSource {
  const script = parse(text);
  const faults = findSyntaxFaults(script, text);
  const lineAt = createLineFinder(text, firstLine);
  const visit = (node: SyntaxNode, source: string, fixedLine?: number): void => {
    if (NODES_WITH_LINES.has(node.type) && firstLine > 0)
      lineNumbers.set(node, fixedLine ?? lineAt(findLinePosition(node)));
    if (node.type === "ArithmeticFor") {
      const clauses = [node.initialize, node.test, node.update];
      const texts = clauses.map((clause) => (clause ? source.slice(clause.pos, clause.end) : ""));
      loopClauses.set(node, texts);
    }
    // Arithmetic is parsed afresh when it is evaluated.
    if (node.type === "ArithmeticBinary") return;
    forEachChild(node, (child) => {
      if (child.type !== "Script" || child.source === undefined) visit(child, source, fixedLine);
      else visit(child, child.source, fixedLine ?? lineAt(node.pos));
    });
  };
  visit(script, text);
  return { script, faults, lineAt };
}

/** Bash gives a simple command the line that it has reached when it knows that it is reading one. */
function findLinePosition(node: SyntaxNode): number {
  if (node.type === "Redirected") return node.command.end;
  if (node.type === "Subshell") return node.end;
  if (node.type !== "Command") return node.pos;
  return (node.prefix[0] ?? node.suffix[0] ?? node).end;
}

export function getLineNumber(node: SyntaxNode): number | undefined {
  return lineNumbers.get(node);
}

/** Returns the text of the three clauses in `for ((...))`. */
export function getLoopClauses(node: ArithmeticFor): string[] {
  return loopClauses.get(node) ?? [];
}

function createLineFinder(text: string, firstLine: number): (position: number) => number {
  const breaks = [...text.matchAll(/\n/g)].map((found) => found.index);
  return (position) => {
    let [low, high] = [0, breaks.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((breaks[middle] ?? 0) < position) low = middle + 1;
      else high = middle;
    }
    return firstLine + low;
  };
}

/** Hands out a script unit by unit, so that what precedes a syntax error runs and an alias affects what follows. */
export class ScriptReader {
  private parsed: ParsedSource;
  private index = 0;
  /** The text that has not been handed out begins at this offset. */
  private offset = 0;

  constructor(
    private text: string,
    firstLine: number,
  ) {
    this.parsed = parseSource(text, firstLine);
  }

  next(aliases: ReadonlyMap<string, string> | undefined): ScriptUnit | undefined {
    if (aliases?.size) this.expandAliases(aliases);
    const { statements, end } = this.peek();
    const text = this.text.slice(this.offset, end + 1);
    const error = findFirstError(this.parsed);
    // The error in an unfinished `if` lies past the end of the statement that unbash has made of it.
    if (error && (error.position <= end || findFirstError(parseSource(text, 0)))) {
      return { cause: error.cause, line: this.parsed.lineAt(error.position) };
    }
    if (statements.length === 0) return undefined;
    const within = this.parsed.faults.filter(({ position }) => position >= this.offset && position < end);
    const warnings = within.filter(({ kind }) => kind === "here-document").map(({ cause }) => cause);
    this.index += statements.length;
    this.offset = end + 1;
    return { statements, text, warnings };
  }

  /** Goes on at the line after the error that `next` has reported. */
  skipError(): void {
    const end = this.text.indexOf("\n", findFirstError(this.parsed)?.position);
    this.text = end < 0 ? "" : this.text.slice(end + 1);
    this.parsed = parseSource(this.text, this.parsed.lineAt(end + 1));
    this.index = 0;
    this.offset = 0;
  }

  /** Returns the next unit's statements, and the position of the newline after it and its here-documents. */
  private peek(): { statements: Statement[]; end: number } {
    const { commands } = this.parsed.script;
    const statements: Statement[] = [];
    let end = this.text.length;
    for (let statement = commands[this.index]; statement && statement.pos <= end; ) {
      statements.push(statement);
      end = this.findEndOfLine(statement.end);
      statement = commands[this.index + statements.length];
    }
    if (statements.length === 0 || !this.text.slice(this.offset, end).includes("<<")) return { statements, end };
    for (const node of statements.flatMap(listOuterNodes)) {
      if (node.type === "HereDoc") end = Math.max(end, node.closing?.end ?? this.text.length);
    }
    return { statements, end };
  }

  private findEndOfLine(position: number): number {
    const rest = /(?:\\\n|[^\n#])*[^\n]*/y;
    rest.lastIndex = position;
    return rest.test(this.text) ? rest.lastIndex : position;
  }

  /** Puts each alias's text in place of its name and parses again, until the next unit has none left. */
  private expandAliases(aliases: ReadonlyMap<string, string>): void {
    const replacements: AliasReplacement[] = [];
    const isAlias = ({ text, pos }: AliasCandidate): boolean =>
      aliases.has(text) && !replacements.some(({ name, start, end }) => name === text && start <= pos && pos < end);
    while (replacements.length < MAX_ALIAS_EXPANSIONS) {
      const word = this.findAliasCandidates(replacements).find(isAlias);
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

  /** Finds the words of the next unit at which bash looks for an alias, from left to right. */
  private findAliasCandidates(replacements: AliasReplacement[]): AliasCandidate[] {
    const nodes = this.peek().statements.flatMap(listOuterNodes);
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
      first && SHELL_KEYWORDS.has(first) ? [{ text: first, pos: this.offset + whole.length - first.length }] : [];
    return [...leading, ...names, ...chained].sort((left, right) => left.pos - right.pos);
  }
}

function findFirstError({ faults }: ParsedSource): SyntaxFault | undefined {
  return faults.find((fault) => !fault.deferred);
}

/** Lists a node and all below it, except what is inside words. */
function listOuterNodes(root: SyntaxNode): SyntaxNode[] {
  const nodes: SyntaxNode[] = [];
  const visit = (node: SyntaxNode): void => {
    nodes.push(node);
    if (!/^(Word|HereDocBody|ArithmeticBinary)$/.test(node.type)) forEachChild(node, visit);
  };
  visit(root);
  return nodes;
}
