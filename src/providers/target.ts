// Resolves a name such as `provider/model` to a model at a provider, and finds the fallbacks that stand behind it.
import type { RecoverySettings } from "../config/agent-settings.ts";
import { UsageProblem } from "../core/errors.ts";
import type { RecoveryStep } from "../core/model.ts";
import { listCatalogueModels, type ModelInfo, resolveModelInfo } from "./catalogue.ts";
import { findApiKeys, type ProviderSources } from "./credentials.ts";
import { listProviders, type Provider, parseProviderId, resolveProvider, type SettingsByProvider } from "./provider.ts";
import { rankDefaultProviders } from "./status.ts";
import { findDefaultModel, VENDORS } from "./vendors.ts";

/** A target is one model at one provider. */
export interface ModelTarget {
  /** The name is `provider/model`. */
  name: string;
  model: string;
  provider: Provider;
  info: ModelInfo;
}

/** A fallback has a target if it will be used. Otherwise `fault` or `excluded` says why not. */
interface Fallback {
  name: string;
  step: RecoveryStep;
  target?: ModelTarget;
  /** This says what is wrong with the fallback, for the user to fix. */
  fault?: string;
  /** This names the setting that leaves the fallback out. */
  excluded?: string;
}

/** Resolves the named model or, given no name, the first ready provider's default. */
export function chooseTarget(name: string | undefined, sources: ProviderSources): ModelTarget {
  return resolveModelTarget(name ?? rankDefaultProviders(sources)[0] ?? findIncompleteProvider(sources), sources);
}

/**
 * Finds a provider that has a key but lacks something else, so that resolving it says what. Throws if there is none.
 */
function findIncompleteProvider(sources: ProviderSources): string {
  const [id] =
    [...listProviders(sources)].find(
      ([id, settings]) => !VENDORS.get(id)?.keyless && findApiKeys(id, settings, sources).length > 0,
    ) ?? [];
  if (id) return id;
  const usual = ["anthropic", "openai", "gemini", "groq", "openrouter"].map(
    (each) => VENDORS.get(each)?.keyVariables[0],
  );
  const lines = [
    "No model provider is ready. Do one of these:",
    `  - set one of ${usual.join(", ")}, or run \`bmo auth <provider>\``,
    "  - name a local model: --model ollama/<model> (or lmstudio/, llamacpp/)",
    "  - give any Chat Completions server a [providers.<id>] table with base_url in bmo.toml, then --model <id>/<model>",
    "`bmo config show-provider-status` says what each provider lacks.",
  ];
  throw new UsageProblem(lines.join("\n"));
}

/** Resolves `provider/model`. A provider's id alone stands for its default model. */
export function resolveModelTarget(name: string, sources: ProviderSources): ModelTarget {
  const known = listProviders(sources);
  const id = parseProviderId(name);
  const settings = known.get(id);
  if (!settings) throw createUnknownProviderProblem(name.trim(), known);
  const model = name.split("/").slice(1).join("/").trim() || findDefaultModel(id, settings);
  const provider = resolveProvider(id, settings, sources, model);
  if (!model) throw new UsageProblem(`The provider ${id} has no default model. Name one: --model ${id}/<model>.`);
  return { name: `${id}/${model}`, model, provider, info: resolveModelInfo(provider, model) };
}

function createUnknownProviderProblem(name: string, known: SettingsByProvider): UsageProblem {
  const meant = listCatalogueModels().find((entry) => entry.endsWith(`/${name.toLowerCase()}`));
  return new UsageProblem(
    `The model ${JSON.stringify(name)} names no known provider. ` +
      `Write provider/model, such as ${meant ?? "anthropic/claude-sonnet-5-6"}. ` +
      `The providers are ${[...known.keys()].join(", ")}; a [providers.<id>] table in bmo.toml adds one.`,
  );
}

/** Lists a model's fallbacks in order. Only models that the settings name are ever among them. */
export function resolveFallbacks(
  chosen: ModelTarget,
  settings: RecoverySettings,
  sources: ProviderSources,
): Fallback[] {
  const fallbacks: Fallback[] = [];
  const seen = new Set([chosen.name]);

  function add(name: string, step: RecoveryStep, excluded?: string): void {
    try {
      const target = excluded ? undefined : resolveModelTarget(name, sources);
      if (seen.has(target?.name ?? name)) return;
      seen.add(target?.name ?? name);
      fallbacks.push({ name: target?.name ?? name, step, target, excluded });
    } catch (error) {
      if (!(error instanceof UsageProblem)) throw error;
      fallbacks.push({ name, step, fault: error.message });
    }
  }

  const { id, settings: own } = chosen.provider;
  const sibling = own.large_model_fallback;
  // People also write the model with its provider's id. Only OpenRouter has models whose own ids begin that way.
  if (sibling)
    add(sibling.startsWith(`${id}/`) && sibling !== "openrouter/auto" ? sibling : `${id}/${sibling}`, "same_provider");
  for (const name of settings.provider_model_fallback) {
    const hops = fallbacks.filter(({ step, target }) => step === "other_provider" && target).length;
    add(name, "other_provider", hops < settings.max_provider_fallback_hops ? undefined : "max_provider_fallback_hops");
  }
  const { local_model: local, allow_local_last_resort: allowed } = settings;
  if (local) add(local, "local", allowed ? undefined : "allow_local_last_resort");
  else if (allowed)
    fallbacks.push({ name: "local_model", step: "local", fault: "Set it under [options.tpm_recovery]." });
  return fallbacks;
}

export function isPriced({ info, provider }: ModelTarget): boolean {
  return info.rates !== undefined || provider.vendor.reportsCost === true;
}

/** GPT models were trained on `apply_patch`, wherever they are served. An Azure deployment may have any name. */
export function prefersPatches({ model, provider }: ModelTarget): boolean {
  const isOpenAis = provider.vendor.type === "azure" || provider.vendor === VENDORS.get("openai");
  return isOpenAis || /(^|[^a-z])(gpt-?(\d|oss)|codex)/i.test(model);
}
