import { homedir } from "node:os";
import { join, relative } from "node:path";
import { version } from "../../../package.json";
import { listArgumentChoices, listSlashCommands, type OpenProject, type Project } from "../../api/index.ts";
import { EXIT, getErrorMessage } from "../../core/errors.ts";
import { isWithin } from "../../core/paths.ts";
import type { ReplLaunch } from "../terminal/launch.ts";
import { printable, warn } from "../terminal/text.ts";
import type { Repl } from "./activity.ts";
import { Desk } from "./desk.ts";
import { echo, printRecap } from "./echo.ts";
import { OWN_COMMANDS } from "./help.ts";
import { completer } from "./input/completion.ts";
import { History } from "./input/history.ts";
import { asLiteral } from "./input/literal.ts";
import { carryOut } from "./lines.ts";
import { openAtTerminal } from "./opening/index.ts";
import { terminalPaper } from "./paper.ts";
import { ReplSeat } from "./seat.ts";

/** It needs a terminal on stdin and stdout. Returns the exit code. */
export async function runRepl(openProject: OpenProject, launch: ReplLaunch): Promise<number> {
  const project = await openAtTerminal(openProject, launch);
  try {
    for (const warning of project.warnings) warn(warning);
    return await converse(project, launch);
  } finally {
    await project.close();
  }
}

async function converse(project: Project, launch: ReplLaunch): Promise<number> {
  const { attach = [], ...settings } = launch.settings;
  const seat = new ReplSeat(project);
  await seat.move(settings, launch.spell);
  const desk = deskFor(seat);
  const repl: Repl = { seat, desk, paper: terminalPaper(desk), quitting: quitSignal(desk) };
  try {
    await greet(repl);
    await carryOutAll(repl, launch.firstPrompt, [attach].flat().map(String));
    return repl.quitting.aborted ? EXIT.interrupted : EXIT.completed;
  } finally {
    desk.close();
  }
}

function deskFor(seat: ReplSeat): Desk {
  const { project } = seat;
  const desk: Desk = new Desk({
    cwd: project.cwd,
    history: new History(join(project.dataFolder, "history.jsonl")),
    session: () => seat.session,
    complete: completer({
      cwd: project.cwd,
      commands: () => listSlashCommands(seat, OWN_COMMANDS),
      argumentsOf: (command) => listArgumentChoices(seat, command),
    }),
    mask: project.mask,
    statusLine: (columns) => seat.statusLine(columns),
    switchMode: () =>
      seat.set({ mode: seat.mode === "code" ? "plan" : "code" }).then(
        () => desk.screen.refresh(),
        (error) => desk.screen.print(printable(getErrorMessage(error))),
      ),
  });
  return desk;
}

function quitSignal(desk: Desk): AbortSignal {
  const quit = new AbortController();
  for (const name of ["SIGTERM", "SIGHUP", "SIGQUIT"]) process.once(name, () => quit.abort());
  // Ctrl+C in a program that has borrowed the terminal is meant for that program.
  process.on("SIGINT", () => desk.isLent || quit.abort());
  for (const stream of [process.stdin, process.stdout]) stream.on("error", () => quit.abort());
  process.stdin.once("end", () => quit.abort());
  return quit.signal;
}

async function greet(repl: Repl): Promise<void> {
  const { paper, seat } = repl;
  const { bold, dim } = paper.colors;
  const { cwd } = seat.project;
  const folder = isWithin(homedir(), cwd) ? join("~", relative(homedir(), cwd)) : cwd;
  paper.print(`${bold("bmo")} ${dim(`${version} in`)} ${printable(folder)}`);
  paper.print(dim("/help lists the commands and keys."));
  await seat.readGauges();
  await printRecap(repl);
}

async function carryOutAll(repl: Repl, firstPrompt: string, attached: string[]): Promise<void> {
  const { paper, desk, seat, quitting } = repl;
  // An argument may be a document's text, as in `bmo "$(cat notes.md)"`, and whoever gave it has a shell already.
  let line: string | undefined = /^\/.*$/.test(firstPrompt) ? firstPrompt : asLiteral(firstPrompt);
  if (!line.trim() && !quitting.aborted) line = await desk.nextLine(quitting);
  while (line !== undefined && !quitting.aborted) {
    echo(paper, line);
    try {
      if ((await carryOut(repl, line, attached)) === "quit") return;
      await seat.readGauges();
    } catch (error) {
      paper.complain(getErrorMessage(error));
      desk.giveBack([]);
    }
    if (!quitting.aborted) line = await desk.nextLine(quitting);
  }
}
