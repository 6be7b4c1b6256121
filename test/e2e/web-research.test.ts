import { expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { html, routes, setUpWeb } from "../features/connect/web/user.ts";
import { startSite } from "../network/site.ts";
import { bash, call, DONE } from "../support/bmo.ts";
import { startFakeModel } from "../support/fake-model/index.ts";

const ask = call("agentic_fetch", { prompt: "What is the limit?" });
const site = routes({ old: () => Response.redirect("/limits"), limits: () => html("<p>The limit is 42. More prose.") });

function addAtTop(user, line) {
  const file = join(user.home, ".config/bmo/bmo.toml");
  writeFileSync(file, `${line}\n${readFileSync(file, "utf8")}`);
}

test("the parent gets the answer and what was really fetched, and none of the pages", async () => {
  const answer = { text: "It is 42, says https://invented.example." };
  using user = setUpWeb(site, (fetch) => [ask, fetch("old"), fetch("missing"), fetch("limits"), answer, DONE]);
  expect((await user.run()).code).toBe(0);
  const [result] = user.results();
  expect(result).toEndWith(`${answer.text}\n</web-content>\nSources, as fetched:\n- ${user.site.url}limits`);
  expect(result).not.toContain("More prose");
});

test("the child has only the web tools, is told nothing of the project, and is still under its hooks", async () => {
  const files = { "AGENTS.md": "Private rule", "notes.txt": "Private note" };
  const config =
    '[[options.hooks.runloop.pre_tool_use]]\nmatcher = "web_fetch"\ncommand = "echo Not today >&2; exit 2"';
  const tries = [call("view", { file_path: "notes.txt" }), bash("cat notes.txt"), ask];
  using user = setUpWeb(site, (fetch) => [ask, ...tries, fetch("limits"), DONE, DONE], { files, config });
  await user.run("-y");
  const [parent, ...children] = user.server.requests.slice(0, -1);
  expect(parent.system).toContain("Private rule");
  expect(children[0].tools).toEqual(["web_fetch", "web_search", "sourcegraph"]);
  expect(JSON.stringify(children.map(({ body }) => body))).not.toMatch(new RegExp(`Private|${user.cwd}`));
  expect(user.results()[0]).toMatch(/^<web-content.*No page was fetched.*Refused:.*Not today/s);
  expect(user.site.seen).toEqual([]);
});

test.each([
  ['["agentic_fetch"]', "agentic_fetch"],
  ["[]", "web_fetch"],
])("with allowed_tools = %s the child's requests are judged as %s's, and private ones refused", async (list, tool) => {
  using inner = startSite(() => html("inner"));
  using user = setUpWeb(site, (fetch) => [ask, fetch(inner.url), DONE, DONE], { config: `allowed_tools = ${list}` });
  expect(await user.run("-y")).toMatchObject({ code: 3, denied: [{ tool, action: `fetch ${inner.url}` }] });
  expect(inner.seen).toEqual([]);
});

test("small_model does the reading, unless the user has moved the session to another provider", async () => {
  using local = startFakeModel([ask, DONE, DONE]);
  const config = local.providerToml("chat").replace("providers.fake", "providers.local");
  using user = setUpWeb(site, () => [ask, DONE, DONE], { config });
  addAtTop(user, 'small_model = "fake/small"');
  await user.run();
  await user.run("--model", "local/own");
  expect(user.server.requests.map(({ model }) => model)).toEqual(["model", "small", "model"]);
  expect(local.requests.map(({ model }) => model)).toEqual(["own", "own", "own"]);
});

test("a child that never stops reading is stopped, and the run goes on", async () => {
  const script = (fetch) => (request) => {
    if (request.tools.includes("web_fetch")) return fetch(`limits?${request.results.length}`);
    return request.results.length === 0 ? ask : DONE;
  };
  using user = setUpWeb(site, script);
  expect(await user.run()).toMatchObject({ code: 0, text: "Done." });
  expect(user.results()[0]).toStartWith("The research ended without an answer.");
  expect(user.site.seen).toHaveLength(30);
});

test("it is no way round a disabled or withheld web_fetch", async () => {
  const config = '[agents.coder.tools]\nallowed = ["agentic_fetch"]';
  using withheld = setUpWeb(site, () => [ask, DONE], { config });
  using disabled = setUpWeb(site, () => [ask, DONE], { config: '[options]\ndisabled_tools = ["web_fetch"]' });
  await Promise.all([withheld.run("-y"), disabled.run("-y")]);
  expect(withheld.results()[0]).toContain("needs web_fetch");
  expect(disabled.results()[0]).toContain('There is no tool "agentic_fetch"');
});
