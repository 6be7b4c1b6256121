// This file executes one line of the REPL: a prompt, one of the REPL's own commands, or an operation's slash command.
import { isSentence, listSlashCommands, type ResolvedSlash, resolveSlash, type Task } from "../../api/index.ts";
import { UsageProblem } from "../../core/errors.ts";
import type { Choice } from "../../core/format.ts";
import { displayPath } from "../../core/paths.ts";
import { toPrintable } from "../terminal/output.ts";
import { colorDiff } from "../terminal/progress.ts";
import { printRecap, type Repl, withActivity } from "./context.ts";
import { readLine } from "./dialogs.ts";
import { escapeSlash, parseReplCommand, unescapeSlash } from "./input/editor.ts";
import { formatOutputTail } from "./transcript.ts";
import { runTurn } from "./turn.ts";
import type { TerminalUi } from "./ui.ts";

type Row = [name: string, meaning: string];

const KEYS: Row[] = [
  ["@path", "Attach a file or an image"],
  ["!command", "Run a command yourself"],
  ["Esc", "Stop the turn, and keep what was done"],
  ["Ctrl+J", "New line; so do Alt+Enter and \\ Enter"],
  ["Ctrl+R", "Search earlier prompts"],
  ["Ctrl+G", "Edit the draft in $EDITOR"],
  ["Shift+Tab", "Switch between code and plan mode"],
  ["Ctrl+D", "Leave"],
];

/** In a window narrower than this, a description goes under its name. */
const MIN_TWO_COLUMN_WIDTH = 70;

/** These are the REPL's own commands. All other commands are operations. */
export const OWN_COMMANDS: Choice[] = [
  { value: "help", hint: "List the commands and keys" },
  { value: "new", hint: "Begin a new session" },
  { value: "quit", hint: "Leave" },
];

/** Executes a prompt or a command. The files in `attached` go with a prompt, and the list is then emptied. */
export async function executeLine(repl: Repl, line: string, attached: string[]): Promise<"quit" | undefined> {
  const { client, ui } = repl;
  const slash = parseReplCommand(line);
  if (!slash || (await isSentence(client, slash))) {
    return runTask(repl, { text: unescapeSlash(line) }, line, attached.splice(0));
  }
  switch (slash.name) {
    case "quit":
    case "exit":
      return "quit";
    case "new":
    case "clear":
      await client.move({});
      ui.print("This is a new session.");
      return undefined;
    case "help":
      ui.print(formatHelp(await listSlashCommands(client, OWN_COMMANDS), ui));
      return undefined;
    default: {
      const resolved = await pickMissingArgument(repl, resolveSlash(client, slash));
      return resolved ? runCommand(repl, resolved, line) : undefined;
    }
  }
}

/** Lets the user pick an argument that they left out. Returns undefined if they cancel. */
async function pickMissingArgument({ client, ui }: Repl, resolved: ResolvedSlash): Promise<ResolvedSlash | undefined> {
  const { operation, input, missing } = resolved;
  const canPick = missing && !ui.isTypedAhead;
  const choices = canPick ? await client.project.choices(operation, { session: client.session }) : [];
  if (!canPick || choices.length === 0) {
    if (missing && operation.names.slash?.endsWith(">"))
      throw new UsageProblem(`The usage is: /${operation.names.slash}`);
    return resolved;
  }
  const { pickChoice } = await import("./pickers.ts");
  const value = await ui.suspend(() => pickChoice(operation.summary, choices));
  return value === undefined ? undefined : { ...resolved, input: { ...input, [missing]: value } };
}

async function runCommand(repl: Repl, resolved: ResolvedSlash, line: string): Promise<undefined> {
  const { client, ui } = repl;
  const { operation } = resolved;
  const output = await invokeWithProgress(repl, resolved);
  if (resolved.asJson) {
    ui.print(toPrintable(JSON.stringify(output)));
    return undefined;
  }
  const changes = operation.sets?.(output);
  if (changes) await client.set(changes);
  const text = operation.render(output);
  if (text) ui.print(/^@@ /m.test(text) ? colorDiff(text, ui.colors) : toPrintable(text));

  const session = operation.movesTo?.(output);
  if (session && session !== client.session) {
    await client.move({ session });
    if (operation.opensRepl) await printRecap(repl);
  }
  const seed = operation.seeds?.(output);
  if (seed) {
    await client.handOver(seed);
    ui.print("This is a new session, which knows the above.");
  }
  const task = operation.prompts?.(output);
  return task ? runTask(repl, task, line) : undefined;
}

async function invokeWithProgress(repl: Repl, { operation, input }: ResolvedSlash): Promise<unknown> {
  const { client, ui } = repl;
  const { project, session } = client;
  let tail: string[] = [];
  const stopFollowing = project.session(session).follow("now", (event) => {
    if (event.type === "delta.output") tail = formatOutputTail(event.data.text, ui.colors);
    ui.screen.refresh();
  });
  try {
    return await withActivity(repl, { rows: () => tail }, (signal) => {
      async function confirm(details: string, question: string): Promise<boolean> {
        ui.print(`${toPrintable(details)}\n${toPrintable(question)}`);
        const answer = (await readLine(ui, "[y/N] ", signal)) ?? "";
        const isYes = /^y(es)?$/i.test(answer);
        if (!isYes && !/^(no?)?$/i.test(answer)) ui.restoreDraft([escapeSlash(answer)]);
        ui.print(isYes ? "Yes." : "No.");
        return isYes;
      }
      return project.invoke(operation, input, { session, signal, spell: (key) => `The ${key}`, confirm });
    });
  } finally {
    stopFollowing();
  }
}

/** Only the mentions in the user's own `line` attach files, and not those in a template. */
async function runTask(repl: Repl, task: Task, line: string, attached: string[] = []): Promise<undefined> {
  const { client, ui } = repl;
  const { cwd } = client.project;
  const mentioned = ui.attachments.findIn(line).map((file) => displayPath(cwd, file));
  if (mentioned.length > 0) ui.print(ui.colors.dim(`  with ${toPrintable(mentioned.join(", "))}`));
  try {
    await client.run(task, [...attached, ...mentioned], (input, session) => runTurn(repl, input, session));
    return undefined;
  } catch (error) {
    if (error instanceof UsageProblem) ui.restoreDraft([line]);
    throw error;
  }
}

function formatHelp(commands: Choice[], { colors, screen: { columns } }: TerminalUi): string {
  const rows = commands.map(
    ({ value, label = value, hint = "" }): Row => [`/${toPrintable(label)}`, toPrintable(hint)],
  );
  const isWide = columns >= MIN_TWO_COLUMN_WIDTH;
  const indent = isWide ? Math.min(30, Math.max(...rows.map(([name]) => name.length)) + 2) : 2;
  const margin = `\n${" ".repeat(indent)}`;
  const formatRow = ([name, meaning]: Row): string => {
    const gap = name.length < indent ? " ".repeat(indent - name.length) : margin;
    return colors.cyan(name) + gap + Bun.wrapAnsi(meaning, columns - indent - 1).replaceAll("\n", margin);
  };
  return [...rows.map(formatRow), "", ...KEYS.map(formatRow)].join("\n");
}
