import type { PreparedCall } from "../../../agent/index.ts";
import type { Place, WriteEffect } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { formatSize } from "../../../core/format.ts";
import { sha256 } from "../../../core/hash.ts";
import type { Mask } from "../../../core/mask.ts";
import { countChanges, diffOf } from "../../../workspace/diff.ts";
import type { Commit, Draft } from "../../../workspace/nodes.ts";
import { MAX_FILE_BYTES } from "../../../workspace/read.ts";
import { encodeText, type FileText } from "../../../workspace/text.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import { requireAsDeclared } from "./declared.ts";
import { remarkOnPlaceholder } from "./dropped.ts";
import { markSeenWhole } from "./seen.ts";

export const LOOSE_MATCH = "The old text matched only with whitespace ignored; the file's own indentation was kept.";

/** Where one session's file tools work: on the disk, or on its staged edits. */
export interface FileParts {
  workspace: Workspace;
  mask: Mask;
  commit: Commit;
  isStaged: boolean;
}

export type PartsFor = (session: Session) => FileParts;

/** One step of what a file tool will do. */
export interface Change {
  /** Absent when there is nothing to write. */
  write?: { place: Place; draft: Draft; diff?: string };
  /** For the model, once it is done. */
  report: string;
  /** Whether the model will know all of the new content. */
  isKnown?: boolean;
}

export interface Revision {
  place: Place;
  /** Undefined for a new file. */
  bytes: Uint8Array | undefined;
  before: FileText;
  after: FileText;
  isKnown: boolean;
  remarks: string[];
}

/** The change that gives a file new text. */
export function revise(
  { workspace, mask }: FileParts,
  { place, bytes, before, after, isKnown, remarks }: Revision,
): Change {
  const leaked = mask.addedBy(before.shown, after.shown);
  if (leaked) {
    throw new Problem(
      `The new text holds ${leaked}, which only stands for a secret, so nothing was written. ` +
        "Edit around that value, or have the code read it from the environment.",
    );
  }
  const newBytes = encodeText(after.exact, after);
  requireAsDeclared(bytes, after, newBytes);
  if (newBytes.length > MAX_FILE_BYTES) {
    throw new Problem(`The file would pass the limit of ${formatSize(MAX_FILE_BYTES)}. Generate it with a command.`);
  }

  const name = workspace.show(place.path);
  if (bytes && newBytes.equals(bytes)) {
    const kept = "Its encoding and line ends are always kept; a command can convert them.";
    return { report: `Nothing was written: ${name} already has this text. ${kept}` };
  }
  const diff = diffOf(before.shown, after.shown);
  const { added, removed } = countChanges(diff);
  const headline = bytes ? `Changed ${name} (+${added} -${removed}).` : `Created ${name} (+${added}).`;
  const draft: Draft = {
    path: place.path,
    before: bytes ? { kind: "file", bytes } : null,
    after: { kind: "file", bytes: newBytes },
  };
  return {
    write: { place, draft, diff },
    report: [headline, ...remarks, ...remarkOnPlaceholder(diff)].join(" "),
    isKnown,
  };
}

/** The plan that every changing tool ends in: its writes, committed together. */
export function planChanges(
  { commit, isStaged }: FileParts,
  session: Session,
  changes: Change[],
): PreparedCall<string> {
  const writes = changes.flatMap((change) => change.write ?? []);
  return {
    effects: writes.map(({ place, diff }): WriteEffect => ({ kind: "write", ...place, diff, staged: isStaged })),
    async run() {
      const drafts = writes.map((write) => write.draft);
      if (drafts.length > 0) await commit(session, drafts, { diff: writes.map((write) => write.diff ?? "").join("") });
      for (const { write, isKnown } of changes) {
        const after = write?.draft.after;
        if (write && isKnown && after?.kind === "file") markSeenWhole(session, write.place.path, sha256(after.bytes));
      }
      const staged =
        isStaged && drafts.length > 0 ? ["This is staged, and not on disk until the user accepts it."] : [];
      return [...changes.map((change) => change.report), ...staged].filter(Boolean).join("\n");
    },
  };
}
