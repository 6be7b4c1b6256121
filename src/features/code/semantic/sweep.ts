import { readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";

/** Removes whatever in the folder has not been touched for that long. */
export function sweep(folder: string, ageMs: number): void {
  for (const path of readdirSync(folder).map((name) => join(folder, name))) {
    const touchedAt = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Date.now() - touchedAt > ageMs) rmSync(path, { recursive: true, force: true });
  }
}
