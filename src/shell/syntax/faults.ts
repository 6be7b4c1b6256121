import { type Command, type Function as FunctionNode, forEachChild, type HereDocBody, type SyntaxNode } from "unbash";
import { isBadSubstitution } from "./parameters.ts";

/** How deep the syntax tree may go. One level of `if`, `( )` or `$( )` takes three to five. */
const MAX_TREE_DEPTH = 600;

export interface Fault {
  cause: string;
  /** An offset into the outermost script. */
  position: number;
  /** Bash starts such a command all the same, and complains only if it gets as far as the fault. */
  deferred: boolean;
}

/**
 * Everything that is wrong in a tree. unbash recovers from errors, keeps those of a nested script with that script
 * and lets a few mistakes pass, so no tree may be run before it has been through here.
 */
export function findFaults(root: SyntaxNode, source: string): Fault[] {
  const faults: Fault[] = [];

  // Backticks with escapes have a source of their own, so a fault in them is placed at the `anchor` outside.
  const visit = (node: SyntaxNode, text: string, depth: number, anchor?: number, isLate = false): void => {
    const report = (cause: string, position: number, deferred = false): void => {
      faults.push({ cause, position: anchor ?? position, deferred: deferred || isLate });
    };
    if (depth > MAX_TREE_DEPTH) {
      report("the script is nested too deeply", node.pos);
      return;
    }
    inspect(node, text, report);
    // Bash parses what is in backticks and here-documents only when it expands them.
    const parsesLate = node.type === "HereDocBody" || (node.type === "CommandExpansion" && node.text.startsWith("`"));
    forEachChild(node, (child) => {
      const ownSource = child.type === "Script" ? child.source : undefined;
      const childAnchor = ownSource === undefined ? anchor : (anchor ?? node.pos);
      // A long sum leans left, one level for each term, without being nested in any sense that matters.
      const childDepth = child.type === "ArithmeticBinary" ? depth + 0.25 : depth + 1;
      visit(child, ownSource ?? text, childDepth, childAnchor, isLate || parsesLate);
    });
  };

  visit(root, source, 0);
  return faults.sort((left, right) => left.position - right.position);
}

type Report = (cause: string, position: number, deferred?: boolean) => void;

function inspect(node: SyntaxNode, text: string, report: Report): void {
  switch (node.type) {
    case "Script":
      for (const error of node.errors ?? []) report(error.message, error.pos);
      return;
    case "Coproc":
    case "Select":
      report(`\`${node.type.toLowerCase()}\` is not supported by bmo's shell`, node.pos);
      return;
    case "HereDoc":
      if (!node.closing) report(`the here-document has no closing \`${node.delimiter?.value}\` line`, node.pos, true);
      return;
    case "HereDocBody": {
      const opening = unclosedExpansion(node);
      if (opening)
        report(`a ${opening} in the here-document is not closed; escape it or quote the delimiter`, node.pos, true);
      return;
    }
    case "ParameterExpansion":
      if (isBadSubstitution(node) && !/^\$\{\w*\\\n/.test(node.text))
        report(`${node.text}: bad substitution`, node.pos, true);
      return;
    case "CommandExpansion":
    case "ProcessSubstitution":
    case "ArithmeticCommandExpansion":
      if (!node.script) report("the substitution cannot be parsed", node.pos);
      if (node.text.startsWith("${")) report(`${node.text}: bad substitution`, node.pos, true);
      return;
    case "Function":
      if (isMisreadDefinition(node, text)) report("the function definition is not valid", node.pos);
      return;
    case "Command":
      if (hasStrayParenthesis(node, text)) report("unexpected token '('", node.pos);
      return;
    default:
  }
}

/**
 * In a here-document unbash lets an expansion that is never closed run on to the end, so that the text after a stray
 * backtick would be taken for commands. A closed one is followed by at least the last newline.
 */
export function unclosedExpansion({ parts }: HereDocBody): string | undefined {
  const last = parts?.at(-1);
  return last && last.type !== "Literal" && last.text.endsWith("\n") ? /^\$?./.exec(last.text)?.[0] : undefined;
}

/** unbash drops the assignment in `x=1 f() { :; }`, and takes an operator after `function` for a name. */
function isMisreadDefinition({ name, pos }: FunctionNode, text: string): boolean {
  return (
    /^[\n()<>|&;]/.test(name.text) || /(?:^|[\s;&|])\w+=[\w./-]*[ \t]+$/.test(text.slice(Math.max(0, pos - 200), pos))
  );
}

/** unbash reads `f( echo b` as `f echo b`. */
function hasStrayParenthesis(command: Command, text: string): boolean {
  if (!command.name) return false;
  const following = /[ \t]*\(/y;
  following.lastIndex = command.name.end;
  return following.test(text);
}
