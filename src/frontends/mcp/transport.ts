import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import {
  CallToolRequestSchema,
  ErrorCode,
  InitializeRequestSchema,
  type JSONRPCMessage,
  JSONRPCMessageSchema,
  ListToolsRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";
import type { Table } from "../../api/index.ts";
import { incomingMessages, refuseMalformed, sendError, sendMessage } from "../terminal/json-rpc.ts";

/** Checked here, since the SDK would report their bad parameters as an internal error. */
const REQUESTS = [InitializeRequestSchema, ListToolsRequestSchema, CallToolRequestSchema];

export class LineTransport implements Transport {
  onmessage?: Transport["onmessage"];
  onclose?: Transport["onclose"];
  /** Resolves at the end of the input. */
  ended: Promise<void> = Promise.resolve();
  #isClosed = false;

  async start(): Promise<void> {
    // Input that cannot be read has ended too.
    this.ended = this.#read().catch(() => {});
  }

  async send(message: JSONRPCMessage): Promise<void> {
    sendMessage(message);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.onclose?.();
  }

  async #read(): Promise<void> {
    for await (const message of incomingMessages()) {
      if (this.#isClosed) return;
      this.#receive(message);
    }
    // The SDK calls a handler a moment after it gets the request.
    await new Promise(setImmediate);
  }

  #receive(value: Table): void {
    const schema = "id" in value ? REQUESTS.find(({ shape }) => shape.method.value === value.method) : undefined;
    const [issue] = schema?.safeParse(value).error?.issues ?? [];
    const message = JSONRPCMessageSchema.safeParse(value);
    if (issue) sendError(ErrorCode.InvalidParams, `${issue.path.join(".")}: ${issue.message}`, value.id);
    else if (message.success) this.onmessage?.(message.data);
    else refuseMalformed(value);
  }
}
