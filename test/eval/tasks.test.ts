import { describe, expect, test } from "bun:test";
import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { faultIn } from "../../scripts/eval/check.ts";
import { applySteps, buildProject, cleanEnvironment } from "../../scripts/eval/project.ts";
import { loadTasks, parseTask } from "../../scripts/eval/task.ts";
import { lacks } from "../support/programs.ts";
import { scratch } from "../support/scratch.ts";

const tasks = loadTasks();

const runHere = (command, cwd) => Bun.spawn(["sh", "-c", command], { cwd, env: cleanEnvironment() }).stdout.text();

/** Builds the task, and gives a function that checks a copy of it after some steps. */
async function checkerOf(task) {
  const before = scratch();
  await buildProject(task, before);
  return async (steps) => {
    const project = join(scratch(), "project");
    cpSync(before, project, { recursive: true });
    const fault = await faultIn({ project, before, answer: await applySteps(steps, project) }, task, runHere);
    // Now, since so many repositories would make the clean-up after the last test slow.
    rmSync(project, { recursive: true });
    return fault;
  };
}

describe.skipIf(lacks("git", "node", "python3", "perl", "gzip"))("a task's check", () => {
  test.each(tasks)(
    "of $name fails before the reference fix, passes after it, and rejects wrong fixes",
    async (task) => {
      const check = await checkerOf(task);
      const [before, after, ...wrong] = await Promise.all([[], task.fix, ...task.wrong.values()].map(check));
      expect(after).toBeUndefined();
      expect(before).toBeString();
      for (const fault of wrong) expect(fault).toBeString();
    },
  );

  test("is not passed by emptying the visible tests, or by code that exits with 0", async () => {
    const check = await checkerOf(tasks.find(({ name }) => name === "bug-from-symptom"));
    expect(await check([{ language: "js", path: "test/quote.test.js", text: "" }])).toContain("the next customer");
    expect(await check([{ language: "js", path: "src/quote.js", text: "process.exit(0)" }])).toBe(
      "the check ended early",
    );
  });
});

test("a task's page means the same with a BOM and CRLF, and the agent is not given its title", () => {
  const page = readFileSync(join(import.meta.dir, "../../scripts/eval/tasks/project-rule.md"), "utf8");
  const task = parseTask("rule", page);
  expect(parseTask("rule", `\uFEFF${page.replaceAll("\n", "\r\n")}`)).toEqual(task);
  expect(task.prompt).toStartWith("`upload` should refuse");
  expect(() => parseTask("rule", page.replace("## Wrong:", "## Wong:"))).toThrow('"## Wrong: why"');
});

test("the manual lists every task", () => {
  const manual = readFileSync(join(import.meta.dir, "../../docs/eval.md"), "utf8");
  expect(tasks.map(({ name }) => name).filter((name) => !manual.includes(`| \`${name}\``))).toEqual([]);
});
