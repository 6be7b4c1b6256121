// Opens and erases the stores of a workspace's baselines, and recovers the changes of a crashed process from the store
// that it left behind.
import { existsSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { AgentRuntime } from "../../../../agent/index.ts";
import { getErrorMessage, Problem, tryOrUndefined } from "../../../../core/errors.ts";
import type { Session } from "../../../../core/events.ts";
import { sha256 } from "../../../../core/hash.ts";
import { isWithin } from "../../../../core/paths.ts";
import { StorageProblem } from "../../../../store/database.ts";
import type { Log } from "../../../../store/log.ts";
import { SessionBusy } from "../../../../store/session.ts";
import { Baseline, createDifferences, type Observer } from "../baseline/baseline.ts";
import { BaselineStore } from "../baseline/store.ts";
import { OverlapFinder } from "./attribution.ts";
import { sweepWatches } from "./sweep.ts";
import { explainUnwatched, openWatches, type SessionWatch } from "./watches.ts";

/** This many processes can work in one workspace at once. */
const MAX_STORES = 256;

const HEARTBEAT_MS = 250;
/** A command may still have been writing for this long after bmo's last heartbeat. */
const DYING_MS = 1000;

/** Holds the baseline of one workspace, which it opens on first need in a store that no other process has. */
export class BaselineManager {
  baseline: Baseline | undefined;
  readonly #agent: AgentRuntime;
  readonly #stores: string[] | undefined;
  readonly #closing = new AbortController();

  /** `stores` are the names to try, in order. By default they are the workspace's free stores. */
  constructor(agent: AgentRuntime, stores?: string[]) {
    this.#agent = agent;
    this.#stores = stores;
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
      const { root } = this.#agent.workspace;
      await observer.record({ ...createDifferences(), unsaved: [{ path: root, how: "changed" }] });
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
    const { workspace, log, git, dirs, snapshotFolder, options } = this.#agent;
    const { root } = workspace;
    const avoid = [dirs.data, dirs.cache].filter((folder) => !isWithin(folder, root));
    const hasEvents = process.platform === "linux" && options.env.BMO_WATCH !== "scan";
    const events = hasEvents ? await import("../baseline/inotify.ts") : undefined;
    this.#closing.signal.throwIfAborted();
    for (const name of this.#stores ?? listFreeStores(log, root)) {
      const store = BaselineStore.claim(join(snapshotFolder, name));
      if (store) return new Baseline({ root, home: dirs.home, git, avoid }, store, events && new events.Inotify(root));
    }
    throw new Error("every store of snapshots for this workspace is in use");
  }

  #discard(): void {
    if (!this.#closing.signal.aborted) this.baseline?.erase();
    this.close();
  }
}

/** Lists a workspace's stores, without those of open watches, which are in use or await recovery after a crash. */
function* listFreeStores(log: Log, root: string): Generator<string> {
  const watches = log.unfinished(root).flatMap((session) => [...session.fold(openWatches).values()]);
  const taken = new Set(watches.map(({ store }) => store));
  for (let number = 0; number < MAX_STORES; number++) {
    const name = `${sha256(`${root}\0${number}`).slice(0, 16)}.db`;
    if (!taken.has(name)) yield name;
  }
}

/** Erases those of the free stores that no live process holds. */
export function eraseIdleStores({ log, snapshotFolder }: AgentRuntime, root: string): void {
  const files = listFreeStores(log, root).map((name) => join(snapshotFolder, name));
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

/**
 * Records what the commands that a crash cut off had changed, by the store that their process left behind. It closes
 * the watches of the workspace's crashed sessions, and of `held`, whose lease the caller has. Returns how many changes
 * `held` had made.
 */
export async function recoverCrashed(agent: AgentRuntime, heartbeats: Heartbeats, held?: Session): Promise<number> {
  const sessions = held ? [held] : [];
  using leases = new DisposableStack();
  for (const session of agent.log.unfinished(agent.workspace.root)) {
    if (session.isHeld || session.fold(openWatches).size === 0) continue;
    try {
      leases.defer(session.hold());
      sessions.push(session);
    } catch (error) {
      if (!(error instanceof SessionBusy)) throw error;
    }
  }
  const watches = sessions.flatMap((session) =>
    Array.from(session.fold(openWatches).values(), (watch): SessionWatch => {
      return { ...watch, session, unreported: [], diedAt: heartbeats.estimateDeath(session, watch.lastAt) };
    }),
  );
  for (const [store, group] of Map.groupBy(watches, (watch) => watch.store)) await recoverGroup(agent, store, group);
  for (const session of sessions) heartbeats.forget(session);
  const records = watches.flatMap(({ session, unreported }) => (session === held ? unreported : []));
  return records.flatMap(({ changes }) => changes).length;
}

async function recoverGroup(agent: AgentRuntime, store: string | undefined, watches: SessionWatch[]): Promise<void> {
  const { log, workspace, snapshotFolder } = agent;
  const names = store && existsSync(join(snapshotFolder, store)) ? [store] : [];
  const baselines = explainUnwatched(agent) ? undefined : new BaselineManager(agent, names);
  const overlaps = new OverlapFinder(log, workspace.root, Math.min(...watches.map(({ mark = log.mark() }) => mark)));
  try {
    await sweepWatches({ workspace, log, baselines, overlaps, watches, isBeingEdited: () => false });
  } finally {
    baselines?.close();
  }
  for (const { session, callId } of watches) session.append("watch.closed", { callId });
}

/** Keeps a file fresh for each session whose command is running, which tells after a crash how long bmo lived. */
export class Heartbeats {
  readonly #folder: string;
  readonly #timers = new Map<Session, Timer>();

  constructor(folder: string) {
    this.#folder = folder;
  }

  start(session: Session): void {
    this.#timers.getOrInsertComputed(session, () => setInterval(() => this.#beat(session), HEARTBEAT_MS));
  }

  stop(session: Session): void {
    clearInterval(this.#timers.get(session));
    this.#timers.delete(session);
    this.forget(session);
  }

  forget(session: Session): void {
    rmSync(this.#getFile(session), { force: true });
  }

  estimateDeath(session: Session, lastSeenAt: number): number {
    const lastBeat = statSync(this.#getFile(session), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    return Math.max(lastSeenAt, lastBeat) + DYING_MS;
  }

  #beat(session: Session): void {
    // Without a heartbeat, a crash would only leave more of the command's changes uncovered.
    tryOrUndefined(() => {
      mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
      writeFileSync(this.#getFile(session), String(Date.now()));
    });
  }

  #getFile(session: Session): string {
    return join(this.#folder, `${session.id}.alive`);
  }
}
