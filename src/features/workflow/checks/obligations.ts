// Works out which checks a session's changes call for, from the `contracts` setting and the log.
import { relative } from "node:path";
import * as v from "valibot";
import { nonEmptyText, seconds } from "../../../config/fields.ts";
import { defineSetting } from "../../../config/schema.ts";
import type { Session, View } from "../../../core/events.ts";
import { type FileState, isAboutContent, isSameState } from "../../../core/file-state.ts";
import { sha256 } from "../../../core/hash.ts";
import { memoizeWeakly } from "../../../core/memo.ts";
import { isWithin } from "../../../core/paths.ts";
import { compileIgnorePattern } from "../../../policy/patterns.ts";

const someText = v.pipe(v.array(nonEmptyText), v.nonEmpty("must not be empty"));

const Contract = v.object({ paths: someText, checks: someText, timeout: v.optional(seconds, 600) });

export type Contract = v.InferOutput<typeof Contract>;

export const contractsSetting = defineSetting({
  key: "contracts",
  schema: v.optional(v.array(Contract), []),
  traits: { contracts: ["safety", "additive", "shellCommand", "guard"] },
});

type Status = "open" | "passed" | "failed" | "waived";

export interface Obligation {
  id: string;
  check: string;
  status: Status;
  /** These changed files call for the check. */
  paths: string[];
  timeout: number;
}

interface CheckState {
  /** This is the position of the latest change in the log. */
  generation: number;
  /** This holds the position of each changed path's latest change. */
  changedAt: Map<string, number>;
  /** This holds each file's state before the session. A file that is back in that state calls for no check. */
  originals: Map<string, FileState>;
  marks: Map<string, { generation: number; status: Status }>;
}

export const checkState: View<CheckState> = {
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

const compilePatterns = memoizeWeakly(({ paths }: Contract) =>
  paths.map((pattern) => compileIgnorePattern(pattern.replace(/^\.\//, "/"))),
);

/** Patterns read as in an ignore file, so a folder's name covers all below it. */
export function isInContract(contract: Contract, root: string, path: string): boolean {
  if (!isWithin(root, path)) return false;
  const names = relative(root, path).split(/[\\/]/);
  return compilePatterns(contract).some((matches) =>
    names.some((_, depth) => matches(names.slice(0, depth + 1).join("/"), depth < names.length - 1)),
  );
}

/** Lists the checks that the changed files call for. A mark counts only if none of those files has changed since. */
export function listObligations(contracts: readonly Contract[], root: string, session: Session): Obligation[] {
  const { changedAt, marks } = session.fold(checkState);
  const checks = new Set(contracts.flatMap((contract) => contract.checks));
  return [...checks].flatMap((check): Obligation[] => {
    const binding = contracts.filter((contract) => contract.checks.includes(check));
    const paths = [...changedAt.keys()].filter((path) =>
      binding.some((contract) => isInContract(contract, root, path)),
    );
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
