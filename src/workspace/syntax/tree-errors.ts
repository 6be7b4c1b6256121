// Reads the syntax errors out of a tree-sitter tree.
import type { Node } from "web-tree-sitter";
import type { ParseFault } from "./errors.ts";
import type { CodeLanguage } from "./languages.ts";
import { readSyntaxTree } from "./parser.ts";

const PYTHON_COMPOUNDS = ["if_statement", "for_statement", "while_statement", "try_statement"];
const PYTHON_CLAUSES = ["elif_clause", "else_clause", "except_clause", "finally_clause"];

/** These rewrite syntax that is newer than its grammar into an older form of the same shape. */
const DOWNGRADES: Partial<Record<CodeLanguage, (text: string) => string>> = {
  // Go 1.26 lets `new` take any expression, as a function does. A type that is no expression must keep its `new`.
  go: (text) => text.replace(/\bnew\((?!\**(?:\[|<-|(?:map|chan|func|struct|interface)\b))/g, "now("),
  rust: (text) => text.replace(/\bsafe (?=fn |static )/g, ""),
};

export function findTreeErrors(language: CodeLanguage, text: string, deadline: number): Promise<ParseFault[]> {
  // Go's grammar wants a line end after the last declaration.
  const source = `${DOWNGRADES[language]?.(text) ?? text}\n`;
  return readSyntaxTree(language, source, deadline, (root) => {
    if (root.hasError) return listErrorNodes(root).map(toFault);
    return language === "python" ? findIndentErrors(root, text.split("\n")).sort((a, b) => a.line - b.line) : [];
  });
}

/** Lists the outermost nodes that the parser skipped or made up, in the order of the text. */
function listErrorNodes(root: Node): Node[] {
  const found: Node[] = [];
  const pending = [root];
  for (let node = pending.pop(); node; node = pending.pop()) {
    const faulty = node.isError ? [] : node.children.filter((child) => child.hasError);
    // A missing token that the grammar hides, such as a line end, shows only in its parent.
    if (faulty.length === 0) found.push(node);
    for (const child of faulty.reverse()) pending.push(child);
  }
  return found;
}

function toFault({ startPosition, endPosition, isMissing, isNamed, type }: Node): ParseFault {
  const message = isMissing && !isNamed ? `expected "${type}"` : undefined;
  return { line: startPosition.row, lastLine: endPosition.row, message };
}

/** Python's grammar accepts an empty block, a `try` with no handler, and statements that do not line up. */
function findIndentErrors(root: Node, lines: string[]): ParseFault[] {
  const faults: ParseFault[] = [];
  /** Gives the whitespace before a node that begins a logical line. */
  const getIndent = ({ startPosition: { row, column } }: Node): string | undefined => {
    const before = lines[row]?.slice(0, column) ?? "";
    return /^[ \t]*$/.test(before) && !/^[^#]*\\$/.test(lines[row - 1] ?? "") ? before : undefined;
  };
  function requireIndent(nodes: Node[], indent: string | undefined): void {
    const stray = indent === undefined ? undefined : nodes.find((node) => (getIndent(node) ?? indent) !== indent);
    if (stray) faults.push({ line: stray.startPosition.row, message: "the indentation does not match its block" });
  }

  const listParts = (node: Node): Node[] => node.namedChildren.filter((child) => !child.isExtra);
  requireIndent(listParts(root), "");
  for (const node of root.descendantsOfType(["block", "decorated_definition", ...PYTHON_COMPOUNDS])) {
    const parts = listParts(node);
    const line = node.startPosition.row;
    if (PYTHON_COMPOUNDS.includes(node.type)) {
      const clauses = parts.filter((part) => PYTHON_CLAUSES.includes(part.type));
      requireIndent(clauses, getIndent(node));
      if (node.type === "try_statement" && clauses.length === 0) {
        faults.push({ line, lastLine: node.endPosition.row, message: "try has no except or finally" });
      }
    } else if (parts[0]) {
      requireIndent(parts, getIndent(parts[0]));
    } else {
      faults.push({ line, message: "expected an indented block" });
    }
  }
  return faults;
}
