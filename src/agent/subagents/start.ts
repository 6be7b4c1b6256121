// Starts a sub-agent, which is the same loop on a session of its own.
import { getErrorMessage, Problem } from "../../core/errors.ts";
import { excerptLine } from "../../core/format.ts";
import { text } from "../../core/message.ts";
import { StorageProblem } from "../../store/database.ts";
import type { StoredSession } from "../../store/session.ts";
import { listLineage } from "../feature.ts";
import { type AgentProfile, findProfile, type RunSettings, resolveModel } from "../model.ts";
import type { Call } from "../operation.ts";
import { createRun, executeRun, type Run } from "../run.ts";
import type { AgentRuntime } from "../runtime.ts";
import { emptyResult, type RunResult } from "../views/run-state.ts";
import { relayToParent } from "./records.ts";

/**
 * A tool that starts sub-agents has this `maxDepth`: the user's run and its children may start them, and theirs may
 * not.
 */
export const DELEGATING_DEPTH = 1;
const MOST_IN_A_RUN = 100;

const ROLE =
  "You are a sub-agent. Another agent gave you this task, and gets only your last message: make it complete.";

export interface SubagentOptions {
  prompt: string;
  /** This names a configured agent, unless `profile` says what the agent is. */
  agent: string;
  profile?: AgentProfile;
  /** An earlier sub-agent goes on in this session. */
  session?: StoredSession;
  /** This signal ends the sub-agent alone. */
  signal?: AbortSignal;
  /** This gives the sub-agent a place of its own to work in. */
  apart?: Isolation;
}

export interface Isolation {
  folder(child: StoredSession): string;
  /** Makes the place, has `work` done in it, and deals with what is left there. `work` is given words for the child. */
  during(
    child: StoredSession,
    signal: AbortSignal,
    work: (runtime: AgentRuntime, advice: string) => Promise<RunResult>,
  ): Promise<RunResult>;
}

export interface Subagent {
  session: StoredSession;
  /** A failure of the child's is a result too. This rejects only if the log cannot be written. */
  result: Promise<RunResult>;
}

/** Gives the run that makes this call, and throws unless a model drives it. */
export function requireModelRun({ run }: Call): Run {
  if (run?.hasModel) return run;
  throw new Problem("Only bmo's own agent has sub-agents. Give the whole task to bmo_run.");
}

/** Starts a sub-agent. It has no tool, mode or approval that its parent lacks. */
export function startSubagent(runtime: AgentRuntime, parent: Run, options: SubagentOptions): Subagent {
  const { prompt, agent, apart } = options;
  const session = options.session ?? runtime.log.create(parent.session.folder, parent.session.id);
  const profile = narrowProfile(parent, options.profile ?? findProfile(runtime.config, agent));
  const settings = inheritSettings(parent, agent, profile);
  const model = resolveModel(runtime, session, settings, profile).name;
  const release = admit(parent, runtime.config.options.agent_max_threads);
  const signal = AbortSignal.any([parent.signal, options.signal ?? parent.signal]);
  const task = excerptLine(prompt, 200);

  async function work(place: AgentRuntime, advice?: string): Promise<RunResult> {
    const content = [prompt, advice].flatMap((words) => (words ? [text(words)] : []));
    const run = createRun(place, { session, settings, signal, parent, profile });
    try {
      return await executeRun(run, { title: task, prompt: content });
    } finally {
      for (const feature of place.features) await feature.leave?.(session);
    }
  }

  async function live(): Promise<RunResult> {
    session.touch(task);
    parent.session.append("child.started", { child: session.id, agent, model, task, worktree: apart?.folder(session) });
    const stopRelaying = relayToParent({ parent: parent.session, child: session, sharesFiles: !apart });
    const result = await (apart ? apart.during(session, signal, work) : work(runtime))
      .catch((error) => failure(session, error, signal))
      .finally(stopRelaying);
    const { status, error } = result;
    parent.session.append("child.ended", { child: session.id, status, error: error ?? undefined });
    return result;
  }

  return { session, result: live().finally(release) };
}

function narrowProfile(parent: Run, profile: AgentProfile): AgentProfile {
  const allowedTools = parent.profile.tools.allowed;
  const allowed = (profile.tools.allowed ?? allowedTools)?.filter((name) => allowedTools?.includes(name) ?? true);
  return { ...profile, prompt: [ROLE, profile.prompt].filter(Boolean).join("\n\n"), tools: { allowed } };
}

function inheritSettings(parent: Run, agent: string, profile: AgentProfile): RunSettings {
  const { effort, attended, max_cost } = parent.settings;
  const model = profile.model ?? parent.model.name;
  return { agent, model, mode: parent.mode, effort, attended, max_cost };
}

/** Counts a child in, and returns what counts it out. */
function admit(parent: Run, most: number): () => void {
  const count = parent.shared;
  if (listLineage(parent).length > DELEGATING_DEPTH + 1) throw new Problem("Sub-agents go no deeper. Do it yourself.");
  if (count.subagentsStarted >= MOST_IN_A_RUN) {
    throw new Problem(`This run has started ${MOST_IN_A_RUN} sub-agents, which is the limit. Do the rest yourself.`);
  }
  if (count.subagentsRunning >= most) {
    throw new Problem(
      `As many sub-agents are running as options.agent_max_threads allows (${most}). ` +
        "Wait for one with wait_agent, or do this yourself.",
    );
  }
  count.subagentsStarted++;
  count.subagentsRunning++;
  return () => void count.subagentsRunning--;
}

function failure(session: StoredSession, error: unknown, signal: AbortSignal): RunResult {
  if (error instanceof StorageProblem) throw error;
  const status = signal.aborted ? "interrupted" : "failed";
  return { ...emptyResult(), session_id: session.id, status, error: getErrorMessage(error) };
}
