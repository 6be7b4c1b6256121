import type { Events, Session, View } from "../../core/events.ts";
import type { ChosenModel } from "../../core/model.ts";

/** The share of the room for a prompt that may fill before the context is compacted. */
const THRESHOLD = 0.9;
const MAX_REPLY_RESERVE = 32_000;
/** A report far below the guess comes from a server that cut the prompt short, or counts nothing. */
const SCALE = { least: 0.75, most: 4 };

interface Gauge {
  check: Events["context.checked"] | undefined;
  /** For each model, its reported tokens for a unit of weight. */
  scales: Map<string, number>;
  /** For each model, the window that an overflow revealed. */
  windows: Map<string, number>;
}

export const gauge: View<Gauge> = {
  name: "gauge",
  initial: () => ({ check: undefined, scales: new Map(), windows: new Map() }),
  on: {
    "context.checked": (state, check) => {
      state.check = check;
    },
    "model.replied": ({ check, scales }, { usage }) => {
      const reported = usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens;
      if (!check || reported === 0) return;
      scales.set(check.model, Math.min(Math.max(reported / check.weight, SCALE.least), SCALE.most));
    },
    "context.compacted": ({ windows }, { learnt }) => learnt && windows.set(learnt.model, learnt.window),
  },
};

export interface Budget {
  /** Tokens for a unit of weight. */
  scale: number;
  /** In tokens. Both are infinite when the window is unknown. */
  window: number;
  threshold: number;
  /** Where compaction starts: at the threshold, or earlier once an overflow has shown the window to be smaller. */
  trigger: number;
}

export function budgetOf(session: Session, model: ChosenModel): Budget {
  const { scales, windows } = session.fold(gauge);
  const window = model.contextWindow ?? Number.POSITIVE_INFINITY;
  const learnt = Math.min(window, windows.get(model.name) ?? window);
  const thresholdOf = (tokens: number): number => {
    const reserve = Math.min(model.maxOutputTokens ?? MAX_REPLY_RESERVE, MAX_REPLY_RESERVE, tokens / 4);
    return Math.floor((tokens - reserve) * THRESHOLD);
  };
  return { scale: scales.get(model.name) ?? 1, window, threshold: thresholdOf(window), trigger: thresholdOf(learnt) };
}
