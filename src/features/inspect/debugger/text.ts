import { formatCost, formatDuration, formatUsage, renderSubagents } from "../../../agent/index.ts";
import { formatTable, formatTime, plural } from "../../../core/format.ts";
import type { Entry, Ledger } from "./ledger.ts";
import { formatShifts } from "./wording.ts";

export function renderLedger(ledger: Ledger): string {
  const { run, events, next_after: next } = ledger;
  const more = next === null ? "" : `There is more: debugger ${run.run_id} --after=${next}`;
  const timeline = events.length > 0 ? timelineOf(events) : "There are no further events.";
  const family = ledger.children.length > 0 && `Sub-agents. Name a run to see it.\n${renderSubagents(ledger.children)}`;
  return [headOf(ledger), timeline, more, family, otherRuns(ledger)].filter(Boolean).join("\n\n");
}

function headOf({ run, session_id, parent_id }: Ledger): string {
  const counts = [plural(run.steps, "step"), plural(run.calls, "call"), plural(run.retries, "retry", "retries")];
  return [
    `${run.run_id} in ${session_id}: ${run.status}, ${formatDuration(run.duration_ms)}`,
    run.error,
    parent_id && `A sub-agent of ${parent_id}`,
    `Begun ${formatTime(Date.parse(run.started_at))} by ${run.agent} on ${run.model}, in ${run.mode} mode${formatShifts(run.shifts)}`,
    `${counts.join(", ")}; ${formatUsage(run.usage)}; ${formatCost(run.cost_usd)}`,
  ]
    .filter(Boolean)
    .join("\n");
}

function timelineOf(events: Entry[]): string {
  const steps = Map.groupBy(
    events.filter(({ text }) => text !== null),
    ({ step }) => step,
  );
  const lineOf = ({ at_ms, text }: Entry): string => `${clock(at_ms).padStart(9)}  ${text}`;
  return [...steps].flatMap(([step, entries]) => [step ? `Step ${step}` : "Start", ...entries.map(lineOf)]).join("\n");
}

/** Minutes and seconds, as in `12:03.4`. */
function clock(milliseconds: number): string {
  const tenths = Math.max(0, Math.round(milliseconds / 100));
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

function otherRuns({ run, runs, run_count: count }: Ledger): string {
  if (count < 2) return "";
  const rows = runs.map(({ run_id, number, status, started_at, prompt }) => [
    `${number === run.number ? ">" : " "} ${number}`,
    run_id,
    formatTime(Date.parse(started_at)),
    status,
    prompt ?? "",
  ]);
  return `The session has ${count} runs. Name one by its number or id.\n${formatTable(rows)}`;
}
