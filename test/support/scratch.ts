// These helpers make temporary folders and fill them with files.

import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

export type Tree = Record<string, string | Uint8Array>;

let base: string | undefined;

/** A new folder holding `files`, which lasts until `removeScratch`. */
export function scratch(files: Tree = {}): string {
  base ??= realpathSync(mkdtempSync(join(tmpdir(), "bmo-test-")));
  const folder = mkdtempSync(join(base, "f"));
  writeTree(folder, files);
  return folder;
}

export function writeTree(folder: string, files: Tree): void {
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }
}

export function removeScratch(): void {
  if (base) rmSync(base, { recursive: true, force: true });
  base = undefined;
}
