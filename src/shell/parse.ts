import { forEachChild, type ParsedScript, parse, type SyntaxNode } from "unbash";
import { EXIT, Problem } from "../core/errors.ts";
import { type Fault, findFaults } from "./syntax/faults.ts";

export const MAX_SCRIPT_LENGTH = 4 * 1024 * 1024;

const JOB_CONTROL = new Set(["fg", "bg", "suspend"]);

/** The script is not valid bash, is too large, or uses something that bmo's shell refuses. */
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

/** The tree of a script in which everything, down to the innermost substitution, is valid and supported. */
export function parseScript(text: string): ParsedScript {
  if (text.length > MAX_SCRIPT_LENGTH) {
    throw new ShellSyntaxError(1, `the script is longer than ${MAX_SCRIPT_LENGTH} characters`);
  }
  const script = parse(text);
  const fault = findFaults(script, text)[0] ?? findJobControl(script);
  if (fault) throw new ShellSyntaxError(text.slice(0, fault.position).split("\n").length, fault.cause);
  return script;
}

function findJobControl(script: ParsedScript): Fault | undefined {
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
    if (!functions.has(name)) return { cause, position, deferred: false };
  }
  return undefined;
}
