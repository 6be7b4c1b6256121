// Custom commands are saved prompts that the user runs as `/name`. Like the config, they are read on this machine, and
// the user's own come before a project's.
import { join } from "node:path";
import * as v from "valibot";
import {
  type AgentRuntime,
  type Call,
  defineFeature,
  type Feature,
  FRONT_END_COMMANDS,
  type LateCommand,
  listNamed,
  operation,
  type Services,
  type Task,
} from "../../../agent/index.ts";
import type { Place } from "../../../core/effect.ts";
import { UsageProblem } from "../../../core/errors.ts";
import { findMisspelt } from "../../../core/format.ts";
import { isConcealed } from "../../../policy/paths.ts";
import { dedupeByName, type ResourceDir, splitName } from "../../../workspace/resources.ts";
import {
  type CustomCommand,
  fillTemplate,
  listCommandFolders,
  readCommands,
  requireCommandTrust,
  revokeCommandTrust,
} from "./library.ts";

type Listed = Omit<LateCommand, "fill">;

interface Outcome {
  task?: Task;
  commands?: Listed[];
}

export const commandsFeature = defineFeature({ name: "commands", scope: "project", create });

function create({ ownFiles, rules, features, options }: AgentRuntime): Feature & { service: Services["commands"] } {
  const ownFolder = join(rules.dirs.config, "commands");

  async function findCommands(): Promise<CustomCommand[]> {
    const reading = { workspace: ownFiles, isConcealed: (place: Place): boolean => isConcealed(place, rules) };
    const dirs: ResourceDir[] = [
      { workspace: ownFiles, folder: ownFolder, source: "user", isConcealed: () => false },
      ...listCommandFolders(ownFiles).map((folder): ResourceDir => ({ ...reading, folder, source: "project" })),
    ];
    return dedupeByName((await Promise.all(dirs.map(readCommands))).flat());
  }

  const listLate = (): LateCommand[] => features.flatMap((feature) => feature.lateCommands?.known() ?? []);

  async function listCommands(): Promise<Listed[]> {
    const own = (await findCommands()).map(({ task: _, ...listed }) => listed);
    return [...own, ...listLate().map(({ fill: _, ...listed }) => listed)];
  }

  async function expectLate(name: string | undefined, { signal }: Call): Promise<void> {
    await Promise.all(features.map((feature) => feature.lateCommands?.expect(name, signal)));
  }

  async function startLate(name: string, typed: string, call: Call): Promise<Outcome> {
    await expectLate(name, call);
    const command = listLate().find((each) => each.name === name);
    if (!command) throw createUnknownProblem(name, await listCommands());
    return { task: { text: await command.fill(typed, call) } };
  }

  function createUnknownProblem(name: string, commands: Listed[]): UsageProblem {
    const operations = features.flatMap((feature) => feature.operations ?? []);
    const names = [...commands, ...listNamed("slash", operations)].map((each) => splitName(each.name).name);
    const meant = findMisspelt(name, [...names, ...FRONT_END_COMMANDS]);
    if (meant?.toLowerCase() === name.toLowerCase()) {
      return new UsageProblem(`/${name} is not a custom command. See /help for its usage.`);
    }
    const guess = meant ? ` Did you mean /${meant}?` : "";
    return new UsageProblem(`There is no /${name}.${guess} See /help.`);
  }

  async function start(line: string, call: Call): Promise<Outcome> {
    if (!line.trim()) {
      await expectLate(undefined, call);
      return { commands: await listCommands() };
    }
    const commands = await findCommands();
    const { name, rest } = splitName(line);
    const command = commands.find((each) => each.name === name);
    if (!command) return startLate(name, rest, call);
    if (!command.task) throw new UsageProblem(command.description);
    if (!options.trustProject) await requireCommandTrust(command, commands, rules.dirs, call);
    const text = fillTemplate(command.task.text, rest);
    if (!text.trim()) throw new UsageProblem(`/${name} is empty without arguments. Give some after its name.`);
    return { task: { ...command.task, text } };
  }

  function render({ commands }: Outcome): string {
    if (!commands) return "";
    if (commands.length === 0) return `No custom commands. Save a prompt as NAME.md in .bmo/commands or ${ownFolder}.`;
    const width = Math.max(...commands.map(({ name }) => name.length));
    const row = ({ name, source, description }: Listed): string =>
      `/${name.padEnd(width)}  ${source.padEnd("project".length)}  ${description}`;
    return commands.map(row).join("\n");
  }

  const run = operation({
    summary: "Run a custom command, or list them",
    input: v.object({ command: v.optional(v.string(), "") }),
    names: { slash: "run [command]" },
    run: ({ command }, call) => start(command, call),
    render,
    choices: async () => (await listCommands()).map(({ name, description }) => ({ value: name, hint: description })),
    prompts: ({ task }) => task,
  });
  return { operations: [run], service: { revokeTrust: () => revokeCommandTrust(ownFiles, rules.dirs) } };
}
