import { join } from "node:path";
import * as v from "valibot";
import { type Operation, operation, type Task } from "../../../agent/index.ts";

const BRIEF = `Study the repository first: its README, manifests, build and CI scripts, linter settings, a few typical source and test files, recent commits, and any rules for other agents (CLAUDE.md, .cursorrules, .cursor/rules, .github/copilot-instructions.md).

The file is read at the start of every session, so keep to what a capable newcomer would get wrong or be slow to find:
- the exact commands to build, check and test, and to run a single test;
- how the main parts fit together, where one file cannot show it;
- conventions that differ from the language's usual ones, and that no tool enforces;
- traps, such as generated files or steps that must come in order.

Aim for under 50 lines. Leave out general advice, lists of files and secrets. State only what you found in the repository, and if it holds too little, say so and write nothing. Change no other file.`;

/** `findExisting` gives the path of the instructions that the root has now. */
export function initOperation(root: string, findExisting: () => Promise<string | undefined>): Operation {
  async function task(focus: string | undefined): Promise<Task> {
    const parts = [goal(root, await findExisting()), BRIEF, focus && `The user adds: ${focus}`];
    return { text: parts.filter(Boolean).join("\n\n") };
  }
  return operation({
    summary: "Have the agent write AGENTS.md, or improve it",
    input: v.object({ focus: v.optional(v.string()) }),
    names: { slash: "init [focus]" },
    run: ({ focus }) => task(focus),
    render: () => "",
    prompts: (given) => given,
  });
}

function goal(root: string, existing: string | undefined): string {
  if (existing && /agents\.md$/i.test(existing)) {
    return `Improve ${existing}. Keep its authors' rules and wording, correct what is out of date, and add what is missing.`;
  }
  const write = `Write ${join(root, "AGENTS.md")}, the instructions for coding agents in this repository.`;
  return existing ? `${write} It will be read in place of ${existing}, so carry over all that holds there.` : write;
}
