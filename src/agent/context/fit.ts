// Decides when a request must be compacted, and how far, so that it fits the model's window.
import { Refusal } from "../../core/errors.ts";
import type { ModelRequest } from "../../core/model.ts";
import { ProviderProblem } from "../../providers/failures.ts";
import type { Run } from "../run.ts";
import {
  type Budget,
  computeBudget,
  estimateContents,
  estimateMessageTokens,
  estimatePreambleTokens,
  isUserPrompt,
} from "./budget.ts";
import type { CompactionOptions } from "./compact.ts";
import { assembleRequest } from "./request.ts";

const MAX_OVERFLOWS = 3;
/** These are shares of the room between what cannot be compacted and the threshold. */
const TARGET = 0.4;
const CEILING = 0.8;
/** No compaction starts until this share of the room above what cannot be compacted is used. */
const EARLIEST_TRIGGER = 0.64;
/** A request that the provider rejected shrinks to this share. It is under a half, since weights are guesses. */
const AFTER_OVERFLOW = 0.45;
/** With less than this share of the window, or this many tokens, to work in, a model gets nowhere. */
const LEAST_ROOM = { share: 0.08, tokens: 600 };
/** A provider's count can turn out this far below the guess. */
const KINDEST_SCALE = 0.75;

/** Makes room after the provider has found a request too long. It throws any other error again. */
export async function shrinkAfterOverflow(
  run: Run,
  request: ModelRequest,
  error: unknown,
  earlier: number,
): Promise<void> {
  if (!(error instanceof ProviderProblem) || error.kind !== "overflow") throw error;
  const hasShrunk = earlier < MAX_OVERFLOWS && (await shrinkAfter(error, run, request, earlier));
  if (!hasShrunk) throw refuseForRoom(run, request, `${error.reason}, and it cannot be made smaller`);
}

/** Builds the next request from the log, and compacts the context first if the request would not fit. */
export async function buildRequest(run: Run): Promise<ModelRequest> {
  const budget = computeBudget(run.session, run.model);
  const { scale = 1 } = budget;
  let request = await assembleRequest(run);
  const options = planCompaction(run, request, budget);
  if (options && (await shrink(run, options))) request = await assembleRequest(run);

  const weight = estimateRequestTokens(request);
  const trigger = computeTrigger(request, budget);
  const threshold = Number.isFinite(trigger) ? Math.round(trigger) : null;
  run.session.append("context.checked", {
    model: run.model.name,
    weight,
    tokens: Math.round(weight * scale),
    threshold,
    window: Number.isFinite(budget.window) ? budget.window : undefined,
  });
  if (budget.isGuess || hasRoom(request, budget)) return request;
  throw refuseForRoom(
    run,
    request,
    `There is no room left to work in the ${budget.window}-token window of ${run.model.name}`,
  );
}

/** Gives the weight of what only the last resort may touch. */
function fixedWeight(request: ModelRequest): number {
  return estimatePreambleTokens(request) + estimateMessageTokens(request.messages.filter(isUserPrompt));
}

function hasEarlierPrompts({ messages }: ModelRequest): boolean {
  return messages.filter(isUserPrompt).length > 1;
}

function leastRoom(window: number): number {
  return Math.max(window * LEAST_ROOM.share, LEAST_ROOM.tokens);
}

function hasRoom(request: ModelRequest, { scale = KINDEST_SCALE, usable, window }: Budget): boolean {
  return fixedWeight(request) * scale + leastRoom(window) <= usable && estimateRequestTokens(request) * scale <= window;
}

/**
 * Gives the size in tokens at which compaction starts. Long instructions or prompts push it up, to leave room between
 * compactions.
 */
function computeTrigger(request: ModelRequest, { scale = 1, threshold, usable }: Budget): number {
  const fixed = fixedWeight(request) * scale;
  return fixed >= usable ? Number.POSITIVE_INFINITY : Math.max(threshold, fixed + (usable - fixed) * EARLIEST_TRIGGER);
}

function planCompaction(run: Run, request: ModelRequest, budget: Budget): CompactionOptions | undefined {
  const { scale = 1, threshold, usable, window } = budget;
  const fixed = fixedWeight(request);
  const isCrowded = fixed * scale + 1.5 * leastRoom(window) > usable && !budget.isGuess;
  if (isCrowded && run.agent.config.options.enable_auto_summarize && hasEarlierPrompts(request)) {
    const ceiling = (threshold / scale) * CEILING;
    const promptWeight = (threshold / scale - estimatePreambleTokens(request)) * TARGET;
    return { cause: "budget", request, target: ceiling, ceiling, promptWeight };
  }

  const trigger = computeTrigger(request, budget) / scale;
  if (estimateRequestTokens(request) <= trigger) return undefined;
  return {
    cause: "budget",
    request,
    target: fixed + (trigger - fixed) * TARGET,
    ceiling: fixed + (trigger - fixed) * CEILING,
  };
}

/** The user's earlier prompts are touched only if nothing else can go, or that has been tried. */
async function shrinkAfter(
  overflow: ProviderProblem,
  run: Run,
  request: ModelRequest,
  earlier: number,
): Promise<boolean> {
  const { scale = 1 } = computeBudget(run.session, run.model);
  const { limitTokens, promptTokens, origin, isPerMinute } = overflow;
  const rejected = estimateRequestTokens(request);
  const fitting = rejected * (limitTokens && promptTokens ? Math.min(1, limitTokens / promptTokens) : 1);
  const ceiling = Math.min(rejected * AFTER_OVERFLOW ** (earlier + 1), fitting / 2);

  // Another model's window says nothing of this one's, and neither does a limit on bytes or on tokens a minute.
  const hasImages = request.messages.some(({ content }) => content.some((part) => part.type === "image"));
  const isTelling = origin === run.model.name && !isPerMinute && (limitTokens !== undefined || !hasImages);
  const learnt = isTelling ? { model: run.model.name, window: Math.round(fitting * scale) } : undefined;
  const options: CompactionOptions = { cause: "overflow", request, target: ceiling, ceiling, learnt };
  if (earlier === 0 && fixedWeight(request) < fitting && (await shrink(run, options))) return true;
  const promptWeight = run.agent.config.options.enable_auto_summarize
    ? (ceiling - estimatePreambleTokens(request)) * CEILING
    : undefined;
  return shrink(run, { ...options, promptWeight });
}

async function shrink(run: Run, options: CompactionOptions): Promise<boolean> {
  const { compact } = await import("./compact.ts");
  return (await compact(run, options)) !== undefined;
}

export function estimateRequestTokens(request: ModelRequest): number {
  return estimatePreambleTokens(request) + estimateMessageTokens(request.messages);
}

function refuseForRoom(run: Run, request: ModelRequest, what: string): Refusal {
  const contents = Object.entries(estimateContents(request, computeBudget(run.session, run.model).scale ?? 1));
  const largest = contents.filter(([, tokens]) => tokens > 0).sort(([, a], [, b]) => b - a);
  const advice = run.agent.config.options.enable_auto_summarize
    ? "Shorten the largest of these, or use a model with a larger window."
    : "enable_auto_summarize is off: use /compact, or turn it on.";
  return new Refusal(
    `${what}. In tokens, it holds about: ${largest.map((entry) => entry.join(" ")).join(", ")}. ${advice}`,
  );
}
