// A run is the work on one prompt. `createRun` sets one up, and `executeRun` takes it from the lease to its result.
import { getErrorMessage, LimitReached, Problem, Refusal } from "../core/errors.ts";
import type { Compaction, Events, Mode, RunStatus } from "../core/events.ts";
import { type Content, getText } from "../core/message.ts";
import type { ChosenModel } from "../core/model.ts";
import { StorageProblem } from "../store/database.ts";
import type { StoredSession } from "../store/session.ts";
import { estimateRequestTokens } from "./context/fit.ts";
import { assembleRequest } from "./context/request.ts";
import { collectBlocks, listLineage } from "./feature.ts";
import { Gate } from "./gate.ts";
import { admitPrompt, agentLoop } from "./loop.ts";
import { type AgentProfile, findProfile, type PromptSettings, resolveModel } from "./model.ts";
import { closeUnanswered, takeLease } from "./recovery.ts";
import type { AgentRuntime } from "./runtime.ts";
import { createToolbox, type Toolbox } from "./tools/toolbox.ts";
import { followMode } from "./views/plan.ts";
import { predictEnding, type RunResult, runState } from "./views/run-state.ts";

export interface RunOptions {
  session: StoredSession;
  settings: PromptSettings;
  signal: AbortSignal;
  /** A sub-agent's run names the run that started it. */
  parent?: Run;
  /** By default the profile is the configured agent that `settings` names. */
  profile?: AgentProfile;
  /** When another program makes the calls, it uses these tools, and the run has no model. */
  externalTools?: Toolbox;
}

export interface Run {
  readonly agent: AgentRuntime;
  readonly session: StoredSession;
  readonly settings: PromptSettings;
  readonly profile: AgentProfile;
  readonly parent: Run | undefined;
  /** This signal fires however the run is interrupted. */
  readonly signal: AbortSignal;
  /** `executeRun` aborts this when any process logs a request to cancel. */
  readonly cancellation: AbortController;
  /** The mode follows the session's, so it may change while the run goes on. */
  readonly mode: Mode;
  /** The prompt came with its mode, as by `--mode`. */
  readonly isModeNamed: boolean;
  /** Someone follows the run, and will answer its questions. */
  readonly isAttended: boolean;
  readonly hasModel: boolean;
  /** Reading this throws unless `hasModel` is true. */
  readonly model: ChosenModel;
  readonly toolbox: Toolbox;
  readonly gate: Gate;
  /** The user's run and the sub-agents at every depth below it share these counts, which limits are held against. */
  readonly shared: { awaitingModel: Set<Run>; subagentsRunning: number; subagentsStarted: number };
  /** Switches to the model and tools of the mode that the run is in by now. Call it between requests. */
  syncWithMode(): void;
}

/** A run either answers a prompt, or does other work that needs the session to itself, such as a compaction. */
export type RunTask = { title: string } & (PromptTask | { work(): Promise<void> });

interface PromptTask {
  prompt: Content[];
  /** The sender can approve afterwards what the run leaves waiting, such as a plan. */
  canApprove?: boolean;
}

/** Picks the run's mode, model and tools. It throws if they cannot work, and it logs nothing. */
export function createRun(agent: AgentRuntime, options: RunOptions): Run {
  const { session, settings, parent, externalTools } = options;
  const profile = options.profile ?? findProfile(agent.config, settings.agent);
  const isUsersPrompt = !parent && !externalTools;
  const isModeNamed = isUsersPrompt && settings.mode !== undefined;
  const readMode = isUsersPrompt
    ? followMode(session, agent.features, settings.mode)
    : (): Mode => settings.mode ?? "code";
  const depth = parent ? listLineage(parent).length : 0;
  const cancellation = new AbortController();

  function resolveForMode(mode: Mode): { mode: Mode; model?: ChosenModel; toolbox: Toolbox } {
    if (externalTools) return { mode, toolbox: externalTools };
    const model = resolveModel(agent, session, { ...settings, mode }, profile);
    return { mode, model, toolbox: createToolbox(agent, profile, model, depth) };
  }

  let current = resolveForMode(readMode());
  let gate: Gate | undefined;
  // Nobody should pay for a plan, only to learn that the model which carries it out has no key or no price.
  if (isUsersPrompt && !isModeNamed && current.mode === "plan")
    resolveModel(agent, session, { ...settings, mode: "code" }, profile);

  const run: Run = {
    agent,
    session,
    settings,
    profile,
    parent,
    signal: AbortSignal.any([options.signal, cancellation.signal]),
    cancellation,
    isModeNamed,
    isAttended: settings.attended,
    hasModel: !externalTools,
    shared: parent?.shared ?? { awaitingModel: new Set(), subagentsRunning: 0, subagentsStarted: 0 },
    get mode() {
      return readMode();
    },
    get model() {
      if (!current.model) throw new Error("This run has no model");
      return current.model;
    },
    get toolbox() {
      return current.toolbox;
    },
    get gate() {
      gate ??= new Gate(run);
      return gate;
    },
    syncWithMode() {
      if (run.mode === current.mode) return;
      current = resolveForMode(run.mode);
      session.append("run.shifted", { mode: current.mode, model: run.model.name });
    },
  };
  return run;
}

/** Carries out a run. However it ends, the log is left with a valid history. */
export async function executeRun(run: Run, task: RunTask): Promise<RunResult> {
  const { session, agent } = run;
  using lease = await takeLease(session, agent.features);
  session.touch(task.title);
  const stopFollowing = session.follow(
    "now",
    ({ type }) => type === "run.cancel_requested" && run.cancellation.abort(),
  );
  try {
    session.append("run.started", describeStart(run));
    for (const { text } of lease.repairs) session.append("warning.raised", { text });

    let ending: Events["run.ended"];
    try {
      await ("prompt" in task ? answerPrompt(run, task) : task.work());
      ending = predictEnding(session);
    } catch (error) {
      ending = toEnding(error, run);
    }

    closeUnanswered(session, `The run was ${ending.status === "interrupted" ? "cancelled" : "ended"} first.`);
    await tellFeaturesOfEnd(run, ending.status);
    session.append("run.ended", ending);
    return structuredClone(session.fold(runState).result);
  } finally {
    stopFollowing();
  }
}

function describeStart(run: Run): Events["run.started"] {
  const { settings, mode } = run;
  const modelWasNamed = run.hasModel && settings.model !== undefined && !settings.is_model_passing;
  return { model: run.hasModel ? run.model.name : "", modelWasNamed, agent: settings.agent, mode };
}

async function answerPrompt(run: Run, { prompt: content, canApprove }: PromptTask): Promise<void> {
  for (const feature of run.agent.features) await feature.beforeRun?.(run, getText({ content }));
  await admitPrompt(run, { content });
  await agentLoop(run);
  if (run.parent) return;

  const waiting = await collectBlocks(run, (feature) => feature.afterAnswer?.(run));
  if (!waiting || canApprove) return;
  // Whoever named the mode has got all that they asked for.
  if (!run.isModeNamed) throw new Refusal(waiting);
  run.session.append("warning.raised", { text: waiting });
}

/** One feature's failure keeps neither the others from tidying up nor the run from being closed. */
async function tellFeaturesOfEnd(run: Run, status: RunStatus): Promise<void> {
  for (const feature of run.agent.features) {
    try {
      await feature.afterRun?.(run, status);
    } catch (error) {
      if (error instanceof StorageProblem) throw error;
      run.session.append("warning.raised", { text: `Tidying up after the run failed: ${getErrorMessage(error)}` });
    }
  }
}

function toEnding(error: unknown, run: Run): Events["run.ended"] {
  // With no log to close the run in, it is left open, as after a crash.
  if (error instanceof StorageProblem) throw error;
  if (run.signal.aborted) return { status: "interrupted", error: "The run was interrupted." };
  if (error instanceof LimitReached) return { status: "stopped", error: error.message, isAtLimit: true };
  return { status: error instanceof Refusal ? "stopped" : "failed", error: getErrorMessage(error) };
}

/**
 * Summarises the conversation because the user has asked, in a run of its own. It returns null if too little could go.
 */
export async function compactNow(run: Run): Promise<Compaction | null> {
  const { compact } = await import("./context/compact.ts");
  let compaction: Compaction | undefined;
  async function work(): Promise<void> {
    const request = await assembleRequest(run);
    const size = estimateRequestTokens(request);
    compaction = await compact(run, { cause: "request", request, target: size / 2, ceiling: size });
  }
  const { error } = await executeRun(run, { title: "", work });
  if (error) throw new Problem(error);
  return compaction ?? null;
}
