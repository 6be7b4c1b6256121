// Carries out an uninstall, once no other bmo is running and the user has agreed.
import { Database } from "bun:sqlite";
import { existsSync, readdirSync, readlinkSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { unescape as decode } from "node:querystring";
import { type AgentRuntime, type Call, confirmChange } from "../../../agent/index.ts";
import { type Environment, findDefaultDirs, findDirs, PRESENCE_FILE } from "../../../config/dirs.ts";
import { Conflict, getErrorCode, getErrorMessage, Problem } from "../../../core/errors.ts";
import { type Keychain, KeyStore } from "../../../providers/credentials.ts";
import { listTreePaths } from "./own-files.ts";
import { planUninstall, type UninstallPlan } from "./plan.ts";
import { formatSection, renderLeftInPlace, type UninstallReport } from "./report.ts";

interface UninstallInput {
  dry_run: boolean;
  yes?: boolean;
  keep_data: boolean;
}

const LISTING_TIMEOUT_MS = 20_000;

export async function uninstall(input: UninstallInput, call: Call, agent: AgentRuntime): Promise<UninstallReport> {
  const { env } = agent.options;
  const plan = planUninstall(agent, input.keep_data);
  const paths = listAllPaths(plan);
  const running = findSignsOfRunning(env);
  const keychain_keys = plan.keychainMarkers.map(parseMarkerName);
  const report = { dry_run: input.dry_run, paths, keychain_keys, left: plan.left, running };
  if (input.dry_run) return report;

  refuseIfRunning(running);
  if (!input.yes && paths.length > 0) {
    await confirmChange(call, describePlan(plan, input.keep_data), "Uninstall bmo?", "this cannot be undone");
    refuseIfRunning(findSignsOfRunning(env));
    if (!Bun.deepEquals(listAllPaths(planUninstall(agent, input.keep_data)), paths)) {
      throw new Conflict("bmo's folders changed while it waited, so nothing was deleted. Run bmo uninstall again.");
    }
  }
  await emptyKeychain(plan.keychainMarkers);
  deleteAll(plan, env);
  return report;
}

function listAllPaths({ toDelete, executable }: UninstallPlan): string[] {
  return [...toDelete.flatMap(listTreePaths), ...(executable ? [executable] : [])];
}

function refuseIfRunning(running: string[]): void {
  if (running.length === 0) return;
  const advice = "End each REPL, run and server, and any editor that started bmo. Then try again.";
  throw new Conflict(`${formatSection("bmo is running, so nothing was deleted", running)}\n${advice}`);
}

function describePlan(plan: UninstallPlan, keepsData: boolean): string {
  const { toDelete, executable, keychainMarkers, userFiles, left } = plan;
  const loss = "All sessions go, with their staged edits and open proposals, and so do memories and keys.";
  return [
    formatSection("This deletes", [...toDelete, ...(executable ? [executable] : [])]),
    formatSection("Among that is your own writing", userFiles),
    formatSection("It removes these keys from the keychain", keychainMarkers.map(parseMarkerName)),
    renderLeftInPlace(left),
    keepsData ? "" : `${loss}\n--keep-data keeps them, and the config.`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** This must come before any file is deleted, since only the markers tell which keys are there. */
export async function emptyKeychain(markers: string[], keychain?: Keychain): Promise<void> {
  for (const marker of markers) {
    const store = new KeyStore(dirname(dirname(marker)), keychain);
    await store.remove({ provider: parseMarkerName(marker), place: "keychain" }).catch((error) => {
      throw new Problem(`${getErrorMessage(error)} To leave that key there, delete ${marker}. bmo is still installed.`);
    });
  }
}

function parseMarkerName(marker: string): string {
  return decode(basename(marker, ".keychain"));
}

/** The executable goes last, and only after all else has, so that a failed attempt can be repeated. */
function deleteAll({ toDelete, executable }: UninstallPlan, env: Environment): void {
  const faults: string[] = [];
  const attempt = (path: string, work: () => void): void => {
    try {
      work();
    } catch (error) {
      faults.push(`${path}: ${getErrorMessage(error)}`);
    }
  };
  for (const path of toDelete) attempt(path, () => rmSync(path, { recursive: true, force: true }));
  if (executable && faults.length === 0) attempt(executable, () => deleteExecutable(executable, env));
  if (faults.length === 0) return;
  throw new Problem(`${formatSection("These could not be deleted", faults)}\nMend that, and run bmo uninstall again.`);
}

/** Windows lets no running executable be deleted, so there `cmd` does it a moment after bmo has ended. */
function deleteExecutable(path: string, env: Environment): void {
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

/** Finds the signs of any other bmo that uses these folders or this executable. */
function findSignsOfRunning(env: Environment): string[] {
  const folders = new Set([findDirs(env), findDefaultDirs(env)].flatMap(({ data, cache }) => [data, cache]));
  // Run from source, the executable is Bun, and what else Bun runs is no concern of bmo's.
  const processes = Bun.isStandaloneExecutable ? listProcesses(process.execPath, env) : [];
  return [
    ...processes.filter((pid) => pid !== process.pid).map((pid) => `process ${pid} runs ${process.execPath}`),
    ...[...folders].filter(isInUse).map((folder) => `${folder} is in use`),
  ];
}

function isInUse(folder: string): boolean {
  const file = join(folder, PRESENCE_FILE);
  if (!existsSync(file)) return false;
  try {
    using database = new Database(file, { readwrite: true });
    database.run("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE; ROLLBACK");
    return false;
  } catch (error) {
    return getErrorCode(error) === "SQLITE_BUSY";
  }
}

function listProcesses(executable: string, env: Environment): number[] {
  if (process.platform === "linux") {
    const pids = existsSync("/proc") ? readdirSync("/proc").filter((name) => /^\d+$/.test(name)) : [];
    return pids.filter((pid) => readExecutablePath(pid) === executable).map(Number);
  }
  const powershell = join(env.SystemRoot ?? "C:\\Windows", "System32", "WindowsPowerShell", "v1.0", "powershell.exe");
  const command =
    process.platform === "win32"
      ? [powershell, "-NoProfile", "-Command", "(Get-Process | Where-Object Path -eq $env:BMO_FILE).Id"]
      : ["/usr/sbin/lsof", "-t", "-a", "-d", "txt", "--", executable];
  const { stdout } = Bun.spawnSync(command, { env: { ...env, BMO_FILE: executable }, timeout: LISTING_TIMEOUT_MS });
  return (stdout.toString().match(/\d+/g) ?? []).map(Number);
}

/** Finds a process's executable, even one that an upgrade replaced. An ended process, or another user's, has none. */
function readExecutablePath(pid: string): string | undefined {
  try {
    return readlinkSync(`/proc/${pid}/exe`).replace(/ \(deleted\)$/, "");
  } catch {
    return undefined;
  }
}
