import { expect, test } from "bun:test";
import { setUp } from "../support/bmo.ts";

test.each([
  ["deny", "permissions.denied_commands or permissions.denied_paths."],
  ["allow", "permissions.allowed_tools or permissions.allowed_commands or permissions.allowed_hosts."],
  ["denied_path", "permissions.denied_paths."],
])("the error for permissions.%s names the keys that were meant", async (key, meant) => {
  using user = setUp([], { config: `[permissions]\n${key} = ["rm"]\n` });
  expect(await user.bmo("run", "the task")).toMatchObject({ code: 2, stderr: expect.stringContaining(`is ${meant}`) });
});
