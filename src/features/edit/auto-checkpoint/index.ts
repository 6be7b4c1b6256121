// Makes a git commit of bmo's own changes after each prompt, and takes such commits back with `checkpoint undo`.
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative, resolve } from "node:path";
import * as v from "valibot";
import {
  type AgentRuntime,
  type Call,
  confirmChange,
  defineFeature,
  type Feature,
  operation,
  type Run,
  yesFlag,
} from "../../../agent/index.ts";
import { count } from "../../../config/fields.ts";
import { defineSetting } from "../../../config/schema.ts";
import type { Effect } from "../../../core/effect.ts";
import { getErrorMessage, Problem, Refusal } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { isAboutContent } from "../../../core/file-state.ts";
import { plural } from "../../../core/format.ts";
import { isWithin } from "../../../core/paths.ts";
import { isConcealed } from "../../../policy/paths.ts";
import type { FileNode } from "../../../workspace/files.ts";
import type { Git } from "../../../workspace/git.ts";
import { type FileDraft, loadFileDraft } from "../../../workspace/nodes.ts";

const MAX_FILES = 1000;
const TRAILER = "Bmo-Checkpoint";
const IN_PROGRESS = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply", "index.lock"];

const enabledSetting = defineSetting({
  key: "options.auto_checkpoint.enabled",
  schema: v.optional(v.boolean(), false),
});

/** This is an entry of a tree or an index, as `mode id`, or null for none. */
type Entry = string | null;

const getId = (entry: Entry): string => entry?.split(" ")[1] ?? "";
const getMode = (entry: Entry): string => entry?.split(" ")[0] ?? "";

interface CommitResult {
  commit: string | undefined;
  /** The changes of these files could not be told apart from the user's own. */
  skipped: string[];
}

export const autoCheckpointFeature = defineFeature({
  name: "auto-checkpoint",
  scope: "tree",
  settings: [enabledSetting],
  create,
});

function create(agent: AgentRuntime): Feature {
  const { git, rules } = agent;
  // A worktree's changes become a proposal, and no commit.
  const isEnabled = enabledSetting.read(agent.config) && agent.service("sandbox").isLocal && !rules.original;
  const usedStash = new WeakSet<Run>();
  const undo = operation({
    summary: "Take back the latest auto-checkpoint commits, and their changes",
    input: v.object({ steps: v.optional(v.pipe(count, v.description("How many; 1 by default")), 1), yes: yesFlag }),
    names: { cli: "checkpoint undo", slash: "checkpoint undo [steps]" },
    run: ({ steps, yes }, call) => undoCommits(git, steps, yes ? undefined : call),
    render: ({ commits }) =>
      [`Took back ${plural(commits.length, "commit")}, which git's reflog still has:`, ...commits].join("\n  "),
  });

  async function commit(session: Session, hasStashed: boolean): Promise<string | undefined> {
    const capsule = agent.service("undo").findCapsule(session);
    if (!capsule || capsule.isUndone || !git.isPresent) return undefined;
    const inRepository = [...capsule.changes.values()].filter(({ path }) => isWithin(git.root, path));
    const changes = inRepository.filter((change) => isAboutContent(change) && !isConcealed(change, rules));
    if (changes.length === 0) return undefined;
    if (hasStashed) throw new Problem("git stash was used, so the changes may be yours.");
    if (changes.length > MAX_FILES) throw new Problem(`Over ${MAX_FILES} files changed.`);

    const drafts = changes.map((change) => loadFileDraft(session, change));
    const message = `bmo: ${capsule.title}\n\n${TRAILER}: ${capsule.id}\n`;
    const { commit: head, skipped } = await commitOwnChanges(git, drafts, message);
    if (head) session.append("capsule.noted", { head });
    return skipped.length > 0
      ? `The checkpoint leaves out ${skipped.join(", ")}, where your own changes overlap.`
      : undefined;
  }

  async function checkpoint(session: Session, hasStashed: boolean = false): Promise<void> {
    if (!isEnabled) return;
    const text = await commit(session, hasStashed).catch(
      (error) => `No checkpoint was committed. ${getErrorMessage(error)}`,
    );
    if (text) session.append("warning.raised", { text });
  }

  return {
    operations: [undo],
    afterUserChange: checkpoint,
    async beforeEffects(run, _, effects) {
      const isStash = (effect: Effect): boolean =>
        effect.kind === "exec" && !effect.readOnly && effect.argv[0] === "git" && effect.argv.includes("stash");
      if (effects.some(isStash)) usedStash.add(run);
    },
    afterRun: (run) => checkpoint(run.session, usedStash.has(run)),
  };
}

/** Takes back the latest checkpoint commits. `call` is given if the user has yet to confirm that. */
async function undoCommits(git: Git, steps: number, call: Call | undefined): Promise<{ commits: string[] }> {
  const head = await git.head();
  if (!head) throw new Problem("There is no git commit here to take back.");
  const format = `--format=%H%x00%P%x00%(trailers:key=${TRAILER},separator=%x20)%x00%h %s`;
  const log = (await git.text(["log", "--no-show-signature", "--first-parent", `-${steps}`, format]))
    .split("\n")
    .map((line) => line.split("\0"));
  const firstForeign = log.findIndex(([, parents = "", trailer]) => !trailer || parents.includes(" "));
  if (firstForeign >= 0 || log.length < steps) {
    const found = plural(firstForeign < 0 ? log.length : firstForeign, "commit");
    throw new Refusal(
      `Only the latest ${found} can be taken back: the rest is not bmo's. Use git revert for older ones.`,
    );
  }
  const [oldest = "", target] = log.at(-1) ?? [];
  if (!target) throw new Refusal("That would take back the repository's first commit. Use `bmo undo` for its files.");
  if (await git.text(["for-each-ref", "--count=1", "--contains", oldest, "refs/remotes"])) {
    throw new Refusal("Those commits have been pushed, so nothing was changed. Use git revert.");
  }

  // git would overwrite an ignored file without a word.
  const added = ["diff-tree", "-r", "--name-only", "--no-renames", "--diff-filter=A"];
  const returning = await git.paths([...added, head, target]);
  const inTheWay = returning.find((name) => existsSync(join(git.root, name)));
  if (inTheWay) throw new Refusal(`Nothing was changed, because ${inTheWay} would be overwritten. Move it away first.`);

  const commits = log.map((fields) => fields[3] ?? "");
  const preview = commits.map((line) => `  take back ${line}`).join("\n");
  if (call) await confirmChange(call, preview, "Go on?", "this moves your branch");
  await git.attempt(["update-index", "-q", "--refresh"]);
  // A two-way merge keeps all that is staged or modified elsewhere, and fails before it would overwrite any of it.
  await git.text(["read-tree", "-m", "-u", head, target]).catch((error) => {
    throw new Refusal(
      `Nothing was changed, because the same files have changed since, by your own work or by \`bmo undo\`. Commit or stash that, or use \`bmo redo\`. ${getErrorMessage(error)}`,
    );
  });
  await git.text(["update-ref", "-m", "bmo: checkpoint undo", "HEAD", target, head]);
  return { commits };
}

/**
 * Commits just these changes on top of HEAD, by way of an index of its own. In the user's index the same changes are
 * made to the same files, so that what they had staged is still exactly what is staged.
 */
async function commitOwnChanges(git: Git, drafts: FileDraft[], message: string): Promise<CommitResult> {
  const gitFolder = resolve(git.root, await git.text(["rev-parse", "--git-dir"]));
  if (IN_PROGRESS.some((name) => existsSync(join(gitFolder, name))))
    throw new Problem("git is in the middle of something.");
  const head = await git.head();
  const toGitPath = (draft: FileDraft): string => relative(git.root, draft.path).replaceAll("\\", "/");
  const committed = head
    ? parseEntries(await git.text(["ls-tree", "-rz", "--format=%(objectmode) %(objectname) 0%x09%(path)", head]))
    : new Map();
  const staged = parseEntries(await git.text(["ls-files", "-sz"]));
  const input = drafts.map((draft) => `${toGitPath(draft)}\0`).join("");
  const checked = await git.attempt(["--no-literal-pathspecs", "check-ignore", "-z", "--stdin"], { input });
  const ignored = checked?.toString().split("\0") ?? [];
  const submodules = [...staged].flatMap(([name, entry]) => (entry.startsWith("160000") ? [`${name}/`] : []));

  const scratch = mkdtempSync(join(tmpdir(), "bmo-checkpoint-"));
  try {
    const forCommit: string[] = [];
    const forIndex: string[] = [];
    const skipped: string[] = [];
    let hasUsersFileGone = false;
    // Deletions come first: if one took a file with the user's work in it, a new file may be that work, moved.
    for (const draft of drafts.toSorted((a, b) => Number(a.after !== null) - Number(b.after !== null))) {
      const name = toGitPath(draft);
      if (ignored.includes(name) || submodules.some((folder) => name.startsWith(folder))) continue;
      const before = await storeEntry(git, name, draft.before);
      const after = await storeEntry(git, name, draft.after);
      const onHead = await mergeEntry(git, scratch, { before, after, onto: committed.get(name) ?? null });
      const onIndex = await mergeEntry(git, scratch, { before, after, onto: staged.get(name) ?? null });
      hasUsersFileGone ||= !after && getId(before) !== getId(committed.get(name) ?? null);
      if (onHead === undefined || onIndex === undefined || (hasUsersFileGone && !(before && after))) skipped.push(name);
      else if (onHead !== (committed.get(name) ?? null)) {
        forCommit.push(formatIndexLine(onHead, name, before));
        forIndex.push(formatIndexLine(onIndex, name, before));
      }
    }
    if (forCommit.length === 0) return { commit: undefined, skipped };

    const own = { env: { GIT_INDEX_FILE: join(scratch, "index") } };
    if (head) await git.text(["read-tree", head], own);
    await git.text(["update-index", "-z", "--index-info"], { ...own, input: forCommit.join("") });
    const tree = await git.text(["write-tree"], own);
    const parent = head ? ["-p", head] : [];
    const commit = await git.text(["commit-tree", "--no-gpg-sign", ...parent, tree], { input: message });
    await git.text(["update-ref", "-m", "bmo: checkpoint", "HEAD", commit, head ?? ""]);
    await git.text(["update-index", "-z", "--index-info"], { input: forIndex.join("") });
    return { commit, skipped };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

function parseEntries(listing: string): Map<string, string> {
  return new Map(Array.from(listing.matchAll(/(\d+ \w+) \d\t([^\0]*)/g), ([, entry = "", name = ""]) => [name, entry]));
}

function formatIndexLine(entry: Entry, name: string, like: Entry): string {
  return `${entry ?? `0 ${getId(like).replace(/./g, "0")}`}\t${name}\0`;
}

/** Stores a file or link as `git add` would, with the repository's line-end rules and filters. */
async function storeEntry(git: Git, name: string, node: FileNode | null): Promise<Entry> {
  if (node?.kind === "link")
    return `120000 ${await git.text(["hash-object", "-w", "--stdin"], { input: node.target })}`;
  if (node?.kind !== "file") return null;
  const id = await git.text(["hash-object", "-w", "--stdin", `--path=${name}`], { input: node.bytes });
  return `${(node.mode ?? 0) & 0o100 ? "100755" : "100644"} ${id}`;
}

/** Applies the change from `before` to `after` to the entry `onto`. Returns undefined if they conflict. */
async function mergeEntry(
  git: Git,
  scratch: string,
  { before, after, onto }: Record<"before" | "after" | "onto", Entry>,
): Promise<Entry | undefined> {
  if (onto === after || (getId(onto) === getId(before) && !(before && after))) return after;
  if (!before || !after || !onto) return undefined;
  const mode = getMode(before) === getMode(after) ? getMode(onto) : getMode(after);
  if (getId(onto) === getId(before)) return `${mode} ${getId(after)}`;

  const files: string[] = [];
  for (const entry of [onto, before, after]) {
    files.push(join(scratch, `side-${files.length}`));
    writeFileSync(files.at(-1) ?? "", (await git.attempt(["cat-file", "blob", getId(entry)])) ?? "");
  }
  const merged = await git.attempt(["merge-file", "-p", ...files]);
  return merged && `${mode} ${await git.text(["hash-object", "-w", "--stdin"], { input: merged })}`;
}
