import { describe, expect, test } from "bun:test";
import { connect, createServer } from "node:net";
import { startHub } from "../features/code/semantic/hub.ts";
import { certificateFor, startSite } from "../network/site.ts";
import { answering, invoke, peerToml, sdkAgent } from "../support/a2a.ts";
import { call, DONE, setUp } from "../support/bmo.ts";
import { serveGuarded } from "../support/mcp-servers/guarded.ts";
import { remote } from "../support/mcp-servers/index.ts";
import { lacks } from "../support/programs.ts";

const MACHINE_LOGIN = 'oauth = { grant = "client_credentials", client_id = "me", client_secret = "dummy" }\n';
const HUB = '[options.embedding]\nmodel = "tiny/model"\n';

const usingOnce =
  (step) =>
  ({ lastResults: [result] }) =>
    result === undefined ? step : { text: result };

/** This puts a plain server behind TLS, where it calls itself by whatever name it was asked under. */
function behindTls(address, tls) {
  const inner = new URL(address).origin;
  const site = startSite(async () => {
    const { url, method, headers, body } = site.seen.at(-1);
    const outer = `https://${headers.host}`;
    const { host: _, ...others } = headers;
    const request = { method, headers: others, body: body || undefined, proxy: false };
    const response = await fetch(url.replace(outer, inner), request);
    const kept = [...response.headers].filter(([name]) => name !== "content-length");
    const bytes = Buffer.from(await response.bytes()).toString("latin1");
    const renamed = Buffer.from(bytes.replaceAll(inner, outer), "latin1");
    return new Response(renamed, { status: response.status, headers: kept });
  }, tls);
  return site;
}

/** A proxy that leads every tunnel to one port on loopback, and records what was asked for. */
async function startTunnel(port) {
  const asked = [];
  const server = createServer((client) => {
    client.on("error", () => {});
    client.once("data", (head) => {
      asked.push(String(head).split(" ")[1]);
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      const far = connect(port, "127.0.0.1").on("error", () => client.destroy());
      client.pipe(far).pipe(client);
    });
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return { asked, url: `http://127.0.0.1:${server.address().port}`, [Symbol.dispose]: () => void server.close() };
}

describe.skipIf(lacks("openssl"))("with a proxy and a private authority", () => {
  test.each([
    {
      what: "a remote agent",
      start: () => sdkAgent(answering("far answer"), { capabilities: { streaming: false } }),
      addressOf: (agent) => agent.url,
      point: (user, origin) => user.configure(peerToml("far", origin)),
      args: ["run", "go", "-y"],
      success: "far answer",
    },
    {
      what: "the model download",
      start: startHub,
      addressOf: (hub) => hub.env.HF_ENDPOINT,
      point: (user, origin) => Object.assign(user.env, { HF_ENDPOINT: origin }),
      args: ["embedding", "download"],
      success: "Downloaded tiny/model",
    },
  ])("$what obeys both settings, and no_proxy", async ({ start, addressOf, point, args, success }) => {
    const { tls, file } = certificateFor("IP:127.0.0.1");
    using service = start();
    using site = behindTls(addressOf(service), tls);
    using proxy = await startTunnel(site.port);
    async function outputWith(env) {
      const script = usingOnce(invoke({ agent_name: "far", message: "hello" }));
      using user = setUp(script, { config: HUB, env: { https_proxy: proxy.url, ...env } });
      point(user, site.url.origin);
      proxy.asked.length = 0;
      const { stdout, stderr } = await user.bmo(...args);
      return stdout + stderr;
    }

    expect(await outputWith({})).toContain("set NODE_EXTRA_CA_CERTS");
    expect(site.seen).toEqual([]);
    expect(await outputWith({ NODE_EXTRA_CA_CERTS: file })).toContain(success);
    expect(new Set(proxy.asked)).toEqual(new Set([site.url.host]));
    expect(await outputWith({ NODE_EXTRA_CA_CERTS: file, no_proxy: "127.0.0.1" })).toContain(success);
    expect(proxy.asked).toEqual([]);
  });

  test("an MCP server and its issuer are reached under a name that only the proxy knows", async () => {
    const { tls, file } = certificateFor("DNS:mcp.invalid");
    await using web = serveGuarded();
    using site = behindTls(web.url, tls);
    using proxy = await startTunnel(site.port);
    using user = setUp(usingOnce(call("mcp_g_whoami", {})), {
      config: remote("g", "https://mcp.invalid/mcp") + MACHINE_LOGIN,
      env: { https_proxy: proxy.url },
    });
    expect((await user.run("-y")).text).toContain("is not available");
    expect(site.seen).toEqual([]);

    user.env.NODE_EXTRA_CA_CERTS = file;
    expect((await user.run("-y")).text).toStartWith("You hold");
    expect(site.seen.map(({ url }) => url)).toContain("https://mcp.invalid/token");
    expect(new Set(proxy.asked)).toEqual(new Set(["mcp.invalid:443"]));
  });
});

test("a proxy sees nothing of an MCP server on this machine, nor of its issuer", async () => {
  await using web = serveGuarded();
  using proxy = startSite(() => new Response("no", { status: 502 }));
  using user = setUp([call("mcp_g_whoami", {}), DONE], { config: remote("g", web.url) + MACHINE_LOGIN });
  Object.assign(user.env, { http_proxy: proxy.url.origin, no_proxy: new URL(user.server.url).host });
  await user.run("-y");
  expect(user.results()).toEqual([expect.stringContaining("You hold")]);
  expect(proxy.seen).toEqual([]);
});

describe("a proxy", () => {
  test.each(["http", "https"])("that wants a login is named as the cause, over %s", async (scheme) => {
    const refusal = "HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";
    await using proxy = createServer((client) => client.on("error", () => {}).once("data", () => client.end(refusal)));
    await new Promise((resolve) => proxy.listen(0, "127.0.0.1", resolve));
    using user = setUp([], { env: { [`${scheme}_proxy`]: `http://127.0.0.1:${proxy.address().port}` } });
    user.configure(`[providers.far]\nbase_url = "${user.server.url.replace("http", scheme)}/v1"`);
    const stderr = expect.stringMatching(/^error: .*proxy that wants a login.*USER:PASSWORD/);
    expect(await user.bmo("run", "go", "--model", "far/m")).toMatchObject({ code: 1, stderr });
  });

  test("on another machine is not sent what is meant for a model on this one", async () => {
    using proxy = startSite(() => new Response("no such server here", { status: 403 }));
    // bmo takes this spelling for another machine, though it too leads to loopback.
    using user = setUp([DONE], { wire: "chat", env: { http_proxy: `http://[::ffff:127.0.0.1]:${proxy.port}` } });
    expect(await user.run()).toMatchObject({ code: 0 });
    expect(proxy.seen).toEqual([]);
  });
});
