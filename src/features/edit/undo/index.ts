// Edit capsules and checkpoints. The file tools record their own changes, and this finds those of everything else.
import {
  type AgentRuntime,
  defineFeature,
  type Feature,
  findReadOnlyMode,
  findRootRun,
  type Run,
  type Services,
} from "../../../agent/index.ts";
import { type Effect, mayChangeFiles, mayWriteAnywhere } from "../../../core/effect.ts";
import type { Session } from "../../../core/events.ts";
import { plural } from "../../../core/format.ts";
import { newId } from "../../../core/hash.ts";
import { isWithin } from "../../../core/paths.ts";
import { NEVER_ABORTED } from "../../../core/waiting.ts";
import { findDenial } from "../../../policy/paths.ts";
import { type Changed, capsuleOf } from "./capsules.ts";
import { checkpointOperations } from "./checkpoints.ts";
import { settingOf } from "./git-state.ts";
import { newsOf } from "./news.ts";
import { capsuleOperations } from "./operations.ts";
import type { Tracker, Work } from "./tracking/tracker.ts";
import { openWatches } from "./tracking/watches.ts";

/** Long enough for the request to have left before the preparation takes the processor. */
const PREPARE_AFTER_MS = 2;
/** A process that has been idle for this long gives its store and its watches on folders to others. */
const REST_AFTER_MS = 10 * 60 * 1000;

/** What a hook or a check may do. */
const ANY_PROGRAM: Effect = { kind: "exec", argv: [], text: "", readOnly: false };

/** What is remembered of a session's latest run. */
interface RunState {
  startedAt: number;
  /** Once it has begun to change files, the note of where the workspace stood. */
  noted?: Promise<void>;
  ranProgram: boolean;
  warnings: Set<string>;
}

export const undoFeature = defineFeature({
  name: "undo",
  scope: "tree",
  dataFiles: { "snapshots/[0-9a-f]{16}\\.db(-wal|-shm|-journal)?|ses_[0-9a-f]{12}\\.alive": "file" },
  help: { undo: ["Work", 10], redo: ["Work", 20], checkpoint: ["Work", 40] },
  events: { "checkpoint.created": { journal: ({ name }) => [{ kind: "checkpoint", lead: "Checkpoint", text: name }] } },
  create,
});

function create(agent: AgentRuntime): Feature & { service: Services["undo"] } {
  const { workspace, log, rules, git, dirs, snapshotFolder } = agent;
  const { isLocal } = agent.service("sandbox");
  const alwaysScans = agent.options.env.BMO_WATCH === "scan";
  const { root } = workspace;
  const { home, data, cache } = dirs;
  const homeFault = isWithin(root, home) ? "it holds your home folder" : undefined;
  const whyUnwatched = isLocal ? homeFault : "it is on another machine";
  const states = new WeakMap<Session, RunState>();
  let opening: Promise<Tracker> | undefined;
  let timer: Timer | undefined;

  function tracker(): Promise<Tracker> {
    const avoid = [data, cache].filter((folder) => !isWithin(folder, root));
    const parts = { dirs, snapshotFolder, alwaysScans, workspace, log, git, root, home, avoid, whyUnwatched };
    opening ??= import("./tracking/tracker.ts").then(({ Tracker }) => new Tracker(parts));
    return opening;
  }

  /** A failure in the background shows itself again when a command needs the same work done. */
  function later(milliseconds: number, work: () => Promise<unknown> | undefined): void {
    clearTimeout(timer);
    timer = setTimeout(() => work()?.catch(() => {}), milliseconds).unref();
  }

  function stateOf({ session }: Run): RunState {
    return states.getOrInsertComputed(session, () => ({
      startedAt: Date.now(),
      ranProgram: false,
      warnings: new Set(),
    }));
  }

  function begin(run: Run): Promise<void> {
    const state = stateOf(run);
    const setting = isLocal && !state.noted ? settingOf(root) : undefined;
    state.noted ??= git.head().then((head) => void run.session.append("capsule.noted", { head, setting }));
    return state.noted;
  }

  function warn(run: Run, text: string): void {
    const { warnings } = stateOf(run);
    if (!warnings.has(text)) run.session.append("warning.raised", { text });
    warnings.add(text);
  }

  function workOf(run: Run, callId: string, effects: Effect[], signal: AbortSignal): Work {
    return { session: run.session, callId, effects, promptAt: stateOf(findRootRun(run)).startedAt, signal };
  }

  async function watch(run: Run, callId: string, effects: Effect[], signal: AbortSignal): Promise<void> {
    const { session } = run;
    const state = stateOf(run);
    await Promise.all([begin(run), (await tracker()).open(workOf(run, callId, effects, signal))]);
    if (state.ranProgram || !effects.some(mayWriteAnywhere)) return;
    state.ranProgram = true;
    const unwatched = (await tracker()).blindSpots;
    if (unwatched.length === 0) return;
    session.append("capsule.noted", { unwatched, isBlind: whyUnwatched !== undefined });
    const reason = `only the files that commands name here, because ${whyUnwatched}: ${root}`;
    warn(
      run,
      `Undo covers ${whyUnwatched ? reason : `nothing in ${unwatched.join(", ")}: it is too large or unreadable`}.`,
    );
  }

  /** Warns the user of what undo cannot take back, and returns the words for the model. */
  function tell(run: Run, records: Changed[], onlyLosses: boolean = false): string | undefined {
    if (records.length === 0) return undefined;
    const nameOf = (path: string): string => (findDenial({ path }, rules) ? "a denied path" : workspace.show(path));
    const { summary, warning, hasDeletion } = newsOf(records, nameOf);
    if (warning) warn(run, warning);
    const words = [summary, warning].filter(Boolean).join(" ");
    return words && (!onlyLosses || hasDeletion || warning) ? `[${words}]` : undefined;
  }

  async function track<Result>(run: Run, work: () => Promise<Result>, signal = run.signal): Promise<Result> {
    const callId = newId("work");
    await watch(run, callId, [ANY_PROGRAM], signal);
    try {
      return await work();
    } finally {
      tell(run, await (await tracker()).report(run.session, callId));
      (await tracker()).close(run.session, callId);
    }
  }

  async function markIrreversible(effects: Effect[], signal: AbortSignal): Promise<Effect[]> {
    if (!effects.some((effect) => effect.kind === "write" && effect.deletes)) return effects;
    return (await tracker()).markIrreversible(effects, signal);
  }

  const lookAtJobs = async (): Promise<void> => (await opening)?.lookIfWatching();
  const parts = {
    agent,
    git,
    isLocal,
    lookAtJobs,
    ...agent.service("buffers"),
    commit: agent.service("tickets").commit,
  };

  async function eraseSnapshots(folder: string): Promise<void> {
    (await import("./tracking/snapshots.ts")).eraseIdleStores(log, snapshotFolder, folder);
  }

  return {
    service: { track, markIrreversible, findCapsule: capsuleOf, eraseSnapshots },
    operations: [...capsuleOperations(parts), ...checkpointOperations(parts)],

    async beforeRun(run) {
      states.delete(run.session);
      stateOf(run);
      clearTimeout(timer);
      if (whyUnwatched || findReadOnlyMode(run)) return;
      const stopFollowing = run.session.follow("now", ({ type }) => {
        if (type === "model.asked") later(PREPARE_AFTER_MS, async () => (await tracker()).look());
        if (type === "model.asked" || type === "run.ended") stopFollowing();
      });
    },

    async beforeRequest(run) {
      const records = (await (await opening)?.reportJobs(run.session)) ?? [];
      const words = tell(
        run,
        records.filter(({ besideJob }) => !besideJob),
        true,
      );
      if (words) run.session.append("note.added", { text: `While a job ran: ${words}` });
    },

    refineEffects: (run, effects) =>
      findReadOnlyMode(run) ? Promise.resolve(effects) : markIrreversible(effects, run.signal),

    async beforeEffects(run, { callId }, effects) {
      const changing = effects.filter((effect) => mayChangeFiles(effect) || mayWriteAnywhere(effect));
      if (changing.length === 0) return;
      const edited = changing.flatMap((effect) =>
        effect.kind === "write" && !effect.operand && !effect.redirection ? effect.path : [],
      );
      if (edited.length < changing.length) return watch(run, callId, changing, run.signal);
      await Promise.all([begin(run), (await tracker()).beginEdit(run.session, edited)]);
    },

    async beforeJobEffects(run, { callId }, effects) {
      const opened = await opening;
      // A job goes on when its run has been interrupted.
      if (opened?.isWatching(run.session, callId)) await opened.open(workOf(run, callId, effects, NEVER_ABORTED));
    },

    async afterEffects(run, { callId }, job) {
      const { session } = run;
      if (job && !findReadOnlyMode(run)) {
        await (await tracker()).open({ ...workOf(run, callId, [], NEVER_ABORTED), isJob: true });
        session.append("capsule.noted", { hasJob: true });
        job.then(async () => (await opening)?.closeJob(session, callId)).catch(() => {});
      }
      const opened = await opening;
      const records = (await opened?.report(session, callId)) ?? [];
      if (!job) opened?.close(session, callId);
      return { note: tell(run, records) };
    },

    async beforeStop() {
      await lookAtJobs();
      return undefined;
    },

    async afterRun(run) {
      const { session, parent } = run;
      // A sub-agent in a worktree has files of its own, which its parent knows nothing of.
      await (await opening)?.endRun(session, rules.original ? undefined : parent?.session);
      if (!parent) later(REST_AFTER_MS, () => opening?.then((opened) => opened.rest()));
      const head = stateOf(run).ranProgram ? await git.head() : null;
      if (head && head !== capsuleOf(session)?.heads[0]) session.append("capsule.noted", { movedHead: head });
    },

    async repair(session) {
      await lookAtJobs();
      const count = session.fold(openWatches).size > 0 ? await (await tracker()).recover(session) : 0;
      return count > 0 ? [`An interrupted command had made ${plural(count, "change")}, which undo now covers.`] : [];
    },

    async close() {
      clearTimeout(timer);
      await (await opening)?.dispose();
    },
  };
}
