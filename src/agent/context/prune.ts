import type { ContextSettings } from "../../config/context.ts";
import { isTable, type Table } from "../../config/settings.ts";
import { callsOf, type Message, type ToolCall, type ToolMessage, text, textOf } from "../../core/message.ts";
import type { Operation } from "../operation.ts";
import { abridgeArguments, argumentsOf, startOfLast } from "./exchanges.ts";
import { abridge, estimateMessageTokens } from "./weight.ts";

type Pruning = ContextSettings["pruning"];

/** What is left of a pruned result or argument: enough to recall what it was. */
const STUB_WEIGHT = 50;

interface Use {
  call: ToolCall;
  tool: string;
  path: string | undefined;
  signature: string;
  failed: boolean;
  args: Table;
}

/** Why a call's arguments or result can go. */
interface Cut {
  arguments?: string;
  result?: string;
}

/** Drops what later calls have made redundant: repeated results, overwritten content and the bulk of failures. */
export function pruneRedundant(messages: readonly Message[], settings: Pruning, tools: Operation[]): Message[] {
  const signatures = new Set<string>();
  const wholeFiles = new Set<string | undefined>();
  const cuts = new Map<string, Cut>();
  for (const { call, tool, path, args, signature, failed } of usesIn(messages).reverse()) {
    const cut: Cut = {};
    const operation = tools.find(({ names }) => names.tool === tool);
    const isChange = path !== undefined && operation?.kind !== "read";
    if (settings.dedup_by_signature && signatures.has(signature)) cut.result = "the same call was made again later";
    if (settings.supersede_writes && isChange && wholeFiles.has(path)) cut.arguments = "the file has a later version";
    if (settings.purge_errors && failed) Object.assign(cut, { arguments: "the call failed", result: "an old failure" });
    cuts.set(call.id, cut);
    if (!failed) signatures.add(signature);
    if (!failed && operation?.coversWholeFile?.(args)) wholeFiles.add(path);
  }
  return applyCuts(messages, settings, (id) => cuts.get(id));
}

/** Leaves only a stub of every result outside the protected turns. */
export function pruneOld(messages: readonly Message[], settings: Pruning): Message[] {
  return applyCuts(messages, settings, () => ({ result: "old output; call again if you need it" }));
}

function applyCuts(
  messages: readonly Message[],
  settings: Pruning,
  cutFor: (id: string) => Cut | undefined,
): Message[] {
  const old = messages.slice(0, startOfLast(messages, settings.turn_protection_turns));
  const prunable = new Set(usesIn(old).flatMap((use) => (isProtected(use, settings) ? [] : [use.call.id])));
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
  const stub = abridge(textOf(result), STUB_WEIGHT, `pruned: ${why}`);
  return { ...result, content: [text(hadImage ? `${stub}\n[pruned: ${why}]` : stub)] };
}

function usesIn(messages: readonly Message[]): Use[] {
  const failures = new Set(messages.flatMap((each) => (each.role === "tool" && each.isError ? [each.callId] : [])));
  const calls = messages.flatMap((message) => (message.role === "assistant" ? callsOf(message) : []));
  return calls.map((call) => {
    const outer = argumentsOf(call.arguments);
    const isWrapped = call.name === "tool_call" && isTable(outer.args);
    const tool = isWrapped ? String(outer.name) : call.name;
    const args = isWrapped && isTable(outer.args) ? outer.args : outer;
    return {
      call,
      tool,
      path: typeof args.file_path === "string" ? args.file_path.replace(/^\.\//, "") : undefined,
      signature: JSON.stringify([tool, Object.entries(args).sort()]),
      failed: failures.has(call.id),
      args,
    };
  });
}

function isProtected({ tool, path }: Use, settings: Pruning): boolean {
  const covers = (pattern: string): boolean => new Bun.Glob(`{,/**/,**/}${pattern}`).match(path ?? "");
  return (
    settings.protected_tools.includes(tool) || (path !== undefined && settings.protected_file_patterns.some(covers))
  );
}
