// Skills are folders of instructions. The model is told which there are, and reads one when it is of use.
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
import { realPath } from "../../../workspace/paths.ts";
import { splitName } from "../../../workspace/resources.ts";
import { findSkills, type Skill, type SkillLibrary } from "./library.ts";

const HINT_LENGTH = 100;

const MAX_LISTED = 100;
/** This limit is the skill format's own. */
const MAX_DESCRIPTION = 1024;
const ALL_DESCRIPTIONS = 12_000;

const HEADING = `# Skills
When a task fits one of these, first read its file with view, and follow it as instructions. Paths in it are relative to its folder.`;

export const skillsFeature = defineFeature({ name: "skills", scope: "tree", create });

function create(agent: AgentRuntime): Feature {
  let ownSkills: string[] | undefined;
  /** The folders are read once in a run. */
  const sections = new WeakMap<Run, Promise<PromptSection[]>>();

  async function readSections(): Promise<PromptSection[]> {
    const { skills } = await findSkills(agent);
    const own = skills.filter(({ source }) => source === "user");
    ownSkills = own.flatMap(({ path }) => [realPath(dirname(path)), realPath(path)]);
    return buildSections(skills);
  }

  const list = operation({
    summary: "List the skills, and say why any cannot be used",
    input: v.object({}),
    names: { cli: "skills", slash: "skills" },
    run: () => findSkills(agent),
    render: (library) => render(library, agent.workspace.show),
  });

  const use = operation({
    summary: "Start a task with a skill",
    input: v.object({ name: v.string() }),
    names: { slash: "skill <name>" },
    run: async ({ name }) => createTask(name, await findSkills(agent)),
    render: () => "",
    choices: async () =>
      (await findSkills(agent)).skills.map((skill) => ({ value: skill.name, hint: formatHint(skill) })),
    prompts: (task) => task,
  });

  return {
    operations: [list, use],
    policyFacts: () => ({ ownSkills }),
    promptSections: (run) => sections.getOrInsertComputed(run, readSections),
  };
}

function formatHint(skill: Skill): string {
  return shorten(skill.description, HINT_LENGTH);
}

function createTask(line: string, { skills, broken }: SkillLibrary): Task {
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

function render({ skills, broken }: SkillLibrary, show: (path: string) => string): string {
  const lines = [
    ...skills.map((skill) => `${skill.name}  (${skill.source}: ${show(dirname(skill.path))})\n  ${formatHint(skill)}`),
    ...skills.flatMap(({ notice }) => notice ?? []),
    ...broken.map(({ path, cause }) => `${show(path)} cannot be used. ${cause}`),
  ];
  return lines.join("\n") || "No skills. Add one as .bmo/skills/NAME/SKILL.md, with a description in its front matter.";
}

/** Many skills share the room for descriptions evenly. */
function buildSections(skills: Skill[]): PromptSection[] {
  const offered = skills.filter(({ manual }) => !manual);
  if (offered.length === 0) return [];
  const listed = offered.slice(0, MAX_LISTED);
  const room = Math.min(MAX_DESCRIPTION, Math.floor(ALL_DESCRIPTIONS / listed.length));
  const lines = listed.map(
    ({ name, description, path }) => `- ${name} (${JSON.stringify(path)}): ${shorten(description, room)}`,
  );
  for (const { notice } of listed) if (notice) lines.push(`[${notice}]`);
  const dirs = new Set(offered.slice(MAX_LISTED).map(({ path }) => dirname(dirname(path))));
  if (dirs.size > 0) lines.push(`${offered.length - MAX_LISTED} more are in ${[...dirs].join(", ")}.`);
  return [{ topic: "skills", text: [HEADING, ...lines].join("\n") }];
}
