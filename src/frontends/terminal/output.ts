// Merely touching `process.stdout` costs milliseconds, so nothing does until there is something to print.
export type Channel = "stdout" | "stderr";

const opened = new Set<Channel>();
const stdoutFailure = new AbortController();

/** Fires, with the error as its reason, when stdout can no longer be written. */
export const stdoutLost: AbortSignal = stdoutFailure.signal;

export function printLine(channel: Channel, line: string): void {
  if (!opened.has(channel)) process[channel].on("error", (error) => channel === "stdout" && stdoutFailure.abort(error));
  opened.add(channel);
  process[channel].write(`${line}\n`);
}

/** Waits until a slow reader has been given all that was printed. */
export async function drain(channel: Channel): Promise<void> {
  if (!opened.has(channel) || process[channel].isTTY) return;
  await new Promise<void>((resolve) => process[channel].once("error", resolve).end(resolve));
  await new Promise(setImmediate);
}
