// Finds and runs the programs that start a sandbox, and resolves the paths in its settings.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { Problem } from "../../../core/errors.ts";
import { isWithin } from "../../../core/paths.ts";
import type { Shell, ShellOutcome } from "../../../shell/contract.ts";
import { expandHome, realPath } from "../../../workspace/paths.ts";
import type { SandboxContext } from "./backend.ts";

export const START_SECONDS = 60;

interface LauncherResult {
  ok: boolean;
  output: string;
  errorText: string;
}

interface ShellFault extends Pick<ShellOutcome, "failure"> {
  /** This is all that the attempt printed, or else its exit code. */
  output: string;
}

export interface LauncherOptions {
  env: Record<string, string>;
  signal?: AbortSignal;
  input?: Blob;
  seconds?: number;
}

/** Finds a program on PATH, but never in the workspace, where a command could have left one of that name. */
export function findTrustedProgram(name: string, { commandEnv: env, rules }: SandboxContext): string | undefined {
  const holdsHome = isWithin(rules.root, rules.dirs.home);
  const isTrusted = (folder: string): boolean => holdsHome || !isWithin(rules.root, realPath(folder));
  const folders = (env.PATH ?? "").split(":").filter((folder) => folder.startsWith("/") && isTrusted(folder));
  return Bun.which(name, { PATH: folders.join(":") }) ?? undefined;
}

/** Resolves the file that a setting names, from the home folder with `~` and otherwise from the workspace's top. */
export function resolveSettingPath(key: string, written: string, { rules }: SandboxContext): string {
  const path = resolve(rules.root, expandHome(written, rules.dirs.home));
  if (existsSync(path)) return path;
  throw new Problem(`${path} does not exist. Create it, or correct options.sandbox.${key}.`);
}

/** Resolves `writable_paths`, but for those inside the workspace, which a command could make links to anywhere. */
export function resolveWritablePaths(context: SandboxContext): string[] {
  const named = context.settings.writable_paths.map((written) =>
    resolveSettingPath("writable_paths", written, context),
  );
  return named.filter((path) => !isWithin(context.rules.root, path)).map(realPath);
}

/** Runs a program to its end, away from the terminal so that it cannot prompt. */
export async function runLauncher(
  command: string[],
  { env, signal, input, seconds = START_SECONDS }: LauncherOptions,
): Promise<LauncherResult> {
  const child = Bun.spawn(command, {
    env,
    signal,
    stdio: [input ?? "ignore", "pipe", "pipe"],
    detached: true,
    timeout: seconds * 1000,
    killSignal: "SIGKILL",
  });
  const [exitCode, output, errorText] = await Promise.all([child.exited, child.stdout.text(), child.stderr.text()]);
  signal?.throwIfAborted();
  const fallback = child.signalCode ? `no answer in ${seconds} s` : `exit code ${exitCode}`;
  return { ok: exitCode === 0, output, errorText: errorText.trim() || fallback };
}

/** Says why a shell cannot run even an empty script in the working folder, if it cannot. */
export async function probeShell(shell: Shell, cwd: string, signal: AbortSignal): Promise<ShellFault | undefined> {
  const output: Buffer[] = [];
  const running = shell.start({
    script: "",
    cwd,
    env: {},
    judge: async () => ({ allowed: false }),
    onOutput: (bytes) => output.push(Buffer.from(bytes)),
  });
  const deadline = AbortSignal.any([signal, AbortSignal.timeout(START_SECONDS * 1000)]);
  const giveUp = (): void => void running.kill();
  deadline.addEventListener("abort", giveUp);
  const { exitCode, failure } = await running.finished;
  await running.ended;
  deadline.removeEventListener("abort", giveUp);
  if (exitCode === 0) return undefined;
  return { failure, output: Buffer.concat(output).toString().trim() || `exit code ${exitCode}` };
}
