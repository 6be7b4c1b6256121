import type { Events, Session, View } from "../../core/events.ts";
import { type ChosenModel, promptTokensOf } from "../../core/model.ts";

/** The share of the room for a prompt that may fill before the context is compacted. */
const THRESHOLD = 0.9;
const USABLE = 0.97;
const SHORT_REPLY = 1024;
const MAX_REPLY_RESERVE = 32_000;
/** A report far below the guess comes from a server that cut the prompt short, or counts nothing. */
const SCALE = { least: 0.75, most: 4 };

interface Calibration {
  check: Events["context.checked"] | undefined;
  /** For each model, its reported tokens for a unit of weight. */
  scales: Map<string, number>;
  /** For each model, the window that an overflow revealed. */
  windows: Map<string, number>;
}

export const calibration: View<Calibration> = {
  name: "gauge",
  initial: () => ({ check: undefined, scales: new Map(), windows: new Map() }),
  on: {
    "context.checked": (state, check) => {
      state.check = check;
    },
    "model.replied": ({ check, scales }, { usage }) => {
      const reported = promptTokensOf(usage);
      if (!check || reported === 0) return;
      scales.set(check.model, Math.min(Math.max(reported / check.weight, SCALE.least), SCALE.most));
    },
    "context.compacted": ({ windows }, { learnt }) => learnt && windows.set(learnt.model, learnt.window),
  },
};

/** All in tokens, and infinite when the window is unknown. */
export interface Budget {
  /** Tokens for a unit of weight. Undefined until the provider has counted a request. */
  scale: number | undefined;
  window: number;
  /** The window is only what an overflow once suggested. */
  isGuess: boolean;
  /** Where compaction normally starts. */
  threshold: number;
  /** What a prompt can be at the very most, leaving a short reply its room. */
  usable: number;
}

export function computeBudget(session: Session, model: ChosenModel): Budget {
  const { scales, windows } = session.fold(calibration);
  const window = model.contextWindow ?? windows.get(model.name) ?? Number.POSITIVE_INFINITY;
  const reserve = Math.min(model.maxOutputTokens ?? MAX_REPLY_RESERVE, MAX_REPLY_RESERVE, window / 4);
  return {
    scale: scales.get(model.name),
    window,
    isGuess: model.contextWindow === undefined,
    threshold: Math.floor((window - reserve) * THRESHOLD),
    usable: Math.floor(window * USABLE - Math.min(reserve, SHORT_REPLY)),
  };
}
