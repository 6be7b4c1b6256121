import { closeSync, lstatSync, openSync, readdirSync, readSync, type Stats } from "node:fs";
import { basename, dirname, join } from "node:path";
import { getErrorCode, getErrorMessage, Problem } from "../../../core/errors.ts";
import { isWithin } from "../../../core/paths.ts";
import { realPath } from "../../../workspace/real-path.ts";

const START_BYTES = 256 * 1024;

/** Of a link, and never of what it leads to. */
export function look(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (getErrorCode(error) === "ENOTDIR") return undefined;
    throw unreadable(path, error);
  }
}

/** Nothing, unless it is a real folder. */
export function childrenOf(path: string): string[] {
  if (!look(path)?.isDirectory()) return [];
  try {
    return readdirSync(path)
      .sort()
      .map((name) => join(path, name));
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** Everything below a path, and then the path itself. */
export function treeOf(path: string): string[] {
  return [...childrenOf(path).flatMap(treeOf), path];
}

/** The fewest paths that cover all of `path` but what is spared. */
export function without(path: string, spared: string[]): string[] {
  if (spared.includes(path) || !look(path)) return [];
  if (!spared.some((each) => isWithin(path, each))) return [path];
  return childrenOf(path).flatMap((child) => without(child, spared));
}

/** With the links above it resolved. It may be a link itself. */
export function placeOf(path: string): string {
  return join(realPath(dirname(path)), basename(path));
}

/** How a plain file begins. Anything else, or a file that cannot be read, is empty. */
export function startOf(path: string): string {
  if (!look(path)?.isFile()) return "";
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, "r");
    const bytes = Buffer.alloc(START_BYTES);
    return bytes.toString("utf8", 0, readSync(descriptor, bytes));
  } catch {
    return "";
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

function unreadable(path: string, error: unknown): Problem {
  return new Problem(
    `bmo cannot look into ${path}: ${getErrorMessage(error)}. Nothing was changed. Mend that, and try again.`,
  );
}
