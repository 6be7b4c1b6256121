import { withLineFeeds } from "./edit/lines.ts";

interface Run {
  value: string;
  added: boolean;
  removed: boolean;
}

/** Bun has this built in, but bun-types does not declare it. */
const { diff } = Bun as unknown as {
  diff: { createPatch(before: string, after: string): string; lines(before: string, after: string): Run[] };
};

/** The lines of both texts, in runs that are the same, added or removed. */
export function lineRuns(before: string, after: string): Run[] {
  return diff.lines(before, after);
}

/** The hunks of a unified diff, for people to read. Line ends do not count as changes. */
export function diffOf(before: string, after: string): string {
  return diff.createPatch(withLineFeeds(before), withLineFeeds(after));
}

export function countChanges(hunks: string): { added: number; removed: number } {
  return { added: hunks.match(/^\+/gm)?.length ?? 0, removed: hunks.match(/^-/gm)?.length ?? 0 };
}
