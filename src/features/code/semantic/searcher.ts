// Answers a semantic search. It updates the index, ranks chunks by keywords and by vectors, and cuts excerpts.
import { SQLiteError } from "bun:sqlite";
import { rmSync, utimesSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Environment } from "../../../config/dirs.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { plural, shorten } from "../../../core/format.ts";
import { memoizeByKey } from "../../../core/memo.ts";
import { sleep } from "../../../core/waiting.ts";
import { StorageProblem } from "../../../store/database.ts";
import { type IndexContext, Indexer, readSource } from "./corpus/indexer.ts";
import { type ChunkLocation, type ChunkScores, ChunkStore, getIndexFolder, isDamage } from "./corpus/store.ts";
import { locateModel, ModelFetcher, removeOlderThan, type SearchCall } from "./model/location.ts";
import { embeddingSetting } from "./settings.ts";
import { DamagedIndex, Sidecar, type VectorScores } from "./sidecar/client.ts";
import { extractKeywords, splitWords } from "./words.ts";

/** A search waits this long for new words and then for new vectors, but hardly at all if building is already under way. */
const WAIT_MS = { words: 3000, vectors: 1000, whileBuilding: 40 };
const MAX_WORDS = 32;
const UNUSED_INDEX_MS = 30 * 24 * 3600_000;
/** Keywords and vectors each put this many chunks forward. */
const CANDIDATES = 100;
/** A word that is rarer than this counts for no more. */
const MAX_RARITY = 5;
const EXCERPT_LINES = 8;
const MAX_LINE_LENGTH = 160;

export interface SearchOutcome {
  results: SemanticMatch[];
  ranking: "combined" | "keyword";
  /** The notes say why the answer is less than it could be. */
  notes: string[];
}

/** The tool combines the votes. The benchmark also tries them apart. */
export type Combine = (keywords: ChunkScores, meaning: VectorScores | undefined) => number[];

interface SemanticMatch {
  path: string;
  start: number;
  end: number;
  /** These are the chunk's most relevant lines. */
  excerpt: { line: number; text: string }[];
}

/** Words are indexed and ranked in this process, so they need no sidecar. */
export class Searcher {
  /** This says why the last search had only keywords. */
  problem: string | undefined;
  readonly #context: IndexContext;
  readonly #env: Record<string, string>;
  readonly #folder: string;
  readonly #fetcher: ModelFetcher;
  #index: { store: ChunkStore; indexer: Indexer } | undefined;
  #sidecar: Sidecar | undefined;

  constructor(context: IndexContext, { env, commandEnv }: { env: Environment; commandEnv: Record<string, string> }) {
    this.#context = context;
    this.#env = commandEnv;
    this.#folder = getIndexFolder(context.rules);
    this.#fetcher = new ModelFetcher(locateModel(context), env);
  }

  get sidecarPid(): number | undefined {
    return this.#sidecar?.pid;
  }

  get filesWaiting(): number {
    return this.#index?.indexer.waiting ?? 0;
  }

  async search(query: string, limit: number, call: SearchCall, combine: Combine = combineAll): Promise<SearchOutcome> {
    const words = [...new Set(extractKeywords(this.#context.mask.text(query)))].slice(0, MAX_WORDS);
    if (words.length === 0) throw new Problem("The query has no words. Describe the code, or use search for symbols.");
    const attempt = (): Promise<SearchOutcome> => this.#search(words, limit, call, combine);
    return attempt()
      .catch(async (error: unknown) => {
        if (!isDamage(error) && !(error instanceof DamagedIndex)) throw error;
        await this.close();
        rmSync(this.#folder, { recursive: true, force: true });
        return attempt();
      })
      .catch((error: unknown) => {
        if (!(error instanceof SQLiteError || error instanceof StorageProblem)) throw error;
        const cause = error instanceof SQLiteError ? ` (${getErrorMessage(error)})` : "";
        throw new Problem(
          `The index in ${this.#folder} cannot be used${cause}. Check that folder's permissions and the free space. ` +
            "The search tool needs no index.",
        );
      });
  }

  async close(): Promise<void> {
    const [index, sidecar] = [this.#index, this.#sidecar];
    this.#index = this.#sidecar = undefined;
    index?.indexer.stop();
    index?.store.close();
    await sidecar?.close();
  }

  async #search(
    words: string[],
    limit: number,
    call: SearchCall,
    combine: Combine,
    retries = 2,
  ): Promise<SearchOutcome> {
    const { signal } = call;
    if (this.#index?.store.isOrphaned) await this.close();
    this.#index ??= this.#open();
    const { store, indexer } = this.#index;
    const wasBuilding = indexer.waiting > 0;
    const sidecar = await this.#ensureSidecar(call).catch(asProblem);
    await indexer.scan(signal);
    const indexing = indexer.work(() => this.#sidecar?.notifyNewChunks());
    await waitFor(indexing, wasBuilding ? WAIT_MS.whileBuilding : WAIT_MS.words, signal);

    const chunks = store.chunkCount();
    const keywords = store.match(words, CANDIDATES);
    let meaning: VectorScores | Problem;
    if (sidecar instanceof Problem) meaning = sidecar;
    else {
      const rarities = new Map(words.map((word) => [word, computeRarity(store.countChunksWith(word), chunks)]));
      const waitMs = wasBuilding ? WAIT_MS.whileBuilding : WAIT_MS.vectors;
      const query = { words: rarities, candidates: [...keywords.keys()], limit: CANDIDATES, waitMs };
      meaning = await sidecar.ask(query, signal).catch(asProblem);
    }
    const answer = meaning instanceof Problem ? undefined : meaning;
    this.problem = meaning instanceof Problem ? meaning.message : undefined;

    const locations = combine(keywords, answer).flatMap((id) => store.locateChunk(id) ?? []);
    const shown = locations.filter(({ path }) => indexer.visible.has(path));
    const { results, stale } = readResults(shown, limit, words, this.#context);
    // A stale file changed just now, or holds a secret that was not known when it was indexed.
    for (const path of stale) store.invalidate(path);
    if (stale.size > 0 && indexer.waiting === 0 && retries > 0)
      return this.#search(words, limit, call, combine, retries - 1);
    return {
      results,
      ranking: answer ? "combined" : "keyword",
      notes: this.#listNotes(indexer, answer ? chunks - answer.embedded : 0),
    };
  }

  #open(): { store: ChunkStore; indexer: Indexer } {
    const store = new ChunkStore(this.#folder);
    if (store.chunkCount() > embeddingSetting.read(this.#context.config).max_chunks) store.clear();
    utimesSync(this.#folder, new Date(), new Date());
    removeOlderThan(dirname(this.#folder), UNUSED_INDEX_MS);
    return { store, indexer: new Indexer(store, this.#context) };
  }

  async #ensureSidecar(call: SearchCall): Promise<Sidecar> {
    if (!embeddingSetting.read(this.#context.config).enabled) throw new Problem("options.embedding.enabled is false.");
    const files = await this.#fetcher.obtainFiles(call);
    if (!this.#sidecar?.pid) this.#sidecar = new Sidecar({ folder: this.#folder, files, env: this.#env });
    return this.#sidecar;
  }

  #listNotes({ waiting, isFull, sawAll }: Indexer, unembedded: number): string[] {
    const { config, rules } = this.#context;
    const { max_chunks } = embeddingSetting.read(config);
    return [
      this.problem && `Ranked by keywords only. ${this.problem}`,
      waiting > 0 && `The index is still building, with ${plural(waiting, "file")} to go. Ask again soon.`,
      waiting === 0 && unembedded > 0 && `Vectors are still building, with ${plural(unembedded, "chunk")} to go.`,
      isFull && `Some files are not indexed: options.embedding.max_chunks (${max_chunks}) is reached.`,
      !sawAll && "Some files are not indexed: the workspace has too many to list. Add some to an .ignore file.",
      rules.facts().staged && "These are the files on disk, without staged edits.",
    ].filter((note) => typeof note === "string");
  }
}

function asProblem(error: unknown): Problem {
  if (error instanceof Problem) return error;
  throw error;
}

/** Waits a bounded time, and lets the work go on. If it fails later, the next search meets the same failure. */
async function waitFor(work: Promise<void>, waitMs: number, signal: AbortSignal): Promise<void> {
  const done = new AbortController();
  try {
    await Promise.race([work, sleep(waitMs, AbortSignal.any([signal, done.signal]))]);
  } finally {
    done.abort();
  }
}

function combineAll(keywords: ChunkScores, meaning: VectorScores | undefined): number[] {
  return fuseRankings(keywords, ...(meaning ? [meaning.likeness, meaning.coverage] : []));
}

function computeRarity(chunksWithWord: number, chunks: number): number {
  return Math.min(MAX_RARITY, Math.log((chunks + 1) / (chunksWithWord + 0.5)));
}

/** Ranks chunk ids, best first. Each way of scoring has one vote: 1 for its best chunk, down to 0 for its last candidate. */
export function fuseRankings(...votes: ChunkScores[]): number[] {
  const totals: ChunkScores = new Map();
  for (const scores of votes) {
    const sorted = [...scores.values()].sort((a, b) => b - a);
    const [top = 0, floor = 0] = [sorted[0], sorted[CANDIDATES - 1]];
    for (const [id, score] of scores) {
      totals.set(id, (totals.get(id) ?? 0) + (top > floor ? Math.max(0, score - floor) / (top - floor) : 0));
    }
  }
  return [...totals].sort((a, b) => b[1] - a[1]).map(([id]) => id);
}

/** Reads the first chunks whose files are still as they were indexed, and names the files that are not. */
function readResults(
  locations: ChunkLocation[],
  limit: number,
  words: string[],
  { rules, mask, ownFiles }: IndexContext,
): { results: SemanticMatch[]; stale: Set<string> } {
  const stale = new Set<string>();
  const read = memoizeByKey((file) => readSource(file, mask, ownFiles.encodings.of(file)));
  const results: SemanticMatch[] = [];
  for (const { path, start, end, hash } of locations) {
    if (results.length === limit) break;
    const file = join(rules.root, path);
    const source = read(file);
    if (source.hash !== hash) {
      stale.add(path);
      continue;
    }
    // A long line is several chunks.
    const shown = ownFiles.show(file);
    if (results.some((result) => result.path === shown && result.start === start)) continue;
    const lines = source.text.split(/\r?\n/, end).slice(start - 1);
    results.push({ path: shown, start, end, excerpt: chooseExcerpt(lines, start, words) });
  }
  return { results, stale };
}

/** Chooses the first line, those that hold most of the query's words, and then the earliest. */
function chooseExcerpt(lines: string[], start: number, words: string[]): SemanticMatch["excerpt"] {
  const weighed = lines.flatMap((text, index) => {
    const own = new Set(splitWords(text));
    const weight = index === 0 ? Number.POSITIVE_INFINITY : words.filter((word) => own.has(word)).length;
    return own.size > 0 ? [{ line: start + index, text, weight }] : [];
  });
  return weighed
    .sort((a, b) => b.weight - a.weight)
    .slice(0, EXCERPT_LINES)
    .sort((a, b) => a.line - b.line)
    .map(({ line, text }) => ({ line, text: shorten(cutToMatch(text.trimEnd(), words), MAX_LINE_LENGTH) }));
}

/** Cuts a long line so that it begins just before the stretch that holds most of the query's words. */
function cutToMatch(line: string, words: string[]): string {
  let best = { start: 0, weight: 0 };
  for (let start = 0; start < line.length; start += MAX_LINE_LENGTH / 2) {
    const weight = new Set(splitWords(line.slice(start, start + MAX_LINE_LENGTH))).intersection(new Set(words)).size;
    if (weight > best.weight) best = { start, weight };
  }
  return best.start === 0 ? line : `…${line.slice(best.start).toWellFormed()}`;
}
