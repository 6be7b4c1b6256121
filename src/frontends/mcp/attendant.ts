import type { RequestHandlerExtra } from "@modelcontextprotocol/sdk/shared/protocol.js";
import type { ServerNotification, ServerRequest } from "@modelcontextprotocol/sdk/types.js";
import type { ExternalCaller, Project } from "../../api/index.ts";
import { getErrorMessage } from "../../core/errors.ts";
import type { ApprovalAnswer, Delta, Event } from "../../core/events.ts";
import { progressLine } from "../terminal/progress.ts";
import { warn } from "../terminal/text.ts";
import { canElicit, elicitApproval, elicitReply, type Line } from "./elicitation.ts";

export type RequestContext = RequestHandlerExtra<ServerRequest, ServerNotification>;

/** Clients give up on a request that shows no progress, by default after a minute. */
const HEARTBEAT_MS = 10_000;

/** Stands between one request's work and the client: reports its progress, and has its questions answered. */
export class Attendant {
  readonly signal: AbortSignal;
  readonly #project: Project;
  readonly #request: RequestContext;
  readonly #line: Line;
  readonly #heartbeat: Timer;
  /** The questions that are before the user, and how to take each back. */
  readonly #open = new Map<string, AbortController>();
  #progress = 0;

  constructor(project: Project, request: RequestContext, line: Line) {
    this.signal = request.signal;
    this.#project = project;
    this.#request = request;
    this.#line = line;
    const state = (): string => (this.#open.size > 0 ? "Waiting for the user's answer" : "Still working");
    this.#heartbeat = setInterval(() => this.tell(state()), HEARTBEAT_MS);
  }

  callerIn(session: string): ExternalCaller {
    const attended = canElicit(this.#line.server);
    return { signal: this.signal, attended, follower: (update) => this.#see(update, session) };
  }

  /** Only a client that asked for progress is told. */
  tell(message: string): void {
    const progressToken = this.#request._meta?.progressToken;
    if (progressToken === undefined) return;
    const params = { progressToken, progress: ++this.#progress, message };
    this.#request.sendNotification({ method: "notifications/progress", params }).catch(() => {});
  }

  [Symbol.dispose](): void {
    clearInterval(this.#heartbeat);
    for (const question of this.#open.values()) question.abort("The call is over.");
  }

  #see(update: Event | Delta, session: string): void {
    const { type, data } = update;
    const line = progressLine(update, "stderr");
    if (line) this.tell(Bun.stripANSI(line).trim());
    if (type === "warning.raised") warn(data.text);
    if (type === "question.asked") {
      const give = (answer: ApprovalAnswer): void => this.#project.answerApproval(session, { id: data.id, ...answer });
      this.#ask(data.id, (signal) => elicitApproval(this.#line, data, signal), give);
    }
    if (type === "question.posed") {
      const give = (text: string): void => this.#project.answerQuestion(session, data.id, text);
      this.#ask(data.id, (signal) => elicitReply(this.#line, data, signal), give);
    }
    if (type === "question.answered" || type === "question.replied") {
      this.#open.get(data.id)?.abort("It was answered elsewhere.");
    }
  }

  async #ask<Response>(
    id: string,
    elicit: (signal: AbortSignal) => Promise<Response>,
    give: (response: Response) => void,
  ): Promise<void> {
    const question = new AbortController();
    this.#open.set(id, question);
    const response = await elicit(question.signal);
    this.#open.delete(id);
    if (question.signal.aborted || this.signal.aborted) return;
    await Promise.try(give, response).catch((error) => warn(getErrorMessage(error)));
  }
}
