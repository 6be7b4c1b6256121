// Implements `Files` on this machine's own disk. Bun has no calls for extended attributes and ACLs, so those go through
// the C library.
import * as fs from "node:fs";
import { getErrorCode } from "../core/errors.ts";
import { ACCESS_ACL, type Attributes } from "../core/file-state.ts";
import { sha256 } from "../core/hash.ts";
import type { EntryKind, FileNode, FileStatus, Files, Inspection, Replacement } from "./files.ts";
import { realPath } from "./paths.ts";

/** A folder, a mount or an owner gives these errors when a file can be written but not swapped. */
const SWAP_REFUSED = ["EACCES", "EPERM", "EBUSY", "EXDEV", "EROFS", "EINVAL"];

/** Linux allows no more for one value, or for the list of names. */
const MAX_ATTRIBUTE_BYTES = 64 * 1024;
/** These attributes vouch for the old content, and the kernel drops or renews them when a file is written. */
const CONTENT_ATTRIBUTES = ["security.capability", "security.ima", "security.evm"];
/** These attributes are the owner's to set. The rest, such as a security label, are the system's. */
const OWNER_ATTRIBUTE = /^(user\.|system\.posix_acl_)/;
const [COPYFILE_ACL, COPYFILE_XATTR] = [1, 4];

interface Metadata {
  owner?: fs.Stats;
  /** The ACL and extended attributes are taken from this file. */
  like?: string;
  mode?: number;
  /** These replace the attributes that the new file has from `like` or from its folder. */
  attributes?: Attributes;
  isRestored?: boolean;
}

let linuxCalls: ReturnType<typeof openLinuxCalls> | undefined;

/** ripgrep is unpacked into `cacheFolder` on the first search. */
export function createDiskFiles(cacheFolder: string): Files {
  return {
    realPath: async (path) => realPath(path),
    status: async (path) => readStatus(path),
    inspect: async (path, withAttributes) => inspect(path, withAttributes),
    read: async (path) => fs.readFileSync(path),
    list: async (path) =>
      fs.readdirSync(path, { withFileTypes: true }).map((entry) => ({ name: entry.name, kind: toEntryKind(entry) })),
    search: async (query, signal) => (await import("./ripgrep.ts")).runRipgrep(query, cacheFolder, signal),
    replace: async (replacement) => replace(replacement),
    overwrite: async (...args) => overwrite(...args),
    create: async (path, node) => create(path, node),
    remove: async (path) => (inspect(path)?.kind === "folder" ? fs.rmdirSync(path) : fs.rmSync(path, { force: true })),
  };
}

function toEntryKind(entry: fs.Dirent | fs.Stats): EntryKind {
  if (entry.isFile()) return "file";
  if (entry.isDirectory()) return "folder";
  return entry.isSymbolicLink() ? "link" : "other";
}

function readStatus(path: string): FileStatus | undefined {
  const stats = fs.statSync(path, { throwIfNoEntry: false });
  return stats && { kind: toEntryKind(stats), size: stats.size };
}

function inspect(path: string, withAttributes?: boolean): Inspection | undefined {
  try {
    const stats = fs.lstatSync(path, { throwIfNoEntry: false });
    if (!stats) return undefined;
    const target = stats.isSymbolicLink() ? fs.readlinkSync(path) : undefined;
    const attributes = withAttributes ? readAttributes(path) : undefined;
    return { kind: toEntryKind(stats), size: stats.size, mode: stats.mode & 0o7777, target, attributes };
  } catch (error) {
    if (["ENOTDIR", "ELOOP"].includes(getErrorCode(error) ?? "")) return undefined;
    throw error;
  }
}

function create(path: string, node: Exclude<FileNode, { kind: "file" }>): void {
  if (node.kind === "link") fs.symlinkSync(node.target, path);
  else fs.mkdirSync(path, { recursive: true });
  if (node.kind === "folder" && node.mode !== undefined)
    fs.chmodSync(path, writeAttributes(path, node.attributes, node.mode));
}

function replace(replacement: Replacement): "replaced" | "changed" | "pinned" {
  const { path, bytes, mode, attributes, expected, draft, isRestored, movedFrom } = replacement;
  if (isRestored && expected === null) return restoreNew(replacement);
  const original = fs.statSync(path, { throwIfNoEntry: false });
  const unchanged = (): boolean => (fs.existsSync(path) ? sha256(fs.readFileSync(path)) : null) === expected;
  const pinned = (): "pinned" | "changed" => (unchanged() ? "pinned" : "changed");

  // A rename would get around a file's own read-only mode, which only a replacement that sets the mode may do.
  if (original && mode === undefined) fs.accessSync(path, fs.constants.W_OK);
  if (original && original.nlink > 1) return pinned();

  try {
    const like = original ? path : movedFrom;
    const traits = { owner: original, like, mode: mode ?? original?.mode, attributes, isRestored };
    const isAlike = writeNewFile(draft, bytes, traits);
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
    writeNewFile(path, bytes, { mode, attributes, isRestored: true });
    return "replaced";
  } catch (error) {
    if (getErrorCode(error) === "EEXIST") return "changed";
    throw error;
  }
}

/** Returns false if the file could not be given the ACL and extended attributes. */
function writeNewFile(path: string, bytes: Uint8Array, metadata: Metadata): boolean {
  const { owner, like, mode, attributes, isRestored } = metadata;
  const descriptor = fs.openSync(path, "wx", mode === undefined ? 0o666 : 0o600);
  try {
    fs.writeFileSync(descriptor, bytes);
    // The owner is set before the mode, because a change of owner clears the setuid bit.
    if (owner) fs.fchownSync(descriptor, owner.uid, owner.gid);
    const isAlike = !like || copyAttributes(like, path);
    if (mode !== undefined) fs.fchmodSync(descriptor, writeAttributes(path, attributes, mode & 0o7777));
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
    const due = mode === undefined ? undefined : writeAttributes(path, attributes, mode);
    if (due !== undefined && due !== (fs.fstatSync(descriptor).mode & 0o7777)) fs.fchmodSync(descriptor, due);
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** Returns undefined if the file has no attributes. It does not follow a link. */
export function readAttributes(path: string): Attributes | undefined {
  if (process.platform !== "linux") return undefined;
  const file = toCString(path);
  const { list, get } = getLinuxCalls();
  const entries = list(file).flatMap((name) => {
    const value = OWNER_ATTRIBUTE.test(name) ? get(file, name) : undefined;
    return value === undefined ? [] : [[name, value]];
  });
  return entries.length > 0 ? Object.fromEntries(entries.sort()) : undefined;
}

/**
 * Gives a file or folder these attributes and no others, and returns the mode that the caller must then set. That is
 * `mode`, unless an ACL could not be put right: then nobody but the owner gets any access.
 */
function writeAttributes(path: string, wanted: Attributes | undefined, mode: number): number {
  if (!wanted || process.platform !== "linux") return mode;
  const present = readAttributes(path) ?? {};
  if (Bun.deepEquals(present, wanted)) return mode;
  const [{ chmod, set }, file] = [getLinuxCalls(), toCString(path)];
  // A `user.*` attribute can be set only while the file can be written, so the ACL, which may forbid that, comes last.
  chmod(file, (mode & 0o7100) | 0o600);
  const names = Object.keys({ ...present, ...wanted }).sort(
    (a, b) => Number(a === ACCESS_ACL) - Number(b === ACCESS_ACL),
  );
  const failed = names.filter((name) => !set(file, name, wanted[name]));
  return failed.every((name) => name.startsWith("user.")) ? mode : mode & ~0o077;
}

/** Gives `to` all the attributes and the ACL of `from`. Returns false if it cannot, as on Windows. */
function copyAttributes(from: string, to: string): boolean {
  const [source, target] = [toCString(from), toCString(to)];
  if (process.platform === "darwin") return copyOnMacOs(source, target);
  if (process.platform !== "linux") return false;
  const { list, get, set } = getLinuxCalls();
  const names = list(source);
  function copy(name: string): boolean {
    const value = get(source, name);
    // A security label that is right already may be one that this user cannot set.
    return value !== undefined && (get(target, name) === value || set(target, name, value));
  }
  // A new file takes on the default ACL of its folder.
  const inherited = list(target).filter((name) => !names.includes(name));
  return inherited.every((name) => set(target, name, undefined)) && names.every(copy);
}

function toCString(text: string, encoding: BufferEncoding = "utf8"): Buffer {
  return Buffer.from(`${text}\0`, encoding);
}

/** The module is loaded on first need, which keeps it off the way to the first request. */
function loadFfi(): typeof import("bun:ffi") {
  return require("bun:ffi");
}

function getLinuxCalls(): ReturnType<typeof openLinuxCalls> {
  linuxCalls ??= openLinuxCalls();
  return linuxCalls;
}

/** An ACL is one of the attributes here. Values are in hex, and to set none removes the attribute. */
function openLinuxCalls() {
  const libc = loadFfi().dlopen("libc.so.6", {
    llistxattr: { args: ["ptr", "ptr", "u64"], returns: "i32" },
    lgetxattr: { args: ["ptr", "ptr", "ptr", "u64"], returns: "i32" },
    lsetxattr: { args: ["ptr", "ptr", "ptr", "u64", "i32"], returns: "i32" },
    lremovexattr: { args: ["ptr", "ptr"], returns: "i32" },
    chmod: { args: ["ptr", "u32"], returns: "i32" },
  }).symbols;
  const buffer = Buffer.alloc(MAX_ATTRIBUTE_BYTES);
  return {
    chmod: libc.chmod,
    list(path: Buffer): string[] {
      // The kernel sets aside as much room as it is offered, so the usual answer of none is quicker without any.
      if (libc.llistxattr(path, null, 0) <= 0) return [];
      const size = Math.max(0, libc.llistxattr(path, buffer, buffer.length));
      const names = buffer.toString("latin1", 0, size).split("\0");
      return names.filter((name) => name && !CONTENT_ATTRIBUTES.includes(name));
    },
    get(path: Buffer, name: string): string | undefined {
      const size = libc.lgetxattr(path, toCString(name, "latin1"), buffer, MAX_ATTRIBUTE_BYTES);
      return size < 0 ? undefined : buffer.toString("hex", 0, size);
    },
    set(path: Buffer, name: string, value: string | undefined): boolean {
      const key = toCString(name, "latin1");
      if (value === undefined) return libc.lremovexattr(path, key) === 0;
      return libc.lsetxattr(path, key, buffer, buffer.write(value, "hex"), 0) === 0;
    },
  };
}

function copyOnMacOs(from: Buffer, to: Buffer): boolean {
  const library = loadFfi().dlopen("/usr/lib/libSystem.B.dylib", {
    copyfile: { args: ["ptr", "ptr", "ptr", "u32"], returns: "i32" },
  });
  const isCopied = library.symbols.copyfile(from, to, null, COPYFILE_ACL | COPYFILE_XATTR) === 0;
  library.close();
  return isCopied;
}
