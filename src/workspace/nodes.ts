// A node is a file, link or folder with its content, and a state is its stored form. This file reads, stores and
// compares them.
import { dirname } from "node:path";
import { Problem } from "../core/errors.ts";
import type { BlobLifetime, Session } from "../core/events.ts";
import type { FileChange, FileState } from "../core/file-state.ts";
import { sha256 } from "../core/hash.ts";
import { memoizeByKey } from "../core/memo.ts";
import type { FileNode } from "./files.ts";
import { formatHunks } from "./lines.ts";
import { MAX_FILE_BYTES } from "./read.ts";
import { decodeForDisplay } from "./text.ts";
import type { Workspace } from "./workspace.ts";

/** A draft is a change that has yet to be made, with its content at hand. */
export interface FileDraft {
  path: string;
  before: FileNode | null;
  after: FileNode | null;
  /** A file that is moved takes the ACL and extended attributes of the one at this path. */
  movedFrom?: string;
}

export const MAX_COMMIT_FILES = 1000;

/** Undo can hold no larger file than this. */
export const MAX_SNAPSHOT_BYTES: number = 256 * 1024 * 1024;

export interface CommitOptions {
  diff?: string;
  /** If one file cannot be written, those before it are put back. */
  isAllOrNone?: boolean;
  /** The commit is an undo or a redo. */
  reverts?: boolean;
  /** The contents come from snapshots, so they outlast a power cut without each being flushed to the disk. */
  restores?: boolean;
}

/** Makes the changes, each only if its path still holds `before`. */
export type Commit = (session: Session, drafts: FileDraft[], options?: CommitOptions) => Promise<void>;

/** Gives the same workspace, for one pass over many files in which no folder becomes a link. */
export function withFoldersResolvedOnce(workspace: Workspace): Workspace {
  return { ...workspace, files: { ...workspace.files, realPath: memoizeByKey(workspace.files.realPath) } };
}

/**
 * Reads what stands at exactly this path, and not what a link above it leads to. Returns null if nothing is there, and
 * undefined for what bmo cannot hold.
 */
export async function readNode(
  { files }: Workspace,
  path: string,
  limit: number = MAX_FILE_BYTES,
): Promise<FileNode | null | undefined> {
  const found = await files.inspect(path, true);
  if (!found || (await files.realPath(dirname(path))) !== dirname(path)) return null;
  const { kind, mode, attributes, size, target = "" } = found;
  if (kind === "link") return { kind, target };
  if (kind === "folder") return { kind, mode, attributes };
  return kind === "file" && size <= limit ? { kind, mode, attributes, bytes: await files.read(path) } : undefined;
}

export function toFileState(node: FileNode | null): FileState {
  return node?.kind === "file"
    ? { kind: "file", hash: sha256(node.bytes), mode: node.mode, attributes: node.attributes }
    : node;
}

/** Reads the state at a path. What bmo cannot hold counts as nothing. */
export async function readPathState(workspace: Workspace, path: string, limit?: number): Promise<FileState> {
  return toFileState((await readNode(workspace, path, limit)) ?? null);
}

/** Stores a file's content in the session, and returns the node's state. */
export function storeNode(session: Session, node: FileNode | null, lifetime: BlobLifetime): FileState {
  return node?.kind === "file"
    ? { kind: "file", hash: session.putBlob(node.bytes, lifetime), mode: node.mode, attributes: node.attributes }
    : node;
}

/** A lost snapshot is an error, and never a sign that there was no file. */
export function loadNode(session: Session, state: FileState, name: string): FileNode | null {
  if (state?.kind !== "file") return state;
  const bytes = session.getBlob(state.hash);
  if (bytes) return { kind: "file", bytes, mode: state.mode, attributes: state.attributes };
  throw explainMissingSnapshot(name);
}

/** Throws unless both sides of every change are stored. */
export function requireSnapshots({ show }: Workspace, session: Session, changes: FileChange[]): void {
  const isHeld = (state: FileState): boolean => state?.kind !== "file" || session.hasBlob(state.hash);
  const lacking = changes.find(({ before, after }) => !isHeld(before) || !isHeld(after));
  if (lacking) throw explainMissingSnapshot(show(lacking.path));
}

function explainMissingSnapshot(name: string): Problem {
  return new Problem(
    `The snapshot of ${name} has expired or is missing, so nothing was changed. Try git, or a backup.`,
  );
}

/** Loads the content of both sides of a recorded change. `name` is the path as an error should show it. */
export function loadFileDraft(session: Session, { path, before, after }: FileChange, name: string = path): FileDraft {
  return { path, before: loadNode(session, before, name), after: loadNode(session, after, name) };
}

export function classifyFileChange(change: Omit<FileChange, "path">): "created" | "deleted" | "changed" {
  if (!change.before) return "created";
  return change.after ? "changed" : "deleted";
}

/** Gives a unified diff with its header. What is not text is only named. */
export function diffNodes(name: string, before: FileNode | null, after: FileNode | null, encoding?: string): string {
  const toText = (node: FileNode | null): string | undefined => {
    if (node?.kind === "link") return `a link to ${node.target}\n`;
    if (node?.kind !== "file") return "";
    return node.bytes.length > MAX_FILE_BYTES ? undefined : decodeForDisplay(node.bytes, encoding);
  };
  const [old, fresh] = [toText(before), toText(after)];
  const [oldMode, newMode] = [before, after].map((node) =>
    node && "mode" in node ? node.mode?.toString(8) : undefined,
  );
  const mode = oldMode && newMode && oldMode !== newMode ? `mode ${oldMode} became ${newMode}\n` : "";
  const body = old === undefined || fresh === undefined ? "binary content\n" : formatHunks(old, fresh);
  return `--- ${before ? name : "/dev/null"}\n+++ ${after ? name : "/dev/null"}\n${mode}${body}`;
}

export function diffFileChange(workspace: Workspace, session: Session, change: FileChange): string {
  const name = workspace.show(change.path);
  const { before, after } = loadFileDraft(session, change, name);
  return diffNodes(name, before, after, workspace.encodings.of(change.path));
}
