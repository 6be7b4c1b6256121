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
/** Shares of the room between what cannot be compacted and the threshold. */
const TARGET = 0.4;
const CEILING = 0.8;
/** Of the room above what cannot be compacted: no compaction starts until this much of it is used. */
const EARLIEST_TRIGGER = 0.64;
/** Of a request that the provider rejected. Under a half, since weights are guesses. */
const AFTER_OVERFLOW = 0.45;
/** With less than this share of the window, or this many tokens, to work in, a model gets nowhere. */
const LEAST_ROOM = { share: 0.08, tokens: 600 };
/** How far below the guess a count can turn out. */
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
  if (!hasShrunk) throw noRoom(run, request, `${error.reason}, and it cannot be made smaller`);
}

/** Builds the next request from the log, and compacts the context first if the request would not fit. */
export async function buildRequest(run: Run): Promise<ModelRequest> {
  const budget = computeBudget(run.session, run.model);
  const { scale = 1 } = budget;
  let request = await assembleRequest(run);
  const order = orderFor(run, request, budget);
  if (order && (await shrink(run, order))) request = await assembleRequest(run);

  const weight = estimateRequestTokens(request);
  const trigger = triggerFor(request, budget);
  const threshold = Number.isFinite(trigger) ? Math.round(trigger) : null;
  run.session.append("context.checked", {
    model: run.model.name,
    weight,
    tokens: Math.round(weight * scale),
    threshold,
    window: Number.isFinite(budget.window) ? budget.window : undefined,
  });
  if (budget.isGuess || hasRoom(request, budget)) return request;
  throw noRoom(run, request, `There is no room left to work in the ${budget.window}-token window of ${run.model.name}`);
}

/** The weight of what only the last resort may touch. */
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

/** In tokens. Long instructions or prompts push it up, so that there is still room between compactions. */
function triggerFor(request: ModelRequest, { scale = 1, threshold, usable }: Budget): number {
  const fixed = fixedWeight(request) * scale;
  return fixed >= usable ? Number.POSITIVE_INFINITY : Math.max(threshold, fixed + (usable - fixed) * EARLIEST_TRIGGER);
}

function orderFor(run: Run, request: ModelRequest, budget: Budget): CompactionOptions | undefined {
  const { scale = 1, threshold, usable, window } = budget;
  const fixed = fixedWeight(request);
  const isCrowded = fixed * scale + 1.5 * leastRoom(window) > usable && !budget.isGuess;
  if (isCrowded && run.agent.config.options.enable_auto_summarize && hasEarlierPrompts(request)) {
    const ceiling = (threshold / scale) * CEILING;
    const promptWeight = (threshold / scale - estimatePreambleTokens(request)) * TARGET;
    return { cause: "budget", request, target: ceiling, ceiling, promptWeight };
  }

  const trigger = triggerFor(request, budget) / scale;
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
  const order: CompactionOptions = { cause: "overflow", request, target: ceiling, ceiling, learnt };
  if (earlier === 0 && fixedWeight(request) < fitting && (await shrink(run, order))) return true;
  const promptWeight = run.agent.config.options.enable_auto_summarize
    ? (ceiling - estimatePreambleTokens(request)) * CEILING
    : undefined;
  return shrink(run, { ...order, promptWeight });
}

async function shrink(run: Run, order: CompactionOptions): Promise<boolean> {
  const { compact } = await import("./compact.ts");
  return (await compact(run, order)) !== undefined;
}

export function estimateRequestTokens(request: ModelRequest): number {
  return estimatePreambleTokens(request) + estimateMessageTokens(request.messages);
}

function noRoom(run: Run, request: ModelRequest, what: string): Refusal {
  const contents = Object.entries(estimateContents(request, computeBudget(run.session, run.model).scale ?? 1));
  const largest = contents.filter(([, tokens]) => tokens > 0).sort(([, a], [, b]) => b - a);
  const advice = run.agent.config.options.enable_auto_summarize
    ? "Shorten the largest of these, or use a model with a larger window."
    : "enable_auto_summarize is off: use /compact, or turn it on.";
  return new Refusal(
    `${what}. In tokens, it holds about: ${largest.map((entry) => entry.join(" ")).join(", ")}. ${advice}`,
  );
}
