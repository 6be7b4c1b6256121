import { join } from "node:path";

/** The command that starts this same bmo again, for its child roles. */
export function ownCommand(): string[] {
  if (Bun.isStandaloneExecutable) return [process.execPath];
  const repository = join(import.meta.dir, "..", "..");
  // Left to itself, Bun would obey the `.env` and `bunfig.toml` of whichever project the child starts in.
  const isolation = ["--no-env-file", "--no-install", `--config=${join(repository, "bunfig.toml")}`];
  return [process.execPath, ...isolation, join(repository, "src", "main.ts")];
}
