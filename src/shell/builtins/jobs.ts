// These builtins handle background jobs and signals: wait, jobs, disown, kill and trap.
import { authorizeExec } from "../execution/external.ts";
import { describeSystemError } from "../io/files.ts";
import { abortable, parseSignal, SIGNAL_NAMES, SIGTERM } from "../io/system.ts";
import { assignNamed } from "../state/assignment.ts";
import { ShellError } from "../state/flow.ts";
import { FIRST_SUBSHELL_PID, type ShellJob } from "../state/processes.ts";
import type { ShellState } from "../state/shell.ts";
import { printCommand } from "../syntax/print.ts";
import { singleQuote } from "../text/quoting.ts";
import {
  createUsageError,
  forEachOperand,
  parseBuiltinFlags,
  parseInteger,
  printAndSucceed,
  skipDoubleDash,
} from "./index.ts";

const NO_SUCH_JOB = 127;
const SIGNAL_DESCRIPTIONS: Record<string, string> = {
  HUP: "Hangup",
  INT: "Interrupt",
  KILL: "Killed",
  TERM: "Terminated",
};

/** This is thrown when a trapped signal cuts a wait short. */
class Interruption {
  constructor(readonly status: number) {}
}

const EVENT_TRAPS = ["DEBUG", "ERR", "RETURN"];

export async function waitBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "fnp:");
  const report = async (job: ShellJob): Promise<number> => {
    if (flags.has("p")) await assignNamed(shell, flags.get("p") ?? "", String(await job.pid()));
    return (await job.ended).status;
  };
  try {
    if (flags.has("n")) {
      const named: ShellJob[] = [];
      await forEachOperand(shell, "wait", operands, async (operand) => named.push(await findJob(shell, operand)));
      const jobs = filterListed(operands.length > 0 ? named : shell.jobs);
      return jobs.length > 0 ? await report(await waitForFirst(shell, jobs)) : NO_SUCH_JOB;
    }
    if (operands.length === 0) {
      for (const job of listWaitableJobs(shell)) await waitForFirst(shell, [job]);
      shell.jobs = [];
    }
    let status = 0;
    for (const operand of operands) {
      const failure = await forEachOperand(shell, "wait", [operand], async () => {
        status = await report(await waitForFirst(shell, [await findJob(shell, operand)]));
      });
      status = failure || status;
    }
    return status;
  } catch (error) {
    if (error instanceof Interruption) return error.status;
    throw error;
  }
}

async function findJob(shell: ShellState, operand: string): Promise<ShellJob> {
  if (operand.startsWith("%")) return findJobBySpec(filterListed(shell.jobs), operand, NO_SUCH_JOB);
  if (!/^\d+$/.test(operand)) throw new ShellError(`\`${operand}': not a pid or valid job spec`);
  const job = listWaitableJobs(shell).findLast(({ knownPid }) => knownPid === Number(operand));
  if (!job) throw new ShellError(`pid ${operand} is not a child of this shell`, "line", NO_SUCH_JOB);
  return job;
}

/** Finds the job that `%1`, `%%`, `%-`, `%name` or `%?text` means. */
function findJobBySpec(jobs: ShellJob[], spec: string, status = 1): ShellJob {
  const wanted = spec.replace(/^%/, "");
  const fits = (job: ShellJob): boolean => {
    if (/^\d+$/.test(wanted)) return job.number === Number(wanted);
    return wanted.startsWith("?")
      ? formatJobCommand(job).includes(wanted.slice(1))
      : formatJobCommand(job).startsWith(wanted);
  };
  const job = /^[%+]?$/.test(wanted)
    ? jobs.at(-1)
    : wanted === "-"
      ? (jobs.at(-2) ?? jobs.at(-1))
      : jobs.findLast(fits);
  if (!job) throw new ShellError(`${spec}: no such job`, "line", status);
  return job;
}

function formatJobCommand({ command }: ShellJob): string {
  return command ? printCommand(command) : "";
}

function filterListed(jobs: readonly ShellJob[]): ShellJob[] {
  return jobs.filter(({ number }) => number > 0);
}

/** Lists the jobs that `wait` accepts, which include the latest process substitution. */
function listWaitableJobs({ jobs, lastSubstitution }: ShellState): ShellJob[] {
  return lastSubstitution ? [...jobs, lastSubstitution] : jobs;
}

async function waitForFirst(shell: ShellState, jobs: ShellJob[]): Promise<ShellJob> {
  const { task } = shell;
  const caught = Promise.withResolvers<never>();
  task.onTrapPending = () => caught.reject(new Interruption(128 + (parseSignal(task.pendingTraps[0] ?? "") ?? 0)));
  try {
    const job = await abortable(
      Promise.race([...jobs.map((one) => one.ended.then(() => one)), caught.promise]),
      task.signal,
    );
    job.number = 0;
    return job;
  } finally {
    task.onTrapPending = undefined;
  }
}

export async function jobsBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "lnprs");
  const all = filterListed(shell.jobs.length > 0 ? shell.jobs : shell.parentJobs);
  await Promise.all(all.map((job) => job.pid()));
  const chosen = operands.length > 0 ? operands.map((spec) => findJobBySpec(all, spec)) : all;
  const lines: string[] = [];
  for (const job of chosen.filter(({ exit }) => !flags.has("s") && !(exit && flags.has("r")))) {
    const mark = job === all.at(-1) ? "+" : job === all.at(-2) ? "-" : " ";
    const start = `[${job.number}]${mark} ${flags.has("l") ? String(job.knownPid).padStart(5) : ""}`;
    lines.push(
      flags.has("p")
        ? String(job.knownPid)
        : `${start} ${formatJobState(job).padEnd(24)}${formatJobCommand(job)}${job.exit ? "" : " &"}`,
    );
    if (job.exit && !flags.has("p") && shell.jobs.includes(job)) job.number = 0;
  }
  return printAndSucceed(shell, lines);
}

function formatJobState({ exit }: ShellJob): string {
  if (!exit) return "Running";
  if (exit.signal) return SIGNAL_DESCRIPTIONS[SIGNAL_NAMES.get(exit.signal) ?? ""] ?? `Signal ${exit.signal}`;
  return exit.status === 0 ? "Done" : `Exit ${exit.status}`;
}

export async function disownBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "ahr");
  const everyJob =
    flags.has("a") || flags.has("r") ? filterListed(shell.jobs).map(({ number }) => `%${number}`) : ["%%"];
  const status = await forEachOperand(shell, "disown", operands.length > 0 ? operands : everyJob, async (operand) => {
    const job = await findJob(shell, operand);
    if (!flags.has("h")) shell.jobs = shell.jobs.filter((other) => other !== job);
  });
  return Math.min(status, 1);
}

export async function killBuiltin(shell: ShellState, given: string[]): Promise<number> {
  if (given[0] === "-l" || given[0] === "-L") return translateSignals(shell, skipDoubleDash(given.slice(1)));
  const args = (await authorizeExec(shell, ["kill", ...given])).argv.slice(1);
  const takesName = args[0] === "-s" || args[0] === "-n";
  const hasOption = /^-[^-]/.test(args[0] ?? "");
  const spelling = takesName ? args[1] : hasOption ? args[0]?.slice(1) : String(SIGTERM);
  const signal = spelling === "0" ? 0 : parseSignal(spelling ?? "");
  if (signal === undefined) throw new ShellError(`${spelling ?? args[0]}: invalid signal specification`);
  const targets = skipDoubleDash(args.slice(Number(takesName) + Number(hasOption)));
  if (targets.length === 0) throw createUsageError("usage: kill [-s signal | -signal] pid | %job ...");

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
  const job = target.startsWith("%") ? findJobBySpec(filterListed(shell.jobs), target) : undefined;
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
    throw new ShellError(`(${pid}) - ${describeSystemError(error)}`);
  }
}

function translateSignals(shell: ShellState, operands: string[]): Promise<number> {
  if (operands.length === 0) return listSignals(shell);
  return forEachOperand(shell, "kill", operands, (operand) => {
    const number = Number(parseInteger(operand));
    const name = number === 0 ? "EXIT" : SIGNAL_NAMES.get(number > 128 ? number - 128 : number);
    const translation = name ?? (operand === "EXIT" ? 0 : parseSignal(operand));
    if (translation === undefined) throw new ShellError(`${operand}: invalid signal specification`);
    return shell.printLines([String(translation)]);
  });
}

async function listSignals(shell: ShellState): Promise<number> {
  const entries = [...SIGNAL_NAMES].map(
    ([number, name], index) => `${String(number).padStart(2)}) SIG${name}${index % 5 === 4 ? "\n" : "\t"}`,
  );
  await shell.print(entries.join("").replace(/\n?$/, "\n"));
  return 0;
}

export function trapBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "lp");
  const [first, ...rest] = operands;
  if (flags.has("l")) return listSignals(shell);
  if (first === undefined || flags.has("p")) return listTraps(shell, operands);
  const resetsAll = parseTrapName(first) !== undefined && (rest.length === 0 || /^\d+$/.test(first));
  if (!resetsAll && rest.length === 0) throw createUsageError("usage: trap [-lp] [[arg] signal_spec ...]");

  shell.parentTraps = undefined;
  return forEachOperand(shell, "trap", resetsAll ? operands : rest, (spelling) => {
    const name = requireTrapName(spelling);
    const signal = parseSignal(name);
    if (signal && shell.task === shell.host.root) shell.host.listenFor(signal);
    if (resetsAll || first === "-") shell.task.traps.delete(name);
    else shell.task.traps.set(name, first);
  });
}

function parseTrapName(spelling: string): string | undefined {
  const upper = spelling.toUpperCase();
  if (upper === "EXIT" || /^\s*0+\s*$/.test(upper)) return "EXIT";
  return EVENT_TRAPS.includes(upper) ? upper : SIGNAL_NAMES.get(parseSignal(upper) ?? 0);
}

function requireTrapName(spelling: string): string {
  const name = parseTrapName(spelling);
  if (!name) throw new ShellError(`${spelling}: invalid signal specification`);
  return name;
}

function listTraps(shell: ShellState, spellings: string[]): Promise<number> {
  const traps = shell.parentTraps ?? shell.task.traps;
  const names = spellings.length > 0 ? spellings : ["EXIT", ...SIGNAL_NAMES.values(), ...EVENT_TRAPS];
  return forEachOperand(shell, "trap", names, async (spelling) => {
    const name = requireTrapName(spelling);
    const text = traps.get(name);
    const prefix = parseSignal(name) && !shell.options.has("posix") ? "SIG" : "";
    if (text !== undefined) await shell.printLines([`trap -- ${singleQuote(text)} ${prefix}${name}`]);
  });
}
