import type { Attributes } from "../core/file-state.ts";

export type EntryKind = "file" | "folder" | "link" | "other";

export interface Status {
  kind: EntryKind;
  size: number;
}

export interface Inspection {
  kind: EntryKind;
  size: number;
  mode: number;
  /** A link's text. */
  target?: string;
  /** They are given only if they were asked for and there are any. */
  attributes?: Attributes;
}

/**
 * What stands at a path. Without a mode, an existing one is kept and a new one follows the umask. Without attributes,
 * existing ones are kept and new ones follow the folder's default ACL. Attributes are written only along with a mode.
 */
export type Node =
  | { kind: "file"; bytes: Uint8Array; mode?: number; attributes?: Attributes }
  | { kind: "link"; target: string }
  | { kind: "folder"; mode?: number; attributes?: Attributes };

export interface Entry {
  name: string;
  kind: EntryKind;
}

export interface Replacement {
  path: string;
  bytes: Uint8Array;
  mode?: number;
  attributes?: Attributes;
  /** The hash that the file must still have, or null if it must not exist. */
  expected: string | null;
  /** An unused path in the same folder, for the new content until it is complete. */
  draft: string;
  /** For a new file, the one whose ACL and extended attributes it takes. */
  movedFrom?: string;
  /** An editor's formatter must not have the last word, as when a snapshot is restored. */
  exact?: boolean;
  /** The content is safe elsewhere. It is not flushed to the disk, and a new file is written without a draft. */
  isRestored?: boolean;
}

export interface SearchQuery {
  /** A file or folder. */
  path: string;
  /** Without one, files are listed. */
  pattern?: string;
  glob?: string;
  ignoresNothing?: boolean;
  /** Larger files are passed over. */
  maxFileBytes?: number;
  /** Each file with a match is one hit, without a line. */
  namesOnly?: boolean;
  /** The lines that do not fit the pattern are the matches. */
  inverts?: boolean;
  includesBinary?: boolean;
  /** What to search in place of the files. */
  text?: string;
  /** The most hits to gather, where the usual limit is too few. */
  limit?: number;
  /** When to give up, where the usual time is too long. */
  timeLimitMs?: number;
  /** The one hit holds a file's matching lines uncut, as Latin-1, each with the lines that follow it. */
  excerpt?: { linesAfter: number; maxBytes: number };
}

export interface Hit {
  path: string;
  line?: number;
  text?: string;
  /** The line is not valid UTF-8. */
  isGarbled?: boolean;
  /** The line has a CR inside it, and so may be a whole file whose lines end that way. */
  holdsReturn?: boolean;
}

export interface SearchResult {
  hits: Hit[];
  /** False when the search gave up at its limit of hits or time. */
  complete: boolean;
}

/** The one way to the project's files. Paths are absolute, and system errors keep their `code`. */
export interface Files {
  /** Resolves links and `..` as the kernel would, as far as the path exists. */
  realPath(path: string): Promise<string>;
  /** Follows links. Undefined if nothing is there. */
  status(path: string): Promise<Status | undefined>;
  /** Does not follow a link at the path's end. */
  inspect(path: string, withAttributes?: boolean): Promise<Inspection | undefined>;
  read(path: string): Promise<Uint8Array>;
  list(path: string): Promise<Entry[]>;
  search(query: SearchQuery, signal: AbortSignal): Promise<SearchResult>;
  /**
   * Swaps in the new content in one step, keeping mode, owner, ACL and extended attributes. Nothing
   * is written if the file has `changed`, or if it is `pinned`: a swap would break its hard links or lose one of those,
   * or its folder does not permit one. It is `adapted` if it went through an editor, which saved it with changes
   * of its own.
   */
  replace(replacement: Replacement): Promise<"replaced" | "changed" | "pinned" | "adapted">;
  /** Writes over the file from its start, then cuts it to length. A kill can leave it half done. */
  overwrite(path: string, bytes: Uint8Array, mode?: number, attributes?: Attributes): Promise<void>;
  /** Makes a link where nothing is, or makes a folder and sets its mode and attributes. */
  create(path: string, node: Exclude<Node, { kind: "file" }>): Promise<void>;
  /** Removes a file, a link or an empty folder. */
  remove(path: string): Promise<void>;
}
