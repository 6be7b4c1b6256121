import { join } from "node:path";
import type { Call, SecretsService } from "../../../agent/index.ts";
import type { AnalysisEnv } from "../../../analysis/command.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { newId } from "../../../core/hash.ts";
import type { Mask, MaskedEnv } from "../../../core/mask.ts";
import { Countdown } from "../../../core/waiting.ts";
import type { Rules } from "../../../policy/rules.ts";
import type { Ruling, RunningShell, Shell, ShellAction } from "../../../shell/contract.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import { Capture } from "./capture.ts";
import { preview } from "./preview.ts";
import { withSecrets } from "./secret-variables.ts";

const GLIMPSE_EVERY_MS = 100;

export interface BashParts {
  shell: Shell;
  workspace: Workspace;
  rules: Rules;
  reportGitPlaces: AnalysisEnv["reportGitPlaces"];
  mask: Mask;
  env: Record<string, string>;
  spillFolder(sessionId: string): string;
  secrets: SecretsService;
}

/** What the analysis of a script works with. */
export function sceneOf(parts: BashParts, signal: AbortSignal, call?: Call): AnalysisEnv {
  return {
    ...parts,
    signal,
    call,
    preview: (argv, cwd, env) => preview(parts.shell, { argv, cwd, env: { ...parts.env, ...env } }, signal),
  };
}

export function refuseMasks(mask: Mask, script: string): void {
  const leaked = mask.addedBy("", script);
  if (leaked)
    throw new Problem(`The command holds ${leaked}, which only stands for a secret. Use the variable instead.`);
}

export interface CommandReport {
  output: string;
  /** Null while the script runs. */
  exitCode: number | null;
  /** Why bmo ended it, if it did. */
  stoppedBecause?: string;
  /** What bmo has to say about its output. */
  notes?: string[];
  /** Whether any of its processes is still there. */
  isAlive: boolean;
}

/** One script, from its start until the last of its processes has gone. */
export class Command {
  readonly script: string;
  readonly sessionId: string;
  /** Nothing that the script started is running any more. */
  readonly ended: Promise<void>;
  readonly #parts: BashParts;
  readonly #call: Call;
  readonly #veiled: MaskedEnv | undefined;
  readonly #notes = new Set<string>();
  readonly #capture: Capture;
  readonly #running: RunningShell;
  readonly #lifetime = new AbortController();
  #countdown: Countdown | undefined;
  #glimpse = "";
  #exitCode: number | null = null;
  #stoppedBecause: string | undefined;

  /** With `veiled`, the shell has only stand-ins for the environment's secrets. */
  constructor(parts: BashParts, call: Call, script: string, veiled?: MaskedEnv) {
    this.#veiled = veiled;
    this.script = script;
    this.sessionId = call.session.id;
    this.#parts = parts;
    this.#call = call;
    const file = join(parts.spillFolder(this.sessionId), `${newId("output")}.log`);
    this.#capture = new Capture(file, parts.mask);
    if (call.run) call.session.append("command.started", { callId: call.id, path: file });
    this.#running = parts.shell.start({
      script,
      cwd: parts.workspace.cwd,
      env: veiled?.env ?? parts.env,
      judge: (action) => this.#judge(action),
      onOutput: (bytes) => this.#capture.add(bytes),
    });
    this.ended = this.#seeOut();
  }

  get isAlive(): boolean {
    return !this.#lifetime.signal.aborted;
  }

  /** Ends the script if it runs for longer than this, not counting time spent asking the user. */
  limitTo(seconds: number, advice: string): void {
    const timedOut = `It was killed after its timeout of ${seconds} s. ${advice}`;
    const countdown = new Countdown(seconds * 1000, () => void this.kill(timedOut));
    this.#countdown = countdown;
    const stop = (): void => countdown.stop();
    this.#running.finished.then(stop, stop);
  }

  /** Waits for the script, though not for what it put in the background. */
  async finish(): Promise<void> {
    const { signal } = this.#call;
    const interrupt = (): void => void this.kill("The user interrupted it.");
    signal.addEventListener("abort", interrupt);
    const glimpses = setInterval(() => this.#publishGlimpse(), GLIMPSE_EVERY_MS);
    try {
      const { leftRunning } = await this.#running.finished;
      if (!leftRunning || this.#stoppedBecause) await this.ended;
    } finally {
      clearInterval(glimpses);
      signal.removeEventListener("abort", interrupt);
    }
  }

  /** Waits until everything has ended, for at most this long. */
  async linger(seconds: number, signal: AbortSignal): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<unknown>();
    const timer = setTimeout(resolve, signal.aborted ? 0 : seconds * 1000);
    signal.addEventListener("abort", resolve);
    await Promise.race([promise, this.ended]);
    clearTimeout(timer);
    signal.removeEventListener("abort", resolve);
  }

  async kill(because: string): Promise<void> {
    if (!this.isAlive) return;
    this.#stoppedBecause ??= because;
    await this.#running.kill();
    await this.ended;
  }

  /** Its state, and its output since the last report. */
  report(): CommandReport {
    const output = this.#capture.take();
    const notes = this.#notes.size > 0 ? [...this.#notes] : undefined;
    this.#notes.clear();
    return { output, notes, exitCode: this.#exitCode, stoppedBecause: this.#stoppedBecause, isAlive: this.isAlive };
  }

  /** Call it once the last report has been logged. */
  tidy(): void {
    if (!this.isAlive) this.#capture.tidy();
  }

  #publishGlimpse(): void {
    const text = this.#capture.glimpse();
    if (text === this.#glimpse) return;
    this.#glimpse = text;
    this.#call.session.publish({ type: "delta.output", data: { callId: this.#call.id, text } });
  }

  async #seeOut(): Promise<void> {
    try {
      this.#exitCode = (await this.#running.finished).exitCode;
      await this.#running.ended;
    } catch (error) {
      this.#stoppedBecause ??= getErrorMessage(error);
    }
    this.#capture.end();
    this.#lifetime.abort();
  }

  async #judge(action: ShellAction): Promise<Ruling> {
    try {
      const { analyzeAction } = await import("../../../analysis/index.ts");
      const note = (text: string): void => void this.#notes.add(text);
      const scene = { ...sceneOf(this.#parts, this.#lifetime.signal, this.#call), note };
      const { effects, ...hardening } = await analyzeAction(action, scene);
      const authorize = (): Promise<void> => this.#call.authorize(effects);
      await (this.#countdown?.pausedFor(authorize) ?? authorize());
      const ruling = { allowed: true as const, ...hardening };
      const isApproved = effects.some((effect) => effect.kind === "exec" && !effect.readOnly);
      return this.#veiled && isApproved ? withSecrets(ruling, action, this.#veiled) : ruling;
    } catch (error) {
      this.#stoppedBecause ??= `${getErrorMessage(error)} The script was stopped at that point.`;
      return { allowed: false };
    }
  }
}
