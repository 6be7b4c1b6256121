import type { ProviderSettings } from "../config/providers.ts";
import { EFFORTS, type Effort, promptTokensOf, type Usage } from "../core/model.ts";
// Text, so that a start parses only the line that it needs.
import CATALOGUE from "./catalogue.txt" with { type: "text" };

/** US dollars for a million tokens. */
export interface TokenPrices {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

export interface ModelInfo {
  /** Whether its abilities come from the catalogue. Otherwise they are assumed until its server objects. */
  isKnown: boolean;
  contextWindow?: number;
  maxOutputTokens?: number;
  /** How its thinking is set: by a level, or by a budget of tokens. */
  thinking: "levels" | "budget" | "none";
  /** The levels that it takes, from the lowest. */
  efforts: readonly Effort[];
  seesImages: boolean;
  rates?: TokenPrices;
  /** Dearer rates, each for the whole of a request whose prompt has more tokens than `above`. */
  tiers: { above: number; rates: TokenPrices }[];
}

export const UNKNOWN_MODEL: ModelInfo = {
  isKnown: false,
  thinking: "levels",
  efforts: EFFORTS,
  seesImages: true,
  tiers: [],
};
export const FREE_MODEL: ModelInfo = { ...UNKNOWN_MODEL, rates: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } };

/** The catalogue's line for `provider/model`. */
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

/** The line of the model's own maker, for an id as a cloud or a gateway spells it. */
export function findByMaker(model: string): ModelInfo | undefined {
  const bare = /(claude|gpt|gemini)-.*/.exec(model)?.[0].replace(/@.*|-v\d(:\d)?$/, "");
  return bare
    ? ["anthropic", "openai", "gemini"].map((id) => findInCatalogue(`${id}/${bare}`)).find(Boolean)
    : undefined;
}

export function scalePrices(facts: ModelInfo, factor: number): ModelInfo {
  const scale = ({ input, output, cacheRead, cacheWrite }: TokenPrices): TokenPrices => ({
    input: input * factor,
    output: output * factor,
    cacheRead: cacheRead * factor,
    cacheWrite: cacheWrite * factor,
  });
  const tiers = facts.tiers.map(({ above, rates }) => ({ above, rates: scale(rates) }));
  return { ...facts, rates: facts.rates && scale(facts.rates), tiers };
}

type ModelSettings = ProviderSettings["models"][string];

/** What is known of a model, under the user's own settings. */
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
  const usualWrite = known?.input === input ? known.cacheWrite : input * 1.25;
  return { input, output, cacheRead, cacheWrite: settings.cache_write_price ?? usualWrite };
}

export function computeCost(usage: Usage, facts: ModelInfo): number | null {
  const charged = facts.tiers.findLast(({ above }) => promptTokensOf(usage) > above)?.rates ?? facts.rates;
  if (!charged) return null;
  const millionths =
    usage.input_tokens * charged.input +
    usage.output_tokens * charged.output +
    usage.cache_read_tokens * charged.cacheRead +
    usage.cache_write_tokens * charged.cacheWrite;
  return millionths / 1_000_000;
}

/** The highest level that the model takes without going over the one asked for, or else its lowest. */
export function clampEffort(wanted: Effort, { efforts }: ModelInfo): Effort | undefined {
  return efforts.findLast((effort) => EFFORTS.indexOf(effort) <= EFFORTS.indexOf(wanted)) ?? efforts[0];
}

export function listCatalogueModels(): string[] {
  return CATALOGUE.match(/^[^#\s]+/gm) ?? [];
}
