import * as v from "valibot";
import { type Operation, status } from "../../../agent/index.ts";
import { flag } from "../../../config/fields.ts";
import type { Config } from "../../../config/schema.ts";
import type { View } from "../../../core/events.ts";
import { formatTable, plural } from "../../../core/format.ts";
import type { RecoveryStep } from "../../../core/model.ts";
import type { ProviderSources } from "../../../providers/credentials.ts";
import { DEFAULT_RETRIES } from "../../../providers/router.ts";
import { resolveFallbacks } from "../../../providers/target.ts";
import { tryTarget } from "./status.ts";

interface Attempt {
  seq: number;
  time: string;
  model: string | null;
  step: RecoveryStep;
  next: string | null;
  delay_ms: number;
  reason: string;
  /** What became of the request: `answered by provider/model`, or how its run ended. */
  outcome: string;
}

interface Runtime {
  /** The model that the latest run set out with. */
  model: string | null;
  steps: Partial<Record<RecoveryStep, number>>;
  /** How many replies each model gave. */
  replies: Record<string, number>;
  /** The latest failed attempts. `steps` counts them all. */
  attempts: Attempt[];
}

interface Posture {
  source: "config" | "log";
  model: string | null;
  max_retries: number;
  fallbacks: { model: string; step: RecoveryStep; usable: boolean; detail: string | null }[];
  settings: Config["options"]["tpm_recovery"];
  runtime: (Runtime & { session_id: string }) | null;
}

const MOST_ATTEMPTS = 50;
const PENDING = "pending";

const recoveries: View<Runtime> = {
  name: "recoveryRuntime",
  initial: () => ({ model: null, steps: {}, replies: {}, attempts: [] }),
  on: {
    "run.started": (state, { model }) => {
      state.model = model;
      settle(state, "interrupted");
    },
    "model.retried": ({ steps, attempts }, { step = "retry", model = null, next = null, delayMs, reason }, event) => {
      steps[step] = (steps[step] ?? 0) + 1;
      const time = new Date(event.time).toISOString();
      attempts.push({ seq: event.seq, time, model, step, next, delay_ms: delayMs, reason, outcome: PENDING });
      if (attempts.length > MOST_ATTEMPTS) attempts.shift();
    },
    "model.replied": (state, { message: { origin } }) => {
      state.replies[origin] = (state.replies[origin] ?? 0) + 1;
      settle(state, `answered by ${origin}`);
    },
    "run.ended": (state, { status }) => settle(state, status),
  },
};

function settle({ attempts }: Runtime, outcome: string): void {
  for (const attempt of attempts) if (attempt.outcome === PENDING) attempt.outcome = outcome;
}

export function recoveryOperation(sources: ProviderSources, config: Config): Operation {
  const settings = config.options.tpm_recovery;

  function postureOf(runtime: Posture["runtime"]): Posture {
    const { target } = tryTarget(runtime?.model ?? config.model, sources);
    const fallbacks = (target ? resolveFallbacks(target, settings, sources) : []).map(
      ({ name, step, fault, excluded }) => {
        const detail = fault ?? (excluded ? `left out by ${excluded}` : null);
        return { model: name, step, usable: detail === null, detail };
      },
    );
    const max_retries = target?.provider.settings.max_retries ?? DEFAULT_RETRIES;
    return {
      source: runtime ? "log" : "config",
      model: target?.name ?? null,
      max_retries,
      fallbacks,
      settings,
      runtime,
    };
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
      if (!(runtime ?? call.sessionName)) return postureOf(null);
      return postureOf({ session_id: call.session.id, ...structuredClone(call.session.fold(recoveries)) });
    },
    render: (posture) => [renderPlan(posture), renderRuntime(posture)].join("\n\n"),
  });
}

function renderPlan({ model, max_retries: retries, fallbacks }: Posture): string {
  if (!model) return "No model is ready. See `bmo config show-provider-status`.";
  const rows = fallbacks.map(({ model, step, detail }) => [step.replace("_", " "), model, detail ?? "ready"]);
  const plan = formatTable([["retry", model, `up to ${plural(retries, "time")}`], ...rows]);
  return `When ${model} fails, in this order:\n${plan}`;
}

function renderRuntime({ runtime }: Posture): string {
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
