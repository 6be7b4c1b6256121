// Resolves a command's words to the files that they name, and builds the read and write effects on those files.
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import type { Effect, Place, ReadEffect, WriteEffect } from "../core/effect.ts";
import { isWithin } from "../core/paths.ts";
import { findDenial, isConcealed, isProtected } from "../policy/paths.ts";
import type { FileStatus, FolderEntry } from "../workspace/files.ts";
import { MAX_SNAPSHOT_BYTES } from "../workspace/nodes.ts";
import { type AnalysisContext, type AnalysisEnv, toLiteral, type Word } from "./command.ts";
import { listFlagFiles, type ParsedArgs } from "./flags.ts";

/** These paths name a stream of the command itself, and no file. */
const STREAM = /^\/dev\/(null|zero|u?random|tty|std(in|out|err)|fd\/\d+)$/;
const OWN_PROCESS = /^\/(proc\/(thread-)?self|dev\/fd)\//;
const MAX_PATH_LENGTH = 4096;
const MAX_SETTINGS_SIZE = 4 * 1024 * 1024;

/** Returns undefined for a file that is missing or closed to bmo, since it is just as absent for the command. */
export function tryGetStatus(path: string, environment: AnalysisEnv): Promise<FileStatus | undefined> {
  return environment.workspace.files.status(path).catch(() => undefined);
}

export function tryListFolder(path: string, environment: AnalysisEnv): Promise<FolderEntry[]> {
  return environment.workspace.files.list(path).catch(() => []);
}

export async function isFolder(place: Place, environment: AnalysisEnv): Promise<boolean> {
  return (await tryGetStatus(place.path, environment))?.kind === "folder";
}

/** Reads a settings file. Returns "" if there is none, and undefined if it is there and cannot be read. */
export async function readSettingsText(path: string, environment: AnalysisEnv): Promise<string | undefined> {
  const status = await tryGetStatus(path, environment);
  if (!status || status.kind === "folder") return "";
  if (status.kind !== "file" || status.size > MAX_SETTINGS_SIZE) return undefined;
  const bytes = await environment.workspace.files.read(path).catch(() => undefined);
  return bytes && new TextDecoder().decode(bytes);
}

/** Resolves the file that a word names, if it is known to name one. */
export async function resolvePlace(word: Word, { cwd, environment }: AnalysisContext): Promise<Place | undefined> {
  const { text } = word;
  if (!word.known || text === "" || text.length > MAX_PATH_LENGTH || text.includes("\0")) return undefined;
  if (STREAM.test(text) || (cwd === undefined && !isAbsolute(text))) return undefined;
  // Under /proc/self, bmo would follow its own links and not the command's.
  const named = resolve(cwd ?? "/", text);
  if (OWN_PROCESS.test(named)) {
    const meant = named.replace(/^\/proc\/[^/]+\/(root|cwd)\b/, (_, link) => (link === "cwd" && cwd) || "/");
    return meant === named ? { path: named } : { path: named, alias: resolve(meant) };
  }
  // The shell has expanded every tilde that it is going to.
  return environment.workspace.locate(text.startsWith("~") ? `./${text}` : text, cwd).catch(() => ({ path: named }));
}

/** Resolves a word without following its last link, for a command that acts on the link itself, as `rm` does. */
export async function resolveEntry(word: Word, context: AnalysisContext): Promise<Place | undefined> {
  if (/(^|\/)\.{0,2}$/.test(word.text) || STREAM.test(word.text)) return resolvePlace(word, context);
  const folder = await resolvePlace({ ...word, text: dirname(word.text) }, context);
  return folder && joinPlace(folder, basename(word.text));
}

export function joinPlace({ path, alias }: Place, relativePath: string): Place {
  return alias
    ? { path: join(path, relativePath), alias: join(alias, relativePath) }
    : { path: join(path, relativePath) };
}

export async function resolvePlaces(
  words: Word[],
  context: AnalysisContext,
  resolveWord = resolvePlace,
): Promise<Place[]> {
  const places = await Promise.all(words.map((word) => resolveWord(word, context)));
  return places.filter((place) => place !== undefined);
}

export const toRead = (place: Place): ReadEffect => ({ kind: "read", ...place });
export const toListing = (place: Place): ReadEffect => ({ kind: "read", ...place, namesOnly: true });
export const toWrite = (place: Place): WriteEffect => ({ ...place, kind: "write", operand: true });
export const toDeletion = (place: Place): WriteEffect => ({ ...toWrite(place), deletes: true });

/** Marks a write as a deletion if it replaces a file that is too large to be saved first. */
export async function markLargeOverwrite(effect: WriteEffect, environment: AnalysisEnv): Promise<WriteEffect> {
  const status = await tryGetStatus(effect.path, environment);
  return status?.kind === "file" && status.size > MAX_SNAPSHOT_BYTES ? { ...effect, deletes: true } : effect;
}

export async function resolveReads(words: Word[], context: AnalysisContext): Promise<Effect[]> {
  const files = words.filter((word) => word.text !== "-");
  return (await resolvePlaces(files, context)).map(toRead);
}

export async function resolveWrites(words: Word[], context: AnalysisContext): Promise<Effect[]> {
  return (await resolvePlaces(words, context)).map(toWrite);
}

export function defaultToCwd(words: Word[]): Word[] {
  return words.length > 0 ? words : [toLiteral(".")];
}

/** Returns the reads and writes of the files that flags name. */
export async function resolveFlagEffects(parsed: ParsedArgs, context: AnalysisContext): Promise<Effect[]> {
  return [
    ...(await resolveReads(listFlagFiles(parsed, "<"), context)),
    ...(await resolveWrites(listFlagFiles(parsed, ">"), context)),
  ];
}

/** Finds, among arguments of unknown meaning, the files that the command's approval must not cover. */
export async function findSensitiveArguments(
  args: Word[],
  context: AnalysisContext,
  mayWrite: boolean,
): Promise<Effect[]> {
  const { environment } = context;
  const effects: Effect[] = [];
  for (const word of args.flatMap(listCandidatePaths)) {
    const place = await resolvePlace(word, context);
    if (!place || !(await isMeantAsPath(word, place, environment))) continue;
    const anyChild = joinPlace(place, "…");
    if (isConcealed(place, environment.rules) || !isWithin(environment.rules.root, place.path))
      effects.push(toRead(place));
    if (findDenial(anyChild, environment.rules) && (await isFolder(place, environment))) effects.push(toRead(anyChild));
    // `--exclude .git` and the like are far more common than a write there by a program that is not known.
    if (mayWrite && basename(place.path) !== ".git" && isProtected(place, environment.rules))
      effects.push(toWrite(place));
  }
  return effects;
}

/** Lists the word itself, and the path in `--file=path`, `-fpath`, `@path` or `file://path`. */
function listCandidatePaths(word: Word): Word[] {
  if (!word.known || word.text.includes("\n")) return [];
  const inner = word.text.replace(/^([^=]*=@?|@|-[a-z](?=[./])|file:\/\/)/i, "");
  return [...new Set([word.text, inner])].map((text) => ({ ...word, text }));
}

async function isMeantAsPath({ text }: Word, place: Place, environment: AnalysisEnv): Promise<boolean> {
  if (await tryGetStatus(place.path, environment)) return true;
  const parent = dirname(place.path);
  if (/\s/.test(text) || parent === dirname(parent)) return false;
  if (isProtected(place, environment.rules)) return true;
  return text.includes("/") && (await tryGetStatus(parent, environment)) !== undefined;
}

/** Returns the home folder of the place where commands run, which in a sandbox is not the user's own. */
export function getCommandHome(environment: AnalysisEnv): string {
  return environment.env.HOME || environment.rules.dirs.home;
}

/** Returns the path from one folder to a file, with `/` between the names, as git and ignore files write it. */
export function toSlashPath(from: string, to: string): string {
  return relative(from, to).replaceAll(sep, "/");
}
