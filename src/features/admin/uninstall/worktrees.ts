import { basename, dirname, join, resolve } from "node:path";
import { isSessionId } from "../../../core/hash.ts";
import { childrenOf, look, startOf } from "./disk.ts";

export interface Worktrees {
  /** Those that a crash or a proposal left standing, so that they may hold the only copy of some work. */
  standing: { folder: string; checkout: string }[];
  /** What the user's repositories record of the others, which were only half made or half removed. */
  registrations: string[];
}

export function worktreesIn(data: string): Worktrees {
  const found: Worktrees = { standing: [], registrations: [] };
  for (const folder of childrenOf(join(data, "worktrees")).filter(isSubAgents)) {
    for (const checkout of childrenOf(join(folder, "tree"))) {
      if (look(join(folder, "origin.json"))) found.standing.push({ folder, checkout });
      else found.registrations.push(...registrationOf(checkout));
    }
  }
  return found;
}

function isSubAgents(folder: string): boolean {
  return isSessionId(basename(folder)) && look(folder)?.isDirectory() === true;
}

/** A sub-agent can write its `.git` file, so the place that it names must name this checkout in turn. */
function registrationOf(checkout: string): string[] {
  const link = join(checkout, ".git");
  const [, named] = /^gitdir: (.+)/.exec(startOf(link)) ?? [];
  if (!named) return [];
  const record = resolve(checkout, named);
  const isMutual = resolve(record, startOf(join(record, "gitdir")).trimEnd()) === link;
  return isMutual && basename(dirname(record)) === "worktrees" ? [record] : [];
}
