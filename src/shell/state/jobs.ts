import type { Ending, System } from "../io/system.ts";
import type { Printable } from "../syntax/print.ts";
import type { Task } from "./task.ts";

/** A command that was started with `&`, or a process substitution. */
export class Job {
  ending: Ending | undefined;
  /** Set once something has asked for the pid. */
  knownPid: number | undefined;

  /** `number` is what `%1` refers to, or 0 for a job that is not listed. */
  constructor(
    public number: number,
    readonly command: Printable | undefined,
    readonly task: Task,
    readonly ended: Promise<Ending>,
    private readonly system: System,
  ) {
    void ended.then((ending) => {
      this.ending = ending;
    });
  }

  /** The real pid if the job turns straight into a program, else that of its subshell. */
  async pid(): Promise<number> {
    const settled = this.knownPid ?? (await this.settle());
    this.knownPid ??= settled;
    return this.knownPid;
  }

  /** Lets the job run until it first waits for something other than a ruling. */
  private async settle(): Promise<number> {
    await this.system.sleep(0);
    for (;;) {
      await this.system.sleep(0);
      const { question, replacement } = this.task.stages?.at(-1) ?? this.task;
      if (!question) return replacement?.pid ?? this.task.pid;
      await Promise.race([question, this.ended]);
    }
  }
}
