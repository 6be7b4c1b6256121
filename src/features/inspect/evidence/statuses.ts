// Builds a session's status and its cue ledger, and runs any feature's status to warm its cache or to report it.
import {
  type AgentRuntime,
  buildHandoff,
  type Call,
  type Cue,
  costs,
  type Feature,
  type Handoff,
  isLive,
  listCues,
  type Operation,
  type Run,
  readActivity,
  readInput,
  readUsageStatus,
  type SessionState,
  type Spending,
} from "../../../agent/index.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { excerptLine, formatTable, plural } from "../../../core/format.ts";
import { newId } from "../../../core/hash.ts";
import { unlessAborted, withDeadline } from "../../../core/waiting.ts";
import { getJournalSeries } from "./journal.ts";

interface Observability extends Spending {
  source: "log";
  session_id: string;
  title: string | null;
  folder: string;
  parent_id: string | null;
  state: SessionState;
  error: string | null;
  /** These four are the latest run's. */
  run_id: string | null;
  model: string | null;
  agent: string | null;
  mode: string | null;
  turns: number;
  events: number;
  tokens: number;
  context_share: number | null;
  /** This many cues wait on the user. */
  user_cues: number;
  capsule: Handoff;
}

interface CueLedger {
  /** The source is `live` when the ledger holds something that only this process knows. */
  source: "log" | "live";
  session_id: string;
  state: SessionState;
  next_actor: Cue["actor"] | null;
  cues: Cue[];
  omitted: number;
}

const STATE_LABELS: Record<SessionState, string> = {
  empty: "nothing has run yet",
  running: "running",
  waiting: "waiting for your answer",
  cut_off: "cut off: bmo was killed or crashed",
  completed: "completed",
  failed: "failed",
  stopped: "stopped short",
  interrupted: "interrupted",
};

const MAX_CUES = 60;
const CUE_HEADINGS = { user: "Waiting on you", agent: "With the agent" };

const STATUS_TIMEOUT_SECONDS = 3;

export function buildObservability({ log, features }: AgentRuntime, session: Session): Observability {
  const row = log.describe(session.id);
  const { state, run, ending, turns } = readActivity(session);
  const { usage, cost_usd } = structuredClone(session.fold(costs).total);
  return {
    source: "log",
    session_id: session.id,
    title: row?.title ?? null,
    folder: session.folder,
    parent_id: row?.parent_id ?? null,
    state,
    error: ending?.error ? excerptLine(ending.error, 400) : null,
    run_id: run?.id ?? null,
    model: run?.model ?? null,
    agent: run?.agent ?? null,
    mode: run?.mode ?? null,
    turns,
    events: session.lastSeq,
    tokens: Object.values(usage).reduce((sum, tokens) => sum + tokens, 0),
    usage,
    cost_usd,
    context_share: readUsageStatus(session).contextShare,
    user_cues: listCues(session, features).filter((cue) => cue.actor === "user").length,
    capsule: buildHandoff(session, features),
  };
}

export function buildCueLedger(session: Session, features: Feature[]): CueLedger {
  const { state } = readActivity(session);
  const cues = listCues(session, features);
  // Between runs, what is the agent's to do still waits for the user's word.
  const whenIdle = cues.length > 0 ? "user" : null;
  return {
    source: cues.some(isLive) ? "live" : "log",
    session_id: session.id,
    state,
    next_actor: state === "running" ? "agent" : whenIdle,
    cues: cues.slice(0, MAX_CUES),
    omitted: Math.max(0, cues.length - MAX_CUES),
  };
}

export function renderObservability(observed: Observability): string {
  const { session_id, title, state, error, model, agent, mode, turns, cost_usd, context_share, capsule } = observed;
  const session = [session_id, title].filter(Boolean).join("  ");
  if (state === "empty") return `${session}: ${STATE_LABELS.empty}.`;
  const changed = capsule.files_changed.length + capsule.omitted.files_changed;
  const lastCheck = capsule.checks.at(-1);
  const rows = {
    session,
    "branch of": observed.parent_id,
    state: [STATE_LABELS[state], error].filter(Boolean).join(". "),
    work: `${model ? `${plural(turns, "turn")} on ${model}` : "no model"}, as ${agent} in ${mode} mode`,
    tokens: describeTokens(observed),
    cost: cost_usd === null ? "unknown" : `$${cost_usd.toFixed(4)}`,
    context: context_share !== null && `${Math.round(context_share * 100)}% of the window`,
    changed: changed > 0 && `${plural(changed, "file")}, lately ${capsule.files_changed.slice(-3).join(", ")}`,
    "last command": lastCheck && `${lastCheck.outcome}: ${lastCheck.command}`,
    "for you":
      observed.user_cues > 0 && `${plural(observed.user_cues, "cue")}: see /cue-ledger or \`bmo session cues\``,
  };
  return formatTable(Object.entries(rows).flatMap(([name, value]) => (value ? [[name, value]] : [])));
}

function describeTokens({ tokens, usage }: Observability): string {
  const shown = (count: number): string => count.toLocaleString("en");
  return `${shown(tokens)} (${shown(usage.output_tokens)} out, ${shown(usage.cache_read_tokens)} read from the cache)`;
}

export function renderCueLedger({ cues, omitted }: CueLedger): string {
  const groups = Array.from(
    Map.groupBy(cues, (cue) => cue.actor),
    ([actor, own]) =>
      [`${CUE_HEADINGS[actor]}:`, ...own.map(({ text, next }) => `  - ${text}\n    ${next}`)].join("\n"),
  );
  return [...groups, ...(omitted > 0 ? [`And ${omitted} more.`] : [])].join("\n\n") || "Nothing is waiting.";
}

export function listAllOperations({ features }: AgentRuntime): Operation[] {
  return features.flatMap((feature) => feature.operations ?? []);
}

/** Runs an operation with its defaults. A status that could start something takes `config_only`, and then does not. */
export async function runWithDefaults(operation: Operation, call: Call): Promise<unknown> {
  const reading = readInput(operation, { config_only: true });
  if ("faults" in reading) throw new Problem("It needs an argument.");
  const answer = operation.prepare(reading.input, call).then((prepared) => prepared.run());
  return withDeadline(STATUS_TIMEOUT_SECONDS, "It did not answer in time.", undefined, ({ signal }) =>
    unlessAborted(answer, signal),
  );
}

/** Has every status of a long session store its folds, so that whoever asks next reads only the log's tail. */
export async function warmFolds(agent: AgentRuntime, run: Run): Promise<void> {
  const { session, signal } = run;
  const call: Call = {
    id: newId("call"),
    session,
    signal,
    sessionName: session.id,
    run,
    withLease: (work) => work(),
    authorize: () => Promise.reject(new Problem("A status has no effects.")),
  };
  getJournalSeries(agent.manifests).total(session);
  for (const operation of listAllOperations(agent)) {
    // It is only a cache, so a status that fails must not fail the run.
    if (operation.isStatus && operation.onSession) await runWithDefaults(operation, call).catch(() => {});
  }
}
