// The `os` back end, which confines each script with bubblewrap on Linux and with Seatbelt on macOS.
import { lstatSync, mkdirSync, readlinkSync, renameSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { getOwnCommand } from "../../../../config/dirs.ts";
import { getErrorMessage, Problem, tryOrUndefined } from "../../../../core/errors.ts";
import { newId } from "../../../../core/hash.ts";
import { displayPath } from "../../../../core/paths.ts";
import type { RunningShell, Shell, ShellRequest } from "../../../../shell/contract.ts";
import { openShell } from "../../../../shell/launch.ts";
import { realPath } from "../../../../workspace/paths.ts";
import { type Backend, routeFiles, type SandboxContext, startWhenReady } from "../backend.ts";
import { probeShell } from "../launcher.ts";
import { provideRipgrep } from "../ripgrep-on-path.ts";
import { startBubblewrap } from "./bubblewrap.ts";
import { buildLayout, buildWriteLimits, type SandboxDriver, type SandboxLayout, type Zones } from "./layout.ts";
import { RestrictionScanner } from "./restrictions.ts";
import { createSeatbelt } from "./seatbelt.ts";

/** This stands for anything but a link, since no link has an empty target. */
const NOT_A_LINK = "";
const USES_WORK_TREE =
  /^(status|diff|add|commit|stash|reset|checkout|switch|restore|merge|rebase|pull|cherry-pick|revert)$/;
const MAX_NAMED = 10;

export async function startOs(context: SandboxContext, signal: AbortSignal): Promise<Backend> {
  const { settings, rules, ownFiles } = context;
  // Only what exists can be covered, and bmo may fill these while a script runs.
  for (const folder of [rules.dirs.data, rules.dirs.cache]) mkdirSync(folder, { recursive: true, mode: 0o700 });
  const limits = buildWriteLimits(context);
  const driver = await startDriver(context, signal);
  const shell = new ConfinedShell(context, limits, driver);
  const close = (): Promise<void> => shell.close().then(driver.close);

  const fault = await probeShell(shell, ownFiles.cwd, signal);
  if (fault) {
    await close();
    throw new Problem(fault.failure ?? `${fault.output}\n${driver.advice}`);
  }

  const writable = [...limits.values()].flatMap(({ path, access }) => (access === "write" ? [path] : [])).join(", ");
  const canWrite = (path: string): boolean => limits.getAccess(path) === "write";
  const findWriteRefusal = (path: string): string | undefined =>
    canWrite(path)
      ? undefined
      : `The sandbox permits no write to ${path}, only in ${writable}. The user can add to options.sandbox.writable_paths.`;

  const files = routeFiles((path, use) => {
    if (use === "read") return ownFiles.files;
    const refusal = findWriteRefusal(use === "write" ? realPath(path) : join(realPath(dirname(path)), basename(path)));
    if (refusal) throw new Problem(refusal);
    shell.release(path);
    return ownFiles.files;
  });
  const promptText =
    `Commands run in a sandbox. They can write only in ${writable}, cannot read secret files, and cannot change ` +
    `git's or bmo's settings. ${settings.network ? "The network is open." : "There is no network and no Unix socket."} ` +
    "If the task needs more, tell the user.";
  const { program, isAlive } = driver;
  return { program, ...provideRipgrep(shell, context), files, promptText, canWrite, findWriteRefusal, isAlive, close };
}

async function startDriver(context: SandboxContext, signal: AbortSignal): Promise<SandboxDriver> {
  if (process.platform === "linux") return startBubblewrap(context, signal);
  if (process.platform === "darwin") return createSeatbelt(context.settings.network);
  throw new Problem("It exists only on Linux and macOS. On Windows, run bmo under WSL 2.");
}

/** Confines each script anew, since secrets come and go, and saving a file takes the mount off it. */
class ConfinedShell implements Shell {
  readonly #buildLayout: (signal: AbortSignal) => Promise<SandboxLayout>;
  readonly #driver: SandboxDriver;
  readonly #scripts = new Set<RunningShell>();
  readonly #reservations = new Set<Reservations>();

  constructor(context: SandboxContext, limits: Zones, driver: SandboxDriver) {
    // What git's settings make special changes between scripts, and is laid out apart.
    const { rules } = context;
    const scanner = new RestrictionScanner({ ...rules, facts: () => ({ ...rules.facts(), gitPlaces: undefined }) });
    this.#buildLayout = (signal) => buildLayout(context, limits, scanner, signal);
    this.#driver = driver;
  }

  start(request: ShellRequest): RunningShell {
    const running = startWhenReady(request, async (signal) => {
      // What a job has planted must not be taken for the user's own.
      this.#enforce(request);
      const layout = await this.#buildLayout(signal);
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

  #startIn(layout: SandboxLayout, request: ShellRequest): RunningShell {
    const command = [...this.#driver.wrap(layout), "--", ...getOwnCommand()];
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

/**
 * Keeps protected names as they were: absent, or a link to the same target. A mount would need a file to sit on,
 * which would show in the project, so what a script puts there is moved aside afterwards.
 */
class Reservations {
  readonly #targets = new Map<string, string | undefined>();

  constructor(paths: string[]) {
    for (const path of paths) {
      const found = readLinkTarget(path);
      if (found !== NOT_A_LINK) this.#targets.set(path, found);
    }
  }

  /** Stops guarding a path at which the user has approved a write. */
  release(path: string): void {
    this.#targets.delete(path);
  }

  /** Restores each name that has changed, and says what it did. */
  enforce(): string[] {
    const changed = [...this.#targets].filter(([path, target]) => readLinkTarget(path) !== target);
    return changed.map(([path, target]) => restore(path, target));
  }
}

function readLinkTarget(path: string): string | undefined {
  return tryOrUndefined(() => (lstatSync(path).isSymbolicLink() ? readlinkSync(path) : NOT_A_LINK));
}

function restore(path: string, target: string | undefined): string {
  const aside = `${path}.${newId("refused")}`;
  try {
    const isOccupied = readLinkTarget(path) !== undefined;
    if (isOccupied) renameSync(path, aside);
    if (target !== undefined) symlinkSync(target, path);
    return `${path} is protected, so ${isOccupied ? `what appeared there was moved to ${aside}` : "it was put back"}.`;
  } catch (error) {
    return `${path} is protected, but was changed and could not be put back: ${getErrorMessage(error)}. Tell the user.`;
  }
}

/** Has a script print advice before its first git command that a hidden file would hinder. */
function withGitNotice(request: ShellRequest, { zones }: SandboxLayout): ShellRequest {
  const names = zones.filter(({ hindersGit }) => hindersGit).map(({ path }) => displayPath(request.cwd, path));
  if (names.length === 0) return request;
  const listed = `${names.slice(0, MAX_NAMED).join(", ")}${names.length > MAX_NAMED ? " and more" : ""}`;
  const notice =
    `bmo: The sandbox hides ${listed} (secret or denied), so git may misreport that, and cannot diff, add, stash or ` +
    `restore it. Name the paths that you mean, or exclude it, as in \`git add -A -- ':!${names[0]}'\`.\n`;
  let isPrinted = false;
  return {
    ...request,
    async judge(action) {
      const ruling = await request.judge(action);
      const argv = action.kind === "exec" && ruling.allowed ? action.argv : [];
      if (
        isPrinted ||
        !argv.some((word) => basename(word) === "git") ||
        !argv.some((word) => USES_WORK_TREE.test(word))
      )
        return ruling;
      isPrinted = true;
      request.onOutput(Buffer.from(notice));
      return ruling;
    },
  };
}
