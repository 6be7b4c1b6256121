// `bmo models` lists the models with their limits and prices, and `/model` switches to one.
import * as v from "valibot";
import { type Call, type Operation, operation, runState } from "../../../agent/index.ts";
import type { ProviderSettings } from "../../../config/agent-settings.ts";
import { nonEmptyText } from "../../../config/fields.ts";
import type { Config } from "../../../config/schema.ts";
import { UsageProblem } from "../../../core/errors.ts";
import { type Choice, findNearest, formatTable } from "../../../core/format.ts";
import { listCatalogueModels, resolveModelInfo } from "../../../providers/catalogue.ts";
import { fetchServedModels, type ServedModel } from "../../../providers/connection.ts";
import type { ProviderSources } from "../../../providers/credentials.ts";
import { listProviders, type Provider, parseProviderId, resolveProvider } from "../../../providers/provider.ts";
import { listProviderStatuses } from "../../../providers/status.ts";
import { type ModelTarget, resolveModelTarget } from "../../../providers/target.ts";
import { findDefaultModel, resolveVendor } from "../../../providers/vendors.ts";
import { tryChooseTarget } from "./status.ts";

interface ModelRow {
  name: string;
  context_window: number | null;
  max_output_tokens: number | null;
  /** Prices are in US dollars for a million tokens. */
  input_price: number | null;
  output_price: number | null;
  /** These two are null for a model that the catalogue does not know. */
  images: boolean | null;
  efforts: readonly string[] | null;
}

type ModelList = { models: ModelRow[]; notes: string[] };
type ModelOutcome = { model: string; doubt: string | null } | { choices: Choice[] };

/** The wait is short, because someone is waiting for a picker to open. */
const SERVER_WAIT_MS = 1500;

export function createModelsOperation(sources: ProviderSources, config: Config): Operation {
  async function list(named: string | undefined, signal: AbortSignal): Promise<ModelList> {
    const known = listProviders(sources);
    const ids = named ? [parseProviderId(named)] : listUsualProviders(sources, config);
    const models: ModelRow[] = [];
    const notes: string[] = [];
    /** Unless its provider was named, a server that is down does not spoil the rest of the list. */
    function noteFailure(error: Error): ServedModel[] {
      if (named || signal.aborted) throw error;
      notes.push(error.message);
      return [];
    }
    for (const id of ids) {
      const settings = known.get(id);
      if (!settings)
        throw new UsageProblem(`There is no provider "${id}". Use one of: ${[...known.keys()].join(", ")}.`);
      const { keyless, type } = resolveVendor(id, settings);
      const asksServer = keyless && type === "openai-compat" && (named || id === parseProviderId(config.model ?? ""));
      const provider = asksServer && resolveProvider(id, settings, sources);
      const served = provider ? await fetchServedModels(provider, signal).catch(noteFailure) : [];
      models.push(...listRows(id, settings, served, sources));
    }
    return { models, notes };
  }

  return operation({
    summary: "List models with their limits and prices; a local server is asked for its own",
    input: v.object({ provider: v.optional(v.string()) }),
    names: { cli: "models [provider]" },
    readOnly: true,
    run: ({ provider }, { signal }) => list(provider, signal),
    render({ models, notes }) {
      const heading = ["model", "window", "output", "$/M in", "$/M out", "images", "effort"];
      const listing = models.length > 0 ? formatTable([heading, ...models.map(formatCells)]) : "No models are listed.";
      return [listing, ...notes, "Any other id works too: --model provider/id."].join("\n");
    },
  });
}

export function createModelOperation(sources: ProviderSources, config: Config): Operation {
  async function listChoices(call: Call): Promise<Choice[]> {
    const sessionModel = call.sessionName && call.session.fold(runState).namedModel;
    const named = [sessionModel, config.model, config.small_model].flatMap((name) => name || []);
    const statuses = listProviderStatuses(sources, named[0]);
    const lists = [...listProviders(sources)].map(async ([id, settings]) => {
      if (!statuses.some((each) => each.id === id && ["ready", "ambiguous"].includes(each.status))) return [];
      const provider = resolveProvider(id, settings, sources, findDefaultModel(id, settings));
      const own = named.filter((name) => parseProviderId(name) === id).flatMap((name) => name.split(/\/(.+)/)[1] ?? []);
      const served = await fetchModelsQuickly(provider, call.signal);
      return listRows(id, settings, [...served, ...own.map((model) => ({ id: model }))], sources);
    });
    return (await Promise.all(lists)).flat().map(toChoice);
  }

  return operation({
    summary: "Switch to another model",
    input: v.object({ name: v.optional(nonEmptyText) }),
    names: { slash: "model [name]" },
    id: "model",
    run: async ({ name }, call): Promise<ModelOutcome> => {
      if (!name) return { choices: await listChoices(call) };
      const target = resolveModelTarget(name, sources);
      return { model: target.name, doubt: describeUnknownModel(target) };
    },
    choices: listChoices,
    sets: (outcome) => ("model" in outcome ? { model: outcome.model } : {}),
    render(outcome) {
      if ("model" in outcome) return `The model is now ${outcome.model}. ${outcome.doubt ?? ""}`.trim();
      const listing = formatTable(outcome.choices.map(({ value, hint = "" }) => [value, hint]));
      return `${listing || "No models are listed."}\nAny other id works too: /model provider/id.`;
    },
  });
}

/** Lists the providers that are set up, or else all of them, since an empty list would help nobody choose. */
function listUsualProviders(sources: ProviderSources, config: Config): string[] {
  const statuses = listProviderStatuses(sources, config.model);
  const present = statuses.filter(({ status }) => status !== "absent");
  return (present.length > 0 ? present : statuses).map(({ id }) => id);
}

function listRows(id: string, settings: ProviderSettings, served: ServedModel[], sources: ProviderSources): ModelRow[] {
  const vendor = resolveVendor(id, settings);
  const listed = listCatalogueModels().filter((name) => name.startsWith(`${id}/`));
  const catalogued = listed.map((name) => name.slice(id.length + 1));
  const configured = Object.keys(settings.models);
  const ids = [findDefaultModel(id, settings) ?? [], configured, served.map((model) => model.id), catalogued];
  const host = tryChooseTarget(`${id}/any`, sources).target?.provider ?? { id, vendor, settings };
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

function formatCells(row: ModelRow): string[] {
  const figures = [row.context_window, row.max_output_tokens, row.input_price, row.output_price];
  const shown = figures.map((figure) => (figure === null ? "unknown" : String(Number(figure.toFixed(4)))));
  if (!row.efforts) return [row.name, ...shown, "unknown", "unknown"];
  return [row.name, ...shown, row.images ? "yes" : "no", row.efforts.join(",") || "none"];
}

/** A server that is down or slow leaves its models out, and spoils nothing else. */
async function fetchModelsQuickly(provider: Provider, signal: AbortSignal): Promise<ServedModel[]> {
  if (!provider.vendor.keyless || provider.vendor.type !== "openai-compat") return [];
  return fetchServedModels(provider, AbortSignal.any([signal, AbortSignal.timeout(SERVER_WAIT_MS)])).catch(() => {
    signal.throwIfAborted();
    return [];
  });
}

/** A provider may have a model that the catalogue lacks, so a strange name is no error. */
function describeUnknownModel({ name, model, provider, info }: ModelTarget): string | null {
  if (info.isKnown || provider.vendor.keyless || Object.hasOwn(provider.settings.models, model)) return null;
  const siblings = listCatalogueModels().filter((each) => parseProviderId(each) === provider.id);
  const meant = findNearest(name, siblings);
  return meant ? `bmo does not know it; the nearest that it knows is ${meant.name}.` : null;
}

function toChoice({ name, context_window: window, input_price: input, output_price: output }: ModelRow): Choice {
  const formatPrice = (price: number): string => `$${Number(price.toFixed(2))}`;
  const price =
    input === 0 && output === 0 ? "free" : input && output && `${formatPrice(input)} in, ${formatPrice(output)} out`;
  return { value: name, hint: [formatWindowHint(window), price].filter(Boolean).join(", ") || undefined };
}

export function formatWindowHint(tokens: number | null | undefined): string | undefined {
  return tokens ? `${tokens.toLocaleString("en", { notation: "compact" })} window` : undefined;
}
