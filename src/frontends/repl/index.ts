import { createInterface } from "node:readline";
import type { OpenProject, Project } from "../../agent/project.ts";
import { EXIT, Problem } from "../../core/errors.ts";
import type { ReplLaunch } from "../terminal/launch.ts";
import { printLine } from "../terminal/output.ts";
import { colorsFor, complain, printable, warn } from "../terminal/text.ts";
import { Keyboard } from "./keyboard.ts";
import { openAtTerminal } from "./opening/index.ts";
import { helpText, parseSlash, runSlash } from "./slash.ts";
import { takeTurn } from "./turn.ts";

/** Returns the exit code. */
export async function runRepl(openProject: OpenProject, launch: ReplLaunch): Promise<number> {
  const isTerminal = Boolean(process.stdin.isTTY && process.stdout.isTTY);
  const project = isTerminal ? await openAtTerminal(openProject, launch) : openProject(launch.options);
  try {
    for (const warning of project.warnings) warn(warning);
    return await converse(project, launch, isTerminal);
  } finally {
    await project.close();
  }
}

async function converse(
  project: Project,
  { settings, firstPrompt, spell }: ReplLaunch,
  isTerminal: boolean,
): Promise<number> {
  const say = (text: string): void => printLine("stdout", printable(text));
  let { attach, ...standing } = settings;
  let opened = await project.invoke(project.control.open, standing, { spell });
  let exitCode: number = EXIT.completed;

  const quit = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(name, () => quit.abort());
  const keyboard = isTerminal ? new Keyboard() : undefined;
  if (keyboard) say(`bmo · ${opened.model} · ${project.cwd} · /help`);

  for await (const line of linesFrom(firstPrompt, keyboard, quit.signal)) {
    const seat = { project, session: opened.session_id, keyboard, quitting: quit.signal };
    const slash = parseSlash(line);
    try {
      if (slash?.name === "quit" || slash?.name === "exit") break;
      if (slash?.name === "new") {
        opened = await project.invoke(project.control.open, { ...standing, continue: false, session: undefined });
        say("This is a new session.");
      } else if (slash?.name === "help") {
        say(helpText(project));
      } else if (slash) {
        const { text, movesTo } = await runSlash(seat, slash);
        say(text);
        if (movesTo) opened = await project.invoke(project.control.open, { ...standing, session: movesTo });
      } else {
        const input = { ...standing, attach, text: line };
        attach = [];
        const { status } = await takeTurn(seat, input);
        exitCode ||= EXIT[status];
      }
      if (opened.session_id !== seat.session)
        await project.invoke(project.control.leave, {}, { session: seat.session });
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      complain(error.message);
      exitCode ||= error.exitCode;
    }
  }
  if (quit.signal.aborted) return EXIT.interrupted;
  // A person has seen each failure. A script that piped the prompts in learns of the first by the exit code.
  return keyboard ? EXIT.completed : exitCode;
}

async function* linesFrom(first: string, keyboard: Keyboard | undefined, quit: AbortSignal): AsyncGenerator<string> {
  if (first.trim()) yield first;
  if (quit.aborted) return;
  const lines = keyboard ? typedLines(keyboard, quit) : createInterface({ input: process.stdin, signal: quit });
  for await (const line of lines) {
    if (line.trim()) yield line;
    if (quit.aborted) return;
  }
}

async function* typedLines(keyboard: Keyboard, quit: AbortSignal): AsyncGenerator<string> {
  const colors = colorsFor("stdout");
  let wasInterrupted = false;
  for (;;) {
    const { draft } = keyboard;
    keyboard.draft = "";
    process.stdout.write("\n");
    const read = await keyboard.readLine(colors.bold("> "), draft, quit);
    if (read === "end" || quit.aborted || (read === "interrupt" && wasInterrupted)) return;
    wasInterrupted = read === "interrupt";
    if (read === "interrupt") process.stdout.write(colors.dim("Quit? Press Ctrl+C again.\n"));
    else yield read.line;
  }
}
