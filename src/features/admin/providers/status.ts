// Two statuses: which providers are ready, and what bmo does about rate limits and outages.
import * as v from "valibot";
import { type Operation, status } from "../../../agent/index.ts";
import { flag } from "../../../config/fields.ts";
import type { Config } from "../../../config/schema.ts";
import { UsageProblem } from "../../../core/errors.ts";
import type { View } from "../../../core/events.ts";
import { formatTable, plural } from "../../../core/format.ts";
import type { RecoveryStep } from "../../../core/model.ts";
import type { ProviderSources } from "../../../providers/credentials.ts";
import { DEFAULT_RETRIES } from "../../../providers/router.ts";
import { listProviderStatuses } from "../../../providers/status.ts";
import { chooseTarget, type ModelTarget, resolveFallbacks } from "../../../providers/target.ts";

interface Attempt {
  seq: number;
  time: string;
  model: string | null;
  step: RecoveryStep;
  next: string | null;
  delay_ms: number;
  reason: string;
  /** The outcome is `answered by provider/model`, or else how the request's run ended. */
  outcome: string;
}

interface RecoveryHistory {
  /** The latest run began with this model. */
  model: string | null;
  steps: Partial<Record<RecoveryStep, number>>;
  /** This counts the replies of each model. */
  replies: Record<string, number>;
  /** These are the latest failed attempts. `steps` counts them all. */
  attempts: Attempt[];
}

interface RecoveryStatus {
  source: "config" | "log";
  model: string | null;
  max_retries: number;
  fallbacks: { model: string; step: RecoveryStep; usable: boolean; detail: string | null }[];
  settings: Config["options"]["tpm_recovery"];
  runtime: (RecoveryHistory & { session_id: string }) | null;
}

const MAX_ATTEMPTS = 50;
const PENDING = "pending";

const recoveries: View<RecoveryHistory> = {
  name: "recoveryRuntime",
  initial: () => ({ model: null, steps: {}, replies: {}, attempts: [] }),
  on: {
    "run.started": (state, { model }) => {
      state.model = model;
      settleAttempts(state, "interrupted");
    },
    "model.retried": ({ steps, attempts }, { step = "retry", model = null, next = null, delayMs, reason }, event) => {
      steps[step] = (steps[step] ?? 0) + 1;
      const time = new Date(event.time).toISOString();
      attempts.push({ seq: event.seq, time, model, step, next, delay_ms: delayMs, reason, outcome: PENDING });
      if (attempts.length > MAX_ATTEMPTS) attempts.shift();
    },
    "model.replied": (state, { message: { origin } }) => {
      state.replies[origin] = (state.replies[origin] ?? 0) + 1;
      settleAttempts(state, `answered by ${origin}`);
    },
    "run.ended": (state, { status }) => settleAttempts(state, status),
  },
};

export function createProviderStatusOperation(sources: ProviderSources, config: Config): Operation {
  return status({
    summary: "Show which model providers are ready, and what the others lack",
    input: v.object({}),
    names: {
      cli: "config show-provider-status",
      slash: "provider-status",
      tool: "get_provider_status",
      http: "GET /v1/provider-status",
    },
    run: () => ({
      source: "config",
      model: tryChooseTarget(config.model, sources).target?.name ?? null,
      providers: listProviderStatuses(sources, config.model),
    }),
    render: ({ model, providers }) =>
      [
        formatTable(providers.map(({ id, status, detail }) => [id, status, detail])),
        "",
        model ? `The model is ${model}.` : "No model is ready.",
        "This comes from config alone: no provider was contacted.",
      ].join("\n"),
  });
}

export function createRecoveryOperation(sources: ProviderSources, config: Config): Operation {
  const settings = config.options.tpm_recovery;

  function buildStatus(runtime: RecoveryStatus["runtime"]): RecoveryStatus {
    const { target } = tryChooseTarget(runtime?.model ?? config.model, sources);
    const fallbacks = (target ? resolveFallbacks(target, settings, sources) : []).map(
      ({ name, step, fault, excluded }) => {
        const detail = fault ?? (excluded ? `left out by ${excluded}` : null);
        return { model: name, step, usable: detail === null, detail };
      },
    );
    const max_retries = target?.provider.settings.max_retries ?? DEFAULT_RETRIES;
    const source = runtime ? "log" : "config";
    return { source, model: target?.name ?? null, max_retries, fallbacks, settings, runtime };
  }

  return status({
    summary: "Show what bmo does, and did, about rate limits and outages",
    input: v.object({ runtime: flag("Add what happened in the session") }),
    names: {
      cli: "config show-tpm-recovery",
      slash: "recovery",
      tool: "get_tpm_recovery",
      http: "GET /v1/tpm-recovery/posture",
    },
    onSession: true,
    run({ runtime }, call) {
      // Asked from within a session, or of one, the question is about that session.
      if (!(runtime ?? call.sessionName)) return buildStatus(null);
      return buildStatus({ session_id: call.session.id, ...structuredClone(call.session.fold(recoveries)) });
    },
    render: (output) => [renderFallbacks(output), renderHistory(output)].join("\n\n"),
  });
}

/** Finds the model that a name, or its absence, leads to, or says why there is none. */
export function tryChooseTarget(
  name: string | undefined,
  sources: ProviderSources,
): { target?: ModelTarget; fault?: string } {
  try {
    return { target: chooseTarget(name, sources) };
  } catch (error) {
    if (error instanceof UsageProblem) return { fault: error.message };
    throw error;
  }
}

function settleAttempts({ attempts }: RecoveryHistory, outcome: string): void {
  for (const attempt of attempts) if (attempt.outcome === PENDING) attempt.outcome = outcome;
}

function renderFallbacks({ model, max_retries: retries, fallbacks }: RecoveryStatus): string {
  if (!model) return "No model is ready. See `bmo config show-provider-status`.";
  const rows = fallbacks.map(({ model, step, detail }) => [step.replace("_", " "), model, detail ?? "ready"]);
  const plan = formatTable([["retry", model, `up to ${plural(retries, "time")}`], ...rows]);
  return `When ${model} fails, in this order:\n${plan}`;
}

function renderHistory({ runtime }: RecoveryStatus): string {
  if (!runtime) return "This comes from config alone. Add --runtime for what happened in a session.";
  const { session_id: session, steps, replies, attempts } = runtime;
  const total = Object.values(steps).reduce((sum, count) => sum + count, 0);
  const lines = attempts.map(({ time, step, reason, delay_ms: delay, outcome }) => {
    const wait = delay > 0 ? ` after ${(delay / 1000).toFixed(1)} s` : "";
    return `${time}  ${reason}\n  ${step.replaceAll("_", " ")}${wait}; ${outcome}`;
  });
  const counts = Object.entries(replies).map(([model, count]) => `${plural(count, "reply", "replies")} from ${model}`);
  return [`From the log of ${session}: ${plural(total, "step")} of recovery.`, ...lines, ...counts].join("\n");
}
