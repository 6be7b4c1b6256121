// HTTP traffic with a provider: the connection that every SDK sends through, and the queries that ask a server which
// models it has.
import { Problem } from "../core/errors.ts";
import { isObject, type JsonObject, parseObject } from "../core/json.ts";
import { unlessAborted } from "../core/waiting.ts";
import { describeProvider, diagnoseFailure, diagnoseUnreachable, ProviderProblem } from "./failures.ts";
import type { OutgoingRequest, Provider } from "./provider.ts";
import type { ClientOptions } from "./wires/index.ts";

export interface ServedModel {
  id: string;
  contextWindow?: number;
}

/** This is what a built-in local server reports about itself. */
interface LocalServerInfo {
  /** Returns the size of the context that the server has really allocated for the model. */
  findContextWindow(model: string): number | undefined;
  /** llama.cpp drops the tools without a word when the model's chat template has no place for them. */
  dropsTools: boolean;
}

const DEFAULT_TIMEOUT_SECONDS = {
  hosted: { first_byte_timeout: 120, idle_timeout: 120 },
  slow: { first_byte_timeout: 600, idle_timeout: 300 },
};
const QUERY_TIMEOUT_SECONDS = 5;
/** This limit ends a stream that is kept alive for ever, by pings or by a model that never stops. */
const MAX_STREAM_HOURS = 2;
const MAX_TIMER_MS = 2 ** 31 - 1;
const MAX_ERROR_BYTES = 64 * 1024;

/** The SDKs add headers from `process.env`, which may be meant for another vendor. Only these pass. */
const PROTOCOL_HEADERS = ["accept", "content-type", "user-agent", "anthropic-version", "anthropic-beta"];

/** Carries one HTTP exchange with a provider, and handles its credentials, timeouts and cancellation. */
export class ProviderConnection implements Disposable {
  /** This is why the transport failed. The SDKs hide the cause, or take it for a normal end. */
  failure: Problem | undefined;
  /** A response with an error status is read here, so that it looks the same under every SDK. */
  errorResponse: { status: number; headers: Headers; error: unknown } | undefined;
  readonly clientOptions: ClientOptions;
  readonly #provider: Provider;
  readonly #closer = new AbortController();
  readonly #signal: AbortSignal;
  readonly #onSend: ((body: string) => void) | undefined;
  #timer: Timer | undefined;
  #contentType = "";

  constructor(provider: Provider, signal: AbortSignal, onSend?: (body: string) => void) {
    this.#provider = provider;
    this.#onSend = onSend;
    this.#signal = AbortSignal.any([signal, this.#closer.signal]);
    const { origin, pathname } = new URL(provider.baseUrl);
    const baseUrl = (origin + pathname).replace(/\/+$/, "");
    this.clientOptions = createClientOptions(baseUrl, (url, init) => this.#fetch(new URL(String(url)), init));
  }

  /** Explains a response that ended before its terminal event. */
  explainEarlyEnd(): ProviderProblem {
    const place = describeProvider(this.#provider);
    if (/html|json/i.test(this.#contentType)) {
      const advice = `Check base_url under [providers.${this.#provider.id}]: it must be the API's address, often ending in /v1.`;
      return new ProviderProblem("fatal", `${place} did not answer with a stream of events`, advice, {
        adviceNamesSetting: true,
      });
    }
    return new ProviderProblem("transient", `${place} ended its answer before it was complete`, "Try again.");
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#timer);
    this.#closer.abort();
  }

  async #fetch(url: URL, init: RequestInit = {}): Promise<Response> {
    for (const [name, value] of new URL(this.#provider.baseUrl).searchParams) url.searchParams.set(name, value);
    const headers = new Headers([...new Headers(init.headers)].filter(([name]) => PROTOCOL_HEADERS.includes(name)));
    this.#startTimer("first_byte_timeout");
    const request = { url, method: init.method ?? "GET", headers, body: init.body?.toString() };
    const response = await this.#send(request).catch((error: unknown) => {
      this.failure ??= error instanceof Problem ? error : diagnoseUnreachable(error, this.#provider);
      throw error;
    });
    this.#contentType = response.headers.get("content-type") ?? "";
    const body = response.body && this.#withIdleTimeout(response.body);
    if (response.ok && this.#contentType.includes("html")) this.failure ??= this.explainEarlyEnd();
    if (response.ok) return new Response(body, response);
    const text = await readErrorBody(body);
    this.errorResponse = { status: response.status, headers: response.headers, error: parseObject(text) ?? text };
    throw new Error(`HTTP ${response.status}`);
  }

  async #send(request: OutgoingRequest): Promise<Response> {
    const signal = this.#signal;
    await unlessAborted(this.#provider.authorize(request), signal);
    this.#onSend?.(request.body ?? "");
    const { url, ...init } = request;
    const route = this.#provider.skipsProxy && { proxy: false as const };
    // A redirect could carry the code and the user's headers to a host that they never named.
    return fetch(url, { ...init, ...route, signal, redirect: "manual", timeout: false });
  }

  /** Times only the waits for the server, so that a slow reader is never taken for a silent provider. */
  #withIdleTimeout(body: ReadableStream<Uint8Array>): ReadableStream<Uint8Array> {
    const reader = body.getReader();
    let firstByteAt: number | undefined;
    return new ReadableStream({
      pull: async (controller) => {
        if (firstByteAt !== undefined) this.#startTimer("idle_timeout");
        const { value } = await reader.read().catch((error: unknown) => {
          this.failure ??= this.explainEarlyEnd();
          throw error;
        });
        clearTimeout(this.#timer);
        firstByteAt ??= performance.now();
        if (performance.now() - firstByteAt > MAX_STREAM_HOURS * 3_600_000) {
          this.#fail("fatal", `had not finished its answer after ${MAX_STREAM_HOURS} hours`, "Try another model.");
        }
        if (value) controller.enqueue(value);
        else controller.close();
      },
    });
  }

  #startTimer(setting: "first_byte_timeout" | "idle_timeout"): void {
    if (this.#signal.aborted) return;
    const { id, vendor, settings } = this.#provider;
    const seconds = settings[setting] ?? DEFAULT_TIMEOUT_SECONDS[vendor.slow ? "slow" : "hosted"][setting];
    const advice = `If it is only slow, raise ${setting} under [providers.${id}].`;
    const fail = (): void =>
      this.#fail("transient", `sent nothing for ${seconds} s`, advice, { adviceNamesSetting: true });
    this.#timer = setTimeout(fail, seconds * 1000);
  }

  #fail(kind: ProviderProblem["kind"], what: string, advice: string, details?: { adviceNamesSetting: true }): void {
    this.failure ??= new ProviderProblem(kind, `${describeProvider(this.#provider)} ${what}`, advice, details);
    this.#closer.abort();
  }
}

export function createClientOptions(baseURL: string, fetch: ClientOptions["fetch"]): ClientOptions {
  // Given no key, an SDK would look for one in the environment and on disk. This one is never sent.
  return { apiKey: "unused", baseURL, fetch, maxRetries: 0, timeout: MAX_TIMER_MS, logLevel: "off" };
}

async function readErrorBody(body: ReadableStream<Uint8Array> | null): Promise<string> {
  let bytes = Buffer.alloc(0);
  for await (const piece of body ?? []) {
    bytes = Buffer.concat([bytes, piece]);
    if (bytes.length > MAX_ERROR_BYTES) break;
  }
  return bytes.toString();
}

/** Lists the models that a Chat Completions server offers. */
export async function fetchServedModels(provider: Provider, signal: AbortSignal): Promise<ServedModel[]> {
  const { data } = await fetchJson(provider, (base) => `${base}/models`, signal);
  const loaded = await fetchLocalServerInfo(provider, signal);
  return toObjects(data).map((entry) => {
    const id = String(entry.id);
    return { id, contextWindow: loaded.findContextWindow(id) ?? readContextWindow(entry) };
  });
}

export async function fetchLocalServerInfo(provider: Provider, signal: AbortSignal): Promise<LocalServerInfo> {
  const path = provider.vendor.windowPath;
  const address = (base: string): string => base.replace(/\/v1$/, "") + path;
  // If the server is down, the request that matters will say so.
  const told = path ? await fetchJson(provider, address, signal).catch((): JsonObject => ({})) : {};
  signal.throwIfAborted();
  return {
    findContextWindow(model) {
      const names = [model, `${model}:latest`];
      const entry = toObjects(told.models ?? told.data).find(({ id, name }) => names.includes(String(id ?? name)));
      return readContextWindow(entry ?? told.default_generation_settings);
    },
    dropsTools: isObject(told.chat_template_caps) && told.chat_template_caps.supports_tools === false,
  };
}

async function fetchJson(
  provider: Provider,
  address: (base: string) => string,
  signal: AbortSignal,
): Promise<JsonObject> {
  const timers = { first_byte_timeout: QUERY_TIMEOUT_SECONDS, idle_timeout: QUERY_TIMEOUT_SECONDS };
  using connection = new ProviderConnection({ ...provider, settings: { ...provider.settings, ...timers } }, signal);
  const { fetch, baseURL } = connection.clientOptions;
  try {
    const response = await fetch(address(baseURL.replace(/\/chat\/completions$/, "")));
    const answer = parseObject(await response.text());
    if (!answer) throw connection.explainEarlyEnd();
    return answer;
  } catch (error) {
    signal.throwIfAborted();
    throw connection.failure ?? diagnoseFailure(connection.errorResponse ?? error, { provider, model: "" });
  }
}

function toObjects(list: unknown): JsonObject[] {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

/** Reads the context size under the names that llama.cpp, LM Studio, vLLM and Ollama give it. */
function readContextWindow(entry: unknown): number | undefined {
  if (!isObject(entry)) return undefined;
  const size = entry.n_ctx ?? entry.loaded_context_length ?? entry.max_model_len ?? entry.context_length;
  return typeof size === "number" && size > 0 ? size : undefined;
}
