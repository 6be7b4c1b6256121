// `bmo serve-mcp` offers bmo's tools to an MCP client, on stdio.
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import {
  CallToolRequestSchema,
  ErrorCode,
  InitializeRequestSchema,
  type JSONRPCMessage,
  JSONRPCMessageSchema,
  ListToolsRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";
import type { OpenProject, Table } from "../../api/index.ts";
import { EXIT } from "../../core/errors.ts";
import { whenAborted } from "../../core/waiting.ts";
import { readMessages, refuseMalformed, sendError, sendMessage } from "../terminal/json-rpc.ts";
import { createInterruptSignal, type ServerLaunch } from "../terminal/launch.ts";
import { stdoutLost, warn } from "../terminal/output.ts";
import { openServer } from "./server.ts";

/** The server waits this long after the input's end, so that requests that were piped in get their answers. */
const LAST_ANSWERS_MS = 1000;
/** Cancelled work has this long to close its runs. One that stays open is repaired like a crash. */
const WINDING_UP_MS = 5000;

/** These requests are checked here, since the SDK would report their bad parameters as an internal error. */
const REQUESTS = [InitializeRequestSchema, ListToolsRequestSchema, CallToolRequestSchema];

/** Serves one client until its input ends, and returns the exit code. */
export async function serveMcp(openProject: OpenProject, { options, ...launch }: ServerLaunch): Promise<number> {
  const project = openProject(options);
  try {
    for (const warning of project.warnings) warn(warning);
    const { server, idle } = openServer(project, launch);
    const transport = new LineTransport();
    const interrupted = whenAborted(createInterruptSignal()).then(() => EXIT.interrupted);
    await server.connect(transport);
    const finished = transport.ended.then(() => Promise.race([idle(), Bun.sleep(LAST_ANSWERS_MS)]));
    const over = Promise.race([finished, whenAborted(stdoutLost)]).then(() => EXIT.completed);
    const exitCode = await Promise.race([interrupted, over]);
    await server.close();
    await Promise.race([idle(), Bun.sleep(WINDING_UP_MS)]);
    return exitCode;
  } finally {
    await project.close();
  }
}

class LineTransport implements Transport {
  onmessage?: Transport["onmessage"];
  onclose?: Transport["onclose"];
  /** This resolves at the end of the input. */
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
    for await (const message of readMessages()) {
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
