import { join, relative, sep } from "node:path";
import type { Session } from "../../../../core/events.ts";
import { type FileChange, hasSameContent, isAboutContent } from "../../../../core/file-state.ts";
import { shorten } from "../../../../core/format.ts";
import { isWithin } from "../../../../core/paths.ts";
import { liesInCache } from "../../../../workspace/caches.ts";
import { keep, MOST_IN_A_COMMIT, observe, stateOf } from "../../../../workspace/nodes.ts";
import type { Workspace } from "../../../../workspace/workspace.ts";
import { CONFLICT_MARKER } from "../proposals/merge.ts";
import type { Proposal } from "../proposals/proposal.ts";
import type { Worktree } from "./worktree.ts";

export interface Harvest {
  changes: FileChange[];
  /** What the worktree holds that the changes do not. */
  because?: string;
}

interface Owners {
  /** Keeps the contents. */
  top: Session;
  child: Session;
  /** The child's open proposal, which was merged into this worktree. */
  earlier: Proposal | undefined;
}

export async function harvest(worktree: Worktree, disk: Workspace, { top, child, earlier }: Owners): Promise<Harvest> {
  const carried = earlier?.changes ?? [];
  const changes = new Map<string, FileChange>();
  // A conflict that was left as it was is still the same change, to the same base, and so conflicts again.
  for (const change of carried) if (await isUnresolved(worktree, disk, change.path)) changes.set(change.path, change);

  const unheld: string[] = [];
  const written = new Set([...writtenBy(child, worktree.root), ...carried.map(({ path }) => path)]);
  const suspects = await worktree.suspects([...written]);
  for await (const { path, draft } of worktree.changes(suspects.filter((each) => !changes.has(each)))) {
    const isCache = !draft?.before && !written.has(path) && liesInCache(path);
    if (isCache) continue;
    if (!draft) unheld.push(path);
    else
      changes.set(path, { path, before: keep(top, draft.before, "lasting"), after: keep(top, draft.after, "lasting") });
    if (changes.size > MOST_IN_A_COMMIT) return { changes: [], because: `over ${MOST_IN_A_COMMIT} files changed` };
  }
  const because = `these are too large, are repositories or have names that are not UTF-8: ${shorten(unheld.join(", "), 300)}`;
  const inOrder = [...changes.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
  return { changes: inOrder, because: unheld.length > 0 ? because : undefined };
}

async function isUnresolved({ root, conflicts }: Worktree, disk: Workspace, path: string): Promise<boolean> {
  if (!Object.hasOwn(conflicts, path)) return false;
  const node = (await observe(disk, join(root, path))) ?? null;
  const isMarked = node?.kind === "file" && Buffer.from(node.bytes).includes(CONFLICT_MARKER);
  return isMarked || hasSameContent(stateOf(node), conflicts[path] ?? null);
}

/** What the sub-agent wrote is work even where git ignores it. Caches are not among its changes. */
function writtenBy(child: Session, root: string): string[] {
  const paths = [...child.read(["files.changed"], 0, true)].flatMap(({ data: { changes, uncovered = [] } }) => [
    ...changes.filter(isAboutContent).map(({ path }) => path),
    ...uncovered,
  ]);
  return paths.filter((path) => isWithin(root, path)).map((path) => relative(root, path).replaceAll(sep, "/"));
}
