// Walks folders for the files that matter to policy: those that a recursive command would read, and those whose names a
// listing would pass to another command.
import { basename, sep } from "node:path";
import type { Effect, Place } from "../core/effect.ts";
import { isWithin } from "../core/paths.ts";
import { findDenial, isConcealed, isProtected } from "../policy/paths.ts";
import { holdsCredentials } from "../policy/sensitive.ts";
import type { EntryKind } from "../workspace/files.ts";
import { MAX_FILE_BYTES } from "../workspace/read.ts";
import type { AnalysisEnv, ListedNames, ShellCommand, Word } from "./command.ts";
import { isFolder, readSettingsText, resolvePlace, toRead, tryGetStatus, tryListFolder } from "./places.ts";

export interface WalkEntry {
  place: Place;
  name: string;
  /** The path begins at the top of the walk, and has `/` between the names. */
  relativePath: string;
  depth: number;
  /** For a link that is followed, this is the kind of its target. */
  kind: EntryKind;
  followed?: boolean;
}

type WalkDecision = "enter" | "skip" | "stop";

export interface TreeReadOptions {
  follow?: boolean;
  /** The command may print what binary files hold, so they are scanned for secrets too. */
  showsBinary?: boolean;
  /** Tells whether the command reads this file, or enters this folder. */
  includes?(entry: WalkEntry): boolean | Promise<boolean>;
}

interface ListingOptions {
  follow?: boolean;
  /** The listing prints `a` for `./a`. */
  bare?: boolean;
  /** Tells whether the listing prints an entry, and enters it. It is called for each start too, at depth 0. */
  choose(entry: WalkEntry, printed: string): Promise<{ prints: boolean; enters: boolean }>;
}

/** One walk looks at no more than this many entries. */
export const MAX_ENTRIES = 200_000;
const FOLDERS_BETWEEN_PAUSES = 200;

const holdersByCall = new WeakMap<object, Map<string, Promise<Set<string>>>>();

/** This matches names that `xargs` would split or unquote, or that a command would take for a flag. */
const ODD_NAME: RegExp = /^-|[\s"'\\]/;

/** Visits what lies below a folder, nearest first. Returns false if there is more than one walk may look at. */
export async function walkFolder(
  top: Place,
  environment: AnalysisEnv,
  follow: boolean,
  visit: (entry: WalkEntry) => WalkDecision | Promise<WalkDecision>,
): Promise<boolean> {
  const folders: WalkEntry[] = [{ place: top, name: "", relativePath: "", depth: 0, kind: "folder" }];
  const linked = new Set([top.path]);
  let count = 0;
  for (const [index, folder] of folders.entries()) {
    if (index % FOLDERS_BETWEEN_PAUSES === FOLDERS_BETWEEN_PAUSES - 1) await new Promise(setImmediate);
    environment.signal.throwIfAborted();
    for (const { name, kind } of await tryListFolder(folder.place.path, environment)) {
      if (++count > MAX_ENTRIES) return false;
      const plain = toChildEntry(folder, name, kind);
      const entry = follow && kind === "link" ? await followLink(plain, environment) : plain;
      const decision = await visit(entry);
      if (decision === "stop") return true;
      if (decision === "skip" || entry.kind !== "folder" || (entry.followed && linked.has(entry.place.path))) continue;
      if (entry.followed) linked.add(entry.place.path);
      folders.push(entry);
    }
  }
  return true;
}

function toChildEntry({ place, relativePath, depth }: WalkEntry, name: string, kind: EntryKind): WalkEntry {
  const append = (folder: string): string => (folder.endsWith(sep) ? folder + name : folder + sep + name);
  const child = place.alias ? { path: append(place.path), alias: append(place.alias) } : { path: append(place.path) };
  return { place: child, name, relativePath: relativePath ? `${relativePath}/${name}` : name, depth: depth + 1, kind };
}

async function followLink(link: WalkEntry, environment: AnalysisEnv): Promise<WalkEntry> {
  const path = await environment.workspace.files.realPath(link.place.path).catch(() => undefined);
  const status = path && (await tryGetStatus(path, environment));
  if (!path || !status) return link;
  return { ...link, place: { path, alias: link.place.alias ?? link.place.path }, kind: status.kind, followed: true };
}

/**
 * Tells whether a walk may skip a folder of installed packages, in which only `denied_paths` can make a file matter.
 */
export function isSkippableFolder(entry: WalkEntry, environment: AnalysisEnv): boolean {
  return environment.rules.permissions.denied_paths.length === 0 && /^(node_modules|site-packages)$/.test(entry.name);
}

/** Tells whether a file is an `.npmrc` without credentials, which should not make every search of its project ask. */
export async function isHarmlessNpmrc(place: Place, environment: AnalysisEnv): Promise<boolean> {
  if (basename(place.path) !== ".npmrc" || findDenial(place, environment.rules)) return false;
  const text = await readSettingsText(place.path, environment);
  return text !== undefined && !holdsCredentials(text);
}

/** Finds the files below a folder that hold a secret. Under `-y` they may be read anyway, so none is looked for. */
export async function findSecretHolders(
  folder: string,
  environment: AnalysisEnv,
  includesBinary: boolean,
): Promise<Set<string>> {
  const { secrets, rules, signal, call = environment } = environment;
  if (!secrets || rules.autoApprove || !isWithin(rules.root, folder)) return new Set();
  const known = holdersByCall.getOrInsertComputed(call, () => new Map());
  const key = `${includesBinary} ${folder}`;
  return known.getOrInsertComputed(key, () => secrets.findHolders(folder, signal, includesBinary));
}

/** Finds the holders of secrets for a listing. Binary files are slow to scan, and count once a script is known to slice. */
export function findListedHolders(folder: string, { environment, state }: ShellCommand): Promise<Set<string>> {
  state.passesNames = true;
  return findSecretHolders(folder, environment, state.isVerbatim === false);
}

/** Returns the reads of a command that reads these places with all that is below them. */
export async function collectTreeReads(
  tops: Place[],
  environment: AnalysisEnv,
  options?: TreeReadOptions,
): Promise<Effect[]> {
  return (await Promise.all(tops.map((top) => collectReadsOfTree(top, environment, options)))).flat();
}

/** Returns a read of the place, and of each file below it that a read of the place does not cover. */
async function collectReadsOfTree(
  top: Place,
  environment: AnalysisEnv,
  { follow = false, showsBinary = false, includes }: TreeReadOptions = {},
): Promise<Effect[]> {
  const effects: Effect[] = [toRead(top)];
  if (!(await isFolder(top, environment))) return effects;
  const holders = await findSecretHolders(top.path, environment, showsBinary);
  const complete = await walkFolder(top, environment, follow, async (entry) => {
    if (entry.kind === "link" || (!follow && isSkippableFolder(entry, environment))) return "skip";
    if (includes && !(await includes(entry))) return "skip";
    const escapes = entry.followed && !isWithin(environment.rules.root, entry.place.path);
    const isHidden = entry.kind !== "folder" && isConcealed(entry.place, environment.rules);
    if (escapes || holders.has(entry.place.path) || (isHidden && !(await isHarmlessNpmrc(entry.place, environment))))
      effects.push(toRead(entry.place));
    return entry.kind !== "folder" && findDenial(entry.place, environment.rules) ? "stop" : "enter";
  });
  return complete ? effects : [...effects, { ...toRead(top), unchecked: true }];
}

/**
 * Samples the names that a listing prints, keeping those that could matter to a command which is given them: secret,
 * denied and protected files, links, odd names, the outermost folders, and one ordinary file for each start.
 */
export async function sampleListing(
  starts: Word[],
  command: ShellCommand,
  options: ListingOptions,
): Promise<ListedNames | undefined> {
  const names: string[] = [];
  for (const start of starts) {
    const top = await resolvePlace(start, command);
    if (top) command.state.sampledFolders.push(top);
    if (!top || !(await sampleTree(start.text, top, names, command, options))) return undefined;
  }
  return { kind: "names", names };
}

async function sampleTree(
  start: string,
  top: Place,
  names: string[],
  command: ShellCommand,
  options: ListingOptions,
): Promise<boolean> {
  const { environment, state } = command;
  const prefix = options.bare && start === "." ? "" : start.replace(/\/?$/, "/");
  const covered = new Set<string>();
  const holders = await findListedHolders(top.path, command);
  let hasSampledFile = false;
  const visit = async (entry: WalkEntry): Promise<"enter" | "skip"> => {
    const printed = entry.depth === 0 ? start : prefix + entry.relativePath;
    const { prints, enters } = await options.choose(entry, printed);
    const isCovered =
      entry.depth > 0 && covered.has(entry.relativePath.slice(0, Math.max(entry.relativePath.lastIndexOf("/"), 0)));
    if (entry.kind === "folder" && (prints || isCovered)) covered.add(entry.relativePath);
    const isFirst = entry.kind === "folder" ? !isCovered : !hasSampledFile;
    const isLarge =
      prints &&
      state.samplesLargeFiles &&
      ((await tryGetStatus(entry.place.path, environment))?.size ?? 0) > MAX_FILE_BYTES;
    const isLink = entry.kind === "link" || entry.followed;
    const holdsSecret = holders.has(entry.place.path);
    if (prints && (isFirst || isLarge || isLink || holdsSecret || isNotableFile(entry.place, printed, environment))) {
      names.push(printed);
      hasSampledFile ||= entry.kind === "file";
    }
    return enters ? "enter" : "skip";
  };
  const kind = (await isFolder(top, environment)) ? "folder" : "file";
  const name = start.replace(/(?<=.)\/+$/, "").replace(/^.*\/(?=.)/s, "");
  const decision = await visit({ place: top, name, relativePath: "", depth: 0, kind });
  return decision === "skip" || walkFolder(top, environment, options.follow ?? false, visit);
}

/** Tells whether a sample must include a file: its name is odd, or it is secret, denied or protected. */
export function isNotableFile(place: Place, printed: string, { rules }: AnalysisEnv): boolean {
  if (ODD_NAME.test(printed) || isConcealed(place, rules)) return true;
  return isProtected(place, rules) && isWithin(rules.root, place.path);
}
