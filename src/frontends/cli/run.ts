// This file runs one unattended task, for `bmo run` and each command that ends in a task, and prints its result.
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
import { createInterruptSignal } from "../terminal/launch.ts";
import { printError, printLine, stdoutLost, toPrintable, warn } from "../terminal/output.ts";
import { formatProgress } from "../terminal/progress.ts";
import type { CommandLine } from "./arguments.ts";
import { getFormat, spellFlag, TASK_FORMATS, toProjectOptions, toRunSettings } from "./flags.ts";
import { holdPresenceLock } from "./presence.ts";
import { joinLateInput, type LateInput, quoteStdin, readStdin } from "./stdin.ts";

type Format = (typeof TASK_FORMATS)[number];

/** A source supplies the task in place of the arguments and stdin. */
export interface TaskSource {
  /** These settings override those on the command line. */
  settings?: Record<string, unknown>;
  read(project: Project, session: string, signal: AbortSignal): Promise<string>;
}

/** Runs a task without a REPL. Whatever goes wrong, a JSON format still gets its one result. */
export async function runHeadless(
  openProject: OpenProject,
  given: CommandLine,
  { checkFlags, source }: { checkFlags?: () => void; source?: TaskSource } = {},
): Promise<number> {
  const format = getFormat(given.flags, TASK_FORMATS);
  const signal = AbortSignal.any([createInterruptSignal(), stdoutLost]);
  try {
    checkFlags?.();
    const { result, unapproved } = await executeTask(openProject, given, source, format, signal);
    printResult(result, format, adviseOnApproval(unapproved, toProjectOptions(given.flags).autoApprove));
    return EXIT[result.status];
  } catch (error) {
    if (signal.aborted) {
      printResult({ ...emptyResult(), status: "interrupted", error: "The run was interrupted." }, format);
      return EXIT.interrupted;
    }
    printResult({ ...emptyResult(), error: getErrorMessage(error) }, format);
    return error instanceof Problem ? error.exitCode : EXIT.failed;
  }
}

async function executeTask(
  open: OpenProject,
  given: CommandLine,
  source: TaskSource | undefined,
  format: Format,
  signal: AbortSignal,
): Promise<{ result: RunResult; unapproved: RefusedAction[] }> {
  const project = open(toProjectOptions(given.flags));
  let endLateInput: (() => void) | undefined;
  try {
    holdPresenceLock("data", "cache");
    for (const warning of project.warnings) warn(warning);
    const settings = { ...toRunSettings(given.flags), ...source?.settings };
    const { session_id: session } = await project.open(settings, { spell: spellFlag });
    const text = source
      ? await source.read(project, session, signal)
      : await readTask(given, signal, (late) => {
          endLateInput = joinLateInput(project, session, late);
        });
    const log = project.session(session);
    const stopFollowing = log.follow("now", format === "stream-json" ? printUpdate : createProgressPrinter());
    const how = { signal, spell: spellFlag };
    const result = await project.prompt(session, { ...settings, text }, how).finally(stopFollowing);
    return { result, unapproved: log.fold(runState).refusals.filter((each) => each.needsApproval) };
  } finally {
    endLateInput?.();
    await project.close();
  }
}

async function readTask(
  { words, flags }: CommandLine,
  signal: AbortSignal,
  onLateInput: (late: LateInput) => void,
): Promise<string> {
  const written = words.join(" ");
  if (parseSlash(written)) warn("the task goes to the model as it is written. Only the REPL carries out commands.");
  const isAllPiped = written === "-";
  const piped = flags.stdin === false && !isAllPiped ? "" : await readStdin(isAllPiped, signal, onLateInput);
  const task = isAllPiped || !written.trim() ? piped : written + (piped.trim() && `\n\n${quoteStdin(piped)}`);
  if (!task.trim()) throw new UsageProblem('There is no task. Give one: bmo run "fix the failing test"');
  return task;
}

function createProgressPrinter(): Follower {
  let plan = "";
  return (event) => {
    // A plan that waits for approval is the run's output, but an approved plan is only progress.
    if (event.type === "plan.proposed") plan = event.data.plan;
    if (event.type === "plan.approved" && plan) printLine("stderr", toPrintable(plan));
    const line =
      event.type === "run.shifted" ? toPrintable(describeShift(event.data)) : formatProgress(event, "stderr");
    if (line) printLine("stderr", line);
  };
}

/** Prints an event as JSON. Partial output is left out, since `call.finished` carries a command's whole result. */
function printUpdate(update: Event | Delta): void {
  if (update.type !== "delta.output") printJson(update);
}

function printJson(value: unknown): void {
  printLine("stdout", JSON.stringify(value));
}

function printResult(result: RunResult, format: Format, advice: string = ""): void {
  if (format === "json") printJson(result);
  if (format === "stream-json") printJson({ type: "result", ...result });
  const hasAnswer = result.text.trim() !== "" && (result.status === "completed" || result.status === "stopped");
  if (format === "text" && hasAnswer) printLine("stdout", toPrintable(result.text).trimEnd());

  const refusals = result.denied.map(({ action, rule }) => `\n  ${action} (${rule})`).join("");
  if (result.error) printError(result.error + refusals + advice);
}

/**
 * Names the narrowest allowance that would have let the actions through. No allowance unlocks a secret or outside file.
 */
function adviseOnApproval(unapproved: RefusedAction[], hadAutoApprove: boolean = false): string {
  if (unapproved.length === 0) return "";
  const listTools = (why: VerdictCode): string[] =>
    unapproved.filter(({ code }) => code === why).map(({ tool }) => tool);
  const tools = [...new Set([...listTools("workspace_write"), ...listTools("network")])];
  const byTool = tools.length > 0 ? `, pass --auto-approve-tools ${tools.join(",")}` : "";
  const allowance = listTools("command").length > 0 ? ", list a command in permissions.allowed_commands" : byTool;
  return `\nApprove in the REPL (bmo -c)${hadAutoApprove ? "" : `${allowance}, or pass -y`}.`;
}
