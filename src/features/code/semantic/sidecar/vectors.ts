import type { Database } from "bun:sqlite";
import { join } from "node:path";
import { openDatabase } from "../../../../store/database.ts";
import type { Scores, Store } from "../corpus/store.ts";
import type { Model } from "../model/model.ts";

/** By the hash of a chunk's words, so the unchanged parts of an edited file keep theirs. */
const SCHEMA = "CREATE TABLE vectors (hash INTEGER PRIMARY KEY, vector BLOB NOT NULL)";
const BATCH = 250;
/** A vector's numbers are stored as bytes, which span this many times their usual size. */
const SPREAD = 6;

/** The ids and vectors of up to a batch of chunks. A removed chunk's id is 0. */
interface Block {
  ids: number[];
  vectors: Int8Array;
}

/** A vector for each chunk of the store, kept on disk and searched in memory. */
export class Vectors {
  count = 0;
  readonly #store: Store;
  readonly #model: Model;
  readonly #database: Database;
  readonly #scale: number;
  #blocks: Block[] = [];
  #lastId = 0;

  constructor(folder: string, store: Store, model: Model) {
    this.#store = store;
    this.#model = model;
    this.#scale = 127 * Math.max(1, Math.sqrt(model.width) / SPREAD);
    this.#database = openDatabase(join(folder, `vectors-${model.id}.db`), [SCHEMA]);
    this.#dropUnused();
  }

  /** Takes in a batch of new chunks. False if there were none. */
  advance(): boolean {
    const chunks = this.#store.chunksAfter(this.#lastId, BATCH);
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

  /** The nearest chunks, and those in `also` wherever they rank. */
  nearest(query: Float32Array, limit: number, also: Set<number>): Scores {
    const scores: Scores = new Map();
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
    const words = this.#store.wordsOf(id);
    if (!words) return undefined;
    const exact = this.#model.vectorOf(this.#model.bagOf([...words.title, ...words.body]));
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
