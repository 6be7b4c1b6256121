// Says which files and folders are caches or build output. A tool makes them again, so they never count as changes. A
// file that git tracks is never one, whatever its name.
import { join, relative } from "node:path";
import { isWithin } from "../core/paths.ts";

const toSet = (list: string): Set<string> => new Set(list.split(/\s+/));

const CACHE_FOLDERS = toSet(`node_modules bower_components .pnpm-store .next .nuxt .svelte-kit .astro .angular .turbo
  .parcel-cache .vite .nyc_output __pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .venv .eggs
  .gradle .kotlin .dart_tool .zig-cache .stack-work .ccache CMakeFiles autom4te.cache`);
/** People keep their own work under these names too, so they count only where git ignores them. */
const OUTPUT_FOLDERS = toSet(`build _build .build dist dist-newstyle target obj zig-out coverage htmlcov .cache .deps
  .libs Pods DerivedData`);
/** The tools that make a cache or a virtual environment put one of these in it. */
const MARKERS = ["CACHEDIR.TAG", "pyvenv.cfg"];
const CACHES_AT_HOME = [".cache", ".npm", ".m2/repository", ".cargo/registry", "go/pkg", "Library/Caches"];

/** SQLite rebuilds a `-shm` file, and a `.bmo_` file is an edit that is being written. */
const CACHE_FILE =
  /\.(py[co]|o|class|gc(da|no)|tsbuildinfo)$|\.\w+-shm$|^(\.coverage(\..+)?|\.eslintcache|\.DS_Store|\.bmo_\w+\.tmp)$/;
const OUTPUT_FILE = /\.(a|d|lo|la|rlib|pdb|pch|gch)$/;
/** Matches how ELF, Mach-O and WebAssembly files begin, in hex. Windows' programs are known by their names. */
const MACHINE_CODE = /^(7f454c46|c[ef]faedfe|cafebabe|0061736d)/;
const MAY_BE_MACHINE_CODE = /^[^.]+$|\.(so(\.\d+)*|dylib|node|wasm|out|test)$/;

export function isCacheFolder(name: string, isIgnored: () => boolean = () => false): boolean {
  return CACHE_FOLDERS.has(name) || name.endsWith(".egg-info") || (OUTPUT_FOLDERS.has(name) && isIgnored());
}

/** Says whether a folder with these names in it is a cache. A project's own folder can be a virtual environment. */
export function hasCacheMarker(held: string[]): boolean {
  if (held.includes("CMakeCache.txt")) return !held.includes("CMakeLists.txt");
  return MARKERS.some((marker) => held.includes(marker)) && !held.some((name) => /^\.git$|\.py$/.test(name));
}

export function isCacheFile(name: string): boolean {
  return CACHE_FILE.test(name);
}

/** Says whether a regular file is what a compiler wrote. The ignore rules are asked only about a likely name. */
export function isBuildOutput(name: string, isIgnored: () => boolean, firstBytes: () => Uint8Array): boolean {
  if (OUTPUT_FILE.test(name) || /\.(exe|dll)$/i.test(name)) return isIgnored();
  return MAY_BE_MACHINE_CODE.test(name) && isIgnored() && MACHINE_CODE.test(firstBytes().toHex());
}

/** Says whether a path outside a scanned tree is a cache or lies in one, as far as the names below `top` can tell. */
export function isInCache(path: string, top: string, home: string): boolean {
  if (isWithin(home, path) && CACHES_AT_HOME.some((cache) => isWithin(join(home, cache), path))) {
    // A project can itself lie in such a folder.
    if (!isWithin(top, path) || isWithin(top, home)) return true;
  }
  return hasCacheName(isWithin(top, path) ? relative(top, path) : path);
}

/** Says whether one of the names in this path is always that of a cache. */
export function hasCacheName(path: string): boolean {
  const names = path.split(/[\\/]/);
  return names.some((name) => isCacheFolder(name)) || isCacheFile(names.at(-1) ?? "");
}
