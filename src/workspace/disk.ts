import * as fs from "node:fs";
import { dirname } from "node:path";
import { codeOf } from "../core/errors.ts";
import { hashOf } from "../core/hash.ts";
import type { EntryKind, Files, Replacement, Status } from "./files.ts";
import { realPath } from "./real-path.ts";

/** What a folder, a mount or an owner answers when a file can be written but not swapped. */
const SWAP_REFUSED = ["EACCES", "EPERM", "EBUSY", "EXDEV", "EROFS", "EINVAL"];

/** This machine's own disk. ripgrep is unpacked into `cacheFolder` on the first search. */
export function diskFiles(cacheFolder: string): Files {
  return {
    realPath: async (path) => realPath(path),
    status: async (path) => status(path),
    read: async (path) => fs.readFileSync(path),
    list: async (path) =>
      fs.readdirSync(path, { withFileTypes: true }).map((entry) => ({ name: entry.name, kind: kindOf(entry) })),
    search: async (query, signal) => (await import("./ripgrep.ts")).ripgrep(query, cacheFolder, signal),
    replace: async (replacement) => replace(replacement),
    overwrite: async (path, bytes) => overwrite(path, bytes),
    async move(from, to) {
      fs.mkdirSync(dirname(to), { recursive: true });
      fs.renameSync(from, to);
    },
    remove: async (path) => fs.rmSync(path, { force: true }),
  };
}

function kindOf(entry: fs.Dirent | fs.Stats): EntryKind {
  if (entry.isFile()) return "file";
  if (entry.isDirectory()) return "folder";
  return entry.isSymbolicLink() ? "link" : "other";
}

function status(path: string): Status | undefined {
  const stats = fs.statSync(path, { throwIfNoEntry: false });
  return stats && { kind: kindOf(stats), size: stats.size, version: `${stats.ino}:${stats.size}:${stats.ctimeMs}` };
}

function replace({ path, bytes, expected, draft }: Replacement): "replaced" | "changed" | "pinned" {
  const original = fs.statSync(path, { throwIfNoEntry: false });
  const unchanged = (): boolean => (fs.existsSync(path) ? hashOf(fs.readFileSync(path)) : null) === expected;
  const pinned = (): "pinned" | "changed" => (unchanged() ? "pinned" : "changed");

  // A rename would get around a file's own read-only mode.
  if (original) fs.accessSync(path, fs.constants.W_OK);
  else fs.mkdirSync(dirname(path), { recursive: true });
  if (original && original.nlink > 1) return pinned();

  try {
    writeDraft(draft, bytes, original);
    if (!unchanged()) return "changed";
    fs.renameSync(draft, path);
    return "replaced";
  } catch (error) {
    if (original && SWAP_REFUSED.includes(codeOf(error) ?? "")) return pinned();
    throw error;
  } finally {
    if (fs.existsSync(draft)) fs.unlinkSync(draft);
  }
}

function writeDraft(draft: string, bytes: Uint8Array, original: fs.Stats | undefined): void {
  const descriptor = fs.openSync(draft, "wx", original ? 0o600 : 0o666);
  try {
    fs.writeFileSync(descriptor, bytes);
    if (original) {
      // In this order, because a change of owner clears the setuid bit.
      fs.fchownSync(descriptor, original.uid, original.gid);
      fs.fchmodSync(descriptor, original.mode & 0o7777);
    }
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

function overwrite(path: string, bytes: Uint8Array): void {
  const descriptor = fs.openSync(path, "r+");
  try {
    fs.writeFileSync(descriptor, bytes);
    fs.ftruncateSync(descriptor, bytes.length);
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}
