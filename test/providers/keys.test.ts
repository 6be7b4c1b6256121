import { expect, test } from "bun:test";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { createMask } from "../../src/core/mask.ts";
import { providersFeature } from "../../src/features/providers/index.ts";
import { listProviderStatuses } from "../../src/providers/status.ts";
import { startFakeModel } from "../support/fake-model/index.ts";
import { scratch } from "../support/scratch.ts";
import { ask, routerOf } from "./support.ts";

const KEY = "key-0123456789abcdef";
const signal = new AbortController().signal;

/** Stands in for the system's keychain, which no test may touch. */
function fakeKeychain() {
  const entries = new Map();
  const reads = [];
  return {
    entries,
    reads,
    set: async ({ name, value }) => void entries.set(name, value),
    delete: async ({ name }) => entries.delete(name),
    get: async ({ name }) => reads.push(name) && (entries.get(name) ?? null),
  };
}

test("a key in the keychain is read only for a run that needs it, and is masked from then on", async () => {
  using server = startFakeModel([{ text: "ok" }], { key: KEY });
  const place = { home: scratch(), keychain: fakeKeychain() };
  const { keys } = routerOf("", {}, place).sources;
  for (const id of ["anthropic", "groq"]) expect(await keys.save(id, KEY, "keychain")).toBe("keychain");
  expect(readdirSync(keys.folder).map((name) => readFileSync(join(keys.folder, name), "utf8"))).toEqual(["", ""]);

  const router = routerOf("", { ANTHROPIC_BASE_URL: server.url }, place);
  const mask = createMask([{ name: "OTHER", value: "other-0123456789" }]);
  const feature = providersFeature({ router, mask, config: { options: {} } });
  router.secrets();
  listProviderStatuses(router.sources, undefined);
  const model = router.choose(undefined);
  expect(place.keychain.reads).toEqual([]);

  await feature.beforeRun({ signal });
  expect((await ask(model)).text).toBe("ok");
  expect(place.keychain.reads).toEqual(["anthropic"]);
  const stream = mask.stream();
  const pieces = [
    stream(Buffer.from(KEY.slice(0, 9))),
    stream(Buffer.from(`${KEY.slice(9)} other-0123456789 key`)),
    stream(),
  ];
  expect(Buffer.concat(pieces).toString()).toBe("[masked:api_key] [masked:OTHER] key");
  expect(mask.text(KEY)).toBe("[masked:api_key]");
});

test("without a keychain, the key goes to a file that only its owner can read", async () => {
  const keychain = { set: () => Promise.reject(new Error("libsecret not available")) };
  const { keys } = routerOf("", {}, { keychain }).sources;
  expect(await keys.save("groq", KEY, "keychain")).toBe("file");
  expect(statSync(keys.fileOf("groq", "file")).mode & 0o777).toBe(0o600);
});

test("moving or removing a key leaves no copy behind", async () => {
  const keychain = fakeKeychain();
  const { keys } = routerOf("", {}, { keychain }).sources;
  await keys.save("groq", KEY, "keychain");
  await keys.save("groq", KEY, "file");
  expect([keychain.entries.size, readdirSync(keys.folder)]).toEqual([0, ["groq.key"]]);
  await keys.save("groq", KEY, "keychain");
  await keys.remove(keys.find("groq"));
  expect([keychain.entries.size, readdirSync(keys.folder)]).toEqual([0, []]);
});

test("a key that has gone from the keychain says how to store it again", async () => {
  const keychain = fakeKeychain();
  const router = routerOf("", {}, { keychain });
  await router.sources.keys.save("groq", KEY, "keychain");
  keychain.entries.clear();
  router.choose("groq");
  await expect(router.prepare(signal)).rejects.toThrow("run `bmo auth groq` again");
});
