// How the log records a file's state, and a change to it.

/** These are a file's or folder's ACLs and `user.*` attributes, by name and in hex. Only Linux gives any. */
export type Attributes = Record<string, string>;

/** Where a file has this ACL, the group bits of its mode are the ACL's mask, and not what its group may do. */
export const ACCESS_ACL = "system.posix_acl_access";

/** A state is what stood at a path, or null for nothing. A file's content is the blob with that hash. */
export type FileState =
  | { kind: "file"; hash: string; mode?: number; attributes?: Attributes }
  | { kind: "link"; target: string }
  | { kind: "folder"; mode?: number; attributes?: Attributes }
  | null;

export interface FileChange {
  path: string;
  before: FileState;
  after: FileState;
}

/** This changed without its content having been saved, so the change cannot be undone. */
export interface UnsavedChange {
  path: string;
  /** What has `arrived` is older than the prompt: it was moved in from out of sight, and may be the only copy. */
  how: "created" | "arrived" | "changed" | "shrunk" | "deleted";
}

export function isNew(how: UnsavedChange["how"] | undefined): boolean {
  return how === "created" || how === "arrived";
}

/** A huge file, or a folder that is not looked into, was renamed from `path` to `target`. */
export interface FolderMove {
  path: string;
  target: string;
  /** The identity tells the file or folder from any other, under whichever name. */
  identity: string;
  isCache: boolean;
}

/** Collects the hashes of the contents on both sides of these changes, added to any that are given. */
export function collectHashes(changes: Iterable<FileChange>, hashes: Set<string> = new Set()): Set<string> {
  for (const { before, after } of changes) {
    if (before?.kind === "file") hashes.add(before.hash);
    if (after?.kind === "file") hashes.add(after.hash);
  }
  return hashes;
}

/** Says whether they are the same but for their modes. */
export function hasSameContent(a: FileState, b: FileState): boolean {
  if (a?.kind === "file" && b?.kind === "file") return a.hash === b.hash;
  if (a?.kind === "link" && b?.kind === "link") return a.target === b.target;
  return a?.kind === b?.kind;
}

export function getFileMode(state: FileState): number | undefined {
  return state && "mode" in state ? state.mode : undefined;
}

/** A mode that is not given matches any. */
export function isSameState(a: FileState, b: FileState): boolean {
  return hasSameContent(a, b) && (getFileMode(a) ?? getFileMode(b)) === (getFileMode(b) ?? getFileMode(a));
}

export function getAttributes(holder: { kind: string; attributes?: Attributes } | null | undefined): Attributes {
  return holder?.attributes ?? {};
}

/** Says whether they are the same in all that undo puts back. */
export function isSameInFull(a: FileState, b: FileState): boolean {
  return isSameState(a, b) && Bun.deepEquals(getAttributes(a), getAttributes(b));
}

/** Returns false for a folder that merely came, went or changed its mode. */
export function isAboutContent({ before, after }: FileChange): boolean {
  return [before, after].some((state) => state !== null && state.kind !== "folder");
}
