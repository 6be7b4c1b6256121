// Linux's inotify, called directly. The kernel queues an event before the call that caused it returns, so reading the
// queue dry gives every change up to that moment. `fs.watch` cannot say when it has caught up, nor that it overflowed.
import { dlopen } from "bun:ffi";
import { isUtf8 } from "node:buffer";
import { closeSync } from "node:fs";

const [MODIFY, ATTRIB, CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE, DELETE] = [2, 4, 8, 0x40, 0x80, 0x100, 0x200];
const [UNMOUNT, OVERFLOW, IGNORED] = [0x2000, 0x4000, 0x8000];
const [ONLY_FOLDERS, DONT_FOLLOW, EXCLUDE_UNLINKED] = [0x1000000, 0x2000000, 0x4000000];
const [NONBLOCK, CLOSE_ON_EXEC] = [0o4000, 0o2000000];
const RELINKED = MOVED_FROM | MOVED_TO | CREATE | DELETE;
/** What is written through a memory map raises no event until the file is closed. */
const WANTED = MODIFY | ATTRIB | CLOSE_WRITE | RELINKED | ONLY_FOLDERS | DONT_FOLLOW | EXCLUDE_UNLINKED;
const HEADER_SIZE = 16;
const LONGEST_EVENT = HEADER_SIZE + 1024;

const libc = dlopen("libc.so.6", {
  inotify_init1: { args: ["i32"], returns: "i32" },
  inotify_add_watch: { args: ["i32", "ptr", "u32"], returns: "i32" },
  read: { args: ["i32", "ptr", "u64"], returns: "i32" },
}).symbols;

export interface TreeActivity {
  /** This has, by folder, the names that something happened to. True means that the name came or went. */
  names: Map<string, Map<string, boolean>>;
  /** All that is known of these folders is that something happened in them, or below. */
  trees: Set<string>;
}

export class Inotify {
  readonly #root: string;
  readonly #descriptor = libc.inotify_init1(NONBLOCK | CLOSE_ON_EXEC);
  readonly #folders = new Map<number, string>();
  readonly #events = Buffer.alloc(64 * 1024);
  #activity: TreeActivity = { names: new Map(), trees: new Set() };

  constructor(root: string) {
    this.#root = root;
  }

  /** Returns false if the folder cannot be watched, as when the user's watches or instances are used up. */
  watch(folder: string): boolean {
    const watch = libc.inotify_add_watch(this.#descriptor, Buffer.from(`${folder}\0`), WANTED);
    if (watch >= 0) this.#folders.set(watch, folder);
    return watch >= 0;
  }

  /** Empties the kernel's queue, so that it does not overflow. */
  collect(): void {
    const events = this.#events;
    // A read that leaves room for another event has emptied the queue.
    for (let length = events.length; length > events.length - LONGEST_EVENT; ) {
      length = libc.read(this.#descriptor, events, events.length);
      for (let at = 0; at < length; at += HEADER_SIZE + events.readUInt32LE(at + 12)) {
        const padded = events.subarray(at + HEADER_SIZE, at + HEADER_SIZE + events.readUInt32LE(at + 12));
        this.#note(events.readInt32LE(at), events.readUInt32LE(at + 4), padded.subarray(0, padded.indexOf(0)));
      }
    }
  }

  /** Returns all that has happened since the last call. */
  take(): TreeActivity {
    this.collect();
    const activity = this.#activity;
    this.#activity = { names: new Map(), trees: new Set() };
    return activity;
  }

  close(): void {
    if (this.#descriptor >= 0) closeSync(this.#descriptor);
  }

  #note(watch: number, mask: number, name: Buffer): void {
    const folder = this.#folders.get(watch);
    if (mask & (OVERFLOW | UNMOUNT)) this.#activity.trees.add(this.#root);
    if (mask & IGNORED) this.#folders.delete(watch);
    if (folder === undefined || name.length === 0) return;
    if (isUtf8(name)) {
      const names = this.#activity.names.getOrInsertComputed(folder, () => new Map());
      const text = name.toString();
      names.set(text, names.get(text) || (mask & RELINKED) > 0);
    } else {
      this.#activity.trees.add(folder);
    }
  }
}
