import type { ProviderSettings } from "../config/providers.ts";
import { UsageProblem } from "../core/errors.ts";
import type { ChosenModel } from "../core/model.ts";
import { catalogueNames, factsOf } from "./catalogue.ts";
import { directModel } from "./direct.ts";
import { type Environment, headerSecrets, keyOf, resolveProvider } from "./provider.ts";
import { withRetries } from "./retries.ts";
import { VENDORS, vendorOf } from "./vendors.ts";
import { WIRES } from "./wire.ts";

type Providers = Record<string, ProviderSettings>;
type ProvidersById = Map<string, ProviderSettings>;

/** Anything shorter is a placeholder such as "ollama", and masking it would garble ordinary text. */
const SHORTEST_SECRET = 12;

/** The model called `provider/model`, or the first ready provider's default. Contacts nothing until it is asked. */
export function chooseModel(name: string | undefined, providers: Providers, env: Environment): ChosenModel {
  const known = byId(providers);
  const wanted = name?.trim() ?? firstReady(known, env);
  const [written = "", ...path] = wanted.split("/");
  const id = written.trim().toLowerCase();
  const settings = known.get(id);
  if (!settings) throw unknownProvider(wanted, known);
  const provider = resolveProvider(id, settings, env);
  const model = path.join("/").trim() || defaultModel(id, settings);
  if (!model) throw new UsageProblem(`The provider ${id} has no default model. Name one: --model ${id}/<model>.`);
  const fullName = `${id}/${model}`;
  const facts = factsOf(fullName, settings.models[model]);
  return {
    name: fullName,
    priced: facts.rates !== undefined || provider.vendor.reportsCost === true,
    contextWindow: facts.contextWindow,
    maxOutputTokens: facts.maxOutputTokens,
    stream: withRetries(directModel({ name: fullName, model, provider, facts }), { maxRetries: settings.max_retries }),
  };
}

/** The variables that hold provider keys, whatever they are called, and the keys themselves. */
export function providerSecrets(providers: Providers, env: Environment): { variables: string[]; values: string[] } {
  const usual = [...VENDORS.values()].flatMap((vendor) => [...vendor.keyVariables, ...(vendor.secretVariables ?? [])]);
  const configured = Object.values(providers).flatMap((settings) => [settings.api_key, ...headerSecrets(settings)]);
  const keys = [...configured, ...usual.map((name) => env[name])].map((key) => key?.trim() ?? "");
  const values = new Set(keys.filter((key) => key.length >= SHORTEST_SECRET));
  const others = Object.keys(env).filter((name) => values.has(env[name]?.trim() ?? ""));
  return { variables: [...new Set([...usual, ...others])], values: [...values] };
}

/** Every provider by its id in lower case: the built-in ones, then the user's own. */
function byId(providers: Providers): ProvidersById {
  const known: ProvidersById = new Map([...VENDORS.keys()].map((id) => [id, { models: {} }]));
  const spellings = Map.groupBy(Object.keys(providers), (id) => id.toLowerCase());
  for (const [written, settings] of Object.entries(providers)) {
    const [first, second] = spellings.get(written.toLowerCase()) ?? [];
    if (second) throw new UsageProblem(`[providers.${first}] and [providers.${second}] are one provider. Keep one.`);
    known.set(written.toLowerCase(), settings);
  }
  return known;
}

function defaultModel(id: string, settings: ProviderSettings): string | undefined {
  return vendorOf(id, settings).defaultModel ?? Object.keys(settings.models)[0];
}

function firstReady(known: ProvidersById, env: Environment): string {
  const offered = [...known].filter(([id, settings]) => {
    const vendor = vendorOf(id, settings);
    if (!WIRES[vendor.type]) return false;
    // A built-in local server is contacted only when it is chosen by name.
    return vendor.keyless ? vendor !== VENDORS.get(id) : keyOf(id, settings, env) !== undefined;
  });
  // Failing one with a default model, the first will say that it needs a model's name.
  const [id] = offered.find((entry) => defaultModel(...entry)) ?? offered[0] ?? [];
  if (id === undefined) throw nothingReady(env);
  return id;
}

function nothingReady(env: Environment): UsageProblem {
  const vendors = [...VENDORS.values()];
  const usable = vendors.filter((vendor) => WIRES[vendor.type]).flatMap((vendor) => vendor.keyVariables.slice(0, 1));
  const unusable = vendors.flatMap((vendor) => vendor.keyVariables.slice(0, 1)).find((name) => env[name]?.trim());
  const lines = [
    "No model provider is ready. Do one of these:",
    `  - set one of ${usable.join(", ")}`,
    "  - name a local model: --model ollama/<model> (or lmstudio/, llamacpp/)",
    "  - give any Chat Completions server a [providers.<id>] table with base_url in bmo.toml, then --model <id>/<model>",
  ];
  if (unusable) lines.push(`${unusable} is set, but this version of bmo does not speak that provider's API.`);
  return new UsageProblem(lines.join("\n"));
}

function unknownProvider(name: string, known: ProvidersById): UsageProblem {
  const usable = [...known].filter(([id, settings]) => WIRES[vendorOf(id, settings).type]).map(([id]) => id);
  const meant = catalogueNames().find((entry) => entry.endsWith(`/${name.toLowerCase()}`));
  return new UsageProblem(
    `The model ${JSON.stringify(name)} names no known provider. ` +
      `Write provider/model, such as ${meant ?? "anthropic/claude-sonnet-5-6"}. ` +
      `The providers are ${usable.join(", ")}; a [providers.<id>] table in bmo.toml adds one.`,
  );
}
