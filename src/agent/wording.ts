// The words in which the debugger and the journal tell of the agent's own events. A feature has its own in its manifest.
import type { Decision, Events, EventType, SubagentEventRef } from "../core/events.ts";
import { isAboutContent } from "../core/file-state.ts";
import { plural } from "../core/format.ts";
import { getText, getToolCalls } from "../core/message.ts";
import { countPromptTokens, type Usage } from "../core/model.ts";
import { displayPath } from "../core/paths.ts";
import type { FeatureManifest } from "./manifest.ts";
import { formatActions } from "./questions.ts";
import { formatQuestion } from "./views/run-state.ts";
import type { Bill } from "./views/usage.ts";

export interface JournalLine {
  kind: string;
  /** The lead is in bmo's own words. */
  lead: string;
  /** The text is what was logged, which may be anything. */
  text?: string;
}

/** Paths are shown from `folder`. An event that has no words for a reader is left out of what that reader sees. */
export interface EventWording<Data> {
  /** Says in full what the event means. */
  ledger?(data: Data, folder: string): string | undefined;
  /** Gives the lines that a person would tell of it. Reading and searching are left to the ledger. */
  journal?(data: Data, folder: string): JournalLine[];
}

export type EventWordings = { [T in EventType]?: EventWording<Events[T]> };

/** Joins the agent's words with those of every feature. */
export function collectWordings(manifests: readonly FeatureManifest[]): EventWordings {
  return Object.assign({}, OWN_WORDINGS, ...manifests.map(({ events }) => events));
}

const OWN_WORDINGS: EventWordings = {
  "user.prompted": {
    ledger: (prompt) => `prompt: ${getText(prompt)}`,
    journal: ({ content }) => [{ kind: "prompt", lead: "Asked", text: getText({ content: content.slice(0, 1) }) }],
  },
  "prompt.queued": { ledger: (prompt) => `queued: ${getText(prompt)}` },
  "note.added": { ledger: ({ text }) => `note to the model: ${text}` },
  "warning.raised": { ledger: ({ text }) => `warning: ${text}` },

  "model.asked": { ledger: ({ model, summary }) => `asked ${model}${summary ? " for a summary" : ""}` },
  "model.retried": {
    ledger: ({ delayMs, reason }) => `retry${delayMs > 0 ? ` in ${formatDuration(delayMs)}` : ""}: ${reason}`,
    journal: ({ next, reason }) =>
      next ? [{ kind: "fallback", lead: "Fell back", text: `to ${next}: ${reason}` }] : [],
  },
  "model.failed": { ledger: (bill) => `the failed attempt used ${formatBill(bill)}` },
  "model.interrupted": { ledger: ({ text }) => `interrupted while saying: ${text}` },
  "model.replied": {
    ledger(reply) {
      const stop = reply.stop === "end" ? "" : ` (${reply.stop})`;
      const words = getText(reply.message);
      return `replied in ${formatDuration(reply.durationMs)}${stop}, ${formatBill(reply)}${words && `: ${words}`}`;
    },
    journal: ({ message }) =>
      getToolCalls(message).length > 0 ? [] : [{ kind: "answer", lead: "Answered", text: getText(message) }],
  },
  "context.summarised": { ledger: (bill) => `summarised, ${formatBill(bill)}` },
  "context.compacted": {
    ledger: ({ tokensBefore, tokensAfter, steps }) =>
      `compacted from ${formatCount(tokensBefore)} to ${formatCount(tokensAfter)} tokens: ${steps.join(", ")}`,
    journal: ({ steps }) => [{ kind: "compaction", lead: "Context compacted", text: steps.join(", ") }],
  },

  "call.started": {
    ledger: ({ tool, subject }) => `call ${tool} ${subject}`,
    journal: ({ kind, subject }) => (kind === "execute" ? [{ kind: "command", lead: "Command", text: subject }] : []),
  },
  "call.finished": {
    ledger: (result) => `${result.isError ? "failed" : "result"}: ${getText(result)}`,
    journal(result) {
      // A refusal has a line of its own.
      if (!result.isError || result.details?.isRefusal) return [];
      return [{ kind: "failure", lead: "Call failed", text: getText(result).slice(-200).toWellFormed() }];
    },
  },
  "files.changed": {
    ledger({ changes, uncovered = [], reverts, from }, folder) {
      const paths = [...changes.map((change) => change.path), ...uncovered].map((path) => displayPath(folder, path));
      return paths.length > 0
        ? `${formatSubagent(from)}${reverts ? "restored" : "changed"} ${paths.join(", ")}`
        : undefined;
    },
    journal({ changes, uncovered = [], reverts }, folder) {
      const paths = [...changes.filter(isAboutContent).map((change) => change.path), ...uncovered];
      const names = paths.slice(0, 20).map((path) => displayPath(folder, path));
      const lead = `${reverts ? "Restored" : "Changed"} ${plural(paths.length, "file")}`;
      return paths.length > 0 ? [{ kind: "change", lead, text: names.join(", ") }] : [];
    },
  },
  "check.started": { ledger: ({ command }) => `check: ${command}` },
  "obligation.marked": { journal: ({ check, status }) => [{ kind: "check", lead: `Check ${status}`, text: check }] },

  "permission.decided": {
    ledger: ({ decisions, from }) => formatSubagent(from) + decisions.map(formatDecision).join("; "),
    journal: ({ decisions }) =>
      decisions.flatMap(({ allowed, by, action, rule }) => {
        if (!allowed) return { kind: "refusal", lead: `Refused by ${by}`, text: `${action} (${rule})` };
        return by === "user" ? { kind: "approval", lead: "Allowed by user", text: action } : [];
      }),
  },
  "grant.given": { ledger: ({ grants, scope }) => `${plural(grants.length, "approval")} remembered for the ${scope}` },
  "question.asked": { ledger: (request) => `waiting for approval: ${formatActions(request)}` },
  "question.answered": { ledger: ({ choice, reason }) => `the user answered ${choice}${reason ? `: ${reason}` : ""}` },
  "question.posed": {
    ledger: ({ text }) => `waiting for an answer: ${text}`,
    journal: ({ text }) => [{ kind: "question", lead: "The agent asked", text }],
  },
  "question.replied": {
    ledger: ({ text }) => (text ? `the user answered: ${text}` : "the user declined to answer"),
    journal: ({ text }) => [{ kind: "reply", lead: text ? "The user replied" : "The user did not reply", text }],
  },
  "question.missed": {
    ledger: (question) => `nobody was there to answer: ${formatQuestion(question)}`,
    journal: (question) => [
      { kind: "question", lead: "The agent asked, with nobody there", text: formatQuestion(question) },
    ],
  },

  "child.started": {
    ledger: ({ child, agent, model, worktree, task }) =>
      `sub-agent ${child} began, as ${agent} on ${model}${worktree ? " in a worktree" : ""}: ${task}`,
    journal: ({ child, agent, task }) => [
      { kind: "sub_agent", lead: `Sub-agent ${child} began`, text: `${agent}: ${task}` },
    ],
  },
  "child.billed": { ledger: (bill) => `sub-agent ${bill.from.child} used ${formatBill(bill)}` },
  "child.ended": {
    ledger: ({ child, status, error }) => `sub-agent ${child} ${status}${error ? `: ${error}` : ""}`,
    journal: ({ child, status, error }) => [{ kind: "sub_agent", lead: `Sub-agent ${child} ${status}`, text: error }],
  },

  "plan.proposed": {
    ledger: ({ plan }) => `plan: ${plan}`,
    journal: ({ plan }) => [{ kind: "plan", lead: "Plan proposed", text: plan }],
  },
  "plan.approved": {
    ledger: ({ by }) => `plan approved by ${by}`,
    journal: ({ by }) => [{ kind: "plan", lead: `Plan approved by ${by}` }],
  },
  "plan.closed": {
    ledger: ({ status }) => `plan ${status}`,
    journal: ({ status }) => [{ kind: "plan", lead: `Plan ${status}` }],
  },

  "run.shifted": { ledger: ({ mode, model }) => `now in ${mode} mode, on ${model}` },
  "run.cancel_requested": { ledger: () => "the user cancelled" },
  "run.ended": {
    ledger: ({ status, error }) => `${status}${error ? `: ${error}` : ""}`,
    journal: ({ status, error }) => [{ kind: "ending", lead: `Run ${status}`, text: error }],
  },
};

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
  return `${formatCount(countPromptTokens(usage))} tokens in${cached}, ${formatCount(usage.output_tokens)} out`;
}

function formatBill({ usage, costUsd }: Bill): string {
  return `${formatUsage(usage)}, ${formatCost(costUsd)}`;
}

function formatDecision({ allowed, action, by, rule }: Decision): string {
  return `${allowed ? "allowed" : "refused"} by ${by}: ${action} (${rule})`;
}

function formatSubagent(from: SubagentEventRef | undefined): string {
  return from ? `sub-agent ${from.child}: ` : "";
}
