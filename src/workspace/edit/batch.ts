// Reads the input of `edit` or `multiedit` as a list of edits that each name their file.
import type { StringEdit } from "./replace.ts";

export interface FileEdit extends StringEdit {
  file_path: string;
}

export interface EditInput extends Partial<FileEdit> {
  edits?: (StringEdit & { file_path?: string })[];
}

/**
 * Lists a call's edits in order. An edit that names no file is in the call's file, or else in that of the edit before
 * it. Some models fill every optional argument, so an empty one counts as absent.
 */
export function listFileEdits({ file_path, old_string, new_string, replace_all, edits = [] }: EditInput): FileEdit[] {
  const hasOwnEdit = edits.length === 0 || Boolean(old_string || new_string);
  const own = { old_string: old_string ?? "", new_string: new_string ?? "", replace_all };
  const all: NonNullable<EditInput["edits"]> = hasOwnEdit
    ? [own, ...edits]
    : edits.map((edit) => ({ replace_all, ...edit }));
  let previous = "";
  return all.map((edit) => {
    previous = edit.file_path || file_path || previous;
    return { ...edit, file_path: previous };
  });
}

/** Lists the files that any tool's arguments name, each once. The arguments need not be valid. */
export function listNamedFiles({ file_path, edits }: { file_path?: unknown; edits?: unknown }): string[] {
  const names: unknown[] = [file_path, ...(Array.isArray(edits) ? edits.map((edit) => edit?.file_path) : [])];
  return [...new Set(names.flatMap((name) => (typeof name === "string" && name ? name : [])))];
}
