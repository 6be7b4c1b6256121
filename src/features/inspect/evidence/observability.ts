import {
  type AgentRuntime,
  buildHandoff,
  costs,
  type Handoff,
  listCues,
  readActivity,
  readUsageStatus,
  type SessionState,
  type Spending,
} from "../../../agent/index.ts";
import type { Session } from "../../../core/events.ts";
import { excerptLine, formatTable, plural } from "../../../core/format.ts";

export interface Observability extends Spending {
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
  /** How many cues wait on the user. */
  user_cues: number;
  capsule: Handoff;
}

const STATES: Record<SessionState, string> = {
  empty: "nothing has run yet",
  running: "running",
  waiting: "waiting for your answer",
  cut_off: "cut off: bmo was killed or crashed",
  completed: "completed",
  failed: "failed",
  stopped: "stopped short",
  interrupted: "interrupted",
};

export function observe({ log, features }: AgentRuntime, session: Session): Observability {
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

export function renderObservability(observed: Observability): string {
  const { session_id, title, state, error, model, agent, mode, turns, cost_usd, context_share, capsule } = observed;
  const session = [session_id, title].filter(Boolean).join("  ");
  if (state === "empty") return `${session}: ${STATES.empty}.`;
  const changed = capsule.files_changed.length + capsule.omitted.files_changed;
  const lastCheck = capsule.checks.at(-1);
  const rows = {
    session,
    "branch of": observed.parent_id,
    state: [STATES[state], error].filter(Boolean).join(". "),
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
