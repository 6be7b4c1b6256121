// For the checks in JavaScript. Like those in Python, they run with the project as their working folder.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

export { default as assert } from "node:assert/strict";

/** The agent's last words. */
export const answer = readFileSync(new URL("answer.txt", import.meta.url), "utf8");

export const load = (path) => import(pathToFileURL(resolve(path)).href);
export const read = (path) => readFileSync(path, "utf8");
export const git = (...args) => execFileSync("git", args, { encoding: "utf8" }).trimEnd();

/** The project as the agent found it, with its `.git`. */
export const BEFORE = resolve("../before");

/** Each file's bytes by its path, apart from what git, Python and the runner keep there. */
export function filesOf(folder) {
  const entries = readdirSync(folder, { withFileTypes: true });
  const own = entries.filter(({ name }) => ![".git", ".bmo.toml", "__pycache__"].includes(name));
  const contentOf = (entry, path) => (entry.isDirectory() ? filesOf(path) : readFileSync(path, "latin1"));
  return Object.fromEntries(own.map((entry) => [entry.name, contentOf(entry, join(folder, entry.name))]));
}
