// This is the REPL's entry point. It opens the project, greets the user, and executes lines until they leave.
import { homedir } from "node:os";
import { join, relative } from "node:path";
import { version } from "../../../package.json";
import { listArgumentChoices, listSlashCommands, type OpenProject, type Project } from "../../api/index.ts";
import { EXIT, getErrorMessage, UsageProblem } from "../../core/errors.ts";
import { isWithin } from "../../core/paths.ts";
import type { ReplLaunch } from "../terminal/launch.ts";
import { toPrintable, warn } from "../terminal/output.ts";
import { executeLine, OWN_COMMANDS } from "./commands.ts";
import { printRecap, type Repl, ReplClient } from "./context.ts";
import { createCompleter } from "./input/completion.ts";
import { escapeSlash } from "./input/editor.ts";
import { History } from "./input/history.ts";
import { TerminalUi } from "./ui.ts";

/** Runs the REPL, which needs a terminal on stdin and stdout, and returns the exit code. */
export async function runRepl(openProject: OpenProject, launch: ReplLaunch): Promise<number> {
  const project = await openAtTerminal(openProject, launch);
  try {
    for (const warning of project.warnings) warn(warning);
    return await runSession(project, launch);
  } finally {
    await project.close();
  }
}

async function runSession(project: Project, launch: ReplLaunch): Promise<number> {
  const { attach = [], ...settings } = launch.settings;
  const client = new ReplClient(project);
  await client.move(settings, launch.spell);
  const ui = createUi(client);
  const repl: Repl = { client, ui, quitting: createQuitSignal(ui) };
  try {
    await greet(repl);
    await readLoop(repl, launch.firstPrompt, [attach].flat().map(String));
    return repl.quitting.aborted ? EXIT.interrupted : EXIT.completed;
  } finally {
    ui.close();
  }
}

function createUi(client: ReplClient): TerminalUi {
  const { project } = client;
  const ui: TerminalUi = new TerminalUi({
    cwd: project.cwd,
    history: new History(join(project.dataFolder, "history.jsonl")),
    session: () => client.session,
    complete: createCompleter({
      cwd: project.cwd,
      commands: () => listSlashCommands(client, OWN_COMMANDS),
      listArguments: (command) => listArgumentChoices(client, command),
    }),
    mask: project.mask,
    statusLine: (columns) => client.formatStatusLine(columns),
    switchMode: () =>
      client.set({ mode: client.mode === "code" ? "plan" : "code" }).then(
        () => ui.screen.refresh(),
        (error) => ui.print(toPrintable(getErrorMessage(error))),
      ),
  });
  return ui;
}

function createQuitSignal(ui: TerminalUi): AbortSignal {
  const quit = new AbortController();
  for (const name of ["SIGTERM", "SIGHUP", "SIGQUIT"]) process.once(name, () => quit.abort());
  // Ctrl+C in a program that has borrowed the terminal is meant for that program.
  process.on("SIGINT", () => ui.isSuspended || quit.abort());
  for (const stream of [process.stdin, process.stdout]) stream.on("error", () => quit.abort());
  process.stdin.once("end", () => quit.abort());
  return quit.signal;
}

async function greet(repl: Repl): Promise<void> {
  const { ui, client } = repl;
  const { bold, dim } = ui.colors;
  const { cwd } = client.project;
  const folder = isWithin(homedir(), cwd) ? join("~", relative(homedir(), cwd)) : cwd;
  ui.print(`${bold("bmo")} ${dim(`${version} in`)} ${toPrintable(folder)}`);
  ui.print(dim("/help lists the commands and keys."));
  await client.refreshUsage();
  await printRecap(repl);
}

async function readLoop(repl: Repl, firstPrompt: string, attached: string[]): Promise<void> {
  const { ui, client, quitting } = repl;
  // An argument may be a document's text, as in `bmo "$(cat notes.md)"`, and whoever gave it has a shell already.
  let line: string | undefined = /^\/.*$/.test(firstPrompt) ? firstPrompt : escapeSlash(firstPrompt);
  if (!line.trim()) line = await ui.nextLine(quitting);
  while (line !== undefined && !quitting.aborted) {
    ui.echo(line);
    try {
      if ((await executeLine(repl, line, attached)) === "quit") return;
      await client.refreshUsage();
    } catch (error) {
      ui.printError(getErrorMessage(error));
      ui.restoreDraft([]);
    }
    line = await ui.nextLine(quitting);
  }
}

/** Opens the project, first asking whatever must be asked: whether to trust its config, and which model to use. */
async function openAtTerminal(openProject: OpenProject, launch: ReplLaunch): Promise<Project> {
  let project = openProject(launch.options);
  try {
    for (const step of [ensureTrust, ensureModel]) {
      if (!(await step(project, launch))) continue;
      await project.close();
      project = openProject(launch.options);
    }
    return project;
  } catch (error) {
    await project.close();
    throw error;
  }
}

/** Returns true if the user has just trusted the project, which must then be opened again. */
async function ensureTrust(project: Project): Promise<boolean> {
  if (project.untrusted.length === 0) return false;
  const { askTrust } = await import("./first-run.ts");
  if (!(await askTrust(project.untrusted))) return false;
  await project.invoke(project.operation("trustProject"), {});
  return true;
}

/** Returns true if the user has just set up a model. */
async function ensureModel(project: Project, { settings }: ReplLaunch): Promise<boolean> {
  if (settings.model !== undefined) return false;
  const { offers = [], has_model } = await project.invoke(project.operation("connectProvider"), {});
  if (has_model || (await canOpen(project, settings))) return false;
  const { guideFirstRun } = await import("./first-run.ts");
  await guideFirstRun(project, offers);
  return true;
}

/** A continued session or an agent may bring a model of its own. */
async function canOpen(project: Project, settings: ReplLaunch["settings"]): Promise<boolean> {
  try {
    await project.open(settings);
    return true;
  } catch (error) {
    if (error instanceof UsageProblem) return false;
    throw error;
  }
}
