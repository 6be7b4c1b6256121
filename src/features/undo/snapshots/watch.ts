import { mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import type { Effect } from "../../../core/effect.ts";
import { messageOf, Problem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { type FileChange, sameState } from "../../../core/file-state.ts";
import { hashOf } from "../../../core/hash.ts";
import { isWithin } from "../../../core/paths.ts";
import { StorageProblem } from "../../../store/database.ts";
import type { Log } from "../../../store/log.ts";
import type { Node } from "../../../workspace/files.ts";
import { keep, observe, stateOf } from "../../../workspace/nodes.ts";
import { realPath } from "../../../workspace/real-path.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import { claimedBy, madeAfter, movedIn } from "./attribution.ts";
import type { Baseline } from "./baseline.ts";
import { noChanges, type TreeChanges } from "./versions.ts";
import { type Named, openWatches, type Watch } from "./watches.ts";

const HEARTBEAT_MS = 250;
/** How long after bmo's last heartbeat its command may still have been writing. */
const DYING_MS = 1000;
const MAX_BLIND_SPOTS = 12;

export interface WatchParts {
  workspace: Workspace;
  log: Log;
  /** Where baselines are kept. */
  snapshotFolder: string;
  /** Why the workspace as a whole cannot be watched, if that is known from the start. */
  unwatchable: string | undefined;
  ownFolders: string[];
}

/** Brackets commands with snapshots: of the whole tree for a program, and of each path that is named for writing. */
export class Watcher {
  readonly #parts: WatchParts;
  readonly #heartbeats = new Map<Session, Timer>();
  #baseline: Baseline | undefined;
  #unwatchable: string | undefined;

  constructor(parts: WatchParts) {
    this.#parts = parts;
    this.#unwatchable = parts.unwatchable;
  }

  /** Why the tree as a whole is not watched, if it is not. */
  get unwatchable(): string | undefined {
    return this.#unwatchable;
  }

  async open(session: Session, callId: string, effects: Effect[], signal: AbortSignal): Promise<void> {
    const watch = session.fold(openWatches).get(callId);
    const runsProgram = effects.some((effect) => effect.kind === "exec" && !effect.readOnly);
    const generation = runsProgram && watch?.generation === undefined ? await this.#snapshot(signal) : undefined;
    const isInTree = (path: string): boolean =>
      (generation ?? watch?.generation) !== undefined && Boolean(this.#baseline?.covers(path));

    const named: Named[] = [];
    for (const path of new Set(effects.flatMap((effect) => this.#targetOf(effect) ?? []))) {
      if (watch?.named.has(path) || isInTree(path)) continue;
      const node = await this.#observe(path);
      named.push({ path, state: node === undefined ? undefined : keep(session, node, "snapshot") });
    }
    const moves = effects.some((effect) => effect.kind === "exec" && basename(effect.argv[0] ?? "") === "mv");
    if (watch && generation === undefined && named.length === 0 && (watch.moves || !moves)) return;
    session.append("watch.opened", { callId, generation, named, moves, mark: this.#parts.log.mark() });
    if (runsProgram && watch?.generation === undefined)
      session.append("capsule.noted", { unwatched: this.#blindSpots() });
    this.#heartbeats.getOrInsertComputed(session, () => setInterval(() => this.#beat(session), HEARTBEAT_MS));
  }

  /** Records what the command changed. After a crash, what changed later than bmo lived is not the command's. */
  async close(session: Session, callId: string, afterCrash: boolean = false): Promise<number> {
    const watch = session.fold(openWatches).get(callId);
    if (!watch) return 0;
    clearInterval(this.#heartbeats.get(session));
    this.#heartbeats.delete(session);

    const tree = await this.#treeChanges(watch);
    const { changes, uncovered } = await this.#withNamed(session, watch, tree);
    const leaveOut = (some: FileChange[]): string[] =>
      some.filter(({ path }) => changes.delete(path)).map(({ path }) => path);
    const others = watch.mark === undefined ? [] : this.#parts.log.changesSince(watch.mark, session.id);
    leaveOut(claimedBy(others, [...changes.values()]));
    const contested = afterCrash ? leaveOut(madeAfter(this.#timeOfDeath(session, watch), [...changes.values()])) : [];
    for (const path of leaveOut(movedIn([...changes.values()], { ...watch, inodes: tree.inodes }))) uncovered.add(path);

    session.atomically(() => {
      for (const change of changes.values()) this.#carryOver(session, change);
      const changed = { changes: [...changes.values()], uncovered: [...uncovered], contested };
      if (changes.size + uncovered.size > 0) session.append("files.changed", changed);
      session.append("watch.closed", { callId });
    });
    rmSync(this.#heartbeatFile(session), { force: true });
    return changes.size;
  }

  /** Adds the paths that the tree's snapshot has no word on, but whose earlier state is known. */
  async #withNamed(
    session: Session,
    watch: Watch,
    tree: TreeChanges,
  ): Promise<{ changes: Map<string, FileChange>; uncovered: Set<string> }> {
    const changes = new Map(tree.changes.map((change) => [change.path, change]));
    const uncovered = new Set(tree.uncovered);
    const isTreeKnown = watch.generation !== undefined && !uncovered.has(this.#parts.workspace.root);
    for (const [path, before] of new Map([...watch.named, ...tree.outgrown])) {
      if (changes.has(path) || (isTreeKnown && !uncovered.has(path) && this.#baseline?.reaches(path))) continue;
      const node = await this.#observe(path);
      const after = node === undefined ? undefined : stateOf(node);
      // A folder's own state says nothing of what is in it.
      if (before === undefined || after === undefined || before?.kind === "folder" || after?.kind === "folder") {
        if (before?.kind !== after?.kind || (before === undefined) !== (after === undefined)) uncovered.add(path);
        continue;
      }
      uncovered.delete(path);
      if (!sameState(before, after))
        changes.set(path, { path, before, after: keep(session, node ?? null, "snapshot") });
    }
    return { changes, uncovered };
  }

  /** Closes the baseline, first forgetting the versions replaced before this time, if one is given. */
  release(forgetBefore?: number): void {
    if (forgetBefore !== undefined) this.#baseline?.forget(forgetBefore);
    this.#baseline?.close();
    this.#baseline = undefined;
  }

  /** Scratch files outside the workspace are nobody's work. */
  #targetOf(effect: Effect): string | undefined {
    if (effect.kind !== "write" || !(effect.operand || effect.redirection)) return undefined;
    const isScratch = !isWithin(this.#parts.workspace.root, effect.path) && isWithin(realPath(tmpdir()), effect.path);
    return isScratch || /[\\/]\.git([\\/]|$)/.test(effect.path) ? undefined : effect.path;
  }

  #observe(path: string): Promise<Node | null | undefined> {
    return observe(this.#parts.workspace, path).catch(() => undefined);
  }

  async #snapshot(signal?: AbortSignal, mayRebuild: boolean = true): Promise<number | undefined> {
    if (this.#unwatchable) return undefined;
    const { workspace, snapshotFolder, ownFolders } = this.#parts;
    const [{ Baseline }, { TreeTooLarge }] = await Promise.all([import("./baseline.ts"), import("./scan.ts")]);
    const file = join(snapshotFolder, `${hashOf(workspace.root).slice(0, 16)}.db`);
    try {
      this.#baseline ??= new Baseline(file, workspace.root, ownFolders);
      return await this.#baseline.snapshot(signal);
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof TreeTooLarge) {
        this.#unwatchable = "it has too many files";
        return undefined;
      }
      if (!(error instanceof StorageProblem && error.isDamage && mayRebuild)) {
        throw new Problem(`change contract snapshot write failed: ${messageOf(error)}`);
      }
      this.release();
      for (const suffix of ["", "-wal", "-shm"]) rmSync(file + suffix, { force: true });
      return this.#snapshot(signal, false);
    }
  }

  #blindSpots(): string[] {
    const { root, show } = this.#parts.workspace;
    if (this.#unwatchable) return [`${root} (${this.#unwatchable}), beyond the files that they name,`];
    const folders = (this.#baseline?.opaqueFolders ?? []).map((folder) => `${show(folder)}/`);
    const more = folders.length - MAX_BLIND_SPOTS;
    const shallowFirst = folders.sort((a, b) => a.split("/").length - b.split("/").length);
    return [...shallowFirst.slice(0, MAX_BLIND_SPOTS), ...(more > 0 ? [`${more} more ignored folders`] : [])];
  }

  async #treeChanges({ generation }: Watch): Promise<TreeChanges> {
    if (generation === undefined) return noChanges();
    // The command has run, so a failure here can only be reported.
    const now = await this.#snapshot().catch(() => undefined);
    const found = now === undefined ? undefined : this.#baseline?.between(generation, now);
    return found ?? { ...noChanges(), uncovered: [this.#parts.workspace.root] };
  }

  /** Copies a change's contents from the baseline, which may be cleared, into the session. */
  #carryOver(session: Session, { before, after }: FileChange): void {
    for (const state of [before, after]) {
      const bytes = state?.kind === "file" ? this.#baseline?.content(state.hash) : undefined;
      if (bytes) session.putBlob(bytes, "snapshot");
    }
  }

  #timeOfDeath(session: Session, watch: Watch): number {
    const lastBeat = statSync(this.#heartbeatFile(session), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    return Math.max(watch.lastAt, lastBeat) + DYING_MS;
  }

  #beat(session: Session): void {
    try {
      mkdirSync(this.#parts.snapshotFolder, { recursive: true, mode: 0o700 });
      writeFileSync(this.#heartbeatFile(session), String(Date.now()));
    } catch {
      // Without it, a crash would only leave more of the command's changes uncovered.
    }
  }

  #heartbeatFile(session: Session): string {
    return join(this.#parts.snapshotFolder, `${session.id}.alive`);
  }
}
