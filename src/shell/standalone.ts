import { Problem } from "../core/errors.ts";

export async function runShellCommand(_args: string[]): Promise<number> {
  throw new Problem("The shell's interpreter is not built yet.");
}
