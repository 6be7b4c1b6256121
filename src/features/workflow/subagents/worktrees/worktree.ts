import { existsSync, readFileSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { Problem } from "../../../../core/errors.ts";
import type { FileState } from "../../../../core/file-state.ts";
import { createQueue } from "../../../../core/waiting.ts";
import type { Node } from "../../../../workspace/files.ts";
import type { Git } from "../../../../workspace/git.ts";
import { type Draft, observe } from "../../../../workspace/nodes.ts";
import type { Workspace } from "../../../../workspace/workspace.ts";
import { differing, isSameToGit, place, unwatched } from "./files.ts";

const MOST_UNCOMMITTED = 20_000;

/** What a worktree was made from. It is written last and removed first, so a folder without it holds no work. */
interface Origin {
  root: string;
  commit: string;
  gitFolder: string;
  /** The paths that differed from the commit. What they held is in `base`. */
  uncommitted: string[];
  /** The paths at which an earlier proposal did not merge, and what was put there. */
  conflicts: Record<string, FileState>;
}

/** Git can fail while it looks at another worktree that is half made or half removed. */
const inTurn = createQueue();

/** A sub-agent's checkout, and beside it what is needed to tell its work from what it was given. */
export class Worktree {
  readonly home: string;
  readonly #disk: Workspace;
  readonly #git: Git;
  #origin: Origin | undefined;

  /** `git` is that of the tree that this one is made from. */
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
    const suspects = [...new Set([...(await differing(source, commit)), ...(await unwatched(source))])].sort();
    if (suspects.length > MOST_UNCOMMITTED) {
      throw new Problem(
        `Over ${MOST_UNCOMMITTED} files are not committed, so no worktree was made. Commit or ignore them.`,
      );
    }
    await mkdir(this.home, { recursive: true, mode: 0o700 });
    await inTurn(() => source.text(["worktree", "add", "--quiet", "--detach", "--no-checkout", root, commit]));
    const own = source.at(root);
    await own.text(["reset", "--quiet", "--hard", "--no-recurse-submodules"]);
    const gitFolder = await own.text(["rev-parse", "--absolute-git-dir"]);

    const uncommitted: string[] = [];
    for (const path of suspects) {
      const [theirs, checkedOut] = [await this.#observe(source.root, path), await this.#observe(root, path)];
      if (theirs === undefined || (checkedOut !== undefined && isSameToGit(theirs, checkedOut))) continue;
      for (const folder of [root, this.#base]) await place(join(folder, path), theirs);
      uncommitted.push(path);
    }
    await this.#save({ root, commit, gitFolder, uncommitted, conflicts: await carryOver() });
  }

  /** Makes these its starting point, so that changes which have been applied are not proposed again. */
  async rebase(nodes: Map<string, Node | null>): Promise<void> {
    const origin = this.#origin as Origin;
    for (const [path, node] of nodes) await place(join(this.#base, path), node);
    await this.#save({ ...origin, uncommitted: [...new Set([...origin.uncommitted, ...nodes.keys()])] });
  }

  /** The paths that may have changed since it was made, along with `more`, each folder before what is in it. */
  async suspects(more: string[]): Promise<string[]> {
    const { commit, uncommitted } = this.#origin as Origin;
    return [...new Set([...(await differing(await this.#own(), commit)), ...uncommitted, ...more])].sort();
  }

  /** How those paths have changed. No draft can hold a huge file, a repository, or a name that is not UTF-8. */
  async *changes(paths: string[]): AsyncGenerator<{ path: string; draft?: Draft }> {
    const submodules = await this.#checkOutBase(paths);
    for (const path of submodules) {
      const entries = await this.#disk.files.list(join(this.root, path)).catch(() => []);
      if (entries.length > 0) yield { path: `${path}/` };
    }
    for (const path of paths.filter((each) => !submodules.some((folder) => each.startsWith(`${folder}/`)))) {
      const [before, after] = [await this.#observe(this.#base, path), await this.#observe(this.root, path)];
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
    // It fails if git never heard of this one.
    await inTurn(() => git.attempt(["worktree", "remove", "--force", "--force", root]));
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
  #own(env: Record<string, string> = {}): Promise<Git> {
    const { root, gitFolder } = this.#origin as Origin;
    return this.#git.at(root, { GIT_DIR: gitFolder, GIT_WORK_TREE: root, ...env }).inert();
  }

  /** Puts the commit's version of these paths into `base`, and returns the paths of the submodules. */
  async #checkOutBase(paths: string[]): Promise<string[]> {
    const { commit, uncommitted } = this.#origin as Origin;
    const git = await this.#own({ GIT_INDEX_FILE: join(this.home, "base.index") });
    await git.text(["read-tree", "--no-sparse-checkout", commit]);
    const committed = new Set(await git.paths(["ls-files"])).difference(new Set(uncommitted));
    const input = paths.filter((path) => committed.has(path)).join("\0");
    await git.text(["checkout-index", "--force", `--prefix=${this.#base}/`, "-z", "--stdin"], { input });
    return (await git.paths(["ls-files", "--stage"])).flatMap((entry) => /^160000 .*?\t(.*)$/s.exec(entry)?.[1] ?? []);
  }

  /** Git carries no attributes into a worktree, so none are carried out of it. */
  async #observe(root: string, path: string): Promise<Node | null | undefined> {
    const node = await observe(this.#disk, join(root, path));
    return node && node.kind !== "link" ? { ...node, attributes: undefined } : node;
  }
}
