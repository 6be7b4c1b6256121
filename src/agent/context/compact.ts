// Shrinks a context that has grown too large, in stages from the gentlest to the harshest.
import type { Compaction } from "../../core/events.ts";
import type { Message } from "../../core/message.ts";
import type { ModelRequest } from "../../core/model.ts";
import { buildHandoff, formatWorkState } from "../handoff/handoff.ts";
import type { Run } from "../run.ts";
import { saveToSpill } from "../runtime.ts";
import { dropBoundReasoning, toNoteMessage } from "../views/conversation.ts";
import {
  abridge,
  computeBudget,
  estimateMessageTokens,
  estimatePreambleTokens,
  findLastTurns,
  isUserPrompt,
} from "./budget.ts";
import { pruneOld, pruneRedundant, setPromptsAside, trimWork } from "./prune.ts";
import { dropPromptSections, summarise } from "./summary.ts";

const SUMMARY_WEIGHT = { least: 150, most: 4000 };

export interface CompactionOptions extends Pick<Compaction, "cause" | "learnt"> {
  /** This request is too large. */
  request: ModelRequest;
  /** The context should come down to this weight, well below the ceiling, so that many requests can follow. */
  target: number;
  /** The context must not pass this weight, even if that takes cutting what is recent. */
  ceiling: number;
  /** When the user's prompts leave no room to work, they may go on weighing this much. */
  promptWeight?: number;
}

interface Stage {
  name: string;
  /** The stage runs only while the messages weigh more than this. */
  above: number;
  shrink(messages: Message[]): Message[] | Promise<Message[]>;
}

/** Shrinks the context in one batch, by the gentlest stages that suffice. It returns nothing if none helped. */
export async function compact(run: Run, options: CompactionOptions): Promise<Compaction | undefined> {
  const { pruning, enable_auto_summarize } = run.agent.config.options;
  const preamble = estimatePreambleTokens(options.request);
  const target = options.target - preamble;
  const ceiling = options.ceiling - preamble;
  const isRequested = options.cause === "request";
  const never = Number.POSITIVE_INFINITY;
  const pruneAbove = pruning.enabled && !isRequested ? target : never;
  const summariseAbove = enable_auto_summarize ? target : never;

  const current = dropPromptSections(dropBoundReasoning(options.request.messages));

  const originals =
    options.promptWeight === undefined
      ? current
      : setPromptsAside(current, options.promptWeight, (text) => saveToSpill(run, text));

  const tools = run.agent.features.flatMap((feature) => feature.operations ?? []);
  const summaryStage: Stage = {
    name: "summarised",
    above: isRequested ? 0 : summariseAbove,
    async shrink(pruned) {
      const summarised = await withSummary(run, options, pruned, { originals, target, ceiling });
      summaryStage.name = summarised.how;
      return summarised.messages;
    },
  };
  const stages: Stage[] = [
    {
      name: "pruned what was redundant",
      above: pruneAbove,
      shrink: (messages) => pruneRedundant(messages, pruning, tools),
    },
    { name: "pruned old results", above: pruneAbove, shrink: (messages) => pruneOld(messages, pruning, tools) },
    summaryStage,
    { name: "cut long results", above: ceiling, shrink: (messages) => trimWork(messages, ceiling) },
  ];

  let messages = originals;
  const steps = originals === current ? [] : ["set earlier prompts aside"];
  for (const stage of stages) {
    if (estimateMessageTokens(messages) <= stage.above) continue;
    const shrunk = await stage.shrink(messages);
    if (estimateMessageTokens(shrunk) >= estimateMessageTokens(messages)) continue;
    messages = shrunk;
    steps.push(stage.name);
  }
  if (estimateMessageTokens(messages) >= estimateMessageTokens(options.request.messages)) return undefined;

  const { scale = 1 } = computeBudget(run.session, run.model);
  const tokensOf = (some: readonly Message[]): number => Math.round((preamble + estimateMessageTokens(some)) * scale);
  const { cause, learnt } = options;
  const compaction = {
    cause,
    learnt,
    steps,
    tokensBefore: tokensOf(options.request.messages),
    tokensAfter: tokensOf(messages),
  };
  run.session.append("context.compacted", { ...compaction, messages });
  return compaction;
}

/**
 * Gives the user's own messages, then a summary of all else, then the latest turns as they are. The summary is made
 * from `originals`, the same messages before pruning.
 */
async function withSummary(
  run: Run,
  options: CompactionOptions,
  messages: Message[],
  { originals, target, ceiling }: { originals: Message[]; target: number; ceiling: number },
): Promise<{ messages: Message[]; how: string }> {
  const words = estimateMessageTokens(messages.filter(isUserPrompt));
  const weight = Math.min(Math.max((ceiling - words) / 8, SUMMARY_WEIGHT.least), SUMMARY_WEIGHT.most);
  const cutFor = (turns: number): number => findLastTurns(messages, turns);
  const fits = (turns: number): boolean =>
    words + weight + estimateMessageTokens(messages.slice(cutFor(turns)).filter((each) => !isUserPrompt(each))) <=
    target;

  // Results that the model has not yet seen always stay, and are cut afterwards if they must be.
  const lastTurn = messages.slice(cutFor(1));
  const least = lastTurn.some((message) => message.role === "tool") ? 1 : 0;
  let turns = Math.max(least, Math.min(run.agent.config.options.pruning.turn_protection_turns, messages.length));
  while (turns > least && !fits(turns)) turns--;

  // A prompt that waits for its answer stays at the end.
  const answered = messages.findLastIndex((message) => message.role !== "user") + 1;
  const head = messages.slice(0, Math.min(cutFor(turns), answered));
  const kept = head.filter(isUserPrompt);
  if (estimateMessageTokens(head) - estimateMessageTokens(kept) <= weight) return { messages, how: "" };

  const requestWeight = options.cause === "overflow" ? options.ceiling : Number.POSITIVE_INFINITY;
  const summary = await summarise(run, { messages: originals.slice(0, head.length), weight, requestWeight });
  const handoff = formatWorkState(buildHandoff(run.session, run.agent.features, "itself"));
  const note = ["A summary of your work so far, in place of its transcript:", summary.text, abridge(handoff, weight)];
  const summaryMessage = toNoteMessage(note.filter(Boolean).join("\n\n"), "summary");
  return { messages: [...kept, summaryMessage, ...messages.slice(head.length)], how: summary.how };
}
