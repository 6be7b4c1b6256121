import { askToRun } from "../execution/external.ts";
import { abortable } from "../io/channel.ts";
import { reasonOf } from "../io/files.ts";
import { SIGNAL_NAMES, SIGTERM, signalNumber } from "../io/signals.ts";
import { assignNamed } from "../state/assignment.ts";
import { ShellError } from "../state/flow.ts";
import { FIRST_SUBSHELL_PID } from "../state/host.ts";
import type { Job } from "../state/jobs.ts";
import type { ShellState } from "../state/shell.ts";
import { printCommand } from "../syntax/print.ts";
import { forEachOperand, parseFlags, parseInteger, printed, usageError, withoutDashes } from "./builtin.ts";
import { listSignals } from "./trap.ts";

const NO_SUCH_JOB = 127;
const DEATHS: Record<string, string> = { HUP: "Hangup", INT: "Interrupt", KILL: "Killed", TERM: "Terminated" };

function listed(jobs: readonly Job[]): Job[] {
  return jobs.filter(({ number }) => number > 0);
}

function textOf({ command }: Job): string {
  return command ? printCommand(command) : "";
}

/** The job that `%1`, `%%`, `%-`, `%name` or `%?text` means. */
function jobNamed(jobs: Job[], spec: string, status = 1): Job {
  const wanted = spec.replace(/^%/, "");
  const fits = (job: Job): boolean => {
    if (/^\d+$/.test(wanted)) return job.number === Number(wanted);
    return wanted.startsWith("?") ? textOf(job).includes(wanted.slice(1)) : textOf(job).startsWith(wanted);
  };
  const job = /^[%+]?$/.test(wanted)
    ? jobs.at(-1)
    : wanted === "-"
      ? (jobs.at(-2) ?? jobs.at(-1))
      : jobs.findLast(fits);
  if (!job) throw new ShellError(`${spec}: no such job`, "line", status);
  return job;
}

/** The latest process substitution can be waited for too. */
function ownJobs({ jobs, lastSubstitution }: ShellState): Job[] {
  return lastSubstitution ? [...jobs, lastSubstitution] : jobs;
}

async function jobFor(shell: ShellState, operand: string): Promise<Job> {
  if (operand.startsWith("%")) return jobNamed(listed(shell.jobs), operand, NO_SUCH_JOB);
  if (!/^\d+$/.test(operand)) throw new ShellError(`\`${operand}': not a pid or valid job spec`);
  const job = ownJobs(shell).findLast(({ knownPid }) => knownPid === Number(operand));
  if (!job) throw new ShellError(`pid ${operand} is not a child of this shell`, "line", NO_SUCH_JOB);
  return job;
}

/** Thrown when a trapped signal cuts a wait short. */
class Interruption {
  constructor(readonly status: number) {}
}

async function firstToEnd(shell: ShellState, jobs: Job[]): Promise<Job> {
  const { task } = shell;
  const caught = Promise.withResolvers<never>();
  task.onCaught = () => caught.reject(new Interruption(128 + (signalNumber(task.caught[0] ?? "") ?? 0)));
  try {
    const job = await abortable(
      Promise.race([...jobs.map((one) => one.ended.then(() => one)), caught.promise]),
      task.signal,
    );
    job.number = 0;
    return job;
  } finally {
    task.onCaught = undefined;
  }
}

export async function wait(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseFlags(args, "fnp:");
  const report = async (job: Job): Promise<number> => {
    if (flags.has("p")) await assignNamed(shell, flags.get("p") ?? "", String(await job.pid()));
    return (await job.ended).status;
  };
  try {
    if (flags.has("n")) {
      const named: Job[] = [];
      await forEachOperand(shell, "wait", operands, async (operand) => named.push(await jobFor(shell, operand)));
      const jobs = listed(operands.length > 0 ? named : shell.jobs);
      return jobs.length > 0 ? await report(await firstToEnd(shell, jobs)) : NO_SUCH_JOB;
    }
    if (operands.length === 0) {
      for (const job of ownJobs(shell)) await firstToEnd(shell, [job]);
      shell.jobs = [];
    }
    let status = 0;
    for (const operand of operands) {
      const failure = await forEachOperand(shell, "wait", [operand], async () => {
        status = await report(await firstToEnd(shell, [await jobFor(shell, operand)]));
      });
      status = failure || status;
    }
    return status;
  } catch (error) {
    if (error instanceof Interruption) return error.status;
    throw error;
  }
}

export async function jobs(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseFlags(args, "lnprs");
  const all = listed(shell.jobs.length > 0 ? shell.jobs : shell.parentJobs);
  await Promise.all(all.map((job) => job.pid()));
  const chosen = operands.length > 0 ? operands.map((spec) => jobNamed(all, spec)) : all;
  const lines: string[] = [];
  for (const job of chosen.filter(({ ending }) => !flags.has("s") && !(ending && flags.has("r")))) {
    const mark = job === all.at(-1) ? "+" : job === all.at(-2) ? "-" : " ";
    const start = `[${job.number}]${mark} ${flags.has("l") ? String(job.knownPid).padStart(5) : ""}`;
    lines.push(
      flags.has("p")
        ? String(job.knownPid)
        : `${start} ${stateOf(job).padEnd(24)}${textOf(job)}${job.ending ? "" : " &"}`,
    );
    if (job.ending && !flags.has("p") && shell.jobs.includes(job)) job.number = 0;
  }
  return printed(shell, lines);
}

function stateOf({ ending }: Job): string {
  if (!ending) return "Running";
  if (ending.signal) return DEATHS[SIGNAL_NAMES.get(ending.signal) ?? ""] ?? `Signal ${ending.signal}`;
  return ending.status === 0 ? "Done" : `Exit ${ending.status}`;
}

export async function disown(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseFlags(args, "ahr");
  const everyJob = flags.has("a") || flags.has("r") ? listed(shell.jobs).map(({ number }) => `%${number}`) : ["%%"];
  const status = await forEachOperand(shell, "disown", operands.length > 0 ? operands : everyJob, async (operand) => {
    const job = await jobFor(shell, operand);
    if (!flags.has("h")) shell.jobs = shell.jobs.filter((other) => other !== job);
  });
  return Math.min(status, 1);
}

export async function kill(shell: ShellState, given: string[]): Promise<number> {
  if (given[0] === "-l" || given[0] === "-L") return translateSignals(shell, withoutDashes(given.slice(1)));
  const args = (await askToRun(shell, ["kill", ...given])).argv.slice(1);
  const takesName = args[0] === "-s" || args[0] === "-n";
  const hasOption = /^-[^-]/.test(args[0] ?? "");
  const spelling = takesName ? args[1] : hasOption ? args[0]?.slice(1) : String(SIGTERM);
  const signal = spelling === "0" ? 0 : signalNumber(spelling ?? "");
  if (signal === undefined) throw new ShellError(`${spelling ?? args[0]}: invalid signal specification`);
  const targets = withoutDashes(args.slice(Number(takesName) + Number(hasOption)));
  if (targets.length === 0) throw usageError("usage: kill [-s signal | -signal] pid | %job ...");

  let delivered = 0;
  await forEachOperand(shell, "kill", targets, async (target) => {
    await sendSignal(shell, target, signal);
    delivered++;
  });
  // The other subshells take the signal, and programs that have ended are noticed.
  await shell.system.sleep(0);
  return Number(delivered === 0);
}

async function sendSignal(shell: ShellState, target: string, signal: number): Promise<void> {
  const { host } = shell;
  const job = target.startsWith("%") ? jobNamed(listed(shell.jobs), target) : undefined;
  await job?.pid();
  const pid = job?.task.pid ?? Number(parseInteger(target));
  if (Number.isNaN(pid)) throw new ShellError(`${target}: arguments must be process or job IDs`);
  const task = pid === host.root.pid ? host.root : host.subshells.get(pid)?.task;
  const isOwnGroup = pid === 0 || pid === -host.root.pid;
  if ((task || isOwnGroup) && /^(STOP|TSTP|TTIN|TTOU)$/.test(SIGNAL_NAMES.get(signal) ?? "") && !task?.replacement) {
    throw new ShellError("stopping a shell is job control, which is not supported by bmo's shell");
  }
  if (task) return signal === 0 ? undefined : task.kill(signal, task === host.root);
  if (Math.abs(pid) >= FIRST_SUBSHELL_PID) throw new ShellError(`(${target}) - No such process`);
  try {
    if (isOwnGroup && signal !== 0) host.signalGroup(pid, signal);
    else process.kill(pid, signal);
  } catch (error) {
    throw new ShellError(`(${pid}) - ${reasonOf(error)}`);
  }
}

function translateSignals(shell: ShellState, operands: string[]): Promise<number> {
  if (operands.length === 0) return listSignals(shell);
  return forEachOperand(shell, "kill", operands, (operand) => {
    const number = Number(parseInteger(operand));
    const name = number === 0 ? "EXIT" : SIGNAL_NAMES.get(number > 128 ? number - 128 : number);
    const translation = name ?? (operand === "EXIT" ? 0 : signalNumber(operand));
    if (translation === undefined) throw new ShellError(`${operand}: invalid signal specification`);
    return shell.printLines([String(translation)]);
  });
}
