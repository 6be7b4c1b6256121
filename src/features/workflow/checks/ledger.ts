import { relative } from "node:path";
import type { Session, View } from "../../../core/events.ts";
import { type FileState, isAboutContent, isSameState } from "../../../core/file-state.ts";
import { sha256 } from "../../../core/hash.ts";
import { memoizeWeakly } from "../../../core/memo.ts";
import { isWithin } from "../../../core/paths.ts";
import { compileIgnorePattern } from "../../../policy/patterns.ts";
import type { Contract } from "./settings.ts";

type Status = "open" | "passed" | "failed" | "waived";

export interface Obligation {
  id: string;
  check: string;
  status: Status;
  /** The changed files that call for it. */
  paths: string[];
  timeout: number;
}

interface Ledger {
  /** The position of the latest change. */
  generation: number;
  /** For each changed path, the position of its latest change. */
  changedAt: Map<string, number>;
  /** What each was before the session changed it. One that is so again obliges nothing. */
  originals: Map<string, FileState>;
  marks: Map<string, { generation: number; status: Status }>;
}

export const ledger: View<Ledger> = {
  name: "obligationLedger",
  initial: () => ({ generation: 0, changedAt: new Map(), originals: new Map(), marks: new Map() }),
  on: {
    "files.changed": (state, { changes, uncovered = [] }, { seq }) => {
      state.generation = seq;
      for (const path of uncovered) state.changedAt.set(path, seq);
      for (const { path, before, after } of changes.filter(isAboutContent)) {
        const isAsFound = isSameState(state.originals.getOrInsert(path, before), after);
        if (isAsFound) state.changedAt.delete(path);
        else state.changedAt.set(path, seq);
      }
    },
    "obligation.marked": ({ marks }, { check, generation, status }) => marks.set(check, { generation, status }),
  },
};

const patternsOf = memoizeWeakly(({ paths }: Contract) =>
  paths.map((pattern) => compileIgnorePattern(pattern.replace(/^\.\//, "/"))),
);

/** Patterns read as in an ignore file, so a folder's name covers all below it. */
export function covers(contract: Contract, root: string, path: string): boolean {
  if (!isWithin(root, path)) return false;
  const names = relative(root, path).split(/[\\/]/);
  return patternsOf(contract).some((matches) =>
    names.some((_, depth) => matches(names.slice(0, depth + 1).join("/"), depth < names.length - 1)),
  );
}

/** One for each check that a changed file calls for. A mark counts only if no such file has changed since. */
export function obligationsOf(contracts: readonly Contract[], root: string, session: Session): Obligation[] {
  const { changedAt, marks } = session.fold(ledger);
  const checks = new Set(contracts.flatMap((contract) => contract.checks));
  return [...checks].flatMap((check): Obligation[] => {
    const binding = contracts.filter((contract) => contract.checks.includes(check));
    const paths = [...changedAt.keys()].filter((path) => binding.some((contract) => covers(contract, root, path)));
    if (paths.length === 0) return [];
    const mark = marks.get(check);
    const holds = mark && paths.every((path) => (changedAt.get(path) ?? 0) <= mark.generation);
    const timeout = Math.max(...binding.map((contract) => contract.timeout));
    return [{ id: `obl_${sha256(check).slice(0, 8)}`, check, status: holds ? mark.status : "open", paths, timeout }];
  });
}

export function isOwed({ status }: Obligation): boolean {
  return status === "open" || status === "failed";
}
