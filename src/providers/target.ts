import type { ProviderSettings } from "../config/providers.ts";
import { UsageProblem } from "../core/errors.ts";
import {
  applyModelSettings,
  FREE_MODEL,
  findByMaker,
  findInCatalogue,
  listCatalogueModels,
  type ModelInfo,
  scalePrices,
  UNKNOWN_MODEL,
} from "./catalogue.ts";
import type { ProviderSources } from "./credentials.ts";
import { listProviders, type Provider, resolveProvider, type SettingsByProvider } from "./provider.ts";
import { resolveVendor, VENDORS } from "./vendors.ts";

/** One model at one provider. */
export interface ModelTarget {
  /** `provider/model` */
  name: string;
  model: string;
  provider: Provider;
  info: ModelInfo;
}

/** The clouds charge this much more for a model that is kept within a region. */
const REGIONAL_PREMIUM = 1.1;

export function parseProviderId(name: string): string {
  return (name.split("/")[0] ?? "").trim().toLowerCase();
}

/** The model called `provider/model`, or a provider's default. */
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

export function findDefaultModel(id: string, settings: ProviderSettings): string | undefined {
  const [listed] = Object.keys(settings.models);
  const { type, defaultModel: usual } = resolveVendor(id, settings);
  // On Azure a model is a deployment, which the user names.
  return type === "azure" ? (listed ?? usual) : (usual ?? listed);
}

type ModelHost = Pick<Provider, "id" | "vendor" | "settings"> & Partial<Provider>;

export function resolveModelInfo(host: ModelHost, model: string): ModelInfo {
  const { models } = host.settings;
  return applyModelSettings(findKnownInfo(host, model), Object.hasOwn(models, model) ? models[model] : {});
}

function findKnownInfo({ id, vendor, settings, cloud, isLocal }: ModelHost, model: string): ModelInfo {
  if (isLocal) return /[:-]cloud$/.test(model) ? UNKNOWN_MODEL : FREE_MODEL;
  const isBuiltIn = vendor === VENDORS.get(id);
  const listed = findInCatalogue(`${isBuiltIn ? id : vendor.type}/${model}`);
  const maker = findByMaker(model);
  // A server of the user's own may pass on a maker's model, at a price that only the user knows.
  if (!isBuiltIn && settings.base_url) return { ...(listed ?? maker ?? UNKNOWN_MODEL), rates: undefined, tiers: [] };
  if (listed || !maker) return listed ?? UNKNOWN_MODEL;
  if (vendor.type === "vertex")
    return scalePrices(maker, (cloud?.region ?? "global") === "global" ? 1 : REGIONAL_PREMIUM);
  if (vendor.type === "bedrock") return scalePrices(maker, model.startsWith("global.") ? 1 : REGIONAL_PREMIUM);
  return { ...maker, rates: undefined, tiers: [] };
}

export function isPriced({ info: facts, provider }: ModelTarget): boolean {
  return facts.rates !== undefined || provider.vendor.reportsCost === true;
}

/** GPT models were trained on `apply_patch`, wherever they are served. An Azure deployment may have any name. */
export function prefersPatches({ model, provider }: ModelTarget): boolean {
  const isOpenAis = provider.vendor.type === "azure" || provider.vendor === VENDORS.get("openai");
  return isOpenAis || /(^|[^a-z])(gpt-?(\d|oss)|codex)/i.test(model);
}

function createUnknownProviderProblem(name: string, known: SettingsByProvider): UsageProblem {
  const meant = listCatalogueModels().find((entry) => entry.endsWith(`/${name.toLowerCase()}`));
  return new UsageProblem(
    `The model ${JSON.stringify(name)} names no known provider. ` +
      `Write provider/model, such as ${meant ?? "anthropic/claude-sonnet-5-6"}. ` +
      `The providers are ${[...known.keys()].join(", ")}; a [providers.<id>] table in bmo.toml adds one.`,
  );
}
