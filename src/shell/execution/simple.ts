// This file runs a simple command: it expands the words, makes the assignments, prints the trace of `set -x`, and calls
// the function, builtin or program.
import type { Assignment, Command } from "unbash";
import { helpBuiltin } from "../builtins/commands.ts";
import { type ArrayArguments, findBuiltin, SPECIAL_BUILTINS } from "../builtins/index.ts";
import { expandPrompt } from "../expansion/operators.ts";
import { expandArrayLiteral, expandAssigned, expandBraces, expandSubscript, expandWords } from "../expansion/words.ts";
import {
  type ArrayElement,
  applyAttributes,
  assignVariable,
  findTargetVariable,
  followNameRefs,
  invalidateCaches,
  resolveSlot,
  writeArray,
} from "../state/assignment.ts";
import { ExitJump, ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { hasAttribute, type VariableScope } from "../state/variables.ts";
import { printAssignment } from "../syntax/print.ts";
import { parseAssignment, toSegments } from "../syntax/words.ts";
import { characterAt } from "../text/bytes.ts";
import { quoteForTrace, singleQuote } from "../text/quoting.ts";
import { reportError, reportFailure } from "./commands.ts";
import { runProgram } from "./external.ts";
import { announceCommand, callFunction } from "./functions.ts";
import { withRedirections } from "./redirections.ts";

const TAKES_NO_OPTIONS = new Set([":", "[", "echo", "false", "test", "true"]);

export async function runSimpleCommand(shell: ShellState, node: Command): Promise<number> {
  if ((await announceCommand(shell, node)) && shell.options.has("extdebug")) return 0;
  shell.substitutionStatus = undefined;
  const arrays: ArrayArguments = new Map();
  const { args, keywords } = separateKeywords(shell, node);
  const argv = await expandArguments(shell, node.name, args, arrays);
  const assignments = [...node.prefix.filter((item) => item.type === "Assignment"), ...keywords];
  const [name] = argv;
  if (name === undefined) {
    for (const assignment of assignments) await runAssignment(shell, assignment);
    shell.lastArgument = "";
    return (await withRedirections(shell, node.redirects, {}, async () => shell.substitutionStatus ?? 0)) ?? 1;
  }

  const isSpecial = shell.options.has("posix") && SPECIAL_BUILTINS.has(name) && (name !== "exec" || argv.length === 1);
  if (isSpecial) for (const assignment of assignments) await runAssignment(shell, assignment);
  const scope = assignments.length > 0 ? await createTemporaryScope(shell, isSpecial ? [] : assignments) : undefined;
  if (scope) scope.isSealed = name === "eval" || name === "source" || name === ".";
  const shown = (argument: string): string => (arrays.has(argument) ? argument.replace(/\+?=.*/s, "") : argument);
  await traceCommand(shell, () => argv.map((argument) => quoteForTrace(shown(argument), shell.utf8)).join(" "));

  const run = (): Promise<number> => invoke(shell, argv, arrays, node === shell.finalCommand);
  const isForProgram = isProgramCall(shell, argv);
  const keep = node === shell.soleCommand || isBareExec(shell, argv);
  const status = await withRedirections(
    shell,
    node.redirects,
    { keep, isForProgram },
    scope ? () => shell.variables.withScope(scope, run) : run,
  );
  if (scope?.variables.has("PATH")) invalidateCaches(shell, "PATH");
  if (status === undefined && isSpecial) throw new ExitJump(1);
  shell.lastArgument = shown(argv.at(-1) ?? "");
  return status ?? 1;
}

/** Under `set -k`, an argument that looks like an assignment is one. */
function separateKeywords(shell: ShellState, { args }: Command): { args: Command["args"]; keywords: Assignment[] } {
  if (!shell.options.has("keyword")) return { args, keywords: [] };
  const parsed = args.map((argument) => (argument.type === "Word" ? parseAssignment(argument.text) : argument));
  return {
    args: args.filter((_argument, index) => !parsed[index]),
    keywords: parsed.filter((item) => item !== undefined),
  };
}

function isProgramCall(shell: ShellState, [name = "", next]: string[]): boolean {
  if (shell.functions.has(name)) return false;
  return !findBuiltin(shell, name === "command" && next && !next.startsWith("-") ? next : name);
}

/** Says whether this is `exec` without a command, whose redirections stay in force. */
function isBareExec(shell: ShellState, argv: string[]): boolean {
  return argv.length <= 3 && /^(command )?exec( --)?$/.test(argv.join(" ")) && !shell.functions.has(argv[0] ?? "");
}

function invoke(shell: ShellState, argv: string[], arrays: ArrayArguments, isFinal: boolean): Promise<number> {
  const [name = "", ...args] = argv;
  if (shell.isUncountedStage) shell.subshellLevel++;
  shell.isUncountedStage = false;
  const found = shell.options.has("posix") && SPECIAL_BUILTINS.has(name) ? undefined : shell.functions.get(name);
  if (found) return callFunction(shell, found, args);
  if (findBuiltin(shell, name)) return runBuiltin(shell, argv, arrays, true);
  return runProgram(shell, argv, { replacesShell: isFinal && !shell.task.hasTraps });
}

export async function runBuiltin(
  shell: ShellState,
  [name = "", ...args]: string[],
  arrays: ArrayArguments,
  isDirect: boolean,
): Promise<number> {
  const isStrict = isDirect && shell.options.has("posix") && SPECIAL_BUILTINS.has(name);
  let status: number;
  try {
    if (args[0] === "--help" && !TAKES_NO_OPTIONS.has(name)) return (await helpBuiltin(shell, [name])) || 2;
    status = (await findBuiltin(shell, name)?.(shell, args, arrays)) ?? 1;
    if (!isStrict || status === 0 || !/^(export|readonly|unset)$/.test(name)) return status;
  } catch (error) {
    // The error is printed here, while the command's redirections still hold.
    if (error instanceof ShellError && error.extent !== "line") throw await reportError(shell, error);
    status = await reportFailure(shell, name, error);
  }
  if (isStrict) throw new ExitJump(status);
  return status;
}

/**
 * Expands a command's words. The assignments that a builtin such as `declare` takes are not split, and their arrays go
 * in `arrays`.
 */
async function expandArguments(
  shell: ShellState,
  name: Command["name"],
  args: Command["args"],
  arrays: ArrayArguments,
): Promise<string[]> {
  if (!name) return [];
  if (args.every((argument) => argument.type === "Word")) return expandWords(shell, [name, ...args]);
  const argv = await expandWords(shell, [name]);
  for (const argument of args) {
    if (argument.type === "Word") {
      argv.push(...(await expandWords(shell, [argument])));
    } else if (argument.value.type === "ArrayValue") {
      const isAssociative =
        argv.some((word) => /^-\w*A/.test(word)) || (name.text !== "local" && isAssociativeName(shell, argument.name));
      const text = printAssignment(argument);
      const elements = await expandArrayLiteral(shell, argument.value.elements, isAssociative);
      await traceArray(shell, text.slice(0, argument.value.pos - argument.pos), elements);
      arrays.set(text, elements);
      argv.push(text);
    } else {
      const target = `${argument.name}${argument.index ? `[${argument.index.text}]` : ""}${argument.append ? "+=" : "="}`;
      const whole = toSegments(argument.value);
      for (const value of shell.options.has("braceexpand") ? expandBraces(whole) : [whole]) {
        argv.push(target + (await expandAssigned(shell, value)));
      }
    }
  }
  return argv;
}

function isAssociativeName(shell: ShellState, name: string): boolean {
  return hasAttribute(findTargetVariable(shell, name), "A");
}

async function runAssignment(shell: ShellState, node: Assignment): Promise<void> {
  const reference = { name: node.name, subscript: node.index?.text };
  if (node.value.type === "Word")
    return assignVariable(shell, reference, await expandAssignmentValue(shell, node), node.append);
  const elements = await expandArrayLiteral(shell, node.value.elements, isAssociativeName(shell, node.name));
  await traceCommand(shell, () => printAssignment(node));
  await writeArray(shell, await resolveSlot(shell, reference), elements, node.append);
}

async function expandAssignmentValue(shell: ShellState, node: Assignment): Promise<string> {
  const target = node.text.slice(0, node.value.pos - node.pos);
  const value =
    node.value.type === "Word"
      ? await expandAssigned(shell, toSegments(node.value))
      : await expandSubscript(shell, printAssignment(node).slice(target.length));
  await traceAssignment(shell, target, value);
  return value;
}

/**
 * Makes a scope of the assignments before a command. Each sees those before it, and one that fails does not stop the
 * command.
 */
async function createTemporaryScope(shell: ShellState, assignments: Assignment[]): Promise<VariableScope> {
  const scope: VariableScope = { kind: "temporary", variables: new Map() };
  await shell.variables.withScope(scope, async () => {
    for (const node of assignments) {
      const { name } = followNameRefs(shell, { name: node.name }) ?? node;
      const value = await expandAssignmentValue(shell, node);
      if (node.index || hasAttribute(shell.variables.find(name), "r")) {
        await shell.warn(
          node.index ? `\`${name}[${node.index.text}]': not a valid identifier` : `${name}: readonly variable`,
        );
        continue;
      }
      const { attributes = "" } = shell.variables.find(name) ?? {};
      const whole = node.append
        ? await applyAttributes(shell, attributes, shell.variables.getText(name) ?? "", value)
        : value;
      shell.variables.define(name, { value: whole, attributes: "x" }, scope);
      invalidateCaches(shell, name);
    }
  });
  return scope;
}

/** Prints a line for `set -x`. */
export function traceCommand(shell: ShellState, describe: () => string): Promise<void> | undefined {
  return shell.options.has("xtrace") ? printTrace(shell, describe()) : undefined;
}

/** Prints an assignment for `set -x`. `target` ends with its `=`. */
export function traceAssignment(shell: ShellState, target: string, value: string): Promise<void> | undefined {
  return traceCommand(shell, () => target + (value && quoteForTrace(value, shell.utf8)));
}

/** An array that is given to a builtin such as `declare` is shown expanded, on a line before the command. */
function traceArray(shell: ShellState, target: string, elements: ArrayElement[]): Promise<void> | undefined {
  const show = ({ subscript, append, value }: ArrayElement): string =>
    (subscript === undefined ? "" : `[${singleQuote(subscript)}]${append ? "+=" : "="}`) + singleQuote(value);
  return traceCommand(shell, () => `${target}(${elements.map(show).join(" ")})`);
}

async function printTrace(shell: ShellState, text: string): Promise<void> {
  const prompt = await expandTracePrompt(shell);
  const depth = characterAt(prompt, 0, shell.utf8).repeat(shell.traceDepth - 1);
  const chosen = Number(shell.variables.getText("BASH_XTRACEFD") || 2);
  await shell.print(`${depth}${prompt}${text}\n`, shell.descriptors.get(chosen) ? chosen : 2);
}

async function expandTracePrompt(shell: ShellState): Promise<string> {
  const source = shell.variables.getText("PS4") ?? "";
  const { status, substitutionStatus } = shell;
  shell.options.delete("xtrace");
  try {
    return await expandPrompt(shell, source);
  } catch (error) {
    if (!(error instanceof ShellError)) throw error;
    await shell.warn(error.message);
    return source;
  } finally {
    shell.options.add("xtrace");
    Object.assign(shell, { status, substitutionStatus });
  }
}
