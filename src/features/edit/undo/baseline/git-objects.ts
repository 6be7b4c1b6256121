// Reads blobs from git's object files, as gitformat-pack(5) lays them out. Git itself reads them only by name, and
// these are read through descriptors that were opened beforehand, so a command that prunes or deletes them takes nothing.
import { fstatSync } from "node:fs";
import { join, resolve } from "node:path";
import { inflateSync } from "node:zlib";
import { isBlob } from "../../../../workspace/git.ts";
import { readOffsetNumber } from "../../../../workspace/git-index.ts";
import { attempt, namesIn, readAt, textOf } from "./disk.ts";
import type { Pins } from "./pins.ts";

const [OFFSET_DELTA, ID_DELTA] = [6, 7];
const INDEX_HEADER_SIZE = 8;
const FANOUT_SIZE = 256 * 4;
const LARGE_OFFSET = 2 ** 31;
/** Room for an entry's type and size, and the id of its base. */
const ENTRY_HEADER_SIZE = 64;
const IDS_IN_A_READ = 200;
const MAX_ALTERNATES = 10;

interface Pack {
  index: number;
  data: number;
  fanout: Buffer;
}

/** The objects of every repository in a tree. */
export class GitObjects {
  readonly #pins: Pins;
  readonly #packs = new Map<string, Pack>();
  readonly #loose = new Map<string, number>();
  /** The ids of the loose objects that there was no descriptor for. */
  readonly #unpinned = new Set<string>();
  #unpinnedDigest = 0;

  constructor(pins: Pins) {
    this.#pins = pins;
  }

  /** Pins what is new in an objects folder and those that it borrows from. Returns false if a pack is left out. */
  pin(objectsFolder: string): boolean {
    const folders = new Set([objectsFolder]);
    for (const folder of folders) {
      const alternates = folders.size < MAX_ALTERNATES ? textOf(join(folder, "info", "alternates")) : "";
      for (const line of alternates.match(/^[^#\r\n].*/gm) ?? []) folders.add(resolve(folder, line));
    }
    // A `git gc` packs objects before it deletes them, so a second look finds those that the first missed.
    return [...folders].every((folder) => this.#pinPacks(folder) && this.#pinLoose(folder) && this.#pinPacks(folder));
  }

  /** It differs when other objects are left unpinned. */
  get unpinnedDigest(): number {
    return this.#unpinnedDigest;
  }

  isPinned(id: string): boolean {
    return !this.#unpinned.has(id);
  }

  read(id: string): Buffer | undefined {
    const bytes = attempt(() => this.#find(id)) ?? Buffer.alloc(0);
    return isBlob(id, bytes) ? bytes : undefined;
  }

  #pinPacks(folder: string): boolean {
    for (const name of namesIn(join(folder, "pack")).filter((each) => /^[^.].*\.idx$/.test(each))) {
      if (this.#packs.has(name)) continue;
      const path = join(folder, "pack", name);
      const [index, data] = [path, path.replace(/idx$/, "pack")].map((file) => this.#pins.pin(file));
      if (index === undefined || data === undefined) return false;
      const header = attempt(() => readAt(index, 0, INDEX_HEADER_SIZE + FANOUT_SIZE));
      if (header?.toString("hex", 0, INDEX_HEADER_SIZE) !== "ff744f6300000002") return false;
      this.#packs.set(name, { index, data, fanout: header.subarray(INDEX_HEADER_SIZE) });
    }
    return true;
  }

  #pinLoose(folder: string): true {
    for (const prefix of namesIn(folder).filter((name) => name.length === 2)) {
      for (const rest of namesIn(`${folder}/${prefix}`)) {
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
      const offset = offsetOf(pack, rawId);
      if (offset !== undefined) return unpack(pack, offset, rawId.length);
    }
    return undefined;
  }
}

/** Searches a pack's index where it lies, since that of a long history has hundreds of megabytes. */
function offsetOf({ index, fanout }: Pack, id: Buffer): number | undefined {
  const countUpTo = (byte: number): number => (byte < 0 ? 0 : fanout.readUInt32BE(byte * 4));
  const idsAt = INDEX_HEADER_SIZE + FANOUT_SIZE;
  const offsetsAt = idsAt + countUpTo(255) * (id.length + 4);
  let [low, high] = [countUpTo(id.readUInt8() - 1), countUpTo(id.readUInt8())];
  const idsFrom = (first: number, count: number): Buffer => readAt(index, idsAt + first * id.length, count * id.length);
  while (high - low > IDS_IN_A_READ) {
    const middle = (low + high) >>> 1;
    if (id.compare(idsFrom(middle, 1)) < 0) high = middle;
    else low = middle;
  }
  const found = idsFrom(low, high - low).indexOf(id);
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
  const base = offsetOf(pack, header.subarray(afterSize, afterSize + idLength));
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
