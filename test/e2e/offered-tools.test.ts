import { expect, test } from "bun:test";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { fakeServer } from "../support/lsp.ts";

const MISSING = '[lsp.fake]\ncommand = "no-such-server"\nfiletypes = ["fake"]\n';
const FAR = `${"deep/".repeat(50)}a.fake`;

test.each([
  ["an installed server and its marker", { "build.zig": "" }, "", true],
  ["a marker in a package of a monorepo", { "packages/app/build.zig": "" }, "", true],
  ["a marker among dependencies", { "node_modules/x/build.zig": "" }, "", false],
  ["no marker", { "a.zig": "" }, "", false],
  ["a configured server and its files", { "src/a.fake": "" }, fakeServer().toml, true],
  ["a configured server and too many folders to tell", { [FAR]: "" }, fakeServer().toml, true],
  ["a configured server for another language", { "a.txt": "" }, fakeServer().toml, false],
  ["a server that is not installed", { "a.fake": "" }, MISSING, false],
])("whether the lsp_ tools are offered, given %s", async (_, files, config, isOffered) => {
  const server = fakeServer();
  const steps = [call("tool_help", { query: "rename a symbol" }), DONE];
  using user = setUp(steps, { files, config, env: { PATH: server.installedAs("zls") } });
  await user.run("-y");
  expect(user.server.requests[0].system.includes("lsp_")).toBe(isOffered);
  expect(user.results()[0].includes("lsp_rename")).toBe(isOffered);
  expect(user.server.requests.at(-1).results[0].text).toMatch(/^args: |^Nothing matches/m);
  expect(server.starts()).toEqual([]);
});

test("a server that comes to apply is found through tool_help, and the session's prefix holds", async () => {
  const help = call("tool_help", { query: "lsp_rename" });
  const env = { PATH: fakeServer().installedAs("zls") };
  using user = setUp([help, bash("touch build.zig"), DONE, help, DONE], { env });
  await user.run("-y");
  await user.run("-y", "-c");
  const [before, , after] = user.results();
  expect(before).toContain("No language server was found");
  expect(after).not.toContain("No language server was found");
  expect(new Set(user.server.requests.map(({ system, tools }) => system + tools)).size).toBe(1);
});

test("a run with nobody there and no plan to make is offered no tool for either", async () => {
  using user = setUp([DONE, DONE]);
  await user.run();
  await user.run("--mode", "plan");
  const [coding, planning] = user.server.requests;
  expect(coding.system).not.toMatch(/ask_question|set_plan_artifact/);
  expect(JSON.stringify(planning.body)).toContain("set_plan_artifact");
});
