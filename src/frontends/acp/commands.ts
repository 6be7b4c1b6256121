// Offers bmo's slash commands to the editor, and runs them.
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
import { fenceMarkdown } from "./editor.ts";
import type { AcpSession } from "./session.ts";

const HELP: Choice = { value: "help", label: "help", hint: "List the commands" };

/** The editor decides which session a thread shows, so nothing here may move to another. */
function isForEditor(operation: Operation): boolean {
  return !operation.movesTo;
}

function listCommands(context: SlashContext): Promise<Choice[]> {
  return listSlashCommands(context, [HELP], context.project.operations.filter(isForEditor));
}

/** A name is one word to an editor, so `/session list` and `/session rename` are offered as one command. */
export async function listEditorCommands(context: SlashContext): Promise<AvailableCommand[]> {
  const families = Map.groupBy(await listCommands(context), ({ value }) => value.split(" ")[0] ?? value);
  return [...families].map(([name, members]) => {
    const usages = members.map(({ label }) => label?.slice(name.length).trim() ?? "[arguments]");
    const hint = usages.filter(Boolean).join(" | ");
    return { name, description: members.map((each) => each.hint).join(". "), input: hint ? { hint } : undefined };
  });
}

/** Carries out a command and shows its result. It returns the task that the command has for the agent, if any. */
export async function runEditorCommand(session: AcpSession, slash: SlashCommand): Promise<Task | undefined> {
  const { client, project, signal, id } = session;
  if (slash.name === HELP.value) {
    const rows = (await listCommands(client)).map(({ value, label = value, hint = "" }) => [`/${label}`, hint]);
    session.say(fenceMarkdown(formatTable(rows)));
    return undefined;
  }
  const { operation, input, missing, asJson } = resolveSlash(client, slash);
  const usage = `/${operation.names.slash}`;
  if (!isForEditor(operation)) {
    throw new UsageProblem(
      `${usage} moves to another session. Use the editor's list of sessions, or bmo in a terminal.`,
    );
  }
  if (missing && usage.endsWith(">")) throw new UsageProblem(`The usage is: ${usage}`);

  const output = await session.showWhile(id, () =>
    project.invoke(operation, input, {
      session: id,
      signal,
      spell: (key) => `The ${key}`,
      confirm: (details, question) => confirm(session, details, question, `/${slash.name} ${slash.rest}`),
    }),
  );
  const changes = operation.sets?.(output);
  if (changes) await session.set(changes);
  const text = asJson ? JSON.stringify(output) : operation.render(output);
  if (text) session.say(fenceMarkdown(project.mask(text)));
  return operation.prompts?.(output);
}
