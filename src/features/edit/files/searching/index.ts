// Runs a search, and picks the form of its answer: code for few matches, lines for more, and counts for too many.
import { Problem } from "../../../../core/errors.ts";
import { plural } from "../../../../core/format.ts";
import type { FileHit } from "../../../../workspace/files.ts";
import { searchTexts, type TextSearchResult } from "../../../../workspace/search.ts";
import { ENCODING_ADVICE } from "../../../../workspace/text.ts";
import { explainEmptySearch, listSome, PROBE_TIME_LIMIT_MS } from "./empty.ts";
import { reportExcerpts } from "./excerpts.ts";
import { MAX_SHOWN_ROWS, reportCounts, reportListing } from "./overflow.ts";
import {
  MAX_LISTED_FILES,
  openSearchScope,
  type SearchInput,
  type SearchReport,
  type SearchScope,
  type SearchToolCall,
} from "./scope.ts";

interface Outcome {
  /** There is no report if the search ran to its end and found nothing. */
  report?: SearchReport;
  /** These are the files of unknown encoding that the outcome may be wrong about. */
  unknown: string[];
}

export async function runSearch(input: SearchInput, call: SearchToolCall): Promise<SearchReport> {
  const scope = await openSearchScope(input, call);
  const { report: found, unknown } = await findAndReport(scope, input.context).catch((error) =>
    retryWithPlainBrackets(error, scope, input.context),
  );
  const report = found ?? (await searchIgnoredFiles(scope, input.context)) ?? (await explainEmptySearch(scope));
  if (unknown.length === 0) return report;
  const cause = `Only ASCII can be matched in ${plural(unknown.length, "file")} whose encoding is unknown and not UTF-8`;
  return { ...report, notes: [...report.notes, `${cause}: ${listSome(unknown, scope)}. ${ENCODING_ADVICE}`] };
}

/** A pattern such as `f(x` is no regex, but its meaning is plain if it matches with its brackets taken as text. */
async function retryWithPlainBrackets(
  error: unknown,
  scope: SearchScope,
  context: number | undefined,
): Promise<Outcome> {
  const pattern = scope.query.pattern?.replace(/(\\.)|[()[\]{}]/gs, (bracket, escaped) => escaped ?? `\\${bracket}`);
  if (!(error instanceof Problem) || pattern === scope.query.pattern) throw error;
  const retry = findAndReport({ ...scope, query: { ...scope.query, pattern } }, context);
  const { report, unknown } = await retry.catch((): Outcome => ({ unknown: [] }));
  scope.signal.throwIfAborted();
  if (!report) throw error;
  return { report: { ...report, notes: [`That is no regex, so ${pattern} was searched.`, ...report.notes] }, unknown };
}

/** Whoever names a folder may well mean its ignored files, so those are tried briefly if no other file matches. */
async function searchIgnoredFiles(scope: SearchScope, context: number | undefined): Promise<SearchReport | undefined> {
  if (!scope.isNamedFolder || scope.query.ignoresNothing) return undefined;
  const query = { ...scope.query, ignoresNothing: true, timeLimitMs: PROBE_TIME_LIMIT_MS };
  const { report } = await findAndReport({ ...scope, query }, context);
  return report?.lines.length ? { ...report, notes: ["Only ignored files match.", ...report.notes] } : undefined;
}

async function findAndReport(scope: SearchScope, context: number | undefined): Promise<Outcome> {
  const { workspace, query, encoding, isOpen, signal } = scope;
  const { pattern } = query;
  if (pattern === undefined) {
    const { hits, complete } = await workspace.files.search({ ...query, limit: MAX_LISTED_FILES }, signal);
    const paths = hits.map(({ path }) => path).filter(isOpen);
    return { report: paths.length > 0 || !complete ? reportListing(paths, complete, scope) : undefined, unknown: [] };
  }
  const found = await searchTexts(workspace, { query: { ...query, pattern }, encoding, isOpen, signal });
  return { report: await reportMatches(found, scope, context), unknown: found.unknown };
}

async function reportMatches(
  found: TextSearchResult,
  scope: SearchScope,
  context: number | undefined,
): Promise<SearchReport | undefined> {
  const byFile = Map.groupBy(found.hits, ({ path }) => path);
  const paths = [...found.counts.keys()].filter(scope.isOpen).sort();
  const shown: string[] = [];
  let total = 0;
  for (const path of paths) {
    if (await scope.isWithheld(path)) continue;
    shown.push(path);
    total += found.counts.get(path) ?? 0;
    if (total > MAX_SHOWN_ROWS && shown.length > 1) return reportCounts(paths, found, scope);
  }
  if (total === 0 && found.isCounted) return undefined;

  const hits: FileHit[] = shown.flatMap((path) => byFile.get(path) ?? []).slice(0, MAX_SHOWN_ROWS);
  const { report, count } = await reportExcerpts(hits, scope, context);
  if (count < total && shown.length > 1) return reportCounts(paths, found, scope);
  if (count < total) report.notes.push(`${count} of ${total} shown. Narrow the pattern.`);
  if (!found.isCounted) report.notes.push("The search stopped at its limit, so there may be more. Narrow it.");
  return report;
}
