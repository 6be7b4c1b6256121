// Keeps the index in step with the disk, and secrets out of it. It works in slices, so that a search can answer in
// between.
import { lstatSync, readFileSync, type Stats } from "node:fs";
import { join } from "node:path";
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import type { AgentRuntime } from "../../../../agent/index.ts";
import type { Mask } from "../../../../core/mask.ts";
import { isConcealed } from "../../../../policy/paths.ts";
import { findSecrets, getSettingsKind } from "../../../../policy/secret-scan.ts";
import { decodeForDisplay } from "../../../../workspace/text.ts";
import { embeddingSetting } from "../settings.ts";
import { splitIntoChunks } from "./chunks.ts";
import type { ChunkStore } from "./store.ts";

/** One transaction keeps the event loop, and other processes, waiting this long. */
const SLICE_MS = 40;
/** A file this young could change again without its times changing, so its stamp proves nothing. */
const SETTLING_MS = 2000;
const LITTLE_ROOM = 100;
const MAX_FILES = 200_000;

const MAX_FILE_BYTES = 1024 * 1024;
/** With lines this long on average, a file is minified or is data, unless its lines are paragraphs. */
const MAX_MEAN_LINE_LENGTH = 1000;
const PROSE = /\.(md|mdx|markdown|txt|rst|adoc|tex)$/i;
const GENERATED = /(\.lock|[.-]lock\.(json|ya?ml)|go\.sum|\.min\.(js|css)|\.(js|css)\.map|\.svg)$/i;

export type IndexContext = Pick<AgentRuntime, "config" | "rules" | "mask" | "ownFiles">;

interface Job {
  path: string;
  /** Without a stamp, the file leaves the index. */
  stamp?: string;
  changedAt: number;
  isKnown: boolean;
}

export class Indexer {
  /** These files may be shown, as of the last scan. */
  visible: ReadonlySet<string> = new Set();
  /** This is false if the workspace holds more files than can be listed. */
  sawAll = true;
  /** Some file did not fit under `max_chunks`. */
  isFull = false;
  readonly #store: ChunkStore;
  readonly #context: IndexContext;
  /** The last job is done first. */
  #jobs: Job[] = [];
  #working: Promise<void> | undefined;

  constructor(store: ChunkStore, context: IndexContext) {
    this.#store = store;
    this.#context = context;
  }

  get waiting(): number {
    return this.#jobs.length;
  }

  /** Finds what has changed. The latest changes are indexed first, since those are what the user is working on. */
  async scan(signal: AbortSignal): Promise<void> {
    const { rules, mask, ownFiles } = this.#context;
    const { hits, complete } = await ownFiles.files.search({ path: rules.root, limit: MAX_FILES }, signal);
    const known = this.#store.readStamps();
    const visible = new Set<string>();
    const jobs: Job[] = [];
    for (const hit of hits) {
      const path = hit.path.slice(rules.root.length).replace(/^[\\/]/, "");
      const stats = isConcealed(hit, rules) || mask.text(path) !== path ? undefined : statIndexable(hit.path);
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

  /** Indexes the waiting files, and resolves when none is left. */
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
      await yieldToEventLoop();
    }
  }

  #slice(): void {
    const { rules, mask, config, ownFiles } = this.#context;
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
      const chunks = splitIntoChunks(path, text);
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

/** Returns undefined for a file that is not worth reading, or is gone. */
function statIndexable(path: string): Stats | undefined {
  try {
    const stats = GENERATED.test(path) ? undefined : lstatSync(path);
    return stats?.isFile() && stats.size <= MAX_FILE_BYTES ? stats : undefined;
  } catch {
    return undefined;
  }
}

/** Reads a file's text without secrets, and hashes it. What is not source or prose, or cannot be read, is empty. */
export function readSource(path: string, mask: Mask, encoding: string | undefined): { text: string; hash: string } {
  const whole = readText(path, encoding);
  let text = whole.length / whole.split("\n").length > MAX_MEAN_LINE_LENGTH && !PROSE.test(path) ? "" : whole;
  for (const { name, value } of findSecrets(text, getSettingsKind(path)))
    text = text.replaceAll(value, `[masked:${name}]`);
  // Each line is masked by itself, so that a secret of several lines does not shift those after it.
  if (mask.text(text) !== text) text = text.split("\n").map(mask.text).join("\n");
  return { text, hash: Bun.hash(text).toString(16) };
}

function readText(path: string, encoding: string | undefined): string {
  try {
    return (statIndexable(path) && decodeForDisplay(readFileSync(path), encoding)) ?? "";
  } catch {
    return "";
  }
}
