// The file tools share what is here: where they work, their common arguments, and the record of what the model has
// seen.
import * as v from "valibot";
import { CHARSET_ADVICE, isCharset } from "../../../core/charset.ts";
import type { Session, View } from "../../../core/events.ts";
import type { Mask } from "../../../core/mask.ts";
import type { Commit } from "../../../workspace/nodes.ts";
import type { Workspace } from "../../../workspace/workspace.ts";

/** A session's file tools work with these, on the disk or on its staged edits. */
export interface FileContext {
  workspace: Workspace;
  mask: Mask;
  commit: Commit;
  isStaged: boolean;
}

export type GetFileContext = (session: Session) => FileContext;

export const filePath = v.pipe(v.string(), v.nonEmpty("must not be empty"));

/** Some models fill every optional argument, so an empty one names nothing. */
export const encodingName = v.optional(
  v.pipe(
    v.string(),
    v.check((name) => name === "" || isCharset(name), CHARSET_ADVICE),
  ),
);

export const fileContent = v.pipe(
  v.string(),
  v.check((text) => text.isWellFormed(), "holds half of a surrogate pair"),
);

interface SeenLines {
  path: string;
  hash: string;
  /** Each range runs from one line up to but not including another, counted from 0. */
  ranges: [number, number][];
  total: number;
}

declare module "../../../core/events.ts" {
  interface Events {
    "file.seen": SeenLines;
  }
}

/** This view holds, for each file, what the model has seen of the last content that it saw. */
const seenLines: View<Map<string, SeenLines>> = {
  name: "sightings",
  exactPaths: true,
  initial: () => new Map(),
  on: {
    "file.seen": (files, seen) => {
      const earlier = files.get(seen.path);
      const ranges = mergeLineRanges([...seen.ranges, ...(earlier?.hash === seen.hash ? earlier.ranges : [])]);
      files.set(seen.path, { ...seen, ranges });
    },
  },
};

/** Sorts ranges, and joins those that touch or overlap. */
export function mergeLineRanges(ranges: SeenLines["ranges"]): SeenLines["ranges"] {
  const whole: SeenLines["ranges"] = [];
  for (const [from, to] of ranges.sort(([a], [b]) => a - b)) {
    const last = whole.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else whole.push([from, to]);
  }
  return whole;
}

type SeenExtent = "whole" | "part" | "stale" | "none";

/** Says how much the session has seen of the content with this hash. */
export function readSeenExtent(session: Session, path: string, hash: string): SeenExtent {
  const seen = session.fold(seenLines).get(path);
  if (!seen) return "none";
  if (seen.hash !== hash) return "stale";
  const [from, to] = seen.ranges[0] ?? [0, 0];
  return from === 0 && to >= seen.total ? "whole" : "part";
}

export function markSeenWhole(session: Session, path: string, hash: string): void {
  session.append("file.seen", { path, hash, ranges: [[0, Number.MAX_SAFE_INTEGER]], total: 0 });
}
