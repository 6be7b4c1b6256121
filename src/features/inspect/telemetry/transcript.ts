import type { Attributes } from "@opentelemetry/api";
import * as convention from "@opentelemetry/semantic-conventions/incubating";
import type { Event, Events } from "../../../core/events.ts";
import { type AssistantMessage, getText, getToolCalls, type Json } from "../../../core/message.ts";
import type { Reply } from "../../../core/model.ts";
import { finishReasonOf } from "./attributes.ts";

const MAX_CHARACTERS = 16_000;

/** The words of a run, as the conventions' opt-in attributes. Without a transcript, no span holds any. */
export class Transcript {
  readonly #prompts: Json[] = [];
  readonly #arguments = new Map<string, string>();
  /** What the model has not been sent yet. The whole history on every span would grow with its square. */
  #unsent: Json[] = [];
  #system: string | undefined;
  #latestReply: Reply | undefined;

  take({ type, data }: Event): void {
    if (type === "context.frozen") this.#system = data.system;
    if (type === "note.added") this.#unsent.push({ role: "user", parts: [textPart(data.text)] });
    if (type === "user.prompted") {
      const message = { role: "user", parts: [textPart(getText(data))] };
      this.#prompts.push(message);
      this.#unsent.push(message);
    }
    if (type === "call.finished") {
      const part = { type: "tool_call_response", id: data.callId, response: bounded(getText(data)) };
      this.#unsent.push({ role: "tool", parts: [part] });
    }
    if (type === "model.replied") {
      this.#latestReply = data;
      this.#arguments.clear();
      for (const call of getToolCalls(data.message)) this.#arguments.set(call.id, bounded(call.arguments));
      this.#unsent = [];
      this.#system = undefined;
    }
  }

  ofRequest(): Attributes {
    return {
      [convention.ATTR_GEN_AI_INPUT_MESSAGES]: JSON.stringify(this.#unsent),
      [convention.ATTR_GEN_AI_SYSTEM_INSTRUCTIONS]: this.#system && JSON.stringify([textPart(this.#system)]),
    };
  }

  ofReply(): Attributes {
    const reply = this.#latestReply;
    if (!reply) return {};
    const message = { role: "assistant", parts: partsOf(reply.message), finish_reason: finishReasonOf(reply) };
    return { [convention.ATTR_GEN_AI_OUTPUT_MESSAGES]: JSON.stringify([message]) };
  }

  ofCall(result: Events["call.finished"]): Attributes {
    return {
      [convention.ATTR_GEN_AI_TOOL_CALL_ARGUMENTS]: this.#arguments.get(result.callId),
      [convention.ATTR_GEN_AI_TOOL_CALL_RESULT]: bounded(getText(result)),
    };
  }

  ofRun(): Attributes {
    return { [convention.ATTR_GEN_AI_INPUT_MESSAGES]: JSON.stringify(this.#prompts), ...this.ofReply() };
  }

  ofError(message: string | undefined): string | undefined {
    return message && bounded(message);
  }
}

function partsOf({ content }: AssistantMessage): Json[] {
  return content.flatMap((part): Json[] => {
    if (part.type === "reasoning") return [];
    if (part.type === "text") return [textPart(part.text)];
    return [{ type: "tool_call", id: part.id, name: part.name, arguments: bounded(part.arguments) }];
  });
}

function textPart(text: string): Json {
  return { type: "text", content: bounded(text) };
}

function bounded(text: string): string {
  const omitted = text.length - MAX_CHARACTERS;
  return omitted > 0 ? `${text.slice(0, MAX_CHARACTERS).toWellFormed()}\n[${omitted} characters omitted]` : text;
}
