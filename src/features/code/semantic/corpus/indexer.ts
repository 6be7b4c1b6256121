import { join } from "node:path";
import { setImmediate as breathe } from "node:timers/promises";
import type { AgentRuntime } from "../../../../agent/index.ts";
import { isConcealed } from "../../../../policy/paths.ts";
import { embeddingSetting } from "../settings.ts";
import { chunksOf } from "./chunks.ts";
import { readSource, statsOf } from "./reading.ts";
import type { Store } from "./store.ts";

/** How long one transaction keeps the event loop, and other processes, waiting. */
const SLICE_MS = 40;
/** A file this young could change again without its times changing, so its stamp proves nothing. */
const SETTLING_MS = 2000;
const LITTLE_ROOM = 100;
const MAX_FILES = 200_000;

export type Sources = Pick<AgentRuntime, "config" | "rules" | "mask" | "ownFiles">;

interface Job {
  path: string;
  /** Without one, the file leaves the index. */
  stamp?: string;
  changedAt: number;
  isKnown: boolean;
}

/** Keeps the store in step with the disk, in slices, so that a search can answer in between. */
export class Indexer {
  /** The files that may be shown, as of the last survey. */
  visible: ReadonlySet<string> = new Set();
  /** False if the workspace holds more files than can be listed. */
  sawAll = true;
  /** Some file did not fit under `max_chunks`. */
  isFull = false;
  readonly #store: Store;
  readonly #sources: Sources;
  /** The last is done first. */
  #jobs: Job[] = [];
  #working: Promise<void> | undefined;

  constructor(store: Store, sources: Sources) {
    this.#store = store;
    this.#sources = sources;
  }

  get waiting(): number {
    return this.#jobs.length;
  }

  /** Finds what has changed. The latest changes are indexed first, since those are what the user is working on. */
  async survey(signal: AbortSignal): Promise<void> {
    const { rules, mask, ownFiles } = this.#sources;
    const { hits, complete } = await ownFiles.files.search({ path: rules.root, limit: MAX_FILES }, signal);
    const known = this.#store.stamps();
    const visible = new Set<string>();
    const jobs: Job[] = [];
    for (const hit of hits) {
      const path = hit.path.slice(rules.root.length).replace(/^[\\/]/, "");
      const stats = isConcealed(hit, rules) || mask.text(path) !== path ? undefined : statsOf(hit.path);
      if (!stats) continue;
      visible.add(path);
      const { size, mtimeMs, ctimeMs, ino } = stats;
      const traits = [size, mtimeMs, ctimeMs, ino, ownFiles.encodings.of(hit.path)].join(" ").trim();
      const stamp = Math.abs(Date.now() - ctimeMs) < SETTLING_MS ? "" : traits;
      if (!stamp || known.get(path) !== stamp) jobs.push({ path, stamp, changedAt: ctimeMs, isKnown: known.has(path) });
    }
    const gone = [...known.keys()].filter((path) => !visible.has(path));
    const concealed = gone.filter((path) => isConcealed({ path: join(rules.root, path) }, rules));
    if (concealed.length > 0) this.#store.erase(concealed);
    jobs.sort((a, b) => a.changedAt - b.changedAt);
    this.#jobs = [...jobs, ...gone.map((path) => ({ path, changedAt: 0, isKnown: true }))];
    this.visible = visible;
    this.sawAll = complete;
    this.isFull = false;
  }

  /** Ends when nothing waits. */
  work(afterSlice: () => void): Promise<void> {
    this.#working ??= this.#drain(afterSlice).finally(() => {
      this.#working = undefined;
    });
    return this.#working;
  }

  stop(): void {
    this.#jobs = [];
  }

  async #drain(afterSlice: () => void): Promise<void> {
    while (this.#jobs.length > 0) {
      this.#store.atomically(() => this.#slice());
      afterSlice();
      await breathe();
    }
  }

  #slice(): void {
    const { rules, mask, config, ownFiles } = this.#sources;
    const store = this.#store;
    const deadline = performance.now() + SLICE_MS;
    let room = embeddingSetting.read(config).max_chunks - store.chunkCount();
    for (let job = this.#jobs.pop(); job; job = performance.now() < deadline ? this.#jobs.pop() : undefined) {
      const { path, stamp } = job;
      if (stamp === undefined) {
        room += store.remove(path);
        continue;
      }
      const file = join(rules.root, path);
      const { text, hash } = readSource(file, mask, ownFiles.encodings.of(file));
      if (store.confirm({ path, stamp, hash })) continue;
      room += store.remove(path);
      const chunks = chunksOf(path, text);
      if (chunks.length <= room) {
        store.add({ path, stamp, hash }, chunks);
        room -= chunks.length;
      } else {
        this.isFull = true;
        // What is indexed is still kept up to date. A single huge file must not keep all others out, though.
        if (room < LITTLE_ROOM) this.#jobs = this.#jobs.filter((each) => each.isKnown);
      }
    }
  }
}
