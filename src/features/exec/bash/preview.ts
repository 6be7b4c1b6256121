import type { Shell } from "../../../shell/contract.ts";
import { runTrustedScript } from "../../../shell/launch.ts";
import { singleQuote } from "../../../shell/text/quoting.ts";

const MAX_BYTES = 4 * 1024 * 1024;
const TIME_LIMIT_SECONDS = 5;

interface Program {
  argv: string[];
  cwd: string;
  env: Record<string, string>;
}

/** What a read-only program prints, where the model's commands run. Undefined if that is too much or too slow. */
export async function preview(
  shell: Shell,
  { argv, cwd, env }: Program,
  signal: AbortSignal,
): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  const script = `${argv.map(singleQuote).join(" ")} 2>/dev/null | head -c ${MAX_BYTES}`;
  const onOutput = (bytes: Uint8Array): void => void chunks.push(Buffer.from(bytes));
  const { fault } = await runTrustedScript(shell, { script, cwd, env, onOutput }, TIME_LIMIT_SECONDS, signal);
  signal.throwIfAborted();
  const output = Buffer.concat(chunks);
  return fault || output.length >= MAX_BYTES ? undefined : output.toString();
}
