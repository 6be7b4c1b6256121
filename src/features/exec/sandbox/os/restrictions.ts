// Scans the disk for the files that the `os` sandbox must hide or keep from being changed.
import { accessSync, constants, type Dirent, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import type { Place } from "../../../../core/effect.ts";
import { getErrorCode, Problem, tryOrUndefined } from "../../../../core/errors.ts";
import { findDenial, isConcealed, isFreeSkillFile, isProtected } from "../../../../policy/paths.ts";
import type { Rules } from "../../../../policy/rules.ts";
import { holdsCredentials } from "../../../../policy/sensitive.ts";
import { realPath } from "../../../../workspace/paths.ts";

const MAX_FOLDERS = 200_000;
const FOLDERS_BETWEEN_PAUSES = 500;
/** Timestamps are coarse, so a folder that changed this recently could change again and keep its own. */
const SETTLING_MS = 2000;

/** Commands must not read this path, or must not change it. */
export interface Restriction extends Place {
  access: "none" | "read";
  isFolder: boolean;
}

interface Listing {
  changedAt: number;
  /** These are the subfolders, and the files and links that policy cares about. */
  entries: Dirent[];
}

/** Finds policy's secret, denied and protected files on disk. A folder is listed again only if it has changed. */
export class RestrictionScanner {
  readonly #rules: Rules;
  readonly #listings = new Map<string, Listing>();

  constructor(rules: Rules) {
    this.#rules = rules;
  }

  /** Says what policy makes of one path, followed through its links. */
  scanPath(named: string): Restriction[] {
    const stats = tryOrUndefined(() => statSync(named));
    if (!stats) return [];
    const path = realPath(named);
    return this.#judge(path === named ? { path } : { path, alias: named }, stats.isDirectory());
  }

  async scanFolder(top: string, levels: number, signal: AbortSignal): Promise<Restriction[]> {
    const restrictions: Restriction[] = [];
    const folders = [{ folder: top, level: 1 }];
    for (const [index, { folder, level }] of folders.entries()) {
      if (index % FOLDERS_BETWEEN_PAUSES === 0) await new Promise(setImmediate);
      signal.throwIfAborted();
      if (index > MAX_FOLDERS) {
        throw new Problem(`${top} has over ${MAX_FOLDERS} folders, too many to check for secrets. Use a smaller one.`);
      }
      const entries = this.#list(folder);
      // A folder that cannot be listed is hidden, since its owner could open it again from inside.
      if (!entries) restrictions.push({ path: folder, access: "none", isFolder: true });
      for (const entry of entries ?? []) {
        const path = join(folder, entry.name);
        const found = entry.isSymbolicLink() ? this.scanPath(path) : this.#judge({ path }, entry.isDirectory());
        restrictions.push(...found);
        const isOpen = entry.isDirectory() && found[0]?.access !== "none";
        if (isOpen && level < levels && !this.#canSkip(path)) folders.push({ folder: path, level: level + 1 });
      }
    }
    return restrictions;
  }

  /** Judges a place. A folder counts only if anything in it would, since `.env` may be a virtual environment. */
  #judge(place: Place, isFolder: boolean): Restriction[] {
    const content = isFolder ? { path: `${place.path}/…`, alias: place.alias && `${place.alias}/…` } : place;
    const isFree = isFreeSkillFile(content, this.#rules) && !findDenial(content, this.#rules);
    if (isConcealed(content, this.#rules) && !isFree && !this.#isPlainNpmrc(place))
      return [{ ...place, access: "none", isFolder }];
    return isProtected(content, this.#rules) ? [{ ...place, access: "read", isFolder }] : [];
  }

  /** Tells whether a file is an `.npmrc` without credentials. Hiding that would send installs to another registry. */
  #isPlainNpmrc(place: Place): boolean {
    if (basename(place.path) !== ".npmrc" || findDenial(place, this.#rules)) return false;
    const text = tryOrUndefined(() => (statSync(place.path).isFile() ? readFileSync(place.path, "utf8") : undefined));
    return text !== undefined && !holdsCredentials(text);
  }

  #canSkip(folder: string): boolean {
    if (folder.endsWith("/.git/objects")) return true;
    return this.#rules.permissions.denied_paths.length === 0 && /\/(node_modules|site-packages)$/.test(folder);
  }

  /** Lists what matters in a folder. Returns undefined if permission is denied. */
  #list(folder: string): Dirent[] | undefined {
    try {
      const changedAt = statSync(folder).ctimeMs;
      const known = this.#listings.get(folder);
      if (known?.changedAt === changedAt) return known.entries;
      accessSync(folder, constants.R_OK | constants.X_OK);
      const entries = readdirSync(folder, { withFileTypes: true }).filter((entry) => this.#isRelevant(folder, entry));
      if (Date.now() - changedAt > SETTLING_MS) this.#listings.set(folder, { changedAt, entries });
      return entries;
    } catch (error) {
      return getErrorCode(error) === "EACCES" && tryOrUndefined(() => statSync(folder)) ? undefined : [];
    }
  }

  #isRelevant(folder: string, entry: Dirent): boolean {
    if (entry.isDirectory()) return true;
    const place = { path: join(folder, entry.name) };
    const content = entry.isSymbolicLink() ? [place, { path: `${place.path}/…` }] : [place];
    return content.some((each) => isConcealed(each, this.#rules) || isProtected(each, this.#rules));
  }
}
