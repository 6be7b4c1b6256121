import type { CallGuard, Objection } from "../../agent/feature.ts";
import type { Config, Hook } from "../../config/schema.ts";
import { isTable } from "../../config/settings.ts";
import { displayPath } from "../../core/paths.ts";
import { shorten } from "../../core/words.ts";
import type { HookAnswer } from "./answer.ts";
import { detailsFor, type Sight, sightsOf } from "./sight.ts";

type Point = "pre_tool_use" | "post_tool_use";

export interface GuardParts {
  hooks: Pick<Config["options"]["hooks"]["runloop"], Point>;
  cwd: string;
  consult(name: Point, hook: Hook, details: object): Promise<HookAnswer>;
}

/** The two tool hooks, for one call. */
export function callGuard({ hooks, cwd, consult }: GuardParts, tool: string): CallGuard {
  const remarks = new Set<string>();
  /** The hooks that have rewritten the input. Each may do so once, and then the others see it anew. */
  const rewriters = new Set<Hook>();
  let input: unknown;
  let seen: Sight[] = [];

  async function screen(sights: Sight[]): Promise<Objection> {
    let doubt: string | undefined;
    for (const sight of sights) {
      for (const hook of hooks.pre_tool_use) {
        const details =
          rewriters.has(hook) && !sight.isDerived ? undefined : detailsFor(hook, "pre_tool_use", tool, sight, cwd);
        if (!details) continue;
        const answer = await consult("pre_tool_use", hook, details);
        const refusal = answer.stop ?? answer.block ?? answer.failure;
        if (refusal) return { refusal: [refusal, answer.context].filter(Boolean).join("\n") };
        if (answer.context) remarks.add(answer.context);
        doubt ??= answer.ask;
        if (!answer.input || Bun.deepEquals(answer.input, details.tool_input)) continue;
        if (sight.isDerived) return { refusal: `a pre_tool_use hook's updatedInput cannot be applied to ${tool}` };
        rewriters.add(hook);
        remarks.add(`A hook changed this call's input to ${shorten(JSON.stringify(answer.input), 2000)}`);
        return { doubt, input: answer.input };
      }
    }
    return { doubt };
  }

  return {
    async screenInput(given) {
      input = given;
      seen = await sightsOf(tool, input, cwd);
      return screen(seen);
    },

    async screenEffects(effects) {
      // What a command writes is for a hook on commands to judge.
      if (tool === "bash") return {};
      const paths = new Set(effects.flatMap((effect) => (effect.kind === "write" ? effect.path : [])));
      const further = [...paths.difference(new Set(seen.map(({ edits }) => edits)))].map((path) => ({
        input: { ...(isTable(input) ? input : {}), file_path: displayPath(cwd, path) },
        edits: path,
        isDerived: true,
      }));
      seen.push(...further);
      return screen(further);
    },

    async review({ text, isError }) {
      let replacement: string | undefined;
      const edits = seen.filter((sight) => sight.edits);
      for (const sight of edits.length > 0 ? edits : seen) {
        for (const hook of hooks.post_tool_use) {
          const details = detailsFor(hook, "post_tool_use", tool, sight, cwd);
          if (!details) continue;
          const streams = details.tool_name === "Bash" ? { stdout: replacement ?? text, stderr: "" } : {};
          const tool_response = { text: replacement ?? text, is_error: isError, ...streams };
          const answer = await consult("post_tool_use", hook, { ...details, tool_response });
          replacement = answer.output ?? replacement;
          for (const remark of [answer.block, answer.context]) if (remark) remarks.add(remark);
          if (answer.block ?? answer.stop) break;
        }
      }
      return { replacement, note: [...remarks].join("\n") };
    },
  };
}
