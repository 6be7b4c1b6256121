import { expect, test } from "bun:test";
import { readdirSync, readFileSync, rmSync, statSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { safetensorsModel } from "../features/code/semantic/hub.ts";
import { call, DONE, isRunning, setUp, until } from "../support/bmo.ts";
import { connectMcp, exposing } from "../support/mcp-client.ts";
import { scratch } from "../support/scratch.ts";

const fn = (name, body = "work()") => `function ${name}() {\n  ${body};\n}\n`;
const FILES = { "garage.js": fn("parkVehicle") + fn("sendInvoice"), "gallery.js": fn("cropImage") };

function userWith({ files = FILES, config = "", env = {}, steps = [], model = safetensorsModel() } = {}) {
  const embedding = `[options.embedding]\nmodel = ${JSON.stringify(scratch(model))}\n`;
  return setUp(steps, { files, env, config: `${exposing("semantic_search")}${embedding}${config}` });
}

async function connect(user) {
  const mcp = await connectMcp(user);
  const search = async (query, more) => (await mcp.call("semantic_search", { query, ...more })).text;
  return { ...mcp, search, status: async () => JSON.parse((await mcp.call("bmo_get_embedding_status")).text) };
}

/** This is `until` for a condition that must be awaited. Its deadline allows for indexing ten thousand files. */
async function untilAnswered(ask, isReady) {
  const deadline = Date.now() + 50_000;
  for (;;) {
    const answer = await ask();
    if (isReady(answer)) return answer;
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${isReady}, at ${JSON.stringify(answer)}`);
  }
}

const searchOnceBuilt = (bmo, query) =>
  untilAnswered(
    () => bmo.search(query),
    (text) => !text.includes("still building"),
  );

const indexFiles = (folder) => readdirSync(folder).map((name) => join(folder, name));

test("a model finds a function by its meaning, with no word in common", async () => {
  using user = userWith({ steps: [call("semantic_search", { query: "where is a payment made?", top_k: 1 }), DONE] });
  expect(await user.run()).toMatchObject({ code: 0 });
  expect(user.results()).toEqual(["garage.js:4-6\n4: function sendInvoice() {\n5:   work();"]);
  const { stdout } = await user.bmo("embedding", "status");
  expect(stdout).toContain("2 files, 3 of at most 120000 chunks");
  expect((await user.bmo("config", "show-embedding")).stdout).toBe(stdout);
});

test("a run that does not search makes no index and starts no sidecar", async () => {
  using user = userWith({ steps: [call("get_embedding_status", {}), DONE] });
  await user.run();
  expect(JSON.parse(user.results()[0])).toMatchObject({ source: "config", index: null, sidecar_pid: null });
});

test("results follow edits, deletions and new ignore rules at once", async () => {
  using user = userWith();
  await using bmo = await connect(user);
  expect(await bmo.search("photo")).toStartWith("gallery.js:1-3");
  const { mtime } = statSync(user.path("gallery.js"));
  user.write({ "gallery.js": fn("cropMoney"), "new.js": `\ufeff\r\n${fn("showPicture").replaceAll("\n", "\r\n")}` });
  utimesSync(user.path("gallery.js"), mtime, mtime);
  expect(await bmo.search("photo")).toBe("new.js:2-4\n2: function showPicture() {\n3:   work();");
  expect(await bmo.search("crop")).toContain("cropMoney");
  rmSync(user.path("new.js"));
  user.write({ ".gitignore": "garage.js\n" });
  expect(await bmo.search("photo automobile")).toStartWith("Nothing found.");
  expect((await bmo.status()).index).toMatchObject({ files: 2, chunks: 2 });
});

test("secret, denied, linked and binary files stay out, and a known secret is masked in a private index", async () => {
  const secret = "plantedsecretvalue";
  const files = {
    "open.js": fn("loadImage", `login("${secret}")`),
    ".env": "IMAGE=envcontent",
    "vault/a.js": fn("image", "vaultcontent"),
    "a.bin": "image\0binarycontent",
    [`${secret}.js`]: fn("image"),
  };
  using user = userWith({ files, env: { DEPLOY_TOKEN: secret }, config: '[permissions]\ndenied_paths = ["vault"]' });
  symlinkSync(join(scratch({ outside: "image linkedcontent" }), "outside"), user.path("link.js"));
  await using bmo = await connect(user);
  expect(await bmo.search("image")).toBe(
    'open.js:1-3\n1: function loadImage() {\n2:   login("[masked:DEPLOY_TOKEN]");',
  );
  const { folder } = (await bmo.status()).index;
  const stored = indexFiles(folder).map((file) => readFileSync(file, "latin1"));
  expect(stored.join("")).toContain("load image");
  expect(stored.join("")).not.toMatch(/plantedsecret|(env|vault|binary|linked)content/);
  expect([folder, ...indexFiles(folder)].filter((path) => statSync(path).mode & 0o077)).toEqual([]);
});

test("a file that becomes denied leaves no word in the index's files", async () => {
  using user = userWith({ files: { ...FILES, "vault/a.js": fn("image", "vaultcontent") } });
  await using before = await connect(user);
  expect(await before.search("vaultcontent")).toStartWith("vault/a.js");
  user.configure(
    `${exposing("semantic_search")}[options.embedding]\nenabled = false\n[permissions]\ndenied_paths = ["vault"]`,
  );
  await using after = await connect(user);
  await after.search("image");
  const stored = indexFiles((await after.status()).index.folder).map((file) => readFileSync(file, "latin1"));
  expect(stored.filter((bytes) => bytes.includes("crop image"))).not.toBeEmpty();
  expect(stored.filter((bytes) => bytes.includes("vault"))).toHaveLength(0);
});

test("the end of a long paragraph is found, once, and shown", async () => {
  const paragraph = `${"lorem ipsum dolor ".repeat(400)}zebra giraffe`;
  using user = userWith({ files: { "notes.md": `# Notes\n\n${paragraph}\n` } });
  await using bmo = await connect(user);
  expect(await bmo.search("zebra giraffe dolor")).toMatch(/^notes\.md:3-3\n3: ….{1,160}zebra giraffe$/);
});

test("a file is still found, and masked, when its secret becomes known after it was indexed", async () => {
  using user = userWith({ files: { "open.js": fn("loadImage", "login(plantedsecretvalue)") } });
  // The index trusts the size and times of a file only once the file is two seconds old.
  await until(() => Date.now() - statSync(user.path("open.js")).ctimeMs > 2100);
  await using before = await connect(user);
  expect(await before.search("photo")).toContain("login(plantedsecretvalue)");
  await using after = await connect({ ...user, env: { ...user.env, DEPLOY_TOKEN: "plantedsecretvalue" } });
  expect(await after.search("photo")).toContain("login([masked:DEPLOY_TOKEN])");
});

test("FTS5 syntax in a query is only words, and a query without any is explained", async () => {
  using user = userWith();
  await using bmo = await connect(user);
  expect(await bmo.search("title: \"crop* NEAR(a b, 2) AND NOT ^{x} -(\0'; --")).toStartWith("gallery.js:1-3");
  expect(await bmo.search('"*" ():')).toContain("The query has no words");
  expect(await bmo.search("x".repeat(2001))).toContain("at most 2000 characters");
});

test.each([
  ["is disabled", { config: "enabled = false" }, "options.embedding.enabled is false"],
  ["has no model", { model: {} }, "holds no model"],
  ["has a broken model", { model: { ...safetensorsModel(), "tokenizer.json": "{" } }, "cannot be used"],
])("a sidecar that %s leaves keyword ranking, and says so", async (_, setting, cause) => {
  using user = userWith(setting);
  await using bmo = await connect(user);
  const text = await bmo.search("cropping images");
  expect(text).toStartWith("gallery.js:1-3");
  expect(text).toMatch(new RegExp(`\\[Ranked by keywords only\\..*${cause}`));
  expect(await bmo.status()).toMatchObject({
    source: "live",
    sidecar_pid: null,
    problem: expect.stringContaining(cause),
  });
});

test("a sidecar that is killed during a search leaves keyword ranking, and the next search has a new one", async () => {
  using user = userWith();
  await using bmo = await connect(user);
  await bmo.search("photo");
  const { sidecar_pid } = await bmo.status();
  process.kill(sidecar_pid, "SIGSTOP");
  user.write({ "new.js": fn("cropMore") });
  const searching = bmo.search("crop");
  await untilAnswered(
    () => user.json("embedding", "status"),
    ({ index }) => index.files >= 3,
  );
  process.kill(sidecar_pid, "SIGKILL");
  expect(await searching).toMatch(/cropMore.*keywords only\. The embedding sidecar ended \(SIGKILL\)/s);
  expect(await bmo.search("photo")).toBe("gallery.js:1-3\n1: function cropImage() {\n2:   work();");
});

test("the sidecar goes when bmo is killed", async () => {
  const status = Promise.withResolvers();
  const hold = ({ lastResults }) => new Promise(() => status.resolve(JSON.parse(lastResults[0])));
  using user = userWith({ steps: [call("semantic_search", { query: "car" }), call("get_embedding_status", {}), hold] });
  const child = user.start(["run", "the task"]);
  const { sidecar_pid } = await status.promise;
  expect(isRunning(sidecar_pid)).toBe(true);
  child.kill("SIGKILL");
  await until(() => !isRunning(sidecar_pid));
});

test("two bmo processes build one index together", async () => {
  const many = Object.fromEntries(Array.from({ length: 300 }, (_, n) => [`f${n}.js`, fn(`step${n}`).repeat(5)]));
  using user = userWith({ files: { ...many, ...FILES } });
  await using one = await connect(user);
  await using other = await connect(user);
  const expected = "gallery.js:1-3\n1: function cropImage() {\n2:   work();";
  expect(await Promise.all([one, other].map((bmo) => searchOnceBuilt(bmo, "photo")))).toEqual([expected, expected]);
  expect((await one.status()).index).toMatchObject({ files: 302, chunks: 1503 });
});

test("a damaged or deleted index is built again", async () => {
  using user = userWith();
  for (const damaged of ["words.db", "vectors-"]) {
    const first = await connect(user);
    await first.search("photo");
    const { folder } = (await first.status()).index;
    await first.client.close();
    for (const file of indexFiles(folder).filter((path) => path.includes(damaged)))
      writeFileSync(file, "x".repeat(5000));
    await using bmo = await connect(user);
    expect(await bmo.search("photo")).toStartWith("gallery.js:1-3");
    rmSync(folder, { recursive: true });
    expect(await bmo.search("photo")).toStartWith("gallery.js:1-3");
  }
});

test("past max_chunks, a search says that files are left out", async () => {
  using user = userWith({ config: "max_chunks = 2" });
  await using bmo = await connect(user);
  for (const _ of [1, 2]) expect(await bmo.search("work")).toMatch(/\.js:1-3.*max_chunks \(2\) is reached/s);
  expect((await bmo.status()).index.files).toBe(1);
});

test("a project with more files than a plain search lists is indexed whole", async () => {
  using user = userWith({ files: Object.fromEntries(Array.from({ length: 10_050 }, (_, n) => [`${n}.txt`, ""])) });
  await using bmo = await connect(user);
  await searchOnceBuilt(bmo, "photo");
  expect((await bmo.status()).index.files).toBe(10_050);
});
