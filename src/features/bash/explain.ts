import * as v from "valibot";
import { type Operation, operation } from "../../agent/index.ts";
import type { Effect, Grant, Verdict } from "../../core/effect.ts";
import { decide } from "../../policy/decide.ts";
import { describeEffect } from "../../policy/describe.ts";
import { type BashParts, sceneOf } from "./command.ts";

interface Explanation {
  outcome: Verdict["outcome"];
  parts: ({ action: string } & Omit<Verdict, "code">)[];
}

/** What a run's gate knows besides the rules. */
export interface ExplainParts {
  projectGrants(): Grant[];
  refine(effects: Effect[], signal: AbortSignal): Promise<Effect[]>;
}

export function explainOperation(parts: BashParts, { projectGrants, refine }: ExplainParts): Operation {
  const { workspace, rules } = parts;
  return operation({
    summary: "Say what policy would decide about a script, without running it",
    input: v.object({ script: v.string() }),
    names: { slash: "explain <script>" },
    id: "explainScript",
    run: async ({ script }, { signal }): Promise<Explanation> => {
      const { analyzeScript } = await import("../../analysis/index.ts");
      const standing = { tool: "bash", grants: projectGrants(), spillFolder: parts.spillFolder("none") };
      const effects = await refine(await analyzeScript(script, sceneOf(parts, signal)), signal);
      const judged = effects.map((effect) => {
        const { outcome, rule } = decide(effect, rules, standing);
        return { action: describeEffect(effect, workspace.cwd), outcome, rule };
      });
      const strictest = (["deny", "ask"] as const).find((outcome) => judged.some((part) => part.outcome === outcome));
      return {
        outcome: strictest ?? "allow",
        parts: [...new Map(judged.map((part) => [part.action, part])).values()],
      };
    },
    render: ({ outcome, parts }) =>
      [outcome, ...parts.map((part) => `  ${part.outcome.padEnd(5)}  ${part.action} (${part.rule})`)].join("\n"),
  });
}
