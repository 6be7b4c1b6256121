import { expect, test } from "bun:test";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { buffers, connect, never, pick } from "../support/acp.ts";
import { bash, call, DONE, setUp, until } from "../support/bmo.ts";
import { byTask, spawn, WAIT } from "../support/family.ts";
import { scratch } from "../support/scratch.ts";

const files = { "a.txt": "one\ntwo\n" };
const VIEW = call("view", { file_path: "a.txt" });
const EDIT = call("edit", { file_path: "a.txt", old_string: "two", new_string: "2" });
const CREATE = call("write", { file_path: "new/b.txt", content: "fresh\n" });

test.each([true, false])("unsaved text, BOM and CRLF outlast an edit and its undo (saves: %p)", async (saves) => {
  using user = setUp([VIEW, EDIT, CREATE, DONE], { files: { "a.txt": "\ufeffone\r\ntwo\r\n" } });
  const zed = buffers({ saves });
  const path = user.path("a.txt");
  zed.open.set(path, "one\ntwo\nunsaved\n");
  await using editor = await connect(user, zed);
  await editor.prompt("go");

  expect(user.results()[0]).toContain("3|unsaved");
  expect(editor.paramsOf("fs/write_text_file").map(({ content }) => content)).toEqual(["one\n2\nunsaved\n", "fresh\n"]);
  expect([user.read("a.txt"), user.read("new/b.txt")]).toEqual(["\ufeffone\r\n2\r\nunsaved\r\n", "fresh\n"]);
  await editor.prompt("/undo");
  expect([user.read("a.txt"), zed.open.get(path)]).toEqual(["\ufeffone\r\ntwo\r\nunsaved\r\n", "one\ntwo\nunsaved\n"]);
  expect(existsSync(user.path("new"))).toBe(false);
  await editor.prompt("/redo");
  expect([user.read("new/b.txt"), zed.open.get(path)]).toEqual(["fresh\n", "one\n2\nunsaved\n"]);
});

test.each([
  ["bmo has read", [VIEW]],
  ["only the user has open", []],
])("a file that %s is not stale after a command changes it", async (_, first) => {
  using user = setUp([...first, bash("echo three >> a.txt"), VIEW, EDIT, DONE], { files });
  const zed = buffers();
  zed.open.set(user.path("a.txt"), files["a.txt"]);
  await using editor = await connect(user, zed);
  await editor.prompt("go");
  expect(user.results().at(-2)).toContain("3|three");
  expect(user.read("a.txt")).toBe("one\n2\nthree\n");
});

test("when a command and the user have both changed a file, neither change is lost", async () => {
  using user = setUp([bash("echo three >> a.txt"), EDIT, DONE], { files });
  const zed = buffers();
  zed.open.set(user.path("a.txt"), "mine\none\ntwo\n");
  await using editor = await connect(user, zed);
  await editor.prompt("go");
  expect(user.results()[1]).toContain("save or reload");
  expect([user.read("a.txt"), editor.paramsOf("fs/write_text_file")]).toEqual(["one\ntwo\nthree\n", []]);
});

test.each([
  ["the user's own command", "a.txt", [], ["/shell echo three >> a.txt"]],
  ["a command that undo does not watch", "node_modules/a.txt", [bash("sh grow.sh"), DONE], ["change it"]],
  ["two commands", "a.txt", [bash("echo -n thr >> a.txt"), bash("echo ee >> a.txt"), DONE], ["change it"]],
])(
  "a stale buffer does not overwrite the work of %s, and a reloaded one is edited",
  async (_, name, steps, prompts) => {
    const edit = call("edit", { file_path: name, old_string: "two", new_string: "2" });
    const more = { [name]: files["a.txt"], "grow.sh": `awk 'BEGIN { print "three" >> "${name}" }'` };
    using user = setUp([...steps, edit, DONE, edit, DONE], { files: more });
    const zed = buffers();
    zed.open.set(user.path(name), files["a.txt"] + (steps.length > 2 ? "thr" : ""));
    await using editor = await connect(user, zed);
    for (const prompt of [...prompts, "edit"]) await editor.prompt(prompt);
    expect(user.results().at(-1)).toContain("save or reload");
    expect(user.read(name)).toBe("one\ntwo\nthree\n");
    zed.open.clear();
    await editor.prompt("again");
    expect(user.read(name)).toBe("one\n2\nthree\n");
  },
);

test.each([
  ["appends to a file that bmo has not read", [], "one\ntwo\n", "one\ntwo\nthree\n"],
  ["changes a line of one", [], "one\ntwo\n", "ONE\ntwo\n"],
  ["appends while the user types", [], "one\ntwo\ntyped\n", "one\ntwo\nthree\n"],
  ["appends after the user's save", [VIEW], "one\ntwo\na\nb\n", "one\ntwo\na\nb\nthree\n"],
])("a stale buffer loses nothing when another terminal %s", async (_, first, buffer, onDisk) => {
  using user = setUp([...first, DONE, EDIT, DONE], { files });
  const zed = buffers();
  await using editor = await connect(user, zed);
  await editor.prompt("look");
  zed.open.set(user.path("a.txt"), buffer);
  user.write({ "a.txt": onDisk });
  await editor.prompt("edit");
  expect([user.results().at(-1), user.read("a.txt")]).toEqual([expect.stringContaining("save or reload"), onDisk]);
});

test.each([
  ["a line that it lacks is not lost", "one\ntwo\n", "one\ntwo\nthree\n"],
  ["a line that the user has retyped counts", "one\ntwo\ntyped\n", "one\n2\ntyped\n"],
])("with a buffer that differed before bmo started, %s", async (_, buffer, expected) => {
  using user = setUp([EDIT, DONE], { files: { "a.txt": "one\ntwo\nthree\n" } });
  const zed = buffers();
  zed.open.set(user.path("a.txt"), buffer);
  await using editor = await connect(user, zed);
  await editor.prompt("edit");
  expect(user.read("a.txt")).toBe(expected);
});

test("a line that another terminal appends to a file that bmo has read is kept by the edit", async () => {
  using user = setUp([VIEW, DONE, EDIT, DONE], { files });
  await using editor = await connect(user, buffers());
  await editor.prompt("look");
  user.write({ "a.txt": "one\ntwo\nthree\n" });
  await editor.prompt("edit");
  expect(user.read("a.txt")).toBe("one\n2\nthree\n");
});

test("commands that leave a file alone cast no doubt on its unsaved text", async () => {
  using user = setUp([bash("touch m"), EDIT, DONE], { files });
  const zed = buffers();
  await using editor = await connect(user, zed);
  await editor.prompt("/shell touch n");
  // A file's stamp is coarse, so a save must be some way from a command to be told from its work.
  await Bun.sleep(50);
  user.write({ "a.txt": "one\ntwo\nsaved\n" });
  zed.open.set(user.path("a.txt"), "one\ntwo\nsaved\ntyped\n");
  await Bun.sleep(50);
  await editor.prompt("/shell touch o");
  await editor.prompt("edit");
  expect(user.read("a.txt")).toBe("one\n2\nsaved\ntyped\n");
});

test("a buffer that is behind a command is still known for that after a sub-agent has run", async () => {
  const steps = [bash("echo three >> a.txt"), spawn("look"), WAIT, VIEW, EDIT];
  using user = setUp(byTask({ go: steps }), { files });
  const zed = buffers();
  zed.open.set(user.path("a.txt"), files["a.txt"]);
  await using editor = await connect(user, zed);
  await editor.prompt("go");
  expect(user.read("a.txt")).toBe("one\n2\nthree\n");
});

test("text typed after a save counts, and undo leaves what was typed since", async () => {
  using user = setUp([VIEW, DONE, EDIT, DONE], { files });
  const zed = buffers();
  await using editor = await connect(user, zed);
  await editor.prompt("look");
  user.write({ "a.txt": "one\ntwo\nsaved\n" });
  zed.open.set(user.path("a.txt"), "one\ntwo\nsaved\ntyped\n");
  await editor.prompt("edit");
  expect(user.read("a.txt")).toBe("one\n2\nsaved\ntyped\n");

  zed.open.set(user.path("a.txt"), "one\n2\nsaved\ntyped\nlater\n");
  await editor.prompt("/undo");
  expect([editor.said(), editor.paramsOf("fs/write_text_file").length]).toEqual([
    expect.stringContaining("conflict"),
    1,
  ]);
});

test("neither text typed during an approval nor a file that was never saved is overwritten", async () => {
  using user = setUp([EDIT, CREATE, DONE], { files });
  const zed = buffers();
  zed.open.set(user.path("new/b.txt"), "never saved\n");
  zed.methods["session/request_permission"] = () => {
    zed.open.set(user.path("a.txt"), "one\ntwo\ntyped\n");
    return pick("once")();
  };
  await using editor = await connect(user, { ...zed, args: [] });
  await editor.prompt("go");
  expect(user.results()).toEqual([
    expect.stringContaining("has changed since"),
    expect.stringContaining("never saved"),
  ]);
  expect(editor.paramsOf("fs/write_text_file")).toEqual([]);
});

test("what the editor formats on saving stands, and undo from a terminal takes it back", async () => {
  using user = setUp([EDIT, DONE], { files: { "a.txt": "one\r\ntwo\r\n" } });
  await using editor = await connect(user, buffers({ format: (text) => text.toUpperCase() }));
  await editor.prompt("go");
  expect(user.read("a.txt")).toBe("ONE\r\n2\r\n");
  expect([(await user.bmo("undo")).code, user.read("a.txt")]).toEqual([0, "one\r\ntwo\r\n"]);
});

test("a file that the editor is still saving is not taken for the result", async () => {
  using user = setUp([EDIT, DONE], { files });
  const zed = buffers();
  zed.methods["fs/write_text_file"] = ({ path, content }) => {
    zed.open.set(path, content);
    user.write({ "a.txt": content.slice(0, 2) });
    return {};
  };
  await using editor = await connect(user, zed);
  await editor.prompt("go");
  expect(user.read("a.txt")).toBe("one\n2\n");
});

test("a staged edit builds on unsaved text, and reaches the editor when it is accepted", async () => {
  using user = setUp([EDIT, DONE], { files, config: '[options]\nsandbox_mode = "staged"\n' });
  const zed = buffers();
  zed.open.set(user.path("a.txt"), "one\ntwo\nunsaved\n");
  await using editor = await connect(user, zed);
  await editor.prompt("go");
  expect(editor.paramsOf("fs/write_text_file")).toEqual([]);
  await editor.prompt("/staged accept-all");
  expect(zed.open.get(user.path("a.txt"))).toBe("one\n2\nunsaved\n");
});

test("a file that is not UTF-8 goes through the disk", async () => {
  using user = setUp([EDIT, DONE], { files: { "a.txt": Buffer.from("a\xf1o\ntwo\n", "latin1") } });
  await using editor = await connect(user, buffers());
  await editor.prompt("go");
  expect(readFileSync(user.path("a.txt"), "latin1")).toBe("a\xf1o\n2\n");
  expect(editor.frames.filter(({ method }) => method?.startsWith("fs/"))).toEqual([]);
});

test.each([
  ["readTextFile", "one\n2\nunsaved\n", ["fs/read_text_file"]],
  ["writeTextFile", "one\n2\n", []],
])("a client with only %s is asked for nothing else", async (capability, onDisk, methods) => {
  using user = setUp([EDIT, DONE], { files });
  const zed = buffers();
  zed.open.set(user.path("a.txt"), "one\ntwo\nunsaved\n");
  await using editor = await connect(user, { ...zed, capabilities: { fs: { [capability]: true } } });
  await editor.prompt("go");
  const used = new Set(editor.frames.map(({ method }) => method).filter((method) => method?.startsWith("fs/")));
  expect([user.read("a.txt"), [...used]]).toEqual([onDisk, methods]);
});

test("the editor gets paths as it spelled the folder", async () => {
  using user = setUp([EDIT, DONE], { files });
  const cwd = join(scratch(), "link");
  symlinkSync(user.cwd, cwd);
  await using editor = await connect(user, buffers());
  await editor.open({ cwd });
  await editor.prompt("go");
  expect(editor.paramsOf("fs/write_text_file")).toMatchObject([{ path: join(cwd, "a.txt") }]);
});

test("a write that the editor refuses is not made behind its back, and blocks no later one", async () => {
  using user = setUp([EDIT, bash("touch m"), DONE], { files });
  const zed = buffers();
  zed.open.set(user.path("a.txt"), "one\ntwo\nunsaved\n");
  zed.methods["fs/write_text_file"] = () => Promise.reject(new Error("read-only buffer"));
  await using editor = await connect(user, zed);
  await editor.prompt("go");
  expect(user.results()[0]).toContain("read-only buffer");
  expect([user.read("a.txt"), existsSync(user.path("m"))]).toEqual([files["a.txt"], true]);
});

test.each(["fs/read_text_file", "fs/write_text_file"])("a wait for %s can be cancelled", async (method) => {
  using user = setUp([EDIT, DONE], { files });
  const zed = buffers();
  await using editor = await connect(user, { ...zed, methods: { ...zed.methods, [method]: never } });
  const turn = editor.prompt("go");
  await until(() => editor.paramsOf(method).length > 0);
  await editor.cancel();
  expect([await turn, await editor.prompt("again"), user.read("a.txt")]).toEqual([
    "cancelled",
    "end_turn",
    files["a.txt"],
  ]);
});

test.each([
  ["editor", buffers()],
  ["disk", {}],
  ["disk", { capabilities: { fs: { writeTextFile: true } } }],
])("/zed says that edits go to the %s", async (edits, setting) => {
  using user = setUp();
  await using editor = await connect(user, setting);
  await editor.prompt("/zed --json");
  expect(JSON.parse(editor.said().split("\n")[1])).toMatchObject({ source: "live", edits });
});
