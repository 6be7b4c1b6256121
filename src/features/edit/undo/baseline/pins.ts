import { closeSync, fstatSync, openSync } from "node:fs";
import { attempt, isRemote, READ_ONLY, readAt, textOf } from "./disk.ts";

/** Where the limit on open files cannot be read, this many are safe. */
const MODEST_LIMIT = 4000;

/** Every tree in this process draws on the one limit, and half of it is left for everything else. */
let available: number | undefined;

function limitOnOpenFiles(): number {
  return Number(/^Max open files +(\d+)/m.exec(textOf("/proc/self/limits"))?.[1] ?? MODEST_LIMIT);
}

/** Files that are held open, which keeps their content at no cost in disk or time if a command deletes them. */
export class Pins {
  readonly #descriptors = new Map<string, number>();
  readonly #isPossible: boolean;

  constructor(root: string) {
    this.#isPossible = process.platform !== "win32" && !isRemote(root);
  }

  /** Returns the descriptor of the file as it was when first pinned, or undefined if it cannot be held. */
  pin(path: string): number | undefined {
    available ??= limitOnOpenFiles() / 2;
    if (this.#descriptors.has(path) || !this.#isPossible || available < 1) return this.#descriptors.get(path);
    const descriptor = attempt(() => openSync(path, READ_ONLY));
    if (descriptor === undefined) return undefined;
    this.#descriptors.set(path, descriptor);
    available--;
    return descriptor;
  }

  has(path: string): boolean {
    return this.#descriptors.has(path);
  }

  /** The pinned file's content, unless it has been written to since it had this size and time. */
  read(path: string, { size, mtime }: { size: number; mtime: number }): Buffer | undefined {
    const descriptor = this.#descriptors.get(path);
    if (descriptor === undefined) return undefined;
    const stats = fstatSync(descriptor);
    return stats.size === size && stats.mtimeMs === mtime ? readAt(descriptor, 0, size) : undefined;
  }

  release(path: string): void {
    const descriptor = this.#descriptors.get(path);
    if (descriptor === undefined) return;
    closeSync(descriptor);
    this.#descriptors.delete(path);
    available = (available ?? 0) + 1;
  }

  close(): void {
    for (const path of this.#descriptors.keys()) this.release(path);
  }
}
