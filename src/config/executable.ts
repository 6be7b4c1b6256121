import { statSync } from "node:fs";
import { join } from "node:path";

/** The command that starts this same bmo again, for its child roles. */
export function ownCommand(): string[] {
  if (Bun.isStandaloneExecutable) return [process.execPath];
  const repository = join(import.meta.dir, "..", "..");
  // Left to itself, Bun would obey the `.env` and `bunfig.toml` of whichever project the child starts in.
  const isolation = ["--no-env-file", "--no-install", `--config=${join(repository, "bunfig.toml")}`];
  return [process.execPath, ...isolation, join(repository, "src", "main.ts")];
}

/** Differs between any two executables. Undefined when bmo runs from source, which may change at any time. */
export function buildId(): string | undefined {
  const stats = Bun.isStandaloneExecutable ? statSync(process.execPath, { throwIfNoEntry: false }) : undefined;
  return stats && `${stats.size}:${stats.mtimeMs}`;
}
