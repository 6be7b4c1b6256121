// This file turns the features' operations into commands, runs them, and prints their results.
import type { CAC } from "cac";
import {
  listNamed,
  type NamedOperation,
  type OpenProject,
  type Operation,
  type Project,
  toInputSchema,
} from "../../api/index.ts";
import { EXIT, Problem, UsageProblem } from "../../core/errors.ts";
import { createInterruptSignal } from "../terminal/launch.ts";
import { printLine, toPrintable, warn } from "../terminal/output.ts";
import type { CommandLine } from "./arguments.ts";
import {
  findDescription,
  formatPlaceholder,
  getFormat,
  getNumberFlag,
  getTextFlag,
  isFlagOn,
  REPORT_FORMATS,
  spellFlag,
  TASK_FORMATS,
  toProjectOptions,
  withFormatFlag,
  withProjectFlags,
  withRunFlags,
} from "./flags.ts";
import type { TaskSource } from "./run.ts";
import { readStdin } from "./stdin.ts";

interface Outcome {
  exitCode: number;
  /** This is the session in which a REPL would go on. */
  session: string | undefined;
}

/** A variant is an operation named like `debugger --html <file>`. It replaces the command when that flag is given. */
interface Variant extends NamedOperation {
  command: string;
  flag: string;
  /** The flag's value fills this key of the operation's input. */
  key: string;
}

function listVariants(all: NamedOperation[]): Variant[] {
  return all.flatMap((named) => {
    const [, command, flag, key] = /^(.+) --(\w+) <(\w+)>$/.exec(named.name) ?? [];
    return command && flag && key ? [{ ...named, command, flag, key }] : [];
  });
}

/** Gives each operation that has a CLI name its command, with a flag for each other key of its input. */
export function declareOperations(cli: CAC, operations: Operation[]): void {
  const named = listNamed("cli", operations);
  const variants = listVariants(named);
  for (const { name, headline, operation } of named) {
    if (name.includes(" --")) continue;
    const command = (operation.prompts ? withRunFlags : withProjectFlags)(cli.command(name, headline));
    withFormatFlag(command, operation.prompts ? TASK_FORMATS : REPORT_FORMATS);
    if (operation.onSession) command.option("--session <id>", "The session; by default this folder's latest");
    for (const [key, { type, description }] of Object.entries(toInputSchema(operation).properties)) {
      if (command.args.some((argument) => argument.value === key)) continue;
      const placeholder = type === "boolean" ? "" : ` ${formatPlaceholder(operation.input, key, type)}`;
      command.option(spellFlag(key) + placeholder, description ?? findDescription(operation.input, key));
    }
    for (const variant of variants.filter((each) => each.command === command.name)) {
      command.option(`--${variant.flag} <${variant.key}>`, variant.headline);
    }
  }
}

export async function runOperation(
  openProject: OpenProject,
  declared: Operation,
  given: CommandLine,
): Promise<Outcome> {
  const project = openProject({ ...toProjectOptions(given.flags), withoutConfig: declared.needsNoConfig });
  const variants = listVariants(listNamed("cli", project.operations));
  const [variant, second] = variants.filter(
    ({ command, flag }) => command === given.command?.name && given.flags[flag] !== undefined,
  );
  if (variant && second) throw new UsageProblem(`Give either --${variant.flag} or --${second.flag}, not both.`);
  const plain = project.operations.find((each) => each.names.cli === declared.names.cli) ?? declared;
  const operation = variant?.operation ?? plain;
  const flags = variant ? { ...given.flags, [variant.key]: getTextFlag(given.flags, variant.flag) } : given.flags;
  return printOutcome(project, operation, toInput(operation, { ...given, flags }), given);
}

/** Describes the task that a command such as `bmo plan approve` ends in. */
export function toTaskSource({ names, taskMode }: Operation, given: CommandLine): TaskSource {
  return {
    settings: { continue: true, mode: taskMode },
    async read(project, session, signal) {
      const named = getTextFlag(given.flags, "mode")?.toLowerCase() ?? taskMode;
      if (taskMode && named !== taskMode) throw new UsageProblem(`This runs in ${taskMode} mode. Leave --mode out.`);
      const operation = project.operations.find((each) => each.names.cli === names.cli) as Operation;
      const how = { session, signal, spell: spellFlag };
      const output = await project.invoke(operation, toInput(operation, given), how);
      return operation.prompts?.(output)?.text ?? "";
    },
  };
}

/** Runs `bmo shell --explain -c SCRIPT`. */
export async function explainScript(openProject: OpenProject, given: CommandLine): Promise<number> {
  const script = getTextFlag(given.flags, "c");
  if (script === undefined) throw new UsageProblem('Give a script: bmo shell --explain -c "…"');
  const project = openProject(toProjectOptions(given.flags));
  return (await printOutcome(project, project.operation("explainScript"), { script }, given)).exitCode;
}

function toInput(operation: Operation, { command, words, flags }: CommandLine): Record<string, unknown> {
  const keys = command?.args.map((argument) => argument.value) ?? [];
  if (words.length > keys.length && !command?.args.some(({ variadic }) => variadic)) {
    throw new UsageProblem(`Too many arguments. The usage is: bmo ${operation.names.cli}`);
  }
  const given = { ...flags, ...Object.fromEntries(words.map((word, index) => [keys[index], word])) };
  const entries = Object.entries(toInputSchema(operation).properties).map(([key, { type }]) => {
    if (type === "array" && keys.includes(key)) return [key, words.slice(keys.indexOf(key))];
    if (type === "boolean") return [key, given[key] === undefined ? undefined : isFlagOn(given, key)];
    return [key, type === "number" || type === "integer" ? getNumberFlag(given, key) : getTextFlag(given, key)];
  });
  return Object.fromEntries(entries);
}

async function printOutcome(
  project: Project,
  operation: Operation,
  input: unknown,
  given: CommandLine,
): Promise<Outcome> {
  const { flags, command } = given;
  const spell = (key: string): string => (command?.args.some(({ value }) => value === key) ? key : spellFlag(key));
  const session = getTextFlag(flags, "session");
  try {
    // Text is Markdown wherever it has any structure.
    const format = getFormat(flags, [...REPORT_FORMATS, "markdown", "md"]);
    for (const warning of operation.hidesConfigWarnings ? [] : project.warnings) warn(warning);
    const signal = operation.stopsInOrder ? createInterruptSignal() : undefined;
    const how = { spell, askSecret, session, signal, confirm: process.stdin.isTTY ? confirm : undefined };
    const output = await project.invoke(operation, input, how);
    printLine("stdout", format === "json" ? JSON.stringify(output) : toPrintable(operation.render(output)));
    return { exitCode: operation.exitCode?.(output) ?? EXIT.completed, session: operation.movesTo?.(output) };
  } finally {
    await project.close();
  }
}

async function confirm(details: string, question: string): Promise<boolean> {
  const clack = await import("@clack/prompts");
  printLine("stderr", toPrintable(details));
  return (
    (await clack.confirm({ message: toPrintable(question), initialValue: false, output: process.stderr })) === true
  );
}

/** Reads a secret from stdin or a prompt. An argument would show in the shell's history and the process list. */
async function askSecret(label: string): Promise<string> {
  if (!process.stdin.isTTY) return (await readStdin(true, new AbortController().signal)).trim();
  const { password, isCancel } = await import("@clack/prompts");
  const secret = await password({ message: label, output: process.stderr });
  if (isCancel(secret)) throw new Problem("Cancelled. Nothing was changed.");
  return secret.trim();
}
