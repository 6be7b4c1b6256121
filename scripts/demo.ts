// Shows the real executable fixing a small project, with a scripted model in place of a real one.
import { readFileSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Step, startFakeModel } from "../test/support/fake-model/index.ts";
import { removeScratch, scratch } from "../test/support/scratch.ts";
import { binary, compileIfStale } from "./binary.ts";

const TASK = "The median test fails. Fix it.";

const PROJECT = {
  "stats.js": `export function median(numbers) {
  const sorted = [...numbers].sort();
  const middle = Math.floor(sorted.length / 2);
  return sorted.length % 2 ? sorted[middle] : (sorted[middle - 1] + sorted[middle]) / 2;
}
`,
  "stats.test.js": `import { expect, test } from "bun:test";
import { median } from "./stats.js";

test("median", () => {
  expect(median([3, 1, 2])).toBe(2);
  expect(median([9, 100, 20])).toBe(20);
});
`,
};

const use = (name: string, args: object): Step => ({ calls: [{ name, args }] });

const SCRIPT: Step[] = [
  use("bash", { command: "bun test" }),
  use("search", { pattern: "function median" }),
  use("view", { file_path: "stats.js" }),
  use("edit", { file_path: "stats.js", old_string: ".sort();", new_string: ".sort((a, b) => a - b);" }),
  use("bash", { command: "bun test" }),
  { text: "sort() compared the numbers as text, so 100 came before 20. It now compares them as numbers." },
];

compileIfStale();
const server = startFakeModel(SCRIPT);
const cwd = scratch(PROJECT);
const home = scratch({ ".config/bmo/bmo.toml": server.providerToml("messages") });
// The Bun that runs this script may have another name, or not be on the PATH.
const programs = scratch();
symlinkSync(process.execPath, join(programs, "bun"));
const env = { HOME: home, PATH: `${programs}${delimiter}${process.env.PATH}` };

console.log("The model's part is scripted, and served on loopback: no key is needed and nothing leaves this machine.");
console.log("All else is real: the executable, its tools, its shell and the project's tests.\n");
console.log(`$ bmo run -y "${TASK}"`);
const bmo = Bun.spawn([binary, "run", "-y", "--model", "fake/scripted", TASK], {
  cwd,
  env,
  stdio: ["ignore", "inherit", "inherit"],
});
const isFixed = (await bmo.exited) === 0 && Bun.spawnSync([process.execPath, "test"], { cwd }).success;

console.log(`\nstats.js is now:\n\n${readFileSync(join(cwd, "stats.js"), "utf8")}`);
console.log(isFixed ? "Run once more outside bmo, the project's tests pass." : "The demo failed.");
server.stop();
removeScratch();
process.exitCode = isFixed ? 0 : 1;
