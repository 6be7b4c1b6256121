import * as v from "valibot";
import { type Operation, operation } from "../../../agent/index.ts";
import { nonEmptyText } from "../../../config/fields.ts";
import { formatTable } from "../../../core/format.ts";
import { type ProviderOffer, rankDefaultProviders } from "../../../providers/status.ts";
import type { ProviderParts } from "./index.ts";
import { offersIn } from "./offers.ts";
import type { Trial } from "./trial.ts";

type Outcome = { has_model: boolean; offers: ProviderOffer[] } | Trial;

export function connectOperation(parts: ProviderParts): Operation {
  const { sources } = parts.router;
  return operation({
    summary: "Check a provider with one short request, and remember it if it answers",
    input: v.object({
      provider: v.optional(v.pipe(nonEmptyText, v.toLowerCase())),
      address: v.optional(v.pipe(v.string(), v.trim(), v.description("Where the provider's server is"))),
      model: v.optional(v.pipe(nonEmptyText, v.description("The model's id at that provider"))),
    }),
    names: { cli: "config connect [provider]" },
    id: "connectProvider",
    run: async ({ provider, ...wish }, call): Promise<Outcome> => {
      if (provider) return (await import("./trial.ts")).tryProvider({ provider, ...wish }, parts, call);
      const has_model = parts.config.model !== undefined || rankDefaultProviders(sources).length > 0;
      return { has_model, offers: offersIn(sources) };
    },
    render,
  });
}

function render(outcome: Outcome): string {
  if ("offers" in outcome)
    return formatTable(outcome.offers.map(({ value, label = "", hint = "" }) => [value, label, hint]));
  if ("models" in outcome) return [...outcome.models.map(({ value }) => value), "Name one with --model."].join("\n");
  const { model, key_place: key, config_file: file } = outcome;
  return [`${model} answered.`, key && `The key is stored in ${key}.`, file && `The choice is saved in ${file}.`]
    .filter(Boolean)
    .join("\n");
}
