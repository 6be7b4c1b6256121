// A small project with a bug, and a scripted model that fixes it.
import { symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Step, startFakeModel } from "../test/support/fake-model/index.ts";
import { scratch, writeTree } from "../test/support/scratch.ts";

export const TASK: string = "The median test fails. Fix it.";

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
  expect(median([9, 100, 10])).toBe(10);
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
  { text: "`sort()` compared the numbers **as text**, so 100 came before 9. It now compares them as numbers." },
];

export interface Sample {
  cwd: string;
  env: Record<string, string>;
  stop(): void;
}

export function openSample(): Sample {
  const server = startFakeModel(SCRIPT);
  const facts = "[providers.fake.models.scripted]\ncontext_window = 32000\ninput_price = 3\noutput_price = 15";
  const home = scratch({
    ".config/bmo/bmo.toml": `model = "fake/scripted"\n${server.providerToml("messages")}${facts}`,
  });
  const cwd = join(home, "stats");
  writeTree(cwd, PROJECT);
  // The Bun that runs this script may have another name, or not be on the PATH.
  const programs = scratch();
  symlinkSync(process.execPath, join(programs, "bun"));
  return { cwd, env: { HOME: home, PATH: `${programs}${delimiter}${process.env.PATH}` }, stop: () => server.stop() };
}
