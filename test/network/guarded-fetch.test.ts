import { expect, test } from "bun:test";
import { join } from "node:path";
import * as fc from "fast-check";
import { Refusal } from "../../src/core/errors.ts";
import {
  findProxy,
  guardedFetch,
  isPrivateAddress,
  isPrivateHost,
  readResponseBody,
} from "../../src/network/guarded-fetch.ts";
import { outcomeOf } from "../support/bmo.ts";
import { lacks } from "../support/programs.ts";
import { scratch } from "../support/scratch.ts";
import { certificateFor, startSite } from "./site.ts";

const words = (list) => list.trim().split(/\s+/);

test.each(
  words(`0.0.0.0 127.0.0.1 127.255.0.9 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 169.254.1.1 100.64.0.1
    224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fd00::1 ff02::1 ::ffff:127.0.0.1 ::ffff:a00:1 64:ff9b::10.0.0.1
    2002:c0a8:101::1`),
)("%s is private", (address) => expect(isPrivateAddress(address)).toBe(true));

test.each(words("8.8.8.8 172.15.255.255 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::8.8.8.8"))(
  "%s is public",
  (address) => expect(isPrivateAddress(address)).toBe(false),
);

test("an IPv4 address is judged the same when IPv6 carries it", async () => {
  await fc.assert(
    fc.property(fc.ipV4(), (address) => {
      for (const prefix of ["::ffff:", "64:ff9b::"]) {
        expect(isPrivateAddress(prefix + address)).toBe(isPrivateAddress(address));
      }
    }),
    { seed: 7, numRuns: 500 },
  );
});

test.each(
  words(`2130706433 0x7f.1 0177.0.0.1 127.1 0 ①②⑦.0.0.1 127.0.0.1. %31%32%37.0.0.1 [::ffff:7f00:1] [0:0:0:0:0:0:0:1]
    LOCALHOST localhost. app.localhost printer.local wiki.internal intranet`),
)("the host %s is private by its spelling", (host) => expect(isPrivateHost(new URL(`http://${host}/`))).toBe(true));

test.each(words("example.com localhost.example.com 127.0.0.1.example.com 134744072"))(
  "the host %s is not private by its spelling",
  (host) => expect(isPrivateHost(new URL(`http://${host}/`))).toBe(false),
);

function get(url, hosts, headers = {}, guard = {}) {
  async function authorize([{ host, isPrivate }]) {
    if (isPrivate && !hosts.includes(host)) throw new Refusal(`${host} is private`);
  }
  return guardedFetch(new URL(url), { headers, signal: AbortSignal.timeout(30_000) }, { env: {}, authorize, ...guard });
}

test("a name is judged by the address that it resolves to, and the server is still told the name", async () => {
  using site = startSite(() => new Response("hello"));
  const host = `localhost:${site.port}`;
  await expect(get(`http://${host}/`, [])).rejects.toThrow("is private");
  expect(site.seen).toEqual([]);
  expect(await (await get(`http://${host}/`, [host])).response.text()).toBe("hello");
  expect(site.seen[0].headers.host).toBe(host);
});

test("a public name that resolves to this machine is refused, and is looked up only once when allowed", async () => {
  using site = startSite(() => new Response("hello"));
  const host = `docs.localhost.test:${site.port}`;
  const asked = [];
  const lookUp = async (name) => asked.push(name) && ["127.0.0.1"];
  await expect(get(`http://${host}/`, [], {}, { lookUp })).rejects.toThrow("is private");
  expect(site.seen).toEqual([]);
  await get(`http://${host}/a%2Fb?c=d`, [host], {}, { lookUp });
  expect(asked).toHaveLength(2);
  expect(site.seen).toMatchObject([{ url: `http://${host}/a%2Fb?c=d` }]);
});

test("a name is not looked up before it is allowed", async () => {
  const asked = [];
  const guard = { lookUp: async (name) => asked.push(name) && [], authorize: () => Promise.reject(new Refusal("no")) };
  await expect(get("http://localhost/", [], {}, guard)).rejects.toThrow("no");
  expect(asked).toEqual([]);
});

test("a login in a URL is sent to that origin alone, and is no part of what is judged", async () => {
  using inner = startSite(() => new Response("inner"));
  using outer = startSite(() => Response.redirect(`http://other:login@${inner.url.host}/`));
  const judged = [];
  await get(`http://user:p%40ss@${outer.url.host}/`, [], {}, { authorize: ([{ text }]) => judged.push(text) });
  expect(outer.seen[0].headers.authorization).toBe(`Basic ${btoa("user:p@ss")}`);
  expect(inner.seen[0].headers.authorization).toBeUndefined();
  expect([...new Set(judged)]).toEqual([`fetch ${outer.url}`, `fetch ${inner.url}`]);
});

test("a proxy gets a name that only it can look up, but not one that no_proxy covers", async () => {
  using proxy = startSite(() => new Response("proxied"));
  using site = startSite(() => new Response("direct"));
  const host = `localhost:${site.port}`;
  const lookUp = () => Promise.reject(new Error("no such name"));
  const ask = (env) => get(`http://${host}/`, [host], {}, { lookUp, env: { http_proxy: proxy.url.href, ...env } });
  expect(await (await ask({})).response.text()).toBe("proxied");
  await expect(ask({ no_proxy: "localhost" })).rejects.toThrow("no such name");
  expect(proxy.seen).toHaveLength(1);
  expect(site.seen).toEqual([]);
});

test("each redirect is judged, and credentials do not follow one to another origin", async () => {
  using inner = startSite(() => new Response("inner"));
  using outer = startSite(() => Response.redirect(inner.url.href, 307));
  await expect(get(outer.url, [outer.url.host])).rejects.toThrow("is private");
  expect(inner.seen).toEqual([]);
  const { url } = await get(outer.url, [outer.url.host, inner.url.host], { authorization: "Bearer dummy" });
  expect(url.href).toBe(inner.url.href);
  expect(outer.seen.at(-1).headers.authorization).toBe("Bearer dummy");
  expect(inner.seen[0].headers.authorization).toBeUndefined();
});

test("endless redirects, and one to a file, are refused", async () => {
  using site = startSite(({ url }) => Response.redirect(url.endsWith("file") ? `file://${scratch()}` : url, 302));
  await expect(get(site.url, [site.url.host])).rejects.toThrow("redirected more than 10 times");
  await expect(get(`${site.url}file`, [site.url.host])).rejects.toThrow("Only http and https");
});

test("an endless body is read only up to the limit", async () => {
  using site = startSite(() => new Response(new ReadableStream({ pull: (each) => each.enqueue(Buffer.alloc(9999)) })));
  const { bytes, isWhole } = await readResponseBody((await get(site.url, [site.url.host])).response, 100_000);
  expect(bytes.length).toBe(100_000);
  expect(isWhole).toBe(false);
});

test.skipIf(lacks("openssl"))("a certificate is held against the name, though the address is pinned", async () => {
  const { tls, file } = certificateFor("DNS:localhost,IP:127.0.0.1");
  using site = startSite(() => new Response("hello"), tls);
  const script = `const { guardedFetch } = await import(process.argv[1]);
    const guard = { env: {}, authorize() {}, lookUp: async () => ["127.0.0.1"] };
    for (const name of ["localhost", "other.localhost"]) {
      const url = new URL("https://" + name + ":${site.port}/");
      const asked = guardedFetch(url, { signal: AbortSignal.timeout(30000) }, guard);
      console.log(await asked.then(({ response }) => response.text(), (error) => error.message));
    }`;
  const command = [process.execPath, "-e", script, join(import.meta.dir, "../../src/network/guarded-fetch.ts")];
  const child = Bun.spawn(command, { env: { NODE_EXTRA_CA_CERTS: file }, stdout: "pipe", stderr: "pipe" });
  // The second would pass if it could use the connection that the first left open.
  expect((await outcomeOf(child)).stdout).toMatch(/^hello\n.*ERR_TLS_CERT_ALTNAME_INVALID/);
});

const PROXY = "http://proxy.example:3128/";

test.each([
  ["https://a.example", { HTTPS_PROXY: PROXY }, PROXY],
  ["https://a.example", { https_proxy: " proxy.example:3128 " }, PROXY],
  ["https://a.example", { https_proxy: "", all_proxy: PROXY }, PROXY],
  ["https://a.example", { http_proxy: PROXY }, undefined],
  ["http://localhost:3000", { http_proxy: PROXY }, undefined],
])("%s with %j goes through %s", (url, env, proxy) => expect(findProxy(new URL(url), env)).toBe(proxy));

test.each([
  ["a.example", "*", true],
  ["a.example", "b.example, A.Example", true],
  ["docs.a.example", ".a.example", true],
  ["docs.a.example", "*.a.example", true],
  ["nota.example", "a.example", false],
  ["a.example", "a.example:443", true],
  ["a.example:8443", "a.example:443", false],
  ["10.1.2.3", "10.0.0.0/8", true],
  ["11.1.2.3", "10.0.0.0/8,2.3,10.0.0.0/99,/", false],
  ["[fd00::1]", "fd00::1", true],
  ["[fd00::1]", "fd00::/8", true],
])("whether %s is exempted by no_proxy=%s: %p", (host, no_proxy, isExempt) => {
  expect(findProxy(new URL(`https://${host}`), { https_proxy: PROXY, no_proxy })).toBe(isExempt ? undefined : PROXY);
});

test("a proxy setting that is no URL is an error, and not a direct connection", () => {
  expect(() => findProxy(new URL("https://a.example"), { https_proxy: "http://[" })).toThrow(
    "https_proxy is not a URL",
  );
});
