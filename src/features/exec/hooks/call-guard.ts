// Shows a tool call to the hooks that match it, before and after it runs, in the terms that each hook expects.
import { resolve } from "node:path";
import type { CallGuard, CallState, Objection } from "../../../agent/index.ts";
import { isTable, type Table } from "../../../config/settings.ts";
import { compileMatcher, getClaudeNames } from "../../../config/tool-names.ts";
import { shorten } from "../../../core/format.ts";
import type { ToolKind } from "../../../core/message.ts";
import { displayPath } from "../../../core/paths.ts";
import { type EditInput, listFileEdits } from "../../../workspace/edit/batch.ts";
import { type FilePatch, parsePatch } from "../../../workspace/edit/patch.ts";
import { detectDialect } from "./detect-dialect.ts";
import type { HookAnswer, HookHost } from "./run-hook.ts";
import { CLAUDE_EVENTS, type Hook, type HookName, type HookSettings } from "./settings.ts";

type ToolHookName = "pre_tool_use" | "post_tool_use";

interface GuardOptions {
  hooks: Pick<HookSettings["runloop"], ToolHookName>;
  host: HookHost;
  runAndRecord(name: ToolHookName, hook: Hook, details: object): Promise<HookAnswer>;
}

const PLAIN_EDITORS = ["edit", "multiedit", "write"];

/** This is a call as hooks see it. A call that edits several files has one view for each. */
interface CallView {
  input: unknown;
  /** This is the absolute path of the file that is edited. */
  edits?: string;
  /** `input` was made for the hook, and is not the call's own. */
  isDerived?: boolean;
}

interface ToolDetails {
  hook_event_name?: string;
  tool_name: string;
  bmo_tool_name?: string;
  tool_input: unknown;
}

/** Creates the guard that runs the `pre_tool_use` and `post_tool_use` hooks around one call. */
export function createCallGuard({ hooks, host, runAndRecord }: GuardOptions, { tool, kind }: CallState): CallGuard {
  const { cwd } = host;
  const notes = new Set<string>();
  /** These hooks have rewritten the input. Each may do so once, and then the others see it anew. */
  const rewriters = new Set<Hook>();
  let input: unknown;
  let seen: CallView[] = [];

  /** Lists what each hook is told of a view. A guard whose dialect is unknown is asked in both. */
  function listHookInputs(point: ToolHookName, view: CallView): { hook: Hook; details: ToolDetails }[] {
    return hooks[point].flatMap((hook) => {
      const dialect = detectDialect(hook, host);
      const details = buildToolDetails(hook, dialect === "claude", point, tool, view, cwd);
      if (!details) return [];
      const asksBoth = dialect === "unknown" && point === "pre_tool_use";
      const other = asksBoth ? buildToolDetails(hook, true, point, tool, view, cwd) : undefined;
      return (other?.bmo_tool_name ? [details, other] : [details]).map((details) => ({ hook, details }));
    });
  }

  async function screen(views: CallView[]): Promise<Objection> {
    let doubt: string | undefined;
    for (const view of views) {
      for (const { hook, details } of listHookInputs("pre_tool_use", view)) {
        if (rewriters.has(hook) && !view.isDerived) continue;
        const answer = await runAndRecord("pre_tool_use", hook, details);
        const refusal = answer.stop ?? answer.block ?? answer.failure;
        if (refusal) return { refusal: [refusal, answer.context].filter(Boolean).join("\n") };
        if (answer.context) notes.add(answer.context);
        doubt ??= answer.ask;
        if (!answer.input || Bun.deepEquals(answer.input, details.tool_input)) continue;
        if (view.isDerived) return { refusal: `a pre_tool_use hook's updatedInput cannot be applied to ${tool}` };
        rewriters.add(hook);
        notes.add(`A hook changed this call's input to ${shorten(JSON.stringify(answer.input), 2000)}`);
        return { doubt, input: answer.input };
      }
    }
    return { doubt };
  }

  return {
    async screenInput(given) {
      input = given;
      seen = await listViews(tool, kind, input, cwd);
      return screen(seen);
    },

    async screenEffects(effects) {
      // What a command writes is for a hook on commands to judge.
      if (kind === "execute") return {};
      const further: CallView[] = [];
      const known = new Set(seen.map(({ edits }) => edits));
      for (const effect of effects) {
        if (effect.kind !== "write" || known.has(effect.path)) continue;
        known.add(effect.path);
        // A link's target is shown with the texts that the call gives for the link.
        const source = seen.find(({ edits }) => edits && edits === effect.alias)?.input ?? input;
        const shown = { ...(isTable(source) ? source : {}), file_path: displayPath(cwd, effect.path) };
        further.push({ input: shown, edits: effect.path, isDerived: true });
      }
      seen.push(...further);
      return screen(further);
    },

    async review({ text, isError }) {
      let replacement: string | undefined;
      const edits = seen.filter((view) => view.edits);
      for (const view of edits.length > 0 ? edits : seen) {
        for (const { hook, details } of listHookInputs("post_tool_use", view)) {
          const streams = details.tool_name === "Bash" ? { stdout: replacement ?? text, stderr: "" } : {};
          const tool_response = { text: replacement ?? text, is_error: isError, ...streams };
          const answer = await runAndRecord("post_tool_use", hook, { ...details, tool_response });
          replacement = answer.output ?? replacement;
          for (const note of [answer.block, answer.context]) if (note) notes.add(note);
          if (answer.block ?? answer.stop) break;
        }
      }
      return { replacement, note: [...notes].join("\n") };
    },
  };
}

/** Lists the views that a call's input gives before anything has been read. */
async function listViews(tool: string, kind: ToolKind | undefined, input: unknown, cwd: string): Promise<CallView[]> {
  if (!isTable(input)) return [{ input }];
  if (tool === "apply_patch") {
    // A patch that cannot be parsed changes nothing, and the tool says what is wrong with it.
    const patches = await Promise.try(() => parsePatch(String(input.input))).catch(() => []);
    const files = patches.flatMap(toEditInputs);
    const toView = (file: Table): CallView => ({
      input: { ...input, ...file },
      edits: resolve(cwd, String(file.file_path)),
      isDerived: true,
    });
    if (files.length > 0) return files.map(toView);
  }
  if (tool === "edit" && isBatch(input)) {
    const byFile = Map.groupBy(listFileEdits(input as EditInput), ({ file_path }) => resolve(cwd, file_path));
    return Array.from(byFile, ([path, fileEdits]) => {
      const edits = fileEdits.map(({ file_path: _, ...edit }) => edit);
      const shown = { file_path: fileEdits[0]?.file_path, edits, encoding: input.encoding, ...joinEdits(edits) };
      return { input: shown, edits: path, isDerived: true };
    });
  }
  const isEdit = kind === "edit" && typeof input.file_path === "string";
  const shown = tool === "multiedit" ? { ...input, ...joinEdits(input.edits as Table[]) } : input;
  return [{ input: shown, edits: isEdit ? resolve(cwd, String(input.file_path)) : undefined }];
}

function isBatch(input: unknown): boolean {
  return isTable(input) && Array.isArray(input.edits) && input.edits.length > 0;
}

/** Joins several edits into the input of one. */
function joinEdits(edits: Table[]): Table {
  const joinField = (key: string): string => edits.map((edit) => edit[key]).join("\n");
  return { old_string: joinField("old_string"), new_string: joinField("new_string") };
}

/** Converts a patch's section to inputs of `write` and `edit`, which are those that a hook on edits knows. */
function toEditInputs(patch: FilePatch): Table[] {
  const file_path = patch.path;
  if (patch.kind === "add") return [{ file_path, content: patch.content }];
  if (patch.kind === "delete") return [{ file_path }];
  const lines = patch.rounds.flat().flatMap((hunk) => hunk.lines);
  const without = (sign: string): string => lines.flatMap((line) => (line.sign === sign ? [] : line.text)).join("\n");
  const edit = { file_path, old_string: without("+"), new_string: without("-") };
  return patch.moveTo ? [edit, { ...edit, file_path: patch.moveTo }] : [edit];
}

/** Builds what a hook is told of a call. Returns undefined if the hook's matcher does not cover the call. */
function buildToolDetails(
  hook: Hook,
  isFromClaudeCode: boolean,
  point: HookName,
  tool: string,
  view: CallView,
  cwd: string,
): ToolDetails | undefined {
  const matcher = hook.matcher && hook.matcher !== "*" ? hook.matcher : ".*";
  const plainNames = isBatch(view.input) ? ["edit", "multiedit"] : ["edit"];
  const standsFor = PLAIN_EDITORS.includes(tool) ? plainNames : PLAIN_EDITORS;
  const own = [tool, ...(view.edits ? standsFor : [])];
  const borrowed = own.flatMap(getClaudeNames);
  const [loosely, exactly] = [compileMatcher(matcher), compileMatcher(matcher, "")];
  if (![...own, ...borrowed].some((name) => loosely.test(name))) return undefined;

  // A script that was written for Claude Code tests for that program's names, and counts on absolute paths.
  const name = (isFromClaudeCode ? borrowed : [...own, ...borrowed]).find((each) => exactly.test(each));
  if (name === undefined || own.includes(name)) return { tool_name: tool, tool_input: view.input };
  const { input } = view;
  const hasPath = isTable(input) && typeof input.file_path === "string" && !input.file_path.startsWith("~");
  const tool_input = hasPath ? { ...input, file_path: resolve(cwd, String(input.file_path)) } : input;
  return { hook_event_name: CLAUDE_EVENTS[point], tool_name: name, bmo_tool_name: tool, tool_input };
}
