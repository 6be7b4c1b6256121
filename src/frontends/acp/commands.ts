import type { AvailableCommand } from "@agentclientprotocol/sdk";
import {
  listSlashCommands,
  type Operation,
  resolveSlash,
  type SlashCommand,
  type SlashContext,
  type Task,
} from "../../api/index.ts";
import { UsageProblem } from "../../core/errors.ts";
import { type Choice, formatTable } from "../../core/format.ts";
import { confirm } from "./dialogs.ts";
import { fenced } from "./markdown.ts";
import type { Thread } from "./thread.ts";

const HELP: Choice = { value: "help", label: "help", hint: "List the commands" };

/** The editor decides which session a thread shows, so nothing here may move to another. */
function fitsEditor(operation: Operation): boolean {
  return !operation.movesTo;
}

function commandsFor(stand: SlashContext): Promise<Choice[]> {
  return listSlashCommands(stand, [HELP], stand.project.operations.filter(fitsEditor));
}

/** A name is one word to an editor, so `/session list` and `/session rename` are offered as one command. */
export async function availableCommands(stand: SlashContext): Promise<AvailableCommand[]> {
  const families = Map.groupBy(await commandsFor(stand), ({ value }) => value.split(" ")[0] ?? value);
  return [...families].map(([name, members]) => {
    const usages = members.map(({ label }) => label?.slice(name.length).trim() ?? "[arguments]");
    const hint = usages.filter(Boolean).join(" | ");
    return { name, description: members.map((each) => each.hint).join(". "), input: hint ? { hint } : undefined };
  });
}

/** Carries out a command and shows its result. Returns the task that it has for the agent, if any. */
export async function runCommand(thread: Thread, slash: SlashCommand): Promise<Task | undefined> {
  const { seat, project, signal, id: session } = thread;
  if (slash.name === HELP.value) {
    const rows = (await commandsFor(seat)).map(({ value, label = value, hint = "" }) => [`/${label}`, hint]);
    thread.say(fenced(formatTable(rows)));
    return undefined;
  }
  const { operation, input, missing, asJson } = resolveSlash(seat, slash);
  const usage = `/${operation.names.slash}`;
  if (!fitsEditor(operation)) {
    throw new UsageProblem(
      `${usage} moves to another session. Use the editor's list of sessions, or bmo in a terminal.`,
    );
  }
  if (missing && usage.endsWith(">")) throw new UsageProblem(`The usage is: ${usage}`);

  const output = await thread.showing(session, () =>
    project.invoke(operation, input, {
      session,
      signal,
      spell: (key) => `The ${key}`,
      confirm: (details, question) => confirm(thread, details, question, `/${slash.name} ${slash.rest}`),
    }),
  );
  const changes = operation.sets?.(output);
  if (changes) await thread.set(changes);
  const text = asJson ? JSON.stringify(output) : operation.render(output);
  if (text) thread.say(fenced(project.mask(text)));
  return operation.prompts?.(output);
}
