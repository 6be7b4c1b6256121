// This is the command line's entry point. It declares the commands, and routes to a task, an operation, a server or the
// REPL.
import { type CAC, cac } from "cac";
import { version } from "../../../package.json";
import type { OpenProject, Operation } from "../../api/index.ts";
import { EXIT, getErrorCode, getErrorMessage, Problem, UsageProblem } from "../../core/errors.ts";
import type { ReplLaunch, ServerLaunch } from "../terminal/launch.ts";
import { drain, printError, printLine, stdoutLost } from "../terminal/output.ts";
import { checkFlags, findCommandGroup, parseCommandLine, refuseStrayCommand } from "./arguments.ts";
import {
  getTextFlag,
  REPORT_FORMATS,
  spellFlag,
  TASK_FORMATS,
  toProjectOptions,
  toRunSettings,
  withAgentFlags,
  withFormatFlag,
  withProjectFlags,
  withRunFlags,
} from "./flags.ts";
import { declareOperations, explainScript, runOperation, toTaskSource } from "./operations.ts";
import { holdPresenceLock } from "./presence.ts";
import { runHeadless } from "./run.ts";
import { isPiped } from "./stdin.ts";

interface Launchers {
  openProject: OpenProject;
  startRepl(launch: ReplLaunch): Promise<number>;
  startServer(command: ServerCommand, launch: ServerLaunch): Promise<number>;
}

const SERVERS = {
  serve: "Serve sessions and statuses over HTTP",
  "serve-mcp": "Serve tools and statuses over MCP, on stdio",
  acp: "Be an editor's agent, over ACP on stdio",
};
type ServerCommand = keyof typeof SERVERS;

/** Runs the command that the arguments name, and returns the exit code. */
export async function runCli(argv: string[], launchers: Launchers): Promise<number> {
  try {
    return await route(argv, launchers);
  } catch (error) {
    if (error instanceof Problem) printError(error.message);
    else
      printError(`${getErrorMessage(error)}. This was not foreseen: please report it, with the command that you ran.`);
    return error instanceof Problem ? error.exitCode : EXIT.failed;
  }
}

/** Exits once the output is written. An open stdin or an idle connection would otherwise keep the process alive. */
export async function exitAfterOutput(exitCode: number): Promise<never> {
  await drain("stdout");
  // A reader that has had enough, such as `head`, is no failure.
  const hasFailed = stdoutLost.aborted && getErrorCode(stdoutLost.reason) !== "EPIPE";
  if (hasFailed) printError(`The output could not be written: ${getErrorMessage(stdoutLost.reason)}.`);
  await drain("stderr");
  process.exit(hasFailed ? EXIT.failed : exitCode);
}

async function route(argv: string[], { openProject, startRepl, startServer }: Launchers): Promise<number> {
  // These commands need none of the features' operations, and their start-up time counts most.
  const skipsOperations = argv[0] === "run" || isServer(argv[0]);
  const { operations = [], helpPlaces = {} } = skipsOperations
    ? {}
    : openProject({ folder: ".", env: process.env, withoutConfig: true });
  const cli = declareCommands(operations);
  const given = parseCommandLine(cli, expandHelpWords(argv));
  const { command, flags, words } = given;
  const names = cli.commands.map(({ name }) => name).filter(Boolean);

  if (flags.version) return print(`bmo ${version}`);
  if (flags.help || !command)
    return print((await import("./help.ts")).formatCliHelp(cli, command, findCommandGroup(names, words), helpPlaces));
  if (command.name === "run") return runHeadless(openProject, given, { checkFlags: () => checkFlags(cli, command) });
  const isPlainlyPrompt = argv.includes("--") && words.length === argv.length - argv.indexOf("--") - 1;
  if (command.isDefaultCommand && !isPlainlyPrompt) {
    const settings = toRunSettings(flags);
    refuseStrayCommand(names, words, Boolean(settings.continue || settings.session));
  }
  checkFlags(cli, command);
  if (command.name === "shell") return explainScript(openProject, given);
  if (command.name === "completion") return print((await import("./completion.ts")).buildCompletionScript(cli, words));

  const launch = { options: toProjectOptions(flags), settings: toRunSettings(flags), spell: spellFlag };
  if (isServer(command.name)) {
    if (words.length > 0) throw new UsageProblem(`bmo ${command.name} takes no arguments. See its --help.`);
    const listening = { address: getTextFlag(flags, "addr"), token: getTextFlag(flags, "auth_token") };
    // A server that only answers statuses makes no data folder.
    holdPresenceLock("cache");
    return startServer(command.name, { ...launch, ...listening });
  }
  const operation = operations.find((each) => each.names.cli === command.rawName);
  if (operation?.prompts) return runHeadless(openProject, given, { source: toTaskSource(operation, given) });
  const isAtTerminal = process.stdin.isTTY && process.stdout.isTTY;
  if (!operation && !isAtTerminal) {
    if (/^\/[\w:-]*$/.test(words.join(" "))) {
      throw new UsageProblem("A slash command needs a terminal. bmo --help lists the commands for scripts.");
    }
    // Piped input is added to the prompt, or is the prompt if there is none.
    return runHeadless(openProject, words.length === 0 && isPiped() ? { ...given, words: ["-"] } : given);
  }
  if (!operation) {
    holdPresenceLock("data", "cache");
    return startRepl({ ...launch, firstPrompt: words.join(" ") });
  }
  if (!operation.needsNoConfig) holdPresenceLock();
  const { exitCode, session } = await runOperation(openProject, operation, given);
  const isInteractive = isAtTerminal && flags.format === undefined;
  if (!operation.opensRepl || !isInteractive) return exitCode;
  return startRepl({ ...launch, settings: { session }, firstPrompt: "" });
}

function isServer(command = ""): command is ServerCommand {
  return Object.hasOwn(SERVERS, command);
}

function print(text: string): number {
  printLine("stdout", text);
  return EXIT.completed;
}

/** Turns `bmo help run` and `bmo version` into the flags that they stand for. */
function expandHelpWords([first = "", ...rest]: string[]): string[] {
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
