// bmo consults a repository in two ways: it runs git, and where that is too slow it reads the index itself.
import { existsSync, type Stats } from "node:fs";
import { join } from "node:path";
import { Problem } from "../core/errors.ts";

const TIME_LIMIT_MS = 60_000;

/** bmo's own use of git runs none of the user's hooks, and takes no path for a pattern. */
const SAFE_FLAGS = ["--literal-pathspecs", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"];

const HEADER_LENGTH = 12;
const EXTENDED = 0x4000;
const SLASH = 0x2f;
/** Each field lies this far into an entry of the index. */
const FIELD_OFFSETS = { ctime: 0, mtime: 8, inode: 20, mode: 24, size: 36, id: 40 };
/** A time in milliseconds is a float, which is exact to about a quarter of a microsecond. */
const SAME_TIME_MS = 0.001;

interface GitOptions {
  input?: Uint8Array | string;
  env?: Record<string, string>;
}

/** An entry is known by its position, so that a large index costs no object for each. */
export interface GitIndex {
  count: number;
  /** A split index keeps its other entries in the file with this id. */
  shared: string | undefined;
  /** Gives the entry's path, from the top of the work tree. */
  getName(position: number): string;
  getId(position: number): string;
  getMode(position: number): number;
  /** Says whether the file is just as git saw it when it wrote the entry. */
  isUpToDate(position: number, stats: Stats): boolean;
  /** Yields each stretch of neighbouring entries that are directly in one folder. */
  listRanges(): Generator<IndexRange>;
  /** Hashes all that a range's entries say. */
  hashRange(range: IndexRange): number | bigint;
}

export interface IndexRange {
  /** This is the folder's path from the top, with its closing slash. It is empty for the top itself. */
  prefix: string;
  from: number;
  /** This is the position after the last entry. */
  to: number;
}

/** Says whether these bytes are the blob with this id, in either of git's hashes. */
export function isBlob(id: string, bytes: Uint8Array): boolean {
  const hasher = new Bun.CryptoHasher(id.length === 40 ? "sha1" : "sha256");
  return hasher.update(`blob ${bytes.length}\0`).update(bytes).digest("hex") === id;
}

/** Runs git in the repository at a workspace's root. */
export class Git {
  readonly root: string;
  readonly #env: Record<string, string>;

  constructor(root: string, env: Record<string, string>) {
    this.root = root;
    this.#env = env;
  }

  get isPresent(): boolean {
    return existsSync(join(this.root, ".git")) && Bun.which("git", { PATH: this.#env.PATH }) !== null;
  }

  /** Gives the same git, in another folder and with more variables. */
  at(root: string, env: Record<string, string> = {}): Git {
    return new Git(root, { ...this.#env, ...env });
  }

  /** Gives a git that reaches no remote, and runs no filter that the repository's own settings name. */
  async inert(): Promise<Git> {
    const listed = await this.attempt(["config", "--show-scope", "--name-only", "--get-regexp", "^filter\\."]);
    const filters = [...String(listed ?? "").matchAll(/^(?:local|worktree)\t(filter\..+)\.\w+$/gm)];
    const settings = filters
      .flatMap(([, filter]) => ["clean", "smudge", "process", "required"].map((key) => `${filter}.${key}`))
      .flatMap((key, index) => [
        [`GIT_CONFIG_KEY_${index}`, key],
        [`GIT_CONFIG_VALUE_${index}`, ""],
      ]);
    const count = settings.length > 0 && { GIT_CONFIG_COUNT: String(settings.length / 2) };
    return this.at(this.root, { ...Object.fromEntries(settings), ...count, GIT_ALLOW_PROTOCOL: "none" });
  }

  /** Reads the last value of each setting, by its key in lower case. Returns undefined if git cannot tell. */
  async settings(): Promise<Map<string, string> | undefined> {
    const listed = this.isPresent ? await this.attempt(["config", "--list", "-z"]) : undefined;
    const entries = listed?.toString().split("\0");
    const pairs = entries?.map((entry) => entry.split("\n"));
    return pairs && new Map(pairs.map(([key = "", value = "true"]) => [key, value]));
  }

  async isIgnored(path: string): Promise<boolean> {
    const ignored = await this.attempt(["ls-files", "--others", "--ignored", "--exclude-standard", "--", path]);
    return ignored === undefined || ignored.length > 0;
  }

  /** Returns the paths that a command lists. */
  async paths([command = "", ...rest]: string[]): Promise<string[]> {
    return (await this.text([command, "-z", ...rest])).split("\0").filter(Boolean);
  }

  /** Returns null outside a repository, and before its first commit. */
  async head(): Promise<string | null> {
    if (!this.isPresent) return null;
    return (await this.attempt(["rev-parse", "--quiet", "--verify", "HEAD"]))?.toString().trim() || null;
  }

  async text(args: string[], options?: GitOptions): Promise<string> {
    const { stdout, stderr, exitCode } = await this.#run(args, options);
    if (exitCode !== 0) throw new Problem(`git ${args[0]} failed: ${stderr.trim()}`);
    return stdout.toString().replace(/\n$/, "");
  }

  /** Returns a command's output, or undefined if it fails. */
  async attempt(args: string[], options?: GitOptions): Promise<Buffer | undefined> {
    const { stdout, exitCode } = await this.#run(args, options);
    return exitCode === 0 ? stdout : undefined;
  }

  async #run(
    args: string[],
    { input, env }: GitOptions = {},
  ): Promise<{ stdout: Buffer; stderr: string; exitCode: number }> {
    const child = Bun.spawn(["git", ...SAFE_FLAGS, ...args], {
      cwd: this.root,
      env: { ...this.#env, ...env },
      stdio: [input === undefined ? "ignore" : new Blob([Buffer.from(input)]), "pipe", "pipe"],
      timeout: TIME_LIMIT_MS,
    });
    const [stdout, stderr, exitCode] = await Promise.all([child.stdout.bytes(), child.stderr.text(), child.exited]);
    return { stdout: Buffer.from(stdout), stderr, exitCode };
  }
}

/**
 * Reads git's index, as gitformat-index(5) lays it out, or returns undefined for bytes that are no index. `idLength` is
 * the length of an object id in bytes.
 */
export function parseIndex(bytes: Buffer, idLength: number): GitIndex | undefined {
  if (bytes.length < HEADER_LENGTH || bytes.toString("latin1", 0, 4) !== "DIRC") return undefined;
  const isCompressed = bytes.readUInt32BE(4) === 4;
  const count = Math.min(bytes.readUInt32BE(8), bytes.length);
  const [starts, nameStarts, nameEnds] = [new Uint32Array(count + 1), new Uint32Array(count), new Uint32Array(count)];
  /** Version 4 spells each name as a change to the one before, so those are written out. */
  const spelled: Buffer[] = [];
  let start = HEADER_LENGTH;
  for (let position = 0; position < count; position++) {
    const flagsAt = start + FIELD_OFFSETS.id + idLength;
    if (flagsAt + 4 > bytes.length) return undefined;
    const afterFlags = flagsAt + (bytes.readUInt16BE(flagsAt) & EXTENDED ? 4 : 2);
    const drop = isCompressed ? readOffsetNumber(bytes, afterFlags) : undefined;
    const end = bytes.indexOf(0, drop?.[1] ?? afterFlags);
    if (end < 0) return undefined;
    starts[position] = start;
    if (drop) {
      const previous = spelled.at(-1) ?? Buffer.alloc(0);
      const name = Buffer.concat([previous.subarray(0, previous.length - drop[0]), bytes.subarray(drop[1], end)]);
      spelled.push(name);
      nameStarts[position] = nameEnds[position - 1] ?? 0;
      nameEnds[position] = (nameEnds[position - 1] ?? 0) + name.length;
    } else {
      nameStarts[position] = afterFlags;
      nameEnds[position] = end;
    }
    start = drop ? end + 1 : start + ((end - start + 8) & ~7);
  }
  starts[count] = start;
  const names = isCompressed ? Buffer.concat(spelled.splice(0)) : bytes;

  function* listRanges(): Generator<IndexRange> {
    let [from, prefixAt, prefixLength] = [0, 0, 0];
    for (let position = 0; position <= count; position++) {
      const nameAt = nameStarts[position] ?? 0;
      let length = (nameEnds[position] ?? 0) - nameAt;
      while (length > 0 && names[nameAt + length - 1] !== SLASH) length--;
      let isSame = length === prefixLength && position < count;
      for (let at = length - 1; isSame && at >= 0; at--) isSame = names[nameAt + at] === names[prefixAt + at];
      if (isSame) continue;
      if (position > from)
        yield { prefix: names.toString("utf8", prefixAt, prefixAt + prefixLength), from, to: position };
      [from, prefixAt, prefixLength] = [position, nameAt, length];
    }
  }

  const field = (position: number, at: number): number => bytes.readUInt32BE((starts[position] ?? 0) + at);
  const idAt = (at: number): string => bytes.toString("hex", at, at + idLength);
  const isTime = (position: number, at: number, milliseconds: number): boolean =>
    Math.abs(field(position, at) * 1000 + field(position, at + 4) / 1e6 - milliseconds) < SAME_TIME_MS;
  const link = findExtension(bytes.subarray(0, -idLength), start, "link");
  return {
    count,
    listRanges,
    getName: (position) => names.toString("utf8", nameStarts[position], nameEnds[position]),
    hashRange: ({ from, to }) => Bun.hash(bytes.subarray(starts[from], starts[to])),
    shared: link === undefined ? undefined : idAt(link),
    getId: (position) => idAt((starts[position] ?? 0) + FIELD_OFFSETS.id),
    getMode: (position) => field(position, FIELD_OFFSETS.mode),
    isUpToDate: (position, { size, ino, ctimeMs, mtimeMs }) =>
      field(position, FIELD_OFFSETS.size) === size &&
      field(position, FIELD_OFFSETS.inode) === ino % 2 ** 32 &&
      isTime(position, FIELD_OFFSETS.ctime, ctimeMs) &&
      isTime(position, FIELD_OFFSETS.mtime, mtimeMs),
  };
}

/** Finds where the data of an extension begins. */
function findExtension(bytes: Buffer, first: number, signature: string): number | undefined {
  for (let at = first; at + 8 <= bytes.length; at += 8 + bytes.readUInt32BE(at + 4)) {
    if (bytes.toString("latin1", at, at + 4) === signature) return at + 8;
  }
  return undefined;
}

/** Reads a number in the "offset encoding", which the index and pack files share. */
export function readOffsetNumber(bytes: Buffer, start: number): [value: number, end: number] {
  let value = -1;
  for (let at = start; ; at++) {
    const byte = bytes[at] ?? 0;
    value = (value + 1) * 128 + (byte & 127);
    if (byte < 128) return [value, at + 1];
  }
}
