import { lstatSync, readlinkSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join, parse, sep } from "node:path";
import { Problem } from "../core/errors.ts";

const MAX_LINKS = 40;

/**
 * Where the kernel would arrive, walking one name at a time: `link/..` is the parent of the link's target, and a
 * dangling link leads to the file that writing through it would create.
 */
export function realPath(path: string): string {
  const pending = namesIn(path);
  let current = parse(path).root;
  let links = 0;
  for (let name = pending.shift(); name !== undefined; name = pending.shift()) {
    const next = name === ".." ? dirname(current) : join(current, name);
    const target = linkTarget(next);
    if (target === undefined) {
      current = next;
      continue;
    }
    if (++links > MAX_LINKS) throw new Problem(`${path} is a loop of symbolic links. Use another path.`);
    if (isAbsolute(target)) current = parse(target).root;
    pending.unshift(...namesIn(target));
  }
  return process.platform === "linux" ? current : withStoredCase(current);
}

function namesIn(path: string): string[] {
  return path.slice(parse(path).root.length).split(sep === "/" ? "/" : /[\\/]/);
}

function linkTarget(path: string): string | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(path) : undefined;
  } catch {
    return undefined;
  }
}

/** On macOS and Windows `SECRETS` opens `secrets`, and policy must see the name that its rules use. */
function withStoredCase(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return path === dirname(path) ? path : join(withStoredCase(dirname(path)), parse(path).base);
  }
}
