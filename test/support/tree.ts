// These helpers record a folder's contents for comparison, and run git in a test's project.

import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import type { User } from "./bmo.ts";

/** Every entry below a folder with its mode and its bytes, for comparing whole trees. */
export function treeOf(folder: string, above = ""): Record<string, string> {
  const entries = readdirSync(join(folder, above)).map((name) => {
    const route = join(above, name);
    const path = join(folder, route);
    const stats = lstatSync(path);
    const mode = (stats.mode & 0o7777).toString(8);
    if (stats.isDirectory()) return { [route]: `folder ${mode}`, ...treeOf(folder, route) };
    return {
      [route]: stats.isSymbolicLink() ? `link ${readlinkSync(path)}` : `${mode} ${readFileSync(path, "latin1")}`,
    };
  });
  return Object.assign({}, ...entries);
}

/** Runs git in the user's project, with an identity, and returns what it printed. */
export function gitIn(user: Pick<User, "cwd" | "env">): (...args: string[]) => string {
  Object.assign(user.env, {
    GIT_AUTHOR_NAME: "test",
    GIT_AUTHOR_EMAIL: "test@example.invalid",
    GIT_COMMITTER_NAME: "test",
    GIT_COMMITTER_EMAIL: "test@example.invalid",
  });
  return (...args) => {
    const { stdout, stderr, success } = Bun.spawnSync(["git", ...args], { cwd: user.cwd, env: user.env });
    if (!success) throw new Error(`git ${args.join(" ")}: ${stderr}`);
    return stdout.toString().trimEnd();
  };
}
