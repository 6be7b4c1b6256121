import { ProviderConnection } from "./connection.ts";
import { diagnoseFailure } from "./failures.ts";
import { isObject, type JsonObject, parseObject } from "./json.ts";
import type { Provider } from "./provider.ts";

export interface ServedModel {
  id: string;
  contextWindow?: number;
}

const QUERY_TIMEOUT_SECONDS = 5;

/** The models that a Chat Completions server offers. */
export async function fetchServedModels(provider: Provider, signal: AbortSignal): Promise<ServedModel[]> {
  const { data } = await fetchJson(provider, (base) => `${base}/models`, signal);
  const loaded = await fetchLocalServerInfo(provider, signal);
  return toObjects(data).map((entry) => {
    const id = String(entry.id);
    return { id, contextWindow: loaded.findContextWindow(id) ?? readContextWindow(entry) };
  });
}

/** What a built-in local server says of itself. */
export interface LocalServerInfo {
  /** The context that it has really set aside for the model. */
  findContextWindow(model: string): number | undefined;
  /** llama.cpp drops the tools without a word when the model's chat template has no place for them. */
  dropsTools: boolean;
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

function toObjects(list: unknown): JsonObject[] {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

/** As llama.cpp, LM Studio, vLLM and Ollama name it. */
function readContextWindow(entry: unknown): number | undefined {
  if (!isObject(entry)) return undefined;
  const size = entry.n_ctx ?? entry.loaded_context_length ?? entry.max_model_len ?? entry.context_length;
  return typeof size === "number" && size > 0 ? size : undefined;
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
