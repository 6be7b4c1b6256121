import { existsSync } from "node:fs";
import { mkdir, rm, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { getErrorCode } from "../../../../core/errors.ts";
import { isSameState } from "../../../../core/file-state.ts";
import type { Node } from "../../../../workspace/files.ts";
import type { Git } from "../../../../workspace/git.ts";
import { stateOf } from "../../../../workspace/nodes.ts";

/** The paths that differ from a commit or are untracked. No index is refreshed, so one may only have been touched. */
export async function differing(git: Git, commit: string): Promise<string[]> {
  const lists = await Promise.all([
    git.paths(["diff-index", "--name-only", "--no-renames", "--ignore-submodules=all", commit]),
    git.paths(["ls-files", "--others", "--exclude-standard"]),
  ]);
  return [...new Set(lists.flat())].sort();
}

/** The files that git has been told not to look at, by assume-unchanged or skip-worktree. */
export async function unwatched(git: Git): Promise<string[]> {
  const marked = (await git.paths(["ls-files", "-v"])).filter((entry) => /^[a-zS] /.test(entry));
  return marked.map((entry) => entry.slice(2)).filter((path) => existsSync(join(git.root, path)));
}

/** Git knows of no folder for its own sake, and of a mode only whether it lets a file run. */
export function isSameToGit(a: Node | null, b: Node | null): boolean {
  const [one = null, other = null] = [a, b].map((node) => {
    if (node?.kind === "folder") return null;
    return stateOf(node?.kind === "file" ? { ...node, mode: (node.mode ?? 0) & 0o100 } : node);
  });
  return isSameState(one, other);
}

/** Puts a node at a path of bmo's own, in place of whatever is there. */
export async function place(path: string, node: Node | null): Promise<void> {
  await rm(path, { recursive: true, force: true }).catch(
    (error) => getErrorCode(error) === "ENOTDIR" || Promise.reject(error),
  );
  if (node) await mkdir(node.kind === "folder" ? path : dirname(path), { recursive: true });
  if (node?.kind === "link") await symlink(node.target, path);
  if (node?.kind === "file") await writeFile(path, node.bytes, { mode: node.mode });
}
