// The slash commands with which the user runs a script (`/shell`), or asks what policy would make of one (`/explain`).
import * as v from "valibot";
import { type Call, type Operation, operation } from "../../../agent/index.ts";
import { nonEmptyText } from "../../../config/fields.ts";
import type { Effect, Verdict } from "../../../core/effect.ts";
import { Refusal } from "../../../core/errors.ts";
import { decide } from "../../../policy/decide.ts";
import { describeEffect } from "../../../policy/grants.ts";
import { type BashRuntime, createAnalysisEnv, RunningCommand, refuseMasks } from "./command.ts";
import { getJobExitCode, type JobReport, type Jobs, renderJobReport } from "./jobs.ts";

const SHELL_TIMEOUT_SECONDS = 3600;

interface Explanation {
  outcome: Verdict["outcome"];
  parts: ({ action: string } & Omit<Verdict, "code">)[];
}

/** Creates `/shell`. Typing a command is its approval, so only what policy denies is stopped. */
export function createShellOperation(agent: BashRuntime, jobs: Jobs): Operation {
  async function run(script: string, call: Call): Promise<JobReport> {
    call.signal.throwIfAborted();
    const command = new RunningCommand(agent, call, script);
    command.limitTo(SHELL_TIMEOUT_SECONDS, "End it with & to make it a job.");
    await command.finish();
    const report = await jobs.settle(call, command);
    await agent.service("secrets").learn(report.output);
    const text = `The user ran this themselves:\n$ ${script}\n${renderJobReport(report)}`;
    call.session.append("note.added", { text });
    command.cleanUp();
    return report;
  }

  return operation({
    summary: "Run a command of your own, and let the model see it and its output",
    input: v.object({ script: nonEmptyText }),
    names: { slash: "shell <script>" },
    async prepare({ script }, given) {
      refuseMasks(agent.mask, script);
      const call: Call = { ...given, authorize: async (effects) => refuseDenied(effects, agent, given) };
      const { analyzeScript } = await import("../../../analysis/index.ts");
      const effects = await analyzeScript(script, createAnalysisEnv(agent, call.signal, call));
      await call.authorize(effects);
      return { effects, run: () => call.withLease(() => run(script, call)) };
    },
    render: renderForUser,
    exitCode: getJobExitCode,
  });
}

function refuseDenied(effects: Effect[], { rules, workspace, spillFolder }: BashRuntime, { session }: Call): void {
  const context = { tool: "bash", grants: [], spillFolder: spillFolder(session.id) };
  for (const effect of effects) {
    const { outcome, rule } = decide(effect, rules, context);
    if (outcome === "deny") throw new Refusal(`Refused: ${describeEffect(effect, workspace.cwd)} (${rule}).`);
  }
}

function renderForUser(report: JobReport): string {
  const { output, exitCode, stoppedBecause, jobId } = report;
  const state = stoppedBecause ?? (exitCode ? `Exit code ${exitCode}.` : undefined);
  const job = jobId && `What it started goes on as ${jobId}: see /jobs and /kill.`;
  const notes = [state, job].filter(Boolean).map((note) => `[${note}]`);
  return [output.replace(/\n$/, ""), ...notes].filter(Boolean).join("\n");
}

export function createExplainOperation(agent: BashRuntime): Operation {
  const { workspace, rules, log, spillFolder } = agent;
  return operation({
    summary: "Say what policy would decide about a script, without running it",
    input: v.object({ script: v.string() }),
    names: { slash: "explain <script>" },
    id: "explainScript",
    run: async ({ script }, { signal }): Promise<Explanation> => {
      const { analyzeScript } = await import("../../../analysis/index.ts");
      const context = { tool: "bash", grants: log.projectGrants(rules.root), spillFolder: spillFolder("none") };
      const declared = await analyzeScript(script, createAnalysisEnv(agent, signal));
      const reads = await agent.service("secrets").markReads(declared);
      const effects = await agent.service("undo").markIrreversible(reads, signal);
      const judged = effects.map((effect) => {
        const { outcome, rule } = decide(effect, rules, context);
        return { action: describeEffect(effect, workspace.cwd), outcome, rule };
      });
      const strictest = (["deny", "ask"] as const).find((outcome) => judged.some((part) => part.outcome === outcome));
      const parts = [...new Map(judged.map((part) => [part.action, part])).values()];
      return { outcome: strictest ?? "allow", parts };
    },
    render: ({ outcome, parts }) =>
      [outcome, ...parts.map((part) => `  ${part.outcome.padEnd(5)}  ${part.action} (${part.rule})`)].join("\n"),
  });
}
