import { type CAC, cac } from "cac";
import { version } from "../../../package.json";
import type { OpenProject, Operation } from "../../api/index.ts";
import { EXIT, getErrorMessage, Problem, UsageProblem } from "../../core/errors.ts";
import type { ReplLaunch, ServerLaunch } from "../terminal/launch.ts";
import { printLine } from "../terminal/output.ts";
import { complain } from "../terminal/text.ts";
import { checkFlags, parseArguments } from "./arguments.ts";
import {
  projectOptions,
  REPORT_FORMATS,
  runSettings,
  spellFlag,
  TASK_FORMATS,
  textFlag,
  withAgentFlags,
  withFormatFlag,
  withProjectFlags,
  withRunFlags,
} from "./flags.ts";
import { declareOperations, explainScript, runOperation, taskOfOperation } from "./operations.ts";
import { showPresence } from "./presence.ts";
import { runTask } from "./run.ts";
import { isPiped } from "./stdin.ts";
import { groupOf, refuseStrayCommand } from "./stray.ts";

export interface CliParts {
  openProject: OpenProject;
  startRepl(launch: ReplLaunch): Promise<number>;
  startServer(command: ServerCommand, launch: ServerLaunch): Promise<number>;
}

const SERVERS = {
  serve: "Serve sessions and statuses over HTTP",
  "serve-mcp": "Serve tools and statuses over MCP, on stdio",
  acp: "Be an editor's agent, over ACP on stdio",
};
export type ServerCommand = keyof typeof SERVERS;

function isServer(command = ""): command is ServerCommand {
  return Object.hasOwn(SERVERS, command);
}

/** Returns the exit code. */
export async function runCli(argv: string[], parts: CliParts): Promise<number> {
  try {
    return await route(argv, parts);
  } catch (error) {
    if (error instanceof Problem) complain(error.message);
    else complain(`${getErrorMessage(error)}. This was not foreseen: please report it, with the command that you ran.`);
    return error instanceof Problem ? error.exitCode : EXIT.failed;
  }
}

async function route(argv: string[], { openProject, startRepl, startServer }: CliParts): Promise<number> {
  // These have no need of the registry's commands, and are where start-up time counts.
  const isUrgent = argv[0] === "run" || isServer(argv[0]);
  const { operations = [], helpPlaces = {} } = isUrgent
    ? {}
    : openProject({ folder: ".", env: process.env, withoutConfig: true });
  const cli = declareCommands(operations);
  const given = parseArguments(cli, withWordsAsFlags(argv));
  const { command, flags, words } = given;
  const names = cli.commands.map(({ name }) => name).filter(Boolean);

  if (flags.version) return print(`bmo ${version}`);
  if (flags.help || !command)
    return print((await import("./help.ts")).helpFor(cli, command, groupOf(names, words), helpPlaces));
  if (command.name === "run") return runTask(openProject, given, () => checkFlags(cli, command));
  const isPlainlyPrompt = argv.includes("--") && words.length === argv.length - argv.indexOf("--") - 1;
  if (command.isDefaultCommand && !isPlainlyPrompt) {
    const settings = runSettings(flags);
    refuseStrayCommand(names, words, Boolean(settings.continue || settings.session));
  }
  checkFlags(cli, command);
  if (command.name === "shell") return explainScript(openProject, given);
  if (command.name === "completion") return print((await import("./completion/index.ts")).completionScript(cli, words));

  const launch = { options: projectOptions(flags), settings: runSettings(flags), spell: spellFlag };
  if (isServer(command.name)) {
    if (words.length > 0) throw new UsageProblem(`bmo ${command.name} takes no arguments. See its --help.`);
    const listening = { address: textFlag(flags, "addr"), token: textFlag(flags, "auth_token") };
    // A server that only answers statuses makes no data folder.
    showPresence("cache");
    return startServer(command.name, { ...launch, ...listening });
  }
  const operation = operations.find((each) => each.names.cli === command.rawName);
  if (operation?.prompts) return runTask(openProject, given, () => {}, taskOfOperation(operation, given));
  const isAtTerminal = process.stdin.isTTY && process.stdout.isTTY;
  if (!operation && !isAtTerminal) {
    if (/^\/[\w:-]*$/.test(words.join(" "))) {
      throw new UsageProblem("A slash command needs a terminal. bmo --help lists the commands for scripts.");
    }
    // What is piped in is the prompt's material, or else the prompt.
    return runTask(openProject, words.length === 0 && isPiped() ? { ...given, words: ["-"] } : given, () => {});
  }
  if (!operation) {
    showPresence("data", "cache");
    return startRepl({ ...launch, firstPrompt: words.join(" ") });
  }
  if (!operation.needsNoConfig) showPresence();
  const { exitCode, session } = await runOperation(openProject, operation, given);
  const isInteractive = isAtTerminal && flags.format === undefined;
  if (!operation.opensRepl || !isInteractive) return exitCode;
  return startRepl({ ...launch, settings: { session }, firstPrompt: "" });
}

function print(text: string): number {
  printLine("stdout", text);
  return EXIT.completed;
}

/** `bmo help run` and `bmo version`, as other programs take them. */
function withWordsAsFlags([first = "", ...rest]: string[]): string[] {
  if (first === "help" || first === "version") return [...rest, `--${first}`];
  return first === "" && rest.length === 0 ? [] : [first, ...rest];
}

function declareCommands(operations: Operation[]): CAC {
  const cli = cac("bmo");
  cli.option("-h, --help", "Show this help").option("-v, --version", "Show the version");

  withAgentFlags(cli.command("[prompt]", "Work with the agent in a REPL"));
  const run = withAgentFlags(cli.command("run <task>", "Do one task unattended; - reads the task from stdin"));
  withFormatFlag(run, TASK_FORMATS).option("--no-stdin", "Do not add piped input to the task");
  const shell = withProjectFlags(
    cli.command("shell [file]", "Run a script in the embedded shell: a file, or -c SCRIPT"),
  );
  withFormatFlag(shell, REPORT_FORMATS)
    .option("-c <script>", "The script")
    .option("--explain", "Print what policy would decide, and run nothing")
    .option("-y, --auto-approve", "Explain as under -y");
  withRunFlags(cli.command("serve", SERVERS.serve))
    .option("--addr <host:port>", "Where to listen; by default on loopback")
    .option("--auth-token <token>", "The bearer token; by default a new one");
  for (const name of ["serve-mcp", "acp"] as const) withRunFlags(cli.command(name, SERVERS[name]));
  cli.command("completion <bash|zsh|fish>", "Print a script that completes bmo's commands and flags in that shell");
  declareOperations(cli, operations);
  return cli;
}
