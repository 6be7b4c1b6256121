import type { Place } from "../../core/effect.ts";
import { Problem } from "../../core/errors.ts";
import { hashOf } from "../../core/hash.ts";
import type { Mask } from "../../core/mask.ts";
import type { Call, Plan } from "../../core/operation.ts";
import { formatSize } from "../../core/words.ts";
import { countChanges, diffOf } from "../../workspace/diff.ts";
import { MAX_FILE_BYTES } from "../../workspace/read.ts";
import { encodeText, type FileText } from "../../workspace/text.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import { save } from "./save.ts";
import { markSeenWhole } from "./seen.ts";

export const LOOSE_MATCH = "The old text matched only with whitespace ignored; the file's own indentation was kept.";

export interface FileParts {
  workspace: Workspace;
  mask: Mask;
}

export interface Revision {
  place: Place;
  /** Undefined for a new file. */
  bytes: Uint8Array | undefined;
  before: FileText;
  after: FileText;
  /** Whether the model will know all of the new content. */
  isKnown: boolean;
  remarks: string[];
}

export interface Changed {
  path: string;
  outcome: "created" | "changed" | "unchanged";
  added: number;
  removed: number;
  remarks: string[];
}

/** The plan that `edit`, `multiedit` and `write` share: one write, shown as a diff. */
export function planRevision({ workspace, mask }: FileParts, revision: Revision, call: Call): Plan<Changed> {
  const { place, bytes, before, after, remarks } = revision;
  const leaked = mask.addedBy(before.shown, after.shown);
  if (leaked) {
    throw new Problem(
      `The new text holds ${leaked}, which only stands for a secret, so nothing was written. ` +
        "Edit around that value, or have the code read it from the environment.",
    );
  }
  const newBytes = encodeText(after.exact, after);
  if (newBytes.length > MAX_FILE_BYTES) {
    throw new Problem(`The file would pass the limit of ${formatSize(MAX_FILE_BYTES)}. Generate it with a command.`);
  }

  const diff = diffOf(before.shown, after.shown);
  const summary = { path: workspace.show(place.path), ...countChanges(diff), remarks };
  if (bytes && newBytes.equals(bytes)) return { effects: [], run: async () => ({ ...summary, outcome: "unchanged" }) };

  return {
    effects: [{ kind: "write", ...place, diff }],
    async run() {
      await save(workspace, call.session, { path: place.path, before: bytes, after: newBytes });
      call.session.append("file.changed", { path: place.path, diff });
      if (revision.isKnown) markSeenWhole(call.session, place.path, hashOf(newBytes));
      return { ...summary, outcome: bytes ? "changed" : "created" };
    },
  };
}

export function renderChange({ path, outcome, added, removed, remarks }: Changed): string {
  const headline = {
    created: `Created ${path} (+${added}).`,
    changed: `Changed ${path} (+${added} -${removed}).`,
    unchanged: `${path} already has this content, so nothing was written.`,
  };
  return [headline[outcome], ...remarks].join(" ");
}
