import * as fs from "node:fs";
import { getErrorCode } from "../core/errors.ts";
import type { Attributes } from "../core/file-state.ts";
import { sha256 } from "../core/hash.ts";
import { carryAttributes, putAttributes, readAttributes } from "./attributes.ts";
import type { EntryKind, Files, Inspection, Node, Replacement, Status } from "./files.ts";
import { realPath } from "./real-path.ts";

/** What a folder, a mount or an owner answers when a file can be written but not swapped. */
const SWAP_REFUSED = ["EACCES", "EPERM", "EBUSY", "EXDEV", "EROFS", "EINVAL"];

/** This machine's own disk. ripgrep is unpacked into `cacheFolder` on the first search. */
export function diskFiles(cacheFolder: string): Files {
  return {
    realPath: async (path) => realPath(path),
    status: async (path) => status(path),
    inspect: async (path, withAttributes) => inspect(path, withAttributes),
    read: async (path) => fs.readFileSync(path),
    list: async (path) =>
      fs.readdirSync(path, { withFileTypes: true }).map((entry) => ({ name: entry.name, kind: kindOf(entry) })),
    search: async (query, signal) => (await import("./ripgrep.ts")).ripgrep(query, cacheFolder, signal),
    replace: async (replacement) => replace(replacement),
    overwrite: async (...order) => overwrite(...order),
    create: async (path, node) => create(path, node),
    remove: async (path) => (inspect(path)?.kind === "folder" ? fs.rmdirSync(path) : fs.rmSync(path, { force: true })),
  };
}

function kindOf(entry: fs.Dirent | fs.Stats): EntryKind {
  if (entry.isFile()) return "file";
  if (entry.isDirectory()) return "folder";
  return entry.isSymbolicLink() ? "link" : "other";
}

function status(path: string): Status | undefined {
  const stats = fs.statSync(path, { throwIfNoEntry: false });
  return stats && { kind: kindOf(stats), size: stats.size };
}

function inspect(path: string, withAttributes?: boolean): Inspection | undefined {
  try {
    const stats = fs.lstatSync(path, { throwIfNoEntry: false });
    if (!stats) return undefined;
    const target = stats.isSymbolicLink() ? fs.readlinkSync(path) : undefined;
    const attributes = withAttributes ? readAttributes(path) : undefined;
    return { kind: kindOf(stats), size: stats.size, mode: stats.mode & 0o7777, target, attributes };
  } catch (error) {
    if (["ENOTDIR", "ELOOP"].includes(getErrorCode(error) ?? "")) return undefined;
    throw error;
  }
}

function create(path: string, node: Exclude<Node, { kind: "file" }>): void {
  if (node.kind === "link") fs.symlinkSync(node.target, path);
  else fs.mkdirSync(path, { recursive: true });
  if (node.kind === "folder" && node.mode !== undefined)
    fs.chmodSync(path, putAttributes(path, node.attributes, node.mode));
}

function replace(replacement: Replacement): "replaced" | "changed" | "pinned" {
  const { path, bytes, mode, attributes, expected, draft, isRestored, movedFrom } = replacement;
  if (isRestored && expected === null) return restoreNew(replacement);
  const original = fs.statSync(path, { throwIfNoEntry: false });
  const unchanged = (): boolean => (fs.existsSync(path) ? sha256(fs.readFileSync(path)) : null) === expected;
  const pinned = (): "pinned" | "changed" => (unchanged() ? "pinned" : "changed");

  // A rename would get around a file's own read-only mode, which only an order that sets the mode may do.
  if (original && mode === undefined) fs.accessSync(path, fs.constants.W_OK);
  if (original && original.nlink > 1) return pinned();

  try {
    const like = original ? path : movedFrom;
    const traits = { owner: original, like, mode: mode ?? original?.mode, attributes, isRestored };
    const isAlike = writeDraft(draft, bytes, traits);
    if (original && !isAlike) return pinned();
    if (!unchanged()) return "changed";
    fs.renameSync(draft, path);
    return "replaced";
  } catch (error) {
    if (original && SWAP_REFUSED.includes(getErrorCode(error) ?? "")) return pinned();
    throw error;
  } finally {
    if (fs.existsSync(draft)) fs.unlinkSync(draft);
  }
}

function restoreNew({ path, bytes, mode, attributes }: Replacement): "replaced" | "changed" {
  try {
    writeDraft(path, bytes, { mode, attributes, isRestored: true });
    return "replaced";
  } catch (error) {
    if (getErrorCode(error) === "EEXIST") return "changed";
    throw error;
  }
}

interface Traits {
  owner?: fs.Stats;
  /** The file to take the ACL and extended attributes from. */
  like?: string;
  mode?: number;
  /** These take the place of those that it has from `like` or from its folder. */
  attributes?: Attributes;
  isRestored?: boolean;
}

/** Returns false if the draft could not be given the ACL and extended attributes. */
function writeDraft(draft: string, bytes: Uint8Array, { owner, like, mode, attributes, isRestored }: Traits): boolean {
  const descriptor = fs.openSync(draft, "wx", mode === undefined ? 0o666 : 0o600);
  try {
    fs.writeFileSync(descriptor, bytes);
    // In this order, because a change of owner clears the setuid bit.
    if (owner) fs.fchownSync(descriptor, owner.uid, owner.gid);
    const isAlike = !like || carryAttributes(like, draft);
    if (mode !== undefined) fs.fchmodSync(descriptor, putAttributes(draft, attributes, mode & 0o7777));
    if (!isRestored) fs.fsyncSync(descriptor);
    return isAlike;
  } finally {
    fs.closeSync(descriptor);
  }
}

function overwrite(path: string, bytes: Uint8Array, mode?: number, attributes?: Attributes): void {
  const descriptor = fs.openSync(path, "r+");
  try {
    fs.writeFileSync(descriptor, bytes);
    fs.ftruncateSync(descriptor, bytes.length);
    const due = mode === undefined ? undefined : putAttributes(path, attributes, mode);
    if (due !== undefined && due !== (fs.fstatSync(descriptor).mode & 0o7777)) fs.fchmodSync(descriptor, due);
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}
