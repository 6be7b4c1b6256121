// The undo tests share these helpers, which script changes to files and run `bmo undo`.

import { existsSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { bash, call, type User, until } from "./bmo.ts";
import { scratch } from "./scratch.ts";
import { gitIn } from "./tree.ts";

export const edit = (file_path, old_string, new_string) => call("edit", { file_path, old_string, new_string });
export const write = (file_path, content) => call("write", { file_path, content });

/** A program whose inside policy cannot see, so that only the snapshot can tell what it did. */
export const program = (script) => `sh ${scratch({ script })}/script`;
export const opaque = (script) => bash(program(script));

/** A command that includes this gate waits there until the test opens it. */
export function gate() {
  const [reached, open] = ["reached", "open"].map((name) => join(scratch(), name));
  const script = `touch ${reached}; until [ -e ${open} ]; do sleep 0.01; done`;
  return {
    command: program(script),
    reached: () => until(() => existsSync(reached)),
    open: () => writeFileSync(open, ""),
  };
}

/** Makes the project a repository with all that it holds committed, and returns its git. */
export function commitAll(user: Pick<User, "cwd" | "env">, ...initFlags: string[]) {
  const git = gitIn(user);
  git("init", "--initial-branch=main", ...initFlags);
  git("add", ".");
  git("commit", "-m", "first");
  return git;
}

/** A file of zeros that takes no room on the disk. */
export function sparse(path: string, mebibytes: number): void {
  writeFileSync(path, "");
  truncateSync(path, mebibytes * 1024 * 1024);
}

/** The exit code of `bmo undo`, beside the fields of its report. */
export async function undo(user: Pick<User, "bmo">, ...args: string[]) {
  const { code, stdout, stderr } = await user.bmo("undo", ...args, "--format", "json");
  return { code, stderr, ...JSON.parse(stdout || "{}") };
}
