import * as v from "valibot";
import { type Call, type Operation, operation, runState } from "../../../agent/index.ts";
import { nonEmptyText } from "../../../config/fields.ts";
import type { Config } from "../../../config/schema.ts";
import { type Choice, findNearest, formatTable } from "../../../core/format.ts";
import { listCatalogueModels } from "../../../providers/catalogue.ts";
import { fetchServedModels, type ServedModel } from "../../../providers/connection.ts";
import type { ProviderSources } from "../../../providers/credentials.ts";
import { listProviders, type Provider, parseProviderId, resolveProvider } from "../../../providers/provider.ts";
import { listProviderStatuses } from "../../../providers/status.ts";
import { type ModelTarget, resolveModelTarget } from "../../../providers/target.ts";
import { findDefaultModel } from "../../../providers/vendors.ts";
import { type Row, rowsOf } from "./models.ts";

type Outcome = { model: string; doubt: string | null } | { choices: Choice[] };

/** Someone is waiting for a picker to open. */
const SERVER_WAIT_MS = 1500;

export function modelOperation(sources: ProviderSources, config: Config): Operation {
  async function choices(call: Call): Promise<Choice[]> {
    const sessionModel = call.sessionName && call.session.fold(runState).namedModel;
    const named = [sessionModel, config.model, config.small_model].flatMap((name) => name || []);
    const statuses = listProviderStatuses(sources, named[0]);
    const lists = [...listProviders(sources)].map(async ([id, settings]) => {
      if (!statuses.some((each) => each.id === id && ["ready", "ambiguous"].includes(each.status))) return [];
      const provider = resolveProvider(id, settings, sources, findDefaultModel(id, settings));
      const own = named.filter((name) => parseProviderId(name) === id).flatMap((name) => name.split(/\/(.+)/)[1] ?? []);
      const served = await offeredBy(provider, call.signal);
      return rowsOf(id, settings, [...served, ...own.map((model) => ({ id: model }))], sources);
    });
    return (await Promise.all(lists)).flat().map(choiceOf);
  }

  return operation({
    summary: "Switch to another model",
    input: v.object({ name: v.optional(nonEmptyText) }),
    names: { slash: "model [name]" },
    id: "model",
    run: async ({ name }, call): Promise<Outcome> => {
      if (!name) return { choices: await choices(call) };
      const target = resolveModelTarget(name, sources);
      return { model: target.name, doubt: doubtAbout(target) };
    },
    choices,
    sets: (outcome) => ("model" in outcome ? { model: outcome.model } : {}),
    render(outcome) {
      if ("model" in outcome) return `The model is now ${outcome.model}. ${outcome.doubt ?? ""}`.trim();
      const listing = formatTable(outcome.choices.map(({ value, hint = "" }) => [value, hint]));
      return `${listing || "No models are listed."}\nAny other id works too: /model provider/id.`;
    },
  });
}

/** A server that is down or slow leaves its models out, and spoils nothing else. */
async function offeredBy(provider: Provider, signal: AbortSignal): Promise<ServedModel[]> {
  if (!provider.vendor.keyless || provider.vendor.type !== "openai-compat") return [];
  return fetchServedModels(provider, AbortSignal.any([signal, AbortSignal.timeout(SERVER_WAIT_MS)])).catch(() => {
    signal.throwIfAborted();
    return [];
  });
}

/** A provider may have a model that the catalogue lacks, so a strange name is no error. */
function doubtAbout({ name, model, provider, info }: ModelTarget): string | null {
  if (info.isKnown || provider.vendor.keyless || Object.hasOwn(provider.settings.models, model)) return null;
  const siblings = listCatalogueModels().filter((each) => parseProviderId(each) === provider.id);
  const meant = findNearest(name, siblings);
  return meant ? `bmo does not know it; the nearest that it knows is ${meant.name}.` : null;
}

function choiceOf({ name, context_window: window, input_price: input, output_price: output }: Row): Choice {
  const dollars = (price: number): string => `$${Number(price.toFixed(2))}`;
  const price =
    input === 0 && output === 0 ? "free" : input && output && `${dollars(input)} in, ${dollars(output)} out`;
  return { value: name, hint: [windowHint(window), price].filter(Boolean).join(", ") || undefined };
}

export function windowHint(tokens: number | null | undefined): string | undefined {
  return tokens ? `${tokens.toLocaleString("en", { notation: "compact" })} window` : undefined;
}
