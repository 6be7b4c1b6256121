// Helpers for absolute paths, none of which touches the disk.
import { dirname, isAbsolute, relative, sep } from "node:path";

/** Says whether `path` is `folder` or lies below it. */
export function isWithin(folder: string, path: string): boolean {
  const route = relative(folder, path);
  return route !== ".." && !route.startsWith(`..${sep}`) && !isAbsolute(route);
}

/** Lists `top`, and then each folder on the way down to `bottom`, which lies within it. */
export function listFoldersDown(top: string, bottom: string): string[] {
  if (bottom === top || bottom === dirname(bottom)) return [bottom];
  return [...listFoldersDown(top, dirname(bottom)), bottom];
}

/** Shows a path relative to `cwd` when it lies there, and otherwise in full. */
export function displayPath(cwd: string, path: string): string {
  return isWithin(cwd, path) ? relative(cwd, path) || "." : path;
}

/** Gives a glob that matches just this path. */
export function toExactGlob(path: string): string {
  return path.replaceAll("\\", "/").replace(/[*?[\]{}]/g, "\\$&");
}
