import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { Problem } from "../../../core/errors.ts";
import { isWithin } from "../../../core/paths.ts";
import type { Shell } from "../../../shell/contract.ts";
import { expandHome } from "../../../workspace/paths.ts";
import { realPath } from "../../../workspace/real-path.ts";
import type { SandboxParts } from "./backend.ts";

export const START_SECONDS = 60;

/** Never one from the workspace, where a command could have left a program of that name. */
export function findProgram(name: string, { env, rules }: SandboxParts): string | undefined {
  const holdsHome = isWithin(rules.root, rules.dirs.home);
  const isTrusted = (folder: string): boolean => holdsHome || !isWithin(rules.root, realPath(folder));
  const folders = (env.PATH ?? "").split(":").filter((folder) => folder.startsWith("/") && isTrusted(folder));
  return Bun.which(name, { PATH: folders.join(":") }) ?? undefined;
}

/** The file that a setting names, from the home folder with `~` and otherwise from the workspace's top. */
export function settingPath(key: string, written: string, { rules }: SandboxParts): string {
  const path = resolve(rules.root, expandHome(written, rules.dirs.home));
  if (existsSync(path)) return path;
  throw new Problem(`${path} does not exist. Create it, or correct options.sandbox.${key}.`);
}

/** One that is named inside the workspace is left out: a command could make it a link to anywhere. */
export function writablePaths(parts: SandboxParts): string[] {
  const named = parts.settings.writable_paths.map((written) => settingPath("writable_paths", written, parts));
  return named.filter((path) => !isWithin(parts.rules.root, path)).map(realPath);
}

export interface Answer {
  ok: boolean;
  output: string;
  complaint: string;
}

export interface Asking {
  env: Record<string, string>;
  signal?: AbortSignal;
  input?: Blob;
  seconds?: number;
}

/** Runs a program to its end, away from the terminal so that it cannot prompt. */
export async function ask(command: string[], { env, signal, input, seconds = START_SECONDS }: Asking): Promise<Answer> {
  const child = Bun.spawn(command, {
    env,
    signal,
    stdio: [input ?? "ignore", "pipe", "pipe"],
    detached: true,
    timeout: seconds * 1000,
    killSignal: "SIGKILL",
  });
  const [exitCode, output, complaint] = await Promise.all([child.exited, child.stdout.text(), child.stderr.text()]);
  signal?.throwIfAborted();
  const silence = child.signalCode ? `no answer in ${seconds} s` : `exit code ${exitCode}`;
  return { ok: exitCode === 0, output, complaint: complaint.trim() || silence };
}

/** Why the shell cannot run even an empty script in the working folder, if it cannot. */
export async function shellFault(shell: Shell, cwd: string, signal: AbortSignal): Promise<string | undefined> {
  const output: Buffer[] = [];
  const running = shell.start({
    script: "",
    cwd,
    env: {},
    judge: async () => ({ allowed: false }),
    onOutput: (bytes) => output.push(Buffer.from(bytes)),
  });
  const patience = AbortSignal.any([signal, AbortSignal.timeout(START_SECONDS * 1000)]);
  const giveUp = (): void => void running.kill();
  patience.addEventListener("abort", giveUp);
  const { exitCode } = await running.finished;
  await running.ended;
  patience.removeEventListener("abort", giveUp);
  return exitCode === 0 ? undefined : Buffer.concat(output).toString().trim() || `exit code ${exitCode}`;
}
