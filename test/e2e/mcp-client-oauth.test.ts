import { expect, test } from "bun:test";
import { existsSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { conformance } from "../../scripts/mcp-conformance.ts";
import { call, DONE, setUp, until } from "../support/bmo.ts";
import { serveGuarded } from "../support/mcp-servers/guarded.ts";
import { remote } from "../support/mcp-servers/index.ts";
import { logIn } from "../support/mcp-servers/login.ts";
import { scratch } from "../support/scratch.ts";

const ANSWER = "You hold [masked:mcp_token]";
const askAndRepeat = ({ lastResults }) =>
  lastResults.length > 0 ? { text: lastResults[0] } : call("mcp_g_whoami", {});
const userOf = (web, BROWSER = "true") => setUp(askAndRepeat, { config: remote("g", web.url), env: { BROWSER } });

test("a run asks for a login and opens no browser; the login does, and keeps its tokens private and masked", async () => {
  await using web = serveGuarded();
  const browser = join(scratch(), "browser");
  writeFileSync(browser, '#!/bin/sh\ntouch "$0.opened"\n', { mode: 0o755 });
  using user = userOf(web, browser);
  expect((await user.run("-y")).text).toContain("run `bmo mcp login g`");
  expect(existsSync(`${browser}.opened`)).toBe(false);

  const page = expect.stringContaining("close this page");
  expect(await logIn(user, "g")).toMatchObject({ code: 0, stdout: "Signed in to g.\n", page });
  await until(() => existsSync(`${browser}.opened`));
  expect((await user.run("-y")).text).toBe(ANSWER);
  const folder = join(user.data, "keys/mcp");
  const [file] = readdirSync(folder).filter((name) => name.endsWith(".key"));
  for (const path of [folder, join(folder, file)]) expect(statSync(path).mode & 0o077, path).toBe(0);

  expect((await user.bmo("mcp", "logout", "g")).stdout).toBe("Signed out of g.\n");
  expect((await user.run("-y")).text).toContain("bmo mcp login g");
});

test("three instances with one expired token refresh it once, and all go on", async () => {
  await using web = serveGuarded();
  using user = userOf(web);
  await logIn(user, "g");
  Object.assign(web.state, { isExpired: true, refusals: 0 });
  web.hooks.beforeRefresh = () => until(() => web.state.refusals >= 3);
  const runs = await Promise.all([user.run("-y"), user.run("-y"), user.run("-y")]);
  expect([...runs, await user.run("-y")].map(({ text }) => text)).toEqual(Array(4).fill(ANSWER));
  expect(web.state.refreshes).toBe(1);
});

test("an issuer that is down costs no login, and a revoked token asks for one", async () => {
  await using web = serveGuarded();
  using user = userOf(web);
  await logIn(user, "g");
  Object.assign(web.state, { isExpired: true, isDown: true });
  expect((await user.run("-y")).text).toContain("could not be renewed");
  web.state.isDown = false;
  expect((await user.run("-y")).text).toBe(ANSWER);
  Object.assign(web.state, { isExpired: true, isRevoked: true });
  expect((await user.run("-y")).text).toContain("bmo mcp login g");
});

test("a header in the config is sent in place of a login", async () => {
  await using web = serveGuarded();
  const config = (token) => `${remote("g", web.url)}headers = { Authorization = "Bearer ${token}" }`;
  using user = setUp([call("mcp_g_whoami", {}), DONE, call("mcp_g_whoami", {}), DONE], { config: config("wrong") });
  await user.run("-y");
  expect(user.results()[0]).toContain("refused the credentials in its config");
  user.configure(config("access-token-number-0"));
  await user.run("-y");
  expect(user.results()).toEqual(["You hold [masked:Authorization]"]);
});

test.each(["initialize", "tools_call", "auth/scope-step-up", "auth/client-credentials-jwt"])(
  "the conformance scenario %s passes",
  async (scenario) => {
    expect(await conformance(scenario)).toMatchObject({ passed: true });
  },
);
