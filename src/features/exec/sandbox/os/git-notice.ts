import { basename } from "node:path";
import { displayPath } from "../../../../core/paths.ts";
import type { ShellRequest } from "../../../../shell/contract.ts";
import type { Layout } from "./layout.ts";

const USES_WORK_TREE =
  /^(status|diff|add|commit|stash|reset|checkout|switch|restore|merge|rebase|pull|cherry-pick|revert)$/;
const MAX_NAMED = 10;

/** Says, before the script's first git that would stumble on a hidden file, why it does and what to do. */
export function withGitNotice(request: ShellRequest, { zones }: Layout): ShellRequest {
  const names = zones.filter(({ hindersGit }) => hindersGit).map(({ path }) => displayPath(request.cwd, path));
  if (names.length === 0) return request;
  const listed = `${names.slice(0, MAX_NAMED).join(", ")}${names.length > MAX_NAMED ? " and more" : ""}`;
  const notice =
    `bmo: The sandbox hides ${listed} (secret or denied), so git may misreport that, and cannot diff, add, stash or ` +
    `restore it. Name the paths that you mean, or exclude it, as in \`git add -A -- ':!${names[0]}'\`.\n`;
  let isSaid = false;
  return {
    ...request,
    async judge(action) {
      const ruling = await request.judge(action);
      const argv = action.kind === "exec" && ruling.allowed ? action.argv : [];
      if (isSaid || !argv.some((word) => basename(word) === "git") || !argv.some((word) => USES_WORK_TREE.test(word)))
        return ruling;
      isSaid = true;
      request.onOutput(Buffer.from(notice));
      return ruling;
    },
  };
}
