import { expect, test } from "bun:test";
import { connect, pick } from "../support/acp.ts";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { EVERYTHING, remote, SCRIPTED, serveEverything } from "../support/mcp-servers/index.ts";
import { serveOdd } from "../support/mcp-servers/odd.ts";

test("the editor's MCP servers are used, with their values as they were given", async () => {
  using user = setUp([call("mcp_My_tools_get-env", {}), DONE], { env: { WORD: "expanded" } });
  const value = ["", "$"].map((sign) => `${sign}\${WORD}`).join(" ");
  const env = [{ name: "SAID", value }];
  await using editor = await connect(user, { methods: { "session/request_permission": pick("once") } });
  await editor.open({
    mcpServers: [{ name: "My tools", command: process.execPath, args: [EVERYTHING, "stdio"], env }],
  });
  await editor.prompt("go");
  expect(user.results()[0]).toContain(`"SAID": "${value}"`);
  expect(editor.paramsOf("session/request_permission")).toHaveLength(1);
});

test.each([
  ["http", "streamableHttp"],
  ["sse", "sse"],
])("the editor's %s server is used", async (type, transport) => {
  await using web = await serveEverything(transport);
  using user = setUp([call("mcp_web_echo", { message: "hi" }), DONE]);
  await using editor = await connect(user, { args: ["-y"] });
  await editor.open({ mcpServers: [{ name: "web", type, url: web.url, headers: [] }] });
  await editor.prompt("go");
  expect(user.results()).toEqual(["Echo: hi"]);
});

test.each(["", "disabled = true"])(
  "an editor's server gets nothing of the config's of that name (%p)",
  async (more) => {
    await using web = serveOdd("application/json");
    const config = `${remote("dup", `${web.url}config`)}headers = { Authorization = "Bearer from-config" }\n${more}`;
    using user = setUp([call("mcp_dup_both", {}), DONE], { config });
    await using editor = await connect(user, { args: ["-y"] });
    const headers = [{ name: "X-Own", value: "from-editor" }];
    await editor.open({ mcpServers: [{ name: "dup", type: "http", url: `${web.url}editor`, headers }] });
    await editor.prompt("go");
    expect(user.results()).toEqual(["fine"]);
    for (const request of web.requests) {
      expect(request.url).toBe(`${web.url}editor`);
      expect(request.headers.get("authorization")).toBeNull();
      expect(request.headers.get("x-own")).toBe("from-editor");
    }
  },
);

test("an editor's faulty server costs only its own tools, and /mcp says why", async () => {
  using user = setUp([call("mcp_good_echo", {}), DONE]);
  await using editor = await connect(user, { args: ["-y"] });
  await editor.open({
    mcpServers: [
      { name: "web", type: "http", url: "not a url", headers: [] },
      { name: "blank", command: "", args: [], env: [] },
      { name: "good", command: process.execPath, args: [SCRIPTED], env: [] },
    ],
  });
  await editor.prompt("/mcp");
  expect(editor.said()).toMatch(/url must be an http.*in the editor.*command must not be empty.*in the editor/s);
  await editor.prompt("go");
  expect(user.results()).toEqual(['{"name":"echo","args":{}}']);
});

test("the credentials of a server that the editor's has replaced are still masked", async () => {
  const config = `${remote("dup", "http://127.0.0.1:9/")}headers = { Authorization = "Bearer header-secret-1234" }`;
  using user = setUp([bash("cat ~/.config/bmo/bmo.toml"), DONE], { config });
  await using editor = await connect(user, { args: ["-y"] });
  await editor.open({ mcpServers: [{ name: "dup", command: process.execPath, args: [SCRIPTED], env: [] }] });
  await editor.prompt("go");
  expect(user.results()[0]).toContain("Bearer [masked:Authorization]");
});
