import type { Server } from "@modelcontextprotocol/sdk/server/index.js";
import type { ElicitRequestFormParams, ElicitResult } from "@modelcontextprotocol/sdk/types.js";
import { listChoices, UNANSWERED } from "../../api/index.ts";
import { getErrorMessage } from "../../core/errors.ts";
import type { ApprovalAnswer, ApprovalRequest, Question } from "../../core/events.ts";
import { printable, visible, visibleLine, warn } from "../terminal/text.ts";

/** The way to the user. */
export interface Line {
  server: Server;
  /** How long a question waits for its answer. */
  patienceMs: number;
}

type Fields = ElicitRequestFormParams["requestedSchema"]["properties"];

export function canElicit(server: Server): boolean {
  return server.getClientCapabilities()?.elicitation?.form !== undefined;
}

/** Anything but a clear yes is a no. */
export async function elicitApproval(
  line: Line,
  question: ApprovalRequest,
  signal: AbortSignal,
): Promise<ApprovalAnswer> {
  const labels = labelsFor(question);
  const choices = listChoices(question);
  const enumNames = choices.map((choice) => labels[choice]);
  const fields: Fields = {
    choice: { type: "string", title: "Allow?", enum: choices, enumNames, default: "once" },
    reason: { type: "string", title: "If not, why?" },
  };
  const result = await elicit(line, describe(question), fields, ["choice"], signal);
  if (result?.action === "decline") return { choice: "no" };
  const given = result?.action === "accept" ? result.content : undefined;
  const choice = choices.find((each) => each === given?.choice);
  if (!choice) return UNANSWERED;
  return { choice, reason: String(given?.reason ?? "").trim() || undefined };
}

/** Empty without an answer. Words of the user's own count for more than a suggestion that they picked. */
export async function elicitReply(line: Line, { text, options }: Question, signal: AbortSignal): Promise<string> {
  const answer = { type: "string", title: options.length > 0 ? "Or your own answer" : "Answer" } as const;
  const option = { type: "string", title: "Suggestions", enum: options } as const;
  const result = await elicit(line, printable(text), options.length > 0 ? { option, answer } : { answer }, [], signal);
  const given = result?.action === "accept" ? result.content : undefined;
  return String(given?.answer ?? "").trim() || String(given?.option ?? "");
}

/** Undefined if the client fails, keeps silent or sends what the form does not allow. */
async function elicit(
  { server, patienceMs }: Line,
  message: string,
  properties: Fields,
  required: string[],
  signal: AbortSignal,
): Promise<ElicitResult | undefined> {
  try {
    const requestedSchema = { type: "object", properties, required } as const;
    return await server.elicitInput({ message, requestedSchema }, { signal, timeout: patienceMs });
  } catch (error) {
    if (!signal.aborted) warn(`The client gave no answer to a question: ${getErrorMessage(error)}`);
    return undefined;
  }
}

function labelsFor({ remember }: ApprovalRequest): Record<ApprovalAnswer["choice"], string> {
  const rule = visibleLine(remember.map((each) => each.label).join(", "));
  return {
    once: "Yes, once",
    session: `For this session: ${rule}`,
    project: `Always for this project: ${rule}`,
    all_edits: "All workspace edits this session",
    no: "No",
  };
}

function describe({ tool, subject, parts }: ApprovalRequest): string {
  const actions = parts.map(({ action, rule }) => `- ${visibleLine(action)} (${visibleLine(rule)})`);
  const diffs = parts.flatMap(({ effect }) => (effect.kind === "write" && effect.diff ? [effect.diff] : []));
  const request = [`bmo's ${visibleLine(tool)} needs approval to:`, ...actions].join("\n");
  return [request, ...[subject, ...diffs].filter(Boolean).map(visible)].join("\n\n");
}
