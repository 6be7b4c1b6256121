// Resolves links and `~` in this machine's paths. The path helpers that need no disk are in core/paths.ts.
import { lstatSync, readlinkSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join, parse, sep } from "node:path";
import { Problem, tryOrUndefined } from "../core/errors.ts";

const MAX_LINKS = 40;

/**
 * Finds where the kernel would arrive, walking one name at a time: `link/..` is the parent of the link's target, and a
 * dangling link leads to the file that writing through it would create.
 */
export function realPath(path: string): string {
  const pending = splitPath(path);
  let current = parse(path).root;
  let links = 0;
  for (let name = pending.shift(); name !== undefined; name = pending.shift()) {
    const next = name === ".." ? dirname(current) : join(current, name);
    const target = readLinkTarget(next);
    if (target === undefined) {
      current = next;
      continue;
    }
    if (++links > MAX_LINKS) throw new Problem(`${path} is a loop of symbolic links. Use another path.`);
    if (isAbsolute(target)) current = parse(target).root;
    pending.unshift(...splitPath(target));
  }
  return process.platform === "linux" ? current : toStoredCase(current);
}

function splitPath(path: string): string[] {
  return path.slice(parse(path).root.length).split(sep === "/" ? "/" : /[\\/]/);
}

function readLinkTarget(path: string): string | undefined {
  return tryOrUndefined(() =>
    lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(path) : undefined,
  );
}

/** On macOS and Windows `SECRETS` opens `secrets`, and policy must see the name that its rules use. */
function toStoredCase(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return path === dirname(path) ? path : join(toStoredCase(dirname(path)), parse(path).base);
  }
}

/** Says whether a path is `~`, or lies below that. */
export function isFromHome(written: string): boolean {
  return /^~($|[\\/])/.test(written);
}

/** Spells out a leading `~`, and changes nothing else. */
export function expandHome(written: string, home: string): string {
  return isFromHome(written) ? home + written.slice(1) : written;
}

/** Says whether one of the folders holds the path, at any depth. */
export function isBelowAny(folders: ReadonlySet<string>, path: string): boolean {
  const folder = dirname(path);
  return folder !== path && (folders.has(folder) || isBelowAny(folders, folder));
}
