// The connection to the editor, and the forms that it takes: error codes, Markdown and the protocol's legacy dialect.
// Nothing in that dialect reaches a client that has not opted in.
import {
  type AgentContext,
  type ClientCapabilities,
  type ClientRequestMethod,
  type ClientRequestParamsByMethod,
  type ClientRequestResponsesByMethod,
  type InitializeRequest,
  RequestError,
  type SessionUpdate,
} from "@agentclientprotocol/sdk";
import { isTable, type Table } from "../../api/index.ts";
import { getErrorMessage } from "../../core/errors.ts";
import type { Delta, Event } from "../../core/events.ts";
import { formatCodeBlock } from "../../core/format.ts";
import { warn } from "../terminal/output.ts";

export const RPC_ERROR = { noMethod: -32601, badParams: -32602, failed: -32603, notFound: -32002 } as const;

/** An update is one of the protocol's, or bmo's own for a client that cannot show a question. */
export type EditorUpdate = SessionUpdate | { sessionUpdate: "question"; question: object };

const LEGACY_METHOD = "session/notification";

const LEGACY_ROLES = { user_message_chunk: "user", agent_message_chunk: "assistant", agent_thought_chunk: "progress" };

/** Talks to the client at the other end, and knows what it can do. */
export class EditorConnection {
  capabilities: ClientCapabilities = {};
  readonly #client: () => AgentContext;
  #isLegacy = false;

  constructor(client: () => AgentContext) {
    this.#client = client;
  }

  initialize(request: InitializeRequest): void {
    this.capabilities = request.clientCapabilities ?? {};
    this.#isLegacy = request._meta?.legacyNotifications === true;
  }

  send(sessionId: string, update: EditorUpdate): void {
    if (this.#isLegacy) this.#notify(LEGACY_METHOD, sessionId, toLegacyUpdate(update));
    else this.#notify("session/update", sessionId, update);
  }

  /** Sends the progress that only the legacy dialect reports. */
  sendLegacyProgress(sessionId: string, event: Event | Delta): void {
    for (const update of this.#isLegacy ? toLegacyProgress(event) : []) this.#notify(LEGACY_METHOD, sessionId, update);
  }

  /** Calls a method of the client. The wait ends when `signal` fires, whether or not the client ever answers. */
  request<Method extends ClientRequestMethod>(
    method: Method,
    params: ClientRequestParamsByMethod[Method],
    signal: AbortSignal,
  ): Promise<ClientRequestResponsesByMethod[Method]> {
    return this.#client().request(method, params, { cancellationSignal: signal, stopWaitingOnCancel: true });
  }

  #notify(method: string, sessionId: string, update: object): void {
    // Sending fails only when the connection has closed, which ends every run anyway.
    this.#client()
      .notify(method, { sessionId, update })
      .catch(() => {});
  }
}

export function hasCode(error: unknown, code: number): boolean {
  return error instanceof RequestError && error.code === code;
}

export function badParams(message: string): RequestError {
  return new RequestError(RPC_ERROR.badParams, message);
}

export function notFound(message: string): RequestError {
  return new RequestError(RPC_ERROR.notFound, message);
}

export function warnOfError(error: unknown): void {
  warn(getErrorMessage(error));
}

/** Fences text that must be shown as it is, since an editor takes everything for Markdown. */
export function fenceMarkdown(text: string): string {
  return formatCodeBlock(text.trimEnd(), /^@@ /m.test(text) ? "diff" : "");
}

/** Escapes text within a sentence, where it must not become an image, a link or a tag. */
export function escapeMarkdown(text: string): string {
  return text.replace(/[\\[<*]/g, "\\$&");
}

/** Respells the legacy dialect's fields ahead of the SDK, which would drop or refuse them. */
export function fromLegacyMessage(message: Table): Table {
  const { method, params } = message;
  return typeof method === "string" && isTable(params)
    ? { ...message, params: respellParams(method, params) }
    : message;
}

function respellParams(method: string, params: Table): Table {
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

/** An update that has no legacy form goes as it is. */
function toLegacyUpdate(update: EditorUpdate): object {
  switch (update.sessionUpdate) {
    case "user_message_chunk":
    case "agent_message_chunk":
    case "agent_thought_chunk":
      return { sessionUpdate: "stream_chunk", role: LEGACY_ROLES[update.sessionUpdate], content: update.content };
    case "tool_call":
    case "tool_call_update":
      return { ...update, sessionUpdate: "runtime_activity" };
    default:
      return update;
  }
}

function toLegacyProgress(event: Event | Delta): object[] {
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
