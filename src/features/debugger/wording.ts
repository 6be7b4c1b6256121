import { type Bill, withOptions } from "../../agent/index.ts";
import type { Decision, Event, Events, SubagentEventRef } from "../../core/events.ts";
import { textOf } from "../../core/message.ts";
import { promptTokensOf, type Usage } from "../../core/model.ts";
import { displayPath } from "../../core/paths.ts";
import { plainOutput, plural, shorten } from "../../core/words.ts";

export function oneLine(text: string, length: number): string {
  const beginning = plainOutput(text.slice(0, length * 10));
  return shorten(beginning.replace(/\s+/g, " ").trim(), length);
}

export function formatDuration(milliseconds: number): string {
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  if (milliseconds < 60_000) return `${(milliseconds / 1000).toFixed(1)} s`;
  const seconds = Math.round(milliseconds / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function formatCount(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function formatCost(dollars: number | null): string {
  return dollars === null ? "cost unknown" : `$${dollars.toFixed(dollars < 1 ? 4 : 2)}`;
}

export function formatUsage(usage: Usage): string {
  const cached = usage.cache_read_tokens > 0 ? ` (${formatCount(usage.cache_read_tokens)} cached)` : "";
  return `${formatCount(promptTokensOf(usage))} tokens in${cached}, ${formatCount(usage.output_tokens)} out`;
}

function formatBill({ usage, costUsd }: Bill): string {
  return `${formatUsage(usage)}, ${formatCost(costUsd)}`;
}

function formatDecision({ allowed, action, by, rule }: Decision): string {
  return `${allowed ? "allowed" : "refused"} by ${by}: ${action} (${rule})`;
}

function byChild(from: SubagentEventRef | undefined): string {
  return from ? `sub-agent ${from.child}: ` : "";
}

function formatChanges(
  { changes, uncovered = [], reverts, from }: Events["files.changed"],
  folder: string,
): string | undefined {
  const paths = [...changes.map((change) => change.path), ...uncovered].map((path) => displayPath(folder, path));
  return paths.length > 0 ? `${byChild(from)}${reverts ? "restored" : "changed"} ${paths.join(", ")}` : undefined;
}

/** Goes after the mode and model that a run began with. */
export function formatShifts(shifts: Events["run.shifted"][]): string {
  return shifts.map(({ mode, model }) => `; then on ${model}, in ${mode} mode`).join("");
}

/** What an event means to a person, in full, with paths from `folder`. Nothing for bmo's own bookkeeping. */
export function describe({ type, data }: Event, folder: string): string | undefined {
  switch (type) {
    case "user.prompted":
      return `prompt: ${textOf(data)}`;
    case "prompt.queued":
      return `queued: ${textOf(data)}`;
    case "note.added":
      return `note to the model: ${data.text}`;
    case "model.asked":
      return `asked ${data.model}${data.summary ? " for a summary" : ""}`;
    case "model.retried":
      return `retry${data.delayMs > 0 ? ` in ${formatDuration(data.delayMs)}` : ""}: ${data.reason}`;
    case "model.failed":
      return `the failed attempt used ${formatBill(data)}`;
    case "model.interrupted":
      return `interrupted while saying: ${data.text}`;
    case "model.replied": {
      const stop = data.stop === "end" ? "" : ` (${data.stop})`;
      const words = textOf(data.message);
      return `replied in ${formatDuration(data.durationMs)}${stop}, ${formatBill(data)}${words && `: ${words}`}`;
    }
    case "context.summarised":
      return `summarised, ${formatBill(data)}`;
    case "context.compacted":
      return `compacted from ${formatCount(data.tokensBefore)} to ${formatCount(data.tokensAfter)} tokens: ${data.steps.join(", ")}`;
    case "call.started":
      return `call ${data.tool} ${data.subject}`;
    case "call.finished":
      return `${data.isError ? "failed" : "result"}: ${textOf(data)}`;
    case "permission.decided":
      return byChild(data.from) + data.decisions.map(formatDecision).join("; ");
    case "grant.given":
      return `${plural(data.grants.length, "approval")} remembered for the ${data.scope}`;
    case "question.asked":
      return `waiting for approval: ${data.parts.map((part) => part.action).join("; ")}`;
    case "question.answered":
      return `the user answered ${data.choice}${data.reason ? `: ${data.reason}` : ""}`;
    case "question.posed":
      return `waiting for an answer: ${data.text}`;
    case "question.replied":
      return data.text ? `the user answered: ${data.text}` : "the user declined to answer";
    case "question.missed":
      return `nobody was there to answer: ${withOptions(data)}`;
    case "files.changed":
      return formatChanges(data, folder);
    case "child.started":
      return `sub-agent ${data.child} began, as ${data.agent} on ${data.model}${data.worktree ? " in a worktree" : ""}: ${data.task}`;
    case "child.billed":
      return `sub-agent ${data.from.child} used ${formatBill(data)}`;
    case "child.ended":
      return `sub-agent ${data.child} ${data.status}${data.error ? `: ${data.error}` : ""}`;
    case "proposal.submitted":
      return `proposal ${data.id} submitted, with ${plural(data.changes.length, "file")}: ${data.title}`;
    case "proposal.resolved":
      return `proposal ${data.id} ${data.status}`;
    case "a2a.handoff":
      return `remote task ${data.task}: ${data.summary}`;
    case "a2a.received":
      return `message ${data.messageId} came from an A2A caller`;
    case "plan.proposed":
      return `plan: ${data.plan}`;
    case "plan.approved":
      return `plan approved by ${data.by}`;
    case "plan.closed":
      return `plan ${data.status}`;
    case "run.shifted":
      return `now in ${data.mode} mode, on ${data.model}`;
    case "check.started":
      return `check: ${data.command}`;
    case "hook.ran":
      return `hook ${data.name} ${data.outcome}: ${data.reason ?? data.command}`;
    case "warning.raised":
      return `warning: ${data.text}`;
    case "run.cancel_requested":
      return "the user cancelled";
    case "run.ended":
      return `${data.status}${data.error ? `: ${data.error}` : ""}`;
    default:
      return undefined;
  }
}
