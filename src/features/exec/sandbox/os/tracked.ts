import { existsSync, lstatSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { isWithin, listFoldersDown } from "../../../../core/paths.ts";
import { isBlob } from "../../../../workspace/git.ts";
import type { SandboxParts } from "../backend.ts";
import { ask, findProgram } from "../launching.ts";
import { attempt } from "./survey.ts";

const MAX_COMPARED_SIZE = 16 * 1024 * 1024;
const LIST = ["-c", "core.fsmonitor=false", "ls-files", "-z", "--stage", "--others", "--exclude-standard", "--"];
/** This git runs outside the sandbox, in a repository that a command may have made. */
const INERT = { GIT_LITERAL_PATHSPECS: "1", GIT_NO_LAZY_FETCH: "1", GIT_ALLOW_PROTOCOL: "none" };

/** A file that git does not ignore. */
export interface Known {
  path: string;
  /** Its blob in the index, if it is tracked. */
  id?: string;
}

/** What git knows of at these paths and below them, as far as they are in the workspace. */
export async function knownToGit(paths: string[], parts: SandboxParts, signal: AbortSignal): Promise<Known[]> {
  const { root } = parts.rules;
  const inside = paths.filter((path) => path !== root && isWithin(root, path));
  const topOf = (path: string): string | undefined =>
    listFoldersDown(root, dirname(path)).findLast((folder) => existsSync(join(folder, ".git")));
  const known: Known[][] = [];
  for (const [top, own] of Map.groupBy(inside, topOf)) {
    const git = top && findProgram("git", parts);
    if (!top || !git) continue;
    const command = [git, "-C", top, ...LIST, ...own.map((path) => relative(top, path))];
    const { output } = await ask(command, { env: { ...parts.env, ...INERT }, signal });
    const entries = output.matchAll(/(?:\d{6} (\w+) \d\t)?([^\0]+)\0/g);
    known.push([...entries].map(([, id, name = ""]) => ({ path: join(top, name), id })));
  }
  return known.flat();
}

/** Whether git's objects hold just what the file does, line endings aside. */
export function isUnchanged({ path, id }: Known): boolean {
  const stats = attempt(() => lstatSync(path));
  if (!id || !stats?.isFile() || stats.size > MAX_COMPARED_SIZE) return false;
  const text = attempt(() => readFileSync(path, "latin1"));
  if (text === undefined) return false;
  const isStored = (content: string): boolean => isBlob(id, Buffer.from(content, "latin1"));
  return isStored(text) || isStored(text.replaceAll("\r\n", "\n"));
}
