import type { PermissionOption, ToolCallContent, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { listChoices } from "../../api/index.ts";
import type { ApprovalAnswer, ApprovalRequest } from "../../core/events.ts";
import { visible, visibleLine } from "../terminal/text.ts";
import { cardOf, verbatim } from "./tool-calls.ts";

type Option = PermissionOption & { optionId: ApprovalAnswer["choice"] };

export const YES: Option = { optionId: "once", kind: "allow_once", name: "Allow once" };
export const NO: Option = { optionId: "no", kind: "reject_once", name: "Reject" };

export function optionsFor(question: ApprovalRequest): Option[] {
  const rule = visibleLine(question.remember.map((each) => each.label).join(", "));
  const options: Option[] = [
    YES,
    { optionId: "session", kind: "allow_always", name: `Allow for this session: ${rule}` },
    { optionId: "project", kind: "allow_always", name: `Always allow in this project: ${rule}` },
    { optionId: "all_edits", kind: "allow_always", name: "Allow all edits this session" },
    NO,
  ];
  return options.filter(({ optionId }) => listChoices(question).includes(optionId));
}

export function describeApproval({ tool, parts, asker }: ApprovalRequest): string {
  const lines = parts.map(({ action, rule }) => visibleLine(`  ${action} (${rule})`));
  return [`${asker ?? tool} needs approval to:`, ...lines].join("\n");
}

/** All that the user is asked to approve: a title has room for only the start of a script. */
export function approvalCard(question: ApprovalRequest, spell: (path: string) => string): ToolCallUpdate {
  const card = cardOf(question);
  const diffs = question.parts.flatMap(({ effect }) =>
    effect.kind === "write" && effect.diff ? hunksOf(spell(effect.path), effect.diff) : [],
  );
  const script = card.title.endsWith(question.subject) ? [] : [verbatim(visible(question.subject))];
  return { ...card, status: "pending", content: [...diffs, ...script, verbatim(describeApproval(question))] };
}

function hunksOf(path: string, diff: string): ToolCallContent[] {
  return diff
    .split(/^@@ .*\n/m)
    .slice(1)
    .map((hunk) => {
      const lines = hunk.split("\n");
      const side = (mark: string): string =>
        lines.flatMap((line) => (line[0] === " " || line[0] === mark ? `${line.slice(1)}\n` : [])).join("");
      return { type: "diff", path, oldText: side("-") || null, newText: side("+") };
    });
}
