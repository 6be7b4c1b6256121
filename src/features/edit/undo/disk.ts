// Reads a tree that other programs are changing. What has just gone, or is closed to bmo, counts as absent.
import {
  closeSync,
  constants,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  type Stats,
  statfsSync,
} from "node:fs";
import { basename } from "node:path";
import { tryOrUndefined } from "../../../core/errors.ts";
import { isNetworkFileSystem } from "../../../store/database.ts";

/** These are Linux's numbers for FUSE (sshfs, a virtual machine's shares) and for VirtualBox's shares. */
const SHARED_FILE_SYSTEMS = [0x65735546, 0x786f4256];
const IF_PRESENT = { throwIfNoEntry: false } as const;

/** These flags keep a file that has just become a pipe from blocking, and a link from leading elsewhere. */
export const READ_ONLY: number = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW;

export function readStats(path: string | Buffer): Stats | undefined {
  try {
    return lstatSync(path, IF_PRESENT);
  } catch {
    return undefined;
  }
}

export function listNamesIn(folder: string): string[] {
  return tryOrUndefined(() => readdirSync(folder)) ?? [];
}

export function tryReadFile(path: string): Buffer | undefined {
  return withOpen(path, (descriptor) => readFileSync(descriptor));
}

export function readFirstBytes(path: string, length: number): Buffer {
  return withOpen(path, (descriptor) => readAt(descriptor, 0, length)) ?? Buffer.alloc(0);
}

/** Gives fewer bytes than asked for at the end of the file. */
export function readAt(descriptor: number, position: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  return bytes.subarray(0, readSync(descriptor, bytes, 0, length, position));
}

function withOpen(path: string, read: (descriptor: number) => Buffer): Buffer | undefined {
  const descriptor = tryOrUndefined(() => openSync(path, READ_ONLY));
  if (descriptor === undefined) return undefined;
  const bytes = tryOrUndefined(() => read(descriptor));
  closeSync(descriptor);
  return bytes;
}

export function readTextOrEmpty(path: string): string {
  return (readStats(path)?.isFile() && tryReadFile(path)?.toString()) || "";
}

/** Builds a key that stays the same across a rename. Inode numbers are used again, so the number alone would not do. */
export function toInodeIdentity(path: string, stats: Stats): string {
  if (stats.isDirectory()) return `${stats.ino}:${stats.birthtimeMs || basename(path)}`;
  return toFileIdentity({ inode: stats.ino, size: stats.size, mtime: stats.mtimeMs });
}

export function toFileIdentity({ inode, size, mtime }: { inode: number; size: number; mtime: number }): string {
  return `${inode}:${size}:${mtime}`;
}

/** Says whether another machine can change a path unseen. There, too, an open file blocks its folder's removal. */
export function isRemote(path: string): boolean {
  const type = tryOrUndefined(() => statfsSync(path).type) ?? 0;
  return isNetworkFileSystem(type) || SHARED_FILE_SYSTEMS.includes(type);
}

/** Says whether a second change could still fall in the same tick of the clock, and leave the times as they are. */
export function isTooFresh(ctime: number): boolean {
  return Date.now() - ctime < (ctime % 1000 === 0 ? 2000 : 20);
}
