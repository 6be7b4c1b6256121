import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Hook } from "../../config/schema.ts";
import { messageOf } from "../../core/errors.ts";
import { newId } from "../../core/hash.ts";
import type { Shell } from "../../shell/contract.ts";

const MAX_REASON_BYTES = 8 * 1024;
const BLOCKING_EXIT = 2;

export interface HookHost {
  /** Always this machine's own: a hook is the user's command, not the model's. */
  shell: Shell;
  cwd: string;
  env: Record<string, string>;
  /** A private folder, where a hook's input waits while it runs. */
  inputFolder: string;
}

export type HookOutcome = { kind: "passed" } | { kind: "blocked" | "failed"; reason: string };

export async function runHook(host: HookHost, hook: Hook, input: string, signal?: AbortSignal): Promise<HookOutcome> {
  const inputFile = join(host.inputFolder, newId("input"));
  mkdirSync(host.inputFolder, { recursive: true, mode: 0o700 });
  writeFileSync(inputFile, input, { mode: 0o600 });

  let stderr = Buffer.alloc(0);
  const running = host.shell.start({
    script: 'exec <"$BMO_HOOK_INPUT" >/dev/null || exit 1; eval "$BMO_HOOK_COMMAND"',
    cwd: host.cwd,
    env: { ...host.env, BMO_HOOK_INPUT: inputFile, BMO_HOOK_COMMAND: hook.command },
    judge: async () => ({ allowed: true }),
    onOutput(bytes) {
      if (stderr.length < MAX_REASON_BYTES) stderr = Buffer.concat([stderr, bytes]).subarray(0, MAX_REASON_BYTES);
    },
  });
  let timedOut = false;
  const stop = (): void => void running.kill();
  const timer = setTimeout(() => {
    timedOut = true;
    stop();
  }, hook.timeout * 1000);
  signal?.addEventListener("abort", stop);

  try {
    const { exitCode } = await running.finished;
    const said = stderr.toString().trim();
    if (timedOut) return { kind: "failed", reason: `timed out after ${hook.timeout} s` };
    if (exitCode === 0) return { kind: "passed" };
    if (exitCode === BLOCKING_EXIT) return { kind: "blocked", reason: said || "no reason given" };
    return { kind: "failed", reason: `exited with ${exitCode}${said ? `: ${said}` : ""}` };
  } catch (error) {
    return { kind: "failed", reason: messageOf(error) };
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", stop);
    rmSync(inputFile, { force: true });
  }
}
