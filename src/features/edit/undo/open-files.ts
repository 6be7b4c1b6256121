// Which files other processes have open. A file that is replaced under its writer loses what is written next.
import { readlinkSync } from "node:fs";
import { attempt, namesIn, statsOf } from "./baseline/disk.ts";

const OWNER_WRITES = 0o200;
const LSOF_MS = 10_000;

interface Use {
  path: string;
  writes: boolean;
  isByBmo: boolean;
}

/** Each open file, with whether it is open for writing. Windows has no such list, and refuses the write instead. */
export async function findOpenFiles(): Promise<Map<string, boolean>> {
  const open = new Map<string, boolean>();
  for (const { path, writes, isByBmo } of process.platform === "linux" ? usesInProc() : await usesByLsof()) {
    // A bmo that has a file open for reading has only pinned it.
    if (writes || !isByBmo) open.set(path, open.get(path) || writes);
  }
  return open;
}

function* usesInProc(): Generator<Use> {
  for (const pid of namesIn("/proc").filter((name) => /^\d+$/.test(name) && Number(name) !== process.pid)) {
    const isByBmo = attempt(() => readlinkSync(`/proc/${pid}/exe`)) === process.execPath;
    for (const descriptor of namesIn(`/proc/${pid}/fd`)) {
      const link = `/proc/${pid}/fd/${descriptor}`;
      const path = attempt(() => readlinkSync(link));
      // The link has the mode that the file was opened in.
      if (path?.startsWith("/")) yield { path, writes: ((statsOf(link)?.mode ?? 0) & OWNER_WRITES) > 0, isByBmo };
    }
  }
}

/** Each line of lsof's output for programs is one field: `p` a process, `c` its command, `a` the access, `n` the name. */
async function usesByLsof(): Promise<Use[]> {
  const lsof = process.platform === "win32" ? null : Bun.which("lsof", { PATH: "/usr/sbin:/usr/bin" });
  if (!lsof) return [];
  const child = Bun.spawn([lsof, "-nP", "-Fcan", "-p", `^${process.pid}`], { stderr: "ignore", timeout: LSOF_MS });
  const fields = new Map<string, string>();
  return (await child.stdout.text()).split("\n").flatMap((line) => {
    fields.set(line.slice(0, 1), line.slice(1));
    if (!line.startsWith("n/")) return [];
    return { path: line.slice(1), writes: /[wu]/.test(fields.get("a") ?? ""), isByBmo: fields.get("c") === "bmo" };
  });
}
