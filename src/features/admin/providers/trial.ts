// Tries a provider for `bmo config connect`, and saves its address, model and key if it answers.
import type { AgentRuntime, Call } from "../../../agent/index.ts";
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
import { askKey, getProviderSettings, listOffers } from "./connect.ts";
import { formatWindowHint } from "./models.ts";

interface ConnectInput {
  provider: string;
  address?: string;
  model?: string;
}

/** This has a server's models if one has yet to be chosen, or else the model that answered and what was saved where. */
export type TrialResult =
  { models: Choice[] } | { model: string; key_place: string | null; config_file: string | null };

/** Sends the provider one request, and saves nothing unless the model answers. */
export async function tryProvider(input: ConnectInput, agent: AgentRuntime, call: Call): Promise<TrialResult> {
  const { router, dirs } = agent;
  const { provider: id, model } = input;
  const { keys } = router.sources;
  const offer = findOffer(id, router.sources);
  const isServer = offer.address !== undefined;
  if (input.address !== undefined && !isServer)
    throw new UsageProblem(`${id} takes no address. Use the provider local.`);
  const typed = input.address ?? offer.address;
  const address = typed === undefined || (typed && typed === offer.address) ? undefined : parseBaseUrl(typed);
  const key = offer.key_question ? await askKey(id, call) : "";
  if (offer.key_question && !key && !isServer) throw new UsageProblem("No key was given. Paste it at the prompt.");

  const overrides = { ...(address && { base_url: address }), ...(key && { api_key: key }) };
  const settings = { ...getProviderSettings(id, router.sources), ...overrides };
  const sources = { ...router.sources, providers: { [id]: settings } };
  if (isServer && !model) return { models: await fetchModelChoices(id, sources, call.signal).catch(rethrowForSetUp) };
  const target = resolveModelTarget(`${id}/${model ?? ""}`, sources);
  await probeModel(target, call.signal).catch(rethrowForSetUp);

  const additions: ConfigAddition[] = [
    ...(model ? [{ path: ["model"], value: target.name }] : []),
    ...(address ? [{ path: ["providers", findConfigSpelling(id, router.sources), "base_url"], value: address }] : []),
  ];
  const config_file = additions.length > 0 ? addToGlobalConfig(dirs, additions) : null;
  const place = key ? await keys.save(id, key, "keychain") : null;
  const key_place = place && (place === "file" ? keys.findKeyFile(id, place) : "the keychain");
  return { model: target.name, key_place, config_file };
}

function findOffer(id: string, sources: ProviderSources): ProviderOffer {
  const offers = listOffers(sources);
  const offer = offers.find(({ value }) => value === id);
  // What was typed is not repeated: it may be the key itself.
  if (!offer)
    throw new UsageProblem(`That is not a provider. Use one of ${offers.map(({ value }) => value).join(", ")}.`);
  if (offer.pointer) throw new UsageProblem(offer.pointer);
  return offer;
}

/** People type `localhost:11434` for `http://localhost:11434/v1`. */
function parseBaseUrl(typed: string): string {
  const url = URL.parse(typed.includes("://") ? typed : `http://${typed}`);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new UsageProblem(
      "That is no server address. Write one such as http://127.0.0.1:8000/v1, with no login in it.",
    );
  }
  if (url.pathname === "/") url.pathname = "/v1";
  return url.href;
}

function findConfigSpelling(id: string, { providers }: ProviderSources): string {
  return Object.keys(providers).find((written) => written.toLowerCase() === id) ?? id;
}

async function fetchModelChoices(id: string, sources: ProviderSources, signal: AbortSignal): Promise<Choice[]> {
  const served = await fetchServedModels(resolveProvider(id, getProviderSettings(id, sources), sources), signal);
  if (served.length === 0) throw new Problem("The server lists no models. Download or load one there first.");
  return served.map(({ id: value, contextWindow }) => ({ value, hint: formatWindowHint(contextWindow) }));
}

/** The usual advice points to settings and flags, and none of those is in play yet. */
function rethrowForSetUp(error: unknown): never {
  if (!(error instanceof ProviderProblem)) throw error;
  const advice = error.adviceNamesSetting ? "Nothing was saved." : error.advice;
  throw new Problem(`${error.reason}. ${error.isDown ? "Start the server, or correct its address." : advice}`);
}
