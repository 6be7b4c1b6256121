// Adds or updates bmo's entries in Zed's settings without losing anything of the user's, and checks them.
import { readFileSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { getNodeValue, type Node } from "jsonc-parser";
import type { AgentRuntime } from "../../../agent/index.ts";
import { type Environment, getOwnCommand } from "../../../config/dirs.ts";
import { isTable } from "../../../config/settings.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { formatSize, shorten } from "../../../core/format.ts";
import { newId, sha256 } from "../../../core/hash.ts";
import type { Json } from "../../../core/message.ts";
import type { Files } from "../../../workspace/files.ts";
import { decodeFileText, EMPTY_TEXT, encodeFileText, type FileText } from "../../../workspace/text.ts";
import { buildZedEntry, findZedSettingsFile, ZED_ENTRIES, type ZedEntry } from "./entries.ts";
import {
  appendRootObject,
  findProperty,
  hasComments,
  parseJsonc,
  prependItems,
  requireObjectNode,
  setProperty,
} from "./jsonc.ts";

export interface ConfigureResult {
  settings_file: string;
  outcome: "created" | "updated" | "unchanged";
  left_alone: LeftAlone[];
  command: string;
}

type Added = Pick<ConfigureResult, "outcome" | "left_alone">;

/** The status never has the entry's `env` or `args`, which may hold keys. */
export interface EntryStatus {
  state: "ready" | "missing" | "disabled" | "no_executable" | "wrong_arguments" | "unknown";
  command: string | null;
}

interface Setup {
  /** This says why the settings cannot be read. */
  settings_fault: string | null;
  agent_server: EntryStatus;
  context_server: EntryStatus;
}

export interface ZedStatus extends Setup {
  source: "config" | "live";
  configured: boolean;
  settings_file: string;
  /** This says where this process puts edits. */
  edits: "editor" | "disk" | "staged";
  /** This says what the connected editor offers, and is null without one. */
  editor: { reads_buffers: boolean; writes_buffers: boolean } | null;
}

type Fields = Record<string, Json>;

/** This entry could not be updated without losing something of the user's. */
interface LeftAlone {
  entry: string;
  reason: string;
}

const MAX_COMMAND_CHARACTERS = 4096;
const MAX_BYTES = 4 * 1024 * 1024;

export async function configureZed({ ownFiles, options }: AgentRuntime, named?: string): Promise<ConfigureResult> {
  const file = named ? resolve(ownFiles.cwd, named) : findZedSettingsFile(options.env);
  const launch = getOwnCommand();
  try {
    return { settings_file: file, ...(await addEntries(ownFiles.files, file, launch)), command: launch.join(" ") };
  } catch (error) {
    throw new Problem(
      `${file} was not configured: ${getErrorMessage(error)}. ` +
        "Fix that and try again, or add by hand what `bmo zed print-config` prints.",
    );
  }
}

export function readZedStatus({ rules, service, options }: AgentRuntime): ZedStatus {
  // `buffers` is there when an editor is connected over ACP, even one that offers none.
  const { env, buffers } = options;
  const file = findZedSettingsFile(env);
  const setup = readSetup(file, env);
  // Over ssh the files are not the ones that the editor has open.
  const unstaged = buffers?.write && service("sandbox").isLocal ? "editor" : "disk";
  return {
    source: buffers ? "live" : "config",
    configured: setup.agent_server.state === "ready" && setup.context_server.state === "ready",
    settings_file: file,
    ...setup,
    edits: rules.facts().staged ? "staged" : unstaged,
    editor: buffers ? { reads_buffers: Boolean(buffers.read), writes_buffers: Boolean(buffers.write) } : null,
  };
}

async function addEntries(disk: Files, file: string, launch: string[]): Promise<Added> {
  const path = await disk.realPath(file);
  const { text, hash } = readSettings(path);
  const { text: updated, leftAlone: left_alone } = setZedEntries(text.exact, launch);
  if (updated === text.exact) return { outcome: "unchanged", left_alone };

  const bytes = encodeFileText(updated, text);
  await disk.create(dirname(path), { kind: "folder" });
  const outcome = await disk.replace({ path, bytes, expected: hash, draft: `${path}.${newId("draft")}` });
  if (outcome === "changed") throw new Problem("another program changed it meanwhile");
  // A file with hard links, or one that is mounted by itself, cannot be swapped.
  if (outcome === "pinned") await disk.overwrite(path, bytes, undefined);
  return { outcome: hash === null ? "created" : "updated", left_alone };
}

function readSetup(file: string, env: Environment): Setup {
  function readEntry(text: string, entry: ZedEntry): EntryStatus {
    const { node } = locateEntry(text, entry);
    if (!node) return { state: "missing", command: null };
    const { command: given, args, enabled }: Fields = getNodeValue(node);
    if (typeof given !== "string") return { state: "no_executable", command: null };
    const command = shorten(given, MAX_COMMAND_CHARACTERS);
    if (enabled === false) return { state: "disabled", command };
    if (!Bun.which(given, { PATH: env.PATH })) return { state: "no_executable", command };
    return { state: Array.isArray(args) && args.includes(entry.subcommand) ? "ready" : "wrong_arguments", command };
  }

  try {
    const text = readSettings(file).text.shown;
    const [agent, context] = ZED_ENTRIES;
    return { settings_fault: null, agent_server: readEntry(text, agent), context_server: readEntry(text, context) };
  } catch (error) {
    const unknown: EntryStatus = { state: "unknown", command: null };
    return { settings_fault: getErrorMessage(error), agent_server: unknown, context_server: unknown };
  }
}

/** A file that is missing reads as empty, with no hash. */
export function readSettings(file: string): { text: FileText; hash: string | null } {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) return { text: EMPTY_TEXT, hash: null };
  if (!stats.isFile()) throw new Problem("it is not a file");
  if (stats.size > MAX_BYTES) throw new Problem(`it is larger than ${formatSize(MAX_BYTES)}`);
  const bytes = readFileSync(file);
  const text = decodeFileText(bytes);
  if (!text) throw new Problem("it is not text");
  return { text, hash: sha256(bytes) };
}

/** Makes both entries start the command `launch`, and leaves the rest of the text as it was. */
export function setZedEntries(given: string, launch: string[]): { text: string; leftAlone: LeftAlone[] } {
  let text = given;
  const leftAlone: LeftAlone[] = [];
  for (const entry of ZED_ENTRIES) {
    const reason = findReasonToLeave(text, entry, launch);
    if (reason) leftAlone.push({ entry: `${entry.section}.${entry.name}`, reason });
    else text = setEntry(text, entry, launch);
  }
  return { text, leftAlone };
}

function findReasonToLeave(text: string, entry: ZedEntry, launch: string[]): string | undefined {
  const { node } = locateEntry(text, entry);
  if (!node) return undefined;
  const present: Fields = getNodeValue(node);
  const nested = readLegacyCommand(present);
  const old = findProperty(node, "command");
  if (old && hasComments(text, old)) return "its command is in Zed's older form, and has comments that would be lost";
  const isSet = (key: string): boolean => !["null", "{}", "[]"].includes(JSON.stringify(present[key] ?? null));
  const twice = Object.keys(nested).find((key) => key !== "command" && isSet(key));
  if (twice) return `it has ${twice} both inside its command and beside it`;

  const fields = { ...present, ...nested };
  const { command, args = [] } = fields;
  const isBmo = !command || /(^|[\\/])bmo(\.exe)?$/i.test(String(command)) || isLaunchedBy(launch, fields);
  if (!isBmo) return `it starts ${shorten(String(command), 200)}, which may be a wrapper of yours`;
  const canRun = Array.isArray(args) && (args.includes(entry.subcommand) || String(args[0] ?? "-").startsWith("-"));
  return canRun ? undefined : `its args do not name ${entry.subcommand}`;
}

function setEntry(text: string, entry: ZedEntry, launch: string[]): string {
  const { root, section, node } = locateEntry(text, entry);
  if (!root) return setEntry(appendRootObject(text), entry, launch);
  if (!section) return setProperty(text, root, entry.section, { [entry.name]: buildZedEntry(entry, launch) });
  if (!node) return setProperty(text, section, entry.name, buildZedEntry(entry, launch));

  const present: Fields = getNodeValue(node);
  const fields = { ...present, ...readLegacyCommand(present) };
  const [command = "", ...leading] = launch;
  const { args = [] } = fields;
  const changes = Object.entries({ ...fields, ...entry.fixed, command, args }).filter(
    ([key, value]) => JSON.stringify(value) !== JSON.stringify(present[key]),
  );
  // Each change moves what follows it, so the entry is found anew.
  const findNode = (now: string): Node => locateEntry(now, entry).node ?? node;
  const updated = changes.reduce((now, [key, value]) => setProperty(now, findNode(now), key, value), text);
  const list = findProperty(findNode(updated), "args");
  const missing = [args].flat().includes(entry.subcommand) ? [] : [entry.subcommand];
  return list ? prependItems(updated, list, [...(isLaunchedBy(launch, fields) ? [] : leading), ...missing]) : updated;
}

/** Reads what an older Zed kept inside `command`, as `{path, args, env}`, and gives it today's names. */
function readLegacyCommand({ command }: Fields): Fields {
  if (!isTable(command)) return {};
  const { path = "", ...others } = command as Fields;
  return { command: path, ...others };
}

function isLaunchedBy(launch: string[], { command, args = [] }: Fields): boolean {
  const words = [command, args].flat();
  return launch.every((word, index) => word === words[index]);
}

/** An entry is bmo's in any letter case. */
function locateEntry(text: string, entry: ZedEntry): { root?: Node; section?: Node; node?: Node } {
  const root = parseJsonc(text);
  const section = findProperty(root, entry.section);
  if (!section) return { root };
  const names: string[] = Object.keys(getNodeValue(requireObjectNode(text, section, entry.section)));
  const name = [entry.name, ...names].find((each) => names.includes(each) && each.toLowerCase() === "bmo");
  const node = name === undefined ? undefined : findProperty(section, name);
  return { root, section, node: node && requireObjectNode(text, node, `${entry.section}.${name}`) };
}
