import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { openProject } from "../../src/app.ts";
import { bash, DONE, setUp, until } from "../support/bmo.ts";
import { connectMcp, exposing } from "../support/mcp-client.ts";
import { writeTree } from "../support/scratch.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/** A user who has no provider at all. */
function modelless(setting = {}) {
  const user = setUp([], setting);
  writeTree(user.home, { ".config/bmo/bmo.toml": setting.config ?? "" });
  return user;
}

const sessionOf = (result) => result._meta["bmo/session_id"];

async function eventsOf(user, session, type) {
  const project = openProject({ folder: user.cwd, env: user.env });
  const events = [...project.session(session).read(undefined, 0)].filter((event) => event.type === type);
  await project.close();
  return events.map((event) => event.data);
}

test("by default only view, search and the statuses are offered, all marked read-only", async () => {
  using user = modelless({ files: { "a.txt": "alpha\n", "dot.png": Buffer.from(PIXEL, "base64") } });
  await using mcp = await connectMcp(user, { flags: ["-y"] });
  const { tools } = await mcp.client.listTools();
  const names = tools.map((tool) => tool.name);
  expect(names.filter((name) => !name.startsWith("bmo_get_")).sort()).toEqual(["search", "view"]);
  expect(names).toContain("bmo_get_provider_status");
  expect(tools.filter((tool) => !tool.annotations.readOnlyHint)).toEqual([]);

  expect((await mcp.call("view", { file_path: "a.txt" })).text).toContain("alpha");
  expect((await mcp.call("search", { pattern: "alp" })).text).toContain("a.txt");
  const { content } = await mcp.call("view", { file_path: "dot.png" });
  expect(content).toContainEqual({ type: "image", mimeType: "image/png", data: expect.stringMatching(/^iVBOR/) });
  expect((await mcp.call("view", { place: "a.txt" })).text).toContain("file_path is missing");
  for (const name of ["write", "bmo_run", "tool_call"]) {
    await expect(mcp.call(name, { name: "write" })).rejects.toMatchObject({ code: -32602 });
  }
});

test("a server that only answers statuses stores nothing", async () => {
  using user = modelless();
  {
    await using mcp = await connectMcp(user);
    const { text, structuredContent } = await mcp.call("bmo_get_provider_status");
    const cli = await user.bmo("config", "show-provider-status", "--format", "json");
    expect(structuredContent).toEqual(JSON.parse(cli.stdout));
    expect(JSON.parse(text)).toEqual(structuredContent);
    for (const name of await mcp.names()) if (name.startsWith("bmo_get_")) await mcp.call(name);
    const early = await mcp.call("bmo_get_tpm_recovery", { runtime: true });
    expect(early).toMatchObject({ isError: true, text: expect.stringContaining("There is no session") });
  }
  expect(existsSync(user.data)).toBe(false);
});

test("a status is about the folder's latest session, which the client's own never is", async () => {
  using user = setUp([DONE], { files: { "a.txt": "" } });
  await using mcp = await connectMcp(user);
  const about = async (input) => (await mcp.call("bmo_get_tpm_recovery", input)).structuredContent.runtime.session_id;
  const own = sessionOf(await mcp.call("view", { file_path: "a.txt" }));
  expect(await about({ session_id: own })).toBe(own);
  const { session_id } = await user.run();
  await mcp.call("view", { file_path: "a.txt" });
  expect(await about({ runtime: true })).toBe(session_id);
  expect((await eventsOf(user, own, "call.started")).map((call) => call.tool)).toEqual(["view", "view"]);
});

test("exposed_tools adds tools, within disabled_tools and the agent's limits, and warns of the rest", async () => {
  const disabled = '[options]\ndisabled_tools = ["bash", "search", "get_tpm_recovery"]\n';
  using user = modelless({ config: disabled + exposing("Edit", "bash", "wrte", "bmo_run") });
  await using mcp = await connectMcp(user);
  const { tools } = await mcp.client.listTools();
  expect(tools.filter((tool) => !tool.annotations.readOnlyHint).map((tool) => tool.name)).toEqual(["edit", "bmo_run"]);
  for (const name of ["search", "bmo_get_tpm_recovery"]) expect(await mcp.names()).not.toContain(name);
  await until(() => mcp.stderr().includes('"wrte" is left out (there is no such tool; the nearest is write)'));
  expect(mcp.stderr()).toContain('"bash" is left out (options.disabled_tools)');

  await using limited = await connectMcp(user, { flags: ["--agent", "task"] });
  expect(await limited.names()).toEqual(["view", "bmo_run"]);
  expect(await user.bmo("serve-mcp", "--agent", "nobody")).toMatchObject({ code: 2, stdout: "" });
  expect((await user.bmo("serve-mcp", "--mode", "fast")).stderr).toContain("--mode must be");
});

test("a project exposes nothing until it is trusted", async () => {
  using user = modelless({ files: { "bmo.toml": exposing("bash") } });
  await using wary = await connectMcp(user);
  expect(await wary.names()).not.toContain("bash");
  await using trusting = await connectMcp(user, { flags: ["--trust-project"] });
  expect(await trusting.names()).toContain("bash");
});

test("what needs approval is refused at once and audited, and secrets are masked", async () => {
  const secret = "a-secret-of-some-length";
  const files = { ".env": "HIDDEN=1\n", "notes.txt": `token ${secret}\n` };
  using user = modelless({ files, config: exposing("write"), env: { DEPLOY_TOKEN: secret } });
  await using mcp = await connectMcp(user);
  const refused = await mcp.call("view", { file_path: ".env" });
  expect(refused).toMatchObject({ isError: true, text: expect.stringContaining("needs approval") });
  expect((await mcp.call("search", { pattern: "HIDDEN" })).text).not.toContain("HIDDEN=1");
  expect(await mcp.call("write", { file_path: "new.txt", content: "x" })).toMatchObject({ isError: true });
  expect(existsSync(user.path("new.txt"))).toBe(false);
  expect((await mcp.call("view", { file_path: "notes.txt" })).text).toContain("token [masked:DEPLOY_TOKEN]");

  const session_id = sessionOf(refused);
  const audit = await user.bmo("audit", "--session", session_id, "--format", "json");
  for (const action of ["read .env", "write new.txt"]) expect(audit.stdout).toContain(action);
  const { structuredContent } = await mcp.call("bmo_get_permission_audit", { session_id });
  expect(structuredContent).toEqual(JSON.parse(audit.stdout));
});

test("writes obey hooks, the mode and the seen-file rule, and bmo undo takes back one call at a time", async () => {
  const hook =
    '[[options.hooks.runloop.pre_tool_use]]\nmatcher = "edit"\ncommand = "grep -q old_string || exit 0; echo frozen >&2; exit 2"\n';
  using user = modelless({ files: { "a.txt": "old\n" }, config: exposing("write", "edit", "bash") + hook });
  await using mcp = await connectMcp(user, { flags: ["-y"] });
  const write = { file_path: "a.txt", content: "new\n" };
  expect(await mcp.call("write", write)).toMatchObject({ isError: true });
  await mcp.call("view", { file_path: "a.txt" });
  expect((await mcp.call("edit", { file_path: "a.txt", old_string: "old", new_string: "x" })).text).toContain("frozen");
  expect(await mcp.call("write", write)).toMatchObject({ isError: false });
  await mcp.call("bash", { command: "echo more >> a.txt" });
  expect(user.read("a.txt")).toBe("new\nmore\n");
  expect((await user.bmo("undo", "--yes")).stdout).toContain('Undid "bash echo more >> a.txt"');
  expect(user.read("a.txt")).toBe("new\n");
  await user.bmo("undo", "--yes");
  expect(user.read("a.txt")).toBe("old\n");

  await using planning = await connectMcp(user, { flags: ["-y", "--mode", "plan"] });
  expect(await planning.call("write", { file_path: "b.txt", content: "" })).toMatchObject({ isError: true });
});

test("concurrent calls each get their own answer, and no edit is lost", async () => {
  const numbers = Array.from({ length: 12 }, (_, index) => index + 10);
  const files = Object.fromEntries(numbers.map((n) => [`${n}.txt`, `file ${n}\n`]));
  const lines = (word) => numbers.map((n) => `${word} ${n}\n`).join("");
  using user = modelless({ files: { ...files, all: lines("old") }, config: exposing("edit") });
  await using mcp = await connectMcp(user, { flags: ["-y"] });
  await Promise.all(
    numbers.flatMap((n) => [
      mcp.call("view", { file_path: `${n}.txt` }).then(({ text }) => expect(text).toContain(`file ${n}`)),
      mcp.call("edit", { file_path: "all", old_string: `old ${n}`, new_string: `new ${n}` }),
    ]),
  );
  expect(user.read("all")).toBe(lines("new"));
});

test("a read does not wait for a command, and cancelling ends the command and drops a waiting write", async () => {
  using user = modelless({ files: { "a.txt": "alpha\n" }, config: exposing("bash", "write") });
  await using mcp = await connectMcp(user, { flags: ["-y"] });
  const [command, write] = [new AbortController(), new AbortController()];
  mcp.call("bash", { command: "touch begun; sleep 600" }, { signal: command.signal }).catch(() => {});
  mcp.call("write", { file_path: "dropped", content: "" }, { signal: write.signal }).catch(() => {});
  await until(() => existsSync(user.path("begun")));
  expect((await mcp.call("view", { file_path: "a.txt" })).text).toContain("alpha");
  write.abort();
  command.abort();
  expect((await mcp.call("bash", { command: "ls" })).text).toBe("a.txt\nbegun\n[Exit code 0.]");
});

test("bmo_run does a task with progress, and continues its session", async () => {
  using user = setUp([bash("echo made > made.txt"), DONE, { text: "Again." }], { config: exposing("bmo_run") });
  await using mcp = await connectMcp(user, { flags: ["-y"] });
  const progress = [];
  const first = await mcp.call("bmo_run", { prompt: "make it" }, { onprogress: (step) => progress.push(step) });
  expect(first).toMatchObject({ isError: false, structuredContent: { text: "Done.", files_changed: ["made.txt"] } });
  expect(first.content[0].text).toBe("Done.");
  expect(progress).toContainEqual({ progress: 2, message: "• bash echo made > made.txt" });

  const { session_id } = JSON.parse(first.content[1].text);
  const second = await mcp.call("bmo_run", { prompt: "once more", session_id });
  expect(second.structuredContent).toMatchObject({ session_id, text: "Again." });
  expect(user.server.requests.at(-1).userTexts.join()).toContain("make it");
  expect((await mcp.call("bmo_run", {})).text).toBe("prompt is missing.");
  expect((await mcp.call("bmo_run", { prompt: "x", session: session_id })).text).toContain("is not an argument");
  expect((await mcp.call("bmo_run", { prompt: "x", session_id: "ses_0" })).text).toContain("no session ses_0");
});

test("bmo_run reports refusals and a missing model as errors", async () => {
  using user = setUp([bash("touch made"), DONE], { config: exposing("bmo_run") });
  await using mcp = await connectMcp(user);
  const stopped = { status: "stopped", denied: [expect.objectContaining({ tool: "bash" })] };
  expect(await mcp.call("bmo_run", { prompt: "go" })).toMatchObject({ isError: true, structuredContent: stopped });

  writeTree(user.home, { ".config/bmo/bmo.toml": exposing("bmo_run") });
  await using bare = await connectMcp(user);
  const failed = await bare.call("bmo_run", { prompt: "go" });
  expect(failed).toMatchObject({ isError: true, text: expect.stringMatching(/model|provider/) });
});

test("cancelling bmo_run interrupts its run", async () => {
  using user = setUp([{ text: "Thinking about it", fault: "stall" }], { config: exposing("bmo_run") });
  await using mcp = await connectMcp(user);
  const cancel = new AbortController();
  let session: string;
  const onprogress = ({ message }) => {
    session ??= message.split(" ").at(-1);
  };
  mcp.call("bmo_run", { prompt: "go" }, { signal: cancel.signal, onprogress }).catch(() => {});
  await until(() => user.server.requests.length > 0 && session);
  cancel.abort();
  const project = openProject({ folder: user.cwd, env: user.env });
  await until(() => [...project.session(session).read(undefined, 0)].some(({ type }) => type === "run.ended")).finally(
    () => project.close(),
  );
  expect(await eventsOf(user, session, "run.ended")).toMatchObject([{ status: "interrupted" }]);
});

test("the agent can go on in a client's session", async () => {
  using user = setUp([DONE], { files: { "a.txt": "alpha\n" } });
  await using mcp = await connectMcp(user);
  const session = sessionOf(await mcp.call("view", { file_path: "a.txt" }));
  expect(await user.run("--session", session)).toMatchObject({ code: 0, text: "Done." });
});
