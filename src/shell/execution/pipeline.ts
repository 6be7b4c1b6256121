import type { CommandNode, Pipeline, Redirect } from "unbash";
import type { Channel } from "../io/channel.ts";
import type { Ending } from "../io/system.ts";
import type { ShellState } from "../state/shell.ts";
import type { Task } from "../state/task.ts";
import { runAsCondition, runCommand } from "./commands.ts";
import { forkFor, startSubshell } from "./subshell.ts";
import { timed } from "./timing.ts";
import { afterFailure, beforeCommand } from "./traps.ts";

export async function runPipeline(shell: ShellState, node: Pipeline): Promise<number> {
  const isNegated = node.prefixes.filter(({ type }) => type === "Negation").length % 2 === 1;
  const time = node.prefixes.find((prefix) => prefix.type === "Time");
  const run = async (): Promise<number> => {
    const [first, second] = node.commands;
    if (second) return runStages(shell, node, isNegated);
    if (!first) return 0;
    // `!` shields what is inside the command only from a `set -e` that is on already.
    return isNegated && shell.options.has("errexit")
      ? runAsCondition(shell, first)
      : runCommand(shell, first, isNegated);
  };
  const status = await (time ? timed(shell, time.posix !== undefined, run) : run());
  return isNegated ? Number(status === 0) : status;
}

async function runStages(shell: ShellState, node: Pipeline, isNegated: boolean): Promise<number> {
  const tasks: Task[] = [];
  const endings: (Promise<Ending> | Ending)[] = [];
  let input: Channel | undefined;
  if (isNegated) shell.conditionDepth++;
  try {
    for (const [index, command] of node.commands.entries()) {
      const operator = node.operators[index];
      if (!operator && input && shell.options.has("lastpipe")) {
        const own = input.retain();
        endings.push({ status: await runOwnStage(shell, command, own) });
        break;
      }
      if (command.type === "Command") await beforeCommand(shell, command);
      const stage = operator === "|&" ? withErrorsPiped(command) : command;
      const child = forkFor(shell, stage);
      child.isUncountedStage = stage.type === "Command";
      if (child.isUncountedStage) child.subshellLevel--;
      else child.loopDepth = 0;
      if (input) child.descriptors.set(0, input);
      input = operator ? connect(child) : undefined;
      tasks.push(child.task);
      const run = (): Promise<number> => runCommand(child, stage);
      endings.push(startSubshell(child, run));
    }
  } finally {
    input?.release();
    if (isNegated) shell.conditionDepth--;
  }
  if (node === shell.finalCommand) handOver(shell, tasks);

  const statuses = (await shell.task.waitFor(tasks, Promise.all(endings))).map(({ status }) => status);
  shell.pipeStatus = statuses;
  shell.status = (shell.options.has("pipefail") ? statuses.findLast(Boolean) : statuses.at(-1)) ?? 0;
  const { status } = shell;
  const last = node.commands.at(-1);
  if (last?.type === "Subshell") {
    // Bash checks a subshell at the end by itself, and then the pipeline.
    if (shell.runningTraps.length === 0) shell.command = last;
    if (status !== 0 && !isNegated) await afterFailure(shell, status);
  }
  if (status !== 0 && !isNegated) await afterFailure(shell, status);
  return status;
}

const ERRORS_TO_OUTPUT: Redirect = {
  type: "Redirect",
  pos: 0,
  end: 0,
  operator: ">&",
  descriptor: { type: "FileDescriptor", pos: 0, end: 0, value: 2 },
  target: { type: "Word", pos: 0, end: 0, text: "1", value: "1" },
};

/** `|&` is `2>&1 |`, after the command's own redirections. */
function withErrorsPiped(node: CommandNode): CommandNode {
  if (node.type === "Function" || node.type === "Coproc") return node;
  if (node.type === "Command") return { ...node, args: node.args, redirects: [...node.redirects, ERRORS_TO_OUTPUT] };
  if (node.type === "Redirected") return { ...node, redirects: [...node.redirects, ERRORS_TO_OUTPUT] };
  return { type: "Redirected", pos: node.pos, end: node.end, command: node, redirects: [ERRORS_TO_OUTPUT] };
}

/** Sends a stage's output into a new pipe, and gives the other end. */
function connect(stage: ShellState): Channel {
  const [reader, writer] = stage.system.pipe();
  stage.descriptors.set(1, writer);
  return reader;
}

/** A subshell that ends with a pipeline has nothing left to do but wait, and holds no pipe open meanwhile. */
function handOver(shell: ShellState, stages: Task[]): void {
  if (shell.task.hasTraps) return;
  shell.task.stages = stages;
  shell.descriptors.closeAll();
  shell.host.announce();
}

async function runOwnStage(shell: ShellState, command: CommandNode, input: Channel): Promise<number> {
  shell.descriptors.save();
  shell.descriptors.setForNow(0, input);
  try {
    return await runCommand(shell, command);
  } finally {
    shell.descriptors.restore();
  }
}
