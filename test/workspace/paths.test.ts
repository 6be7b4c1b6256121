import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { realPath } from "../../src/workspace/paths.ts";
import { findFolders } from "../../src/workspace/workspace.ts";
import { scratch } from "../support/scratch.ts";

test("paths resolve as the kernel would open them", () => {
  const top = scratch({ "project/a": "", "outside/deep/b": "" });
  symlinkSync("../outside/deep", join(top, "project/link"));
  symlinkSync(join(top, "outside/new"), join(top, "project/dangling"));
  symlinkSync("loop", join(top, "project/loop"));

  expect(realPath(`${top}/project/link/../x`)).toBe(join(top, "outside/x"));
  expect(realPath(`${top}/project/dangling`)).toBe(join(top, "outside/new"));
  expect(realPath(`${top}/project/missing/../link/b`)).toBe(join(top, "outside/deep/b"));
  expect(() => realPath(`${top}/project/loop`)).toThrow("loop of symbolic links");
});

test("the workspace is the repository, unless that is the home folder", () => {
  const home = scratch({ ".git/HEAD": "", "repo/.git/HEAD": "", "repo/src/a": "", "notes/a": "" });
  expect(findFolders(join(home, "repo/src"), home).root).toBe(join(home, "repo"));
  expect(findFolders(join(home, "notes"), home).root).toBe(join(home, "notes"));
});
