import { statSync } from "node:fs";
import { basename } from "node:path";
import type { Files } from "../../../workspace/files.ts";
import { isServedBy, type Launch } from "./roster.ts";

/** When one changes, so have the packages, which lie in ignored folders that are not surveyed. */
const LOCK_FILES = ["package-lock.json", "bun.lock", "yarn.lock", "pnpm-lock.yaml", "uv.lock", "poetry.lock"];
const SETTINGS = ["tsconfig*.json", "go.sum", "Cargo.lock"];

export const CHANGE = { created: 1, changed: 2, deleted: 3 } as const;

export interface DiskChange {
  path: string;
  type: (typeof CHANGE)[keyof typeof CHANGE];
}

export function changesPackages({ path }: DiskChange): boolean {
  return LOCK_FILES.includes(basename(path));
}

/**
 * Stands in for an editor's file watcher. It looks just before the server is used, so it cannot lag behind a command,
 * an undo or the user's own editor.
 */
export class Survey {
  readonly #launch: Launch;
  readonly #disk: Files;
  readonly #glob: string;
  readonly #stamps = new Map<string, string>();

  constructor(launch: Launch, disk: Files) {
    const { filetypes, markers } = launch.definition;
    const names = [...markers.map((marker) => basename(marker)), ...LOCK_FILES, ...SETTINGS];
    this.#launch = launch;
    this.#disk = disk;
    this.#glob = `{${[...filetypes.map((filetype) => `*.${filetype}`), ...names].join(",")}}`;
  }

  /** What has changed since the last look. `suspects` may be ignored files, or lie past the limit of a listing. */
  async changes(suspects: string[], signal: AbortSignal): Promise<DiskChange[]> {
    const { hits } = await this.#disk.search({ path: this.#launch.root, glob: this.#glob }, signal);
    const own = suspects.filter((path) => isServedBy(this.#launch, path));
    const changes: DiskChange[] = [];
    for (const path of new Set([...this.#stamps.keys(), ...hits.map((hit) => hit.path), ...own])) {
      const [before, now] = [this.#stamps.get(path), stampOf(path)];
      if (before === now) continue;
      changes.push({ path, type: before ? (now ? CHANGE.changed : CHANGE.deleted) : CHANGE.created });
      if (now) this.#stamps.set(path, now);
      else this.#stamps.delete(path);
    }
    return changes;
  }
}

function stampOf(path: string): string | undefined {
  try {
    const { ino, size, ctimeMs } = statSync(path);
    return `${ino} ${size} ${ctimeMs}`;
  } catch {
    return undefined;
  }
}
