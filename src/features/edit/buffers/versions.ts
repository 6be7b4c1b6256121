// The versions of a file that lie outside the editor and the session: in git, and in copies that bmo sets aside.
import { mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { newId } from "../../../core/hash.ts";
import { Git } from "../../../workspace/git.ts";

const MAX_COMMITS = 10;

/** What the index and the latest commits to the file hold, including stashes and branches that were checked out. */
export async function versionsInGit(root: string, path: string): Promise<Uint8Array[]> {
  const { PATH = "", HOME = "" } = process.env;
  const repository = new Git(root, { PATH, HOME, GIT_ALLOW_PROTOCOL: "none" });
  if (!repository.isPresent) return [];
  const [git, name] = [repository.at(dirname(path)), `./${basename(path)}`];
  const listed = await git.attempt(["rev-list", `--max-count=${MAX_COMMITS}`, "--reflog", "HEAD", "--", name]);
  const revisions = ["", "HEAD", ...(listed?.toString().match(/\w+/g) ?? [])];
  const blobs = await Promise.all(
    revisions.map((revision) => git.attempt(["cat-file", "blob", `${revision}:${name}`])),
  );
  return blobs.filter((blob) => blob !== undefined);
}

/** Returns the path of the copy, which is private to the user. */
export function copyInto(folder: string, path: string, bytes: Uint8Array): string {
  const copy = join(folder, `${newId("saved")}-${basename(path).slice(-60)}`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(copy, bytes, { mode: 0o600, flush: true });
  return copy;
}
