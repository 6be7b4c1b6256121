// Tells an MCP client of a call's progress, and puts approval requests and questions to its user by elicitation.
import type { Server } from "@modelcontextprotocol/sdk/server/index.js";
import type { RequestHandlerExtra } from "@modelcontextprotocol/sdk/shared/protocol.js";
import type {
  ElicitRequestFormParams,
  ElicitResult,
  ServerNotification,
  ServerRequest,
} from "@modelcontextprotocol/sdk/types.js";
import { type ExternalCaller, listChoices, type Project, UNANSWERED } from "../../api/index.ts";
import { getErrorMessage } from "../../core/errors.ts";
import type { ApprovalAnswer, ApprovalRequest, Delta, Event, Question } from "../../core/events.ts";
import { toPrintable, toVisible, toVisibleLine, warn } from "../terminal/output.ts";
import { formatProgress, listRequestDiffs } from "../terminal/progress.ts";

export type RequestContext = RequestHandlerExtra<ServerRequest, ServerNotification>;

/** Clients give up on a request that shows no progress, by default after a minute. */
const HEARTBEAT_MS = 10_000;

/** Stands between one request's work and the client. It reports the progress, and has the questions answered. */
export class RequestBridge {
  readonly signal: AbortSignal;
  readonly #project: Project;
  readonly #request: RequestContext;
  readonly #server: Server;
  readonly #timeoutMs: number;
  readonly #heartbeat: Timer;
  /** These questions are before the user, and each controller takes one back. */
  readonly #open = new Map<string, AbortController>();
  #progress = 0;

  constructor(project: Project, request: RequestContext, server: Server, answerTimeoutMs: number) {
    this.signal = request.signal;
    this.#project = project;
    this.#request = request;
    this.#server = server;
    this.#timeoutMs = answerTimeoutMs;
    const state = (): string => (this.#open.size > 0 ? "Waiting for the user's answer" : "Still working");
    this.#heartbeat = setInterval(() => this.reportProgress(state()), HEARTBEAT_MS);
  }

  createCaller(session: string): ExternalCaller {
    const attended = canElicit(this.#server);
    return { signal: this.signal, attended, follower: (update) => this.#onUpdate(update, session) };
  }

  /** Only a client that asked for progress is told. */
  reportProgress(message: string): void {
    const progressToken = this.#request._meta?.progressToken;
    if (progressToken === undefined) return;
    const params = { progressToken, progress: ++this.#progress, message };
    this.#request.sendNotification({ method: "notifications/progress", params }).catch(() => {});
  }

  [Symbol.dispose](): void {
    clearInterval(this.#heartbeat);
    for (const question of this.#open.values()) question.abort("The call is over.");
  }

  #onUpdate(update: Event | Delta, session: string): void {
    const { type, data } = update;
    const line = formatProgress(update, "stderr");
    if (line) this.reportProgress(Bun.stripANSI(line).trim());
    if (type === "warning.raised") warn(data.text);
    if (type === "question.asked") {
      this.#elicit(data.id, buildApprovalForm(data), (result) =>
        this.#project.answerApproval(session, { id: data.id, ...readApproval(data, result) }),
      );
    }
    if (type === "question.posed") {
      this.#elicit(data.id, buildQuestionForm(data), (result) =>
        this.#project.answerQuestion(session, data.id, readReply(result)),
      );
    }
    if (type === "question.answered" || type === "question.replied") {
      this.#open.get(data.id)?.abort("It was answered elsewhere.");
    }
  }

  /** `submit` gets no result if the client fails, keeps silent or sends what the form does not allow. */
  async #elicit(id: string, form: ElicitRequestFormParams, submit: (result?: ElicitResult) => void): Promise<void> {
    const question = new AbortController();
    const { signal } = question;
    this.#open.set(id, question);
    const result = await this.#server.elicitInput(form, { signal, timeout: this.#timeoutMs }).catch((error) => {
      if (!signal.aborted) warn(`The client gave no answer to a question: ${getErrorMessage(error)}`);
      return undefined;
    });
    this.#open.delete(id);
    if (signal.aborted || this.signal.aborted) return;
    try {
      submit(result);
    } catch (error) {
      warn(getErrorMessage(error));
    }
  }
}

export function canElicit(server: Server): boolean {
  return server.getClientCapabilities()?.elicitation?.form !== undefined;
}

function buildApprovalForm(request: ApprovalRequest): ElicitRequestFormParams {
  const labels = labelChoices(request);
  const choices = listChoices(request);
  const enumNames = choices.map((choice) => labels[choice]);
  const properties = {
    choice: { type: "string", title: "Allow?", enum: choices, enumNames, default: "once" },
    reason: { type: "string", title: "If not, why?" },
  } as const;
  return { message: describeRequest(request), requestedSchema: { type: "object", properties, required: ["choice"] } };
}

/** Anything but one of the request's own choices is a no. */
function readApproval(request: ApprovalRequest, result?: ElicitResult): ApprovalAnswer {
  if (result?.action === "decline") return { choice: "no" };
  const given = result?.action === "accept" ? result.content : undefined;
  const choice = listChoices(request).find((each) => each === given?.choice);
  return choice ? { choice, reason: String(given?.reason ?? "").trim() || undefined } : UNANSWERED;
}

function buildQuestionForm({ text, options }: Question): ElicitRequestFormParams {
  const answer = { type: "string", title: options.length > 0 ? "Or your own answer" : "Answer" } as const;
  const option = { type: "string", title: "Suggestions", enum: options } as const;
  const properties = { ...(options.length > 0 && { option }), answer };
  return { message: toPrintable(text), requestedSchema: { type: "object", properties, required: [] } };
}

/** Returns empty text without an answer. The user's own words count for more than a suggestion that they picked. */
function readReply(result?: ElicitResult): string {
  const given = result?.action === "accept" ? result.content : undefined;
  return String(given?.answer ?? "").trim() || String(given?.option ?? "");
}

function labelChoices({ remember }: ApprovalRequest): Record<ApprovalAnswer["choice"], string> {
  const rule = toVisibleLine(remember.map((each) => each.label).join(", "));
  return {
    once: "Yes, once",
    session: `For this session: ${rule}`,
    project: `Always for this project: ${rule}`,
    all_edits: "All workspace edits this session",
    no: "No",
  };
}

function describeRequest({ tool, subject, parts }: ApprovalRequest): string {
  const actions = parts.map(({ action, rule }) => `- ${toVisibleLine(action)} (${toVisibleLine(rule)})`);
  const request = [`bmo's ${toVisibleLine(tool)} needs approval to:`, ...actions].join("\n");
  return [request, ...[subject, ...listRequestDiffs(parts)].filter(Boolean).map(toVisible)].join("\n\n");
}
