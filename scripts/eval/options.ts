import { parseArgs } from "node:util";
import { getErrorMessage, UsageProblem } from "../../src/core/errors.ts";
import type { Task } from "./task.ts";

export interface Options {
  tasks: Task[];
  model: string | null;
  effort: string | null;
  sandbox: string;
  repeats: number;
  max_turns: number;
  max_cost: number | null;
  timeout: number;
  format: string;
  keep: boolean;
}

export const USAGE = `Usage: bun run eval [TASK...] [options]

Gives small repository tasks to the compiled bmo, and checks its work. A TASK is a name, or part of one.

  --model PROVIDER/MODEL   by default the one in your config
  --effort LEVEL           as for bmo run
  --sandbox BACKEND        os (default), docker, or local for none
  --repeats N              attempts at each task (1)
  --max-turns N            model requests in one attempt (40)
  --max-cost USD           of one attempt (1), or none
  --timeout SECONDS        of one attempt (600)
  --format text|json
  --keep                   keep each attempt's project and session`;

const FLAGS = {
  model: { type: "string" },
  effort: { type: "string" },
  sandbox: { type: "string", default: "os" },
  repeats: { type: "string", default: "1" },
  "max-turns": { type: "string", default: "40" },
  "max-cost": { type: "string", default: "1" },
  timeout: { type: "string", default: "600" },
  format: { type: "string", default: "text" },
  keep: { type: "boolean", default: false },
} as const;

export function parseOptions(args: string[], tasks: Task[]): Options {
  const { values, positionals } = parseFlags(args);

  function oneOf(name: "sandbox" | "format", choices: string[]): string {
    const choice = values[name].toLowerCase();
    if (!choices.includes(choice)) throw new UsageProblem(`--${name} must be one of ${choices.join(", ")}.`);
    return choice;
  }

  function count(name: "repeats" | "max-turns" | "timeout", most: number): number {
    const value = Number(values[name]);
    if (Number.isInteger(value) && value >= 1 && value <= most) return value;
    throw new UsageProblem(`--${name} must be a whole number from 1 to ${most}.`);
  }

  const max_cost = values["max-cost"].toLowerCase() === "none" ? null : Number(values["max-cost"]);
  if (max_cost !== null && !(max_cost > 0)) throw new UsageProblem("--max-cost must be dollars above 0, or none.");
  return {
    tasks: select(tasks, positionals),
    model: values.model ?? null,
    effort: values.effort ?? null,
    sandbox: oneOf("sandbox", ["os", "docker", "local"]),
    repeats: count("repeats", 1000),
    max_turns: count("max-turns", 10_000),
    max_cost,
    timeout: count("timeout", 86_400),
    format: oneOf("format", ["text", "json"]),
    keep: values.keep,
  };
}

function parseFlags(args: string[]) {
  try {
    return parseArgs({ args, options: FLAGS, allowPositionals: true });
  } catch (error) {
    throw new UsageProblem(`${getErrorMessage(error)}\n\n${USAGE}`);
  }
}

function select(tasks: Task[], words: string[]): Task[] {
  const names = (task: Task, word: string): boolean => task.name.includes(word.toLowerCase());
  const unknown = words.find((word) => !tasks.some((task) => names(task, word)));
  if (unknown)
    throw new UsageProblem(
      `No task is named like "${unknown}". There are: ${tasks.map(({ name }) => name).join(", ")}.`,
    );
  return tasks.filter((task) => words.length === 0 || words.some((word) => names(task, word)));
}
