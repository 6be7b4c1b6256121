import { expect, test } from "bun:test";
import { buildWindowsCommand } from "../../../src/shell/io/portable.ts";

test("an argument of a batch file cannot become a command of cmd.exe", () => {
  expect(buildWindowsCommand("C:/bin/tool.exe", ["a&b"])).toEqual({ command: ["C:/bin/tool.exe", "a&b"] });
  expect(buildWindowsCommand("C:/bin/npm.cmd", ['a"&b']).command.at(-1)).toBe('"C:/bin/npm.cmd ^^^"a\\^^^"^^^&b^^^""');
  expect(() => buildWindowsCommand("C:/bin/npm.cmd", ["a\nb"])).toThrow();
});
