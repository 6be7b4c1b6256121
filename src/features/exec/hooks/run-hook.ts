import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { newId } from "../../../core/hash.ts";
import type { Shell } from "../../../shell/contract.ts";
import { runTrustedScript } from "../../../shell/launch.ts";
import { answerIn, type HookAnswer, NO_REASON } from "./answer.ts";
import type { Hook } from "./settings.ts";

const BLOCKING_EXIT = 2;
const MAX_ANSWER_BYTES = 8 * 1024 * 1024;

export interface HookHost {
  /** Always this machine's own: a hook is the user's command, not the model's. */
  shell: Shell;
  cwd: string;
  env: Record<string, string>;
  /** A private folder, where a hook's input and output are kept while it runs. */
  inputFolder: string;
}

export async function runHook(host: HookHost, hook: Hook, input: string, signal?: AbortSignal): Promise<HookAnswer> {
  const inputFile = join(host.inputFolder, newId("input"));
  const outputFile = `${inputFile}.out`;
  mkdirSync(host.inputFolder, { recursive: true, mode: 0o700 });

  try {
    writeFileSync(inputFile, input, { mode: 0o600 });
    writeFileSync(outputFile, "", { mode: 0o600 });
    const script = 'exec <"$BMO_HOOK_INPUT" >>"$BMO_HOOK_INPUT.out" || exit 1; eval "$BMO_HOOK_COMMAND"';
    const env = { ...host.env, BMO_HOOK_INPUT: inputFile, BMO_HOOK_COMMAND: hook.command };
    const request = { script, cwd: host.cwd, env };
    const { exitCode, fault, output } = await runTrustedScript(host.shell, request, hook.timeout, signal);
    // An answer follows whatever else the hook has printed.
    const stdout = Bun.file(outputFile);
    const answer = answerIn(await stdout.slice(Math.max(0, stdout.size - MAX_ANSWER_BYTES)).text());
    if (exitCode === 0) return answer;
    if (exitCode === BLOCKING_EXIT)
      return { ...answer, failure: undefined, block: output || answer.block || NO_REASON };
    return { ...answer, failure: fault ?? `exited with ${exitCode}${output ? `: ${output}` : ""}` };
  } finally {
    for (const file of [inputFile, outputFile]) rmSync(file, { force: true });
  }
}
