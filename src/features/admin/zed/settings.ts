import { readFileSync, statSync } from "node:fs";
import { getNodeValue, type Node } from "jsonc-parser";
import { isTable } from "../../../config/settings.ts";
import { Problem } from "../../../core/errors.ts";
import { formatSize, shorten } from "../../../core/format.ts";
import { sha256 } from "../../../core/hash.ts";
import type { Json } from "../../../core/message.ts";
import { decodeText, EMPTY_TEXT, type FileText } from "../../../workspace/text.ts";
import { ENTRIES, type Entry, freshEntry } from "./entries.ts";
import { asObject, hasComments, parseSettings, valueAt, withLeading, withRoot, withValue } from "./jsonc.ts";

const MAX_BYTES = 4 * 1024 * 1024;

type Fields = Record<string, Json>;

/** An entry that could not be updated without losing something of the user's. */
export interface LeftAlone {
  entry: string;
  reason: string;
}

/** A file that is missing reads as empty, with no hash. */
export function readSettings(file: string): { text: FileText; hash: string | null } {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) return { text: EMPTY_TEXT, hash: null };
  if (!stats.isFile()) throw new Problem("it is not a file");
  if (stats.size > MAX_BYTES) throw new Problem(`it is larger than ${formatSize(MAX_BYTES)}`);
  const bytes = readFileSync(file);
  const text = decodeText(bytes);
  if (!text) throw new Problem("it is not text");
  return { text, hash: sha256(bytes) };
}

/** What the settings have for an entry. */
export function fieldsOf(text: string, entry: Entry): Fields | undefined {
  const { node } = locate(text, entry);
  return node && getNodeValue(node);
}

/** The settings with both entries starting `launch`, and all else as it was. */
export function withEntries(given: string, launch: string[]): { text: string; leftAlone: LeftAlone[] } {
  let text = given;
  const leftAlone: LeftAlone[] = [];
  for (const entry of ENTRIES) {
    const reason = reasonToLeave(text, entry, launch);
    if (reason) leftAlone.push({ entry: `${entry.section}.${entry.name}`, reason });
    else text = withEntry(text, entry, launch);
  }
  return { text, leftAlone };
}

function reasonToLeave(text: string, entry: Entry, launch: string[]): string | undefined {
  const { node } = locate(text, entry);
  if (!node) return undefined;
  const present: Fields = getNodeValue(node);
  const nested = nestedIn(present);
  const old = valueAt(node, "command");
  if (old && hasComments(text, old)) return "its command is in Zed's older form, and has comments that would be lost";
  const isSet = (key: string): boolean => !["null", "{}", "[]"].includes(JSON.stringify(present[key] ?? null));
  const twice = Object.keys(nested).find((key) => key !== "command" && isSet(key));
  if (twice) return `it has ${twice} both inside its command and beside it`;

  const fields = { ...present, ...nested };
  const { command, args = [] } = fields;
  const isBmo = !command || /(^|[\\/])bmo(\.exe)?$/i.test(String(command)) || starts(launch, fields);
  if (!isBmo) return `it starts ${shorten(String(command), 200)}, which may be a wrapper of yours`;
  const canRun = Array.isArray(args) && (args.includes(entry.role) || String(args[0] ?? "-").startsWith("-"));
  return canRun ? undefined : `its args do not name ${entry.role}`;
}

function withEntry(text: string, entry: Entry, launch: string[]): string {
  const { root, section, node } = locate(text, entry);
  if (!root) return withEntry(withRoot(text), entry, launch);
  if (!section) return withValue(text, root, entry.section, { [entry.name]: freshEntry(entry, launch) });
  if (!node) return withValue(text, section, entry.name, freshEntry(entry, launch));

  const present: Fields = getNodeValue(node);
  const fields = { ...present, ...nestedIn(present) };
  const [command = "", ...leading] = launch;
  const { args = [] } = fields;
  const changes = Object.entries({ ...fields, ...entry.fixed, command, args }).filter(
    ([key, value]) => JSON.stringify(value) !== JSON.stringify(present[key]),
  );
  // Each change moves what follows it, so the entry is found anew.
  const nodeIn = (now: string): Node => locate(now, entry).node ?? node;
  const updated = changes.reduce((now, [key, value]) => withValue(now, nodeIn(now), key, value), text);
  const list = valueAt(nodeIn(updated), "args");
  const role = [args].flat().includes(entry.role) ? [] : [entry.role];
  return list ? withLeading(updated, list, [...(starts(launch, fields) ? [] : leading), ...role]) : updated;
}

/** What an older Zed kept inside `command`, as `{path, args, env}`, by today's names. */
function nestedIn({ command }: Fields): Fields {
  if (!isTable(command)) return {};
  const { path = "", ...others } = command as Fields;
  return { command: path, ...others };
}

function starts(launch: string[], { command, args = [] }: Fields): boolean {
  const words = [command, args].flat();
  return launch.every((word, index) => word === words[index]);
}

/** An entry is bmo's in any letter case. */
function locate(text: string, entry: Entry): { root?: Node; section?: Node; node?: Node } {
  const root = parseSettings(text);
  const section = valueAt(root, entry.section);
  if (!section) return { root };
  const names: string[] = Object.keys(getNodeValue(asObject(text, section, entry.section)));
  const name = [entry.name, ...names].find((each) => names.includes(each) && each.toLowerCase() === "bmo");
  const node = name === undefined ? undefined : valueAt(section, name);
  return { root, section, node: node && asObject(text, node, `${entry.section}.${name}`) };
}
