import { type ArithmeticFor, forEachChild, type ParsedScript, parse, type SyntaxNode } from "unbash";
import { type Fault, findFaults } from "./faults.ts";

export interface Parsed {
  script: ParsedScript;
  faults: Fault[];
  lineAt(position: number): number;
}

const NUMBERED = new Set([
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

const lines = new WeakMap<SyntaxNode, number>();
const loopHeads = new WeakMap<SyntaxNode, string[]>();

/** Parses text that starts on `firstLine`, and notes for its commands what only the text can tell. */
export function parseSource(text: string, firstLine: number): Parsed {
  const script = parse(text);
  const faults = findFaults(script, text);
  const lineAt = lineFinder(text, firstLine);
  const visit = (node: SyntaxNode, source: string, fixedLine?: number): void => {
    if (NUMBERED.has(node.type) && firstLine > 0) lines.set(node, fixedLine ?? lineAt(anchorOf(node)));
    if (node.type === "ArithmeticFor") {
      const clauses = [node.initialize, node.test, node.update];
      const texts = clauses.map((clause) => (clause ? source.slice(clause.pos, clause.end) : ""));
      loopHeads.set(node, texts);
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
function anchorOf(node: SyntaxNode): number {
  if (node.type === "Redirected") return node.command.end;
  if (node.type === "Subshell") return node.end;
  if (node.type !== "Command") return node.pos;
  return (node.prefix[0] ?? node.suffix[0] ?? node).end;
}

export function lineOf(node: SyntaxNode): number | undefined {
  return lines.get(node);
}

/** The text of the three clauses in `for ((...))`. */
export function loopHeadOf(node: ArithmeticFor): string[] {
  return loopHeads.get(node) ?? [];
}

function lineFinder(text: string, firstLine: number): (position: number) => number {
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
