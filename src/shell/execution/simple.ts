import type { Assignment, Command } from "unbash";
import type { ArrayArguments } from "../builtins/builtin.ts";
import { help } from "../builtins/commands.ts";
import { findBuiltin, SPECIAL_BUILTINS } from "../builtins/index.ts";
import { expandArrayLiteral } from "../expansion/array-literal.ts";
import { expandBraces } from "../expansion/braces.ts";
import { expandAssigned, expandSubscript, expandWords } from "../expansion/words.ts";
import { afterChange, assign, convert, follow, locate, storeArray } from "../state/assignment.ts";
import { Exit, ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { has, type Scope } from "../state/variables.ts";
import { printAssignment } from "../syntax/print.ts";
import { parseAssignment, segmentsOf } from "../syntax/words.ts";
import { quoteForTrace } from "../text/quoting.ts";
import { failureOf, reported } from "./commands.ts";
import { runProgram } from "./external.ts";
import { callFunction } from "./functions.ts";
import { withRedirections } from "./redirections.ts";
import { trace, traceArray, traceAssignment } from "./trace.ts";
import { beforeCommand } from "./traps.ts";

const TAKES_NO_OPTIONS = new Set([":", "[", "echo", "false", "test", "true"]);

export async function runSimpleCommand(shell: ShellState, node: Command): Promise<number> {
  if ((await beforeCommand(shell, node)) && shell.options.has("extdebug")) return 0;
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
  const scope = assignments.length > 0 ? await temporaryScope(shell, isSpecial ? [] : assignments) : undefined;
  if (scope) scope.isSealed = name === "eval" || name === "source" || name === ".";
  const shown = (argument: string): string => (arrays.has(argument) ? argument.replace(/\+?=.*/s, "") : argument);
  await trace(shell, () => argv.map((argument) => quoteForTrace(shown(argument), shell.utf8)).join(" "));

  const run = (): Promise<number> => invoke(shell, argv, arrays, node === shell.finalCommand);
  const isForProgram = startsProgram(shell, argv);
  const keep = node === shell.soleCommand || isBareExec(shell, argv);
  const status = await withRedirections(
    shell,
    node.redirects,
    { keep, isForProgram },
    scope ? () => shell.variables.within(scope, run) : run,
  );
  if (scope?.variables.has("PATH")) afterChange(shell, "PATH");
  if (status === undefined && isSpecial) throw new Exit(1);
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

function startsProgram(shell: ShellState, [name = "", next]: string[]): boolean {
  if (shell.functions.has(name)) return false;
  return !findBuiltin(shell, name === "command" && next && !next.startsWith("-") ? next : name);
}

/** `exec` without a command, whose redirections stay. */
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
    if (args[0] === "--help" && !TAKES_NO_OPTIONS.has(name)) return (await help(shell, [name])) || 2;
    status = (await findBuiltin(shell, name)?.(shell, args, arrays)) ?? 1;
    if (!isStrict || status === 0 || !/^(export|readonly|unset)$/.test(name)) return status;
  } catch (error) {
    // It is printed here, while the command's redirections still hold.
    if (error instanceof ShellError && error.reach !== "line") throw await reported(shell, error);
    status = await failureOf(shell, name, error);
  }
  if (isStrict) throw new Exit(status);
  return status;
}

/** The assignments that `declare` and its kin take as arguments are not split, and their arrays go in `arrays`. */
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
      const whole = segmentsOf(argument.value);
      for (const value of shell.options.has("braceexpand") ? expandBraces(whole) : [whole]) {
        argv.push(target + (await expandAssigned(shell, value)));
      }
    }
  }
  return argv;
}

function isAssociativeName(shell: ShellState, name: string): boolean {
  return has(shell.variables.find(follow(shell, { name })?.name ?? name), "A");
}

async function runAssignment(shell: ShellState, node: Assignment): Promise<void> {
  const reference = { name: node.name, subscript: node.index?.text };
  if (node.value.type === "Word") return assign(shell, reference, await assignedText(shell, node), node.append);
  const elements = await expandArrayLiteral(shell, node.value.elements, isAssociativeName(shell, node.name));
  await trace(shell, () => printAssignment(node));
  await storeArray(shell, await locate(shell, reference), elements, node.append);
}

async function assignedText(shell: ShellState, node: Assignment): Promise<string> {
  const target = node.text.slice(0, node.value.pos - node.pos);
  const value =
    node.value.type === "Word"
      ? await expandAssigned(shell, segmentsOf(node.value))
      : await expandSubscript(shell, printAssignment(node).slice(target.length));
  await traceAssignment(shell, target, value);
  return value;
}

/** The assignments before a command. Each sees those before it, and one that fails does not stop the command. */
async function temporaryScope(shell: ShellState, assignments: Assignment[]): Promise<Scope> {
  const scope: Scope = { kind: "temporary", variables: new Map() };
  await shell.variables.within(scope, async () => {
    for (const node of assignments) {
      const { name } = follow(shell, { name: node.name }) ?? node;
      const value = await assignedText(shell, node);
      if (node.index || has(shell.variables.find(name), "r")) {
        await shell.warn(
          node.index ? `\`${name}[${node.index.text}]': not a valid identifier` : `${name}: readonly variable`,
        );
        continue;
      }
      const { attributes = "" } = shell.variables.find(name) ?? {};
      const whole = node.append ? await convert(shell, attributes, shell.variables.text(name) ?? "", value) : value;
      shell.variables.define(name, { value: whole, attributes: "x" }, scope);
      afterChange(shell, name);
    }
  });
  return scope;
}
