// The older dialect of the protocol. Nothing here reaches a client that has not opted in.
import type { AnyMessage, InitializeRequest } from "@agentclientprotocol/sdk";
import { isTable, type Table } from "../../api/index.ts";
import type { Delta, Event } from "../../core/events.ts";
import type { Update } from "./editor.ts";

export const LEGACY_METHOD = "session/notification";

const ROLES = { user_message_chunk: "user", agent_message_chunk: "assistant", agent_thought_chunk: "progress" };

/** Respells older fields ahead of the SDK, which would drop or refuse them. */
export function fromLegacy(): TransformStream<AnyMessage, AnyMessage> {
  return new TransformStream({
    transform(message, stream) {
      const isCall = "method" in message && isTable(message.params);
      stream.enqueue(isCall ? { ...message, params: respelled(message.method, message.params as Table) } : message);
    },
  });
}

function respelled(method: string, params: Table): Table {
  const { capabilities, prompt, content_parts: parts } = params;
  if (method === "initialize" && isTable(capabilities) && capabilities.legacyNotifications === true) {
    return { protocolVersion: 1, ...params, _meta: { legacyNotifications: true } };
  }
  if (method !== "session/prompt") return params;
  const blocks = typeof prompt === "string" ? [{ type: "text", text: prompt }] : (prompt ?? []);
  if (!Array.isArray(blocks)) return params;
  // A client that is unsure which field is read sends the same in both.
  return { ...params, prompt: !parts || Bun.deepEquals(parts, blocks) ? blocks : blocks.concat(parts) };
}

export function wantsLegacy({ _meta }: InitializeRequest): boolean {
  return _meta?.legacyNotifications === true;
}

/** An update that has no older form goes as it is. */
export function legacyForm(update: Update): object {
  switch (update.sessionUpdate) {
    case "user_message_chunk":
    case "agent_message_chunk":
    case "agent_thought_chunk":
      return { sessionUpdate: "stream_chunk", role: ROLES[update.sessionUpdate], content: update.content };
    case "tool_call":
    case "tool_call_update":
      return { ...update, sessionUpdate: "runtime_activity" };
    default:
      return update;
  }
}

export function legacyProgress(event: Event | Delta): object[] {
  if (!("seq" in event)) return [];
  const phase = (name: string): object => ({ sessionUpdate: "phase_timeline", phase: name, time: event.time });
  const model = (state: string, name?: string): object => ({ sessionUpdate: "model_state", state, model: name });
  switch (event.type) {
    case "run.started":
      return [phase("started")];
    case "context.checked":
      return [phase("inference"), model("generating", event.data.model)];
    case "model.retried":
      return [model("retrying", event.data.next ?? event.data.model)];
    case "model.replied":
      return [model("idle", event.data.message.origin)];
    case "call.started":
      return [phase("tool")];
    case "run.ended":
      return [phase(event.data.status)];
    default:
      return [];
  }
}
