// Runs one script in the sandbox's shell, and has policy judge each of its actions as it is expanded.
import { join } from "node:path";
import type { AgentRuntime, Call } from "../../../agent/index.ts";
import type { AnalysisEnv } from "../../../analysis/command.ts";
import type { Effect } from "../../../core/effect.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { excerptLine } from "../../../core/format.ts";
import { newId } from "../../../core/hash.ts";
import type { Mask, MaskedEnv } from "../../../core/mask.ts";
import { Countdown } from "../../../core/waiting.ts";
import type { Ruling, RunningShell, Shell, ShellAction, ShellOutcome, ShellRequest } from "../../../shell/contract.ts";
import { runTrustedScript } from "../../../shell/launch.ts";
import { singleQuote } from "../../../shell/text/quoting.ts";
import { OutputCapture } from "./capture.ts";

const PUBLISH_EVERY_MS = 100;
const MAX_PREVIEW_BYTES = 4 * 1024 * 1024;
const PREVIEW_SECONDS = 5;
const SIGPIPE_STATUS = 141;
const MAX_FAILURES_SHOWN = 3;
const FAILED_COMMAND_WIDTH = 80;
/** These programs exit with 1 when they find nothing. */
const GREP = /(^|\/)(\w*grep|rg)$/;

/** The analysis of each script reports git's special places, which this feature keeps for policy. */
export type BashRuntime = AgentRuntime & Pick<AnalysisEnv, "reportGitPlaces">;

export interface CommandReport {
  output: string;
  /** The exit code is null while the script runs. */
  exitCode: number | null;
  /** These programs failed, though the exit code does not show it. */
  failures?: { command: string; exitCode: number; mayBeCutOff: boolean }[];
  /** SIGPIPE ended these programs before they had finished, so they neither passed nor failed. */
  cutShort?: string[];
  /** The script ran for this long, not counting time spent asking the user. It is absent while the script runs. */
  seconds?: number;
  /** This says why bmo ended the script, if it did. */
  stoppedBecause?: string;
  /** These are bmo's own notes on the output. */
  notes?: string[];
  /** At least one of the script's processes is still running. */
  isAlive: boolean;
}

/** Follows one script from its start until the last of its processes has gone. */
export class RunningCommand {
  readonly script: string;
  /** This settles once nothing that the script started is running any more. */
  readonly ended: Promise<void>;
  readonly #agent: BashRuntime;
  readonly #call: Call;
  readonly #maskedEnv: MaskedEnv | undefined;
  readonly #notes = new Set<string>();
  readonly #capture: OutputCapture;
  readonly #running: RunningShell;
  readonly #lifetime = new AbortController();
  #countdown: Countdown | undefined;
  #lastLines = "";
  #outcome: (ShellOutcome & { seconds: number }) | undefined;
  #printsFiles = false;
  #askingMs = 0;
  #stoppedBecause: string | undefined;

  /** With `maskedEnv`, the shell has only stand-ins for the environment's secrets. */
  constructor(agent: BashRuntime, call: Call, script: string, maskedEnv?: MaskedEnv) {
    this.#maskedEnv = maskedEnv;
    this.script = script;
    this.#agent = agent;
    this.#call = call;
    const file = join(agent.spillFolder(call.session.id), `${newId("output")}.log`);
    this.#capture = new OutputCapture(file, agent.mask);
    if (call.run) call.session.append("command.started", { callId: call.id, path: file });
    const { shell, env } = agent.service("sandbox");
    this.#running = shell.start({
      script,
      cwd: agent.workspace.cwd,
      env: maskedEnv?.env ?? env,
      judge: (action) => this.#judge(action),
      onOutput: (bytes) => this.#capture.add(bytes),
    });
    this.ended = this.#watchExit();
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
    const timer = setInterval(() => this.#publishLastLines(), PUBLISH_EVERY_MS);
    try {
      const { leftRunning } = await this.#running.finished;
      if (!leftRunning || this.#stoppedBecause) await this.ended;
    } finally {
      clearInterval(timer);
      signal.removeEventListener("abort", interrupt);
    }
  }

  /** Waits until everything has ended, for at most this long. */
  async waitAtMost(seconds: number, signal: AbortSignal): Promise<void> {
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

  /** Returns the script's state, and its output since the last report. */
  async report(): Promise<CommandReport> {
    const { exitCode = null, seconds } = this.#outcome ?? {};
    const notes = this.#notes.size > 0 ? [...this.#notes] : undefined;
    this.#notes.clear();
    const state = { exitCode, seconds, stoppedBecause: this.#stoppedBecause, isAlive: this.isAlive };
    const hidden = this.#listHiddenExits();
    const maskSecrets = async (text: string): Promise<string> => {
      await this.#agent.service("secrets").learn(text);
      return this.#agent.mask.text(text);
    };
    // The user reads the output of their own command as it is.
    const output = await this.#capture.take(this.#call.run && { isExact: this.#printsFiles, maskSecrets });
    return { output, notes, ...hidden, ...state };
  }

  /** Removes the spill file if it is no longer needed. The last report must have been logged. */
  cleanUp(): void {
    if (!this.isAlive) this.#capture.cleanUp();
  }

  #listHiddenExits(): Pick<CommandReport, "failures" | "cutShort"> {
    const quote = (word: string): string => (/^[\w@%+=:,./-]+$/.test(word) ? word : singleQuote(word));
    const hidden = (this.#outcome?.failedPrograms ?? [])
      .filter(
        ({ argv, exitCode }) => exitCode !== this.#outcome?.exitCode && !(exitCode === 1 && GREP.test(argv[0] ?? "")),
      )
      .map(({ argv, ...rest }) => {
        const words = argv.map((word) => quote(this.#agent.mask.text(word)));
        return { command: excerptLine(words.join(" "), FAILED_COMMAND_WIDTH), ...rest };
      });
    const { failed, cut } = Object.groupBy(hidden, ({ exitCode }) => (exitCode === SIGPIPE_STATUS ? "cut" : "failed"));
    return {
      failures: failed?.slice(-MAX_FAILURES_SHOWN),
      cutShort: cut?.slice(-MAX_FAILURES_SHOWN).map(({ command }) => command),
    };
  }

  #publishLastLines(): void {
    const text = this.#capture.peekLastLines();
    if (text === this.#lastLines) return;
    this.#lastLines = text;
    this.#call.session.publish({ type: "delta.output", data: { callId: this.#call.id, text } });
  }

  async #watchExit(): Promise<void> {
    try {
      const began = performance.now();
      const outcome = await this.#running.finished;
      this.#outcome = { ...outcome, seconds: Math.max(0, performance.now() - began - this.#askingMs) / 1000 };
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
      const environment = { ...createAnalysisEnv(this.#agent, this.#lifetime.signal, this.#call), note };
      const { effects, ...hardening } = await analyzeAction(action, environment);
      const authorize = (): Promise<void> => this.#call.authorize(effects);
      const asked = performance.now();
      await (this.#countdown?.pausedFor(authorize) ?? authorize());
      this.#askingMs += performance.now() - asked;
      this.#printsFiles ||= mayPrintFiles(effects);
      const isMissing = action.kind === "exec" && action.program === undefined;
      const ruling = {
        allowed: true as const,
        ...hardening,
        reportsFailure: isMissing || effects.some(runsUnknownCode),
      };
      const isApproved = effects.some((effect) => effect.kind === "exec" && !effect.readOnly);
      return this.#maskedEnv && isApproved ? withSecrets(ruling, action, this.#maskedEnv) : ruling;
    } catch (error) {
      this.#stoppedBecause ??= `${getErrorMessage(error)} The script was stopped at that point.`;
      return { allowed: false };
    }
  }
}

/** Programs that only read, or that change just the files they name, say for themselves what went wrong. */
function runsUnknownCode(effect: Effect): boolean {
  return effect.kind === "exec" && !effect.readOnly && !effect.namesItsWrites;
}

/** Says whether an action may show the lines of a file, as `cat`, `grep`, `git show` and `< file` do. */
function mayPrintFiles(effects: Effect[]): boolean {
  const showsContent = (effect: Effect): boolean =>
    effect.kind === "read" ? !effect.namesOnly : effect.kind === "exec" && effect.argv[0] === "git";
  return !effects.some(runsUnknownCode) && effects.some(showsContent);
}

export function createAnalysisEnv(agent: BashRuntime, signal: AbortSignal, call?: Call): AnalysisEnv {
  const { workspace, rules, reportGitPlaces } = agent;
  const { shell, env } = agent.service("sandbox");
  return {
    workspace,
    rules,
    reportGitPlaces,
    env,
    secrets: agent.service("secrets"),
    signal,
    call,
    preview: (argv, cwd, more) => previewOutput(shell, argv, { cwd, env: { ...env, ...more } }, signal),
  };
}

export function refuseMasks(mask: Mask, script: string): void {
  const leaked = mask.addedBy("", script);
  if (leaked)
    throw new Problem(`The command holds ${leaked}, which only stands for a secret. Use the variable instead.`);
}

/** Changes a ruling so that its program gets the secrets' true values. */
function withSecrets(ruling: Ruling & { allowed: true }, action: ShellAction, maskedEnv: MaskedEnv): Ruling {
  if (action.kind !== "exec") return ruling;
  const changed = Object.entries(action.changedEnv).filter(
    ([name, value]) => name in maskedEnv.secrets || maskedEnv.unmask(value) !== value,
  );
  const unmasked = Object.fromEntries(changed.map(([name, value]) => [name, maskedEnv.unmask(value)]));
  const env = { ...maskedEnv.secrets, ...unmasked, ...ruling.env };
  return { allowed: true, argv: (ruling.argv ?? action.argv).map(maskedEnv.unmask), env };
}

/** Runs a read-only program where the model's commands run. Returns undefined if its output is too long or too slow. */
async function previewOutput(
  shell: Shell,
  argv: string[],
  place: Pick<ShellRequest, "cwd" | "env">,
  signal: AbortSignal,
): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  const script = `${argv.map(singleQuote).join(" ")} 2>/dev/null | head -c ${MAX_PREVIEW_BYTES}`;
  const onOutput = (bytes: Uint8Array): void => void chunks.push(Buffer.from(bytes));
  const { fault } = await runTrustedScript(shell, { ...place, script, onOutput }, PREVIEW_SECONDS, signal);
  signal.throwIfAborted();
  const output = Buffer.concat(chunks);
  return fault || output.length >= MAX_PREVIEW_BYTES ? undefined : output.toString();
}
