import { expect, test } from "bun:test";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startHub } from "../features/code/semantic/hub.ts";
import { call, DONE, setUp, until } from "../support/bmo.ts";
import { connectMcp, exposing } from "../support/mcp-client.ts";
import { openTerminal } from "../support/terminal.ts";

const files = { "gallery.js": "function cropImage() {\n  work();\n}\n" };
const TINY = '[options.embedding]\nmodel = "tiny/model"\n';
const ALLOWED = `${TINY}[permissions]\nallowed_hosts = ["127.0.0.1"]\n`;
const search = (query) => call("semantic_search", { query, top_k: 1 });
const models = (user, ...names) => join(user.home, ".cache/bmo/models", ...names);

test("the first search downloads the model through policy, and later ones need no hub", async () => {
  using hub = startHub();
  const both = { calls: [...search("photo").calls, ...search("picture").calls] };
  using user = setUp([both, DONE, search("photo"), DONE], { files, env: hub.env, config: ALLOWED });
  await user.run();
  expect(user.results()).toEqual(Array(2).fill("gallery.js:1-3\n1: function cropImage() {\n2:   work();"));
  expect((await user.bmo("audit")).stdout).toContain("download the embedding model tiny/model");
  await user.run();
  expect(user.results()[0]).toStartWith("gallery.js");
  expect(hub.requests).toHaveLength(4);
});

test("a refused download is asked for once, reaches no hub, and leaves keywords until the user gets the model", async () => {
  using hub = startHub();
  using user = setUp([], { files, env: hub.env, config: exposing("semantic_search") + TINY });
  const questions = [];
  const elicit = ({ message }) => questions.push(message) && { action: "decline" };
  await using mcp = await connectMcp(user, { elicit });
  for (const query of ["crop", "image"]) {
    const { text } = await mcp.call("semantic_search", { query });
    expect(text).toMatch(/^gallery\.js.*keywords only.*Refused: download.*bmo embedding download/s);
  }
  expect(questions).toEqual([expect.stringContaining("download the embedding model tiny/model")]);
  expect(hub.requests).toEqual([]);
  expect(await user.bmo("embedding", "download")).toMatchObject({ code: 0 });
  expect((await mcp.call("semantic_search", { query: "photo" })).text).toEndWith("work();");
});

test.each([
  ["altered", (bytes) => new Response(Buffer.from(bytes).fill(7, 100, 104)), "does not match its checksum"],
  ["cut short", (bytes) => new Response(bytes.subarray(0, 50)), "was cut short"],
  ["too long", (bytes) => new Response(Buffer.concat([bytes, bytes])), "longer than it should be"],
  ["failing", () => new Response("", { status: 503 }), "answered 503"],
])("a download that is %s keeps nothing, and the run goes on with keywords", async (_, serve, cause) => {
  using hub = startHub();
  hub.serve = serve;
  using user = setUp([search("crop"), DONE], { files, env: hub.env, config: ALLOWED });
  expect(await user.run()).toMatchObject({ code: 0 });
  expect(user.results()[0]).toMatch(new RegExp(`^gallery\\.js.*keywords only.*${cause}`, "s"));
  expect(await user.bmo("embedding", "download")).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  expect(readdirSync(models(user), { recursive: true })).toEqual(["drafts"]);
});

test("a download that is killed leaves no model, and the command starts it again and mends a damaged copy", async () => {
  using hub = startHub();
  const { serve } = hub;
  hub.serve = (bytes) => new Response(new ReadableStream({ start: (stream) => stream.enqueue(bytes.subarray(0, 50)) }));
  using user = setUp([], { env: hub.env, config: TINY });
  const child = user.start(["embedding", "download"]);
  await until(() => hub.requests.includes("/storage/weights"));
  child.kill("SIGKILL");
  await child.exited;
  expect(existsSync(models(user, "tiny--model"))).toBe(false);

  hub.serve = serve;
  const download = async () => (await user.bmo("embedding", "download")).stdout;
  expect(await download()).toStartWith("Downloaded tiny/model");
  expect(await download()).toStartWith("tiny/model is ready");
  writeFileSync(models(user, "tiny--model", "model.safetensors"), "damaged");
  expect(await download()).toStartWith("Downloaded tiny/model");
});

test("a download shows its progress at a terminal, by the command and in a run", async () => {
  using hub = startHub();
  hub.serve = () => new Response(new ReadableStream({ start: (stream) => stream.enqueue(new Uint8Array(1)) }));
  using user = setUp([search("photo")], { files, env: hub.env, config: ALLOWED });
  await using command = openTerminal(user, ["embedding", "download"]);
  await command.shows(/Downloading tiny\/model: \d+ bytes of /);
  await using repl = openTerminal(user);
  await repl.idle();
  repl.type("the task\r");
  await repl.shows(/Downloading tiny\/model: \d+ bytes of /);
});

test("a model that the hub lacks, and a name that is none, are explained", async () => {
  using hub = startHub();
  using user = setUp([], { env: hub.env, config: TINY.replace("tiny/", "other/") });
  expect((await user.bmo("embedding", "download")).stderr).toContain("answered 404 for other/model");
  user.configure(TINY.replace("tiny/", ""));
  expect((await user.bmo("embedding", "download")).stderr).toContain("must be a hub name such as owner/model");
});

const hubAddress = process.env.HF_ENDPOINT || "https://huggingface.co";
const probe = { method: "HEAD", signal: AbortSignal.timeout(3000) };
const answer = await fetch(`${hubAddress}/Xenova/all-MiniLM-L6-v2/resolve/main/tokenizer.json`, probe).catch(() => {});

test.skipIf(!answer?.ok)("the default model, from the real hub, finds code by a synonym", async () => {
  const passed = Object.entries(process.env).filter(([name]) => /^HF_ENDPOINT$|_PROXY$|_CERTS?(_FILE)?$/i.test(name));
  const others = { "a.js": "function sendInvoice() {\n  work();\n}\n", "b.js": "function parkCar() {\n  work();\n}\n" };
  using user = setUp([search("trim a photo"), DONE], {
    files: { ...files, ...others },
    env: Object.fromEntries(passed),
  });
  expect(await user.bmo("embedding", "download")).toMatchObject({ code: 0, stderr: "" });
  await user.run();
  expect(user.results()).toEqual(["gallery.js:1-3\n1: function cropImage() {\n2:   work();"]);
});
