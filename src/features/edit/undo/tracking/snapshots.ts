import { existsSync } from "node:fs";
import { join } from "node:path";
import { getErrorMessage, Problem } from "../../../../core/errors.ts";
import { sha256 } from "../../../../core/hash.ts";
import { StorageProblem } from "../../../../store/database.ts";
import type { Log } from "../../../../store/log.ts";
import { Baseline, type BaselineParts, type Observer } from "../baseline/baseline.ts";
import { noDifferences } from "../baseline/differences.ts";
import { BaselineStore } from "../baseline/store.ts";
import { openWatches } from "./watches.ts";

/** So many processes can work in one workspace at once. */
const MAX_STORES = 256;

export interface SnapshotParts extends BaselineParts {
  /** Where the stores are kept. */
  snapshotFolder: string;
  /** Scan at each step, and do not rely on the system's events. */
  alwaysScans: boolean;
}

/** The baseline of one workspace, which is opened on first need in a store that no other process has. */
export class Snapshots {
  baseline: Baseline | undefined;
  readonly #parts: SnapshotParts;
  readonly #names: () => Iterable<string>;
  readonly #closing = new AbortController();

  /** `names` gives the stores to try, in order. */
  constructor(parts: SnapshotParts, names: () => Iterable<string>) {
    this.#parts = parts;
    this.#names = names;
  }

  /** Catches up with the tree while nothing is watched. A store that is damaged is begun anew. */
  async catchUp(mayRebuild: boolean = true): Promise<void> {
    try {
      this.baseline ??= await this.#open();
      await this.baseline.refresh(this.#closing.signal);
    } catch (error) {
      this.#discard();
      this.#closing.signal.throwIfAborted();
      if (mayRebuild) return this.catchUp(false);
      throw new Problem(`change contract snapshot write failed: ${getErrorMessage(error)}`);
    }
  }

  /** Tells the observer what has changed. The command has run, so a failure can only be reported, as a loss of cover. */
  async compare(observer: Observer): Promise<void> {
    try {
      this.baseline ??= await this.#open();
      await this.baseline.refresh(this.#closing.signal, observer);
    } catch (error) {
      this.#discard();
      if (error instanceof StorageProblem) throw error;
      await observer.record({ ...noDifferences(), unsaved: [{ path: this.#parts.root, how: "changed" }] });
      // The watches that stay open need a baseline to go on from.
      await this.catchUp().catch(() => {});
    }
  }

  /** Ends the work that is under way. */
  abort(): void {
    this.#closing.abort();
  }

  close(): void {
    const { baseline } = this;
    this.baseline = undefined;
    baseline?.close();
  }

  async #open(): Promise<Baseline> {
    const { root, snapshotFolder, alwaysScans } = this.#parts;
    const events = process.platform === "linux" && !alwaysScans ? await import("../baseline/inotify.ts") : undefined;
    this.#closing.signal.throwIfAborted();
    for (const name of this.#names()) {
      const store = BaselineStore.claim(join(snapshotFolder, name));
      if (store) return new Baseline(this.#parts, store, events && new events.Inotify(root));
    }
    throw new Error("every store of snapshots for this workspace is in use");
  }

  #discard(): void {
    if (!this.#closing.signal.aborted) this.baseline?.erase();
    this.close();
  }
}

/** A workspace's stores, without those of open watches: each of them is in use, or awaits recovery after a crash. */
export function* freeStoreNames(log: Log, root: string): Generator<string> {
  const watches = log.unfinished(root).flatMap((session) => [...session.fold(openWatches).values()]);
  const taken = new Set(watches.map(({ store }) => store));
  for (let number = 0; number < MAX_STORES; number++) {
    const name = `${sha256(`${root}\0${number}`).slice(0, 16)}.db`;
    if (!taken.has(name)) yield name;
  }
}

/** Erases those of the free stores that no live process holds. */
export function eraseIdleStores(log: Log, snapshotFolder: string, root: string): void {
  const files = freeStoreNames(log, root).map((name) => join(snapshotFolder, name));
  for (const file of files.filter((each) => existsSync(each))) {
    let store: BaselineStore | undefined;
    try {
      store = BaselineStore.claim(file);
      if (!store) continue;
    } catch {
      // One that cannot be opened is of use to nobody.
    }
    // Windows erases no file that is open.
    store?.close();
    BaselineStore.erase(file);
  }
}
