// These functions list and end everything that descends from a process.
import { existsSync, readdirSync, readFileSync } from "node:fs";

const KILL_ROUNDS = 100;
const ROUND_MILLISECONDS = 10;

interface ProcessEntry {
  pid: number;
  parent: number;
  /** This is the leader of the process's session, or of its group where `ps` tells no more. */
  leader: number;
}

/** Signals a process that may have ended meanwhile. */
export function signalIfAlive(pid: number, signal: number | NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // The process is gone, or runs as another user and is out of reach.
  }
}

/** Lists everything that descends from `root`, including what stayed in its session after losing its parent. */
export function listDescendants(root: number): number[] {
  const entries = listProcesses();
  const children = Map.groupBy(entries, ({ parent }) => parent);
  const found = new Set([root, ...entries.filter(({ leader }) => leader === root).map(({ pid }) => pid)]);
  for (const pid of found) {
    for (const child of children.get(pid) ?? []) found.add(child.pid);
  }
  found.delete(root);
  return [...found];
}

function listProcesses(): ProcessEntry[] {
  if (process.platform === "win32") return [];
  if (process.platform === "linux") {
    const names = existsSync("/proc") ? readdirSync("/proc").filter((name) => /^\d+$/.test(name)) : [];
    return names.flatMap(readProcEntry);
  }
  const listing = Bun.spawnSync(["/bin/ps", "-axo", "pid=,ppid=,pgid=,state="]);
  const rows = listing.stdout.toString().matchAll(/(\d+) +(\d+) +(\d+) +[^Z\d ]/g);
  const entries = [...rows].map((row) => ({ pid: Number(row[1]), parent: Number(row[2]), leader: Number(row[3]) }));
  return entries.filter(({ pid }) => pid !== listing.pid);
}

function readProcEntry(name: string): ProcessEntry[] {
  try {
    const stat = readFileSync(`/proc/${name}/stat`, "latin1");
    const [state, parent, , session] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return state === "Z" ? [] : [{ pid: Number(name), parent: Number(parent), leader: Number(session) }];
  } catch {
    return [];
  }
}

/** Ends all that descends from `root`. During `graceMilliseconds` programs may tidy up, as git does with its locks. */
export async function killDescendants(
  root: number,
  graceMilliseconds: number,
  sleep: (milliseconds: number) => Promise<void> = Bun.sleep,
): Promise<void> {
  const graceEndsAt = performance.now() + graceMilliseconds;
  const graceRounds = Math.ceil(graceMilliseconds / ROUND_MILLISECONDS);
  // This takes several rounds, because a process can fork between being listed and being killed.
  for (let round = 0; round < graceRounds + KILL_ROUNDS; round++) {
    const pids = listDescendants(root);
    if (pids.length === 0) return;
    const isOutOfGrace = round >= graceRounds || (round > 0 && performance.now() >= graceEndsAt);
    for (const pid of pids) {
      if (isOutOfGrace) signalIfAlive(pid, "SIGKILL");
      else if (round === 0) signalIfAlive(pid, "SIGTERM");
    }
    await sleep(ROUND_MILLISECONDS);
  }
}

/** Windows has no sessions to sweep, but can end a living process with all below it. */
export function killWindowsTree(root: number): void {
  Bun.spawnSync(["taskkill", "/T", "/F", "/PID", String(root)], { windowsHide: true });
}
