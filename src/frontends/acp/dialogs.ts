// Puts approval requests, questions and plans to the user in the editor's dialogs, and logs the answers.
import type {
  CreateElicitationRequest,
  PermissionOption,
  ToolCallContent,
  ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import { HOW_TO_APPROVE, listChoices, readPlan } from "../../api/index.ts";
import type { ApprovalRequest, Delta, Event } from "../../core/events.ts";
import { newId } from "../../core/hash.ts";
import { toVisible, toVisibleLine } from "../terminal/output.ts";
import { warnOfError } from "./editor.ts";
import {
  type ApprovalOption,
  type AskOptions,
  type EditorAnswer,
  type EditorDialog,
  type EditorQuestion,
  isValidAnswer,
  NO,
  toUnanswered,
  YES,
} from "./questions.ts";
import type { AcpSession } from "./session.ts";
import { toCard, toFencedContent } from "./tool-calls.ts";

const RETRY_PROMPT = "I stopped you only to approve the call that was waiting. Make the same call again, and go on.";

const PLAN_OPTIONS: PermissionOption[] = [
  { ...YES, name: "Approve, and carry it out" },
  { ...NO, name: "Keep planning" },
];

/** Puts a run's questions to the editor as they are logged. */
export function relayQuestion(session: AcpSession, event: Event | Delta): void {
  if (event.type === "question.asked") relayApproval(session, event).catch(warnOfError);
  if (event.type === "question.posed") relayInput(session, event).catch(warnOfError);
  if (event.type === "question.answered" || event.type === "question.replied") session.questions.close(event.data.id);
}

/** Asks yes or no for a slash command. `command` is the line that led to the question. */
export async function confirm(session: AcpSession, details: string, title: string, command: string): Promise<boolean> {
  const toolCallId = newId("ask");
  const card = { toolCallId, title, content: [toFencedContent(toVisible(details))] };
  session.send({ sessionUpdate: "tool_call", ...card, status: "pending" });
  const text = `${details}\n${title}`;
  const retry = { key: text, prompt: command };
  const isAgreed = (await requestPermission(session, card, [YES, NO], { text, retry }))?.answer === YES.optionId;
  session.send({ sessionUpdate: "tool_call_update", toolCallId, status: isAgreed ? "completed" : "failed" });
  return isAgreed;
}

/** Asks whether to carry out a plan that is newer than `seen`, and returns its revision on a yes. */
export async function offerPlan(session: AcpSession, seen: number): Promise<number | undefined> {
  const { project, id, questions } = session;
  const latest = readPlan(project.session(id));
  if (latest?.status !== "waiting" || latest.revision <= seen) return undefined;

  const toolCallId = newId("ask");
  const card = { toolCallId, title: "Carry out this plan?", kind: "switch_mode" } as const;
  const content = [{ type: "content", content: { type: "text", text: latest.plan } } as const];
  session.send({ sessionUpdate: "tool_call", ...card, status: "pending" });
  // The mode picker answers it too, and so does whatever another process decides about the plan.
  const stopFollowing = project.session(id).follow("now", ({ type, data }) => {
    const isYes = type === "mode.set" && data.mode === "code" && data.isChoice;
    if (isYes || type === "plan.approved" || type === "plan.closed") {
      questions.resolve(toolCallId, { answer: (isYes ? YES : NO).optionId });
    }
  });
  // The user could as well approve by a command later, so a client without a dialog is not waited for.
  const asking = requestPermission(session, { ...card, content }, PLAN_OPTIONS, { text: card.title, isOptional: true });
  const isApproved = (await asking.finally(stopFollowing))?.answer === YES.optionId;
  session.send({ sessionUpdate: "tool_call_update", toolCallId, status: isApproved ? "completed" : "failed" });
  if (!isApproved && !session.signal.aborted) session.say(`\n\n${HOW_TO_APPROVE}`);
  return isApproved ? latest.revision : undefined;
}

/** Logs only a choice that the request offers. Anything else is a no. */
async function relayApproval(session: AcpSession, event: Event<"question.asked">): Promise<void> {
  const request = event.data;
  const { id, asker, tool, subject, parts } = request;
  const retry = { key: JSON.stringify([tool, subject, parts]), prompt: RETRY_PROMPT };
  // The editor has no card for a sub-agent's call, so the request gets one of its own.
  const toolCallId = asker ? id : request.callId;
  const card = { ...buildApprovalCard(request, session), toolCallId };
  if (asker) session.send({ sessionUpdate: "tool_call", ...toCard(request), toolCallId, status: "pending" });
  const text = describeApproval(request);
  const response = await requestPermission(session, card, listOptions(request), { id, text, retry });
  const choice = listChoices(request).find((each) => each === response?.answer) ?? "no";
  const isAllowed = choice !== "no";
  const ownStatus = isAllowed ? "completed" : "failed";
  const status = asker ? ownStatus : isAllowed && "in_progress";
  if (status) session.send({ sessionUpdate: "tool_call_update", toolCallId, status });
  if (!response) return;
  const { answer: _, ...rest } = response;
  session.project.answerApproval(event.session_id, { id, choice, ...rest });
}

async function relayInput(session: AcpSession, { data, session_id }: Event<"question.posed">): Promise<void> {
  const { editor, project, id: sessionId } = session;
  const { id, text, options } = data;
  const dialog: EditorDialog = async (signal) => {
    const response = await editor.request("elicitation/create", buildForm(sessionId, text, options), signal);
    const { answer, choice } = (response.action === "accept" && (response.content as Record<string, unknown>)) || {};
    return { answer: String(answer || choice || "") };
  };
  const hasForms = editor.capabilities.elicitation?.form;
  const response = await session.questions.ask({ id, kind: "input", text, options }, hasForms ? dialog : undefined);
  if (response) project.answerQuestion(session_id, id, response.answer);
}

function requestPermission(
  session: AcpSession,
  toolCall: ToolCallUpdate,
  options: PermissionOption[],
  { id = toolCall.toolCallId, text, ...askOptions }: AskOptions & { id?: string; text: string },
): Promise<EditorAnswer | undefined> {
  const question: EditorQuestion = { id, kind: "permission", text, options: options.map((option) => option.optionId) };
  const dialog: EditorDialog = async (signal) => {
    const params = { sessionId: session.id, toolCall, options };
    const { outcome } = await session.editor.request("session/request_permission", params, signal);
    if (outcome.outcome === "selected") {
      return isValidAnswer(question, outcome.optionId) ? { answer: outcome.optionId } : toUnanswered(question);
    }
    session.cancel();
    return undefined;
  };
  return session.questions.ask(question, dialog, askOptions);
}

/** The options are only suggestions, so the form has room for other words. */
function buildForm(sessionId: string, message: string, options: string[]): CreateElicitationRequest {
  const hasOptions = options.length > 0;
  const properties = {
    ...(hasOptions && { choice: { type: "string", title: "Choose", enum: options } }),
    answer: { type: "string", title: hasOptions ? "Or answer in your own words" : "Answer" },
  };
  return { mode: "form", sessionId, message, requestedSchema: { type: "object", properties } };
}

function listOptions(request: ApprovalRequest): PermissionOption[] {
  const rule = toVisibleLine(request.remember.map((each) => each.label).join(", "));
  const options: ApprovalOption[] = [
    YES,
    { optionId: "session", kind: "allow_always", name: `Allow for this session: ${rule}` },
    { optionId: "project", kind: "allow_always", name: `Always allow in this project: ${rule}` },
    { optionId: "all_edits", kind: "allow_always", name: "Allow all edits this session" },
    NO,
  ];
  return options.filter(({ optionId }) => listChoices(request).includes(optionId));
}

function describeApproval({ tool, parts, asker }: ApprovalRequest): string {
  const lines = parts.map(({ action, rule }) => toVisibleLine(`  ${action} (${rule})`));
  return [`${asker ?? tool} needs approval to:`, ...lines].join("\n");
}

/** The card shows all that the user is asked to approve, since a title has room for only the start of a script. */
function buildApprovalCard(request: ApprovalRequest, session: AcpSession): ToolCallUpdate {
  const card = toCard(request);
  const diffs = request.parts.flatMap(({ effect }) =>
    effect.kind === "write" && effect.diff ? parseHunks(session.toEditorPath(effect.path), effect.diff) : [],
  );
  const script = card.title.endsWith(request.subject) ? [] : [toFencedContent(toVisible(request.subject))];
  return { ...card, status: "pending", content: [...diffs, ...script, toFencedContent(describeApproval(request))] };
}

function parseHunks(path: string, diff: string): ToolCallContent[] {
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
