import { mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";

const TIMEOUT_MILLISECONDS = 20_000;

/** A script with the output and exit code that GNU bash gives it. */
export interface ShellCase {
  id: string;
  script: string;
  stdout: string;
  exit: number;
}

export interface Observed {
  stdout: string;
  stderr: string;
  exit: number;
}

export function readCases(path: string): ShellCase[] {
  const lines = readFileSync(path, "utf8").split("\n");
  return lines.filter((line) => line.trim() !== "").map((line) => JSON.parse(line));
}

/** Runs `shell -c script bash` in a folder and a session of its own, which is also its home. */
export async function observe(
  shell: string[],
  script: string,
  extraEnv: Record<string, string> = {},
): Promise<Observed> {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "bmo-case-")));
  const identity = { GIT_AUTHOR_NAME: "test", GIT_COMMITTER_NAME: "test", EMAIL: "test@example.com" };
  const child = Bun.spawn([...shell, "-c", script, "bash"], {
    cwd: folder,
    env: { PATH: process.env.PATH, HOME: folder, LC_ALL: "C.UTF-8", ...identity, ...extraEnv },
    stdio: ["ignore", "pipe", "pipe"],
    detached: true,
  });
  const timer = setTimeout(() => process.kill(-child.pid, "SIGKILL"), TIMEOUT_MILLISECONDS);
  const [stdout, stderr, exit] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  clearTimeout(timer);
  rmSync(folder, { recursive: true, force: true });
  return { stdout: stdout.replaceAll(folder, "/FOLDER"), stderr, exit };
}

/** The cases that `shell` gets wrong, several being run at a time. */
export async function failuresOf(
  shell: string[],
  cases: ShellCase[],
  extraEnv: Record<string, string> = {},
): Promise<(ShellCase & { observed: Observed })[]> {
  const failures: (ShellCase & { observed: Observed })[] = [];
  const queue = cases.values();
  const work = async (): Promise<void> => {
    for (const one of queue) {
      const observed = await observe(shell, one.script, extraEnv);
      if (observed.stdout !== one.stdout || observed.exit !== one.exit) failures.push({ ...one, observed });
    }
  };
  await Promise.all(Array.from({ length: 2 * availableParallelism() }, work));
  return failures;
}
