// Works out what applying a proposal would write, and where it conflicts with the files as they are now.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { Session } from "../../../core/events.ts";
import { type FileChange, getAttributes, hasSameContent, isSameState } from "../../../core/file-state.ts";
import type { FileNode } from "../../../workspace/files.ts";
import type { Git } from "../../../workspace/git.ts";
import { type FileDraft, loadNode, readNode, toFileState } from "../../../workspace/nodes.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import type { Proposal } from "./proposals.ts";

export const CONFLICT_MARKER = "<<<<<<< current";

const EXECUTABLE = 0o111;

type File = Extract<FileNode, { kind: "file" }>;

export interface ProposalMerge {
  /** The drafts are in an order in which they can be made. A conflict's draft is what someone would resolve it from. */
  drafts: FileDraft[];
  conflicts: string[];
}

interface Sides {
  base: FileNode | null;
  ours: FileNode | null;
  theirs: FileNode | null;
}

/** Merges a proposal three ways into the files as they are now. It writes nothing. */
export async function mergeProposal(
  workspace: Workspace,
  git: Git,
  top: Session,
  proposal: Proposal,
): Promise<ProposalMerge> {
  const drafts = new Map<string, FileDraft>();
  const conflicts: string[] = [];

  /** Nothing is made below what is not a folder, and a folder gives way only once it is empty. */
  async function hasRoom({ path, before, after }: FileDraft): Promise<boolean> {
    const entries = before?.kind === "folder" ? await workspace.files.list(path) : [];
    if (entries.some(({ name }) => drafts.get(join(path, name))?.after !== null)) return false;
    for (let folder = dirname(path); after && folder.length > workspace.root.length; folder = dirname(folder)) {
      const planned = drafts.get(folder)?.after;
      if (planned) return planned.kind === "folder";
      if (((await workspace.files.inspect(folder))?.kind ?? "folder") !== "folder") return false;
    }
    return true;
  }

  /** A new file with the very content of a deleted one has been moved, and keeps who may use it. */
  const deleted = new Map<string, File>();
  function asMoved({ before, after }: FileChange, node: FileNode | null): FileNode | null {
    const source = !before && after?.kind === "file" ? deleted.get(after.hash) : undefined;
    if (!source || node?.kind !== "file") return node;
    return { ...node, mode: mergeMode(source, source, node), attributes: getAttributes(source) };
  }

  const removalsFirst = proposal.changes.toSorted((a, b) => Number(Boolean(a.after)) - Number(Boolean(b.after)));
  for (const change of removalsFirst) {
    const path = join(workspace.root, change.path);
    const [base = null, theirs = null] = [change.before, change.after].map((state) =>
      loadNode(top, state, change.path),
    );
    const present = await readNode(workspace, path);
    if (present === undefined) {
      conflicts.push(change.path);
      continue;
    }
    const ours = present ?? (await readOutsideCone(git, change.path, base));
    const { node, isClean } = await mergeNodes(git, { base, ours, theirs });
    if (change.before?.kind === "file" && present?.kind === "file" && present.bytes.length > 0 && !node)
      deleted.set(change.before.hash, present);
    const draft = { path, before: present, after: present ? node : asMoved(change, node) };
    const isDue = (present || node) && !isSameState(toFileState(ours), toFileState(node));
    const fits = !isDue || (await hasRoom(draft));
    if (isDue && fits) drafts.set(path, draft);
    // Only git can delete a file that is not on the disk.
    if (!isClean || !fits || (ours && !present && !node)) conflicts.push(change.path);
  }
  return { drafts: [...drafts.values()], conflicts };
}

/** A file that a sparse checkout leaves out has not been deleted: it is what the index holds. */
async function readOutsideCone(git: Git, name: string, base: FileNode | null): Promise<File | null> {
  if (base?.kind !== "file" || !git.isPresent) return null;
  const isLeftOut = String(await git.attempt(["ls-files", "-t", "--", name])).startsWith("S ");
  const bytes = isLeftOut && (await (await git.inert()).attempt(["cat-file", "--filters", `:0:${name}`]));
  return bytes ? { ...base, bytes } : null;
}

async function mergeNodes(git: Git, sides: Sides): Promise<{ node: FileNode | null; isClean: boolean }> {
  const { base, ours, theirs } = sides;
  const isSame = (a: FileNode | null, b: FileNode | null): boolean => hasSameContent(toFileState(a), toFileState(b));
  if (ours?.kind !== "file" || theirs?.kind !== "file") {
    if (isSame(ours, theirs)) return { node: ours, isClean: true };
    return { node: theirs, isClean: isSame(ours, base) };
  }
  const old = base?.kind === "file" ? base : undefined;
  const mode = mergeMode(old, ours, theirs);
  if (isSame(ours, theirs) || isSame(base, theirs)) return { node: { ...ours, mode }, isClean: true };
  if (isSame(ours, base)) return { node: { ...theirs, mode }, isClean: true };
  const { bytes, isClean } = await mergeBytes(git, ours.bytes, old?.bytes ?? new Uint8Array(), theirs.bytes);
  return { node: { kind: "file", bytes, mode }, isClean };
}

/** Like git, a proposal says only whether a file may be run. */
function mergeMode(base: File | undefined, { mode }: File, theirs: File): number | undefined {
  const isExecutable = (file: File | undefined): boolean => ((file?.mode ?? 0) & EXECUTABLE) !== 0;
  if (mode === undefined || isExecutable(base) === isExecutable(theirs)) return mode;
  return isExecutable(theirs) ? mode | ((mode & 0o444) >> 2) : mode & ~EXECUTABLE;
}

async function mergeBytes(
  git: Git,
  ours: Uint8Array,
  base: Uint8Array,
  theirs: Uint8Array,
): Promise<{ bytes: Uint8Array; isClean: boolean }> {
  const folder = mkdtempSync(join(tmpdir(), "bmo-merge-"));
  const sides = Object.entries({ current: ours, ...matchLineEnds(ours, base, theirs) });
  try {
    for (const [name, bytes] of sides) writeFileSync(join(folder, name), bytes);
    const labels = sides.flatMap(([name]) => ["-L", name]);
    const paths = sides.map(([name]) => join(folder, name));
    const output = await git.attempt(["merge-file", "--quiet", ...labels, ...paths]);
    return { bytes: readFileSync(join(folder, "current")), isClean: output !== undefined };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Git may check a file out with other line ends than the user's copy has, which is no change of theirs. */
function matchLineEnds(ours: Uint8Array, base: Uint8Array, proposal: Uint8Array): Record<string, Uint8Array> {
  const toText = (bytes: Uint8Array): string => Buffer.from(bytes).toString("latin1");
  const findLineEnd = (text: string): string | undefined => {
    const ends = new Set(text.includes("\0") ? [] : text.match(/\r?\n/g));
    return ends.size === 1 ? [...ends][0] : undefined;
  };
  const [wanted, found] = [findLineEnd(toText(ours)), findLineEnd(toText(base))];
  if (!wanted || !found || wanted === found) return { base, proposal };
  const converted = (bytes: Uint8Array): Uint8Array => Buffer.from(toText(bytes).replace(/\r?\n/g, wanted), "latin1");
  return { base: converted(base), proposal: converted(proposal) };
}
