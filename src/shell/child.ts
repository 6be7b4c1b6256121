import { Problem } from "../core/errors.ts";

export async function serveParent(): Promise<void> {
  throw new Problem("The shell's interpreter is not built yet.");
}
