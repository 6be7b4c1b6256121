// This file runs subshells, which are copies of the shell's state in this process: `( )`, background jobs, and
// pipelines with `time`.
import { constants } from "node:fs";
import type { CommandNode, Pipeline, Redirect, Statement, Subshell, SyntaxNode } from "unbash";
import { getErrorMessage } from "../../core/errors.ts";
import type { ExitStatus, IoChannel } from "../io/system.ts";
import { AbortJump, ExitJump, KillJump, LoopJump, ReturnJump, ShellError } from "../state/flow.ts";
import { ShellJob, type VirtualProcess } from "../state/processes.ts";
import type { ShellState } from "../state/shell.ts";
import type { Printable } from "../syntax/print.ts";
import { toBytes } from "../text/bytes.ts";
import { reportError, runAsCondition, runNode, runStatements } from "./commands.ts";
import { announceCommand, handleFailure, runExitTrap } from "./functions.ts";

const MAX_NESTING = 2000;
const MAX_SUBSHELLS = 5000;

const ERRORS_TO_OUTPUT: Redirect = {
  type: "Redirect",
  pos: 0,
  end: 0,
  operator: ">&",
  descriptor: { type: "FileDescriptor", pos: 0, end: 0, value: 2 },
  target: { type: "Word", pos: 0, end: 0, text: "1", value: "1" },
};

const DEFAULT_TIME_FORMAT = "\nreal\t%3lR\nuser\t%3lU\nsys\t%3lS";
const POSIX_TIME_FORMAT = "real %2R\nuser %2U\nsys %2S";

export function assertNestingLimit(shell: ShellState): void {
  if (shell.nesting < MAX_NESTING) return;
  throw new ShellError(`functions, evals and subshells are nested more than ${MAX_NESTING} deep`, "shell", 2);
}

/** Makes a copy of the shell that is to run `node` and then end. The copy must be passed to `startSubshell`. */
export function forkShell(shell: ShellState, node: Printable | Statement | undefined): ShellState {
  assertNestingLimit(shell);
  if (shell.host.subshells.size >= MAX_SUBSHELLS) {
    throw new ShellError(`more than ${MAX_SUBSHELLS} subshells are running`, "shell", 2);
  }
  const child = shell.fork();
  child.soleCommand = node;
  child.finalCommand = findFinalCommand(node);
  return child;
}

/** Finds the simple command or pipeline after which nothing is left to run, if there is one. */
function findFinalCommand(node: SyntaxNode | undefined): SyntaxNode | undefined {
  switch (node?.type) {
    case "Command":
      return node;
    case "Pipeline":
      return node.prefixes.length === 0 ? node : undefined;
    case "Statement":
      return node.background ? undefined : findFinalCommand(node.command);
    case "Redirected":
      return findFinalCommand(node.command);
    case "AndOr":
    case "CompoundList":
      return findFinalCommand(node.commands.at(-1));
    case "Subshell":
    case "BraceGroup":
      return findFinalCommand(node.body);
    default:
      return undefined;
  }
}

export function startSubshell(child: ShellState, body: () => Promise<number>): Promise<ExitStatus> {
  // Starting on a fresh stack lets subshells nest deeper than the stack would.
  const ended = Promise.resolve().then(() => runShellToExit(child, body));
  child.host.track(child.task, ended);
  return ended;
}

/** Runs a shell's whole life: its commands, its EXIT trap, and the closing of its descriptors. */
export async function runShellToExit(shell: ShellState, body: () => Promise<number>): Promise<ExitStatus> {
  let exit = await catchExit(shell, body);
  if (shell.task.traps.get("EXIT")) {
    shell.task.revive();
    const afterTrap = await catchExit(shell, async () => (await runExitTrap(shell, exit.status)).status);
    if (exit.signal === undefined) exit = afterTrap;
  }
  shell.descriptors.closeAll();
  shell.variables.release();
  return exit;
}

async function catchExit(shell: ShellState, body: () => Promise<number>): Promise<ExitStatus> {
  try {
    return { status: await body() };
  } catch (thrown) {
    const end = await reportError(shell, thrown).catch((killed) => killed);
    if (end instanceof KillJump) return { status: 128 + end.signal, signal: end.signal };
    if (end instanceof ExitJump || end instanceof ReturnJump || end instanceof AbortJump || end instanceof LoopJump) {
      return { status: end.status };
    }
    await shell.warn(`the shell cannot go on: ${toBytes(getErrorMessage(end))}`).catch(() => {});
    return { status: 2 };
  }
}

/** Runs `( ... )`. */
export async function runInSubshell(shell: ShellState, node: Subshell): Promise<number> {
  if (shell.runningTraps.length === 0) shell.command = node;
  shell.setLineFrom(node);
  const isSole = node === shell.soleCommand;
  const child = isSole ? shell : forkShell(shell, node.body);
  child.soleCommand = undefined;
  child.loopDepth = 0;
  child.parentJobs = [];
  const run = (): Promise<number> => runStatements(child, node.body.commands);
  if (isSole) return run();
  return (await shell.task.waitFor([child.task], startSubshell(child, run))).status;
}

/** Starts `command &`. */
export async function startJob(shell: ShellState, command: Printable): Promise<number> {
  if (command.type === "Command") await announceCommand(shell, command);
  const child = forkShell(shell, command);
  child.yieldCounter = { commands: 0 };
  const ended = startSubshell(child, async () => {
    // As after a real fork, the parent goes on first.
    await child.system.sleep(0);
    if (child.descriptors.get(0) === child.host.stdin) {
      child.descriptors.set(0, await child.system.open("/dev/null", constants.O_RDONLY, 0));
    }
    return runNode(child, command);
  });
  const number = (shell.jobs.findLast((job) => job.number > 0)?.number ?? 0) + 1;
  shell.lastJob = new ShellJob(number, command, child.task, ended, shell.system);
  shell.jobs.push(shell.lastJob);
  return 0;
}

export async function runPipeline(shell: ShellState, node: Pipeline): Promise<number> {
  const isNegated = node.prefixes.filter(({ type }) => type === "Negation").length % 2 === 1;
  const time = node.prefixes.find((prefix) => prefix.type === "Time");
  const run = async (): Promise<number> => {
    const [first, second] = node.commands;
    if (second) return runStages(shell, node, isNegated);
    if (!first) return 0;
    // `!` shields what is inside the command only from a `set -e` that is on already.
    return isNegated && shell.options.has("errexit") ? runAsCondition(shell, first) : runNode(shell, first, isNegated);
  };
  const status = await (time ? runTimed(shell, time.posix !== undefined, run) : run());
  return isNegated ? Number(status === 0) : status;
}

async function runStages(shell: ShellState, node: Pipeline, isNegated: boolean): Promise<number> {
  const tasks: VirtualProcess[] = [];
  const exits: (Promise<ExitStatus> | ExitStatus)[] = [];
  const lastHead = node.commands.findLastIndex((stage) => stage.type === "Command" && stage.name?.text === "head");
  let input: IoChannel | undefined;
  if (isNegated) shell.conditionDepth++;
  try {
    for (const [index, command] of node.commands.entries()) {
      const operator = node.operators[index];
      if (!operator && input && shell.options.has("lastpipe")) {
        const own = input.retain();
        exits.push({ status: await runLastStageInShell(shell, command, own) });
        break;
      }
      if (command.type === "Command") await announceCommand(shell, command);
      const stage = operator === "|&" ? addStderrRedirect(command) : command;
      const child = forkShell(shell, stage);
      child.isUncountedStage = stage.type === "Command";
      if (child.isUncountedStage) child.subshellLevel--;
      else child.loopDepth = 0;
      child.feedsHead ||= index < lastHead;
      if (input) child.descriptors.set(0, input);
      input = operator ? pipeOutput(child) : undefined;
      tasks.push(child.task);
      const run = (): Promise<number> => runNode(child, stage);
      exits.push(startSubshell(child, run));
    }
  } finally {
    input?.release();
    if (isNegated) shell.conditionDepth--;
  }
  if (node === shell.finalCommand) handOverToStages(shell, tasks);

  const statuses = (await shell.task.waitFor(tasks, Promise.all(exits))).map(({ status }) => status);
  shell.pipeStatus = statuses;
  shell.status = (shell.options.has("pipefail") ? statuses.findLast(Boolean) : statuses.at(-1)) ?? 0;
  const { status } = shell;
  const last = node.commands.at(-1);
  if (last?.type === "Subshell") {
    // Bash checks a subshell at the end by itself, and then the pipeline.
    if (shell.runningTraps.length === 0) shell.command = last;
    if (status !== 0 && !isNegated) await handleFailure(shell, status);
  }
  if (status !== 0 && !isNegated) await handleFailure(shell, status);
  return status;
}

/** `|&` is `2>&1 |`, after the command's own redirections. */
function addStderrRedirect(node: CommandNode): CommandNode {
  if (node.type === "Function" || node.type === "Coproc") return node;
  if (node.type === "Command") return { ...node, args: node.args, redirects: [...node.redirects, ERRORS_TO_OUTPUT] };
  if (node.type === "Redirected") return { ...node, redirects: [...node.redirects, ERRORS_TO_OUTPUT] };
  return { type: "Redirected", pos: node.pos, end: node.end, command: node, redirects: [ERRORS_TO_OUTPUT] };
}

/** Sends a stage's output into a new pipe, and returns the other end. */
function pipeOutput(stage: ShellState): IoChannel {
  const [reader, writer] = stage.system.pipe();
  stage.descriptors.set(1, writer);
  return reader;
}

/** A subshell that ends with a pipeline has nothing left to do but wait, and holds no pipe open meanwhile. */
function handOverToStages(shell: ShellState, stages: VirtualProcess[]): void {
  if (shell.task.hasTraps) return;
  shell.task.stages = stages;
  shell.descriptors.closeAll();
  shell.host.notifyChange();
}

async function runLastStageInShell(shell: ShellState, command: CommandNode, input: IoChannel): Promise<number> {
  shell.descriptors.save();
  shell.descriptors.setTemporarily(0, input);
  try {
    return await runNode(shell, command);
  } finally {
    shell.descriptors.restore();
  }
}

export function formatCpuTime(seconds: number, places: number, withMinutes: boolean): string {
  return withMinutes ? `${Math.floor(seconds / 60)}m${(seconds % 60).toFixed(places)}s` : seconds.toFixed(places);
}

/** Runs a pipeline under the `time` keyword, and prints what it took. */
async function runTimed(shell: ShellState, isPosix: boolean, run: () => Promise<number>): Promise<number> {
  const before = readClocks(shell);
  const status = await run();
  const after = readClocks(shell);
  const spent = (clock: "R" | "U" | "S"): number => after[clock] - before[clock];
  const format = isPosix ? POSIX_TIME_FORMAT : (shell.variables.getText("TIMEFORMAT") ?? DEFAULT_TIME_FORMAT);
  const report = format.replace(/%(?:%|P|(\d?)(l?)([RUS]))/g, (whole, places, long, clock) => {
    if (whole === "%%") return "%";
    if (whole === "%P") return ((100 * (spent("U") + spent("S"))) / spent("R")).toFixed(2);
    return formatCpuTime(spent(clock), Math.min(3, Number(places || 3)), long === "l");
  });
  if (format !== "") await shell.print(`${report}\n`, 2);
  return status;
}

function readClocks(shell: ShellState): { R: number; U: number; S: number } {
  const [own, children] = [process.cpuUsage(), shell.system.getChildrenCpu()];
  return { R: performance.now() / 1e3, U: (own.user + children.user) / 1e6, S: (own.system + children.system) / 1e6 };
}
