import { SQLiteError } from "bun:sqlite";
import { rmSync, utimesSync } from "node:fs";
import { dirname } from "node:path";
import type { Environment } from "../../../config/dirs.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { plural } from "../../../core/format.ts";
import { sleep } from "../../../core/waiting.ts";
import { StorageProblem } from "../../../store/database.ts";
import { Indexer, type Sources } from "./corpus/indexer.ts";
import { indexFolder, isDamage, type Scores, Store } from "./corpus/store.ts";
import { locateModel } from "./model/location.ts";
import { type Asker, Supply } from "./model/supply.ts";
import { CANDIDATES, fuse, rarityOf } from "./ranking.ts";
import { type Result, resultsAt } from "./results.ts";
import { embeddingSetting } from "./settings.ts";
import type { Answer } from "./sidecar/protocol.ts";
import { DamagedIndex, Sidecar } from "./sidecar/sidecar.ts";
import { sweep } from "./sweep.ts";
import { keywordsOf } from "./words.ts";

/** How long a search waits for new words and then for new vectors. One that finds the building under way hardly does. */
const PATIENCE_MS = { words: 3000, vectors: 1000, whileBuilding: 40 };
const MAX_WORDS = 32;
const UNUSED_INDEX_MS = 30 * 24 * 3600_000;

export interface Surroundings {
  env: Environment;
  commandEnv: Record<string, string>;
}

export interface Found {
  results: Result[];
  ranking: "combined" | "keyword";
  /** Why the answer is less than it could be. */
  notes: string[];
}

/** The tool combines the votes. The benchmark also tries them apart. */
export type Combine = (keywords: Scores, meaning: Answer | undefined) => number[];

const combineAll: Combine = (keywords, meaning) =>
  fuse(keywords, ...(meaning ? [meaning.likeness, meaning.coverage] : []));

/** Words are indexed and ranked in this process, so they need no sidecar. */
export class Searcher {
  /** Why the last search had only keywords. */
  problem: string | undefined;
  readonly #sources: Sources;
  readonly #env: Record<string, string>;
  readonly #folder: string;
  readonly #supply: Supply;
  #index: { store: Store; indexer: Indexer } | undefined;
  #sidecar: Sidecar | undefined;

  constructor(sources: Sources, { env, commandEnv }: Surroundings) {
    this.#sources = sources;
    this.#env = commandEnv;
    this.#folder = indexFolder(sources.rules);
    this.#supply = new Supply(locateModel(sources), env);
  }

  get sidecarPid(): number | undefined {
    return this.#sidecar?.pid;
  }

  get filesWaiting(): number {
    return this.#index?.indexer.waiting ?? 0;
  }

  async search(query: string, limit: number, asker: Asker, combine: Combine = combineAll): Promise<Found> {
    const words = [...new Set(keywordsOf(this.#sources.mask.text(query)))].slice(0, MAX_WORDS);
    if (words.length === 0) throw new Problem("The query has no words. Describe the code, or use search for symbols.");
    const attempt = (): Promise<Found> => this.#search(words, limit, asker, combine);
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

  async #search(words: string[], limit: number, asker: Asker, combine: Combine, retries = 2): Promise<Found> {
    const { signal } = asker;
    if (this.#index?.store.isOrphaned) await this.close();
    this.#index ??= this.#open();
    const { store, indexer } = this.#index;
    const wasBuilding = indexer.waiting > 0;
    const sidecar = await this.#sidecarFor(asker).catch(asProblem);
    await indexer.survey(signal);
    const indexing = indexer.work(() => this.#sidecar?.nudge());
    await waitFor(indexing, wasBuilding ? PATIENCE_MS.whileBuilding : PATIENCE_MS.words, signal);

    const chunks = store.chunkCount();
    const keywords = store.match(words, CANDIDATES);
    let meaning: Answer | Problem;
    if (sidecar instanceof Problem) meaning = sidecar;
    else {
      const rarities = new Map(words.map((word) => [word, rarityOf(store.chunksWith(word), chunks)]));
      const patienceMs = wasBuilding ? PATIENCE_MS.whileBuilding : PATIENCE_MS.vectors;
      const question = { words: rarities, candidates: [...keywords.keys()], limit: CANDIDATES, patienceMs };
      meaning = await sidecar.ask(question, signal).catch(asProblem);
    }
    const answer = meaning instanceof Problem ? undefined : meaning;
    this.problem = meaning instanceof Problem ? meaning.message : undefined;

    const spots = combine(keywords, answer).flatMap((id) => store.spotOf(id) ?? []);
    const shown = spots.filter(({ path }) => indexer.visible.has(path));
    const { results, stale } = resultsAt(shown, limit, words, this.#sources);
    // It changed just now, or holds a secret that was not known when it was indexed.
    for (const path of stale) store.doubt(path);
    if (stale.size > 0 && indexer.waiting === 0 && retries > 0)
      return this.#search(words, limit, asker, combine, retries - 1);
    return {
      results,
      ranking: answer ? "combined" : "keyword",
      notes: this.#notes(indexer, answer ? chunks - answer.embedded : 0),
    };
  }

  #open(): { store: Store; indexer: Indexer } {
    const store = new Store(this.#folder);
    if (store.chunkCount() > embeddingSetting.read(this.#sources.config).max_chunks) store.clear();
    utimesSync(this.#folder, new Date(), new Date());
    sweep(dirname(this.#folder), UNUSED_INDEX_MS);
    return { store, indexer: new Indexer(store, this.#sources) };
  }

  async #sidecarFor(asker: Asker): Promise<Sidecar> {
    if (!embeddingSetting.read(this.#sources.config).enabled) throw new Problem("options.embedding.enabled is false.");
    const files = await this.#supply.files(asker);
    if (!this.#sidecar?.pid) this.#sidecar = new Sidecar({ folder: this.#folder, files, env: this.#env });
    return this.#sidecar;
  }

  #notes({ waiting, isFull, sawAll }: Indexer, unembedded: number): string[] {
    const { config, rules } = this.#sources;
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

/** The work goes on afterwards. If it fails then, the next search takes it up again and meets the same failure. */
async function waitFor(work: Promise<void>, patienceMs: number, signal: AbortSignal): Promise<void> {
  const done = new AbortController();
  try {
    await Promise.race([work, sleep(patienceMs, AbortSignal.any([signal, done.signal]))]);
  } finally {
    done.abort();
  }
}
