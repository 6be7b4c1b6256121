import { readdir, stat } from "node:fs/promises";
import { basename, join, relative, sep } from "node:path";
import { diskFiles, findDirs } from "../../../api/index.ts";
import { resolveMention } from "./mentions.ts";

export interface Places {
  cwd: string;
  /** Where ripgrep is unpacked, if not in the user's cache. */
  cacheFolder?: string;
}

const MAX_PATHS = 100;
const TIME_LIMIT_MS = 1000;

/** What a partly typed path may mean: entries of its folder, then files anywhere below `cwd`. Folders end in `/`. */
export async function pathsFor(typed: string, places: Places, signal: AbortSignal): Promise<string[]> {
  if (typed === "~") return ["~/"];
  const found = await Promise.allSettled([inFolder(typed, places.cwd), inProject(typed, places, signal)]);
  const paths = found.flatMap((result) => (result.status === "fulfilled" ? result.value : []));
  return [...new Set(paths)].slice(0, MAX_PATHS);
}

async function inFolder(typed: string, cwd: string): Promise<string[]> {
  const route = typed.slice(0, typed.lastIndexOf("/") + 1);
  const start = typed.slice(route.length).toLowerCase();
  const folder = resolveMention(route, cwd);
  const names = (await readdir(folder))
    .filter((name) => (start ? name.toLowerCase().startsWith(start) : !name.startsWith(".")))
    .sort()
    .slice(0, MAX_PATHS);
  return Promise.all(
    names.map(async (name) => {
      const status = await stat(join(folder, name)).catch(() => undefined);
      return route + name + (status?.isDirectory() ? "/" : "");
    }),
  );
}

async function inProject(typed: string, { cwd, cacheFolder }: Places, signal: AbortSignal): Promise<string[]> {
  if (/^(~|\.\.?)?\/|\/$|^.?$/.test(typed)) return [];
  const part = typed.toLowerCase();
  const name = basename(part);
  const limit = AbortSignal.any([signal, AbortSignal.timeout(TIME_LIMIT_MS)]);
  const { hits } = await diskFiles(cacheFolder ?? findDirs(process.env).cache).search(
    { path: cwd, glob: globFor(name) },
    limit,
  );
  const rank = (path: string): number => (basename(path).toLowerCase().startsWith(name) ? 0 : 1);
  return hits
    .map(({ path }) => relative(cwd, path).replaceAll(sep, "/"))
    .filter((path) => path.toLowerCase().includes(part))
    .sort((a, b) => rank(a) - rank(b) || a.length - b.length || (a < b ? -1 : 1));
}

/** Matches at least the names that hold `part`, in either letter case. */
function globFor(part: string): string {
  const letters = part.replace(/[^a-z\d]+/g, "*").replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);
  return `*${letters}*`.replace(/\*+/g, "*");
}
