import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative, resolve } from "node:path";
import { Problem } from "../../../core/errors.ts";
import type { Node } from "../../../workspace/files.ts";
import type { Git } from "../../../workspace/git.ts";
import type { Draft } from "../../../workspace/nodes.ts";

export const TRAILER = "Bmo-Checkpoint";

const IN_PROGRESS = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply", "index.lock"];

/** An entry of a tree or an index, as `mode id`, or null for none. */
type Entry = string | null;

export interface Checkpointed {
  commit: string | undefined;
  /** Files whose change could not be told apart from the user's own. */
  skipped: string[];
}

/**
 * Commits just these changes on top of HEAD, by way of an index of its own. In the user's index the same changes are
 * made to the same files, so that what they had staged is still exactly what is staged.
 */
export async function commitAlone(git: Git, drafts: Draft[], message: string): Promise<Checkpointed> {
  const gitFolder = resolve(git.root, await git.text(["rev-parse", "--git-dir"]));
  if (IN_PROGRESS.some((name) => existsSync(join(gitFolder, name))))
    throw new Problem("git is in the middle of something.");
  const head = await git.head();
  const nameOf = (draft: Draft): string => relative(git.root, draft.path).replaceAll("\\", "/");
  const committed = head
    ? entriesIn(await git.text(["ls-tree", "-rz", "--format=%(objectmode) %(objectname) 0%x09%(path)", head]))
    : new Map();
  const staged = entriesIn(await git.text(["ls-files", "-sz"]));
  const input = drafts.map((draft) => `${nameOf(draft)}\0`).join("");
  const ignored =
    (await git.attempt(["--no-literal-pathspecs", "check-ignore", "-z", "--stdin"], { input }))
      ?.toString()
      .split("\0") ?? [];
  const submodules = [...staged].flatMap(([name, entry]) => (entry.startsWith("160000") ? [`${name}/`] : []));

  const scratch = mkdtempSync(join(tmpdir(), "bmo-checkpoint-"));
  try {
    const forCommit: string[] = [];
    const forIndex: string[] = [];
    const skipped: string[] = [];
    let hasUsersFileGone = false;
    // Deletions come first: if one took a file with the user's work in it, a new file may be that work, moved.
    for (const draft of drafts.toSorted((a, b) => Number(a.after !== null) - Number(b.after !== null))) {
      const name = nameOf(draft);
      if (ignored.includes(name) || submodules.some((folder) => name.startsWith(folder))) continue;
      const before = await entryFor(git, name, draft.before);
      const after = await entryFor(git, name, draft.after);
      const onHead = await carry(git, scratch, { before, after, onto: committed.get(name) ?? null });
      const onIndex = await carry(git, scratch, { before, after, onto: staged.get(name) ?? null });
      hasUsersFileGone ||= !after && idOf(before) !== idOf(committed.get(name) ?? null);
      if (onHead === undefined || onIndex === undefined || (hasUsersFileGone && !(before && after))) skipped.push(name);
      else if (onHead !== (committed.get(name) ?? null)) {
        forCommit.push(indexLine(onHead, name, before));
        forIndex.push(indexLine(onIndex, name, before));
      }
    }
    if (forCommit.length === 0) return { commit: undefined, skipped };

    const own = { env: { GIT_INDEX_FILE: join(scratch, "index") } };
    if (head) await git.text(["read-tree", head], own);
    await git.text(["update-index", "-z", "--index-info"], { ...own, input: forCommit.join("") });
    const tree = await git.text(["write-tree"], own);
    const commit = await git.text(["commit-tree", "--no-gpg-sign", ...(head ? ["-p", head] : []), tree], {
      input: message,
    });
    await git.text(["update-ref", "-m", "bmo: checkpoint", "HEAD", commit, head ?? ""]);
    await git.text(["update-index", "-z", "--index-info"], { input: forIndex.join("") });
    return { commit, skipped };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

function entriesIn(listing: string): Map<string, string> {
  return new Map(Array.from(listing.matchAll(/(\d+ \w+) \d\t([^\0]*)/g), ([, entry = "", name = ""]) => [name, entry]));
}

function indexLine(entry: Entry, name: string, like: Entry): string {
  return `${entry ?? `0 ${idOf(like).replace(/./g, "0")}`}\t${name}\0`;
}

const idOf = (entry: Entry): string => entry?.split(" ")[1] ?? "";
const modeOf = (entry: Entry): string => entry?.split(" ")[0] ?? "";

/** Stored as `git add` would, with the repository's line-end rules and filters. */
async function entryFor(git: Git, name: string, node: Node | null): Promise<Entry> {
  if (node?.kind === "link")
    return `120000 ${await git.text(["hash-object", "-w", "--stdin"], { input: node.target })}`;
  if (node?.kind !== "file") return null;
  const id = await git.text(["hash-object", "-w", "--stdin", `--path=${name}`], { input: node.bytes });
  return `${(node.mode ?? 0) & 0o100 ? "100755" : "100644"} ${id}`;
}

/** `onto` with the change from `before` to `after` made to it. Undefined if they collide. */
async function carry(
  git: Git,
  scratch: string,
  { before, after, onto }: Record<"before" | "after" | "onto", Entry>,
): Promise<Entry | undefined> {
  if (onto === after || (idOf(onto) === idOf(before) && !(before && after))) return after;
  if (!before || !after || !onto) return undefined;
  const mode = modeOf(before) === modeOf(after) ? modeOf(onto) : modeOf(after);
  if (idOf(onto) === idOf(before)) return `${mode} ${idOf(after)}`;

  const files: string[] = [];
  for (const entry of [onto, before, after]) {
    files.push(join(scratch, `side-${files.length}`));
    writeFileSync(files.at(-1) ?? "", (await git.attempt(["cat-file", "blob", idOf(entry)])) ?? "");
  }
  const merged = await git.attempt(["merge-file", "-p", ...files]);
  return merged && `${mode} ${await git.text(["hash-object", "-w", "--stdin"], { input: merged })}`;
}
