// These functions look at the file system for the interpreter, whose paths are strings of bytes.
import {
  accessSync,
  closeSync,
  constants,
  lstatSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readSync,
  realpathSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { isAbsolute, join } from "node:path";
import { getErrorCode, getErrorMessage, tryOrUndefined } from "../../core/errors.ts";
import { isAscii, toBuffer, toBytes } from "../text/bytes.ts";

/** This is the code of a failure that the system would report as if the program were missing. */
export const NO_WORKING_FOLDER = "ENOCWD";

const ERRNO_MESSAGES: Record<string, string> = {
  [NO_WORKING_FOLDER]: "The working folder no longer exists",
  E2BIG: "Argument list too long",
  EACCES: "Permission denied",
  EAGAIN: "Resource temporarily unavailable",
  EBADF: "Bad file descriptor",
  EEXIST: "File exists",
  EILSEQ: "An argument is not UTF-8, which this system cannot pass to a program",
  EINVAL: "Invalid argument",
  EISDIR: "Is a directory",
  ELOOP: "Too many levels of symbolic links",
  EMFILE: "Too many open files",
  ENAMETOOLONG: "File name too long",
  ENOENT: "No such file or directory",
  ENOSPC: "No space left on device",
  ENOTDIR: "Not a directory",
  ENXIO: "No such device or address",
  EPERM: "Operation not permitted",
  EPIPE: "Broken pipe",
  EROFS: "Read-only file system",
  ESRCH: "No such process",
  ETXTBSY: "Text file busy",
};

/** Describes a system error in the words that every Unix tool uses. Any other error is thrown on. */
export function describeSystemError(error: unknown): string {
  const code = getErrorCode(error);
  if (code === undefined) throw error;
  return ERRNO_MESSAGES[code] ?? toBytes(getErrorMessage(error));
}

export function toNativePath(path: string): string | Buffer {
  return isAscii(path) ? path : toBuffer(path);
}

/** Makes a path absolute without normalising it, so `link/..` leads wherever the kernel takes it. */
export function toAbsolutePath(cwd: string, path: string): string {
  if (path === "" || isAbsolute(path)) return path;
  return cwd.endsWith("/") ? cwd + path : `${cwd}/${path}`;
}

/** Returns the descriptor that a path such as `/dev/stderr` stands for. */
export function parseDescriptorPath(path: string): number | undefined {
  const standard = ["/dev/stdin", "/dev/stdout", "/dev/stderr"].indexOf(path);
  if (standard >= 0) return standard;
  const number = /^\/(?:dev|proc\/self)\/fd\/(\d+)$/.exec(path)?.[1];
  return number === undefined ? undefined : Number(number);
}

export function tryStat(path: string): Stats | undefined {
  return tryOrUndefined(() => statSync(toNativePath(path), { throwIfNoEntry: false }));
}

export function tryLstat(path: string): Stats | undefined {
  return tryOrUndefined(() => lstatSync(toNativePath(path), { throwIfNoEntry: false }));
}

export function canAccess(path: string, mode: number): boolean {
  return tryOrUndefined(() => [accessSync(toNativePath(path), mode)]) !== undefined;
}

export function tryReadDir(folder: string): string[] {
  return tryOrUndefined(() => readdirSync(toNativePath(folder), "latin1")) ?? [];
}

export function resolveRealPath(path: string): string {
  return toForwardSlashes(realpathSync.native(toNativePath(path), "latin1"));
}

/** To a script, a backslash in `$PWD` would be an escape. Windows takes slashes too. */
export function toForwardSlashes(path: string): string {
  return process.platform === "win32" ? path.replaceAll("\\", "/") : path;
}

export function isSameFile(left: Stats | undefined, right: Stats | undefined): boolean {
  return left !== undefined && right !== undefined && left.dev === right.dev && left.ino === right.ino;
}

/** Says whether an executable file is one that the system cannot start by itself: text without a `#!` line. */
export function isPlainScript(path: string): boolean {
  if (process.platform === "win32") return !/\.(exe|com|cmd|bat)$/i.test(path);
  accessSync(toNativePath(path), constants.X_OK);
  const start = Buffer.alloc(80);
  const fd = openSync(toNativePath(path), "r");
  try {
    const head = start.toString("latin1", 0, readSync(fd, start));
    return !head.startsWith("#!") && !head.includes("\0");
  } finally {
    closeSync(fd);
  }
}

/** Creates an empty file in a new private folder. `remove` deletes both. */
export function createTemporaryFile(): { path: string; remove(): void } {
  const folder = mkdtempSync(join(tmpdir(), "bmo-shell-"));
  const path = join(folder, "data");
  writeFileSync(path, "");
  return { path, remove: () => rmSync(folder, { recursive: true, force: true }) };
}
