import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { createMask } from "../../../../src/core/mask.ts";
import { mergeProposal } from "../../../../src/features/workflow/subagents/merge.ts";
import { Log } from "../../../../src/store/log.ts";
import { createDiskFiles } from "../../../../src/workspace/disk.ts";
import { Git } from "../../../../src/workspace/git.ts";
import { storeNode } from "../../../../src/workspace/nodes.ts";
import { openWorkspace } from "../../../../src/workspace/workspace.ts";
import { lacks } from "../../../support/programs.ts";
import { scratch, writeTree } from "../../../support/scratch.ts";

const OWNERS = ["nobody", "user", "child", "both alike", "both"];

test.skipIf(lacks("git"))("a merge keeps each side's bytes, and conflicts just where both changed a line", async () => {
  const root = scratch();
  const log = new Log(scratch(), createMask([]));
  const session = log.create(root);
  session.touch();
  const workspace = openWorkspace({ root, cwd: root }, root, createDiskFiles(scratch()));
  const owners = fc.array(fc.constantFrom(...OWNERS), { minLength: 1, maxLength: 6 });

  const holds = fc.asyncProperty(owners, fc.constantFrom("\n", "\r\n"), async (lines, end) => {
    const fileOf = (...sides) => {
      const wordOf = (owner) => (owner === "both" ? sides[0] : sides.includes(owner) && owner) || "old";
      const blocks = lines.map((owner, index) => [
        `${index} \xf1 ${wordOf(owner)}`,
        `gap ${index}`,
        `more ${index}`,
        "",
      ]);
      return Buffer.from(blocks.map((block) => block.join(end)).join(""), "latin1");
    };
    const stored = (bytes) => storeNode(session, { kind: "file", bytes }, "lasting");
    const ours = fileOf("user", "both alike");
    writeTree(root, { file: ours });
    const changes = [{ path: "file", before: stored(fileOf()), after: stored(fileOf("child", "both alike")) }];
    const { drafts, conflicts } = await mergeProposal(workspace, new Git(root, process.env), session, { changes });

    expect(conflicts).toEqual(lines.includes("both") ? ["file"] : []);
    const merged = Buffer.from(drafts[0]?.after.bytes ?? ours);
    if (conflicts.length === 0) expect(merged).toEqual(fileOf("user", "child", "both alike"));
  });
  await fc.assert(holds, { seed: 9, numRuns: 40 });
  log.close();
});
