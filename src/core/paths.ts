import { dirname, isAbsolute, relative, sep } from "node:path";

/** Whether `path` is `folder` or lies below it. */
export function isWithin(folder: string, path: string): boolean {
  const route = relative(folder, path);
  return route !== ".." && !route.startsWith(`..${sep}`) && !isAbsolute(route);
}

/** `top`, then each folder on the way down to `bottom`, which lies within it. */
export function listFoldersDown(top: string, bottom: string): string[] {
  if (bottom === top || bottom === dirname(bottom)) return [bottom];
  return [...listFoldersDown(top, dirname(bottom)), bottom];
}

/** Relative to `cwd` when it lies there, and otherwise in full. */
export function displayPath(cwd: string, path: string): string {
  return isWithin(cwd, path) ? relative(cwd, path) || "." : path;
}

/** A glob that matches just this path. */
export function escapeGlob(path: string): string {
  return path.replaceAll("\\", "/").replace(/[*?[\]{}]/g, "\\$&");
}
