// This file finds the files that a prompt attaches, by `@path` or as a dropped image.
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { findDirs, isImageName } from "../../../api/index.ts";
import { tryOrUndefined } from "../../../core/errors.ts";

const MENTION = /(?<=^|[\s([{])@(?:"([^"\n]{1,1024})"|([^\s`]{1,1024}))/;
/** A terminal types a dropped file's path in quotes, or with a backslash before each space. */
const DROPPED =
  /(?<=^|\s)(?:'(\/(?:[^'\n]|'\\''){1,1024})'|"((?:\/|[A-Z]:\\)[^"\n]{1,1024})"|(\/(?:\\.|[^ \t\n\\]){1,1024})|([A-Z]:\\\S{1,1024}))/;
const CODE_SPAN = /(?<!`)(?<ticks>`{1,8})(?!`).*?(?<!`)\k<ticks>(?!`)/;
const NAMED = new RegExp([MENTION, DROPPED, CODE_SPAN].map(({ source }) => source).join("|"), "g");
const FENCE = /^\s*(`{3,}(?=[^`]*$)|~{3,})(.*)/s;
const PUNCTUATION = /[.,;:!?)\]}'"。、，！？）]$/;
const MAX_PUNCTUATION = 4;

/**
 * Finds the files that the user's lines attach. Pasted text may be a stranger's, so a mention in it attaches nothing.
 */
export class Attachments {
  readonly #cwd: string;
  readonly #pasted = new Set<string>();

  constructor(cwd: string) {
    this.#cwd = cwd;
  }

  /** Records the files that a paste mentions. A dragged image is pasted too, but as a bare path, and still attaches. */
  notePaste(text: string): void {
    if (/(^|\W)@/.test(text)) for (const file of findMentionedFiles(text, this.#cwd)) this.#pasted.add(file);
  }

  forgetPastes(): void {
    this.#pasted.clear();
  }

  findIn(line: string): string[] {
    return findMentionedFiles(line, this.#cwd).filter((file) => !this.#pasted.has(file));
  }

  /** Puts pasted mentions in backticks, so that they attach nothing when recalled. Returns undefined if that fails. */
  toHistoryEntry(line: string): string | undefined {
    if (this.#pasted.size === 0) return line;
    const isPasted = (text: string): boolean =>
      findMentionedFiles(text, this.#cwd).some((file) => this.#pasted.has(file));
    const quoted = line.replace(/@(?:"[^"\n]*"|\S+)/g, (mention) => (isPasted(mention) ? `\`${mention}\`` : mention));
    return isPasted(quoted) ? undefined : quoted;
  }
}

export function resolveMention(name: string, cwd: string): string {
  return resolve(cwd, name.startsWith("~/") ? findDirs(process.env).home + name.slice(1) : name);
}

/** Finds the files that a prompt asks to attach, as absolute paths. Mentions in code and quotations are ignored. */
export function findMentionedFiles(text: string, cwd: string): string[] {
  const files = new Set<string>();
  const seen = new Set<string>();
  for (const line of listProseLines(text)) {
    for (const match of line.matchAll(NAMED)) {
      if (seen.has(match[0])) continue;
      seen.add(match[0]);
      const file = listCandidates(match)
        .map((name) => resolveMention(name, cwd))
        .find(isFile);
      if (file) files.add(file);
    }
  }
  return [...files];
}

function* listProseLines(text: string): Generator<string> {
  let fence: string | undefined;
  for (const line of text.split(/\r\n?|\n/)) {
    const [, mark, rest = ""] = FENCE.exec(line) ?? [];
    if (fence) fence = mark?.startsWith(fence) && !rest.trim() ? undefined : fence;
    else if (mark) fence = mark;
    else if (!/^\s*>/.test(line)) {
      // People also open a block at the end of a sentence.
      fence = /^[^`]*(`{3,})\w*\s*$/.exec(line)?.[1];
      yield line;
    }
  }
}

/** Lists the names that a match may stand for, likeliest first. */
function listCandidates([
  ,
  quoted,
  bare,
  inSingleQuotes,
  inDoubleQuotes,
  escaped,
  onWindows,
]: RegExpExecArray): string[] {
  if (quoted) return [quoted];
  if (bare) return listTrimmings(bare);
  const dropped =
    inSingleQuotes?.replaceAll("'\\''", "'") ?? inDoubleQuotes ?? escaped?.replace(/\\(.)/g, "$1") ?? onWindows;
  return dropped ? listTrimmings(dropped).filter(isImageName) : [];
}

function listTrimmings(name: string, marks: number = MAX_PUNCTUATION): string[] {
  return marks > 0 && PUNCTUATION.test(name) ? [name, ...listTrimmings(name.slice(0, -1), marks - 1)] : [name];
}

function isFile(path: string): boolean {
  return tryOrUndefined(() => statSync(path, { throwIfNoEntry: false }))?.isFile() ?? false;
}
