// `bmo auth` stores a provider's key. `bmo config connect` lists the providers on offer, and sets one up.
import * as v from "valibot";
import { type AgentRuntime, type Call, type Operation, operation } from "../../../agent/index.ts";
import type { ProviderSettings } from "../../../config/agent-settings.ts";
import { flag, nonEmptyText } from "../../../config/fields.ts";
import { UsageProblem } from "../../../core/errors.ts";
import { formatTable } from "../../../core/format.ts";
import { findApiKeys, type ProviderSources, type StoredKey, validateApiKey } from "../../../providers/credentials.ts";
import { listProviders } from "../../../providers/provider.ts";
import { type ProviderOffer, rankDefaultProviders } from "../../../providers/status.ts";
import { resolveVendor } from "../../../providers/vendors.ts";
import type { TrialResult } from "./trial.ts";

interface AuthOutcome {
  action: "listed" | "stored" | "removed";
  keys: {
    provider: string;
    place: StoredKey["place"];
    file: string | null;
    /** This names the credential that is used in place of the stored key. */
    overridden_by: string | null;
  }[];
}

type ConnectOutcome = { has_model: boolean; offers: ProviderOffer[] } | TrialResult;

/** The limit is far above any key or token, and far below a file piped in by mistake. */
const MAX_KEY_LENGTH = 8192;

const OWN_SERVER = "local";

const KEY_PROVIDERS = {
  anthropic: "Anthropic",
  openai: "OpenAI",
  gemini: "Google Gemini",
  openrouter: "OpenRouter",
  groq: "Groq",
};

const LOCAL_SERVERS = { ollama: "Ollama", lmstudio: "LM Studio", llamacpp: "llama.cpp" };

const CLOUDS: ProviderOffer[] = [
  {
    value: "vertex",
    label: "Google Vertex AI",
    pointer: "Run `gcloud auth application-default login`, set GOOGLE_CLOUD_PROJECT, and start bmo again.",
  },
  {
    value: "bedrock",
    label: "Amazon Bedrock",
    pointer: "Set AWS_REGION, and AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK, and start bmo again.",
  },
  {
    value: "azure",
    label: "Azure OpenAI",
    pointer: "Set AZURE_OPENAI_ENDPOINT and AZURE_OPENAI_API_KEY, and run `bmo --model azure/<deployment>`.",
  },
];

export function createAuthOperation(sources: ProviderSources): Operation {
  const { keys } = sources;

  function toRow({ provider, place }: StoredKey): AuthOutcome["keys"][number] {
    const offered = findApiKeys(provider, getProviderSettings(provider, sources), sources);
    const file = place === "file" ? keys.findKeyFile(provider, place) : null;
    return { provider, place, file, overridden_by: offered.length > 1 ? (offered[0]?.source ?? null) : null };
  }

  async function store(provider: string, wanted: StoredKey["place"], call: Call): Promise<AuthOutcome> {
    const known = [...listProviders(sources).keys()];
    // What was typed is not repeated: it may be the key itself.
    if (!known.includes(provider)) {
      throw new UsageProblem(`That is not a provider. Use one of ${known.join(", ")}; bmo then asks for the key.`);
    }
    const key = await askKey(provider, call);
    if (!key) throw new UsageProblem("No key was given. Type it at the prompt, or pipe it in.");
    return { action: "stored", keys: [toRow({ provider, place: await keys.save(provider, key, wanted) })] };
  }

  async function remove(provider: string | undefined): Promise<AuthOutcome> {
    const stored = keys.find(provider ?? "");
    if (!stored) throw new UsageProblem("Name a provider whose key is stored. `bmo auth` lists them.");
    const row = toRow(stored);
    await keys.remove(stored);
    return { action: "removed", keys: [row] };
  }

  return operation({
    summary: "Store a provider's key in the system's keychain, or list the stored keys",
    input: v.object({
      provider: v.optional(v.pipe(v.string(), v.trim(), v.toLowerCase())),
      remove: flag("Remove the provider's stored key"),
      file: flag("Keep the key in a private file, even if there is a keychain"),
    }),
    names: { cli: "auth [provider]" },
    run: (input, call): AuthOutcome | Promise<AuthOutcome> => {
      if (input.remove) return remove(input.provider);
      if (input.provider) return store(input.provider, input.file ? "file" : "keychain", call);
      return { action: "listed", keys: keys.list().map(toRow) };
    },
    render: renderAuth,
  });
}

export function createConnectOperation(agent: AgentRuntime): Operation {
  const { sources } = agent.router;
  return operation({
    summary: "Check a provider with one short request, and remember it if it answers",
    input: v.object({
      provider: v.optional(v.pipe(nonEmptyText, v.toLowerCase())),
      address: v.optional(v.pipe(v.string(), v.trim(), v.description("Where the provider's server is"))),
      model: v.optional(v.pipe(nonEmptyText, v.description("The model's id at that provider"))),
    }),
    names: { cli: "config connect [provider]" },
    id: "connectProvider",
    run: async ({ provider, ...input }, call): Promise<ConnectOutcome> => {
      if (provider) return (await import("./trial.ts")).tryProvider({ provider, ...input }, agent, call);
      const has_model = agent.config.model !== undefined || rankDefaultProviders(sources).length > 0;
      return { has_model, offers: listOffers(sources) };
    },
    render: renderConnect,
  });
}

/** Asks for a provider's key. The result is empty if the user gives none. */
export async function askKey(provider: string, { askSecret }: Call): Promise<string> {
  if (!askSecret) throw new UsageProblem(`A key cannot be entered here. Run \`bmo auth ${provider}\` in a terminal.`);
  const key = (await askSecret(`Key for ${provider}`)).trim();
  if (key.length > MAX_KEY_LENGTH)
    throw new UsageProblem(`That is over ${MAX_KEY_LENGTH} characters, so it is no key. Copy it again.`);
  validateApiKey(key, "What you gave");
  return key;
}

function renderAuth({ action, keys }: AuthOutcome): string {
  const [first] = keys;
  if (!first) return "No keys are stored. Store one with `bmo auth <provider>`.";
  const formatPlace = ({ file }: typeof first): string => file ?? "the keychain";
  const formatNote = ({ overridden_by: winner }: typeof first): string => (winner ? `${winner} wins over it.` : "");
  if (action === "listed") return formatTable(keys.map((key) => [key.provider, formatPlace(key), formatNote(key)]));
  if (action === "removed") return `Removed the key of ${first.provider} from ${formatPlace(first)}.`;
  return `Stored the key of ${first.provider} in ${formatPlace(first)}. ${formatNote(first)}`.trim();
}

function renderConnect(outcome: ConnectOutcome): string {
  if ("offers" in outcome)
    return formatTable(outcome.offers.map(({ value, label = "", hint = "" }) => [value, label, hint]));
  if ("models" in outcome) return [...outcome.models.map(({ value }) => value), "Name one with --model."].join("\n");
  const { model, key_place: key, config_file: file } = outcome;
  return [`${model} answered.`, key && `The key is stored in ${key}.`, file && `The choice is saved in ${file}.`]
    .filter(Boolean)
    .join("\n");
}

export function getProviderSettings(id: string, sources: ProviderSources): ProviderSettings {
  return listProviders(sources).get(id) ?? { models: {} };
}

export function listOffers(sources: ProviderSources): ProviderOffer[] {
  function getAddress(id: string): string {
    const settings = getProviderSettings(id, sources);
    return settings.base_url ?? resolveVendor(id, settings).baseUrl ?? "";
  }

  /** A key in the config or the environment would win over a stored one, so none is asked for. */
  function askUnlessSet(id: string, question: string): string | undefined {
    const written = findApiKeys(id, getProviderSettings(id, sources), sources).length - (sources.keys.find(id) ? 1 : 0);
    return written > 0 ? undefined : question;
  }

  return [
    ...Object.entries(KEY_PROVIDERS).map(([value, label]) => {
      return { value, label, hint: "API key", key_question: askUnlessSet(value, `Paste your ${label} API key`) };
    }),
    ...Object.entries(LOCAL_SERVERS).map(([value, label]) => {
      return { value, label, hint: "local server", address: getAddress(value) };
    }),
    {
      value: OWN_SERVER,
      label: "Another server",
      hint: "OpenAI-style",
      address: getAddress(OWN_SERVER),
      key_question: askUnlessSet(OWN_SERVER, "Its API key, or Enter for none"),
    },
    ...CLOUDS.map((cloud) => ({ ...cloud, hint: "cloud sign-in" })),
  ];
}
