import type { Call } from "../../../agent/index.ts";
import { addToGlobalConfig, type ConfigAddition } from "../../../config/remember.ts";
import { Problem, UsageProblem } from "../../../core/errors.ts";
import type { Choice } from "../../../core/format.ts";
import { fetchServedModels } from "../../../providers/connection.ts";
import type { ProviderSources } from "../../../providers/credentials.ts";
import { probeModel } from "../../../providers/diagnostics.ts";
import { ProviderProblem } from "../../../providers/failures.ts";
import { resolveProvider } from "../../../providers/provider.ts";
import type { ProviderOffer } from "../../../providers/status.ts";
import { resolveModelTarget } from "../../../providers/target.ts";
import { askKey } from "./auth.ts";
import type { ProviderParts } from "./index.ts";
import { windowHint } from "./model.ts";
import { offersIn, settingsOf } from "./offers.ts";

interface Wish {
  provider: string;
  address?: string;
  model?: string;
}

/** A server's models, if one has yet to be chosen. Otherwise the model that answered, and what was kept where. */
export type Trial = { models: Choice[] } | { model: string; key_place: string | null; config_file: string | null };

/** Keeps nothing unless the model answers. */
export async function tryProvider(wish: Wish, { router, dirs }: ProviderParts, call: Call): Promise<Trial> {
  const { provider: id, model } = wish;
  const { keys } = router.sources;
  const offer = offerFor(id, router.sources);
  const isServer = offer.address !== undefined;
  if (wish.address !== undefined && !isServer)
    throw new UsageProblem(`${id} takes no address. Use the provider local.`);
  const typed = wish.address ?? offer.address;
  const address = typed === undefined || (typed && typed === offer.address) ? undefined : baseUrlOf(typed);
  const key = offer.key_question ? await askKey(id, call) : "";
  if (offer.key_question && !key && !isServer) throw new UsageProblem("No key was given. Paste it at the prompt.");

  const sources = amended(router.sources, id, address, key);
  if (isServer && !model) return { models: await modelsAt(id, sources, call.signal).catch(reword) };
  const target = resolveModelTarget(`${id}/${model ?? ""}`, sources);
  await probeModel(target, call.signal).catch(reword);

  const additions: ConfigAddition[] = [
    ...(model ? [{ path: ["model"], value: target.name }] : []),
    ...(address ? [{ path: ["providers", spellingOf(id, router.sources), "base_url"], value: address }] : []),
  ];
  const config_file = additions.length > 0 ? addToGlobalConfig(dirs, additions) : null;
  const place = key ? await keys.save(id, key, "keychain") : null;
  const key_place = place && (place === "file" ? keys.fileOf(id, place) : "the keychain");
  return { model: target.name, key_place, config_file };
}

function offerFor(id: string, sources: ProviderSources): ProviderOffer {
  const offers = offersIn(sources);
  const offer = offers.find(({ value }) => value === id);
  // What was typed is not repeated: it may be the key itself.
  if (!offer)
    throw new UsageProblem(`That is not a provider. Use one of ${offers.map(({ value }) => value).join(", ")}.`);
  if (offer.pointer) throw new UsageProblem(offer.pointer);
  return offer;
}

/** People type `localhost:11434` for `http://localhost:11434/v1`. */
function baseUrlOf(typed: string): string {
  const url = URL.parse(typed.includes("://") ? typed : `http://${typed}`);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new UsageProblem(
      "That is no server address. Write one such as http://127.0.0.1:8000/v1, with no login in it.",
    );
  }
  if (url.pathname === "/") url.pathname = "/v1";
  return url.href;
}

function spellingOf(id: string, { providers }: ProviderSources): string {
  return Object.keys(providers).find((written) => written.toLowerCase() === id) ?? id;
}

function amended(sources: ProviderSources, id: string, address: string | undefined, key: string): ProviderSources {
  const settings = { ...settingsOf(id, sources), ...(address && { base_url: address }), ...(key && { api_key: key }) };
  return { ...sources, providers: { [id]: settings } };
}

async function modelsAt(id: string, sources: ProviderSources, signal: AbortSignal): Promise<Choice[]> {
  const served = await fetchServedModels(resolveProvider(id, settingsOf(id, sources), sources), signal);
  if (served.length === 0) throw new Problem("The server lists no models. Download or load one there first.");
  return served.map(({ id: value, contextWindow }) => ({ value, hint: windowHint(contextWindow) }));
}

/** The usual advice points to settings and flags, and none of those is in play yet. */
function reword(error: unknown): never {
  if (!(error instanceof ProviderProblem)) throw error;
  const fitting = /\[providers\.|--model/.test(error.advice) ? "Nothing was saved." : error.advice;
  throw new Problem(`${error.reason}. ${error.isDown ? "Start the server, or correct its address." : fitting}`);
}
