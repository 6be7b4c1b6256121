// Runs one hook's command, and reads its answer from its exit code and the JSON that it prints.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { isTable, type Table } from "../../../config/settings.ts";
import { shorten } from "../../../core/format.ts";
import { newId } from "../../../core/hash.ts";
import type { Shell } from "../../../shell/contract.ts";
import { runTrustedScript } from "../../../shell/launch.ts";
import type { Hook } from "./settings.ts";

const BLOCKING_EXIT = 2;
const MAX_ANSWER_BYTES = 8 * 1024 * 1024;

export interface HookHost {
  /** The shell is never the sandbox's: a hook is the user's command, not the model's. */
  shell: Shell;
  cwd: string;
  env: Record<string, string>;
  /** A hook's input and output are kept in this private folder while it runs. */
  inputFolder: string;
}

/** This is what a hook has said, by its exit code and its JSON. */
export interface HookAnswer {
  /** This says why the hook blocks what comes next. */
  block?: string;
  /** This says why the user must approve the call. */
  ask?: string;
  /** This says why the whole run must stop. */
  stop?: string;
  /** This says how the hook itself went wrong. */
  failure?: string;
  /** This text goes to the model. */
  context?: string;
  /** This is what the hook printed, if that holds no JSON answer. */
  plain?: string;
  /** This text goes to the user. */
  message?: string;
  /** This replaces the input that the model gave the call. */
  input?: Table;
  /** This replaces the result that the tool gave. */
  output?: string;
}

const MAX_PLAIN_LENGTH = 10_000;
const NO_REASON = "no reason given";

const optionalText = v.nullish(v.string());
const decision = v.nullish(
  v.pipe(v.string(), v.toLowerCase(), v.picklist(["", "allow", "approve", "ask", "defer", "deny", "block"])),
);

/** Claude Code documents these fields. They are read from the top level and from `hookSpecificOutput` alike. */
const AnswerFields = v.object({
  continue: v.nullish(v.boolean()),
  stopReason: optionalText,
  systemMessage: optionalText,
  decision,
  reason: optionalText,
  permissionDecision: decision,
  permissionDecisionReason: optionalText,
  additionalContext: optionalText,
  updatedInput: v.nullish(v.custom<Table>(isTable)),
  updatedToolOutput: v.optional(v.unknown()),
  updatedMCPToolOutput: v.optional(v.unknown()),
});

const MEANT_AS_ANSWER = /\{\s*["']?(hookSpecificOutput|permissionDecision|decision|continue|reason)["']?\s*:/;

export async function runHook(host: HookHost, hook: Hook, input: string, signal?: AbortSignal): Promise<HookAnswer> {
  const inputFile = join(host.inputFolder, newId("input"));
  const outputFile = `${inputFile}.out`;
  mkdirSync(host.inputFolder, { recursive: true, mode: 0o700 });

  try {
    writeFileSync(inputFile, input, { mode: 0o600 });
    writeFileSync(outputFile, "", { mode: 0o600 });
    const script = 'exec <"$BMO_HOOK_INPUT" >>"$BMO_HOOK_INPUT.out" || exit 1; eval "$BMO_HOOK_COMMAND"';
    const env = { ...host.env, BMO_HOOK_INPUT: inputFile, BMO_HOOK_COMMAND: hook.command };
    const request = { script, cwd: host.cwd, env };
    const { exitCode, fault, output } = await runTrustedScript(host.shell, request, hook.timeout, signal);
    // An answer follows whatever else the hook has printed.
    const stdout = Bun.file(outputFile);
    const answer = parseAnswer(await stdout.slice(Math.max(0, stdout.size - MAX_ANSWER_BYTES)).text());
    if (exitCode === 0) return answer;
    if (exitCode === BLOCKING_EXIT)
      return { ...answer, failure: undefined, block: output || answer.block || NO_REASON };
    return { ...answer, failure: fault ?? `exited with ${exitCode}${output ? `: ${output}` : ""}` };
  } finally {
    for (const file of [inputFile, outputFile]) rmSync(file, { force: true });
  }
}

/** Reads a hook's stdout. An answer that cannot be read is a failure. */
function parseAnswer(stdout: string): HookAnswer {
  const objects = findJsonObjects(stdout);
  if (objects.length === 0 && MEANT_AS_ANSWER.test(stdout)) return { failure: "printed JSON that is not valid" };
  if (objects.length === 0) return { plain: shorten(stdout.trim(), MAX_PLAIN_LENGTH) };
  // Of several answers, each field's first counts, so a later one cannot take back a refusal.
  const fields = objects.reverse().flatMap((object) => Object.entries(toAnswer(object)));
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

/** Finds the JSON objects that begin a line, whatever else was printed around them. */
function findJsonObjects(stdout: string): Table[] {
  const objects: Table[] = [];
  let end = 0;
  for (const { index } of stdout.matchAll(/^[ \t\ufeff]*\{/gm)) {
    if (index < end) continue;
    const text = takeBalanced(stdout.slice(index));
    end = index + text.length;
    try {
      objects.push(JSON.parse(text.trim()));
    } catch {
      if (MEANT_AS_ANSWER.test(text)) return [];
    }
  }
  return objects;
}

/** Returns the text up to the brace that closes its first one, or else its first line. */
function takeBalanced(text: string): string {
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(/"(?:[^"\\\n]|\\.)*"|[{}]/g)) {
    if (token === "{") depth++;
    if (token === "}" && --depth === 0) return text.slice(0, index + 1);
  }
  return text.split("\n", 1)[0] ?? "";
}

function toAnswer(object: Table): HookAnswer {
  const specific = object.hookSpecificOutput ?? {};
  if (!isTable(specific)) return { failure: "printed a hookSpecificOutput that is no object" };
  const { success, output: fields, issues } = v.safeParse(AnswerFields, { ...object, ...specific });
  if (!success) return { failure: `printed JSON whose ${v.getDotPath(issues[0])} cannot be ${issues[0].received}` };

  const reason = fields.permissionDecisionReason || fields.reason || NO_REASON;
  const says = (...any: string[]): boolean =>
    [fields.decision, fields.permissionDecision].some((it) => any.includes(it ?? ""));
  const output = fields.updatedToolOutput ?? fields.updatedMCPToolOutput ?? undefined;
  return {
    block: says("deny", "block") ? reason : undefined,
    // To defer is to leave the call to a person.
    ask: says("ask", "defer") ? reason : undefined,
    stop: fields.continue === false ? fields.stopReason || reason : undefined,
    context: fields.additionalContext || undefined,
    message: fields.systemMessage || undefined,
    input: fields.updatedInput ?? undefined,
    output: output === undefined || typeof output === "string" ? output : JSON.stringify(output),
  };
}
