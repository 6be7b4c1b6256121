import { Connection } from "./connection.ts";
import { diagnose } from "./failures.ts";
import { isObject, type JsonObject, parseObject } from "./json.ts";
import type { Provider } from "./provider.ts";

export interface ServedModel {
  id: string;
  contextWindow?: number;
}

const LONGEST_WAIT_SECONDS = 5;

/** The models that a Chat Completions server offers. */
export async function servedModels(provider: Provider, signal: AbortSignal): Promise<ServedModel[]> {
  const { data } = await get(provider, (base) => `${base}/models`, signal);
  const loaded = await loadedOn(provider, signal);
  return entriesOf(data).map((entry) => {
    const id = String(entry.id);
    return { id, contextWindow: loaded.windowOf(id) ?? windowIn(entry) };
  });
}

/** What a built-in local server says of itself. */
export interface Loaded {
  /** The context that it has really set aside for the model. */
  windowOf(model: string): number | undefined;
  /** llama.cpp drops the tools without a word when the model's chat template has no place for them. */
  dropsTools: boolean;
}

export async function loadedOn(provider: Provider, signal: AbortSignal): Promise<Loaded> {
  const path = provider.vendor.windowPath;
  const address = (base: string): string => base.replace(/\/v1$/, "") + path;
  // If the server is down, the request that matters will say so.
  const told = path ? await get(provider, address, signal).catch((): JsonObject => ({})) : {};
  signal.throwIfAborted();
  return {
    windowOf(model) {
      const names = [model, `${model}:latest`];
      const entry = entriesOf(told.models ?? told.data).find(({ id, name }) => names.includes(String(id ?? name)));
      return windowIn(entry ?? told.default_generation_settings);
    },
    dropsTools: isObject(told.chat_template_caps) && told.chat_template_caps.supports_tools === false,
  };
}

function entriesOf(list: unknown): JsonObject[] {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

/** As llama.cpp, LM Studio, vLLM and Ollama name it. */
function windowIn(entry: unknown): number | undefined {
  if (!isObject(entry)) return undefined;
  const size = entry.n_ctx ?? entry.loaded_context_length ?? entry.max_model_len ?? entry.context_length;
  return typeof size === "number" && size > 0 ? size : undefined;
}

async function get(provider: Provider, address: (base: string) => string, signal: AbortSignal): Promise<JsonObject> {
  const timers = { first_byte_timeout: LONGEST_WAIT_SECONDS, idle_timeout: LONGEST_WAIT_SECONDS };
  using connection = new Connection({ ...provider, settings: { ...provider.settings, ...timers } }, signal);
  const { fetch, baseURL } = connection.clientOptions;
  try {
    const response = await fetch(address(baseURL.replace(/\/chat\/completions$/, "")));
    const answer = parseObject(await response.text());
    if (!answer) throw connection.earlyEnd();
    return answer;
  } catch (error) {
    signal.throwIfAborted();
    throw connection.failure ?? diagnose(connection.refusal ?? error, { provider, model: "" });
  }
}
