import * as v from "valibot";
import { type Operation, operation } from "../../../agent/index.ts";
import type { ProviderSettings } from "../../../config/agent-settings.ts";
import type { Config } from "../../../config/schema.ts";
import { UsageProblem } from "../../../core/errors.ts";
import { formatTable } from "../../../core/format.ts";
import { listCatalogueModels, resolveModelInfo } from "../../../providers/catalogue.ts";
import { fetchServedModels, type ServedModel } from "../../../providers/connection.ts";
import type { ProviderSources } from "../../../providers/credentials.ts";
import { listProviders, parseProviderId, resolveProvider } from "../../../providers/provider.ts";
import { listProviderStatuses } from "../../../providers/status.ts";
import { findDefaultModel, resolveVendor } from "../../../providers/vendors.ts";
import { tryTarget } from "./status.ts";

export interface Row {
  name: string;
  context_window: number | null;
  max_output_tokens: number | null;
  /** US dollars for a million tokens. */
  input_price: number | null;
  output_price: number | null;
  /** Null for a model that the catalogue does not know. */
  images: boolean | null;
  efforts: readonly string[] | null;
}

export function modelsOperation(sources: ProviderSources, config: Config): Operation {
  /** Those that are set up, or else all: a list of nothing would help nobody choose. */
  function usualProviders(): string[] {
    const statuses = listProviderStatuses(sources, config.model);
    const present = statuses.filter(({ status }) => status !== "absent");
    return (present.length > 0 ? present : statuses).map(({ id }) => id);
  }

  async function list(named: string | undefined, signal: AbortSignal): Promise<{ models: Row[]; notes: string[] }> {
    const known = listProviders(sources);
    const ids = named ? [parseProviderId(named)] : usualProviders();
    const models: Row[] = [];
    const notes: string[] = [];
    for (const id of ids) {
      const settings = known.get(id);
      if (!settings)
        throw new UsageProblem(`There is no provider "${id}". Use one of: ${[...known.keys()].join(", ")}.`);
      const { keyless, type } = resolveVendor(id, settings);
      const asks = keyless && type === "openai-compat" && (named || id === parseProviderId(config.model ?? ""));
      const served = asks ? await askServer(id, settings, signal, named ? undefined : notes) : [];
      models.push(...rowsOf(id, settings, served, sources));
    }
    return { models, notes };
  }

  /** With `notes`, a server that is down does not spoil the rest of the list. */
  async function askServer(
    id: string,
    settings: ProviderSettings,
    signal: AbortSignal,
    notes?: string[],
  ): Promise<ServedModel[]> {
    return fetchServedModels(resolveProvider(id, settings, sources), signal).catch((error: Error) => {
      if (!notes || signal.aborted) throw error;
      notes.push(error.message);
      return [];
    });
  }

  return operation({
    summary: "List models with their limits and prices; a local server is asked for its own",
    input: v.object({ provider: v.optional(v.string()) }),
    names: { cli: "models [provider]" },
    readOnly: true,
    run: ({ provider }, { signal }) => list(provider, signal),
    render({ models, notes }) {
      const heading = ["model", "window", "output", "$/M in", "$/M out", "images", "effort"];
      const listing = models.length > 0 ? formatTable([heading, ...models.map(cellsOf)]) : "No models are listed.";
      return [listing, ...notes, "Any other id works too: --model provider/id."].join("\n");
    },
  });
}

export function rowsOf(id: string, settings: ProviderSettings, served: ServedModel[], sources: ProviderSources): Row[] {
  const vendor = resolveVendor(id, settings);
  const listed = listCatalogueModels().flatMap((name) =>
    name.startsWith(`${id}/`) ? [name.slice(id.length + 1)] : [],
  );
  const ids = [
    findDefaultModel(id, settings) ?? [],
    Object.keys(settings.models),
    served.map((model) => model.id),
    listed,
  ];
  const host = tryTarget(`${id}/any`, sources).target?.provider ?? { id, vendor, settings };
  return [...new Set(ids.flat())].map((model) => {
    const facts = resolveModelInfo(host, model);
    return {
      name: `${id}/${model}`,
      context_window: facts.contextWindow ?? served.find((each) => each.id === model)?.contextWindow ?? null,
      max_output_tokens: facts.maxOutputTokens ?? null,
      input_price: facts.rates?.input ?? null,
      output_price: facts.rates?.output ?? null,
      images: facts.isKnown ? facts.seesImages : null,
      efforts: facts.isKnown ? facts.efforts : null,
    };
  });
}

function cellsOf(row: Row): string[] {
  const figures = [row.context_window, row.max_output_tokens, row.input_price, row.output_price];
  const shown = figures.map((figure) => (figure === null ? "unknown" : String(Number(figure.toFixed(4)))));
  if (!row.efforts) return [row.name, ...shown, "unknown", "unknown"];
  return [row.name, ...shown, row.images ? "yes" : "no", row.efforts.join(",") || "none"];
}
