// A workspace is a project's folders, files and encodings. It turns the names that a model or a person gives into real
// paths.
import { existsSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import type { Place } from "../core/effect.ts";
import { Problem, UsageProblem } from "../core/errors.ts";
import { displayPath, isWithin } from "../core/paths.ts";
import type { Files } from "./files.ts";
import { expandHome, isFromHome, realPath } from "./paths.ts";

export interface Folders {
  /** This is the repository's top, or the working folder outside a repository. */
  root: string;
  /** This is the working folder, where relative paths begin. */
  cwd: string;
}

export interface Workspace extends Folders {
  files: Files;
  encodings: Encodings;
  /** Gives what `~` means. Asking starts the sandbox, which alone knows. */
  home(): Promise<string>;
  /** Finds the place that a path names, relative to `from` or else the working folder. */
  locate(name: string, from?: string): Promise<Place>;
  /** Gives a path as people and the model should see it. */
  show(path: string): string;
}

/** This is what `[options.encodings]` says. */
interface Encodings {
  /** These are all the encodings that the setting names. */
  names: string[];
  of(path: string): string | undefined;
}

const NO_ENCODINGS: Encodings = { names: [], of: () => undefined };

export function findFolders(folder: string, home: string): Folders {
  const cwd = realPath(resolve(folder));
  if (!existsSync(cwd) || !statSync(cwd).isDirectory()) {
    throw new UsageProblem(`${folder} is not a folder. Give --cwd one that exists.`);
  }
  // A repository of dotfiles must not turn the whole home folder into the workspace.
  for (let root = cwd; !isWithin(root, home) && root !== dirname(root); root = dirname(root)) {
    if (existsSync(join(root, ".git"))) return { root, cwd };
  }
  return { root: cwd, cwd };
}

export function openWorkspace(
  folders: Folders,
  homeFolder: string | Workspace["home"],
  files: Files,
  encodings: Encodings = NO_ENCODINGS,
): Workspace {
  const home = typeof homeFolder === "string" ? async (): Promise<string> => homeFolder : homeFolder;

  async function locate(name: string, from: string = folders.cwd): Promise<Place> {
    if (name.includes("\0")) throw new Problem("A path cannot hold a NUL character. Check the path.");
    const expanded = isFromHome(name) ? expandHome(name, await home()) : name;
    // The path is joined by hand, since `resolve` would fold `link/..` before the link is followed.
    const named = isAbsolute(expanded) ? expanded : `${from}${sep}${expanded}`;
    const path = await files.realPath(named);
    const alias = resolve(named);
    return alias === path ? { path } : { path, alias };
  }
  return { ...folders, files, encodings, home, locate, show: (path) => displayPath(folders.cwd, path) };
}

/** As in an ignore file, a pattern without a slash matches at any depth, a folder covers all in it, and the last wins. */
export function compileEncodings(table: Record<string, string>, root: string, home: string): Encodings {
  const rules = Object.entries(table).map(([written, name]) => {
    const pattern = toSlashes(expandHome(written, home)).replace(/\/$/, "");
    const anchored = pattern.includes("/") ? pattern.replace(/^\.\//, "") : `**/${pattern}`;
    const globs = [anchored, `${anchored}/**`].map((glob) => new Bun.Glob(glob));
    return { name, globs, isFromRoot: !isAbsolute(pattern) };
  });
  return {
    names: Object.values(table),
    of: (path) =>
      rules.findLast(({ globs, isFromRoot }) => {
        if (isFromRoot && !isWithin(root, path)) return false;
        const route = toSlashes(isFromRoot ? relative(root, path) : path);
        return globs.some((glob) => glob.match(route));
      })?.name,
  };
}

function toSlashes(path: string): string {
  return path.replaceAll(sep, "/").normalize();
}

/**
 * Finds the place that a model or a person means by a name. Neither can see a narrow space or a decomposed accent, so a
 * name that does not exist stands for one that looks the same. A command's names are exact, and go by `locate` alone.
 */
export async function locateLoosely(workspace: Workspace, name: string): Promise<Place> {
  const place = await workspace.locate(name);
  // An alias has had `link/..` folded, and may then lead elsewhere.
  const written = place.alias && !name.includes("..") ? place.alias : place.path;
  const stored = await resolveLookalikes(workspace.files, written);
  return stored === written ? place : workspace.locate(stored);
}

/** Replaces each missing name in a path with the one in its folder that looks the same. */
export async function resolveLookalikes(files: Files, path: string): Promise<string> {
  const isSettled = (each: string): Promise<boolean> => files.inspect(each).then(Boolean, () => true);
  if (path === dirname(path) || (await isSettled(path))) return path;
  const folder = await resolveLookalikes(files, dirname(path));
  const name = basename(path);
  const look = normalizeLookalikes(name);
  const entries = await files.list(folder).catch(() => []);
  const alike = entries.map((entry) => entry.name).filter((each) => normalizeLookalikes(each) === look);
  if (alike.length <= 1 || alike.includes(name)) return join(folder, alike.length === 1 ? (alike[0] ?? name) : name);
  throw new Problem(
    `${name} does not exist, and ${alike.length} names look like it: ${alike.map(escapeName).sort().join(", ")}. ` +
      "Give one of them exactly.",
  );
}

function normalizeLookalikes(name: string): string {
  return name
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .normalize()
    .replace(/\s/g, " ")
    .replace(/[\u2010\u2011]/g, "-")
    .replace(/[\u2018\u2019]/g, "'")
    .trim();
}

function escapeName(name: string): string {
  return JSON.stringify(name).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
