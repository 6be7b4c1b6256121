import { EXIT, getErrorCode, getErrorMessage } from "../../core/errors.ts";
import { drain, stdoutLost } from "../terminal/output.ts";
import { complain } from "../terminal/text.ts";

/** An open stdin or an idle connection would keep the process alive, but the output must get out first. */
export async function exitAfterOutput(exitCode: number): Promise<never> {
  await drain("stdout");
  // A reader that has had enough, such as `head`, is no failure.
  const hasFailed = stdoutLost.aborted && getErrorCode(stdoutLost.reason) !== "EPIPE";
  if (hasFailed) complain(`The output could not be written: ${getErrorMessage(stdoutLost.reason)}.`);
  await drain("stderr");
  process.exit(hasFailed ? EXIT.failed : exitCode);
}
