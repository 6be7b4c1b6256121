// The views of what a session has cost, and of how full its context is.
import type { Session, View } from "../../core/events.ts";
import { countPromptTokens, type Reply, type Usage } from "../../core/model.ts";

export interface Spending {
  usage: Usage;
  /** The cost is null once a price is unknown. */
  cost_usd: number | null;
}

export function emptySpending(): Spending {
  return { usage: { input_tokens: 0, output_tokens: 0, cache_read_tokens: 0, cache_write_tokens: 0 }, cost_usd: 0 };
}

export type Bill = Pick<Reply, "usage" | "costUsd">;

export function addBill(spent: Spending, { usage, costUsd }: Bill): void {
  for (const key of Object.keys(spent.usage) as (keyof Usage)[]) spent.usage[key] += usage[key];
  spent.cost_usd = spent.cost_usd === null || costUsd === null ? null : spent.cost_usd + costUsd;
}

export interface UsageStatus {
  /**
   * This is the share of the model's window, from 0 to 1. It is null before the first request, and when the window is
   * unknown.
   */
  contextShare: number | null;
  costUsd: number | null;
}

/**
 * This view has the size of the last request, by the provider's count once there is one, or what a compaction has left
 * of it.
 */
const fullness: View<{ tokens: number; window: number | undefined }> = {
  name: "fullness",
  initial: () => ({ tokens: 0, window: undefined }),
  on: {
    "context.checked": (state, { tokens, window }) => Object.assign(state, { tokens, window }),
    "model.replied": (state, { usage }) => {
      state.tokens = countPromptTokens(usage) || state.tokens;
    },
    "context.compacted": (state, { tokensAfter }) => Object.assign(state, { tokens: tokensAfter }),
  },
};

interface Costs {
  total: Spending;
  byModel: Map<string, Spending>;
  /** A failed attempt is put down to this model, which is the one being asked. */
  asked: string;
}

export const costs: View<Costs> = {
  name: "accounts",
  initial: () => ({ total: emptySpending(), byModel: new Map(), asked: "" }),
  on: {
    "run.started": (state, { model }) => Object.assign(state, { asked: model }),
    "run.shifted": (state, { model }) => Object.assign(state, { asked: model }),
    "model.retried": (state, { next }) => Object.assign(state, { asked: next ?? state.asked }),
    "model.replied": (state, reply) => charge(state, reply.message.origin, reply),
    "context.summarised": (state, summary) => charge(state, summary.model, summary),
    "model.failed": (state, bill) => charge(state, state.asked, bill),
    "child.billed": (state, bill) => charge(state, bill.model, bill),
  },
};

function charge({ total, byModel }: Costs, model: string, bill: Bill): void {
  addBill(total, bill);
  addBill(byModel.getOrInsertComputed(model, emptySpending), bill);
}

export function readUsageStatus(session: Session): UsageStatus {
  const { tokens, window } = session.fold(fullness);
  return { contextShare: window ? Math.min(tokens / window, 1) : null, costUsd: session.fold(costs).total.cost_usd };
}
