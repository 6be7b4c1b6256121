// The ways to shrink a context without a model: to prune old calls, to cut long results, and to set prompts aside.
import type { ContextSettings } from "../../config/agent-settings.ts";
import type { Table } from "../../config/settings.ts";
import {
  type Content,
  getText,
  getToolCalls,
  type Message,
  type ToolCall,
  type ToolMessage,
  text,
} from "../../core/message.ts";
import { listNamedFiles } from "../../workspace/edit/batch.ts";
import type { Operation } from "../operation.ts";
import { interpretCall } from "../tools/slips.ts";
import { toNoteMessage } from "../views/conversation.ts";
import {
  abridge,
  abridgeArguments,
  estimateMessageTokens,
  estimateTokens,
  findLastTurns,
  isUserPrompt,
} from "./budget.ts";

type Pruning = ContextSettings["pruning"];

/** A pruned result or argument keeps this much, which is enough to recall what it was. */
const STUB_WEIGHT = 50;

interface Use {
  call: ToolCall;
  tool: string;
  paths: string[];
  signature: string;
  failed: boolean;
  args: Table;
}

/** Says why a call's arguments or result can go. */
interface Cut {
  arguments?: string;
  result?: string;
}

/** Drops what later calls have made redundant: repeated results, overwritten content and the bulk of failures. */
export function pruneRedundant(messages: readonly Message[], settings: Pruning, tools: Operation[]): Message[] {
  const signatures = new Set<string>();
  const wholeFiles = new Set<string>();
  const cuts = new Map<string, Cut>();
  for (const { call, tool, paths, args, signature, failed } of listUses(messages, tools).reverse()) {
    const cut: Cut = {};
    const operation = tools.find(({ names }) => names.tool === tool);
    const isSuperseded = paths.length > 0 && operation?.kind !== "read" && paths.every((path) => wholeFiles.has(path));
    if (settings.dedup_by_signature && signatures.has(signature)) cut.result = "the same call was made again later";
    if (settings.supersede_writes && isSuperseded) cut.arguments = "the file has a later version";
    if (settings.purge_errors && failed) Object.assign(cut, { arguments: "the call failed", result: "an old failure" });
    cuts.set(call.id, cut);
    if (!failed) signatures.add(signature);
    if (!failed && operation?.coversWholeFile?.(args)) for (const path of paths) wholeFiles.add(path);
  }
  return applyCuts(messages, settings, tools, (id) => cuts.get(id));
}

/** Leaves only a stub of every result outside the protected turns. */
export function pruneOld(messages: readonly Message[], settings: Pruning, tools: Operation[]): Message[] {
  return applyCuts(messages, settings, tools, () => ({ result: "old output; call again if you need it" }));
}

function applyCuts(
  messages: readonly Message[],
  settings: Pruning,
  tools: Operation[],
  cutFor: (id: string) => Cut | undefined,
): Message[] {
  const old = messages.slice(0, findLastTurns(messages, settings.turn_protection_turns));
  const prunable = new Set(listUses(old, tools).flatMap((use) => (isProtected(use, settings) ? [] : [use.call.id])));
  const cutOf = (id: string): Cut => (prunable.has(id) && cutFor(id)) || {};

  return messages.map((message) => {
    if (message.role === "tool") return withStub(message, cutOf(message.callId).result);
    if (message.role !== "assistant") return message;
    const content = message.content.map((part) => {
      const why = part.type === "tool_call" && cutOf(part.id).arguments;
      return why ? { ...part, arguments: abridgeArguments(part.arguments, STUB_WEIGHT, `pruned: ${why}`) } : part;
    });
    return { ...message, content };
  });
}

function withStub(result: ToolMessage, why: string | undefined): ToolMessage {
  if (!why || estimateMessageTokens([result]) < 2 * STUB_WEIGHT) return result;
  const hadImage = result.content.some((part) => part.type === "image");
  const stub = abridge(getText(result), STUB_WEIGHT, `pruned: ${why}`);
  return { ...result, content: [text(hadImage ? `${stub}\n[pruned: ${why}]` : stub)] };
}

function listUses(messages: readonly Message[], tools: Operation[]): Use[] {
  const failures = new Set(messages.flatMap((each) => (each.role === "tool" && each.isError ? [each.callId] : [])));
  const calls = messages.flatMap((message) => (message.role === "assistant" ? getToolCalls(message) : []));
  return calls.map((call) => {
    const { tool, args } = interpretCall(call, tools);
    return {
      call,
      tool,
      paths: listNamedFiles(args).map((path) => path.replace(/^\.\//, "")),
      signature: JSON.stringify([tool, Object.entries(args).sort()]),
      failed: failures.has(call.id),
      args,
    };
  });
}

function isProtected({ tool, paths }: Use, settings: Pruning): boolean {
  const covers = (pattern: string): boolean => paths.some((path) => new Bun.Glob(`{,/**/,**/}${pattern}`).match(path));
  return settings.protected_tools.includes(tool) || settings.protected_file_patterns.some(covers);
}

const LEAST_WEIGHT = 60;
const IMAGE_GONE = "[An image was dropped here to fit the context window.]";

/** Finds the largest cap on one part for which `weigh` comes within the target, or else the least cap of all. */
export function findCap(target: number, weigh: (cap: number) => number): number {
  let low = LEAST_WEIGHT;
  let high = Math.max(low, Math.ceil(target));
  while (high - low > low / 16) {
    const middle = Math.ceil((low + high) / 2);
    if (weigh(middle) <= target) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Cuts the largest of the model's own results, arguments and words down to one size, until the whole fits. */
export function trimWork(messages: readonly Message[], target: number): Message[] {
  const trimmed = (cap: number): Message[] =>
    messages.map((message) => {
      if (message.role === "tool") return { ...message, content: capped(message.content, cap) };
      if (message.role === "user") return message;
      // The reasoning of one reply hangs together, so it goes back whole or not at all.
      const keepsReasoning = message.content.every(
        (part) => part.type !== "reasoning" || estimateTokens(part.text) <= cap,
      );
      const content = message.content.flatMap((part): typeof message.content => {
        if (part.type === "tool_call") return [{ ...part, arguments: abridgeArguments(part.arguments, cap, "cut") }];
        if (part.type === "text") return [text(abridge(part.text, cap))];
        return keepsReasoning ? [part] : [];
      });
      return { ...message, content };
    });
  return trimmed(findCap(target, (cap) => estimateMessageTokens(trimmed(cap))));
}

/**
 * Moves earlier prompts whole into a file that one note names: huge ones first, then the oldest. The latest is never
 * touched. This is the last resort, without which a huge paste or a great many prompts would end a session for good.
 */
export function setPromptsAside(messages: Message[], weight: number, setAside: (text: string) => string): Message[] {
  const weightOf = (message: Message): number => estimateMessageTokens([message]);
  const isArchive = (message: Message): boolean => message.role === "user" && message.from === "archive";
  const prompts = messages.filter((message) => isUserPrompt(message) && !isArchive(message));
  const [first, ...later] = prompts.slice(0, -1);
  // The first prompt is the likeliest to set the task, so it is the last to go.
  const earlier = first ? [...later, first] : [];
  const isHuge = (message: Message): boolean => weightOf(message) > weight / 2;

  const leaving = new Set<Message>();
  let rest = estimateMessageTokens(prompts);
  for (const prompt of [...earlier.filter(isHuge), ...earlier.filter((each) => !isHuge(each))]) {
    if (rest <= weight) break;
    leaving.add(prompt);
    rest -= weightOf(prompt);
  }
  if (leaving.size === 0) return messages;

  const isGone = (message: Message): boolean => leaving.has(message) || isArchive(message);
  const whole = messages.filter(isGone).map(getText).join("\n\n---\n\n");
  const glimpse = abridge(whole.replace(/<\/?bmo-note>/g, ""), Math.max(LEAST_WEIGHT, weight / 4));
  const note = toNoteMessage(
    `Earlier messages from the user no longer fit. They are whole in ${setAside(whole)}\n${glimpse}`,
    "archive",
  );
  const at = messages.findIndex(isGone);
  return messages.flatMap((message, index) => (index === at ? [note] : isGone(message) ? [] : [message]));
}

function capped(content: Content[], cap: number): Content[] {
  const notice = "cut to fit the context window; ask for a smaller part if you need it";
  return content.map((part) => {
    if (part.type === "text") return text(abridge(part.text, cap, notice));
    return estimateMessageTokens([{ role: "user", content: [part] }]) > cap ? text(IMAGE_GONE) : part;
  });
}
