// Finds bmo's own folders and its own executable.
import { statSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";

export type Environment = Record<string, string | undefined>;

export interface Dirs {
  home: string;
  config: string;
  data: string;
  cache: string;
}

export function findDirs(env: Environment): Dirs {
  const home = env.HOME || homedir();
  // The XDG specification says to ignore a relative path.
  const under = (base: string | undefined, fallback: string): string =>
    join(base && isAbsolute(base) ? base : join(home, fallback), "bmo");
  return {
    home,
    config: resolve(env.BMO_GLOBAL_CONFIG || under(env.XDG_CONFIG_HOME, ".config")),
    data: resolve(env.BMO_GLOBAL_DATA || under(env.XDG_DATA_HOME, ".local/share")),
    cache: under(env.XDG_CACHE_HOME, ".cache"),
  };
}

/** Says where the folders would be if no variable of bmo's own had moved them. */
export function findDefaultDirs(env: Environment): Dirs {
  return findDirs({ ...env, BMO_GLOBAL_CONFIG: undefined, BMO_GLOBAL_DATA: undefined });
}

/** Each running bmo locks this empty file in the data and cache folders. A lock ends with its holder. */
export const PRESENCE_FILE = "bmo.lock";

/** Says where the embedded ripgrep is unpacked. It has a folder to itself, which can therefore go on a PATH. */
export function getRipgrepPath(cacheFolder: string): string {
  return join(cacheFolder, "ripgrep", process.platform === "win32" ? "rg.exe" : "rg");
}

/** Gives the command that starts this same bmo again, for its child roles. */
export function getOwnCommand(): string[] {
  if (Bun.isStandaloneExecutable) return [process.execPath];
  const repository = join(import.meta.dir, "..", "..");
  // Left to itself, Bun would obey the `.env` and `bunfig.toml` of whichever project the child starts in.
  const isolation = ["--no-env-file", "--no-install", `--config=${join(repository, "bunfig.toml")}`];
  return [process.execPath, ...isolation, join(repository, "src", "main.ts")];
}

/**
 * Gives an id that differs between any two executables. There is none when bmo runs from source, which may change at
 * any time.
 */
export function getBuildId(): string | undefined {
  const stats = Bun.isStandaloneExecutable ? statSync(process.execPath, { throwIfNoEntry: false }) : undefined;
  return stats && `${stats.size}:${stats.mtimeMs}`;
}
