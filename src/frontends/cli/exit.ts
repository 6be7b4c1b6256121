import { codeOf, EXIT, messageOf } from "../../core/errors.ts";
import { complain } from "../terminal/text.ts";

let lostOutput: unknown;
process.stdout.on("error", (error) => {
  lostOutput ??= error;
});
process.stderr.on("error", () => {});

/** An open stdin or an idle connection would keep the process alive, but a slow reader must get all of the output. */
export async function exitAfterOutput(exitCode: number): Promise<never> {
  await drained(process.stdout);
  // A reader that has had enough, such as `head`, is no failure.
  const hasFailed = lostOutput !== undefined && codeOf(lostOutput) !== "EPIPE";
  if (hasFailed) complain(`The output could not be written: ${messageOf(lostOutput)}.`);
  await drained(process.stderr);
  process.exit(hasFailed ? EXIT.failed : exitCode);
}

async function drained(stream: NodeJS.WriteStream): Promise<void> {
  if (stream.isTTY) return;
  await new Promise<void>((resolve) => stream.once("error", resolve).end(resolve));
  await new Promise(setImmediate);
}
