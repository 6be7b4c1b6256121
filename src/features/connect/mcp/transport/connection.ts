// What all transports share: the connection's interface, a size-limited fetch, and the repair of sloppy replies.
import { version } from "../../../../../package.json";
import { isTable, type Table } from "../../../../config/settings.ts";
import { getErrorCode, getErrorMessage, Problem } from "../../../../core/errors.ts";
import { formatSize } from "../../../../core/format.ts";
import { parseObject } from "../../../../core/json.ts";
import type { Mask } from "../../../../core/mask.ts";
import { AUTHORITY_ADVICE, isLoopback, isUntrustedCertificate } from "../../../../core/network.ts";
import { unlessAborted } from "../../../../core/waiting.ts";
import type { Vault } from "../oauth/vault.ts";
import type { McpSettings } from "../settings.ts";

export const CLIENT = { name: "bmo", version };
export const CAPABILITIES = { elicitation: { form: {}, url: {} } };
export const MAX_MESSAGE_BYTES: number = 32 * 1024 * 1024;
/** The SDKs' own timeout, which cannot stand still while the user is asked, is put out of the way of bmo's. */
export const NO_TIMEOUT: number = 2 ** 31 - 1;

/** An endpoint has all that it takes to reach a server. */
export interface McpEndpoint {
  id: string;
  settings: McpSettings;
  cwd: string;
  home: string;
  /** A program gets these variables besides the `env` in its settings. */
  env: Record<string, string>;
  vault: Vault;
  mask: Mask;
}

export interface McpRequest {
  method: string;
  params: Table;
  /** This is the called tool's schema, which may ask for arguments to be repeated in headers. */
  inputSchema?: Table;
}

export interface McpConnection {
  type: "stdio" | "http" | "sse";
  protocolVersion: string | undefined;
  capabilities: { tools?: object; prompts?: object; resources?: object };
  instructions: string | undefined;
  request(query: McpRequest, signal: AbortSignal): Promise<Table>;
  /** Closing never fails. */
  close(): Promise<void>;
}

export type McpClient = Omit<McpConnection, "type">;

export type FieldValue = string | number | boolean | string[];
export type ElicitResult = { action: "accept" | "decline"; content?: Record<string, FieldValue> };
export const DECLINED: ElicitResult = { action: "decline" };

/** A listener hears what a server does of its own accord. */
export interface McpListener {
  /** The server's tools or prompts have changed. */
  changed(): void;
  elicit(params: unknown, withdrawn: AbortSignal): Promise<ElicitResult>;
  /** The server wrote these bytes to stderr. They are masked already. */
  printed(bytes: Uint8Array): void;
  lost(error: Error): void;
}

export class LoginNeeded extends Problem {}

export class SessionExpired extends Problem {}

export type Fetch = (url: string | URL, init?: RequestInit) => Promise<Response>;

export class Unreachable extends Problem {
  /** This is true if nothing listens there, and false if only one connection broke. */
  readonly isRefused: boolean;

  constructor(url: URL, cause: unknown) {
    const advice = isUntrustedCertificate(cause) ? AUTHORITY_ADVICE : "Check the url and any proxy variables.";
    super(`${url.host} cannot be reached (${getErrorCode(cause) ?? getErrorMessage(cause)}). ${advice}`);
    this.isRefused = /ConnectionRefused|ECONNREFUSED/.test(getErrorCode(cause) ?? "");
  }
}

const INTERNAL_ERROR = -32603;

/** Connects either SDK's client, and returns the function that closes it. A client that fails to connect is closed. */
export async function connectOrClose<Transport>(
  client: { connect(transport: Transport, options: { timeout: number }): Promise<void>; close(): Promise<void> },
  transport: Transport,
  signal: AbortSignal,
): Promise<() => Promise<void>> {
  const close = (): Promise<void> => client.close().catch(() => {});
  try {
    await unlessAborted(client.connect(transport, { timeout: NO_TIMEOUT }), signal);
    return close;
  } catch (error) {
    await close();
    throw error;
  }
}

/** Fetches with the proxy variables and certificates that providers get. The SDKs follow redirects within an origin. */
export async function mcpFetch(target: string | URL, init: RequestInit = {}): Promise<Response> {
  const url = new URL(target);
  // To a proxy, loopback would be its own machine.
  const route = isLoopback(url.hostname) && { proxy: false as const };
  const response = await fetch(url, { ...init, ...route, redirect: "manual", timeout: false }).catch((error) => {
    throw init.signal?.aborted ? error : new Unreachable(url, error);
  });
  return limitSize(response);
}

function limitSize(response: Response): Response {
  const { body, status, statusText, headers } = response;
  if (!body || status === 204 || (status >= 300 && status < 400)) return response;
  const isStream = headers.get("content-type")?.startsWith("text/event-stream");
  let length = 0;
  const meter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      const endsEvent = isStream && /\n\r?\n/.test(Buffer.from(chunk).toString("latin1"));
      length = endsEvent ? 0 : length + chunk.length;
      if (length > MAX_MESSAGE_BYTES) throw new Problem(`It sent a message of over ${formatSize(MAX_MESSAGE_BYTES)}.`);
      controller.enqueue(chunk);
    },
  });
  return new Response(body.pipeThrough(meter), { status, statusText, headers });
}

/**
 * Finds the JSON-RPC message in a text. A reply is normalized, since the SDKs drop one that is not exactly to their
 * schema, and its request then waits out its whole timeout.
 */
export function parseRpcMessage(text: string): Table | undefined {
  const message = text.trimStart().startsWith("{") ? parseObject(text) : undefined;
  if (message?.jsonrpc !== "2.0") return undefined;
  const { jsonrpc, id, method } = message;
  return method || id === undefined || id === null ? message : { jsonrpc, id, ...normalizeOutcome(message) };
}

/** Normalizes each reply in a response's body, as `parseRpcMessage` does. */
export function normalizeReplies(response: Response): Response {
  const { body, status, statusText, headers } = response;
  const type = headers.get("content-type") ?? "";
  const isStream = type.startsWith("text/event-stream");
  if (!body || status !== 200 || !(isStream || type.startsWith("application/json"))) return response;
  let rest = "";
  const normalizer = new TransformStream<string, string>({
    transform(chunk, stream) {
      const end = isStream ? Math.max(chunk.lastIndexOf("\n"), chunk.lastIndexOf("\r")) + 1 : 0;
      if (end > 0) stream.enqueue((rest + chunk.slice(0, end)).replace(/(?<=^data: ?)\{[^\r\n]*/gm, normalizeText));
      rest = end > 0 ? chunk.slice(end) : rest + chunk;
    },
    flush: (stream) => stream.enqueue(normalizeText(rest)),
  });
  const text = body.pipeThrough(new TextDecoderStream()).pipeThrough(normalizer);
  return new Response(text.pipeThrough(new TextEncoderStream()), { status, statusText, headers });
}

function normalizeText(text: string): string {
  const message = parseRpcMessage(text);
  return message ? JSON.stringify(message) : text;
}

function normalizeOutcome({ result, error }: Table): Table {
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
