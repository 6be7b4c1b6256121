/** What stood at a path, or null for nothing. A file's content is the blob with that hash. */
export type FileState =
  | { kind: "file"; hash: string; mode?: number }
  | { kind: "link"; target: string }
  | { kind: "folder"; mode?: number }
  | null;

export interface FileChange {
  path: string;
  before: FileState;
  after: FileState;
}

/** Whether they are the same but for their modes. */
export function sameContent(a: FileState, b: FileState): boolean {
  if (a?.kind === "file" && b?.kind === "file") return a.hash === b.hash;
  if (a?.kind === "link" && b?.kind === "link") return a.target === b.target;
  return a?.kind === b?.kind;
}

export function modeOf(state: FileState): number | undefined {
  return state && "mode" in state ? state.mode : undefined;
}

/** A mode that is not given matches any. */
export function sameState(a: FileState, b: FileState): boolean {
  return sameContent(a, b) && (modeOf(a) ?? modeOf(b)) === (modeOf(b) ?? modeOf(a));
}

/** False for a folder that merely came, went or changed its mode. */
export function isAboutContent({ before, after }: FileChange): boolean {
  return [before, after].some((state) => state !== null && state.kind !== "folder");
}
