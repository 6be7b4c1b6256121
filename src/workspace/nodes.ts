import { dirname } from "node:path";
import { Problem } from "../core/errors.ts";
import type { BlobLifetime, Session } from "../core/events.ts";
import type { FileChange, FileState } from "../core/file-state.ts";
import { sha256 } from "../core/hash.ts";
import { memoizeByKey } from "../core/memo.ts";
import { diffOf } from "./diff.ts";
import type { Node } from "./files.ts";
import { MAX_FILE_BYTES } from "./read.ts";
import { shownText } from "./text.ts";
import type { Workspace } from "./workspace.ts";

/** A change that has yet to be made, with its content at hand. */
export interface Draft {
  path: string;
  before: Node | null;
  after: Node | null;
  /** The file that this new one is moved from, whose ACL and extended attributes it takes. */
  movedFrom?: string;
}

export const MOST_IN_A_COMMIT = 1000;

/** The largest file that undo can hold. */
export const MAX_SNAPSHOT_BYTES: number = 256 * 1024 * 1024;

export interface CommitOptions {
  diff?: string;
  /** It is an undo or a redo. */
  reverts?: boolean;
  /** The contents come from snapshots, so they outlast a power cut without each being flushed to the disk. */
  restores?: boolean;
}

/** Makes the changes, each only if its path still holds `before`. */
export type Commit = (session: Session, drafts: Draft[], about?: CommitOptions) => Promise<void>;

/** The same workspace, for one pass over many files in which no folder becomes a link. */
export function withFoldersResolvedOnce(workspace: Workspace): Workspace {
  return { ...workspace, files: { ...workspace.files, realPath: memoizeByKey(workspace.files.realPath) } };
}

/** What stands at exactly this path: not what a link above it leads to. Undefined for what bmo cannot hold. */
export async function observe(
  { files }: Workspace,
  path: string,
  limit: number = MAX_FILE_BYTES,
): Promise<Node | null | undefined> {
  const found = await files.inspect(path, true);
  if (!found || (await files.realPath(dirname(path))) !== dirname(path)) return null;
  const { kind, mode, attributes, size, target = "" } = found;
  if (kind === "link") return { kind, target };
  if (kind === "folder") return { kind, mode, attributes };
  return kind === "file" && size <= limit ? { kind, mode, attributes, bytes: await files.read(path) } : undefined;
}

export function stateOf(node: Node | null): FileState {
  return node?.kind === "file"
    ? { kind: "file", hash: sha256(node.bytes), mode: node.mode, attributes: node.attributes }
    : node;
}

/** Its state, with a file's content stored in the session. */
export function keep(session: Session, node: Node | null, keeping: BlobLifetime): FileState {
  return node?.kind === "file"
    ? { kind: "file", hash: session.putBlob(node.bytes, keeping), mode: node.mode, attributes: node.attributes }
    : node;
}

/** A lost snapshot is an error, and never a sign that there was no file. */
export function recall(session: Session, state: FileState, name: string): Node | null {
  if (state?.kind !== "file") return state;
  const bytes = session.getBlob(state.hash);
  if (bytes) return { kind: "file", bytes, mode: state.mode, attributes: state.attributes };
  throw missingSnapshot(name);
}

/** Throws unless both sides of every change are stored. */
export function requireSnapshots({ show }: Workspace, session: Session, changes: FileChange[]): void {
  const isHeld = (state: FileState): boolean => state?.kind !== "file" || session.hasBlob(state.hash);
  const lacking = changes.find(({ before, after }) => !isHeld(before) || !isHeld(after));
  if (lacking) throw missingSnapshot(show(lacking.path));
}

function missingSnapshot(name: string): Problem {
  return new Problem(
    `The snapshot of ${name} has expired or is missing, so nothing was changed. Try git, or a backup.`,
  );
}

/** A recorded change with the content of both its sides. `name` is the path as an error should show it. */
export function recallDraft(session: Session, { path, before, after }: FileChange, name: string = path): Draft {
  return { path, before: recall(session, before, name), after: recall(session, after, name) };
}

export function verbFor({ before, after }: Pick<FileChange, "before" | "after">): "created" | "deleted" | "changed" {
  if (!before) return "created";
  return after ? "changed" : "deleted";
}

/** A unified diff with its header. What is not text is only named. */
export function diffNodes(name: string, before: Node | null, after: Node | null, encoding?: string): string {
  const textOf = (node: Node | null): string | undefined => {
    if (node?.kind === "link") return `a link to ${node.target}\n`;
    if (node?.kind !== "file") return "";
    return node.bytes.length > MAX_FILE_BYTES ? undefined : shownText(node.bytes, encoding);
  };
  const [old, fresh] = [textOf(before), textOf(after)];
  const [oldMode, newMode] = [before, after].map((node) =>
    node && "mode" in node ? node.mode?.toString(8) : undefined,
  );
  const mode = oldMode && newMode && oldMode !== newMode ? `mode ${oldMode} became ${newMode}\n` : "";
  const body = old === undefined || fresh === undefined ? "binary content\n" : diffOf(old, fresh);
  return `--- ${before ? name : "/dev/null"}\n+++ ${after ? name : "/dev/null"}\n${mode}${body}`;
}

export function diffOfChange(workspace: Workspace, session: Session, change: FileChange): string {
  const name = workspace.show(change.path);
  const { before, after } = recallDraft(session, change, name);
  return diffNodes(name, before, after, workspace.encodings.of(change.path));
}
