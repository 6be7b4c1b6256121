import type { CreateElicitationRequest, PermissionOption, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { getErrorMessage } from "../../core/errors.ts";
import type { ApprovalAnswer, Delta, Event } from "../../core/events.ts";
import { newId } from "../../core/hash.ts";
import { visible, warn } from "../terminal/text.ts";
import { approvalCard, describeApproval, NO, optionsFor, YES } from "./approval.ts";
import { type Dialog, type Response, type Terms, takes, unanswered } from "./questions.ts";
import type { Thread } from "./thread.ts";
import { cardOf, verbatim } from "./tool-calls.ts";
import type { Asked } from "./words.ts";

const AGAIN = "I stopped you only to approve the call that was waiting. Make the same call again, and go on.";

/** Puts a run's questions to the editor as they are logged. */
export function relayQuestion(thread: Thread, event: Event | Delta): void {
  const report = (error: unknown): void => warn(getErrorMessage(error));
  if (event.type === "question.asked") approve(thread, event).catch(report);
  if (event.type === "question.posed") inquire(thread, event).catch(report);
  if (event.type === "question.answered" || event.type === "question.replied") thread.questions.close(event.data.id);
}

/** `command` is the line that led to the question. */
export async function confirm(thread: Thread, details: string, question: string, command: string): Promise<boolean> {
  const toolCallId = newId("ask");
  const card = { toolCallId, title: question, content: [verbatim(visible(details))] };
  thread.send({ sessionUpdate: "tool_call", ...card, status: "pending" });
  const text = `${details}\n${question}`;
  const response = await permit(thread, toolCallId, text, card, [YES, NO], { retry: { key: text, prompt: command } });
  const isAgreed = response?.answer === YES.optionId;
  thread.send({ sessionUpdate: "tool_call_update", toolCallId, status: isAgreed ? "completed" : "failed" });
  return isAgreed;
}

/** Asks what the user could as well say by a command later, so a client without a dialog is not waited for. */
export async function offer(thread: Thread, card: ToolCallUpdate, options: PermissionOption[]): Promise<boolean> {
  const response = await permit(thread, card.toolCallId, card.title ?? "", card, options, { isOptional: true });
  return response?.answer === YES.optionId;
}

async function approve(
  thread: Thread,
  { data: question, session_id: session }: Event<"question.asked">,
): Promise<void> {
  const { id, asker, tool, subject, parts } = question;
  const retry = { key: JSON.stringify([tool, subject, parts]), prompt: AGAIN };
  // The editor has no card for a sub-agent's call, so the question gets one of its own.
  const toolCallId = asker ? id : question.callId;
  const card = { ...approvalCard(question, (path) => thread.spell(path)), toolCallId };
  if (asker) thread.send({ sessionUpdate: "tool_call", ...cardOf(question), toolCallId, status: "pending" });
  const response = await permit(thread, id, describeApproval(question), card, optionsFor(question), { retry });
  const isAllowed = response !== undefined && response.answer !== NO.optionId;
  const ownStatus = isAllowed ? "completed" : "failed";
  const status = asker ? ownStatus : isAllowed && "in_progress";
  if (status) thread.send({ sessionUpdate: "tool_call_update", toolCallId, status });
  if (!response) return;
  const { answer: choice, ...rest } = response;
  thread.project.answerApproval(session, { id, choice: choice as ApprovalAnswer["choice"], ...rest });
}

async function inquire(thread: Thread, { data: inquiry, session_id: session }: Event<"question.posed">): Promise<void> {
  const { editor, project, id: sessionId } = thread;
  const { id, text, options } = inquiry;
  const dialog: Dialog = async (signal) => {
    const response = await editor.request("elicitation/create", formFor(sessionId, text, options), signal);
    const { answer, choice } = (response.action === "accept" && (response.content as Record<string, unknown>)) || {};
    return { answer: String(answer || choice || "") };
  };
  const hasForms = editor.capabilities.elicitation?.form;
  const response = await thread.questions.put({ id, kind: "input", text, options }, hasForms ? dialog : undefined);
  if (response) project.answerQuestion(session, id, response.answer);
}

function permit(
  thread: Thread,
  id: string,
  text: string,
  toolCall: ToolCallUpdate,
  options: PermissionOption[],
  terms: Terms,
): Promise<Response | undefined> {
  const asked: Asked = { id, kind: "permission", text, options: options.map((option) => option.optionId) };
  const dialog: Dialog = async (signal) => {
    const params = { sessionId: thread.id, toolCall, options };
    const { outcome } = await thread.editor.request("session/request_permission", params, signal);
    if (outcome.outcome === "selected")
      return takes(asked, outcome.optionId) ? { answer: outcome.optionId } : unanswered(asked);
    thread.cancel();
    return undefined;
  };
  return thread.questions.put(asked, dialog, terms);
}

/** The options are only suggestions, so the form has room for other words. */
function formFor(sessionId: string, message: string, options: string[]): CreateElicitationRequest {
  const hasOptions = options.length > 0;
  const properties = {
    ...(hasOptions && { choice: { type: "string", title: "Choose", enum: options } }),
    answer: { type: "string", title: hasOptions ? "Or answer in your own words" : "Answer" },
  };
  return { mode: "form", sessionId, message, requestedSchema: { type: "object", properties } };
}
