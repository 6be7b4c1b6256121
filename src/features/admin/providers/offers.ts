import type { ProviderSettings } from "../../../config/agent-settings.ts";
import { findApiKeys, type ProviderSources } from "../../../providers/credentials.ts";
import { listProviders } from "../../../providers/provider.ts";
import type { ProviderOffer } from "../../../providers/status.ts";
import { resolveVendor } from "../../../providers/vendors.ts";

const OWN_SERVER = "local";

const WITH_KEYS = {
  anthropic: "Anthropic",
  openai: "OpenAI",
  gemini: "Google Gemini",
  openrouter: "OpenRouter",
  groq: "Groq",
};

const SERVERS = { ollama: "Ollama", lmstudio: "LM Studio", llamacpp: "llama.cpp" };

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

export function settingsOf(id: string, sources: ProviderSources): ProviderSettings {
  return listProviders(sources).get(id) ?? { models: {} };
}

export function offersIn(sources: ProviderSources): ProviderOffer[] {
  function addressOf(id: string): string {
    const settings = settingsOf(id, sources);
    return settings.base_url ?? resolveVendor(id, settings).baseUrl ?? "";
  }

  /** A key in the config or the environment would win over a stored one, so none is asked for. */
  function unlessWritten(id: string, question: string): string | undefined {
    const written = findApiKeys(id, settingsOf(id, sources), sources).length - (sources.keys.find(id) ? 1 : 0);
    return written > 0 ? undefined : question;
  }

  return [
    ...Object.entries(WITH_KEYS).map(([value, label]) => {
      return { value, label, hint: "API key", key_question: unlessWritten(value, `Paste your ${label} API key`) };
    }),
    ...Object.entries(SERVERS).map(([value, label]) => ({
      value,
      label,
      hint: "local server",
      address: addressOf(value),
    })),
    {
      value: OWN_SERVER,
      label: "Another server",
      hint: "OpenAI-style",
      address: addressOf(OWN_SERVER),
      key_question: unlessWritten(OWN_SERVER, "Its API key, or Enter for none"),
    },
    ...CLOUDS.map((cloud) => ({ ...cloud, hint: "cloud sign-in" })),
  ];
}
