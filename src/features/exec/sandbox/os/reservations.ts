import { lstatSync, readlinkSync, renameSync, symlinkSync } from "node:fs";
import { getErrorMessage } from "../../../../core/errors.ts";
import { newId } from "../../../../core/hash.ts";

/**
 * Keeps protected names as they were: absent, or a link to the same target. A mount would need a file to sit on,
 * which would show in the project, so what a script puts there is moved aside afterwards.
 */
export class Reservations {
  readonly #targets = new Map<string, string | undefined>();

  constructor(paths: string[]) {
    for (const path of paths) {
      const found = occupantOf(path);
      if (found !== OTHER) this.#targets.set(path, found);
    }
  }

  /** The user has approved a write there. */
  release(path: string): void {
    this.#targets.delete(path);
  }

  /** Says what it had to do. */
  enforce(): string[] {
    const changed = [...this.#targets].filter(([path, target]) => occupantOf(path) !== target);
    return changed.map(([path, target]) => restore(path, target));
  }
}

/** No link has an empty target. */
const OTHER = "";

function occupantOf(path: string): string | undefined {
  try {
    return lstatSync(path).isSymbolicLink() ? readlinkSync(path) : OTHER;
  } catch {
    return undefined;
  }
}

function restore(path: string, target: string | undefined): string {
  const aside = `${path}.${newId("refused")}`;
  try {
    const isOccupied = occupantOf(path) !== undefined;
    if (isOccupied) renameSync(path, aside);
    if (target !== undefined) symlinkSync(target, path);
    return `${path} is protected, so ${isOccupied ? `what appeared there was moved to ${aside}` : "it was put back"}.`;
  } catch (error) {
    return `${path} is protected, but was changed and could not be put back: ${getErrorMessage(error)}. Tell the user.`;
  }
}
