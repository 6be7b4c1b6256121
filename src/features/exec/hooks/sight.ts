import { resolve } from "node:path";
import { isTable, type Table } from "../../../config/settings.ts";
import { compileMatcher, getClaudeNames } from "../../../config/tool-names.ts";
import type { ToolKind } from "../../../core/message.ts";
import { type FilePatch, parsePatch } from "../../../workspace/patch/parse.ts";
import { CLAUDE_EVENTS, type HookName } from "./dialect.ts";
import type { Hook } from "./settings.ts";

const PLAIN_EDITORS = ["edit", "multiedit", "write"];

/** One look that hooks get at a call. A call that edits several files gives one for each. */
export interface Sight {
  input: unknown;
  /** The absolute path of the file that is edited. */
  edits?: string;
  /** `input` was made for the hook, and is not the call's own. */
  isDerived?: boolean;
}

export interface ToolDetails {
  hook_event_name?: string;
  tool_name: string;
  bmo_tool_name?: string;
  tool_input: unknown;
}

/** The looks that a call's input gives before anything has been read. */
export async function sightsOf(
  tool: string,
  kind: ToolKind | undefined,
  input: unknown,
  cwd: string,
): Promise<Sight[]> {
  if (!isTable(input)) return [{ input }];
  if (tool === "apply_patch") {
    // A patch that cannot be parsed changes nothing, and the tool says what is wrong with it.
    const patches = await Promise.try(() => parsePatch(String(input.input))).catch(() => []);
    const files = patches.flatMap(editsIn);
    const sightOf = (file: Table): Sight => ({
      input: { ...input, ...file },
      edits: resolve(cwd, String(file.file_path)),
      isDerived: true,
    });
    if (files.length > 0) return files.map(sightOf);
  }
  const isEdit = kind === "edit" && typeof input.file_path === "string";
  const shown = tool === "multiedit" ? { ...input, ...joinedTexts(input.edits as Table[]) } : input;
  return [{ input: shown, edits: isEdit ? resolve(cwd, String(input.file_path)) : undefined }];
}

/** Several edits in the words of one. */
function joinedTexts(edits: Table[]): Table {
  const joined = (key: string): string => edits.map((edit) => edit[key]).join("\n");
  return { old_string: joined("old_string"), new_string: joined("new_string") };
}

/** A patch's section in the words of `write` and `edit`, which are those that a hook on edits knows. */
function editsIn(patch: FilePatch): Table[] {
  const file_path = patch.path;
  if (patch.kind === "add") return [{ file_path, content: patch.content }];
  if (patch.kind === "delete") return [{ file_path }];
  const lines = patch.rounds.flat().flatMap((hunk) => hunk.lines);
  const without = (sign: string): string => lines.flatMap((line) => (line.sign === sign ? [] : line.text)).join("\n");
  const edit = { file_path, old_string: without("+"), new_string: without("-") };
  return patch.moveTo ? [edit, { ...edit, file_path: patch.moveTo }] : [edit];
}

/** What a hook is told of a call, or undefined if its matcher does not cover that. */
export function detailsFor(
  hook: Hook,
  isFromClaudeCode: boolean,
  point: HookName,
  tool: string,
  sight: Sight,
  cwd: string,
): ToolDetails | undefined {
  const matcher = hook.matcher && hook.matcher !== "*" ? hook.matcher : ".*";
  const standsFor = PLAIN_EDITORS.includes(tool) ? ["edit"] : PLAIN_EDITORS;
  const own = [tool, ...(sight.edits ? standsFor : [])];
  const borrowed = own.flatMap(getClaudeNames);
  const [loosely, exactly] = [compileMatcher(matcher), compileMatcher(matcher, "")];
  if (![...own, ...borrowed].some((name) => loosely.test(name))) return undefined;

  // A script that was written for Claude Code tests for that program's names, and counts on absolute paths.
  const name = (isFromClaudeCode ? borrowed : [...own, ...borrowed]).find((each) => exactly.test(each));
  if (name === undefined || own.includes(name)) return { tool_name: tool, tool_input: sight.input };
  const { input } = sight;
  const hasPath = isTable(input) && typeof input.file_path === "string" && !input.file_path.startsWith("~");
  const tool_input = hasPath ? { ...input, file_path: resolve(cwd, String(input.file_path)) } : input;
  return { hook_event_name: CLAUDE_EVENTS[point], tool_name: name, bmo_tool_name: tool, tool_input };
}
