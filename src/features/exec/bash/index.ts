import * as v from "valibot";
import {
  type AgentRuntime,
  defineFeature,
  type Feature,
  type Operation,
  operation,
  type Run,
} from "../../../agent/index.ts";
import { type Effect, mayChangeFiles } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import type { GitPlaces } from "../../../policy/rules.ts";
import { type BashParts, Command, refuseMasks, sceneOf } from "./command.ts";
import { explainOperation } from "./explain.ts";
import { answerInterrupted } from "./interrupted.ts";
import {
  exitCodeOf,
  formatJobStatus,
  type JobReport,
  Jobs,
  jobOperations,
  MAX_LIVE_JOBS,
  renderReport,
} from "./jobs.ts";
import { noteOnStandIns, secretsHandledBy } from "./secret-variables.ts";
import { shellOperation } from "./shell.ts";

const DEFAULT_TIMEOUT_SECONDS = 120;
const MAX_TIMEOUT_SECONDS = 3600;
const TIMEOUT_ADVICE = "Raise timeout, or set background without one.";
/** Long enough for a job that fails at once to say so in its own call. */
const JOB_START_SECONDS = 0.25;

export const bashFeature = defineFeature({
  name: "bash",
  scope: "tree",
  create,
});

function create(agent: AgentRuntime): Feature {
  const { rules, mask, spillFolder } = agent;
  const { shell, env, workspace } = agent.service("sandbox");
  let gitPlaces: GitPlaces | undefined;
  const reportGitPlaces = (places: GitPlaces): void => {
    gitPlaces = places;
  };
  const parts: BashParts = {
    shell,
    env,
    workspace,
    rules,
    mask,
    spillFolder,
    reportGitPlaces,
    secrets: agent.service("secrets"),
  };
  const jobs = new Jobs();
  const started: Command[] = [];
  const tidy = (): void => {
    for (const command of started.splice(0)) command.tidy();
  };
  return {
    operations: [
      bashTool(parts, jobs, started),
      shellOperation(parts, jobs),
      ...jobOperations(jobs),
      explainOperation(parts, agent),
    ],
    policyFacts: () => ({ gitPlaces }),
    beforeCall: keepGitPlacesCurrent(parts),
    cues: (session) => jobs.cues(session),
    repair: async (session) => answerInterrupted(session),
    beforeRequest: async () => tidy(),
    afterRun: async () => tidy(),
    leave: (session) => jobs.endAll(session),
    close: () => parts.shell.close(),
  };
}

function bashTool(parts: BashParts, jobs: Jobs, started: Command[]): Operation {
  const tooLong = `is in seconds, and must be at most ${MAX_TIMEOUT_SECONDS}; set background for longer work`;
  return operation({
    summary:
      "Run a bash script in the working folder. State does not carry over, and there is no stdin or terminal. " +
      "timeout is in seconds (120). background starts a job, for servers and long work.",
    input: v.object({
      command: v.pipe(v.string(), v.nonEmpty("must not be empty")),
      timeout: v.optional(v.pipe(v.number(), v.gtValue(0), v.maxValue(MAX_TIMEOUT_SECONDS, tooLong))),
      background: v.optional(v.boolean()),
    }),
    names: { tool: "bash" },
    kind: "execute",
    listing: "resident",
    subject: (input) => input.command,
    async prepare({ command: script, timeout, background }, call) {
      refuseMasks(parts.mask, script);
      if (/^\s*apply_patch\b/.test(script))
        throw new Problem("apply_patch is a tool here. Call it with the patch as input.");
      if (background && jobs.isFull(call.session)) {
        throw new Problem(
          `${MAX_LIVE_JOBS} jobs are running in this session, which is the limit. End one with job_kill first.`,
        );
      }
      const { analyzeScript } = await import("../../../analysis/index.ts");
      const effects = await analyzeScript(script, sceneOf(parts, call.signal, call));
      const veiled = await parts.secrets.veil(parts.env);
      const handled = secretsHandledBy(script, effects, veiled);
      if (handled.length > 0)
        effects.push({ kind: "consent", text: `use the secret in ${handled.map((name) => `$${name}`).join(", ")}` });
      const isVeiled =
        Object.keys(veiled.secrets).length > 0 &&
        handled.length === 0 &&
        !(parts.rules.autoApprove && effects.some(mayChangeFiles));

      async function run(): Promise<JobReport> {
        const command = new Command(parts, call, script, isVeiled ? veiled : undefined);
        started.push(command);
        if (!background || timeout) command.limitTo(timeout ?? DEFAULT_TIMEOUT_SECONDS, TIMEOUT_ADVICE);
        if (background) await command.linger(JOB_START_SECONDS, call.signal);
        else await command.finish();
        const report = await jobs.settle(call, command, background);
        return {
          ...report,
          notes: [...(report.notes ?? []), ...(isVeiled ? noteOnStandIns(script, effects, veiled) : [])],
        };
      }
      return { effects, run };
    },
    render: renderReport,
    details: (report) => ({
      exitCode: report.stoppedBecause ? undefined : (report.exitCode ?? undefined),
      status: formatJobStatus(report),
    }),
    exitCode: exitCodeOf,
  });
}

/** Keeps policy abreast of git's settings when a file tool is about to be judged. A script does so itself. */
function keepGitPlacesCurrent(parts: BashParts): Feature["beforeCall"] {
  /** The runs that have only read since they last looked. */
  const abreast = new WeakSet<Run>();
  const isPlainRead = (effect: Effect): boolean =>
    effect.kind === "read" &&
    !/[\\/]\.git|config[^\\/]*$/i.test(effect.path) &&
    !parts.rules.facts().gitPlaces?.included.length;

  return async (run, { kind, effects }) => {
    const onlyReads = effects.every(isPlainRead);
    if (!onlyReads) abreast.delete(run);
    if (kind === "execute" || effects.length === 0 || abreast.has(run)) return undefined;
    const { learnGitPlaces } = await import("../../../analysis/git/repository.ts");
    await learnGitPlaces(sceneOf(parts, run.signal));
    if (onlyReads) abreast.add(run);
    return undefined;
  };
}
