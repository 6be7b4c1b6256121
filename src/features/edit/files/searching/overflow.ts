// Sums up a result that is too long to show: matches are counted for each file, and files for each folder.
import { join, relative, sep } from "node:path";
import { plural } from "../../../../core/format.ts";
import type { TextSearchResult } from "../../../../workspace/search.ts";
import type { SearchReport, SearchScope } from "./scope.ts";

export const MAX_SHOWN_ROWS = 200;
const MAX_COUNTED_FILES = 40;
const MAX_SUMMARY_ROWS = 80;

/** Gives the number of matching lines in each file, with the highest first. */
export async function reportCounts(
  paths: string[],
  { counts, isCounted }: TextSearchResult,
  scope: SearchScope,
): Promise<SearchReport> {
  const countOf = (path: string): number => counts.get(path) ?? 0;
  const sum = (files: string[]): number => files.reduce((total, path) => total + countOf(path), 0);
  const ranked = paths.toSorted((one, other) => countOf(other) - countOf(one));
  const named: string[] = [];
  let passed = 0;
  for (const path of ranked) {
    if (named.length === MAX_COUNTED_FILES) break;
    if (!(await scope.isWithheld(path))) named.push(path);
    passed++;
  }
  const rest = ranked.slice(passed);
  const total = `${isCounted ? "" : "At least "}${sum(named) + sum(rest)} lines`;
  return {
    lines: [
      `${total} match in ${plural(named.length + rest.length, "file")}, too many to show. Lines in each:`,
      ...named.map((path) => `${scope.show(path)}: ${countOf(path)}`),
      ...(rest.length > 0 ? [`${plural(rest.length, "other file")}: ${sum(rest)}`] : []),
    ],
    notes: ["Narrow the pattern, path or glob."],
  };
}

/** Lists files. If there are too many, the folders below some depth stand for what they hold. */
export function reportListing(paths: string[], complete: boolean, scope: SearchScope): SearchReport {
  const sorted = paths.toSorted();
  if (sorted.length <= MAX_SHOWN_ROWS && complete) return { lines: sorted.map(scope.show), notes: [] };

  const routes = sorted.map((path) => relative(scope.query.path, path).split(sep));
  const groupAt = (depth: number): Map<string, string[][]> =>
    Map.groupBy(routes, (route) => route.slice(0, depth).join(sep));
  let [depth, groups] = [1, groupAt(1)];
  while (groups.size < routes.length) {
    const deeper = groupAt(depth + 1);
    if (deeper.size > MAX_SUMMARY_ROWS && groups.size > 1) break;
    [depth, groups] = [depth + 1, deeper];
  }
  const rows = [...groups].map(([route, files]) => {
    const show = (name: string): string => scope.show(join(scope.query.path, name));
    return files.length === 1
      ? { text: show(files[0]?.join(sep) ?? route), size: 1 }
      : { text: `${show(route)}/ (${files.length} files)`, size: files.length };
  });
  const kept = new Set(rows.toSorted((one, other) => other.size - one.size).slice(0, MAX_SHOWN_ROWS));
  const total = `${complete ? "" : "At least "}${plural(paths.length, "file")}`;
  const cut = kept.size < rows.length ? `, and ${kept.size} of ${rows.length} entries shown` : "";
  return {
    lines: rows.filter((row) => kept.has(row)).map(({ text }) => text),
    notes: [`${total}${cut}. Narrow the path or glob.`],
  };
}
