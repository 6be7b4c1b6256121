import { Problem } from "../../core/errors.ts";
import { shorten } from "../../core/format.ts";

export interface HunkLine {
  sign: " " | "-" | "+";
  text: string;
}

export interface Hunk {
  /** Lines that come before it in the file, such as a function's header, which narrow down where it goes. */
  anchors: string[];
  lines: HunkLine[];
  atEnd: boolean;
}

export type FilePatch =
  | { kind: "add"; path: string; content: string }
  | { kind: "delete"; path: string }
  /** Each round of hunks applies to the result of the one before. */
  | { kind: "update"; path: string; moveTo: string | undefined; rounds: Hunk[][] };

const HEADER = /^\*\*\* (Add|Delete|Update) File: *(\S.*?)\s*$/;
const MOVE = /^\*\*\* Move to: *(\S.*?)\s*$/;

/** Reads the patch format that GPT models are trained to write. */
export function parsePatch(patch: string): FilePatch[] {
  const lines = patch.replaceAll("\r\n", "\n").split("\n");
  const isEnd = (line = ""): boolean => line.trimEnd() === "*** End Patch";
  const begin = lines.findIndex((line) => line.trim() === "*** Begin Patch");
  const end = lines.findLastIndex((line, index) => isEnd(line) && !isEnd(lines[index - 1]));
  if (begin < 0 || end < begin) throw malformed('it must start with "*** Begin Patch" and end with "*** End Patch"');

  const sections: string[][] = [];
  for (const line of lines.slice(begin + 1, end)) {
    if (HEADER.test(line)) sections.push([]);
    if (sections.length === 0 && line.trim()) throw malformed(`"${shorten(line, 60)}" is not a file's header`);
    sections.at(-1)?.push(line);
  }
  if (sections.length === 0) throw malformed('it has no "*** Add File:", "*** Update File:" or "*** Delete File:"');
  return joined(sections.map(parseSection));
}

/** Models rewrite a file by deleting and adding it, and may give one file several updates. */
function joined(patches: FilePatch[]): FilePatch[] {
  const all: FilePatch[] = [];
  for (const patch of patches) {
    const at = all.findLastIndex((each) => each.path === patch.path);
    const earlier = all[at];
    if (earlier?.kind === "delete" && patch.kind === "add") all[at] = patch;
    else if (earlier?.kind === "update" && !earlier.moveTo && patch.kind === "update") {
      all[at] = { ...patch, rounds: [...earlier.rounds, ...patch.rounds] };
    } else all.push(patch);
  }
  return all;
}

function parseSection([header = "", ...rest]: string[]): FilePatch {
  const [, verb, path = ""] = HEADER.exec(header) ?? [];
  const body = rest.slice(0, rest.findLastIndex((line) => line !== "") + 1);
  if (verb === "Delete") return { kind: "delete", path };
  if (verb === "Add") {
    const stray = body.find((line) => line !== "" && !line.startsWith("+"));
    if (stray !== undefined) throw malformed(`in the new file ${path}, "${shorten(stray, 60)}" does not start with +`);
    return { kind: "add", path, content: body.map((line) => `${line.slice(1)}\n`).join("") };
  }
  const moveTo = MOVE.exec(body[0] ?? "")?.[1];
  const hunks = parseHunks(body.slice(moveTo ? 1 : 0), path);
  if (!moveTo && hunks.length === 0) throw malformed(`the update of ${path} has no lines`);
  return { kind: "update", path, moveTo: moveTo === path ? undefined : moveTo, rounds: [hunks] };
}

function parseHunks(body: string[], path: string): Hunk[] {
  const hunks: Hunk[] = [];
  for (const line of body) {
    const last = hunks.at(-1);
    const hunk =
      last && !(line.startsWith("@@") && last.lines.length > 0) ? last : { anchors: [], lines: [], atEnd: false };
    if (hunk !== last) hunks.push(hunk);
    // An empty line is context whose leading space was lost.
    const sign = line.charAt(0) || " ";
    if (line.startsWith("@@")) hunk.anchors.push(...anchorIn(line));
    else if (line.trim() === "*** End of File") hunk.atEnd = true;
    else if (sign === " " || sign === "-" || sign === "+") hunk.lines.push({ sign, text: line.slice(1) });
    else throw malformed(`in ${path}, "${shorten(line, 60)}" does not start with a space, - or +`);
  }
  return hunks.filter((hunk) => hunk.lines.length > 0);
}

/** The line numbers of a unified diff's header are not trusted, and neither is what follows them. */
function anchorIn(header: string): string[] {
  const anchor = header.slice(2).trim();
  return anchor === "" || /^-\d+(,\d+)? \+\d+(,\d+)? @@/.test(anchor) ? [] : [anchor];
}

function malformed(why: string): Problem {
  return new Problem(`The patch was not applied: ${why}. Fix that and send the whole patch again.`);
}
