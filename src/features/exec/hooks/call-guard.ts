import type { CallGuard, CallState, Objection } from "../../../agent/index.ts";
import { isTable } from "../../../config/settings.ts";
import { shorten } from "../../../core/format.ts";
import { displayPath } from "../../../core/paths.ts";
import type { HookAnswer } from "./answer.ts";
import type { HookHost } from "./run-hook.ts";
import type { Hook, HookSettings } from "./settings.ts";
import { detailsFor, type Sight, sightsOf, type ToolDetails } from "./sight.ts";
import { dialectOf } from "./spelling.ts";

type Point = "pre_tool_use" | "post_tool_use";

export interface GuardParts {
  hooks: Pick<HookSettings["runloop"], Point>;
  host: HookHost;
  consult(name: Point, hook: Hook, details: object): Promise<HookAnswer>;
}

/** The two tool hooks, for one call. */
export function callGuard({ hooks, host, consult }: GuardParts, { tool, kind }: CallState): CallGuard {
  const { cwd } = host;
  const remarks = new Set<string>();
  /** The hooks that have rewritten the input. Each may do so once, and then the others see it anew. */
  const rewriters = new Set<Hook>();
  let input: unknown;
  let seen: Sight[] = [];

  /** What each hook is asked about a sight. A guard whose dialect is unknown is asked in both, so that neither slips by. */
  function questionsAt(point: Point, sight: Sight): { hook: Hook; details: ToolDetails }[] {
    return hooks[point].flatMap((hook) => {
      const dialect = dialectOf(hook, host);
      const details = detailsFor(hook, dialect === "claude", point, tool, sight, cwd);
      if (!details) return [];
      const asksBoth = dialect === "unknown" && point === "pre_tool_use";
      const other = asksBoth ? detailsFor(hook, true, point, tool, sight, cwd) : undefined;
      return (other?.bmo_tool_name ? [details, other] : [details]).map((details) => ({ hook, details }));
    });
  }

  async function screen(sights: Sight[]): Promise<Objection> {
    let doubt: string | undefined;
    for (const sight of sights) {
      for (const { hook, details } of questionsAt("pre_tool_use", sight)) {
        if (rewriters.has(hook) && !sight.isDerived) continue;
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
      seen = await sightsOf(tool, kind, input, cwd);
      return screen(seen);
    },

    async screenEffects(effects) {
      // What a command writes is for a hook on commands to judge.
      if (kind === "execute") return {};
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
        for (const { hook, details } of questionsAt("post_tool_use", sight)) {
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
