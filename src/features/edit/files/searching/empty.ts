// Says why a search found nothing. It loosens one thing at a time, and reports what each would have found.
import { Problem } from "../../../../core/errors.ts";
import { plural } from "../../../../core/format.ts";
import type { SearchQuery } from "../../../../workspace/files.ts";
import { MAX_LISTED_FILES, type SearchReport, type SearchScope } from "./scope.ts";

export const PROBE_TIME_LIMIT_MS = 2000;
const MAX_NAMED = 5;
/** A probe that finds more files than this stops. */
const MAX_PROBE_HITS = 50;
const REGEX_SYNTAX = /[\\.+*?()|[\]{}^$]/g;

interface Probe {
  /** This begins a sentence, which the names of the files end. */
  lead: string;
  change: Partial<SearchQuery>;
  /** This is said if the probe gives up before it finds anything. */
  doubt?: string;
}

export async function explainEmptySearch(scope: SearchScope): Promise<SearchReport> {
  const [coverage, ...findings] = await Promise.all([
    describeCoverage(scope),
    ...listProbes(scope).map((probe) => runProbe(probe, scope)),
  ]);
  return { lines: [coverage, ...findings.filter((finding) => finding !== undefined)], notes: [] };
}

/** Names the first few files. */
export function listSome(paths: string[], { show }: SearchScope): string {
  return [...paths.slice(0, MAX_NAMED).map(show), ...(paths.length > MAX_NAMED ? ["…"] : [])].join(", ");
}

/** Secret files are counted whether or not they match, so that the answer tells nothing of their content. */
async function describeCoverage({ workspace, query, isFolder, isOpen, show, signal }: SearchScope): Promise<string> {
  if (!isFolder) return `Nothing found in ${show(query.path)}.`;
  const listing = { ...query, pattern: undefined, limit: MAX_LISTED_FILES, timeLimitMs: PROBE_TIME_LIMIT_MS };
  const { hits, complete } = await workspace.files.search(listing, signal);
  if (!complete) return "Nothing found.";
  if (hits.length === 0) {
    const cause = query.glob ? "the glob matches no file" : "there is no file";
    return `Nothing found: ${cause} to search in ${show(query.path)}/`;
  }
  const open = hits.filter(({ path }) => isOpen(path)).length;
  const skipped = open < hits.length ? ` Skipped ${plural(hits.length - open, "secret or denied file")}.` : "";
  return `Nothing found${open > 0 ? ` in ${plural(open, "file")}` : ""}.${skipped}`;
}

function listProbes({ query, isFolder }: SearchScope): Probe[] {
  const { pattern, glob, ignoresNothing } = query;
  const probes: Probe[] = [];
  if (isFolder && !ignoresNothing) {
    const doubt = "Ignored files were skipped. Give one or its folder as path.";
    probes.push({
      lead: "Ignored files match (give one or its folder as path)",
      change: { ignoresNothing: true },
      doubt,
    });
  }
  if (pattern === undefined) {
    const name = glob?.split("/").at(-1);
    const isWider = isFolder && name !== glob && !glob?.startsWith("!") && /[^*]/.test(name ?? "");
    return isWider ? [...probes, { lead: `The glob ${name} matches`, change: { glob: name } }] : probes;
  }
  probes.push({ lead: "With (?i), for any case, it matches in", change: { pattern: `(?i)${pattern}` } });
  const literal = pattern.replace(REGEX_SYNTAX, "\\$&");
  if (literal !== pattern) probes.push({ lead: `Escaped, as ${literal}, it matches in`, change: { pattern: literal } });
  // In grep's own syntax `\|` separates alternatives.
  const alternatives = pattern.replaceAll("\\|", "|");
  if (alternatives !== pattern)
    probes.push({ lead: "With | for \\|, it matches in", change: { pattern: alternatives } });
  if (isFolder && glob) probes.push({ lead: "Without the glob it matches in", change: { glob: undefined } });
  if (isFolder) probes.push({ lead: "Binary files match", change: { includesBinary: true } });
  return probes;
}

async function runProbe({ lead, change, doubt }: Probe, scope: SearchScope): Promise<string | undefined> {
  const { workspace, query, signal } = scope;
  const bounds = { namesOnly: true, limit: MAX_PROBE_HITS, timeLimitMs: PROBE_TIME_LIMIT_MS };
  const found = await workspace.files.search({ ...query, ...change, ...bounds }, signal).catch((error) => {
    // A changed pattern may be no valid one.
    if (error instanceof Problem) return undefined;
    throw error;
  });
  const paths: string[] = [];
  for (const path of found?.hits.map((hit) => hit.path).sort() ?? []) {
    if (paths.length <= MAX_NAMED && !(await scope.isWithheld(path))) paths.push(path);
  }
  if (paths.length > 0) return `${lead}: ${listSome(paths, scope)}`;
  return found?.complete ? undefined : doubt;
}
