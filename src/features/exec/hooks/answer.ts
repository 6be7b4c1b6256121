import * as v from "valibot";
import { isTable, type Table } from "../../../config/settings.ts";
import { shorten } from "../../../core/format.ts";

/** What a hook has said, by its exit code and its JSON. */
export interface HookAnswer {
  /** Why it blocks what comes next. */
  block?: string;
  /** Why the user must approve the call. */
  ask?: string;
  /** Why the whole run must stop. */
  stop?: string;
  /** How the hook itself went wrong. */
  failure?: string;
  /** Words for the model. */
  context?: string;
  /** What it printed, if that is no answer. */
  plain?: string;
  /** Words for the user. */
  message?: string;
  /** The call's input, in place of the model's. */
  input?: Table;
  /** The call's result, in place of the tool's. */
  output?: string;
}

const MAX_PLAIN_LENGTH = 10_000;
export const NO_REASON = "no reason given";

const words = v.nullish(v.string());
const decision = v.nullish(
  v.pipe(v.string(), v.toLowerCase(), v.picklist(["", "allow", "approve", "ask", "defer", "deny", "block"])),
);

/** The fields that Claude Code documents, from the top level and from `hookSpecificOutput` alike. */
const Output = v.object({
  continue: v.nullish(v.boolean()),
  stopReason: words,
  systemMessage: words,
  decision,
  reason: words,
  permissionDecision: decision,
  permissionDecisionReason: words,
  additionalContext: words,
  updatedInput: v.nullish(v.custom<Table>(isTable)),
  updatedToolOutput: v.optional(v.unknown()),
  updatedMCPToolOutput: v.optional(v.unknown()),
});

const MEANT_AS_ANSWER = /\{\s*["']?(hookSpecificOutput|permissionDecision|decision|continue|reason)["']?\s*:/;

/** Reads a hook's stdout. An answer that cannot be read is a failure. */
export function answerIn(stdout: string): HookAnswer {
  const objects = objectsIn(stdout);
  if (objects.length === 0 && MEANT_AS_ANSWER.test(stdout)) return { failure: "printed JSON that is not valid" };
  if (objects.length === 0) return { plain: shorten(stdout.trim(), MAX_PLAIN_LENGTH) };
  // Of several answers, each field's first counts, so a later one cannot take back a refusal.
  const fields = objects.reverse().flatMap((object) => Object.entries(answerOf(object)));
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

/** The JSON objects that begin a line, whatever else was printed around them. */
function objectsIn(stdout: string): Table[] {
  const objects: Table[] = [];
  let end = 0;
  for (const { index } of stdout.matchAll(/^[ \t\ufeff]*\{/gm)) {
    if (index < end) continue;
    const text = balanced(stdout.slice(index));
    end = index + text.length;
    try {
      objects.push(JSON.parse(text.trim()));
    } catch {
      if (MEANT_AS_ANSWER.test(text)) return [];
    }
  }
  return objects;
}

/** The text up to the brace that closes its first one, or else its first line. */
function balanced(text: string): string {
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(/"(?:[^"\\\n]|\\.)*"|[{}]/g)) {
    if (token === "{") depth++;
    if (token === "}" && --depth === 0) return text.slice(0, index + 1);
  }
  return text.split("\n", 1)[0] ?? "";
}

function answerOf(object: Table): HookAnswer {
  const specific = object.hookSpecificOutput ?? {};
  if (!isTable(specific)) return { failure: "printed a hookSpecificOutput that is no object" };
  const { success, output: said, issues } = v.safeParse(Output, { ...object, ...specific });
  if (!success) return { failure: `printed JSON whose ${v.getDotPath(issues[0])} cannot be ${issues[0].received}` };

  const reason = said.permissionDecisionReason || said.reason || NO_REASON;
  const says = (...any: string[]): boolean =>
    [said.decision, said.permissionDecision].some((it) => any.includes(it ?? ""));
  const output = said.updatedToolOutput ?? said.updatedMCPToolOutput ?? undefined;
  return {
    block: says("deny", "block") ? reason : undefined,
    // To defer is to leave the call to a person.
    ask: says("ask", "defer") ? reason : undefined,
    stop: said.continue === false ? said.stopReason || reason : undefined,
    context: said.additionalContext || undefined,
    message: said.systemMessage || undefined,
    input: said.updatedInput ?? undefined,
    output: output === undefined || typeof output === "string" ? output : JSON.stringify(output),
  };
}
