// The state of a baseline. A SQLite store has a row for each file and folder, and a copy of each file that git does not
// hold. The folders are also kept in memory, as a tree.
import { Database } from "bun:sqlite";
import { closeSync, existsSync, mkdirSync, openSync, rmSync } from "node:fs";
import { basename, dirname } from "node:path";
import { getErrorCode } from "../../../../core/errors.ts";
import { isRemote } from "../disk.ts";
import type { Repository } from "./git.ts";
import type { Inotify } from "./inotify.ts";

/** A store of any other version is emptied. */
const VERSION = 1;
const TABLES = ["folders", "files", "bundles", "copies"];
const SCHEMA = `
  CREATE TABLE folders (
    id INTEGER PRIMARY KEY, path TEXT NOT NULL, mode INTEGER NOT NULL, identity TEXT NOT NULL, role TEXT NOT NULL,
    digest INTEGER, listedAt REAL, listing TEXT NOT NULL, attributes TEXT
  ) STRICT;
  CREATE TABLE files (
    folder INTEGER NOT NULL, name TEXT NOT NULL,
    mode INTEGER NOT NULL, size INTEGER NOT NULL, inode REAL NOT NULL, ctime REAL NOT NULL, mtime REAL NOT NULL,
    source TEXT, content TEXT, unsure INTEGER NOT NULL, attributes TEXT,
    PRIMARY KEY (folder, name)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE bundles (folder INTEGER PRIMARY KEY, texts TEXT NOT NULL, numbers BLOB NOT NULL) STRICT;
  CREATE TABLE copies (
    path TEXT NOT NULL UNIQUE, worth TEXT NOT NULL, size INTEGER NOT NULL, bytes BLOB NOT NULL
  ) STRICT;
  CREATE INDEX copies_by_size ON copies (worth, size);`;

const BUNDLED = ["mode", "size", "inode", "ctime", "mtime"] as const;

interface Bundle {
  folder: number;
  /** This has each file's name and blob id, each followed by a slash. */
  texts: string;
  /** This has each file's `BUNDLED` fields, as floats. */
  numbers: Uint8Array;
}

export interface FolderRow {
  id: number;
  path: string;
  mode: number;
  identity: string;
  /** Only an `open` folder is looked into. An `unseen` one is git's own, too large or unreadable. */
  role: "open" | "cache" | "unseen";
  /** This hashes all that lstat and git said of the folder's files. While it holds, their rows need not be read. */
  digest: number | null;
  /** While the folder's ctime is this, `listing` has its names, with slashes between them. */
  listedAt: number | null;
  listing: string;
  /** The extended attributes are in JSON, or null for none. */
  attributes: string | null;
}

export interface FileRow {
  folder: number;
  name: string;
  mode: number;
  size: number;
  inode: number;
  ctime: number;
  mtime: number;
  /** The source says whether `content` is a blob's id, a copy's hash or a link's target. */
  source: "git" | "copy" | "link" | null;
  content: string | null;
  /** This is 1 if the content must be read again even though the times and the size stay the same. */
  unsure: number;
  /** The extended attributes are in JSON, or null for none. */
  attributes: string | null;
}

/** Says what a file is to the user, which decides whose budget its copy comes from. */
export type Worth = "uncommitted" | "untracked" | "ignored" | "committed";

export interface Folder extends FolderRow {
  children: Map<string, Folder>;
  /** This is the nearest repository that holds the folder. */
  repository?: Repository;
  /** The folder is a cache, and is open only for the sake of the tracked files in it. */
  isTrackedOnly?: boolean;
  /** The folder was a cache until its latest visit, so its old files have only just come into sight. */
  wasCache?: boolean;
}

/** One process at a time has a store to itself, so nobody waits for it. It is a cache: undo reads only the session. */
export class BaselineStore {
  readonly file: string;
  readonly #database: Database;

  private constructor(file: string, database: Database) {
    this.file = file;
    this.#database = database;
  }

  /** Returns undefined at once if another process has the store. The system frees the lock when its holder dies. */
  static claim(file: string): BaselineStore | undefined {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    if (!existsSync(file)) closeSync(openSync(file, "a", 0o600));
    const database = new Database(file);
    try {
      database.run("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL");
      database.run("PRAGMA cache_size = -512; PRAGMA journal_mode = TRUNCATE; BEGIN EXCLUSIVE");
      if (database.query("PRAGMA user_version").values()[0]?.[0] !== VERSION) {
        for (const table of TABLES) database.run(`DROP TABLE IF EXISTS ${table}`);
        database.run(`${SCHEMA} PRAGMA user_version = ${VERSION}`);
      }
      database.run("COMMIT");
      return new BaselineStore(file, database);
    } catch (error) {
      database.close();
      if (getErrorCode(error) === "SQLITE_BUSY") return undefined;
      if (/^SQLITE_(CORRUPT|NOTADB)/.test(getErrorCode(error) ?? "")) BaselineStore.erase(file);
      throw error;
    }
  }

  static erase(file: string): void {
    for (const suffix of ["", "-journal"]) rmSync(file + suffix, { force: true });
  }

  begin(): void {
    this.#run("BEGIN");
  }

  commit(): void {
    this.#run("COMMIT");
  }

  /** Lists the folders, each after the one that holds it. */
  listFolders(): FolderRow[] {
    return this.#all("SELECT * FROM folders ORDER BY id");
  }

  putFolder({ id, path, mode, identity, role, digest, listedAt, listing, attributes }: FolderRow): void {
    const sql = "INSERT OR REPLACE INTO folders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
    this.#run(sql, id, path, mode, identity, role, digest, listedAt, listing, attributes);
  }

  deleteFolder(id: number): void {
    this.#run("DELETE FROM folders WHERE id = ?", id);
  }

  /** Stores a new folder's files that git holds, and that have no attributes, as one row, which is many times quicker. */
  putBundle(folder: number, rows: FileRow[]): void {
    const numbers = new Float64Array(rows.length * BUNDLED.length);
    let [at, texts] = [0, ""];
    for (const row of rows) {
      for (const key of BUNDLED) numbers[at++] = row[key];
      texts += `${row.name}/${row.content}/`;
    }
    this.#run("INSERT INTO bundles VALUES (?, ?, ?)", folder, texts, new Uint8Array(numbers.buffer));
  }

  listFiles(folder: number): FileRow[] {
    this.#unbundle(folder);
    return this.#all("SELECT * FROM files WHERE folder = ?", folder);
  }

  findFile(folder: number, name: string): FileRow | undefined {
    this.#unbundle(folder);
    return this.#all<FileRow>("SELECT * FROM files WHERE folder = ? AND name = ?", folder, name)[0];
  }

  /** Finds every name that these inodes have. */
  findPaths(inodes: number[]): { path: string; name: string }[] {
    const wanted = new Set(inodes);
    for (const { folder, numbers } of this.#all<Bundle>("SELECT folder, numbers FROM bundles")) {
      if (toFloats(numbers).some((number) => wanted.has(number))) this.#unbundle(folder);
    }
    const sql =
      "SELECT path, name FROM files JOIN folders ON id = folder WHERE inode IN (SELECT value FROM json_each(?))";
    return this.#all(sql, JSON.stringify(inodes));
  }

  putFile({ folder, name, mode, size, inode, ctime, mtime, source, content, unsure, attributes }: FileRow): void {
    const sql = "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    this.#database.query(sql).run(folder, name, mode, size, inode, ctime, mtime, source, content, unsure, attributes);
  }

  deleteFile({ folder, name }: FileRow): void {
    this.#run("DELETE FROM files WHERE folder = ? AND name = ?", folder, name);
  }

  readCopy(path: string): Uint8Array | undefined {
    return this.#all<{ bytes: Uint8Array }>("SELECT bytes FROM copies WHERE path = ?", path)[0]?.bytes;
  }

  putCopy(path: string, worth: Worth, bytes: Uint8Array): void {
    this.#run("INSERT INTO copies VALUES (?, ?, ?, ?)", path, worth, bytes.length, bytes);
  }

  deleteCopy(path: string): { worth: Worth; size: number } | undefined {
    const sql = "DELETE FROM copies WHERE path = ? RETURNING worth, size";
    return this.#all<{ worth: Worth; size: number }>(sql, path)[0];
  }

  sumCopiedBytes(worth: Worth): number {
    const sql = "SELECT total(size) AS bytes FROM copies WHERE worth = ?";
    return this.#all<{ bytes: number }>(sql, worth)[0]?.bytes ?? 0;
  }

  findLargestCopy(worth: Worth): string | undefined {
    const sql = "SELECT path FROM copies WHERE worth = ? ORDER BY size DESC LIMIT 1";
    return this.#all<{ path: string }>(sql, worth)[0]?.path;
  }

  /** Closes the store, and drops what has not been committed. */
  close(): void {
    try {
      if (!this.#database.inTransaction) this.#all("PRAGMA incremental_vacuum");
    } finally {
      this.#database.close();
    }
  }

  #unbundle(folder: number): void {
    const [bundle] = this.#all<Bundle>("SELECT * FROM bundles WHERE folder = ?", folder);
    if (!bundle) return;
    const [texts, numbers] = [bundle.texts.split("/"), toFloats(bundle.numbers)];
    this.#database.transaction(() => {
      this.#run("DELETE FROM bundles WHERE folder = ?", folder);
      for (let index = 0; index * BUNDLED.length < numbers.length; index++) {
        const [mode = 0, size = 0, inode = 0, ctime = 0, mtime = 0] = numbers.subarray(index * BUNDLED.length);
        const [name = "", content = ""] = texts.slice(index * 2, index * 2 + 2);
        const source = "git";
        this.putFile({ folder, name, mode, size, inode, ctime, mtime, source, content, unsure: 0, attributes: null });
      }
    })();
  }

  #run(sql: string, ...values: (string | number | Uint8Array | null)[]): void {
    this.#database.query(sql).run(...values);
  }

  #all<Row>(sql: string, ...values: (string | number)[]): Row[] {
    return this.#database.query<Row, typeof values>(sql).all(...values);
  }
}

function toFloats(bytes: Uint8Array): Float64Array {
  return new Float64Array(new Uint8Array(bytes).buffer);
}

/** Holds what a baseline knows of a tree between two scans: its folders, its repositories, and what is watched. */
export class Tree {
  readonly root: string;
  readonly store: BaselineStore;
  readonly folders = new Map<string, Folder>();
  /** These folders are not looked into. */
  readonly closed = new Set<Folder>();
  /** The key is the top of each work tree. */
  readonly repositories = new Map<string, Repository>();
  /** These open folders raise no events, so each refresh must scan them. */
  readonly unwatched = new Set<string>();
  /** These files have more than one name. A write raises an event only for the name that it went through. */
  readonly linked = new Set<string>();
  /** This is the time of the latest change that has been seen, by the file system's own clock. */
  clock = 0;
  readonly #inotify: Inotify | undefined;
  readonly #remoteDevices = new Map<number, boolean>();
  #lastId = 0;

  constructor(root: string, store: BaselineStore, inotify: Inotify | undefined) {
    this.root = root;
    this.store = store;
    this.#inotify = inotify;
    for (const row of store.listFolders()) this.#link(Object.assign(row, { children: new Map() }));
  }

  /** Adds a folder in memory. The caller stores it, once it knows what is in it. */
  add(row: Pick<FolderRow, "path" | "mode" | "identity" | "role">): Folder {
    return this.#link({
      id: this.#lastId + 1,
      ...row,
      digest: null,
      listedAt: null,
      listing: "",
      attributes: null,
      children: new Map(),
    });
  }

  setRole(folder: Folder, role: Folder["role"]): void {
    folder.role = role;
    if (role === "open") return void this.closed.delete(folder);
    this.closed.add(folder);
    this.unwatched.delete(folder.path);
  }

  remove(folder: Folder): void {
    const { id, path } = folder;
    this.store.deleteFolder(id);
    this.closed.delete(folder);
    this.folders.delete(path);
    this.unwatched.delete(path);
    this.repositories.delete(path);
    this.folders.get(dirname(path))?.children.delete(basename(path));
  }

  /** Watches a folder. Call it before listing the folder, so that no change falls in between. */
  watch(path: string, device: number): void {
    const isTrusted = this.#inotify && !this.#remoteDevices.getOrInsertComputed(device, () => isRemote(path));
    if (isTrusted && this.#inotify.watch(path)) this.unwatched.delete(path);
    else this.unwatched.add(path);
  }

  /** Yields the folder and all below it, each before the one that holds it. */
  *walkBelow(folder: Folder): Generator<Folder> {
    for (const child of [...folder.children.values()]) yield* this.walkBelow(child);
    yield folder;
  }

  /** Finds the deepest known folder that is this path or holds it. */
  findNearest(path: string): Folder | undefined {
    return this.folders.get(path) ?? (path.length > this.root.length ? this.findNearest(dirname(path)) : undefined);
  }

  #link(folder: Folder): Folder {
    this.folders.set(folder.path, folder);
    this.folders.get(dirname(folder.path))?.children.set(basename(folder.path), folder);
    this.setRole(folder, folder.role);
    this.#lastId = Math.max(this.#lastId, folder.id);
    return folder;
  }
}
