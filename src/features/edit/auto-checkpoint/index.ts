import { existsSync } from "node:fs";
import { join } from "node:path";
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
import type { Git } from "../../../workspace/git.ts";
import { recallDraft } from "../../../workspace/nodes.ts";
import { commitAlone, TRAILER } from "./commit.ts";

const MAX_FILES = 1000;

const enabledSetting = defineSetting({
  key: "options.auto_checkpoint.enabled",
  schema: v.optional(v.boolean(), false),
});

/** A git commit after each prompt, of bmo's own changes alone. */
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
    run: ({ steps, yes }, call) => takeBack(git, steps, yes ? undefined : call),
    render: ({ commits }) =>
      [`Took back ${plural(commits.length, "commit")}, which git's reflog still has:`, ...commits].join("\n  "),
  });

  async function commit(session: Session, hasStashed: boolean): Promise<string | undefined> {
    const capsule = agent.service("undo").findCapsule(session);
    if (!capsule || capsule.isUndone || !git.isPresent) return undefined;
    const own = [...capsule.changes.values()].filter(
      (change) => isAboutContent(change) && isWithin(git.root, change.path),
    );
    const changes = own.filter((change) => !isConcealed(change, rules));
    if (changes.length === 0) return undefined;
    if (hasStashed) throw new Problem("git stash was used, so the changes may be yours.");
    if (changes.length > MAX_FILES) throw new Problem(`Over ${MAX_FILES} files changed.`);

    const drafts = changes.map((change) => recallDraft(session, change));
    const { commit: head, skipped } = await commitAlone(
      git,
      drafts,
      `bmo: ${capsule.title}\n\n${TRAILER}: ${capsule.id}\n`,
    );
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

/** `asking` is the call to confirm through, unless the user has said yes already. */
async function takeBack(git: Git, steps: number, asking: Call | undefined): Promise<{ commits: string[] }> {
  const head = await git.head();
  if (!head) throw new Problem("There is no git commit here to take back.");
  const format = `--format=%H%x00%P%x00%(trailers:key=${TRAILER},separator=%x20)%x00%h %s`;
  const log = (await git.text(["log", "--no-show-signature", "--first-parent", `-${steps}`, format]))
    .split("\n")
    .map((line) => line.split("\0"));
  const ours = log.findIndex(([, parents = "", trailer]) => !trailer || parents.includes(" "));
  if (ours >= 0 || log.length < steps) {
    const found = plural(ours < 0 ? log.length : ours, "commit");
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
  if (asking)
    await confirmChange(
      asking,
      commits.map((line) => `  take back ${line}`).join("\n"),
      "Go on?",
      "this moves your branch",
    );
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
