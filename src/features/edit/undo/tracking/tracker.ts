// Finds what commands, jobs, hooks and checks change. Whenever a watch opens or closes it looks at the files, so each
// difference falls in a stretch of time in which the same watches were open.
import { tmpdir } from "node:os";
import { basename } from "node:path";
import { type Effect, mayWriteAnywhere, type WriteEffect } from "../../../../core/effect.ts";
import type { Session } from "../../../../core/events.ts";
import { collectHashes } from "../../../../core/file-state.ts";
import { capList } from "../../../../core/format.ts";
import { isWithin } from "../../../../core/paths.ts";
import { createQueue, unlessAborted } from "../../../../core/waiting.ts";
import type { Log } from "../../../../store/log.ts";
import { isInCache } from "../../../../workspace/caches.ts";
import { realPath } from "../../../../workspace/real-path.ts";
import type { Workspace } from "../../../../workspace/workspace.ts";
import { type Changed, capsuleOf } from "../capsules.ts";
import { recoverCrashed } from "./crash.ts";
import { Heartbeats } from "./heartbeats.ts";
import { listTarget, saveTarget, withMissingFolders } from "./named.ts";
import { Neighbours } from "./neighbours.ts";
import { releaseUnneeded, SnapshotWriter } from "./record.ts";
import { freeStoreNames, type SnapshotParts, Snapshots } from "./snapshots.ts";
import { sweep } from "./sweep.ts";
import { extendWatch, newWatch, type Opening, openingOf, type SessionWatch, type Target } from "./watches.ts";

const COLLECT_EVERY_MS = 50;
const MAX_BLIND_SPOTS = 12;

export interface TrackerParts extends SnapshotParts {
  workspace: Workspace;
  log: Log;
  /** Why the workspace as a whole is not watched, if it is not. */
  whyUnwatched: string | undefined;
}

/** What is about to run. */
export interface Work {
  session: Session;
  callId: string;
  effects: Effect[];
  /** When the prompt began, in milliseconds since 1970. */
  promptAt: number;
  signal: AbortSignal;
  /** It goes on after its call, so it needs a watch even if it has changed nothing yet. */
  isJob?: boolean;
}

export class Tracker {
  readonly #parts: TrackerParts;
  readonly #snapshots: Snapshots | undefined;
  readonly #heartbeats: Heartbeats;
  readonly #neighbours: Neighbours;
  readonly #temporaryFolder = realPath(tmpdir());
  /** By the call's session and id. */
  readonly #watches = new Map<string, SessionWatch>();
  /** By session, the paths that a file tool is writing. */
  readonly #edits = new Map<Session, Set<string>>();
  /** By session, what its file tools have written in this prompt. That is work, even where it lies in a cache. */
  readonly #written = new WeakMap<Session, Set<string>>();
  /** What the jobs that have ended had changed, until the model is told. */
  readonly #endedJobs = new WeakMap<Session, Changed[]>();
  readonly #inTurn = createQueue();
  #collector: Timer | undefined;
  #hasReleased = false;

  constructor(parts: TrackerParts) {
    const { log, root, snapshotFolder, whyUnwatched } = parts;
    this.#parts = parts;
    this.#heartbeats = new Heartbeats(snapshotFolder);
    this.#neighbours = new Neighbours(log, root);
    this.#snapshots = whyUnwatched ? undefined : new Snapshots(parts, () => freeStoreNames(log, root));
  }

  /** Where a program could change files unseen, in words. */
  get blindSpots(): string[] {
    const { workspace, whyUnwatched } = this.#parts;
    if (whyUnwatched) return [`${workspace.root} (${whyUnwatched}), beyond the files that they name,`];
    const folders = (this.#snapshots?.baseline?.unseenFolders ?? []).map((folder) => `${workspace.show(folder)}/`);
    return capList(folders, MAX_BLIND_SPOTS, (count) => `${count} more folders`);
  }

  /** Looks at the files now: for the open watches if there are any, and otherwise to be ready for the next. */
  look(): Promise<void> {
    return this.#inTurn(() => this.#sweep());
  }

  async lookIfWatching(): Promise<void> {
    if (this.#watches.size > 0) await this.look();
  }

  /** Opens the call's watch, or adds to it. Once this has returned, all that the effects may change has been saved. */
  async open(work: Work): Promise<void> {
    const home = await this.#parts.workspace.home();
    const runsProgram = work.effects.some(mayWriteAnywhere);
    const watch = this.#watches.get(keyOf(work.session, work.callId));
    const targets = work.effects.flatMap((effect) => {
      const known = effect.kind === "write" ? watch?.targets.get(effect.path) : undefined;
      if (effect.kind !== "write" || (known && (known.isWhole || !effect.whole))) return [];
      return this.#isWork(effect, home) ? [{ path: effect.path, isWhole: effect.whole === true }] : [];
    });
    // A path may be named twice, and its folder as a whole besides. The widest comes first, and covers the rest.
    targets.sort((a, b) => Number(b.isWhole) - Number(a.isWhole) || a.path.length - b.path.length);
    if (targets.length === 0 && (!runsProgram || watch?.reach) && (watch || !work.isJob)) return;
    await unlessAborted(
      this.#inTurn(() => this.#open(work, targets, runsProgram)),
      work.signal,
    );
  }

  isWatching(session: Session, callId: string): boolean {
    return this.#watches.has(keyOf(session, callId));
  }

  /** Records what the call has changed so far, and returns what the model has not been told of it. */
  async report(session: Session, callId: string): Promise<Changed[]> {
    const wasEditing = this.#edits.delete(session);
    const watch = this.#watches.get(keyOf(session, callId));
    if (watch || wasEditing) await this.lookIfWatching();
    return watch?.untold.splice(0) ?? [];
  }

  /** The same for all the jobs of a session. */
  async reportJobs(session: Session): Promise<Changed[]> {
    const watches = [...this.#watches.values()].filter((watch) => watch.session === session);
    if (watches.length > 0) await this.look();
    return [
      ...this.#endedJobs.getOrInsert(session, []).splice(0),
      ...watches.flatMap(({ untold }) => untold.splice(0)),
    ];
  }

  /** Call it straight after `report`. */
  close(session: Session, callId: string): void {
    const watch = this.#watches.get(keyOf(session, callId));
    if (!watch) return;
    this.#watches.delete(keyOf(session, callId));
    if (!watch.hasOutlivedPrompt) this.#closeInLog(watch);
    const named = watch.named.values().flatMap((state) => (state?.kind === "file" ? [state.hash] : []));
    this.#release(watch.session, new Set(named));
    if (this.#watches.size === 0) this.#stopCollecting();
  }

  /** Closes a job's watch, and keeps its news for `reportJobs`. */
  async closeJob(session: Session, callId: string): Promise<void> {
    const watch = this.#watches.get(keyOf(session, callId));
    if (!watch) return;
    await this.look();
    if (!watch.hasOutlivedPrompt) this.#endedJobs.getOrInsert(watch.session, []).push(...watch.untold);
    this.close(session, callId);
  }

  /** Before a file tool writes these paths, records what running commands have done, so that it comes first. */
  async beginEdit(session: Session, paths: string[]): Promise<void> {
    await this.lookIfWatching();
    this.#edits.set(session, new Set(paths));
    for (const path of paths) this.#written.getOrInsert(session, new Set()).add(path);
  }

  /** A sub-agent's jobs become those of its `heir`. Without one, the prompt is over, and they have outlived it. */
  async endRun(session: Session, heir: Session | undefined): Promise<void> {
    const isOwn = (watch: SessionWatch): boolean => watch.session === session && !watch.hasOutlivedPrompt;
    if (this.#watches.values().some(isOwn)) await this.look();
    for (const watch of [...this.#watches.values()].filter(isOwn)) {
      Object.assign(watch, heir ? { session: heir } : { hasOutlivedPrompt: true });
      this.#closeInLog({ ...watch, session });
      if (heir) this.#openInLog(watch, openingOf(watch));
    }
    this.#written.delete(session);
    const between = collectHashes(capsuleOf(session)?.destroyed.values() ?? []);
    if (between.size > 0) session.append("capsule.sealed", {});
    this.#release(session, between);
    if (this.#hasReleased) this.#parts.log.shrink();
    this.#hasReleased = false;
  }

  /** The same effects, with each deletion marked that undo could not take back and that the user would miss. */
  async markIrreversible(effects: Effect[], signal: AbortSignal): Promise<Effect[]> {
    const { workspace, root } = this.#parts;
    const home = await workspace.home();
    const isAtStake = (effect: Effect): effect is WriteEffect =>
      effect.kind === "write" &&
      effect.deletes === true &&
      this.#isWork(effect, home) &&
      [root, home].some((folder) => isWithin(folder, effect.path));
    const mark = async (): Promise<Effect[]> => {
      if (effects.some((effect) => isAtStake(effect) && isWithin(root, effect.path))) await this.#sweep();
      const marked: Effect[] = [];
      for (const effect of effects) {
        const irreversible = isAtStake(effect) ? await this.#obstacleTo(effect, signal) : undefined;
        marked.push(irreversible ? { ...(effect as WriteEffect), irreversible } : effect);
      }
      return marked;
    };
    return effects.some(isAtStake) ? unlessAborted(this.#inTurn(mark), signal) : effects;
  }

  /** Closes the watches that a crash left open in a session, and returns how many changes they had made. */
  recover(session: Session): Promise<number> {
    return this.#inTurn(() => recoverCrashed(this.#parts, this.#heartbeats, session));
  }

  /** Gives up the store and the watches on folders, until they are next needed. */
  rest(): Promise<void> {
    return this.#inTurn(async () => void (this.#watches.size === 0 && this.#snapshots?.close()));
  }

  async dispose(): Promise<void> {
    await this.lookIfWatching();
    this.#snapshots?.abort();
    await this.#inTurn(async () => {
      this.#watches.clear();
      this.#stopCollecting();
      this.#snapshots?.close();
    });
  }

  async #open(
    { session, callId, effects, promptAt, signal }: Work,
    given: Target[],
    runsProgram: boolean,
  ): Promise<void> {
    const { workspace, log } = this.#parts;
    const known = this.#watches.get(keyOf(session, callId));
    if (!known) await this.#sweep();
    const baseline = this.#snapshots?.baseline;
    const writer = new SnapshotWriter(known?.session ?? session);
    const home = await workspace.home();
    const moves =
      effects.some((effect) => effect.kind === "exec" && basename(effect.argv[0] ?? "") === "mv") &&
      effects.some((effect) => effect.kind === "write" && effect.whole && !this.#isWork(effect, home));
    const opening: Opening = { callId, named: [], targets: [], reach: runsProgram ? workspace.root : undefined, moves };
    const inCaches = [...(this.#written.get(session) ?? [])].filter(
      (path) => !known && baseline?.coverOf(path) === "cache",
    );
    for (const each of [...given, ...inCaches.map((path) => ({ path, isWhole: false }))]) {
      if (opening.targets?.some((target) => savesAllOf(target, each.path))) continue;
      const cover = baseline?.coverOf(each.path) ?? "unseen";
      const isSavedByName = cover === "unseen" || cover === "unsaved" || inCaches.includes(each.path);
      const target = isSavedByName ? { ...(await withMissingFolders(workspace, each)), isSavedByName } : each;
      opening.targets?.push(target);
      const named = isSavedByName ? await saveTarget(workspace, target, writer.keep, { signal }) : [];
      opening.named.push(...named.filter(({ path }) => !known || !isSavedBy(known, path)));
    }
    writer.flush();
    signal.throwIfAborted();

    if (!known) Object.assign(opening, { store: baseline?.name, clock: baseline?.clock, mark: log.mark(), promptAt });
    const watch = known ?? { ...newWatch(opening, Date.now()), session, untold: [] };
    extendWatch(watch, opening);
    if (!watch.hasOutlivedPrompt) this.#openInLog(watch, opening);
    this.#watches.set(keyOf(session, callId), watch);
    this.#collector ??= setInterval(() => this.#snapshots?.baseline?.collect(), COLLECT_EVERY_MS).unref();
  }

  async #obstacleTo({ path, whole = false }: WriteEffect, signal: AbortSignal): Promise<string | undefined> {
    const { workspace } = this.#parts;
    const baseline = this.#snapshots?.baseline;
    const cover = baseline?.coverOf(path) ?? "unseen";
    if (cover === "cache") return undefined;
    if (cover === "saved") {
      const [lost] = baseline?.lostWith(path, whole) ?? [];
      return lost && `it has no copy of ${workspace.show(lost)}`;
    }
    const listing = await listTarget(workspace, { path, isWhole: whole }, signal);
    return "obstacle" in listing ? listing.obstacle : undefined;
  }

  async #sweep(): Promise<void> {
    const { workspace, log } = this.#parts;
    const snapshots = this.#snapshots;
    // A store that a crash left behind must be read for its commands before it moves on.
    if (snapshots && !snapshots.baseline) await recoverCrashed(this.#parts, this.#heartbeats);
    const isBeingEdited = (path: string): boolean => this.#edits.values().some((paths) => paths.has(path));
    const watches = [...this.#watches.values()];
    const hasReleased = await sweep({
      workspace,
      log,
      snapshots,
      neighbours: this.#neighbours,
      watches,
      isBeingEdited,
    });
    this.#hasReleased ||= hasReleased;
  }

  #openInLog({ session }: SessionWatch, opening: Opening): void {
    session.append("watch.opened", opening);
    this.#heartbeats.start(session);
  }

  #closeInLog({ session, callId }: SessionWatch): void {
    session.append("watch.closed", { callId });
    if (!this.#watches.values().some((watch) => watch.session === session && !watch.hasOutlivedPrompt)) {
      this.#heartbeats.stop(session);
    }
  }

  #release(session: Session, hashes: Set<string>): void {
    if (releaseUnneeded(this.#parts.log, session, hashes, [...this.#watches.values()])) this.#hasReleased = true;
  }

  #stopCollecting(): void {
    clearInterval(this.#collector);
    this.#collector = undefined;
  }

  /** Scratch files, caches and git's own are nobody's work. In a watched tree, the baseline says what is a cache. */
  #isWork({ path, operand, redirection }: WriteEffect, home: string): boolean {
    const { root } = this.#parts;
    if (!(operand || redirection) || /[\\/]\.git([\\/]|$)/.test(path)) return false;
    if (isWithin(root, path)) return this.#snapshots !== undefined || !isInCache(path, root, home);
    const isAtHome = isWithin(home, path) && !isWithin(home, this.#temporaryFolder);
    const isScratch = isWithin(this.#temporaryFolder, path) && !isAtHome;
    return !isScratch && !isInCache(path, root, home);
  }
}

function keyOf(session: Session, callId: string): string {
  return `${session.id} ${callId}`;
}

/** Whether the watch already knows what stood at this path, if only that nothing did. */
function isSavedBy({ named, targets }: SessionWatch, path: string): boolean {
  return named.has(path) || targets.values().some((target) => savesAllOf(target, path));
}

function savesAllOf({ path: top, isWhole, isSavedByName }: Target, path: string): boolean {
  return isWhole && isSavedByName === true && isWithin(top, path);
}
