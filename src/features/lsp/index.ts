import type { ToolRun } from "../../agent/active-run.ts";
import type { AgentParts } from "../../agent/parts.ts";
import type { Config } from "../../config/schema.ts";
import type { Effect } from "../../core/effect.ts";
import type { Feature, Run } from "../../core/feature.ts";
import type { Edit } from "./checks.ts";
import type { Service } from "./errand.ts";
import type { LspParts } from "./hub.ts";
import { lspStatus, lspTools } from "./operations.ts";

/** A call that a server has something to add to. */
interface Watched {
  isEdit: boolean;
  callId?: string;
  edit?: Edit;
}

export function lspFeature(agent: AgentParts, parts: LspParts): Feature {
  let opening: Promise<Service> | undefined;

  function open(): Promise<Service> {
    opening ??= import("./errand.ts").then(({ openService }) => openService(agent, parts));
    return opening;
  }

  const disabled = whyDisabled(agent.config);
  const status = lspStatus(open, disabled);
  if (disabled) return { operations: [status] };

  const injectsTypes = agent.config.options.pruning.type_inject_for_read;
  /** A call's plan has the same list of effects at each point. */
  const watched = new WeakMap<Effect[], Watched>();

  return {
    operations: [...lspTools(open), status],

    async beforeCall(run, { kind, effects }) {
      const isEdit = kind === "edit";
      const isWanted = isEdit
        ? mayUse(run, "lsp_diagnostics")
        : injectsTypes && kind === "read" && effects.length > 0 && mayUse(run, "lsp_definition");
      if (isWanted) watched.set(effects, { isEdit });
      return undefined;
    },

    async beforeEffects(run, callId, effects) {
      const call = watched.get(effects);
      if (!call) return;
      call.callId = callId;
      if (!call.isEdit) return;
      // No trouble with finding a server may stop the edit.
      const { checks } = await open();
      call.edit = await checks.beforeEdit(run as ToolRun, callId, pathsOf(effects)).catch(() => undefined);
      run.signal.throwIfAborted();
    },

    async afterCall(given, { effects }, outcome) {
      const run = given as ToolRun;
      const { callId, isEdit, edit } = watched.get(effects) ?? {};
      if (!callId && !opening) return undefined;
      const { hub, checks } = await open();
      const lines: string[] = [];
      if (edit) lines.push(...(await checks.afterEdit(run, edit)));
      else if (callId && !isEdit) {
        const { signaturesFor } = await import("./signatures.ts");
        lines.push(...(await signaturesFor(hub, run, callId, pathsOf(effects)[0] ?? "", outcome.text)));
      }
      return [...lines, ...(await checks.late(run))].join("\n") || undefined;
    },

    beforeStop: async (run) => (await (await opening)?.checks.last(run as ToolRun))?.join("\n") || undefined,
    afterRun: async (run) => (await opening)?.checks.end(run),
    close: async () => (await opening)?.hub.close(),
  };
}

function whyDisabled({ options, lsp }: Config): string | undefined {
  const { backend } = options.sandbox;
  if (backend !== "local") {
    return `Language servers are off under the ${backend} sandbox, since they would run the project's code outside it.`;
  }
  const isWanted = options.auto_lsp || Object.values(lsp).some((server) => !server.disabled);
  return isWanted ? undefined : "Language servers are off: options.auto_lsp is false, and none is configured.";
}

/** An agent that has been kept from a tool does not get a server by way of another. */
function mayUse(run: Run, tool: string): boolean {
  return !(run as ToolRun).toolbox.withheld.some(({ name }) => name === tool);
}

function pathsOf(effects: Effect[]): string[] {
  return effects.flatMap((effect) => ("path" in effect ? [effect.path] : []));
}
