// A run's dealings with its model: which one it is, the limits on it, and the streaming of a reply.
import * as v from "valibot";
import { count, nonEmptyText, oneOf } from "../config/fields.ts";
import type { Config } from "../config/schema.ts";
import { LimitReached, Problem, UsageProblem } from "../core/errors.ts";
import { MODES, type Session, type SummarySource } from "../core/events.ts";
import { plural } from "../core/format.ts";
import { newId } from "../core/hash.ts";
import { type AssistantMessage, getText, getToolCalls } from "../core/message.ts";
import {
  type ChosenModel,
  type Chunk,
  EFFORTS,
  type ModelRequest,
  type Reply,
  type SentRequest,
} from "../core/model.ts";
import { parseProviderId } from "../providers/provider.ts";
import { listLineage } from "./feature.ts";
import type { Run } from "./run.ts";
import type { AgentRuntime } from "./runtime.ts";
import { conversation } from "./views/conversation.ts";
import { readMode } from "./views/plan.ts";
import { runState } from "./views/run-state.ts";

export const RunSettings = v.object({
  model: v.optional(nonEmptyText),
  effort: v.optional(oneOf(EFFORTS)),
  agent: v.optional(v.pipe(nonEmptyText, v.toLowerCase()), "coder"),
  mode: v.optional(oneOf(MODES), "code"),
  max_turns: v.optional(count),
  max_cost: v.optional(v.pipe(v.number(), v.gtValue(0, "must be more than 0"))),
  /** Someone follows the run, and will answer its questions. */
  attended: v.optional(v.boolean(), false),
});
export type RunSettings = v.InferOutput<typeof RunSettings>;

/** A prompt asks for these settings. Without a mode, it runs in its session's. */
export const PromptSettings = v.object({
  ...RunSettings.entries,
  mode: v.optional(oneOf(MODES)),
  /** The session does not keep the model. */
  is_model_passing: v.optional(v.boolean()),
});
export type PromptSettings = v.InferOutput<typeof PromptSettings>;

/** A profile is one of the config's `agents`: a prompt, a tool set and perhaps a model. */
export type AgentProfile = Config["agents"][string];

export function findProfile({ agents }: Config, name: string): AgentProfile {
  const profile = Object.hasOwn(agents, name) ? agents[name] : undefined;
  if (!profile) throw new UsageProblem(`There is no agent "${name}". Use one of: ${Object.keys(agents).join(", ")}.`);
  return profile;
}

/**
 * Picks the model that does the work. A session keeps a model that the user named, so its code goes nowhere new
 * unasked.
 */
export function resolveModel(
  { config, router, features }: AgentRuntime,
  session: Session,
  settings: PromptSettings,
  profile: AgentProfile = findProfile(config, settings.agent),
): ChosenModel {
  const { planning_model: plan, execution_model: code } = config.options.phase_model;
  const named = settings.model ?? profile.model ?? session.fold(runState).namedModel;
  const ofPhase = { plan, code, chat: undefined }[settings.mode ?? readMode(session, features)];
  const model = router.choose(named ?? ofPhase ?? config.model);
  if (settings.max_cost !== undefined && model.unpriced) {
    throw new UsageProblem(
      `The price of ${model.unpriced} is unknown, so --max-cost could not hold. ` +
        "Set input_price and output_price for the model in the config, or use --max-turns.",
    );
  }
  return model;
}

/**
 * Picks `small_model`, unless the user has steered this session away from the providers that the config pairs it with.
 */
export function resolveSummaryModel({ agent, model, settings }: Run): ChosenModel {
  const { config, router } = agent;
  const isPaired = [config.small_model, config.model].some(
    (name = "") => parseProviderId(name) === parseProviderId(model.name),
  );
  if (!config.small_model || !isPaired) return model;
  const small = router.choose(config.small_model);
  return small.unpriced && settings.max_cost !== undefined ? model : small;
}

/** Streams one reply to the session's followers, and logs it. */
export async function callModel(run: Run, request: ModelRequest): Promise<Reply> {
  const { session, model, signal } = run;
  const startSeq = session.lastSeq;
  const masks = { reasoning: run.agent.mask.textStream(), text: run.agent.mask.textStream() };
  let streamed = "";

  /** Without a piece, this gives out what the mask was holding back. */
  function publish(kind: keyof typeof masks, piece?: string): void {
    const text = masks[kind](piece);
    if (text) session.publish({ type: `delta.${kind}`, data: { text } });
  }

  function flush(): void {
    publish("reasoning");
    publish("text");
  }

  function show(chunk: Chunk): void {
    if (chunk.type === "retry" || chunk.type === "reply") flush();
    if (chunk.type === "retry") streamed = "";
    if (chunk.type === "reasoning") publish("reasoning", chunk.text);
    if (chunk.type !== "text" || !chunk.text) return;
    streamed += chunk.text;
    publish("reasoning");
    publish("text", chunk.text);
  }

  try {
    const answered = await sendRequest(run, model, request, { watch: show });
    const reply = { ...answered, message: withOwnCallIds(answered.message, run) };
    const lastAttempt = [...session.read(["model.asked"], startSeq)].at(-1);
    session.append("model.replied", { ...reply, durationMs: lastAttempt ? Date.now() - lastAttempt.time : 0 });
    if (reply.stop === "end" && !getText(reply.message).trim() && getToolCalls(reply.message).length === 0) {
      session.append("warning.raised", { text: "The model ended with an empty answer." });
    }
    return reply;
  } catch (error) {
    flush();
    if (signal.aborted && streamed.trim()) session.append("model.interrupted", { origin: model.name, text: streamed });
    throw error;
  }
}

/** A provider's id is kept only if it is new to the session and of a form that every provider accepts. */
function withOwnCallIds(message: AssistantMessage, { session }: Run): AssistantMessage {
  const { callIds } = session.fold(conversation);
  const inReply = new Set<string>();
  const content = message.content.map((part) => {
    if (part.type !== "tool_call") return part;
    const isUsable = /^[\w-]{1,40}$/.test(part.id) && !callIds.has(part.id) && !inReply.has(part.id);
    inReply.add(part.id);
    return isUsable ? part : { ...part, id: newId("call") };
  });
  return { ...message, content };
}

/**
 * Sends one request, within the run's limits. It logs all that happens on the way to the reply, which is the caller's
 * to log.
 */
export async function sendRequest(
  run: Run,
  model: ChosenModel,
  request: ModelRequest,
  { watch, summary }: { watch?: (chunk: Chunk) => void; summary?: SummarySource },
): Promise<Reply> {
  const { session, signal } = run;
  checkLimits(run);
  const onSend = (sending: SentRequest): void => void session.append("model.asked", { ...sending, summary });
  run.shared.awaitingModel.add(run);
  try {
    for await (const chunk of model.stream({ ...request, onSend }, signal)) {
      watch?.(chunk);
      if (chunk.type === "reply") return chunk.reply;
      if (chunk.type === "warning") session.append("warning.raised", { text: chunk.text });
      if (chunk.type === "spent") session.append("model.failed", { usage: chunk.usage, costUsd: chunk.costUsd });
      if (chunk.type !== "retry") continue;
      // What the failed attempts cost may have used up the budget.
      checkLimits(run);
      const { type: _, ...retry } = chunk;
      session.append("model.retried", retry);
    }
  } finally {
    run.shared.awaitingModel.delete(run);
  }
  throw new Problem(`${model.name} ended its stream without a reply. Try again with -c.`);
}

/** Throws if the run may make no further request. A sub-agent uses up the limits of the runs above it too. */
export function checkLimits(run: Run): void {
  run.signal.throwIfAborted();
  const others = [...run.shared.awaitingModel].filter((each) => each !== run);
  for (const holder of listLineage(run)) {
    const limit = findLimitReached(holder, others.filter((each) => listLineage(each).includes(holder)).length);
    if (limit) throw new LimitReached(`${limit} Go on with -c.`);
  }
}

function findLimitReached({ session, settings }: Run, requestsUnderWay: number): string | undefined {
  const { max_turns: maxTurns = Number.POSITIVE_INFINITY, max_cost: maxCost } = settings;
  const { requests: answered, result } = session.fold(runState);
  const requests = answered + requestsUnderWay;
  if (requests >= maxTurns) return `The run reached --max-turns after ${plural(requests, "request")}.`;
  if (maxCost === undefined) return undefined;
  if (result.cost_usd === null) return "The provider reported no usage, so --max-cost cannot hold.";
  return result.cost_usd >= maxCost ? `The run reached --max-cost, at $${result.cost_usd.toFixed(4)}.` : undefined;
}
