import type { Stats } from "node:fs";
import { readAttributes } from "../../../../workspace/attributes.ts";

/** A tree shows that it has no use for attributes by having none on so many files and folders. */
const ENOUGH_WITHOUT = 2000;

/** Reads attributes for one scan. To ask about each file of a large checkout would make the scan a sixth slower. */
export class AttributeReader {
  #without = 0;
  #hasMetAny = false;
  /** The ticks of the file system's clock in which a file was made without attributes. */
  readonly #plainTicks = new Set<number>();

  /** Gives them in JSON, or null for none. */
  read(path: string): string | null {
    const attributes = readAttributes(path);
    if (attributes) this.#hasMetAny = true;
    else this.#without++;
    return attributes ? JSON.stringify(attributes) : null;
  }

  /**
   * Setting an attribute moves a file's ctime. So a committed file is taken to have none if it has not changed since
   * the tick in which it was made along with others that have none, as by a checkout. A file whose group bits grant
   * more than everyone has is always asked about, since those bits may be the mask of an ACL.
   */
  readCommitted(path: string, { birthtimeMs, ctimeMs, mtimeMs, mode }: Stats): string | null {
    if (this.#hasMetAny || birthtimeMs !== ctimeMs || mtimeMs !== ctimeMs || (mode >> 3) & ~mode & 0o7)
      return this.read(path);
    if (this.#without >= ENOUGH_WITHOUT && this.#plainTicks.has(ctimeMs)) return null;
    this.#plainTicks.add(ctimeMs);
    return this.read(path);
  }
}
