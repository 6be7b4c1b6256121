import { expect, test } from "bun:test";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { call, DONE, setUp } from "../support/bmo.ts";
import { logged } from "../support/events.ts";

test("an incident bundle is private, outside the project, and holds content only when the user asks", async () => {
  const config =
    '[mcp.x]\ndisabled = true\nurl = "https://me:PASSWORD@x.test/?k=QUERY"\nheaders = { X-Own = "HEADER" }';
  const files = { "PRIVATE.txt": "PRIVATE text, ghp_0123456789abcdefghij" };
  using user = setUp([call("view", { file_path: "PRIVATE.txt" }), call("create_incident", {}), DONE], {
    config,
    files,
  });
  await user.bmo("run", "PRIVATE words");
  const byTool = /Wrote (\S+)/.exec(user.results()[1])[1];
  const plain = await user.json("incident");
  expect(readdirSync(user.cwd)).toEqual(["PRIVATE.txt"]);
  const full = await user.json("incident", "report.json", "--content");

  for (const path of [byTool, plain.path, full.path]) {
    const text = readFileSync(path, "utf8");
    expect(statSync(path).mode & 0o777).toBe(0o600);
    if (path === full.path) expect(text).toContain("PRIVATE");
    else expect(text).not.toContain("PRIVATE");
    for (const secret of ["PASSWORD", "QUERY", "HEADER", "ghp_", user.server.key, user.home, user.cwd]) {
      expect(text).not.toContain(secret);
    }
    expect(JSON.parse(text)).toMatchObject({
      config: { model: "fake/model" },
      statuses: { get_session_observability: { turns: 1 }, get_sandbox_status: { backend: "local" } },
    });
  }
  expect(JSON.parse(readFileSync(plain.path, "utf8")).events.at(-1).data).toEqual(logged(user, "run.ended")[0]);
  expect((await user.bmo("incident", "PRIVATE.txt")).stderr).toContain("already there");
  expect(user.read("PRIVATE.txt")).toBe(files["PRIVATE.txt"]);
});

test("a bundle holds no key from a URL's path, and by default no name from settings, hooks or checkpoints", async () => {
  const config = `[permissions]\ndenied_paths = ["clients/acme/**"]\nallowed_hosts = ["acme.test"]
    [mcp.db]\ndisabled = true\nurl = "https://mcp.example.com/s/Zx81kQpLm2Vn/mcp"
    [mcp.own]\ndisabled = true\ncommand = "/opt/acme/serve"
    [options.mesh.peers.p]\nagent_card_url = "https://peer.test/Zx81kQpLm2Vn/card.json"
    [options.web.searxng]\nurl = "https://search.test/Zx81kQpLm2Vn"
    [options.a2a]\ncapabilities = ["acme"]
    [[options.hooks.runloop.pre_inference]]\ncommand = "echo acme >&2; exit 2"`;
  using user = setUp([], { config });
  expect((await user.run()).error).toContain("acme");
  expect(await user.bmo("checkpoint", "create", "acme-layoffs")).toMatchObject({ code: 0 });
  const bundle = async (...flags) => Bun.file((await user.json("incident", ...flags)).path).text();
  expect(await bundle()).not.toMatch(/acme|Zx81/);
  expect(await bundle("--content")).not.toContain("Zx81");
  expect(JSON.parse(await bundle())).toMatchObject({
    config: { "mcp.db.url": "https://mcp.example.com/[redacted]/[redacted]/mcp", "providers.fake.type": "anthropic" },
    statuses: { get_mcp_status: { servers: [{ id: "db", state: "disabled" }, { id: "own" }] } },
  });
});

test("a bundle can be written before any session", async () => {
  using user = setUp();
  const bundle = await Bun.file((await user.json("incident")).path).json();
  expect(bundle).toMatchObject({ session_id: null, events: [], statuses: { get_provider_status: {} } });
});
