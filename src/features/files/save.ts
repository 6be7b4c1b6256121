import { dirname, join } from "node:path";
import { Problem } from "../../core/errors.ts";
import type { Events, Session, View } from "../../core/events.ts";
import { hashOf, newId } from "../../core/hash.ts";
import { explainFileError, readIfPresent } from "../../workspace/read.ts";
import type { Workspace } from "../../workspace/workspace.ts";

declare module "../../core/events.ts" {
  interface Events {
    /** `before` and `after` are hashes. A write that is `inPlace` has stored both contents as blobs. */
    "write.started": { path: string; before: string | null; after: string; draft: string; inPlace: boolean };
    "write.ended": { path: string };
  }
}

type OpenWrite = Events["write.started"];

const openWrites: View<Map<string, OpenWrite>> = {
  initial: () => new Map(),
  on: {
    "write.started": (writes, write) => writes.set(write.path, write),
    "write.ended": (writes, { path }) => writes.delete(path),
  },
};

export interface Change {
  path: string;
  /** Undefined for a new file. */
  before: Uint8Array | undefined;
  after: Uint8Array;
}

/** Writes the file if it still holds `before`, so that a kill at any moment leaves it whole or repairable. */
export async function save(workspace: Workspace, session: Session, { path, before, after }: Change): Promise<void> {
  const { files } = workspace;
  const name = workspace.show(path);
  const draft = join(dirname(path), `${newId(".bmo")}.tmp`);
  const write = { path, before: before ? hashOf(before) : null, after: hashOf(after), draft, inPlace: false };
  const stale = new Problem(`${name} has changed since it was read, so nothing was written. View it and try again.`);
  if ((await files.realPath(path)) !== path) throw stale;

  session.append("write.started", write);
  try {
    const outcome = await files.replace({ path, bytes: after, expected: write.before, draft });
    if (outcome === "changed") throw stale;
    if (outcome === "pinned" && before) await overwrite(workspace, session, write, { before, after });
  } catch (error) {
    session.append("write.ended", { path });
    throw explainFileError(error, name);
  }
  session.append("write.ended", { path });
}

async function overwrite(
  workspace: Workspace,
  session: Session,
  write: OpenWrite,
  contents: { before: Uint8Array; after: Uint8Array },
): Promise<void> {
  session.putBlob(contents.before);
  session.putBlob(contents.after);
  session.append("write.started", { ...write, inPlace: true });
  try {
    await workspace.files.overwrite(write.path, contents.after);
  } catch (error) {
    await workspace.files.overwrite(write.path, contents.before);
    throw error;
  }
}

/** Tidies up after writes that a killed run left open. */
export async function repairWrites(workspace: Workspace, session: Session): Promise<void> {
  for (const write of [...session.fold(openWrites).values()]) {
    if (await workspace.files.status(write.draft)) await workspace.files.remove(write.draft);
    const report = write.inPlace ? await restoreIfTorn(workspace, session, write) : undefined;
    if (report) {
      session.append("warning.raised", { text: report });
      session.append("note.added", { text: report });
    }
    session.append("write.ended", { path: write.path });
  }
}

async function restoreIfTorn(workspace: Workspace, session: Session, write: OpenWrite): Promise<string | undefined> {
  const present = await readIfPresent(workspace, write.path);
  if (!present || !write.before || [write.before, write.after].includes(hashOf(present))) return undefined;

  const name = workspace.show(write.path);
  const before = session.getBlob(write.before);
  const after = session.getBlob(write.after);
  let written = 0;
  while (written < present.length && present[written] === after[written]) written++;
  // Anything but a start of the new bytes followed by the rest of the old is someone's later work.
  if (Buffer.compare(present.subarray(written), before.subarray(written)) !== 0) {
    return `A write to ${name} was cut off, and the file has been changed since. It was left as it is: check it.`;
  }
  await workspace.files.overwrite(write.path, before);
  return `A write to ${name} was cut off halfway. Its earlier content has been restored.`;
}
