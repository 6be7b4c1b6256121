import { withOptions } from "../../agent/index.ts";
import { isAboutContent } from "../../core/file-state.ts";
import { callsOf, textOf } from "../../core/message.ts";
import { displayPath } from "../../core/paths.ts";
import { plural } from "../../core/words.ts";
import { series } from "./series.ts";

export interface Line {
  kind: string;
  /** bmo's own words. */
  lead: string;
  /** What was logged, which may be anything. */
  text: string;
}

const line = (kind: string, lead: string, text: string = ""): Line[] => [{ kind, lead, text }];

/** The events that a person would tell of. Reading and searching are left to the debugger. */
export const journalLines = series<Line>("journal", {
  "user.prompted": ({ content }) => line("prompt", "Asked", textOf({ content: content.slice(0, 1) })),
  "model.replied": ({ message }) => (callsOf(message).length > 0 ? [] : line("answer", "Answered", textOf(message))),
  "call.started": ({ kind, subject }) => (kind === "execute" ? line("command", "Command", subject) : []),
  "call.finished": (result) => {
    // A refusal has a line of its own.
    if (!result.isError || result.details?.isRefusal) return [];
    return line("failure", "Call failed", textOf(result).slice(-200).toWellFormed());
  },
  "files.changed": ({ changes, uncovered = [], reverts }, folder) => {
    const paths = [...changes.filter(isAboutContent).map((change) => change.path), ...uncovered];
    const names = paths.slice(0, 20).map((path) => displayPath(folder, path));
    const lead = `${reverts ? "Restored" : "Changed"} ${plural(paths.length, "file")}`;
    return paths.length > 0 ? line("change", lead, names.join(", ")) : [];
  },
  "permission.decided": ({ decisions }) =>
    decisions.flatMap(({ allowed, by, action, rule }) => {
      if (!allowed) return line("refusal", `Refused by ${by}`, `${action} (${rule})`);
      return by === "user" ? line("approval", "Allowed by user", action) : [];
    }),
  "question.posed": ({ text }) => line("question", "The agent asked", text),
  "question.replied": ({ text }) => line("reply", text ? "The user replied" : "The user did not reply", text),
  "question.missed": (question) => line("question", "The agent asked, with nobody there", withOptions(question)),
  "child.started": ({ child, agent, task }) => line("sub_agent", `Sub-agent ${child} began`, `${agent}: ${task}`),
  "child.ended": ({ child, status, error }) => line("sub_agent", `Sub-agent ${child} ${status}`, error),
  "proposal.submitted": ({ id, title, changes }) =>
    line("proposal", `Proposal ${id} submitted, with ${plural(changes.length, "file")}`, title),
  "proposal.resolved": ({ id, status, conflicts = [] }) =>
    line("proposal", `Proposal ${id} ${status}`, conflicts.join(", ")),
  "a2a.handoff": ({ summary }) => line("remote_task", "Remote task", summary),
  "obligation.marked": ({ check, status }) => line("check", `Check ${status}`, check),
  "staged.resolved": ({ ids, status }) => line("staged", `${plural(ids.length, "staged edit")} ${status}`),
  "plan.proposed": ({ plan }) => line("plan", "Plan proposed", plan),
  "plan.approved": ({ by }) => line("plan", `Plan approved by ${by}`),
  "plan.closed": ({ status }) => line("plan", `Plan ${status}`),
  "checkpoint.created": ({ name }) => line("checkpoint", "Checkpoint", name),
  "context.compacted": ({ steps }) => line("compaction", "Context compacted", steps.join(", ")),
  "model.retried": ({ next, reason }) => (next ? line("fallback", "Fell back", `to ${next}: ${reason}`) : []),
  "run.ended": ({ status, error }) => line("ending", `Run ${status}`, error),
});
