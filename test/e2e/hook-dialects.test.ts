// A hook without a matcher gets the names for tools that its script expects.
import { expect, test } from "bun:test";
import { chmodSync, existsSync } from "node:fs";
import { bash, call, DONE, setUp } from "../support/bmo.ts";

const STEPS = [call("write", { file_path: "m", content: "" }), bash("echo free"), DONE];
const hook = (command, matcher = "") =>
  `[[options.hooks.runloop.pre_tool_use]]\ncommand = '''${command} '''\nmatcher = "${matcher}"\n`;
const script = (body) =>
  `#!/bin/bash\n# Read the call, and write it down.\nname=$(grep -o '"tool_name":"[^"]*' | cut -d'"' -f4)\necho $name >> seen\n${body}\n`;
const BLOCK = "{ echo not today >&2; exit 2; }";

async function outcome(config, files) {
  using user = setUp(STEPS, { config, files });
  for (const name of Object.keys(files)) chmodSync(user.path(name), 0o755);
  await user.run("-y");
  expect(user.results()).toEqual([expect.stringContaining("not today"), expect.stringMatching(/^free/)]);
  expect(existsSync(user.path("m"))).toBe(false);
  return user.read("seen").trim().split("\n");
}

test.each([
  ["bash tools/guard", "", `if [ "$name" = "Write" ]; then ${BLOCK}; fi`],
  ["tools/guard", ".*", `case $name in\n  Edit|Write) ${BLOCK};;\nesac`],
  ['"$BMO_PROJECT_DIR"/tools/guard', "", `if [ $name = Write ]; then ${BLOCK}; fi`],
])("a script for Claude Code, run as %s, gets that program's names", async (command, matcher, body) => {
  expect(await outcome(hook(command, matcher), { "tools/guard": script(body) })).toEqual(["Write", "Bash"]);
});

test.each([
  ["blocks one tool", `if [ "$name" = "write" ]; then echo "Write is off" >&2; ${BLOCK}; fi`],
  ["allows only some", `case $name in bash|view) ;; *) ${BLOCK};; esac`],
])("a script for bmo that %s gets bmo's names, once", async (_, body) => {
  expect(await outcome(hook("sh guard.sh"), { "guard.sh": script(body) })).toEqual(["write", "bash"]);
});

const hiding = (name) => ({ "guard.sh": script(`if grep -qx $name list; then ${BLOCK}; fi`), list: `${name}\n` });

test.each([
  ["Write", "", ["write", "Write", "bash", "Bash"]],
  ["write", "", ["write", "bash", "Bash"]],
  ["write", ".+", ["write", "bash"]],
  ["Write", "*", ["Write", "Bash"]],
])("a script that keeps the name %s elsewhere blocks it, with the matcher %j", async (name, matcher, seen) => {
  expect(await outcome(hook("sh guard.sh", matcher), hiding(name))).toEqual(seen);
});

test("a command that only greps for Claude Code's name blocks that tool", async () => {
  await outcome(hook(`if tee -a seen | grep -c Write; then ${BLOCK}; fi`), {});
});

test("a script that spells names both ways is asked in both", async () => {
  const files = { "guard.sh": script(`shell="bash"\nif [ "$name" = "Write" ]; then ${BLOCK}; fi`) };
  expect(await outcome(hook("sh guard.sh"), files)).toEqual(["write", "Write", "bash", "Bash"]);
});

test.each([
  [
    "names a shell that it starts",
    `if grep -qx $name list; then ${BLOCK}; fi\nexit\nsubprocess.run(["bash", "-c", "x"])`,
  ],
  ["has bmo's names, and loads a file beside it", `mode="view"\n. ./rules.sh\nif [ $name = $off ]; then ${BLOCK}; fi`],
])("a script that %s is asked in both", async (_, body) => {
  const files = { "guard.sh": script(body), list: "Write\n", "rules.sh": "off=Write\n" };
  expect(await outcome(hook("sh guard.sh"), files)).toEqual(["write", "Write", "bash", "Bash"]);
});
