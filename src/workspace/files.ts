// Declares `Files`, the interface behind which the disk, a sandbox, an editor or the stage holds the project's files.
import type { Attributes } from "../core/file-state.ts";

export type EntryKind = "file" | "folder" | "link" | "other";

export interface FileStatus {
  kind: EntryKind;
  size: number;
}

export interface Inspection extends FileStatus {
  mode: number;
  /** A link has this text. */
  target?: string;
  /** Attributes are given only if they were asked for and there are any. */
  attributes?: Attributes;
}

/**
 * A node is what stands at a path. Without a mode, an existing one is kept and a new one follows the umask. Without
 * attributes, existing ones are kept and new ones follow the folder's default ACL. Attributes are written only along
 * with a mode.
 */
export type FileNode =
  | { kind: "file"; bytes: Uint8Array; mode?: number; attributes?: Attributes }
  | { kind: "link"; target: string }
  | { kind: "folder"; mode?: number; attributes?: Attributes };

export interface FolderEntry {
  name: string;
  kind: EntryKind;
}

export interface Replacement {
  path: string;
  bytes: Uint8Array;
  mode?: number;
  attributes?: Attributes;
  /** The file must still have this hash. Null means that it must not exist. */
  expected: string | null;
  /** The new content lies at this unused path in the same folder until it is complete. */
  draft: string;
  /** A new file takes the ACL and extended attributes of this one. */
  movedFrom?: string;
  /** An editor's formatter must not have the last word, as when a snapshot is restored. */
  exact?: boolean;
  /** The content is safe elsewhere. It is not flushed to the disk, and a new file is written without a draft. */
  isRestored?: boolean;
}

export const SEARCH_TIME_LIMIT_MS = 60_000;

export interface SearchQuery {
  /** The path names a file or a folder. */
  path: string;
  /** Without a pattern, files are listed. */
  pattern?: string;
  glob?: string;
  /** The glob may also be written from other folders. Each of these leads from one to `path`, and ends in a slash. */
  globPrefixes?: string[];
  ignoresNothing?: boolean;
  /** These files, named from the folder, are searched whatever the ignore files say. */
  alsoSearches?: string[];
  /** Larger files are passed over. */
  maxFileBytes?: number;
  /** Each file with a match is one hit, without a line. */
  namesOnly?: boolean;
  /** Each file with a match is one hit, with a `count`. */
  countsOnly?: boolean;
  /** The lines that do not fit the pattern are the matches. */
  inverts?: boolean;
  includesBinary?: boolean;
  /**
   * With `namesOnly`, only a NUL within this many bytes of its start makes a file binary. A file with a later one is a
   * hit, whether or not it matches.
   */
  binaryProbeBytes?: number;
  /** The folders named `.git` are searched too, but for their compressed objects. */
  entersGit?: boolean;
  /** This text is searched in place of the files. */
  text?: string;
  /** This replaces the usual limit on the number of hits. */
  limit?: number;
  /** This replaces the usual time limit. */
  timeLimitMs?: number;
  /** The one hit holds a file's matching lines uncut, as Latin-1, each with the lines that follow it. */
  excerpt?: { linesAfter: number; maxBytes: number };
}

export interface FileHit {
  path: string;
  line?: number;
  text?: string;
  /** This many of the file's lines match. */
  count?: number;
  /** The line is too long, and `text` only says so. */
  isOmitted?: boolean;
  /** The line is not valid UTF-8. */
  isGarbled?: boolean;
  /** The line has a CR inside it, and so may be a whole file whose lines end that way. */
  holdsReturn?: boolean;
}

export interface SearchResult {
  hits: FileHit[];
  /** This is false when the search gave up at its limit of hits or time. */
  complete: boolean;
}

/** This is the one way to the project's files. Paths are absolute, and system errors keep their `code`. */
export interface Files {
  /** Resolves links and `..` as the kernel would, as far as the path exists. */
  realPath(path: string): Promise<string>;
  /** Follows links, and returns undefined if nothing is there. */
  status(path: string): Promise<FileStatus | undefined>;
  /** Describes a link at the path's end, and does not follow it. */
  inspect(path: string, withAttributes?: boolean): Promise<Inspection | undefined>;
  read(path: string): Promise<Uint8Array>;
  list(path: string): Promise<FolderEntry[]>;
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
  create(path: string, node: Exclude<FileNode, { kind: "file" }>): Promise<void>;
  /** Removes a file, a link or an empty folder. */
  remove(path: string): Promise<void>;
}

/** An editor offers its open files through these calls. Each ends in a bounded time, and fails with a `Problem`. */
export interface EditorBuffers {
  /** Returns undefined for a file that the editor does not know. */
  read?(path: string): Promise<string | undefined>;
  /** The editor may save the text, save it reformatted, or not save it at all. */
  write?(path: string, text: string): Promise<void>;
}
