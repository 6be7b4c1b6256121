import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { bash, call, DONE, setUp } from "../support/bmo.ts";

const RUNLOOP = ["pre_tool_use", "post_tool_use", "pre_inference", "post_inference"];
const LIFECYCLE = ["session_start", "session_end", "before_agent", "after_agent"];

const hook = (name, command, more = "") =>
  `[[options.hooks.${RUNLOOP.includes(name) ? "runloop" : "lifecycle"}.${name}]]\ncommand = '''${command}'''\n${more}\n`;
const block = (name) => hook(name, "echo not today >&2; exit 2");
const blockOnce = (name) => hook(name, "[ -e said ] && exit; touch said; echo run the tests >&2; exit 2");

test("all eight hooks run in order, with JSON on stdin", async () => {
  const config = [...RUNLOOP, ...LIFECYCLE].map((name) => hook(name, "cat >> seen; echo noise")).join("");
  using user = setUp([bash("echo '$(touch m)'"), DONE], { config });
  const { code, session_id } = await user.run();
  const seen = user
    .read("seen")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

  expect(code).toBe(0);
  expect(existsSync(user.path("m"))).toBe(false);
  expect(seen.map((input) => input.hook_event_name).join(" ")).toBe(
    "session_start before_agent pre_inference post_inference pre_tool_use post_tool_use " +
      "pre_inference post_inference after_agent session_end",
  );
  expect(seen[5]).toEqual({
    hook_event_name: "post_tool_use",
    session_id,
    cwd: user.cwd,
    tool_name: "bash",
    tool_input: { command: "echo '$(touch m)'" },
    tool_response: { text: "$(touch m)\n[Exit code 0.]", is_error: false },
  });
});

test.each([
  ["exits 2", "echo not today >&2; exit 2", "", "not today"],
  ["crashes", "exit 1", "", "exited with 1"],
  ["is missing", "./no-such-hook", "", "exited with 127"],
  ["times out", "sleep 600", "timeout = 0.2", "timed out"],
])("a pre_tool_use hook that %s blocks the calls that it matches", async (_, command, more, reason) => {
  const write = call("tool_call", { name: "write", args: { file_path: "m", content: "" } });
  using user = setUp([write, bash("echo free"), DONE], {
    config: hook("pre_tool_use", command, `matcher = "Edit|Write"\n${more}`),
  });
  expect(await user.run("-y")).toMatchObject({ code: 3 });
  expect(user.results()).toEqual([expect.stringContaining(reason), "free\n[Exit code 0.]"]);
  expect(existsSync(user.path("m"))).toBe(false);
});

test.each(["session_start", "before_agent", "pre_inference"])(
  "a blocking %s hook stops the run before any request",
  async (name) => {
    using user = setUp([DONE], { config: block(name) });
    expect(await user.run()).toMatchObject({ code: 3, error: expect.stringContaining("not today") });
    expect(user.server.requests).toEqual([]);
  },
);

test("a post_tool_use hook's reason joins the result", async () => {
  using user = setUp([bash("echo ran"), DONE], { config: block("post_tool_use") });
  await user.run();
  expect(user.results()[0]).toMatch(/^ran\n.*not today/s);
});

test("a post_inference hook rejects a reply, whose calls do not run", async () => {
  using user = setUp([bash("touch m"), DONE], { config: blockOnce("post_inference") });
  await user.run("-y");
  expect(user.server.requests[1].userTexts.at(-1)).toContain("run the tests");
  expect(existsSync(user.path("m"))).toBe(false);
});

test("an after_agent hook sends the model back, a bounded number of times", async () => {
  using user = setUp(() => DONE, { config: blockOnce("after_agent") });
  expect(await user.run()).toMatchObject({ code: 0 });
  expect(user.server.requests[1].userTexts.at(-1)).toContain("run the tests");

  using busy = setUp((request) => (request.lastResults.length > 0 ? DONE : bash("true")), {
    config: block("after_agent"),
  });
  expect(await busy.run("--max-turns", "50")).toMatchObject({ code: 3, error: expect.stringContaining("not today") });
});

test("any other hook that fails is a warning", async () => {
  using user = setUp([DONE], { config: hook("before_agent", "exit 1") });
  expect(await user.run()).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("warning: the before_agent hook"),
  });
});
