import { statSync } from "node:fs";
import { resolve } from "node:path";
import { findDirs, isImageName } from "../../../api/index.ts";

const MENTION = /(?<=^|[\s([{])@(?:"([^"\n]{1,1024})"|([^\s`]{1,1024}))/;
/** A terminal types a dropped file's path in quotes, or with a backslash before each space. */
const DROPPED =
  /(?<=^|\s)(?:'(\/(?:[^'\n]|'\\''){1,1024})'|"((?:\/|[A-Z]:\\)[^"\n]{1,1024})"|(\/(?:\\.|[^ \t\n\\]){1,1024})|([A-Z]:\\\S{1,1024}))/;
const CODE_SPAN = /(?<!`)(?<ticks>`{1,8})(?!`).*?(?<!`)\k<ticks>(?!`)/;
const NAMED = new RegExp([MENTION, DROPPED, CODE_SPAN].map(({ source }) => source).join("|"), "g");
const FENCE = /^\s*(`{3,}(?=[^`]*$)|~{3,})(.*)/s;
const PUNCTUATION = /[.,;:!?)\]}'"。、，！？）]$/;
const MAX_PUNCTUATION = 4;

export function resolveMention(name: string, cwd: string): string {
  return resolve(cwd, name.startsWith("~/") ? findDirs(process.env).home + name.slice(1) : name);
}

/** The files that a prompt asks to attach, as absolute paths. Code and quotations ask for nothing. */
export function mentionedFiles(text: string, cwd: string): string[] {
  const files = new Set<string>();
  const seen = new Set<string>();
  for (const line of ownLines(text)) {
    for (const match of line.matchAll(NAMED)) {
      if (seen.has(match[0])) continue;
      seen.add(match[0]);
      const file = readings(match)
        .map((name) => resolveMention(name, cwd))
        .find(isFile);
      if (file) files.add(file);
    }
  }
  return [...files];
}

function* ownLines(text: string): Generator<string> {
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

/** The names that a match may stand for, likeliest first. */
function readings([, quoted, bare, inSingleQuotes, inDoubleQuotes, escaped, onWindows]: RegExpExecArray): string[] {
  if (quoted) return [quoted];
  if (bare) return withoutPunctuation(bare);
  const dropped =
    inSingleQuotes?.replaceAll("'\\''", "'") ?? inDoubleQuotes ?? escaped?.replace(/\\(.)/g, "$1") ?? onWindows;
  return dropped ? withoutPunctuation(dropped).filter(isImageName) : [];
}

function withoutPunctuation(name: string, marks: number = MAX_PUNCTUATION): string[] {
  return marks > 0 && PUNCTUATION.test(name) ? [name, ...withoutPunctuation(name.slice(0, -1), marks - 1)] : [name];
}

function isFile(path: string): boolean {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
  } catch {
    return false;
  }
}
