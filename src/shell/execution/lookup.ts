import { constants } from "node:fs";
import { delimiter } from "node:path";
import { canAccess, statOf } from "../io/files.ts";
import type { ShellState } from "../state/shell.ts";

const isWindows = process.platform === "win32";

export function hasSlash(name: string): boolean {
  return name.includes("/") || (isWindows && name.includes("\\"));
}

export function isExecutable(shell: ShellState, path: string): boolean {
  const absolute = shell.path(path);
  return statOf(absolute)?.isDirectory() === false && canAccess(absolute, constants.X_OK);
}

/** Every file that `name` could mean, in order, spelled as the search path spells it. */
export function filesOnPath(
  shell: ShellState,
  name: string,
  searchPath = shell.variables.text("PATH") ?? "",
): IteratorObject<string, undefined> {
  const suffixes = isWindows ? [...(shell.variables.text("PATHEXT") ?? ".EXE;.CMD;.BAT").split(";"), ""] : [""];
  const inFolder = (folder: string): string => `${(folder || ".").replace(/\/$/, "")}/${name}`;
  return (hasSlash(name) ? [name] : searchPath.split(delimiter).map(inFolder))
    .values()
    .flatMap((path) => suffixes.map((suffix) => path + suffix))
    .filter((path) => statOf(shell.path(path))?.isDirectory() === false);
}

/** The file that running `name` would try. One that cannot be executed is the last resort. */
export function findProgram(shell: ShellState, name: string, searchPath?: string): string | undefined {
  const hashed = searchPath === undefined ? shell.hashed.get(name)?.path : undefined;
  const checks = shell.options.has("checkhash") || shell.options.has("posix");
  if (hashed !== undefined && (!checks || isExecutable(shell, hashed))) return hashed;
  const executable = filesOnPath(shell, name, searchPath).find((path) => isExecutable(shell, path));
  return executable ?? (hasSlash(name) ? name : filesOnPath(shell, name, searchPath).next().value);
}

export function rememberProgram(shell: ShellState, name: string, path: string): void {
  if (hasSlash(name) || !shell.options.has("hashall")) return;
  shell.hashed.set(name, { path, hits: (shell.hashed.get(name)?.hits ?? 0) + 1 });
}
