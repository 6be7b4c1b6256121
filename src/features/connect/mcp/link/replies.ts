// The SDKs drop a reply that is not exactly to their schema, and its request then waits out its whole timeout.
import { isTable, type Table } from "../../../../config/settings.ts";
import { parseObject } from "../../../../core/json.ts";

const INTERNAL_ERROR = -32603;

/** The JSON-RPC message in a text, if there is one. A reply is given the form that the SDKs accept. */
export function messageIn(text: string): Table | undefined {
  const message = text.trimStart().startsWith("{") ? parseObject(text) : undefined;
  if (message?.jsonrpc !== "2.0") return undefined;
  const { jsonrpc, id, method } = message;
  return method || id === undefined || id === null ? message : { jsonrpc, id, ...outcomeOf(message) };
}

/** The same for the messages in a response's body. */
export function withMendedReplies(response: Response): Response {
  const { body, status, statusText, headers } = response;
  const type = headers.get("content-type") ?? "";
  const isStream = type.startsWith("text/event-stream");
  if (!body || status !== 200 || !(isStream || type.startsWith("application/json"))) return response;
  let rest = "";
  const mender = new TransformStream<string, string>({
    transform(chunk, stream) {
      const end = isStream ? Math.max(chunk.lastIndexOf("\n"), chunk.lastIndexOf("\r")) + 1 : 0;
      if (end > 0) stream.enqueue((rest + chunk.slice(0, end)).replace(/(?<=^data: ?)\{[^\r\n]*/gm, mended));
      rest = end > 0 ? chunk.slice(end) : rest + chunk;
    },
    flush: (stream) => stream.enqueue(mended(rest)),
  });
  const text = body.pipeThrough(new TextDecoderStream()).pipeThrough(mender);
  return new Response(text.pipeThrough(new TextEncoderStream()), { status, statusText, headers });
}

function mended(text: string): string {
  const message = messageIn(text);
  return message ? JSON.stringify(message) : text;
}

function outcomeOf({ result, error }: Table): Table {
  if (error) {
    const { code, message, data } = isTable(error) ? error : { code: undefined, message: error, data: undefined };
    const words = typeof message === "string" ? message : JSON.stringify(error);
    return { error: { code: Number.isSafeInteger(code) ? code : INTERNAL_ERROR, message: words, data } };
  }
  if (!isTable(result)) {
    return { error: { code: INTERNAL_ERROR, message: "Its answer is malformed: the result is not an object." } };
  }
  if (!isTable(result._meta)) delete result._meta;
  // bmo has no use for a server's name and version, so it does not insist on them.
  if (result.protocolVersion && result.capabilities) result.serverInfo = { name: "", version: "" };
  return { result };
}
