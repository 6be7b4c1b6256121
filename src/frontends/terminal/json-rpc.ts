// This file reads and writes JSON-RPC on stdio, for the ACP and MCP servers.
// The SDKs' own readers hang up at a long line, and leave some malformed ones unanswered.
import { isTable, type Table } from "../../api/index.ts";
import { getErrorMessage } from "../../core/errors.ts";
import { formatSize } from "../../core/format.ts";
import { printLine } from "./output.ts";

const MAX_LINE_BYTES = 32 * 1024 * 1024;
const HEAD_BYTES = 1024;
const LINE_FEED = 10;
const NOT_JSON = -32700;
const INVALID_REQUEST = -32600;

/** Yields the calls and replies on stdin. Any other line is answered with an error. */
export async function* readMessages(): AsyncGenerator<Table> {
  let pieces: Uint8Array[] = [];
  let length = 0;

  function collect(piece: Uint8Array): void {
    length += piece.length;
    if (length <= MAX_LINE_BYTES) pieces.push(piece);
  }

  function endLine(): Table[] {
    const messages =
      length > MAX_LINE_BYTES ? refuseLong(pieces) : parseMessages(Buffer.concat(pieces).toString().trim());
    pieces = [];
    length = 0;
    return messages;
  }

  for await (const chunk of Bun.stdin.stream()) {
    let start = 0;
    for (let end = chunk.indexOf(LINE_FEED); end >= 0; end = chunk.indexOf(LINE_FEED, start)) {
      collect(chunk.subarray(start, end));
      yield* endLine();
      start = end + 1;
    }
    collect(chunk.subarray(start));
  }
  yield* endLine();
}

export function sendMessage(message: object): void {
  printLine("stdout", JSON.stringify(message));
}

export function sendError(code: number, message: string, id?: unknown): void {
  sendMessage({ jsonrpc: "2.0", id: isId(id) ? id : null, error: { code, message } });
}

/** A reply is never answered: two programs that answered each other's errors would never stop. */
export function refuseMalformed(value: unknown): void {
  const message = isTable(value) ? value : {};
  if (!isReply(message)) sendError(INVALID_REQUEST, "Each line must be one JSON-RPC 2.0 message.", message.id);
}

function parseMessages(line: string): Table[] {
  if (line === "") return [];
  let value: unknown;
  try {
    value = JSON.parse(line);
  } catch (error) {
    sendError(NOT_JSON, `The line is not JSON: ${getErrorMessage(error)}`);
    return [];
  }
  if (isTable(value) && (isCall(value) || isReply(value))) return [value];
  refuseMalformed(value);
  return [];
}

/**
 * Refuses a line that is too long. Most clients put a call's id ahead of its parameters, and only that id ends their
 * wait.
 */
function refuseLong(pieces: Uint8Array[]): Table[] {
  const [head = "", params] = Buffer.concat(pieces, HEAD_BYTES).toString().split('"params"');
  const id = params !== undefined && /"id"\s*:\s*(?:(-?\d+)|"([^"\\]*)")\s*,/.exec(head);
  const advice = `A message may hold at most ${formatSize(MAX_LINE_BYTES)}. Send less, or name the file.`;
  sendError(INVALID_REQUEST, advice, id && (id[2] ?? Number(id[1])));
  return [];
}

function isCall({ jsonrpc, method, id = null }: Table): boolean {
  return jsonrpc === "2.0" && typeof method === "string" && (id === null || isId(id));
}

function isReply(message: Table): boolean {
  return !("method" in message) && ("result" in message || "error" in message);
}

function isId(id: unknown): boolean {
  return typeof id === "string" || typeof id === "number";
}
