// Undo never touches `.git`. This file finds what a prompt did there, and tells the user how to take that back.
import { existsSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import type { Session } from "../../../core/events.ts";
import type { FileChange } from "../../../core/file-state.ts";
import { capList } from "../../../core/format.ts";
import { type Git, isBlob } from "../../../workspace/git.ts";
import { capsuleView, type EditCapsule, type WorkspaceOrigin } from "./capsules.ts";
import { readStats, readTextOrEmpty, toInodeIdentity } from "./disk.ts";

export const HEAD_MOVED = "git's HEAD has moved since these changes were made";

/** Each key is the entry that git keeps in its folder during an operation. `ending` ends it once the files are back. */
const OPERATIONS: Record<string, [name: string, ending: string]> = {
  "rebase-merge": ["rebase", "git rebase --abort"],
  "rebase-apply": ["rebase", "git rebase --abort"],
  MERGE_HEAD: ["merge", "git reset"],
  CHERRY_PICK_HEAD: ["cherry-pick", "git reset"],
  REVERT_HEAD: ["revert", "git reset"],
};

/** `steps` are the changes that the undo made. */
type CompletedUndo = { git: Git; session: Session; capsule: EditCapsule; steps: FileChange[] };

export function readOrigin(root: string): WorkspaceOrigin {
  const stats = readStats(root);
  return { root, identity: stats ? toInodeIdentity(root, stats) : "", operation: findGitOperation(root) };
}

/** Says whether git's HEAD has moved since a capsule began. bmo's own later checkpoint commits do not count. */
export async function hasHeadMoved(git: Git, session: Session, capsule: EditCapsule): Promise<boolean> {
  const known = new Set(capsule.heads);
  for (const { heads } of session.fold(capsuleView).byId.values()) {
    if (known.has(heads[0] ?? null)) for (const head of heads) known.add(head);
  }
  return known.size > 0 && !known.has(await git.head());
}

/** Describes what an undo leaves in git, and what to do about it. */
export async function describeGitState(undone: CompletedUndo): Promise<string[]> {
  const { git, steps } = undone;
  const detached = steps.find(({ path, after }) => {
    return after?.kind === "file" && basename(path) === ".git" && !existsSync(findGitFolders(dirname(path)).gitFolder);
  });
  const folder = detached && relative(git.root, dirname(detached.path));
  const worktree = `The files in ${folder} are back, but git no longer knows that worktree. Move them into a new one.`;
  return [...(detached ? [worktree] : []), ...(await describeRepository(undone))];
}

function findGitOperation(root: string): string | null {
  const { gitFolder } = findGitFolders(root);
  return Object.keys(OPERATIONS).find((entry) => existsSync(join(gitFolder, entry))) ?? null;
}

async function describeRepository({ git, session, capsule, steps }: CompletedUndo): Promise<string[]> {
  if (!git.isPresent) return [];
  const operation = findGitOperation(git.root);
  const [name, ending] = (capsule.setting?.operation === null && OPERATIONS[operation ?? ""]) || [];
  if (name) return [`git is still in the middle of the ${name} that this prompt began. \`${ending}\` ends it.`];

  const [head, [firstHead]] = [await git.head(), capsule.heads];
  if (capsule.movedHead && head !== firstHead) {
    const before = firstHead
      ? `It was at ${firstHead.slice(0, 12)} before, and \`git reflog\` shows the way back.`
      : "";
    return [`This prompt moved git's HEAD, as a commit or a checkout does, and that is kept. ${before}`.trim()];
  }
  const staged = head && head === firstHead && steps.length > 0 ? await findStaged(git, session, steps) : [];
  if (staged.length === 0) return [];
  return [
    `git's index still has what was undone in ${capList(staged, 5).join(", ")}. \`git restore --staged\` drops it.`,
  ];
}

async function findStaged(git: Git, session: Session, steps: FileChange[]): Promise<string[]> {
  const undone = new Map(steps.map(({ path, before }) => [relative(git.root, path).replaceAll(sep, "/"), before]));
  const listed = String((await git.attempt(["diff-index", "--cached", "--raw", "--no-renames", "-z", "HEAD"])) ?? "");
  return [...listed.matchAll(/ (\w+) (\w)\0([^\0]+)\0/g)].flatMap(([, id = "", status, name = ""]) => {
    const state = undone.get(name);
    const bytes = state?.kind === "file" ? session.getBlob(state.hash) : undefined;
    const isStaged =
      status === "D" ? state === null : status === "U" ? state !== undefined : bytes && isBlob(id, bytes);
    return isStaged ? name : [];
  });
}

/** In a submodule or a linked worktree, `.git` is a file that points to the real folder. */
export function findGitFolders(top: string): { gitFolder: string; commonFolder: string } {
  const pointer = readTextOrEmpty(join(top, ".git")).replace(/^gitdir: /, "");
  const gitFolder = resolve(top, pointer.trim() || ".git");
  return { gitFolder, commonFolder: resolve(gitFolder, readTextOrEmpty(join(gitFolder, "commondir")).trim()) };
}
