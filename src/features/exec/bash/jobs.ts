// Background jobs, which are commands that outlive their call, and the operations that read, list and kill them.
import * as v from "valibot";
import { type Call, type Cue, type Operation, operation } from "../../../agent/index.ts";
import { EXIT, Problem } from "../../../core/errors.ts";
import type { Session, View } from "../../../core/events.ts";
import { shorten } from "../../../core/format.ts";
import type { CommandReport, RunningCommand } from "./command.ts";

/** The limit applies to each session. */
export const MAX_LIVE_JOBS = 32;
/** A shorter time has no bearing on what the model does next. */
const MIN_SECONDS_SHOWN = 5;

declare module "../../../core/events.ts" {
  interface Events {
    "job.started": { id: string; callId: string };
  }
}

const jobIds: View<string[]> = {
  name: "jobIds",
  initial: () => [],
  on: { "job.started": (ids, { id }) => ids.push(id) },
};

export interface JobReport extends CommandReport {
  jobId?: string;
}

/** Holds the commands that outlived their call. They last until bmo ends. */
export class Jobs {
  readonly #bySession = new Map<string, Map<string, RunningCommand>>();

  isFull(session: Session): boolean {
    return [...this.getAll(session).values()].filter((job) => job.isAlive).length >= MAX_LIVE_JOBS;
  }

  /** Makes a command a job. Ids go on from those in the log, so that an id from before a restart is never reused. */
  #adopt(session: Session, callId: string, command: RunningCommand): string {
    const id = `job_${session.fold(jobIds).length + 1}`;
    session.append("job.started", { id, callId });
    this.#bySession.set(session.id, this.getAll(session).set(id, command));
    return id;
  }

  /** Reports on a command whose call is ending. What is still running, or was meant to be, becomes a job. */
  async settle(call: Call, command: RunningCommand, isJob: boolean = false): Promise<JobReport> {
    if (call.signal.aborted) await command.kill("The user interrupted it.");
    if (this.isFull(call.session)) await command.kill("What it left running was killed: too many jobs run.");
    const jobId = isJob || command.isAlive ? this.#adopt(call.session, call.id, command) : undefined;
    if (command.isAlive) call.leaveRunning?.(command.ended);
    return { ...(await command.report()), jobId };
  }

  getAll(session: Session): Map<string, RunningCommand> {
    return this.#bySession.get(session.id) ?? new Map();
  }

  async endAll(session: Session): Promise<void> {
    const jobs = [...this.getAll(session).values()];
    await Promise.all(jobs.map((job) => job.kill("It ended when the user left the session.")));
  }

  listCues(session: Session): Cue[] {
    const running = [...this.getAll(session)].filter(([, job]) => job.isAlive);
    return running.map(([id, job]) => ({
      actor: "agent",
      kind: "job",
      text: `Still running as ${id}: ${shorten(job.script, 120)}`,
      next: `job_output reads it, and job_kill or /kill ${id} ends it.`,
    }));
  }

  find(session: Session, id: string): RunningCommand {
    const jobs = this.getAll(session);
    const job = jobs.get(id);
    if (job) return job;
    if (session.fold(jobIds).includes(id)) throw new Problem(`${id} ended when bmo did. Start the command again.`);
    const known = jobs.size > 0 ? `Use one of: ${[...jobs.keys()].join(", ")}.` : "Start one with bash and background.";
    throw new Problem(`There is no job ${shorten(id, 40)}. ${known}`);
  }
}

export function renderJobReport(report: JobReport): string {
  const lines = [...(report.notes ?? []), formatJobStatus(report)].map((line) => `[${line}]`);
  return [report.output.replace(/\n$/, ""), ...lines].filter(Boolean).join("\n");
}

export function formatJobStatus(report: JobReport): string {
  const { exitCode, stoppedBecause, isAlive, jobId } = report;
  const state = stoppedBecause ?? (exitCode === null ? "Running." : formatExit(report));
  const subject = exitCode === null ? "It is" : "What it started goes on as";
  return isAlive && jobId ? `${state} ${subject} ${jobId}: use job_output or job_kill with that job_id.` : state;
}

function formatExit({ exitCode, failures = [], cutShort = [], seconds = 0 }: JobReport): string {
  const failed = failures.map(
    (each) =>
      `\`${each.command}\` exited with ${each.exitCode}${each.mayBeCutOff ? " (head may have closed its pipe)" : ""}`,
  );
  const remarks = [...failed, ...cutShort.map((command) => `a closed pipe cut \`${command}\` short, with no result`)];
  const hidden = remarks.length > 0 ? `, ${exitCode === 0 ? "but" : "and"} ${remarks.join(", ")}` : "";
  return `Exit code ${exitCode}${hidden}.${seconds >= MIN_SECONDS_SHOWN ? ` It took ${Math.round(seconds)} s.` : ""}`;
}

export function getJobExitCode({ exitCode, stoppedBecause }: JobReport): number {
  return stoppedBecause ? EXIT.failed : (exitCode ?? 0);
}

export function createJobOperations(jobs: Jobs): Operation[] {
  const output = operation({
    summary: "Read a background job's new output and state. wait: seconds to wait for it to end.",
    input: v.object({ job_id: v.string(), wait: v.optional(v.pipe(v.number(), v.minValue(0), v.maxValue(3600))) }),
    names: { tool: "job_output" },
    kind: "read",
    listing: "indexed",
    subject: (input) => input.job_id,
    run: async ({ job_id, wait }, { session, signal }): Promise<JobReport> => {
      const job = jobs.find(session, job_id);
      if (wait) await job.waitAtMost(wait, signal);
      return { ...(await job.report()), jobId: job_id };
    },
    render: renderJobReport,
  });

  const kill = operation({
    summary: "End a background job and all that it started.",
    input: v.object({ job_id: v.string() }),
    names: { tool: "job_kill", slash: "kill <job_id>" },
    kind: "kill",
    listing: "indexed",
    subject: (input) => input.job_id,
    run: async ({ job_id }, { session }): Promise<JobReport> => {
      const job = jobs.find(session, job_id);
      await job.kill("The job was killed.");
      return job.report();
    },
    render: renderJobReport,
  });

  const list = operation({
    summary: "List this session's background jobs",
    input: v.object({}),
    names: { slash: "jobs" },
    run: (_, { session }) =>
      [...jobs.getAll(session)].map(([id, job]) => ({ id, running: job.isAlive, command: job.script })),
    render: (rows) =>
      rows.map((row) => `${row.id}  ${row.running ? "running" : "ended  "}  ${shorten(row.command, 80)}`).join("\n") ||
      "No jobs.",
  });

  return [output, kill, list];
}
