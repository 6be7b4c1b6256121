import {
  describeShift,
  emptyResult,
  type OpenProject,
  type Project,
  parseSlash,
  type RefusedAction,
  type RunResult,
  runState,
} from "../../api/index.ts";
import type { VerdictCode } from "../../core/effect.ts";
import { EXIT, getErrorMessage, Problem, UsageProblem } from "../../core/errors.ts";
import type { Delta, Event, Follower } from "../../core/events.ts";
import { printLine, stdoutLost } from "../terminal/output.ts";
import { progressLine } from "../terminal/progress.ts";
import { interruption } from "../terminal/signals.ts";
import { complain, printable, warn } from "../terminal/text.ts";
import type { Arguments } from "./arguments.ts";
import { formatFlag, projectOptions, runSettings, spellFlag, TASK_FORMATS } from "./flags.ts";
import { joinLateInput } from "./late-input.ts";
import { showPresence } from "./presence.ts";
import { type LateInput, quoteStdin, readStdin } from "./stdin.ts";

type Format = (typeof TASK_FORMATS)[number];

/** Where the task comes from. */
export interface TaskSource {
  /** What it adds to the settings on the command line. */
  settings?: Record<string, unknown>;
  /** `expect` is for input that may still come. */
  read(project: Project, session: string, signal: AbortSignal, expect: (late: LateInput) => void): Promise<string>;
}

/** `bmo run`, and each command that ends in a task. Whatever goes wrong, a JSON format still gets its one result. */
export async function runTask(
  openProject: OpenProject,
  given: Arguments,
  checkFlags: () => void,
  source: TaskSource = { read: (_, __, signal, expect) => readTask(given, signal, expect) },
): Promise<number> {
  const format = formatFlag(given.flags, TASK_FORMATS);
  const signal = AbortSignal.any([interruption(), stdoutLost]);
  try {
    checkFlags();
    const { result, unapproved } = await perform(openProject, given, source, format, signal);
    report(result, format, adviseOnApproval(unapproved, projectOptions(given.flags).autoApprove));
    return EXIT[result.status];
  } catch (error) {
    if (signal.aborted) {
      report({ ...emptyResult(), status: "interrupted", error: "The run was interrupted." }, format);
      return EXIT.interrupted;
    }
    report({ ...emptyResult(), error: getErrorMessage(error) }, format);
    return error instanceof Problem ? error.exitCode : EXIT.failed;
  }
}

async function perform(
  open: OpenProject,
  given: Arguments,
  source: TaskSource,
  format: Format,
  signal: AbortSignal,
): Promise<{ result: RunResult; unapproved: RefusedAction[] }> {
  const project = open(projectOptions(given.flags));
  let endLateInput: (() => void) | undefined;
  try {
    showPresence("data", "cache");
    for (const warning of project.warnings) warn(warning);
    const settings = { ...runSettings(given.flags), ...source.settings };
    const { session_id: session } = await project.open(settings, { spell: spellFlag });
    const text = await source.read(project, session, signal, (late) => {
      endLateInput = joinLateInput(project, session, late);
    });
    const stopFollowing = project
      .session(session)
      .follow("now", format === "stream-json" ? printUpdate : progressPrinter());
    const how = { signal, spell: spellFlag };
    const result = await project.prompt(session, { ...settings, text }, how).finally(stopFollowing);
    return {
      result,
      unapproved: project
        .session(session)
        .fold(runState)
        .refusals.filter((each) => each.needsApproval),
    };
  } finally {
    endLateInput?.();
    await project.close();
  }
}

async function readTask(
  { words, flags }: Arguments,
  signal: AbortSignal,
  expect: (late: LateInput) => void,
): Promise<string> {
  const written = words.join(" ");
  if (parseSlash(written)) warn("the task goes to the model as it is written. Only the REPL carries out commands.");
  const isAllPiped = written === "-";
  const piped = flags.stdin === false && !isAllPiped ? "" : await readStdin(isAllPiped, signal, expect);
  const task = isAllPiped || !written.trim() ? piped : written + (piped.trim() && `\n\n${quoteStdin(piped)}`);
  if (!task.trim()) throw new UsageProblem('There is no task. Give one: bmo run "fix the failing test"');
  return task;
}

function progressPrinter(): Follower {
  let plan = "";
  return (event) => {
    // A plan that waits is the output. One that goes ahead is only progress.
    if (event.type === "plan.proposed") plan = event.data.plan;
    if (event.type === "plan.approved" && plan) printLine("stderr", printable(plan));
    const line = event.type === "run.shifted" ? printable(describeShift(event.data)) : progressLine(event, "stderr");
    if (line) printLine("stderr", line);
  };
}

/** A command's whole result follows in `call.finished`, so glimpses of it are only noise to a program. */
function printUpdate(update: Event | Delta): void {
  if (update.type !== "delta.output") printJson(update);
}

function printJson(value: unknown): void {
  printLine("stdout", JSON.stringify(value));
}

function report(result: RunResult, format: Format, advice: string = ""): void {
  if (format === "json") printJson(result);
  if (format === "stream-json") printJson({ type: "result", ...result });
  const hasAnswer = result.text.trim() !== "" && (result.status === "completed" || result.status === "stopped");
  if (format === "text" && hasAnswer) printLine("stdout", printable(result.text).trimEnd());

  const refusals = result.denied.map(({ action, rule }) => `\n  ${action} (${rule})`).join("");
  if (result.error) complain(result.error + refusals + advice);
}

/** Names the narrowest allowance that would have let the actions through. None unlocks a secret or outside file. */
function adviseOnApproval(unapproved: RefusedAction[], hadAutoApprove: boolean = false): string {
  if (unapproved.length === 0) return "";
  const toolsRefused = (why: VerdictCode): string[] =>
    unapproved.filter(({ code }) => code === why).map(({ tool }) => tool);
  const tools = [...new Set([...toolsRefused("workspace_write"), ...toolsRefused("network")])];
  const byTool = tools.length > 0 ? `, pass --auto-approve-tools ${tools.join(",")}` : "";
  const allowance = toolsRefused("command").length > 0 ? ", list a command in permissions.allowed_commands" : byTool;
  return `\nApprove in the REPL (bmo -c)${hadAutoApprove ? "" : `${allowance}, or pass -y`}.`;
}
