// A custom command's file: how it is read, when it needs the user's trust, and how its template is filled.
import { basename, dirname, join } from "node:path";
import type { Call, Task } from "../../../agent/index.ts";
import type { Dirs } from "../../../config/dirs.ts";
import { giveTrust, isTrusted, revokeTrust, type TrustClaim } from "../../../config/trust.ts";
import { getErrorMessage, Problem, Refusal, UsageProblem } from "../../../core/errors.ts";
import { findNearest, formatSize, shorten } from "../../../core/format.ts";
import { MAX_PROMPT_BYTES } from "../../../core/message.ts";
import { listFoldersDown } from "../../../core/paths.ts";
import {
  isMarkdown,
  listResourcePaths,
  type ResourceDir,
  readBooleanField,
  readDocument,
  readTextField,
} from "../../../workspace/resources.ts";
import type { Folders } from "../../../workspace/workspace.ts";

const KEYS = ["description", "agent", "model", "subtask"];
const DESCRIPTION_LENGTH = 100;

export interface CustomCommand {
  name: string;
  path: string;
  source: ResourceDir["source"];
  /** A broken command has the cause as its description. */
  description: string;
  /** The task's text is still a template. A broken command has no task. */
  task?: Task;
}

const PLACEHOLDER = /(\\?)\$(ARGUMENTS\b|[1-9](?!\d))/g;
/** Quotes count only around a whole argument, so that an apostrophe stays one. */
const ARGUMENT = /"([^"]*)"(?!\S)|'([^']*)'(?!\S)|\S+/g;

export async function readCommands(dir: ResourceDir): Promise<CustomCommand[]> {
  const commands: CustomCommand[] = [];
  for (const path of (await listResourcePaths(dir)).filter(isMarkdown)) {
    const name = basename(path).slice(0, -".md".length).trim().toLowerCase().replace(/\s+/g, "-");
    const content = await readCommand(dir, path).catch((error) => ({
      description: `${dir.workspace.show(path)} cannot be used. ${getErrorMessage(error)}`,
    }));
    commands.push({ name, path, source: dir.source, ...content });
  }
  return commands;
}

async function readCommand(dir: ResourceDir, path: string): Promise<Pick<CustomCommand, "description" | "task">> {
  const document = await readDocument(dir, path);
  const { fields, body } = document;
  if (!body) throw new Problem("It has no prompt. Write one below any front matter.");
  // Keys of other agents are ignored, but a slip must not run the task with the wrong agent or model.
  for (const key of Object.keys(fields)) {
    const meant = findNearest(key, KEYS);
    if (meant?.distance === 1) throw new Problem(`It has the unknown key ${key}. Did you mean ${meant.name}?`);
  }
  const [firstLine = ""] = body.split("\n", 1);
  return {
    description: shorten(readTextField(document, "description") ?? firstLine.replace(/^#+ /, ""), DESCRIPTION_LENGTH),
    task: {
      text: body,
      agent: readTextField(document, "agent"),
      model: readTextField(document, "model"),
      subtask: readBooleanField(document, "subtask"),
    },
  };
}

/** Lists the project's folders of commands, nearest first. */
export function listCommandFolders({ root, cwd }: Folders): string[] {
  return listFoldersDown(root, cwd)
    .map((folder) => join(folder, ".bmo", "commands"))
    .reverse();
}

/** Lists the keys that need trust: an agent can have more tools, and either key can lead to another provider. */
function listClaims({ name, path, task }: CustomCommand): TrustClaim["settings"] {
  const keys = (["agent", "model"] as const).filter((key) => task?.[key] !== undefined);
  return keys.map((key) => ({ path: [name, key], value: task?.[key], source: path }));
}

/** Asks once for all the commands of a project's folder, and again when their agents or models change. */
export async function requireCommandTrust(
  command: CustomCommand,
  all: CustomCommand[],
  dirs: Dirs,
  call: Call,
): Promise<void> {
  if (command.source === "user" || listClaims(command).length === 0) return;
  const file = dirname(command.path);
  const claim = { file, settings: all.filter(({ path }) => dirname(path) === file).flatMap(listClaims) };
  if (isTrusted(claim, dirs)) return;

  const lines = claim.settings.map(({ path: [name, key], value }) => `  /${name}  ${key}: ${value}`);
  const details = [`The commands in ${file} choose who gets your code, and with which tools:`, ...lines].join("\n");
  if (!(await call.confirm?.(details, "Trust these choices?"))) {
    throw new Refusal(
      `/${command.name} was not run: its choice of agent or model is not trusted. ` +
        `Agree when asked, use --trust-project, or take those keys out of ${command.path}.`,
    );
  }
  giveTrust(claim, dirs);
}

export function revokeCommandTrust(folders: Folders, dirs: Dirs): void {
  for (const file of listCommandFolders(folders)) revokeTrust({ file, settings: [] }, dirs);
}

/** Fills a template in one pass. What was typed beyond the arguments that it uses is appended. */
export function fillTemplate(template: string, typed: string): string {
  const words = [...typed.matchAll(ARGUMENT)];
  let used = 0;
  let added = 0;
  const filled = template.replace(PLACEHOLDER, (whole, backslash, key) => {
    if (backslash) return whole.slice(1);
    const isAll = key === "ARGUMENTS";
    const [bare = "", doubleQuoted, singleQuoted] = isAll ? [typed] : (words[Number(key) - 1] ?? []);
    used = Math.max(used, isAll ? words.length : Number(key));
    added += bare.length;
    if (added > MAX_PROMPT_BYTES) {
      throw new UsageProblem(`The task would be over ${formatSize(MAX_PROMPT_BYTES)}. Give shorter arguments.`);
    }
    return doubleQuoted ?? singleQuoted ?? bare;
  });
  const unused = words[used];
  return unused ? `${filled}\n\n${typed.slice(unused.index)}` : filled;
}
