import { accessSync, lstatSync, readdirSync, realpathSync, type Stats, statSync } from "node:fs";
import { isAbsolute } from "node:path";
import { codeOf, messageOf } from "../../core/errors.ts";
import { isAscii, toBuffer, toBytes } from "../text/bytes.ts";

const REASONS: Record<string, string> = {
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

/** A system error in the words that every Unix tool uses. Anything else is thrown on. */
export function reasonOf(error: unknown): string {
  const code = codeOf(error);
  if (code === undefined) throw error;
  return REASONS[code] ?? toBytes(messageOf(error));
}

export function nativePath(path: string): string | Buffer {
  return isAscii(path) ? path : toBuffer(path);
}

/** Not normalised: `link/..` leads wherever the kernel takes it. */
export function absolutePath(cwd: string, path: string): string {
  if (path === "" || isAbsolute(path)) return path;
  return cwd.endsWith("/") ? cwd + path : `${cwd}/${path}`;
}

/** The descriptor that a path such as `/dev/stderr` stands for. */
export function descriptorNamed(path: string): number | undefined {
  const standard = ["/dev/stdin", "/dev/stdout", "/dev/stderr"].indexOf(path);
  if (standard >= 0) return standard;
  const number = /^\/(?:dev|proc\/self)\/fd\/(\d+)$/.exec(path)?.[1];
  return number === undefined ? undefined : Number(number);
}

function unlessFailing<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

export function statOf(path: string): Stats | undefined {
  return unlessFailing(() => statSync(nativePath(path), { throwIfNoEntry: false }));
}

export function linkStatOf(path: string): Stats | undefined {
  return unlessFailing(() => lstatSync(nativePath(path), { throwIfNoEntry: false }));
}

export function canAccess(path: string, mode: number): boolean {
  return unlessFailing(() => [accessSync(nativePath(path), mode)]) !== undefined;
}

export function namesIn(folder: string): string[] {
  return unlessFailing(() => readdirSync(nativePath(folder), "latin1")) ?? [];
}

export function realPathOf(path: string): string {
  return realpathSync.native(nativePath(path), "latin1");
}

export function isSameFile(left: Stats | undefined, right: Stats | undefined): boolean {
  return left !== undefined && right !== undefined && left.dev === right.dev && left.ino === right.ino;
}
