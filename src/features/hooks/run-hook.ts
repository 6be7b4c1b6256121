import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Hook } from "../../config/schema.ts";
import { newId } from "../../core/hash.ts";
import type { Shell } from "../../shell/contract.ts";
import { runToEnd } from "../../shell/run-to-end.ts";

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

  try {
    const script = 'exec <"$BMO_HOOK_INPUT" >/dev/null || exit 1; eval "$BMO_HOOK_COMMAND"';
    const env = { ...host.env, BMO_HOOK_INPUT: inputFile, BMO_HOOK_COMMAND: hook.command };
    const { exitCode, fault, output } = await runToEnd(
      host.shell,
      { script, cwd: host.cwd, env },
      hook.timeout,
      signal,
    );
    if (exitCode === 0) return { kind: "passed" };
    if (exitCode === BLOCKING_EXIT) return { kind: "blocked", reason: output || "no reason given" };
    return { kind: "failed", reason: fault ?? `exited with ${exitCode}${output ? `: ${output}` : ""}` };
  } finally {
    rmSync(inputFile, { force: true });
  }
}
