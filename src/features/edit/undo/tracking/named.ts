// Covers the paths that a command names and the baseline does not hold: those outside the workspace, on another
// machine, or too large to copy on the chance that they change.
import { dirname, join } from "node:path";
import { type FileState, isSameInFull, isSameState } from "../../../../core/file-state.ts";
import { formatSize } from "../../../../core/format.ts";
import { hasCacheMarker, isCacheFile, isCacheFolder } from "../../../../workspace/caches.ts";
import { MAX_SNAPSHOT_BYTES, observe, stateOf } from "../../../../workspace/nodes.ts";
import type { Workspace } from "../../../../workspace/workspace.ts";
import { type Differences, type Keep, noDifferences } from "../baseline/differences.ts";
import type { Named, Target, Watch } from "./watches.ts";

/** The most that is saved of one named folder. */
const LIMITS = { entries: 10_000, bytes: 512 * 1024 * 1024 };

type Listing = { paths: string[] } | { obstacle: string };

/** The paths that a target stands for, without caches, or else why they cannot all be saved. It reads no content. */
export async function listTarget({ files }: Workspace, target: Target, signal?: AbortSignal): Promise<Listing> {
  const pending = [target.path];
  const paths: string[] = [];
  let bytes = 0;
  for (const path of pending) {
    signal?.throwIfAborted();
    const found = await files.inspect(path).catch(() => undefined);
    if (found?.kind === "other") continue;
    const entries = found?.kind === "folder" && target.isWhole ? await files.list(path).catch(() => undefined) : [];
    if (!entries) return { obstacle: "a folder in it cannot be read" };
    if (hasCacheMarker(entries.map(({ name }) => name))) continue;
    paths.push(path);
    for (const { name, kind } of entries) {
      if (!(kind === "folder" ? isCacheFolder(name) : isCacheFile(name))) pending.push(join(path, name));
    }
    const size = found?.kind === "file" ? found.size : 0;
    bytes += size;
    if (size > MAX_SNAPSHOT_BYTES) return { obstacle: `a file is over ${formatSize(MAX_SNAPSHOT_BYTES)}` };
    if (bytes > LIMITS.bytes) return { obstacle: `it holds over ${formatSize(LIMITS.bytes)}` };
    if (pending.length > LIMITS.entries) return { obstacle: `it holds over ${LIMITS.entries} files` };
  }
  return { paths };
}

/** Saves what stands at a target. `known` has states whose content need not be kept again. */
export async function saveTarget(
  workspace: Workspace,
  target: Target,
  keep: Keep,
  { signal, known }: { signal?: AbortSignal; known?: Watch["named"] },
): Promise<Named[]> {
  const listing = await listTarget(workspace, target, signal);
  if ("obstacle" in listing) return [{ path: target.path }];
  const named: Named[] = [];
  for (const path of listing.paths) {
    signal?.throwIfAborted();
    const node = await observe(workspace, path, MAX_SNAPSHOT_BYTES).catch(() => undefined);
    const state = node === undefined ? undefined : stateOf(node);
    if (node?.kind === "file" && !isSameState(known?.get(path) ?? null, state ?? null)) keep(node.bytes);
    named.push({ path, state });
  }
  return named;
}

/** `mkdir -p` makes the folders above its target too, so the topmost missing one stands for it. */
export async function withMissingFolders({ files }: Workspace, target: Target): Promise<Target> {
  const isMissing = async (path: string): Promise<boolean> => !(await files.inspect(path).catch(() => true));
  let { path } = target;
  while (path !== dirname(path) && (await isMissing(dirname(path)))) path = dirname(path);
  return path === target.path ? target : { ...target, path, isWhole: true };
}

/** What has changed at a watch's named paths. The watch then goes on from how they are now. */
export async function compareNamed(workspace: Workspace, watch: Watch, keep: Keep): Promise<Differences> {
  const found = noDifferences();
  const now = new Map<string, FileState | undefined>();
  for (const target of watch.targets.values().filter((each) => each.isSavedByName)) {
    for (const { path, state } of await saveTarget(workspace, target, keep, { known: watch.named }))
      now.set(path, state);
  }
  const stateIn = (states: Watch["named"], path: string): FileState | undefined => {
    if (states.has(path)) return states.get(path);
    // Of what lies in a folder that could not be saved, nothing is known.
    return path === dirname(path) || stateIn(states, dirname(path)) !== undefined ? null : undefined;
  };
  for (const path of new Set([...watch.named.keys(), ...now.keys()])) {
    const [before, after] = [stateIn(watch.named, path), stateIn(now, path)];
    if (before !== undefined && after !== undefined) {
      if (!isSameInFull(before, after)) found.changes.push({ path, before, after });
    } else if (watch.targets.has(path) || (watch.named.has(path) && before === undefined && after === null)) {
      found.unsaved.push({ path, how: before === null ? "created" : after === null ? "deleted" : "changed" });
    }
  }
  watch.named = now;
  return found;
}
