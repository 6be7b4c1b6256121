import type { ProviderSettings } from "../config/providers.ts";
import { UsageProblem } from "../core/errors.ts";
import {
  catalogued,
  catalogueNames,
  FREE,
  type ModelFacts,
  makersFacts,
  scaled,
  UNKNOWN,
  withSettings,
} from "./catalogue.ts";
import type { Sources } from "./credentials.ts";
import { type Provider, type Providers, providersIn, resolveProvider } from "./provider.ts";
import { VENDORS, vendorOf } from "./vendors.ts";

/** One model at one provider. */
export interface Target {
  /** `provider/model` */
  name: string;
  model: string;
  provider: Provider;
  facts: ModelFacts;
}

/** The clouds charge this much more for a model that is kept within a region. */
const REGIONAL_PREMIUM = 1.1;

export function providerIdOf(name: string): string {
  return (name.split("/")[0] ?? "").trim().toLowerCase();
}

/** The model called `provider/model`, or a provider's default. */
export function targetOf(name: string, sources: Sources): Target {
  const known = providersIn(sources);
  const id = providerIdOf(name);
  const settings = known.get(id);
  if (!settings) throw unknownProvider(name.trim(), known);
  const model = name.split("/").slice(1).join("/").trim() || defaultModel(id, settings);
  const provider = resolveProvider(id, settings, sources, model);
  if (!model) throw new UsageProblem(`The provider ${id} has no default model. Name one: --model ${id}/<model>.`);
  return { name: `${id}/${model}`, model, provider, facts: factsOf(provider, model) };
}

export function defaultModel(id: string, settings: ProviderSettings): string | undefined {
  const [listed] = Object.keys(settings.models);
  const { type, defaultModel: usual } = vendorOf(id, settings);
  // On Azure a model is a deployment, which the user names.
  return type === "azure" ? (listed ?? usual) : (usual ?? listed);
}

type Host = Pick<Provider, "id" | "vendor" | "settings"> & Partial<Provider>;

export function factsOf(host: Host, model: string): ModelFacts {
  const { models } = host.settings;
  return withSettings(knownFacts(host, model), Object.hasOwn(models, model) ? models[model] : {});
}

function knownFacts({ id, vendor, settings, cloud, isLocal }: Host, model: string): ModelFacts {
  if (isLocal) return /[:-]cloud$/.test(model) ? UNKNOWN : FREE;
  const isBuiltIn = vendor === VENDORS.get(id);
  const listed = catalogued(`${isBuiltIn ? id : vendor.type}/${model}`);
  const maker = makersFacts(model);
  // A server of the user's own may pass on a maker's model, at a price that only the user knows.
  if (!isBuiltIn && settings.base_url) return { ...(listed ?? maker ?? UNKNOWN), rates: undefined, tiers: [] };
  if (listed || !maker) return listed ?? UNKNOWN;
  if (vendor.type === "vertex") return scaled(maker, (cloud?.region ?? "global") === "global" ? 1 : REGIONAL_PREMIUM);
  if (vendor.type === "bedrock") return scaled(maker, model.startsWith("global.") ? 1 : REGIONAL_PREMIUM);
  return { ...maker, rates: undefined, tiers: [] };
}

export function isPriced({ facts, provider }: Target): boolean {
  return facts.rates !== undefined || provider.vendor.reportsCost === true;
}

/** GPT models were trained on `apply_patch`, wherever they are served. An Azure deployment may have any name. */
export function prefersPatches({ model, provider }: Target): boolean {
  const isOpenAis = provider.vendor.type === "azure" || provider.vendor === VENDORS.get("openai");
  return isOpenAis || /(^|[^a-z])(gpt-?(\d|oss)|codex)/i.test(model);
}

function unknownProvider(name: string, known: Providers): UsageProblem {
  const meant = catalogueNames().find((entry) => entry.endsWith(`/${name.toLowerCase()}`));
  return new UsageProblem(
    `The model ${JSON.stringify(name)} names no known provider. ` +
      `Write provider/model, such as ${meant ?? "anthropic/claude-sonnet-5-6"}. ` +
      `The providers are ${[...known.keys()].join(", ")}; a [providers.<id>] table in bmo.toml adds one.`,
  );
}
