// Reads the index and the objects of each git repository in a tree, so that the baseline need not copy the files that
// git holds.
import { fstatSync, type Stats } from "node:fs";
import { dirname, join, resolve, sep } from "node:path";
import { inflateSync } from "node:zlib";
import { tryOrUndefined } from "../../../../core/errors.ts";
import { isCacheFile } from "../../../../workspace/caches.ts";
import {
  type Git,
  type GitIndex,
  type IndexRange,
  isBlob,
  parseIndex,
  readOffsetNumber,
} from "../../../../workspace/git.ts";
import { expandHome } from "../../../../workspace/paths.ts";
import { listNamesIn, readAt, readStats, readTextOrEmpty, tryReadFile } from "../disk.ts";
import { findGitFolders } from "../git-state.ts";
import type { PinnedFiles } from "./contents.ts";

/** These attributes make git store other bytes than a file has. */
const CONVERSION = /^[^#\n]*\s(text|eol|crlf|filter|ident|working-tree-encoding)(?=[=\s]|$)/m;

const [OFFSET_DELTA, ID_DELTA] = [6, 7];
const INDEX_HEADER_SIZE = 8;
const FANOUT_SIZE = 256 * 4;
const LARGE_OFFSET = 2 ** 31;
/** This is room for an entry's type and size, and the id of its base. */
const ENTRY_HEADER_SIZE = 64;
const IDS_IN_A_READ = 200;
const MAX_ALTERNATES = 10;

export interface RepositoryOptions {
  git: Git;
  objects: GitObjects;
  home: string;
}

export interface TrackedFile {
  /** This is the id of the file's blob. */
  id: string;
  isPinned: boolean;
  /** Says whether git's own record proves that the file still is that blob, so that it need not be read. */
  isProven(stats: Stats): boolean;
}

type Entries = [index: GitIndex, range: IndexRange][];

interface Pack {
  index: number;
  data: number;
  fanout: Buffer;
}

/** Knows what a git repository in the tree tracks, and which of those files it holds byte for byte. */
export class Repository {
  readonly #top: string;
  readonly #options: RepositoryOptions;
  /** This has the entries directly in each folder. A folder that only has some further down is here too. */
  #folders = new Map<string, Entries>();
  /** Steps tend to work in the same folder, which may be vast. */
  #lastListed: { folder: string; files: Map<string, TrackedFile> } | undefined;
  #indexFile = "";
  #indexStats: Stats | undefined;
  #isPinned = false;
  /** This says for each folder whether git may convert its files. */
  readonly #converts = new Map<string, boolean>();
  #settings: Map<string, string> | undefined;

  constructor(top: string, options: RepositoryOptions) {
    this.#top = top;
    this.#options = options;
  }

  get isStale(): boolean {
    const [then, now] = [this.#indexStats, readStats(this.#indexFile)];
    return then?.ctimeMs !== now?.ctimeMs || then?.ino !== now?.ino;
  }

  /** Reads the index, and then pins the objects, which git writes before an index that names them. */
  async load(): Promise<void> {
    const { git, objects, home } = this.#options;
    this.#settings ??= await git.at(this.#top).settings();
    const { gitFolder, commonFolder } = findGitFolders(this.#top);
    const setting = (key: string): string | undefined => this.#settings?.get(key);
    const idLength = setting("extensions.objectformat") === "sha256" ? 32 : 20;
    const read = (file: string): GitIndex | undefined => parseIndex(tryReadFile(file) ?? Buffer.alloc(0), idLength);

    this.#indexFile = join(gitFolder, "index");
    this.#indexStats = readStats(this.#indexFile);
    const index = read(this.#indexFile);
    const shared = index?.shared ? read(join(gitFolder, `sharedindex.${index.shared}`)) : undefined;
    this.#folders = new Map();
    this.#lastListed = undefined;
    for (const each of [shared, index]) if (each) this.#group(each);
    this.#isPinned = objects.pin(join(commonFolder, "objects"));

    const userAttributes = expandHome(setting("core.attributesfile") ?? "~/.config/git/attributes", home);
    const attributes = [join(commonFolder, "info", "attributes"), resolve(this.#top, userAttributes)];
    const convertsAll =
      !this.#settings ||
      !/^(false|no|off|0)$/i.test(setting("core.autocrlf") ?? "false") ||
      attributes.some((file) => CONVERSION.test(readTextOrEmpty(file)));
    this.#converts.clear();
    this.#converts.set(dirname(this.#top), convertsAll);
  }

  /** Says whether git tracks anything in this folder, at any depth. */
  tracksBelow(folder: string): boolean {
    return this.#folders.has(folder);
  }

  /** Hashes all that the index says of the files in one folder. */
  hashEntries(folder: string): string {
    const digests = this.#folders.get(folder)?.map(([index, range]) => index.hashRange(range));
    return `${digests} ${this.#isPinned && this.#options.objects.unpinnedDigest}`;
  }

  /** Lists the tracked files of one folder, by name. */
  listFiles(folder: string): Map<string, TrackedFile> {
    if (this.#lastListed?.folder === folder) return this.#lastListed.files;
    const files = new Map<string, TrackedFile>();
    const writtenAt = this.#indexStats?.mtimeMs ?? 0;
    const mayConvert = this.#mayConvert(folder);
    for (const [index, { prefix, from, to }] of this.#folders.get(folder) ?? []) {
      for (let position = from; position < to; position++) {
        const id = index.getId(position);
        // A file that was written in the same tick as the index may have changed again unseen.
        const isProven = (stats: Stats): boolean =>
          !mayConvert && stats.ctimeMs < writtenAt && index.isUpToDate(position, stats);
        const isPinned = this.#isPinned && this.#options.objects.isPinned(id);
        files.set(index.getName(position).slice(prefix.length), { id, isPinned, isProven });
      }
    }
    this.#lastListed = { folder, files };
    return files;
  }

  /** Lists the folders with a tracked file that would otherwise be taken for a cache. */
  listFoldersWithCacheNames(): string[] {
    const hasOne = ([index, { prefix, from, to }]: Entries[number]): boolean => {
      for (let at = from; at < to; at++) if (isCacheFile(index.getName(at).slice(prefix.length))) return true;
      return false;
    };
    return [...this.#folders].flatMap(([folder, entries]) => (entries.some(hasOne) ? folder : []));
  }

  #group(index: GitIndex): void {
    for (const range of index.listRanges()) {
      const folder = `${this.#top}${sep}${range.prefix.replaceAll("/", sep)}`.slice(0, -1);
      for (let above = folder; above.length >= this.#top.length && !this.#folders.has(above); above = dirname(above)) {
        this.#folders.set(above, []);
      }
      this.#folders.get(folder)?.push([index, range]);
    }
  }

  #mayConvert(folder: string): boolean {
    const converts = (): boolean =>
      this.#mayConvert(dirname(folder)) || CONVERSION.test(readTextOrEmpty(`${folder}${sep}.gitattributes`));
    return this.#converts.getOrInsertComputed(folder, converts);
  }
}

/**
 * Reads the blobs of every repository in a tree, as gitformat-pack(5) lays them out. It reads through descriptors that
 * were opened beforehand, which git cannot do, so a command that prunes or deletes the objects takes nothing.
 */
export class GitObjects {
  readonly #pins: PinnedFiles;
  readonly #packs = new Map<string, Pack>();
  readonly #loose = new Map<string, number>();
  /** These are the ids of the loose objects that there was no descriptor for. */
  readonly #unpinned = new Set<string>();
  #unpinnedDigest = 0;

  constructor(pins: PinnedFiles) {
    this.#pins = pins;
  }

  /** Pins what is new in an objects folder and those that it borrows from. Returns false if a pack is left out. */
  pin(objectsFolder: string): boolean {
    const folders = new Set([objectsFolder]);
    for (const folder of folders) {
      const alternates = folders.size < MAX_ALTERNATES ? readTextOrEmpty(join(folder, "info", "alternates")) : "";
      for (const line of alternates.match(/^[^#\r\n].*/gm) ?? []) folders.add(resolve(folder, line));
    }
    // A `git gc` packs objects before it deletes them, so a second look finds those that the first missed.
    return [...folders].every((folder) => this.#pinPacks(folder) && this.#pinLoose(folder) && this.#pinPacks(folder));
  }

  /** This digest changes with the set of objects that are left unpinned. */
  get unpinnedDigest(): number {
    return this.#unpinnedDigest;
  }

  isPinned(id: string): boolean {
    return !this.#unpinned.has(id);
  }

  read(id: string): Buffer | undefined {
    const bytes = tryOrUndefined(() => this.#find(id)) ?? Buffer.alloc(0);
    return isBlob(id, bytes) ? bytes : undefined;
  }

  #pinPacks(folder: string): boolean {
    for (const name of listNamesIn(join(folder, "pack")).filter((each) => /^[^.].*\.idx$/.test(each))) {
      if (this.#packs.has(name)) continue;
      const path = join(folder, "pack", name);
      const [index, data] = [path, path.replace(/idx$/, "pack")].map((file) => this.#pins.pin(file));
      if (index === undefined || data === undefined) return false;
      const header = tryOrUndefined(() => readAt(index, 0, INDEX_HEADER_SIZE + FANOUT_SIZE));
      if (header?.toString("hex", 0, INDEX_HEADER_SIZE) !== "ff744f6300000002") return false;
      this.#packs.set(name, { index, data, fanout: header.subarray(INDEX_HEADER_SIZE) });
    }
    return true;
  }

  #pinLoose(folder: string): true {
    for (const prefix of listNamesIn(folder).filter((name) => name.length === 2)) {
      for (const rest of listNamesIn(`${folder}/${prefix}`)) {
        const id = prefix + rest;
        if (this.#loose.has(id) || this.#unpinned.has(id)) continue;
        const descriptor = this.#pins.pin(`${folder}/${prefix}/${rest}`);
        if (descriptor === undefined) {
          this.#unpinned.add(id);
          this.#unpinnedDigest ^= Number.parseInt(id.slice(0, 8), 16);
        } else this.#loose.set(id, descriptor);
      }
    }
    return true;
  }

  #find(id: string): Buffer | undefined {
    const loose = this.#loose.get(id);
    if (loose !== undefined) {
      const object = inflateSync(readAt(loose, 0, fstatSync(loose).size));
      return object.subarray(object.indexOf(0) + 1);
    }
    const rawId = Buffer.from(id, "hex");
    for (const pack of this.#packs.values()) {
      const offset = findOffset(pack, rawId);
      if (offset !== undefined) return unpack(pack, offset, rawId.length);
    }
    return undefined;
  }
}

/** Searches a pack's index where it lies, since that of a long history has hundreds of megabytes. */
function findOffset({ index, fanout }: Pack, id: Buffer): number | undefined {
  const countUpTo = (byte: number): number => (byte < 0 ? 0 : fanout.readUInt32BE(byte * 4));
  const idsAt = INDEX_HEADER_SIZE + FANOUT_SIZE;
  const offsetsAt = idsAt + countUpTo(255) * (id.length + 4);
  let [low, high] = [countUpTo(id.readUInt8() - 1), countUpTo(id.readUInt8())];
  const readIds = (first: number, count: number): Buffer => readAt(index, idsAt + first * id.length, count * id.length);
  while (high - low > IDS_IN_A_READ) {
    const middle = (low + high) >>> 1;
    if (id.compare(readIds(middle, 1)) < 0) high = middle;
    else low = middle;
  }
  const found = readIds(low, high - low).indexOf(id);
  if (found < 0) return undefined;
  const offset = readAt(index, offsetsAt + (low + found / id.length) * 4, 4).readUInt32BE();
  if (offset < LARGE_OFFSET) return offset;
  return Number(readAt(index, offsetsAt + countUpTo(255) * 4 + (offset - LARGE_OFFSET) * 8, 8).readBigUInt64BE());
}

function unpack(pack: Pack, offset: number, idLength: number): Buffer {
  const header = readAt(pack.data, offset, ENTRY_HEADER_SIZE);
  const first = header.readUInt8();
  const [upperSize, afterSize] = first & 0x80 ? readSize(header, 1) : [0, 1];
  const size = upperSize * 16 + (first & 15);
  // The compressed length is not recorded. This is more than zlib can need, and it ignores what follows.
  const inflateFrom = (at: number): Buffer => inflateSync(readAt(pack.data, offset + at, size + (size >> 3) + 128));

  const type = (first >> 4) & 7;
  if (type === OFFSET_DELTA) {
    const [distance, end] = readOffsetNumber(header, afterSize);
    return applyDelta(unpack(pack, offset - distance, idLength), inflateFrom(end));
  }
  if (type !== ID_DELTA) return inflateFrom(afterSize);
  const base = findOffset(pack, header.subarray(afterSize, afterSize + idLength));
  if (base === undefined) throw new Error("The pack lacks the base of a delta");
  return applyDelta(unpack(pack, base, idLength), inflateFrom(afterSize + idLength));
}

/** Reads a number in the "size encoding": seven bits a byte, the lowest first. */
function readSize(bytes: Buffer, start: number): [value: number, end: number] {
  let value = 0;
  for (let at = start; ; at++) {
    const byte = bytes.readUInt8(at);
    value += (byte & 127) * 128 ** (at - start);
    if (byte < 128) return [value, at + 1];
  }
}

function applyDelta(base: Buffer, delta: Buffer): Buffer {
  let [size, at] = readSize(delta, readSize(delta, 0)[1]);
  const result = Buffer.alloc(size);
  /** Each bit of `present` says whether that byte of the number follows. */
  const readSparse = (present: number): number =>
    [0, 1, 2, 3].reduce((sum, byte) => sum + (present & (1 << byte) ? delta.readUInt8(at++) * 256 ** byte : 0), 0);

  for (let written = 0; at < delta.length; ) {
    const instruction = delta.readUInt8(at++);
    if (instruction & 0x80) {
      const from = readSparse(instruction & 15);
      written += base.copy(result, written, from, from + (readSparse((instruction >> 4) & 7) || 0x10000));
    } else {
      written += delta.copy(result, written, at, at + instruction);
      at += instruction;
    }
  }
  return result;
}
