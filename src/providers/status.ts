// Reports how ready each provider is, and ranks the ready ones as defaults. It reads only the config, the environment
// and the list of stored keys, and contacts nothing, not even a keychain.
import type { ProviderSettings } from "../config/agent-settings.ts";
import { UsageProblem } from "../core/errors.ts";
import type { Choice } from "../core/format.ts";
import { CLOUD_VARIABLES, findCloudCredentials } from "./clouds/cloud.ts";
import { describeKeyPlaces, findApiKeys, type ProviderSources } from "./credentials.ts";
import { listProviders, parseProviderId, resolveProvider } from "./provider.ts";
import { findDefaultModel, resolveVendor, VENDORS } from "./vendors.ts";

interface ProviderStatus {
  id: string;
  type: string;
  status: "ready" | "configured" | "ambiguous" | "absent";
  /** The detail says what is missing, or which credential or provider wins. */
  detail: string;
  default_model: string | null;
}

/** This is a provider that first-run set-up offers, with what it needs from the user. */
export interface ProviderOffer extends Choice {
  /** This is where the server is expected, if the user runs it. */
  address?: string;
  /** This is the question to ask, if the provider takes a key. */
  key_question?: string;
  /** This tells the user what to do, if bmo cannot set the provider up. */
  pointer?: string;
}

/** This is a provider's state taken alone, with its rank as a default: the lowest wins, and none means never. */
type Readiness = Pick<ProviderStatus, "status" | "detail"> & { rank?: number };

export function listProviderStatuses(sources: ProviderSources, namedModel: string | undefined): ProviderStatus[] {
  const defaults = namedModel ? [] : rankDefaultProviders(sources);
  return [...listProviders(sources)].map(([id, settings]) => {
    const { status, detail } = assessReadiness(id, settings, sources, parseProviderId(namedModel ?? "") === id);
    const row = {
      id,
      type: resolveVendor(id, settings).type,
      status,
      detail,
      default_model: findDefaultModel(id, settings) ?? null,
    };
    if (defaults.length < 2 || !defaults.includes(id)) return row;
    const note = `No model is set and ${defaults.join(", ")} are ready: ${defaults[0]} wins.`;
    return { ...row, status: "ambiguous", detail: `${detail} ${note}` };
  });
}

/** Lists the providers that could serve when no model is named, the winner first. */
export function rankDefaultProviders(sources: ProviderSources): string[] {
  const ranked = [...listProviders(sources)].flatMap(([id, settings]) => {
    const { rank } = assessReadiness(id, settings, sources, false);
    return rank === undefined ? [] : [{ id, rank }];
  });
  return ranked.sort((a, b) => a.rank - b.rank).map(({ id }) => id);
}

function assessReadiness(
  id: string,
  settings: ProviderSettings,
  sources: ProviderSources,
  isNamed: boolean,
): Readiness {
  const vendor = resolveVendor(id, settings);
  const keys = findApiKeys(id, settings, sources);
  // One key in two places, as with `api_key = "${ANTHROPIC_API_KEY}"`, is no contest.
  const distinct = keys.filter((key, index) => keys.findIndex(({ value }) => value === key.value) === index);
  const [winner, ...losers] = [
    ...distinct.map((key) => key.source),
    ...findCloudCredentials(vendor, settings, sources),
  ];
  const variables = [...(vendor.baseUrlVariables ?? []), ...(vendor.type === "vertex" ? CLOUD_VARIABLES.project : [])];
  const hasTable = Object.keys(sources.providers).some((written) => written.toLowerCase() === id);
  if (!winner && !hasTable && !isNamed && !variables.some((name) => sources.env[name]?.trim())) {
    return { status: "absent", detail: describeSetup(id, settings) };
  }

  try {
    const { cloud, baseUrl } = resolveProvider(id, settings, sources, findDefaultModel(id, settings));
    if (cloud && !winner) {
      const detail = `No credentials were found; when chosen, it tries this machine's own identity. ${cloud.advice}`;
      return { status: "configured", detail };
    }
    const rank = computeRank(id, settings, keys.length > 0);
    if (losers.length > 0) return { status: "ambiguous", detail: `${winner} wins over ${losers.join(" and ")}.`, rank };
    return { status: "ready", detail: `Uses ${winner ?? "no key"}, at ${new URL(baseUrl).host}.`, rank };
  } catch (error) {
    if (!(error instanceof UsageProblem)) throw error;
    return { status: "configured", detail: error.message };
  }
}

function computeRank(id: string, settings: ProviderSettings, hasKey: boolean): number | undefined {
  const vendor = resolveVendor(id, settings);
  // A built-in local server is contacted only when it is chosen by name.
  if (vendor.windowPath) return undefined;
  // Cloud credentials are often there for other work, so they yield to anything that was set up for a model.
  if (!hasKey && vendor === VENDORS.get(id)) return 2;
  return findDefaultModel(id, settings) ? 0 : 1;
}

function describeSetup(id: string, settings: ProviderSettings): string {
  const vendor = resolveVendor(id, settings);
  if (vendor.keyless) return `Contacted only when chosen: --model ${id}/<model>.`;
  if (vendor.type === "vertex") return "Set GOOGLE_CLOUD_PROJECT, and log in with gcloud.";
  if (vendor.type === "bedrock") return "Set AWS_REGION, and AWS_BEARER_TOKEN_BEDROCK or other AWS credentials.";
  return `Set ${vendor.type === "azure" ? "AZURE_OPENAI_ENDPOINT and " : ""}${describeKeyPlaces(id, vendor)}.`;
}
