import * as v from "valibot";
import { type AgentRuntime, type Operation, operation } from "../../../agent/index.ts";
import type { Verdict } from "../../../core/effect.ts";
import { decide } from "../../../policy/decide.ts";
import { describeEffect } from "../../../policy/grants.ts";
import { type BashParts, sceneOf } from "./command.ts";

interface Explanation {
  outcome: Verdict["outcome"];
  parts: ({ action: string } & Omit<Verdict, "code">)[];
}

export function explainOperation(parts: BashParts, agent: AgentRuntime): Operation {
  const { workspace, rules } = parts;
  return operation({
    summary: "Say what policy would decide about a script, without running it",
    input: v.object({ script: v.string() }),
    names: { slash: "explain <script>" },
    id: "explainScript",
    run: async ({ script }, { signal }): Promise<Explanation> => {
      const { analyzeScript } = await import("../../../analysis/index.ts");
      const standing = {
        tool: "bash",
        grants: agent.log.projectGrants(rules.root),
        spillFolder: parts.spillFolder("none"),
      };
      const reads = await parts.secrets.markReads(await analyzeScript(script, sceneOf(parts, signal)));
      const effects = await agent.service("undo").markIrreversible(reads, signal);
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
