import { join, resolve } from "node:path";
import { Problem } from "../../../../core/errors.ts";
import { isWithin } from "../../../../core/paths.ts";
import { isInOwnSkill } from "../../../../policy/paths.ts";
import { openShell } from "../../../../shell/launch.ts";
import type { Backend, SandboxParts } from "../backend.ts";
import { routedFiles } from "../deferred.ts";
import { shellFault } from "../launching.ts";
import { FilesLink } from "./files-link.ts";
import type { Description } from "./protocol.ts";

/** The variables by which bmo tells commands that there is no terminal. */
const UNATTENDED = ["TERM", "PAGER", "GIT_PAGER", "GIT_EDITOR", "GIT_TERMINAL_PROMPT"];

/** A container or host that runs bmo's own executable. */
export interface Remote {
  program: string;
  /** Completes "Commands and file tools work …". */
  whereabouts: string;
  /** Starts the files role there. */
  filesCommand: string[];
  /** Starts bmo there, once the files role runs. */
  bmoCommand: string[];
  /** What to do about a launcher's complaint. */
  adviceOn(complaint: string): string;
  /** Clears up after a files role that had to be killed. */
  forceClosed?(): Promise<unknown>;
}

/** The file to run on the far side. */
export function ownExecutable(): string {
  if (Bun.isStandaloneExecutable) return process.execPath;
  throw new Problem("It needs bmo as one executable, not run from source. Use the compiled bmo.");
}

export async function connect(remote: Remote, parts: SandboxParts, signal: AbortSignal): Promise<Backend> {
  const { folders, rules, disk } = parts;
  const link = new FilesLink(remote.filesCommand, parts.env);
  const shell = openShell({ command: remote.bmoCommand, env: parts.env });
  async function close(): Promise<void> {
    await shell.close();
    if (!(await link.close())) await remote.forceClosed?.();
  }

  async function greet(): Promise<Description> {
    const description = await link.call<Description>("describe", [], signal);
    const isThere = (await link.files.status(folders.cwd))?.kind === "folder";
    if (!isThere || (await link.files.realPath(folders.cwd)) !== folders.cwd) {
      throw new Problem(
        `There is no folder ${folders.cwd} there. Put the project at that same path, not behind a link.`,
      );
    }
    const fault = await shellFault(shell, folders.cwd, signal);
    if (fault) throw new Problem(`${fault}\n${remote.adviceOn(fault)}`);
    return description;
  }

  const { env, dirs } = await greet().catch(async (error) => {
    const { loss } = link;
    await close();
    throw loss ? new Problem(`${loss}\n${remote.adviceOn(loss)}`) : error;
  });

  const isKeptHere = (path: string): boolean =>
    isWithin(join(rules.dirs.data, "spill"), path) || (isInOwnSkill(path, rules) && !isWithin(rules.root, path));
  const passed = [...UNATTENDED, ...rules.permissions.pass_env];
  return {
    program: remote.program,
    shell,
    farDirs: dirs,
    files: routedFiles((path, use) => (use === "read" && isKeptHere(resolve(path)) ? disk : link.files)),
    env: { ...env, ...Object.fromEntries(Object.entries(parts.env).filter(([name]) => passed.includes(name))) },
    briefing: `Commands and file tools work ${remote.whereabouts}`,
    isAlive: () => link.loss === undefined,
    close,
  };
}
