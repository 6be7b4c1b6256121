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
import { printLine } from "../terminal/output.ts";
import { interruption } from "../terminal/signals.ts";
import { printable, warn } from "../terminal/text.ts";
import type { Arguments } from "./arguments.ts";
import {
  formatFlag,
  numberFlag,
  projectOptions,
  REPORT_FORMATS,
  spellFlag,
  switchFlag,
  TASK_FORMATS,
  textFlag,
  withFormatFlag,
  withProjectFlags,
  withRunFlags,
} from "./flags.ts";
import { descriptionOf, placeholderFor } from "./placeholder.ts";
import type { TaskSource } from "./run.ts";
import { readStdin } from "./stdin.ts";

interface Outcome {
  exitCode: number;
  /** Where a REPL would go on. */
  session: string | undefined;
}

/** An operation named like `debugger --html <file>`. It takes the command over when that flag is given. */
interface Variant extends NamedOperation {
  command: string;
  flag: string;
  /** The key of its input that the flag's value fills. */
  key: string;
}

function variantsAmong(all: NamedOperation[]): Variant[] {
  return all.flatMap((named) => {
    const [, command, flag, key] = /^(.+) --(\w+) <(\w+)>$/.exec(named.name) ?? [];
    return command && flag && key ? [{ ...named, command, flag, key }] : [];
  });
}

/** Gives each operation that has a CLI name its command, with a flag for each other key of its input. */
export function declareOperations(cli: CAC, operations: Operation[]): void {
  const named = listNamed("cli", operations);
  const variants = variantsAmong(named);
  for (const { name, headline, operation } of named) {
    if (name.includes(" --")) continue;
    const command = (operation.prompts ? withRunFlags : withProjectFlags)(cli.command(name, headline));
    withFormatFlag(command, operation.prompts ? TASK_FORMATS : REPORT_FORMATS);
    if (operation.onSession) command.option("--session <id>", "The session; by default this folder's latest");
    for (const [key, { type, description }] of Object.entries(toInputSchema(operation).properties)) {
      if (command.args.some((argument) => argument.value === key)) continue;
      const placeholder = type === "boolean" ? "" : ` ${placeholderFor(operation.input, key, type)}`;
      command.option(spellFlag(key) + placeholder, description ?? descriptionOf(operation.input, key));
    }
    for (const variant of variants.filter((each) => each.command === command.name)) {
      command.option(`--${variant.flag} <${variant.key}>`, variant.headline);
    }
  }
}

export async function runOperation(openProject: OpenProject, declared: Operation, given: Arguments): Promise<Outcome> {
  const project = openProject({ ...projectOptions(given.flags), withoutConfig: declared.needsNoConfig });
  const variants = variantsAmong(listNamed("cli", project.operations)).filter(
    (each) => each.command === given.command?.name,
  );
  const [variant, rival] = variants.filter(({ flag }) => given.flags[flag] !== undefined);
  if (variant && rival) throw new UsageProblem(`Give either --${variant.flag} or --${rival.flag}, not both.`);
  const plain = project.operations.find((each) => each.names.cli === declared.names.cli) ?? declared;
  const operation = variant?.operation ?? plain;
  const flags = variant ? { ...given.flags, [variant.key]: textFlag(given.flags, variant.flag) } : given.flags;
  return printOutcome(project, operation, inputFrom(operation, { ...given, flags }), given);
}

/** The task that a command such as `bmo plan approve` ends in. */
export function taskOfOperation({ names, taskMode }: Operation, given: Arguments): TaskSource {
  return {
    settings: { continue: true, mode: taskMode },
    async read(project, session, signal) {
      const named = textFlag(given.flags, "mode")?.toLowerCase() ?? taskMode;
      if (taskMode && named !== taskMode) throw new UsageProblem(`This runs in ${taskMode} mode. Leave --mode out.`);
      const operation = project.operations.find((each) => each.names.cli === names.cli) as Operation;
      const output = await project.invoke(operation, inputFrom(operation, given), {
        session,
        signal,
        spell: spellFlag,
      });
      return operation.prompts?.(output)?.text ?? "";
    },
  };
}

/** `bmo shell --explain -c SCRIPT` */
export async function explainScript(openProject: OpenProject, given: Arguments): Promise<number> {
  const script = textFlag(given.flags, "c");
  if (script === undefined) throw new UsageProblem('Give a script: bmo shell --explain -c "…"');
  const project = openProject(projectOptions(given.flags));
  return (await printOutcome(project, project.operation("explainScript"), { script }, given)).exitCode;
}

function inputFrom(operation: Operation, { command, words, flags }: Arguments): Record<string, unknown> {
  const keys = command?.args.map((argument) => argument.value) ?? [];
  if (words.length > keys.length && !command?.args.some(({ variadic }) => variadic)) {
    throw new UsageProblem(`Too many arguments. The usage is: bmo ${operation.names.cli}`);
  }
  const given = { ...flags, ...Object.fromEntries(words.map((word, index) => [keys[index], word])) };
  const entries = Object.entries(toInputSchema(operation).properties).map(([key, { type }]) => {
    if (type === "array" && keys.includes(key)) return [key, words.slice(keys.indexOf(key))];
    if (type === "boolean") return [key, given[key] === undefined ? undefined : switchFlag(given, key)];
    return [key, type === "number" || type === "integer" ? numberFlag(given, key) : textFlag(given, key)];
  });
  return Object.fromEntries(entries);
}

async function printOutcome(
  project: Project,
  operation: Operation,
  input: unknown,
  given: Arguments,
): Promise<Outcome> {
  const { flags, command } = given;
  const spell = (key: string): string => (command?.args.some(({ value }) => value === key) ? key : spellFlag(key));
  const session = textFlag(flags, "session");
  try {
    // Text is Markdown wherever it has any structure.
    const format = formatFlag(flags, [...REPORT_FORMATS, "markdown", "md"]);
    for (const warning of operation.hidesConfigWarnings ? [] : project.warnings) warn(warning);
    const signal = operation.stopsInOrder ? interruption() : undefined;
    const how = { spell, askSecret, session, signal, confirm: process.stdin.isTTY ? confirm : undefined };
    const output = await project.invoke(operation, input, how);
    printLine("stdout", format === "json" ? JSON.stringify(output) : printable(operation.render(output)));
    return { exitCode: operation.exitCode?.(output) ?? EXIT.completed, session: operation.movesTo?.(output) };
  } finally {
    await project.close();
  }
}

async function confirm(details: string, question: string): Promise<boolean> {
  const clack = await import("@clack/prompts");
  printLine("stderr", printable(details));
  return (await clack.confirm({ message: printable(question), initialValue: false, output: process.stderr })) === true;
}

/** Never from an argument, which the shell's history and the process list would show. */
async function askSecret(label: string): Promise<string> {
  if (!process.stdin.isTTY) return (await readStdin(true, new AbortController().signal)).trim();
  const { password, isCancel } = await import("@clack/prompts");
  const secret = await password({ message: label, output: process.stderr });
  if (isCancel(secret)) throw new Problem("Cancelled. Nothing was changed.");
  return secret.trim();
}
