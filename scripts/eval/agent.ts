import type { RunResult } from "../../src/agent/views/run-state.ts";
import { EXIT, Problem, UsageProblem } from "../../src/core/errors.ts";
import type { Event } from "../../src/core/events.ts";
import { binary } from "../binary.ts";
import type { Options } from "./options.ts";
import { cleanEnvironment } from "./project.ts";

export interface AgentRun extends RunResult {
  model: string | null;
  requests: number;
  seconds: number;
  /** Why the run says nothing about the model, if it does not. */
  providerFailure?: string;
}

export interface Place {
  project: string;
  data: string;
}

/** How long bmo gets to report after it has been told to stop. */
const GRACE_MS = 15_000;
const NO_COST_LIMIT = "To evaluate without a limit on cost, pass --max-cost none.";

export async function runAgent(prompt: string, place: Place, options: Options, signal: AbortSignal): Promise<AgentRun> {
  const { model, effort, sandbox, max_turns, max_cost, timeout } = options;
  const settings = Object.entries({ model, effort, sandbox, "max-turns": max_turns, "max-cost": max_cost });
  const flags = settings.flatMap(([name, value]) => (value === null ? [] : `--${name}=${value}`));
  const startedAt = performance.now();
  const { code, output } = await bmo(["run", "-", "-y", ...flags], place, timeout, signal, prompt);
  const seconds = (performance.now() - startedAt) / 1000;

  const result: RunResult = output;
  // bmo refuses a limit on cost where it knows no price, and stops at once where the provider reports no usage.
  if (result.error?.match(/--max-cost (could not|cannot) hold/))
    throw new UsageProblem(`${result.error}\n${NO_COST_LIMIT}`);
  if (code === EXIT.usage) throw new UsageProblem(result.error ?? "bmo refused its flags or config.");
  if (result.status === "interrupted") result.error = `The run reached --timeout, at ${timeout} s.`;

  const exported =
    result.session_id && (await bmo(["session", "export", "--session", result.session_id], place, 60, signal));
  const events: Event[] = exported ? exported.output.events : [];
  const asked = events.find((event) => event.type === "run.started")?.data.model ?? model;
  const answerers = events.flatMap((event) => (event.type === "model.replied" ? event.data.message.origin : []));
  const standIn = answerers.find((answerer) => answerer !== asked);
  const providerFailure = standIn ? `The fallback ${standIn} answered in place of ${asked}.` : outageIn(events, result);
  return { ...result, model: asked, requests: answerers.length, seconds, providerFailure };
}

/** A run that failed while it waited for a reply, or ran out of time with no reply at all or among retries. */
function outageIn(events: Event[], { status, error }: RunResult): string | undefined {
  const lastReply = events.findLastIndex((event) => event.type === "model.replied");
  const since = events.slice(lastReply + 1);
  const retry = since.findLast((event) => event.type === "model.retried");
  const wasWaiting = lastReply < 0 || since.some((event) => event.type === "model.asked");
  if (status === "failed" && wasWaiting) return error ?? "The request failed.";
  if (status === "interrupted" && (retry || lastReply < 0))
    return `${error} ${retry?.data.reason ?? "No reply had come."}`;
  return undefined;
}

async function bmo(args: string[], { project, data }: Place, seconds: number, signal: AbortSignal, input = "") {
  const child = Bun.spawn([binary, ...args, "--format", "json"], {
    cwd: project,
    env: { ...cleanEnvironment(), BMO_GLOBAL_DATA: data },
    stdio: [Buffer.from(input), "pipe", "pipe"],
    signal,
    timeout: seconds * 1000,
  });
  const lastResort = setTimeout(() => child.kill("SIGKILL"), seconds * 1000 + GRACE_MS);
  const [code, stdout, stderr] = await Promise.all([child.exited, child.stdout.text(), child.stderr.text()]);
  clearTimeout(lastResort);
  signal.throwIfAborted();
  if (!stdout) throw new Problem(`bmo ${args[0]} gave no result, and exited with ${code}.\n${stderr.slice(-2000)}`);
  return { code, output: JSON.parse(stdout) };
}
