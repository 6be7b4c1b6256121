// Checks a file's new text, and turns it into a call that commits it. One check is for placeholders: a model that
// rewrites a long file is tempted to put a comment in the place of the lines that it leaves alone.
import { isAscii } from "node:buffer";
import type { Call, PreparedCall } from "../../../agent/index.ts";
import { isCharset, namesUtf8 } from "../../../core/charset.ts";
import { joinFileDiffs, type Place, type WriteEffect } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import { formatSize, plural, shorten } from "../../../core/format.ts";
import { sha256 } from "../../../core/hash.ts";
import { countChanges, diffByLine, formatHunks, splitFileLines } from "../../../workspace/lines.ts";
import type { FileDraft } from "../../../workspace/nodes.ts";
import { MAX_FILE_BYTES } from "../../../workspace/read.ts";
import { ENCODING_ADVICE, encodeFileText, type FileText } from "../../../workspace/text.ts";
import { type FileContext, markSeenWhole } from "./context.ts";

export const LOOSE_MATCH_NOTE =
  "The old text matched only with whitespace ignored; the file's own indentation was kept.";

/** Matches the coding comment of Python and Ruby, in the first two lines, and the declarations of XML and CSS. */
const DECLARATION = /^(?:(?:.*\r?\n)?[ \t]*#.*?coding[:=][ \t]*|<\?xml[^>]*encoding=["']|@charset ")([\w-]+)/;

/** A loss of this many lines, if they are most of the file, is spelt out whatever stands in their place. */
const MANY_LINES = 20;
const MAX_RANGES = 5;

const COMMENT = /^(?:\/\/+|\{?\/\*+|#+|<!--|--|;+|%+|\(\*|'|"""|rem\b)\s*(.*?)\s*(?:\*+\/\}?|-->|\*\)|""")?$/i;
const ASIDE = /^[[(<]?(?:\.{3}|…)\s|^[[(]\w+ [\w\s.…]+[\])]$/;
const ELLIPSIS = /^[[(<]?(?:\.{3}|…)|(?:\.{3}|…)[\])>]?$/;
const OLD_TEXT =
  /\b(?:rest|remain\w*|existing|unchanged|same|previous|original|other|omitted|before|more|etc)\b|^[\s.…]+$|省略|不变|其余/i;
const OMISSION_PHRASE = new RegExp(
  [
    String.raw`^\W*(?:the |all )?(?:rest|remainder) of (?:the |your )?\w+\W*$`,
    String.raw`^\W*(?:the |all |keep )?(?:rest|remainder|remaining|existing|previous|original|other|everything else)\b[\w\s]{0,40}\b(?:unchanged|same|omitted|here|as before|as is)\W*$`,
    String.raw`^\W*(?:unchanged|same as before|no changes (?:below|above|here))\W*$`,
    String.raw`\b(?:omitted|truncated) for brevity\b`,
  ].join("|"),
  "i",
);

/** This is one step of what a file tool will do. */
export interface PreparedChange {
  /** This is absent when there is nothing to write. */
  write?: { place: Place; draft: FileDraft; diff?: string; texts?: { before: string; after: string } };
  /** The call names the file in these other ways too, and policy judges each. */
  otherPlaces?: Place[];
  /** The model is told this once the change is made. */
  report: string;
  /** Says whether the model will know all of the new content. */
  isKnown?: boolean;
}

interface Revision {
  place: Place;
  /** The old bytes are undefined for a new file. */
  bytes: Uint8Array | undefined;
  before: FileText;
  after: FileText;
  isKnown: boolean;
  notes: string[];
}

/** Prepares the change that gives a file new text. */
export function prepareRevision(
  { workspace, mask }: FileContext,
  { place, bytes, before, after, isKnown, notes }: Revision,
): PreparedChange {
  const leaked = mask.addedBy(before.shown, after.shown);
  if (leaked) {
    throw new Problem(
      `The new text holds ${leaked}, which only stands for a secret, so nothing was written. ` +
        "Edit around that value, or have the code read it from the environment.",
    );
  }
  const newBytes = encodeFileText(after.exact, after);
  requireDeclaredEncoding(bytes, after, newBytes);
  if (newBytes.length > MAX_FILE_BYTES) {
    throw new Problem(`The file would pass the limit of ${formatSize(MAX_FILE_BYTES)}. Generate it with a command.`);
  }

  const name = workspace.show(place.path);
  if (bytes && newBytes.equals(bytes)) {
    const kept = "Its encoding and line ends are always kept; a command can convert them.";
    return { report: `Nothing was written: ${name} already has this text. ${kept}` };
  }
  const diff = formatHunks(before.shown, after.shown);
  const { added, removed } = countChanges(diff);
  const headline = bytes ? `Changed ${name} (+${added} -${removed}).` : `Created ${name} (+${added}).`;
  const draft: FileDraft = {
    path: place.path,
    before: bytes ? { kind: "file", bytes } : null,
    after: { kind: "file", bytes: newBytes },
  };
  const report = [headline, ...notes, ...notePlaceholder(diff)].join(" ");
  return { write: { place, draft, diff, texts: { before: before.shown, after: after.shown } }, report, isKnown };
}

/** Every tool that changes files ends in this call, which commits its writes together. */
export function toPreparedCall(
  { workspace, mask, commit, isStaged }: FileContext,
  { session, signal }: Call,
  changes: PreparedChange[],
): PreparedCall<string> {
  const writes = changes.flatMap((change) => change.write ?? []);
  const effects = changes.flatMap(({ write, otherPlaces = [] }): WriteEffect[] => {
    const places = write ? [{ ...write.place, diff: write.diff }, ...otherPlaces] : [];
    return places.map((place) => ({ kind: "write", ...place, staged: isStaged }));
  });
  return {
    effects,
    async run() {
      const drafts = writes.map((write) => write.draft);
      const diff = joinFileDiffs(effects, workspace.show);
      if (drafts.length > 0) await commit(session, drafts, { diff, isAllOrNone: true });
      for (const { write, isKnown } of changes) {
        const after = write?.draft.after;
        if (write && isKnown && after?.kind === "file") markSeenWhole(session, write.place.path, sha256(after.bytes));
      }
      const staged =
        isStaged && drafts.length > 0 ? ["This is staged, and not on disk until the user accepts it."] : [];
      const { describeNewSyntaxErrors } = await import("../../../workspace/syntax/new-errors.ts");
      const revised = writes.flatMap(({ place, texts }) =>
        texts ? { name: workspace.show(place.path), ...texts } : [],
      );
      const errors = await describeNewSyntaxErrors(revised, mask, signal);
      return [...changes.map((change) => change.report), ...staged, ...errors].filter(Boolean).join("\n");
    },
  };
}

/** A file of plain ASCII is valid UTF-8, but its reader will not take it for that if it declares something else. */
function requireDeclaredEncoding(before: Uint8Array | undefined, after: FileText, newBytes: Uint8Array): void {
  if (after.encoding !== "UTF-8" || after.isNamed || after.hasBom) return;
  if ((before && !isAscii(before)) || isAscii(newBytes)) return;
  const declared = DECLARATION.exec(after.shown.slice(0, 1000))?.[1];
  if (!declared || namesUtf8(declared) || !isCharset(declared)) return;
  throw new Problem(
    `The file declares the encoding ${declared}, and the new text is not ASCII, so nothing was written. ${ENCODING_ADVICE}`,
  );
}

function isPlaceholder(line: string): boolean {
  const words = line.length > 160 ? undefined : (COMMENT.exec(line)?.[1] ?? (ASIDE.test(line) ? line : undefined));
  return words !== undefined && ((ELLIPSIS.test(words) && OLD_TEXT.test(words)) || OMISSION_PHRASE.test(words));
}

/** An edit spells out what it removes, and may be meant to shorten an example, so it is made, with a note. */
function notePlaceholder(hunks: string): string[] {
  const { added, removed } = countChanges(hunks);
  const lines = removed > added ? (hunks.match(/(?<=^\+).*/gm) ?? []) : [];
  const placeholder = lines.map((line) => line.trim()).find(isPlaceholder);
  if (!placeholder) return [];
  const loss = `dropped ${plural(removed, "line")}, and wrote the placeholder "${shorten(placeholder, 80)}" as it is`;
  return [`This ${loss}. If any should have stayed, put them back.`];
}

/** Refuses new content that has a placeholder where old lines were. Otherwise it returns a note on any large loss. */
export function checkDroppedLines(name: string, before: string, after: string): string[] {
  const [oldLines, newLines] = [splitFileLines(before), splitFileLines(after)];
  const ranges: [number, number][] = [];
  const added: string[] = [];
  let line = 1;
  const runs = diffByLine(`${oldLines.join("\n")}\n`, `${newLines.join("\n")}\n`);
  for (const [index, run] of runs.entries()) {
    const lines = splitFileLines(run.value);
    // In a file that does not shrink, a comment can stand only for the lines that it replaces.
    const mayStandIn = newLines.length < oldLines.length || runs[index - 1]?.removed || runs[index + 1]?.removed;
    if (run.added && mayStandIn) for (const each of lines) added.push(each.trim());
    if (!run.added) line += lines.length;
    if (run.removed) ranges.push([line - lines.length, line - 1]);
  }
  const count = ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  const listed = ranges.slice(0, MAX_RANGES).map(([first, last]) => (first === last ? first : `${first}-${last}`));
  const loss = `${plural(count, "line")} of ${oldLines.length} (${listed.join(", ")}${ranges[MAX_RANGES] ? ", …" : ""})`;

  const known = new Set(oldLines.map((each) => each.trim()));
  const placeholder = count > 1 && added.find((each) => !known.has(each) && isPlaceholder(each));
  if (placeholder) {
    throw new Problem(
      `Nothing was written: "${shorten(placeholder, 80)}" is a placeholder, and ${name} would have dropped ${loss}. ` +
        "Write every line that should stay, or use edit to change a part.",
    );
  }
  const isLarge = oldLines.length - newLines.length >= Math.max(MANY_LINES, oldLines.length / 2);
  return isLarge ? [`This dropped ${loss}. If any should have stayed, put them back.`] : [];
}
