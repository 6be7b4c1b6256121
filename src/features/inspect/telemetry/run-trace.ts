import {
  type Attributes,
  type Context,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from "@opentelemetry/api";
import * as convention from "@opentelemetry/semantic-conventions/incubating";
import type { Bill } from "../../../agent/index.ts";
import type { Event, Events } from "../../../core/events.ts";
import { billAttributes, finishReasonOf, requestAttributes, responseAttributes, splitModel } from "./attributes.ts";
import { Transcript } from "./transcript.ts";

/** A model may put anything where a tool's name belongs. */
const TOOL_NAME = /^[\w.-]{1,128}$/;

/** These can fall within a request for a summary, whose start the log does not mark. */
const DURING_A_REQUEST = ["model.retried", "model.failed", "warning.raised", "prompt.queued"];

interface ToolSpan {
  span: Span;
  wasRefused: boolean;
}

/** The spans of one run, with the times of its events. */
export class RunTrace {
  readonly context: Context;
  readonly #tracer: Tracer;
  readonly #sessionId: string;
  readonly #transcript: Transcript | undefined;
  readonly #run: Span;
  readonly #tools = new Map<string, ToolSpan>();
  /** The call that each question for approval is about. */
  readonly #questions = new Map<string, string>();
  readonly #bills: Bill[] = [];
  #chat: Span | undefined;
  /** How many of the bills belong to earlier requests. */
  #billed = 0;
  #stepEndedAt: number;

  constructor(tracer: Tracer, parent: Context, started: Event<"run.started">, capturesContent: boolean) {
    const { agent, model, mode } = started.data;
    this.#tracer = tracer;
    this.#sessionId = started.session_id;
    this.#transcript = capturesContent ? new Transcript() : undefined;
    this.#stepEndedAt = started.time;
    this.#run = this.#start("invoke_agent", agent, started.time, parent).setAttributes({
      ...requestAttributes(model),
      [convention.ATTR_GEN_AI_AGENT_NAME]: agent,
      "bmo.run.id": started.run_id ?? undefined,
      "bmo.mode": mode,
    });
    this.context = trace.setSpan(parent, this.#run);
  }

  take(event: Event): void {
    this.#transcript?.take(event);
    this.#takeForModel(event);
    this.#takeForTools(event);
    if (event.type === "run.ended") this.#end(event.data, event.time);
    if (!DURING_A_REQUEST.includes(event.type)) this.#stepEndedAt = event.time;
  }

  #takeForModel({ type, data, time }: Event): void {
    // Only an overflow leads from a request to these without a reply.
    if (type === "context.checked" || type === "context.summarised" || type === "context.compacted") {
      if (this.#chat) this.#endChat(fail(this.#chat, "context_overflow"), time);
    }
    if (type === "model.failed" || type === "model.replied" || type === "context.summarised") {
      this.#bills.push({ usage: data.usage, costUsd: data.costUsd });
    }
    if (type === "context.checked") {
      this.#chat = this.#startChat(data.model, time).setAttributes({ ...this.#transcript?.ofRequest() });
    }
    if (type === "model.retried") {
      const { attempt, step, delayMs, reason } = data;
      const attributes = { attempt, step, delay_ms: delayMs, reason: this.#transcript?.ofError(reason) };
      (this.#chat ?? this.#run).addEvent("bmo.retry", attributes, time);
    }
    if (type === "model.replied" && this.#chat) {
      this.#chat.setAttributes({ ...responseAttributes(data.message.origin), ...this.#transcript?.ofReply() });
      this.#chat.setAttribute(convention.ATTR_GEN_AI_RESPONSE_FINISH_REASONS, [finishReasonOf(data)]);
      this.#endChat(this.#chat, time);
    }
    if (type === "context.summarised") {
      this.#endChat(this.#startChat(data.model, this.#stepEndedAt).setAttribute("bmo.purpose", "summary"), time);
    }
    if (type === "context.compacted") {
      const attributes = { cause: data.cause, tokens_before: data.tokensBefore, tokens_after: data.tokensAfter };
      this.#run.addEvent("bmo.compaction", attributes, time);
    }
  }

  #takeForTools({ type, data, time }: Event): void {
    if (type === "call.started") this.#startTool(data, time);
    if (type === "question.asked") {
      this.#questions.set(data.id, data.callId);
      this.#tools.get(data.callId)?.span.addEvent("bmo.approval.asked", {}, time);
    }
    if (type === "question.answered") {
      const tool = this.#tools.get(this.#questions.get(data.id) ?? "");
      tool?.span.addEvent("bmo.approval.answered", { choice: data.choice }, time);
    }
    if (type === "permission.decided") {
      const tool = this.#tools.get(data.callId);
      if (tool) tool.wasRefused ||= data.decisions.some(({ allowed }) => !allowed);
    }
    if (type === "call.finished") this.#endTool(data, time);
  }

  #start(operation: string, subject: string, startTime: number, parent: Context = this.context): Span {
    const kind = operation === "chat" ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const attributes: Attributes = {
      [convention.ATTR_GEN_AI_OPERATION_NAME]: operation,
      [convention.ATTR_GEN_AI_CONVERSATION_ID]: this.#sessionId,
    };
    return this.#tracer.startSpan(`${operation} ${subject}`, { kind, startTime, attributes }, parent);
  }

  #startChat(model: string, time: number): Span {
    return this.#start("chat", splitModel(model).model, time).setAttributes(requestAttributes(model));
  }

  #endChat(chat: Span, time: number): void {
    chat.setAttributes(billAttributes(this.#bills.slice(this.#billed))).end(time);
    this.#billed = this.#bills.length;
    this.#chat = undefined;
  }

  #startTool({ callId, tool }: Events["call.started"], time: number): void {
    const name = TOOL_NAME.test(tool) ? tool : "unknown";
    const span = this.#start("execute_tool", name, time).setAttributes({
      [convention.ATTR_GEN_AI_TOOL_NAME]: name,
      [convention.ATTR_GEN_AI_TOOL_TYPE]: "function",
      [convention.ATTR_GEN_AI_TOOL_CALL_ID]: callId,
    });
    this.#tools.set(callId, { span, wasRefused: false });
  }

  #endTool(result: Events["call.finished"], time: number): void {
    const tool = this.#tools.get(result.callId);
    if (!tool) return;
    this.#tools.delete(result.callId);
    if (result.isError) fail(tool.span, tool.wasRefused ? "refused" : "tool_error");
    tool.span.setAttributes({ ...this.#transcript?.ofCall(result) }).end(time);
  }

  #end({ status, error }: Events["run.ended"], time: number): void {
    const message = this.#transcript?.ofError(error);
    if (this.#chat) this.#endChat(fail(this.#chat, status, message), time);
    if (status !== "completed") fail(this.#run, status, message);
    this.#run.setAttributes({ ...billAttributes(this.#bills), ...this.#transcript?.ofRun() }).end(time);
  }
}

function fail(span: Span, type: string, message?: string): Span {
  return span.setAttribute(convention.ATTR_ERROR_TYPE, type).setStatus({ code: SpanStatusCode.ERROR, message });
}
