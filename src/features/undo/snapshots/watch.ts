import { mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Effect } from "../../../core/effect.ts";
import { messageOf, Problem } from "../../../core/errors.ts";
import type { Session, View } from "../../../core/events.ts";
import { type FileChange, type FileState, sameState } from "../../../core/file-state.ts";
import { hashOf } from "../../../core/hash.ts";
import { isWithin } from "../../../core/paths.ts";
import type { Node } from "../../../workspace/files.ts";
import { keep, observe, stateOf } from "../../../workspace/nodes.ts";
import { realPath } from "../../../workspace/real-path.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import type { Baseline, TreeChanges } from "./baseline.ts";

const HEARTBEAT_MS = 250;
/** How long after bmo's last heartbeat its command may still have been writing. */
const DYING_MS = 1000;

/** A path that a command names for writing, and what stood there. No state means that it cannot be held. */
interface Named {
  path: string;
  state?: FileState;
}

declare module "../../../core/events.ts" {
  interface Events {
    /** What was saved before a command could change it. Later ones add to the first. */
    "watch.opened": { callId: string; generation?: number; named: Named[] };
    "watch.closed": { callId: string };
  }
}

interface Watch {
  generation: number | undefined;
  named: Map<string, FileState | undefined>;
  time: number;
}

export const openWatches: View<Map<string, Watch>> = {
  name: "openWatches",
  initial: () => new Map(),
  on: {
    "watch.opened": (open, { callId, generation, named }, { time }) => {
      const watch = open.getOrInsert(callId, { generation, named: new Map(), time });
      Object.assign(watch, { generation: watch.generation ?? generation, time });
      for (const { path, state } of named) watch.named.set(path, state);
    },
    "watch.closed": (open, { callId }) => open.delete(callId),
  },
};

export interface WatchParts {
  workspace: Workspace;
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
    if (watch && generation === undefined && named.length === 0) return;
    session.append("watch.opened", { callId, generation, named });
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
    const changes = new Map(tree.changes.map((change) => [change.path, change]));
    const uncovered = new Set(tree.uncovered);
    const isTreeKnown = watch.generation !== undefined && !uncovered.has(this.#parts.workspace.root);
    for (const [path, before] of watch.named) {
      // The tree's snapshot is the earlier, so it has the last word wherever it has one.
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
    if (afterCrash) await this.#dropLaterWork(session, watch, changes, uncovered);

    session.atomically(() => {
      for (const change of changes.values()) this.#carryOver(session, change);
      const changed = { changes: [...changes.values()], uncovered: [...uncovered] };
      if (changes.size + uncovered.size > 0) session.append("files.changed", changed);
      session.append("watch.closed", { callId });
    });
    rmSync(this.#heartbeatFile(session), { force: true });
    return changes.size;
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

  async #snapshot(signal?: AbortSignal): Promise<number | undefined> {
    if (this.#unwatchable) return undefined;
    const { workspace, snapshotFolder, ownFolders } = this.#parts;
    const [{ Baseline }, { TreeTooLarge }] = await Promise.all([import("./baseline.ts"), import("./scan.ts")]);
    try {
      const file = join(snapshotFolder, `${hashOf(workspace.root).slice(0, 16)}.db`);
      this.#baseline ??= new Baseline(file, workspace.root, ownFolders);
      return await this.#baseline.snapshot(signal);
    } catch (error) {
      signal?.throwIfAborted();
      if (!(error instanceof TreeTooLarge)) {
        const advice = `That file is only a cache, and may be deleted: see ${snapshotFolder}.`;
        throw new Problem(`change contract snapshot write failed: ${messageOf(error)} ${advice}`);
      }
      this.#unwatchable = "it has too many files";
      return undefined;
    }
  }

  #blindSpots(): string[] {
    const { root, show } = this.#parts.workspace;
    if (this.#unwatchable) return [`${root} (${this.#unwatchable}), beyond the files that they name,`];
    return (this.#baseline?.opaqueFolders ?? []).slice(0, 8).map((folder) => `${show(folder)}/`);
  }

  async #treeChanges({ generation }: Watch): Promise<TreeChanges> {
    if (generation === undefined) return { changes: [], uncovered: [] };
    // The command has run, so a failure here can only be reported.
    const now = await this.#snapshot().catch(() => undefined);
    const found = now === undefined ? undefined : this.#baseline?.between(generation, now);
    return found ?? { changes: [], uncovered: [this.#parts.workspace.root] };
  }

  /** Copies a change's contents from the baseline, which may be cleared, into the session. */
  #carryOver(session: Session, { before, after }: FileChange): void {
    for (const state of [before, after]) {
      const bytes = state?.kind === "file" ? this.#baseline?.content(state.hash) : undefined;
      if (bytes) session.putBlob(bytes, "snapshot");
    }
  }

  async #dropLaterWork(
    session: Session,
    watch: Watch,
    changes: Map<string, FileChange>,
    uncovered: Set<string>,
  ): Promise<void> {
    const lastBeat = statSync(this.#heartbeatFile(session), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    const diedAt = Math.max(watch.time, lastBeat) + DYING_MS;
    for (const path of [...changes.keys()]) {
      const found = await this.#parts.workspace.files.inspect(path);
      if (!found || found.kind === "folder" || found.changedAt <= diedAt) continue;
      changes.delete(path);
      uncovered.add(path);
    }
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
