// Keeps undo from corrupting a database: one that is in use is left, and so is one that cannot go back with its journal.
import { basename, dirname, join } from "node:path";
import type { FileChange } from "../../../core/file-state.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import { firstBytesOf } from "./baseline/disk.ts";
import { findOpenFiles } from "./open-files.ts";
import type { Left } from "./report.ts";

const JOURNAL = /-(wal|journal)$/;
const SQLITE_HEADER = "SQLite format 3";

/** The database that a file is the journal of, or else the file itself. */
export function databaseOf(path: string): string {
  return path.replace(JOURNAL, "");
}

export interface DatabaseCheck {
  workspace: Workspace;
  isLocal: boolean;
  steps: FileChange[];
  /** The paths that should go back too, but cannot. */
  blocked: string[];
  /** The paths that are back already. */
  done: string[];
}

/** The steps that must not be made. */
export async function holdBackDatabases({ workspace, isLocal, steps, blocked, done }: DatabaseCheck): Promise<Left[]> {
  const paths = new Set(steps.flatMap(({ path, before, after }) => ((before ?? after)?.kind === "file" ? path : [])));
  const inUse = new Set<string>();
  for (const [path, writes] of isLocal && paths.size > 0 ? await findOpenFiles() : []) {
    const database = databaseOf(path);
    if (![database, `${database}-wal`].some((each) => paths.has(each))) continue;
    if (writes || firstBytesOf(database, SQLITE_HEADER.length).toString() === SQLITE_HEADER) inUse.add(database);
  }

  const journals = [...paths, ...blocked].filter((path) => JOURNAL.test(path));
  const incomplete = new Set(
    blocked.map(databaseOf).filter((path) => journals.some((each) => databaseOf(each) === path)),
  );
  for (const folder of new Set(paths.values().map(dirname))) {
    for (const { name } of await workspace.files.list(folder).catch(() => [])) {
      const path = JOURNAL.test(name) ? join(folder, name) : undefined;
      if (!path || paths.has(path) || !paths.has(databaseOf(path))) continue;
      if ((await workspace.files.inspect(path))?.size) incomplete.add(databaseOf(path));
    }
  }

  const left = [...paths].flatMap((path): Left[] => {
    if (inUse.has(databaseOf(path))) return [{ path, state: "kept", reason: "in_use" }];
    return incomplete.has(databaseOf(path)) ? [{ path, state: "kept", reason: "database" }] : [];
  });
  // A `-wal` that has gone by itself was written into its database, where its rows now are.
  const accounted = new Set([...paths, ...blocked, ...done]);
  const absorbed = done.filter((path) => basename(path).endsWith("-wal") && !accounted.has(databaseOf(path)));
  return [...left, ...absorbed.map((path): Left => ({ path: databaseOf(path), state: "kept", reason: "database" }))];
}
