import { Refusal } from "../../core/errors.ts";
import type { View } from "../../core/events.ts";
import type { ModelRequest, Reply } from "../../core/model.ts";
import { ProviderProblem } from "../../providers/problem.ts";
import type { ActiveRun } from "../active-run.ts";
import { nextRequest } from "../request.ts";
import { type Budget, budgetOf } from "./budget.ts";
import type { CompactionOrder } from "./compact.ts";
import { isUsers } from "./exchanges.ts";
import { contentsOf } from "./report.ts";
import { weighMessages, weighPreamble } from "./weight.ts";

const MAX_OVERFLOWS = 3;
/** How many requests in a row may stay over the threshold, for all that compaction does. */
const MAX_CRAMPED = 3;
/** Shares of the threshold. */
const TARGET = 0.5;
const CEILING = 0.85;
/** Of a request that the provider rejected. Under a half, since weights are guesses. */
const AFTER_OVERFLOW = 0.45;

const crampedRequests: View<{ inARow: number }> = {
  name: "crampedRequests",
  initial: () => ({ inARow: 0 }),
  on: {
    "run.started": (state) => Object.assign(state, { inARow: 0 }),
    "context.checked": (state, { tokens, threshold }) => {
      state.inARow = threshold !== null && tokens > threshold ? state.inARow + 1 : 0;
    },
  },
};

/** Sends the next request, having made room for it. If it overflows all the same, halves it and tries again. */
export async function withinBudget(run: ActiveRun, send: (request: ModelRequest) => Promise<Reply>): Promise<Reply> {
  for (let overflows = 0; ; overflows++) {
    const request = await fittingRequest(run);
    try {
      return await send(request);
    } catch (error) {
      if (!(error instanceof ProviderProblem) || error.kind !== "overflow") throw error;
      const hasShrunk = overflows < MAX_OVERFLOWS && (await shrink(run, orderAfter(error, run, request, overflows)));
      if (!hasShrunk) throw noRoom(run, request, `${error.reason}, and it cannot be made smaller`);
    }
  }
}

async function fittingRequest(run: ActiveRun): Promise<ModelRequest> {
  const budget = budgetOf(run.session, run.model);
  let request = await nextRequest(run);
  const trigger = triggerFor(request, budget) / budget.scale;
  if (weigh(request) > trigger) {
    await shrink(run, { cause: "budget", request, target: trigger * TARGET, ceiling: trigger * CEILING });
    request = await nextRequest(run);
  }

  const weight = weigh(request);
  const tokens = Math.round(weight * budget.scale);
  const threshold = Number.isFinite(budget.threshold) ? budget.threshold : null;
  run.session.append("context.checked", { model: run.model.name, weight, tokens, threshold });
  const isStuck = run.contextSettings.enable_auto_summarize && run.session.fold(crampedRequests).inARow > MAX_CRAMPED;
  if (tokens <= budget.window && !isStuck) return request;
  throw noRoom(run, request, `There is no room left to work in the ${budget.window}-token window of ${run.model.name}`);
}

/** A window that an overflow suggested is only a hint, and is ignored if what cannot be compacted half fills it. */
function triggerFor(request: ModelRequest, { trigger, threshold, scale }: Budget): number {
  if (trigger === threshold) return threshold;
  const fixed = (weighPreamble(request) + weighMessages(request.messages.filter(isUsers))) * scale;
  return fixed > trigger * CEILING ? threshold : trigger;
}

function orderAfter(
  overflow: ProviderProblem,
  run: ActiveRun,
  request: ModelRequest,
  earlier: number,
): CompactionOrder {
  const { scale } = budgetOf(run.session, run.model);
  const rejected = weigh(request);
  const window = Math.round(rejected * scale * fittingShare(overflow));
  const ceiling = Math.min(rejected * AFTER_OVERFLOW ** (earlier + 1), (window / scale) * TARGET);
  return { cause: "overflow", request, target: ceiling, ceiling, learnt: { model: run.model.name, window } };
}

/** How much of the rejected request would have fitted, as far as the provider said. */
function fittingShare({ limitTokens, promptTokens }: ProviderProblem): number {
  return limitTokens && promptTokens ? Math.min(1, limitTokens / promptTokens) : 1;
}

async function shrink(run: ActiveRun, order: CompactionOrder): Promise<boolean> {
  const { compact } = await import("./compact.ts");
  return (await compact(run, order)) !== undefined;
}

export function weigh(request: ModelRequest): number {
  return weighPreamble(request) + weighMessages(request.messages);
}

function noRoom(run: ActiveRun, request: ModelRequest, what: string): Refusal {
  const contents = Object.entries(contentsOf(request, budgetOf(run.session, run.model).scale));
  const largest = contents.filter(([, tokens]) => tokens > 0).sort(([, a], [, b]) => b - a);
  const advice = run.contextSettings.enable_auto_summarize
    ? "Shorten the largest of these, or use a model with a larger window."
    : "enable_auto_summarize is off: use /compact, or turn it on.";
  return new Refusal(
    `${what}. In tokens, it holds about: ${largest.map((entry) => entry.join(" ")).join(", ")}. ${advice}`,
  );
}
