// Searches text in any encoding. ripgrep reads UTF-8, and UTF-16 with a BOM, in lines that end in LF. Other files are
// decoded as for `view`, and then searched.
import { isUtf8 } from "node:buffer";
import { isWide } from "../core/charset.ts";
import { type FileHit, SEARCH_TIME_LIMIT_MS, type SearchQuery, type SearchResult } from "./files.ts";
import { splitFileLines } from "./lines.ts";
import { readIfPresent } from "./read.ts";
import { decodeFileText, decodeNamed, UNKNOWN_ENCODING } from "./text.ts";
import type { Workspace } from "./workspace.ts";

const NOT_ASCII = String.raw`(?-u:[\x00\x80-\xff])`;
const LINE_OF_UTF8 = String.raw`^[^\x00]*$`;
const NAMES_NON_ASCII = /\P{ASCII}|\\[puUx]/u;
const HAS_WILDCARD = /(?<!\\)\.|\\[wWSDP]|\[\^/;
/** This much decoded text is searched at once. */
const BATCH_LENGTH = 16 * 1024 * 1024;
const MAX_FILES = 1_000_000;

export interface TextSearch {
  query: SearchQuery & { pattern: string };
  /** This is the encoding of the file searched, or in a folder that of the files which are not UTF-8. */
  encoding?: string;
  /** Says whether a file may be read and named. */
  isOpen(path: string): boolean;
  signal: AbortSignal;
}

export interface TextSearchResult extends SearchResult {
  /** In these files a match may have been missed or garbled, because their encoding is unknown. */
  unknown: string[];
  /** This has the number of matching lines in each file, also where there were too many for `hits`. */
  counts: Map<string, number>;
  /** The counts leave nothing out, whether or not the hits do. */
  isCounted: boolean;
}

interface DecodedFile {
  path: string;
  lines: string[];
  isUnknown: boolean;
}

export async function searchTexts(workspace: Workspace, search: TextSearch): Promise<TextSearchResult> {
  const { query, signal, isOpen } = search;
  const began = Date.now();
  const plain = await workspace.files.search(query, signal);

  const isUnknownByPath = new Map<string, boolean>();
  const results: SearchResult[] = [];
  for await (const batch of decodeInBatches(workspace, search, plain.hits)) {
    for (const { path, isUnknown } of batch) isUnknownByPath.set(path, isUnknown);
    results.push(await searchBatch(workspace, batch, search));
  }
  const plainHits = plain.hits.filter(({ path }) => !isUnknownByPath.has(path));
  const hits = [...plainHits, ...results.flatMap((result) => result.hits)];

  // Finding them all takes another pass, which a search for plain ASCII does not need.
  const isOneFile = (await workspace.files.status(query.path))?.kind === "file";
  const mayHaveMissed =
    NAMES_NON_ASCII.test(query.pattern) || (hits.length === 0 && (isOneFile || HAS_WILDCARD.test(query.pattern)));
  const suspects = mayHaveMissed
    ? await findFiles(workspace, search, { pattern: LINE_OF_UTF8, inverts: true })
    : plain.hits.filter((hit) => hit.isGarbled).map(({ path }) => path);
  const unknown = [...new Set(suspects)].filter((path) => isOpen(path) && (isUnknownByPath.get(path) ?? true)).sort();

  const counts = new Map([...Map.groupBy(hits, ({ path }) => path)].map(([path, own]) => [path, own.length]));
  const timeLimitMs = (query.timeLimitMs ?? SEARCH_TIME_LIMIT_MS) - (Date.now() - began);
  const counted =
    plain.complete || timeLimitMs <= 0
      ? { hits: [], complete: plain.complete }
      : await workspace.files.search({ ...query, countsOnly: true, limit: MAX_FILES, timeLimitMs }, signal);
  for (const { path, count = 0 } of counted.hits) if (!isUnknownByPath.has(path)) counts.set(path, count);
  const isDecoded = results.every((result) => result.complete);
  return { hits, complete: plain.complete && isDecoded, unknown, counts, isCounted: counted.complete && isDecoded };
}

/** Names the encoding that a search reads a file in, if the call or the config gives one. */
export function chooseEncoding(
  { encodings }: Workspace,
  { query, encoding }: { query: SearchQuery; encoding?: string },
  path: string,
  bytes: Uint8Array,
): string | undefined {
  const isPlain = path !== query.path && isUtf8(bytes) && !bytes.includes(0);
  return (isPlain ? undefined : encoding) ?? encodings.of(path);
}

async function findFiles({ files }: Workspace, search: TextSearch, test: Partial<SearchQuery>): Promise<string[]> {
  const { hits } = await files.search({ ...search.query, ...test, namesOnly: true, limit: MAX_FILES }, search.signal);
  return hits.map(({ path }) => path);
}

async function* decodeInBatches(
  workspace: Workspace,
  search: TextSearch,
  plain: FileHit[],
): AsyncGenerator<DecodedFile[]> {
  const { encoding, isOpen, signal } = search;
  const names = [...workspace.encodings.names, ...(encoding ? [encoding] : [])];
  const test = { pattern: NOT_ASCII, includesBinary: names.some(isWide) };
  const notAscii = names.length > 0 ? await findFiles(workspace, search, test) : [];
  const named = notAscii.filter((path) => encoding ?? workspace.encodings.of(path));
  const unsplit = new Set(plain.flatMap(({ path, line, holdsReturn }) => (line === 1 && holdsReturn ? [path] : [])));
  let batch: DecodedFile[] = [];
  let length = 0;
  for (const path of [...unsplit.union(new Set(named))].filter(isOpen)) {
    signal.throwIfAborted();
    const bytes = await readIfPresent(workspace, path).catch(() => undefined);
    if (!bytes) continue;
    const name = chooseEncoding(workspace, search, path, bytes);
    if (!name && !unsplit.has(path)) continue;
    const text = name ? decodeNamed(bytes, name) : decodeFileText(bytes);
    if (!text) continue;
    batch.push({ path, lines: splitFileLines(text.shown), isUnknown: text.encoding === UNKNOWN_ENCODING });
    length += bytes.length;
    if (length < BATCH_LENGTH) continue;
    yield batch;
    [batch, length] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}

/** Searches the files as one text, and gives each line back to its file. */
async function searchBatch({ files }: Workspace, batch: DecodedFile[], search: TextSearch): Promise<SearchResult> {
  const text = `${batch.flatMap(({ lines }) => lines).join("\n")}\n`;
  const { hits, complete } = await files.search({ ...search.query, text }, search.signal);
  let [index, linesBefore] = [0, 0];
  const placed = hits.map(({ line = 0, text, isOmitted }): FileHit => {
    while (line > linesBefore + (batch[index]?.lines.length ?? line)) linesBefore += batch[index++]?.lines.length ?? 0;
    return { path: batch[index]?.path ?? search.query.path, line: line - linesBefore, text, isOmitted };
  });
  return { hits: placed, complete };
}
