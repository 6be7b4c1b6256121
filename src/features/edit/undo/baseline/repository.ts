// What a git repository in the tree tracks, and which of those files it holds byte for byte.
import type { Stats } from "node:fs";
import { dirname, join, resolve, sep } from "node:path";
import { isCacheFile } from "../../../../workspace/caches.ts";
import type { Git } from "../../../../workspace/git.ts";
import { type GitIndex, parseIndex, type Run } from "../../../../workspace/git-index.ts";
import { expandHome } from "../../../../workspace/paths.ts";
import { contentOf, statsOf, textOf } from "./disk.ts";
import type { GitObjects } from "./git-objects.ts";

/** The attributes by which git stores other bytes than a file has. */
const CONVERSION = /^[^#\n]*\s(text|eol|crlf|filter|ident|working-tree-encoding)(?=[=\s]|$)/m;

export interface RepositoryParts {
  git: Git;
  objects: GitObjects;
  home: string;
}

export interface TrackedFile {
  /** The id of its blob. */
  id: string;
  isPinned: boolean;
  /** Whether git's own record proves that the file still is that blob, so that it need not be read. */
  isProven(stats: Stats): boolean;
}

type Entries = [index: GitIndex, run: Run][];

export class Repository {
  readonly top: string;
  readonly #parts: RepositoryParts;
  /** By folder, the entries directly in it. A folder that only has some further down is here too. */
  #folders = new Map<string, Entries>();
  /** Steps tend to work in the same folder, which may be vast. */
  #lastListed: { folder: string; files: Map<string, TrackedFile> } | undefined;
  #indexFile = "";
  #indexStats: Stats | undefined;
  #isPinned = false;
  /** Whether git may convert the files in each folder. */
  readonly #converts = new Map<string, boolean>();
  #settings: Map<string, string> | undefined;

  constructor(top: string, parts: RepositoryParts) {
    this.top = top;
    this.#parts = parts;
  }

  get isStale(): boolean {
    const [then, now] = [this.#indexStats, statsOf(this.#indexFile)];
    return then?.ctimeMs !== now?.ctimeMs || then?.ino !== now?.ino;
  }

  /** Reads the index, and then pins the objects, which git writes before an index that names them. */
  async load(): Promise<void> {
    const { git, objects, home } = this.#parts;
    this.#settings ??= await git.at(this.top).settings();
    const { gitFolder, commonFolder } = gitFoldersOf(this.top);
    const setting = (key: string): string | undefined => this.#settings?.get(key);
    const idLength = setting("extensions.objectformat") === "sha256" ? 32 : 20;
    const read = (file: string): GitIndex | undefined => parseIndex(contentOf(file) ?? Buffer.alloc(0), idLength);

    this.#indexFile = join(gitFolder, "index");
    this.#indexStats = statsOf(this.#indexFile);
    const index = read(this.#indexFile);
    const shared = index?.shared ? read(join(gitFolder, `sharedindex.${index.shared}`)) : undefined;
    this.#folders = new Map();
    this.#lastListed = undefined;
    for (const each of [shared, index]) if (each) this.#group(each);
    this.#isPinned = objects.pin(join(commonFolder, "objects"));

    const userAttributes = expandHome(setting("core.attributesfile") ?? "~/.config/git/attributes", home);
    const attributes = [join(commonFolder, "info", "attributes"), resolve(this.top, userAttributes)];
    const convertsAll =
      !this.#settings ||
      !/^(false|no|off|0)$/i.test(setting("core.autocrlf") ?? "false") ||
      attributes.some((file) => CONVERSION.test(textOf(file)));
    this.#converts.clear();
    this.#converts.set(dirname(this.top), convertsAll);
  }

  /** Whether it tracks anything in this folder, at any depth. */
  tracksBelow(folder: string): boolean {
    return this.#folders.has(folder);
  }

  /** A hash of all that it says of the files in one folder. */
  digestOf(folder: string): string {
    const digests = this.#folders.get(folder)?.map(([index, run]) => index.digestOf(run));
    return `${digests} ${this.#isPinned && this.#parts.objects.unpinnedDigest}`;
  }

  /** The files that it tracks in one folder, by name. */
  filesIn(folder: string): Map<string, TrackedFile> {
    if (this.#lastListed?.folder === folder) return this.#lastListed.files;
    const files = new Map<string, TrackedFile>();
    const writtenAt = this.#indexStats?.mtimeMs ?? 0;
    const mayConvert = this.#mayConvert(folder);
    for (const [index, { route, from, to }] of this.#folders.get(folder) ?? []) {
      for (let position = from; position < to; position++) {
        const id = index.idOf(position);
        // A file that was written in the same tick as the index may have changed again unseen.
        const isProven = (stats: Stats): boolean =>
          !mayConvert && stats.ctimeMs < writtenAt && index.isUpToDate(position, stats);
        const isPinned = this.#isPinned && this.#parts.objects.isPinned(id);
        files.set(index.nameOf(position).slice(route.length), { id, isPinned, isProven });
      }
    }
    this.#lastListed = { folder, files };
    return files;
  }

  /** The folders in which it tracks a file that would otherwise be taken for a cache. */
  foldersWithCacheNames(): string[] {
    const hasOne = ([index, { route, from, to }]: Entries[number]): boolean => {
      for (let at = from; at < to; at++) if (isCacheFile(index.nameOf(at).slice(route.length))) return true;
      return false;
    };
    return [...this.#folders].flatMap(([folder, entries]) => (entries.some(hasOne) ? folder : []));
  }

  #group(index: GitIndex): void {
    for (const run of index.runs()) {
      const folder = `${this.top}${sep}${run.route.replaceAll("/", sep)}`.slice(0, -1);
      for (let above = folder; above.length >= this.top.length && !this.#folders.has(above); above = dirname(above)) {
        this.#folders.set(above, []);
      }
      this.#folders.get(folder)?.push([index, run]);
    }
  }

  #mayConvert(folder: string): boolean {
    const converts = (): boolean =>
      this.#mayConvert(dirname(folder)) || CONVERSION.test(textOf(`${folder}${sep}.gitattributes`));
    return this.#converts.getOrInsertComputed(folder, converts);
  }
}

/** In a submodule or a linked worktree, `.git` is a file that points to the real folder. */
export function gitFoldersOf(top: string): { gitFolder: string; commonFolder: string } {
  const pointer = textOf(join(top, ".git")).replace(/^gitdir: /, "");
  const gitFolder = resolve(top, pointer.trim() || ".git");
  return { gitFolder, commonFolder: resolve(gitFolder, textOf(join(gitFolder, "commondir")).trim()) };
}
