import { addBill, emptySpending, type Spending } from "../../src/agent/views/usage.ts";
import type { RunStatus } from "../../src/core/events.ts";
import { formatTable, plural } from "../../src/core/format.ts";
import type { Options } from "./options.ts";

export interface Attempt extends Spending {
  task: string;
  repeat: number;
  outcome: "passed" | "failed" | "provider_failed";
  /** What the check or the provider said. */
  reason: string | null;
  model: string | null;
  /** How `bmo run` ended. The check alone decides between passed and failed. */
  status: RunStatus;
  error: string | null;
  requests: number;
  seconds: number;
  session_id: string | null;
  /** Where its project and data folder were kept. */
  folder: string | null;
}

export interface Report extends Spending, Record<Attempt["outcome"], number> {
  settings: Omit<Options, "tasks" | "format" | "keep">;
  /** Of the attempts that passed or failed. Null if there were none. */
  pass_rate: number | null;
  /** Attempts that were planned, and not made because the evaluation ended early. */
  not_run: number;
  seconds: number;
  attempts: Attempt[];
}

export function reportOf(attempts: Attempt[], { tasks, format: _, keep: __, ...settings }: Options): Report {
  const count = (outcome: Attempt["outcome"]): number => attempts.filter((each) => each.outcome === outcome).length;
  const [passed, failed] = [count("passed"), count("failed")];
  const spent = emptySpending();
  for (const { usage, cost_usd } of attempts) addBill(spent, { usage, costUsd: cost_usd });
  return {
    settings: { ...settings, model: attempts[0]?.model ?? settings.model },
    pass_rate: passed + failed > 0 ? passed / (passed + failed) : null,
    passed,
    failed,
    provider_failed: count("provider_failed"),
    not_run: tasks.length * settings.repeats - attempts.length,
    ...spent,
    seconds: attempts.reduce((sum, { seconds }) => sum + seconds, 0),
    attempts,
  };
}

export function renderReport(report: Report): string {
  const { attempts, settings } = report;
  const nameOf = ({ task, repeat }: Attempt): string => (settings.repeats > 1 ? `${task} #${repeat}` : task);
  const rows = [
    ["task", "outcome", "requests", "tokens in", "of them cached", "tokens out", "cost", "time"],
    ...attempts.map((each) => [nameOf(each), outcomeWords(each), String(each.requests), ...figuresOf(each)]),
    ["total", "", String(attempts.reduce((sum, { requests }) => sum + requests, 0)), ...figuresOf(report)],
  ];
  const notes = attempts.flatMap((each) => {
    const ending = each.outcome === "provider_failed" ? null : each.error;
    const remarks = [each.reason, ending, each.folder && `Kept in ${each.folder}, as session ${each.session_id}`];
    return remarks.flatMap((remark) => (remark ? `${nameOf(each)}: ${remark.replace(/\s+/g, " ")}` : []));
  });
  return [formatTable(rows), notes.join("\n"), summaryOf(report)].filter(Boolean).join("\n\n");
}

export function outcomeWords({ outcome }: Attempt): string {
  return outcome.replace("_", " ");
}

function figuresOf({ usage, cost_usd, seconds }: Spending & { seconds: number }): string[] {
  const input = usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens;
  const tokens = [input, usage.cache_read_tokens, usage.output_tokens].map((count) => count.toLocaleString("en"));
  return [...tokens, cost_usd === null ? "unknown" : `$${cost_usd.toFixed(4)}`, `${seconds.toFixed(1)} s`];
}

function summaryOf({ settings: { model }, pass_rate, passed, failed, provider_failed, not_run }: Report): string {
  const score =
    pass_rate === null ? "has no score" : `passed ${passed} of ${passed + failed} (${Math.round(pass_rate * 100)}%)`;
  return [
    `${model ?? "The model"} ${score}.`,
    provider_failed > 0 && `Not counted: ${plural(provider_failed, "attempt")} in which the provider failed.`,
    not_run > 0 && `Not run: ${plural(not_run, "attempt")}.`,
  ]
    .filter(Boolean)
    .join(" ");
}
