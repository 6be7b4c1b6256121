// Undo never touches `.git`, so these say what a prompt did there and how to take that back.
import { existsSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import type { Session } from "../../../core/events.ts";
import type { FileChange } from "../../../core/file-state.ts";
import { capList } from "../../../core/format.ts";
import { type Git, isBlob } from "../../../workspace/git.ts";
import { identityOf, statsOf } from "./baseline/disk.ts";
import { gitFoldersOf } from "./baseline/repository.ts";
import { type Capsule, capsules, type Setting } from "./capsules.ts";

export const HEAD_MOVED = "git's HEAD has moved since these changes were made";

/** By the entry that git keeps in its folder meanwhile: each operation, and what ends it once the files are back. */
const OPERATIONS: Record<string, [name: string, ending: string]> = {
  "rebase-merge": ["rebase", "git rebase --abort"],
  "rebase-apply": ["rebase", "git rebase --abort"],
  MERGE_HEAD: ["merge", "git reset"],
  CHERRY_PICK_HEAD: ["cherry-pick", "git reset"],
  REVERT_HEAD: ["revert", "git reset"],
};

function operationIn(root: string): string | null {
  const { gitFolder } = gitFoldersOf(root);
  return Object.keys(OPERATIONS).find((entry) => existsSync(join(gitFolder, entry))) ?? null;
}

export function settingOf(root: string): Setting {
  const stats = statsOf(root);
  return { root, identity: stats ? identityOf(root, stats) : "", operation: operationIn(root) };
}

/** bmo's own later checkpoint commits do not count. */
export async function hasHeadMoved(git: Git, session: Session, capsule: Capsule): Promise<boolean> {
  const known = new Set(capsule.heads);
  for (const { heads } of session.fold(capsules).byId.values()) {
    if (known.has(heads[0] ?? null)) for (const head of heads) known.add(head);
  }
  return known.size > 0 && !known.has(await git.head());
}

/** What an undo leaves in git, each with what to do about it. `steps` are the changes that it made. */
export async function leftInGit(git: Git, session: Session, capsule: Capsule, steps: FileChange[]): Promise<string[]> {
  const detached = steps.find(({ path, after }) => {
    return after?.kind === "file" && basename(path) === ".git" && !existsSync(gitFoldersOf(dirname(path)).gitFolder);
  });
  const folder = detached && relative(git.root, dirname(detached.path));
  const worktree = `The files in ${folder} are back, but git no longer knows that worktree. Move them into a new one.`;
  return [...(detached ? [worktree] : []), ...(await leftInRepository(git, session, capsule, steps))];
}

async function leftInRepository(git: Git, session: Session, capsule: Capsule, steps: FileChange[]): Promise<string[]> {
  if (!git.isPresent) return [];
  const operation = operationIn(git.root);
  const [name, ending] = (capsule.setting?.operation === null && OPERATIONS[operation ?? ""]) || [];
  if (name) return [`git is still in the middle of the ${name} that this prompt began. \`${ending}\` ends it.`];

  const [head, [firstHead]] = [await git.head(), capsule.heads];
  if (capsule.movedHead && head !== firstHead) {
    const before = firstHead
      ? `It was at ${firstHead.slice(0, 12)} before, and \`git reflog\` shows the way back.`
      : "";
    return [`This prompt moved git's HEAD, as a commit or a checkout does, and that is kept. ${before}`.trim()];
  }
  const staged = head && head === firstHead && steps.length > 0 ? await stagedAmong(git, session, steps) : [];
  if (staged.length === 0) return [];
  return [
    `git's index still has what was undone in ${capList(staged, 5).join(", ")}. \`git restore --staged\` drops it.`,
  ];
}

async function stagedAmong(git: Git, session: Session, steps: FileChange[]): Promise<string[]> {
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
