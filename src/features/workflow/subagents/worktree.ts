// Creates and removes a sub-agent's git worktree, and tells what has changed in it.
import { existsSync, readFileSync } from "node:fs";
import { mkdir, rename, rm, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { getErrorCode, Problem } from "../../../core/errors.ts";
import { type FileState, isSameState } from "../../../core/file-state.ts";
import { createQueue } from "../../../core/waiting.ts";
import type { FileNode } from "../../../workspace/files.ts";
import type { Git } from "../../../workspace/git.ts";
import { type FileDraft, readNode, toFileState } from "../../../workspace/nodes.ts";
import type { Workspace } from "../../../workspace/workspace.ts";

const MAX_UNCOMMITTED = 20_000;

/** A worktree was made from this. The record is written last and removed first, so without it there is no work. */
interface Origin {
  root: string;
  commit: string;
  gitFolder: string;
  /** These paths differed from the commit. What they held is in `base`. */
  uncommitted: string[];
  /** An earlier proposal did not merge at these paths, and each value is what was put there. */
  conflicts: Record<string, FileState>;
}

/** Git can fail while it looks at another worktree that is half made or half removed. */
const enqueue = createQueue();

/** This is a sub-agent's checkout, and beside it what is needed to tell its work from what it was given. */
export class Worktree {
  readonly home: string;
  readonly #disk: Workspace;
  readonly #git: Git;
  #origin: Origin | undefined;

  /** `git` belongs to the tree that this one is made from. */
  constructor(home: string, disk: Workspace, git: Git) {
    this.home = home;
    this.#disk = disk;
    this.#git = git;
    this.#origin = existsSync(this.#record) ? JSON.parse(readFileSync(this.#record, "utf8")) : undefined;
  }

  get root(): string {
    return this.#origin?.root ?? join(this.home, "tree", basename(this.#git.root));
  }

  get isReady(): boolean {
    return this.#origin !== undefined && existsSync(this.root);
  }

  get conflicts(): Origin["conflicts"] {
    return this.#origin?.conflicts ?? {};
  }

  /** Checks out HEAD, and adds the work that is not committed yet. `carryOver` then adds the sub-agent's own. */
  async create(carryOver: () => Promise<Origin["conflicts"]>): Promise<void> {
    await this.remove();
    const { root } = this;
    const source = await this.#git.inert();
    const commit = await source.text(["rev-parse", "--verify", "HEAD"]);
    const candidates = [
      ...new Set([...(await listChangedPaths(source, commit)), ...(await listUnwatchedPaths(source))]),
    ].sort();
    if (candidates.length > MAX_UNCOMMITTED) {
      throw new Problem(
        `Over ${MAX_UNCOMMITTED} files are not committed, so no worktree was made. Commit or ignore them.`,
      );
    }
    await mkdir(this.home, { recursive: true, mode: 0o700 });
    await enqueue(() => source.text(["worktree", "add", "--quiet", "--detach", "--no-checkout", root, commit]));
    const own = source.at(root);
    await own.text(["reset", "--quiet", "--hard", "--no-recurse-submodules"]);
    const gitFolder = await own.text(["rev-parse", "--absolute-git-dir"]);

    const uncommitted: string[] = [];
    for (const path of candidates) {
      const [theirs, checkedOut] = [await this.#readNode(source.root, path), await this.#readNode(root, path)];
      if (theirs === undefined || (checkedOut !== undefined && isSameToGit(theirs, checkedOut))) continue;
      for (const folder of [root, this.#base]) await placeNode(join(folder, path), theirs);
      uncommitted.push(path);
    }
    await this.#save({ root, commit, gitFolder, uncommitted, conflicts: await carryOver() });
  }

  /** Adds these nodes to the starting point, so that changes which have been applied are not proposed again. */
  async rebase(nodes: Map<string, FileNode | null>): Promise<void> {
    const origin = this.#origin as Origin;
    for (const [path, node] of nodes) await placeNode(join(this.#base, path), node);
    await this.#save({ ...origin, uncommitted: [...new Set([...origin.uncommitted, ...nodes.keys()])] });
  }

  /** Lists `more` and the paths that may have changed in the worktree, each folder before what is in it. */
  async listCandidates(more: string[]): Promise<string[]> {
    const { commit, uncommitted } = this.#origin as Origin;
    const changed = await listChangedPaths(await this.#openOwnGit(), commit);
    return [...new Set([...changed, ...uncommitted, ...more])].sort();
  }

  /** Reads how these paths have changed. No draft can hold a huge file, a repository, or a name that is not UTF-8. */
  async *readChanges(paths: string[]): AsyncGenerator<{ path: string; draft?: FileDraft }> {
    const submodules = await this.#checkOutBase(paths);
    for (const path of submodules) {
      const entries = await this.#disk.files.list(join(this.root, path)).catch(() => []);
      if (entries.length > 0) yield { path: `${path}/` };
    }
    for (const path of paths.filter((each) => !submodules.some((folder) => each.startsWith(`${folder}/`)))) {
      const [before, after] = [await this.#readNode(this.#base, path), await this.#readNode(this.root, path)];
      const isMisread = path.includes("\ufffd") && !before && !after;
      if (before === undefined || after === undefined || isMisread || path.endsWith("/")) yield { path };
      else if (!isSameToGit(before, after)) yield { path, draft: { path, before, after } };
    }
  }

  async remove(): Promise<void> {
    if (!existsSync(this.home)) return;
    const { root } = this;
    const gitFolder = this.#origin?.gitFolder;
    await rm(this.#record, { force: true });
    this.#origin = undefined;
    await rm(root, { recursive: true, force: true });
    const git = gitFolder ? this.#git.at(this.home, { GIT_DIR: dirname(dirname(gitFolder)) }) : this.#git;
    // The removal fails if git never heard of this one.
    await enqueue(() => git.attempt(["worktree", "remove", "--force", "--force", root]));
    await rm(this.home, { recursive: true, force: true });
  }

  async #save(origin: Origin): Promise<void> {
    await writeFile(`${this.#record}.tmp`, JSON.stringify(origin));
    await rename(`${this.#record}.tmp`, this.#record);
    this.#origin = origin;
  }

  get #record(): string {
    return join(this.home, "origin.json");
  }

  get #base(): string {
    return join(this.home, "base");
  }

  /** The sub-agent could have pointed the worktree's own `.git` at settings of its making. */
  #openOwnGit(env: Record<string, string> = {}): Promise<Git> {
    const { root, gitFolder } = this.#origin as Origin;
    return this.#git.at(root, { GIT_DIR: gitFolder, GIT_WORK_TREE: root, ...env }).inert();
  }

  /** Puts the commit's version of these paths into `base`, and returns the paths of the submodules. */
  async #checkOutBase(paths: string[]): Promise<string[]> {
    const { commit, uncommitted } = this.#origin as Origin;
    const git = await this.#openOwnGit({ GIT_INDEX_FILE: join(this.home, "base.index") });
    await git.text(["read-tree", "--no-sparse-checkout", commit]);
    const committed = new Set(await git.paths(["ls-files"])).difference(new Set(uncommitted));
    const input = paths.filter((path) => committed.has(path)).join("\0");
    await git.text(["checkout-index", "--force", `--prefix=${this.#base}/`, "-z", "--stdin"], { input });
    return (await git.paths(["ls-files", "--stage"])).flatMap((entry) => /^160000 .*?\t(.*)$/s.exec(entry)?.[1] ?? []);
  }

  /** Git carries no attributes into a worktree, so none are carried out of it. */
  async #readNode(root: string, path: string): Promise<FileNode | null | undefined> {
    const node = await readNode(this.#disk, join(root, path));
    return node && node.kind !== "link" ? { ...node, attributes: undefined } : node;
  }
}

/** Lists the paths that differ from a commit or are untracked. No index is refreshed, so some may be the same. */
async function listChangedPaths(git: Git, commit: string): Promise<string[]> {
  const lists = await Promise.all([
    git.paths(["diff-index", "--name-only", "--no-renames", "--ignore-submodules=all", commit]),
    git.paths(["ls-files", "--others", "--exclude-standard"]),
  ]);
  return [...new Set(lists.flat())].sort();
}

/** Lists the files that git has been told not to look at, by assume-unchanged or skip-worktree. */
async function listUnwatchedPaths(git: Git): Promise<string[]> {
  const marked = (await git.paths(["ls-files", "-v"])).filter((entry) => /^[a-zS] /.test(entry));
  return marked.map((entry) => entry.slice(2)).filter((path) => existsSync(join(git.root, path)));
}

/** Git knows of no folder for its own sake, and of a mode only whether it lets a file run. */
function isSameToGit(a: FileNode | null, b: FileNode | null): boolean {
  const [one = null, other = null] = [a, b].map((node) => {
    if (node?.kind === "folder") return null;
    return toFileState(node?.kind === "file" ? { ...node, mode: (node.mode ?? 0) & 0o100 } : node);
  });
  return isSameState(one, other);
}

/** Puts a node at a path of bmo's own, in place of whatever is there. */
export async function placeNode(path: string, node: FileNode | null): Promise<void> {
  await rm(path, { recursive: true, force: true }).catch(
    (error) => getErrorCode(error) === "ENOTDIR" || Promise.reject(error),
  );
  if (node) await mkdir(node.kind === "folder" ? path : dirname(path), { recursive: true });
  if (node?.kind === "link") await symlink(node.target, path);
  if (node?.kind === "file") await writeFile(path, node.bytes, { mode: node.mode });
}
