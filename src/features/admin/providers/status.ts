import * as v from "valibot";
import { type Operation, status } from "../../../agent/index.ts";
import type { Config } from "../../../config/schema.ts";
import { UsageProblem } from "../../../core/errors.ts";
import { formatTable } from "../../../core/format.ts";
import type { ProviderSources } from "../../../providers/credentials.ts";
import { listProviderStatuses } from "../../../providers/status.ts";
import { chooseTarget, type ModelTarget } from "../../../providers/target.ts";

/** The model that this name, or its absence, leads to, or why there is none. */
export function tryTarget(
  name: string | undefined,
  sources: ProviderSources,
): { target?: ModelTarget; fault?: string } {
  try {
    return { target: chooseTarget(name, sources) };
  } catch (error) {
    if (error instanceof UsageProblem) return { fault: error.message };
    throw error;
  }
}

export function statusOperation(sources: ProviderSources, config: Config): Operation {
  return status({
    summary: "Show which model providers are ready, and what the others lack",
    input: v.object({}),
    names: {
      cli: "config show-provider-status",
      slash: "provider-status",
      tool: "get_provider_status",
      http: "GET /v1/provider-status",
    },
    run: () => ({
      source: "config",
      model: tryTarget(config.model, sources).target?.name ?? null,
      providers: listProviderStatuses(sources, config.model),
    }),
    render: ({ model, providers }) =>
      [
        formatTable(providers.map(({ id, status, detail }) => [id, status, detail])),
        "",
        model ? `The model is ${model}.` : "No model is ready.",
        "This comes from config alone: no provider was contacted.",
      ].join("\n"),
  });
}
