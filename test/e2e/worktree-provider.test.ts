import { expect, test } from "bun:test";
import { DONE, setUp } from "../support/bmo.ts";
import { startFakeModel } from "../support/fake-model/index.ts";
import { idsIn, spawn, WAIT } from "../support/family.ts";
import { lacks } from "../support/programs.ts";
import { gitIn } from "../support/tree.ts";

// Only a provider that was prepared before the child's one request has asked the server about its template.
test.skipIf(lacks("git")).each([true, false])("a sub-agent's provider is prepared (worktree: %p)", async (worktree) => {
  using local = startFakeModel([DONE], { key: null, models: ["m"], dropsTools: true });
  const config = `[providers.llamacpp]\nbase_url = "${local.url}/v1"\n[agents.local]\nmodel = "llamacpp/m"\n`;
  using user = setUp([spawn("look", { agent: "local", worktree }), WAIT, DONE], { config, files: { a: "" } });
  for (const args of [["init"], ["add", "."], ["commit", "-m", "first"]]) gitIn(user)(...args);
  expect([(await user.run("-y")).code, local.requests.length]).toEqual([0, 1]);
  const [child] = idsIn(user.server.requests.at(-1), "ses");
  const { stdout } = await user.bmo("session", "export", "--session", child, "--format", "json");
  expect(stdout).toContain("--chat-template-file");
});
