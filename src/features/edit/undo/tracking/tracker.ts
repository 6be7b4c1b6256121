// Finds what commands, jobs, hooks and checks change. The tracker sweeps the files whenever a watch opens or closes, so
// each difference falls in a stretch of time in which the same watches were open.
import { tmpdir } from "node:os";
import { basename } from "node:path";
import type { AgentRuntime } from "../../../../agent/index.ts";
import { type Effect, mayWriteAnywhere, type WriteEffect } from "../../../../core/effect.ts";
import type { Session } from "../../../../core/events.ts";
import { collectHashes } from "../../../../core/file-state.ts";
import { capList } from "../../../../core/format.ts";
import { isWithin } from "../../../../core/paths.ts";
import { createQueue, unlessAborted } from "../../../../core/waiting.ts";
import { isInCache } from "../../../../workspace/caches.ts";
import { realPath } from "../../../../workspace/paths.ts";
import { type FilesChanged, findCurrentCapsule } from "../capsules.ts";
import { OverlapFinder } from "./attribution.ts";
import { BaselineManager, Heartbeats, recoverCrashed } from "./baselines.ts";
import { listTarget, releaseUnneeded, SnapshotWriter, saveTarget, sweepWatches, widenTarget } from "./sweep.ts";
import {
  createWatch,
  explainUnwatched,
  extendWatch,
  type SessionWatch,
  toWatchOpened,
  type WatchOpened,
  type WatchTarget,
} from "./watches.ts";

const COLLECT_EVERY_MS = 50;
const MAX_BLIND_SPOTS = 12;

/** Describes a call, a hook or a check that is about to run. */
export interface WatchRequest {
  session: Session;
  callId: string;
  effects: Effect[];
  /** The prompt began at this time, in milliseconds since 1970. */
  promptAt: number;
  signal: AbortSignal;
  /** The work goes on after its call, so it needs a watch even if it has changed nothing yet. */
  isJob?: boolean;
}

export class Tracker {
  readonly #agent: AgentRuntime;
  readonly #baselines: BaselineManager | undefined;
  readonly #heartbeats: Heartbeats;
  readonly #overlaps: OverlapFinder;
  readonly #temporaryFolder = realPath(tmpdir());
  /** The key is the call's session and id. */
  readonly #watches = new Map<string, SessionWatch>();
  /** A file tool of each session is writing these paths. */
  readonly #edits = new Map<Session, Set<string>>();
  /** Each session's file tools have written these paths in this prompt. They are work, even in a cache. */
  readonly #written = new WeakMap<Session, Set<string>>();
  /** The changes of jobs that have ended wait here until the model is told. */
  readonly #endedJobs = new WeakMap<Session, FilesChanged[]>();
  readonly #enqueue = createQueue();
  #collector: Timer | undefined;
  #hasReleased = false;

  constructor(agent: AgentRuntime) {
    this.#agent = agent;
    this.#heartbeats = new Heartbeats(agent.snapshotFolder);
    this.#overlaps = new OverlapFinder(agent.log, agent.workspace.root);
    this.#baselines = explainUnwatched(agent) ? undefined : new BaselineManager(agent);
  }

  /** Names the places where a program could change files unseen. */
  get blindSpots(): string[] {
    const { workspace } = this.#agent;
    const whyUnwatched = explainUnwatched(this.#agent);
    if (whyUnwatched) return [`${workspace.root} (${whyUnwatched}), beyond the files that they name,`];
    const folders = (this.#baselines?.baseline?.unseenFolders ?? []).map((folder) => `${workspace.show(folder)}/`);
    return capList(folders, MAX_BLIND_SPOTS, (count) => `${count} more folders`);
  }

  /** Sweeps the files now: for the open watches if there are any, and otherwise to be ready for the next. */
  sweep(): Promise<void> {
    return this.#enqueue(() => this.#sweep());
  }

  async sweepIfWatching(): Promise<void> {
    if (this.#watches.size > 0) await this.sweep();
  }

  /** Opens the call's watch, or adds to it. Once this has returned, all that the effects may change has been saved. */
  async open(work: WatchRequest): Promise<void> {
    const home = await this.#agent.workspace.home();
    const runsProgram = work.effects.some(mayWriteAnywhere);
    const watch = this.#watches.get(toKey(work.session, work.callId));
    const targets = work.effects.flatMap((effect) => {
      const known = effect.kind === "write" ? watch?.targets.get(effect.path) : undefined;
      if (effect.kind !== "write" || (known && (known.isWhole || !effect.whole))) return [];
      return this.#isWork(effect, home) ? [{ path: effect.path, isWhole: effect.whole === true }] : [];
    });
    // A path may be named twice, and its folder as a whole besides. The widest comes first, and covers the rest.
    targets.sort((a, b) => Number(b.isWhole) - Number(a.isWhole) || a.path.length - b.path.length);
    if (targets.length === 0 && (!runsProgram || watch?.reach) && (watch || !work.isJob)) return;
    const opened = this.#enqueue(() => this.#open(work, targets, runsProgram));
    await unlessAborted(opened, work.signal);
  }

  isWatching(session: Session, callId: string): boolean {
    return this.#watches.has(toKey(session, callId));
  }

  /** Records what the call has changed so far, and returns what the model has not been told of it. */
  async report(session: Session, callId: string): Promise<FilesChanged[]> {
    const wasEditing = this.#edits.delete(session);
    const watch = this.#watches.get(toKey(session, callId));
    if (watch || wasEditing) await this.sweepIfWatching();
    return watch?.unreported.splice(0) ?? [];
  }

  /** Records what all the jobs of a session have changed, and returns what the model has not been told. */
  async reportJobs(session: Session): Promise<FilesChanged[]> {
    const watches = [...this.#watches.values()].filter((watch) => watch.session === session);
    if (watches.length > 0) await this.sweep();
    const ended = this.#endedJobs.getOrInsert(session, []).splice(0);
    return [...ended, ...watches.flatMap(({ unreported }) => unreported.splice(0))];
  }

  /** Closes the call's watch. Call it straight after `report`. */
  close(session: Session, callId: string): void {
    const watch = this.#watches.get(toKey(session, callId));
    if (!watch) return;
    this.#watches.delete(toKey(session, callId));
    if (!watch.hasOutlivedPrompt) this.#closeInLog(watch);
    const named = watch.named.values().flatMap((state) => (state?.kind === "file" ? [state.hash] : []));
    this.#release(watch.session, new Set(named));
    if (this.#watches.size === 0) this.#stopCollecting();
  }

  /** Closes a job's watch, and keeps its unreported changes for `reportJobs`. */
  async closeJob(session: Session, callId: string): Promise<void> {
    const watch = this.#watches.get(toKey(session, callId));
    if (!watch) return;
    await this.sweep();
    if (!watch.hasOutlivedPrompt) this.#endedJobs.getOrInsert(watch.session, []).push(...watch.unreported);
    this.close(session, callId);
  }

  /** Records what running commands have done before a file tool writes these paths, so that the log is in order. */
  async beginEdit(session: Session, paths: string[]): Promise<void> {
    await this.sweepIfWatching();
    this.#edits.set(session, new Set(paths));
    for (const path of paths) this.#written.getOrInsert(session, new Set()).add(path);
  }

  /** Hands a sub-agent's jobs to its `parent`. Without one, the prompt is over, and the jobs have outlived it. */
  async endRun(session: Session, parent: Session | undefined): Promise<void> {
    const isOwn = (watch: SessionWatch): boolean => watch.session === session && !watch.hasOutlivedPrompt;
    if (this.#watches.values().some(isOwn)) await this.sweep();
    for (const watch of [...this.#watches.values()].filter(isOwn)) {
      Object.assign(watch, parent ? { session: parent } : { hasOutlivedPrompt: true });
      this.#closeInLog({ ...watch, session });
      if (parent) this.#openInLog(watch, toWatchOpened(watch));
    }
    this.#written.delete(session);
    const between = collectHashes(findCurrentCapsule(session)?.destroyed.values() ?? []);
    if (between.size > 0) session.append("capsule.sealed", {});
    this.#release(session, between);
    if (this.#hasReleased) this.#agent.log.shrink();
    this.#hasReleased = false;
  }

  /** Marks each deletion that undo could not take back and that the user would miss. */
  async markIrreversible(effects: Effect[], signal: AbortSignal): Promise<Effect[]> {
    const { workspace } = this.#agent;
    const { root } = workspace;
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
        const irreversible = isAtStake(effect) ? await this.#findObstacle(effect, signal) : undefined;
        marked.push(irreversible ? { ...(effect as WriteEffect), irreversible } : effect);
      }
      return marked;
    };
    return effects.some(isAtStake) ? unlessAborted(this.#enqueue(mark), signal) : effects;
  }

  /** Closes the watches that a crash left open in a session, and returns how many changes they had made. */
  recover(session: Session): Promise<number> {
    return this.#enqueue(() => recoverCrashed(this.#agent, this.#heartbeats, session));
  }

  /** Gives up the store and the watches on folders, until they are next needed. */
  releaseIfIdle(): Promise<void> {
    return this.#enqueue(async () => void (this.#watches.size === 0 && this.#baselines?.close()));
  }

  async dispose(): Promise<void> {
    await this.sweepIfWatching();
    this.#baselines?.abort();
    await this.#enqueue(async () => {
      this.#watches.clear();
      this.#stopCollecting();
      this.#baselines?.close();
    });
  }

  async #open(work: WatchRequest, given: WatchTarget[], runsProgram: boolean): Promise<void> {
    const { session, callId, effects, promptAt, signal } = work;
    const { workspace, log } = this.#agent;
    const known = this.#watches.get(toKey(session, callId));
    if (!known) await this.#sweep();
    const baseline = this.#baselines?.baseline;
    const writer = new SnapshotWriter(known?.session ?? session);
    const home = await workspace.home();
    const moves =
      effects.some((effect) => effect.kind === "exec" && basename(effect.argv[0] ?? "") === "mv") &&
      effects.some((effect) => effect.kind === "write" && effect.whole && !this.#isWork(effect, home));
    const reach = runsProgram ? workspace.root : undefined;
    const opening: WatchOpened = { callId, named: [], targets: [], reach, moves };
    const written = known ? [] : [...(this.#written.get(session) ?? [])];
    const inCaches = written.filter((path) => baseline?.getCoverage(path) === "cache");
    for (const each of [...given, ...inCaches.map((path) => ({ path, isWhole: false }))]) {
      if (opening.targets?.some((target) => isSavedWhole(target, each.path))) continue;
      const cover = baseline?.getCoverage(each.path) ?? "unseen";
      const isSavedByName = cover === "unseen" || cover === "unsaved" || inCaches.includes(each.path);
      const target = isSavedByName ? { ...(await widenTarget(workspace, each)), isSavedByName } : each;
      opening.targets?.push(target);
      const named = isSavedByName ? await saveTarget(workspace, target, writer.keep, { signal }) : [];
      opening.named.push(...named.filter(({ path }) => !known || !isSavedBy(known, path)));
    }
    writer.flush();
    signal.throwIfAborted();

    if (!known) Object.assign(opening, { store: baseline?.name, clock: baseline?.clock, mark: log.mark(), promptAt });
    const watch = known ?? { ...createWatch(opening, Date.now()), session, unreported: [] };
    extendWatch(watch, opening);
    if (!watch.hasOutlivedPrompt) this.#openInLog(watch, opening);
    this.#watches.set(toKey(session, callId), watch);
    this.#collector ??= setInterval(() => this.#baselines?.baseline?.collect(), COLLECT_EVERY_MS).unref();
  }

  async #findObstacle({ path, whole = false }: WriteEffect, signal: AbortSignal): Promise<string | undefined> {
    const { workspace } = this.#agent;
    const baseline = this.#baselines?.baseline;
    const cover = baseline?.getCoverage(path) ?? "unseen";
    if (cover === "cache") return undefined;
    if (cover === "saved") {
      const [lost] = baseline?.listLostWith(path, whole) ?? [];
      return lost && `it has no copy of ${workspace.show(lost)}`;
    }
    const listing = await listTarget(workspace, { path, isWhole: whole }, signal);
    return "obstacle" in listing ? listing.obstacle : undefined;
  }

  async #sweep(): Promise<void> {
    const { workspace, log } = this.#agent;
    const baselines = this.#baselines;
    // A store that a crash left behind must be read for its commands before it moves on.
    if (baselines && !baselines.baseline) await recoverCrashed(this.#agent, this.#heartbeats);
    const isBeingEdited = (path: string): boolean => this.#edits.values().some((paths) => paths.has(path));
    const watches = [...this.#watches.values()];
    const sources = { workspace, log, baselines, overlaps: this.#overlaps };
    if (await sweepWatches({ ...sources, watches, isBeingEdited })) this.#hasReleased = true;
  }

  #openInLog({ session }: SessionWatch, opening: WatchOpened): void {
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
    if (releaseUnneeded(this.#agent.log, session, hashes, [...this.#watches.values()])) this.#hasReleased = true;
  }

  #stopCollecting(): void {
    clearInterval(this.#collector);
    this.#collector = undefined;
  }

  /** Scratch files, caches and git's own are nobody's work. In a watched tree, the baseline says what is a cache. */
  #isWork({ path, operand, redirection }: WriteEffect, home: string): boolean {
    const { root } = this.#agent.workspace;
    if (!(operand || redirection) || /[\\/]\.git([\\/]|$)/.test(path)) return false;
    if (isWithin(root, path)) return this.#baselines !== undefined || !isInCache(path, root, home);
    const isAtHome = isWithin(home, path) && !isWithin(home, this.#temporaryFolder);
    const isScratch = isWithin(this.#temporaryFolder, path) && !isAtHome;
    return !isScratch && !isInCache(path, root, home);
  }
}

function toKey(session: Session, callId: string): string {
  return `${session.id} ${callId}`;
}

/** Says whether the watch already knows what stood at this path, if only that nothing did. */
function isSavedBy({ named, targets }: SessionWatch, path: string): boolean {
  return named.has(path) || targets.values().some((target) => isSavedWhole(target, path));
}

function isSavedWhole({ path: top, isWhole, isSavedByName }: WatchTarget, path: string): boolean {
  return isWhole && isSavedByName === true && isWithin(top, path);
}
