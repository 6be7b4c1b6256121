// Turns one run's events into spans, by OpenTelemetry's GenAI conventions.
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
import { addBill, type Bill, emptySpending } from "../../../agent/index.ts";
import type { Event, Events } from "../../../core/events.ts";
import { type AssistantMessage, getText, getToolCalls, type Json } from "../../../core/message.ts";
import { countPromptTokens, type Reply } from "../../../core/model.ts";

interface ToolSpan {
  span: Span;
  wasRefused: boolean;
}

/** A model may put anything where a tool's name belongs. */
const TOOL_NAME = /^[\w.-]{1,128}$/;

/** These events can fall within a request for a summary, whose start the log does not mark. */
const DURING_A_REQUEST = ["model.retried", "model.failed", "warning.raised", "prompt.queued"];

const MAX_CHARACTERS = 16_000;

/** The conventions know these providers by another name. */
const PROVIDER_NAMES = new Map<string, string>([
  ["azure", convention.GEN_AI_PROVIDER_NAME_VALUE_AZURE_AI_OPENAI],
  ["bedrock", convention.GEN_AI_PROVIDER_NAME_VALUE_AWS_BEDROCK],
  ["gemini", convention.GEN_AI_PROVIDER_NAME_VALUE_GCP_GEMINI],
  ["vertex", convention.GEN_AI_PROVIDER_NAME_VALUE_GCP_VERTEX_AI],
]);

const FINISH_REASONS: Record<Reply["stop"], string> = {
  end: "stop",
  length: "length",
  paused: "paused",
  refusal: "content_filter",
};

/** Makes the spans of one run, with the times of its events. */
export class RunTrace {
  readonly context: Context;
  readonly #tracer: Tracer;
  readonly #sessionId: string;
  readonly #content: ContentCapture | undefined;
  readonly #run: Span;
  readonly #tools = new Map<string, ToolSpan>();
  /** This maps each approval request to its call. */
  readonly #approvals = new Map<string, string>();
  readonly #bills: Bill[] = [];
  #chat: Span | undefined;
  /** This many of the bills belong to earlier requests. */
  #billed = 0;
  #stepEndedAt: number;

  constructor(tracer: Tracer, parent: Context, started: Event<"run.started">, capturesContent: boolean) {
    const { agent, model, mode } = started.data;
    this.#tracer = tracer;
    this.#sessionId = started.session_id;
    this.#content = capturesContent ? new ContentCapture() : undefined;
    this.#stepEndedAt = started.time;
    this.#run = this.#start("invoke_agent", agent, started.time, parent).setAttributes({
      ...toRequestAttributes(model),
      [convention.ATTR_GEN_AI_AGENT_NAME]: agent,
      "bmo.run.id": started.run_id ?? undefined,
      "bmo.mode": mode,
    });
    this.context = trace.setSpan(parent, this.#run);
  }

  record(event: Event): void {
    this.#content?.record(event);
    this.#recordModel(event);
    this.#recordTools(event);
    if (event.type === "run.ended") this.#end(event.data, event.time);
    if (!DURING_A_REQUEST.includes(event.type)) this.#stepEndedAt = event.time;
  }

  #recordModel({ type, data, time }: Event): void {
    // Only an overflow leads from a request to these without a reply.
    if (type === "context.checked" || type === "context.summarised" || type === "context.compacted") {
      if (this.#chat) this.#endChat(markFailed(this.#chat, "context_overflow"), time);
    }
    if (type === "model.failed" || type === "model.replied" || type === "context.summarised") {
      this.#bills.push({ usage: data.usage, costUsd: data.costUsd });
    }
    if (type === "context.checked") {
      this.#chat = this.#startChat(data.model, time).setAttributes({ ...this.#content?.describeRequest() });
    }
    if (type === "model.retried") {
      const { attempt, step, delayMs, reason } = data;
      const attributes = { attempt, step, delay_ms: delayMs, reason: this.#content?.describeError(reason) };
      (this.#chat ?? this.#run).addEvent("bmo.retry", attributes, time);
    }
    if (type === "model.replied" && this.#chat) {
      this.#chat.setAttributes({ ...toResponseAttributes(data.message.origin), ...this.#content?.describeReply() });
      this.#chat.setAttribute(convention.ATTR_GEN_AI_RESPONSE_FINISH_REASONS, [toFinishReason(data)]);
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

  #recordTools({ type, data, time }: Event): void {
    if (type === "call.started") this.#startTool(data, time);
    if (type === "question.asked") {
      this.#approvals.set(data.id, data.callId);
      this.#tools.get(data.callId)?.span.addEvent("bmo.approval.asked", {}, time);
    }
    if (type === "question.answered") {
      const tool = this.#tools.get(this.#approvals.get(data.id) ?? "");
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
    return this.#start("chat", splitModel(model).model, time).setAttributes(toRequestAttributes(model));
  }

  #endChat(chat: Span, time: number): void {
    chat.setAttributes(toBillAttributes(this.#bills.slice(this.#billed))).end(time);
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
    if (result.isError) markFailed(tool.span, tool.wasRefused ? "refused" : "tool_error");
    tool.span.setAttributes({ ...this.#content?.describeCall(result) }).end(time);
  }

  #end({ status, error }: Events["run.ended"], time: number): void {
    const message = this.#content?.describeError(error);
    if (this.#chat) this.#endChat(markFailed(this.#chat, status, message), time);
    if (status !== "completed") markFailed(this.#run, status, message);
    this.#run.setAttributes({ ...toBillAttributes(this.#bills), ...this.#content?.describeRun() }).end(time);
  }
}

/** Gives a run's text as the conventions' opt-in attributes. Without this, no span holds any of it. */
class ContentCapture {
  readonly #prompts: Json[] = [];
  readonly #arguments = new Map<string, string>();
  /** The model has not been sent these yet. To put the whole history on every span would take quadratic space. */
  #unsent: Json[] = [];
  #system: string | undefined;
  #latestReply: Reply | undefined;

  record({ type, data }: Event): void {
    if (type === "context.frozen") this.#system = data.system;
    if (type === "note.added") this.#unsent.push({ role: "user", parts: [toTextPart(data.text)] });
    if (type === "user.prompted") {
      const message = { role: "user", parts: [toTextPart(getText(data))] };
      this.#prompts.push(message);
      this.#unsent.push(message);
    }
    if (type === "call.finished") {
      const part = { type: "tool_call_response", id: data.callId, response: truncate(getText(data)) };
      this.#unsent.push({ role: "tool", parts: [part] });
    }
    if (type === "model.replied") {
      this.#latestReply = data;
      this.#arguments.clear();
      for (const call of getToolCalls(data.message)) this.#arguments.set(call.id, truncate(call.arguments));
      this.#unsent = [];
      this.#system = undefined;
    }
  }

  describeRequest(): Attributes {
    return {
      [convention.ATTR_GEN_AI_INPUT_MESSAGES]: JSON.stringify(this.#unsent),
      [convention.ATTR_GEN_AI_SYSTEM_INSTRUCTIONS]: this.#system && JSON.stringify([toTextPart(this.#system)]),
    };
  }

  describeReply(): Attributes {
    const reply = this.#latestReply;
    if (!reply) return {};
    const message = { role: "assistant", parts: toParts(reply.message), finish_reason: toFinishReason(reply) };
    return { [convention.ATTR_GEN_AI_OUTPUT_MESSAGES]: JSON.stringify([message]) };
  }

  describeCall(result: Events["call.finished"]): Attributes {
    return {
      [convention.ATTR_GEN_AI_TOOL_CALL_ARGUMENTS]: this.#arguments.get(result.callId),
      [convention.ATTR_GEN_AI_TOOL_CALL_RESULT]: truncate(getText(result)),
    };
  }

  describeRun(): Attributes {
    return { [convention.ATTR_GEN_AI_INPUT_MESSAGES]: JSON.stringify(this.#prompts), ...this.describeReply() };
  }

  describeError(message: string | undefined): string | undefined {
    return message && truncate(message);
  }
}

function markFailed(span: Span, type: string, message?: string): Span {
  return span.setAttribute(convention.ATTR_ERROR_TYPE, type).setStatus({ code: SpanStatusCode.ERROR, message });
}

function toParts({ content }: AssistantMessage): Json[] {
  return content.flatMap((part): Json[] => {
    if (part.type === "reasoning") return [];
    if (part.type === "text") return [toTextPart(part.text)];
    return [{ type: "tool_call", id: part.id, name: part.name, arguments: truncate(part.arguments) }];
  });
}

function toTextPart(text: string): Json {
  return { type: "text", content: truncate(text) };
}

function truncate(text: string): string {
  const omitted = text.length - MAX_CHARACTERS;
  return omitted > 0 ? `${text.slice(0, MAX_CHARACTERS).toWellFormed()}\n[${omitted} characters omitted]` : text;
}

function splitModel(name: string): { provider: string; model: string } {
  const [provider = "", ...rest] = name.split("/");
  return { provider: PROVIDER_NAMES.get(provider) ?? provider, model: rest.join("/") };
}

function toRequestAttributes(name: string): Attributes {
  const { provider, model } = splitModel(name);
  return { [convention.ATTR_GEN_AI_PROVIDER_NAME]: provider, [convention.ATTR_GEN_AI_REQUEST_MODEL]: model };
}

/** After a fallback, these attributes name another model and provider than the request did. */
function toResponseAttributes(origin: string): Attributes {
  const { provider, model } = splitModel(origin);
  return { [convention.ATTR_GEN_AI_PROVIDER_NAME]: provider, [convention.ATTR_GEN_AI_RESPONSE_MODEL]: model };
}

function toFinishReason({ stop, message }: Reply): string {
  return stop === "end" && getToolCalls(message).length > 0 ? "tool_call" : FINISH_REASONS[stop];
}

/** By the conventions, cached tokens count as input too. A cost is given only if all of it is known. */
function toBillAttributes(bills: Bill[]): Attributes {
  if (bills.length === 0) return {};
  const spent = emptySpending();
  for (const bill of bills) addBill(spent, bill);
  const { usage, cost_usd } = spent;
  return {
    [convention.ATTR_GEN_AI_USAGE_INPUT_TOKENS]: countPromptTokens(usage),
    [convention.ATTR_GEN_AI_USAGE_OUTPUT_TOKENS]: usage.output_tokens,
    [convention.ATTR_GEN_AI_USAGE_CACHE_READ_INPUT_TOKENS]: usage.cache_read_tokens,
    [convention.ATTR_GEN_AI_USAGE_CACHE_CREATION_INPUT_TOKENS]: usage.cache_write_tokens,
    "bmo.cost_usd": cost_usd ?? undefined,
  };
}
