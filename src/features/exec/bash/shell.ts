import * as v from "valibot";
import { type Call, type Operation, operation } from "../../../agent/index.ts";
import { nonEmptyText } from "../../../config/fields.ts";
import type { Effect } from "../../../core/effect.ts";
import { Refusal } from "../../../core/errors.ts";
import { decide } from "../../../policy/decide.ts";
import { describeEffect } from "../../../policy/grants.ts";
import { type BashParts, Command, refuseMasks, sceneOf } from "./command.ts";
import { exitCodeOf, type JobReport, type Jobs, renderReport } from "./jobs.ts";

const TIMEOUT_SECONDS = 3600;

/** The user's own command. Typing it is its approval, so only what policy denies is stopped. */
export function shellOperation(parts: BashParts, jobs: Jobs): Operation {
  async function run(script: string, call: Call): Promise<JobReport> {
    call.signal.throwIfAborted();
    const command = new Command(parts, call, script);
    command.limitTo(TIMEOUT_SECONDS, "End it with & to make it a job.");
    await command.finish();
    const report = await jobs.settle(call, command);
    await parts.secrets.learn(report.output);
    call.session.append("note.added", { text: `The user ran this themselves:\n$ ${script}\n${renderReport(report)}` });
    command.tidy();
    return report;
  }

  return operation({
    summary: "Run a command of your own, and let the model see it and its output",
    input: v.object({ script: nonEmptyText }),
    names: { slash: "shell <script>" },
    async prepare({ script }, given) {
      refuseMasks(parts.mask, script);
      const call: Call = { ...given, authorize: async (effects) => refuseDenied(effects, parts, given) };
      const { analyzeScript } = await import("../../../analysis/index.ts");
      const effects = await analyzeScript(script, sceneOf(parts, call.signal, call));
      await call.authorize(effects);
      return { effects, run: () => call.withLease(() => run(script, call)) };
    },
    render,
    exitCode: exitCodeOf,
  });
}

function refuseDenied(effects: Effect[], { rules, workspace, spillFolder }: BashParts, { session }: Call): void {
  const standing = { tool: "bash", grants: [], spillFolder: spillFolder(session.id) };
  for (const effect of effects) {
    const { outcome, rule } = decide(effect, rules, standing);
    if (outcome === "deny") throw new Refusal(`Refused: ${describeEffect(effect, workspace.cwd)} (${rule}).`);
  }
}

function render(report: JobReport): string {
  const { output, exitCode, stoppedBecause, jobId } = report;
  const state = stoppedBecause ?? (exitCode ? `Exit code ${exitCode}.` : undefined);
  const job = jobId && `What it started goes on as ${jobId}: see /jobs and /kill.`;
  const remarks = [state, job].filter(Boolean).map((remark) => `[${remark}]`);
  return [output.replace(/\n$/, ""), ...remarks].filter(Boolean).join("\n");
}
