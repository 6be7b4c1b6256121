// This file runs a slash command inside the test's own process, without a terminal.

import { openProject } from "../../src/app.ts";

/** Types a slash command with its one argument, as a REPL would, in a newly opened project. */
export async function slash(user, name, argument, { confirm, ...options } = {}) {
  const project = openProject({ folder: user.cwd, env: user.env, ...options });
  try {
    const operation = project.operations.find(({ names }) => names.slash?.split(" ")[0] === name);
    const key = /[<[](\w+)/.exec(operation.names.slash)?.[1];
    const output = await project.invoke(operation, key ? { [key]: argument } : {}, { confirm });
    const choices = await project.choices(operation);
    return { text: operation.render(output), task: operation.prompts?.(output), choices };
  } finally {
    await project.close();
  }
}
