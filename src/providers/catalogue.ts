import type { ProviderSettings } from "../config/providers.ts";
import { EFFORTS, type Effort, type Usage } from "../core/model.ts";

/** US dollars for a million tokens. */
interface Rates {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

export interface ModelFacts {
  contextWindow?: number;
  maxOutputTokens?: number;
  /** The levels that it takes, from the lowest. */
  efforts: readonly Effort[];
  seesImages: boolean;
  rates?: Rates;
  /** Dearer rates, for the whole of a request whose prompt has more tokens than `above`. */
  longPrompt?: { above: number; rates: Rates };
}

function rates(input: number, output: number, cacheRead: number, cacheWrite: number = input * 1.25): Rates {
  return { input, output, cacheRead, cacheWrite };
}

const UNKNOWN: ModelFacts = { efforts: EFFORTS, seesImages: true };
const CLAUDE: ModelFacts = { ...UNKNOWN, contextWindow: 1_000_000, maxOutputTokens: 128_000 };
const GROQ: ModelFacts = {
  contextWindow: 131_072,
  maxOutputTokens: 65_536,
  efforts: ["low", "medium", "high"],
  seesImages: false,
};

const CATALOGUE: Record<string, ModelFacts> = {
  "anthropic/claude-fable-5-2": { ...CLAUDE, rates: rates(8, 40, 0.2) },
  "anthropic/claude-opus-5-6": { ...CLAUDE, rates: rates(4, 20, 0.2) },
  "anthropic/claude-sonnet-5-6": { ...CLAUDE, rates: rates(2, 10, 0.1) },
  "anthropic/claude-haiku-5-5": {
    ...CLAUDE,
    rates: rates(0.1, 0.5, 0.01),
    longPrompt: { above: 100_000, rates: rates(0.5, 2.5, 0.05) },
  },
  "groq/openai/gpt-oss-120b": { ...GROQ, rates: rates(0.33, 0.71, 0.17) },
  "groq/openai/gpt-oss-20b": { ...GROQ, rates: rates(0.17, 0.36, 0.09) },
  "groq/qwen/qwen3.8-27b": { ...GROQ, maxOutputTokens: 16_384, seesImages: true, rates: rates(0.8, 4, 0.8) },
  "openrouter/anthropic/claude-sonnet-5.6": { ...CLAUDE, rates: rates(2, 10, 0.1) },
  "openrouter/openai/gpt-6.2-sol": {
    ...UNKNOWN,
    contextWindow: 1_050_000,
    maxOutputTokens: 128_000,
    rates: rates(2, 10, 0.1),
    longPrompt: { above: 272_000, rates: rates(4, 15, 0.2) },
  },
};

type ModelSettings = ProviderSettings["models"][string];

/** What is known of `provider/model`: the catalogue's row, under the user's own settings. */
export function factsOf(name: string, settings: ModelSettings = {}): ModelFacts {
  const known = CATALOGUE[name] ?? UNKNOWN;
  const { longPrompt } = known;
  return {
    ...known,
    contextWindow: settings.context_window ?? known.contextWindow,
    maxOutputTokens: settings.max_output_tokens ?? known.maxOutputTokens,
    rates: repriced(known.rates, settings),
    longPrompt: longPrompt && { ...longPrompt, rates: repriced(longPrompt.rates, settings) ?? longPrompt.rates },
  };
}

function repriced(known: Rates | undefined, settings: ModelSettings): Rates | undefined {
  const input = settings.input_price ?? known?.input;
  const output = settings.output_price ?? known?.output;
  if (input === undefined || output === undefined) return undefined;
  const cacheRead = settings.cache_read_price ?? Math.min(known?.cacheRead ?? input, input);
  return rates(input, output, cacheRead, settings.cache_write_price);
}

export function costOf(usage: Usage, facts: ModelFacts): number | null {
  const prompt = usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens;
  const charged = facts.longPrompt && prompt > facts.longPrompt.above ? facts.longPrompt.rates : facts.rates;
  if (!charged) return null;
  const millionths =
    usage.input_tokens * charged.input +
    usage.output_tokens * charged.output +
    usage.cache_read_tokens * charged.cacheRead +
    usage.cache_write_tokens * charged.cacheWrite;
  return millionths / 1_000_000;
}

/** The highest level that the model takes without going over the one asked for. */
export function effortFor(wanted: Effort, facts: ModelFacts): Effort | undefined {
  return facts.efforts.findLast((effort) => EFFORTS.indexOf(effort) <= EFFORTS.indexOf(wanted));
}

export function catalogueNames(): string[] {
  return Object.keys(CATALOGUE);
}
