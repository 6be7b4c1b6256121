// Corrects a model's slips in a call, such as another agent's names or a number in a string. This comes before
// validation, hooks and policy, so all of them see the real tool and its real arguments.
import { isTable, type Table } from "../../config/settings.ts";
import { findMeantTool, toOwnMcpName } from "../../config/tool-names.ts";
import { Problem } from "../../core/errors.ts";
import { shorten } from "../../core/format.ts";
import { parseObject } from "../../core/json.ts";
import type { ToolCall } from "../../core/message.ts";
import type { Operation } from "../operation.ts";
import { ARGUMENT_ALIASES, type ArgumentAliases, COMMON_ALIASES } from "./aliases.ts";
import { coerceDeeply, coerceValue, type SchemaShape, toBoolean } from "./coerce.ts";
import { ArgumentDraft } from "./draft.ts";
import { parseArguments, readInput, toInputSchema } from "./input.ts";

/** GPT and Gemini models sometimes write the namespace in which they were shown their tools. */
export function stripNamespace(called: string): string {
  return called.replace(/^(functions|default_api)[.:]/, "");
}

/** Gives the one of `tools` that a name stands for, or else the name. */
export function correctToolName(called: string, tools: readonly string[]): string {
  return tools.includes(called) ? called : (findMeantTool(called, tools) ?? toOwnMcpName(called));
}

/** Gives the call inside a `tool_call`, whose arguments may also stand beside the name. */
export function unwrapToolCall(given: Table): { name: string; args: unknown } | undefined {
  const synonyms = { name: ["tool", "tool_name"], args: ["arguments", "parameters"] };
  const { name, args, ...rest } = new ArgumentDraft(given, { name: {}, args: {} }, synonyms).toTable();
  if (typeof name !== "string") return undefined;
  const stray = Object.keys(rest).find((key) => !COMMON_ALIASES.remarks.includes(key));
  if (args !== undefined && stray) throw new Problem(`${shorten(stray, 60)} is not an argument. Put it inside args.`);
  return { name, args: args ?? rest };
}

/** Gives the arguments in the tool's own terms. It throws if they contradict each other. */
export function correctArguments(tool: Operation, called: string, given: Table): { args: Table; notice?: string } {
  if (tool.parameters) return { args: coerceForeign(tool, given) };
  const aliases = ARGUMENT_ALIASES[tool.names.tool ?? ""] ?? {};
  const synonyms = { ...COMMON_ALIASES.synonyms, ...aliases.synonyms };
  const draft = openDraft(given, toInputSchema(tool), synonyms);
  const notices: string[] = [];
  for (const convert of aliases.conversions ?? []) convert(draft, { called: stripNamespace(called), notices });
  const ignored = dropNeedless(draft, aliases);
  if (ignored.length > 0) notices.push(`Ignored: ${ignored.join(", ")}.`);
  return { args: draft.toTable(), notice: notices.length > 0 ? `[${notices.join(" ")}]` : undefined };
}

/**
 * Reads a logged call as the toolbox did, for code that looks back on it. `resolved` is the tool that the call came to,
 * if that is known. A call that could not be read keeps the arguments that were written.
 */
export function interpretCall(call: ToolCall, tools: Operation[], resolved?: string): { tool: string; args: Table } {
  const names = ["tool_call", ...tools.flatMap(({ names }) => names.tool ?? [])];
  const toTool = (called: string): string => correctToolName(stripNamespace(called), names);
  let called = call.name;
  let args: Table = parseObject(call.arguments) ?? {};
  try {
    args = parseArguments(call.arguments);
    const inner = toTool(called) === "tool_call" && unwrapToolCall(args);
    if (inner) [called, args] = [inner.name, parseArguments(inner.args)];
    const tool = resolved ?? toTool(called);
    const operation = tools.find(({ names }) => names.tool === tool);
    if (operation) args = correctArguments(operation, called, args).args;
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
  }
  return { tool: resolved ?? toTool(called), args };
}

/** Another program's names are its own affair, and its types are changed only if that makes a faulty call valid. */
function coerceForeign(tool: Operation, given: Table): Table {
  if ("input" in readInput(tool, given)) return given;
  const coerced = coerceDeeply(given, tool.parameters) as Table;
  const filled = Object.fromEntries(Object.entries(coerced).filter(([, value]) => value !== null));
  return [coerced, filled].find((args) => "input" in readInput(tool, args)) ?? given;
}

/** Renames and converts the arguments at every depth that the schema describes. */
function openDraft(given: Table, { properties = {} }: SchemaShape, synonyms: Record<string, string[]>): ArgumentDraft {
  function correctInside(value: unknown, schema: SchemaShape, key: string): unknown {
    const { items } = schema;
    if (Array.isArray(value) && items)
      return value.map((item) => correctInside(coerceValue(item, items, key), items, key));
    return isTable(value) && schema.properties ? openDraft(value, schema, synonyms).toTable() : value;
  }

  const draft = new ArgumentDraft(given, properties, synonyms);
  for (const [key, schema] of Object.entries(properties)) draft.set(key, correctInside(draft.get(key), schema, key));
  return draft;
}

/** Drops the arguments that the tool can do without, and lists those that the model should hear of. */
function dropNeedless(draft: ArgumentDraft, { defaults = {}, remarks = [], ignored = [] }: ArgumentAliases): string[] {
  for (const [name, values] of Object.entries(defaults)) {
    draft.take([name], (value) => values.includes(toBoolean(value)) || undefined);
  }
  draft.take([...COMMON_ALIASES.remarks, ...remarks], () => true);
  return draft.take(ignored, (_, written) => written);
}
