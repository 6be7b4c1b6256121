import { isSentence, listSlashCommands, type ResolvedSlash, resolveSlash, type Task } from "../../api/index.ts";
import { UsageProblem } from "../../core/errors.ts";
import { displayPath } from "../../core/paths.ts";
import { colorDiff } from "../terminal/progress.ts";
import { printable } from "../terminal/text.ts";
import { asActivity, type Repl } from "./activity.ts";
import { readLine } from "./dialogs.ts";
import { printRecap } from "./echo.ts";
import { helpText, OWN_COMMANDS } from "./help.ts";
import { asLiteral, commandIn, promptIn } from "./input/literal.ts";
import { tailOf } from "./transcript.ts";
import { takeTurn } from "./turn.ts";

/** Carries out a prompt or a command. `attached` goes with a prompt, and is then emptied. */
export async function carryOut(repl: Repl, line: string, attached: string[]): Promise<"quit" | undefined> {
  const { seat, paper } = repl;
  const slash = commandIn(line);
  if (!slash || (await isSentence(seat, slash))) {
    return runTask(repl, { text: promptIn(line) }, line, attached.splice(0));
  }
  switch (slash.name) {
    case "quit":
    case "exit":
      return "quit";
    case "new":
    case "clear":
      await seat.move({});
      paper.print("This is a new session.");
      return undefined;
    case "help":
      paper.print(helpText(await listSlashCommands(seat, OWN_COMMANDS), paper));
      return undefined;
    default: {
      const resolved = await withArgument(repl, resolveSlash(seat, slash));
      return resolved ? runCommand(repl, resolved, line) : undefined;
    }
  }
}

/** Lets the user pick an argument that they left out. Undefined if they think better of it. */
async function withArgument({ seat, desk }: Repl, resolved: ResolvedSlash): Promise<ResolvedSlash | undefined> {
  const { operation, input, missing } = resolved;
  const canPick = missing && !desk.isTypedAhead;
  const choices = canPick ? await seat.project.choices(operation, { session: seat.session }) : [];
  if (!canPick || choices.length === 0) {
    if (missing && operation.names.slash?.endsWith(">"))
      throw new UsageProblem(`The usage is: /${operation.names.slash}`);
    return resolved;
  }
  const { pick } = await import("./opening/ask.ts");
  const value = await desk.lend(() => pick(operation.summary, choices));
  return value === undefined ? undefined : { ...resolved, input: { ...input, [missing]: value } };
}

async function runCommand(repl: Repl, resolved: ResolvedSlash, line: string): Promise<undefined> {
  const { seat, paper } = repl;
  const { operation } = resolved;
  const output = await invokeShown(repl, resolved);
  if (resolved.asJson) {
    paper.print(printable(JSON.stringify(output)));
    return undefined;
  }
  const changes = operation.sets?.(output);
  if (changes) await seat.set(changes);
  const text = operation.render(output);
  if (text) paper.print(/^@@ /m.test(text) ? colorDiff(text, paper.colors) : printable(text));

  const session = operation.movesTo?.(output);
  if (session && session !== seat.session) {
    await seat.move({ session });
    if (operation.opensRepl) await printRecap(repl);
  }
  const seed = operation.seeds?.(output);
  if (seed) {
    await seat.handOver(seed);
    paper.print("This is a new session, which knows the above.");
  }
  const task = operation.prompts?.(output);
  return task ? runTask(repl, task, line) : undefined;
}

async function invokeShown(repl: Repl, { operation, input }: ResolvedSlash): Promise<unknown> {
  const { seat, paper, desk } = repl;
  const { project, session } = seat;
  let tail: string[] = [];
  const stopFollowing = project.session(session).follow("now", (event) => {
    if (event.type === "delta.output") tail = tailOf(event.data.text, paper.colors);
    desk.screen.refresh();
  });
  try {
    return await asActivity(repl, { rows: () => tail }, (signal) => {
      async function confirm(details: string, question: string): Promise<boolean> {
        paper.print(`${printable(details)}\n${printable(question)}`);
        const answer = (await readLine(desk, "[y/N] ", signal)) ?? "";
        const isYes = /^y(es)?$/i.test(answer);
        if (!isYes && !/^(no?)?$/i.test(answer)) desk.giveBack([asLiteral(answer)]);
        paper.print(isYes ? "Yes." : "No.");
        return isYes;
      }
      return project.invoke(operation, input, {
        session,
        signal,
        spell: (key) => `The ${key}`,
        confirm,
      });
    });
  } finally {
    stopFollowing();
  }
}

/** Only the mentions in the user's own `line` attach files, and not those in a template. */
async function runTask(repl: Repl, task: Task, line: string, attached: string[] = []): Promise<undefined> {
  const { seat, paper, desk } = repl;
  const { cwd } = seat.project;
  const mentioned = desk.attachments.of(line).map((file) => displayPath(cwd, file));
  if (mentioned.length > 0) paper.print(paper.colors.dim(`  with ${printable(mentioned.join(", "))}`));
  try {
    await seat.run(task, [...attached, ...mentioned], (input, session) => takeTurn(repl, input, session));
    return undefined;
  } catch (error) {
    if (error instanceof UsageProblem) desk.giveBack([line]);
    throw error;
  }
}
