import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { scripted } from "../support/mcp-servers/index.ts";

const FILES = { "src/a.py": "one\ntwo\nThree(3)\nfour\n", "src/b.ts": "two\n" };
const TODOS = [{ content: "Test it", status: "in_progress" }];

async function play(steps, setting = {}) {
  using user = setUp([...steps, DONE], { files: FILES, wire: "chat", ...setting });
  expect((await user.run("-y")).code).toBe(0);
  return user.results();
}

test("a slip gets the result of the call that was meant", async () => {
  const lines = call("view", { file_path: "src/a.py", offset: 2, limit: 2 });
  const python = call("search", { glob: "*.py" });
  const todos = call("todos", { todos: TODOS });
  const pairs = [
    [call("Grep", { pattern: "Three", "-C": "1" }), call("search", { pattern: "Three", context: 1 })],
    [call("grep_search", { pattern: "Three", before: 1, after: 2 }), call("search", { pattern: "Three", context: 2 })],
    [call("Read", { file_path: "src/a.py", offset: "2", limit: "2" }), lines],
    [call("read", { path: "src/a.py", offset: 2, limit: 2 }), lines],
    [call("read_file", { file_path: "src/a.py", start_line: 2, end_line: 3 }), lines],
    [call("functions.view", { filePath: "src/a.py", view_range: "[2, 3]" }), lines],
    [call("view", JSON.stringify('{"file_path": "src/a.py", "offset": 2, "limit": 2}')), lines],
    [call("list_directory", { dir_path: "src" }), call("view", { file_path: "src" })],
    [call("Glob", { pattern: "*.py" }), python],
    [call("find", { pattern: "*.py" }), python],
    [
      call("Grep", { pattern: "TWO", "-i": true, "-n": true, type: "py", output_mode: "content" }),
      call("search", { pattern: "(?i)TWO", glob: "*.{py,pyi}" }),
    ],
    [call("grep", { pattern: "e(3", literal: "true" }), call("search", { pattern: "e\\(3" })],
    [
      call("grep_search", { pattern: "two", include_pattern: "*.ts" }),
      call("search", { pattern: "two", glob: "*.ts" }),
    ],
    [call("TodoWrite", { todos: JSON.stringify([{ ...TODOS[0], activeForm: "Testing it" }]) }), todos],
    [call("update_plan", { explanation: "Why", plan: [{ step: "Test it", status: "In Progress" }] }), todos],
    [call("tool_call", { name: "write_todos", arguments: { todos: { ...TODOS[0] } } }), todos],
    [call("tool_call", { name: "todos", todos: [{ content: "B" }] }), call("todos", { todos: [{ content: "B" }] })],
    [call("AskUserQuestion", { questions: [{ question: "Which?" }] }), call("ask_question", { question: "Which?" })],
  ];
  const [slipped, meant] = await Promise.all([0, 1].map((side) => play(pairs.map((pair) => pair[side]))));
  expect(slipped).toEqual(meant);
  expect(meant.join("\n")).not.toMatch(/did not run|no tool|Nothing found/);
});

test("commands run in other agents' terms", async () => {
  const cases = [
    [call("exec_command", { cmd: "ls", workdir: "src" }), /^a\.py\n/],
    [call("run_shell_command", { command: "ls", dir_path: "src" }), /^a\.py\n/],
    [call("Bash", { command: "echo a", timeout: 300_000 }), /^a\n.*timeout is in seconds, and was read as 300\./s],
    [call("exec_command", { cmd: "echo b", tty: false, yield_time_ms: 1000 }), /^b\n.*Ignored: yield_time_ms\./s],
    [call("shell", { command: ["bash", "-lc", "echo c | cat"], timeout_ms: 60_000 }), /^c\n/],
    [call("shell", { command: ["echo", "it's $HOME; *"] }), /^it's \$HOME; \*\n/],
    [call("run_shell_command", { command: "sleep 600", is_background: true }), /job/i],
    [bash("sleep 600", { run_in_background: "true" }), /job/i],
  ];
  expect(await play(cases.map(([step]) => step))).toEqual(cases.map(([, result]) => expect.stringMatching(result)));
});

test("files change in other agents' terms, and their text is never converted", async () => {
  const patchText = "*** Begin Patch\n*** Add File: patched\n+p\n*** End Patch";
  const steps = [
    call("write_file", { path: "n", content: '["a", "b", "c", "d", "d"]' }),
    call("edit", { path: "n", old_str: "a", new_str: "2" }),
    call("Edit", { filePath: "n", oldString: "b", newString: "true" }),
    call("MultiEdit", { path: "n", edits: '[{"oldText": "c", "newText": "null"}]' }),
    call("replace", { file_path: "n", old_string: "d", new_string: "", allow_multiple: true, instruction: "Do it" }),
    call("patch", { patchText }),
    call("edit", { path: "patched", edits: [{ oldText: "p", newText: "q" }] }),
    call("edit", { edits: '[{"path": "patched", "old_str": "q", "new_str": "r"}]' }),
  ];
  using user = setUp([...steps, DONE]);
  expect((await user.run("-y")).code).toBe(0);
  expect(user.read("n")).toBe('["2", "true", "null", "", ""]');
  expect(user.read("patched")).toBe("r\n");
});

test("a slip that is ambiguous, or would lose its meaning, is refused with the cause", async () => {
  const cases = [
    [bash("touch m", { cwd: ".", workdir: "src" }), "cwd and workdir both give cwd"],
    [call("write", { file_path: "m", path: "n", content: "" }), "file_path and path both give file_path"],
    [call("write", { path: "m", content: ["a"] }), "content must be a string"],
    [bash("touch m", { timeout: 7200 }), "is in seconds"],
    [call("write", { path: "m", description: "A file" }), "content is missing"],
    [bash("touch m", { timeout: 5, timeout_ms: 9000 }), "timeout and timeout_ms both give timeout"],
    [call("bash", { command: ["touch", "m"] }), "command must be a string"],
    [bash("touch m", { dangerouslyDisableSandbox: true }), "dangerouslyDisableSandbox is not an argument"],
    [call("Grep", { pattern: "a.b", multiline: true }), "Write \\n in pattern"],
    [call("Grep", { pattern: "a", type: "py", glob: "src/*" }), "glob and type both give glob"],
    [call("view", { path: "src/a.py", start_line: 3, end_line: 2 }), "ends at line 2"],
    [call("view", { path: "src/a.py", limit: "2 lines" }), "limit must be a number"],
    [call("NotebookEdit", { notebook_path: "m", new_source: "" }), "new_source is not an argument"],
    [call("ask_user", { questions: [{ question: "A?" }, { question: "B?" }] }), "takes one question"],
    [call("tool_call", { name: "bash", args: { command: "touch m" }, cwd: "src" }), "Put it inside args"],
    [call("EnterWorktree", {}), 'There is no tool "EnterWorktree". tool_help finds'],
  ];
  using user = setUp([...cases.map(([step]) => step), DONE], { files: FILES });
  expect((await user.run("-y")).code).toBe(0);
  expect(user.results()).toEqual(cases.map(([, cause]) => expect.stringContaining(cause)));
  expect(existsSync(user.path("m"))).toBe(false);
});

const TOUCHES = [
  call("Bash", { command: "touch m" }),
  call("shell", { command: ["touch", "m"] }),
  call("tool_call", { name: "exec_command", args: { cmd: "touch m" } }),
];

test.each([
  ["disabled_tools", '[options]\ndisabled_tools = ["bash"]'],
  ["a denied command", '[permissions]\ndenied_commands = ["touch"]'],
  ["an agent's tool set", '[agents.coder]\ntools.allowed = ["view"]'],
  ["a hook", '[[options.hooks.runloop.pre_tool_use]]\nmatcher = "bash"\ncommand = "exit 2"'],
])("%s holds under every name", async (_, config) => {
  using user = setUp([...TOUCHES, DONE], { config });
  await user.run("-y");
  expect(user.results()).toEqual(TOUCHES.map(() => expect.stringMatching(/refused|denied/i)));
  expect(existsSync(user.path("m"))).toBe(false);
});

test("a hook sees the real tool and arguments", async () => {
  const config = '[[options.hooks.runloop.pre_tool_use]]\nmatcher = "bash"\ncommand = "cat > seen"';
  using user = setUp([call("exec_command", { cmd: "true", timeout_ms: "9000" }), DONE], { config });
  await user.run("-y");
  const { tool_name, tool_input } = JSON.parse(user.read("seen"));
  expect([tool_name, tool_input]).toEqual(["bash", { command: "true", timeout: 9 }]);
});

test("a guard that names a tool as a third agent does is an error, since it would guard nothing", async () => {
  using user = setUp([], {
    config: '[[options.hooks.runloop.pre_tool_use]]\nmatcher = "write_file"\ncommand = "exit 2"',
  });
  expect(await user.bmo("run", "x")).toMatchObject({ code: 2, stderr: expect.stringContaining("Did you mean write?") });
});

test("an MCP tool wins over an alias, and keeps its own argument names", async () => {
  const inputSchema = { type: "object", properties: { path: { type: "string" }, head: { type: "number" } } };
  const serve = (id, ...names) => scripted(id, { tools: names.map((name) => ({ name, inputSchema })) });
  const steps = [
    call("tool_help", { query: "file" }),
    call("read_file", { path: "src/a.py", head: "2" }),
    call("mcp__fs__read_file", { path: "2" }),
    call("write_file", { path: "m" }),
    call("view", { path: "src/b.ts" }),
  ];
  const config = serve("fs", "read_file", "write_file", "view") + serve("other", "write_file");
  const [, bare, claude, contested, own] = await play(steps, { config });
  expect(bare).toContain('{"path":"src/a.py","head":2}');
  expect(claude).toContain('{"path":"2"}');
  expect(contested).toContain("could be mcp_fs_write_file or mcp_other_write_file");
  expect(own).toContain("two");
});
