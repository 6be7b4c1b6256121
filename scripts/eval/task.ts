import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { UsageProblem } from "../../src/core/errors.ts";

/** A fenced block of a task's page. With a path it writes or edits that file. */
export interface Step {
  language: string;
  path?: string;
  text: string;
}

export interface Task {
  name: string;
  prompt: string;
  /** Makes the first commit. */
  project: Step[];
  /** What happens after that commit: branches, history, unfinished work. */
  setup: Step[];
  fix: Step[];
  /** Tempting solutions that the check must reject, by what is wrong with them. */
  wrong: Map<string, Step[]>;
  /** The hidden check's file. */
  check: string;
}

export const CHECKS: string = join(import.meta.dir, "checks");
const TASKS = join(import.meta.dir, "tasks");

/** A heading, or a whole fenced block, so that a heading inside a block is not taken for one. */
const PART = /^## (?<heading>.+)|^(?<fence>`{3,})(?<language>\w*) *(?<path>.*)\n(?<text>[\s\S]*?)^\k<fence> *$/gm;

export function loadTasks(): Task[] {
  const pages = readdirSync(TASKS).filter((file) => file.endsWith(".md"));
  return pages.sort().map((file) => {
    const name = basename(file, ".md");
    const check = readdirSync(CHECKS).find((each) => each === `${name}.mjs` || each === `${name}.py`);
    if (!check) throw new UsageProblem(`The task ${name} has no check. Write eval/checks/${name}.mjs or ${name}.py.`);
    return { ...parseTask(name, readFileSync(join(TASKS, file), "utf8")), check: join(CHECKS, check) };
  });
}

export function parseTask(name: string, written: string): Omit<Task, "check"> {
  const page = written.replace(/^\uFEFF/, "").replaceAll("\r\n", "\n");
  const sections = new Map<string, Step[]>();
  let steps: Step[] = [];
  let introduction: string | undefined;
  for (const { groups = {}, index } of page.matchAll(PART)) {
    const { heading, language = "", path = "", text = "" } = groups;
    if (heading) {
      introduction ??= page.slice(0, index);
      steps = [];
      sections.set(heading.trim().toLowerCase(), steps);
    } else steps.push({ language, path: path.trim() || undefined, text });
  }

  const { project, setup = [], fix, ...others } = Object.fromEntries(sections);
  // The title gives the trap away, so the agent does not get it.
  const prompt = introduction?.trim().replace(/^# .*/, "").trim();
  if (!prompt || !project || !fix || !Object.keys(others).every((heading) => heading.startsWith("wrong: "))) {
    throw new UsageProblem(
      `The task ${name} needs a prompt, "## Project" and "## Fix", and may add only "## Setup" and "## Wrong: why".`,
    );
  }
  return { name, prompt, project, setup, fix, wrong: new Map(Object.entries(others)) };
}
