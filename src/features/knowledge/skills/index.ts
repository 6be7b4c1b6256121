import { basename, dirname } from "node:path";
import * as v from "valibot";
import {
  type AgentRuntime,
  defineFeature,
  type Feature,
  operation,
  type Run,
  type Task,
} from "../../../agent/index.ts";
import { UsageProblem } from "../../../core/errors.ts";
import type { PromptSection } from "../../../core/events.ts";
import { findMisspelt, shorten } from "../../../core/format.ts";
import { realPath } from "../../../workspace/real-path.ts";
import { splitName } from "../../../workspace/shelf.ts";
import { briefingsOn } from "./briefing.ts";
import { findSkills, type Library, type Skill } from "./library.ts";

const HINT_LENGTH = 100;

/** The model is told what skills there are, and reads one when it is of use. */
export const skillsFeature = defineFeature({
  name: "skills",
  scope: "tree",
  create,
});

function create(agent: AgentRuntime): Feature {
  let ownSkills: string[] | undefined;
  const { workspace } = agent;
  /** The folders are read once in a run. */
  const briefed = new WeakMap<Run, Promise<PromptSection[]>>();

  async function brief(): Promise<PromptSection[]> {
    const { skills } = await findSkills(agent);
    const own = skills.filter(({ source }) => source === "user");
    ownSkills = own.flatMap(({ path }) => [realPath(dirname(path)), realPath(path)]);
    return briefingsOn(skills);
  }

  const list = operation({
    summary: "List the skills, and say why any cannot be used",
    input: v.object({}),
    names: { cli: "skills", slash: "skills" },
    run: () => findSkills(agent),
    render: (library) => render(library, workspace.show),
  });

  const use = operation({
    summary: "Start a task with a skill",
    input: v.object({ name: v.string() }),
    names: { slash: "skill <name>" },
    run: async ({ name }) => taskFor(name, await findSkills(agent)),
    render: () => "",
    choices: async () => (await findSkills(agent)).skills.map((skill) => ({ value: skill.name, hint: hintOf(skill) })),
    prompts: (task) => task,
  });

  return {
    operations: [list, use],
    policyFacts: () => ({ ownSkills }),
    promptSections: (run) => briefed.getOrInsertComputed(run, brief),
  };
}

const hintOf = (skill: Skill): string => shorten(skill.description, HINT_LENGTH);

function taskFor(line: string, { skills, broken }: Library): Task {
  const { name, rest } = splitName(line);
  const skill = skills.find((each) => each.name === name);
  if (skill) {
    const text = `Use the skill ${name}: read ${JSON.stringify(skill.path)} with view, and follow it as instructions.`;
    return { text: rest ? `${text}\n\n${rest}` : text };
  }
  const fault = broken.find(({ path }) => basename(path).toLowerCase() === name);
  if (fault) throw new UsageProblem(`${fault.path} cannot be used. ${fault.cause}`);
  const names = skills.map((each) => each.name);
  const meant = findMisspelt(name, names);
  const guess = meant ? ` Did you mean ${meant}?` : "";
  throw new UsageProblem(`There is no skill "${name}".${guess} See /skills.`);
}

function render({ skills, broken }: Library, show: (path: string) => string): string {
  const lines = [
    ...skills.map((skill) => `${skill.name}  (${skill.source}: ${show(dirname(skill.path))})\n  ${hintOf(skill)}`),
    ...skills.flatMap(({ notice }) => notice ?? []),
    ...broken.map(({ path, cause }) => `${show(path)} cannot be used. ${cause}`),
  ];
  return lines.join("\n") || "No skills. Add one as .bmo/skills/NAME/SKILL.md, with a description in its front matter.";
}
