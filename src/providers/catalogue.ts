// What is known of each model: its limits, abilities and prices. They come from catalogue.txt, and the user's settings
// override them.
import type { ProviderSettings } from "../config/agent-settings.ts";
import { countPromptTokens, EFFORTS, type Effort, type Usage } from "../core/model.ts";
// The catalogue is text, so that a start parses only the line that it needs.
import CATALOGUE from "./catalogue.txt" with { type: "text" };
import type { Provider } from "./provider.ts";
import { VENDORS } from "./vendors.ts";

/** Prices are in US dollars for a million tokens. */
export interface TokenPrices {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

export interface ModelInfo {
  /** This is true if the abilities come from the catalogue. Otherwise they are assumed until the server objects. */
  isKnown: boolean;
  contextWindow?: number;
  maxOutputTokens?: number;
  /** A model's thinking is set by an effort level or by a budget of tokens. */
  thinking: "levels" | "budget" | "none";
  /** These are the effort levels that the model accepts, the lowest first. */
  efforts: readonly Effort[];
  seesImages: boolean;
  rates?: TokenPrices;
  /** A tier's higher rates apply to the whole of a request whose prompt has more tokens than `above`. */
  tiers: { above: number; rates: TokenPrices }[];
}

type ModelSettings = ProviderSettings["models"][string];

type ModelHost = Pick<Provider, "id" | "vendor" | "settings"> & Partial<Provider>;

export const UNKNOWN_MODEL: ModelInfo = {
  isKnown: false,
  thinking: "levels",
  efforts: EFFORTS,
  seesImages: true,
  tiers: [],
};
const FREE_MODEL: ModelInfo = { ...UNKNOWN_MODEL, rates: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } };

/** The clouds charge this much more for a model that is kept within a region. */
const REGIONAL_PREMIUM = 1.1;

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

/** Reads the catalogue's line for `provider/model`. */
export function findInCatalogue(name: string): ModelInfo | undefined {
  const start = CATALOGUE.indexOf(`\n${name} `) + 1;
  if (start === 0 || /\s/.test(name)) return undefined;
  const line = CATALOGUE.slice(start, CATALOGUE.indexOf("\n", start)).trim();
  const [, window, output, input, thinking, efforts = "", prices, ...tiers] = line.split(" ");
  return {
    isKnown: true,
    contextWindow: Number(window),
    maxOutputTokens: Number(output),
    thinking: thinking as ModelInfo["thinking"],
    efforts: EFFORTS.filter((effort) => efforts.split(",").includes(effort)),
    seesImages: input === "images",
    rates: prices === "-" ? undefined : parsePrices(prices),
    tiers: tiers
      .map((tier) => tier.split(":"))
      .map(([above, rates]) => ({ above: Number(above), rates: parsePrices(rates) })),
  };
}

function parsePrices(prices = ""): TokenPrices {
  const [input = 0, output = 0, cacheRead = 0, cacheWrite = 0] = prices.split(",").map(Number);
  return { input, output, cacheRead, cacheWrite };
}

/** Finds a model under its maker's name, given its id as a cloud or a gateway writes it. */
export function findByMaker(model: string): ModelInfo | undefined {
  const bare = /(claude|gpt|gemini)-.*/.exec(model)?.[0].replace(/@.*|-v\d(:\d)?$/, "");
  return bare
    ? ["anthropic", "openai", "gemini"].map((id) => findInCatalogue(`${id}/${bare}`)).find(Boolean)
    : undefined;
}

function scalePrices(info: ModelInfo, factor: number): ModelInfo {
  const scale = ({ input, output, cacheRead, cacheWrite }: TokenPrices): TokenPrices => ({
    input: input * factor,
    output: output * factor,
    cacheRead: cacheRead * factor,
    cacheWrite: cacheWrite * factor,
  });
  const tiers = info.tiers.map(({ above, rates }) => ({ above, rates: scale(rates) }));
  return { ...info, rates: info.rates && scale(info.rates), tiers };
}

export function applyModelSettings(known: ModelInfo, settings: ModelSettings = {}): ModelInfo {
  return {
    ...known,
    contextWindow: settings.context_window ?? known.contextWindow,
    maxOutputTokens: settings.max_output_tokens ?? known.maxOutputTokens,
    rates: overridePrices(known.rates, settings),
    tiers: known.tiers.map(({ above, rates }) => ({ above, rates: overridePrices(rates, settings) ?? rates })),
  };
}

function overridePrices(known: TokenPrices | undefined, settings: ModelSettings): TokenPrices | undefined {
  const input = settings.input_price ?? known?.input;
  const output = settings.output_price ?? known?.output;
  if (input === undefined || output === undefined) return undefined;
  const cacheRead = settings.cache_read_price ?? Math.min(known?.cacheRead || input, input);
  const defaultWrite = known?.input === input ? known.cacheWrite : input * 1.25;
  return { input, output, cacheRead, cacheWrite: settings.cache_write_price ?? defaultWrite };
}

export function listCatalogueModels(): string[] {
  return CATALOGUE.match(/^[^#\s]+/gm) ?? [];
}

export function computeCost(usage: Usage, info: ModelInfo): number | null {
  const charged = info.tiers.findLast(({ above }) => countPromptTokens(usage) > above)?.rates ?? info.rates;
  if (!charged) return null;
  const millionths =
    usage.input_tokens * charged.input +
    usage.output_tokens * charged.output +
    usage.cache_read_tokens * charged.cacheRead +
    usage.cache_write_tokens * charged.cacheWrite;
  return millionths / 1_000_000;
}

/** Returns the highest level that the model accepts without going over the wanted one, or else its lowest. */
export function clampEffort(wanted: Effort, { efforts }: ModelInfo): Effort | undefined {
  return efforts.findLast((effort) => EFFORTS.indexOf(effort) <= EFFORTS.indexOf(wanted)) ?? efforts[0];
}
