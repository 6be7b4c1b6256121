import { jsonSchemaOf } from "../../agent/input.ts";
import type { Project } from "../../agent/project.ts";
import { UsageProblem } from "../../core/errors.ts";

const OWN_COMMANDS = [
  ["help", "List these commands"],
  ["new", "Begin a new session"],
  ["quit", "Leave; so does Ctrl+D"],
];

/** A line such as `/jobs`. One that starts with a path, such as `/etc/hosts is wrong`, is a prompt. */
export function parseSlash(line: string): { name: string; rest: string } | undefined {
  const [, name, rest = ""] = /^\/([\w-]+)(?:\s+(.*))?$/s.exec(line.trim()) ?? [];
  return name === undefined ? undefined : { name: name.toLowerCase(), rest };
}

export function helpText(project: Project): string {
  const derived = project.operations.flatMap(({ names, summary }) => (names.slash ? [[names.slash, summary]] : []));
  const rows = [...OWN_COMMANDS, ...derived].map(
    ([name = "", summary = ""]) => `/${name.padEnd(9)}${summary.split(". ")[0]}`,
  );
  return [...rows, "Esc interrupts a turn."].join("\n");
}

/** Runs the operation with that slash name. What follows the name is its first required input. */
export async function runSlash(project: Project, session: string, name: string, rest: string): Promise<string> {
  const operation = project.operations.find((each) => each.names.slash === name);
  if (!operation) throw new UsageProblem(`There is no /${name}. See /help.`);
  const [key] = jsonSchemaOf(operation).required;
  const input = key && rest ? { [key]: rest } : {};
  return operation.render(await project.invoke(operation, input, { session }));
}
