// This file checks what the unbash parser has made of a script, and finds the syntax errors and unsupported features
// that it lets pass.
import {
  type Command,
  type Function as FunctionNode,
  forEachChild,
  type HereDocBody,
  type ParameterExpansionPart,
  type ParsedScript,
  parse,
  type SyntaxNode,
} from "unbash";
import { EXIT, Problem } from "../../core/errors.ts";

export const MAX_SCRIPT_LENGTH = 4 * 1024 * 1024;

const JOB_CONTROL = new Set(["fg", "bg", "suspend"]);

/** The syntax tree may go this deep. One level of `if`, `( )` or `$( )` takes three to five. */
const MAX_TREE_DEPTH = 600;

export interface SyntaxFault {
  cause: string;
  /** The position is an offset into the outermost script. */
  position: number;
  kind: "syntax" | "here-document" | "substitution";
  /** Bash starts a command with a deferred fault all the same, and complains only if it gets as far as the fault. */
  deferred: boolean;
}

type ReportFault = (cause: string, position: number, kind?: SyntaxFault["kind"]) => void;

/** This error says that the script is not valid bash, is too large, or uses something that bmo's shell refuses. */
export class ShellSyntaxError extends Problem {
  override readonly exitCode: number = EXIT.usage;
  override readonly cause: string;
  readonly line: number;

  constructor(line: number, cause: string) {
    super(`Shell syntax error on line ${line}: ${cause}. Nothing was run; correct the script and try again.`);
    this.line = line;
    this.cause = cause;
  }
}

/** Parses a script, and throws unless everything in it, down to the innermost substitution, is valid and supported. */
export function parseScript(text: string): ParsedScript {
  if (text.length > MAX_SCRIPT_LENGTH) {
    throw new ShellSyntaxError(1, `the script is longer than ${MAX_SCRIPT_LENGTH} characters`);
  }
  const script = parse(text);
  const fault = findSyntaxFaults(script, text)[0] ?? findJobControl(script);
  if (fault) throw new ShellSyntaxError(text.slice(0, fault.position).split("\n").length, fault.cause);
  return script;
}

function findJobControl(script: ParsedScript): SyntaxFault | undefined {
  const functions = new Set<string>();
  const uses = new Map<string, number>();
  const visit = (node: SyntaxNode): void => {
    if (node.type === "Function") functions.add(node.name.value);
    if (node.type === "Command" && node.name && JOB_CONTROL.has(node.name.text)) uses.set(node.name.text, node.pos);
    forEachChild(node, visit);
  };
  visit(script);
  for (const [name, position] of uses) {
    const cause = `job control (\`${name}\`) is not supported by bmo's shell`;
    if (!functions.has(name)) return { cause, position, kind: "syntax", deferred: false };
  }
  return undefined;
}

/**
 * Finds everything that is wrong in a tree. unbash recovers from errors, keeps those of a nested script with that
 * script and lets a few mistakes pass, so no tree may be run before it has been through here.
 */
export function findSyntaxFaults(root: SyntaxNode, source: string): SyntaxFault[] {
  const faults: SyntaxFault[] = [];

  // Backticks with escapes have a source of their own, so a fault in them is placed at the `anchor` outside.
  const visit = (node: SyntaxNode, text: string, depth: number, anchor?: number, isLate = false): void => {
    const report: ReportFault = (cause, position, kind = "syntax") => {
      faults.push({ cause, position: anchor ?? position, kind, deferred: kind !== "syntax" || isLate });
    };
    if (depth > MAX_TREE_DEPTH) {
      report("the script is nested too deeply", node.pos);
      return;
    }
    checkNode(node, text, report);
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

function checkNode(node: SyntaxNode, text: string, report: ReportFault): void {
  switch (node.type) {
    case "Script":
      for (const error of node.errors ?? []) report(error.message, error.pos);
      return;
    case "Coproc":
    case "Select":
      report(`\`${node.type.toLowerCase()}\` is not supported by bmo's shell`, node.pos);
      return;
    case "HereDoc":
      if (!node.closing)
        report(`the here-document has no closing \`${node.delimiter?.value}\` line`, node.pos, "here-document");
      return;
    case "HereDocBody": {
      const opening = findUnclosedExpansion(node);
      if (opening)
        report(
          `a ${opening} in the here-document is not closed; escape it or quote the delimiter`,
          node.pos,
          "here-document",
        );
      return;
    }
    case "ParameterExpansion":
      if (isBadSubstitution(node) && !/^\$\{\w*\\\n/.test(node.text))
        report(`${node.text}: bad substitution`, node.pos, "substitution");
      return;
    case "CommandExpansion":
    case "ProcessSubstitution":
    case "ArithmeticCommandExpansion":
      if (!node.script) report("the substitution cannot be parsed", node.pos);
      if (node.text.startsWith("${")) report(`${node.text}: bad substitution`, node.pos, "substitution");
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
export function findUnclosedExpansion({ parts }: HereDocBody): string | undefined {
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

/** unbash takes the `$!` of `${!:-word}` and `${!-word}` for the sign of indirection. */
export function repairLastJobParameter(part: ParameterExpansionPart): ParameterExpansionPart {
  if (part.prefix !== "!") return part;
  if (part.parameter === "" && part.operation) return { ...part, prefix: undefined, parameter: "!" };
  // Only plain text is read again, since the tree that was checked holds no substitution for this word.
  const plain = /^\$\{!(-[\w-]*)\}$/.exec(part.text)?.[1];
  return plain ? { ...part, prefix: undefined, parameter: "!", operation: parseOperation(plain) } : part;
}

/** Reads `${_<operation>}` for its operation alone. */
function parseOperation(text: string): ParameterExpansionPart["operation"] {
  const command = parse(`\${_${text}}`).commands[0]?.command;
  const part = command?.type === "Command" ? command.name?.parts?.[0] : undefined;
  return part?.type === "ParameterExpansion" ? part.operation : undefined;
}

/**
 * Finds the operation of `${name~pattern}` or `${name~~pattern}`, which unbash does not know. The pattern must be plain
 * text.
 */
export function findCaseSwap({ operation }: ParameterExpansionPart): string | undefined {
  return operation?.type === "Unknown" && /^~[^$`'"]*$/.test(operation.operator) ? operation.operator : undefined;
}

export function isBadSubstitution(written: ParameterExpansionPart): boolean {
  const part = repairLastJobParameter(written);
  const { parameter, prefix, index, operation } = part;
  if (parameter === "" || (prefix === "#" && operation)) return true;
  if (operation?.type === "Unknown" && !findCaseSwap(part)) return true;
  if (operation?.type === "Slice" && operation.offset.text === "" && !operation.length) return true;
  return index !== undefined && (index.text === "" || !/^[A-Za-z_]/.test(parameter));
}
