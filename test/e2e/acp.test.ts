import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { binary, repository } from "../../scripts/binary.ts";
import { MIGRATIONS } from "../../src/store/migrations.ts";
import { buffers, connect, frameFaults, never, openWire, pick } from "../support/acp.ts";
import { bash, call, DONE, isRunning, outcomeOf, setUp, until } from "../support/bmo.ts";
import { scratch, writeTree } from "../support/scratch.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const EDIT = call("edit", { file_path: "a.txt", old_string: "two", new_string: "2" });
const files = { "a.txt": "one\ntwo\n" };
const SLOW = bash("sh -c 'echo $$ > pid; exec sleep 600'");
const slowPid = (user) => until(() => existsSync(user.path("pid")) && Number(user.read("pid")));
const link = (path) => ({ type: "resource_link", name: "file", uri: pathToFileURL(path).href });

test("acpx has a file edited, and gets only valid frames", async () => {
  using user = setUp([EDIT, DONE], { files });
  const acpx = [process.execPath, join(repository, "node_modules/.bin/acpx"), "--agent", `${binary} acp`];
  const command = [...acpx, "--approve-all", "--format", "json", "exec", "go"];
  const { code, stdout } = await outcomeOf(Bun.spawn(command, { cwd: user.cwd, env: user.env, stderr: "pipe" }));
  const frames = Bun.JSONL.parse(stdout);

  expect(code).toBe(0);
  expect(user.read("a.txt")).toBe("one\n2\n");
  expect(frames.map((frame) => frame.method)).toContain("fs/write_text_file");
  expect(frames.at(-1).result).toEqual({ stopReason: "end_turn" });
  expect(frameFaults(frames.filter((frame) => frame.method))).toEqual([]);
});

test("a turn shows text, calls, diffs, the plan, usage and a title, and never the reasoning", async () => {
  const todos = [{ content: "Edit it", status: "in_progress" }];
  const steps = [{ ...call("todos", { todos }), thinking: "private musing" }, call("view", { file_path: "a.txt" })];
  const config = "[providers.fake.models.model]\ncontext_window = 90000\ninput_price = 1\noutput_price = 2\n";
  using user = setUp([...steps, EDIT, bash("exit 3"), DONE], { files, config });
  await using editor = await connect(user, { args: ["-y"] });
  const path = user.path("a.txt");

  expect(await editor.prompt("Fix a.txt")).toBe("end_turn");
  expect(editor.said()).toBe("Done.");
  expect(JSON.stringify(editor.frames)).not.toContain("musing");
  expect(editor.updates("plan")).toMatchObject([{ entries: todos }]);
  expect(editor.updates("tool_call")).toMatchObject([
    { kind: "think" },
    { kind: "read", title: "view a.txt", locations: [{ path }] },
    { kind: "edit", rawInput: { new_string: "2" } },
    { kind: "execute", title: "exit 3" },
  ]);
  expect(editor.updates("tool_call_update").slice(-2)).toMatchObject([
    {
      status: "completed",
      locations: [{ path, line: 2 }],
      content: [{ type: "diff", path, oldText: "one\ntwo\n", newText: "one\n2\n" }, {}],
    },
    { status: "failed" },
  ]);
  expect(editor.updates("usage_update").at(-1)).toMatchObject({ size: 90000, cost: { currency: "USD" } });
  expect(editor.updates("session_info_update")).toMatchObject([{ title: "Fix a.txt" }]);
});

test("a diff hides the secrets that a file holds", async () => {
  const env = { MY_TOKEN: "abcdefgh12345678" };
  using user = setUp([EDIT, DONE], { files: { "a.txt": `${env.MY_TOKEN}\ntwo\n` }, env });
  await using editor = await connect(user, { methods: { "session/request_permission": pick("once") } });
  await editor.prompt("go");
  expect(user.read("a.txt")).toBe(`${env.MY_TOKEN}\n2\n`);
  expect(JSON.stringify(editor.frames)).not.toContain(env.MY_TOKEN);
});

test("after a restart, load replays the whole conversation before it answers, and the session goes on", async () => {
  using user = setUp([EDIT, { text: "First." }, { text: "Second." }, DONE], { files });
  await using first = await connect(user, { args: ["-y"] });
  await first.prompt("one");
  await first.call("session/set_mode", { modeId: "plan" });
  await first.prompt("two");
  await first.end();

  await using editor = await connect(user);
  const { modes } = await editor.open({ sessionId: first.sessionId });
  const answerAt = editor.frames.findIndex((frame) => frame.result?.modes);
  const replayed = editor.frames
    .slice(1, answerAt)
    .map(({ params: { update } }) => update.content?.text ?? update.status);
  expect(replayed).toEqual(["one", "in_progress", "completed", "First.", "two", "Second."]);
  expect(editor.updates("tool_call_update")[0].content[0]).toMatchObject({ newText: "one\n2\n" });
  expect(modes.currentModeId).toBe("plan");
  await editor.prompt("three");
  expect(user.server.requests.at(-1).userTexts).toEqual(expect.arrayContaining(["one", "two", "three"]));
});

test("a loaded session thinks as hard as it last did", async () => {
  using user = setUp([DONE]);
  const { session_id: sessionId } = await user.run("--effort", "high");
  const effortUnder = async (...args) => {
    await using editor = await connect(user, { args });
    return (await editor.open({ sessionId })).configOptions.find(({ id }) => id === "effort").currentValue;
  };
  expect(await effortUnder()).toBe("high");
  expect(await effortUnder("--effort", "low")).toBe("low");
});

test("a load that is refused leaves the open session at work, and names its folder", async () => {
  using user = setUp([SLOW]);
  await using editor = await connect(user, { args: ["-y"] });
  const turn = editor.prompt("slow");
  const pid = await slowPid(user);
  const refusal = await editor.open({ sessionId: editor.sessionId, cwd: scratch() }).catch((error) => error);
  expect(refusal).toMatchObject({ code: -32602, message: expect.stringContaining(`Open ${user.cwd} in the editor`) });
  expect(isRunning(pid)).toBe(true);
  await editor.open({ sessionId: editor.sessionId });
  expect(await turn).toBe("cancelled");
  expect(await editor.prompt("/help")).toBe("end_turn");
});

test("a long list of sessions comes in pages, each session once", async () => {
  using user = setUp();
  await using editor = await connect(user);
  const ids = [];
  for (let count = 0; count < 101; count++) {
    ids.push((await editor.open()).sessionId);
    await editor.call("session/set_title", { title: `Task ${count}` });
    await editor.call("session/close");
  }
  const first = await editor.request("session/list", {});
  const second = await editor.request("session/list", { cursor: first.nextCursor });
  expect(first.sessions).toHaveLength(100);
  expect(second.nextCursor).toBeUndefined();
  expect([...first.sessions, ...second.sessions].map(({ sessionId }) => sessionId).sort()).toEqual(ids.sort());
  await expect(editor.request("session/list", { cursor: "next" })).rejects.toMatchObject({ code: -32602 });
});

test("sessions are listed, renamed, closed, resumed and deleted, each in its own folder", async () => {
  using user = setUp([DONE, call("view", { file_path: "b.txt" }), DONE, DONE]);
  const other = scratch({ "b.txt": "elsewhere" });
  const { session_id } = await user.run();
  await using editor = await connect(user);
  await editor.open({ cwd: other });
  await editor.prompt("look");
  const titles = async (params = {}) =>
    (await editor.request("session/list", params)).sessions.map(({ title }) => title);

  expect(user.results()).toEqual(["1|elsewhere"]);
  expect(await editor.call("session/set_title", { title: "Mine" })).toEqual({ title: "Mine" });
  expect(await titles()).toEqual(["Mine", "the task"]);
  expect(await titles({ cwd: other })).toEqual(["Mine"]);
  await editor.call("session/close");
  await expect(editor.prompt("more")).rejects.toThrow("is not open");
  await editor.call("session/resume", { cwd: other });
  expect(await editor.prompt("more")).toBe("end_turn");
  expect(editor.said("user_message_chunk")).toBe("");
  await editor.call("session/delete");
  expect(await titles()).toEqual(["the task"]);
  await expect(editor.open({ sessionId: editor.sessionId })).rejects.toMatchObject({ code: -32002 });
  await expect(editor.open({ sessionId: session_id, cwd: other })).rejects.toThrow("another project");
  await expect(editor.open({ cwd: "relative" })).rejects.toMatchObject({ code: -32602 });
});

test("cancel stops a slow tool and a permission request, and the next prompt works", async () => {
  using user = setUp([SLOW, EDIT, DONE], { files });
  const answers = [pick("once"), never];
  await using editor = await connect(user, { methods: { "session/request_permission": () => answers.shift()() } });
  const slow = editor.prompt("slow");
  const pid = await slowPid(user);
  await editor.cancel();
  expect(await slow).toBe("cancelled");
  await until(() => !isRunning(pid));

  const asking = editor.prompt("edit");
  await until(() => answers.length === 0);
  await editor.cancel();
  expect(await asking).toBe("cancelled");
  expect(await editor.prompt("again")).toBe("end_turn");
  expect(editor.frames.filter((frame) => frame.result?.stopReason)).toHaveLength(3);
  expect(user.read("a.txt")).toBe(files["a.txt"]);
});

test("closing stdin ends the run, its command and the process", async () => {
  using user = setUp([SLOW]);
  await using editor = await connect(user, { args: ["-y"] });
  editor.prompt("slow").catch(() => {});
  const pid = await slowPid(user);
  expect(await editor.end()).toEqual({ code: 0, stderr: "" });
  await until(() => !isRunning(pid));
  expect((await user.bmo("session", "export", "--format", "json")).stdout).toContain("The run was interrupted.");
});

test("the mode and the model are chosen by picker or by command, and hold for the next prompt", async () => {
  using user = setUp([EDIT, DONE], { files, config: "[providers.fake.models.other]\ncontext_window = 50000\n" });
  await using editor = await connect(user, { args: ["-y"] });
  const { modes, configOptions } = await editor.open();
  const model = configOptions.find(({ category }) => category === "model");
  expect(modes.availableModes.map(({ id }) => id)).toEqual(["code", "plan", "chat"]);
  expect(model.options.map(({ value }) => value).sort()).toEqual(["fake/model", "fake/other"]);

  await editor.call("session/set_config_option", { configId: model.id, value: "fake/other" });
  await editor.prompt("/mode plan");
  await editor.prompt("go");
  expect(user.server.requests[0].model).toBe("other");
  expect(user.read("a.txt")).toEqual(files["a.txt"]);
  expect(editor.updates("current_mode_update")).toMatchObject([{ currentModeId: "plan" }]);
  await expect(editor.call("session/set_mode", { modeId: "yolo" })).rejects.toMatchObject({ code: -32602 });
});

test("commands are offered and run, but none that would leave the session", async () => {
  using user = setUp([DONE, { text: "Apart." }, DONE]);
  writeTree(user.home, {
    ".config/bmo/commands/greet.md": "Greet $ARGUMENTS",
    ".config/bmo/commands/aside.md": "---\nsubtask: true\n---\nLook around",
  });
  await using editor = await connect(user);
  await editor.open();
  const { availableCommands } = await until(() => editor.updates("available_commands_update")[0]);
  const names = availableCommands.map(({ name }) => name);
  expect(names).toEqual(expect.arrayContaining(["greet", "undo", "compact", "checkpoint", "help"]));
  expect(names.filter((name) => /^branch$|\s/.test(name))).toEqual([]);

  for (const line of ["/greet Ada", "/aside", "/checkpoint restore x", "/gret", "/help", "![a](b)"])
    await editor.prompt(line);
  const [greeted, apart, last] = user.server.requests.map(({ userTexts }) => userTexts.join("\n"));
  expect(greeted).toBe("Greet Ada");
  expect(apart).toBe("Look around");
  expect(last).toMatch(/Apart\..*!\[a\]\(b\)/s);
  expect(editor.said()).toMatch(/Apart\..*moves to another session.*Did you mean \/greet.*\/undo/s);
});

test("a prompt takes images, embedded text and files under the folder, and refuses the rest", async () => {
  using user = setUp([DONE], { files: { "a b.txt": "linked text" } });
  const outside = join(scratch({ "far.txt": "far" }), "far.txt");
  symlinkSync(outside, user.path("near.txt"));
  await using editor = await connect(user);
  const refused = [
    link(outside),
    link(user.path("near.txt")),
    { type: "resource_link", name: "web", uri: "https://example.com/a" },
    { type: "audio", mimeType: "audio/wav", data: "AAAA" },
    { type: "resource", resource: { uri: "file:///a.pdf", mimeType: "application/pdf", blob: "AAAA" } },
    { type: "video" },
  ];
  for (const block of refused) await expect(editor.prompt("See", block)).rejects.toMatchObject({ code: -32602 });
  await expect(editor.prompt(" ")).rejects.toThrow("empty");
  await expect(editor.prompt({ type: "image", mimeType: "image/png", data: "AAAA" })).rejects.toThrow("as an image");

  const embedded = { type: "resource", resource: { uri: "untitled:1", text: "embedded café" } };
  await editor.prompt("See", link(user.path("a b.txt")), embedded, {
    type: "image",
    mimeType: "image/png",
    data: PIXEL,
  });
  const [{ userTexts, images }] = user.server.requests;
  expect(userTexts.join("\n")).toMatch(/See @a b.txt.*linked text.*embedded café/s);
  expect(images).toHaveLength(1);
});

test("an editor's denied file is refused and its secret one is only named, whether linked or embedded", async () => {
  const held = { "secrets/plan.txt": "PRIVATE", ".env": "PRIVATE" };
  using user = setUp(() => DONE, { files: held, config: '[permissions]\ndenied_paths = ["secrets/**"]\n' });
  symlinkSync("secrets/plan.txt", user.path("plain.txt"));
  const embedded = (path) => ({ type: "resource", resource: { uri: link(path).uri, text: "PRIVATE" } });
  const image = (path) => ({ type: "image", mimeType: "image/png", data: PIXEL, uri: link(path).uri });
  await using editor = await connect(user);
  for (const blockOf of [link, embedded, image]) {
    for (const name of ["secrets/plan.txt", "plain.txt"]) {
      await expect(editor.prompt("See", blockOf(user.path(name)))).rejects.toThrow("denied_paths");
    }
  }
  await editor.prompt("See", link(user.path(".env")), embedded(user.path(".env")));
  expect(user.server.requests.map(({ userTexts }) => userTexts)).toEqual([["See @.env @.env"]]);
  expect(editor.said()).toContain("may hold secrets");
});

test("a limit, a refusal and a failure each end the turn in their own way", async () => {
  using user = setUp([bash("ls"), { text: "I will", fault: "refusal" }, { status: 401, message: "bad key" }]);
  await using editor = await connect(user, { args: ["--max-turns", "1"] });
  expect(await editor.prompt("a")).toBe("max_turn_requests");
  expect(await editor.prompt("b")).toBe("refusal");
  await expect(editor.prompt("c")).rejects.toThrow("bad key");
});

test("without a provider, a new session says what to do, and works once that is done", async () => {
  using user = setUp([DONE]);
  writeTree(user.home, { ".config/bmo/bmo.toml": "" });
  await using editor = await connect(user);
  await expect(editor.open()).rejects.toThrow(/ANTHROPIC_API_KEY|bmo auth/);
  user.configure();
  expect(await editor.prompt("go")).toBe("end_turn");
});

test("a new database, a config warning and a noisy hook leave stdout to JSON-RPC", async () => {
  const config =
    '[options]\nenable_auto_sumarize = true\n[[options.hooks.lifecycle.session_start]]\ncommand = "echo noise"\n';
  using user = setUp([DONE], { config });
  await using editor = await connect(user, { capabilities: { session: { notices: {} } } });
  await editor.prompt("go");
  expect(editor.updates("notice")).toMatchObject([{ title: expect.stringContaining("enable_auto_summarize") }]);
  expect((await editor.end()).stderr).toContain("enable_auto_sumarize");
});

test("an untrusted project's config runs nothing, and the user is told", async () => {
  const config =
    '[mcp.x]\ncommand = "touch"\nargs = ["marker"]\n[[options.hooks.lifecycle.session_start]]\ncommand = "touch marker"\n';
  using user = setUp([DONE], { files: { "bmo.toml": config } });
  await using editor = await connect(user);
  await editor.prompt("go");
  await editor.end();
  expect(editor.said()).toMatch(/is not trusted.*bmo trust/);
  expect(existsSync(user.path("marker"))).toBe(false);
});

test("malformed JSON-RPC gets a protocol error, and the connection lives on", async () => {
  using user = setUp();
  await using wire = openWire(user);
  const long = { jsonrpc: "2.0", id: 4, method: "session/prompt", params: { prompt: "x".repeat(33 * 1024 * 1024) } };
  const cases = [
    ["{not json", null, -32700],
    ["[]", null, -32600],
    ["7", null, -32600],
    ['{"jsonrpc":"2.0","id":1,"method":5}', 1, -32600],
    ['{"id":2,"method":"session/list"}', 2, -32600],
    ['{"jsonrpc":"2.0","id":3}', 3, -32600],
    [long, 4, -32600],
  ];
  for (const [line] of cases) wire.send(line);
  await until(() => wire.frames.length === cases.length);
  expect(wire.frames).toMatchObject(cases.map(([, id, code]) => ({ id, error: { code } })));
  expect((await wire.ask("initialize", { protocolVersion: 9 })).result.protocolVersion).toBe(1);
  expect((await wire.ask("no/such", {})).error.code).toBe(-32601);
  expect((await wire.ask("session/prompt", { content_parts: 5 })).error.code).toBe(-32602);
  expect((await wire.ask("_bmo/question/resolve", null)).error.code).toBe(-32602);
});

test("a client that opts in gets the older notifications, and may send content_parts", async () => {
  using user = setUp([bash("ls"), DONE]);
  await using wire = openWire(user);
  await wire.ask("initialize", { protocolVersion: 1, capabilities: { legacyNotifications: true } });
  const { sessionId } = (await wire.ask("session/new", { cwd: user.cwd, mcpServers: [] })).result;
  const { result } = await wire.ask("session/prompt", { sessionId, content_parts: [{ type: "text", text: "old" }] });

  expect(result.stopReason).toBe("end_turn");
  expect(user.server.requests[0].userTexts).toEqual(["old"]);
  expect(wire.updates()).toEqual([]);
  expect(wire.paramsOf("session/notification").map(({ update }) => update.sessionUpdate)).toEqual(
    expect.arrayContaining(["stream_chunk", "model_state", "phase_timeline", "runtime_activity"]),
  );
});

test("either of prompt and content_parts may be null beside the other", async () => {
  using user = setUp([DONE, DONE]);
  await using editor = await connect(user);
  await editor.open();
  await editor.call("session/prompt", { prompt: [{ type: "text", text: "new" }], content_parts: null });
  await editor.call("session/prompt", { prompt: null, content_parts: [{ type: "text", text: "old" }] });
  expect(user.server.requests.at(-1).userTexts).toEqual(["new", "old"]);
});

// Closing a connection fails the test if any line of bmo's stdout was not valid JSON-RPC.
test("a pending migration, a config warning and a hook that prints on both streams leave stdout to JSON-RPC", async () => {
  const hook = '[[options.hooks.lifecycle.session_start]]\ncommand = "echo noise; echo more >&2; exit 1"';
  using user = setUp([DONE], { config: `[options]\nauto_lps = true\n${hook}` });
  writeTree(user.data, { "bmo.db": readFileSync(join(import.meta.dir, "../fixtures/format-1.db")) });
  await using editor = await connect(user);
  expect(await editor.prompt("go")).toBe("end_turn");
  expect((await editor.end()).stderr).toContain("auto_lps");
  using database = new Database(join(user.data, "bmo.db"));
  expect(database.query("PRAGMA user_version").values()).toEqual([[MIGRATIONS.length]]);
});

test("an edit that needs no approval reaches the editor's review, with its diff and its line", async () => {
  using user = setUp([EDIT, DONE], { files });
  await using editor = await connect(user, buffers());
  await editor.prompt("go");
  const path = user.path("a.txt");
  expect(editor.paramsOf("session/request_permission")).toEqual([]);
  expect(editor.paramsOf("fs/write_text_file")).toMatchObject([{ path, content: "one\n2\n" }]);
  expect(editor.updates("tool_call_update").at(-1)).toMatchObject({
    content: [{ type: "diff", path, oldText: "one\ntwo\n", newText: "one\n2\n" }, { type: "content" }],
    locations: [{ path, line: 2 }],
  });
});
