// Undo, redo and checkpoints. The file tools record their own changes. This feature finds those of commands, jobs,
// hooks and checks, by opening a watch around each.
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
import { NEVER_ABORTED } from "../../../core/waiting.ts";
import { findDenial } from "../../../policy/paths.ts";
import { type FilesChanged, findCurrentCapsule } from "./capsules.ts";
import { createCheckpointOperations } from "./checkpoints.ts";
import { readOrigin } from "./git-state.ts";
import { createCapsuleOperations } from "./operations.ts";
import { summarizeChanges } from "./report.ts";
import type { Tracker, WatchRequest } from "./tracking/tracker.ts";
import { explainUnwatched, openWatches } from "./tracking/watches.ts";

/** The first scan waits this long, so that the model's request has left before the scan takes the processor. */
const PREPARE_AFTER_MS = 2;
/** A process that has been idle for this long gives its store and its watches on folders to others. */
const RELEASE_AFTER_MS = 10 * 60 * 1000;

/** A hook or a check may run any program, so it is watched as this effect. */
const ANY_PROGRAM: Effect = { kind: "exec", argv: [], text: "", readOnly: false };

/** This is remembered of a session's latest run. */
interface RunState {
  startedAt: number;
  /** This settles once the workspace's starting point is in the log. It is set when the run first changes files. */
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
  const { workspace, rules, git } = agent;
  const { root } = workspace;
  const { isLocal } = agent.service("sandbox");
  const whyUnwatched = explainUnwatched(agent);
  const states = new WeakMap<Session, RunState>();
  let opening: Promise<Tracker> | undefined;
  let timer: Timer | undefined;

  function getTracker(): Promise<Tracker> {
    opening ??= import("./tracking/tracker.ts").then(({ Tracker }) => new Tracker(agent));
    return opening;
  }

  /** A failure in the background shows itself again when a command needs the same work done. */
  function schedule(milliseconds: number, work: () => Promise<unknown> | undefined): void {
    clearTimeout(timer);
    timer = setTimeout(() => work()?.catch(() => {}), milliseconds).unref();
  }

  function getState({ session }: Run): RunState {
    return states.getOrInsert(session, { startedAt: Date.now(), ranProgram: false, warnings: new Set() });
  }

  function noteOrigin(run: Run): Promise<void> {
    const state = getState(run);
    const setting = isLocal && !state.noted ? readOrigin(root) : undefined;
    state.noted ??= git.head().then((head) => void run.session.append("capsule.noted", { head, setting }));
    return state.noted;
  }

  function warn(run: Run, text: string): void {
    const { warnings } = getState(run);
    if (!warnings.has(text)) run.session.append("warning.raised", { text });
    warnings.add(text);
  }

  function toRequest(run: Run, callId: string, effects: Effect[], signal: AbortSignal): WatchRequest {
    return { session: run.session, callId, effects, promptAt: getState(findRootRun(run)).startedAt, signal };
  }

  async function openWatch(run: Run, callId: string, effects: Effect[], signal: AbortSignal): Promise<void> {
    const { session } = run;
    const state = getState(run);
    await Promise.all([noteOrigin(run), (await getTracker()).open(toRequest(run, callId, effects, signal))]);
    if (state.ranProgram || !effects.some(mayWriteAnywhere)) return;
    state.ranProgram = true;
    const unwatched = (await getTracker()).blindSpots;
    if (unwatched.length === 0) return;
    session.append("capsule.noted", { unwatched, isBlind: whyUnwatched !== undefined });
    const cover = whyUnwatched
      ? `only the files that commands name here, because ${whyUnwatched}: ${root}`
      : `nothing in ${unwatched.join(", ")}: it is too large or unreadable`;
    warn(run, `Undo covers ${cover}.`);
  }

  /** Warns the user of what undo cannot take back, and returns the words for the model. */
  function reportChanges(run: Run, records: FilesChanged[], onlyLosses: boolean = false): string | undefined {
    if (records.length === 0) return undefined;
    const showPath = (path: string): string => (findDenial({ path }, rules) ? "a denied path" : workspace.show(path));
    const { summary, warning, hasDeletion } = summarizeChanges(records, showPath);
    if (warning) warn(run, warning);
    const words = [summary, warning].filter(Boolean).join(" ");
    return words && (!onlyLosses || hasDeletion || warning) ? `[${words}]` : undefined;
  }

  async function track<Result>(run: Run, work: () => Promise<Result>, signal = run.signal): Promise<Result> {
    const callId = newId("work");
    await openWatch(run, callId, [ANY_PROGRAM], signal);
    try {
      return await work();
    } finally {
      reportChanges(run, await (await getTracker()).report(run.session, callId));
      (await getTracker()).close(run.session, callId);
    }
  }

  async function markIrreversible(effects: Effect[], signal: AbortSignal): Promise<Effect[]> {
    if (!effects.some((effect) => effect.kind === "write" && effect.deletes)) return effects;
    return (await getTracker()).markIrreversible(effects, signal);
  }

  const sweepJobs = async (): Promise<void> => (await opening)?.sweepIfWatching();
  const { commit } = agent.service("tickets");
  const context = { agent, isLocal, sweepJobs, commit, workspace: agent.service("buffers").workspace };

  async function eraseSnapshots(folder: string): Promise<void> {
    (await import("./tracking/baselines.ts")).eraseIdleStores(agent, folder);
  }

  return {
    service: { track, markIrreversible, findCapsule: findCurrentCapsule, eraseSnapshots },
    operations: [...createCapsuleOperations(context), ...createCheckpointOperations(context)],

    async beforeRun(run) {
      states.delete(run.session);
      getState(run);
      clearTimeout(timer);
      if (whyUnwatched || findReadOnlyMode(run)) return;
      const stopFollowing = run.session.follow("now", ({ type }) => {
        if (type === "model.asked") schedule(PREPARE_AFTER_MS, async () => (await getTracker()).sweep());
        if (type === "model.asked" || type === "run.ended") stopFollowing();
      });
    },

    async beforeRequest(run) {
      const records = (await (await opening)?.reportJobs(run.session)) ?? [];
      const own = records.filter(({ besideJob }) => !besideJob);
      const words = reportChanges(run, own, true);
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
      if (edited.length < changing.length) return openWatch(run, callId, changing, run.signal);
      await Promise.all([noteOrigin(run), (await getTracker()).beginEdit(run.session, edited)]);
    },

    async beforeJobEffects(run, { callId }, effects) {
      const opened = await opening;
      // A job goes on when its run has been interrupted.
      if (opened?.isWatching(run.session, callId)) await opened.open(toRequest(run, callId, effects, NEVER_ABORTED));
    },

    async afterEffects(run, { callId }, job) {
      const { session } = run;
      if (job && !findReadOnlyMode(run)) {
        await (await getTracker()).open({ ...toRequest(run, callId, [], NEVER_ABORTED), isJob: true });
        session.append("capsule.noted", { hasJob: true });
        job.then(async () => (await opening)?.closeJob(session, callId)).catch(() => {});
      }
      const opened = await opening;
      const records = (await opened?.report(session, callId)) ?? [];
      if (!job) opened?.close(session, callId);
      return { note: reportChanges(run, records) };
    },

    async beforeStop() {
      await sweepJobs();
      return undefined;
    },

    async afterRun(run) {
      const { session, parent } = run;
      // A sub-agent in a worktree has files of its own, which its parent knows nothing of.
      await (await opening)?.endRun(session, rules.original ? undefined : parent?.session);
      if (!parent) schedule(RELEASE_AFTER_MS, () => opening?.then((opened) => opened.releaseIfIdle()));
      const head = getState(run).ranProgram ? await git.head() : null;
      if (head && head !== findCurrentCapsule(session)?.heads[0]) session.append("capsule.noted", { movedHead: head });
    },

    async repair(session) {
      await sweepJobs();
      const count = session.fold(openWatches).size > 0 ? await (await getTracker()).recover(session) : 0;
      return count > 0 ? [`An interrupted command had made ${plural(count, "change")}, which undo now covers.`] : [];
    },

    async close() {
      clearTimeout(timer);
      await (await opening)?.dispose();
    },
  };
}
