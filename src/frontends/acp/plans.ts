import type { PermissionOption, PlanEntry, SessionUpdate } from "@agentclientprotocol/sdk";
import { HOW_TO_APPROVE, readPlan } from "../../api/index.ts";
import { shorten } from "../../core/format.ts";
import { newId } from "../../core/hash.ts";
import { NO, YES } from "./approval.ts";
import { offer } from "./dialogs.ts";
import type { Thread } from "./thread.ts";

const MOST_ENTRIES = 100;

const OPTIONS: PermissionOption[] = [
  { ...YES, name: "Approve, and carry it out" },
  { ...NO, name: "Keep planning" },
];

/** A plan's numbered steps, or else its bullets, or else its first line. */
export function planUpdate(plan: string, status: PlanEntry["status"]): SessionUpdate {
  const prose = plan.replace(/^```[\s\S]*?^```/gm, "");
  const found = [/^(?:#+ )?\d+[.)] +(.+)/gm, /^[-*] +(.+)/gm, /^#* *(\S.*)/gm].map((item) => [...prose.matchAll(item)]);
  const [steps = [], bullets = [], lines = []] = found;
  const items = [steps, bullets].find((each) => each.length > 0) ?? lines.slice(0, 1);
  const entries = items
    .slice(0, MOST_ENTRIES)
    .map(([, content = ""]): PlanEntry => ({ content: shorten(content.trim(), 300), priority: "medium", status }));
  return { sessionUpdate: "plan", entries };
}

/** Asks whether to carry out a plan that is newer than `seen`. Gives its revision on a yes. */
export async function offerPlan(thread: Thread, seen: number): Promise<number | undefined> {
  const { project, id, questions } = thread;
  const latest = readPlan(project.session(id));
  if (latest?.status !== "waiting" || latest.revision <= seen) return undefined;

  const toolCallId = newId("ask");
  const card = { toolCallId, title: "Carry out this plan?", kind: "switch_mode" } as const;
  const content = [{ type: "content", content: { type: "text", text: latest.plan } } as const];
  thread.send({ sessionUpdate: "tool_call", ...card, status: "pending" });
  // The mode picker answers it too, and so does whatever another process decides about the plan.
  const stopFollowing = project.session(id).follow("now", ({ type, data }) => {
    const isYes = type === "mode.set" && data.mode === "code" && data.isChoice;
    if (isYes || type === "plan.approved" || type === "plan.closed") {
      questions.resolve(toolCallId, { answer: (isYes ? YES : NO).optionId });
    }
  });
  const isApproved = await offer(thread, { ...card, content }, OPTIONS).finally(stopFollowing);
  thread.send({ sessionUpdate: "tool_call_update", toolCallId, status: isApproved ? "completed" : "failed" });
  if (!isApproved && !thread.signal.aborted) thread.say(`\n\n${HOW_TO_APPROVE}`);
  return isApproved ? latest.revision : undefined;
}
