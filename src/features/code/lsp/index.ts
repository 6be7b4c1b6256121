import { type AgentRuntime, type CallState, defineFeature, type Feature, type Run } from "../../../agent/index.ts";
import type { Effect } from "../../../core/effect.ts";
import type { Edit } from "./checks.ts";
import type { Service } from "./errand.ts";
import { lspStatus, lspTools } from "./operations.ts";
import { autoLspSetting, injectTypesSetting, serversSetting } from "./settings.ts";

export const lspFeature = defineFeature({
  name: "lsp",
  scope: "tree",
  settings: [serversSetting, autoLspSetting, injectTypesSetting],
  conditionalTools: ["lsp_diagnostics", "lsp_definition", "lsp_references", "lsp_symbols", "lsp_rename", "lsp_restart"],
  create,
});

function create(agent: AgentRuntime): Feature {
  const parts = { loaded: agent.loaded, commandEnv: agent.commandEnv, placeFor: agent.service("staging").placeFor };
  let opening: Promise<Service> | undefined;

  function open(): Promise<Service> {
    opening ??= import("./errand.ts").then(({ openService }) => openService(agent, parts));
    return opening;
  }

  const disabled = whyDisabled(agent);
  const status = lspStatus(open, disabled);
  if (disabled) return { operations: [status] };

  const injectsTypes = injectTypesSetting.read(agent.config);
  const watched = new WeakMap<CallState, { edit?: Edit }>();

  return {
    operations: [...lspTools(open), status],

    async beforeEffects(run, call, effects) {
      if (effects !== call.effects) return;
      const isView = call.kind === "read" && effects.length > 0;
      if (isView && injectsTypes && mayUse(run, "lsp_definition")) watched.set(call, {});
      if (call.kind !== "edit" || !mayUse(run, "lsp_diagnostics")) return;
      // No trouble with finding a server may stop the edit.
      const { checks } = await open();
      watched.set(call, { edit: await checks.beforeEdit(run, call.callId, pathsOf(effects)).catch(() => undefined) });
      run.signal.throwIfAborted();
    },

    async afterCall(run, call, outcome) {
      const watch = watched.get(call);
      if (!watch && !opening) return undefined;
      const { hub, checks } = await open();
      const lines: string[] = [];
      if (watch?.edit) lines.push(...(await checks.afterEdit(run, watch.edit)));
      else if (watch && call.kind === "read") {
        const { signaturesFor } = await import("./signatures.ts");
        lines.push(...(await signaturesFor(hub, run, call.callId, pathsOf(call.effects)[0] ?? "", outcome.text)));
      }
      return { note: [...lines, ...(await checks.late(run))].join("\n") };
    },

    beforeStop: async (run) => ({ block: (await (await opening)?.checks.last(run))?.join("\n") }),
    afterRun: async (run) => (await opening)?.checks.end(run),
    close: async () => (await opening)?.hub.close(),
  };
}

function whyDisabled({ config, service }: AgentRuntime): string | undefined {
  const { backend } = service("sandbox");
  if (backend !== "local") {
    return `Language servers are off under the ${backend} sandbox, since they would run the project's code outside it.`;
  }
  const isWanted =
    autoLspSetting.read(config) || Object.values(serversSetting.read(config)).some((server) => !server.disabled);
  return isWanted ? undefined : "Language servers are off: options.auto_lsp is false, and none is configured.";
}

/** An agent that has been kept from a tool does not get a server by way of another. */
function mayUse(run: Run, tool: string): boolean {
  return !run.toolbox.withheld.some(({ name }) => name === tool);
}

function pathsOf(effects: Effect[]): string[] {
  return effects.flatMap((effect) => ("path" in effect ? [effect.path] : []));
}
