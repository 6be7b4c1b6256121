import { accessSync, constants, realpathSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Environment, findDirs } from "../../../config/dirs.ts";
import { isWithin } from "../../../core/paths.ts";
import { look, placeOf } from "./disk.ts";
import type { Left } from "./render.ts";

const NPM = "npm installed it. Remove it with `npm uninstall -g bmo`.";

export interface Program {
  /** The executable, if it is bmo's to delete. */
  executable?: string;
  left: Left[];
}

export function findProgram(env: Environment): Program {
  // Run from source, the executable is Bun itself.
  const path = Bun.isStandaloneExecutable ? realpathSync(process.execPath) : join(import.meta.dir, "..", "..", "..");
  const leave = (because: string): Program => ({ left: [{ path, because }] });
  const command = Bun.which("bmo", { PATH: env.PATH ?? "" });
  if (/[\\/]node_modules[\\/]/i.test(path)) {
    // Where npm's folder is another user's, the launcher compiles into the cache, of which npm knows nothing.
    const isCached = Bun.isStandaloneExecutable && isWithin(placeOf(findDirs(env).cache), path);
    return isCached ? { executable: path, left: [{ path: command ?? "bmo", because: NPM }] } : leave(NPM);
  }
  if (!Bun.isStandaloneExecutable) return leave("bmo runs from this source, which is yours to delete.");
  if (!isWritable(dirname(path))) return leave("you may not change its folder. Delete it as an administrator.");

  const isLink = command && look(command)?.isSymbolicLink() && realpathSync(command) === path;
  const left = isLink ? [{ path: placeOf(command), because: "it is a link to bmo, which bmo did not make." }] : [];
  return { executable: path, left };
}

/** Windows lets no running executable be deleted, so there `cmd` does it a moment after bmo has ended. */
export function deleteExecutable(path: string, env: Environment): void {
  if (process.platform !== "win32") {
    rmSync(path);
    return;
  }
  const system = join(env.SystemRoot ?? "C:\\Windows", "System32");
  const script = 'for /l %n in (1,1,30) do if exist "!BMO_FILE!" (ping -n 2 127.0.0.1 >nul & del /f /q "!BMO_FILE!")';
  Bun.spawn([join(system, "cmd.exe"), "/d", "/v:on", "/s", "/c", `"${script}"`], {
    cwd: system,
    env: { ...env, BMO_FILE: path },
    stdio: ["ignore", "ignore", "ignore"],
    detached: true,
    windowsHide: true,
    windowsVerbatimArguments: true,
  }).unref();
}

function isWritable(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
