import { expect, test } from "bun:test";
import { findProxy } from "../../src/network/proxy.ts";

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
  expect(findProxy(new URL(`https://${host}`), { https_proxy: PROXY, no_proxy }) === undefined).toBe(isExempt);
});

test("a proxy setting that is no URL is an error, and not a direct connection", () => {
  expect(() => findProxy(new URL("https://a.example"), { https_proxy: "http://[" })).toThrow(
    "https_proxy is not a URL",
  );
});
