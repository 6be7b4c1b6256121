import { basename } from "node:path";
import type { Task } from "../../../agent/index.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { findNearest, shorten } from "../../../core/format.ts";
import { switchField, textField } from "../../../workspace/front-matter.ts";
import { entriesOn, isMarkdown, readDocument, type Shelf } from "../../../workspace/shelf.ts";

const KEYS = ["description", "agent", "model", "subtask"];
const DESCRIPTION_LENGTH = 100;

export interface Command {
  name: string;
  path: string;
  source: Shelf["source"];
  /** For a broken command, the cause. */
  description: string;
  /** Its text is still a template. A broken command has none. */
  task?: Task;
}

export async function commandsOn(shelf: Shelf): Promise<Command[]> {
  const commands: Command[] = [];
  for (const path of (await entriesOn(shelf)).filter(isMarkdown)) {
    const name = basename(path).slice(0, -".md".length).trim().toLowerCase().replace(/\s+/g, "-");
    const content = await readCommand(shelf, path).catch((error) => ({
      description: `${shelf.workspace.show(path)} cannot be used. ${getErrorMessage(error)}`,
    }));
    commands.push({ name, path, source: shelf.source, ...content });
  }
  return commands;
}

async function readCommand(shelf: Shelf, path: string): Promise<Pick<Command, "description" | "task">> {
  const document = await readDocument(shelf, path);
  const { fields, body } = document;
  if (!body) throw new Problem("It has no prompt. Write one below any front matter.");
  // Keys of other agents are ignored, but a slip must not run the task with the wrong agent or model.
  for (const key of Object.keys(fields)) {
    const meant = findNearest(key, KEYS);
    if (meant?.distance === 1) throw new Problem(`It has the unknown key ${key}. Did you mean ${meant.name}?`);
  }
  const [firstLine = ""] = body.split("\n", 1);
  return {
    description: shorten(textField(document, "description") ?? firstLine.replace(/^#+ /, ""), DESCRIPTION_LENGTH),
    task: {
      text: body,
      agent: textField(document, "agent"),
      model: textField(document, "model"),
      subtask: switchField(document, "subtask"),
    },
  };
}
