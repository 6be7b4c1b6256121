import { expect, test } from "bun:test";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { writeTree } from "../support/scratch.ts";

test("a bad call gets an error that says what to do, and the run goes on", async () => {
  const cases = [
    [call("view", '{"file_path": '), "not valid JSON"],
    [call("view", "[]"), "one JSON object"],
    [
      call("view", { place: "a" }),
      "place is not an argument; file_path is missing. Call it again with {file_path: string",
    ],
    [call("view", { file_path: true }), "file_path must be a string, not true"],
    [call("veiw", {}), "The nearest is view"],
    [call("tool_call", { name: "tool_call", args: {} }), "name of another tool"],
    [bash("touch m", { host: "elsewhere" }), "host is not an argument"],
    [bash("touch m", { timeout: 7200 }), "is in seconds"],
    [bash("touch m; if then"), "yntax error"],
  ];
  using user = setUp([...cases.map(([step]) => step), DONE], { wire: "chat" });
  expect((await user.run("-y")).code).toBe(0);
  expect(user.results()).toEqual(cases.map(([, message]) => expect.stringContaining(message)));
  expect(existsSync(user.path("m"))).toBe(false);
});

test("an indexed tool is found by tool_help, and called through tool_call or by name", async () => {
  const todos = [{ content: "Test it", status: "in_progress" }];
  using user = setUp([
    call("tool_help", { query: "a checklist" }),
    call("tool_call", { name: "todos", args: { todos } }),
    call("todos", { todos: null }),
    DONE,
  ]);
  expect((await user.run()).code).toBe(0);
  expect(user.server.requests[0].system).toMatch(/More tools.*multiedit.*todos/);
  expect(user.results()).toEqual([expect.stringMatching(/^todos: .*\nargs: \{/), "[>] Test it", "[>] Test it"]);
});

test("a disabled tool is hidden everywhere, and refused if called anyway", async () => {
  const steps = [
    call("tool_help", { query: "zzz" }),
    bash("touch m"),
    call("tool_call", { name: "todos", args: {} }),
    DONE,
  ];
  using user = setUp(steps, {
    config: '[options]\ndisabled_tools = ["bash", "todos"]\nresident_tools = ["multiedit"]',
  });
  const { code, denied } = await user.run("-y");
  const [{ tools, system }] = user.server.requests;
  expect(code).toBe(3);
  expect(denied.map((each) => each.tool)).toEqual(["bash", "todos"]);
  expect(tools).toContain("multiedit");
  expect([...tools, system, user.results()[0]].join()).not.toMatch(/bash|todos/);
});

test("an agent has its own prompt, model and whole tool set", async () => {
  const config = '[agents.reader]\nmodel = "fake/small"\nprompt = "Only read."\ntools.allowed = ["view"]';
  using user = setUp([call("write", { file_path: "m", content: "" }), DONE], { config });
  expect((await user.run("--agent", "reader", "-y")).code).toBe(3);
  expect(user.server.requests[0]).toMatchObject({
    model: "small",
    tools: ["view"],
    system: expect.stringContaining("Only read."),
  });
  expect(existsSync(user.path("m"))).toBe(false);
});

test("instructions come from the global file, then root to working folder, then each folder when first touched", async () => {
  const files = {
    ".git/HEAD": "",
    "AGENTS.md": "\ufeffROOT\r\n",
    "CLAUDE.md": "SHADOWED",
    "app/claude.md": "APP",
    "app/deep/AGENTS.md": "DEEP",
    "app/deep/a": "a",
    "other/AGENTS.md": "OTHER",
  };
  const look = call("view", { file_path: "deep/a" });
  using user = setUp([look, look, DONE], { files });
  writeTree(user.home, { ".config/bmo/AGENTS.md": "GLOBAL" });
  await user.run("--cwd", "app");
  const { system, userTexts } = user.server.requests.at(-1);
  const marks = (text) => text.match(/\b(GLOBAL|ROOT|SHADOWED|APP|DEEP|OTHER)\b/g);
  expect(marks(system)).toEqual(["GLOBAL", "ROOT", "APP"]);
  expect(marks(userTexts.join())).toEqual(["DEEP"]);
});

test("a project cannot link its instructions to one of the user's files", async () => {
  using user = setUp([DONE]);
  writeTree(user.home, { diary: "PRIVATE" });
  symlinkSync(join(user.home, "diary"), user.path("AGENTS.md"));
  expect((await user.run()).stderr).toContain("AGENTS.md was not read");
  expect(JSON.stringify(user.server.requests[0].body)).not.toContain("PRIVATE");
});
