// This is the sidecar process, which embeds chunks and scores them for a query. It reads only the index and the model,
// never the project.
import type { Database } from "bun:sqlite";
import { join } from "node:path";
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { dot } from "../../../../core/embedder.ts";
import { getErrorMessage } from "../../../../core/errors.ts";
import { openDatabase } from "../../../../store/database.ts";
import { type ChunkScores, ChunkStore, isDamage } from "../corpus/store.ts";
import { type EmbeddingModel, loadModel, type TokenWeights } from "../model/model.ts";
import type { SidecarReply, SidecarRequest, VectorQuery, VectorScores } from "./client.ts";

/** A match in a chunk's path or name adds this much to a match anywhere in it. */
const TITLE_BONUS = 0.5;

/** Vectors are stored by the hash of a chunk's words, so the unchanged parts of an edited file keep theirs. */
const SCHEMA = "CREATE TABLE vectors (hash INTEGER PRIMARY KEY, vector BLOB NOT NULL)";
const BATCH = 250;
/** A vector's numbers are stored as bytes, which span this many times their usual size. */
const SPREAD = 6;

interface Parts {
  model: EmbeddingModel;
  store: ChunkStore;
  vectors: VectorIndex;
}

/** A block has the ids and vectors of up to a batch of chunks. A removed chunk's id is 0. */
interface Block {
  ids: number[];
  vectors: Int8Array;
}

export function serveVectors([folder = "", tokenizer = "", weights = ""]: string[]): void {
  if (!process.send) return;
  Bun.unsafe.setJITPolicy(1);
  // The channel closes however the parent ends.
  process.on("disconnect", () => process.exit(0));
  // Ctrl+C at the terminal is meant for the parent.
  process.on("SIGINT", () => {});
  const reply = (message: SidecarReply): void => void process.send?.(message);
  const reportError = (error: unknown): void => reply({ problem: getErrorMessage(error), isDamage: isDamage(error) });

  const opening = loadModel({ tokenizer, weights }).then((model): Parts => {
    const store = new ChunkStore(folder);
    return { model, store, vectors: new VectorIndex(folder, store, model) };
  });
  let isCatchingUp = false;

  async function catchUp(): Promise<void> {
    const { vectors } = await opening;
    if (isCatchingUp) return;
    isCatchingUp = true;
    while (vectors.advance()) await yieldToEventLoop();
    isCatchingUp = false;
  }

  async function handle(request: SidecarRequest): Promise<void> {
    if (request.type === "ask") reply({ id: request.id, answer: answerQuery(request.query, await opening) });
    await catchUp();
  }

  process.on("message", (request: SidecarRequest) => handle(request).catch(reportError));
  catchUp().catch(reportError);
}

function answerQuery(
  { words, candidates, limit, waitMs }: VectorQuery,
  { model, store, vectors }: Parts,
): VectorScores {
  const deadline = performance.now() + waitMs;
  while (performance.now() < deadline && vectors.advance());
  vectors.forgetRemoved();

  const byRarity: TokenWeights = new Map(
    [...words].flatMap(([word, rarity]) => model.tokenize(word).map((token) => [token, rarity])),
  );
  // The length of a token's own vector already says much of how telling it is.
  const softened: TokenWeights = new Map([...byRarity].map(([token, rarity]) => [token, Math.sqrt(rarity)]));
  const likeness = vectors.findNearest(model.toVector(softened), limit, new Set(candidates));
  const coverage = scoreCoverage(byRarity, new Set([...likeness.keys(), ...candidates]), store, model);
  return { likeness, coverage, embedded: vectors.count };
}

/**
 * Matches each token of the query with the closest one in each chunk. One vector for a whole chunk blurs its words,
 * and keywords miss synonyms: this does neither, but is only affordable for a few chunks.
 */
function scoreCoverage(
  query: TokenWeights,
  ids: Iterable<number>,
  store: ChunkStore,
  model: EmbeddingModel,
): ChunkScores {
  const unit = (token: number): Float32Array => model.toVector(new Map([[token, 1]]));
  const wanted = [...query.keys()].map(unit);
  const weights = [...query.values()];
  const likenesses = new Map<number, number[]>();

  function closest(words: string[]): number[] {
    const best = weights.map(() => 0);
    for (const word of new Set(words)) {
      for (const token of model.tokenize(word)) {
        let row = likenesses.get(token);
        if (!row) {
          const vector = unit(token);
          row = wanted.map((each) => dot(each, vector));
          likenesses.set(token, row);
        }
        for (let at = 0; at < row.length; at++) best[at] = Math.max(best[at] as number, row[at] as number);
      }
    }
    return best;
  }

  const weigh = (best: number[]): number => best.reduce((sum, each, at) => sum + each * (weights[at] ?? 0), 0);
  const scores: ChunkScores = new Map();
  for (const id of ids) {
    const { title = [], body = [] } = store.readWords(id) ?? {};
    scores.set(id, weigh(closest([...title, ...body])) + TITLE_BONUS * weigh(closest(title)));
  }
  return scores;
}

/** Holds a vector for each chunk of the store. They are kept on disk and searched in memory. */
class VectorIndex {
  count = 0;
  readonly #store: ChunkStore;
  readonly #model: EmbeddingModel;
  readonly #database: Database;
  readonly #scale: number;
  #blocks: Block[] = [];
  #lastId = 0;

  constructor(folder: string, store: ChunkStore, model: EmbeddingModel) {
    this.#store = store;
    this.#model = model;
    this.#scale = 127 * Math.max(1, Math.sqrt(model.width) / SPREAD);
    this.#database = openDatabase(join(folder, `vectors-${model.id}.db`), [SCHEMA]);
    this.#dropUnused();
  }

  /** Takes in a batch of new chunks. Returns false if there were none. */
  advance(): boolean {
    const chunks = this.#store.listChunksAfter(this.#lastId, BATCH);
    if (chunks.length === 0) return false;
    const { width } = this.#model;
    const find = this.#database.query<{ vector: Uint8Array }, [number]>("SELECT vector FROM vectors WHERE hash = ?");
    const block = { ids: chunks.map(({ id }) => id), vectors: new Int8Array(chunks.length * width) };
    const made = new Map<number, Int8Array>();
    for (const [slot, { id, hash }] of chunks.entries()) {
      const stored = find.get(hash)?.vector;
      const vector = stored ?? this.#embed(id);
      if (vector) block.vectors.set(vector, slot * width);
      if (vector instanceof Int8Array) made.set(hash, vector);
      this.#lastId = id;
    }
    const add = this.#database.query("INSERT OR IGNORE INTO vectors VALUES (?, ?)");
    const keep = this.#database.transaction(() => {
      for (const [hash, vector] of made) add.run(hash, vector);
    });
    if (made.size > 0) keep.immediate();
    this.#blocks.push(block);
    this.count += chunks.length;
    return true;
  }

  /** Lets go of the chunks that have left the store. */
  forgetRemoved(): void {
    if (this.#store.chunkCountUpTo(this.#lastId) === this.count) return;
    const live = this.#store.column("id");
    for (const block of this.#blocks) block.ids = block.ids.map((id) => (live.has(id) ? id : 0));
    this.#blocks = this.#blocks.filter(({ ids }) => ids.some(Boolean));
    this.count = this.#blocks.reduce((sum, { ids }) => sum + ids.filter(Boolean).length, 0);
  }

  /** Scores the nearest chunks, and those in `also` wherever they rank. */
  findNearest(query: Float32Array, limit: number, also: Set<number>): ChunkScores {
    const scores: ChunkScores = new Map();
    let best: [id: number, score: number][] = [];
    let bar = 0;
    const prune = (): void => {
      best = best.sort((a, b) => b[1] - a[1]).slice(0, limit);
      bar = best[limit - 1]?.[1] ?? 0;
    };
    for (const { ids, vectors } of this.#blocks) {
      for (let slot = 0; slot < ids.length; slot++) {
        const id = ids[slot] as number;
        const score = id && dotAt(query, vectors, slot * query.length) / this.#scale;
        if (also.has(id)) scores.set(id, score);
        if (score > bar && best.push([id, score]) > 2 * limit) prune();
      }
    }
    prune();
    return new Map([...scores, ...best]);
  }

  #embed(id: number): Int8Array | undefined {
    const words = this.#store.readWords(id);
    if (!words) return undefined;
    const exact = this.#model.toVector(this.#model.weighTokens([...words.title, ...words.body]));
    const vector = new Int8Array(exact.length);
    for (let at = 0; at < exact.length; at++) {
      vector[at] = Math.max(-127, Math.min(127, Math.round((exact[at] as number) * this.#scale)));
    }
    return vector;
  }

  #dropUnused(): void {
    const [[stored]] = this.#database.query("SELECT count(*) FROM vectors").values() as [[number]];
    if (stored <= 2 * this.#store.chunkCount()) return;
    const used = JSON.stringify([...this.#store.column("hash")]);
    this.#database.run("DELETE FROM vectors WHERE hash NOT IN (SELECT value FROM json_each(?))", [used]);
  }
}

function dotAt(query: Float32Array, vectors: Int8Array, offset: number): number {
  let sum = 0;
  for (let at = 0; at < query.length; at++) sum += (query[at] as number) * (vectors[offset + at] as number);
  return sum;
}
