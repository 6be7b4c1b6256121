import { Database } from "bun:sqlite";
import { existsSync, readdirSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { type Environment, findDefaultDirs, findDirs, PRESENCE_FILE } from "../../../config/dirs.ts";
import { getErrorCode } from "../../../core/errors.ts";

const LISTING_LIMIT_MS = 20_000;

/** The signs of any other bmo that uses these folders or this executable. */
export function signsOfRunning(env: Environment): string[] {
  const folders = new Set([findDirs(env), findDefaultDirs(env)].flatMap(({ data, cache }) => [data, cache]));
  // Run from source, the executable is Bun, and what else Bun runs is no concern of bmo's.
  const processes = Bun.isStandaloneExecutable ? processesOf(process.execPath, env) : [];
  return [
    ...processes.filter((pid) => pid !== process.pid).map((pid) => `process ${pid} runs ${process.execPath}`),
    ...[...folders].filter(isInUse).map((folder) => `${folder} is in use`),
  ];
}

function isInUse(folder: string): boolean {
  const file = join(folder, PRESENCE_FILE);
  if (!existsSync(file)) return false;
  try {
    using glance = new Database(file, { readwrite: true });
    glance.run("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE; ROLLBACK");
    return false;
  } catch (error) {
    return getErrorCode(error) === "SQLITE_BUSY";
  }
}

function processesOf(executable: string, env: Environment): number[] {
  if (process.platform === "linux") {
    const pids = existsSync("/proc") ? readdirSync("/proc").filter((name) => /^\d+$/.test(name)) : [];
    return pids.filter((pid) => executableOf(pid) === executable).map(Number);
  }
  const powershell = join(env.SystemRoot ?? "C:\\Windows", "System32", "WindowsPowerShell", "v1.0", "powershell.exe");
  const command =
    process.platform === "win32"
      ? [powershell, "-NoProfile", "-Command", "(Get-Process | Where-Object Path -eq $env:BMO_FILE).Id"]
      : ["/usr/sbin/lsof", "-t", "-a", "-d", "txt", "--", executable];
  const { stdout } = Bun.spawnSync(command, { env: { ...env, BMO_FILE: executable }, timeout: LISTING_LIMIT_MS });
  return (stdout.toString().match(/\d+/g) ?? []).map(Number);
}

/** One that was started before an upgrade counts too. Another user's, or one that has just ended, has none. */
function executableOf(pid: string): string | undefined {
  try {
    return readlinkSync(`/proc/${pid}/exe`).replace(/ \(deleted\)$/, "");
  } catch {
    return undefined;
  }
}
