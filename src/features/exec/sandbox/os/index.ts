import { mkdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { getOwnCommand } from "../../../../config/dirs.ts";
import { Problem } from "../../../../core/errors.ts";
import type { RunningShell, Shell, ShellRequest } from "../../../../shell/contract.ts";
import { openShell } from "../../../../shell/launch.ts";
import { realPath } from "../../../../workspace/real-path.ts";
import type { Backend, SandboxParts } from "../backend.ts";
import { deferredRun, routedFiles } from "../deferred.ts";
import { shellFault } from "../launching.ts";
import { bubblewrap } from "./bubblewrap.ts";
import { withGitNotice } from "./git-notice.ts";
import { type Layout, layOut, writeLimits, type Zones } from "./layout.ts";
import { Reservations } from "./reservations.ts";
import { seatbelt } from "./seatbelt.ts";
import { Survey } from "./survey.ts";
import type { Walls } from "./walls.ts";

export async function startOs(parts: SandboxParts, signal: AbortSignal): Promise<Backend> {
  const { settings, rules, disk, env } = parts;
  // Only what exists can be covered, and bmo may fill these while a script runs.
  for (const folder of [rules.dirs.data, rules.dirs.cache]) mkdirSync(folder, { recursive: true, mode: 0o700 });
  const limits = writeLimits(parts);
  const walls = await wallsFor(parts, signal);
  const shell = new WalledShell(parts, limits, walls);
  const close = (): Promise<void> => shell.close().then(walls.close);

  const fault = await shellFault(shell, parts.folders.cwd, signal);
  if (fault) {
    await close();
    throw new Problem(fault.startsWith("bmo: ") ? fault.slice("bmo: ".length) : `${fault}\n${walls.advice}`);
  }

  const writable = [...limits.values()].flatMap(({ path, access }) => (access === "write" ? [path] : [])).join(", ");
  const canWrite = (path: string): boolean => limits.accessAt(path) === "write";
  const writeRefusal = (path: string): string | undefined =>
    canWrite(path)
      ? undefined
      : `The sandbox permits no write to ${path}, only in ${writable}. The user can add to options.sandbox.writable_paths.`;

  const files = routedFiles((path, use) => {
    if (use === "read") return disk;
    const refusal = writeRefusal(use === "write" ? realPath(path) : join(realPath(dirname(path)), basename(path)));
    if (refusal) throw new Problem(refusal);
    shell.release(path);
    return disk;
  });
  const briefing =
    `Commands run in a sandbox. They can write only in ${writable}, cannot read secret files, and cannot change ` +
    `git's or bmo's settings. ${settings.network ? "The network is open." : "There is no network and no Unix socket."} ` +
    "If the task needs more, tell the user.";
  return { program: walls.program, shell, files, env, briefing, canWrite, writeRefusal, isAlive: walls.isAlive, close };
}

async function wallsFor(parts: SandboxParts, signal: AbortSignal): Promise<Walls> {
  if (process.platform === "linux") return bubblewrap(parts, signal);
  if (process.platform === "darwin") return seatbelt(parts.settings.network);
  throw new Problem("It exists only on Linux and macOS. On Windows, run bmo under WSL 2.");
}

/** Puts up walls for each script anew, since secrets come and go, and saving a file takes the cover off it. */
class WalledShell implements Shell {
  readonly #layOut: (signal: AbortSignal) => Promise<Layout>;
  readonly #walls: Walls;
  readonly #scripts = new Set<RunningShell>();
  readonly #reservations = new Set<Reservations>();

  constructor(parts: SandboxParts, limits: Zones, walls: Walls) {
    // What git's settings make special changes between scripts, and is laid out apart.
    const survey = new Survey({ ...parts.rules, facts: () => ({ ...parts.rules.facts(), gitPlaces: undefined }) });
    this.#layOut = (signal) => layOut(parts, limits, survey, signal);
    this.#walls = walls;
  }

  start(request: ShellRequest): RunningShell {
    const running = deferredRun(request, async (signal) => {
      // What a job has planted must not be taken for the user's own.
      this.#enforce(request);
      const layout = await this.#layOut(signal);
      return { start: () => this.#startIn(layout, request) };
    });
    this.#scripts.add(running);
    void running.ended.then(() => this.#scripts.delete(running));
    return running;
  }

  /** Lets a file tool write at a reserved name while jobs run. */
  release(path: string): void {
    for (const reservations of this.#reservations) reservations.release(path);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#scripts].map((running) => running.kill()));
  }

  #startIn(layout: Layout, request: ShellRequest): RunningShell {
    const command = [...this.#walls.around(layout), "--", ...getOwnCommand()];
    // A script can read the environment of the processes around it.
    const shell = openShell({ command, env: { TMPDIR: request.env.TMPDIR, TZ: request.env.TZ } });
    const reservations = new Reservations(layout.reserved);
    const running = shell.start(withGitNotice(request, layout));
    this.#reservations.add(reservations);

    const finished = running.finished.finally(() => this.#enforce(request));
    const ended = running.ended.then(async () => {
      await shell.close();
      this.#enforce(request);
      this.#reservations.delete(reservations);
    });
    return { finished, ended, kill: () => running.kill().then(() => ended) };
  }

  #enforce({ onOutput }: ShellRequest): void {
    const reports = [...this.#reservations].flatMap((reservations) => reservations.enforce());
    for (const report of reports) onOutput(Buffer.from(`bmo: ${report}\n`));
  }
}
