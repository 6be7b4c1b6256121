// Decides whether a folder is looked into, and lists it if so.
import { accessSync, constants, readdirSync, type Stats } from "node:fs";
import { basename } from "node:path";
import { hasCacheMarker, isCacheFolder } from "../../../../workspace/caches.ts";
import { attempt, statsOf } from "./disk.ts";
import type { Ignores } from "./ignores.ts";
import type { FolderRow } from "./store.ts";
import type { Folder, Tree } from "./tree.ts";

/** How much one scan takes on of folders that git does not track. Those that are left over stay unseen. */
const LIMITS = { untracked: 500_000, ignored: 50_000, milliseconds: 30_000 };

export interface Candidate {
  path: string;
  stats: Stats;
  parent: Folder | undefined;
  known: Folder | undefined;
  /** The role that it has had so far, here or under another name, if that is to stand. */
  settledRole: FolderRow["role"] | undefined;
}

export type Decision = Pick<Folder, "role" | "isTrackedOnly"> & { names: string[] };

/** Good for one scan, whose limits it counts against. */
export class Roles {
  readonly #tree: Tree;
  readonly #ignores: Ignores;
  readonly #deadline = performance.now() + LIMITS.milliseconds;
  readonly #counts = { untracked: 0, ignored: 0 };

  constructor(tree: Tree, ignores: Ignores) {
    this.#tree = tree;
    this.#ignores = ignores;
  }

  decide(candidate: Candidate): Decision {
    const { path, parent, settledRole } = candidate;
    const name = basename(path);
    const closed = (role: FolderRow["role"]): Decision => ({ role, names: [] });
    if (parent && name === ".git") return closed("unseen");
    const isTracked = parent?.repository?.tracksBelow(path) === true;
    const staysOpen = !parent || settledRole === "open" || isTracked;
    if (settledRole && !staysOpen) return closed(settledRole);
    const isNamedCache = parent?.isTrackedOnly || (parent && isCacheFolder(name, () => this.#ignores.hasFolder(path)));
    if (isNamedCache && !staysOpen) return closed("cache");

    const names = this.#list(candidate);
    if (!names) return closed("unseen");
    // Where git tracks more than a placeholder such as `.gitkeep`, people work, whatever the folder's name or marker.
    const holdsSource = (): boolean =>
      isTracked &&
      parent?.repository
        ?.filesIn(path)
        .keys()
        .some((each) => !each.startsWith(".")) === true;
    const isCache = isNamedCache ? !holdsSource() : parent !== undefined && !isTracked && hasCacheMarker(names);
    if (staysOpen) return { role: "open", names, isTrackedOnly: isCache };
    if (isCache) return closed("cache");
    return this.#hasRoomFor(path, names.length) ? { role: "open", names } : closed("unseen");
  }

  #list({ path, stats, known }: Candidate): string[] | undefined {
    this.#tree.watch(path, stats.dev);
    // A folder can be listed and yet not be entered.
    if ((stats.mode & 0o111) !== 0o111 && !attempt(() => accessSync(path, constants.X_OK) ?? true)) return undefined;
    // Its time is read again, because a change from before the watch began raises no event.
    const isUnchanged = known?.listedAt === stats.ctimeMs && statsOf(path)?.ctimeMs === known.listedAt;
    return isUnchanged ? known.listing.split("/").filter(Boolean) : attempt(() => readdirSync(path));
  }

  #hasRoomFor(path: string, count: number): boolean {
    const kind = this.#ignores.hasFolder(path) ? "ignored" : "untracked";
    const hasRoom = this.#counts[kind] + count <= LIMITS[kind] && performance.now() < this.#deadline;
    if (hasRoom) this.#counts[kind] += count;
    return hasRoom;
  }
}
