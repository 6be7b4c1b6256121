// The `bash` tool, which has a script analyzed for policy and then runs it, with or without the environment's secrets.
import { resolve } from "node:path";
import * as v from "valibot";
import {
  type AgentRuntime,
  defineFeature,
  type Feature,
  type Operation,
  operation,
  type Run,
} from "../../../agent/index.ts";
import { type Effect, type ExecEffect, mayChangeFiles } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import type { MaskedEnv } from "../../../core/mask.ts";
import type { GitPlaces } from "../../../policy/rules.ts";
import { singleQuote } from "../../../shell/text/quoting.ts";
import { finishInterruptedCommands } from "./capture.ts";
import { type BashRuntime, createAnalysisEnv, RunningCommand, refuseMasks } from "./command.ts";
import {
  createJobOperations,
  formatJobStatus,
  getJobExitCode,
  type JobReport,
  Jobs,
  MAX_LIVE_JOBS,
  renderJobReport,
} from "./jobs.ts";
import { createExplainOperation, createShellOperation } from "./user-commands.ts";

const DEFAULT_TIMEOUT_SECONDS = 120;
const MAX_TIMEOUT_SECONDS = 3600;
const TIMEOUT_ADVICE = "Raise timeout, or set background without one.";
/** This is long enough for a job that fails at once to say so in its own call. */
const JOB_START_SECONDS = 0.25;
const LISTS_VARIABLES = /^(env|printenv|set|export( -p)?|(declare|typeset)( -[px]+)?)$/;

export const bashFeature = defineFeature({ name: "bash", scope: "tree", create });

function create(runtime: AgentRuntime): Feature {
  let gitPlaces: GitPlaces | undefined;
  const agent: BashRuntime = {
    ...runtime,
    reportGitPlaces(places) {
      gitPlaces = places;
    },
  };
  const jobs = new Jobs();
  const started: RunningCommand[] = [];
  const cleanUp = async (): Promise<void> => {
    for (const command of started.splice(0)) command.cleanUp();
  };
  return {
    operations: [
      createBashTool(agent, jobs, started),
      createShellOperation(agent, jobs),
      ...createJobOperations(jobs),
      createExplainOperation(agent),
    ],
    policyFacts: () => ({ gitPlaces }),
    beforeCall: keepGitPlacesCurrent(agent),
    cues: (session) => jobs.listCues(session),
    repair: async (session) => finishInterruptedCommands(session),
    beforeRequest: cleanUp,
    afterRun: cleanUp,
    leave: (session) => jobs.endAll(session),
    close: () => agent.service("sandbox").shell.close(),
  };
}

function createBashTool(agent: BashRuntime, jobs: Jobs, started: RunningCommand[]): Operation {
  const tooLong = `is in seconds, and must be at most ${MAX_TIMEOUT_SECONDS}; set background for longer work`;
  return operation({
    summary:
      "Run a bash script in the working folder, or in cwd. State does not carry over, and there is no stdin or terminal. " +
      "timeout is in seconds (120). background starts a job, for servers and long work.",
    input: v.pipe(
      v.object({
        command: v.pipe(v.string(), v.nonEmpty("must not be empty")),
        timeout: v.optional(v.pipe(v.number(), v.gtValue(0), v.maxValue(MAX_TIMEOUT_SECONDS, tooLong))),
        background: v.optional(v.boolean()),
        cwd: v.optional(v.string()),
      }),
      v.transform(({ command, cwd, ...rest }) => ({ command: startIn(cwd, command, agent.workspace.cwd), ...rest })),
    ),
    names: { tool: "bash" },
    kind: "execute",
    listing: "resident",
    subject: (input) => input.command,
    async prepare({ command: script, timeout, background }, call) {
      refuseMasks(agent.mask, script);
      if (/^\s*apply_patch\b/.test(script))
        throw new Problem("apply_patch is a tool here. Call it with the patch as input.");
      if (background && jobs.isFull(call.session)) {
        throw new Problem(
          `${MAX_LIVE_JOBS} jobs are running in this session, which is the limit. End one with job_kill first.`,
        );
      }
      const { analyzeScript } = await import("../../../analysis/index.ts");
      const effects = await analyzeScript(script, createAnalysisEnv(agent, call.signal, call));
      // Mostly the shell holds only stand-ins for the environment's secrets, and a program that needs an approval gets
      // the true values as it starts. So what runs unprompted has no secret to slice or encode.
      const maskedEnv = await agent.service("secrets").maskEnv(agent.service("sandbox").env);
      const handled = listHandledSecrets(script, effects, maskedEnv);
      if (handled.length > 0)
        effects.push({ kind: "consent", text: `use the secret in ${handled.map((name) => `$${name}`).join(", ")}` });
      const usesStandIns =
        Object.keys(maskedEnv.secrets).length > 0 &&
        handled.length === 0 &&
        !(agent.rules.autoApprove && effects.some(mayChangeFiles));

      async function run(): Promise<JobReport> {
        const command = new RunningCommand(agent, call, script, usesStandIns ? maskedEnv : undefined);
        started.push(command);
        if (!background || timeout) command.limitTo(timeout ?? DEFAULT_TIMEOUT_SECONDS, TIMEOUT_ADVICE);
        if (background) await command.waitAtMost(JOB_START_SECONDS, call.signal);
        else await command.finish();
        const report = await jobs.settle(call, command, background);
        const standInNotes = usesStandIns ? describeStandIns(script, effects, maskedEnv) : [];
        return { ...report, notes: [...(report.notes ?? []), ...standInNotes] };
      }
      return { effects, run };
    },
    render: renderJobReport,
    details: (report) => ({
      exitCode: report.stoppedBecause ? undefined : (report.exitCode ?? undefined),
      failures: report.failures?.map(({ command, exitCode }) => ({ command, exitCode })),
      isCutShort: report.cutShort && true,
      status: formatJobStatus(report),
    }),
    exitCode: getJobExitCode,
  });
}

/** A `cd` goes in the script itself, so that hooks, policy, the user and the log all see where it runs. */
function startIn(folder: string | undefined, script: string, workingFolder: string): string {
  if (!folder || resolve(workingFolder, folder) === workingFolder) return script;
  const [, home = "", path = ""] = /^(~\/|~$)?(.*)$/s.exec(folder.replace(/^-/, "./-")) ?? [];
  return `cd ${home}${/^[\w./-]*$/.test(path) ? path : singleQuote(path)} || exit; ${script}`;
}

/** Updates what policy knows of git's settings before a file tool is judged. A script's analysis does so itself. */
function keepGitPlacesCurrent(agent: BashRuntime): Feature["beforeCall"] {
  /** These runs have only read files since git's settings were last loaded. */
  const upToDate = new WeakSet<Run>();
  const isPlainRead = (effect: Effect): boolean =>
    effect.kind === "read" &&
    !/[\\/]\.git|config[^\\/]*$/i.test(effect.path) &&
    !agent.rules.facts().gitPlaces?.included.length;

  return async (run, { kind, effects }) => {
    const onlyReads = effects.every(isPlainRead);
    if (!onlyReads) upToDate.delete(run);
    if (kind === "execute" || effects.length === 0 || upToDate.has(run)) return undefined;
    const { learnGitPlaces } = await import("../../../analysis/git/repository.ts");
    await learnGitPlaces(createAnalysisEnv(agent, run.signal));
    if (onlyReads) upToDate.add(run);
    return undefined;
  };
}

/** Lists the secrets that the shell itself must have, because the script does more than hand them to a program. */
function listHandledSecrets(script: string, effects: Effect[], { secrets }: MaskedEnv): string[] {
  if (!effects.some(mayChangeFiles)) return [];
  const execs = effects.filter((effect): effect is ExecEffect => effect.kind === "exec");
  if (execs.some(({ text }) => LISTS_VARIABLES.test(text))) return Object.keys(secrets);
  const handedOver = execs.flatMap(({ readOnly, inner, text }) => (readOnly || inner ? [] : text)).join("\n");
  return Object.keys(secrets).filter((name) => {
    const count = (text: string, pattern: string): number => text.match(new RegExp(pattern, "g"))?.length ?? 0;
    const whole = String.raw`\$(${name}\b|\{${name}\})`;
    const mentions = count(script, String.raw`\b${name}\b(?!=)`);
    return mentions > count(handedOver, whole) + count(script, String.raw`\b\w+="?${whole}"? +[\w./]`);
  });
}

/** Tells the model that it saw a stand-in, if a script that starts no approved program has named a secret. */
function describeStandIns(script: string, effects: Effect[], { secrets }: MaskedEnv): string[] {
  const named = Object.keys(secrets).filter((name) => new RegExp(String.raw`\b${name}\b`).test(script));
  if (named.length === 0 || effects.some(mayChangeFiles)) return [];
  return [`In a read-only script, the secret in ${named.join(", ")} is a stand-in of the same length.`];
}
